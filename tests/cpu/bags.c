/* Embedding bags, and the interaction of their results. */
#include "tests/cpu/trial.h"
#include "tests/support/random.h"

enum {
    TABLE_ROWS = 50
};

typedef struct bags {
    const char *op;
    size_t bits; /* of an element of the table */
    size_t count;
    size_t longest;
    size_t width;
    bool has_wide_indices;
} bags;

static const bags bag_cases[] = {
    { "SparseLengthsSum", 32, 7, 5, 16, false },
    { "SparseLengthsSum", 32, 200, 45, 77, true },
    { "SparseLengthsSum", 32, 4, 0, 8, false },
    { "SparseLengthsSum", 32, 0, 0, 8, true },
    { "SparseLengthsSum", 32, 5, 3, 0, false },
    { "SparseLengthsWeightedSum", 32, 9, 40, 3, false },
    { "SparseLengthsWeightedSum", 32, 3, 20, 247, true },
    { "SparseLengthsMean", 32, 30, 3, 21, true },
    { "SparseLengthsSum", 16, 6, 20, 247, false },
    { "SparseLengthsWeightedSum", 16, 6, 20, 3, true },
    { "SparseLengthsMean", 16, 30, 3, 64, true },
    { "SparseLengthsSumFused8BitRowwise", 8, 100, 30, 64, true },
    { "SparseLengthsWeightedSumFused8BitRowwise", 8, 6, 20, 247, false },
    { "SparseLengthsMeanFused8BitRowwise", 8, 30, 3, 3, false },
    { "SparseLengthsSumFused4BitRowwise", 4, 6, 20, 246, true },
    { "SparseLengthsWeightedSumFused4BitRowwise", 4, 6, 20, 2, false },
    { "SparseLengthsSumFused2BitRowwise", 2, 6, 20, 12, false },
    { "SparseLengthsWeightedSumFused2BitRowwise", 2, 6, 20, 244, true },
};

/* Of either sign, and between 1/8 and 2. */
static uint16_t draw_half(trial *t)
{
    return (uint16_t)(random_below(&t->random, 2) << 15 | (0x3000 + random_below(&t->random, 0x1000)));
}

static void draw_row_of_codes(trial *t, const bags *b, uint8_t *row)
{
    size_t code_bytes = b->width * b->bits / 8;
    for (size_t i = 0; i < code_bytes; i++)
        row[i] = (uint8_t)random_below(&t->random, 256);
    const float wide[] = { (float)random_below(&t->random, 100) / 1e4F, -(float)random_below(&t->random, 3) };
    const uint16_t narrow[] = { draw_half(t), draw_half(t) };
    if (b->bits == 8)
        memcpy(row + code_bytes, wide, sizeof wide);
    else
        memcpy(row + code_bytes, narrow, sizeof narrow);
}

/* It is an input, so that it ends at an unreadable page. */
static void add_table(trial *t, size_t bits, size_t width)
{
    if (bits == 32) {
        trial_input(t, "table", text_of(t->f, "%d,%zu", TABLE_ROWS, width));
    } else if (bits == 16) {
        uint16_t *halves = trial_input(t, "table", text_of(t->f, "%d,%zu,float16", TABLE_ROWS, width));
        for (size_t i = 0; i < TABLE_ROWS * width; i++)
            halves[i] = draw_half(t);
    } else {
        size_t row_bytes = width * bits / 8 + (bits == 8 ? 8 : 4);
        uint8_t *rows = trial_input(t, "table", text_of(t->f, "%d,%zu,uint8", TABLE_ROWS, row_bytes));
        for (size_t row = 0; row < TABLE_ROWS; row++)
            draw_row_of_codes(t, &(bags){ .bits = bits, .width = width }, rows + row * row_bytes);
    }
}

/* The first is the table's last row. */
static void *add_indices(trial *t, const char *shape, int64_t least)
{
    void *data = trial_input(t, "indices", shape);
    const nt_view *view = nt_tensor_view(t->inputs[t->n_inputs - 1].tensor);
    for (size_t i = 0; i < view->count; i++) {
        int64_t row = least + (int64_t)random_below(&t->random, (size_t)(TABLE_ROWS - least));
        if (view->dtype == NT_INT64)
            ((int64_t *)data)[i] = i == 0 ? TABLE_ROWS - 1 : row;
        else
            ((int32_t *)data)[i] = i == 0 ? TABLE_ROWS - 1 : (int32_t)row;
    }
    return data;
}

typedef struct lookup_inputs {
    void *indices;
    int32_t *lengths;
} lookup_inputs;

static lookup_inputs build_lookup(trial *t, const bags *b)
{
    t->title = b->op;
    add_table(t, b->bits, b->width);
    lookup_inputs in = { .lengths = trial_input(t, "lengths", text_of(t->f, "%zu,int32", b->count)) };
    size_t total = 0;
    for (size_t i = 0; i < b->count; i++) {
        in.lengths[i] = (int32_t)(i == 0 ? b->longest : random_below(&t->random, b->longest + 1));
        total += (size_t)in.lengths[i];
    }
    in.indices = add_indices(t, text_of(t->f, "%zu,int%d", total, b->has_wide_indices ? 64 : 32), 0);
    bool has_weights = strstr(b->op, "Weighted") != NULL;
    if (has_weights)
        trial_input(t, "weights", text_of(t->f, "%zu", total));
    add_op(t->f, "y = %s(table, %sindices, lengths)", b->op, has_weights ? "weights, " : "");
    add_outputs(t->f, "y");
    return in;
}

START_TEST(bags_with_lengths)
{
    const bags *b = &bag_cases[_i / TRIAL_MODES];
    trial t;
    trial_begin(&t, NT_FORMAT_CAFFE2, (trial_mode)(_i % TRIAL_MODES), (uint64_t)_i);
    build_lookup(&t, b);
    trial_compare(&t);
    ck_assert_str_eq(t.spy.steps, b->bits > 8 ? "SparseLengthsSum" : "SparseLengthsSumRowwise");
    fixture_end(t.f);
}

/* Each exponent has a run of its own, so that a large number hides no error in a small one. */
START_TEST(every_kind_of_float16_is_decoded)
{
    static const uint16_t firsts[] = { 0x0000, 0x0400, 0x7800, 0x7c00, 0x8000, 0xfc00 };
    trial t;
    trial_begin(&t, NT_FORMAT_CAFFE2, FIXED_SIZES, 0);
    uint16_t *row = trial_input(&t, "table", "1,1024,float16");
    for (uint16_t i = 0; i < 1024; i++)
        row[i] = firsts[_i] + i;
    trial_input(&t, "indices", "1,int32");
    *(int32_t *)trial_input(&t, "lengths", "1,int32") = 1;
    add_op(t.f, "y = SparseLengthsSum(table, indices, lengths)");
    add_outputs(t.f, "y");
    trial_compare(&t);
    fixture_end(t.f);
}

static const struct {
    size_t bits;
    const char *indices;
    net_case net; /* it also has `table`, of 50 x 21, and `indices` */
} gathered_cases[] = {
    { 32, "70,9,int64", { "", "a=[1]", "r = Gather(table, indices); y = ReduceSum(r, a)", "y", "Gather" } },
    { 32,
      "2,3,4,int32",
      { "", "a=[-2]", "r = Gather(table, indices); y = ReduceMean(r, a) keepdims=0", "y", "Gather" } },
    { 32, "5,int64", { "", "a=[0]", "r = Gather(table, indices); y = ReduceSum(r, a)", "y", "Gather" } },
    { 32, "3,0,int64", { "", "a=[1]", "r = Gather(table, indices); y = ReduceMean(r, a)", "y", "Gather" } },
    { 32,
      "3,4,int64",
      { "w:3,4,1", "a=[1]", "r = Gather(table, indices); m = Mul(w, r); y = ReduceSum(m, a)", "y",
        "Gather" } },
    { 16,
      "3,4,int64",
      { "", "a=[1]", "h = Gather(table, indices); r = Cast(h) to=1; y = ReduceSum(r, a)", "y", "Gather" } },

    /* These are no bags. */
    { 32, "3,4,int64", { "", "a=[0]", "r = Gather(table, indices); y = ReduceSum(r, a)", "y", NULL } },
    { 32, "3,4,int64", { "", "a=[1,2]", "r = Gather(table, indices); y = ReduceSum(r, a)", "y", NULL } },
    { 32, "3,4,int64", { "", "a=[1]", "r = Gather(table, indices); y = ReduceSum(r, a)", "y,r", NULL } },
    { 32,
      "3,4,int64",
      { "w:1,4,1", "a=[1]", "r = Gather(table, indices); m = Mul(r, w); y = ReduceSum(m, a)", "y", NULL } },
};

START_TEST(bags_of_gathered_rows)
{
    size_t index = (size_t)_i / TRIAL_MODES;
    const net_case *net = &gathered_cases[index].net;
    trial t;
    trial_begin(&t, NT_FORMAT_ONNX, (trial_mode)(_i % TRIAL_MODES), (uint64_t)_i);
    add_table(&t, gathered_cases[index].bits, 21);
    add_indices(&t, gathered_cases[index].indices, -TABLE_ROWS);
    trial_build(&t, net);
    trial_compare(&t);
    if (!net->steps)
        assert_contains(t.spy.steps, "ReduceSum");
    else if (t.mode != SYMBOLIC_SIZES)
        ck_assert_str_eq(t.spy.steps, net->steps);
    fixture_end(t.f);
}

#define PRODUCTS "s = Concat(a, b, c) axis=1; t = Transpose(s) perm=[0,2,1]; p = MatMul(s, t)"
#define PICKED PRODUCTS "; f = Flatten(p); y = Gather(f, picks) axis=1"

static const net_case interactions[] = {
    { "a:400,1,64 b:400,1,64 c:400,2,64", "picks=[4,8,9,12,13,14,-1]", PICKED, "y", "Concat" },
    { "a:3,1,37 b:3,0,37 c:3,40,37", "picks=[1680,-1681,77]", PICKED, "y", "Concat" },
    { "a:2,1,0 b:2,1,0 c:2,1,0", "picks=[3]", PICKED, "y", "Concat" },
    { "a:5,1,3 b:5,3,3 c:5,1,3", "", PRODUCTS, "p", "Concat" },
};

START_TEST(interactions_are_one_step)
{
    run_case(interactions, _i);
}

static nt_status try_run(trial *t)
{
    nt_binding output = { 0 };
    nt_status status = nt_predictor_run(predictor_of(t->f), t->inputs, t->n_inputs, &output, 1, NULL);
    nt_tensor_release(output.tensor);
    return status;
}

START_TEST(a_pick_out_of_range_is_an_error)
{
    trial t;
    trial_begin(&t, NT_FORMAT_ONNX, FIXED_SIZES, 1);
    trial_build(&t, &(net_case){ "a:2,1,4 b:2,1,4 c:2,1,4", "picks=[3,9]", PICKED, "y", NULL });
    nt_status status = try_transform(t.f);
    assert_fails(status == NT_OK ? try_run(&t) : status, NT_ERR_DATA, "out of range");
    fixture_end(t.f);
}

START_TEST(bad_indices_and_lengths_are_errors)
{
    trial t;
    trial_begin(&t, NT_FORMAT_CAFFE2, FIXED_SIZES, 1);
    lookup_inputs in = build_lookup(&t, &(bags){ "SparseLengthsSum", 32, 1, 3, 4, true });
    transform(t.f);
    int64_t *indices = in.indices;
    static const int64_t bad_indices[] = { TABLE_ROWS, -1, INT64_C(1) << 32 };
    for (size_t i = 0; i < 3; i++) {
        indices[2] = bad_indices[i];
        assert_fails(try_run(&t), NT_ERR_DATA, "out of range");
    }
    indices[2] = TABLE_ROWS - 1;
    in.lengths[0] = -1;
    assert_fails(try_run(&t), NT_ERR_DATA, "negative");
    in.lengths[0] = 4;
    assert_fails(try_run(&t), NT_ERR_DATA, "add up to 4, but there are 3");
    in.lengths[0] = 2;
    assert_fails(try_run(&t), NT_ERR_DATA, "add up to 2, but there are 3");
    in.lengths[0] = 3;
    assert_ok(try_run(&t));
    fixture_end(t.f);
}

START_TEST(a_gathered_index_out_of_range_is_an_error)
{
    trial t;
    trial_begin(&t, NT_FORMAT_ONNX, FIXED_SIZES, 1);
    add_table(&t, 32, 4);
    int64_t *indices = add_indices(&t, "2,3,int64", 0);
    trial_build(&t, &gathered_cases[0].net);
    transform(t.f);
    static const int64_t bad_indices[] = { TABLE_ROWS, -TABLE_ROWS - 1, INT64_MIN, INT64_MAX };
    for (size_t i = 0; i < 4; i++) {
        indices[5] = bad_indices[i];
        assert_fails(try_run(&t), NT_ERR_DATA, "out of range");
    }
    indices[5] = -TABLE_ROWS;
    assert_ok(try_run(&t));
    fixture_end(t.f);
}

static fixture *begin_ragged_lookup(void)
{
    fixture *f = fixture_begin(NT_FORMAT_CAFFE2);
    add_weight(f, "table", tensor_of(f, "3,1", FLOATS(1, 10, 100)));
    add_input(f, "indices", "n,int32");
    add_input(f, "weights", "m");
    add_input(f, "lengths", "1,int32");
    add_op(f, "y = SparseLengthsWeightedSum(table, weights, indices, lengths)");
    return f;
}

static nt_status run_ragged(fixture *f, int32_t n_indices, int32_t n_weights, nt_tensor *output,
                            size_t *allocations)
{
    nt_binding inputs[] = {
        { "indices", tensor_of(f, text_of(f, "%d,int32", n_indices), INT32S(0, 1, 2, 2)) },
        { "weights", tensor_of(f, text_of(f, "%d", n_weights), FLOATS(1, 2, 3, 4)) },
        { "lengths", tensor_of(f, "1,int32", &n_indices) },
    };
    size_t before = f->memory.calls;
    nt_status status = nt_predictor_run(predictor_of(f), inputs, 3, &(nt_binding){ NULL, output }, 1, NULL);
    *allocations = f->memory.calls - before;
    return status;
}

START_TEST(one_plan_serves_lists_of_any_length)
{
    static const float sums[] = { 0, 1, 21, 321, 721 };
    fixture *f = begin_ragged_lookup();
    add_outputs(f, "y");
    transform(f);
    nt_tensor *y = tensor_of(f, "1,1", NULL);
    size_t allocations = 0;
    assert_ok(run_ragged(f, _i, _i, y, &allocations));
    for (int32_t length = 0; length <= 4; length++) {
        assert_ok(run_ragged(f, length, length, y, &allocations));
        assert_tensor(y, "1,1", &sums[length]);
        ck_assert_uint_eq(allocations, 0);
    }
    assert_fails(run_ragged(f, 4, 3, y, &allocations), NT_ERR_SHAPE, "3 weights for 4 indices");
    fixture_end(f);
}

START_TEST(a_list_that_others_read_is_planned_for_its_length)
{
    static const float squares[] = { 1, 4, 9, 16 };
    fixture *f = begin_ragged_lookup();
    add_op(f, "z = Mul(weights, weights)");
    add_outputs(f, "z,y");
    transform(f);
    nt_tensor *z = tensor_of(f, "1", NULL);
    for (int32_t length = 1; length <= 4; length++) {
        assert_ok(run_ragged(f, length, length, z, &(size_t){ 0 }));
        assert_tensor(z, text_of(f, "%d", length), squares);
    }
    fixture_end(f);
}

Suite *test_suite(void)
{
    TCase *tests = NULL;
    Suite *suite = suite_with_case("bags", &tests);
    tcase_add_loop_test(tests, bags_with_lengths, 0, CASE_RUNS(bag_cases));
    tcase_add_loop_test(tests, every_kind_of_float16_is_decoded, 0, 6);
    tcase_add_loop_test(tests, bags_of_gathered_rows, 0, CASE_RUNS(gathered_cases));
    tcase_add_loop_test(tests, interactions_are_one_step, 0, CASE_RUNS(interactions));
    tcase_add_test(tests, a_pick_out_of_range_is_an_error);
    tcase_add_test(tests, bad_indices_and_lengths_are_errors);
    tcase_add_test(tests, a_gathered_index_out_of_range_is_an_error);
    tcase_add_loop_test(tests, one_plan_serves_lists_of_any_length, 0, 3);
    tcase_add_test(tests, a_list_that_others_read_is_planned_for_its_length);
    return suite;
}
