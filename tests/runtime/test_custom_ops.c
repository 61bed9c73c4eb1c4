/* Ops that the user registers. */
#include <pthread.h>

#include "base/checked.h"
#include "base/error.h"
#include "tests/support/fixture.h"

typedef enum fault {
    NO_FAULT,
    RULE_FAILS,
    RULE_FAILS_SILENTLY,
    RULE_REFUSES,
    RULE_SETS_NOTHING,
    RULE_OVERFLOWS,
    RULE_GIVES_NEGATIVE_SIZE,
    RUN_CHANGES_TYPE,
    RUN_BREAKS_BOUND,
    RUN_HAS_NO_SIZE,
    KERNEL_FAILS,
    KERNEL_FAILS_SILENTLY,
    KERNEL_IS_CANCELLED
} fault;

typedef struct state {
    fault fault;
    atomic_size_t runs;
    atomic_size_t destroys;
    atomic_size_t arrived;
    size_t meeting; /* how many kernels must have begun before one goes on */
} state;

/* Twice(x) is a float32 vector joined to itself. */

static nt_status infer_with_fault(fault kind, nt_custom_rule *rule, nt_size length)
{
    bool is_run = !nt_size_varies(length);
    if (kind == RULE_FAILS)
        return nt_custom_fail(NT_ERR_SHAPE, "rank %d is bad luck", rule->inputs[0]->rank);
    if (kind == RULE_REFUSES)
        return nt_custom_fail(NT_ERR_UNSUPPORTED, "not today");
    if (kind == RULE_FAILS_SILENTLY || kind == RULE_SETS_NOTHING)
        return kind == RULE_SETS_NOTHING ? NT_OK : NT_ERR_GRAPH;
    if (kind == RULE_OVERFLOWS)
        length = nt_size_mul(rule, nt_size_of(INT64_MAX), nt_size_of(2));
    if (kind == RULE_GIVES_NEGATIVE_SIZE)
        length = nt_size_of(-2);
    if (kind == RUN_BREAKS_BOUND && is_run)
        length = nt_size_of(9);
    if (kind == RUN_HAS_NO_SIZE)
        length = nt_size_unknown(rule, nt_size_of(NT_UNKNOWN));
    return nt_custom_set_output(rule, 0, kind == RUN_CHANGES_TYPE && is_run ? NT_INT8 : NT_FLOAT32, 1,
                                &length);
}

static nt_status infer_twice(void *self, nt_custom_rule *rule)
{
    const nt_custom_input *x = rule->inputs[0];
    ck_assert(x->dtype == NT_FLOAT32 && x->rank == 1 && !x->data);
    return infer_with_fault(((state *)self)->fault, rule, nt_size_add(rule, x->dims[0], x->dims[0]));
}

static nt_status run_twice(void *self, const nt_custom_call *call)
{
    state *s = self;
    s->runs++;
    if (s->fault == KERNEL_FAILS)
        return nt_custom_fail(NT_ERR_DATA, "%s is bad luck", call->op->inputs[0]);
    if (s->fault == KERNEL_FAILS_SILENTLY)
        return NT_ERR_DATA;
    if (s->fault == KERNEL_IS_CANCELLED)
        nt_cancel_request(call->user);
    NT_TRY(nt_custom_check(call));
    for (s->arrived++; s->arrived < s->meeting;)
        sched_yield();

    size_t bytes = call->inputs[0]->count * sizeof(float);
    void *copy = nt_host_allocate(call->host, bytes);
    if (!copy)
        return NT_ERR_MEMORY;
    memcpy(copy, call->inputs[0]->data, bytes);
    memcpy(call->outputs[0]->data, copy, bytes);
    memcpy((char *)call->outputs[0]->data + bytes, copy, bytes);
    nt_host_free(call->host, copy);
    return NT_OK;
}

static void destroy(void *self)
{
    ((state *)self)->destroys++;
}

static nt_custom_op twice(nt_format format)
{
    return (nt_custom_op){ .struct_size = sizeof(nt_custom_op),
                           .format = format,
                           .domain = format == NT_FORMAT_ONNX ? "my" : NULL,
                           .type = "Twice",
                           .min_inputs = 1,
                           .max_inputs = 1,
                           .min_outputs = 1,
                           .max_outputs = 1,
                           .infer = infer_twice,
                           .run = run_twice,
                           .destroy = destroy };
}

/* Positives(x) keeps the elements above 0, and may also give their number. */

static size_t copy_positives(const nt_view *x, float *kept)
{
    size_t count = 0;
    for (const float *item = x->data; item < (const float *)x->data + x->count; item++) {
        if (*item > 0 && kept)
            kept[count] = *item;
        count += *item > 0;
    }
    return count;
}

static nt_status infer_positives(void *self, nt_custom_rule *rule)
{
    (void)self;
    ck_assert_int_eq(rule->opset, 3);
    const nt_custom_input *x = rule->inputs[0];
    nt_size count =
        x->data ? nt_size_of((int64_t)copy_positives(x->data, NULL)) : nt_size_unknown(rule, x->dims[0]);
    NT_TRY(nt_custom_set_output(rule, 0, NT_FLOAT32, 1, &count));
    return nt_custom_set_output(rule, 1, NT_INT64, 0, NULL);
}

static nt_status run_positives(void *self, const nt_custom_call *call)
{
    (void)self;
    size_t count = copy_positives(call->inputs[0], call->outputs[0]->data);
    if (call->n_outputs > 1)
        *(int64_t *)call->outputs[1]->data = (int64_t)count;
    return NT_OK;
}

static nt_status register_both(nt_context *ctx, nt_format format, state *s)
{
    nt_custom_op op = twice(format);
    NT_TRY(nt_custom_op_register(ctx, &op, s));
    op.type = "Positives";
    op.max_outputs = 2;
    op.sizing_inputs = 1;
    op.infer = infer_positives;
    op.run = run_positives;
    op.destroy = NULL;
    return nt_custom_op_register(ctx, &op, NULL);
}

static fixture *begin(nt_format format, test_backend *backend, state *s, const char *op, const char *shape)
{
    fixture *f = backend ? fixture_begin_with(format, backend) : fixture_begin(format);
    assert_ok(register_both(f->ctx, format, s));
    if (format == NT_FORMAT_ONNX)
        assert_ok(nt_net_set_opset(f->net, "my", 3));
    set_option(f, "max_batch_size", "4");
    add_input(f, "x", shape);
    add_op(f, "a = Abs(x)");
    add_op(f, "b = %s%s", format == NT_FORMAT_ONNX ? "my::" : "", op);
    add_op(f, "y = Sqrt(b)");
    add_outputs(f, "y");
    return f;
}

static void check_twice(fixture *f)
{
    assert_tensor(RUN(f, tensor_of(f, "2", FLOATS(-4, 9)))[0], "4", FLOATS(2, 3, 2, 3));
    assert_tensor(RUN(f, tensor_of(f, "1", FLOATS(16)))[0], "2", FLOATS(4, 4));
    assert_tensor(RUN(f, tensor_of(f, "0", NULL))[0], "0", NULL);
}

START_TEST(what_follows_is_offloaded_with_its_bounds)
{
    state s = { 0 };
    test_backend backend = { .flags = NT_BACKEND_BOUNDED_SHAPES };
    fixture *f = begin(format_at(_i % 2), &backend, &s, "Twice(a)", "batch");
    set_option(f, "reference", _i / 2 ? "1" : "0");
    transform(f);
    ck_assert_str_eq(cut_of(f), "test[0] 1 test[2]");
    const nt_port *y = nt_predictor_output_at(predictor_of(f), 0);
    ck_assert_str_eq(y->dim_names[0], "2*batch");
    ck_assert_int_eq(y->bounds[0], 8);
    check_twice(f);
    save_and_load(f);
    check_twice(f);
    ck_assert_uint_eq(s.destroys, 0);
    fixture_end(f);
    ck_assert_uint_eq(s.destroys, 1);
}

static nt_status claim(test_backend *self, const nt_offer *offer)
{
    (void)self;
    const nt_node *node = offer->graph->nodes[0];
    if (node->is_foreign) {
        ck_assert_str_eq(node->op, "my::Twice");
        ck_assert_int_eq(node->outputs[0]->bounds[0], 8);
    }
    return NT_OK;
}

static nt_status run_claimed(test_backend *self, nt_call *call)
{
    (void)self;
    const nt_node *node = call->graph->nodes[0];
    return nt_call_reference(call, node, call->inputs, &call->values[node->outputs[0]->index]);
}

START_TEST(a_backend_may_claim_it)
{
    state s = { 0 };
    test_backend backend = { .refused_types = "Abs", .on_offer = claim, .on_run = run_claimed };
    fixture *f = begin(NT_FORMAT_ONNX, &backend, &s, "Twice(a)", "batch");
    transform(f);
    ck_assert_str_eq(cut_of(f), "0 test[1,2]");
    check_twice(f);
    fixture_end(f);
}

/* The output has max(min((n - 1) / 2, 3), 1) elements. */
static nt_status infer_by_arithmetic(void *self, nt_custom_rule *rule)
{
    (void)self;
    nt_size half =
        nt_size_div(rule, nt_size_sub(rule, rule->inputs[0]->dims[0], nt_size_of(1)), nt_size_of(2));
    nt_size length = nt_size_max(rule, nt_size_min(rule, half, nt_size_of(3)), nt_size_of(1));
    return nt_custom_set_output(rule, 0, NT_FLOAT32, 1, &length);
}

static nt_status run_head(void *self, const nt_custom_call *call)
{
    (void)self;
    memcpy(call->outputs[0]->data, call->inputs[0]->data, call->outputs[0]->count * sizeof(float));
    return NT_OK;
}

START_TEST(a_rule_computes_with_sizes)
{
    static const float counting[20] = { 1, 2, 3 };
    fixture *f = fixture_begin(NT_FORMAT_ONNX);
    nt_custom_op head = twice(NT_FORMAT_ONNX);
    head.type = "Head";
    head.infer = infer_by_arithmetic;
    head.run = run_head;
    head.destroy = NULL;
    assert_ok(nt_custom_op_register(f->ctx, &head, NULL));
    add_input(f, "x", "n");
    add_op(f, "y = my::Head(x)");
    add_outputs(f, "y");
    ck_assert_int_eq(nt_predictor_output_at(predictor_of(f), 0)->bounds[0], 3);
    assert_tensor(RUN(f, tensor_of(f, "1", counting))[0], "1", counting);
    assert_tensor(RUN(f, tensor_of(f, "6", counting))[0], "2", counting);
    assert_tensor(RUN(f, tensor_of(f, "20", counting))[0], "3", counting);
    fixture_end(f);
}

START_TEST(it_runs_without_shapes)
{
    state s = { 0 };
    fixture *f = begin(format_at(_i), NULL, &s, "Twice(a)", NULL);
    check_twice(f);
    fixture_end(f);
}

START_TEST(it_is_never_folded)
{
    state s = { 0 };
    fixture *f = begin(format_at(_i), NULL, &s, "Twice(w)", "batch");
    add_weight(f, "w", tensor_of(f, "1", FLOATS(25)));
    transform(f);
    for (size_t run = 1; run <= 2; run++) {
        assert_tensor(RUN(f, tensor_of(f, "1", NULL))[0], "2", FLOATS(5, 5));
        ck_assert_uint_eq(s.runs, run);
    }
    fixture_end(f);
}

START_TEST(data_may_decide_a_size)
{
    state s = { 0 };
    test_backend backend = { .flags = NT_BACKEND_BOUNDED_SHAPES };
    fixture *f = begin(NT_FORMAT_ONNX, &backend, &s, "Positives(a)", "batch");
    add_op(f, "kept, count = my::Positives(x)");
    add_outputs(f, "count");
    transform(f);
    ck_assert_int_eq(placement_of(f, 2)->place, NT_PLACE_PARTITION);
    ck_assert_int_eq(nt_predictor_output_at(predictor_of(f), 0)->bounds[0], 4);
    nt_tensor **outputs = RUN(f, tensor_of(f, "3", FLOATS(-4, 0, 9)));
    assert_tensor(outputs[0], "2", FLOATS(2, 3));
    ck_assert_int_eq(*(int64_t *)nt_tensor_data(outputs[1]), 1);
    assert_tensor(RUN(f, tensor_of(f, "3", FLOATS(0, 0, 1)))[0], "1", FLOATS(1));
    fixture_end(f);
}

static const struct {
    const char *op;
    fault fault;
    nt_status status;
    const char *words;
} failures[] = {
    { "Twice(a, a)", NO_FAULT, NT_ERR_GRAPH, "has 2 inputs, but takes at most 1" },
    { "Twice()", NO_FAULT, NT_ERR_GRAPH, "has 0 inputs, but needs at least 1" },
    { "Twice(a)", RULE_FAILS, NT_ERR_SHAPE, "my::Twice: rank 1 is bad luck" },
    { "Twice(a)", RULE_FAILS_SILENTLY, NT_ERR_GRAPH, "its shape rule failed" },
    { "Twice(a)", RULE_REFUSES, NT_ERR_UNSUPPORTED, "no backend runs it: my::Twice: not today" },
    { "Twice(a)", RULE_SETS_NOTHING, NT_ERR_SHAPE, "left output 0 without a type" },
    { "Twice(a)", RULE_OVERFLOWS, NT_ERR_SHAPE, "overflow" },
    { "Twice(a)", RULE_GIVES_NEGATIVE_SIZE, NT_ERR_SHAPE, "-2" },
    { "Twice(a)", RUN_CHANGES_TYPE, NT_ERR_SHAPE, "comes to type int8 in this run, but must be float32" },
    { "Twice(a)", RUN_BREAKS_BOUND, NT_ERR_SHAPE, "axis 0 must be at most 8" },
    { "Twice(a)", RUN_HAS_NO_SIZE, NT_ERR_SHAPE, "does not follow from this run's inputs" },
    { "Twice(a)", KERNEL_FAILS, NT_ERR_DATA, "(Twice): a is bad luck" },
    { "Twice(a)", KERNEL_FAILS_SILENTLY, NT_ERR_DATA, "its kernel failed" },
    { "Twice(a)", KERNEL_IS_CANCELLED, NT_ERR_CANCELLED, "(Twice): the run was cancelled" },
};

static nt_status transform_and_run(fixture *f, nt_cancel *cancel)
{
    nt_run_options options = { .struct_size = sizeof options, .cancel = cancel, .user = cancel };
    nt_binding x = { "x", tensor_of(f, "2", NULL) };
    NT_TRY(try_transform(f));
    NT_TRY(nt_predictor_create(f->ws, f->net, NULL, &f->predictor));
    return nt_predictor_run(f->predictor, &x, 1, &(nt_binding){ "y", NULL }, 1, &options);
}

START_TEST(a_failure_gives_its_message)
{
    state s = { .fault = failures[_i].fault };
    fixture *f = begin(NT_FORMAT_ONNX, NULL, &s, failures[_i].op, "batch");
    nt_cancel *cancel = NULL;
    assert_ok(nt_cancel_create(f->ctx, &cancel));
    assert_fails(transform_and_run(f, cancel), failures[_i].status, failures[_i].words);
    nt_cancel_release(cancel);
    fixture_end(f);
}

static const struct {
    nt_format format;
    const char *domain;
    const char *type;
    const char *words;
} refusals[] = {
    { NT_FORMAT_ONNX, "my", "Twice", "custom op 'Twice': it is registered already" },
    { NT_FORMAT_ONNX, NULL, "Relu", "can't be replaced" },
    { NT_FORMAT_ONNX, "ai.onnx", "Loop", "can't be replaced" },
    { NT_FORMAT_ONNX, "nettransform", "Onnxifi_0", "can't be replaced" },
    { NT_FORMAT_CAFFE2, "", "FC", "can't be replaced" },
    { NT_FORMAT_CAFFE2, NULL, "While", "can't be replaced" },
    { NT_FORMAT_CAFFE2, NULL, "Onnxifi", "can't be replaced" },
    { NT_FORMAT_CAFFE2, "my", "Twice", "has no domain" },
    { NT_FORMAT_ONNX, "my", NULL, "needs a type" },
    { 0, "my", "Thrice", "`format` must be" },
};

START_TEST(a_bad_registration_is_refused)
{
    state s = { 0 };
    fixture *f = begin(NT_FORMAT_ONNX, NULL, &s, "Twice(a)", "batch");
    for (size_t i = 0; i < NT_COUNT_OF(refusals); i++) {
        nt_custom_op op = twice(refusals[i].format);
        op.domain = refusals[i].domain;
        op.type = refusals[i].type;
        assert_fails(nt_custom_op_register(f->ctx, &op, &s), NT_ERR_ARGUMENT, refusals[i].words);
    }
    nt_custom_op op = twice(NT_FORMAT_CAFFE2);
    op.min_outputs = 0;
    assert_fails(nt_custom_op_register(f->ctx, &op, &s), NT_ERR_ARGUMENT, "`min_outputs`");
    op.max_inputs = 0;
    assert_fails(nt_custom_op_register(f->ctx, &op, &s), NT_ERR_ARGUMENT, "`max_inputs`");
    op.run = NULL;
    assert_fails(nt_custom_op_register(f->ctx, &op, &s), NT_ERR_ARGUMENT, "both `infer` and `run`");
    op.struct_size = 0;
    assert_fails(nt_custom_op_register(f->ctx, &op, &s), NT_ERR_ARGUMENT, "nt_custom_op");
    check_twice(f);
    fixture_end(f);
    ck_assert_uint_eq(s.destroys, 1);
}

typedef struct job {
    nt_predictor *predictor;
    nt_binding x;
    nt_binding y;
    nt_status status;
} job;

static void *run_job(void *argument)
{
    job *j = argument;
    j->status = nt_predictor_run(j->predictor, &j->x, 1, &j->y, 1, NULL);
    return NULL;
}

/* Each kernel waits for the other, so this ends only if they overlap. */
START_TEST(kernels_run_concurrently)
{
    state s = { .meeting = 2 };
    fixture *f = begin(NT_FORMAT_ONNX, NULL, &s, "Twice(a)", "batch");
    job jobs[2];
    for (int i = 0; i < 2; i++)
        jobs[i] = (job){ .predictor = predictor_of(f), .x = { "x", tensor_of(f, "1", FLOATS((float)i)) } };
    pthread_t other;
    ck_assert_int_eq(pthread_create(&other, NULL, run_job, &jobs[1]), 0);
    run_job(&jobs[0]);
    pthread_join(other, NULL);
    for (int i = 0; i < 2; i++) {
        assert_ok(jobs[i].status);
        assert_tensor(jobs[i].y.tensor, "2", FLOATS((float)i, (float)i));
        nt_tensor_release(jobs[i].y.tensor);
    }
    fixture_end(f);
}

static nt_status build_and_run(nt_context *ctx, state *s, nt_workspace **ws, nt_net **net, job *j)
{
    NT_TRY(register_both(ctx, NT_FORMAT_ONNX, s));
    NT_TRY(nt_workspace_create(ctx, ws));
    NT_TRY(nt_net_create(ctx, NT_FORMAT_ONNX, "both", net));
    NT_TRY(nt_net_set_opset(*net, "my", 3));
    NT_TRY(nt_net_add_input(*net, "x", "batch"));
    NT_TRY(parse_op(*net, "a = my::Positives(x)"));
    NT_TRY(parse_op(*net, "y = my::Twice(a)"));
    NT_TRY(nt_net_add_output(*net, "y", NULL));
    NT_TRY(nt_transform(*ws, *net, NULL, NULL));
    NT_TRY(nt_predictor_create(*ws, *net, NULL, &j->predictor));
    NT_TRY(nt_tensor_create(ctx, NT_FLOAT32, 1, INT64S(2), &j->x.tensor));
    memcpy(nt_tensor_data(j->x.tensor), FLOATS(-1, 7), 2 * sizeof(float));
    run_job(j);
    if (j->status == NT_OK)
        assert_tensor(j->y.tensor, "2", FLOATS(7, 7));
    return j->status;
}

static nt_status whole_use(const nt_allocator *allocator, void *user)
{
    nt_context *ctx = NULL;
    NT_TRY(nt_context_create(
        &(nt_context_config){ .struct_size = sizeof(nt_context_config), .allocator = allocator }, &ctx));
    nt_workspace *ws = NULL;
    nt_net *net = NULL;
    job j = { 0 };
    nt_status status = build_and_run(ctx, user, &ws, &net, &j);
    nt_context_release(ctx);
    nt_workspace_release(ws);
    nt_net_release(net);
    nt_predictor_release(j.predictor);
    nt_tensor_release(j.x.tensor);
    nt_tensor_release(j.y.tensor);
    return status;
}

START_TEST(any_allocation_may_fail)
{
    fail_each_allocation(whole_use, &(state){ 0 });
}

Suite *test_suite(void)
{
    TCase *tests = NULL;
    Suite *suite = suite_with_case("custom_ops", &tests);
    tcase_add_loop_test(tests, what_follows_is_offloaded_with_its_bounds, 0, 4);
    tcase_add_test(tests, a_backend_may_claim_it);
    tcase_add_test(tests, a_rule_computes_with_sizes);
    tcase_add_loop_test(tests, it_runs_without_shapes, 0, 2);
    tcase_add_loop_test(tests, it_is_never_folded, 0, 2);
    tcase_add_test(tests, data_may_decide_a_size);
    tcase_add_loop_test(tests, a_failure_gives_its_message, 0, NT_COUNT_OF(failures));
    tcase_add_test(tests, a_bad_registration_is_refused);
    tcase_add_test(tests, kernels_run_concurrently);
    tcase_add_test(tests, any_allocation_may_fail);
    return suite;
}
