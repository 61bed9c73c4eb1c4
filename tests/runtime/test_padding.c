/* Random nets on a fixed-shape backend give exactly what the reference gives, padded or not. */
#include "base/checked.h"
#include "ir/tensor.h"
#include "tests/support/fixture.h"
#include "tests/support/random.h"

enum {
    NETS = 150,
    MOST_STEPS = 4,
    MOST_SIZE = 7
};

/* Each makes a float tensor of rank 3 from another. In its ops, X and Y stand for those two, T and U for its
 * own values, and A for a random axis. */
static const char *const steps[][4] = {
    { "Y = Tanh(X)" },
    { "Y = Transpose(X) perm=[1,0,2]" },
    { "Y = Transpose(X) perm=[2,0,1]" },
    { "Y = Softmax(X) axis=A" },
    { "Y = LayerNormalization(X, unit) axis=A" },
    { "Y = ReduceMean(X, axisA)" },
    { "T = ReduceMax(X, axisA)", "Y = Sub(X, T)" },
    { "Y = Tile(X, twiceA)" },
    { "T = Neg(X)", "Y = Concat(X, T) axis=A" },
    { "Y = Slice(X, last, least, axisA, last)" },
    { "Y = Slice(X, axis0, axis2, axisA)" },
    { "Y = CumSum(X, scalarA) reverse=1" },
    { "Y = Pad(X, shiftA)" },
    { "Y = Gather(X, last) axis=A" },
    { "Y, T = TopK(X, axis1) axis=A" },
    { "T = ArgMin(X) axis=A select_last_index=1", "Y = Cast(T) to=1" },
    { "T = Transpose(X) perm=[0,2,1]", "Y = MatMul(X, T)" },
    { "T = ReduceSum(X, axis2)", "Y = MatMul(T, wide)" },
    { "T = ReduceSum(X, axis1)", "Y = MatMul(tall, T)" },
    { "T = ReduceSum(X, axis1)", "Y = Conv(T, filter) pads=[1,1]" },
    { "Y = GlobalAveragePool(X)" },
    { "Y = Reshape(X, lineA)" },
    { "T = Flatten(X) axis=A", "Y = Unsqueeze(T, axisA)" },
    { "T = Flatten(X) axis=A", "U = Gemm(T, T) transB=1", "Y = Unsqueeze(U, axisA)" },
    { "T = Shape(X)", "U = Transpose(X) perm=[1,0,2]", "Y = Reshape(U, T)" },
    { "T = Shape(X)", "U = ReduceMin(X, axisA)", "Y = Expand(U, T)" },
    { "T = Shape(X)", "U = ConstantOfShape(T)", "Y = Max(X, U)" },
    { "T = Size(X)", "U = Cast(T) to=1", "Y = Div(X, U)" },
};

static test_backend backend;
static size_t padded_runs;
static size_t real_count;

static nt_status count_padding(test_backend *self, nt_call *call)
{
    (void)self;
    padded_runs += strcmp(call->graph->inputs[0]->name, "v0") == 0 && call->inputs[0]->count > real_count;
    return NT_OK;
}

static void add_weights(fixture *f)
{
    add_weight(f, "unit", tensor_of(f, "1", FLOATS(1)));
    add_weight(f, "wide", tensor_of(f, "1,2", FLOATS(1, -2)));
    add_weight(f, "tall", tensor_of(f, "2,1", FLOATS(1, -2)));
    add_weight(f, "filter", tensor_of(f, "1,1,3", FLOATS(1, -2, 3)));
    add_weight(f, "last", tensor_of(f, "1,int64", INT64S(-1)));
    add_weight(f, "least", tensor_of(f, "1,int64", INT64S(INT64_MIN)));
    for (int axis = 0; axis < 3; axis++) {
        int64_t twice[] = { 1, 1, 1 };
        int64_t line[] = { 1, 1, 1 };
        int64_t shift[6] = { 0 };
        twice[axis] = 2;
        line[axis] = -1;
        shift[axis] = -1;
        shift[3 + axis] = 1;
        add_weight(f, text_of(f, "axis%d", axis), tensor_of(f, "1,int64", INT64S(axis)));
        add_weight(f, text_of(f, "scalar%d", axis), tensor_of(f, "int64", INT64S(axis)));
        add_weight(f, text_of(f, "twice%d", axis), tensor_of(f, "3,int64", twice));
        add_weight(f, text_of(f, "line%d", axis), tensor_of(f, "3,int64", line));
        add_weight(f, text_of(f, "shift%d", axis), tensor_of(f, "6,int64", shift));
    }
}

static void add_step_op(fixture *f, const char *pattern, size_t step, size_t axis)
{
    char text[128];
    nt_text_buffer buffer = nt_text_begin(text, sizeof text);
    for (const char *at = pattern; *at; at++) {
        bool ends_word = strchr(" ,)", at[1]) != NULL;
        if (ends_word && (*at == 'X' || *at == 'Y'))
            nt_text_append(&buffer, "v%zu", step + (*at == 'Y'));
        else if (ends_word && (*at == 'T' || *at == 'U'))
            nt_text_append(&buffer, "%c%zu", *at, step);
        else if (ends_word && *at == 'A')
            nt_text_append(&buffer, "%zu", axis);
        else
            nt_text_append(&buffer, "%c", *at);
    }
    add_op(f, "%s", text);
}

static void compare_run(fixture *f, nt_predictor *reference, uint64_t *seed)
{
    size_t rows = 1 + random_below(seed, MOST_SIZE);
    size_t length = 1 + random_below(seed, MOST_SIZE);
    float data[MOST_SIZE * MOST_SIZE * 2];
    real_count = rows * length * 2;
    for (size_t i = 0; i < real_count; i++)
        data[i] = (float)random_below(seed, 1000) / 500 - 1;
    nt_binding x = { .tensor = tensor_of(f, text_of(f, "%zu,%zu,2", rows, length), data) };
    nt_binding expected = { 0 };
    assert_ok(nt_predictor_run(reference, &x, 1, &expected, 1, NULL));

    const nt_input_shape shape = { .rank = 3, .dims = nt_tensor_view(x.tensor)->dims };
    assert_ok(nt_predictor_prepare(predictor_of(f), &shape, 1));
    size_t compiles = backend.compiles;
    ck_assert(nt_tensor_equal(RUN(f, x.tensor)[0], expected.tensor));
    ck_assert_uint_eq(backend.compiles, compiles);
    nt_tensor_release(expected.tensor);
}

static void check_net(uint64_t seed)
{
    backend = (test_backend){ .flags = NT_BACKEND_FIXED_SHAPES | NT_BACKEND_NO_EMPTY_TENSORS,
                              .refused_types = random_below(&seed, 2) ? "Transpose" : "",
                              .on_run = count_padding };
    fixture *f = fixture_begin_with(NT_FORMAT_ONNX, &backend);
    set_option(f, "max_batch_size", "7");
    add_input(f, "v0", "n,s,2");
    add_weights(f);
    size_t n_steps = 1 + random_below(&seed, MOST_STEPS);
    for (size_t step = 0; step < n_steps; step++) {
        size_t axis = random_below(&seed, 3);
        for (const char *const *op = steps[random_below(&seed, NT_COUNT_OF(steps))]; *op; op++)
            add_step_op(f, *op, step, axis);
    }
    add_outputs(f, text_of(f, "v%zu", n_steps));

    nt_predictor *reference = NULL;
    set_option(f, "reference", "1");
    assert_ok(nt_predictor_create(f->ws, f->net, NULL, &reference));
    set_option(f, "reference", "0");
    transform(f);
    for (int run = 0; run < 3; run++)
        compare_run(f, reference, &seed);
    nt_predictor_release(reference);
    fixture_end(f);
}

START_TEST(padded_runs_equal_the_reference)
{
    padded_runs = 0;
    for (uint64_t net = 0; net < NETS; net++)
        check_net((uint64_t)_i * NETS + net);
    ck_assert_uint_gt(padded_runs, NETS / 2);
}

Suite *test_suite(void)
{
    TCase *tests = NULL;
    Suite *suite = suite_with_case("padding", &tests);
    tcase_add_loop_test(tests, padded_runs_equal_the_reference, 0, 4);
    return suite;
}
