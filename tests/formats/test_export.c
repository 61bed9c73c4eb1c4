/* The export to ONNX, and use_onnx=1. tests/conformance checks what the models compute. */
#include "tests/formats/samples.h"

static fixture *begin_lookup(void)
{
    fixture *f = fixture_begin(NT_FORMAT_CAFFE2);
    add_input(f, "ids", "n,int64");
    add_input(f, "lengths", "batch,int32");
    add_weight(f, "table", tensor_of(f, "3,2", FLOATS(1, 2, 3, 4, 5, 6)));
    add_op(f, "sums = SparseLengthsSum(table, ids, lengths)");
    add_op(f, "y = Scale(sums) scale=2.0");
    add_outputs(f, "y");
    return f;
}

static const char *path_in(fixture *f, const char *folder)
{
    return text_of(f, "%s/net.onnx", folder);
}

START_TEST(leaves_the_net_as_it_was)
{
    fixture *f = begin_lookup();
    const char *path = path_in(f, new_folder(f));
    nt_string before = saved_bytes(f);
    assert_ok(nt_net_export_onnx(f->ws, f->net, f->hints, NULL, path));
    ck_assert(same_bytes(saved_bytes(f), before));
    assert_fails(nt_net_export_onnx(f->ws, f->net, NULL, NULL, path), NT_ERR_UNSUPPORTED, "shape hint");
    assert_fails(nt_net_export_onnx(f->ws, f->net, f->hints, NULL, NULL), NT_ERR_ARGUMENT, "path");
    fixture_end(f);
}
END_TEST

START_TEST(we_run_what_we_export)
{
    fixture *f = fixture_begin(NT_FORMAT_CAFFE2);
    add_input(f, "x", "batch,2");
    add_weight(f, "w", tensor_of(f, "1,2", FLOATS(10, 1)));
    add_weight(f, "b", tensor_of(f, "1", FLOATS(0.5F)));
    add_op(f, "y = FC(x, w, b)");
    add_outputs(f, "y");
    const char *path = path_in(f, new_folder(f));
    assert_ok(nt_net_export_onnx(f->ws, f->net, f->hints, NULL, path));

    fixture *loaded = fixture_begin(NT_FORMAT_ONNX);
    assert_ok(try_path(loaded, path));
    ck_assert_int_eq(nt_net_format(loaded->net), NT_FORMAT_ONNX);
    assert_tensor(RUN(loaded, tensor_of(loaded, "2,2", FLOATS(1, 2, 3, 4)))[0], "2,1", FLOATS(12.5F, 34.5F));
    fixture_end(loaded);
    fixture_end(f);
}
END_TEST

/* The first turn exports to a file, and the second embeds. */
START_TEST(survives_each_failed_allocation)
{
    size_t turns = 0;
    for (bool met_failure = true; met_failure; turns++) {
        fixture *f = begin_lookup();
        const char *folder = new_folder(f);
        const char *path = path_in(f, folder);
        set_option(f, "use_onnx", "1");
        f->memory.failing_call = f->memory.calls + turns + 1;
        nt_status status = _i == 0 ? nt_net_export_onnx(f->ws, f->net, f->hints, NULL, path)
                                   : nt_transform(f->ws, f->net, f->hints, NULL);
        met_failure = f->memory.calls >= f->memory.failing_call;
        ck_assert(status == NT_OK || (met_failure && status == NT_ERR_MEMORY));
        ck_assert_uint_eq(count_files(folder), _i == 0 && status == NT_OK);
        fixture_end(f);
    }
    ck_assert_uint_gt(turns, 5);
}
END_TEST

START_TEST(an_op_that_cannot_be_exported_stays_on_the_host)
{
    test_backend backend = { 0 };
    fixture *f = fixture_begin_with(NT_FORMAT_CAFFE2, &backend);
    add_input(f, "x", "2");
    add_op(f, "a = Relu(x)");
    add_op(f, "y = Mystery(a)");
    add_outputs(f, "y");
    set_option(f, "use_onnx", "1");
    transform(f);
    ck_assert_str_eq(cut_of(f), "test[0] 1");
    ck_assert_uint_eq(backend.offers, 1);
    assert_contains(placement_of(f, 1)->reason, "can't be exported to ONNX");
    fixture_end(f);
}
END_TEST

Suite *test_suite(void)
{
    TCase *tests;
    Suite *suite = suite_with_case("export", &tests);
    tcase_add_test(tests, leaves_the_net_as_it_was);
    tcase_add_test(tests, we_run_what_we_export);
    tcase_add_loop_test(tests, survives_each_failed_allocation, 0, 2);
    tcase_add_test(tests, an_op_that_cannot_be_exported_stays_on_the_host);
    return suite;
}
