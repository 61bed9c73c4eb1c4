/* The steps of image models that are made of many small layers. */
#include "tests/cpu/trial.h"

#define DEPTHWISE "layout depthwise layout"
#define BOTTLENECK "layout bottleneck layout"

/* Widths that end in each kind of tile, and channels that end in a part of a vector. */
static const net_case depthwise[] = {
    { "x:1,35,6,7", "w:35,1,3,3", "y = Conv(x,w) group=35 pads=[1,1,1,1]", "y", DEPTHWISE },
    { "x:1,16,2,5", "w:16,1,3,3 b:16", "y = Conv(x,w,b) group=16 pads=[1,1,1,1]", "y", DEPTHWISE },
    { "x:2,17,11,30", "w:17,1,3,3", "y = Conv(x,w) group=17 strides=[2,2] pads=[0,0,1,1]", "y", DEPTHWISE },
    { "x:1,21,9,23", "w:21,1,3,3", "y = Conv(x,w) group=21 strides=[3,2] pads=[4,1,4,1]", "y", DEPTHWISE },
    { "x:1,18,7,8", "w:18,1,5,5 b:18", "y = Conv(x,w,b) group=18 pads=[2,2,2,2]", "y", DEPTHWISE },
    { "x:1,18,7,27", "w:18,1,2,5", "y = Conv(x,w) group=18 strides=[1,2] pads=[0,2,0,2]", "y", DEPTHWISE },
    { "x:1,17,8,9", "w:17,1,7,7", "y = Conv(x,w) group=17 pads=[3,3,3,3]", "y", DEPTHWISE },
    { "x:1,17,5,9", "w:17,1,3,3", "y = Conv(x,w) group=17 pads=[0,2,0,3]", "y", DEPTHWISE },
    { "x:1,19,3,3", "w:19,1,5,5 b:19", "y = Conv(x,w,b) group=19 pads=[2,2,2,2]", "y", DEPTHWISE },
    { "x:2,7,8,9", "w:21,1,3,3 b:21", "y = Conv(x,w,b) group=7 pads=[1,1,1,1]", "y", DEPTHWISE },
};

#define BLOCK(channels, window)                                                                              \
    "a = Conv(x,e,b); r = Relu(a); d = Conv(r,w,b) group=" #channels " " window "; s = Sigmoid(d);"          \
    "m = Mul(d,s);"

static const net_case bottlenecks[] = {
    { "x:2,5,9,11", "e:37,5,1,1 w:37,1,3,3 b:37 ~p:5,37,1,1",
      BLOCK(37, "pads=[1,1,1,1]") "c = Conv(m,p); y = Add(c,x)", "y", BOTTLENECK },
    /* These go round their rings, and the second skips lines. */
    { "x:1,2,23,70", "e:65,2,1,1 w:65,1,3,3 b:65 p:3,65,1,1",
      BLOCK(65, "strides=[2,2] pads=[1,1,1,1]") "y = Conv(m,p)", "y", BOTTLENECK },
    { "x:1,2,23,70", "e:65,2,1,1 w:65,1,2,3 b:65", BLOCK(65, "strides=[5,4] dilations=[2,1] pads=[4,0,5,0]"),
      "m", BOTTLENECK },
    /* Large weights are divided by channels. */
    { "x:2,130,5,7", "~e:133,130,1,1 w:133,1,5,5 b:133 ~p:3,133,1,1",
      BLOCK(133, "pads=[2,2,2,2]") "y = Conv(m,p)", "y", "layout bottleneck Conv layout" },
    { "x:2,19,9,8", "w:19,1,3,3 p:7,19,1,1 c:7", "d = Conv(x,w) group=19; a = Conv(d,p,c); y = Relu(a)", "y",
      BOTTLENECK },
    { "x:1,19,6,8", "e:19,19,1,1 w:19,1,3,3",
      "a = Conv(x,e); d = Conv(a,w) group=19 pads=[1,1,1,1]; y = Add(d,x)", "y", BOTTLENECK },
    { "x:1,3,0,4", "e:5,3,1,1 w:5,1,1,1 b:5", BLOCK(5, "pads=[1,1,1,1]"), "m", "bottleneck layout" },
    /* A value between them is needed, or the 1x1 convolution has a window of its own. */
    { "x:1,5,6,6", "e:9,5,1,1 w:9,1,3,3 b:9", BLOCK(9, ""), "r,m", "layout Conv layout depthwise layout" },
    { "x:1,5,6,6", "e:9,5,1,1 w:9,1,3,3 p:4,9,1,1",
      "a = Conv(x,e) pads=[1,1,1,1]; d = Conv(a,w) group=9; y = Conv(d,p) strides=[2,2]", "y",
      "layout Conv depthwise Conv layout" },
};

#define PADS "pads=[0,0,0,1,0,0,2,1] zero=0 "

static const net_case padded[] = {
    { "x:2,3,9,8", PADS "w:5,3,3,3", "p = Pad(x,pads); y = Conv(p,w) strides=[2,2] pads=[1,0,0,1]", "y",
      "layout Conv layout" },
    { "x:1,16,12,12", PADS "w:16,16,3,3", "p = Pad(x,pads,zero); y = Conv(p,w)", "y",
      "layout winograd layout" },
    { "x:1,4,9,12", PADS "e:17,4,1,1 w:17,1,3,3 b:17",
      "a = Conv(x,e,b); p = Pad(a,pads); y = Conv(p,w) group=17 auto_pad='SAME_UPPER' strides=[2,2]", "y",
      BOTTLENECK },
    { "x:1,5,7,8", PADS, "p = Pad(x,pads); y = AveragePool(p) kernel_shape=[3,3] strides=[2,2] ceil_mode=1",
      "y", "layout AveragePool layout" },
};

static const net_case means[] = {
    { "x:2,3,9,7", "w:77,3,1,1 axes=[-1,-2]", "a = Conv(x,w); y = ReduceMean(a,axes)", "y",
      "layout Conv ReduceMean" },
    { "x:2,3,9,7", "w:19,3,1,1 axes=[2,3]", "a = Conv(x,w); y = ReduceMean(a,axes) keepdims=0", "y",
      "layout Conv ReduceMean" },
    { "x:2,3,9,7", "axes=[2,3]", "y = ReduceMean(x,axes)", "y", "ReduceMean" },
};

/* Which steps run these is not the point: they must not be taken for the cases above. */
static const net_case lookalikes[] = {
    { "x:1,3,7,8", PADS "w:5,3,3,3 one=1", "p = Pad(x,pads,one); y = Conv(p,w)", "y", NULL },
    { "x:1,3,7,8", PADS "w:5,3,3,3", "p = Pad(x,pads) mode='edge'; y = Conv(p,w)", "y", NULL },
    { "x:1,3,7,8", PADS "w:5,3,3,3", "p = Pad(x,pads); y = Conv(p,w)", "p,y", NULL },
    { "x:1,3,7,8", "pads=[0,1,1,1,0,0,1,1] w:5,4,3,3", "p = Pad(x,pads); y = Conv(p,w)", "y", NULL },
    { "x:1,3,7,8", "pads=[0,0,-1,1,0,0,1,1] w:5,3,3,3", "p = Pad(x,pads); y = Conv(p,w)", "y", NULL },
    { "x:1,3,7,8", PADS, "p = Pad(x,pads); y = MaxPool(p) kernel_shape=[2,2]", "y", NULL },
    { "x:1,3,7,8", PADS, "p = Pad(x,pads); y = AveragePool(p) kernel_shape=[3,3] pads=[1,1,1,1]", "y", NULL },
    { "x:2,3,9,7", "w:5,3,1,1 axes=[1,3]", "a = Conv(x,w); y = ReduceMean(a,axes)", "y", NULL },
};

START_TEST(depthwise_tiles)
{
    run_case(depthwise, _i);
}
END_TEST

START_TEST(depthwise_with_its_neighbours)
{
    run_case(bottlenecks, _i);
}
END_TEST

START_TEST(pads_become_padding)
{
    run_case(padded, _i);
}
END_TEST

START_TEST(means_of_images)
{
    run_case(means, _i);
}
END_TEST

START_TEST(lookalikes_keep_their_meaning)
{
    trial t;
    trial_begin(&t, NT_FORMAT_ONNX, FIXED_SIZES, (uint64_t)_i);
    trial_build(&t, &lookalikes[_i]);
    trial_compare(&t);
    fixture_end(t.f);
}
END_TEST

Suite *test_suite(void)
{
    TCase *tests = tcase_create("images");
    tcase_add_loop_test(tests, depthwise_tiles, 0, CASE_RUNS(depthwise));
    tcase_add_loop_test(tests, depthwise_with_its_neighbours, 0, CASE_RUNS(bottlenecks));
    tcase_add_loop_test(tests, pads_become_padding, 0, CASE_RUNS(padded));
    tcase_add_loop_test(tests, means_of_images, 0, CASE_RUNS(means));
    tcase_add_loop_test(tests, lookalikes_keep_their_meaning, 0, sizeof lookalikes / sizeof *lookalikes);
    Suite *suite = suite_create("cpu");
    suite_add_tcase(suite, tests);
    return suite;
}
