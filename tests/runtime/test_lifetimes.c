/* The whole use of the library, with handles released in any order and with each allocation failing. */
#include "base/checked.h"
#include "base/error.h"
#include "tests/support/fixture.h"
#include "tests/support/random.h"

typedef struct scenario {
    nt_format format;
    bool is_transformed; /* if not, a Caffe2 net has no shapes until it runs */
    bool merges_inputs;
} scenario;

static const scenario scenarios[] = {
    { .format = NT_FORMAT_ONNX, .is_transformed = true },
    { .format = NT_FORMAT_CAFFE2, .is_transformed = true },
    { .format = NT_FORMAT_ONNX, .is_transformed = true, .merges_inputs = true },
    { .format = NT_FORMAT_CAFFE2, .is_transformed = true, .merges_inputs = true },
    { .format = NT_FORMAT_ONNX },
    { .format = NT_FORMAT_CAFFE2 },
};

typedef struct handles {
    test_backend backend;
    nt_context *ctx;
    nt_workspace *ws;
    nt_net *net;
    nt_shape_hints *hints;
    nt_blocklist *blocklist;
    nt_report *report;
    nt_predictor *predictor;
    nt_tensor *weight;
    nt_binding x;
    nt_binding y;
} handles;

static nt_status new_matrix(nt_context *ctx, const float *elements, nt_tensor **tensor)
{
    NT_TRY(nt_tensor_create(ctx, NT_FLOAT32, 2, INT64S(2, 2), tensor));
    memcpy(nt_tensor_data(*tensor), elements, 4 * sizeof(float));
    return NT_OK;
}

/* It has a folded op, a refused one, a blocked one, and for Caffe2 a name that is written twice. */
static nt_status build(handles *h, nt_format format)
{
    bool is_onnx = format == NT_FORMAT_ONNX;
    NT_TRY(nt_workspace_create(h->ctx, &h->ws));
    NT_TRY(new_matrix(h->ctx, FLOATS(1, -2, 3, -4), &h->weight));
    NT_TRY(nt_workspace_set(h->ws, "w", h->weight));
    NT_TRY(nt_net_create(h->ctx, format, "whole", &h->net));
    NT_TRY(nt_net_add_input(h->net, "x", is_onnx ? "batch,2" : NULL));
    NT_TRY(parse_op(h->net, "size = Abs(w)"));
    NT_TRY(parse_op(h->net, "a = Relu(x)"));
    NT_TRY(parse_op(h->net, "b = MatMul(a, size)"));
    NT_TRY(parse_op(h->net, is_onnx ? "c = Sub(b, x)" : "b = Sub(b, x)"));
    NT_TRY(parse_op(h->net, is_onnx ? "y = Concat(c, a) axis=1" : "y, sizes = Concat(b, a) axis=1"));
    return nt_net_add_output(h->net, "y", NULL);
}

static nt_status transform_twice(handles *h)
{
    NT_TRY(nt_shape_hints_create(h->ctx, &h->hints));
    NT_TRY(nt_shape_hints_parse(h->hints, "x:batch,2"));
    NT_TRY(nt_blocklist_create(h->ctx, &h->blocklist));
    NT_TRY(nt_blocklist_parse_positions(h->blocklist, "2"));
    NT_TRY(nt_blocklist_add_types(h->blocklist, "Tanh"));
    NT_TRY(nt_transform(h->ws, h->net, h->hints, NULL));
    return nt_transform_with(h->ws, h->net, NULL, h->blocklist, NULL, &h->report);
}

static nt_status compile(handles *h, const nt_allocator *allocator, const scenario *s)
{
    h->backend.refused_types = "Sub";
    nt_context_config config = { .struct_size = sizeof config, .allocator = allocator };
    NT_TRY(nt_context_create(&config, &h->ctx));
    NT_TRY(test_backend_register(h->ctx, &h->backend));
    NT_TRY(nt_context_set_option(h->ctx, "validate_passes", "1"));
    NT_TRY(nt_context_set_option(h->ctx, "max_batch_size", "4"));
    NT_TRY(nt_context_set_option(h->ctx, "merge_fp32_inputs_into_fp16", s->merges_inputs ? "1" : "0"));
    NT_TRY(build(h, s->format));
    if (s->is_transformed)
        NT_TRY(transform_twice(h));
    NT_TRY(new_matrix(h->ctx, FLOATS(1, 2, -3, 4), &h->x.tensor));
    return nt_predictor_create(h->ws, h->net, NULL, &h->predictor);
}

static void check_answer(const handles *h)
{
    assert_tensor(h->y.tensor, "2,4", FLOATS(6, 8, 1, 2, 15, 12, 0, 4));
}

static nt_status run(handles *h)
{
    NT_TRY(nt_predictor_run(h->predictor, &h->x, 1, &h->y, 1, NULL));
    check_answer(h);
    return NT_OK;
}

enum {
    N_HANDLES = 10
};

/* Releases one handle, if it is still held. */
static void release_one(handles *h, size_t which)
{
#define RELEASE(number, release, member)                                                                     \
    case number:                                                                                             \
        release(h->member);                                                                                  \
        h->member = NULL;                                                                                    \
        break
    switch (which) {
        RELEASE(0, nt_context_release, ctx);
        RELEASE(1, nt_workspace_release, ws);
        RELEASE(2, nt_net_release, net);
        RELEASE(3, nt_shape_hints_release, hints);
        RELEASE(4, nt_blocklist_release, blocklist);
        RELEASE(5, nt_report_release, report);
        RELEASE(6, nt_predictor_release, predictor);
        RELEASE(7, nt_tensor_release, weight);
        RELEASE(8, nt_tensor_release, x.tensor);
        RELEASE(9, nt_tensor_release, y.tensor);
    default:
        break;
    }
#undef RELEASE
}

static void release_all(handles *h)
{
    for (size_t i = 0; i < N_HANDLES; i++)
        release_one(h, i);
    ck_assert_uint_eq(h->backend.releases, h->backend.compiles);
    ck_assert_uint_eq(h->backend.plan_releases, h->backend.prepares);
}

static void use_what_is_left(handles *h)
{
    if (h->predictor && h->x.tensor)
        assert_ok(run(h));
    if (h->y.tensor)
        check_answer(h);
    if (h->report)
        assert_contains(nt_report_op_at(h->report, 3)->reason, "no kernel for Sub");
    if (h->net)
        ck_assert_str_eq(nt_net_shape_hint(h->net, "x")->dim_names[0], "batch");
    if (h->predictor)
        ck_assert_uint_eq(h->backend.destroys, 0);
}

START_TEST(handles_are_released_in_any_order)
{
    test_allocator counter;
    test_allocator_init(&counter);
    handles h = { 0 };
    assert_ok(compile(&h, &counter.allocator, &scenarios[_i % 2]));
    uint64_t seed = (uint64_t)_i;
    for (size_t i = 0; i < 3 * N_HANDLES; i++) {
        release_one(&h, random_below(&seed, N_HANDLES));
        use_what_is_left(&h);
    }
    release_all(&h);
    ck_assert_uint_eq(h.backend.destroys, 1);
    ck_assert_uint_eq(counter.live, 0);
}

static nt_status compile_and_run(const nt_allocator *allocator, void *which)
{
    handles h = { 0 };
    nt_status status = compile(&h, allocator, which);
    if (status == NT_OK)
        status = run(&h);
    ck_assert(status == NT_OK || !h.y.tensor);
    release_all(&h);
    return status;
}

START_TEST(any_allocation_may_fail)
{
    fail_each_allocation(compile_and_run, (void *)&scenarios[_i]);
}

START_TEST(a_predictor_recovers_from_a_run_that_had_no_memory)
{
    bool has_failed = true;
    for (size_t call = 1; has_failed; call++) {
        test_allocator counter;
        test_allocator_init(&counter);
        handles h = { 0 };
        assert_ok(compile(&h, &counter.allocator, &scenarios[_i]));
        counter.failing_call = counter.calls + call;
        nt_status status = run(&h);
        has_failed = counter.calls >= counter.failing_call;
        ck_assert(status == NT_OK || status == NT_ERR_MEMORY);
        counter.failing_call = 0;
        assert_ok(run(&h));
        release_all(&h);
        ck_assert_uint_eq(counter.live, 0);
    }
}

Suite *test_suite(void)
{
    TCase *tests = NULL;
    Suite *suite = suite_with_case("lifetimes", &tests);
    tcase_add_loop_test(tests, handles_are_released_in_any_order, 0, 40);
    tcase_add_loop_test(tests, any_allocation_may_fail, 0, NT_COUNT_OF(scenarios));
    tcase_add_loop_test(tests, a_predictor_recovers_from_a_run_that_had_no_memory, 0, NT_COUNT_OF(scenarios));
    return suite;
}
