/* The activations that layers take, in the forms that exporters write. */
#include "tests/cpu/trial.h"

#define IMAGE "x:1,30,5,7"
#define WEIGHTS "w:21,30,1,1 b:21 zero=0 three=3 five=5 six=6 sixth=0.16666667 half=0.5 one=1 root=1.4142135"
#define LAYER "a = Conv(x,w,b);"
#define CLIPPED LAYER "s = Add(a,three); c = Clip(s,zero,six);"
#define CONV "layout Conv layout"

static const net_case taken[] = {
    { IMAGE, WEIGHTS, LAYER "y = LeakyRelu(a) alpha=0.2", "y", CONV },
    { IMAGE, WEIGHTS, LAYER "y = HardSigmoid(a) alpha=0.3 beta=0.4", "y", CONV },
    { IMAGE, WEIGHTS, LAYER "y = HardSwish(a)", "y", CONV },
    { IMAGE, WEIGHTS, LAYER "r = Relu(a); y = Tanh(r)", "y", CONV },
    { IMAGE, WEIGHTS, LAYER "y = Sigmoid(a)", "y", CONV },
    { IMAGE, WEIGHTS, LAYER "s = Sigmoid(a); y = Mul(a,s)", "y", CONV },
    { IMAGE, WEIGHTS, LAYER "s = HardSigmoid(a); y = Mul(s,a)", "y", CONV },
    { IMAGE, WEIGHTS, CLIPPED "m = Mul(a,c); y = Div(m,six)", "y", CONV },
    { IMAGE, WEIGHTS, CLIPPED "m = Mul(sixth,c); y = Mul(m,a)", "y", CONV },
    { IMAGE, WEIGHTS, LAYER "d = Div(a,root); e = Erf(d); s = Add(e,one); m = Mul(a,s); y = Mul(m,half)", "y",
      CONV },
    { "x:1,17,15,16", "~w:19,17,3,3", "a = Conv(x,w) pads=[1,1,1,1]; s = Sigmoid(a); y = Mul(a,s)", "y",
      "layout winograd layout" },
    { "x:1,19,9,9", "w:19,1,3,3", "a = Conv(x,w) group=19; y = HardSwish(a)", "y",
      "layout depthwise layout" },
    { "x:7,300 r:7,70", "~w:300,70", "a = MatMul(x,w); s = Add(a,r); y = Gelu(s) approximate='tanh'", "y",
      "MatMul" },
};

/* Each is nearly an activation, or has a value inside it that is needed elsewhere. */
static const net_case left[] = {
    { IMAGE, WEIGHTS, LAYER "s = Sigmoid(a); y = Mul(a,s)", "a,y", NULL },
    { IMAGE, WEIGHTS, LAYER "s = Sigmoid(a); y = Mul(a,s)", "s,y", NULL },
    { IMAGE, WEIGHTS, LAYER "s = Tanh(a); y = Mul(a,s)", "y", NULL },
    { IMAGE, WEIGHTS, LAYER "s = Sigmoid(a); y = Mul(s,half)", "a,y", NULL },
    { IMAGE, WEIGHTS, CLIPPED "m = Mul(a,c); y = Div(m,five)", "y", NULL },
    { IMAGE, WEIGHTS, CLIPPED "y = Mul(a,c)", "y", NULL },
    { IMAGE, WEIGHTS, LAYER "s = Add(a,one); c = Clip(s,zero,six); m = Mul(a,c); y = Div(m,six)", "y", NULL },
    { IMAGE, WEIGHTS, LAYER "y = Gelu(a)", "a,y", NULL },
};

START_TEST(layers_take_activations)
{
    run_case(taken, _i);
}
END_TEST

START_TEST(other_arithmetic_keeps_its_meaning)
{
    trial t;
    trial_begin(&t, NT_FORMAT_ONNX, FIXED_SIZES, (uint64_t)_i);
    trial_build(&t, &left[_i]);
    trial_compare(&t);
    fixture_end(t.f);
}
END_TEST

Suite *test_suite(void)
{
    TCase *tests = tcase_create("activations");
    tcase_add_loop_test(tests, layers_take_activations, 0, CASE_RUNS(taken));
    tcase_add_loop_test(tests, other_arithmetic_keeps_its_meaning, 0, sizeof left / sizeof *left);
    Suite *suite = suite_create("cpu");
    suite_add_tcase(suite, tests);
    return suite;
}
