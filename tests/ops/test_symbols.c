/* Shape rules on symbolic sizes, and tracked elements. */
#include "tests/ops/formula.h"

static const example shapes[] = {
    /* Broadcasting */
    { "Add(float32[n,1,4], float32[s,1])", "float32[n,s,4]", NT_OK },
    { "Add(float32[n,0], float32[3,s])", "float32[3,0]", NT_OK },
    { "Add(float32[1], float32[0])", "float32[0]", NT_OK },
    { "Less(float32[n], float32[m])", "bool[?<=8]", NT_OK },
    { "Add(float32[n], float32[s])", "float32[?]", NT_OK },
    { "Add(float32[b,s], Slice(float32[1,512], {0}, Shape(float32[s]), {1}))", "float32[b,s]", NT_OK },
    { "Add(Slice(float32[1,512], {0}, Shape(float32[s]), {1}), float32[b,s])", "float32[b,s]", NT_OK },
    { "MatMul(float32[b,1,s,32], float32[12,32,s])", "float32[b,12,s,s]", NT_OK },
    { "MatMul(float32[k], float32[b,3,n])", "float32[b,n]", NT_OK },
    { "Gemm(float32[k,n], float32[4,3], float32[4], transA=1, transB=1)", "float32[n,4]", NT_OK },

    /* Reshaping and moving */
    { "Reshape(Concat(float32[n,4], float32[1,4], axis=0), {-1})", "float32[4*n + 4]", NT_OK },
    { "Reshape(float32[b,s,384], {0,0,-1,32})", "float32[b,s,12,32]", NT_OK },
    { "Reshape(float32[b,s,6], Concat(Unsqueeze(Gather(Shape(float32[b,s]), 1), {0}), {-1,3,2}, axis=0))",
      "float32[s,b,3,2]", NT_OK },
    { "Reshape(float32[0,3,4], {0,-1})", "float32[0,12]", NT_OK },
    { "Reshape(float32[0,3,4], {-1,6})", "float32[0,6]", NT_OK },
    { "Reshape(float32[0,3], {3,0}, allowzero=1)", "float32[3,0]", NT_OK },
    { "Reshape(float32[n,4], Concat(Sub(Shape(float32[n]), {1}), {4}, axis=0))", "float32[?<=32,4]", NT_OK },
    { "Reshape(Pad(float32[n], {0,-2}), Shape(Pad(float32[n], {0,-2})))", "float32[n - 2]", NT_OK },
    { "Reshape(float32[2,3], int64[2])", "float32[?<=6,?<=6]", NT_OK },
    { "Reshape(float32[n,3], int64[1])", "float32[3*n]", NT_OK },
    { "Reshape(float32[2,3], int64[s])", "float32", NT_OK },
    { "Flatten(float32[n,3,4], axis=2)", "float32[3*n,4]", NT_OK },
    { "Squeeze(float32[1,n,1], {-1})", "float32[1,n]", NT_OK },
    { "Squeeze(float32[1,3,1], {})", "float32[1,3,1]", NT_OK },
    { "Squeeze(float32[1,3,1])", "float32[3]", NT_OK },
    { "Squeeze(float32[n,1])", "float32", NT_OK },
    { "Squeeze(float32[n,3], int64[1])", "float32[?<=8]", NT_OK },
    { "Unsqueeze(float32[n,3], {-1,0})", "float32[1,n,3,1]", NT_OK },
    { "Concat(float32[s,2], float32[n,3], axis=1)", "float32[n,5]", NT_OK },
    { "Split#11(Concat(float32[n], float32[n], axis=0), num_outputs=2)", "float32[n] float32[n]", NT_OK },
    { "Split#11(float32[n,2], int64[2])", "float32[?<=8,2] float32[?<=8,2]", NT_OK },
    { "Slice(float32[s,4], {0,1}, {9223372036854775807,-1})", "float32[s,2]", NT_OK },
    { "Slice(float32[s], {-1}, {-9223372036854775808}, {0}, {-1})", "float32[s]", NT_OK },
    { "Slice(float32[s], {-3}, {9223372036854775807})", "float32[min(s, 3)]", NT_OK },
    { "Slice(float32[n,s,4], int64[1], {2}, {0})", "float32[?<=8,s,4]", NT_OK },
    { "Slice(float32[n,4], {0}, {2}, int64[1])", "float32[?<=8,?<=4]", NT_OK },
    { "Slice(int8[8589934592], {4294967297}, {-1})", "int8[4294967294]", NT_OK },
    { "Gather(float32[3,100,4], int32[b,s], axis=1)", "float32[3,b,s,4]", NT_OK },
    { "Tile(float32[n,2], {3,2})", "float32[3*n,4]", NT_OK },
    { "Tile(float32[1,1], int64[s])", "float32[?,?]", NT_OK },
    { "Pad(float32[n,4], {1,2}, _, {0})", "float32[n + 3,4]", NT_OK },
    { "Pad(float32[n,4], int64[2], _, {1})", "float32[n,?]", NT_OK },
    { "Expand(float32[1,s], Shape(float32[b,1,1]))", "float32[b,1,s]", NT_OK },
    { "Expand(float32[3], int64[2])", "float32[?,3]", NT_OK },
    { "ConstantOfShape(Shape(float32[b,s]), value=bool[1]{1})", "bool[b,s]", NT_OK },
    { "Range(0, Size(float32[n,3]), 1)", "int64[3*n]", NT_OK },
    { "Range(Size(float32[n]), 0, -1)", "int64[n]", NT_OK },
    { "Range(0, int64[], 1)", "int64[?]", NT_OK },

    /* Reductions and windows */
    { "ReduceSum(float32[b,s,4], {1}, keepdims=0)", "float32[b,4]", NT_OK },
    { "ReduceSum(float32[n,0], int64[1])", "float32[?<=8,?<=1]", NT_OK },
    { "ReduceSum(float32[n,3], int64[1], keepdims=0)", "float32[?<=8]", NT_OK },
    { "ReduceSum(float32[n,3], int64[0])", "float32[1,1]", NT_OK },
    { "LayerNormalization#101(float16[b,s,4], float16[4])", "float16[b,s,4] _ float32[b,s,1]", NT_OK },
    { "Conv(float32[n,3,224,w], float32[64,3,7,7], pads=[3,3,3,3], strides=[2,1])", "float32[n,64,112,w]",
      NT_OK },
    { "MaxPool#11(float32[n,3,h], kernel_shape=[3], auto_pad='SAME_LOWER')", "float32[n,3,h] int64[n,3,h]",
      NT_OK },
    { "MaxPool(float32[1,1,0], kernel_shape=[3], auto_pad='SAME_LOWER')", "float32[1,1,0]", NT_OK },
    { "SparseLengthsSum(float16[100,4,2], int64[s], int32[n])", "float32[n,4,2]", NT_OK },

    /* Tracked elements */
    { "Shape(int4[n,3,s], start=1)", "int64[2]{3,s}", NT_OK },
    { "Slice(Shape(float32[b,s,4]), {-1}, {-9223372036854775808}, {0}, {-1})", "int64[3]{4,s,b}", NT_OK },
    { "Gather({5,6,7}, Shape(float32[2,0]))", "int64[2]{7,5}", NT_OK },
    { "Gather({5,6,7}, Shape(float32[n]))", "int64[1]", NT_OK },
    { "Split#11(Shape(float32[b,s,4]), {1,2})", "int64[1]{b} int64[2]{s,4}", NT_OK },
    { "Pad(Shape(float32[n]), {1,0})", "int64[2]{0,n}", NT_OK },
    { "Identity(Squeeze(Reshape(Shape(float32[n]), {1,1})))", "int64[]{n}", NT_OK },
    { "Concat(Shape(float32[]), Shape(float32[n]), {}, axis=0)", "int64[1]{n}", NT_OK },
    { "Concat(Shape(float32[n]), int64[1], axis=0)", "int64[2]", NT_OK },
    { "Mul(Shape(float32[n,3]), int64[2,1]{1,2})", "int64[2,2]{n,3,2*n,6}", NT_OK },
    { "Div(Size(float32[n,6]), 3)", "int64[]{2*n}", NT_OK },
    { "Div(Sub({0}, Shape(float32[7])), {2})", "int64[1]{-3}", NT_OK },
    { "Div(Sub({0}, Shape(float32[n])), {2})", "int64[1]", NT_OK },
    { "Div(Shape(float32[n]), {0})", "int64[1]", NT_OK },
    { "Add(Shape(float32[1]), {9223372036854775807})", "int64[1]", NT_OK },
    { "Min(Shape(float32[n]), {9})", "int64[1]{n}", NT_OK },
    { "ReduceProd(Shape(float32[n,3,4]), keepdims=0)", "int64[]{12*n}", NT_OK },
    { "Cast(Shape(float32[s]), to=6)", "int32[1]{s}", NT_OK },
    { "Cast(Shape(int8[4294967296]), to=6)", "int32[1]", NT_OK },
    { "Where(Equal(Concat(Shape(float32[s]), {-1}, axis=0), {-1}), {1}, Shape(float32[s,7]))",
      "int64[2]{s,1}", NT_OK },
    { "Where(Equal(Shape(float32[s]), {3}), {1}, {2})", "int64[1]", NT_OK },
    { "Mul(ConstantOfShape(Shape(float32[2]), value=int64[1]{1}), -1)", "int64[2]{-1,-1}", NT_OK },
};

START_TEST(a_shape_is_inferred)
{
    check_example(&shapes[_i]);
}
END_TEST

static nt_dim last_size(nt_ir_graph *graph, const char *formula)
{
    const nt_ir_node *node = build(graph, formula);
    const nt_type *type = &node->outputs[node->n_outputs - 1]->type;
    return type->dims[type->rank - 1];
}

START_TEST(a_pair_of_symbols_always_broadcasts_to_the_same_one)
{
    nt_ir_graph *graph = new_graph();
    nt_dim both = last_size(graph, "Add(float32[s], float32[t])");
    ck_assert(nt_dim_equal(both, last_size(graph, "Mul(float32[t], float32[s])")));
    ck_assert(nt_dim_equal(both, last_size(graph, "Mul(float32[s], Add(float32[s], float32[t]))")));
    ck_assert(!nt_dim_equal(both, last_size(graph, "Add(float32[s], float32[u])")));
    nt_ir_graph_destroy(graph);
}
END_TEST

/* `before` and `after` surround a size. The result's range with n there holds its value with any size to 8.
 */
static void check_range(const char *before, const char *after, int least)
{
    nt_ir_graph *graph = new_graph();
    text formula = { "" };
    append(&formula, "%sn%s", before, after);
    nt_dim symbolic = last_size(graph, formula.chars);
    for (int size = least; size <= 8; size++) {
        text sized = { "" };
        append(&sized, "%s%d%s", before, size, after);
        nt_dim real = last_size(graph, sized.chars);
        if (!nt_dim_is_constant(real) || real.value < nt_dim_least(symbolic) ||
            real.value > nt_dim_most(symbolic))
            ck_abort_msg("%s lies outside %s", sized.chars, nt_dim_text(graph->dims, symbolic));
    }
    ck_assert_int_le(nt_dim_most(symbolic), 32);
    nt_ir_graph_destroy(graph);
}

START_TEST(a_slices_bound_holds)
{
    static const char *const positions[] = { "-9223372036854775808", "-9", "-3", "-1", "0", "2",
                                             "9223372036854775807" };
    static const int steps[] = { -3, -1, 1, 2 };
    for (size_t i = 0; i < NT_COUNT_OF(positions) * NT_COUNT_OF(positions); i++) {
        text after = { "" };
        append(&after, "], {%s}, {%s}, {0}, {%d})", positions[i / NT_COUNT_OF(positions)],
               positions[i % NT_COUNT_OF(positions)], steps[_i]);
        check_range("Slice(float32[", after.chars, 0);
    }
}
END_TEST

START_TEST(other_bounds_hold)
{
    check_range("MaxPool(float32[1,1,", "], kernel_shape=[3], strides=[2], pads=[1,1], ceil_mode=1)", 1);
    check_range("MaxPool(float32[1,1,", "], kernel_shape=[2], strides=[3], auto_pad='SAME_UPPER')", 0);
    check_range("Conv(float32[1,1,", "], float32[1,1,2], dilations=[2], strides=[2])", 3);
    check_range("Split#111(float32[", "], num_outputs=3)", 2);
    check_range("Range(3, Size(float32[", "]), 2)", 0);
    check_range("Add(float32[1], float32[", "])", 0);
}
END_TEST

TCase *symbol_tests(void)
{
    TCase *tests = tcase_create("symbols");
    tcase_add_loop_test(tests, a_shape_is_inferred, 0, NT_COUNT_OF(shapes));
    tcase_add_test(tests, a_pair_of_symbols_always_broadcasts_to_the_same_one);
    tcase_add_loop_test(tests, a_slices_bound_holds, 0, 4);
    tcase_add_test(tests, other_bounds_hold);
    return tests;
}
