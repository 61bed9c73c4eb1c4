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

#define NORM(channels) "g:" #channels " h:" #channels " m:" #channels " +v:" #channels " "
#define NORM_RELU(in) "n = BatchNormalization(" #in ",g,h,m,v); r = Relu(n);"
#define STAGED "layout staged layout"

static const net_case staged[] = {
    { "x:2,37,9,13", NORM(37) "~w:70,37,1,1 b:70", NORM_RELU(x) "a = Conv(r,w,b); y = Relu(a)", "y", STAGED },
    { "x:2,70,8,9 k:2,70,1,1 z:2,9,8,9", "~w:9,70,1,1", "p = Mul(k,x); a = Conv(p,w); y = Add(a,z)", "y",
      "layout " STAGED },
    /* The inner Concat goes only once both of its readers take the pieces. */
    { "x:2,3,5,6 z:2,0,5,6", NORM(6) "w:5,6,1,1 k:11,1,1 u:4,11,1,1",
      "c = Concat(x,z,x) axis=1;" NORM_RELU(
          c) "a = Conv(r,w); d = Concat(c,a) axis=1; s = Mul(d,k); y = Conv(s,u)",
      "y", "layout staged staged layout" },
    { "x:1,3,5,6", NORM(6) "w:5,6,1,1", "c = Concat(x,x) axis=1;" NORM_RELU(c) "y = Conv(r,w)", "c,y",
      "Concat " STAGED },
    { "x:2,19,15,29", NORM(19) "w:7,19,1,1 b:7",
      NORM_RELU(x) "a = Conv(r,w,b); y = AveragePool(a) kernel_shape=[2,3] strides=[2,3]", "y", STAGED },
    { "x:1,5,6,6", NORM(5) "w:7,5,1,1",
      NORM_RELU(x) "a = Conv(r,w); s = Relu(a); y = AveragePool(s) kernel_shape=[2,2] strides=[2,2]", "y",
      "layout staged AveragePool layout" },
    { "x:1,5,7,7", NORM(5) "w:7,5,1,1",
      NORM_RELU(x) "a = Conv(r,w); y = AveragePool(a) kernel_shape=[2,2] strides=[2,2] ceil_mode=1", "y",
      "layout staged AveragePool layout" },
    { "x:2,3,4,5 z:2,2,4,5", "", "a = Concat(x,z) axis=1; y = Concat(z,a) axis=1", "y", "Concat" },
};

#define SHUFFLE(in) "s = Reshape(" #in ",split); t = Transpose(s) perm=[0,2,1,3,4]; y = Reshape(t,joined)"
#define SHUFFLED(groups, members, channels)                                                                  \
    "split=[2," #groups "," #members ",3,5] joined=[2," #channels ",3,5] w:" #channels ",3,1,1"

static const net_case shuffles[] = {
    { "x:2,3,3,5", SHUFFLED(3, 19, 57), "a = Conv(x,w);" SHUFFLE(a), "y", "layout Conv Reshape layout" },
    { "x:2,3,3,5", SHUFFLED(4, 34, 136), "a = Conv(x,w);" SHUFFLE(a), "y", "layout Conv Reshape layout" },
    { "x:2,3,3,5", SHUFFLED(8, 5, 40), "a = Conv(x,w);" SHUFFLE(a), "y", "layout Conv Reshape layout" },
    { "x:2,3,3,5 z:2,17,3,5", SHUFFLED(2, 17, 34) " u:17,3,1,1",
      "a = Conv(x,u); c = Concat(z,a) axis=1;" SHUFFLE(c), "y", "layout Conv layout Reshape layout" },
    { "x:2,3,3,5 z:2,3,3,5", SHUFFLED(2, 3, 6), "c = Concat(z,x) axis=1;" SHUFFLE(c), "y", "Reshape" },
    { "x:2,2,3,5 z:2,4,3,5", SHUFFLED(2, 3, 6), "c = Concat(z,x) axis=1;" SHUFFLE(c), "y", "Concat Reshape" },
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
    { "x:2,3,4,5 k:1,3,1,1", "w:5,3,1,1", "p = Mul(x,k); y = Conv(p,w)", "y", NULL },
    { "x:2,3,4,5 k:2,1,1,1", "w:5,3,1,1", "p = Mul(x,k); y = Conv(p,w)", "y", NULL },
    { "x:2,3,4,5", NORM(3) "w:5,3,1,1", "c = Concat(x,x) axis=2;" NORM_RELU(c) "y = Conv(r,w)", "y", NULL },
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

START_TEST(convolutions_stage_their_input)
{
    run_case(staged, _i);
}
END_TEST

START_TEST(channel_shuffles)
{
    run_case(shuffles, _i);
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
    tcase_add_loop_test(tests, convolutions_stage_their_input, 0, CASE_RUNS(staged));
    tcase_add_loop_test(tests, channel_shuffles, 0, CASE_RUNS(shuffles));
    tcase_add_loop_test(tests, lookalikes_keep_their_meaning, 0, sizeof lookalikes / sizeof *lookalikes);
    Suite *suite = suite_create("cpu");
    suite_add_tcase(suite, tests);
    return suite;
}
