/* Waiting for another thread. A run issues many short loops, so a thread spins a while before it sleeps. */
#ifndef NT_BASE_WAITING_H
#define NT_BASE_WAITING_H

#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>

/* Where one thread sleeps. */
typedef struct nt_bed {
    pthread_mutex_t lock;
    pthread_cond_t alarm;
    atomic_bool is_occupied;
} nt_bed;

void nt_bed_init(nt_bed *bed);
void nt_bed_destroy(nt_bed *bed);

/* `holds` must use sequentially consistent loads. */
void nt_wait_until(nt_bed *bed, bool (*holds)(const void *argument), const void *argument);

/* Call it after making the sleeper's condition true, with a sequentially consistent store or fence. */
void nt_wake(nt_bed *bed);

#endif
