/* The layers around attention: normalizations, GELUs, softmaxes, and products of every shape. */
#include "tests/cpu/trial.h"

#define NORM_CONSTANTS "last=[-1] first=[0] one=1 two=2 three=3 tiny=0.001 g:77 b:77"
#define ROOT(square, axes) "p = " square "; v = ReduceMean(p," axes "); e = Add(v,tiny); s = Sqrt(e); "
#define CENTRED "m = ReduceMean(x,last); d = Sub(x,m); "

static const net_case norms[] = {
    { "x:3,7,77", NORM_CONSTANTS, "y = RMSNormalization(x,g)", "y", "Mul" },
    { "x:301,77", NORM_CONSTANTS, ROOT("Pow(x,two)", "last") "r = Reciprocal(s); n = Mul(x,r); y = Mul(g,n)",
      "y", "Pow" },
    { "x:9,77", NORM_CONSTANTS,
      ROOT("Pow(x,two)", "last") "r = Div(one,s); n = Mul(r,x); c = Cast(n) to=1; y = Mul(g,c)", "y", "Pow" },
    { "x:9,77", NORM_CONSTANTS,
      CENTRED ROOT("Mul(d,d)", "last") "r = Reciprocal(s); n = Mul(d,r); y = Add(n,b)", "y", "ReduceMean" },
    { "x:5,9001", "g:9001", "y = LayerNormalization(x,g)", "y", "LayerNormalization" },
};

/* Each is one detail away from a normalization. */
static const net_case near_norms[] = {
    { "x:9,77", NORM_CONSTANTS, ROOT("Pow(x,two)", "first") "y = Div(x,s)", "y", NULL },
    { "x:9,77", NORM_CONSTANTS, ROOT("Pow(x,three)", "last") "y = Div(x,s)", "y", NULL },
    { "x:9,77", NORM_CONSTANTS, ROOT("Mul(x,g)", "last") "y = Div(x,s)", "y", NULL },
    { "x:9,77", NORM_CONSTANTS, ROOT("Mul(x,x)", "last") "y = Div(s,x)", "y", NULL },
    { "x:9,77", NORM_CONSTANTS, ROOT("Mul(x,x)", "last") "r = Div(two,s); y = Mul(x,r)", "y", NULL },
    { "x:9,77", NORM_CONSTANTS, ROOT("Mul(x,x)", "last") "r = Reciprocal(s); y = Mul(g,r)", "y", NULL },
    { "x:9,77", NORM_CONSTANTS, CENTRED ROOT("Mul(d,d)", "last") "y = Div(x,s)", "y,d", NULL },
};

#define GELU_CONSTANTS                                                                                       \
    "~w:21,37 c:37 flat=[-1,21] back=[3,5,37] half=0.5 one=1 three=3 inverse=0.70710678 root=1.4142135 "     \
    "cubic=0.044715 slope=0.7978846"
#define LAYER "f = Reshape(i,flat); g = Gemm(f,w,c); x = Reshape(g,back); "
#define TANH_GATE "t = Tanh(u); p = Add(t,one); h = Mul(x,half); y = Mul(h,p)"

/* GPT-2 has a Reshape after each product. */
static const net_case layers[] = {
    { "i:3,5,21 r:3,5,37", GELU_CONSTANTS, LAYER "a = Add(x,c); y = Add(r,a)", "y", "Gemm" },
    { "i:3,5,21", GELU_CONSTANTS,
      LAYER "d = Mul(inverse,x); e = Erf(d); p = Add(one,e); h = Mul(p,half); y = Mul(x,h)", "y", "Gemm" },
    { "i:3,5,21", GELU_CONSTANTS,
      LAYER "h = Mul(half,x); d = Div(x,root); e = Erf(d); p = Add(e,one); y = Mul(h,p)", "y", "Gemm" },
    { "i:3,5,21", GELU_CONSTANTS,
      LAYER "k = Pow(x,three); l = Mul(k,cubic); s = Add(x,l); u = Mul(s,slope); " TANH_GATE, "y", "Gemm" },
    { "i:3,5,21", GELU_CONSTANTS,
      LAYER "a = Mul(x,slope); k = Mul(cubic,x); l = Mul(k,x); s = Add(one,l); u = Mul(a,s); " TANH_GATE, "y",
      "Gemm" },
};

static const net_case near_layers[] = {
    { "i:3,5,21", GELU_CONSTANTS,
      LAYER "k = Mul(x,x); l = Mul(k,cubic); s = Add(x,l); u = Mul(s,slope); " TANH_GATE, "y", NULL },
    { "i:3,5,21", GELU_CONSTANTS, LAYER "u = Div(x,root); " TANH_GATE, "y", NULL },
    { "i:3,5,21", GELU_CONSTANTS, LAYER "d = Div(x,root); e = Erf(d); p = Add(e,one); y = Mul(x,p)", "y",
      NULL },
    { "i:3,5,21", GELU_CONSTANTS,
      LAYER "d = Div(root,x); e = Erf(d); p = Add(e,one); h = Mul(x,p); y = Mul(h,half)", "y", NULL },
    { "i:15,21", "w:21,37 c:15 turned=[37,15]", "g = MatMul(i,w); x = Reshape(g,turned); y = Add(x,c)", "y",
      NULL },
};

static const net_case softmaxes[] = {
    { "x:3,21,11,17", "", "y = Softmax(x) axis=1; z = LogSoftmax(x) axis=2", "y,z", "Softmax LogSoftmax" },
    { "x:601,70", "", "y = Softmax(x) axis=0", "y", "Softmax" },
    { "x:3,9001", "", "y = Softmax(x); z = LogSoftmax(x)", "y,z", "Softmax LogSoftmax" },
    { "x:7,5,3", "k=200", "m = Mul(x,k); l = LogSoftmax(m) axis=1; y = LogSoftmax(l)", "y",
      "Mul LogSoftmax LogSoftmax" },
};

static const net_case products[] = {
    { "a:37 b:2,3,37,21", "", "y = MatMul(a,b)", "y", "MatMul" },
    { "a:2,3,21,37 b:37", "", "y = MatMul(a,b)", "y", "MatMul" },
    { "a:37 b:37", "", "y = MatMul(a,b)", "y", "MatMul" },
    { "a:19,251 b:19,270 c:251,270", "", "y = Gemm(a,b,c) transA=1 alpha=0.5 beta=2.0", "y", "Gemm" },
    { "a:19,5 b:7,19 c:", "", "y = Gemm(a,b,c) transA=1 transB=1", "y", "Gemm" },
    { "a:5,19 b:19,7 c:7", "", "y = Gemm(a,b,c) beta=0.5", "y", "Gemm" },
    { "a:0,5 b:0,7 c:5,1", "", "y = Gemm(a,b,c) transA=1", "y", "Gemm" },
};

/* For nets where only the answer matters. */
static void compare_case(const net_case *cases, int index)
{
    trial t;
    trial_begin(&t, NT_FORMAT_ONNX, FIXED_SIZES, (uint64_t)index);
    trial_build(&t, &cases[index]);
    trial_compare(&t);
    fixture_end(t.f);
}

START_TEST(normalizations_are_one_step)
{
    run_case(norms, _i);
}
END_TEST

START_TEST(lookalikes_of_normalizations_keep_their_meaning)
{
    compare_case(near_norms, _i);
}
END_TEST

START_TEST(layers_fuse_through_a_reshape)
{
    run_case(layers, _i);
}
END_TEST

START_TEST(lookalikes_of_layers_keep_their_meaning)
{
    compare_case(near_layers, _i);
}
END_TEST

START_TEST(softmaxes_take_any_axis)
{
    run_case(softmaxes, _i);
}
END_TEST

START_TEST(products_take_any_shape)
{
    run_case(products, _i);
}
END_TEST

Suite *test_suite(void)
{
    TCase *tests = tcase_create("transformer");
    tcase_add_loop_test(tests, normalizations_are_one_step, 0, CASE_RUNS(norms));
    tcase_add_loop_test(tests, lookalikes_of_normalizations_keep_their_meaning, 0,
                        CASE_RUNS(near_norms) / TRIAL_MODES);
    tcase_add_loop_test(tests, layers_fuse_through_a_reshape, 0, CASE_RUNS(layers));
    tcase_add_loop_test(tests, lookalikes_of_layers_keep_their_meaning, 0,
                        CASE_RUNS(near_layers) / TRIAL_MODES);
    tcase_add_loop_test(tests, softmaxes_take_any_axis, 0, CASE_RUNS(softmaxes));
    tcase_add_loop_test(tests, products_take_any_shape, 0, CASE_RUNS(products));
    Suite *suite = suite_create("cpu");
    suite_add_tcase(suite, tests);
    return suite;
}
