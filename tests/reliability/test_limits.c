/* A few lines of a file that ask for far too much. Each test's process has a cap on its memory and its time.
 */
#include <sys/resource.h>

#include "base/error.h"
#include "base/poison.h"
#include "tests/formats/samples.h"

enum {
    MOST_SECONDS = 10,
    MOST_BYTES = 512 << 20
};

#define HEAD "ir_version: 10 opset_import { version: 21 } opset_import { domain: 'ours' version: 1 } "
#define X "input { name: 'x' type { tensor_type { elem_type: 1 shape { dim { dim_value: 2 } } } } } "
#define Y "output { name: 'y' } "

static fixture *f;

static void set_up(void)
{
    ck_assert_int_eq(setrlimit(RLIMIT_CPU, &(struct rlimit){ MOST_SECONDS, MOST_SECONDS }), 0);
#if !HAS_FEATURE(address_sanitizer) && !HAS_FEATURE(thread_sanitizer) /* they reserve terabytes */
    ck_assert_int_eq(setrlimit(RLIMIT_AS, &(struct rlimit){ MOST_BYTES, MOST_BYTES }), 0);
#endif
    f = fixture_begin(NT_FORMAT_ONNX);
    set_option(f, "threads", "1");
}

static void tear_down(void)
{
    fixture_end(f);
}

static nt_status try_texts(const char *model, const char *init)
{
    nt_source sources[] = { { .data = model, .size = strlen(model) },
                            { .data = init, .size = init ? strlen(init) : 0 } };
    return try_sources(f, &sources[0], init ? &sources[1] : NULL);
}

static nt_status try_run(nt_tensor *input)
{
    nt_binding x = { .tensor = input };
    nt_binding y = { 0 };
    nt_status status = nt_predictor_run(predictor_of(f), &x, input ? 1 : 0, &y, 1, NULL);
    nt_tensor_release(y.tensor);
    return status;
}

/* Each If takes three levels of messages. */
static const char *nested_ifs(int depth)
{
    const char *graph = "node { op_type: 'Neg' input: 'x' output: 'y0' } output { name: 'y0' }";
    for (int i = 1; i <= depth; i++)
        graph = text_of(f,
                        "node { op_type: 'If' input: 'c' output: 'y%d'"
                        " attribute { name: 'then_branch' type: GRAPH g { %s } }"
                        " attribute { name: 'else_branch' type: GRAPH g {"
                        "  node { op_type: 'Abs' input: 'x' output: 'z%d' } output { name: 'z%d' } } } }"
                        " output { name: 'y%d' }",
                        i, graph, i, i, i);
    return text_of(f, HEAD "graph { " X "initializer { name: 'c' data_type: 9 int32_data: 1 } %s }", graph);
}

START_TEST(nesting)
{
    const char *deep = nested_ifs(95);
    assert_fails(try_texts(deep, NULL), NT_ERR_FORMAT, "more than 100 deep; see the option max_nesting");
    assert_fails(nt_context_set_option(f->ctx, "max_nesting", "301"), NT_ERR_ARGUMENT, "300");
    set_option(f, "max_nesting", "300");
    assert_ok(try_texts(deep, NULL));
    transform(f);
    save_and_load(f);
    assert_tensor(RUN(f, tensor_of(f, "2", FLOATS(1, -2)))[0], "2", FLOATS(-1, 2));

    nt_source binary = source_of(saved_bytes(f));
    set_option(f, "max_nesting", NULL);
    assert_fails(try_sources(f, &binary, NULL), NT_ERR_FORMAT,
                 "more than 100 deep; see the option max_nesting");
}

START_TEST(rank)
{
    add_input(f, "x", "1,1,1,1,1,1,1,1,1,1,1,1,1,1,1");
    add_weight(f, "axes", tensor_of(f, "1,int64", INT64S(0)));
    add_op(f, "y = Unsqueeze(x, axes)");
    add_outputs(f, "y");
    set_option(f, "max_rank", "15");
    assert_fails(try_transform(f), NT_ERR_UNSUPPORTED, "rank 16, and the option max_rank is 15");
    set_option(f, "max_rank", NULL);
    transform(f);
    add_op(f, "z = Unsqueeze(y, axes)");
    add_outputs(f, "z");
    assert_fails(nt_predictor_create(f->ws, f->net, NULL, &f->predictor), NT_ERR_UNSUPPORTED, "16");
}

/* A call of F<depth> stands for width ^ depth ops. */
static const char *calls(int depth, int width)
{
    const char *functions = "";
    for (int i = 1; i <= depth; i++) {
        const char *callee = i == 1 ? "op_type: 'Neg'" : text_of(f, "op_type: 'F%d' domain: 'ours'", i - 1);
        const char *nodes = "";
        for (int j = 0; j < width; j++)
            nodes = text_of(f, "%s node { %s input: 'v%d' output: 'v%d' }", nodes, callee, j, j + 1);
        functions = text_of(f,
                            "%s functions { name: 'F%d' domain: 'ours' input: 'v0' output: 'v%d' %s"
                            " opset_import { version: 21 } opset_import { domain: 'ours' version: 1 } }",
                            functions, i, width, nodes);
    }
    return text_of(f,
                   HEAD "graph { " X Y "node { op_type: 'F%d' domain: 'ours' input: 'x' output: 'y' } } %s",
                   depth, functions);
}

START_TEST(function_expansion)
{
    assert_ok(try_texts(calls(60, 8), NULL));
    assert_fails(try_transform(f), NT_ERR_UNSUPPORTED, "max_function_ops");
    assert_fails(nt_predictor_create(f->ws, f->net, NULL, &f->predictor), NT_ERR_UNSUPPORTED,
                 "max_function_ops");

    assert_ok(try_texts(calls(3, 5), NULL));
    set_option(f, "max_function_ops", "100");
    assert_fails(try_transform(f), NT_ERR_UNSUPPORTED, "max_function_ops");
    set_option(f, "max_function_ops", "200");
    transform(f);
    assert_tensor(RUN(f, tensor_of(f, "2", FLOATS(1, -2)))[0], "2", FLOATS(-1, 2));

    assert_ok(try_texts(calls(120, 1), NULL));
    assert_fails(try_transform(f), NT_ERR_UNSUPPORTED, "max_nesting");
    set_option(f, "max_nesting", "120");
    transform(f);
}

static void build_constant(int64_t side, const char *op)
{
    add_input(f, "x", "1");
    add_weight(f, "shape", tensor_of(f, "2,int64", INT64S(side, side)));
    add_op(f, "big = ConstantOfShape(shape)");
    add_op(f, "worked = %s", op);
    add_op(f, "sum = ReduceSum(worked)");
    add_op(f, "y = Add(x, sum)");
    add_outputs(f, "y");
}

START_TEST(the_size_of_a_constant)
{
    build_constant(1 << 20, "Cos(big)");
    assert_fails(try_transform(f), NT_ERR_UNSUPPORTED, "4194304 MB, and the option max_fold_mb is 8192");
    assert_fails(nt_predictor_create(f->ws, f->net, NULL, &f->predictor), NT_ERR_UNSUPPORTED, "max_fold_mb");
    add_weight(f, "shape", tensor_of(f, "2,int64", INT64S(1024, 1024)));
    set_option(f, "max_fold_mb", "3");
    assert_fails(try_transform(f), NT_ERR_UNSUPPORTED, "4 MB, and the option max_fold_mb is 3");
    set_option(f, "max_fold_mb", "4");
    assert_tensor(RUN(f, tensor_of(f, "1", FLOATS(2)))[0], "1,1", FLOATS(2 + 1024 * 1024));
}

START_TEST(the_work_of_a_constant)
{
    build_constant(10000, "MatMul(big, big)");
    assert_fails(try_transform(f), NT_ERR_UNSUPPORTED, "2000 GFLOP to compute a constant");
    set_option(f, "max_fold_gflop", "2000");
    transform(f);
}

static nt_status try_huge_fill(const char *type)
{
    return try_texts(
        "op { type: 'Relu' input: 'w' output: 'y' } external_input: 'w' external_output: 'y'",
        text_of(f, "op { type: '%s' output: 'w' arg { name: 'shape' ints: [16777216, 16777216] } }", type));
}

START_TEST(an_init_net_is_held_to_the_limits)
{
    assert_fails(try_huge_fill("ConstantFill"), NT_ERR_UNSUPPORTED, "max_fold_mb");
    assert_fails(try_huge_fill("XavierFill"), NT_ERR_MEMORY, "max_memory_mb");
}

START_TEST(memory)
{
    add_input(f, "shape", "2,int64");
    add_op(f, "y = ConstantOfShape(shape)");
    add_outputs(f, "y");
    assert_fails(try_run(tensor_of(f, "2,int64", INT64S(1 << 24, 1 << 24))), NT_ERR_MEMORY, "max_memory_mb");
    nt_tensor *sixteen_megabytes = tensor_of(f, "2,int64", INT64S(2048, 2048));
    set_option(f, "max_memory_mb", "8");
    assert_fails(try_run(sixteen_megabytes), NT_ERR_MEMORY,
                 "would pass 8 MB, the limit of the option max_memory_mb");
    assert_ok(try_run(tensor_of(f, "2,int64", INT64S(256, 256))));
    set_option(f, "max_memory_mb", "64");
    for (int i = 0; i < 8; i++) /* what is freed counts no more */
        assert_ok(try_run(sixteen_megabytes));
}

START_TEST(only_a_context_sets_a_limit)
{
    nt_options *options = NULL;
    assert_ok(nt_options_create(f->ctx, &options));
    assert_fails(nt_options_set(options, "max_memory_mb", "1"), NT_ERR_ARGUMENT, "only a whole context");
    nt_options_release(options);
}

#define LOOP(input, body)                                                                                    \
    HEAD "graph { " X Y "initializer { name: 'w' data_type: 1 dims: 2 float_data: [1, 2] }"                  \
         " node { op_type: 'Add' input: ['x', 'last'] output: 'y' }"                                         \
         " node { op_type: 'Loop' input: ['', '', '" input "'] output: 'last'"                               \
         "  attribute { name: 'body' type: GRAPH g { input { name: 'i' } input { name: 'go' }"               \
         "   input { name: 'v' } output { name: 'go' } " body " } } } }"

static const char *const runaways[][2] = {
    { LOOP("x", "node { op_type: 'Neg' input: 'v' output: 'u' } output { name: 'u' }") },
    { LOOP("x", "output { name: 'v' }") },
    { LOOP("w", "node { op_type: 'Neg' input: 'v' output: 'u' } output { name: 'u' }") },
    { "op { type: 'While' input: 'go' arg { name: 'loop_net' n { op { type: 'Tanh' input: 'x' output: 'x' } "
      "} } }"
      " op { type: 'Relu' input: 'x' output: 'y' } external_input: ['x', 'go'] external_output: 'y'",
      "op { type: 'GivenTensorBoolFill' output: 'go' arg { name: 'shape' ints: 1 } arg { name: 'values' "
      "ints: 1 } }" },
};

START_TEST(the_timeout_stops_a_runaway_loop)
{
    assert_ok(try_texts(runaways[_i][0], runaways[_i][1]));
    assert_ok(nt_shape_hints_parse(f->hints, "x:2"));
    set_option(f, "timeout", "20");
    transform(f);
    assert_fails(try_run(tensor_of(f, "2", NULL)), NT_ERR_TIMEOUT, "timeout");
}

Suite *test_suite(void)
{
    TCase *tests = NULL;
    Suite *suite = suite_with_case("limits", &tests);
    tcase_add_checked_fixture(tests, set_up, tear_down);
    tcase_add_test(tests, nesting);
    tcase_add_test(tests, rank);
    tcase_add_test(tests, function_expansion);
    tcase_add_test(tests, the_size_of_a_constant);
    tcase_add_test(tests, the_work_of_a_constant);
    tcase_add_test(tests, an_init_net_is_held_to_the_limits);
    tcase_add_test(tests, memory);
    tcase_add_test(tests, only_a_context_sets_a_limit);
    tcase_add_loop_test(tests, the_timeout_stops_a_runaway_loop, 0, NT_COUNT_OF(runaways));
    return suite;
}
