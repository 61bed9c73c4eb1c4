/* Each member is dealt the same part of every loop, so that the data of consecutive loops stays in its cache.
 * It takes tasks from the front of its share, and then from the back of the others', in case they are held
 * up.
 *
 * One word says what is left of a share. A thread reads the rest of the share only once it has claimed a
 * task, and the loop can't end before that task does. So the caller waits for tasks, never for workers, and
 * one that wakes late finds nothing stale. */
#include "base/crew.h"

#include <signal.h>
#include <stdalign.h>

#include "base/memory.h"
#include "base/waiting.h"

enum {
    CACHE_LINE = 64,
    INDEX_BITS = 20,
    THREAD_BITS = 12,
    MOST_TASKS = (1 << INDEX_BITS) - 1 /* of one round of a loop */
};

typedef struct unclaimed {
    size_t front;
    size_t end;
    size_t ticket; /* the loop's threads, below the low bits of its serial number */
} unclaimed;

/* It has one cache line, so that a worker's wait and all that it needs to start cost a single miss. */
typedef struct share {
    alignas(CACHE_LINE) _Atomic uint64_t unclaimed;
    nt_task task;
    void *argument;
    size_t base; /* added to each index */
} share;

typedef struct member {
    share share;
    nt_crew *crew;
    size_t number;
    struct member *_Atomic next; /* by rising number */
    pthread_t thread;
    nt_bed bed;
} member;

/* Each of its cache lines has one kind of writer. */
struct nt_crew {   // NOLINT(clang-analyzer-optin.performance.Padding)
    member caller; /* number 0 */
    const nt_allocator *allocator;
    atomic_bool is_stopping;
    alignas(CACHE_LINE) atomic_size_t finished; /* by workers, in all loops so far */
    alignas(CACHE_LINE) size_t awaited;         /* what that comes to when the loop ends */
    size_t loops;
    member *last;
};

static uint64_t pack(unclaimed left)
{
    return (uint64_t)left.ticket << 2 * INDEX_BITS | (uint64_t)left.end << INDEX_BITS | left.front;
}

static unclaimed unpack(uint64_t word)
{
    return (unclaimed){ .front = word & MOST_TASKS,
                        .end = word >> INDEX_BITS & MOST_TASKS,
                        .ticket = word >> 2 * INDEX_BITS };
}

static size_t own_ticket(const member *m)
{
    return unpack(atomic_load(&m->share.unclaimed)).ticket;
}

/* Returns how many tasks it ran. The ticket keeps a late thief out of the next loop, where it has a share of
 * its own or no part at all. */
static size_t run_share(member *owner, size_t number, size_t ticket)
{
    share *s = &owner->share;
    bool is_own = owner->number == number;
    size_t finished = 0;
    uint64_t word = atomic_load(&s->unclaimed);
    for (unclaimed left = unpack(word); left.front < left.end && left.ticket == ticket; left = unpack(word)) {
        size_t index = is_own ? left.front++ : --left.end;
        if (!atomic_compare_exchange_weak(&s->unclaimed, &word, pack(left)))
            continue;
        s->task(s->argument, s->base + index, number);
        finished++;
        if (left.front == left.end)
            break;
        word = atomic_load(&s->unclaimed);
    }
    return finished;
}

static void help_with(member *owner, const member *self, size_t ticket)
{
    size_t finished = run_share(owner, self->number, ticket);
    if (finished == 0)
        return;
    atomic_fetch_add(&self->crew->finished, finished);
    nt_wake(&self->crew->caller.bed);
}

/* The members of a loop form a ring, so that thieves start on different shares. */
static member *next_in_ring(const member *m, size_t threads)
{
    return m->number + 1 < threads ? m->next : &m->crew->caller;
}

static bool is_needed(const void *argument)
{
    const member *self = argument;
    unclaimed left = unpack(atomic_load(&self->share.unclaimed));
    return left.front < left.end || atomic_load(&self->crew->is_stopping);
}

static void *worker_main(void *argument)
{
    member *self = argument;
    for (;;) {
        nt_wait_until(&self->bed, is_needed, self);
        if (atomic_load(&self->crew->is_stopping))
            return NULL;
        size_t ticket = own_ticket(self);
        size_t threads = ticket % (1 << THREAD_BITS);
        help_with(self, self, ticket);
        for (member *m = next_in_ring(self, threads); m != self; m = next_in_ring(m, threads))
            help_with(m, self, ticket);
    }
}

/* The host's signals must reach the host's threads. Those of a fault stay open, for its crash handler. */
static bool start_thread(member *worker)
{
    sigset_t blocked;
    sigset_t before;
    sigfillset(&blocked);
    sigdelset(&blocked, SIGSEGV);
    sigdelset(&blocked, SIGBUS);
    sigdelset(&blocked, SIGFPE);
    sigdelset(&blocked, SIGILL);
    pthread_sigmask(SIG_BLOCK, &blocked, &before);
    bool has_started = pthread_create(&worker->thread, NULL, worker_main, worker) == 0;
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return has_started;
}

static void free_worker(member *worker)
{
    nt_bed_destroy(&worker->bed);
    nt_free(worker->crew->allocator, worker);
}

static bool add_worker(nt_crew *crew)
{
    member *worker = nt_alloc_buffer(crew->allocator, sizeof *worker);
    if (!worker)
        return false;
    *worker = (member){ .crew = crew, .number = crew->last->number + 1 };
    nt_bed_init(&worker->bed);
    if (!start_thread(worker)) {
        free_worker(worker);
        return false;
    }
    crew->last->next = worker;
    crew->last = worker;
    return true;
}

static void deal(nt_crew *crew, size_t threads, nt_loop round, size_t base)
{
    member *m = &crew->caller;
    size_t ticket = crew->loops++ << THREAD_BITS | threads;
    size_t front = 0;
    for (size_t number = 0; number < threads; number++, m = m->next) {
        size_t end = (round.count * (number + 1) + threads - 1) / threads;
        m->share.task = round.task;
        m->share.argument = round.argument;
        m->share.base = base;
        atomic_store_explicit(&m->share.unclaimed, pack((unclaimed){ front, end, ticket }),
                              memory_order_release);
        front = end;
    }
    atomic_thread_fence(memory_order_seq_cst); /* one for all, so that the stores' misses overlap */
    for (m = crew->caller.next; m && m->number < threads; m = m->next)
        nt_wake(&m->bed);
}

static bool has_finished(const void *argument)
{
    const nt_crew *crew = argument;
    return atomic_load(&crew->finished) == crew->awaited;
}

static void run_round(nt_crew *crew, size_t threads, nt_loop round, size_t base)
{
    deal(crew, threads, round, base);
    size_t ticket = own_ticket(&crew->caller);
    crew->awaited += round.count - run_share(&crew->caller, 0, ticket);
    for (member *m = crew->caller.next; m && m->number < threads && !has_finished(crew); m = m->next)
        crew->awaited -= run_share(m, 0, ticket);
    nt_wait_until(&crew->caller.bed, has_finished, crew);
}

void nt_crew_run(nt_crew *crew, size_t threads, nt_loop loop)
{
    while (crew->last->number + 1 < threads) {
        if (!add_worker(crew))
            threads = crew->last->number + 1;
    }
    nt_loop round = loop;
    for (size_t base = 0; base < loop.count; base += round.count) {
        round.count = loop.count - base < MOST_TASKS ? loop.count - base : MOST_TASKS;
        run_round(crew, threads, round, base);
    }
}

nt_crew *nt_crew_create(const nt_allocator *allocator)
{
    nt_crew *crew = nt_alloc_buffer(allocator, sizeof *crew);
    if (!crew)
        return NULL;
    *crew = (nt_crew){ .caller.crew = crew, .allocator = allocator, .last = &crew->caller };
    nt_bed_init(&crew->caller.bed);
    return crew;
}

void nt_crew_destroy(nt_crew *crew)
{
    if (!crew)
        return;
    atomic_store(&crew->is_stopping, true);
    for (member *m = crew->caller.next; m; m = m->next)
        nt_wake(&m->bed);
    /* Any worker may still be looking at any share. */
    for (member *m = crew->caller.next; m; m = m->next)
        pthread_join(m->thread, NULL);
    for (member *m = crew->caller.next; m;) {
        member *next = m->next;
        free_worker(m);
        m = next;
    }
    nt_bed_destroy(&crew->caller.bed);
    nt_free(crew->allocator, crew);
}
