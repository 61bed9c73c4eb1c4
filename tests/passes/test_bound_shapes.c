/* Hints in Caffe2's forms, the list of weights, and invented shapes. */
#include "base/checked.h"
#include "eval/bind.h"
#include "tests/support/fixture.h"

static fixture *f;

static void set_up(void)
{
    f = fixture_begin(NT_FORMAT_CAFFE2);
}

static void tear_down(void)
{
    fixture_end(f);
}

/* "float32[batch,2] 8": the net's hint, and then the bound of each axis that varies. */
static const char *hint_of(const char *name)
{
    const nt_port *hint = nt_net_shape_hint(f->net, name);
    if (!hint)
        return "none";
    const char *text = text_of(f, "%s", nt_port_format(hint).text);
    for (int axis = 0; axis < hint->rank; axis++) {
        const char *symbol = nt_port_symbol(hint, axis);
        if (symbol)
            text = text_of(f, "%s %d", text, (int)nt_hint_set_bound(&f->net->model->hints, symbol));
    }
    return text;
}

#define assert_hint(name, expected)                                                                          \
    do {                                                                                                     \
        const char *found_ = hint_of(name);                                                                  \
        ck_assert_str_eq(found_, expected);                                                                  \
    } while (0)

/* A vector that was measured at a batch of 4 and a sequence of 3. */
static nt_status add_vector(const char *name, int64_t size, nt_dim_type type)
{
    nt_bound_shape shape = { sizeof shape, name, NT_FLOAT32, 1, &size, &type, NULL, 4, 3 };
    return nt_shape_hints_add_bound_shape(f->hints, &shape);
}

static void set_limits(const char *batch, const char *seq)
{
    set_option(f, "max_batch_size", batch);
    set_option(f, "max_seq_size", seq);
}

static void forget_given_hints(void)
{
    nt_shape_hints_release(f->hints);
    assert_ok(nt_shape_hints_create(f->ctx, &f->hints));
}

static void add_layer(const char *op, const char *weight_shape)
{
    add_weight(f, "w", tensor_of(f, weight_shape, NULL));
    add_weight(f, "b", tensor_of(f, "2", FLOATS(1, 2)));
    add_op(f, "%s", op);
    add_outputs(f, "y");
}

/* Each bound is as given, at a batch of 8 and a sequence of 5, and then at 2 and 1. */
static const struct {
    int size;
    const char *hint;
    int bounds[3];
} dim_types[] = {
    [NT_DIM_UNKNOWN] = { 4, "float32[?]", { 0 } },
    [NT_DIM_CONSTANT] = { 8, "float32[8]", { 0 } },
    [NT_DIM_BATCH] = { 4, "float32[batch]", { 4, 8, 2 } },
    [NT_DIM_BATCH_OF_FEATURE_MAX] = { 28, "float32[batch_length.x.0]", { 28, 56, 14 } },
    [NT_DIM_BATCH_OF_FEATURE_MAX_DEFAULT] = { 12, "float32[batch_seq.x.0]", { 12, 40, 2 } },
    [NT_DIM_FEATURE_MAX] = { 7, "float32[length.x.0]", { 7, 7, 7 } },
    [NT_DIM_FEATURE_MAX_DEFAULT] = { 3, "float32[seq.x.0]", { 3, 5, 1 } },
};

static void assert_bounded(int type, int step)
{
    int bound = dim_types[type].bounds[step];
    const char *hint = dim_types[type].hint;
    assert_hint("x", bound ? text_of(f, "%s %d", hint, bound) : hint);
    if (!bound)
        return;
    const char *largest = text_of(f, "%d", bound);
    ck_assert_int_eq(nt_tensor_view(RUN(f, tensor_of(f, largest, NULL))[0])->dims[0], bound);
    assert_tensor(RUN(f, tensor_of(f, "1", FLOATS(-2)))[0], "1", FLOATS(0));
    nt_binding too_large = { "x", tensor_of(f, text_of(f, "%d", bound + 1), NULL) };
    assert_fails(nt_predictor_run(f->predictor, &too_large, 1, &(nt_binding){ 0 }, 1, NULL), NT_ERR_ARGUMENT,
                 largest);
}

static void add_relu(void)
{
    add_op(f, "y = Relu(x)");
    add_outputs(f, "y");
}

START_TEST(each_dim_type_is_scaled_to_the_options)
{
    add_relu();
    assert_ok(add_vector("x", dim_types[_i].size, (nt_dim_type)_i));
    transform(f);
    assert_bounded(_i, 0);
    set_limits("8", "5");
    transform(f);
    assert_bounded(_i, 1);
}

START_TEST(a_remembered_bound_follows_later_options)
{
    add_relu();
    assert_ok(add_vector("x", dim_types[_i].size, (nt_dim_type)_i));
    transform(f);
    forget_given_hints();
    save_and_load(f);
    set_limits("8", "5");
    transform(f);
    assert_bounded(_i, 1);
    set_limits("2", "1");
    transform(f);
    assert_bounded(_i, 2);
    set_limits("0", "0");
    transform(f);
    assert_bounded(_i, 2);
}

START_TEST(a_size_that_cannot_be_scaled_is_an_error)
{
    add_relu();
    set_limits("8", "0");
    assert_ok(add_vector("x", 6, NT_DIM_BATCH));
    assert_fails(try_transform(f), NT_ERR_SHAPE, "6 is no multiple of the max_batch_size 4");
    assert_ok(add_vector("x", INT64_C(1) << 40, NT_DIM_BATCH_OF_FEATURE_MAX));
    set_limits("1073741824", "0");
    assert_fails(try_transform(f), NT_ERR_SHAPE, "overflows");
    assert_fails(add_vector("x", 4, (nt_dim_type)7), NT_ERR_ARGUMENT, "7 is not a dim type");
    assert_fails(add_vector("x", NT_UNKNOWN, NT_DIM_BATCH), NT_ERR_ARGUMENT, "no size");
}

static void add_copies(void)
{
    add_op(f, "y = Copy(a)");
    add_op(f, "z = Copy(b)");
    add_outputs(f, "y,z");
}

static const struct {
    const char *text;
    const char *a;
    const char *b;
} strings[] = {
    { "a:4,2;b:4,3", "float32[batch,2] 4", "float32[batch,3] 4" },
    { " a : 4, 2 ; ", "float32[batch,2] 4", "none" },
    { "a:4,2", "float32[batch,2] 4", "none" },
    { "a,4,2#b,4,INT32#", "float32[batch,2] 4", "int32[batch] 4" },
    { "b,40,int64#a,4,half", "float16[batch] 4", "int64[batch_length.b.0] 40" },
    { "a,4,byte#a,9#b,double", "uint8[batch] 4", "float64[]" },
    { "", "none", "none" },
};

START_TEST(both_string_formats_are_read)
{
    add_copies();
    assert_ok(nt_shape_hints_parse_caffe2(f->hints, strings[_i].text));
    transform(f);
    assert_hint("a", strings[_i].a);
    assert_hint("b", strings[_i].b);
}

START_TEST(a_name_may_hold_a_colon_or_imply_a_type)
{
    const char *const texts[] = { "a:0,4#", "scope:b,4", "c_int8,4", "d_int8:4" };
    const char *const names[] = { "a:0", "scope:b", "c_int8", "d_int8" };
    for (size_t i = 0; i < NT_COUNT_OF(texts); i++) {
        assert_ok(nt_net_add_input(f->net, names[i], NULL));
        assert_ok(nt_shape_hints_parse_caffe2(f->hints, texts[i]));
    }
    add_op(f, "y = Copy(c_int8)");
    transform(f);
    for (size_t i = 0; i < NT_COUNT_OF(names); i++)
        assert_hint(names[i], i == 2 ? "uint8[batch] 4" : "float32[batch] 4");
}

static const char *const bad_strings[][2] = {
    { "a,4#b,4,flaot", "'flaot'" }, { "a,4#b,4,string", "'string'" }, { "a,4#b,-4,2", "'-4'" },
    { "a:4;b:4,int64", "'int64'" }, { "a:4;b,4", "NAME:D0,D1" },      { "a:4;b:4#", "both" },
    { "a,4#b", "NAME,D0,D1" },      { "a,4#,4", "name is empty" },    { "a:4;b:c:4", "'c:4'" },
};

START_TEST(a_malformed_string_adds_nothing)
{
    assert_fails(nt_shape_hints_parse_caffe2(f->hints, bad_strings[_i][0]), NT_ERR_ARGUMENT,
                 bad_strings[_i][1]);
    ck_assert(!nt_shape_hints_has(f->hints, "a"));
}

START_TEST(a_new_bound_for_a_list_leaves_the_batch_alone)
{
    add_copies();
    assert_ok(nt_shape_hints_parse_caffe2(f->hints, "a,4#b,40"));
    transform(f);
    forget_given_hints();
    assert_ok(nt_shape_hints_parse_caffe2(f->hints, "b,80"));
    transform(f);
    assert_hint("a", "float32[batch] 4");
    assert_hint("b", "float32[batch_length.b.0] 80");
}

#define GOOD_SHAPE "shapes { name: 'a' shape { dims: 4 } dim_type: BATCH } "

static const char *const bad_messages[][2] = {
    { GOOD_SHAPE "shapes { shape { } }", "shape 1 has no name" },
    { GOOD_SHAPE "shapes { name: 'b' }", "'b': its shape is missing" },
    { GOOD_SHAPE "shapes { name: 'b' shape { dims: 2 } }", "1 dims but 0 dim types" },
    { GOOD_SHAPE "shapes { name: 'b' shape { dims: 2 } dim_type: 9 }", "9 is not a dim type" },
    { GOOD_SHAPE "shapes { name: 'b' shape { data_type: STRING } }", "data_type 4" },
    { GOOD_SHAPE "\nshapes { dim_type: BTACH }", "line 2, column 20" },
    { GOOD_SHAPE "max_batch_size: -1", "negative" },
    { "name: 'net'", "it is a Caffe2 net, not a TensorBoundShapes" },
};

START_TEST(a_malformed_message_adds_nothing)
{
    nt_source source = { .data = bad_messages[_i][0], .size = strlen(bad_messages[_i][0]) };
    ck_assert_int_ne(nt_shape_hints_load(f->hints, &source), NT_OK);
    assert_contains(nt_last_error(), bad_messages[_i][1]);
    ck_assert(!nt_shape_hints_has(f->hints, "a"));
}

static nt_status read_each_form(const nt_allocator *allocator, void *user)
{
    (void)user;
    nt_context *ctx = NULL;
    nt_shape_hints *hints = NULL;
    nt_context_config config = { .struct_size = sizeof config, .allocator = allocator };
    nt_status status = nt_context_create(&config, &ctx);
    if (status == NT_OK)
        status = nt_shape_hints_create(ctx, &hints);
    if (status == NT_OK)
        status = nt_shape_hints_load(hints, &(nt_source){ .data = GOOD_SHAPE, .size = strlen(GOOD_SHAPE) });
    if (status == NT_OK)
        status = nt_shape_hints_parse_caffe2(hints, "a,4#b,4,2");
    nt_shape_hints_release(hints);
    nt_context_release(ctx);
    return status;
}

START_TEST(reading_hints_survives_failed_allocations)
{
    fail_each_allocation(read_each_form, NULL);
}

START_TEST(a_tensor_that_weight_names_omits_is_an_input)
{
    add_layer("y = FC(x, w, b)", "2,3");
    add_weight(f, "x", tensor_of(f, "4,3", NULL));
    set_option(f, "weight_names", "w,absent");
    assert_fails(try_transform(f), NT_ERR_NOT_FOUND, "'absent'");
    set_option(f, "weight_names", "w, b");
    set_limits("4", "0");
    transform(f);
    assert_hint("x", "float32[batch,3] 4");
    assert_hint("w", "none");
    assert_tensor(RUN(f, tensor_of(f, "1,3", NULL))[0], "1,2", FLOATS(1, 2));
    assert_ok(nt_shape_hints_parse(f->hints, "b:2"));
    assert_fails(try_transform(f), NT_ERR_ARGUMENT, "'b', which a shape hint makes an input");
}

static const char *const layers[][3] = {
    { "y = FC(x, w, b)", "2,3", "float32[batch,3] 4" },
    { "y = FC(x, w, b)", "2,3,5", "float32[batch,15] 4" },
    { "y = FC(x, w, b) axis_w=2", "1,2,5", "float32[batch,5] 4" },
    { "y = FC(x, w, b) axis=2", "2,3", "float32[1,batch,3] 4" },
    { "y = FCTransposed(x, w, b)", "3,2", "float32[batch,3] 4" },
};

START_TEST(a_layer_invents_its_input_only_under_a_largest_batch)
{
    add_layer(layers[_i][0], layers[_i][1]);
    transform(f);
    assert_hint("x", "none");
    set_limits("4", "0");
    transform(f);
    assert_hint("x", layers[_i][2]);
    ck_assert_str_eq(cut_of(f), "cpu[0]");
}

START_TEST(a_shape_is_invented_through_lookups_concat_and_relu)
{
    add_weight(f, "table", tensor_of(f, "9,2", NULL));
    add_op(f, "bent = Relu(x)");
    add_op(f, "pooled = SparseLengthsWeightedSum(table, scores, ids, lengths)");
    add_op(f, "joined, sizes = Concat(bent, pooled) axis=1");
    add_layer("y = FC(joined, w, b)", "2,7");
    set_limits("4", "3");
    transform(f);
    assert_hint("x", "float32[batch,5] 4");
    assert_hint("ids", "int64[batch_seq.ids.0] 12");
    assert_hint("scores", "float32[batch_seq.ids.0] 12");
    assert_hint("lengths", "int32[batch] 4");
    ck_assert_str_eq(cut_of(f), "cpu[0,1,2,3]");
    set_limits("8", "3");
    transform(f);
    assert_hint("x", "float32[batch,5] 8");
    assert_hint("ids", "int64[batch_seq.ids.0] 24");
}

START_TEST(two_unknown_parts_of_a_concat_stay_unknown)
{
    add_op(f, "joined, sizes = Concat(left, right) axis=1");
    add_layer("y = FC(joined, w, b)", "2,7");
    set_limits("4", "0");
    transform(f);
    assert_hint("left", "none");
    assert_hint("right", "none");
}

START_TEST(a_stacked_or_broadcast_input_is_like_its_sibling)
{
    add_input(f, "x", "4,3");
    add_input(f, "other", NULL);
    add_op(f, _i ? "y = Mul(x, other) broadcast=1" : "y, sizes = Concat(other, x) axis=1 add_axis=1");
    add_outputs(f, "y");
    set_limits("4", "0");
    transform(f);
    assert_hint("other", "float32[batch,3] 4");
}

START_TEST(weights_of_a_lookup_follow_hinted_ids)
{
    add_weight(f, "table", tensor_of(f, "2,1", FLOATS(10, 20)));
    add_op(f, "y = SparseLengthsWeightedSum(table, scores, ids, lengths)");
    add_outputs(f, "y");
    assert_ok(nt_shape_hints_parse_caffe2(f->hints, "ids,40,int32"));
    set_limits("4", "0");
    transform(f);
    assert_hint("scores", "float32[batch_length.ids.0] 40");
    nt_tensor **y = RUN(f, tensor_of(f, "2", FLOATS(1, 2)), tensor_of(f, "2,int32", INT32S(0, 1)),
                        tensor_of(f, "1,int32", INT32S(2)));
    assert_tensor(y[0], "1,1", FLOATS(50));
}

Suite *test_suite(void)
{
    TCase *tests = NULL;
    Suite *suite = suite_with_case("bound shapes", &tests);
    tcase_add_checked_fixture(tests, set_up, tear_down);
    tcase_add_loop_test(tests, each_dim_type_is_scaled_to_the_options, 0, NT_COUNT_OF(dim_types));
    tcase_add_loop_test(tests, a_remembered_bound_follows_later_options, 0, NT_COUNT_OF(dim_types));
    tcase_add_test(tests, a_size_that_cannot_be_scaled_is_an_error);
    tcase_add_loop_test(tests, both_string_formats_are_read, 0, NT_COUNT_OF(strings));
    tcase_add_test(tests, a_name_may_hold_a_colon_or_imply_a_type);
    tcase_add_loop_test(tests, a_malformed_string_adds_nothing, 0, NT_COUNT_OF(bad_strings));
    tcase_add_test(tests, a_new_bound_for_a_list_leaves_the_batch_alone);
    tcase_add_loop_test(tests, a_malformed_message_adds_nothing, 0, NT_COUNT_OF(bad_messages));
    tcase_add_test(tests, reading_hints_survives_failed_allocations);
    tcase_add_test(tests, a_tensor_that_weight_names_omits_is_an_input);
    tcase_add_loop_test(tests, a_layer_invents_its_input_only_under_a_largest_batch, 0, NT_COUNT_OF(layers));
    tcase_add_test(tests, a_shape_is_invented_through_lookups_concat_and_relu);
    tcase_add_test(tests, two_unknown_parts_of_a_concat_stay_unknown);
    tcase_add_loop_test(tests, a_stacked_or_broadcast_input_is_like_its_sibling, 0, 2);
    tcase_add_test(tests, weights_of_a_lookup_follow_hinted_ids);
    return suite;
}
