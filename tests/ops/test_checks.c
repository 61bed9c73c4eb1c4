/* The table, normal forms, and what a node is refused for. Kernels rely on these checks to stay in bounds. */
#include "tests/ops/formula.h"

START_TEST(every_operator_is_complete_and_can_be_found)
{
    size_t count = 0;
    for (const nt_op *op; (op = nt_op_at(count)); count++) {
        ck_assert_ptr_eq(nt_op_find(op->name), op);
        ck_assert(count == 0 || strcmp(nt_op_at(count - 1)->name, op->name) < 0);
        ck_assert(op->infer && op->reference && (op->dtypes || op->inputs.max == 0) && op->outputs.min > 0);
    }
    ck_assert_uint_gt(count, 0);
    ck_assert_ptr_null(nt_op_find("CastLike"));
    ck_assert_ptr_null(nt_op_find(""));
}
END_TEST

static const example refusals[] = {
    /* From the descriptor */
    { "Add(float32[2])", "Add: has 1 inputs, but needs at least 2", NT_ERR_GRAPH },
    { "Relu(float32[2], float32[2])", "at most 1", NT_ERR_GRAPH },
    { "Relu#11(float32[2])", "2 outputs", NT_ERR_GRAPH },
    { "Add(_, float32[2])", "input 0 can't be omitted", NT_ERR_GRAPH },
    { "Sum(float32[2], _, float32[2])", "input 1 can't be omitted", NT_ERR_GRAPH },
    { "MaxPool#01(float32[1,1,2], kernel_shape=[1])", "output 0 can't be omitted", NT_ERR_GRAPH },
    { "Add(float32[2], float64[2])", "input 1 is float64, but must be float32", NT_ERR_SHAPE },
    { "Sigmoid(int32[2])", "int32", NT_ERR_UNSUPPORTED },
    { "Concat(uint4[2,2], axis=0)", "uint4", NT_ERR_UNSUPPORTED },
    { "Gather(float32[2], float32[1])", "float32 is not supported for input 1", NT_ERR_UNSUPPORTED },
    { "Relu(Squeeze(float32[n]))", "rank of input 0 is not known", NT_ERR_UNSUPPORTED },
    { "Relu(float32[2], alpha=0.5)", "'alpha'", NT_ERR_UNSUPPORTED },
    { "Elu(float32[2], alpha=1)", "'alpha' is an int, but must be a float", NT_ERR_GRAPH },
    { "Elu(float32[2], alpha=1.0, alpha=2.0)", "twice", NT_ERR_GRAPH },
    { "Concat(float32[2])", "'axis' is missing", NT_ERR_GRAPH },
    { "Gelu(float32[2], approximate='tan')", "approximate = 'tan'", NT_ERR_UNSUPPORTED },
    { "Gemm(float32[2,2], float32[2,2], transA=2)", "transA = 2", NT_ERR_UNSUPPORTED },
    { "Softmax(float32[2,3], axis=2)", "axis 2 is out of range", NT_ERR_SHAPE },
    { "Softmax(float32[2,3], axis=-3)", "axis -3 is out of range", NT_ERR_SHAPE },

    /* Elementwise */
    { "Add(float32[2,3], float32[2])", "[2,3] and [2] don't broadcast", NT_ERR_SHAPE },
    { "Add(float32[0], float32[2])", "don't broadcast", NT_ERR_SHAPE },
    { "Where(bool[3], float32[1], float32[2])", "don't broadcast", NT_ERR_SHAPE },
    { "PRelu(float32[1], float32[3])", "doesn't broadcast to [1]", NT_ERR_SHAPE },
    { "PRelu(float32[3], float32[1,3])", "doesn't broadcast to [3]", NT_ERR_SHAPE },
    { "Clip(float32[3], _, float32[0])", "must be a scalar", NT_ERR_SHAPE },
    { "Mod(float32[1], float32[1])", "fmod", NT_ERR_GRAPH },

    /* Shapes */
    { "Reshape(float32[2,3], {4,2})", "can't reshape [2,3] to [4,2]", NT_ERR_SHAPE },
    { "Reshape(float32[2,3], {4,-1})", "numbers of elements differ", NT_ERR_SHAPE },
    { "Reshape(float32[2,3], {-1,-1})", "only one", NT_ERR_SHAPE },
    { "Reshape(float32[2,3], {-2,-3})", "only one", NT_ERR_SHAPE },
    { "Reshape(float32[6], {6,0})", "no size to copy", NT_ERR_SHAPE },
    { "Reshape(float32[0,3], {0,-1}, allowzero=1)", "allowzero", NT_ERR_SHAPE },
    { "Reshape(float32[2,3], int64[2,1]{2,3})", "rank must be at most 1", NT_ERR_SHAPE },
    { "Reshape(float32[0], {4294967296,4294967296})", "overflow", NT_ERR_SHAPE },
    { "Reshape(float32[1], int64[17])", "rank 17", NT_ERR_UNSUPPORTED },
    { "Flatten(float32[2,3], axis=3)", "axis 3", NT_ERR_SHAPE },
    { "Squeeze(float32[2,1], {0})", "can't be squeezed", NT_ERR_SHAPE },
    { "Squeeze(float32[1,1], {0,-2})", "given twice", NT_ERR_SHAPE },
    { "Unsqueeze(float32[2], {2})", "axis 2", NT_ERR_SHAPE },
    { "Unsqueeze(float32[2], int64[16])", "rank 17", NT_ERR_UNSUPPORTED },
    { "Transpose(float32[2,3], perm=[0])", "perm has 1 items", NT_ERR_SHAPE },
    { "Transpose(float32[2,3], perm=[1,1])", "each axis once", NT_ERR_GRAPH },
    { "Transpose(float32[2,3], perm=[0,2])", "each axis once", NT_ERR_GRAPH },
    { "Concat(float32[2,3], float32[2], axis=0)", "differ in rank", NT_ERR_SHAPE },
    { "Concat(float32[n,3], float32[2,3], float32[4,3], axis=1)", "not joined", NT_ERR_SHAPE },
    { "Split#11(float32[5], {2,2})", "add up to 4", NT_ERR_SHAPE },
    { "Split#11(float32[5], {6,-1})", "negative", NT_ERR_SHAPE },
    { "Split#111(float32[5], {2,3})", "makes 2 parts", NT_ERR_GRAPH },
    { "Split(float32[5], num_outputs=0)", "makes 0 parts", NT_ERR_GRAPH },
    { "Split#1111(float32[5], num_outputs=4)", "only the last smaller", NT_ERR_SHAPE },
    { "Split#11(float32[4])", "num_outputs", NT_ERR_GRAPH },
    { "Slice(float32[4,4], {0,0}, {1})", "differ in length", NT_ERR_SHAPE },
    { "Slice(float32[4,4], {0}, {1}, {0}, {1,1})", "differ in length", NT_ERR_SHAPE },
    { "Slice(float32[4], {0,0}, {1,1})", "at most 1", NT_ERR_SHAPE },
    { "Slice(float32[4], {0}, {1}, {1})", "axis 1", NT_ERR_SHAPE },
    { "Slice(float32[4], {0}, {1}, _, {0})", "step on axis 0 is 0", NT_ERR_SHAPE },
    { "Expand(float32[2], {3})", "don't broadcast", NT_ERR_SHAPE },
    { "Expand(float32[1], {-1})", "negative", NT_ERR_SHAPE },
    { "Tile(float32[2,2], {2})", "must have [2]", NT_ERR_SHAPE },
    { "Tile(float32[0], {-1})", "negative", NT_ERR_SHAPE },
    { "Pad(float32[2,2], {1,1})", "must have [4]", NT_ERR_SHAPE },
    { "Pad(float32[2], {-2,-1})", "crop more than all", NT_ERR_SHAPE },
    { "Pad(float32[2], {-2,1}, mode='edge')", "no elements", NT_ERR_SHAPE },
    { "Pad(float32[2], {1,1}, float32[0])", "must be a scalar", NT_ERR_SHAPE },
    { "Pad(float32[2], {9223372036854775807,1})", "overflow", NT_ERR_SHAPE },
    { "ConstantOfShape({2}, value=float32[2]{})", "must have one", NT_ERR_GRAPH },
    { "Range(0, 5, 0)", "delta is 0", NT_ERR_DATA },
    { "Range(float32[]{0}, float32[]{inf}, float32[]{1})", "no usable length", NT_ERR_DATA },
    { "Range(float32[]{0}, float32[]{nan}, float32[]{1})", "no usable length", NT_ERR_DATA },
    { "Range({}, 5, 1)", "must be a scalar", NT_ERR_SHAPE },
    { "Gather(Shape(float32[n,3]), 2)", "index 2", NT_ERR_DATA },

    /* Reductions, products and normalizations */
    { "ReduceSum(float32[2,3], {2})", "axis 2", NT_ERR_SHAPE },
    { "ArgMax(float32[0,3])", "axis 0 is empty", NT_ERR_SHAPE },
    { "MatMul(float32[2,3], float32[2,3])", "inner size", NT_ERR_SHAPE },
    { "MatMul(float32[2,2,3], float32[3,3,2])", "don't broadcast", NT_ERR_SHAPE },
    { "MatMul(float32[], float32[1])", "at least 1", NT_ERR_SHAPE },
    { "Gemm(float32[2,3], float32[3,4], transB=1)", "inner size", NT_ERR_SHAPE },
    { "Gemm(float32[2,3], float32[3,4], float32[2])", "doesn't broadcast to [2,4]", NT_ERR_SHAPE },
    { "Gemm(int32[1,1], int32[1,1], alpha=0.5)", "alpha", NT_ERR_UNSUPPORTED },
    { "LayerNormalization(float32[2,3], float32[3], float32[2])", "input 2", NT_ERR_SHAPE },
    { "LayerNormalization(float32[2,3], float32[3], stash_type=10)", "stash_type", NT_ERR_UNSUPPORTED },
    { "BatchNormalization(float32[1,3], float32[3], float32[3], float32[3], float32[2])", "input 4",
      NT_ERR_SHAPE },
    { "BatchNormalization(float32[1,1], float32[1], float32[1], float32[1], float32[1], training_mode=1)",
      "training_mode", NT_ERR_UNSUPPORTED },
    { "LRN(float32[1,3,2], size=0)", "size is 0", NT_ERR_GRAPH },
    { "LRN(float32[3], size=1)", "at least 2", NT_ERR_SHAPE },
    { "SparseLengthsSum(float32[4,2], int32[3], int32[1], float32[2])", "must have [3]", NT_ERR_SHAPE },
    { "SparseLengthsSum(float32[4,2], int32[3,1], int32[1])", "rank must be 1", NT_ERR_SHAPE },

    /* Windows */
    { "Conv(float32[1,3,5], float32[4,2,3])", "differ in channels", NT_ERR_SHAPE },
    { "Conv(float32[1,4,5], float32[3,2,3], group=2)", "3 filters", NT_ERR_SHAPE },
    { "Conv(float32[1,4,5], float32[3,4,3], group=0)", "group is 0", NT_ERR_GRAPH },
    { "Conv(float32[1,3,5], float32[4,3,3], float32[3])", "must have [4]", NT_ERR_SHAPE },
    { "Conv(float32[1,3,5], float32[4,3,3,3])", "rank must be 3", NT_ERR_SHAPE },
    { "Conv(float32[1,3,5], float32[4,3,3], kernel_shape=[2])", "kernel_shape", NT_ERR_SHAPE },
    { "Conv(float32[1,3,5], float32[4,3,0])", "kernel_shape holds 0", NT_ERR_GRAPH },
    { "Conv(float32[1,3,5], float32[4,3,k])", "kernel_shape", NT_ERR_UNSUPPORTED },
    { "Conv(float32[1,3,4], float32[4,3,3], dilations=[2])", "a window of 5", NT_ERR_SHAPE },
    { "MaxPool(float32[1,1,4], kernel_shape=[2], strides=[0])", "strides holds 0", NT_ERR_GRAPH },
    { "MaxPool(float32[1,1,4], kernel_shape=[2], pads=[1])", "pads has 1 items", NT_ERR_SHAPE },
    { "MaxPool(float32[1,1,4], kernel_shape=[2], pads=[-1,0])", "pads holds -1", NT_ERR_GRAPH },
    { "MaxPool(float32[1,1,4], kernel_shape=[3], dilations=[9223372036854775807])", "too large",
      NT_ERR_UNSUPPORTED },
    { "MaxPool(float32[1,1,4], kernel_shape=[2], pads=[1,1], auto_pad='VALID')", "auto_pad", NT_ERR_GRAPH },
};

START_TEST(a_bad_node_is_refused)
{
    check_example(&refusals[_i]);
}
END_TEST

static const struct {
    const char *formula;
    const char *attrs;
} normal_forms[] = {
    { "Softmax(float32[2,3,4])", "axis=2" },
    { "Flatten(float32[2,3,4], axis=-1)", "axis=2" },
    { "Gemm(float32[2,2], float32[2,2], transB=1)", "alpha=1 beta=1 transA=0 transB=1" },
    { "Transpose(float32[2,3,4])", "perm=[2,1,0]" },
    { "Shape(float32[2,3,4], start=-2)", "end=3 start=1" },
    { "Shape(float32[2,3,4], start=9, end=-9)", "end=3 start=3" },
    { "ConstantOfShape({2})", "value=0" },
    { "Conv(float32[n,3,h,8], float32[4,3,3,2], auto_pad='VALID')",
      "auto_pad=NOTSET dilations=[1,1] group=1 kernel_shape=[3,2] pads=[0,0,0,0] strides=[1,1]" },
    { "Conv(float32[n,3,6], float32[4,3,3], strides=[2], auto_pad='SAME_UPPER')",
      "auto_pad=NOTSET dilations=[1] group=1 kernel_shape=[3] pads=[0,1] strides=[2]" },
    { "Conv(float32[n,3,h], float32[4,3,3], strides=[2], auto_pad='SAME_UPPER')",
      "auto_pad=SAME_UPPER dilations=[1] group=1 kernel_shape=[3] pads=[0,0] strides=[2]" },
    { "AveragePool(float32[n,3,6], kernel_shape=[2], dilations=[3], auto_pad='SAME_LOWER')",
      "auto_pad=NOTSET ceil_mode=0 count_include_pad=0 dilations=[3] kernel_shape=[2] pads=[2,1] "
      "strides=[1]" },
};

START_TEST(the_normal_form_is_reached_at_once)
{
    nt_ir_graph *graph = new_graph();
    nt_ir_node *node = build(graph, normal_forms[_i].formula);
    text first = describe_attrs(node);
    ck_assert_str_eq(first.chars, normal_forms[_i].attrs);
    assert_ok(nt_op_infer(graph, node));
    text second = describe_attrs(node);
    ck_assert_str_eq(second.chars, normal_forms[_i].attrs);
    nt_ir_graph_destroy(graph);
}
END_TEST

START_TEST(sizing_a_copy_leaves_the_original_alone)
{
    nt_ir_graph *graph = new_graph();
    const nt_ir_node *node = build(graph, "MaxPool(float32[1,1,h], kernel_shape=[3], auto_pad='SAME_UPPER')");
    nt_ir_node copy = *node;
    copy.inputs = build(graph, "Relu(float32[1,1,4])")->outputs;
    assert_ok(nt_op_infer(graph, &copy));

    text sized = describe_attrs(&copy);
    text original = describe_attrs(node);
    ck_assert(strstr(sized.chars, "NOTSET") && strstr(sized.chars, "pads=[1,1]"));
    ck_assert(strstr(original.chars, "SAME_UPPER") && strstr(original.chars, "pads=[0,0]"));
    nt_ir_graph_destroy(graph);
}
END_TEST

START_TEST(appending_marks_constants_without_computing_them)
{
    nt_ir_graph *graph = new_graph();
    const nt_ir_node *folded = build(graph, "Concat(Add({1}, {2}), {3}, axis=0)");
    const nt_ir_value *result = folded->outputs[0];
    ck_assert(folded->is_folded && result->is_constant && result->follows_shapes &&
              result->producer == folded);
    ck_assert(!result->readable && !result->elements && !folded->inputs[0]->readable);

    const nt_ir_node *measured = build(graph, "Cast(Shape(float32[n]), to=1)");
    ck_assert(!measured->is_folded && !measured->outputs[0]->is_constant &&
              measured->outputs[0]->follows_shapes);
    ck_assert(!build(graph, "Add(Shape(float32[n]), int64[1])")->outputs[0]->follows_shapes);

    const nt_ir_node *trimmed = build(graph, "LayerNormalization#100(float32[2], float32[2], _)");
    ck_assert(trimmed->n_inputs == 2 && trimmed->n_outputs == 1);
    nt_ir_graph_destroy(graph);
}
END_TEST

TCase *checks_tests(void)
{
    TCase *tests = tcase_create("checks");
    tcase_add_test(tests, every_operator_is_complete_and_can_be_found);
    tcase_add_loop_test(tests, a_bad_node_is_refused, 0, NT_COUNT_OF(refusals));
    tcase_add_loop_test(tests, the_normal_form_is_reached_at_once, 0, NT_COUNT_OF(normal_forms));
    tcase_add_test(tests, sizing_a_copy_leaves_the_original_alone);
    tcase_add_test(tests, appending_marks_constants_without_computing_them);
    return tests;
}
