/* Steps that move, pick and reduce elements, and values that come with the plan. */
#include "tests/cpu/trial.h"

/* Makes `c` channels-last. */
#define CONV "c = Conv(x,w);"

static const net_case copies[] = {
    { "x:70,50,33", "s=[3,-40] e=[66,99] a=[0,-2]", "y = Slice(x,s,e,a)", "y", "Slice" },
    { "x:7,5,33", "s=[-1,1,99] e=[-99,2,0] a=[0,1,2] k=[-2,9000,-3]", "y = Slice(x,s,e,a,k)", "y", "Slice" },
    { "x:7,9", "s=[1] e=[6] a=[1] k=[2]", "h = Cast(x) to=10; y = Slice(h,s,e,a,k)", "y",
      "reference:Cast Slice" },
    { "x:7,5", "s=[0] e=[7]", "a = Relu(x); y = Slice(a,s,e)", "y", "Relu" },
    { "x:7,5", "s=[4] e=[2]", "y = Slice(x,s,e)", "y", "" },
    { "x:2,5,8,7", "w:9,5,1,1 s=[1,1] e=[99,99] a=[2,3] k=[2,2]", CONV "y = Slice(c,s,e,a,k)", "y",
      "layout Conv Slice layout" },
    { "x:90,50,21", "n=[0,7,14]", "a, b, c = Split(x,n) axis=2", "a,b,c", "Split" },
    { "x:2,5,8,7", "w:9,5,1,1 n=[3,5]", CONV "y, z = Split(c,n) axis=2", "y,z",
      "layout Conv Split layout layout" },
    { "x:3,1,37", "n=[9,3,70,1]", "y = Expand(x,n)", "y", "Expand" },
    { "x:5,1", "n=[5,43] k=0", "p = Less(x,k); y = Expand(p,n)", "y", "Less Expand" },
    { "x:5,3", "n=[1,5,1]", "a = Relu(x); y = Expand(a,n)", "y", "Relu" },
    { "x:3,1,7", "n=[20,30,11]", "y = Tile(x,n)", "y", "Tile" },
    { "x:30,41,37", "n=[1,0,2,3,-4,5] v=1.5", "y = Pad(x,n,v)", "y", "Pad" },
    { "x:3,4,5", "n=[-1,-3,2,-1] a=[0,-2]", "y = Pad(x,n,,a)", "y", "" },
    { "x:3,4,5", "n=[-1,2,2,1] a=[0,-2]", "y = Pad(x,n,,a)", "y", "Pad" },
    { "x:3,0", "n=[1,2,0,1]", "y = Pad(x,n)", "y", "Pad" },
    { "x:3,4", "n=[0,0,0,0]", "a = Relu(x); y = Pad(a,n)", "y", "Relu" },
    { "x:1,4,5", "n=[2,9,-1,1,2,8]",
      "y = Pad(x,n) mode='reflect'; z = Pad(x,n) mode='edge'; u = Pad(x,n) mode='wrap'", "y,z,u",
      "Pad Pad Pad" },
    { "x:2,5,8,7", "w:9,5,1,1 n=[0,0,1,2,0,0,2,1]", CONV "y = Pad(c,n) mode='reflect'", "y",
      "layout Conv Pad layout" },
    { "x:3,7,9", "", "y = Trilu(x); z = Trilu(x) upper=0", "y,z", "Trilu Trilu" },
    { "x:9,5", "m=[-2] n=[99]", "j = Squeeze(m); k = Squeeze(n); y = Trilu(x,j); z = Trilu(x,k) upper=0",
      "y,z", "Trilu Trilu" },
};

#define ALL_REDUCTIONS(operands)                                                                             \
    "s = ReduceSum(" operands "); m = ReduceMean(" operands ") keepdims=0; h = ReduceMax(" operands ");"     \
    "l = ReduceMin(" operands ")"
#define FOUR "ReduceSum ReduceMean ReduceMax ReduceMin"

static const net_case reductions[] = {
    { "x:3,300,341", "a=[1]", ALL_REDUCTIONS("x,a"), "s,m,h,l", FOUR },
    { "x:5,7,3,83", "a=[-1,1]", ALL_REDUCTIONS("x,a"), "s,m,h,l", FOUR },
    { "x:5,7,3,9,2", "a=[0,2,3]", ALL_REDUCTIONS("x,a"), "s,m,h,l", FOUR },
    { "x:3,3001", "", ALL_REDUCTIONS("x"), "s,m,h,l", FOUR },
    { "x:3,1,5", "a=[1]", ALL_REDUCTIONS("x,a"), "s,m,h,l", FOUR },
    { "x:3,0,5", "a=[1]", ALL_REDUCTIONS("x,a"), "s,m,h,l", FOUR },
    { "x:3,5", "", "y = ReduceSum(x) noop_with_empty_axes=1", "y", "ReduceSum" },
    { "x:2,5,8,7", "w:19,5,1,1 a=[2] b=[1]", CONV "y = ReduceMax(c,a); z = ReduceSum(c,b) keepdims=0", "y,z",
      "layout Conv ReduceMax ReduceSum" },
    { "x:9,77", "a=[1]", "y = ReduceL2(x,a)", "y", "Mul ReduceSum Sqrt" },
    { "x:70,1003", "", "y = ArgMax(x) axis=1; z = ArgMin(x) axis=0 keepdims=0", "y,z", "ArgMax ArgMin" },
    { "x:3,9,5", "", "r = Round(x); y = ArgMax(r) axis=1 select_last_index=1; z = ArgMin(r) axis=2", "y,z",
      "Round ArgMax ArgMin" },
    { "x:3,9,5", "n=[-2]", "a = Squeeze(n); y = CumSum(x,a); z = CumSum(x,a) exclusive=1 reverse=1", "y,z",
      "CumSum CumSum" },
    { "x:3,9", "n=[1] k=99",
      "a = Squeeze(n); m = Mul(x,k); i = Cast(m) to=7; j = Cast(m) to=6; y = CumSum(i,a); z = CumSum(j,a) "
      "exclusive=1",
      "y,z", "Mul Cast Cast CumSum CumSum" },
};

START_TEST(slices_tiles_and_pads)
{
    run_case(copies, _i);
}
END_TEST

START_TEST(reductions_over_any_axes)
{
    run_case(reductions, _i);
}
END_TEST

/* Indices are drawn from -limit up to limit. */
static const struct {
    const char *data;
    const char *indices;
    int limit;
    const char *op;
} picks[] = {
    { "50,384", "7,41,int64", 50, "Gather(x,i)" },
    { "130,81", "36,int32", 81, "Gather(x,i) axis=1" },
    { "3,5,7", "int64", 5, "Gather(x,i) axis=1" },
    { "3,5,0", "4,int64", 5, "Gather(x,i) axis=1" },
    { "5,9,7", "4,11,6,int64", 9, "GatherElements(x,i) axis=1" },
    { "5,1,7", "5,1,3,int32", 7, "GatherElements(x,i) axis=2" },
    { "6,7,5", "4,3,2,int64", 6, "GatherND(x,i)" },
    { "3,6,7,2", "3,9,2,int64", 6, "GatherND(x,i) batch_dims=1" },
    { "3,6", "3,1,int64", 6, "GatherND(x,i) batch_dims=1" },
};

static void set_index(const nt_view *indices, size_t at, int64_t index)
{
    if (indices->dtype == NT_INT64)
        ((int64_t *)indices->data)[at] = index;
    else
        ((int32_t *)indices->data)[at] = (int32_t)index;
}

START_TEST(gathers_check_their_indices)
{
    int limit = picks[_i / 2].limit;
    trial t;
    trial_begin(&t, NT_FORMAT_ONNX, _i % 2 ? SYMBOLIC_SIZES : FIXED_SIZES, (uint64_t)_i);
    trial_input(&t, "x", picks[_i / 2].data);
    t.mode = FIXED_SIZES; /* the rank of a GatherND's result follows from a size of its indices */
    trial_input(&t, "i", picks[_i / 2].indices);
    const nt_view *indices = nt_tensor_view(t.inputs[1].tensor);
    for (size_t at = 0; at < indices->count; at++)
        set_index(indices, at, (int64_t)(at * 7 % (2 * (size_t)limit)) - limit);
    add_op(t.f, "y = %s", picks[_i / 2].op);
    add_outputs(t.f, "y");
    trial_compare(&t);
    ck_assert_msg(strncmp(t.spy.steps, "Gather", 6) == 0, "ran \"%s\"", t.spy.steps);

    for (int index = -limit - 2; index < 2 * limit; index += 2 * limit + 3) {
        set_index(indices, indices->count - 1, index);
        nt_binding output = { 0 };
        assert_fails(nt_predictor_run(predictor_of(t.f), t.inputs, 2, &output, 1, NULL), NT_ERR_DATA,
                     text_of(t.f, "index %d, at element %zu, is out of range", index, indices->count - 1));
    }
    fixture_end(t.f);
}
END_TEST

#define POSITIONS_CONSTANTS "first=[0] second=[1] "
#define POSITIONS                                                                                            \
    "zero = Squeeze(first); one = Squeeze(second); s = Shape(x); n = Gather(s,one); r = Range(zero,n,one);"

/* The steps that run when sizes are symbolic. */
static const net_case planned[] = {
    { "x:2,9,4", POSITIONS_CONSTANTS "table:16,4", POSITIONS "e = Gather(table,r); y = Add(x,e)", "y",
      "Add" },
    { "x:2,9,9", POSITIONS_CONSTANTS "low=-99",
      POSITIONS "c = Unsqueeze(r,second); m = LessOrEqual(r,c); y = Where(m,x,low)", "y", "Where" },
    /* A Shape keeps nothing from being fused, and doesn't need its input computed. */
    { "x:3,5", "", "a = Exp(x); s = Shape(a); b = Tanh(a); k = ConstantOfShape(s); y = Concat(b,k) axis=0",
      "y", "Exp Concat" },
    { "x:3,5,7", "", "a = Exp(x); y = Shape(a) start=1; z = Size(a)", "y,z", "Shape Size" },
    { "x:2,9", POSITIONS_CONSTANTS, POSITIONS "y = Identity(r)", "y", "copy" },
    { "x:2,9", POSITIONS_CONSTANTS "k=0.5", POSITIONS "f = Cast(n) to=1; y = Range(k,f,k)", "r,y",
      "Range Range" },
    /* Only row-major values are kept. */
    { "x:2,9,4,3", POSITIONS_CONSTANTS "w:9,9,1,1 tail=[1,9,1,1]",
      POSITIONS "f = Cast(r) to=1; g = Reshape(f,tail); c = Conv(g,w); y = Mul(x,c)", "y",
      "Conv layout Mul layout" },
    /* Too large to keep. */
    { "x:300,301", "", "s = Shape(x); k = ConstantOfShape(s); y = Max(x,k)", "y", "ConstantOfShape Max" },
};

START_TEST(what_follows_from_sizes_comes_with_the_plan)
{
    trial t;
    trial_begin(&t, NT_FORMAT_ONNX, SYMBOLIC_SIZES, 0);
    trial_build(&t, &planned[_i]);
    trial_compare(&t);
    ck_assert_str_eq(t.spy.steps, planned[_i].steps);
    fixture_end(t.f);
}
END_TEST

START_TEST(each_plan_has_its_own_values)
{
    fixture *f = fixture_begin(NT_FORMAT_ONNX);
    add_input(f, "x", "n");
    add_weight(f, "zero", tensor_of(f, "int64", INT64S(0)));
    add_weight(f, "back", tensor_of(f, "int64", INT64S(-1)));
    add_weight(f, "table", tensor_of(f, "3", FLOATS(10, 20, 30)));
    add_op(f, "n = Size(x)");
    add_op(f, "r = Range(n,zero,back)");
    add_op(f, "e = Gather(table,r)");
    add_op(f, "y = Add(x,e)");
    add_outputs(f, "y");
    transform(f);
    for (int round = 0; round < 2; round++) {
        assert_tensor(RUN(f, tensor_of(f, "2", FLOATS(1, 2)))[0], "2", FLOATS(31, 22));
        assert_tensor(RUN(f, tensor_of(f, "1", FLOATS(3)))[0], "1", FLOATS(23));
        nt_binding too_long = { .tensor = tensor_of(f, "3", NULL) };
        assert_fails(nt_predictor_run(predictor_of(f), &too_long, 1, &(nt_binding){ 0 }, 1, NULL),
                     NT_ERR_DATA, "index 3, at element 0, is out of range");
    }
    fixture_end(f);
}
END_TEST

Suite *test_suite(void)
{
    TCase *tests = tcase_create("indexing");
    tcase_add_loop_test(tests, slices_tiles_and_pads, 0, CASE_RUNS(copies));
    tcase_add_loop_test(tests, reductions_over_any_axes, 0, CASE_RUNS(reductions));
    tcase_add_loop_test(tests, gathers_check_their_indices, 0, 2 * (sizeof picks / sizeof *picks));
    tcase_add_loop_test(tests, what_follows_from_sizes_comes_with_the_plan, 0,
                        sizeof planned / sizeof *planned);
    tcase_add_test(tests, each_plan_has_its_own_values);
    Suite *suite = suite_create("cpu");
    suite_add_tcase(suite, tests);
    return suite;
}
