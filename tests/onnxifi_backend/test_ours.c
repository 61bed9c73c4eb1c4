/* The onnxifi backend on our own libonnxifi.so, against the reference kernels. */
#include <nettransform/check.h>
#include <nettransform/plugin.h>

#include "tests/support/fixture.h"
#include "tests/support/random.h"

enum {
    MAX_BATCH = 5,
    WIDTH = 12
};

static const char *const formats[] = { "auto", "onnx" };

static fixture *f;
static uint64_t seed;

static void tear_down(void)
{
    fixture_end(f);
}

static void begin(nt_format format, const char *model_format)
{
    seed = 1;
    f = fixture_begin(format);
    assert_ok(nt_plugin_load(f->ctx, PLUGIN_PATH,
                             text_of(f, "library=%s,id=0,format=%s", LIBRARY_PATH, model_format), NULL));
    set_option(f, "max_batch_size", text_of(f, "%d", MAX_BATCH));
}

/* Its sums and products are exact in float32, so their order doesn't matter. */
static nt_tensor *random_tensor(const char *shape)
{
    nt_tensor *tensor = tensor_of(f, shape, NULL);
    const nt_view *view = nt_tensor_view(tensor);
    for (size_t i = 0; i < view->count; i++) {
        size_t level = random_below(&seed, 17);
        if (view->dtype == NT_UINT8)
            ((uint8_t *)view->data)[i] = (uint8_t)(level + 120);
        else if (view->dtype == NT_INT32)
            ((int32_t *)view->data)[i] = (int32_t)level;
        else
            ((float *)view->data)[i] = ((float)level - 8) / 8;
    }
    return tensor;
}

static void add_quantized_weight(const char *name, const char *shape, float scale, int32_t zero_point)
{
    nt_tensor *tensor = random_tensor(shape);
    assert_ok(nt_tensor_set_quantization(
        tensor, &(nt_quantization){ sizeof(nt_quantization), 1, &scale, &zero_point, 0 }));
    add_weight(f, name, tensor);
}

static void assert_same(const nt_tensor *got, const nt_tensor *expected)
{
    const nt_view *view = nt_tensor_view(expected);
    ck_assert_int_eq(view->rank, 2);
    assert_tensor(got,
                  text_of(f, "%d,%d,%s", (int)view->dims[0], (int)view->dims[1], nt_dtype_name(view->dtype)),
                  view->data);
    const nt_quantization *pair = nt_tensor_view(got)->quantization;
    ck_assert(!pair == !view->quantization);
    if (pair && view->quantization)
        ck_assert(pair->scales[0] == view->quantization->scales[0] &&
                  pair->zero_points[0] == view->quantization->zero_points[0]);
}

static void check_each_batch(const char *cut)
{
    nt_tensor *inputs[MAX_BATCH + 1];
    nt_tensor **expected[MAX_BATCH + 1];
    set_option(f, "reference", "1");
    for (int batch = 0; batch <= MAX_BATCH; batch++) {
        inputs[batch] = random_tensor(text_of(f, "%d,%d", batch, WIDTH));
        expected[batch] = RUN(f, inputs[batch]);
    }
    set_option(f, "reference", "0");
    transform(f);
    ck_assert_str_eq(cut_of(f), cut);
    for (int batch = MAX_BATCH; batch >= 0; batch--) {
        nt_tensor **got = RUN(f, inputs[batch]);
        for (size_t i = 0; i < nt_predictor_output_count(f->predictor); i++)
            assert_same(got[i], expected[batch][i]);
    }
}

START_TEST(a_caffe2_net_gives_the_reference_answers)
{
    begin(NT_FORMAT_CAFFE2, formats[_i]);
    add_input(f, "x", "batch,12");
    add_weight(f, "w", random_tensor("8,12"));
    add_weight(f, "b", random_tensor("8"));
    add_op(f, "h = FC(x, w, b)");
    add_op(f, "h = Relu(h)");
    add_op(f, "both, sizes = Concat(h, x) axis=1");
    add_op(f, "y = Softmax(both)");
    add_outputs(f, "y, both");
    check_each_batch("onnxifi[0,1,2,3]");
}
END_TEST

/* With Int8Relu on the host, quantized tensors cross the partitions' edges in both directions. */
START_TEST(an_int8_net_gives_the_reference_answers)
{
    begin(NT_FORMAT_CAFFE2, formats[_i % 2]);
    add_input(f, "x", "batch,12");
    add_quantized_weight("w", "8,12,uint8", 0.125F, 128);
    add_quantized_weight("b", "8,int32", 0.015625F, 0);
    add_op(f, "q = Int8Quantize(x) Y_scale=0.125 Y_zero_point=100");
    add_op(f, "h = Int8FC(q, w, b) Y_scale=0.0625 Y_zero_point=140");
    add_op(f, "r = Int8Relu(h) Y_scale=0.0625 Y_zero_point=140");
    add_op(f, "y = Int8Dequantize(r)");
    add_outputs(f, "y, h");
    if (_i / 2)
        assert_ok(nt_blocklist_add_types(f->blocklist, "Int8Relu"));
    check_each_batch(_i / 2 ? "onnxifi[0,1] 2 onnxifi[3]" : "onnxifi[0,1,2,3]");
}
END_TEST

/* Padding would change the Softmax over the batch. */
START_TEST(an_onnx_model_gives_the_reference_answers)
{
    begin(NT_FORMAT_ONNX, "auto");
    add_input(f, "x", "batch,12");
    add_weight(f, "w", random_tensor("12,8"));
    add_weight(f, "shape", tensor_of(f, "2,int64", INT64S(-1, 4)));
    add_op(f, "h = MatMul(x, w)");
    add_op(f, "s = Softmax(h) axis=%d", _i);
    add_op(f, "y = Reshape(s, shape)");
    add_outputs(f, "y");
    check_each_batch("onnxifi[0,1,2]");
}
END_TEST

START_TEST(options_reach_the_library)
{
    char value[16];
    begin(NT_FORMAT_ONNX, "auto");
    set_option(f, "onnxifi.threads", "3");
    assert_ok(nt_context_get_option(f->ctx, "onnxifi.threads", value, sizeof value));
    ck_assert_str_eq(value, "3");
    assert_fails(nt_context_set_option(f->ctx, "onnxifi.threads", "many"), NT_ERR_ARGUMENT,
                 "UNSUPPORTED_ATTRIBUTE");
    assert_fails(nt_context_set_option(f->ctx, "onnxifi.speed", "1"), NT_ERR_NOT_FOUND, "onnxifi.speed");
}
END_TEST

static void count_pass(void *user, const nt_check_result *result)
{
    ck_assert_msg(result->outcome != NT_CHECK_FAILED, "%s %s: %s", result->op, result->net, result->detail);
    size_t *passes = user;
    passes[result->format] += result->outcome == NT_CHECK_PASSED;
}

/* The format only matters to Caffe2's ops, so the second round tries a few of those. */
START_TEST(it_passes_the_backend_check)
{
    size_t passes[NT_FORMAT_CAFFE2 + 1] = { 0 };
    begin(NT_FORMAT_ONNX, formats[_i]);
    nt_check_config config = { .struct_size = sizeof config, .visit = count_pass, .user = passes };
    if (_i > 0)
        config.ops = "FC,SpatialBN,Concat,Reshape,SparseLengthsSum,SparseLengthsSumFused8BitRowwise";
    assert_ok(nt_check_backend(f->ctx, "onnxifi", &config));
    ck_assert_uint_gt(passes[NT_FORMAT_ONNX], _i > 0 ? 10 : 3000);
    ck_assert_uint_gt(passes[NT_FORMAT_CAFFE2], _i > 0 ? 10 : 300);
}
END_TEST

Suite *test_suite(void)
{
    TCase *tests = NULL;
    Suite *suite = suite_with_case("onnxifi_backend_ours", &tests);
    tcase_set_timeout(tests, 600); /* the check tries thousands of nets */
    tcase_add_checked_fixture(tests, NULL, tear_down);
    tcase_add_loop_test(tests, a_caffe2_net_gives_the_reference_answers, 0, 2);
    tcase_add_loop_test(tests, an_int8_net_gives_the_reference_answers, 0, 4);
    tcase_add_loop_test(tests, an_onnx_model_gives_the_reference_answers, 0, 2);
    tcase_add_test(tests, options_reach_the_library);
    tcase_add_loop_test(tests, it_passes_the_backend_check, 0, 2);
    return suite;
}
