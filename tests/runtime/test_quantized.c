/* Quantized tensors through hints, cuts, backends, outputs and files; and uint64 where int64 is needed. */
#include "base/checked.h"
#include "base/error.h"
#include "tests/support/fixture.h"

#define BYTES(...) ((const uint8_t[]){ __VA_ARGS__ })
#define PAIR(scale, zero_point)                                                                              \
    (&(nt_quantization){ sizeof(nt_quantization), 1, FLOATS(scale), INT32S(zero_point), 0 })

static test_backend backend;
static fixture *f;

static void begin(uint64_t flags)
{
    backend = (test_backend){ .flags = flags };
    f = fixture_begin_with(NT_FORMAT_CAFFE2, &backend);
}

static uint64_t flags_at(int index)
{
    return index == 0 ? 0 : NT_BACKEND_SIGNED_INT8;
}

static void tear_down(void)
{
    fixture_end(f);
}

static nt_tensor *quantized(const char *shape, const void *data, const nt_quantization *quantization)
{
    nt_tensor *tensor = tensor_of(f, shape, data);
    assert_ok(nt_tensor_set_quantization(tensor, quantization));
    return tensor;
}

static void add_quantized_input(const char *name, const char *shape, const nt_quantization *quantization)
{
    add_input(f, name, shape);
    assert_ok(nt_shape_hints_quantize(f->hints, name, quantization));
}

static void assert_pair(const nt_quantization *quantization, float scale, int32_t zero_point)
{
    ck_assert(quantization && quantization->count == 1 && quantization->scales[0] == scale);
    ck_assert_int_eq(quantization->zero_points[0], zero_point);
}

static const nt_quantization *per_row(void)
{
    static const float scales[] = { 0.25F, 0.5F };
    static const int32_t zero_points[] = { 120, 100 };
    static const nt_quantization pairs = { sizeof pairs, 2, scales, zero_points, 0 };
    return &pairs;
}

/* The weights are [[1, 2], [-1, 3]] and the bias is [1, -2]. */
static void add_layer(void)
{
    const nt_quantization steps = { sizeof steps, 2, FLOATS(0.125F, 0.25F), INT32S(0, 0), 0 };
    add_weight(f, "w", quantized("2,2,uint8", BYTES(124, 128, 98, 106), per_row()));
    add_weight(f, "b", quantized("2,int32", INT32S(8, -8), &steps));
    add_op(f, "y = Int8FC(x, w, b) Y_scale=0.5 Y_zero_point=130");
    add_op(f, "z = Int8Relu(y)");
    add_outputs(f, "y, z");
}

/* At a scale of 0.5 and a zero point of 10 this is [3, 1], so y is [6, -2]. */
static nt_tensor *sample(const nt_quantization *quantization)
{
    return quantized("1,2,uint8", BYTES(16, 12), quantization);
}

static void check_layer(nt_tensor *input)
{
    nt_tensor **outputs = RUN(f, input);
    assert_tensor(outputs[0], "1,2,uint8", BYTES(142, 126));
    assert_tensor(outputs[1], "1,2,uint8", BYTES(142, 130));
    assert_pair(nt_tensor_view(outputs[0])->quantization, 0.5F, 130);
    assert_pair(nt_tensor_view(outputs[1])->quantization, 0.5F, 130);
    assert_tensor(input, "1,2,uint8", BYTES(16, 12));
}

START_TEST(a_layer_with_a_pair_for_each_output_runs_and_is_saved)
{
    begin(flags_at(_i % 2));
    backend.refused_types = _i / 2 ? "Int8Relu" : NULL;
    add_quantized_input("x", "n,2,uint8", PAIR(0.5F, 10));
    add_layer();
    transform(f);
    for (int round = 0; round < 2; round++) {
        ck_assert_str_eq(cut_of(f), _i / 2 ? "test[0] 1" : "test[0,1]");
        assert_pair(nt_predictor_input_at(predictor_of(f), 0)->quantization, 0.5F, 10);
        assert_pair(nt_predictor_output_at(predictor_of(f), 0)->quantization, 0.5F, 130);
        check_layer(sample(NULL));
        check_layer(sample(PAIR(0.5F, 10)));
        save_and_load(f);
    }
    nt_binding input = { "x", sample(PAIR(0.5F, 11)) };
    nt_binding output = { "y", NULL };
    assert_fails(nt_predictor_run(predictor_of(f), &input, 1, &output, 1, NULL), NT_ERR_ARGUMENT,
                 "another scale");
}

START_TEST(a_scale_may_come_with_each_run)
{
    begin(0);
    add_input(f, "x", _i ? "n,2,uint8" : NULL);
    add_layer();
    transform(f);
    check_layer(sample(PAIR(0.5F, 10)));
    nt_tensor **outputs = RUN(f, sample(PAIR(0.5F, 12))); /* [2, 0], so y is [3, -4] */
    assert_tensor(outputs[0], "1,2,uint8", BYTES(136, 122));
    check_layer(sample(PAIR(0.5F, 10)));
}

START_TEST(a_convolution_takes_a_pair_for_each_filter)
{
    begin(flags_at(_i));
    add_quantized_input("x", "1,1,1,2,uint8", PAIR(0.5F, 10));
    add_weight(f, "w", quantized("2,1,1,2,uint8", BYTES(124, 128, 98, 106), per_row()));
    add_weight(f, "b", tensor_of(f, "2,int32", INT32S(8, -8)));
    add_op(f, "y = Int8Conv(x, w, b) kernel=1 order='NHWC' Y_scale=0.5 Y_zero_point=130");
    add_op(f, "pooled = Int8MaxPool(y) kernel=1 order='NHWC'");
    add_op(f, "flat = Int8Flatten(pooled)");
    add_op(f, "twice = Int8Concat(flat, flat) axis=1");
    add_op(f, "z, old = Int8Reshape(twice) shape=[-1]");
    add_op(f, "real = Int8Dequantize(z)");
    add_outputs(f, "real, old");
    transform(f);
    ck_assert_str_eq(cut_of(f), "test[0,1,2,3,4,5]");
    assert_tensor(RUN(f, tensor_of(f, "1,1,1,2,uint8", BYTES(16, 12)))[0], "4", FLOATS(6, -2, 6, -2));
}

/* The same layer, where sums of levels would mix scales. */
START_TEST(int8_levels_may_have_a_pair_for_each_column)
{
    begin(flags_at(_i));
    const nt_quantization columns = { sizeof columns, 2, FLOATS(0.5F, 0.25F), INT32S(-3, 4), 1 };
    add_quantized_input("x", "1,2,int8", &columns);
    add_weight(f, "w", quantized("2,2,int8", (const int8_t[]){ -1, 12, -5, 16 }, &columns));
    add_weight(f, "b", quantized("2,int32", INT32S(2, -4), PAIR(0.5F, 0)));
    add_op(f, "y = Int8FC(x, w, b) Y_scale=0.5 Y_zero_point=-1");
    add_outputs(f, "y");
    transform(f);
    nt_tensor *y = RUN(f, tensor_of(f, "1,2,int8", (const int8_t[]){ 3, 8 }))[0];
    assert_tensor(y, "1,2,int8", ((const int8_t[]){ 11, -5 }));
    assert_pair(nt_tensor_view(y)->quantization, 0.5F, -1);
}

static const char *const level_types[] = { "uint8", "int8", "int32" };

START_TEST(inputs_and_weights_of_each_type_keep_many_pairs_in_a_file)
{
    begin(flags_at(_i % 2));
    const char *shape = text_of(f, "1,2,%s", level_types[_i / 2]);
    const void *levels = _i / 2 == 2 ? (const void *)INT32S(7, 9) : BYTES(7, 9);
    const nt_quantization pairs = { sizeof pairs, 2, FLOATS(0.1F, 1e-30F), INT32S(2, 9), 1 };
    add_quantized_input("x", shape, &pairs);
    add_weight(f, "w", quantized(shape, levels, &pairs));
    add_op(f, "a = Int8Dequantize(x)");
    add_op(f, "b = Int8Dequantize(w)");
    add_outputs(f, "a, b, w");
    transform(f);
    save_and_load(f);
    ck_assert_str_eq(cut_of(f), "test[0,1]");
    nt_tensor **outputs = RUN(f, tensor_of(f, shape, levels));
    assert_tensor(outputs[0], "1,2", FLOATS(0.5F, 0));
    assert_tensor(outputs[1], "1,2", FLOATS(0.5F, 0));
    assert_tensor(outputs[2], shape, levels);
    const nt_quantization *kept[] = { nt_net_shape_hint(f->net, "x")->quantization,
                                      nt_tensor_view(outputs[2])->quantization };
    for (size_t i = 0; i < NT_COUNT_OF(kept); i++) {
        ck_assert(kept[i]->count == 2 && kept[i]->axis == 1 && kept[i]->zero_points[1] == 9);
        ck_assert(kept[i]->scales[0] == 0.1F && kept[i]->scales[1] == 1e-30F);
    }
}

static void assert_no_uint8(const nt_graph *graph)
{
    for (size_t i = 0; i < graph->n_values; i++)
        ck_assert_int_ne(graph->values[i]->dtype, NT_UINT8);
}

static nt_status check_signed_offer(test_backend *self, const nt_offer *offer)
{
    (void)self;
    assert_no_uint8(offer->graph);
    return NT_OK;
}

static nt_status check_signed_call(test_backend *self, nt_call *call)
{
    assert_no_uint8(self->graphs[0]);
    assert_no_uint8(call->graph);
    ck_assert(call->inputs[0]->dtype == NT_INT8 && call->outputs[0]->dtype == NT_INT8);
    ck_assert_mem_eq(call->inputs[0]->data, ((const int8_t[]){ -112, -116 }), 2);
    assert_pair(call->inputs[0]->quantization, 0.5F, -118);
    assert_pair(call->graph->inputs[0]->quantization, 0.5F, -118);
    assert_pair(call->outputs[0]->quantization, 0.5F, 2);

    const nt_node *product = call->graph->nodes[0];
    const nt_value *weights = product->inputs[1];
    ck_assert_str_eq(product->op, "MatMulInteger");
    ck_assert(weights->quantization->axis == 1 && weights->quantization->zero_points[1] == -28);
    ck_assert_mem_eq(call->values[weights->index]->data, ((const int8_t[]){ -4, -30, 0, -22 }), 4);
    ck_assert_mem_eq(call->values[product->inputs[3]->index]->data, ((const int8_t[]){ -8, -28 }), 2);
    const nt_value *bias = call->graph->nodes[1]->inputs[1];
    ck_assert_int_eq(bias->quantization->zero_points[0], 0);
    ck_assert_mem_eq(call->values[bias->index]->data, INT32S(8, -8), 2 * sizeof(int32_t));
    return NT_OK;
}

START_TEST(a_signed_backend_sees_levels_less_128)
{
    begin(NT_BACKEND_SIGNED_INT8);
    backend.on_offer = check_signed_offer;
    backend.on_run = check_signed_call;
    add_quantized_input("x", "n,2,uint8", PAIR(0.5F, 10));
    add_layer();
    transform(f);
    check_layer(sample(NULL));
    ck_assert_uint_eq(backend.runs, 1);
}

START_TEST(a_signed_backend_is_not_offered_what_the_shift_would_change)
{
    begin(NT_BACKEND_SIGNED_INT8);
    add_quantized_input("x", "1,2,uint8", PAIR(0.5F, 10));
    add_input(f, "plain", "1,2,uint8");
    add_op(f, "levels = Cast(x) to=1");
    add_op(f, "copy = Copy(x)");
    add_op(f, "numbers = Cast(plain) to=1");
    add_outputs(f, "levels, copy, numbers");
    transform(f);
    assert_contains(placement_of(f, 0)->reason, "plain uint8");
    ck_assert_ptr_null(placement_of(f, 2)->reason);
    nt_tensor **outputs = RUN(f, sample(NULL), sample(NULL));
    assert_tensor(outputs[0], "1,2", FLOATS(16, 12));
    assert_tensor(outputs[1], "1,2,uint8", BYTES(16, 12));
    assert_tensor(outputs[2], "1,2", FLOATS(16, 12));
}

START_TEST(a_warm_signed_run_allocates_nothing)
{
    begin(NT_BACKEND_SIGNED_INT8);
    add_quantized_input("x", "n,2,uint8", PAIR(0.5F, 14));
    add_op(f, "real = Int8Dequantize(x)");
    add_op(f, "y = Int8Quantize(real) Y_scale=0.25 Y_zero_point=200");
    add_outputs(f, "y");
    transform(f);
    nt_binding input = { "x", sample(NULL) };
    nt_binding output = { "y", sample(NULL) };
    assert_ok(nt_predictor_run(predictor_of(f), &input, 1, &output, 1, NULL));
    size_t calls = f->memory.calls;
    assert_ok(nt_predictor_run(predictor_of(f), &input, 1, &output, 1, NULL));
    ck_assert_uint_eq(f->memory.calls, calls);
    assert_tensor(output.tensor, "1,2,uint8", BYTES(204, 196));
    assert_pair(nt_tensor_view(output.tensor)->quantization, 0.25F, 200);
}

START_TEST(padding_keeps_a_quantized_result_and_its_pair)
{
    begin(flags_at(_i) | NT_BACKEND_FIXED_SHAPES);
    set_option(f, "shape_buckets", "4");
    add_quantized_input("x", "n,2,uint8", PAIR(0.5F, 14));
    add_op(f, "real = Int8Dequantize(x)");
    add_op(f, "y = Int8Quantize(real) Y_scale=0.25 Y_zero_point=200");
    add_outputs(f, "y");
    transform(f);
    nt_tensor *y = RUN(f, sample(NULL))[0];
    ck_assert_int_eq(backend.graphs[0]->inputs[0]->dims[0], 4);
    assert_tensor(y, "1,2,uint8", BYTES(204, 196));
    assert_pair(nt_tensor_view(y)->quantization, 0.25F, 200);
}

START_TEST(any_allocation_of_a_signed_predictor_may_fail)
{
    begin(NT_BACKEND_SIGNED_INT8);
    add_quantized_input("x", "n,2,uint8", PAIR(0.5F, 10));
    add_layer();
    transform(f);
    nt_binding input = { "x", sample(NULL) };
    nt_binding output = { "y", sample(NULL) };
    nt_status status = NT_ERR_MEMORY;
    for (size_t call = 1; status == NT_ERR_MEMORY; call++) {
        nt_predictor *predictor = NULL;
        f->memory.failing_call = f->memory.calls + call;
        status = nt_predictor_create(f->ws, f->net, NULL, &predictor);
        if (status == NT_OK)
            status = nt_predictor_run(predictor, &input, 1, &output, 1, NULL);
        nt_predictor_release(predictor);
    }
    f->memory.failing_call = 0;
    assert_ok(status);
    assert_tensor(output.tensor, "1,2,uint8", BYTES(142, 126));
}

START_TEST(a_quantized_weight_may_be_computed)
{
    begin(0);
    add_weight(f, "real", tensor_of(f, "2", FLOATS(1, -1)));
    add_op(f, "y = Int8Quantize(real) Y_scale=0.5 Y_zero_point=7");
    add_outputs(f, "y");
    transform(f);
    nt_tensor *y = run_with(f, NULL)[0];
    assert_tensor(y, "2,uint8", BYTES(9, 5));
    assert_pair(nt_tensor_view(y)->quantization, 0.5F, 7);
}

static const char *const int64_readers[] = {
    "y = Cast(sizes) to=10",      "y, old = Reshape(x, sizes)", "y = ConstantFill(sizes) input_as_shape=1",
    "y = Split(x, sizes) axis=0", "y = Slice(x, sizes, sizes)",
};

START_TEST(a_uint64_that_overflows_int64_fails_a_run)
{
    begin(0);
    add_input(f, "sizes", "1,uint64");
    add_weight(f, "x", tensor_of(f, "2", NULL));
    add_op(f, "%s", int64_readers[_i]);
    add_outputs(f, "y");
    transform(f);
    RUN(f, tensor_of(f, "1,uint64", &(uint64_t){ 2 }));
    nt_binding input = { "sizes", tensor_of(f, "1,uint64", &(uint64_t){ UINT64_MAX }) };
    nt_binding output = { "y", NULL };
    assert_fails(nt_predictor_run(predictor_of(f), &input, 1, &output, 1, NULL), NT_ERR_DATA,
                 "18446744073709551615, which overflows int64");
}

START_TEST(a_uint64_weight_is_saved_as_int64_if_it_fits)
{
    begin(0);
    add_weight(f, "w", tensor_of(f, "1,uint64", &(uint64_t){ INT64_MAX }));
    add_op(f, "y = Copy(w)");
    add_outputs(f, "y");
    save_and_load(f);
    assert_tensor(run_with(f, NULL)[0], "1,int64", INT64S(INT64_MAX));
    add_weight(f, "w", tensor_of(f, "1,uint64", &(uint64_t){ (uint64_t)INT64_MAX + 1 }));
    assert_fails(nt_net_save(f->ws, f->net, "never_written.pb", "never_written_init.pb"), NT_ERR_DATA,
                 "overflows int64");
}

Suite *test_suite(void)
{
    TCase *tests = NULL;
    Suite *suite = suite_with_case("quantized", &tests);
    tcase_add_checked_fixture(tests, NULL, tear_down);
    tcase_add_loop_test(tests, a_layer_with_a_pair_for_each_output_runs_and_is_saved, 0, 4);
    tcase_add_loop_test(tests, a_scale_may_come_with_each_run, 0, 2);
    tcase_add_loop_test(tests, a_convolution_takes_a_pair_for_each_filter, 0, 2);
    tcase_add_loop_test(tests, inputs_and_weights_of_each_type_keep_many_pairs_in_a_file, 0,
                        2 * NT_COUNT_OF(level_types));
    tcase_add_loop_test(tests, int8_levels_may_have_a_pair_for_each_column, 0, 2);
    tcase_add_test(tests, a_signed_backend_sees_levels_less_128);
    tcase_add_test(tests, a_signed_backend_is_not_offered_what_the_shift_would_change);
    tcase_add_test(tests, a_warm_signed_run_allocates_nothing);
    tcase_add_test(tests, any_allocation_of_a_signed_predictor_may_fail);
    tcase_add_test(tests, a_quantized_weight_may_be_computed);
    tcase_add_loop_test(tests, a_uint64_that_overflows_int64_fails_a_run, 0, NT_COUNT_OF(int64_readers));
    tcase_add_test(tests, a_uint64_weight_is_saved_as_int64_if_it_fits);
    tcase_add_loop_test(tests, padding_keeps_a_quantized_result_and_its_pair, 0, 2);
    return suite;
}
