/* The command's stopwatch, on a simulated clock that is slow to read. */
#include "tests/support/suite.h"
#include "tools/job.h"
#include "tools/stopwatch.h"

static const double reading_ms = 0.00003;
static double clock_ms;

double now_ms(void)
{
    clock_ms += reading_ms;
    return clock_ms;
}

typedef struct work {
    double ms;
    size_t n_calls;
    size_t failing_call; /* 0 for none */
} work;

static outcome do_work(void *state)
{
    work *w = state;
    clock_ms += w->ms;
    return ++w->n_calls == w->failing_call ? OUTCOME_FAILED : OUTCOME_DONE;
}

START_TEST(the_clock_adds_under_a_hundredth)
{
    static const double lengths_ms[] = { 0.00001, 0.0002, 0.004, 3 };
    work w = { .ms = lengths_ms[_i] };
    stopwatch watch = { .call = do_work, .state = &w };
    double ms = 0;
    ck_assert_int_eq(stopwatch_calibrate(&watch, 2), OUTCOME_DONE);
    ck_assert_int_eq(stopwatch_time(&watch, &ms), OUTCOME_DONE);
    ck_assert_double_eq_tol(ms, w.ms, w.ms / 100);
}

START_TEST(a_long_call_is_timed_alone)
{
    work w = { .ms = 0.1 };
    stopwatch watch = { .call = do_work, .state = &w };
    ck_assert_int_eq(stopwatch_calibrate(&watch, 2), OUTCOME_DONE);
    ck_assert_uint_eq(watch.calls_per_timing, 1);
    ck_assert_uint_eq(w.n_calls, 2);
}

START_TEST(no_call_follows_a_failed_one)
{
    work w = { .ms = 0.0001, .failing_call = 1 + (size_t)_i };
    stopwatch watch = { .call = do_work, .state = &w };
    ck_assert_int_eq(stopwatch_calibrate(&watch, 2), OUTCOME_FAILED);
    ck_assert_uint_eq(w.n_calls, w.failing_call);
}

Suite *test_suite(void)
{
    TCase *tests = NULL;
    Suite *suite = suite_with_case("stopwatch", &tests);
    tcase_add_loop_test(tests, the_clock_adds_under_a_hundredth, 0, 4);
    tcase_add_test(tests, a_long_call_is_timed_alone);
    tcase_add_loop_test(tests, no_call_follows_a_failed_one, 0, 6);
    return suite;
}
