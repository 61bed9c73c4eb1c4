/* The report's figures, worked out from the operators' specifications, and its ranking of refused types. */
#include "tests/support/fixture.h"

enum {
    N_PADS = 14
};

/* One op, which reads a, b, c and d of these shapes. */
static const struct {
    nt_format format;
    const char *op;
    const char *shapes[4];
    int flops;
} layers[] = {
    { NT_FORMAT_ONNX, "Conv(a, b)", { "2,3,8,8", "5,3,3,3" }, 2 * (2 * 5 * 6 * 6) * (3 * 3 * 3) },
    { NT_FORMAT_ONNX,
      "Conv(a, b, c) group=2 strides=[2,2]",
      { "1,4,9,9", "6,2,3,3", "6" },
      2 * (6 * 4 * 4) * (2 * 3 * 3) },
    { NT_FORMAT_ONNX,
      "ConvInteger(a, b)",
      { "1,2,4,4,uint8", "3,2,2,2,uint8" },
      2 * (3 * 3 * 3) * (2 * 2 * 2) },
    { NT_FORMAT_ONNX,
      "ConvTranspose(a, b) strides=[2,2]",
      { "1,3,4,4", "3,5,2,2" },
      2 * (3 * 4 * 4) * (5 * 2 * 2) },
    { NT_FORMAT_ONNX, "MatMul(a, b)", { "7,1,2,3", "5,3,4" }, 2 * (7 * 5) * 2 * 3 * 4 },
    { NT_FORMAT_ONNX, "MatMul(a, b)", { "9", "9" }, 2 * 9 },
    { NT_FORMAT_ONNX, "MatMulInteger(a, b)", { "2,3,uint8", "3,5,int8" }, 2 * 2 * 3 * 5 },
    { NT_FORMAT_ONNX, "Gemm(a, b) transA=1 transB=1", { "3,2", "5,3" }, 2 * 2 * 3 * 5 },
    { NT_FORMAT_ONNX, "Einsum(a, b) equation='bji,bkj->bik'", { "7,3,2", "7,5,3" }, 2 * 7 * 2 * 3 * 5 },
    { NT_FORMAT_ONNX,
      "Attention(a, b, c)",
      { "2,4,3,8", "2,2,5,8", "2,2,5,6" },
      2 * (2 * 4) * 3 * 5 * (8 + 6) },
    { NT_FORMAT_ONNX,
      "LSTM(a, b, c) hidden_size=5",
      { "7,2,3", "1,20,3", "1,20,5" },
      2 * 7 * 2 * 4 * 5 * (3 + 5) },
    { NT_FORMAT_ONNX,
      "GRU(a, b, c) hidden_size=5 direction='bidirectional'",
      { "7,2,3", "2,15,3", "2,15,5" },
      2 * 2 * 7 * 2 * 3 * 5 * (3 + 5) },
    { NT_FORMAT_ONNX, "MaxPool(a) kernel_shape=[2,3]", { "1,2,5,5" }, (2 * 4 * 3) * (2 * 3) },
    { NT_FORMAT_ONNX, "GlobalAveragePool(a)", { "2,3,5,5" }, 2 * 3 * 5 * 5 },
    { NT_FORMAT_ONNX, "ReduceSum(a)", { "3,7" }, 3 * 7 },
    { NT_FORMAT_ONNX, "Gather(a, b)", { "100,8", "3,int64" }, 3 * 8 },
    { NT_FORMAT_ONNX, "Add(a, b)", { "3,1", "7" }, 3 * 7 },
    { NT_FORMAT_ONNX, "Flatten(a)", { "3,7,2" }, 0 },
    { NT_FORMAT_CAFFE2, "FC(a, b, c)", { "2,3,4", "5,12", "5" }, 2 * 2 * 12 * 5 },
    { NT_FORMAT_CAFFE2,
      "Conv(a, b) kernel=3 order='NHWC'",
      { "2,8,8,3", "5,3,3,3" },
      2 * (2 * 5 * 6 * 6) * (3 * 3 * 3) },
    { NT_FORMAT_CAFFE2, "SparseLengthsSum(a, b, c)", { "100,8", "11,int64", "2,int32" }, 11 * 8 },
    { NT_FORMAT_CAFFE2,
      "SparseLengthsWeightedSum(a, b, c, d)",
      { "100,8", "11", "11,int64", "2,int32" },
      2 * 11 * 8 },
};

START_TEST(flops_follow_the_formulas)
{
    static const char *const names[] = { "a", "b", "c", "d" };
    fixture *f = fixture_begin(layers[_i].format);
    for (size_t i = 0; i < 4 && layers[_i].shapes[i]; i++)
        add_input(f, names[i], layers[_i].shapes[i]);
    add_op(f, "y = %s", layers[_i].op);
    add_outputs(f, "y");
    transform(f);
    ck_assert_double_eq(placement_of(f, 0)->flops, layers[_i].flops);
    ck_assert(!nt_report_get_totals(f->report)->is_guess);
    fixture_end(f);
}
END_TEST

START_TEST(sizes_are_at_their_bounds_or_else_one)
{
    int batch = _i == 0 ? 1 : 16;
    test_backend backend = { 0 };
    fixture *f = fixture_begin_with(NT_FORMAT_ONNX, &backend);
    if (batch > 1)
        set_option(f, "max_batch_size", "16");
    add_input(f, "x", "batch,3");
    add_weight(f, "w", tensor_of(f, "3,5", NULL));
    add_op(f, "h = MatMul(x, w)");
    add_op(f, "y = Tanh(h)");
    add_outputs(f, "y");
    assert_ok(nt_blocklist_add_types(f->blocklist, "Tanh"));
    transform(f);

    const nt_partition *partition = nt_report_partition_at(f->report, 0);
    ck_assert_double_eq(partition->flops, batch * 30);
    ck_assert_double_eq(partition->input_bytes, batch * 3 * 4);
    ck_assert_double_eq(partition->output_bytes, batch * 5 * 4);
    const nt_report_totals *totals = nt_report_get_totals(f->report);
    ck_assert_double_eq(totals->flops, batch * 35);
    ck_assert_double_eq(totals->boundary_bytes, batch * 8 * 4);
    ck_assert_double_eq_tol(totals->offloaded_share, 30.0 / 35, 1e-12);
    ck_assert(totals->is_guess == (batch == 1));
    fixture_end(f);
}
END_TEST

/* 14 times a Pad and a Relu, then a Conv; and a Sin that splits nothing. */
static void add_padded_net(fixture *f)
{
    add_input(f, "v0", "1,2,4,4");
    add_weight(f, "pads", tensor_of(f, "8,int64", NULL));
    add_weight(f, "w", tensor_of(f, "2,2,1,1", NULL));
    for (int i = 0; i < N_PADS; i++) {
        add_op(f, "p%d = Pad(v%d, pads)", i, i);
        add_op(f, "v%d = Relu(p%d)", i + 1, i);
    }
    add_op(f, "c = Conv(v%d, w)", N_PADS);
    add_op(f, "y = Sin(c)");
    add_outputs(f, "y");
}

START_TEST(the_type_that_splits_the_net_ranks_first)
{
    bool keeps_small_partitions = _i == 0;
    test_backend backend = { .refused_types = "Pad,Sin" };
    fixture *f = fixture_begin_with(NT_FORMAT_ONNX, &backend);
    set_option(f, "min_ops", keeps_small_partitions ? "1" : "2");
    add_padded_net(f);
    transform(f);
    ck_assert_uint_eq(nt_report_partition_count(f->report), keeps_small_partitions ? N_PADS : 1);
    ck_assert_uint_eq(nt_report_blocker_count(f->report), 2);
    const nt_blocker *pad = nt_report_blocker_at(f->report, 0);
    ck_assert_str_eq(pad->type, "Pad");
    ck_assert_str_eq(pad->backend, "test");
    ck_assert_uint_eq(pad->n_ops, N_PADS);
    ck_assert_int_eq(pad->partitions_saved, N_PADS - 1);
    ck_assert_uint_eq(pad->partitions_left, 1);
    ck_assert_int_eq(nt_report_blocker_at(f->report, 1)->partitions_saved, 0);
    ck_assert_ptr_null(nt_report_blocker_at(f->report, 2));
    fixture_end(f);
}
END_TEST

START_TEST(an_op_on_a_later_backend_is_explained_and_ranked)
{
    test_backend backend = { .refused_types = "Pad" };
    fixture *f = fixture_begin_with(NT_FORMAT_ONNX, &backend);
    set_option(f, "backends", "test,cpu");
    add_padded_net(f);
    transform(f);
    ck_assert_int_eq(placement_of(f, 0)->place, NT_PLACE_PARTITION);
    assert_contains(placement_of(f, 0)->reason, "'test'");
    ck_assert_ptr_null(placement_of(f, 1)->reason);
    ck_assert_int_eq(nt_report_blocker_at(f->report, 0)->partitions_saved, 2 * N_PADS - 1);
    fixture_end(f);
}
END_TEST

static nt_status fail_to_write(fixture *f, nt_status (*write)(const nt_report *report, char **text),
                               size_t call)
{
    size_t live = f->memory.live;
    char *text = NULL;
    f->memory.failing_call = f->memory.calls + call;
    nt_status status = write(f->report, &text);
    f->memory.failing_call = 0;
    ck_assert(status == (text ? NT_OK : NT_ERR_MEMORY));
    nt_report_free_text(f->report, text);
    ck_assert_uint_eq(f->memory.live, live);
    return status;
}

START_TEST(any_allocation_may_fail)
{
    test_backend backend = { .refused_types = "Pad" };
    fixture *f = fixture_begin_with(NT_FORMAT_ONNX, &backend);
    add_padded_net(f);
    nt_status status = NT_ERR_MEMORY;
    for (size_t call = 1; status != NT_OK; call++) {
        f->memory.failing_call = f->memory.calls + call;
        status = try_transform(f);
        ck_assert(status == NT_OK || status == NT_ERR_MEMORY);
    }
    size_t call = 1;
    while (fail_to_write(f, _i == 0 ? nt_report_to_json : nt_report_to_dot, call) != NT_OK)
        call++;
    ck_assert_uint_gt(call, 1);
    fixture_end(f);
}
END_TEST

Suite *test_suite(void)
{
    TCase *tests = NULL;
    Suite *suite = suite_with_case("report", &tests);
    tcase_add_loop_test(tests, flops_follow_the_formulas, 0, (int)(sizeof layers / sizeof *layers));
    tcase_add_loop_test(tests, sizes_are_at_their_bounds_or_else_one, 0, 2);
    tcase_add_loop_test(tests, the_type_that_splits_the_net_ranks_first, 0, 2);
    tcase_add_test(tests, an_op_on_a_later_backend_is_explained_and_ranked);
    tcase_add_loop_test(tests, any_allocation_may_fail, 0, 2);
    return suite;
}
