#include "base/thread_pool.h"

#include <ftw.h>
#include <glob.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/cpu_count.h"
#include "tests/support/allocator.h"
#include "tests/support/suite.h"

enum {
    MAX_TASKS = 64,
    MAX_WORKERS = 4,
    LONGER_THAN_A_SPIN_US = 3000
};

static test_allocator counter;
static nt_pool *pool;

static void set_up(void)
{
    test_allocator_init(&counter);
    assert_ok(nt_pool_create(&counter.allocator, NULL, &pool));
}

static void tear_down(void)
{
    nt_pool_destroy(pool);
    ck_assert_uint_eq(counter.live, 0);
}

typedef struct tally {
    size_t threads;
    int runs[MAX_TASKS]; /* plain, so that ThreadSanitizer checks the hand-over */
    atomic_bool is_working[MAX_WORKERS];
    atomic_bool has_clashed;
} tally;

static void count_task(void *argument, size_t index, size_t worker)
{
    tally *t = argument;
    if (worker >= t->threads || atomic_exchange(&t->is_working[worker], true)) {
        t->has_clashed = true;
        return;
    }
    t->runs[index]++;
    if (index % 16 == 0)
        sched_yield();
    t->is_working[worker] = false;
}

static bool runs_each_task_once(nt_pool *on, size_t threads, size_t count)
{
    tally t = { .threads = threads };
    nt_pool_for(on, threads, count, count_task, &t);
    for (size_t i = 0; i < MAX_TASKS; i++) {
        if (t.runs[i] != (i < count))
            return false;
    }
    return !t.has_clashed;
}

static void *run_many_loops(void *all_right)
{
    *(bool *)all_right = true;
    for (size_t i = 0; i < 400; i++) {
        *(bool *)all_right &= runs_each_task_once(pool, 1 + i % MAX_WORKERS, i * 7 % MAX_TASKS);
        if (i % 100 == 99)
            usleep(LONGER_THAN_A_SPIN_US);
    }
    return NULL;
}

START_TEST(each_task_runs_once_with_any_number_of_callers)
{
    pthread_t callers[3];
    bool all_right[3];
    for (int i = 0; i <= _i; i++)
        ck_assert_int_eq(pthread_create(&callers[i], NULL, run_many_loops, &all_right[i]), 0);
    for (int i = 0; i <= _i; i++) {
        pthread_join(callers[i], NULL);
        ck_assert(all_right[i]);
    }
}

typedef struct meeting {
    atomic_size_t arrived;
    atomic_size_t deaf_to_signals;
} meeting;

/* It returns only if every worker takes a task. Workers outstay the caller's spin, so it must be woken too.
 */
static void meet(void *argument, size_t index, size_t worker)
{
    (void)index;
    meeting *m = argument;
    sigset_t blocked;
    pthread_sigmask(SIG_BLOCK, NULL, &blocked);
    m->deaf_to_signals += sigismember(&blocked, SIGTERM) == 1;
    m->arrived++;
    while (m->arrived < MAX_WORKERS)
        usleep(100);
    if (worker != 0)
        usleep(LONGER_THAN_A_SPIN_US);
}

START_TEST(sleeping_workers_wake_and_take_no_signals)
{
    for (int round = 0; round < 3; round++) {
        meeting m = { 0 };
        nt_pool_for(pool, MAX_WORKERS, MAX_WORKERS, meet, &m);
        ck_assert_uint_eq(m.deaf_to_signals, MAX_WORKERS - 1);
        usleep(LONGER_THAN_A_SPIN_US);
    }
}

/* Whether every thread but this one is asleep, as the kernel sees it. */
static bool others_sleep(void)
{
    glob_t files;
    ck_assert_int_eq(glob("/proc/self/task/*/stat", 0, NULL, &files), 0);
    size_t awake = 0;
    for (size_t i = 0; i < files.gl_pathc; i++) {
        char line[256] = "";
        FILE *file = fopen(files.gl_pathv[i], "r");
        ck_assert(file && fgets(line, sizeof line, file));
        fclose(file);
        awake += strstr(line, ") S ") == NULL;
    }
    globfree(&files);
    return awake == 1;
}

/* If they never do, the test times out. */
START_TEST(idle_workers_fall_asleep)
{
    nt_pool_for(pool, MAX_WORKERS, MAX_WORKERS, meet, &(meeting){ 0 });
    while (!others_sleep())
        usleep(LONGER_THAN_A_SPIN_US);
}

typedef struct dealing {
    atomic_size_t started;
    size_t worker_of[MAX_TASKS];
} dealing;

/* The workers move in step, so none has time to steal. */
static void note_worker_in_step(void *argument, size_t index, size_t worker)
{
    dealing *d = argument;
    d->worker_of[index] = worker;
    size_t turn = d->started++ / MAX_WORKERS;
    while (d->started < (turn + 1) * MAX_WORKERS)
        usleep(10);
}

START_TEST(each_worker_gets_the_same_part_of_every_loop)
{
    for (size_t each = 1; each <= 5; each++) {
        dealing d = { 0 };
        nt_pool_for(pool, MAX_WORKERS, each * MAX_WORKERS, note_worker_in_step, &d);
        for (size_t i = 0; i < each * MAX_WORKERS; i++)
            ck_assert_uint_eq(d.worker_of[i], i / each);
    }
}

typedef struct hold_up {
    size_t index;
    atomic_size_t others_done;
} hold_up;

static void outlast_the_others(void *argument, size_t index, size_t worker)
{
    (void)worker;
    hold_up *h = argument;
    h->others_done += index != h->index;
    while (index == h->index && h->others_done < MAX_TASKS - 1)
        usleep(100);
}

START_TEST(the_others_take_the_share_of_one_that_is_held_up)
{
    hold_up h = { .index = (size_t)_i * MAX_TASKS / MAX_WORKERS };
    nt_pool_for(pool, MAX_WORKERS, MAX_TASKS, outlast_the_others, &h);
    ck_assert_uint_eq(h.others_done, MAX_TASKS - 1);
}

static void *meet_on_two_threads(void *m)
{
    nt_pool_for(pool, 2, 2, meet, m);
    return NULL;
}

START_TEST(concurrent_callers_each_get_workers_while_there_are_cpus)
{
    nt_pool_destroy(pool);
    assert_ok(nt_pool_create_for(&counter.allocator, MAX_WORKERS, &pool));
    meeting m = { 0 };
    pthread_t other;
    ck_assert_int_eq(pthread_create(&other, NULL, meet_on_two_threads, &m), 0);
    meet_on_two_threads(&m);
    pthread_join(other, NULL);
    ck_assert_uint_eq(m.deaf_to_signals, 2);
}

static void add_index(void *sums, size_t index, size_t worker)
{
    ((uint64_t *)sums)[worker * MAX_TASKS] += index + 1;
}

START_TEST(a_loop_may_have_millions_of_tasks)
{
    const uint64_t count = 3 * (1 << 20) + 5;
    uint64_t sums[2 * MAX_TASKS] = { 0 };
    nt_pool_for(pool, 2, count, add_index, sums);
    ck_assert_uint_eq(sums[0] + sums[MAX_TASKS], count * (count + 1) / 2);
}

static void run_inner_loop(void *right, size_t index, size_t worker)
{
    (void)index;
    (void)worker;
    *(atomic_size_t *)right += runs_each_task_once(pool, 2, 10);
}

START_TEST(a_task_may_start_a_loop)
{
    atomic_size_t right = 0;
    nt_pool_for(pool, 2, 8, run_inner_loop, &right);
    ck_assert_uint_eq(right, 8);
}

START_TEST(threads_start_when_needed_and_only_once)
{
    size_t cold = counter.calls;
    ck_assert(runs_each_task_once(pool, 1, 10) && runs_each_task_once(pool, MAX_WORKERS, 1));
    ck_assert_uint_eq(counter.calls, cold);
    ck_assert(runs_each_task_once(pool, MAX_WORKERS, 10));
    size_t warm = counter.calls;
    ck_assert(runs_each_task_once(pool, MAX_WORKERS, 20));
    ck_assert_uint_eq(counter.calls, warm);
}

START_TEST(the_caller_does_the_work_if_no_thread_starts)
{
    counter.failing_call = counter.calls + 1 + (size_t)_i;
    counter.keeps_failing = true;
    ck_assert(runs_each_task_once(pool, MAX_WORKERS, 30));
}

static void run_backwards(void *largest, size_t count, void (*task)(void *argument, size_t index),
                          void *argument)
{
    *(size_t *)largest = count;
    while (count > 0)
        task(argument, --count);
}

START_TEST(a_host_pool_replaces_our_threads)
{
    size_t largest = 0;
    nt_thread_pool host = {
        .struct_size = sizeof host, .threads = 3, .run = run_backwards, .user = &largest
    };
    nt_pool *hosted = NULL;
    assert_ok(nt_pool_create(&counter.allocator, &host, &hosted));
    ck_assert_uint_eq(nt_pool_threads_for(hosted, 0), 3);
    ck_assert_uint_eq(nt_pool_threads_for(hosted, 8), 3);
    size_t calls = counter.calls;
    ck_assert(runs_each_task_once(hosted, MAX_WORKERS, 50));
    ck_assert_uint_eq(largest, 3);
    ck_assert_uint_eq(counter.calls, calls);
    nt_pool_destroy(hosted);
}

START_TEST(the_default_follows_the_affinity_mask)
{
    cpu_set_t before;
    cpu_set_t one;
    ck_assert_int_eq(sched_getaffinity(0, sizeof before, &before), 0);
    CPU_ZERO(&one);
    CPU_SET(sched_getcpu(), &one);
    ck_assert_int_eq(sched_setaffinity(0, sizeof one, &one), 0);
    ck_assert_uint_eq(nt_usable_cpus(), 1);
    ck_assert_int_eq(sched_setaffinity(0, sizeof before, &before), 0);
}

static void write_file(const char *path, const char *text)
{
    FILE *file = fopen(path, "w");
    ck_assert_ptr_nonnull(file);
    fputs(text, file);
    fclose(file);
}

static size_t limit_for(const char *membership)
{
    write_file("membership", membership);
    return nt_cgroup_cpu_limit("membership", ".");
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *place)
{
    (void)status;
    (void)kind;
    (void)place;
    return remove(path);
}

START_TEST(the_tightest_cgroup_quota_counts)
{
    char folder[] = "/tmp/nettransform-XXXXXX";
    ck_assert(mkdtemp(folder) && chdir(folder) == 0);
    ck_assert(mkdir("pod", S_IRWXU) == 0 && mkdir("pod/app", S_IRWXU) == 0 &&
              mkdir("cpu,cpuacct", S_IRWXU) == 0);
    write_file("pod/app/cpu.max", "max 100000\n");
    ck_assert_uint_eq(limit_for("0::/pod/app\n"), SIZE_MAX);
    write_file("pod/cpu.max", "250000 100000\n");
    ck_assert_uint_eq(limit_for("0::/pod/app\n"), 3);
    write_file("pod/app/cpu.max", "50000 100000\n");
    ck_assert_uint_eq(limit_for("0::/pod/app\n"), 1);
    ck_assert_uint_eq(limit_for("3:cpuset:/pod/app\nnonsense\n"), SIZE_MAX);

    write_file("cpu,cpuacct/cpu.cfs_period_us", "100000\n");
    write_file("cpu,cpuacct/cpu.cfs_quota_us", "-1\n");
    ck_assert_uint_eq(limit_for("2:cpu,cpuacct:/unseen/here\n"), SIZE_MAX);
    write_file("cpu,cpuacct/cpu.cfs_quota_us", "400000\n");
    ck_assert_uint_eq(limit_for("3:memory:/\n2:cpu,cpuacct:/unseen/here\n"), 4);
    ck_assert_uint_eq(nt_cgroup_cpu_limit("absent", "."), SIZE_MAX);
    ck_assert(chdir("/") == 0 && nftw(folder, remove_entry, 4, FTW_DEPTH | FTW_PHYS) == 0);
}

Suite *test_suite(void)
{
    TCase *tests = NULL;
    Suite *suite = suite_with_case("thread_pool", &tests);
    tcase_add_checked_fixture(tests, set_up, tear_down);
    tcase_add_loop_test(tests, each_task_runs_once_with_any_number_of_callers, 0, 3);
    tcase_add_test(tests, sleeping_workers_wake_and_take_no_signals);
    tcase_add_test(tests, idle_workers_fall_asleep);
    tcase_add_test(tests, each_worker_gets_the_same_part_of_every_loop);
    tcase_add_loop_test(tests, the_others_take_the_share_of_one_that_is_held_up, 0, MAX_WORKERS);
    tcase_add_test(tests, concurrent_callers_each_get_workers_while_there_are_cpus);
    tcase_add_test(tests, a_loop_may_have_millions_of_tasks);
    tcase_add_test(tests, a_task_may_start_a_loop);
    tcase_add_test(tests, threads_start_when_needed_and_only_once);
    tcase_add_loop_test(tests, the_caller_does_the_work_if_no_thread_starts, 0, 3);
    tcase_add_test(tests, a_host_pool_replaces_our_threads);
    tcase_add_test(tests, the_default_follows_the_affinity_mask);
    tcase_add_test(tests, the_tightest_cgroup_quota_counts);
    return suite;
}
