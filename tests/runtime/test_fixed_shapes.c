/* Backends that take only fixed shapes, or no empty tensors. */
#include "backend/subgraph.h"
#include "base/checked.h"
#include "tests/support/fixture.h"

static test_backend backend;
static fixture *f;
static int64_t rows_seen; /* the first size of the last call's first input */

static nt_status check_call(test_backend *self, nt_call *call)
{
    const nt_graph *compiled = &nt_subgraph_of(call->graph)->compiled->graph;
    for (size_t i = 0; i < call->graph->n_values; i++) {
        if (self->flags & NT_BACKEND_FIXED_SHAPES)
            ck_assert_int_eq(compiled->values[i]->count, call->graph->values[i]->count);
        if (self->flags & NT_BACKEND_NO_EMPTY_TENSORS)
            ck_assert_int_gt(call->graph->values[i]->count, 0);
    }
    rows_seen = call->inputs[0]->dims[0];
    return NT_OK;
}

static void begin(uint64_t flags, const char *shape)
{
    backend = (test_backend){ .flags = flags, .on_run = check_call, .refused_types = "Sub" };
    f = fixture_begin_with(NT_FORMAT_ONNX, &backend);
    set_option(f, "max_batch_size", "8");
    add_input(f, "x", shape);
}

static void finish(const char *outputs)
{
    add_outputs(f, outputs);
    transform(f);
}

static void tear_down(void)
{
    fixture_end(f);
    ck_assert_uint_eq(backend.releases, backend.compiles);
    ck_assert_uint_eq(backend.plan_releases, backend.prepares);
}

static const float counting[32] = { 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16 };

static nt_tensor **run_rows(int rows)
{
    return RUN(f, tensor_of(f, text_of(f, "%d,2", rows), counting));
}

static nt_status prepare_rows(int64_t rows)
{
    const nt_input_shape shape = { .name = "x", .rank = 2, .dims = INT64S(rows, 2) };
    return nt_predictor_prepare(predictor_of(f), &shape, 1);
}

START_TEST(trimming_follows_the_symbol)
{
    begin(NT_BACKEND_FIXED_SHAPES, "n,2");
    set_option(f, "shape_buckets", "8");
    add_weight(f, "twice", tensor_of(f, "2,int64", INT64S(1, 2)));
    add_weight(f, "flat", tensor_of(f, "1,int64", INT64S(-1)));
    add_weight(f, "c", tensor_of(f, "8,4", counting));
    add_input(f, "other", "8,4");
    add_op(f, "t = Transpose(x)");
    add_op(f, "tiled = Tile(x, twice)");
    add_op(f, "line = Reshape(x, flat)");
    add_op(f, "same = Add(c, other)");
    finish("t,tiled,line,same");
    nt_tensor **y = RUN(f, tensor_of(f, "3,2", counting), tensor_of(f, "8,4", NULL));
    ck_assert_int_eq(rows_seen, 8);
    assert_tensor(y[0], "2,3", FLOATS(1, 3, 5, 2, 4, 6));
    assert_tensor(y[1], "3,4", FLOATS(1, 2, 1, 2, 3, 4, 3, 4, 5, 6, 5, 6));
    assert_tensor(y[2], "6", counting);
    assert_tensor(y[3], "8,4", counting);
}

static const struct {
    const char *op;
    const char *shape;
    float expected[12];
} mixers[] = {
    { "y = ReduceMean(x, first)", "1,2", { 3, 4 } },
    /* 1, e^2 and e^4 over their sum */
    { "y = Softmax(x) axis=0",
      "3,2",
      { 0.0158762F, 0.0158762F, 0.1173104F, 0.1173104F, 0.8668133F, 0.8668133F } },
    { "y = Tile(x, twice)", "6,2", { 1, 2, 3, 4, 5, 6, 1, 2, 3, 4, 5, 6 } },
    { "y = Gather(x, last)", "1,2", { 5, 6 } },
    { "y = Gemm(x, x) transA=1", "2,2", { 35, 44, 44, 56 } },
};

START_TEST(rows_that_mix_get_their_real_size)
{
    begin(NT_BACKEND_FIXED_SHAPES, "n,2");
    add_weight(f, "first", tensor_of(f, "1,int64", INT64S(0)));
    add_weight(f, "last", tensor_of(f, "1,int64", INT64S(-1)));
    add_weight(f, "twice", tensor_of(f, "2,int64", INT64S(2, 1)));
    add_op(f, "%s", mixers[_i].op);
    finish("y");
    assert_tensor(run_rows(3)[0], mixers[_i].shape, mixers[_i].expected);
    ck_assert_int_eq(rows_seen, 3);
}

START_TEST(pad_rows_cause_no_error)
{
    begin(NT_BACKEND_FIXED_SHAPES, "n,int64");
    add_weight(f, "six", tensor_of(f, "1,int64", INT64S(6)));
    add_weight(f, "table", tensor_of(f, "7", counting));
    add_op(f, "index = Div(six, x)");
    add_op(f, "y = Gather(table, index)");
    finish("y");
    assert_tensor(RUN(f, tensor_of(f, "3,int64", INT64S(1, 2, 3)))[0], "3", FLOATS(7, 4, 3));
    ck_assert_int_eq(rows_seen, 4);
}

START_TEST(buckets_share_programs_and_keep_to_the_bound)
{
    begin(NT_BACKEND_FIXED_SHAPES, "n,2");
    set_option(f, "max_batch_size", "7");
    set_option(f, "shape_buckets", _i ? "16,5,2" : "");
    assert_fails(nt_context_set_option(f->ctx, "shape_buckets", "4,0"), NT_ERR_ARGUMENT, "sizes from 1 up");
    add_op(f, "y = Relu(x)");
    finish("y");
    const int64_t buckets[2][8] = { { 0, 1, 2, 4, 4, 7, 7, 7 }, { 0, 2, 2, 5, 5, 5, 6, 7 } };
    for (int rows = 0; rows <= 7; rows++) {
        assert_tensor(run_rows(rows)[0], text_of(f, "%d,2", rows), counting);
        ck_assert_int_eq(rows_seen, buckets[_i][rows]);
    }
    ck_assert_uint_eq(backend.compiles, 5);
    nt_binding x = { .tensor = tensor_of(f, "3,2", counting) };
    nt_binding y = { .tensor = tensor_of(f, "3,2", NULL) };
    size_t calls = f->memory.calls;
    assert_ok(nt_predictor_run(f->predictor, &x, 1, &y, 1, NULL));
    ck_assert_uint_eq(f->memory.calls, calls);
}

START_TEST(programs_for_real_shapes_are_bounded)
{
    begin(NT_BACKEND_FIXED_SHAPES, "n,2");
    set_option(f, "max_fixed_programs", "2");
    add_op(f, "y = Softmax(x) axis=0");
    finish("y");
    for (int rows = 1; rows <= 5; rows++)
        run_rows(rows);
    run_rows(4);
    ck_assert_uint_eq(backend.compiles, 5);
    ck_assert_uint_eq(backend.releases, 3);
}

START_TEST(fixed_sizes_compile_with_the_predictor)
{
    begin(NT_BACKEND_FIXED_SHAPES, "8,2");
    set_option(f, "max_batch_size", "0");
    add_op(f, "y = Relu(x)");
    finish("y");
    predictor_of(f);
    ck_assert_uint_eq(backend.compiles, 1);
    assert_ok(nt_predictor_prepare(f->predictor, NULL, 0));
    ck_assert_uint_eq(backend.prepares, 1);
}

START_TEST(a_failed_compile_fails_only_its_run)
{
    begin(NT_BACKEND_FIXED_SHAPES, "n,2");
    add_op(f, "y = Relu(x)");
    finish("y");
    backend.fails_to_compile = true;
    assert_fails(prepare_rows(3), NT_ERR_BACKEND, "the compiler is broken");
    backend.fails_to_compile = false;
    assert_tensor(run_rows(3)[0], "3,2", counting);
}

/* The second partition's Reshape is sized by what the host makes of the first one's Shape. */
START_TEST(preparing_leaves_a_run_nothing_to_compile)
{
    begin(NT_BACKEND_FIXED_SHAPES, "n,2");
    add_weight(f, "zero", tensor_of(f, "1,int64", INT64S(0)));
    add_op(f, "a = Add(x, x)");
    add_op(f, "b = Sub(a, x)");
    add_op(f, "s = Shape(x)");
    add_op(f, "dims = Sub(s, zero)");
    add_op(f, _i ? "y = Reshape(b, dims)" : "y = Relu(b)");
    finish("y");
    assert_ok(prepare_rows(3));
    assert_ok(prepare_rows(5));
    ck_assert_uint_eq(backend.compiles, 4);
    ck_assert_uint_eq(backend.runs, 0);
    assert_tensor(run_rows(3)[0], "3,2", counting);
    assert_tensor(run_rows(5)[0], "5,2", counting);
    ck_assert_uint_eq(backend.prepares, 4);
    ck_assert_uint_eq(backend.runs, 4);
}

START_TEST(preparing_names_what_it_cannot_do)
{
    begin(NT_BACKEND_FIXED_SHAPES, "n,2");
    add_op(f, "found = NonZero(x)");
    add_op(f, "y = Neg(found)");
    finish("y");
    assert_fails(prepare_rows(9), NT_ERR_ARGUMENT, "at most 8");
    assert_fails(prepare_rows(-1), NT_ERR_ARGUMENT, "input 'x'");
    assert_fails(nt_predictor_prepare(f->predictor, NULL, 0), NT_ERR_ARGUMENT, "'x' is missing");
    assert_fails(prepare_rows(3), NT_ERR_UNSUPPORTED, "only a run tells");
    assert_tensor(run_rows(1)[0], "2,2,int64", INT64S(0, 0, 0, -1));
}

START_TEST(a_run_with_an_empty_value_goes_to_the_host)
{
    begin(NT_BACKEND_NO_EMPTY_TENSORS | (_i ? NT_BACKEND_FIXED_SHAPES : 0), "n,2");
    add_weight(f, "one", tensor_of(f, "1,int64", INT64S(1)));
    add_weight(f, "end", tensor_of(f, "1,int64", INT64S(INT64_MAX)));
    add_weight(f, "first", tensor_of(f, "1,int64", INT64S(0)));
    add_op(f, "rest = Slice(x, one, end)");
    add_op(f, "y = ReduceSum(rest, first)");
    finish("y");
    assert_tensor(run_rows(0)[0], "1,2", FLOATS(0, 0));
    assert_tensor(run_rows(1)[0], "1,2", FLOATS(0, 0));
    ck_assert_uint_eq(backend.prepares, 0);
    assert_tensor(run_rows(3)[0], "1,2", FLOATS(8, 10));
    ck_assert_uint_eq(backend.runs, 1);
}

START_TEST(an_op_that_is_always_empty_is_not_offered)
{
    begin(NT_BACKEND_NO_EMPTY_TENSORS, "n,0");
    add_op(f, "y = Relu(x)");
    finish("y");
    ck_assert_str_eq(cut_of(f), "0");
    ck_assert_uint_eq(backend.offers, 0);
}

static nt_status take_any(test_backend *self, const nt_offer *offer)
{
    (void)self;
    (void)offer;
    return NT_OK;
}

START_TEST(a_foreign_op_must_be_sized_before_it_runs)
{
    begin(NT_BACKEND_NO_EMPTY_TENSORS | NT_BACKEND_FIXED_SHAPES, "n,2");
    backend.on_offer = take_any;
    add_op(f, "y = Mystery(x)");
    assert_ok(nt_shape_hints_parse(f->hints, _i ? "y:n,3" : "y:m,3"));
    finish("y");
    if (_i) {
        ck_assert_int_eq(nt_tensor_view(run_rows(3)[0])->dims[0], 3);
        ck_assert_int_eq(rows_seen, 3);
        assert_fails(prepare_rows(0), NT_ERR_UNSUPPORTED, "the host can't run op 0 (Mystery)");
    } else {
        assert_contains(placement_of(f, 0)->reason, "only a run tells that of 'y'");
    }
}

START_TEST(any_allocation_of_a_first_run_may_fail)
{
    begin(NT_BACKEND_NO_EMPTY_TENSORS | NT_BACKEND_FIXED_SHAPES, "n,2");
    add_op(f, "y = Relu(x)");
    const char *shape = _i % 2 ? "3,2" : "0,2";
    nt_binding x = { .tensor = tensor_of(f, shape, counting) };
    nt_binding y = { .tensor = tensor_of(f, "1", NULL) };
    finish("y");
    bool has_failed = true;
    for (size_t call = 1; has_failed; call++) {
        nt_predictor *p = NULL;
        f->memory.failing_call = f->memory.calls + call;
        nt_status status = nt_predictor_create(f->ws, f->net, NULL, &p);
        if (status == NT_OK && _i >= 2)
            status = nt_predictor_prepare(p, &(nt_input_shape){ .rank = 2, .dims = INT64S(3, 2) }, 1);
        if (status == NT_OK)
            status = nt_predictor_run(p, &x, 1, &y, 1, NULL);
        has_failed = f->memory.calls >= f->memory.failing_call;
        f->memory.failing_call = 0;
        ck_assert(status == NT_OK || status == NT_ERR_MEMORY);
        if (p) {
            assert_ok(nt_predictor_run(p, &x, 1, &y, 1, NULL));
            assert_tensor(y.tensor, shape, counting);
        }
        nt_predictor_release(p);
    }
}

Suite *test_suite(void)
{
    TCase *tests = NULL;
    Suite *suite = suite_with_case("fixed_shapes", &tests);
    tcase_add_checked_fixture(tests, NULL, tear_down);
    tcase_add_test(tests, trimming_follows_the_symbol);
    tcase_add_loop_test(tests, rows_that_mix_get_their_real_size, 0, NT_COUNT_OF(mixers));
    tcase_add_test(tests, pad_rows_cause_no_error);
    tcase_add_loop_test(tests, buckets_share_programs_and_keep_to_the_bound, 0, 2);
    tcase_add_test(tests, programs_for_real_shapes_are_bounded);
    tcase_add_test(tests, fixed_sizes_compile_with_the_predictor);
    tcase_add_test(tests, a_failed_compile_fails_only_its_run);
    tcase_add_loop_test(tests, preparing_leaves_a_run_nothing_to_compile, 0, 2);
    tcase_add_test(tests, preparing_names_what_it_cannot_do);
    tcase_add_loop_test(tests, a_run_with_an_empty_value_goes_to_the_host, 0, 2);
    tcase_add_test(tests, an_op_that_is_always_empty_is_not_offered);
    tcase_add_loop_test(tests, any_allocation_of_a_first_run_may_fail, 0, 4);
    tcase_add_loop_test(tests, a_foreign_op_must_be_sized_before_it_runs, 0, 2);
    return suite;
}
