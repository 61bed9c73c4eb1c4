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

static void begin(nt_format format)
{
    f = fixture_begin_with(format, &backend);
    set_option(f, "merge_fp32_inputs_into_fp16", "1");
    set_option(f, "max_batch_size", "4");
    add_input(f, "a", "batch,2");
    add_input(f, "b", "batch,1");
    add_op(f, "ya = Abs(a)");
    add_op(f, "yb = Add(b, b)");
    add_outputs(f, "ya, yb");
}

/* float16 has 11 significant bits, so 2049 rounds to 2048. */
static void check_answers(void)
{
    nt_tensor **outputs =
        RUN(f, tensor_of(f, "2,2", FLOATS(-1.5F, 2049, 1e6F, 3)), tensor_of(f, "2,1", FLOATS(-1e9F, 4)));
    assert_tensor(outputs[0], "2,2", FLOATS(1.5F, 2048, 65504, 3));
    assert_tensor(outputs[1], "2,1", FLOATS(-2 * 65504, 8));
}

START_TEST(inputs_cross_as_one_clipped_float16_tensor)
{
    begin(format_at(_i));
    transform(f);
    check_answers();
    ck_assert_str_eq(nt_predictor_input_at(f->predictor, 1)->name, "b");
    ck_assert_int_eq(nt_predictor_input_at(f->predictor, 1)->dtype, NT_FLOAT32);
    ck_assert(backend.compiles == 1 && backend.graphs[0]->n_inputs == 1);
    const nt_value *merged = backend.graphs[0]->inputs[0];
    ck_assert(merged->dtype == NT_FLOAT16 && merged->rank == 2 && merged->dims[1] == 3);
}

START_TEST(merging_twice_changes_nothing)
{
    begin(format_at(_i));
    transform(f);
    const char *cut = cut_of(f);
    nt_string once = saved_bytes(f);
    transform(f);
    ck_assert(same_bytes(saved_bytes(f), once));
    save_and_load(f);
    transform(f);
    ck_assert_str_eq(cut_of(f), cut);
    check_answers();
}

START_TEST(other_inputs_and_weights_are_left_alone)
{
    begin(format_at(_i));
    add_input(f, "ids", "batch,1,int32");
    add_input(f, "vector", "1");
    add_weight(f, "w", tensor_of(f, "1,1", FLOATS(100001)));
    add_op(f, "yi = Add(ids, ids)");
    add_op(f, "yv = Add(vector, w)");
    add_outputs(f, "yi, yv, a");
    transform(f);
    nt_tensor **outputs = RUN(f, tensor_of(f, "1,2", FLOATS(2049, 1e6F)), tensor_of(f, "1,1", NULL),
                              tensor_of(f, "1,1,int32", INT32S(100001)), tensor_of(f, "1", FLOATS(100001)));
    assert_tensor(outputs[2], "1,1,int32", INT32S(200002));
    assert_tensor(outputs[3], "1,1", FLOATS(200002));
    assert_tensor(outputs[4], "1,2", FLOATS(2049, 1e6F));
}

START_TEST(an_old_opset_gets_ops_of_its_own_time)
{
    static const int64_t opsets[] = { 7, 11, 13, 18 };
    begin(NT_FORMAT_ONNX);
    assert_ok(nt_net_set_opset(f->net, "", opsets[_i]));
    transform(f);
    save_and_load(f);
    check_answers();
}

Suite *test_suite(void)
{
    TCase *tests = NULL;
    Suite *suite = suite_with_case("merge_fp16", &tests);
    tcase_add_checked_fixture(tests, set_up, tear_down);
    tcase_add_loop_test(tests, inputs_cross_as_one_clipped_float16_tensor, 0, 2);
    tcase_add_loop_test(tests, merging_twice_changes_nothing, 0, 2);
    tcase_add_loop_test(tests, other_inputs_and_weights_are_left_alone, 0, 2);
    tcase_add_loop_test(tests, an_old_opset_gets_ops_of_its_own_time, 0, 4);
    return suite;
}
