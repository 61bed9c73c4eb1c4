/* Quantized operators, and units of DequantizeLinear, a float operator and QuantizeLinear. */
#include <stdlib.h>

#include "tests/cpu/trial.h"
#include "tests/support/random.h"

enum {
    TIES = 2 /* where the fast path rounds in another order than the reference */
};

/* Each case has these zero points: zu and zv are uint8, zs is int8, and z0 is an int8 0. */
#define UNIT_INPUT "a = DequantizeLinear(x,sx,zu);"
#define UNIT_WEIGHTS "v = DequantizeLinear(w,sw) axis=0;"
#define SCALES "sx=0.021 sr=0.37 st=0.53 sy=0.71 "

/* These must give the reference's very levels. */
static const net_case exact[] = {
    { "x:3,5001", SCALES, "y = QuantizeLinear(x,sx,zu)", "y", "QuantizeLinear" },
    { "x:777", "s=0.004", "y = QuantizeLinear(x,s,zs)", "y", "QuantizeLinear" },
    { "x:999", "s=0.0002", "y = QuantizeLinear(x,s)", "y", "QuantizeLinear" },
    { "x:35", "s=0", "y = QuantizeLinear(x,s,zu)", "y", "QuantizeLinear" },
    { "x:2,5,19 z:5,int8", "+k:5 f=0.01", "s = Mul(k,f); y = QuantizeLinear(x,s,z)", "y", "QuantizeLinear" },
    { "x:3,5001,uint8", SCALES, "y = DequantizeLinear(x,sx,zu)", "y", "DequantizeLinear" },
    { "x:7,5,int8 s:5 z:5,int8", "", "y = DequantizeLinear(x,s,z)", "y", "DequantizeLinear" },
    { "x:2,6,uint8", "s:2,2", "y = DequantizeLinear(x,s) block_size=3", "y", "reference:DequantizeLinear" },
    { "x:5,9001", "", "y, s, z = DynamicQuantizeLinear(x)", "y,s,z", "DynamicQuantizeLinear" },
    { "x:3", "", "y, s, z = DynamicQuantizeLinear(x)", "y,z", "DynamicQuantizeLinear" },
    { "x:0,3", "", "y, s, z = DynamicQuantizeLinear(x)", "y,s,z", "DynamicQuantizeLinear" },

    { "x:13,37,uint8", "w:37,45,int8", "y = MatMulInteger(x,w,zu)", "y", "MatMulInteger" },
    { "x:2,127,64,uint8", "w:64,131,uint8 z:131,uint8", "y = MatMulInteger(x,w,zu,z)", "y", "MatMulInteger" },
    { "x:1,701,int8 z:int8", "w:701,70,int8 b:70,int32", "m = MatMulInteger(x,w,z,zs); y = Add(m,b)", "y",
      "MatMulInteger" },
    { "x:33,int8", "w:33,1,uint8", "y = MatMulInteger(x,w)", "y", "MatMulInteger" },
    { "x:0,8,uint8", "w:8,3,int8", "y = MatMulInteger(x,w)", "y", "" },
    { "x:4,8,uint8", "w:8,3,int8 z:4,uint8", "y = MatMulInteger(x,w,z)", "y", "reference:MatMulInteger" },
    { "x:2,3,9,11,uint8", "w:17,3,5,5,int8", "y = ConvInteger(x,w,zu) pads=[2,1,0,3] strides=[2,1]", "y",
      "layout ConvInteger layout" },
    { "x:1,6,7,8,int8 z:int8", "w:10,3,3,2,uint8 k:10,uint8",
      "y = ConvInteger(x,w,z,k) group=2 dilations=[1,2] pads=[1,1,1,1]", "y", "layout ConvInteger layout" },
    { "x:1,16,5,6,uint8", "w:6,8,2,2,uint8", "y = ConvInteger(x,w,zu,zv) group=2", "y",
      "layout ConvInteger layout" },
    { "x:2,83,6,7,uint8", "w:83,1,3,3,uint8 k:83,uint8", "y = ConvInteger(x,w,zu,k) group=83 pads=[1,1,1,1]",
      "y", "layout ConvInteger layout" },
    { "x:1,150,9,9,int8", "w:150,1,5,5,int8", "y = ConvInteger(x,w,zs) group=150 strides=[2,2]", "y",
      "layout ConvInteger layout" },

    { "x:3,4999,uint8 r:3,4999,int8", SCALES,
      "a = DequantizeLinear(x,st,zu); b = DequantizeLinear(r,sr,zs); c = Add(a,b); d = Relu(c); "
      "y = QuantizeLinear(d,sy,zv)",
      "y", "Add" },
    { "x:70,uint8", SCALES, "a = DequantizeLinear(x,sr,zu); c = Add(a,a); y = QuantizeLinear(c,sy,zs)", "y,a",
      "DequantizeLinear Add" },
    { "x:999,uint8", SCALES "low=-9.3 high=17",
      "a = DequantizeLinear(x,sr,zu); c = Clip(a,low,high); y = QuantizeLinear(c,sy,zs)", "y",
      "DequantizeLinear" },
    { "x:99,uint8", SCALES "low=20 high=-7",
      "a = DequantizeLinear(x,sr,zu); c = Clip(a,low,high); y = QuantizeLinear(c,sy,zs)", "y",
      "DequantizeLinear" },
    { "x:333,uint8", "", "y = Clip(x,zv,zu)", "y", "Clip" },
    { "x:333,int8", "", "y = Clip(x,zs)", "y", "Clip" },
    { "x:2,5,4,3,uint8 r:2,19,4,3,int8", SCALES,
      "a = DequantizeLinear(x,sy,zu); m = MaxPool(r) kernel_shape=[1,1]; b = DequantizeLinear(m,sr,zs); "
      "c = Concat(a,b,a) axis=1; y = QuantizeLinear(c,sy,zu)",
      "y", "layout MaxPool layout Concat layout" },
    { "x:2,70,9,8,int8", "", "y = MaxPool(x) kernel_shape=[3,3] strides=[2,2] pads=[1,1,1,1] ceil_mode=1",
      "y", "layout MaxPool layout" },
    { "x:1,5,9,8,uint8", SCALES, UNIT_INPUT "m = MaxPool(a) kernel_shape=[2,3]; y = QuantizeLinear(m,sx,zu)",
      "y", "layout MaxPool layout" },
    { "x:1,5,9,8,uint8", SCALES, UNIT_INPUT "m = MaxPool(a) kernel_shape=[2,3]; y = QuantizeLinear(m,sr,zu)",
      "y", "DequantizeLinear layout MaxPool QuantizeLinear layout" },
    { "x:2,5,6,7,uint8", "w:9,7,1,1,int8",
      "t = Transpose(x) perm=[0,3,1,2]; c = ConvInteger(t,w,zu); y = Transpose(c) perm=[0,2,3,1]", "y",
      "ConvInteger layout reference:Transpose" },
};

static const net_case fused[] = {
    { "x:2,3,17,19,uint8", SCALES "w:35,3,7,7,int8 +sw:35 b:35 s=37",
      UNIT_INPUT UNIT_WEIGHTS
      "c = Conv(a,v,b) pads=[3,3,3,3] strides=[2,2]; d = Relu(c); y = QuantizeLinear(d,s,zv)",
      "y", "layout Conv layout" },
    { "x:1,32,17,17,int8", SCALES "w:70,32,1,1,uint8 sw=0.04 b:70,int32 sb=0.00084",
      "a = DequantizeLinear(x,sx,zs); v = DequantizeLinear(w,sw,zu); e = DequantizeLinear(b,sb); c = "
      "Conv(a,v,e); "
      "y = QuantizeLinear(c,sy,zs)",
      "y", "layout Conv layout" },
    { "x:1,21,8,8,uint8", SCALES "w:21,1,3,3,int8 sw=0.05 low=0 high=26",
      UNIT_INPUT UNIT_WEIGHTS "c = Conv(a,v) group=21 pads=[1,1,1,1]; d = Clip(c,low,high); "
                              "y = QuantizeLinear(d,sr,zv)",
      "y", "layout Conv layout" },
    /* A residual block. Its input's DequantizeLinear has two readers, and neither needs it. */
    { "x:1,20,9,9,uint8", SCALES "w:20,20,3,3,int8 sw=0.0008 s=0.03137",
      UNIT_INPUT UNIT_WEIGHTS
      "c = Conv(a,v) pads=[1,1,1,1]; q = QuantizeLinear(c,sx,zs); "
      "d = DequantizeLinear(q,sx,zs); e = Add(a,d); f = Relu(e); y = QuantizeLinear(f,s,zv)",
      "y", "layout Conv layout" },
    /* The first product takes the Add, and so runs after the second. */
    { "x:9,24,uint8", SCALES "w:24,67,int8 u:67,24,int8 sw=0.02",
      UNIT_INPUT UNIT_WEIGHTS
      "c = MatMul(a,v); q = QuantizeLinear(c,sr,zu); d = DequantizeLinear(q,sr,zu); "
      "t = DequantizeLinear(u,sw); g = Gemm(a,t) transB=1; h = QuantizeLinear(g,st,zs); "
      "i = DequantizeLinear(h,st,zs); e = Add(d,i); y = QuantizeLinear(e,sy,zu)",
      "y", "Gemm MatMul" },
    /* Levels that another unit reads can't be fused away. */
    { "x:9,24,uint8", SCALES "w:24,24,int8 sw=0.02",
      UNIT_INPUT UNIT_WEIGHTS "c = MatMul(a,v); q = QuantizeLinear(c,sr,zu); d = DequantizeLinear(q,sr,zu); "
                              "g = MatMul(d,v); e = Add(d,a); y = QuantizeLinear(e,sy,zu)",
      "y,g", "MatMul MatMul Add" },
    { "x:5,40,uint8 r:5,33", SCALES "w:33,40,int8 +sw:33 b:1,33",
      UNIT_INPUT UNIT_WEIGHTS "g = Gemm(a,v,b) transB=1 alpha=0.01 beta=-2.0; e = Add(g,r); y = Relu(e)", "y",
      "Gemm" },
    { "x:1,6,7,7,uint8", SCALES "w:18,3,3,3,uint8 +sw:18 k:18,uint8 b:18,int32 s=40",
      "c = QLinearConv(x,sx,zu,w,sw,k,s,zu,b) group=2; y = Clip(c,zv)", "y", "layout QLinearConv layout" },
    { "x:2,7,50,int8", SCALES "w:50,19,int8 sw=0.03", "y = QLinearMatMul(x,sx,zs,w,sw,z0,sy,zu)", "y",
      "QLinearMatMul" },
    { "x:3,50,uint8", SCALES "w:50,19,uint8 b:19,int32 +sw:19 s=900",
      "m = MatMulInteger(x,w,zu,zv); n = Add(m,b); d = DequantizeLinear(n,sw); y = QuantizeLinear(d,s,zu)",
      "y", "MatMulInteger" },
    /* As ONNX Runtime's dynamic quantizer leaves them. */
    { "x:2,50,96 r:2,50,133", "w:96,133,int8 k:133 f=0.002 b:133",
      "q, s, z = DynamicQuantizeLinear(x); sw = Mul(k,f); t = Mul(s,sw); m = MatMulInteger(q,w,z,z0); "
      "c = Cast(m) to=1; d = Mul(c,t); e = Add(b,d); g = Add(e,r); y = Gelu(g)",
      "y", "DynamicQuantizeLinear Mul MatMulInteger" },
    { "x:1,4,6,6", "w:9,4,3,3,uint8 sw=0.002 b:9,1,1",
      "q, s, z = DynamicQuantizeLinear(x); t = Mul(s,sw); m = ConvInteger(q,w,z,zu) pads=[1,1,1,1]; "
      "c = Cast(m) to=1; d = Mul(c,t); y = Add(d,b)",
      "y", "DynamicQuantizeLinear Mul layout ConvInteger layout" },

    { "x:2,37,7,7,uint8", SCALES "s=0.00413",
      UNIT_INPUT "m = GlobalAveragePool(a); y = QuantizeLinear(m,s,zs)", "y", "layout GlobalAveragePool" },
    { "x:1,19,8,9,uint8", SCALES "s=0.01713",
      UNIT_INPUT "m = AveragePool(a) kernel_shape=[3,3] strides=[2,2] pads=[1,0,1,1] ceil_mode=1; "
                 "y = QuantizeLinear(m,s,zu)",
      "y", "layout AveragePool layout" },
    { "x:1,19,8,9,uint8", SCALES "s=0.01713",
      UNIT_INPUT "m = AveragePool(a) kernel_shape=[3,3] strides=[2,2] pads=[1,0,1,1] ceil_mode=1 "
                 "count_include_pad=1; y = QuantizeLinear(m,s,zu)",
      "y", "layout AveragePool layout" },
};

/* Weights that are dequantized for a float operator are packed as floats. */
static const net_case weights_only[] = {
    { "x:1,5,8,8", "w:7,5,3,3,int8 +sw:7 k:7,int8 b:7,int32 sb=0.01",
      "v = DequantizeLinear(w,sw,k) axis=0; e = DequantizeLinear(b,sb); y = Conv(x,v,e)", "y",
      "layout Conv layout" },
    { "x:4,21", "w:21,9,uint8 +sw:9 k:9,uint8 b:9,int8 sb=3",
      "v = DequantizeLinear(w,sw,k); m = MatMul(x,v); e = DequantizeLinear(b,sb,zs); y = Add(m,e)", "y",
      "MatMul" },
    { "x:4,21", "w:21,9,int4 +sw:3,9 k:3,9,int4",
      "v = DequantizeLinear(w,sw,k) axis=0 block_size=8; y = MatMul(x,v)", "y", "MatMul" },
    { "x:4,21", "w:9,21,uint4 +sw:9,2", "v = DequantizeLinear(w,sw) block_size=16; y = Gemm(x,v) transB=1",
      "y", "Gemm" },
    { "x:4,6", "w:6,6,int16 sw=0.001", "v = DequantizeLinear(w,sw); m = MatMul(x,v); y = MatMul(m,v)", "y",
      "MatMul MatMul" },
    { "x:4,6", "w:6,6,int8 sw=0.1", "v = DequantizeLinear(w,sw); y = MatMul(x,v); t = Gemm(v,x) transB=1",
      "y,t", "DequantizeLinear MatMul Gemm" },
    /* Scales along the depth can't be applied to integer sums. */
    { "x:4,21,uint8", SCALES "w:21,9,int8 +sw:21", UNIT_INPUT UNIT_WEIGHTS "y = MatMul(a,v)", "y",
      "DequantizeLinear MatMul" },
};

/* For small weights with a few large ones, which some processors multiply in two parts. */
static const net_case mostly_small[] = {
    { "x:13,1001,uint8", "w:1001,45,int8", "y = MatMulInteger(x,w,zu)", "y", "MatMulInteger" },
    { "x:1,702,int8", "w:702,70,uint8 z:70,uint8", "y = MatMulInteger(x,w,zs,z)", "y", "MatMulInteger" },
    { "x:2,37,6,7,uint8", "w:35,37,3,3,int8", "y = ConvInteger(x,w,zu) pads=[1,1,1,1]", "y",
      "layout ConvInteger layout" },
    { "x:1,90,7,8,int8", "w:38,45,3,2,uint8", "y = ConvInteger(x,w,zs,zv) group=2 dilations=[1,2]", "y",
      "layout ConvInteger layout" },
};

static void draw_integers(trial *t, const nt_view *view)
{
    for (size_t i = 0; view->dtype == NT_INT32 && i < view->count; i++)
        ((int32_t *)view->data)[i] = (int32_t)random_below(&t->random, 20001) - 10000;
    if (view->dtype == NT_INT32 || view->dtype == NT_FLOAT32 || view->dtype == NT_INT64)
        return;
    for (size_t i = 0; i < nt_dtype_bytes(view->dtype, view->count); i++)
        ((uint8_t *)view->data)[i] = (uint8_t)random_below(&t->random, UINT8_MAX + 1);
}

/* Nothing has read the constants yet, so they can still be filled in. */
static void draw_operands(trial *t, const net_case *net)
{
    for (size_t i = 0; i < t->n_inputs; i++)
        draw_integers(t, nt_tensor_view(t->inputs[i].tensor));
    char *state = NULL;
    char *items = (char *)text_of(t->f, "%s", net->constants);
    for (char *item = strtok_r(items, " ", &state); item; item = strtok_r(NULL, " ", &state)) {
        item[strcspn(item, ":=")] = '\0';
        nt_tensor *tensor = NULL;
        assert_ok(nt_workspace_get(t->f->ws, item + strspn(item, "+~"), &tensor));
        draw_integers(t, nt_tensor_view(tensor));
        nt_tensor_release(tensor);
    }
}

static void begin_case(trial *t, const net_case *net, int index)
{
    trial_begin(t, NT_FORMAT_ONNX, (trial_mode)(index % TRIAL_MODES), (uint64_t)index);
    add_weight(t->f, "zu", tensor_of(t->f, "uint8", &(uint8_t){ 131 }));
    add_weight(t->f, "zv", tensor_of(t->f, "uint8", &(uint8_t){ 100 }));
    add_weight(t->f, "zs", tensor_of(t->f, "int8", &(int8_t){ -5 }));
    add_weight(t->f, "z0", tensor_of(t->f, "int8", NULL));
    trial_build(t, net);
    draw_operands(t, net);
}

static void run_int8_case(const net_case *cases, int index, size_t ties)
{
    const net_case *net = &cases[index / TRIAL_MODES];
    trial t;
    begin_case(&t, net, index);
    t.ties = ties;
    trial_finish(&t, net);
}

START_TEST(exact_levels)
{
    run_int8_case(exact, _i, 0);
}
END_TEST

START_TEST(fused_units)
{
    run_int8_case(fused, _i, TIES);
}
END_TEST

START_TEST(dequantized_weights)
{
    run_int8_case(weights_only, _i, 0);
}
END_TEST

START_TEST(rare_large_weights_do_not_saturate)
{
    const net_case *net = &mostly_small[_i / TRIAL_MODES];
    trial t;
    begin_case(&t, net, _i);
    nt_tensor *tensor = NULL;
    assert_ok(nt_workspace_get(t.f->ws, "w", &tensor));
    const nt_view *weights = nt_tensor_view(tensor);
    int middle = weights->dtype == NT_UINT8 ? 128 : 0;
    int sign = _i % 2 ? 1 : -1;
    for (size_t i = 0; i < weights->count; i++) {
        int size = random_below(&t.random, 1000) == 0 ? INT8_MAX : 50 + (int)random_below(&t.random, 15);
        ((uint8_t *)weights->data)[i] = (uint8_t)(middle + sign * size);
    }
    nt_tensor_release(tensor);
    trial_finish(&t, net);
}
END_TEST

/* Two of these products are already too much for 16 bits. */
START_TEST(extreme_products_do_not_saturate)
{
    enum {
        DEPTH = 33000
    };
    static int8_t weights[DEPTH][2];
    for (size_t i = 0; i < DEPTH; i++)
        memcpy(weights[i], (int8_t[]){ INT8_MIN, INT8_MAX }, sizeof *weights);
    trial t;
    trial_begin(&t, NT_FORMAT_ONNX, FIXED_SIZES, 0);
    memset(trial_input(&t, "x", "1,33000,uint8"), UINT8_MAX, DEPTH);
    add_weight(t.f, "w", tensor_of(t.f, "33000,2,int8", weights));
    add_weight(t.f, "z", tensor_of(t.f, "2,int8", (int8_t[]){ INT8_MAX, INT8_MIN }));
    add_op(t.f, "y = MatMulInteger(x,w,,z)");
    add_outputs(t.f, "y");
    trial_compare(&t);
    ck_assert_str_eq(t.spy.steps, "MatMulInteger");
    fixture_end(t.f);
}
END_TEST

START_TEST(halves_round_to_even_and_infinities_saturate)
{
    trial t;
    trial_begin(&t, NT_FORMAT_ONNX, FIXED_SIZES, 0);
    float *x = trial_input(&t, "x", "603");
    for (int i = 0; i < 600; i++)
        x[i] = (float)(i - 300) / 8;
    memcpy(x + 600, (float[]){ INFINITY, -INFINITY, 3e38F }, 3 * sizeof *x);
    add_weight(t.f, "z", tensor_of(t.f, "uint8", &(uint8_t){ 131 }));
    trial_constants(&t, "s=0.25");
    add_op(t.f, "y = QuantizeLinear(x,s,z)");
    add_op(t.f, "q, scale, zero = DynamicQuantizeLinear(x)");
    add_outputs(t.f, "y,q,scale,zero");
    trial_compare(&t);
    fixture_end(t.f);
}
END_TEST

Suite *test_suite(void)
{
    TCase *tests = tcase_create("int8");
    tcase_add_loop_test(tests, exact_levels, 0, CASE_RUNS(exact));
    tcase_add_loop_test(tests, fused_units, 0, CASE_RUNS(fused));
    tcase_add_loop_test(tests, dequantized_weights, 0, CASE_RUNS(weights_only));
    tcase_add_loop_test(tests, rare_large_weights_do_not_saturate, 0, CASE_RUNS(mostly_small));
    tcase_add_test(tests, extreme_products_do_not_saturate);
    tcase_add_test(tests, halves_round_to_even_and_infinities_saturate);
    Suite *suite = suite_create("cpu");
    suite_add_tcase(suite, tests);
    return suite;
}
