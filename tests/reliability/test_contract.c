/* The statuses that the public headers promise. */
#include "tests/formats/samples.h"

static fixture *f;

static void set_up(void)
{
    f = fixture_begin(NT_FORMAT_ONNX);
    add_input(f, "x", "2");
    add_input(f, "i", "1,int64");
    add_op(f, "y = Gather(x, i)");
    add_outputs(f, "y");
}

static void tear_down(void)
{
    fixture_end(f);
}

START_TEST(of_names_that_nothing_has)
{
    nt_tensor *tensor = NULL;
    nt_costs costs = { .struct_size = sizeof costs };
    nt_quantization pair = { sizeof pair, 1, FLOATS(1), INT32S(0), 0 };
    assert_fails(nt_context_set_option(f->ctx, "absent", "1"), NT_ERR_NOT_FOUND, "absent");
    assert_fails(nt_workspace_get(f->ws, "absent", &tensor), NT_ERR_NOT_FOUND, "absent");
    assert_fails(nt_workspace_remove(f->ws, "absent"), NT_ERR_NOT_FOUND, "absent");
    assert_fails(nt_shape_hints_quantize(f->hints, "absent", &pair), NT_ERR_NOT_FOUND, "absent");
    assert_fails(nt_backend_costs(f->ctx, "absent", &costs), NT_ERR_NOT_FOUND, "absent");
    assert_fails(nt_backend_location(f->ctx, "absent", &(nt_location){ 0 }), NT_ERR_NOT_FOUND, "absent");
    assert_fails(nt_check_backend(f->ctx, "absent", NULL), NT_ERR_NOT_FOUND, "absent");
    assert_fails(nt_plugin_load(f->ctx, "absent", NULL, NULL), NT_ERR_NOT_FOUND, "absent");
    assert_fails(nt_plugin_load(f->ctx, "./absent.so", NULL, NULL), NT_ERR_IO, "absent");
    set_option(f, "backends", "absent");
    assert_fails(try_transform(f), NT_ERR_NOT_FOUND, "absent");
}

START_TEST(of_backends)
{
    assert_fails(test_backend_register(f->ctx, &(test_backend){ .name = "cpu" }), NT_ERR_ARGUMENT, "cpu");
    assert_fails(nt_backend_location(f->ctx, "cpu", &(nt_location){ 0 }), NT_ERR_UNSUPPORTED, "cpu");
}

START_TEST(of_tensors)
{
    nt_tensor *tensor = NULL;
    const int64_t ones[NT_MAX_RANK + 1] = { 1 };
    const char *folder = new_folder(f);
    const char *letter = write_file(f, folder, "letter", BYTES("Dear reader"));
    assert_fails(nt_tensor_create(f->ctx, NT_FLOAT32, 1, INT64S(-2), &tensor), NT_ERR_SHAPE, "");
    assert_fails(nt_tensor_create(f->ctx, NT_FLOAT32, 2, INT64S(INT64_MAX, 4), &tensor), NT_ERR_SHAPE, "");
    assert_fails(nt_tensor_create(f->ctx, NT_FLOAT32, NT_MAX_RANK + 1, ones, &tensor), NT_ERR_UNSUPPORTED,
                 "");
    assert_fails(nt_tensor_load(f->ctx, folder, &tensor), NT_ERR_IO, "");
    assert_fails(nt_tensor_load(f->ctx, letter, &tensor), NT_ERR_FORMAT, "");
    assert_fails(nt_tensor_save(tensor_of(f, "1", NULL), NULL, NT_TENSOR_PB, folder), NT_ERR_IO, "");
    assert_fails(nt_tensor_save(tensor_of(f, "1,bfloat16", NULL), NULL, NT_TENSOR_NPY, letter),
                 NT_ERR_UNSUPPORTED, "");
    tensor = tensor_of(f, "1,uint8", NULL);
    add_weight(f, "w", tensor);
    assert_fails(nt_tensor_set_quantization(tensor, NULL), NT_ERR_ARGUMENT, "workspace");
}

START_TEST(of_a_hint_that_disagrees)
{
    assert_ok(nt_shape_hints_parse(f->hints, "x:3"));
    assert_fails(try_transform(f), NT_ERR_SHAPE, "'x'");
}

START_TEST(of_what_the_net_lacks)
{
    if (_i == 0)
        assert_ok(nt_shape_hints_parse(f->hints, "absent:3"));
    else
        assert_ok(nt_shape_hints_bound(f->hints, "absent", 3));
    assert_fails(try_transform(f), NT_ERR_ARGUMENT, "absent");
}

START_TEST(of_nets_that_cannot_run)
{
    add_op(f, "z = my::Unknown(y)");
    add_outputs(f, "z");
    transform(f);
    assert_fails(nt_predictor_create(f->ws, f->net, NULL, &f->predictor), NT_ERR_UNSUPPORTED, "Unknown");
    add_op(f, "w = Neg(absent)");
    assert_fails(nt_net_check(f->ws, f->net), NT_ERR_GRAPH, "absent");
    assert_fails(try_transform(f), NT_ERR_GRAPH, "absent");
}

static nt_status try_run(const char *name, const char *shape, int64_t index, size_t n_inputs)
{
    nt_binding inputs[] = { { name, tensor_of(f, shape, NULL) }, { "i", tensor_of(f, "1,int64", &index) } };
    nt_binding output = { .tensor = tensor_of(f, "1", NULL) };
    return nt_predictor_run(predictor_of(f), inputs, n_inputs, &output, 1, NULL);
}

START_TEST(of_runs)
{
    assert_fails(try_run("absent", "2", 0, 2), NT_ERR_ARGUMENT, "absent");
    assert_fails(try_run("x", "2", 0, 1), NT_ERR_ARGUMENT, "'i'");
    assert_fails(try_run("x", "2,int32", 0, 2), NT_ERR_ARGUMENT, "must be float32");
    assert_fails(try_run("x", "3", 0, 2), NT_ERR_ARGUMENT, "'x'");
    assert_fails(try_run("x", "2", 2, 2), NT_ERR_DATA, "index 2");
    assert_ok(try_run("x", "2", 1, 2));
}

Suite *test_suite(void)
{
    TCase *tests = NULL;
    Suite *suite = suite_with_case("contract", &tests);
    tcase_add_checked_fixture(tests, set_up, tear_down);
    tcase_add_test(tests, of_names_that_nothing_has);
    tcase_add_test(tests, of_backends);
    tcase_add_test(tests, of_tensors);
    tcase_add_test(tests, of_a_hint_that_disagrees);
    tcase_add_loop_test(tests, of_what_the_net_lacks, 0, 2);
    tcase_add_test(tests, of_nets_that_cannot_run);
    tcase_add_test(tests, of_runs);
    return suite;
}
