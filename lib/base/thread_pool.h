/* Parallel loops, on the pool of the host or on threads of our own. */
#ifndef NT_BASE_THREAD_POOL_H
#define NT_BASE_THREAD_POOL_H

#include <nettransform/backend.h>

enum {
    NT_MAX_THREADS = 1024
};

typedef struct nt_pool nt_pool;

/* `host_pool` may be NULL. No thread starts until a loop needs it. */
nt_status nt_pool_create(const nt_allocator *allocator, const nt_thread_pool *host_pool, nt_pool **pool);

/* A pool of our own threads, as if the process could use that many CPUs. */
nt_status nt_pool_create_for(const nt_allocator *allocator, size_t cpus, nt_pool **pool);
void nt_pool_destroy(nt_pool *pool);

/* How many workers a request gets: never more than a host's pool has, and for 0 all of those, or else
 * the CPUs that this process may use. */
size_t nt_pool_threads_for(const nt_pool *pool, size_t requested);

/* As nt_host_parallel_for, with at most `threads` workers, the caller among them. It cannot fail and
 * allocates nothing once warm: if threads can't start, or all are busy with other loops, the caller does the
 * work. */
void nt_pool_for(nt_pool *pool, size_t threads, size_t count, nt_task task, void *argument);

#endif
