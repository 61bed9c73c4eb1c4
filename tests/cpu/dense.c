/* Matrix products and embedding bags. */
#include "tests/cpu/trial.h"
#include "tests/support/random.h"

static const net_case constant_right[] = {
    { "x:1,700", "w:203,700 b:203", "y = Gemm(x,w,b) transB=1", "y", "Gemm" },
    { "x:13,37", "w:37,45 b:1,45", "y = Gemm(x,w,b) alpha=0.5 beta=-2.0", "y", "Gemm" },
    { "x:5,1", "w:1,1 b=3", "y = Gemm(x,w,b)", "y", "Gemm" },
    { "x:251,19", "w:19,49", "y = MatMul(x,w)", "y", "MatMul" },
    { "x:2,3,7,530", "w:530,131", "y = MatMul(x,w)", "y", "MatMul" },
    { "x:33", "w:33,9", "y = MatMul(x,w)", "y", "MatMul" },
    { "x:0,33", "w:33,9", "y = MatMul(x,w)", "y", "" },
    { "x:2,9,300 r:2,9,41", "w:300,41 b:41 k:41",
      "t = Tanh(r); a = MatMul(x,w); c = Add(b,a); m = Mul(c,k); s = Add(m,t); y = Relu(s)", "y",
      "Tanh MatMul" },
    { "x:4,6", "w:6,5 g:5 h:5 m:5 +v:5", "a = MatMul(x,w); y = BatchNormalization(a,g,h,m,v)", "y",
      "MatMul" },
    /* Here BatchNormalization's channels are not the product's columns. */
    { "x:2,5,6", "w:6,5 g:5 h:5 m:5 +v:5", "a = MatMul(x,w); y = BatchNormalization(a,g,h,m,v)", "y",
      "MatMul BatchNormalization" },
    /* One matrix, packed as it is, transposed and scaled. */
    { "x:3,7", "w:7,7 k:7",
      "a = MatMul(x,w); b = Gemm(a,w) transB=1; c = MatMul(b,w); d = Mul(c,k); y = MatMul(d,w)", "y",
      "MatMul Gemm MatMul MatMul" },
    /* Weights enough to share blocks of huge pages, and to outgrow the first of them. */
    { "x:2,500", "~a:500,500 ~b:500,500 ~c:500,500 ~d:500,500 ~e:500,500 ~f:500,500 g:500",
      "h = MatMul(x,a); i = MatMul(h,b); j = MatMul(i,c); k = Gemm(j,d,g); l = MatMul(k,e); y = MatMul(l,f)",
      "y", "MatMul MatMul MatMul Gemm MatMul MatMul" },
    { "x:7,3", "w:7,5", "y = Gemm(x,w) transA=1", "y", "reference:Gemm" },
    { "x:5,7", "w:7,5 c:5,1", "y = Gemm(x,w,c)", "y", "reference:Gemm" },
};

static const net_case variable_right[] = {
    { "a:2,3,29,33 b:2,3,33,29", "", "y = MatMul(a,b)", "y", "MatMul" },
    { "a:3,1,5,7 b:4,7,18", "", "y = MatMul(a,b)", "y", "MatMul" },
    { "a:4,3,5,7 b:4,1,7,9", "", "y = MatMul(a,b)", "y", "MatMul" },
    { "a:5,7 b:3,7,2", "", "y = MatMul(a,b)", "y", "MatMul" },
    { "a:250,9 b:9,270", "", "y = MatMul(a,b)", "y", "MatMul" },
    { "a:1,300 b:300,150", "", "y = MatMul(a,b)", "y", "MatMul" },
    { "a:6,4,16", "", "t = Transpose(a) perm=[0,2,1]; y = MatMul(a,t)", "y", "Transpose MatMul" },
    { "a:2,5,7", "b:2,7,3", "y = MatMul(a,b)", "y", "MatMul" },
    { "a:9,21 b:35,21 c:35", "", "y = Gemm(a,b,c) transB=1", "y", "Gemm" },
    { "a:2,3,0 b:2,0,5", "", "y = MatMul(a,b)", "y", "MatMul" },
    { "a:3,5 b:5", "", "y = MatMul(a,b)", "y", "reference:MatMul" },
};

START_TEST(products_with_weights)
{
    run_case(constant_right, _i);
}
END_TEST

START_TEST(products_of_activations)
{
    run_case(variable_right, _i);
}
END_TEST

enum {
    TABLE_ROWS = 50
};

typedef struct bags {
    size_t count;
    size_t longest;
    size_t width;
    bool has_wide_indices;
    bool has_weights;
} bags;

static const bags bag_cases[] = {
    { 7, 5, 16, false, false }, { 200, 45, 77, true, false }, { 9, 40, 3, false, true },
    { 3, 20, 300, true, true }, { 4, 0, 8, false, false },    { 0, 0, 8, true, false },
    { 5, 3, 0, false, false },
};

typedef struct lookup_inputs {
    void *indices;
    int32_t *lengths;
} lookup_inputs;

static lookup_inputs build_lookup(trial *t, const bags *b)
{
    int32_t *lengths = nt_tensor_data(tensor_of(t->f, text_of(t->f, "%zu,int32", b->count), NULL));
    size_t total = 0;
    for (size_t i = 0; i < b->count; i++) {
        lengths[i] = (int32_t)(i == 0 ? b->longest : random_below(&t->random, b->longest + 1));
        total += (size_t)lengths[i];
    }
    lookup_inputs in;
    in.indices = trial_input(t, "indices", text_of(t->f, "%zu,int%d", total, b->has_wide_indices ? 64 : 32));
    in.lengths = trial_input(t, "lengths", text_of(t->f, "%zu,int32", b->count));
    for (size_t i = 0; i < b->count; i++)
        in.lengths[i] = lengths[i];
    for (size_t i = 0; i < total; i++) {
        size_t row = random_below(&t->random, TABLE_ROWS);
        if (b->has_wide_indices)
            ((int64_t *)in.indices)[i] = (int64_t)row;
        else
            ((int32_t *)in.indices)[i] = (int32_t)row;
    }
    trial_constants(t, text_of(t->f, "table:%d,%zu", TABLE_ROWS, b->width));
    if (b->has_weights) {
        trial_input(t, "weights", text_of(t->f, "%zu", total));
        add_op(t->f, "y = SparseLengthsWeightedSum(table, weights, indices, lengths)");
    } else {
        add_op(t->f, "y = SparseLengthsSum(table, indices, lengths)");
    }
    add_outputs(t->f, "y");
    return in;
}

START_TEST(embedding_bags)
{
    trial t;
    trial_begin(&t, NT_FORMAT_CAFFE2, (trial_mode)(_i % TRIAL_MODES), (uint64_t)_i);
    build_lookup(&t, &bag_cases[_i / TRIAL_MODES]);
    trial_compare(&t);
    ck_assert_str_eq(t.spy.steps, "SparseLengthsSum");
    fixture_end(t.f);
}
END_TEST

static nt_status try_lookup(trial *t)
{
    nt_binding output = { 0 };
    nt_status status = nt_predictor_run(predictor_of(t->f), t->inputs, t->n_inputs, &output, 1, NULL);
    nt_tensor_release(output.tensor);
    return status;
}

START_TEST(bad_indices_and_lengths_are_errors)
{
    trial t;
    trial_begin(&t, NT_FORMAT_CAFFE2, FIXED_SIZES, 1);
    lookup_inputs in =
        build_lookup(&t, &(bags){ .count = 1, .longest = 3, .width = 4, .has_wide_indices = true });
    transform(t.f);
    int64_t *indices = in.indices;
    static const int64_t bad_indices[] = { TABLE_ROWS, -1, INT64_C(1) << 32 };
    for (size_t i = 0; i < 3; i++) {
        indices[2] = bad_indices[i];
        assert_fails(try_lookup(&t), NT_ERR_DATA, "out of range");
    }
    indices[2] = TABLE_ROWS - 1;
    in.lengths[0] = -1;
    assert_fails(try_lookup(&t), NT_ERR_DATA, "negative");
    in.lengths[0] = 4;
    assert_fails(try_lookup(&t), NT_ERR_DATA, "add up to 4, but there are 3");
    in.lengths[0] = 2;
    assert_fails(try_lookup(&t), NT_ERR_DATA, "add up to 2, but there are 3");
    in.lengths[0] = 3;
    assert_ok(try_lookup(&t));
    fixture_end(t.f);
}
END_TEST

Suite *test_suite(void)
{
    TCase *tests = tcase_create("dense");
    tcase_add_loop_test(tests, products_with_weights, 0, CASE_RUNS(constant_right));
    tcase_add_loop_test(tests, products_of_activations, 0, CASE_RUNS(variable_right));
    tcase_add_loop_test(tests, embedding_bags, 0, CASE_RUNS(bag_cases));
    tcase_add_test(tests, bad_indices_and_lengths_are_errors);
    Suite *suite = suite_create("cpu");
    suite_add_tcase(suite, tests);
    return suite;
}
