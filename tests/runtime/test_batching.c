/* What the library proves about joining runs; and that runs of any size share one copy of the weights. */
#include <inttypes.h>
#include <pthread.h>

#include "base/checked.h"
#include "tests/support/fixture.h"

enum {
    MAX_PORTS = 8,
    N_THREADS = 8
};

/* "0,-,0/2 -> 1": each port's axis, and after a slash the input that has its lengths. Or else why not. */
static const char *rows_of(fixture *f, const char *symbol)
{
    nt_predictor *predictor = predictor_of(f);
    nt_rows rows[2 * MAX_PORTS];
    size_t n_inputs = nt_predictor_input_count(predictor);
    if (nt_predictor_find_rows(predictor, symbol, rows, rows + n_inputs) != NT_OK)
        return text_of(f, "%s", nt_last_error());
    const char *text = "";
    for (size_t i = 0; i < n_inputs + nt_predictor_output_count(predictor); i++) {
        const char *separator = i == n_inputs ? " -> " : ",";
        text = text_of(f, "%s%s%s", text, i > 0 ? separator : "",
                       rows[i].axis == NT_UNKNOWN ? "-" : text_of(f, "%d", rows[i].axis));
        if (rows[i].lengths != NT_UNKNOWN)
            text = text_of(f, "%s/%" PRId64, text, rows[i].lengths);
    }
    return text;
}

static const struct {
    const char *x;
    const char *other;
    const char *op;
    const char *expected;
} nets[] = {
    { "n,4", "4", "y = Add(x, other)", "0,- -> 0" },
    { "n,4", "n,1", "y = Add(x, other)", "0,0 -> 0" },
    { "n,4", "n", "y = Transpose(x)", "0,0 -> 1" },
    { "seq,batch", "1", "y = Softmax(x) axis=0", "1,- -> 1" },
    { "n,4", "m,4", "y = Gemm(x, other) transB=1", "0,- -> 0" },
    { "n,4", "4", "y = Relu(other)", "0,- -> -" },
    { "n,2,3,4", "3,3", "y = Attention(x, x, x, other)", "0,- -> 0" },
    { "n,2,3,4", "n,1,3,3", "y = Attention(x, x, x, other)", "0,0 -> 0" },
    { "n,2,3,4", "n,3,3", "y = Attention(x, x, x, other)", "op 0 (Attention) may mix them" },
    { "n,4", "4", "y = Softmax(x) axis=0",
      "the rows of 'n' can't be proved apart: op 0 (Softmax) may mix them" },
    { "n,4", "4", "y = Shape(x)", "op 0 (Shape) may mix them, or depend on their count" },
    { "n,4", "n,4", "y = Gemm(x, other) transB=1", "op 0 (Gemm) may mix them" },
    { "n,4", "n,n", "y = Relu(x)", "'other' has them on two axes" },
    { "n,4", "2,int64", "y = Reshape(x, other)", "the input 'other' decides a shape" },
    { "3,4", "4", "y = Relu(x)", "no input has a first axis that is known to vary" },
};

START_TEST(rows_are_found_or_the_obstacle_is_named)
{
    fixture *f = fixture_begin(NT_FORMAT_ONNX);
    assert_ok(nt_net_set_opset(f->net, "", 23));
    add_input(f, "x", nets[_i].x);
    add_input(f, "other", nets[_i].other);
    add_op(f, "%s", nets[_i].op);
    add_outputs(f, "y");
    transform(f);
    assert_contains(rows_of(f, NULL), nets[_i].expected);
    fixture_end(f);
}

START_TEST(a_symbol_may_be_named_and_the_cut_makes_no_difference)
{
    fixture *f = fixture_begin(NT_FORMAT_ONNX);
    add_input(f, "x", "n,k");
    add_weight(f, "w", tensor_of(f, "2", NULL));
    add_op(f, "a = Relu(x)");
    add_op(f, "b = Tanh(a)");
    add_op(f, "y = Neg(b)");
    add_outputs(f, "y,x,w");
    assert_ok(nt_blocklist_add_types(f->blocklist, "Tanh"));
    transform(f);
    ck_assert_str_eq(rows_of(f, "k"), "1 -> 1,1,-");
    ck_assert_str_eq(rows_of(f, "m"), "no input has a size called 'm'");
    fixture_end(f);
}

static const char *const bags[][2] = {
    { "z = SparseLengthsWeightedSum(table, weights, ids, lengths)", "0/1,0,0,0/1 -> 0,0" },
    { "z = SparseLengthsSum(table, ids, others)", "(SparseLengthsSum) may mix them" },
    { "z = Cast(ids) to=1", "(SparseLengthsSum) may mix them" },
};

START_TEST(ids_are_ragged_if_only_bags_of_one_length_read_them)
{
    fixture *f = fixture_begin(NT_FORMAT_CAFFE2);
    add_input(f, "ids", "total,int64");
    add_input(f, "lengths", "batch,int32");
    add_input(f, "others", "batch,int32");
    add_input(f, "weights", "total");
    add_weight(f, "table", tensor_of(f, "5,2", NULL));
    add_op(f, "y = SparseLengthsSum(table, ids, lengths)");
    add_op(f, "%s", bags[_i][0]);
    add_outputs(f, "y,z");
    transform(f);
    assert_contains(rows_of(f, NULL), bags[_i][1]);
    fixture_end(f);
}

typedef struct client {
    pthread_t thread;
    nt_predictor *predictor;
    nt_tensor *input;
    size_t wrong;
} client;

static void *keep_asking(void *argument)
{
    client *c = argument;
    nt_binding output = { 0 };
    for (int i = 0; i < 10; i++) {
        nt_status status =
            nt_predictor_run(c->predictor, &(nt_binding){ NULL, c->input }, 1, &output, 1, NULL);
        c->wrong += status != NT_OK || *(const float *)nt_tensor_data(output.tensor) != 6;
    }
    nt_tensor_release(output.tensor);
    return NULL;
}

/* All that is ever allocated, from the transform on, has room for the packed weights and not for a second
 * copy. */
START_TEST(eight_threads_and_two_batch_sizes_share_one_copy_of_the_weights)
{
    const size_t weight_bytes = 2048 * 2048 * sizeof(float);
    fixture *f = fixture_begin(NT_FORMAT_ONNX);
    nt_tensor *w = tensor_of(f, "2048,2048", NULL);
    *(float *)nt_tensor_data(w) = 2;
    add_weight(f, "w", w);
    add_input(f, "x", "n,2048");
    add_op(f, "y = MatMul(x, w)");
    add_outputs(f, "y");
    nt_tensor *inputs[] = { tensor_of(f, "1,2048", NULL), tensor_of(f, "16,2048", NULL) };
    size_t before = f->memory.bytes;
    transform(f);

    client clients[N_THREADS];
    for (size_t i = 0; i < NT_COUNT_OF(inputs); i++)
        *(float *)nt_tensor_data(inputs[i]) = 3;
    for (int i = 0; i < N_THREADS; i++) {
        clients[i] = (client){ .predictor = predictor_of(f), .input = inputs[i % 2] };
        ck_assert_int_eq(pthread_create(&clients[i].thread, NULL, keep_asking, &clients[i]), 0);
    }
    for (int i = 0; i < N_THREADS; i++) {
        pthread_join(clients[i].thread, NULL);
        ck_assert_uint_eq(clients[i].wrong, 0);
    }
    ck_assert_uint_lt(f->memory.bytes - before, weight_bytes * 3 / 2);
    fixture_end(f);
}

Suite *test_suite(void)
{
    TCase *tests = NULL;
    Suite *suite = suite_with_case("batching", &tests);
    tcase_add_loop_test(tests, rows_are_found_or_the_obstacle_is_named, 0, NT_COUNT_OF(nets));
    tcase_add_test(tests, a_symbol_may_be_named_and_the_cut_makes_no_difference);
    tcase_add_loop_test(tests, ids_are_ragged_if_only_bags_of_one_length_read_them, 0, NT_COUNT_OF(bags));
    tcase_add_test(tests, eight_threads_and_two_batch_sizes_share_one_copy_of_the_weights);
    return suite;
}
