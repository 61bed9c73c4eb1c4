/* A loop takes a crew for as long as it lasts. There are as many crews as fit the CPUs, so concurrent runs of
 * a few threads each fill a large machine. A loop that finds them all busy runs on its caller. */
#include "base/thread_pool.h"

#include <stdalign.h>
#include <stdatomic.h>

#include "base/context.h"
#include "base/cpu_count.h"
#include "base/crew.h"
#include "base/error.h"

enum {
    LEAST_HOST_POOL_SIZE = offsetof(nt_thread_pool, user) + sizeof(void *)
};

typedef struct crew_slot {
    alignas(NT_BUFFER_ALIGNMENT) atomic_bool is_busy; /* whoever sets it owns the crew */
    nt_crew *crew;                                    /* NULL until it is needed */
} crew_slot;

struct nt_pool {
    nt_allocator allocator;
    nt_thread_pool host; /* `run` is NULL if there is none */
    size_t default_threads;
    size_t n_slots;
    crew_slot slots[];
};

/* A caller goes back to the crew that it last had, whose caches hold its data. */
static _Thread_local size_t preferred_slot;

static size_t crews_that_fit(size_t cpus, size_t threads)
{
    return cpus > threads ? cpus / threads : 1;
}

static crew_slot *take_slot(nt_pool *pool, size_t threads)
{
    size_t count = crews_that_fit(pool->default_threads, threads);
    for (size_t tried = 0; tried < count; tried++) {
        size_t index = (preferred_slot + tried) % count;
        crew_slot *slot = &pool->slots[index];
        if (!atomic_load(&slot->is_busy) && !atomic_exchange(&slot->is_busy, true)) {
            preferred_slot = index;
            return slot;
        }
    }
    return NULL;
}

static bool run_on_a_crew(nt_pool *pool, size_t threads, nt_loop loop)
{
    crew_slot *slot = take_slot(pool, threads);
    if (!slot)
        return false;
    if (!slot->crew)
        slot->crew = nt_crew_create(&pool->allocator);
    bool has_crew = slot->crew != NULL;
    if (has_crew)
        nt_crew_run(slot->crew, threads, loop);
    atomic_store_explicit(&slot->is_busy, false, memory_order_release);
    return has_crew;
}

/* The host's pool has no worker numbers, so each of its tasks plays one worker. */
typedef struct hosted_loop {
    nt_loop loop;
    atomic_size_t next;
} hosted_loop;

static void play_worker(void *argument, size_t number)
{
    hosted_loop *hosted = argument;
    const nt_loop *work = &hosted->loop;
    for (size_t i = atomic_fetch_add(&hosted->next, 1); i < work->count;
         i = atomic_fetch_add(&hosted->next, 1))
        work->task(work->argument, i, number);
}

void nt_pool_for(nt_pool *pool, size_t threads, size_t count, nt_task task, void *argument)
{
    nt_loop loop = { .task = task, .argument = argument, .count = count };
    if (threads > count)
        threads = count;
    if (threads > 1 && pool->host.run) {
        hosted_loop hosted = { .loop = loop };
        pool->host.run(pool->host.user, nt_pool_threads_for(pool, threads), play_worker, &hosted);
    } else if (threads <= 1 || !run_on_a_crew(pool, nt_pool_threads_for(pool, threads), loop)) {
        for (size_t i = 0; i < count; i++)
            task(argument, i, 0);
    }
}

nt_status nt_pool_create_for(const nt_allocator *allocator, size_t cpus, nt_pool **pool)
{
    size_t threads = cpus < NT_MAX_THREADS ? cpus : NT_MAX_THREADS;
    size_t n_slots = crews_that_fit(threads, 2);
    size_t bytes = sizeof(nt_pool) + n_slots * sizeof(crew_slot);
    *pool = nt_alloc_buffer(allocator, bytes);
    if (!*pool)
        return NT_ERR_MEMORY;
    memset(*pool, 0, bytes);
    (*pool)->allocator = *allocator;
    (*pool)->default_threads = threads;
    (*pool)->n_slots = n_slots;
    return NT_OK;
}

nt_status nt_pool_create(const nt_allocator *allocator, const nt_thread_pool *host_pool, nt_pool **pool)
{
    if (!host_pool)
        return nt_pool_create_for(allocator, nt_usable_cpus(), pool);
    *pool = NULL;
    nt_thread_pool host = { 0 };
    NT_TRY(nt_copy_sized_struct(&host, sizeof host, host_pool, LEAST_HOST_POOL_SIZE, "nt_thread_pool"));
    if (!host.run || host.threads == 0)
        return nt_fail(NT_ERR_ARGUMENT, "an nt_thread_pool needs `run`, and `threads` of at least 1");
    NT_TRY(nt_pool_create_for(allocator, host.threads, pool));
    (*pool)->host = host;
    return NT_OK;
}

void nt_pool_destroy(nt_pool *pool)
{
    if (!pool)
        return;
    for (size_t i = 0; i < pool->n_slots; i++)
        nt_crew_destroy(pool->slots[i].crew);
    nt_free(&pool->allocator, pool);
}

size_t nt_pool_threads_for(const nt_pool *pool, size_t requested)
{
    if (requested == 0)
        return pool->default_threads;
    size_t most = pool->host.run ? pool->default_threads : NT_MAX_THREADS;
    return requested < most ? requested : most;
}
