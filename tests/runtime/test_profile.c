/* What a profile holds, and how it nests. Nothing here depends on speed. */
#include <inttypes.h>

#include "base/checked.h"
#include "base/error.h"
#include "base/text.h"
#include "tests/support/fixture.h"
#include "tests/support/simulated_device.h"

enum {
    MANY_SPANS = 1000
};

static nt_profile *profile_for(fixture *f, size_t max_spans)
{
    nt_profile *profile = NULL;
    assert_ok(nt_profile_create(f->ctx, max_spans, &profile));
    return profile;
}

static nt_status try_run(nt_predictor *predictor, nt_tensor *x, nt_tensor *y, nt_profile *profile)
{
    nt_run_options options = { .struct_size = sizeof options, .profile = profile };
    return nt_predictor_run(predictor, &(nt_binding){ NULL, x }, 1, &(nt_binding){ NULL, y }, 1, &options);
}

static void run_on(fixture *f, const char *shape, nt_profile *profile)
{
    assert_ok(try_run(predictor_of(f), tensor_of(f, shape, NULL), tensor_of(f, "0", NULL), profile));
}

static void append_children(nt_text_buffer *text, const nt_profile *profile, int64_t parent)
{
    static const char *const kinds[] = { "run", "partition", "host", "control", NULL, "up", "down" };
    const char *separator = parent == NT_UNKNOWN ? "" : "(";
    for (size_t i = 0; i < nt_profile_entry_count(profile); i++) {
        const nt_profile_entry *entry = nt_profile_entry_at(profile, i);
        if (entry->parent != parent)
            continue;
        nt_text_append(text, "%s%s", separator, kinds[entry->kind] ? kinds[entry->kind] : entry->kernel);
        separator = " ";
        for (size_t k = 0; entry->kind == NT_PROFILE_STEP && k < entry->n_ops; k++)
            nt_text_append(text, ":%s", entry->ops[k].type);
        if (entry->kind == NT_PROFILE_UPLOAD || entry->kind == NT_PROFILE_DOWNLOAD)
            nt_text_append(text, ":%s", entry->result->name);
        if (entry->calls != 1)
            nt_text_append(text, "*%" PRIu64, entry->calls);
        append_children(text, profile, (int64_t)i);
    }
    if (parent != NT_UNKNOWN && *separator == ' ')
        nt_text_append(text, ")");
}

/* Each span lies in the latest of its parent, after its siblings, and an entry is the sum of its spans. */
static void assert_spans_add_up(const nt_profile *profile)
{
    struct {
        int64_t free_from, end, total_ns;
        uint64_t calls;
    } seen[MANY_SPANS] = { 0 };
    for (size_t i = 0; i < nt_profile_span_count(profile); i++) {
        const nt_profile_span *span = nt_profile_span_at(profile, i);
        const nt_profile_entry *entry = nt_profile_entry_at(profile, span->entry);
        int64_t end = span->start_ns + span->duration_ns;
        ck_assert_int_ge(span->duration_ns, entry->min_ns);
        if (entry->parent != NT_UNKNOWN) {
            ck_assert_int_ge(span->start_ns, seen[entry->parent].free_from);
            ck_assert_int_le(end, seen[entry->parent].end);
            seen[entry->parent].free_from = end;
        }
        seen[span->entry].free_from = span->start_ns;
        seen[span->entry].end = end;
        seen[span->entry].total_ns += span->duration_ns;
        seen[span->entry].calls++;
    }
    for (size_t i = 0; i < nt_profile_entry_count(profile); i++) {
        ck_assert_int_eq(nt_profile_entry_at(profile, i)->total_ns, seen[i].total_ns);
        ck_assert_uint_eq(nt_profile_entry_at(profile, i)->calls, seen[i].calls);
    }
}

static void assert_outline(const nt_profile *profile, const char *expected)
{
    char outline[NT_MESSAGE_SIZE];
    nt_text_buffer text = nt_text_begin(outline, sizeof outline);
    append_children(&text, profile, NT_UNKNOWN);
    ck_assert_str_eq(outline, expected);
    assert_spans_add_up(profile);
}

static void add_layers(fixture *f)
{
    add_input(f, "x", "n,3");
    add_weight(f, "w", tensor_of(f, "3,5", NULL));
    add_op(f, "a = MatMul(x, w)");
    add_op(f, "b = Relu(a)");
    add_op(f, "c = Sin(b)");
    add_op(f, "y = Tanh(c)");
    add_outputs(f, "y");
}

START_TEST(cpu_names_its_kernels_and_the_ops_that_each_covers)
{
    fixture *f = fixture_begin(NT_FORMAT_ONNX);
    add_layers(f);
    assert_ok(nt_blocklist_add_types(f->blocklist, "Sin"));
    transform(f);
    nt_profile *profile = profile_for(f, MANY_SPANS);
    run_on(f, "2,3", profile);
    run_on(f, "2,3", NULL);
    run_on(f, "2,3", profile);
    nt_predictor_release(f->predictor); /* the profile has its own copies */
    f->predictor = NULL;
    assert_outline(profile, "run*2(partition*2(dense:MatMul:Relu*2) host*2(elementwise:Sin*2) "
                            "partition*2(elementwise:Tanh*2))");

    const nt_profile_entry *dense = nt_profile_entry_at(profile, 2);
    ck_assert_str_eq(dense->backend, "cpu");
    ck_assert_int_eq(dense->ops[1].net_pos, 1);
    ck_assert_str_eq(dense->nodes[1], "Relu");
    ck_assert_double_eq(dense->flops, 2 * (2 * 3 * 5) + 2 * 5);
    ck_assert_mem_eq(dense->inputs[1]->dims, INT64S(3, 5), 2 * sizeof(int64_t));
    ck_assert_mem_eq(dense->result->dims, INT64S(2, 5), 2 * sizeof(int64_t));
    nt_profile_release(profile);
    fixture_end(f);
}
END_TEST

START_TEST(each_shape_and_each_predictor_has_its_own_entries)
{
    fixture *f = fixture_begin(NT_FORMAT_ONNX);
    set_option(f, "reference", "1");
    set_option(f, "plan_cache_size", "1");
    add_input(f, "x", "n");
    add_op(f, "y = Relu(x)");
    add_outputs(f, "y");
    nt_profile *profile = profile_for(f, MANY_SPANS);
    run_on(f, "1", profile);
    run_on(f, "2", profile);
    run_on(f, "1", profile);
    nt_predictor_release(f->predictor);
    f->predictor = NULL;
    run_on(f, "1", profile);
    assert_outline(profile, "run*3(host*3(reference:Relu*2 reference:Relu)) run(host(reference:Relu))");
    nt_profile_release(profile);
    fixture_end(f);
}
END_TEST

START_TEST(a_silent_device_shows_partitions_and_transfers)
{
    static simulated_device device;
    device = (simulated_device){ .name = "card", .types = "MatMul,Relu,Tanh", .is_async = _i };
    fixture *f = fixture_begin(NT_FORMAT_ONNX);
    assert_ok(simulated_register(f->ctx, &device));
    add_layers(f);
    transform(f);
    nt_profile *profile = profile_for(f, MANY_SPANS);
    run_on(f, "2,3", profile);
    assert_outline(profile, "run(partition(up:x) host(down:b elementwise:Sin) partition(up:c) down:y)");
    nt_profile_release(profile);
    fixture_end(f);
    assert_device_is_clean(&device);
}
END_TEST

static const char loop_model[] =
    "ir_version: 8 opset_import { version: 17 } graph { "
    "input { name: 'x' type { tensor_type { elem_type: 1 shape { dim { dim_value: 2 } } } } } "
    "initializer { name: 'trips' data_type: 7 int64_data: 3 } "
    "node { op_type: 'Loop' input: 'trips' input: '' input: 'x' output: 'looped' "
    "  attribute { name: 'body' type: GRAPH g { input { name: 'i' } input { name: 'go' } input { name: 'v' } "
    "    node { op_type: 'Tanh' input: 'v' output: 'next' } output { name: 'go' } output { name: 'next' } } "
    "} } "
    "node { op_type: 'SequenceConstruct' input: 'looped' output: 'list' } "
    "node { op_type: 'ConcatFromSequence' input: 'list' output: 'y' attribute { name: 'axis' type: INT i: 0 "
    "} } "
    "output { name: 'y' } }";

START_TEST(bodies_nest_and_interpreted_ops_count_as_reference)
{
    fixture *f = fixture_begin(NT_FORMAT_ONNX);
    nt_net_release(f->net);
    nt_source source = { .data = loop_model, .size = strlen(loop_model) };
    assert_ok(nt_net_load_from(f->ws, &source, NULL, NULL, &f->net));
    nt_profile *profile = profile_for(f, MANY_SPANS);
    run_on(f, "2", profile);
    assert_outline(profile, "run(control(host*3(elementwise:Tanh*3)) host(reference:SequenceConstruct) "
                            "host(reference:ConcatFromSequence))");
    nt_profile_release(profile);
    fixture_end(f);
}
END_TEST

START_TEST(spans_are_bounded_and_a_warm_run_allocates_nothing)
{
    fixture *f = fixture_begin(NT_FORMAT_ONNX);
    add_layers(f);
    nt_profile *profile = profile_for(f, 7);
    nt_tensor *x = tensor_of(f, "2,3", NULL);
    nt_tensor *y = tensor_of(f, "0", NULL);
    assert_ok(try_run(predictor_of(f), x, y, profile));
    size_t calls = f->memory.calls;
    for (int i = 0; i < 4; i++)
        assert_ok(try_run(f->predictor, x, y, profile));
    ck_assert_uint_eq(f->memory.calls, calls);
    ck_assert_uint_eq(nt_profile_span_count(profile), 7);
    ck_assert_ptr_null(nt_profile_span_at(profile, 7));
    ck_assert_uint_eq(nt_profile_entry_at(profile, 0)->calls, 5);
    nt_profile_release(profile);
    assert_fails(nt_profile_create(f->ctx, SIZE_MAX, &profile), NT_ERR_MEMORY, "memory");
    fixture_end(f);
}
END_TEST

static nt_status report_steps(test_backend *self, nt_call *call)
{
    for (const nt_step *step = self->user; step->struct_size > 0; step++)
        nt_call_step_done(call, step);
    return NT_OK;
}

START_TEST(a_backend_may_give_durations_but_only_its_own_nodes)
{
    size_t nodes[] = { 0, 1, 2 };
    nt_step steps[3] = { { sizeof(nt_step), "timed", nodes, 2, NULL, 1 },
                         { sizeof(nt_step), "too_long", nodes + 2, 1, NULL, INT64_MAX } };
    test_backend backend = { .on_run = report_steps, .user = steps };
    fixture *f = fixture_begin_with(NT_FORMAT_ONNX, &backend);
    add_layers(f);
    transform(f);
    nt_profile *profile = profile_for(f, MANY_SPANS);
    run_on(f, "2,3", profile);
    assert_outline(profile, "run(partition(timed:MatMul:Relu too_long:Sin))");
    ck_assert_int_le(nt_profile_entry_at(profile, 2)->total_ns, 1);

    nodes[2] = 4;
    run_on(f, "2,3", NULL);
    assert_fails(try_run(f->predictor, tensor_of(f, "2,3", NULL), tensor_of(f, "0", NULL), profile),
                 NT_ERR_BACKEND, "not in its call's graph");
    assert_outline(profile, "run*2(partition*2(timed:MatMul:Relu*2 too_long:Sin))");
    nt_profile_release(profile);
    fixture_end(f);
}
END_TEST

typedef struct overlap {
    fixture *f;
    nt_profile *profile;
} overlap;

static nt_status run_again(test_backend *self, nt_call *call)
{
    (void)call;
    const overlap *o = self->user;
    assert_fails(
        try_run(o->f->predictor, tensor_of(o->f, "2,3", NULL), tensor_of(o->f, "0", NULL), o->profile),
        NT_ERR_ARGUMENT, "in use by another run");
    return NT_OK;
}

START_TEST(a_profile_takes_one_run_at_a_time)
{
    overlap o;
    test_backend backend = { .on_run = run_again, .user = &o };
    o.f = fixture_begin_with(NT_FORMAT_ONNX, &backend);
    o.profile = profile_for(o.f, MANY_SPANS);
    add_layers(o.f);
    transform(o.f);
    run_on(o.f, "2,3", o.profile);
    run_on(o.f, "2,3", o.profile);
    assert_outline(o.profile, "run*2(partition*2)");
    nt_profile_release(o.profile);
    fixture_end(o.f);
}
END_TEST

/* Only the profile comes from the failing allocator. */
static nt_status profile_many_shapes(const nt_allocator *allocator, void *user)
{
    fixture *f = user;
    nt_context *ctx = NULL;
    nt_profile *profile = NULL;
    NT_TRY(nt_context_create(
        &(nt_context_config){ .struct_size = sizeof(nt_context_config), .allocator = allocator }, &ctx));
    nt_status status = nt_profile_create(ctx, MANY_SPANS, &profile);
    for (int rows = 1; rows < 30 && status == NT_OK; rows++)
        status = try_run(predictor_of(f), tensor_of(f, text_of(f, "%d,3", rows), NULL),
                         tensor_of(f, "0", NULL), profile);
    assert_spans_add_up(profile);
    nt_profile_release(profile);
    nt_context_release(ctx);
    return status;
}

START_TEST(any_allocation_may_fail)
{
    fixture *f = fixture_begin(NT_FORMAT_ONNX);
    add_layers(f);
    fail_each_allocation(profile_many_shapes, f);
    fixture_end(f);
}
END_TEST

Suite *test_suite(void)
{
    TCase *tests = NULL;
    Suite *suite = suite_with_case("profile", &tests);
    tcase_add_test(tests, cpu_names_its_kernels_and_the_ops_that_each_covers);
    tcase_add_test(tests, each_shape_and_each_predictor_has_its_own_entries);
    tcase_add_loop_test(tests, a_silent_device_shows_partitions_and_transfers, 0, 2);
    tcase_add_test(tests, bodies_nest_and_interpreted_ops_count_as_reference);
    tcase_add_test(tests, spans_are_bounded_and_a_warm_run_allocates_nothing);
    tcase_add_test(tests, a_backend_may_give_durations_but_only_its_own_nodes);
    tcase_add_test(tests, a_profile_takes_one_run_at_a_time);
    tcase_add_test(tests, any_allocation_may_fail);
    return suite;
}
