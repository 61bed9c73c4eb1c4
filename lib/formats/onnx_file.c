#include "formats/onnx_file.h"

#include <limits.h>

#include "base/error.h"
#include "formats/onnx.h"
#include "formats/pack.h"

enum {
    LEAST_EXTERNAL_SIZE = 1024, /* ONNX's shape inference reads no external data, so small tensors stay */
    PAGE_ALIGNMENT = 4096,      /* for a tensor of that size or more */
    MAX_DATA_FILE_NAMES = 1000
};

typedef struct placer {
    nt_arena *arena;
    const char *model_path;
    nt_data_files loaded;
    bool may_be_external;
    bool moves_all; /* not only what was external */

    nt_name_map still_found; /* by location, a bool: whether the new model would find the same file there */
    const char *data_path;   /* NULL until a tensor needs it */
    nt_name_map offsets;     /* by nt_bytes, so that tensors with the same memory are written once */
    nt_bytes *pieces;
    size_t n_pieces;
    size_t data_size;
} placer;

/* The data file */

/* Other models may share a file that this one was loaded with, and a link would lead somewhere else. */
static bool may_replace(const placer *p, const char *path)
{
    struct stat info;
    return lstat(path, &info) != 0 || (S_ISREG(info.st_mode) && !nt_data_files_get(&p->loaded, &info));
}

static nt_status name_data_file(placer *p)
{
    for (int number = 0; number < MAX_DATA_FILE_NAMES; number++) {
        p->data_path = number == 0 ? nt_arena_printf(p->arena, "%s.data", p->model_path)
                                   : nt_arena_printf(p->arena, "%s.%d.data", p->model_path, number);
        if (!p->data_path)
            return NT_ERR_MEMORY;
        if (may_replace(p, p->data_path))
            return NT_OK;
    }
    return nt_fail(NT_ERR_IO, "every name for its data file is taken");
}

static nt_status add_piece(placer *p, nt_bytes piece)
{
    p->pieces = nt_arena_grow(p->arena, p->pieces, p->n_pieces, sizeof piece);
    if (!p->pieces)
        return NT_ERR_MEMORY;
    p->pieces[p->n_pieces++] = piece;
    p->data_size += piece.size;
    return NT_OK;
}

typedef struct placed_bytes {
    nt_bytes bytes;
    size_t offset;
} placed_bytes;

static nt_status add_to_data_file(placer *p, nt_bytes bytes, size_t *offset)
{
    static const uint8_t zeros[PAGE_ALIGNMENT];
    placed_bytes *placed = nt_name_map_get_bytes(&p->offsets, &bytes, sizeof bytes);
    if (!placed) {
        size_t alignment = bytes.size >= PAGE_ALIGNMENT ? PAGE_ALIGNMENT : NT_BUFFER_ALIGNMENT;
        NT_TRY(add_piece(p, (nt_bytes){ zeros, (alignment - p->data_size % alignment) % alignment }));
        placed = nt_arena_copy(p->arena, &(placed_bytes){ bytes, p->data_size }, 1, sizeof *placed);
        if (!placed)
            return NT_ERR_MEMORY;
        NT_TRY(nt_name_map_put_bytes(&p->offsets, &placed->bytes, sizeof bytes, placed));
        NT_TRY(add_piece(p, bytes));
    }
    *offset = placed->offset;
    return NT_OK;
}

/* Tensors */

/* Replaces `*message` with a copy that holds no elements and names none. */
static nt_status strip(placer *p, NtOnnx__Tensor **message)
{
    NtOnnx__Tensor *m = nt_message_edit(p->arena, &nt_onnx__tensor__descriptor, *message);
    if (!m)
        return NT_ERR_MEMORY;
    m->n_float_data = m->n_double_data = m->n_int32_data = m->n_int64_data = m->n_uint64_data = 0;
    m->n_external_data = 0;
    m->has_raw_data = false;
    m->has_data_location = false;
    *message = m;
    return NT_OK;
}

static nt_status store_inside(placer *p, nt_bytes bytes, NtOnnx__Tensor **message)
{
    NT_TRY(strip(p, message));
    (*message)->has_raw_data = true;
    (*message)->raw_data = nt_binary(bytes.data, bytes.size);
    return NT_OK;
}

static nt_status store_outside(placer *p, nt_bytes bytes, NtOnnx__Tensor **message)
{
    if (!p->data_path)
        NT_TRY(name_data_file(p));
    size_t offset;
    NT_TRY(add_to_data_file(p, bytes, &offset));

    const char *slash = strrchr(p->data_path, '/');
    const char *name = slash ? slash + 1 : p->data_path;
    nt_writer w = { .arena = p->arena };
    nt_list entries = { 0 };
    NT_TRY(nt_onnx_add_entry(&w, &entries, "location", (nt_bytes){ (const uint8_t *)name, strlen(name) }));
    NT_TRY(nt_onnx_add_count(&w, &entries, "offset", (int64_t)offset));
    NT_TRY(nt_onnx_add_count(&w, &entries, "length", (int64_t)bytes.size));
    NT_TRY(strip(p, message));
    NT_SET_LIST(*message, external_data, entries);
    (*message)->has_data_location = true;
    (*message)->data_location = NT_ONNX__TENSOR__LOCATION__EXTERNAL;
    return NT_OK;
}

static bool finds_same_file(const placer *p, const nt_data_range *range)
{
    char path[PATH_MAX];
    struct stat now;
    const struct stat *then = &range->file->info;
    if (!range->file->is_on_disk || nt_data_path_resolve(p->model_path, range->location, path, &now) != NT_OK)
        return false;
    return nt_data_files_get(&p->loaded, &now) == range->file && now.st_size == then->st_size &&
           now.st_mtim.tv_sec == then->st_mtim.tv_sec && now.st_mtim.tv_nsec == then->st_mtim.tv_nsec;
}

static nt_status is_still_found(placer *p, const nt_data_range *range, bool *is_found)
{
    static const bool answers[] = { false, true };
    const bool *known = nt_name_map_get(&p->still_found, range->location);
    *is_found = known ? *known : finds_same_file(p, range);
    return nt_name_map_put(&p->still_found, range->location, &answers[*is_found]);
}

static nt_status place_external(placer *p, bool may_move_out, NtOnnx__Tensor **message)
{
    nt_data_range range;
    NT_TRY(nt_data_range_find(p->arena, &p->loaded, NULL, *message, &range));
    bool is_found = false;
    if (p->may_be_external)
        NT_TRY(is_still_found(p, &range, &is_found));
    if (is_found)
        return NT_OK;
    return may_move_out && range.bytes.size >= LEAST_EXTERNAL_SIZE ? store_outside(p, range.bytes, message)
                                                                   : store_inside(p, range.bytes, message);
}

static nt_status place_tensor(placer *p, bool may_move_out, NtOnnx__Tensor **message)
{
    const NtOnnx__Tensor *m = *message;
    if (nt_onnx_is_external(m))
        return place_external(p, may_move_out, message);
    if (!may_move_out || !p->moves_all || !nt_onnx_is_readable(m))
        return NT_OK;
    nt_bytes bytes = nt_bytes_of(m->raw_data);
    if (!m->has_raw_data) {
        nt_reader reader = nt_reader_create(p->arena, p->arena, NULL);
        nt_tensor *tensor;
        NT_TRY(nt_onnx_read_tensor(&reader, m, &tensor));
        bytes = (nt_bytes){ tensor->view.data, nt_dtype_bytes(tensor->view.dtype, tensor->view.count) };
    }
    return bytes.size >= LEAST_EXTERNAL_SIZE ? store_outside(p, bytes, message) : NT_OK;
}

/* The walk. It copies a message, and those that lead to it, only when a tensor in it changes. */

static nt_status place_all(placer *p, bool may_move_out, ProtobufCMessage **message);

static void *member_at(const ProtobufCMessage *message, size_t offset)
{
    return (char *)message + offset;
}

/* `*changed` is a new array of the field's messages, or NULL if all are as they were. */
static nt_status place_in_field(placer *p, bool may_move_out, ProtobufCMessage *const *items, size_t count,
                                ProtobufCMessage ***changed)
{
    *changed = NULL;
    for (size_t i = 0; i < count; i++) {
        ProtobufCMessage *item = items[i];
        if (item)
            NT_TRY(place_all(p, may_move_out, &item));
        if (item == items[i])
            continue;
        if (!*changed)
            *changed = nt_arena_copy(p->arena, items, count, sizeof *items);
        if (!*changed)
            return NT_ERR_MEMORY;
        (*changed)[i] = item;
    }
    return NT_OK;
}

static nt_status place_all(placer *p, bool may_move_out, ProtobufCMessage **message)
{
    const ProtobufCMessage *original = *message;
    const ProtobufCMessageDescriptor *descriptor = original->descriptor;
    if (descriptor == &nt_onnx__tensor__descriptor) {
        NtOnnx__Tensor *tensor = (NtOnnx__Tensor *)*message;
        NT_TRY(place_tensor(p, may_move_out, &tensor));
        *message = &tensor->base;
        return NT_OK;
    }
    if (descriptor == &nt_onnx__sparse_tensor__descriptor)
        may_move_out = false; /* ONNX's checker wants to read the indices */

    for (unsigned i = 0; i < descriptor->n_fields; i++) {
        const ProtobufCFieldDescriptor *field = &descriptor->fields[i];
        if (field->type != PROTOBUF_C_TYPE_MESSAGE || (field->flags & PROTOBUF_C_FIELD_FLAG_ONEOF))
            continue;
        bool is_list = field->label == PROTOBUF_C_LABEL_REPEATED;
        ProtobufCMessage **items = member_at(original, field->offset);
        size_t count = 1;
        if (is_list) {
            memcpy(&items, member_at(original, field->offset), sizeof items);
            memcpy(&count, member_at(original, field->quantifier_offset), sizeof count);
        }
        ProtobufCMessage **changed;
        NT_TRY(place_in_field(p, may_move_out, items, count, &changed));
        if (!changed)
            continue;
        if (*message == original)
            *message = nt_message_edit(p->arena, descriptor, original);
        if (!*message)
            return NT_ERR_MEMORY;
        memcpy(member_at(*message, field->offset), is_list ? (void *)&changed : changed, sizeof changed);
    }
    return NT_OK;
}

static nt_status place(placer *p, const char *choice, const ProtobufCMessage **model)
{
    struct stat info;
    bool exists = stat(p->model_path, &info) == 0;
    if (exists && nt_data_files_get(&p->loaded, &info))
        return nt_fail(NT_ERR_ARGUMENT, "it is a data file that the model was loaded with");
    bool has_folder = !exists || S_ISREG(info.st_mode) || S_ISDIR(info.st_mode);
    p->may_be_external = has_folder && strcmp(choice, "never") != 0;
    p->moves_all = strcmp(choice, "always") == 0;
    if (p->moves_all && !has_folder)
        return nt_fail(NT_ERR_ARGUMENT, "a pipe or device has no folder for external data");

    ProtobufCMessage *placed = (ProtobufCMessage *)*model;
    NT_TRY(place_all(p, p->may_be_external, &placed));
    *model = placed;
    return NT_OK;
}

nt_status nt_onnx_write_files(nt_arena *arena, const nt_model *model, const nt_settings *settings,
                              nt_output output)
{
    static const nt_model_file no_file;
    const nt_model_file *file = model->file ? model->file : &no_file;
    const placer fresh = { .arena = arena,
                           .model_path = output.path,
                           .loaded = file->data_files,
                           .still_found = { .arena = arena },
                           .offsets = { .arena = arena } };
    placer p = fresh;
    const ProtobufCMessage *original = output.message;
    nt_status status = place(&p, settings->text[NT_OPTION_EXTERNAL_DATA], &output.message);
    if (status == NT_OK && p.may_be_external)
        status = nt_message_measure(arena, output.message, &(nt_measured){ 0 });
    if (status == NT_ERR_UNSUPPORTED && p.may_be_external) {
        p = fresh;
        output.message = original;
        status = place(&p, "always", &output.message);
    }
    if (status != NT_OK)
        return nt_error_wrap(status, "%s", output.path);
    if (!p.data_path)
        return nt_write_outputs(arena, &output, 1);
    const nt_output both[] = { { .path = p.data_path, .pieces = p.pieces, .n_pieces = p.n_pieces }, output };
    return nt_write_outputs(arena, both, 2);
}
