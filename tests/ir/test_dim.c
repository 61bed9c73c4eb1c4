#include "ir/dim.h"

#include <inttypes.h>

#include "base/error.h"
#include "tests/support/allocator.h"
#include "tests/support/random.h"
#include "tests/support/suite.h"

static test_allocator counter;
static nt_arena arena;
static nt_dim_pool *pool;
static nt_dim b; /* up to 8 */
static nt_dim s; /* up to 1024 */
static nt_dim n; /* unbounded */

static void set_up(void)
{
    test_allocator_init(&counter);
    nt_arena_init(&arena, &counter.allocator);
    pool = nt_dim_pool_create(&arena);
    s = nt_dim_symbol(pool, "s", 1024);
    n = nt_dim_symbol(pool, "n", NT_UNKNOWN);
    b = nt_dim_symbol(pool, "b", 8);
}

static void tear_down(void)
{
    assert_ok(nt_dim_pool_take_status(pool));
    nt_arena_clear(&arena);
}

/* scale * dim + offset */
static nt_dim linear(int64_t scale, nt_dim dim, int64_t offset)
{
    return nt_dim_add(pool, nt_dim_mul(pool, nt_dim_of(scale), dim), nt_dim_of(offset));
}

static nt_dim over(nt_dim dim, int64_t divisor)
{
    return nt_dim_div(pool, dim, nt_dim_of(divisor));
}

#define assert_text(dim, text) ck_assert_str_eq(nt_dim_text(pool, (dim)), (text))

START_TEST(equal_expressions_are_one_pointer)
{
    nt_dim factored = nt_dim_mul(pool, nt_dim_add(pool, s, b), nt_dim_sub(pool, s, b));
    nt_dim expanded = nt_dim_sub(pool, nt_dim_mul(pool, s, s), nt_dim_mul(pool, b, b));
    ck_assert(nt_dim_equal(factored, expanded));
    ck_assert(nt_dim_equal(nt_dim_min(pool, s, n), nt_dim_min(pool, n, s)));
    ck_assert(nt_dim_equal(nt_dim_sub(pool, linear(1, n, 3), nt_dim_of(3)), n));
    ck_assert(nt_dim_is(nt_dim_sub(pool, linear(1, n, 3), n), 3));
    ck_assert(nt_dim_is(nt_dim_mul(pool, n, nt_dim_of(0)), 0));
    ck_assert(nt_dim_is(nt_dim_product(pool, NULL, 0), 1));
}

START_TEST(text_reads_as_arithmetic)
{
    assert_text(nt_dim_of(-7), "-7");
    assert_text(linear(4, n, 4), "4*n + 4");
    assert_text(linear(-1, nt_dim_mul(pool, s, b), -2), "-b*s - 2");
    assert_text(nt_dim_min(pool, nt_dim_of(512), s), "min(s, 512)");
    assert_text(over(linear(1, n, 1), 2), "floor((n + 1)/2)");
    assert_text(nt_dim_div(pool, n, linear(2, s, 0)), "floor(n/(2*s))");
}

START_TEST(symbols_keep_their_first_bound_and_their_identity)
{
    ck_assert_int_eq(nt_dim_most(nt_dim_symbol(pool, "b", 99)), 8);
    ck_assert_str_eq(nt_dim_symbol_name(b), "b");
    ck_assert_ptr_null(nt_dim_symbol_name(linear(2, b, 0)));
    ck_assert_ptr_null(nt_dim_symbol_name(over(b, 2)));
    ck_assert(!nt_dim_equal(nt_dim_symbol(pool, "b + s", 3), nt_dim_add(pool, b, s)));
    assert_text(nt_dim_fresh(pool, 5), "?1");
    nt_dim_symbol(pool, "?2", 5);
    assert_text(nt_dim_fresh(pool, 5), "?3");
}

START_TEST(division_cancels)
{
    nt_dim tokens = nt_dim_mul(pool, b, s);
    assert_text(nt_dim_div(pool, linear(384, tokens, 0), linear(32, tokens, 0)), "12");
    assert_text(nt_dim_div(pool, linear(384, tokens, 0), linear(12, b, 0)), "32*s");
    nt_dim padded = nt_dim_mul(pool, b, linear(1, s, 1));
    assert_text(nt_dim_div(pool, linear(6, padded, 0), linear(2, s, 2)), "3*b");
    assert_text(over(linear(4, n, 6), 2), "2*n + 3");
    assert_text(over(linear(4, n, 7), -2), "-2*n - 4");
    assert_text(over(linear(2, n, 1), 4), "floor(n/2)");
    assert_text(over(linear(1, over(linear(1, n, 1), 2), 1), 2), "floor((n + 3)/4)");
    assert_text(over(b, 9), "0");
    assert_text(over(nt_dim_of(-7), 2), "-4");
}

START_TEST(min_and_max_pick_a_side_where_they_can)
{
    assert_text(nt_dim_max(pool, n, nt_dim_of(0)), "n");
    assert_text(nt_dim_min(pool, n, nt_dim_of(INT64_MAX)), "n");
    assert_text(nt_dim_max(pool, linear(-1, n, 0), nt_dim_of(INT64_MIN)), "-n");
    assert_text(nt_dim_min(pool, b, nt_dim_of(8)), "b");
    assert_text(nt_dim_min(pool, linear(1, n, 1), n), "n");
    assert_text(nt_dim_min(pool, nt_dim_min(pool, n, s), n), "min(n, s)");
    assert_text(nt_dim_max(pool, n, nt_dim_max(pool, n, s)), "max(n, s)");
}

START_TEST(bounds_follow_and_saturate)
{
    ck_assert_int_eq(nt_dim_least(linear(4, b, 4)), 4);
    ck_assert_int_eq(nt_dim_most(linear(4, b, 4)), 36);
    ck_assert_int_eq(nt_dim_most(nt_dim_min(pool, n, s)), 1024);
    ck_assert_int_eq(nt_dim_most(over(linear(1, n, -5), 2)), INT64_MAX);
    ck_assert_int_eq(nt_dim_least(linear(-1, n, 5)), INT64_MIN);
    ck_assert_int_eq(nt_dim_most(linear(INT64_MAX / 2, s, -5)), INT64_MAX);
}

START_TEST(the_first_failure_is_reported_once)
{
    ck_assert(nt_dim_is(over(n, 0), 0));
    nt_dim_add(pool, nt_dim_of(INT64_MAX), nt_dim_of(1));
    assert_fails(nt_dim_pool_take_status(pool), NT_ERR_SHAPE, "divided by zero");
    assert_ok(nt_dim_pool_take_status(pool));
    over(nt_dim_of(INT64_MIN), -1);
    assert_fails(nt_dim_pool_take_status(pool), NT_ERR_SHAPE, "overflows");
    linear(2, linear(INT64_MAX, n, 0), 0);
    assert_fails(nt_dim_pool_take_status(pool), NT_ERR_SHAPE, "overflows");
}

START_TEST(constants_allocate_nothing)
{
    size_t calls = counter.calls;
    nt_dim total = nt_dim_of(0);
    for (int i = 0; i < 10000; i++)
        total = nt_dim_max(pool, total, over(linear(2, total, 2), 2));
    ck_assert(nt_dim_is(total, 10000));
    ck_assert_uint_eq(counter.calls, calls);
}

START_TEST(a_long_chain_stays_small_and_keeps_its_bound)
{
    enum {
        STEPS = 20000
    };
    nt_dim sum = nt_dim_of(0);
    nt_dim nested = s;
    for (int i = 0; i < STEPS; i++) {
        sum = nt_dim_add(pool, sum, nt_dim_fresh(pool, 3));
        nested = nt_dim_min(pool, nested, nt_dim_fresh(pool, NT_UNKNOWN));
    }
    ck_assert_int_eq(nt_dim_most(sum), 3 * STEPS);
    ck_assert_int_eq(nt_dim_most(nested), 1024);
    ck_assert_uint_lt(strlen(nt_dim_text(pool, nested)), 512);
    ck_assert_uint_lt(counter.bytes / STEPS, 8192);
}

/* Random expressions, each beside its value for one choice of the symbols. */

enum {
    N_SYMBOLS = 3,
    N_STEPS = 24
};

static const char *const symbol_names[N_SYMBOLS] = { "x", "y", "z" };
static const int64_t symbol_bounds[N_SYMBOLS] = { 5, 12, NT_UNKNOWN };

typedef nt_dim (*operation)(nt_dim_pool *pool, nt_dim a, nt_dim b);

static int64_t apply(operation op, int64_t left, int64_t right)
{
    if (op == nt_dim_add)
        return left + right;
    if (op == nt_dim_sub)
        return left - right;
    if (op == nt_dim_mul)
        return left * right;
    if (op == nt_dim_div)
        return (left - ((left % right) + right) % right) / right;
    return (op == nt_dim_min) == (left < right) ? left : right;
}

/* Reads back an expression's text, and evaluates it. A fresh symbol has no value. */
typedef struct reader {
    const char *at;
    const int64_t *symbols;
    bool is_undefined;
} reader;

static bool take(reader *r, const char *text)
{
    bool is_next = strncmp(r->at, text, strlen(text)) == 0;
    if (is_next)
        r->at += strlen(text);
    return is_next;
}

static int64_t read_sum(reader *r);

static int64_t read_operation(reader *r, operation op, const char *separator)
{
    int64_t left = read_sum(r);
    ck_assert(take(r, separator));
    int64_t right = read_sum(r);
    ck_assert(take(r, ")"));
    return op == nt_dim_div && right == 0 ? 0 : apply(op, left, right);
}

static int64_t read_factor(reader *r)
{
    if (take(r, "floor("))
        return read_operation(r, nt_dim_div, "/");
    if (take(r, "min("))
        return read_operation(r, nt_dim_min, ", ");
    if (take(r, "max("))
        return read_operation(r, nt_dim_max, ", ");
    if (take(r, "(")) {
        int64_t value = read_sum(r);
        ck_assert(take(r, ")"));
        return value;
    }
    for (size_t i = 0; i < N_SYMBOLS; i++) {
        if (take(r, symbol_names[i]))
            return r->symbols[i];
    }
    r->is_undefined |= take(r, "?");
    char *end = NULL;
    int64_t number = strtoimax(r->at, &end, 10);
    ck_assert_ptr_ne(end, r->at);
    r->at = end;
    return number;
}

/* Unsigned, as the terms of a small sum may be large. */
static int64_t read_sum(reader *r)
{
    uint64_t sum = 0;
    bool is_negative = take(r, "-");
    do {
        uint64_t product = (uint64_t)read_factor(r);
        while (take(r, "*"))
            product *= (uint64_t)read_factor(r);
        sum += is_negative ? 0 - product : product;
        is_negative = take(r, " - ");
    } while (is_negative || take(r, " + "));
    return (int64_t)sum;
}

/* Returns whether the dim could be evaluated, and not only bounded. */
static bool check_value(const char *text, nt_dim dim, const int64_t *symbols, int64_t expected)
{
    reader r = { .at = text, .symbols = symbols };
    int64_t value = read_sum(&r);
    if (*r.at || (!r.is_undefined && value != expected) || expected < nt_dim_least(dim) ||
        expected > nt_dim_most(dim))
        ck_abort_msg("%s at %" PRId64 ",%" PRId64 ",%" PRId64 " should be %" PRId64 ", but is %" PRId64
                     " within %" PRId64 "..%" PRId64,
                     text, symbols[0], symbols[1], symbols[2], expected, value, nt_dim_least(dim),
                     nt_dim_most(dim));
    return !r.is_undefined;
}

static nt_status check_random_program(nt_dim_pool *in, uint64_t seed, size_t *n_evaluated)
{
    static const operation operations[] = { nt_dim_add, nt_dim_add, nt_dim_sub, nt_dim_mul, nt_dim_mul,
                                            nt_dim_div, nt_dim_div, nt_dim_div, nt_dim_min, nt_dim_max };
    nt_dim dims[N_SYMBOLS + N_STEPS];
    int64_t values[N_SYMBOLS + N_STEPS];
    size_t count = 0;
    for (; count < N_SYMBOLS; count++) {
        int64_t bound = symbol_bounds[count];
        dims[count] = nt_dim_symbol(in, symbol_names[count], bound);
        values[count] = (int64_t)random_below(&seed, bound == NT_UNKNOWN ? 40 : (size_t)bound + 1);
    }
    for (size_t step = 0; step < N_STEPS; step++) {
        operation op = operations[random_below(&seed, sizeof operations / sizeof *operations)];
        size_t left = random_below(&seed, count);
        size_t right = random_below(&seed, count);
        bool is_constant = random_below(&seed, 2);
        int64_t operand = is_constant ? (int64_t)random_below(&seed, 13) - 4 : values[right];
        if ((op == nt_dim_div && operand == 0) || imaxabs(values[left]) > 100000 || imaxabs(operand) > 100000)
            continue;
        dims[count] = op(in, dims[left], is_constant ? nt_dim_of(operand) : dims[right]);
        values[count] = apply(op, values[left], operand);
        const char *text = nt_dim_text(in, dims[count]);
        NT_TRY(nt_dim_pool_take_status(in));
        *n_evaluated += check_value(text, dims[count], values, values[count]);
        count++;
    }
    return NT_OK;
}

START_TEST(random_expressions_agree_with_integer_arithmetic)
{
    enum {
        PROGRAMS = 1500
    };
    size_t n_evaluated = 0;
    for (uint64_t seed = 0; seed < PROGRAMS; seed++)
        assert_ok(check_random_program(pool, seed, &n_evaluated));
    ck_assert_uint_gt(n_evaluated, PROGRAMS * N_STEPS * 3 / 4);
}

static nt_status use_a_pool(const nt_allocator *allocator, void *user)
{
    nt_arena own;
    nt_arena_init(&own, allocator);
    nt_dim_pool *in = nt_dim_pool_create(&own);
    nt_status status = in ? NT_OK : NT_ERR_MEMORY;
    for (uint64_t seed = 0; seed < 10 && status == NT_OK; seed++)
        status = check_random_program(in, seed, user);
    nt_arena_clear(&own);
    return status;
}

START_TEST(any_allocation_may_fail)
{
    size_t n_evaluated = 0;
    fail_each_allocation(use_a_pool, &n_evaluated);
}

Suite *test_suite(void)
{
    TCase *tests = NULL;
    Suite *suite = suite_with_case("dim", &tests);
    tcase_add_checked_fixture(tests, set_up, tear_down);
    tcase_add_test(tests, equal_expressions_are_one_pointer);
    tcase_add_test(tests, text_reads_as_arithmetic);
    tcase_add_test(tests, symbols_keep_their_first_bound_and_their_identity);
    tcase_add_test(tests, division_cancels);
    tcase_add_test(tests, min_and_max_pick_a_side_where_they_can);
    tcase_add_test(tests, bounds_follow_and_saturate);
    tcase_add_test(tests, the_first_failure_is_reported_once);
    tcase_add_test(tests, constants_allocate_nothing);
    tcase_add_test(tests, a_long_chain_stays_small_and_keeps_its_bound);
    tcase_add_test(tests, random_expressions_agree_with_integer_arithmetic);
    tcase_add_test(tests, any_allocation_may_fail);
    return suite;
}
