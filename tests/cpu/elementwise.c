/* Elementwise steps, and those that work along rows. */
#include <float.h>

#include "tests/cpu/trial.h"

static const net_case arithmetic[] = {
    { "a:301,167 b:301,167", "", "y = Add(a,b)", "y", "Add" },
    { "a:3,1,37 b:5,1", "", "y = Sub(a,b)", "y", "Sub" },
    { "a:41,9,131", "+b:131", "y = Div(a,b)", "y", "Div" },
    { "a:19", "two=2", "y = Sub(two,a)", "y", "Sub" },
    { "a: b:", "", "y = Mul(a,b)", "y", "Mul" },
    { "a:2,0,3 b:3", "", "y = Mul(a,b)", "y", "" },
    { "a:1 b:7,1 c:3,1,11 d:11", "", "s = Sum(a,b,c,d); y = Relu(s)", "y", "Sum" },
    { "x:9,11", "", "a = Tanh(x); b = Exp(x); s = Sum(a,b,a); y = Tanh(s)", "y", "Tanh" },
    { "x:9,11 r:11", "", "a = Tanh(r); s = Mul(a,x); y = Tanh(s)", "y", "Tanh Mul" },
    { "a:4,int16 b:4,int16", "", "y = Add(a,b)", "y", "reference:Add" },
    { "x:3,21,17,31", "g:21 h:21 m:21 +v:21 k:21,1,1",
      "n = BatchNormalization(x,g,h,m,v); p = Mul(n,k); y = Relu(p)", "y", "BatchNormalization" },
    { "x:7,21", "g:21 h:21 m:21 +v:21", "y = BatchNormalization(x,g,h,m,v)", "y", "BatchNormalization" },
    { "x:2,5,3,5", "k:5,1,1 c:5,1,1", "p = Mul(x,k); y = Add(p,c)", "y", "Mul" },
    { "x:2,5,3,5", "k:5 c:5", "p = Mul(x,k); y = Add(p,c)", "y", "Mul" },
};

#define GELU_START "d = Div(x,root); e = Erf(d); p = Add(e,one); g = Mul(x,p); "

static const net_case functions[] = {
    { "x:50001", "", "y = Relu(x)", "y", "Relu" },
    { "x:37", "low=-0.5 high=0.25", "y = Clip(x,low,high); z = Clip(x,,high); w = Clip(x,high,low)", "y,z,w",
      "Clip Clip Clip" },
    { "x:37 low:", "", "y = Clip(x,low)", "y", "Clip" },
    { "x:37", "low=nan", "y = Clip(x,low)", "y", "Clip" },
    { "x:3,19", "two=2 three=3", "y = Pow(x,two); z = Pow(x,three)", "y,z", "Pow Pow" },
    { "x:3,19", "", "y = Sqrt(x)", "y", "Sqrt" },
    { "x:3,19", "", "y = Gelu(x); z = Gelu(x) approximate='tanh'", "y,z", "Gelu Gelu" },
    { "x:9,1001", "root=1.4142135 one=1 half=0.5", GELU_START "y = Mul(g,half)", "y", "Div" },
    { "x:3,19", "root=1.4142135 one=1 half=0.5", GELU_START "y = Mul(g,half)", "y,e", "Div Add" },
    { "x:3,19", "root=1.5 one=1 half=0.5", GELU_START "y = Mul(g,half)", "y", "Div" },
};

#define NORM_CONSTANTS "last=[-1] two=2 tiny=0.001 "
#define NORM_START                                                                                           \
    "m = ReduceMean(x,last); d = Sub(x,m); p = Pow(d,two); v = ReduceMean(p,last); e = Add(v,tiny);"         \
    "s = Sqrt(e); n = Div(d,s); "

static const net_case rows[] = {
    { "x:5,41,77", "", "y = Softmax(x)", "y", "Softmax" },
    { "x:9,3", "k=200", "m = Mul(x,k); y = Softmax(m)", "y", "Mul Softmax" },
    { "x:2,10,1,1", "", "y = Softmax(x) axis=1", "y", "Softmax" },
    { "x:2,10,3", "", "y = Softmax(x) axis=1", "y", "Softmax" },
    { "x:2,0", "", "y = Softmax(x)", "y", "" },
    { "x:7,3,5003", "last=[2]", "y = ReduceMean(x,last) keepdims=0", "y", "ReduceMean" },
    { "x:3,0", "last=[-1]", "y = ReduceMean(x,last)", "y", "ReduceMean" },
    { "x:3,5", "first=[0]", "y = ReduceMean(x,first)", "y", "ReduceMean" },
    { "x:3,50,101", "g:101 b:101", "y = LayerNormalization(x,g,b)", "y", "LayerNormalization" },
    { "x:3,5,7 g:5,7", "", "y = LayerNormalization(x,g) axis=1 epsilon=0.1", "y", "LayerNormalization" },
    { "x:3,5,7", "g:7", "y = LayerNormalization(x,g) axis=1", "y", "reference:LayerNormalization" },
    { "x:3,7", "g:7", "y, m = LayerNormalization(x,g)", "y,m", "reference:LayerNormalization" },
    { "x:2,9,43", NORM_CONSTANTS "g:43 b:43", NORM_START "a = Mul(n,g); y = Add(a,b)", "y", "ReduceMean" },
    { "x:2,9,43", NORM_CONSTANTS "g:9,1", NORM_START "y = Mul(n,g)", "y", "ReduceMean Mul" },
    { "x:9,43", NORM_CONSTANTS, NORM_START "y = Relu(n)", "y,d", "ReduceMean Sub Pow Relu" },
};

START_TEST(broadcasts_and_affine_steps)
{
    run_case(arithmetic, _i);
}
END_TEST

START_TEST(functions_of_one_element)
{
    run_case(functions, _i);
}
END_TEST

START_TEST(steps_along_rows)
{
    run_case(rows, _i);
}
END_TEST

static double sigmoid(double x)
{
    return 1 / (1 + exp(-x));
}

static double softplus(double x)
{
    return x > 0 ? x + log1p(exp(-x)) : log1p(exp(x));
}

static double elu(double x)
{
    return x < 0 ? expm1(x) : x;
}

static const struct {
    const char *op;
    double (*exact)(double x);
} transcendentals[] = { { "Exp", exp }, { "Sigmoid", sigmoid },   { "Tanh", tanh }, { "Erf", erf },
                        { "Log", log }, { "Softplus", softplus }, { "Elu", elu } };

enum {
    SWEEP_POINTS = 40000
};

/* Both signs of the special values, and of magnitudes from 1e-8 to 150. */
static void fill_sweep(float *x)
{
    static const float special[] = { 0, INFINITY, NAN, FLT_MAX, FLT_MIN, 88.72F, 88.73F, 103.9F };
    const size_t n_special = sizeof special / sizeof *special;
    for (size_t i = 0; i < SWEEP_POINTS / 2; i++) {
        x[2 * i] = i < n_special ? special[i] : (float)(1e-8 * pow(1.5e10, 2.0 * (double)i / SWEEP_POINTS));
        x[2 * i + 1] = -x[2 * i];
    }
}

static void assert_precise(const char *op, const float *x, const float *y, double (*exact)(double x))
{
    for (size_t i = 0; i < SWEEP_POINTS; i++) {
        float expected = (float)exact(x[i]);
        bool is_saturated = fabsf(x[i]) > 120 && exact != log;
        double allowed = is_saturated ? 0 : 5 * FLT_EPSILON * fabsf(expected) + FLT_MIN;
        bool is_right = isnan(expected) ? isnan(y[i]) : y[i] == expected || fabsf(y[i] - expected) <= allowed;
        if (!is_right || isinf(y[i]) != isinf(expected))
            ck_abort_msg("%s(%.9g) is %.9g, not %.9g", op, x[i], y[i], expected);
    }
}

/* Element by element against the C library, which is stricter than a comparison with the largest output. */
START_TEST(vector_math_is_precise)
{
    trial t;
    trial_begin(&t, NT_FORMAT_ONNX, FIXED_SIZES, 0);
    float *x = trial_input(&t, "x", text_of(t.f, "%d", SWEEP_POINTS));
    fill_sweep(x);
    add_op(t.f, "y = %s(x)", transcendentals[_i].op);
    add_outputs(t.f, "y");
    static const char *const isas[] = { "auto", "baseline" };
    for (size_t i = 0; i < 2; i++) {
        set_option(t.f, "cpu.isa", isas[i]);
        transform(t.f);
        const float *y = nt_tensor_data(RUN(t.f, t.inputs[0].tensor)[0]);
        assert_precise(transcendentals[_i].op, x, y, transcendentals[_i].exact);
        ck_assert_str_eq(t.spy.steps, transcendentals[_i].op);
    }
    trial_compare(&t);
    fixture_end(t.f);
}
END_TEST

Suite *test_suite(void)
{
    TCase *tests = tcase_create("elementwise");
    tcase_add_loop_test(tests, broadcasts_and_affine_steps, 0, CASE_RUNS(arithmetic));
    tcase_add_loop_test(tests, functions_of_one_element, 0, CASE_RUNS(functions));
    tcase_add_loop_test(tests, steps_along_rows, 0, CASE_RUNS(rows));
    tcase_add_loop_test(tests, vector_math_is_precise, 0, sizeof transcendentals / sizeof *transcendentals);
    Suite *suite = suite_create("cpu");
    suite_add_tcase(suite, tests);
    return suite;
}
