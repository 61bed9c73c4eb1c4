/* Threads of our own that help one caller at a time with its loops. */
#ifndef NT_BASE_CREW_H
#define NT_BASE_CREW_H

#include <nettransform/backend.h>

typedef struct nt_crew nt_crew;

typedef struct nt_loop {
    nt_task task;
    void *argument;
    size_t count;
} nt_loop;

/* NULL if out of memory. `allocator` must outlive it. */
nt_crew *nt_crew_create(const nt_allocator *allocator);
void nt_crew_destroy(nt_crew *crew);

/* Runs the loop on `threads` workers, the caller among them, or on fewer if threads can't start. The indices
 * are dealt out in equal runs, in the order of the workers' numbers. */
void nt_crew_run(nt_crew *crew, size_t threads, nt_loop loop);

#endif
