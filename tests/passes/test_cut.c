/* Graphs that trip up partitioners. The backend refuses Sin. */
#include <math.h>

#include "tests/support/fixture.h"

static test_backend backend;
static fixture *f;

static void set_up(void)
{
    backend = (test_backend){ .refused_types = "Sin" };
}

static void tear_down(void)
{
    fixture_end(f);
}

static void begin(nt_format format)
{
    f = fixture_begin_with(format, &backend);
    add_input(f, "x", "2");
}

static nt_tensor **run_on(float first, float second)
{
    return RUN(f, tensor_of(f, "2", FLOATS(first, second)));
}

START_TEST(a_path_through_the_host_splits_the_ops_around_it)
{
    begin(format_at(_i));
    add_op(f, "a = Relu(x)");
    add_op(f, "b = Sin(a)");
    add_op(f, "y = Add(a, b)");
    add_outputs(f, "y");
    transform(f);
    ck_assert_str_eq(cut_of(f), "test[0] 1 test[2]");
    assert_tensor(run_on(-1, 2)[0], "2", FLOATS(0, 2 + sinf(2)));
}

START_TEST(a_partition_need_not_be_connected)
{
    begin(format_at(_i));
    add_op(f, "a = Relu(x)");
    add_op(f, "s = Sin(x)");
    add_op(f, "b = Abs(s)");
    add_outputs(f, "a, b");
    transform(f);
    ck_assert_str_eq(cut_of(f), "1 test[0,2]");
}

static const void *constant_in(const nt_graph *graph)
{
    const void *data = NULL;
    for (size_t i = 0; i < graph->n_values; i++) {
        if (graph->values[i]->is_constant)
            assert_ok(nt_value_data(graph, graph->values[i], &data));
    }
    return data;
}

START_TEST(a_shared_weight_is_constant_on_all_sides_and_held_once)
{
    backend.refused_types = "Mul";
    begin(format_at(_i));
    nt_tensor *weight = tensor_of(f, "2", FLOATS(2, 3));
    add_weight(f, "w", weight);
    add_op(f, "a = Add(x, w)");
    add_op(f, "b = Mul(a, w)");
    add_op(f, "y = Sub(b, w)");
    add_outputs(f, "y");
    transform(f);
    ck_assert_str_eq(cut_of(f), "test[0] 1 test[2]");
    assert_tensor(run_on(1, 2)[0], "2", FLOATS(4, 12));
    for (size_t i = 0; i < 2; i++) {
        ck_assert_uint_eq(nt_report_partition_at(f->report, i)->n_inputs, 1);
        ck_assert_uint_eq(backend.graphs[i]->n_inputs, 1);
        ck_assert_ptr_eq(constant_in(backend.graphs[i]), nt_tensor_data(weight));
    }
}

START_TEST(a_name_that_is_written_twice_is_read_at_the_right_version)
{
    begin(NT_FORMAT_CAFFE2);
    add_op(f, "T = Relu(x)");
    add_op(f, "U = Sin(T)");
    add_op(f, "T = Scale(T) scale=3.0");
    add_outputs(f, "U, T");
    transform(f);
    ck_assert_str_eq(cut_of(f), "test[0,2] 1");
    ck_assert_str_eq(nt_net_output_at(f->net, 0)->name, "U");
    ck_assert_str_eq(nt_net_output_at(f->net, 1)->name, "T");
    nt_tensor **outputs = run_on(-1, 2);
    assert_tensor(outputs[0], "2", FLOATS(0, sinf(2)));
    assert_tensor(outputs[1], "2", FLOATS(0, 6));
}

START_TEST(an_output_may_overwrite_the_input_that_a_later_op_still_needs)
{
    begin(NT_FORMAT_CAFFE2);
    add_op(f, "a = Abs(x)");
    add_op(f, "s = Sin(a)");
    add_op(f, "y = Add(s, x)");
    add_op(f, "x = Relu(x)");
    add_outputs(f, "x, y");
    transform(f);
    for (int round = 0; round < 2; round++) {
        nt_tensor **outputs = run_on(-1, 2);
        ck_assert_str_eq(nt_predictor_output_at(f->predictor, 0)->name, "x");
        assert_tensor(outputs[0], "2", FLOATS(0, 2));
        assert_tensor(outputs[1], "2", FLOATS(sinf(1) - 1, sinf(2) + 2));
        save_and_load(f);
    }
}

static void add_ops_that_rewrite_y(void)
{
    add_op(f, "y = Relu(x)");
    add_op(f, "y = Add(y, x)");
    add_op(f, "y = Add(y, y)");
}

/* A first transform shows which names are generated; then an input and a weight take those names. */
START_TEST(generated_names_avoid_those_that_are_taken)
{
    begin(NT_FORMAT_CAFFE2);
    add_ops_that_rewrite_y();
    add_outputs(f, "y");
    transform(f);
    fixture *probe = f;
    const char *input = nt_net_op_at(probe->net, 0)->body[0]->outputs[0];
    const char *weight = nt_net_op_at(probe->net, 0)->body[1]->outputs[0];

    begin(NT_FORMAT_CAFFE2);
    add_input(f, input, "2");
    add_weight(f, weight, tensor_of(f, "2", FLOATS(1000, 2000)));
    add_ops_that_rewrite_y();
    add_op(f, "z = Sum(y, %s, %s)", input, weight);
    add_outputs(f, "y, z");
    fixture_end(probe);
    transform(f);
    nt_tensor **outputs = RUN(f, tensor_of(f, "2", FLOATS(-1, 2)), tensor_of(f, "2", FLOATS(100, 200)));
    assert_tensor(outputs[1], "2", FLOATS(1098, 2208));
}

START_TEST(a_value_crosses_once_however_often_it_is_read)
{
    begin(NT_FORMAT_ONNX);
    add_op(f, "y = Add(x, x)");
    for (int i = 0; i < 3; i++)
        add_op(f, "s%d = Sin(y)", i);
    add_outputs(f, "y, s0, s1, s2");
    transform(f);
    ck_assert_str_eq(boundary_of(f, 0), "x -> y");
    nt_tensor **outputs = run_on(1, 2);
    assert_tensor(outputs[0], "2", FLOATS(2, 4));
    assert_tensor(outputs[3], "2", FLOATS(sinf(2), sinf(4)));
    const nt_graph *graph = backend.graphs[0];
    ck_assert(graph->n_inputs == 1 && graph->n_outputs == 1 && graph->inputs[0]->n_readers == 2);
    ck_assert(graph->nodes[0]->inputs[0] == graph->inputs[0] &&
              graph->nodes[0]->inputs[1] == graph->inputs[0]);
}

START_TEST(an_omitted_input_keeps_its_place_and_is_no_edge)
{
    begin(NT_FORMAT_ONNX);
    add_input(f, "top", "");
    add_op(f, "y = Clip(x, , top)");
    add_outputs(f, "y");
    transform(f);
    ck_assert_str_eq(boundary_of(f, 0), "x,top -> y");
    save_and_load(f);
    assert_tensor(RUN(f, tensor_of(f, "2", FLOATS(-5, 5)), tensor_of(f, "", FLOATS(1)))[0], "2",
                  FLOATS(-5, 1));
    const nt_node *clip = backend.graphs[0]->nodes[0];
    ck_assert(clip->n_inputs == 3 && !clip->inputs[1] && clip->inputs[2]);
}

START_TEST(an_omitted_middle_output_keeps_its_place_and_is_no_edge)
{
    backend.refused_types = "Clip";
    begin(NT_FORMAT_ONNX);
    add_weight(f, "one", tensor_of(f, "2", FLOATS(1, 1)));
    add_weight(f, "top", tensor_of(f, "", FLOATS(6)));
    add_op(f, "c = Clip(x, , top)");
    add_op(f, "y, , inverse = LayerNormalization(c, one) epsilon=0.0");
    add_outputs(f, "y, inverse");
    transform(f);
    ck_assert_str_eq(cut_of(f), "0 test[1]");
    ck_assert_str_eq(boundary_of(f, 0), "c -> y,inverse");
    save_and_load(f);
    nt_tensor **outputs = run_on(2, 9);
    assert_tensor(outputs[0], "2", FLOATS(-1, 1));
    assert_tensor(outputs[1], "1", FLOATS(0.5F));
}

START_TEST(an_output_that_nobody_reads_is_not_exported)
{
    begin(NT_FORMAT_ONNX);
    add_op(f, "left, right = Split(x) num_outputs=2");
    add_op(f, "unread = Relu(left)");
    add_outputs(f, "right");
    transform(f);
    ck_assert_str_eq(boundary_of(f, 0), "x -> right");
    assert_tensor(run_on(1, 2)[0], "1", FLOATS(2));
}

START_TEST(the_sizes_from_a_caffe2_concat_are_exported_only_if_read)
{
    bool is_read = _i;
    backend.refused_types = "Copy";
    begin(NT_FORMAT_CAFFE2);
    add_op(f, "y, sizes = Concat(x, x) axis=0");
    add_op(f, "copy = Copy(%s)", is_read ? "sizes" : "y");
    add_outputs(f, "y, copy");
    transform(f);
    nt_tensor **outputs = run_on(1, 2);
    assert_tensor(outputs[0], "4", FLOATS(1, 2, 1, 2));
    ck_assert_uint_eq(nt_report_partition_at(f->report, 0)->n_outputs, is_read ? 2 : 1);
    if (is_read)
        assert_tensor(outputs[1], "2,int32", INT32S(2, 2));
}

START_TEST(a_group_whose_results_nobody_reads_stays_on_the_host)
{
    begin(NT_FORMAT_ONNX);
    add_op(f, "y = Sin(x)");
    add_op(f, "unread = Relu(y)");
    add_outputs(f, "y");
    transform(f);
    ck_assert_str_eq(cut_of(f), "0 1");
}

START_TEST(overwriting_an_output_that_is_a_weight_or_an_input_harms_neither)
{
    begin(format_at(_i));
    add_weight(f, "w", tensor_of(f, "2", FLOATS(2, 3)));
    add_op(f, "y = Add(x, w)");
    add_op(f, "folded = Abs(w)");
    add_outputs(f, "y, w, x, folded");
    transform(f);
    nt_tensor *x = tensor_of(f, "2", FLOATS(1, 2));
    const float expected[4][2] = { { 3, 5 }, { 2, 3 }, { 1, 2 }, { 2, 3 } };
    for (int round = 0; round < 2; round++) {
        nt_tensor **outputs = RUN(f, x);
        for (size_t i = 0; i < 4; i++) {
            assert_tensor(outputs[i], "2", expected[i]);
            memset(nt_tensor_data(outputs[i]), 0, sizeof expected[i]);
        }
    }
}

/* Work is counted, not timed: offers, and the bytes that are allocated. */
static void transform_in_linear_work(size_t size)
{
    size_t before = f->memory.bytes;
    transform(f);
    predictor_of(f);
    ck_assert_uint_le(backend.offers, 2 * size); /* the transform asks once, and so does the predictor */
    ck_assert_uint_lt((f->memory.bytes - before) / size, 64 * 1024);
}

START_TEST(thousands_of_alternating_ops_are_cut_and_run)
{
    backend.refused_types = "Sub";
    begin(format_at(_i));
    add_op(f, "v0 = Add(x, x)");
    for (int i = 1; i < 5000; i++)
        add_op(f, "v%d = %s(v%d, x)", i, i % 2 ? "Sub" : "Add", i - 1);
    add_outputs(f, "v4999");
    transform_in_linear_work(5000);
    ck_assert_uint_eq(nt_report_partition_count(f->report), 2500);
    assert_tensor(run_on(1, 2)[0], "2", FLOATS(1, 2));
}

START_TEST(a_concat_of_a_thousand_inputs_is_cut_and_run)
{
    begin(NT_FORMAT_ONNX);
    const char *names[1000] = { "x" };
    float expected[2000] = { 0, 1 };
    nt_tensor *inputs[1000] = { tensor_of(f, "2", expected) };
    for (size_t i = 1; i < 1000; i++) {
        names[i] = text_of(f, "x%zu", i);
        add_input(f, names[i], text_of(f, "n%zu", i));
        expected[2 * i] = (float)i;
        inputs[i] = tensor_of(f, "2", &expected[2 * i]);
    }
    add_op(f, "y = Concat(%s) axis=0", joined(f, names, 1000));
    add_outputs(f, "y");
    transform_in_linear_work(1000);
    ck_assert_uint_eq(nt_report_partition_at(f->report, 0)->n_inputs, 1000);
    assert_tensor(run_with(f, inputs)[0], "2000", expected);
}

START_TEST(a_value_with_fifty_thousand_readers_is_cut_and_run)
{
    begin(NT_FORMAT_ONNX);
    add_op(f, "v0 = Relu(x)");
    for (int i = 1; i < 50000; i++)
        add_op(f, "v%d = Add(v%d, v0)", i, i - 1);
    add_outputs(f, "v49999");
    transform_in_linear_work(50000);
    ck_assert_uint_eq(nt_report_partition_count(f->report), 1);
    assert_tensor(run_on(-1, 2)[0], "2", FLOATS(0, 100000));
}

START_TEST(a_transformed_net_is_cut_afresh)
{
    begin(format_at(_i));
    add_op(f, "a = Relu(x)");
    add_op(f, "b = Sin(a)");
    add_op(f, "y = Abs(b)");
    add_outputs(f, "y");
    transform(f);
    nt_string first = saved_bytes(f);
    transform(f);
    ck_assert(same_bytes(saved_bytes(f), first));
    backend.refused_types = "Abs";
    assert_ok(nt_transform(f->ws, f->net, NULL, NULL));
    ck_assert_str_eq(cut_of(f), "test[0,1] 2");
}

START_TEST(an_op_added_after_a_transform_is_numbered_on)
{
    begin(format_at(_i));
    add_op(f, "a = Relu(x)");
    add_op(f, "b = Add(a, x)");
    add_outputs(f, "b");
    transform(f);
    add_op(f, "y = Add(b, b)");
    add_outputs(f, "y");
    transform(f);
    ck_assert_str_eq(cut_of(f), "test[0,1,2]");
    assert_tensor(run_on(-1, 2)[1], "2", FLOATS(-2, 8));
}

Suite *test_suite(void)
{
    TCase *tests = NULL;
    Suite *suite = suite_with_case("cut", &tests);
    tcase_add_checked_fixture(tests, set_up, tear_down);
    tcase_add_loop_test(tests, a_path_through_the_host_splits_the_ops_around_it, 0, 2);
    tcase_add_loop_test(tests, a_partition_need_not_be_connected, 0, 2);
    tcase_add_loop_test(tests, a_shared_weight_is_constant_on_all_sides_and_held_once, 0, 2);
    tcase_add_test(tests, a_name_that_is_written_twice_is_read_at_the_right_version);
    tcase_add_test(tests, an_output_may_overwrite_the_input_that_a_later_op_still_needs);
    tcase_add_test(tests, generated_names_avoid_those_that_are_taken);
    tcase_add_test(tests, a_value_crosses_once_however_often_it_is_read);
    tcase_add_test(tests, an_omitted_input_keeps_its_place_and_is_no_edge);
    tcase_add_test(tests, an_omitted_middle_output_keeps_its_place_and_is_no_edge);
    tcase_add_test(tests, an_output_that_nobody_reads_is_not_exported);
    tcase_add_loop_test(tests, the_sizes_from_a_caffe2_concat_are_exported_only_if_read, 0, 2);
    tcase_add_test(tests, a_group_whose_results_nobody_reads_stays_on_the_host);
    tcase_add_loop_test(tests, overwriting_an_output_that_is_a_weight_or_an_input_harms_neither, 0, 2);
    tcase_add_loop_test(tests, thousands_of_alternating_ops_are_cut_and_run, 0, 2);
    tcase_add_test(tests, a_concat_of_a_thousand_inputs_is_cut_and_run);
    tcase_add_test(tests, a_value_with_fifty_thousand_readers_is_cut_and_run);
    tcase_add_loop_test(tests, a_transformed_net_is_cut_afresh, 0, 2);
    tcase_add_loop_test(tests, an_op_added_after_a_transform_is_numbered_on, 0, 2);
    return suite;
}
