/* The search of `tune`, on a simulated chain of ops and a simulated clock. */
#include <stdlib.h>
#include <string.h>

#include "tests/support/random.h"
#include "tests/support/suite.h"
#include "tools/tune_search.h"

enum {
    MAX_OPS = 400,
    N_TYPES = 4
};

/* Each op takes 1 ms on the host. */
typedef struct chain {
    size_t n_ops;
    size_t type_of[MAX_OPS];
    double device_ms[MAX_OPS]; /* negative if the backend refuses it */
    bool needs_device[MAX_OPS];
    double launch_ms;
    double noise; /* the most that a run is slowed by, as a share */
    double drift; /* what each run adds to that share for good */
    uint64_t seed;
    size_t most_trials;
    size_t failing_run;

    size_t n_runs;
    size_t n_trials;
    size_t n_nets;
    bool is_blocked[MAX_OPS];
    tune_result result;
} chain;

static chain c;

static double true_ms(const bool *is_blocked, size_t *partition_of)
{
    double total = 0;
    size_t count = 0;
    bool was_offloaded = false;
    for (size_t i = 0; i < c.n_ops; i++) {
        bool is_offloaded = c.device_ms[i] >= 0 && !is_blocked[i];
        count += is_offloaded && !was_offloaded;
        total += is_offloaded ? c.device_ms[i] : 1;
        partition_of[i] = is_offloaded ? count - 1 : TUNE_ON_HOST;
        was_offloaded = is_offloaded;
    }
    return total + c.launch_ms * (double)count;
}

static void *build(void *user, const bool *is_blocked, size_t *partition_of)
{
    (void)user;
    for (size_t i = 0; i < c.n_ops; i++) {
        if (is_blocked[i] && c.needs_device[i])
            return NULL;
    }
    double *ms = malloc(sizeof *ms);
    ck_assert_ptr_nonnull(ms);
    ck_assert_uint_le(++c.n_nets, 2);
    *ms = true_ms(is_blocked, partition_of);
    return ms;
}

static void release(void *user, void *net)
{
    (void)user;
    c.n_nets--;
    free(net);
}

static double time_run(void *user, void *net)
{
    (void)user;
    if (++c.n_runs == c.failing_run)
        return -1;
    double delay = c.noise * (double)random_below(&c.seed, 1000) / 1000 + c.drift * (double)c.n_runs;
    return *(double *)net * (1 + delay);
}

static bool has_time_left(void *user)
{
    (void)user;
    return c.n_trials < c.most_trials;
}

static void note(void *user, const tune_trial *trial)
{
    (void)user, (void)trial;
    c.n_trials++;
}

/* A letter for each op: 'f' is fast on the device, 's' is slow, 'e' is even and '-' is refused. 'F' is of the
 * type of 'f', but slow. */
static void begin(const char *pattern, size_t repeats, double launch_ms)
{
    static const char letters[] = "fse-F";
    static const double times[] = { 0.1, 50, 1, -1, 3 };
    c = (chain){ .n_ops = strlen(pattern) * repeats, .launch_ms = launch_ms, .most_trials = SIZE_MAX };
    for (size_t i = 0; i < c.n_ops; i++) {
        size_t kind = (size_t)(strchr(letters, pattern[i % strlen(pattern)]) - letters);
        c.type_of[i] = kind % N_TYPES;
        c.device_ms[i] = times[kind];
    }
}

static tune_status search(void)
{
    const tune_bench bench = { .n_ops = c.n_ops,
                               .type_of = c.type_of,
                               .n_types = N_TYPES,
                               .rounds = 9,
                               .build = build,
                               .release = release,
                               .time = time_run,
                               .has_time_left = has_time_left,
                               .note = note };
    c.result.is_blocked = c.is_blocked;
    tune_status status = tune_search(&bench, &c.result);
    ck_assert_uint_eq(c.n_nets, 0);
    return status;
}

/* An 'x' for each op that is blocked. */
static const char *blocked(void)
{
    static char marks[MAX_OPS + 1];
    ck_assert_int_eq(search(), TUNE_DONE);
    for (size_t i = 0; i < c.n_ops; i++)
        marks[i] = c.is_blocked[i] ? 'x' : '.';
    marks[c.n_ops] = '\0';
    return marks;
}

START_TEST(a_slow_type_goes_back_and_then_the_partitions_that_it_leaves_too_small)
{
    begin("ffffsfsffff", 1, 2);
    ck_assert_str_eq(blocked(), "....xxx....");
    ck_assert_uint_eq(c.result.n_partitions, 2);
    ck_assert_double_eq_tol(c.result.offloaded_ms, 102.9, 1e-9);
    ck_assert_double_eq_tol(c.result.host_ms, 11, 1e-9);
    ck_assert_double_eq_tol(c.result.tuned_ms, 7.8, 1e-9);
}

START_TEST(a_slow_partition_goes_back_though_its_type_is_fast_elsewhere)
{
    begin("ffffff-F-ffffff", 1, 1);
    ck_assert_str_eq(blocked(), ".......x.......");
}

START_TEST(what_pays_is_left_alone)
{
    begin("ffeff", 1, 1);
    c.noise = 0.05;
    c.seed = (uint64_t)_i;
    ck_assert_str_eq(blocked(), ".....");
}

START_TEST(a_tie_goes_to_the_host_despite_noise_and_drift)
{
    begin("eeee", 1, 0);
    c.noise = 0.05;
    c.drift = 0.002;
    c.seed = (uint64_t)_i;
    ck_assert_str_eq(blocked(), "xxxx");
}

START_TEST(the_result_is_never_slower_than_the_host_whatever_the_budget)
{
    uint64_t seed = (uint64_t)_i;
    char pattern[31] = "";
    for (size_t i = 0; i + 1 < sizeof pattern; i++)
        pattern[i] = "ffffffes-F"[random_below(&seed, 10)];
    begin(pattern, 1, (double)random_below(&seed, 30) / 10);
    c.noise = 0.1;
    c.seed = seed;
    c.most_trials = random_below(&seed, 20);
    ck_assert_int_eq(search(), TUNE_DONE);
    size_t partition_of[MAX_OPS];
    ck_assert_double_le(true_ms(c.is_blocked, partition_of), (double)c.n_ops);
    ck_assert_uint_le(c.n_trials, c.most_trials + 1);
}

START_TEST(a_type_that_loses_in_many_small_partitions_stays_in_a_large_one)
{
    begin("f-", MAX_OPS / 2, 2);
    for (size_t i = 0; i < 80; i++)
        c.device_ms[i] = 0.1;
    ck_assert_int_eq(search(), TUNE_DONE);
    ck_assert_uint_lt(c.n_trials, 80); /* for 160 partitions */
    ck_assert(!c.is_blocked[0] && c.is_blocked[MAX_OPS - 2]);
    ck_assert_double_lt(c.result.tuned_ms, 0.9 * MAX_OPS);
}

START_TEST(an_op_that_needs_the_device_stays)
{
    begin("sF", 1, 0);
    c.needs_device[1] = true;
    ck_assert_str_eq(blocked(), "x.");
    ck_assert_double_lt(c.result.host_ms, 0);
}

START_TEST(a_failed_run_ends_the_search)
{
    begin("fsf", 1, 0);
    c.failing_run = 1 + 7 * (size_t)_i;
    ck_assert_int_eq(search(), TUNE_FAILED);
    ck_assert_uint_eq(c.n_runs, c.failing_run);
}

Suite *test_suite(void)
{
    TCase *tests = NULL;
    Suite *suite = suite_with_case("tune_search", &tests);
    tcase_add_test(tests, a_slow_type_goes_back_and_then_the_partitions_that_it_leaves_too_small);
    tcase_add_test(tests, a_slow_partition_goes_back_though_its_type_is_fast_elsewhere);
    tcase_add_loop_test(tests, what_pays_is_left_alone, 0, 10);
    tcase_add_loop_test(tests, a_tie_goes_to_the_host_despite_noise_and_drift, 0, 20);
    tcase_add_loop_test(tests, the_result_is_never_slower_than_the_host_whatever_the_budget, 0, 60);
    tcase_add_test(tests, a_type_that_loses_in_many_small_partitions_stays_in_a_large_one);
    tcase_add_test(tests, an_op_that_needs_the_device_stays);
    tcase_add_loop_test(tests, a_failed_run_ends_the_search, 0, 8);
    return suite;
}
