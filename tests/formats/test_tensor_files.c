/* Tensor files that are damaged or unusual. tests/conformance compares the rest with NumPy and ONNX. */
#include "ir/tensor.h"
#include "tests/formats/samples.h"

static nt_string npy_with(fixture *f, const char *header, size_t data_size)
{
    size_t length = strlen(header);
    size_t size = 10 + length + data_size;
    char *bytes = nt_arena_alloc(&f->kept, size + 1, 1);
    stpcpy(stpcpy(bytes, "\x93NUMPY\x01") + 3, header);
    bytes[8] = (char)length;
    for (size_t i = 0; i < data_size; i++)
        bytes[10 + length + i] = (char)i;
    return (nt_string){ bytes, size };
}

static nt_status try_tensor(fixture *f, nt_string bytes, nt_tensor **tensor)
{
    nt_status status = nt_tensor_load(f->ctx, write_file(f, new_folder(f), "tensor", bytes), tensor);
    if (status == NT_OK)
        assert_ok(nt_arena_keep_tensor(&f->kept, *tensor));
    else
        ck_assert(!*tensor && strstr(nt_last_error(), "/tensor: "));
    return status;
}

#define HEADER(descr, shape) "{'descr': " descr ", 'fortran_order': False, 'shape': " shape ", }"

START_TEST(reads_any_spelling_of_a_header)
{
    fixture *f = fixture_begin(NT_FORMAT_ONNX);
    nt_tensor *tensor;
    assert_ok(try_tensor(f, npy_with(f, "{\"shape\":(2L,3L),\"fortran_order\":True,\"descr\":\"u1\"}", 6),
                         &tensor));
    assert_tensor(tensor, "2,3,uint8", "\0\2\4\1\3\5");
    assert_ok(try_tensor(f, npy_with(f, HEADER("'|b1'", "(3,)"), 3), &tensor));
    assert_tensor(tensor, "3,bool", "\0\1\1");
    fixture_end(f);
}
END_TEST

static const struct {
    const char *header;
    nt_status status;
    const char *words;
} bad_headers[] = {
    { HEADER("'<f4'", "(3,)"), NT_ERR_FORMAT, "truncated: float32[3] takes 12 bytes, but it has 8" },
    { HEADER("'<f4'", "()"), NT_ERR_FORMAT, "too long" },
    { HEADER("'<f4'", "(4611686018427387906,)"), NT_ERR_FORMAT, "4611686018427387906" },
    { HEADER("'<f4'", "(99999999999999999999,)"), NT_ERR_FORMAT, "malformed" },
    { HEADER("'<f4'", "(-2,)"), NT_ERR_FORMAT, "malformed" },
    { HEADER("'<f4'", "(1 2)"), NT_ERR_FORMAT, "malformed" },
    { HEADER("'<f8'", "(1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1)"), NT_ERR_UNSUPPORTED, "more than 16 axes" },
    { HEADER("'<M8[s]'", "(1,)"), NT_ERR_UNSUPPORTED, "'<M8[s]'" },
    { "{'descr': '<f4', 'shape': (2,)}", NT_ERR_FORMAT, "malformed" },
    { "{'descr': '<f4", NT_ERR_FORMAT, "malformed" },
};

START_TEST(names_the_fault_in_a_header)
{
    fixture *f = fixture_begin(NT_FORMAT_ONNX);
    nt_tensor *tensor;
    assert_fails(try_tensor(f, npy_with(f, bad_headers[_i].header, 8), &tensor), bad_headers[_i].status,
                 bad_headers[_i].words);
    fixture_end(f);
}
END_TEST

START_TEST(refuses_every_truncation)
{
    fixture *f = fixture_begin(NT_FORMAT_ONNX);
    nt_string bytes = _i == 0 ? npy_with(f, HEADER("'<i2'", "(2, 2)"), 8) : encode(f, "1:4 2:5 8:'t' 9#8");
    nt_tensor *tensor;
    assert_ok(try_tensor(f, bytes, &tensor));
    set_option(f, "mmap", "0");
    while (bytes.size-- > 0)
        ck_assert_int_eq(try_tensor(f, bytes, &tensor), NT_ERR_FORMAT);
    fixture_end(f);
}
END_TEST

START_TEST(names_what_is_no_tensor_of_numbers)
{
    fixture *f = fixture_begin(NT_FORMAT_ONNX);
    nt_tensor *tensor;
    assert_fails(try_tensor(f, encode(f, sample_onnx), &tensor), NT_ERR_FORMAT,
                 "an ONNX model, not a .npy file");
    assert_fails(try_tensor(f, encode(f, "1:2 2:8 6:'a'"), &tensor), NT_ERR_FORMAT, "takes 2 strings");
    assert_fails(try_tensor(f, encode(f, "2:99 9#4"), &tensor), NT_ERR_UNSUPPORTED, "unknown type (99)");
    fixture_end(f);
}
END_TEST

START_TEST(does_not_depend_on_the_file)
{
    fixture *f = fixture_begin(NT_FORMAT_ONNX);
    const char *folder = new_folder(f);
    nt_tensor *tensor;
    assert_ok(
        nt_tensor_load(f->ctx, write_file(f, folder, "t", encode(f, "1:2000 2:6 8:'t' 9#8000")), &tensor));
    write_file(f, folder, "t", BYTES(""));
    ck_assert_int_eq(((const int32_t *)nt_tensor_data(tensor))[251], 0x03020100);
    nt_tensor_release(tensor);
    fixture_end(f);
}
END_TEST

START_TEST(saves_a_name_and_refuses_a_type_that_numpy_lacks)
{
    fixture *f = fixture_begin(NT_FORMAT_ONNX);
    const char *path = text_of(f, "%s/t", new_folder(f));
    const nt_tensor *tensor = tensor_of(f, "1,bfloat16", "ab");
    assert_ok(nt_tensor_save(tensor, "t", NT_TENSOR_PB, path));
    assert_fails(nt_tensor_save(tensor, NULL, NT_TENSOR_NPY, path), NT_ERR_UNSUPPORTED,
                 "can't hold the type bfloat16");
    assert_fails(nt_tensor_save(tensor, NULL, (nt_tensor_format)0, path), NT_ERR_ARGUMENT,
                 "not a tensor format");
    ck_assert(same_bytes(read_file(f, path), encode(f, "1:1 2:16 8:'t' 9:'ab'")));
    fixture_end(f);
}
END_TEST

Suite *test_suite(void)
{
    TCase *tests;
    Suite *suite = suite_with_case("tensor files", &tests);
    tcase_add_test(tests, reads_any_spelling_of_a_header);
    tcase_add_loop_test(tests, names_the_fault_in_a_header, 0, NT_COUNT_OF(bad_headers));
    tcase_add_loop_test(tests, refuses_every_truncation, 0, 2);
    tcase_add_test(tests, names_what_is_no_tensor_of_numbers);
    tcase_add_test(tests, does_not_depend_on_the_file);
    tcase_add_test(tests, saves_a_name_and_refuses_a_type_that_numpy_lacks);
    return suite;
}
