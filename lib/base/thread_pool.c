/* A run issues many short loops, so a thread with nothing to do spins for a while before it sleeps.
 *
 * One word, `offer`, holds how many workers may join the current loop and how many of its tasks are
 * unclaimed. A thread reads the rest of the loop only once it has claimed a task, and the loop can't end
 * before that task does. So the caller waits for tasks, never for workers, and one that wakes late finds
 * nothing stale. */
#include "base/thread_pool.h"

#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdatomic.h>

#include "base/context.h"
#include "base/cpu_count.h"
#include "base/error.h"

enum {
    PAUSES_PER_CLOCK_READ = 64,
    YIELD_AFTER_NS = 50000,
    SLEEP_AFTER_NS = 200000,
    TASK_BITS = 48,
    CACHE_LINE = 64,
    LEAST_HOST_POOL_SIZE = offsetof(nt_thread_pool, user) + sizeof(void *)
};

static const uint64_t task_mask = (UINT64_C(1) << TASK_BITS) - 1;

/* Where one thread sleeps. */
typedef struct bed {
    pthread_mutex_t lock;
    pthread_cond_t alarm;
    atomic_bool is_occupied;
} bed;

typedef struct worker {
    nt_pool *pool;
    size_t number; /* the caller of a loop is 0 */
    pthread_t thread;
    bed bed;
    struct worker *next;
} worker;

typedef struct loop {
    nt_task task;
    void *argument;
    size_t count;
} loop;

struct nt_pool {
    nt_allocator allocator;
    nt_thread_pool host; /* `run` is NULL if there is none */
    size_t default_threads;
    atomic_bool is_stopping;

    atomic_bool is_busy; /* whoever sets it owns the next three */
    worker *workers;
    size_t n_workers;
    loop loop;
    bed caller_bed;

    /* Idle workers spin on the first and the caller on the second, so they get a cache line each. */
    char before_offer[CACHE_LINE];
    _Atomic uint64_t offer;
    char after_offer[CACHE_LINE];
    atomic_size_t unfinished;
};

static void bed_init(bed *b)
{
    b->lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    b->alarm = (pthread_cond_t)PTHREAD_COND_INITIALIZER;
    atomic_init(&b->is_occupied, false);
}

static void bed_destroy(bed *b)
{
    pthread_cond_destroy(&b->alarm);
    pthread_mutex_destroy(&b->lock);
}

/* Call it after making the sleeper's condition true. */
static void wake(bed *b)
{
    if (!atomic_load(&b->is_occupied))
        return;
    /* Passing through the lock ensures that the sleeper has either not yet looked, or is waiting. */
    pthread_mutex_lock(&b->lock);
    pthread_mutex_unlock(&b->lock);
    pthread_cond_signal(&b->alarm);
}

static void relax_cpu(void)
{
#if defined(__x86_64__) || defined(__i386__)
    __builtin_ia32_pause();
#elif defined(__aarch64__)
    __asm__ volatile("yield");
#endif
}

typedef bool (*condition)(nt_pool *pool, size_t number);

static bool spin_until(condition holds, nt_pool *pool, size_t number)
{
    int64_t start = nt_now_ns();
    for (int64_t waited = 0; waited < SLEEP_AFTER_NS; waited = nt_now_ns() - start) {
        if (waited > YIELD_AFTER_NS)
            sched_yield();
        for (int i = 0; i < PAUSES_PER_CLOCK_READ; i++) {
            if (holds(pool, number))
                return true;
            relax_cpu();
        }
    }
    return false;
}

/* A thread that is woken too late for one loop spins again, and so is ready for the next. */
static void wait_until(condition holds, nt_pool *pool, size_t number, bed *b)
{
    while (!holds(pool, number) && !spin_until(holds, pool, number)) {
        pthread_mutex_lock(&b->lock);
        atomic_store(&b->is_occupied, true);
        if (!holds(pool, number))
            pthread_cond_wait(&b->alarm, &b->lock);
        atomic_store(&b->is_occupied, false);
        pthread_mutex_unlock(&b->lock);
    }
}

static bool has_task_for(uint64_t offer, size_t number)
{
    return (offer & task_mask) != 0 && number < offer >> TASK_BITS;
}

static bool worker_is_needed(nt_pool *pool, size_t number)
{
    return has_task_for(atomic_load(&pool->offer), number) || atomic_load(&pool->is_stopping);
}

static bool loop_is_finished(nt_pool *pool, size_t number)
{
    (void)number;
    return atomic_load(&pool->unfinished) == 0;
}

static void run_offered_tasks(nt_pool *pool, size_t number)
{
    size_t finished = 0;
    uint64_t offer = atomic_load(&pool->offer);
    while (has_task_for(offer, number)) {
        if (!atomic_compare_exchange_weak(&pool->offer, &offer, offer - 1))
            continue;
        pool->loop.task(pool->loop.argument, pool->loop.count - (size_t)(offer & task_mask), number);
        finished++;
        offer = atomic_load(&pool->offer);
    }
    if (finished > 0 && atomic_fetch_sub(&pool->unfinished, finished) == finished)
        wake(&pool->caller_bed);
}

static void *worker_main(void *argument)
{
    worker *self = argument;
    while (!atomic_load(&self->pool->is_stopping)) {
        run_offered_tasks(self->pool, self->number);
        wait_until(worker_is_needed, self->pool, self->number, &self->bed);
    }
    return NULL;
}

/* The host's signals must reach the host's threads. Those of a fault stay open, for its crash handler. */
static bool start_thread(worker *w)
{
    sigset_t blocked;
    sigset_t before;
    sigfillset(&blocked);
    sigdelset(&blocked, SIGSEGV);
    sigdelset(&blocked, SIGBUS);
    sigdelset(&blocked, SIGFPE);
    sigdelset(&blocked, SIGILL);
    pthread_sigmask(SIG_BLOCK, &blocked, &before);
    bool has_started = pthread_create(&w->thread, NULL, worker_main, w) == 0;
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return has_started;
}

static void free_worker(worker *w)
{
    bed_destroy(&w->bed);
    nt_free(&w->pool->allocator, w);
}

static bool add_worker(nt_pool *pool)
{
    worker *w = nt_alloc(&pool->allocator, 1, sizeof *w);
    if (!w)
        return false;
    w->pool = pool;
    w->number = pool->n_workers + 1;
    w->next = pool->workers;
    bed_init(&w->bed);
    if (!start_thread(w)) {
        free_worker(w);
        return false;
    }
    pool->workers = w;
    pool->n_workers++;
    return true;
}

static void run_on_own_threads(nt_pool *pool, size_t threads, loop work)
{
    while (pool->n_workers + 1 < threads) {
        if (!add_worker(pool))
            break;
    }
    pool->loop = work;
    atomic_store(&pool->unfinished, work.count);
    atomic_store(&pool->offer, (uint64_t)threads << TASK_BITS | work.count);
    for (worker *w = pool->workers; w; w = w->next) {
        if (w->number < threads)
            wake(&w->bed);
    }
    run_offered_tasks(pool, 0);
    wait_until(loop_is_finished, pool, 0, &pool->caller_bed);
}

/* The host's pool has no worker numbers, so each of its tasks plays one worker. */
typedef struct hosted_loop {
    loop loop;
    atomic_size_t next;
} hosted_loop;

static void play_worker(void *argument, size_t number)
{
    hosted_loop *hosted = argument;
    const loop *work = &hosted->loop;
    for (size_t i = atomic_fetch_add(&hosted->next, 1); i < work->count;
         i = atomic_fetch_add(&hosted->next, 1))
        work->task(work->argument, i, number);
}

void nt_pool_for(nt_pool *pool, size_t threads, size_t count, nt_task task, void *argument)
{
    loop work = { .task = task, .argument = argument, .count = count };
    if (threads > count)
        threads = count;
    bool is_parallel = threads > 1 && count <= task_mask;
    if (is_parallel && pool->host.run) {
        hosted_loop hosted = { .loop = work };
        pool->host.run(pool->host.user, nt_pool_threads_for(pool, threads), play_worker, &hosted);
    } else if (is_parallel && !atomic_exchange(&pool->is_busy, true)) {
        run_on_own_threads(pool, nt_pool_threads_for(pool, threads), work);
        atomic_store(&pool->is_busy, false);
    } else {
        for (size_t i = 0; i < count; i++)
            task(argument, i, 0);
    }
}

nt_status nt_pool_create(const nt_allocator *allocator, const nt_thread_pool *host_pool, nt_pool **pool)
{
    *pool = NULL;
    nt_thread_pool host = { 0 };
    if (host_pool) {
        NT_TRY(nt_copy_sized_struct(&host, sizeof host, host_pool, LEAST_HOST_POOL_SIZE, "nt_thread_pool"));
        if (!host.run || host.threads == 0)
            return nt_fail(NT_ERR_ARGUMENT, "an nt_thread_pool needs `run`, and `threads` of at least 1");
    }
    nt_pool *created = nt_alloc(allocator, 1, sizeof *created);
    if (!created)
        return NT_ERR_MEMORY;
    created->allocator = *allocator;
    created->host = host;
    size_t threads = host_pool ? host.threads : nt_usable_cpus();
    created->default_threads = threads < NT_MAX_THREADS ? threads : NT_MAX_THREADS;
    bed_init(&created->caller_bed);
    *pool = created;
    return NT_OK;
}

void nt_pool_destroy(nt_pool *pool)
{
    if (!pool)
        return;
    atomic_store(&pool->is_stopping, true);
    for (worker *w = pool->workers; w; w = w->next)
        wake(&w->bed);
    while (pool->workers) {
        worker *w = pool->workers;
        pool->workers = w->next;
        pthread_join(w->thread, NULL);
        free_worker(w);
    }
    bed_destroy(&pool->caller_bed);
    nt_free(&pool->allocator, pool);
}

size_t nt_pool_default_threads(const nt_pool *pool)
{
    return pool->default_threads;
}

size_t nt_pool_threads_for(const nt_pool *pool, size_t requested)
{
    if (requested == 0)
        return pool->default_threads;
    size_t most = pool->host.run ? pool->default_threads : NT_MAX_THREADS;
    return requested < most ? requested : most;
}
