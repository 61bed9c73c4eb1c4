/* Control flow and model-local functions, as backends see them. */
#include "base/error.h"
#include "tests/support/fixture.h"
#include "tests/support/simulated_device.h"

#define TYPE(number, dims) "type { tensor_type { elem_type: " #number " shape { " dims " } } }"
#define ROW TYPE(1, "dim { dim_value: 2 }")
#define PORT(role, name, type) role " { name: '" name "' " type " }"
#define NODE(output, type, inputs, rest)                                                                     \
    "node { output: " output " op_type: '" type "' input: " inputs " " rest " }"
#define HEADER "ir_version: 10 opset_import { version: 21 } opset_import { domain: 'mine' version: 1 }"

/* clang-format off */

/* v = x, and then n times v = |v| * w + x. `all` stacks each v. */
static const char loop_model[] = HEADER "graph { name: 'g'"
    PORT("input", "x", ROW) PORT("input", "n", TYPE(7, ""))
    PORT("output", "y", ROW) PORT("output", "z", "")
    "initializer { name: 'w' dims: 2 data_type: 1 float_data: [2, 3] }"
    NODE("['v', 'all']", "Loop", "['n', '', 'x']", "attribute { name: 'body' type: GRAPH g { name: 'body'"
        PORT("input", "i", TYPE(7, "")) PORT("input", "go", TYPE(9, "")) PORT("input", "old", ROW)
        PORT("output", "go", TYPE(9, "")) PORT("output", "new", ROW) PORT("output", "new", ROW)
        NODE("'size'", "Abs", "'old'", "")
        NODE("'scaled'", "Mul", "['size', 'w']", "")
        NODE("'new'", "Add", "['scaled', 'x']", "") "} }")
    NODE("'y'", "Neg", "'v'", "")
    NODE("'z'", "Neg", "'all'", "") "}";

/* y = -|-|x||, through a function that calls another twice. */
static const char function_model[] = HEADER "graph { name: 'g'"
    PORT("input", "x", ROW) PORT("output", "y", ROW)
    NODE("'y'", "Twice", "'x'", "domain: 'mine'") "}"
    "functions { domain: 'mine' name: 'Twice' input: 'a' output: 'b' opset_import { domain: 'mine' version: 1 }"
    NODE("'t'", "Sink", "'a'", "domain: 'mine'") NODE("'b'", "Sink", "'t'", "domain: 'mine'") "}"
    "functions { domain: 'mine' name: 'Sink' input: 'a' output: 'b' opset_import { version: 21 }"
    NODE("'t'", "Abs", "'a'", "") NODE("'b'", "Neg", "'t'", "") "}";

/* clang-format on */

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

static nt_status load(nt_workspace *ws, const char *text, nt_net **net)
{
    return nt_net_load_from(ws, &(nt_source){ .data = text, .size = strlen(text) }, NULL, NULL, net);
}

static void begin(const char *text)
{
    f = fixture_begin_with(NT_FORMAT_ONNX, &backend);
    nt_net_release(f->net);
    assert_ok(load(f->ws, text, &f->net));
}

static void check_loop(void)
{
    nt_tensor **outputs = RUN(f, tensor_of(f, "2", FLOATS(-1, 2)), tensor_of(f, "int64", INT64S(3)));
    assert_tensor(outputs[0], "2", FLOATS(-1, -80));
    assert_tensor(outputs[1], "3,2", FLOATS(-1, -8, -1, -26, -1, -80));
}

START_TEST(the_body_of_a_loop_on_the_host_is_cut_and_compiled_once)
{
    backend.refused_types = "Mul";
    begin(loop_model);
    transform(f);
    ck_assert_str_eq(cut_of(f), "0 test[1,2]");
    ck_assert_uint_eq(nt_report_op_count(f->report), 6);
    ck_assert_str_eq(boundary_of(f, 1), "old -> size");
    ck_assert_str_eq(boundary_of(f, 2), "scaled,x -> new");
    assert_contains(placement_of(f, 4)->reason, "no kernel for Mul");
    nt_string saved = saved_bytes(f);
    save_and_load(f);
    check_loop();
    ck_assert(backend.compiles == 3 && backend.prepares == 3 && backend.runs == 7);
    transform(f);
    ck_assert(same_bytes(saved_bytes(f), saved));
}

START_TEST(a_loop_body_runs_in_device_memory)
{
    static simulated_device card;
    card = (simulated_device){ .name = "card", .types = "Abs,Mul,Add,Neg", .is_async = true };
    begin(loop_model);
    assert_ok(simulated_register(f->ctx, &card));
    set_option(f, "backends", "card");
    transform(f);
    check_loop();
    check_loop();
    ck_assert_uint_eq(card.starts, 8); /* three trips and the last partition, twice */
    ck_assert_uint_eq(card.faults, 0);
}

START_TEST(blocking_a_loop_blocks_its_body)
{
    begin(loop_model);
    assert_ok(nt_blocklist_add_types(f->blocklist, "Loop"));
    transform(f);
    ck_assert_uint_eq(nt_report_partition_count(f->report), 1);
    ck_assert_int_eq(placement_of(f, 5)->place, NT_PLACE_HOST);
    check_loop();
}

static nt_status take_all(test_backend *self, const nt_offer *offer)
{
    (void)self;
    (void)offer;
    return NT_OK;
}

/* It finds the operands through the body, as a real backend would. */
static nt_status run_loop(test_backend *self, nt_call *call)
{
    (void)self;
    const nt_node *loop = call->graph->nodes[0];
    if (!nt_node_is(loop, "ai.onnx::Loop"))
        return NT_OK;
    const nt_node_body *body = loop->bodies[0];
    ck_assert(loop->n_bodies == 1 && body->graph->n_nodes == 3 && !body->parameters[0]);
    ck_assert(body->results[0] == body->parameters[1] && body->results[1] == body->results[2]);
    ck_assert_str_eq(loop->inputs[4]->name, body->graph->nodes[2]->inputs[1]->name);
    const void *weight = NULL;
    NT_TRY(nt_value_data(body->graph, body->graph->nodes[1]->inputs[1], &weight));

    int64_t trips = *(const int64_t *)call->values[loop->inputs[0]->index]->data;
    const float *x = call->values[loop->inputs[4]->index]->data;
    NT_TRY(nt_call_allocate_output(call, 1, NT_FLOAT32, 2, INT64S(trips, 2)));
    float *v = memcpy(call->outputs[0]->data, x, 2 * sizeof *x);
    for (int64_t i = 0; i < 2 * trips; i++) {
        float size = v[i % 2] < 0 ? -v[i % 2] : v[i % 2];
        v[i % 2] = size * ((const float *)weight)[i % 2] + x[i % 2];
        ((float *)call->outputs[1]->data)[i] = v[i % 2];
    }
    return NT_OK;
}

START_TEST(a_backend_may_take_a_whole_loop)
{
    backend.on_offer = take_all;
    backend.on_run = run_loop;
    begin(loop_model);
    transform(f);
    ck_assert_str_eq(cut_of(f), "test[0] test[1,2]"); /* only running the loop sizes `all` */
    ck_assert(placement_of(f, 5)->place == NT_PLACE_PARTITION && placement_of(f, 5)->partition == 0);
    const nt_net_op *fused = nt_net_op_at(f->net, 0);
    ck_assert_str_eq(joined(f, fused->inputs, fused->n_inputs), "n,x,w");
    ck_assert(fused->input_ports[0].dtype == NT_INT64 && fused->output_ports[1].dims[1] == 2);
    save_and_load(f);
    check_loop();

    assert_ok(nt_blocklist_add_types(f->blocklist, "Abs"));
    transform(f);
    assert_contains(placement_of(f, 0)->reason, "holds an op");
    check_loop();
}

static nt_status take_sink(test_backend *self, const nt_offer *offer)
{
    (void)self;
    return nt_node_is(offer->graph->nodes[0], "mine::Sink") ? NT_OK : nt_refuse(offer, "not Sink");
}

static nt_status run_sinks(test_backend *self, nt_call *call)
{
    (void)self;
    for (size_t n = 0; n < call->graph->n_nodes; n++) {
        const float *from = call->values[call->graph->nodes[n]->inputs[0]->index]->data;
        float *to = call->values[call->graph->nodes[n]->outputs[0]->index]->data;
        for (size_t i = 0; i < 2; i++)
            to[i] = from[i] > 0 ? -from[i] : from[i];
    }
    return NT_OK;
}

START_TEST(a_call_is_offered_whole_and_inlined_if_refused)
{
    backend.on_offer = _i ? take_sink : NULL;
    backend.on_run = _i ? run_sinks : NULL;
    begin(function_model);
    transform(f);
    ck_assert_str_eq(cut_of(f), _i ? "test[0,1]" : "test[0,1,2,3]");
    ck_assert_str_eq(placement_of(f, 0)->type, _i ? "Sink" : "Abs");
    save_and_load(f);
    for (int round = 0; round < 2; round++) {
        assert_tensor(RUN(f, tensor_of(f, "2", FLOATS(-1, 2)))[0], "2", FLOATS(-1, -2));
        set_option(f, "reference", "1");
        transform(f);
    }
    ck_assert_uint_eq(backend.runs, 1);
}

static nt_status use_model(nt_workspace *ws, const char *text, nt_net **net, nt_predictor **predictor,
                           nt_binding *output)
{
    NT_TRY(load(ws, text, net));
    NT_TRY(nt_transform(ws, *net, NULL, NULL));
    NT_TRY(nt_predictor_create(ws, *net, NULL, predictor));
    nt_binding inputs[] = { { "x", tensor_of(f, "2", FLOATS(-1, 2)) },
                            { "n", tensor_of(f, "int64", INT64S(9)) } };
    return nt_predictor_run(*predictor, inputs, nt_predictor_input_count(*predictor), output, 1, NULL);
}

static nt_status use_with(const nt_allocator *allocator, void *text)
{
    nt_context *ctx = NULL;
    nt_workspace *ws = NULL;
    nt_net *net = NULL;
    nt_predictor *predictor = NULL;
    nt_binding output = { 0 };
    nt_status status = nt_context_create(
        &(nt_context_config){ .struct_size = sizeof(nt_context_config), .allocator = allocator }, &ctx);
    if (status == NT_OK)
        status = test_backend_register(ctx, &backend);
    if (status == NT_OK)
        status = nt_workspace_create(ctx, &ws);
    if (status == NT_OK)
        status = use_model(ws, text, &net, &predictor, &output);
    nt_tensor_release(output.tensor);
    nt_predictor_release(predictor);
    nt_net_release(net);
    nt_workspace_release(ws);
    nt_context_release(ctx);
    return status;
}

START_TEST(any_allocation_may_fail)
{
    f = fixture_begin(NT_FORMAT_ONNX);
    fail_each_allocation(use_with, (void *)(_i ? function_model : loop_model));
}

Suite *test_suite(void)
{
    TCase *tests = NULL;
    Suite *suite = suite_with_case("nested", &tests);
    tcase_add_checked_fixture(tests, set_up, tear_down);
    tcase_add_test(tests, the_body_of_a_loop_on_the_host_is_cut_and_compiled_once);
    tcase_add_test(tests, a_loop_body_runs_in_device_memory);
    tcase_add_test(tests, blocking_a_loop_blocks_its_body);
    tcase_add_test(tests, a_backend_may_take_a_whole_loop);
    tcase_add_loop_test(tests, a_call_is_offered_whole_and_inlined_if_refused, 0, 2);
    tcase_add_loop_test(tests, any_allocation_may_fail, 0, 2);
    return suite;
}
