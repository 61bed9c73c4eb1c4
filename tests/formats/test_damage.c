/* Files that are missing, foreign, truncated or damaged. */
#include <stdlib.h>

#include "tests/formats/samples.h"
#include "tests/support/random.h"

#define LITERAL(text) (text), sizeof(text) - 1

static const struct {
    const char *data;
    size_t size;
    const char *words;
} foreign_files[] = {
    { LITERAL(""), "is empty" },
    { LITERAL("hi"), "a text file" },
    { LITERAL("title: \"net\"\n"), "a text file" },
    { LITERAL("\n\n<!DOCTYPE html><html>Not found</html>"), "an HTML" },
    { LITERAL("version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 1\n"), "Git LFS pointer" },
    { LITERAL("PK\x03\x04\x14\0\0\0"), "zip archive" },
    { LITERAL("\x1f\x8b\x08\0\0\0\0\0"), "gzip archive" },
    { LITERAL("\x93NUMPY\x01\0"), "NumPy array" },
    { LITERAL("\x89PNG\r\n\x1a\n\0\0\0\rIHDR"), "PNG image" },
    { LITERAL("\0\0\0\0\0\0\0\0"), "not an ONNX model or a Caffe2 net" },
    { LITERAL("\x08\x01\x10\x02\x4a\x01\x07"), "TensorProto" },
    { LITERAL("\x08\x08\x42\x02\x10\x11"), "has no graph" },
    { LITERAL("\x08\x08\x3a\xff\xff\xff\xff\x0f"), "truncated" },
    { LITERAL("\x08\x08\x3a\xff\xff\xff\xff\xff\xff\xff\xff\xff\x01"), "damaged" },
};

START_TEST(names_a_foreign_file)
{
    fixture *f = fixture_begin(NT_FORMAT_ONNX);
    nt_string bytes = { foreign_files[_i].data, foreign_files[_i].size };
    const char *path = write_file(f, new_folder(f), "model.onnx", bytes);
    assert_fails(try_path(f, path), NT_ERR_FORMAT, foreign_files[_i].words);
    ck_assert(strstr(nt_last_error(), path) && !f->net);
    fixture_end(f);
}
END_TEST

START_TEST(names_what_is_no_file)
{
    fixture *f = fixture_begin(NT_FORMAT_ONNX);
    const char *folder = new_folder(f);
    assert_fails(try_path(f, folder), NT_ERR_IO, text_of(f, "%s: it is a directory", folder));
    assert_fails(try_path(f, text_of(f, "%s/absent", folder)), NT_ERR_IO,
                 "absent: can't open the file: No such");
    assert_fails(try_sources(f, &(nt_source){ 0 }, NULL), NT_ERR_ARGUMENT, "neither a path nor data");
    assert_fails(nt_net_load(f->ws, NULL, &f->net), NT_ERR_ARGUMENT, "`path` is NULL");
    fixture_end(f);
}
END_TEST

START_TEST(names_a_wrong_pair)
{
    fixture *f = fixture_begin(NT_FORMAT_ONNX);
    assert_fails(try_fields(f, sample_onnx, sample_init), NT_ERR_ARGUMENT, "takes no init net");
    assert_fails(try_fields(f, sample_predict, sample_onnx), NT_ERR_FORMAT,
                 "ONNX model, not a Caffe2 init net");
    assert_fails(try_fields(f, sample_init, sample_predict), NT_ERR_ARGUMENT, "swapped");
    fixture_end(f);
}
END_TEST

static const struct {
    const char *graph;
    nt_status status;
    const char *words;
} bad_graphs[] = {
    { "1{ 1:'x~y' 4:'Relu' }", NT_ERR_FORMAT, "input at byte 6 is a name with a NUL" },
    { "11{ 1:'x' 2{ 1{ 2{ 1{ 2:'n~' } } } } }", NT_ERR_FORMAT, "NUL" },
    { "1{ 3:'n' }", NT_ERR_FORMAT, "node 'n' has no op type" },
    { "1{ 4:7 }", NT_ERR_FORMAT, "wrong wire type" },
    { "1{ 4:'A' 5{ 3:1 } }", NT_ERR_FORMAT, "attribute has no name" },
    { "1{ 4:'A' 5{ 1:'t' 20:4 } }", NT_ERR_FORMAT, "attribute 't': it lacks its tensor" },
    { "1{ 4:'A' 5{ 1:'g' 20:5 } }", NT_ERR_FORMAT, "lacks its graph" },
    { "1{ 4:'A' 5{ 1:'g' 6{ } 6{ } } }", NT_ERR_FORMAT, "given twice" },
    { "1{ 4:'A' 5{ 1:'ts' 10{ 1:2 2:1 } 20:9 } }", NT_ERR_FORMAT, "takes 2 numbers, but the file has 0" },
    { "5{ 1:2 2:1 8:'w' 9#7 }", NT_ERR_FORMAT, "tensor 'w': float32[2] takes 8 bytes, but the file has 7" },
    { "5{ 1:2 2:1 8:'w' 9#4000 }", NT_ERR_FORMAT, "has 4000" },
    { "5{ 1:2 2:1 7:1 7:2 8:'w' }", NT_ERR_FORMAT, "has 0" },
    { "5{ 1:1 2:1 4#5 8:'w' }", NT_ERR_FORMAT, "broken number" },
    { "5{ 1:1 2:7 7:'\x80' 8:'w' }", NT_ERR_FORMAT, "broken number" },
    { "5{ 1:-1 2:1 8:'w' }", NT_ERR_FORMAT, "tensor 'w'" },
    { "5{ 1:4294967296 1:4294967296 2:1 8:'w' 9:'' }", NT_ERR_FORMAT, "tensor 'w'" },
    { "5{ 1:4611686018427387904 2:1 8:'w' 9:'' }", NT_ERR_FORMAT, "tensor 'w'" },
    { "5{ 1:1000000000000 2:1 8:'w' 9#8 }", NT_ERR_FORMAT, "but the file has 8" },
    { "5{ 8:'w' }", NT_ERR_FORMAT, "no element type" },
    { "5{ 2:1 4:1.0 }", NT_ERR_FORMAT, "initializer has no name" },
    { "15{ 3:4 }", NT_ERR_FORMAT, "initializer has no name" },
    { "5{ 2:1 4:1.0 8:'w' } 5{ 2:1 4:1.0 8:'w' }", NT_ERR_FORMAT, "two initializers called 'w'" },
    { "5{ 2:1 8:'w' 13{ 1:'location' 2:'w.bin' } 14:1 }", NT_ERR_ARGUMENT,
      "'w': data file 'w.bin': a model in memory has no folder" },
    { "15{ 1{ 2:1 8:'w' 14:1 } }", NT_ERR_FORMAT, "no valid location" },
};

START_TEST(names_the_fault_in_a_graph)
{
    fixture *f = fixture_begin(NT_FORMAT_ONNX);
    assert_fails(try_fields(f, onnx_with(f, bad_graphs[_i].graph, ""), NULL), bad_graphs[_i].status,
                 bad_graphs[_i].words);
    fixture_end(f);
}
END_TEST

/* Wraps `size` bytes at the end of the buffer in a length-prefixed field, with a five-byte length. */
static size_t wrap(uint8_t *end, size_t size, int number)
{
    uint8_t *header = end - size - 6;
    header[0] = (uint8_t)(number << 3 | 2);
    for (int i = 0; i < 5; i++)
        header[1 + i] = (uint8_t)((size >> (7 * i) & 0x7f) | (i < 4 ? 0x80 : 0));
    return size + 6;
}

START_TEST(refuses_deep_nesting)
{
    enum {
        LEVELS = 30000,
        CAPACITY = 20 * LEVELS
    };
    static const int cycles[2][3] = { { 6, 5, 1 }, { 8, 5, 2 } }; /* a graph in an attribute in an op */
    fixture *f = fixture_begin(NT_FORMAT_ONNX);
    uint8_t *end = (uint8_t *)nt_arena_alloc(&f->kept, CAPACITY, 1) + CAPACITY;
    size_t size = 0;
    for (int i = 0; i < 3 * LEVELS; i++)
        size = wrap(end, size, cycles[_i][i % 3]);
    if (format_at(_i) == NT_FORMAT_ONNX) {
        size = wrap(end, size, 7) + 2;
        memset(end - size, 8, 2); /* ir_version 8 */
    }
    nt_source source = { .data = end - size, .size = size };
    assert_fails(try_sources(f, &source, NULL), NT_ERR_FORMAT, "nested more than 100 deep");
    fixture_end(f);
}
END_TEST

START_TEST(accepts_thirty_nested_graphs)
{
    fixture *f = fixture_begin(NT_FORMAT_ONNX);
    const char *graph = "2:'innermost'";
    for (int i = 0; i < 30; i++)
        graph = text_of(f, "1{ 4:'If' 5{ 1:'then_branch' 6{ %s } 20:5 } }", graph);
    assert_ok(try_fields(f, onnx_with(f, graph, ""), NULL));
    ck_assert(same_bytes(saved_bytes(f), encode(f, onnx_with(f, graph, ""))));
    fixture_end(f);
}
END_TEST

/* Loads a copy with nothing after it, so that a sanitizer sees any overrun. Sample 2 is an init net. */
static nt_status try_bytes(fixture *f, int sample, const char *data, size_t size)
{
    nt_source source = { .data = memcpy(malloc(size ? size : 1), data, size), .size = size };
    nt_source predict = source_of(encode(f, "2{ 1:'x' 2:'y' 4:'Relu' }"));
    nt_status status = sample == 2 ? try_sources(f, &predict, &source) : try_sources(f, &source, NULL);
    free((void *)source.data);
    return status;
}

static const struct {
    const char *fields;
    size_t whole_prefixes; /* those that end between outermost fields, and have all that a net needs */
} samples[] = { { sample_onnx, 3 }, { sample_predict, 6 }, { sample_init, 2 } };

START_TEST(refuses_every_truncation)
{
    fixture *f = fixture_begin(NT_FORMAT_ONNX);
    nt_string bytes = encode(f, samples[_i].fields);
    size_t accepted = 0;
    for (size_t size = 8; size < bytes.size; size++) {
        nt_status status = try_bytes(f, _i, bytes.data, size);
        accepted += status == NT_OK;
        if (status != NT_OK)
            assert_fails(status, NT_ERR_FORMAT, "truncated");
    }
    for (size_t size = 0; size < 8; size++)
        accepted += try_bytes(f, _i, bytes.data, size) == NT_OK;
    ck_assert_uint_eq(accepted, samples[_i].whole_prefixes);
    fixture_end(f);
}
END_TEST

/* What loads in spite of the damage must save, and that file must be stable. */
START_TEST(survives_damaged_bytes)
{
    fixture *f = fixture_begin(NT_FORMAT_ONNX);
    nt_string original = encode(f, samples[_i].fields);
    uint64_t seed = 1;
    size_t refused = 0;
    for (int round = 0; round < 1500; round++) {
        char *bytes = nt_arena_copy(&f->kept, original.data, original.size, 1);
        size_t reach = original.size < 320 ? original.size : 320; /* the rest is mostly a weight */
        bytes[random_below(&seed, reach)] = (char)random_below(&seed, 256);
        if (try_bytes(f, _i, bytes, original.size) != NT_OK) {
            ck_assert_ptr_nonnull(strstr(nt_last_error(), " in memory: "));
            refused++;
        } else if (round % 10 == 0) {
            nt_string first = saved_bytes(f);
            save_and_load(f);
            ck_assert(same_bytes(saved_bytes(f), first));
        }
    }
    ck_assert(refused > 100 && refused < 1400);
    fixture_end(f);
}
END_TEST

START_TEST(refuses_random_bytes)
{
    fixture *f = fixture_begin(NT_FORMAT_ONNX);
    uint64_t seed = 2;
    for (int round = 0; round < 2000; round++) {
        char bytes[200];
        for (size_t i = 0; i < sizeof bytes; i++)
            bytes[i] = (char)random_below(&seed, 256);
        assert_fails(try_bytes(f, 0, bytes, sizeof bytes), NT_ERR_FORMAT, "the model in memory: ");
    }
    fixture_end(f);
}
END_TEST

Suite *test_suite(void)
{
    TCase *tests;
    Suite *suite = suite_with_case("damage", &tests);
    tcase_add_loop_test(tests, names_a_foreign_file, 0, NT_COUNT_OF(foreign_files));
    tcase_add_test(tests, names_what_is_no_file);
    tcase_add_test(tests, names_a_wrong_pair);
    tcase_add_loop_test(tests, names_the_fault_in_a_graph, 0, NT_COUNT_OF(bad_graphs));
    tcase_add_loop_test(tests, refuses_deep_nesting, 0, 2);
    tcase_add_test(tests, accepts_thirty_nested_graphs);
    tcase_add_loop_test(tests, refuses_every_truncation, 0, NT_COUNT_OF(samples));
    tcase_add_loop_test(tests, survives_damaged_bytes, 0, NT_COUNT_OF(samples));
    tcase_add_test(tests, refuses_random_bytes);
    return suite;
}
