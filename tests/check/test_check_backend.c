/* The check, on a backend for Relu that is broken in one way at a time. */
#include <stdatomic.h>
#include <time.h>

#include <nettransform/nettransform.h>

#include "../support/allocator.h"
#include "../support/simulated_device.h"
#include "../support/suite.h"

typedef enum flaw {
    NO_FLAW,
    TAKES_NOTHING,
    WRONG_VALUE,
    SLIGHTLY_OFF,
    OVERRUNS,
    UNDERRUNS,
    WRITES_INPUT,
    SKIPS_TAIL,
    STALE_SHAPE,
    RUNS_ONCE,
    NOT_REENTRANT,
    FAILS_WHEN_EMPTY,
    FAILS_TO_COMPILE,
    FORGETS_INNER_OUTPUT
} flaw;

typedef struct device {
    flaw flaw;
    bool is_one_at_a_time;
    atomic_size_t runs;        /* since the last compile */
    atomic_size_t first_count; /* of the first of those */
    _Atomic(const float *) source;
} device;

static nt_status supports(void *self, const nt_offer *offer)
{
    const nt_node *node = offer->graph->nodes[0];
    if (((device *)self)->flaw == TAKES_NOTHING || offer->graph->n_nodes != 1 || !nt_node_is(node, "Relu") ||
        node->inputs[0]->dtype != NT_FLOAT32)
        return nt_refuse(offer, "only a float32 Relu");
    return NT_OK;
}

static nt_status compile(void *self, const nt_graph *graph, void **program)
{
    device *d = self;
    *program = NULL;
    d->runs = 0;
    return d->flaw == FAILS_TO_COMPILE ? nt_host_fail(graph->host, NT_ERR_UNSUPPORTED, "second thoughts")
                                       : NT_OK;
}

static void release(void *self, void *program)
{
    (void)self;
    (void)program;
}

static size_t count_to_write(device *d, const nt_node *node, size_t count)
{
    if (d->flaw == SKIPS_TAIL)
        return count / 8 * 8;
    if (d->flaw == STALE_SHAPE && d->first_count < count)
        return d->first_count;
    if (d->flaw == RUNS_ONCE && d->runs > 1)
        return 0;
    return d->flaw == FORGETS_INNER_OUTPUT && node->outputs[0]->n_readers > 0 ? 0 : count;
}

static void run_relu(device *d, const nt_node *node, const nt_call *call)
{
    float *x = call->values[node->inputs[0]->index]->data;
    float *y = call->values[node->outputs[0]->index]->data;
    size_t count = (size_t)node->outputs[0]->count;
    if (d->runs++ == 0)
        d->first_count = count;

    /* It does this at one size alone, so that the input of another thread is as large. */
    const float *source = x;
    if (d->flaw == NOT_REENTRANT && node->outputs[0]->rank == 2 && count == 51) {
        d->source = x;
        nanosleep(&(struct timespec){ .tv_nsec = 1000000 }, NULL);
        source = d->source;
    }
    size_t written = count_to_write(d, node, count);
    for (size_t i = 0; i < written; i++)
        y[i] = (source[i] > 0 ? source[i] : 0) * (d->flaw == SLIGHTLY_OFF ? 1.001F : 1);

    bool is_callers = node->outputs[0]->output_index != NT_UNKNOWN && call->graph->n_nodes == 1 && count == 1;
    if (d->flaw == WRONG_VALUE && count > 20)
        y[20] = -7;
    if (d->flaw == OVERRUNS && is_callers)
        y[count] = 0;
    if (d->flaw == UNDERRUNS && is_callers)
        y[-1] = 0;
    if (d->flaw == WRITES_INPUT && count > 20)
        x[18] = 99;
}

static nt_status run(void *self, void *program, nt_call *call)
{
    (void)program;
    device *d = self;
    if (d->flaw == FAILS_WHEN_EMPTY && call->outputs[0]->count == 0)
        return nt_host_fail(call->host, NT_ERR_BACKEND, "nothing to launch");
    for (size_t i = 0; i < call->graph->n_nodes; i++)
        run_relu(d, call->graph->nodes[i], call);
    return NT_OK;
}

static nt_status check_with(const nt_allocator *allocator, device *d, nt_check_config config)
{
    nt_backend_vtable vtable = {
        .struct_size = sizeof vtable,
        .core_version = NT_CORE_VERSION,
        .name = "toy",
        .flags = NT_BACKEND_HOST_VALUES | (d->is_one_at_a_time ? NT_BACKEND_ONE_AT_A_TIME : 0),
        .supports = supports,
        .compile = compile,
        .run = run,
        .release = release,
    };
    config.struct_size = sizeof config;
    nt_context *ctx = NULL;
    nt_status status =
        nt_context_create(&(nt_context_config){ sizeof(nt_context_config), .allocator = allocator }, &ctx);
    if (status == NT_OK)
        status = nt_backend_register(ctx, &vtable, d);
    if (status == NT_OK)
        status = nt_check_backend(ctx, "toy", &config);
    nt_context_release(ctx);
    return status;
}

static nt_status check_relu(device *d)
{
    return check_with(NULL, d, (nt_check_config){ .ops = "Relu" });
}

static const struct {
    flaw flaw;
    const char *finding;
} findings[] = {
    { WRONG_VALUE,
      "Relu(float32[3,17]); fixed sizes: run 1, on float32[3,17]: output 0: element [1,3] is -7," },
    { SLIGHTLY_OFF, "and should be" },
    { OVERRUNS, "output 0: bytes past its end were overwritten" },
    { UNDERRUNS, "output 0: bytes before its start were overwritten" },
    { WRITES_INPUT, "input 0: element [1,1] was overwritten" },
    { SKIPS_TAIL, "element [2,14] was left unwritten" },
    { STALE_SHAPE, "sizes that vary: run 2, on float32[6,40]: output 0: element [0,18] was left unwritten" },
    { RUNS_ONCE, "fixed sizes: run 2," },
    { NOT_REENTRANT, "concurrent runs: one of 4 threads" },
    { FAILS_WHEN_EMPTY, "nothing to launch" },
    { FAILS_TO_COMPILE, "second thoughts" },
    { FORGETS_INNER_OUTPUT, "a chain whose first result is an output too" },
};

START_TEST(each_flaw_is_found)
{
    assert_fails(check_relu(&(device){ .flaw = findings[_i].flaw }), NT_ERR_BACKEND, findings[_i].finding);
}
END_TEST

START_TEST(a_backend_that_asks_for_turns_need_not_be_reentrant)
{
    assert_ok(check_relu(&(device){ .flaw = NOT_REENTRANT, .is_one_at_a_time = true }));
}
END_TEST

START_TEST(the_tolerance_can_be_scaled)
{
    nt_check_config config = { .ops = "Relu", .tolerance_scale = 100 };
    assert_ok(check_with(NULL, &(device){ .flaw = SLIGHTLY_OFF }, config));
    assert_fails(check_with(NULL, &(device){ .flaw = WRONG_VALUE }, config), NT_ERR_BACKEND, "is -7");
}
END_TEST

static void tally(void *user, const nt_check_result *result)
{
    ((size_t *)user)[result->outcome]++;
    if (result->outcome == NT_CHECK_PASSED)
        ck_assert(strcmp(result->op, "Relu") == 0 && result->dtype == NT_FLOAT32);
    if (result->outcome == NT_CHECK_UNSUPPORTED)
        assert_contains(result->detail, "only a float32 Relu");
    if (result->outcome == NT_CHECK_NO_CASE)
        ck_assert_str_eq(result->op, "RandomNormal");
}

START_TEST(each_outcome_is_told_apart)
{
    size_t counts[4] = { 0 };
    nt_check_config config = { .ops = "Relu,Tanh,RandomNormal", .visit = tally, .user = counts };
    assert_ok(check_with(NULL, &(device){ .flaw = NO_FLAW }, config));
    ck_assert_uint_gt(counts[NT_CHECK_PASSED], 0);
    ck_assert_uint_gt(counts[NT_CHECK_UNSUPPORTED], 0);
    ck_assert_uint_eq(counts[NT_CHECK_FAILED], 0);
    ck_assert_uint_eq(counts[NT_CHECK_NO_CASE], 1);
}
END_TEST

START_TEST(taking_nothing_is_no_pass)
{
    assert_fails(check_relu(&(device){ .flaw = TAKES_NOTHING }), NT_ERR_UNSUPPORTED, "took none");
}
END_TEST

START_TEST(bad_arguments_are_refused)
{
    device d = { .flaw = NO_FLAW };
    assert_fails(check_with(NULL, &d, (nt_check_config){ .ops = "Relu,Rleu" }), NT_ERR_NOT_FOUND, "'Rleu'");
    assert_fails(check_with(NULL, &d, (nt_check_config){ .ops = "" }), NT_ERR_NOT_FOUND, "''");
    assert_fails(check_with(NULL, &d, (nt_check_config){ .tolerance_scale = -1 }), NT_ERR_ARGUMENT,
                 "tolerance_scale");
    assert_fails(nt_check_backend(NULL, "cpu", NULL), NT_ERR_ARGUMENT, "ctx");
}
END_TEST

/* The bits of _i choose among the vtable's optional parts. */
START_TEST(a_device_with_its_own_memory_passes)
{
    static const char *const ops[] = { "Relu", "Gemm", "Slice" };
    for (size_t i = 0; i < sizeof ops / sizeof ops[0]; i++) {
        simulated_device card = {
            .name = "card",
            .types = ops[i],
            .is_async = _i & 1,
            .call_us = _i & 1,
            .flags = (_i & 2 ? NT_BACKEND_FIXED_SHAPES | NT_BACKEND_NO_EMPTY_TENSORS : 0) |
                     (_i & 4 ? NT_BACKEND_ONE_AT_A_TIME : 0),
        };
        nt_context *ctx = NULL;
        assert_ok(nt_context_create(NULL, &ctx));
        assert_ok(simulated_register(ctx, &card));
        assert_ok(
            nt_check_backend(ctx, "card", &(nt_check_config){ sizeof(nt_check_config), .ops = ops[i] }));
        nt_context_release(ctx);
        ck_assert_uint_gt(card.starts, 0);
        assert_device_is_clean(&card);
    }
}
END_TEST

static nt_status check_one_op(const nt_allocator *allocator, void *user)
{
    (void)user;
    nt_status status = check_with(allocator, &(device){ .flaw = NO_FLAW }, (nt_check_config){ .ops = "Not" });
    return status == NT_ERR_UNSUPPORTED ? NT_OK : status;
}

START_TEST(any_allocation_may_fail)
{
    fail_each_allocation(check_one_op, NULL);
}
END_TEST

Suite *test_suite(void)
{
    TCase *tests = NULL;
    Suite *suite = suite_with_case("check_backend", &tests);
    tcase_add_loop_test(tests, each_flaw_is_found, 0, sizeof findings / sizeof findings[0]);
    tcase_add_test(tests, a_backend_that_asks_for_turns_need_not_be_reentrant);
    tcase_add_test(tests, the_tolerance_can_be_scaled);
    tcase_add_test(tests, each_outcome_is_told_apart);
    tcase_add_test(tests, taking_nothing_is_no_pass);
    tcase_add_test(tests, bad_arguments_are_refused);
    tcase_add_loop_test(tests, a_device_with_its_own_memory_passes, 0, 8);
    tcase_add_test(tests, any_allocation_may_fail);
    return suite;
}
