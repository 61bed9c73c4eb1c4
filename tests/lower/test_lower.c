/* What the conformance suites can't see from outside: which core nodes an op becomes, and why one fails. */
#include "lower/tables.h"
#include "tests/lower/fixture.h"
#include "tests/support/suite.h"

/* Backends recognise these forms. */
static const struct {
    const char *nodes;
    const char *shape;
    op_row op;
} forms[] = {
    { "Gemm", "[n,6]", { "FC", CAFFE2, .inputs = { "n4", "64", "6" } } },
    { "Flatten Gemm", "[n,6]", { "FC", CAFFE2, .inputs = { "n22", "64", "6" } } },
    { "Flatten Gemm Reshape",
      "[n,3,6]",
      { "FC", CAFFE2, { "n34", "64", "6" }, .attrs = { INT("axis", 2) } } },
    { "Flatten Gemm Shape Shape Concat Reshape",
      "[n,s,6]",
      { "FC", CAFFE2, { "ns4", "64", "6" }, .attrs = { INT("axis", 2) } } },
    { "Conv",
      "[n,4,8,8]",
      { "Conv",
        CAFFE2,
        { "n288", "4233" },
        .attrs = { INT("kernel", 3), INT("pad", 1), INT("exhaustive_search", 1) } } },
    { "GlobalAveragePool",
      "[n,2,1,1]",
      { "AveragePool", CAFFE2, { "n277" }, .attrs = { INT("kernel", 7), INT("global_pooling", 1) } } },
    { "BatchNormalization",
      "[n,2,7,7]",
      { "SpatialBN", CAFFE2, { "n277", "2", "2", "2", "2" }, .attrs = { INT("is_test", 1) } } },
    { "LRN", "[n,5,2,2]", { "LRN", CAFFE2, { "n522" }, { INT("size", 3), FLOAT("beta", 1) }, 1 } },
    { "Transpose MatMul",
      "[n,3,3]",
      { "BatchMatMul", CAFFE2, { "n34", "n34" }, .attrs = { INT("trans_b", 1) } } },
    { "LayerNormalization",
      "[n,s,4]",
      { "LayerNorm", CAFFE2, { "ns4", "4", "4" }, { INT("axis", 2), INT("elementwise_affine", 1) }, 2 } },
    { "Reshape LayerNormalization Reshape Reshape Mul Reshape Add",
      "[n,2,7,7]",
      { "InstanceNorm", CAFFE2, .inputs = { "n277", "2", "2" } } },
    { "ReduceMean", "[n,1]", { "ReduceMean", CAFFE2, { "n4" }, .attrs = { INTS("axes", 1) } } },
    { "TopK", "[n,2]", { "TopK", CAFFE2, { "n4" }, { INT("k", 2) }, 2 } },
    { "Shape Min Sub TopK Concat Pad", "[n,2]", { "TopK", CAFFE2, { "ns" }, { INT("k", 2) }, 2 } },
    { "Concat", "[n,7]", { "Concat", CAFFE2, { "n3", "n4" }, .n_extra_outputs = 1 } },
    { "Reshape", "[n,12]", { "Reshape", CAFFE2, { "n34" }, { INTS("shape", 0, -1) }, 1 } },
    { "Slice",
      "[n,2]",
      { "Slice", CAFFE2, { "n4" }, .attrs = { INTS("starts", 0, 1), INTS("ends", -1, -2) } } },
    { "Add", "[n,3,4]", { "Add", CAFFE2, { "n34", "4" }, .attrs = { INT("broadcast", 1) } } },
    { "Softmax", "[n,9,1,1]", { "Softmax", 9, .inputs = { "n911" } } },
    { "Flatten Softmax Reshape", "[n,3,2]", { "Softmax", 12, .inputs = { "n32" } } },
    { "Softmax", "[n,3,2]", { "Softmax", 13, .inputs = { "n32" } } },
    { "Split", "[n,2]", { "Split", 11, { "n6" }, { INT("axis", 1) }, 2 } },
    { "Relu", "[n]", { "Relu", 27, .inputs = { "n" } } },
};

START_TEST(lowers_to_the_simplest_form)
{
    fixture f;
    fixture_open(&f, &forms[_i].op, &nt_system_allocator);
    assert_ok(fixture_lower(&f));
    ck_assert_str_eq(fixture_nodes(&f), forms[_i].nodes);
    nt_shape_text shape = nt_type_format(f.graph->dims, &f.lower.outputs[0]->type);
    ck_assert_str_eq(shape.text, forms[_i].shape);
    fixture_close(&f);
}
END_TEST

typedef struct failure {
    const char *words;
    op_row op;
} failure;

static void check_failure(const failure *row, nt_status status)
{
    fixture f;
    fixture_open(&f, &row->op, &nt_system_allocator);
    assert_fails(fixture_lower(&f), status, row->words);
    fixture_close(&f);
}

static const failure unsupported[] = {
    { "opset 5", { "Relu", 5, .inputs = { "n" } } },
    { "opset 28", { "Relu", 28, .inputs = { "n" } } },
    { "flavour", { "Relu", 14, { "n" }, .attrs = { INT("flavour", 1) } } },
    { "sparse_value", { "Constant", 13, .attrs = { { .name = "sparse_value" } } } },
    { "is_test", { "Dropout", 6, { "n" }, .attrs = { INT("is_test", 0) } } },
    { "training", { "BatchNormalization", 9, { "n2", "2", "2", "2", "2" }, .n_extra_outputs = 4 } },
    { "flavour", { "Relu", CAFFE2, { "n" }, .attrs = { INT("flavour", 1) } } },
    { "is_test", { "Dropout", CAFFE2, { "n" }, .attrs = { INT("is_test", 0) } } },
    { "is_test", { "SpatialBN", CAFFE2, .inputs = { "n2", "2", "2", "2", "2" } } },
    { "'adj'", { "ConvTranspose", CAFFE2, { "n188", "1133" }, .attrs = { INT("adj", 1) } } },
    { "init net", { "XavierFill", CAFFE2, .attrs = { INTS("shape", 2, 2) } } },
    { "'to' is 4", { "Cast", CAFFE2, { "n" }, .attrs = { INT("to", 4) } } },
    { "'to' is 'string'", { "Cast", CAFFE2, { "n" }, .attrs = { STRING("to", "string") } } },
    { "legacy_pad=3",
      { "Conv", CAFFE2, { "n188", "1133" }, .attrs = { INT("dilation", 2), INT("legacy_pad", 3) } } },
    { "legacy_pad=3",
      { "MaxPool",
        CAFFE2,
        { "n188" },
        .attrs = { INT("kernel", 2), INT("stride", 4), INT("legacy_pad", 3) } } },
};

START_TEST(refuses_by_name)
{
    check_failure(&unsupported[_i], NT_ERR_UNSUPPORTED);
}
END_TEST

static const failure malformed[] = {
    { "exactly one", { "Constant", .opset = 13 } },
    { "'starts'", { "Slice", 9, .inputs = { "n" } } },
    { "'axes'", { "Unsqueeze", 11, .inputs = { "n" } } },
    { "'order'", { "MaxPool", CAFFE2, { "n188" }, .attrs = { INT("kernel", 2), STRING("order", "CHWN") } } },
    { "'kernel'", { "MaxPool", CAFFE2, .inputs = { "n188" } } },
    { "'stride'",
      { "MaxPool",
        CAFFE2,
        { "n188" },
        .attrs = { INT("kernel", 2), INT("stride", 0), INT("legacy_pad", 2) } } },
    { "'pad'", { "MaxPool", CAFFE2, { "n188" }, .attrs = { INT("kernel", 2), INT("pad", 2) } } },
    { "'pad'", { "Conv", CAFFE2, { "n188", "1133" }, .attrs = { INT("pad", INT64_MAX) } } },
    { "'legacy_pad'", { "Conv", CAFFE2, { "n188", "1133" }, .attrs = { INT("legacy_pad", 4) } } },
    { "'size'", { "LRN", CAFFE2, { "n188" }, .attrs = { INT("size", 2) } } },
    { "'axis_str'",
      { "Add", CAFFE2, { "n3", "3" }, .attrs = { INT("broadcast", 1), STRING("axis_str", "X") } } },
    { "'divisor'", { "Mod", CAFFE2, .inputs = { "n" } } },
    { "'k'", { "TopK", CAFFE2, .inputs = { "n4" } } },
    { "'group'", { "ChannelShuffle", CAFFE2, { "n488" }, .attrs = { INT("group", 0) } } },
    { "'values'", { "GivenTensorByteStringToUInt8Fill", CAFFE2, .attrs = { INTS("shape", 2) } } },
    { "scale of -1", { "ResizeNearest", CAFFE2, { "n188" }, .attrs = { FLOAT("width_scale", -1) } } },
    { "a weight after each", { "WeightedSum", CAFFE2, .inputs = { "n", "1", "n" } } },
    { "'exponent'", { "Pow", CAFFE2, .inputs = { "n" } } },
    { "'shape'", { "Reshape", CAFFE2, .inputs = { "n" } } },
    { "'dims'", { "Squeeze", CAFFE2, { "n1" }, .attrs = { INTS("dims", -1) } } },
    { "'shape'", { "ConstantFill", CAFFE2, .attrs = { INTS("shape", -1) } } },
    { "needs 3", { "GivenTensorIntFill", CAFFE2, .attrs = { INTS("shape", 3), INTS("values", 1, 2) } } },
    { "int32", { "GivenTensorIntFill", CAFFE2, .attrs = { INTS("values", INT64_C(1) << 31) } } },
};

START_TEST(names_a_bad_attribute)
{
    check_failure(&malformed[_i], NT_ERR_GRAPH);
}
END_TEST

static const failure mismatched[] = {
    { "equal parts", { "Split", 13, { "7" }, .n_extra_outputs = 1 } },
    { "equal parts", { "Split", CAFFE2, { "n7" }, .n_extra_outputs = 1 } },
    { "[3] to [n,1]", { "Add", 6, { "n1", "3" }, .attrs = { INT("broadcast", 1) } } },
    { "from axis 2", { "Add", CAFFE2, { "n3", "3" }, .attrs = { INT("broadcast", 1), INT("axis", 2) } } },
    { "bias", { "FC", CAFFE2, .inputs = { "n4", "64", "1" } } },
    { "[n,1] and [n,4]", { "DotProduct", CAFFE2, .inputs = { "n1", "n4" } } },
    { "rank 2", { "Conv", CAFFE2, .inputs = { "n1", "11" } } },
    { "rank 0", { "NHWC2NCHW", CAFFE2, .inputs = { "" } } },
    { "'kernels'", { "MaxPool", CAFFE2, { "n188" }, .attrs = { INTS("kernels", 2, 2, 2) } } },
};

START_TEST(names_a_bad_shape)
{
    check_failure(&mismatched[_i], NT_ERR_SHAPE);
}
END_TEST

/* Whatever an op is given, it fails with a status or sets its output. This is mostly for the sanitizers. */
static void lower_with_any_inputs(const char *domain, const char *type, int64_t opset)
{
    static const char *const shapes[] = { "", "0", "n3", "n122", "1111111111111111" };
    for (size_t s = 0; s < NT_COUNT_OF(shapes); s++) {
        op_row row = { .type = type, .opset = opset };
        for (size_t n_inputs = 0; n_inputs <= MAX_OPERANDS; n_inputs++) {
            if (n_inputs > 0)
                row.inputs[n_inputs - 1] = shapes[s];
            fixture f;
            fixture_open(&f, &row, &nt_system_allocator);
            f.op.domain = domain;
            f.lower.is_init_net = true;
            nt_status status = fixture_lower(&f);
            ck_assert_msg(status == NT_OK ? f.lower.outputs[0] != NULL : status != NT_ERR_MEMORY, "%s", type);
            fixture_close(&f);
        }
    }
}

START_TEST(finds_every_lowering_and_survives_wrong_inputs)
{
    static const int64_t opsets[] = { CAFFE2, 6, 27 };
    int64_t opset = opsets[_i];
    for (const nt_lowering_table *const *table = opset == CAFFE2 ? nt_caffe2_tables : nt_onnx_tables; *table;
         table++) {
        for (size_t i = 0; i < (*table)->count; i++) {
            const nt_lowering *lowering = &(*table)->items[i];
            const char *type = lowering->type;
            ck_assert_ptr_eq(opset == CAFFE2 ? nt_caffe2_lowering(type) : nt_onnx_lowering("", type),
                             lowering);
            lower_with_any_inputs(NULL, type, opset);
        }
    }
}
END_TEST

START_TEST(finds_every_lowering_of_com_microsoft)
{
    for (const nt_lowering_table *const *table = nt_microsoft_tables; *table; table++) {
        for (size_t i = 0; i < (*table)->count; i++) {
            const nt_lowering *lowering = &(*table)->items[i];
            ck_assert_ptr_eq(nt_onnx_lowering("com.microsoft", lowering->type), lowering);
            lower_with_any_inputs("com.microsoft", lowering->type, 1);
        }
    }
}
END_TEST

START_TEST(keeps_formats_and_domains_apart)
{
    ck_assert_ptr_nonnull(nt_onnx_lowering("ai.onnx", "Gelu"));
    ck_assert_ptr_null(nt_onnx_lowering("com.microsoft", "Relu"));
    ck_assert_ptr_null(nt_onnx_lowering("com.example", "Gelu"));
    ck_assert_ptr_null(nt_onnx_lowering("", "QGemm"));
    ck_assert_ptr_null(nt_onnx_lowering(NULL, "SparseLengthsSum"));
    ck_assert_ptr_null(nt_caffe2_lowering("Gemm"));
}
END_TEST

START_TEST(given_values_are_not_copied)
{
    nt_tensor *storage = NULL;
    assert_ok(nt_tensor_new(&nt_system_allocator, NT_FLOAT32, 1, (int64_t[]){ 6 }, &storage));
    nt_attr values = { .name = "values", .kind = NT_ATTR_FLOATS, .count = 6, .floats = storage->view.data };
    op_row row = { "GivenTensorFill", CAFFE2, .attrs = { INTS("shape", 2, 3), values } };
    fixture f;
    fixture_open(&f, &row, &nt_system_allocator);
    f.detail.attr_storage = (nt_tensor *[]){ NULL, storage };
    assert_ok(fixture_lower(&f));
    nt_tensor_release(storage);

    const nt_view *view = NULL;
    assert_ok(nt_ir_value_pin(f.lower.outputs[0], &view));
    ck_assert_ptr_eq(view->data, values.floats);
    ck_assert_int_eq(view->rank, 2);
    fixture_close(&f);
}
END_TEST

START_TEST(constant_axes_are_not_negative)
{
    static const op_row row = { "Unsqueeze", 13, .inputs = { "n3", "2" } };
    fixture f;
    fixture_open(&f, &row, &nt_system_allocator);
    f.inputs[1] = nt_lower_int64s(&f.lower, (int64_t[]){ -1, -4 }, 2);
    assert_ok(fixture_lower(&f));

    const nt_view *axes = NULL;
    assert_ok(nt_ir_value_pin(f.lower.outputs[0]->producer->inputs[1], &axes));
    ck_assert_mem_eq(axes->data, ((int64_t[]){ 3, 0 }), 2 * sizeof(int64_t));
    fixture_close(&f);
}
END_TEST

Suite *test_suite(void)
{
    TCase *tests = tcase_create("lower");
    tcase_add_loop_test(tests, lowers_to_the_simplest_form, 0, NT_COUNT_OF(forms));
    tcase_add_loop_test(tests, refuses_by_name, 0, NT_COUNT_OF(unsupported));
    tcase_add_loop_test(tests, names_a_bad_attribute, 0, NT_COUNT_OF(malformed));
    tcase_add_loop_test(tests, names_a_bad_shape, 0, NT_COUNT_OF(mismatched));
    tcase_add_loop_test(tests, finds_every_lowering_and_survives_wrong_inputs, 0, 3);
    tcase_add_test(tests, finds_every_lowering_of_com_microsoft);
    tcase_add_test(tests, keeps_formats_and_domains_apart);
    tcase_add_test(tests, given_values_are_not_copied);
    tcase_add_test(tests, constant_axes_are_not_negative);
    Suite *suite = suite_create("lower");
    suite_add_tcase(suite, tests);
    return suite;
}
