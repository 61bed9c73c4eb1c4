/* Convolutions and pools, and what is fused into them. */
#include "tests/cpu/trial.h"

#define CONV "layout Conv layout"
#define WINOGRAD "layout winograd layout"
#define SMALL_WINOGRAD "layout winograd_2x2 layout"
#define DEPTHWISE "layout depthwise layout"

static const net_case direct[] = {
    { "x:1,37,9,7", "w:83,37,1,1 b:83", "y = Conv(x,w,b)", "y", CONV },
    { "x:2,300,5,5", "w:70,300,1,1", "y = Conv(x,w) strides=[2,2]", "y", CONV },
    { "x:1,3,37,41", "w:64,3,7,7 b:64", "y = Conv(x,w,b) strides=[2,2] pads=[3,3,3,3]", "y", CONV },
    { "x:1,40,7,7", "w:35,40,3,3", "y = Conv(x,w) pads=[1,1,1,1]", "y", CONV },
    { "x:1,101,6,5", "w:17,101,3,3", "y = Conv(x,w) strides=[2,1] pads=[0,2,1,0]", "y", CONV },
    { "x:3,5,11,13", "w:9,5,3,2 b:9", "y = Conv(x,w,b) dilations=[2,3] pads=[2,1,2,3]", "y", CONV },
    { "x:2,12,9,9", "w:51,4,3,3 b:51", "y = Conv(x,w,b) group=3 pads=[1,1,1,1]", "y", CONV },
    { "x:1,68,14,14", "w:136,17,1,1", "y = Conv(x,w) group=4", "y", CONV },
    { "x:1,2,8,8", "w:12,1,3,3", "y = Conv(x,w) group=2", "y", CONV },
    { "x:1,4,10,7", "w:5,4,4,4", "y = Conv(x,w) auto_pad='SAME_LOWER' strides=[3,2]", "y", CONV },
    { "x:1,4,3,3", "w:5,4,1,1 b:5", "y = Conv(x,w,b) pads=[2,2,2,2]", "y", CONV },
    { "x:1,9,70,50", "w:3,9,1,7", "y = Conv(x,w) pads=[0,3,0,3]", "y", CONV },
    { "x:1,130,1,1", "w:200,130,1,1 b:200", "y = Conv(x,w,b)", "y", "Conv" },
    { "x:0,4,5,5", "w:6,4,3,3", "y = Conv(x,w)", "y", "" },
    { "x:1,4,0,5", "w:6,4,1,1 b:6", "y = Conv(x,w,b) pads=[1,1,1,1]", "y", "Conv layout" },
    { "x:1,4,9", "w:6,4,3", "y = Conv(x,w)", "y", "reference:Conv" },
    { "x:1,4,5,5 w:6,4,3,3", "", "y = Conv(x,w)", "y", "reference:Conv" },
};

static const net_case winograd[] = {
    { "x:1,16,12,12", "w:16,16,3,3", "y = Conv(x,w) pads=[1,1,1,1]", "y", WINOGRAD },
    { "x:2,19,13,10", "w:77,19,3,3 b:77", "y = Conv(x,w,b) pads=[1,1,1,1]", "y", WINOGRAD },
    { "x:1,17,29,31", "w:18,17,3,3", "y = Conv(x,w)", "y", WINOGRAD },
    { "x:1,16,10,11", "w:150,16,3,3", "y = Conv(x,w) pads=[3,0,0,2]", "y", WINOGRAD },
    { "x:1,270,11,11", "w:16,270,3,3", "y = Conv(x,w) auto_pad='SAME_UPPER'", "y", WINOGRAD },
    { "x:1,21,10,11 r:1,21,10,11", "w:21,21,3,3 b:21",
      "a = Conv(x,w,b) pads=[1,1,1,1]; s = Add(r,a); y = Relu(s)", "y", "layout " WINOGRAD },
    { "x:1,130,7,7", "w:131,130,3,3 b:131", "y = Conv(x,w,b) pads=[1,1,1,1]", "y", SMALL_WINOGRAD },
    { "x:3,70,2,11", "~w:67,70,3,3", "a = Conv(x,w) pads=[1,0,1,2]; y = Tanh(a)", "y", SMALL_WINOGRAD },
    { "x:1,260,6,6 r:1,260,6,6", "w:260,260,3,3", "a = Conv(x,w) pads=[1,1,1,1]; s = Add(r,a); y = Relu(s)",
      "y", "layout " SMALL_WINOGRAD },
};

static const net_case depthwise[] = {
    { "x:2,77,15,13", "w:77,1,3,3 b:77", "y = Conv(x,w,b) group=77 pads=[1,1,1,1]", "y", DEPTHWISE },
    { "x:1,32,12,12", "w:32,1,5,5", "y = Conv(x,w) group=32 strides=[2,2] pads=[1,2,2,1]", "y", DEPTHWISE },
    { "x:1,3,9,9", "w:3,1,3,2", "y = Conv(x,w) group=3 dilations=[3,2] pads=[7,1,3,4]", "y", DEPTHWISE },
    { "x:1,19,6,6", "w:19,1,3,3 k:19,1,1 low=0 high=0.5",
      "a = Conv(x,w) group=19 pads=[1,1,1,1]; m = Mul(a,k); s = Add(m,x); y = Clip(s,low,high)", "y",
      DEPTHWISE },
};

#define NORM "g:8 h:8 m:8 +v:8 "

static const net_case fused[] = {
    { "x:2,5,6,7", NORM "w:8,5,3,3 b:8 k:8,1,1 c:1,8,1,1 +d:8,1,1 e=0.25",
      "a = Conv(x,w,b); n = BatchNormalization(a,g,h,m,v) epsilon=0.01; p = Mul(k,n); q = Add(p,c);"
      "r = Div(q,d); s = Sub(r,e); y = Relu(s)",
      "y", CONV },
    /* The residual is made after the convolution that takes it, and then overwritten. */
    { "x:1,300,5,5", "w:24,300,1,1 u:24,300,1,1", "a = Conv(x,w); b = Conv(x,u); s = Sum(a,b); y = Relu(s)",
      "y", "layout Conv Conv layout" },
    /* A residual that is also the input, or is read later, may not be overwritten. */
    { "x:1,8,9,9", "w:8,8,1,1", "a = Conv(x,w); b = Conv(a,w); y = Add(a,b)", "y",
      "layout Conv Conv layout" },
    { "x:1,8,9,9", "w:8,8,1,1", "a = Conv(x,w); b = Conv(x,w); s = Add(b,a); y = Mul(s,a)", "y",
      "layout Conv Conv Mul layout" },
    /* Nor is an output, or a value with two readers, fused away. */
    { "x:1,5,4,4", NORM "w:8,5,1,1", "a = Conv(x,w); n = BatchNormalization(a,g,h,m,v); y = Relu(n)", "a,n,y",
      "layout Conv layout BatchNormalization layout Relu layout" },
    { "x:1,5,4,4", "w:8,5,1,1", "a = Conv(x,w); y = Add(a,a)", "y", "layout Conv Add layout" },
    /* These constants are not one for each channel, or are on the wrong side. */
    { "x:1,5,8,8", "w:8,5,1,1 k:8", "a = Conv(x,w); y = Mul(a,k)", "y", "layout Conv Mul layout" },
    { "x:1,5,8,8", "w:8,5,1,1 k:8,8", "a = Conv(x,w); y = Add(a,k)", "y", "layout Conv layout Add" },
    { "x:1,5,4,4", "w:8,5,1,1 k:1,1,1,1,1", "a = Conv(x,w); y = Add(a,k)", "y", "layout Conv layout Add" },
    { "x:1,5,4,4", "w:8,5,1,1 k:8,1,1", "a = Conv(x,w); y = Sub(k,a)", "y", "layout Conv Sub layout" },
    { "x:2,5,4,4 r:2,8,1,1", "w:8,5,1,1", "a = Conv(x,w); y = Add(a,r)", "y", "layout Conv Add layout" },
    { "x:1,5,4,4", "w:8,5,1,1 zero=0", "a = Conv(x,w); y = Div(a,zero)", "y", "layout Conv Div layout" },
    /* Nothing moves across a clamp or a residual. */
    { "x:1,5,4,4", NORM "w:8,5,1,1",
      "a = Conv(x,w); r = Relu(a); n = BatchNormalization(r,g,h,m,v); y = Relu(n)", "y",
      "layout Conv BatchNormalization layout" },
    { "x:1,8,4,4", "w:8,8,1,1 k:8,1,1", "a = Conv(x,w); s = Add(a,x); y = Mul(s,k)", "y",
      "layout Conv Mul layout" },
};

#define MAX_POOL "layout MaxPool layout"
#define AVERAGE_POOL "layout AveragePool layout"

static const net_case pools[] = {
    { "x:2,75,23,19", "", "y = MaxPool(x) kernel_shape=[3,3] strides=[2,2] pads=[1,1,1,1]", "y", MAX_POOL },
    { "x:1,5,8,9", "", "y = MaxPool(x) kernel_shape=[3,2] strides=[2,2] ceil_mode=1", "y", MAX_POOL },
    { "x:1,9,8,9", "", "y = MaxPool(x) kernel_shape=[2,3] dilations=[3,2] pads=[5,0,1,2]", "y", MAX_POOL },
    { "x:1,3,6,6", "", "y, i = MaxPool(x) kernel_shape=[2,2]", "y", MAX_POOL },
    { "x:1,3,6,6", "", "y, i = MaxPool(x) kernel_shape=[2,2]", "y,i", "reference:MaxPool" },
    { "x:2,75,13,11", "", "y = AveragePool(x) kernel_shape=[3,3] pads=[1,1,1,1]", "y", AVERAGE_POOL },
    { "x:1,6,8,8", "",
      "y = AveragePool(x) kernel_shape=[3,3] strides=[2,2] pads=[1,0,1,0] ceil_mode=1 count_include_pad=1",
      "y", AVERAGE_POOL },
    { "x:1,6,7,8", "", "y = AveragePool(x) kernel_shape=[2,3] strides=[2,2] auto_pad='SAME_UPPER'", "y",
      AVERAGE_POOL },
    { "x:3,70,31,17", "", "y = GlobalAveragePool(x)", "y", "GlobalAveragePool" },
    { "x:1,3,0,4", "", "y = GlobalAveragePool(x)", "y", "GlobalAveragePool" },
    { "x:2,37,13,9", "", "y = LRN(x) size=5 alpha=2.0", "y", "layout LRN layout" },
    { "x:1,3,4,5", "", "y = LRN(x) size=4 alpha=1.5 beta=0.6 bias=2.0", "y", "layout LRN layout" },
};

START_TEST(direct_convolutions)
{
    run_case(direct, _i);
}
END_TEST

START_TEST(winograd_convolutions)
{
    run_case(winograd, _i);
}
END_TEST

START_TEST(depthwise_convolutions)
{
    run_case(depthwise, _i);
}
END_TEST

START_TEST(fusion_into_convolutions)
{
    run_case(fused, _i);
}
END_TEST

START_TEST(pools_and_lrn)
{
    run_case(pools, _i);
}
END_TEST

Suite *test_suite(void)
{
    TCase *tests = tcase_create("conv");
    tcase_add_loop_test(tests, direct_convolutions, 0, CASE_RUNS(direct));
    tcase_add_loop_test(tests, winograd_convolutions, 0, CASE_RUNS(winograd));
    tcase_add_loop_test(tests, depthwise_convolutions, 0, CASE_RUNS(depthwise));
    tcase_add_loop_test(tests, fusion_into_convolutions, 0, CASE_RUNS(fused));
    tcase_add_loop_test(tests, pools_and_lrn, 0, CASE_RUNS(pools));
    Suite *suite = suite_create("cpu");
    suite_add_tcase(suite, tests);
    return suite;
}
