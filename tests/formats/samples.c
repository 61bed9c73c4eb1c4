#include "tests/formats/samples.h"

#include <dirent.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "ir/tensor.h"

const char sample_onnx[] =
    "1:8 2:'maker' 6:'about~it' 7{"
    "  1{ 1:'x' 1:'w' 2:'a' 3:'first' 4:'Add' 6:'adds' 99:5 }"
    "  1{ 1:'a' 1:'' 2:'y' 4:'Odd'"
    "     5{ 1:'i' 3:-3 20:2 } 5{ 1:'f' 2:0.5 20:1 } 5{ 1:'s' 4:'a~b' 20:3 } 5{ 1:'none' 20:7 }"
    "     5{ 1:'ints' 8:1 8:300 20:7 } 5{ 1:'strings' 9:'p' 9:'' 20:8 }"
    "     5{ 1:'t' 5{ 1:2 2:6 9:'A~~~B~~~' } 20:4 } 5{ 1:'type' 14{ 1{ 1:1 } } 20:13 }"
    "     5{ 1:'body' 6{ 1{ 1:'x' 2:'z' 4:'Neg' } 2:'inner' 12{ 1:'z' } } 20:5 } 7:'ours' }"
    "  2:'main' 5{ 1:256 2:1 8:'w' 9#1024 } 5{ 1:1 2:8 6:'word' 8:'words' }"
    "  11{ 1:'x' 2{ 1{ 1:1 2{ 1{ 2:'n' } 1{ 1:0 } 1{ 1:-1 } 1{ } } } } }"
    "  12{ 1:'y' 2{ 4{ 1{ 1{ 1:1 } } } } }"
    "} 8{ 1:'' 2:17 } 8{ 1:'ours' 2:2 } 14{ 1:'key' 2:'value' } 500:'unknown'";

const char sample_predict[] =
    "1:'predict' 2{ 1:'x' 1:'w' 2:'a' 3:'' 4:'Add' 5{ 1:'broadcast' 3:1 } 7:'CUDNN' }"
    "2{ 1:'a' 2:'y' 4:'Odd' 5{ 1:'net_pos' 3:7 } 5{ 1:'empty' } 5{ 1:'shapes' 11{ 1:4 } }"
    "   5{ 1:'then_net' 8{ 2{ 1:'x' 2:'z' 4:'Relu' } } } 6{ 1:1 } 77:1.5 }"
    "3:'dag' 6{ 1:'note' 4:'kept' } 7:'x' 7:'w' 8:'y'";

const char sample_init[] =
    "1:'init' 2{ 2:'w' 4:'GivenTensorFill' 5{ 1:'shape' 6:300 } 5{ 1:'values' 5*300:1.5 } }"
    "2{ 2:'k' 4:'GivenTensorIntFill' 5{ 1:'shape' 6:2 } 5{ 1:'values' 6:4 6:-5 } }";

enum {
    VARINT = 0,
    LENGTH_PREFIXED = 2,
    FIXED32 = 5
};

static void put_varint(FILE *out, uint64_t value)
{
    for (; value >= 0x80; value >>= 7)
        fputc((int)(value & 0x7f) | 0x80, out);
    fputc((int)value, out);
}

static void put_header(FILE *out, uint64_t number, size_t size)
{
    put_varint(out, number << 3 | LENGTH_PREFIXED);
    put_varint(out, size);
}

static void put_number(FILE *out, uint64_t number, uint64_t repeats, char **text)
{
    char *start = *text;
    int64_t integer = strtoll(start, text, 10);
    bool is_float = **text == '.';
    float real = is_float ? strtof(start, text) : 0;
    for (uint64_t i = 0; i < repeats; i++) {
        put_varint(out, number << 3 | (is_float ? FIXED32 : VARINT));
        if (is_float)
            fwrite(&real, sizeof real, 1, out);
        else
            put_varint(out, (uint64_t)integer);
    }
}

static nt_string encode_message(fixture *f, char **text);

static void put_field(fixture *f, FILE *out, char **text)
{
    uint64_t number = strtoull(*text, text, 10);
    uint64_t repeats = **text == '*' ? strtoull(*text + 1, text, 10) : 1;
    char kind = *(*text)++;
    if (kind == '{') {
        nt_string message = encode_message(f, text);
        ck_assert(*(*text)++ == '}');
        put_header(out, number, message.size);
        fwrite(message.data, 1, message.size, out);
    } else if (kind == '#') {
        size_t size = strtoull(*text, text, 10);
        put_header(out, number, size);
        for (size_t i = 0; i < size; i++)
            fputc((int)(i % 251), out);
    } else if (**text == '\'') {
        put_header(out, number, strcspn(++*text, "'"));
        for (char c; (c = *(*text)++) != '\'';)
            fputc(c == '~' ? 0 : c, out);
    } else {
        ck_assert(kind == ':');
        put_number(out, number, repeats, text);
    }
}

static nt_string encode_message(fixture *f, char **text)
{
    char *data;
    size_t size;
    FILE *out = open_memstream(&data, &size);
    for (*text += strspn(*text, " "); **text && **text != '}'; *text += strspn(*text, " "))
        put_field(f, out, text);
    fclose(out);
    nt_string bytes = { nt_arena_copy(&f->kept, data, size, 1), size };
    free(data);
    return bytes;
}

nt_string encode(fixture *f, const char *fields)
{
    char *text = (char *)fields;
    nt_string bytes = encode_message(f, &text);
    ck_assert_str_eq(text, "");
    return bytes;
}

const char *onnx_with(fixture *f, const char *graph, const char *more)
{
    return text_of(f, "1:8 7{ %s } 8{ 2:17 } %s", graph, more);
}

nt_status try_sources(fixture *f, const nt_source *model, const nt_source *init)
{
    nt_net_release(f->net);
    nt_workspace_release(f->ws);
    assert_ok(nt_workspace_create(f->ctx, &f->ws));
    return nt_net_load_from(f->ws, model, init, NULL, &f->net);
}

nt_status try_fields(fixture *f, const char *model, const char *init)
{
    nt_source model_source = source_of(encode(f, model));
    nt_source init_source = source_of(encode(f, init ? init : ""));
    return try_sources(f, &model_source, init ? &init_source : NULL);
}

nt_status try_path(fixture *f, const char *path)
{
    return try_sources(f, &(nt_source){ .path = path }, NULL);
}

nt_tensor *weight_of(fixture *f, const char *name)
{
    nt_tensor *tensor;
    assert_ok(nt_workspace_get(f->ws, name, &tensor));
    assert_ok(nt_arena_keep_tensor(&f->kept, tensor));
    return tensor;
}

static size_t visit_files(const char *folder, bool removes)
{
    size_t count = 0;
    DIR *listing = opendir(folder);
    for (struct dirent *entry; listing && (entry = readdir(listing));) {
        if (strcmp(entry->d_name, ".") == 0 || strcmp(entry->d_name, "..") == 0)
            continue;
        count++;
        if (removes)
            unlinkat(dirfd(listing), entry->d_name, 0);
    }
    if (listing)
        closedir(listing);
    return count;
}

size_t count_files(const char *folder)
{
    return visit_files(folder, false);
}

static void remove_folder(void *folder)
{
    visit_files(folder, true);
    rmdir(folder);
}

const char *new_folder(fixture *f)
{
    char *folder = (char *)text_of(f, P_tmpdir "/nettransform-formats-XXXXXX");
    ck_assert_ptr_nonnull(mkdtemp(folder));
    assert_ok(nt_arena_defer(&f->kept, remove_folder, folder));
    return folder;
}

const char *write_file(fixture *f, const char *folder, const char *name, nt_string bytes)
{
    const char *path = text_of(f, "%s/%s", folder, name);
    FILE *out = fopen(path, "wb");
    ck_assert(out && fwrite(bytes.data, 1, bytes.size, out) == bytes.size && fclose(out) == 0);
    return path;
}

nt_string read_file(fixture *f, const char *path)
{
    enum {
        CAPACITY = 64 * 1024
    };
    char *data = nt_arena_alloc(&f->kept, CAPACITY, 1);
    FILE *in = fopen(path, "rb");
    ck_assert_ptr_nonnull(in);
    nt_string bytes = { data, fread(data, 1, CAPACITY, in) };
    ck_assert(feof(in));
    fclose(in);
    return bytes;
}

bool contains(nt_string bytes, const char *text)
{
    return memmem(bytes.data, bytes.size, text, strlen(text)) != NULL;
}
