#include "base/waiting.h"

#include <sched.h>

#include "base/context.h"

enum {
    PAUSES_PER_CLOCK_READ = 64,
    YIELD_AFTER_NS = 50000,
    SLEEP_AFTER_NS = 1000000 /* waking takes tens of microseconds, which is little beside a wait this long */
};

void nt_bed_init(nt_bed *bed)
{
    bed->lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    bed->alarm = (pthread_cond_t)PTHREAD_COND_INITIALIZER;
    atomic_init(&bed->is_occupied, false);
}

void nt_bed_destroy(nt_bed *bed)
{
    pthread_cond_destroy(&bed->alarm);
    pthread_mutex_destroy(&bed->lock);
}

void nt_wake(nt_bed *bed)
{
    /* Clearing the flag spares later callers the system call while the sleeper is getting up. */
    if (!atomic_load(&bed->is_occupied) || !atomic_exchange(&bed->is_occupied, false))
        return;
    /* Passing through the lock ensures that the sleeper has either not yet looked, or is waiting. */
    pthread_mutex_lock(&bed->lock);
    pthread_mutex_unlock(&bed->lock);
    pthread_cond_signal(&bed->alarm);
}

static void relax_cpu(void)
{
#if defined(__x86_64__) || defined(__i386__)
    __builtin_ia32_pause();
#elif defined(__aarch64__)
    __asm__ volatile("yield");
#endif
}

static bool spin_briefly(bool (*holds)(const void *argument), const void *argument)
{
    for (int i = 0; i < PAUSES_PER_CLOCK_READ; i++) {
        if (holds(argument))
            return true;
        relax_cpu();
    }
    return false;
}

static bool spin(bool (*holds)(const void *argument), const void *argument)
{
    if (spin_briefly(holds, argument))
        return true;
    int64_t start = nt_now_ns();
    for (int64_t waited = 0; waited < SLEEP_AFTER_NS; waited = nt_now_ns() - start) {
        if (waited > YIELD_AFTER_NS)
            sched_yield();
        if (spin_briefly(holds, argument))
            return true;
    }
    return false;
}

/* A thread that is woken too late for one loop spins again, and so is ready for the next. */
void nt_wait_until(nt_bed *bed, bool (*holds)(const void *argument), const void *argument)
{
    while (!spin(holds, argument)) {
        pthread_mutex_lock(&bed->lock);
        atomic_store(&bed->is_occupied, true);
        if (!holds(argument))
            pthread_cond_wait(&bed->alarm, &bed->lock);
        atomic_store(&bed->is_occupied, false);
        pthread_mutex_unlock(&bed->lock);
    }
}
