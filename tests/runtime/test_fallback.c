/* Backends that accept ops, and then fail to start, compile or prepare. */
#include <inttypes.h>

#include "base/context.h"
#include "base/error.h"
#include "base/text.h"
#include "tests/support/fixture.h"
#include "tests/support/random.h"
#include "tests/support/simulated_device.h"

enum {
    MAX_OPS = 1000
};

/* What a backend's compiler can't do. */
typedef struct flaws {
    bool is_culprit[MAX_OPS]; /* by net_pos */
    bool clashes[MAX_OPS];    /* no graph may hold two of these */
    size_t most_nodes;        /* 0 for any number */
    nt_status status;
    size_t attempts;
    size_t broken_opens;
    size_t opens;
} flaws;

static test_backend first;
static test_backend second;
static flaws first_flaws;
static flaws second_flaws;
static simulated_device device;
static fixture *f;
static char logged[8 * NT_MESSAGE_SIZE];
static nt_text_buffer log_buffer;

static nt_status check_graph(test_backend *self, const nt_graph *graph)
{
    flaws *own = self->user;
    size_t n_clashing = 0;
    own->attempts++;
    for (size_t i = 0; i < graph->n_nodes; i++) {
        int64_t position = graph->nodes[i]->source->net_pos;
        n_clashing += own->clashes[position];
        if (own->is_culprit[position])
            return nt_host_fail(graph->host, own->status, "internal compiler error");
        for (size_t k = 0; k < graph->nodes[i]->n_bodies; k++)
            NT_TRY(check_graph(self, graph->nodes[i]->bodies[k]->graph));
    }
    if (n_clashing > 1 || (own->most_nodes > 0 && graph->n_nodes > own->most_nodes))
        return nt_host_fail(graph->host, own->status, "out of registers");
    return NT_OK;
}

static nt_status open_card(test_backend *self, nt_host *host)
{
    flaws *own = self->user;
    return ++own->opens > own->broken_opens ? NT_OK : nt_host_fail(host, NT_ERR_BACKEND, "no card");
}

static void keep_warning(void *user, nt_log_level level, const char *message)
{
    (void)user;
    if (level == NT_LOG_WARNING)
        nt_text_append(&log_buffer, "%s\n", message);
}

static void set_up(void)
{
    first_flaws = second_flaws = (flaws){ .status = NT_ERR_BACKEND };
    first =
        (test_backend){ .name = "a", .on_compile = check_graph, .on_open = open_card, .user = &first_flaws };
    second = (test_backend){ .name = "b", .on_compile = check_graph, .user = &second_flaws };
    device = (simulated_device){ .name = "card", .types = "Add,Neg" };
    log_buffer = nt_text_begin(logged, sizeof logged);
}

static void tear_down(void)
{
    fixture_end(f);
    ck_assert_uint_eq(first.releases, first.compiles + first.loads);
    ck_assert_uint_eq(first.plan_releases, first.prepares);
    assert_device_is_clean(&device);
}

static void begin(nt_format format, const char *backends)
{
    f = fixture_begin_with(format, &first);
    f->ctx->log = keep_warning;
    assert_ok(test_backend_register(f->ctx, &second));
    assert_ok(simulated_register(f->ctx, &device));
    set_option(f, "backends", backends);
    set_option(f, "strict_compile", NULL);
}

/* v0 + count * [1, 2], by one Add after another, each with a weight of its own. */
static void build_chain(nt_format format, const char *backends, const char *shape, int count)
{
    begin(format, backends);
    add_input(f, "v0", shape);
    for (int i = 0; i < count; i++) {
        add_weight(f, text_of(f, "w%d", i), tensor_of(f, "2", FLOATS(1, 2)));
        add_op(f, "v%d = Add(v%d, w%d)", i + 1, i, i);
    }
    add_outputs(f, text_of(f, "v%d", count));
}

static void cut_chain(const char *backends, int count)
{
    build_chain(NT_FORMAT_ONNX, backends, "2", count);
    transform(f);
}

static void check_chain(int count)
{
    assert_tensor(RUN(f, tensor_of(f, "2", FLOATS(5, 7)))[0], "2", FLOATS(5 + count, 7 + 2 * count));
}

static nt_status create(void)
{
    nt_predictor_release(f->predictor);
    return nt_predictor_create(f->ws, f->net, NULL, &f->predictor);
}

/* The partitions that the predictor runs, by their first and last ops: "a[0-3] b[4-4]". Its report becomes
 * the fixture's. */
static const char *final_cut(void)
{
    nt_report_release(f->report);
    assert_ok(nt_predictor_report(predictor_of(f), &f->report));
    const char *text = "";
    for (size_t i = 0; i < nt_report_partition_count(f->report); i++) {
        const nt_partition *p = nt_report_partition_at(f->report, i);
        text = text_of(f, "%s%s%s[%" PRId64 "-%" PRId64 "]", text, i ? " " : "", p->backend, p->ops[0],
                       p->ops[p->n_ops - 1]);
    }
    return text;
}

START_TEST(a_sound_backend_is_opened_and_compiles_once)
{
    cut_chain("a", 5);
    ck_assert_uint_eq(first_flaws.opens, 0);
    check_chain(5);
    ck_assert_str_eq(final_cut(), "a[0-4]");
    ck_assert(first_flaws.attempts == 1 && first.prepares == 1);
    ck_assert(nt_report_warning_count(f->report) == 0 && !*logged);
    assert_ok(create());
    ck_assert_uint_eq(first_flaws.opens, 1);
}

START_TEST(one_bad_op_in_a_hundred_moves_to_the_next_backend)
{
    first_flaws.is_culprit[57] = true;
    build_chain(format_at(_i % 2), "a,b", "2", 100);
    transform(f);
    if (_i >= 2)
        save_and_load(f);
    check_chain(100);
    ck_assert_str_eq(final_cut(), "a[0-56] b[57-57] a[58-99]");
    ck_assert_str_eq(placement_of(f, 57)->reason, "it doesn't compile: backend 'a': internal compiler error");
    ck_assert_uint_eq(nt_report_warning_count(f->report), 1);
    ck_assert_str_eq(logged, text_of(f, "%s\n", nt_report_warning_at(f->report, 0)));
    assert_contains(logged, "op 57 (Add) doesn't compile");
    ck_assert_uint_le(first_flaws.attempts, 25);
    ck_assert_uint_eq(nt_net_op_count(f->net), 1);
}

START_TEST(an_op_that_no_backend_compiles_goes_to_the_host_with_both_reasons)
{
    first_flaws.is_culprit[2] = second_flaws.is_culprit[2] = true;
    cut_chain("a,b", 5);
    check_chain(5);
    ck_assert_str_eq(final_cut(), "a[0-1] a[3-4]");
    assert_contains(placement_of(f, 2)->reason,
                    "'a': internal compiler error; it doesn't compile: backend 'b'");
}

START_TEST(strict_mode_fails_and_names_the_op)
{
    first_flaws.is_culprit[57] = true;
    cut_chain("a,b", 100);
    set_option(f, "strict_compile", "1");
    assert_fails(
        create(), NT_ERR_BACKEND,
        "strict_compile is set, and op 57 (Add) doesn't compile: backend 'a': internal compiler error");
}

START_TEST(what_is_left_of_a_partition_is_cut_again)
{
    first_flaws.is_culprit[1] = true;
    begin(NT_FORMAT_ONNX, "a");
    add_input(f, "x", "2");
    add_op(f, "p = Neg(x)");
    add_op(f, "q = Abs(p)");
    add_op(f, "r = Add(q, p)");
    add_op(f, "s = Relu(x)");
    add_op(f, "y = Sub(r, s)");
    add_outputs(f, "y");
    transform(f);
    assert_tensor(RUN(f, tensor_of(f, "2", FLOATS(-1, 2)))[0], "2", FLOATS(2, -2));
    final_cut();
    ck_assert_uint_eq(nt_report_partition_count(f->report), 2);
    ck_assert(placement_of(f, 0)->partition == 0 && placement_of(f, 2)->partition == 1);
    ck_assert_int_eq(placement_of(f, 1)->place, NT_PLACE_HOST);
}

START_TEST(a_remnant_under_min_ops_leaves_too)
{
    first_flaws.is_culprit[1] = true;
    cut_chain("a", 5);
    set_option(f, "min_ops", "2");
    check_chain(5);
    ck_assert_str_eq(final_cut(), "a[2-4]");
    assert_contains(placement_of(f, 0)->reason, "min_ops");
}

START_TEST(ops_that_fail_only_together_are_parted)
{
    first_flaws.clashes[2] = first_flaws.clashes[6] = true;
    cut_chain("a", 10);
    check_chain(10);
    ck_assert_str_eq(final_cut(), "a[0-5] a[6-9]");
    assert_contains(logged, "op 6 (Add) compiles alone but not with the ops before it");
}

START_TEST(a_graph_that_is_too_large_is_split)
{
    first_flaws.most_nodes = 40;
    first_flaws.status = NT_ERR_MEMORY;
    cut_chain("a", 100);
    check_chain(100);
    ck_assert_str_eq(final_cut(), "a[0-39] a[40-79] a[80-99]");
}

START_TEST(a_backend_that_compiles_nothing_is_soon_given_up)
{
    memset(first_flaws.is_culprit, true, sizeof first_flaws.is_culprit);
    cut_chain("a,b", MAX_OPS);
    check_chain(MAX_OPS);
    ck_assert_str_eq(final_cut(), "b[0-999]");
    ck_assert_uint_le(first_flaws.attempts, 40);
    assert_contains(logged, "backend 'a' is left with no op to run");
    ck_assert_uint_le(nt_report_warning_count(f->report), 12);
}

START_TEST(a_bad_beginning_does_not_condemn_a_backend)
{
    memset(first_flaws.is_culprit, true, 30);
    cut_chain("a", 50);
    ck_assert_str_eq(final_cut(), "a[30-49]");
    assert_contains(logged, "22 more ops");
}

START_TEST(a_failure_to_prepare_fixed_shapes_counts_too)
{
    first.on_compile = NULL;
    first.on_prepare = check_graph;
    first_flaws.is_culprit[3] = true;
    cut_chain("a", 6);
    check_chain(6);
    ck_assert_str_eq(final_cut(), "a[0-2] a[4-5]");
}

START_TEST(a_cancelled_compile_is_no_fault)
{
    first_flaws.is_culprit[3] = true;
    first_flaws.status = NT_ERR_CANCELLED;
    cut_chain("a", 6);
    assert_fails(create(), NT_ERR_CANCELLED, "backend 'a'");
    ck_assert_uint_eq(first_flaws.attempts, 1);
}

START_TEST(a_miss_in_a_load_only_cache_is_no_fault)
{
    first.target = "a 1";
    cut_chain("a", 6);
    set_option(f, "program_cache_dir", "no such folder");
    set_option(f, "program_cache_mode", "load_only");
    assert_fails(create(), NT_ERR_NOT_FOUND, "load_only");
    ck_assert_uint_eq(first_flaws.attempts, 0);
}

START_TEST(ops_whose_weights_do_not_fit_the_device_move)
{
    device.capacity = 1000;
    begin(NT_FORMAT_ONNX, "card");
    add_input(f, "v0", "100");
    for (int i = 0; i < 6; i++) {
        add_weight(f, text_of(f, "w%d", i), tensor_of(f, "100", NULL));
        add_op(f, "v%d = Add(v%d, w%d)", i + 1, i, i);
    }
    add_outputs(f, "v6");
    transform(f);
    ck_assert_str_eq(final_cut(), "card[0-1]");
    assert_contains(placement_of(f, 5)->reason, "the device is out of memory");
}

static nt_status claim_neg_and_reader(test_backend *self, const nt_offer *offer)
{
    (void)self;
    const nt_offer *members[2] = { offer };
    if (!nt_offer_is_just(offer, "Neg"))
        return NT_OK;
    NT_TRY(nt_offer_reader(offer, offer->graph->outputs[0], 0, &members[1]));
    return nt_claim_group(offer, members, 2, "pair");
}

static nt_status check_pairs(test_backend *self, const nt_graph *graph)
{
    size_t n_members = 0;
    for (size_t i = 0; i < graph->n_nodes; i++)
        n_members += !nt_node_is(graph->nodes[i], "Relu");
    ck_assert_uint_eq(n_members, 2 * graph->n_groups);
    return check_graph(self, graph);
}

START_TEST(a_group_is_tried_and_moved_whole)
{
    first.refused_types = "Neg,Abs";
    first.on_claim = claim_neg_and_reader;
    first.on_compile = check_pairs;
    first_flaws.is_culprit[2] = true;
    begin(NT_FORMAT_ONNX, "a");
    add_input(f, "x", "2");
    add_op(f, "p = Neg(x)");
    add_op(f, "z = Relu(x)");
    add_op(f, "q = Abs(p)");
    add_op(f, "r = Neg(q)");
    add_op(f, "y = Abs(r)");
    add_outputs(f, "y,z");
    transform(f);
    assert_tensor(RUN(f, tensor_of(f, "2", FLOATS(-1, 2)))[0], "2", FLOATS(1, 2));
    final_cut();
    for (int64_t i = 0; i < 5; i++)
        ck_assert_int_eq(placement_of(f, i)->place, i == 0 || i == 2 ? NT_PLACE_HOST : NT_PLACE_PARTITION);
    assert_contains(placement_of(f, 0)->reason, "its group doesn't compile");
}

static nt_status take_all(test_backend *self, const nt_offer *offer)
{
    (void)self;
    (void)offer;
    return NT_OK;
}

START_TEST(an_op_in_a_body_moves_whether_or_not_its_loop_was_taken)
{
    static const char model[] =
        "ir_version: 10 opset_import { version: 21 } graph { name: 'g'"
        "input { name: 'x' type { tensor_type { elem_type: 1 shape { dim { dim_value: 2 } } } } }"
        "initializer { name: 'n' data_type: 7 int64_data: 2 } output { name: 'y' }"
        "node { output: 'y' op_type: 'Loop' input: ['n', '', 'x'] attribute { name: 'body' type: GRAPH g {"
        "  name: 'body' input { name: 'i' } input { name: 'go' } input { name: 'old' }"
        "  output { name: 'go' } output { name: 'new' }"
        "  node { output: 'size' op_type: 'Abs' input: 'old' }"
        "  node { output: 'scaled' op_type: 'Mul' input: ['size', 'x'] }"
        "  node { output: 'new' op_type: 'Add' input: ['scaled', 'x'] } } } } }";
    first.on_offer = _i ? take_all : NULL;
    first_flaws.is_culprit[2] = true;
    begin(NT_FORMAT_ONNX, "a");
    nt_net_release(f->net);
    assert_ok(
        nt_net_load_from(f->ws, &(nt_source){ .data = model, .size = strlen(model) }, NULL, NULL, &f->net));
    transform(f);
    ck_assert_str_eq(cut_of(f), _i ? "a[0]" : "0");
    assert_tensor(RUN(f, tensor_of(f, "2", FLOATS(-1, 2)))[0], "2", FLOATS(-3, 14));
    ck_assert_str_eq(final_cut(), "a[1-1] a[3-3]");
}

START_TEST(an_op_that_only_its_backend_knows_fails_with_the_compilers_message)
{
    first.on_offer = take_all;
    first_flaws.is_culprit[0] = true;
    begin(NT_FORMAT_CAFFE2, "a");
    add_input(f, "x", "2");
    add_op(f, "y = Mystery(x)");
    add_outputs(f, "y");
    transform(f);
    assert_fails(create(), NT_ERR_UNSUPPORTED, "internal compiler error");
}

START_TEST(a_fixed_shape_that_fails_in_a_run_goes_to_the_host)
{
    first.flags = NT_BACKEND_FIXED_SHAPES;
    first_flaws.is_culprit[1] = true;
    build_chain(NT_FORMAT_ONNX, "a", "n,2", 2);
    transform(f);
    for (int i = 0; i < 2; i++)
        assert_tensor(RUN(f, tensor_of(f, "3,2", NULL))[0], "3,2", FLOATS(2, 4, 2, 4, 2, 4));
    ck_assert_uint_eq(first_flaws.attempts, 1);
    assert_contains(logged, "so they run on the host: backend 'a': internal compiler error");
}

START_TEST(a_device_that_fails_to_start_is_told_of_and_tried_again)
{
    first_flaws.broken_opens = 1;
    cut_chain("a,b", 4);
    check_chain(4);
    ck_assert_str_eq(final_cut(), "b[0-3]");
    ck_assert_str_eq(logged,
                     "backend 'a' fails to start, so all of its ops leave it: backend 'a': no card\n");
    ck_assert_uint_eq(first_flaws.attempts, 0);
    assert_ok(create());
    ck_assert_str_eq(final_cut(), "a[0-3]");
}

START_TEST(a_device_with_no_memory_to_give_fails_to_start)
{
    device.broken_slot = "allocate_buffer";
    begin(NT_FORMAT_ONNX, "card");
    add_input(f, "x", "2");
    add_op(f, "y = Neg(x)");
    add_outputs(f, "y");
    transform(f);
    assert_tensor(RUN(f, tensor_of(f, "2", FLOATS(-1, 2)))[0], "2", FLOATS(1, -2));
    assert_contains(logged, "backend 'card' fails to start");
}

START_TEST(a_required_backend_must_exist_start_and_keep_an_op)
{
    first_flaws.broken_opens = 1;
    cut_chain("a,b", 3);
    set_option(f, "required_backends", "a,npu");
    assert_fails(try_transform(f), NT_ERR_NOT_FOUND, "backend 'npu' is required");
    set_option(f, "required_backends", "b");
    assert_fails(try_transform(f), NT_ERR_UNSUPPORTED, "backend 'b' is required, but has no op to run");

    save_and_load(f);
    set_option(f, "required_backends", "a");
    assert_fails(create(), NT_ERR_BACKEND, "backend 'a' is required, but fails to start");
    assert_ok(create());
    memset(first_flaws.is_culprit, true, 3);
    assert_fails(create(), NT_ERR_UNSUPPORTED, "op 0 (Add) and 2 more: it doesn't compile");
}

START_TEST(a_least_share_is_checked_by_the_transform_and_after_fallbacks)
{
    static const bool refused[8] = { [5] = true };
    first.refused_positions = refused;
    build_chain(NT_FORMAT_ONNX, "a,cpu", "2", 8);
    set_option(f, "min_offload_percent", "88");
    assert_fails(
        try_transform(f), NT_ERR_UNSUPPORTED,
        "only 87.5% of the FLOPs are offloaded. The top reasons: op 5 (Add): backend 'a': not this one");
    set_option(f, "min_offload_percent", "75");
    transform(f);
    first_flaws.is_culprit[1] = true;
    assert_ok(create());
    first_flaws.is_culprit[2] = true;
    assert_fails(create(), NT_ERR_UNSUPPORTED,
                 "62.5% of the FLOPs are offloaded. The top reasons: op 1 (Add) and");
}

static void build_random(uint64_t *random, size_t count)
{
    static const char *const types[] = { "Add", "Sub", "Max", "Min" };
    bool is_read[MAX_OPS] = { false };
    add_input(f, "v0", "2");
    for (size_t i = 0; i < count; i++) {
        size_t left = i - random_below(random, i < 4 ? i + 1 : 4);
        size_t right = random_below(random, i + 1);
        is_read[left] = is_read[right] = true;
        add_op(f, "v%zu = %s(v%zu, v%zu)", i + 1, types[random_below(random, 4)], left, right);
        first_flaws.is_culprit[i] = random_below(random, 6) == 0;
        second_flaws.is_culprit[i] = random_below(random, 3) == 0;
        first_flaws.clashes[i] = random_below(random, 12) == 0;
    }
    for (size_t i = 1; i <= count; i++) {
        if (!is_read[i])
            add_outputs(f, text_of(f, "v%zu", i));
    }
}

START_TEST(on_random_graphs_exactly_the_culprits_move)
{
    uint64_t random = (uint64_t)_i;
    size_t count = 1 + random_below(&random, 60);
    second_flaws.most_nodes = random_below(&random, 4);
    begin(format_at(_i % 2), "a,b");
    build_random(&random, count);
    nt_tensor *x = tensor_of(f, "2", FLOATS(3, -1));
    set_option(f, "reference", "1");
    nt_tensor **expected = RUN(f, x);
    set_option(f, "reference", "0");
    transform(f);
    nt_tensor **outputs = RUN(f, x);
    for (size_t i = 0; i < nt_predictor_output_count(f->predictor); i++)
        assert_tensor(outputs[i], "2", nt_tensor_view(expected[i])->data);

    final_cut();
    for (size_t i = 0; i < count; i++) {
        const nt_placement *op = placement_of(f, (int64_t)i);
        const char *place =
            op->place == NT_PLACE_HOST ? "host" : nt_report_partition_at(f->report, op->partition)->backend;
        const char *next = second_flaws.is_culprit[i] ? "host" : "b";
        ck_assert_str_eq(place, first_flaws.is_culprit[i] ? next : "a");
    }
}

static nt_status fall_back(nt_context *ctx, nt_workspace *ws, nt_net **net, nt_predictor **predictor,
                           nt_report **report)
{
    static const char model[] =
        "ir_version: 10 opset_import { version: 21 } graph { name: 'g' output { name: 'y' }"
        "input { name: 'x' type { tensor_type { elem_type: 1 shape { dim { dim_value: 2 } } } } }"
        "node { output: 'p' op_type: 'Abs' input: 'x' } node { output: 'q' op_type: 'Abs' input: 'p' }"
        "node { output: 'y' op_type: 'Abs' input: 'q' } }";
    NT_TRY(test_backend_register(ctx, &first));
    NT_TRY(nt_context_set_option(ctx, "min_offload_percent", "60"));
    NT_TRY(nt_net_load_from(ws, &(nt_source){ .data = model, .size = strlen(model) }, NULL, NULL, net));
    NT_TRY(nt_transform(ws, *net, NULL, NULL));
    NT_TRY(nt_predictor_create(ws, *net, NULL, predictor));
    NT_TRY(nt_predictor_report(*predictor, report));
    ck_assert(nt_report_partition_count(*report) == 2 && nt_report_warning_count(*report) == 2);
    return NT_OK;
}

static nt_status fall_back_with(const nt_allocator *allocator, void *user)
{
    (void)user;
    nt_context *ctx = NULL;
    nt_workspace *ws = NULL;
    nt_net *net = NULL;
    nt_predictor *predictor = NULL;
    nt_report *report = NULL;
    NT_TRY(nt_context_create(
        &(nt_context_config){ .struct_size = sizeof(nt_context_config), .allocator = allocator }, &ctx));
    nt_status status = nt_workspace_create(ctx, &ws);
    if (status == NT_OK)
        status = fall_back(ctx, ws, &net, &predictor, &report);
    nt_report_release(report);
    nt_predictor_release(predictor);
    nt_net_release(net);
    nt_workspace_release(ws);
    nt_context_release(ctx);
    return status;
}

START_TEST(the_hosts_lack_of_memory_moves_no_op)
{
    f = fixture_begin(NT_FORMAT_ONNX);
    first_flaws.most_nodes = 1;
    first_flaws.is_culprit[2] = true;
    fail_each_allocation(fall_back_with, NULL);
}

Suite *test_suite(void)
{
    TCase *tests = NULL;
    Suite *suite = suite_with_case("fallback", &tests);
    tcase_add_checked_fixture(tests, set_up, tear_down);
    tcase_add_test(tests, a_sound_backend_is_opened_and_compiles_once);
    tcase_add_loop_test(tests, one_bad_op_in_a_hundred_moves_to_the_next_backend, 0, 4);
    tcase_add_test(tests, an_op_that_no_backend_compiles_goes_to_the_host_with_both_reasons);
    tcase_add_test(tests, strict_mode_fails_and_names_the_op);
    tcase_add_test(tests, what_is_left_of_a_partition_is_cut_again);
    tcase_add_test(tests, a_remnant_under_min_ops_leaves_too);
    tcase_add_test(tests, ops_that_fail_only_together_are_parted);
    tcase_add_test(tests, a_graph_that_is_too_large_is_split);
    tcase_add_test(tests, a_backend_that_compiles_nothing_is_soon_given_up);
    tcase_add_test(tests, a_bad_beginning_does_not_condemn_a_backend);
    tcase_add_test(tests, a_failure_to_prepare_fixed_shapes_counts_too);
    tcase_add_test(tests, a_cancelled_compile_is_no_fault);
    tcase_add_test(tests, a_miss_in_a_load_only_cache_is_no_fault);
    tcase_add_test(tests, ops_whose_weights_do_not_fit_the_device_move);
    tcase_add_test(tests, a_group_is_tried_and_moved_whole);
    tcase_add_loop_test(tests, an_op_in_a_body_moves_whether_or_not_its_loop_was_taken, 0, 2);
    tcase_add_test(tests, an_op_that_only_its_backend_knows_fails_with_the_compilers_message);
    tcase_add_test(tests, a_fixed_shape_that_fails_in_a_run_goes_to_the_host);
    tcase_add_test(tests, a_device_that_fails_to_start_is_told_of_and_tried_again);
    tcase_add_test(tests, a_device_with_no_memory_to_give_fails_to_start);
    tcase_add_test(tests, a_required_backend_must_exist_start_and_keep_an_op);
    tcase_add_test(tests, a_least_share_is_checked_by_the_transform_and_after_fallbacks);
    tcase_add_loop_test(tests, on_random_graphs_exactly_the_culprits_move, 0, 60);
    tcase_add_test(tests, the_hosts_lack_of_memory_moves_no_op);
    return suite;
}
