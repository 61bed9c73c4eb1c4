/* Shape hints and blocklists. */
#include "ir/hints.h"

#include "base/checked.h"
#include "ir/blocklist.h"
#include "ir/tensor.h"
#include "tests/support/fixture.h"
#include "tests/support/random.h"

static fixture *f;

static void set_up(void)
{
    f = fixture_begin(NT_FORMAT_ONNX);
}

static void tear_down(void)
{
    fixture_end(f);
}

static const char *described(const char *name)
{
    const nt_port *hint = nt_hint_set_shape(&f->hints->set, name);
    ck_assert_ptr_nonnull(hint);
    const char *text =
        text_of(f, "%s %s", nt_dtype_name(hint->dtype), nt_shape_format(hint->rank, hint->dims).text);
    for (int i = 0; i < hint->rank; i++)
        text = text_of(f, "%s %s", text, hint->dim_names[i] ? hint->dim_names[i] : "-");
    return text;
}

static const struct {
    const char *text;
    const char *name;
    const char *meaning;
} good_hints[] = {
    { "ids:batch,128,int64", "ids", "int64 [-1,128] batch -" },
    { "input:0:0, ? ,HALF", "input:0", "float16 [0,-1] - -" },
    { "x:", "x", "undefined []" },
    { "x:bool", "x", "bool []" },
    { "x:5000000000", "x", "undefined [5000000000] -" },
};

START_TEST(a_hint_is_parsed)
{
    assert_ok(nt_shape_hints_parse(f->hints, good_hints[_i].text));
    ck_assert_str_eq(described(good_hints[_i].name), good_hints[_i].meaning);
}

static const struct {
    const char *text;
    const char *message;
} bad_hints[] = {
    { "x", "shape hint 'x': expected NAME:D0,D1[,TYPE]" },
    { ":1", "expected NAME:" },
    { "x:1,,2", "expected a size" },
    { "x:1,", "expected a size" },
    { "x:-1", "found '-1'" },
    { "x:1x3", "found '1x3'" },
    { "x:99999999999999999999", "expected a size" },
    { "x:5000000000,5000000000", "too large" },
    { "x:int64,3", "nothing after the type" },
    { "x:1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1", "at most 16" },
};

START_TEST(a_bad_hint_says_what_was_expected)
{
    assert_fails(nt_shape_hints_parse(f->hints, bad_hints[_i].text), NT_ERR_ARGUMENT, bad_hints[_i].message);
    ck_assert_uint_eq(f->hints->set.shapes.count, 0);
}

START_TEST(a_hint_is_checked_copied_and_replaced)
{
    char symbol[] = "n";
    assert_ok(nt_shape_hints_parse(f->hints, "x:1"));
    assert_ok(nt_shape_hints_add(f->hints, "x", NT_INT8, 2, INT64S(NT_UNKNOWN, 4),
                                 (const char *[]){ symbol, "w" }));
    symbol[0] = 'm';
    assert_fails(nt_shape_hints_add(f->hints, "x", NT_INT8, 1, INT64S(-2), NULL), NT_ERR_ARGUMENT,
                 "negative");
    assert_fails(nt_shape_hints_add(f->hints, "x", NT_INT8, 1, NULL, NULL), NT_ERR_ARGUMENT, "NULL");
    assert_fails(nt_shape_hints_add(f->hints, "x", NT_INT8, 17, NULL, NULL), NT_ERR_ARGUMENT, "rank 17");
    assert_fails(nt_shape_hints_add(f->hints, "x", (nt_dtype)99, 0, NULL, NULL), NT_ERR_ARGUMENT, "99");
    ck_assert_uint_eq(f->hints->set.shapes.count, 1);
    ck_assert_str_eq(described("x"), "int8 [-1,4] n -");
}

START_TEST(a_bound_is_checked_and_replaced)
{
    assert_ok(nt_shape_hints_bound(f->hints, "n", 8));
    assert_ok(nt_shape_hints_bound(f->hints, "n", 0));
    assert_fails(nt_shape_hints_bound(f->hints, "n", -1), NT_ERR_ARGUMENT, "'n'");
    ck_assert_int_eq(nt_hint_set_bound(&f->hints->set, "n"), 0);
    ck_assert_int_eq(nt_hint_set_bound(&f->hints->set, "m"), NT_UNKNOWN);
}

START_TEST(many_hints_keep_their_order)
{
    for (int i = 0; i < 50000; i++)
        assert_ok(nt_shape_hints_parse(f->hints, text_of(f, "x%d:%d", i, i)));
    ck_assert_ptr_eq(nt_hint_set_shape(&f->hints->set, "x43210"), f->hints->set.shapes.items[43210]);
    ck_assert_str_eq(described("x43210"), "undefined [43210] -");
}

START_TEST(positions_and_types_are_parsed)
{
    assert_ok(nt_blocklist_parse_positions(f->blocklist, "5-7, 0,3,100-9223372036854775807"));
    for (int64_t i = -1; i < 100; i++)
        ck_assert_int_eq(nt_blocklist_has_position(f->blocklist, i), i == 0 || i == 3 || (i >= 5 && i <= 7));
    ck_assert(nt_blocklist_has_position(f->blocklist, INT64_MAX));
    assert_ok(nt_blocklist_add_types(f->blocklist, "Sigmoid, Tanh"));
    ck_assert(nt_blocklist_has_type(f->blocklist, "Tanh") && nt_blocklist_has_type(f->blocklist, "Sigmoid"));
    ck_assert(!nt_blocklist_has_type(f->blocklist, "Tan"));
    ck_assert(!nt_blocklist_has_type(NULL, "Tanh") && !nt_blocklist_has_position(NULL, 0));
}

START_TEST(a_bad_blocklist_adds_nothing)
{
    static const char *const malformed[] = {
        "1,x", "1,", "1,-2", "1,2-", "1,2-3-4", "1,99999999999999999999"
    };
    for (size_t i = 0; i < NT_COUNT_OF(malformed); i++)
        assert_fails(nt_blocklist_parse_positions(f->blocklist, malformed[i]), NT_ERR_ARGUMENT,
                     "expected a position");
    assert_fails(nt_blocklist_parse_positions(f->blocklist, "1,9-5"), NT_ERR_ARGUMENT,
                 "9-5 ends before it starts");
    assert_fails(nt_blocklist_add_range(f->blocklist, -1, 1), NT_ERR_ARGUMENT, "negative");
    assert_fails(nt_blocklist_add_types(f->blocklist, "Relu,,Tanh"), NT_ERR_ARGUMENT, "expected op types");
    ck_assert(!nt_blocklist_has_position(f->blocklist, 1) && !nt_blocklist_has_type(f->blocklist, "Relu"));
}

START_TEST(random_ranges_agree_with_a_table)
{
    bool is_blocked[220] = { 0 };
    uint64_t seed = (uint64_t)_i;
    for (int i = 0; i < 30; i++) {
        size_t first = random_below(&seed, 200);
        size_t last = first + random_below(&seed, i % 5 ? 3 : 20);
        assert_ok(nt_blocklist_add_range(f->blocklist, (int64_t)first, (int64_t)last));
        memset(&is_blocked[first], true, last - first + 1);
    }
    for (size_t i = 0; i < NT_COUNT_OF(is_blocked); i++)
        ck_assert_int_eq(nt_blocklist_has_position(f->blocklist, (int64_t)i), is_blocked[i]);
}

Suite *test_suite(void)
{
    TCase *tests = NULL;
    Suite *suite = suite_with_case("hints", &tests);
    tcase_add_checked_fixture(tests, set_up, tear_down);
    tcase_add_loop_test(tests, a_hint_is_parsed, 0, NT_COUNT_OF(good_hints));
    tcase_add_loop_test(tests, a_bad_hint_says_what_was_expected, 0, NT_COUNT_OF(bad_hints));
    tcase_add_test(tests, a_hint_is_checked_copied_and_replaced);
    tcase_add_test(tests, a_bound_is_checked_and_replaced);
    tcase_add_test(tests, many_hints_keep_their_order);
    tcase_add_test(tests, positions_and_types_are_parsed);
    tcase_add_test(tests, a_bad_blocklist_adds_nothing);
    tcase_add_loop_test(tests, random_ranges_agree_with_a_table, 0, 20);
    return suite;
}
