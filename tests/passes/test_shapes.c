/* Hints, bounds, and the sizes that reach a backend. */
#include "base/checked.h"
#include "tests/support/fixture.h"

static test_backend backend;
static fixture *f;

static void set_up(void)
{
    backend = (test_backend){ 0 };
}

static void tear_down(void)
{
    fixture_end(f);
}

static void begin(nt_format format, const char *shape_of_x)
{
    f = fixture_begin_with(format, &backend);
    add_input(f, "x", shape_of_x);
    add_outputs(f, "y");
}

static const nt_value *first_backend_input(void)
{
    predictor_of(f);
    ck_assert_uint_eq(backend.compiles, 1);
    return backend.graphs[0]->inputs[0];
}

START_TEST(a_bound_reaches_the_backend_through_host_ops)
{
    backend.refused_types = "Concat,Reshape";
    backend.flags = NT_BACKEND_BOUNDED_SHAPES;
    begin(NT_FORMAT_ONNX, "n,4");
    add_weight(f, "row", tensor_of(f, "1,4", FLOATS(5, -6, 7, -8)));
    add_weight(f, "flat", tensor_of(f, "1,int64", INT64S(-1)));
    add_op(f, "a = Concat(x, row) axis=0");
    add_op(f, "b = Reshape(a, flat)");
    add_op(f, "y = Relu(b)");
    assert_ok(nt_shape_hints_bound(f->hints, "n", 8));
    transform(f);
    const nt_value *input = first_backend_input();
    ck_assert(input->rank == 1 && input->dims[0] == NT_UNKNOWN && input->bounds[0] == 36);
    ck_assert_str_eq(input->dim_names[0], "4*n + 4");

    for (int round = 0; round < 2; round++) {
        assert_tensor(RUN(f, tensor_of(f, "1,4", FLOATS(1, -2, 3, 4)))[0], "8",
                      FLOATS(1, 0, 3, 4, 5, 0, 7, 0));
        nt_binding too_large = { "x", tensor_of(f, "9,4", NULL) };
        nt_binding y = { 0 };
        assert_fails(nt_predictor_run(f->predictor, &too_large, 1, &y, 1, NULL), NT_ERR_ARGUMENT, "'n'");
        save_and_load(f);
    }
}

START_TEST(a_backend_that_needs_bounds_is_offered_only_bounded_ops)
{
    backend.flags = NT_BACKEND_BOUNDED_SHAPES;
    begin(format_at(_i), "n,4");
    add_op(f, "y = Relu(x)");
    transform(f);
    ck_assert_str_eq(cut_of(f), "0");
    ck_assert_uint_eq(backend.offers, 0);
    assert_contains(placement_of(f, 0)->reason, "bound");
    assert_ok(nt_shape_hints_bound(f->hints, "n", 8));
    transform(f);
    ck_assert_str_eq(cut_of(f), "test[0]");
}

START_TEST(a_leading_size_equal_to_max_batch_size_is_the_batch_of_a_caffe2_net)
{
    begin(NT_FORMAT_CAFFE2, "8,2");
    add_op(f, "y = Relu(x)");
    set_option(f, "max_batch_size", "8");
    transform(f);
    const nt_value *input = first_backend_input();
    ck_assert(input->dims[0] == NT_UNKNOWN && input->bounds[0] == 8 && input->dims[1] == 2);
    assert_tensor(RUN(f, tensor_of(f, "1,2", FLOATS(-1, 2)))[0], "1,2", FLOATS(0, 2));
}

START_TEST(a_hint_narrows_what_the_net_declares_and_is_remembered)
{
    begin(NT_FORMAT_ONNX, "n,m,int32");
    add_op(f, "y = Abs(x)");
    assert_ok(nt_shape_hints_parse(f->hints, "x:3,m"));
    transform(f);
    assert_ok(nt_transform(f->ws, f->net, NULL, NULL));
    ck_assert_int_eq(nt_net_shape_hint(f->net, "x")->dims[0], 3);
    const nt_value *input = first_backend_input();
    ck_assert(input->dtype == NT_INT32 && input->dims[0] == 3 && input->dims[1] == NT_UNKNOWN);
}

START_TEST(a_hinted_tensor_is_an_input_even_if_the_workspace_has_it)
{
    begin(format_at(_i), "2");
    add_weight(f, "table", tensor_of(f, "2", FLOATS(100, 200)));
    add_op(f, "y = Add(x, table)");
    assert_ok(nt_shape_hints_parse(f->hints, "table:2"));
    transform(f);
    ck_assert_uint_eq(nt_predictor_input_count(predictor_of(f)), 2);
    assert_tensor(RUN(f, tensor_of(f, "2", FLOATS(1, 2)), tensor_of(f, "2", FLOATS(10, 20)))[0], "2",
                  FLOATS(11, 22));
}

static const struct {
    const char *hint;
    nt_status status;
    const char *words;
} contradictions[] = {
    { "x:2,5", NT_ERR_SHAPE, "'x'" },          { "x:2", NT_ERR_SHAPE, "'x'" },
    { "x:2,4,int64", NT_ERR_SHAPE, "'x'" },    { "x:3,4", NT_ERR_SHAPE, "(Add)" },
    { "typo:2,4", NT_ERR_ARGUMENT, "'typo'" },
};

START_TEST(a_hint_that_contradicts_the_net_is_an_error)
{
    begin(NT_FORMAT_ONNX, "n,4");
    add_weight(f, "w", tensor_of(f, "2,4", NULL));
    add_op(f, "y = Add(x, w)");
    assert_ok(nt_shape_hints_parse(f->hints, contradictions[_i].hint));
    assert_fails(try_transform(f), contradictions[_i].status, contradictions[_i].words);
    ck_assert_ptr_null(nt_net_shape_hint(f->net, "x"));
}

START_TEST(a_caffe2_hint_that_does_not_fit_a_weight_is_an_error)
{
    begin(NT_FORMAT_CAFFE2, "2,5");
    add_weight(f, "w", tensor_of(f, "3,4", NULL));
    add_weight(f, "b", tensor_of(f, "3", NULL));
    add_op(f, "y = FC(x, w, b)");
    assert_fails(try_transform(f), NT_ERR_SHAPE, "(FC)");
}

START_TEST(an_op_on_a_value_of_unknown_rank_stays_on_the_host)
{
    begin(NT_FORMAT_CAFFE2, NULL);
    add_op(f, "y = Relu(x)");
    transform(f);
    ck_assert_str_eq(cut_of(f), "0");
    ck_assert_uint_eq(backend.offers, 0);
    assert_tensor(RUN(f, tensor_of(f, "2", FLOATS(-1, 2)))[0], "2", FLOATS(0, 2));
}

START_TEST(a_shape_that_is_computed_from_shapes_resolves)
{
    backend.refused_types = "Shape,Gather,Concat,Reshape";
    begin(NT_FORMAT_ONNX, "n,2,2");
    add_weight(f, "first", tensor_of(f, "1,int64", INT64S(0)));
    add_weight(f, "rest", tensor_of(f, "1,int64", INT64S(-1)));
    add_op(f, "shape = Shape(x)");
    add_op(f, "rows = Gather(shape, first)");
    add_op(f, "target = Concat(rows, rest) axis=0");
    add_op(f, "flat = Reshape(x, target)");
    add_op(f, "y = Relu(flat)");
    transform(f);
    const nt_value *input = first_backend_input();
    ck_assert_str_eq(input->dim_names[0], "n");
    ck_assert_int_eq(input->dims[1], 4);
    assert_tensor(RUN(f, tensor_of(f, "1,2,2", FLOATS(1, -2, 3, 4)))[0], "1,4", FLOATS(1, 0, 3, 4));
}

/* On the test backend, and then on the host. */
START_TEST(zero_is_a_size)
{
    backend.refused_types = _i ? "Relu,ReduceSum,Add" : NULL;
    begin(NT_FORMAT_ONNX, "n,2");
    add_weight(f, "axes", tensor_of(f, "1,int64", INT64S(0)));
    add_weight(f, "bias", tensor_of(f, "2", FLOATS(5, 6)));
    add_op(f, "rows = Relu(x)");
    add_op(f, "sum = ReduceSum(rows, axes) keepdims=0");
    add_op(f, "y = Add(sum, bias)");
    add_outputs(f, "rows");
    transform(f);
    assert_tensor(RUN(f, tensor_of(f, "2,2", FLOATS(1, 2, 3, 4)))[0], "2", FLOATS(9, 12));
    nt_tensor **outputs = RUN(f, tensor_of(f, "0,2", NULL));
    assert_tensor(outputs[0], "2", FLOATS(5, 6));
    assert_tensor(outputs[1], "0,2", NULL);
}

START_TEST(a_hint_of_zero_is_a_size_too)
{
    begin(format_at(_i), "0,2");
    add_op(f, "y = Relu(x)");
    transform(f);
    const nt_value *input = first_backend_input();
    ck_assert(input->dims[0] == 0 && input->bounds[0] == 0 && input->count == 0);
    assert_tensor(RUN(f, tensor_of(f, "0,2", NULL))[0], "0,2", NULL);
}

START_TEST(large_integers_survive_boundaries_and_slices)
{
    const int64_t large = (INT64_C(1) << 53) + 1;
    backend.refused_types = "Neg";
    begin(NT_FORMAT_ONNX, "n,int64");
    add_weight(f, "start", tensor_of(f, "1,int64", INT64S(1)));
    add_weight(f, "end", tensor_of(f, "1,int64", INT64S((INT64_C(1) << 32) + 2)));
    add_op(f, "a = Add(x, end)");
    add_op(f, "b = Neg(a)");
    add_op(f, "y = Slice(b, start, end)");
    transform(f);
    ck_assert_str_eq(cut_of(f), "test[0] 1 test[2]");
    save_and_load(f);
    assert_tensor(RUN(f, tensor_of(f, "3,int64", INT64S(0, large, -2)))[0], "2,int64",
                  INT64S(-large - (INT64_C(1) << 32) - 2, -(INT64_C(1) << 32)));
}

Suite *test_suite(void)
{
    TCase *tests = NULL;
    Suite *suite = suite_with_case("shapes", &tests);
    tcase_add_checked_fixture(tests, set_up, tear_down);
    tcase_add_test(tests, a_bound_reaches_the_backend_through_host_ops);
    tcase_add_loop_test(tests, a_backend_that_needs_bounds_is_offered_only_bounded_ops, 0, 2);
    tcase_add_test(tests, a_leading_size_equal_to_max_batch_size_is_the_batch_of_a_caffe2_net);
    tcase_add_test(tests, a_hint_narrows_what_the_net_declares_and_is_remembered);
    tcase_add_loop_test(tests, a_hinted_tensor_is_an_input_even_if_the_workspace_has_it, 0, 2);
    tcase_add_loop_test(tests, a_hint_that_contradicts_the_net_is_an_error, 0, NT_COUNT_OF(contradictions));
    tcase_add_test(tests, a_caffe2_hint_that_does_not_fit_a_weight_is_an_error);
    tcase_add_test(tests, an_op_on_a_value_of_unknown_rank_stays_on_the_host);
    tcase_add_test(tests, a_shape_that_is_computed_from_shapes_resolves);
    tcase_add_loop_test(tests, zero_is_a_size, 0, 2);
    tcase_add_loop_test(tests, a_hint_of_zero_is_a_size_too, 0, 2);
    tcase_add_test(tests, large_integers_survive_boundaries_and_slices);
    return suite;
}
