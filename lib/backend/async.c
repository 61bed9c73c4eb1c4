#include "backend/async.h"

#include <time.h>

enum {
    NS_PER_SECOND = 1000000000,
    /* An nt_cancel is only a flag, which wakes nobody, so a run that can be stopped looks this often. */
    CHECK_INTERVAL_NS = 1000000
};

typedef struct nt_completion {
    pthread_mutex_t lock;
    pthread_cond_t changed;
    bool is_complete;
    nt_status status;
} nt_completion;

static nt_status begin(nt_completion *completion)
{
    *completion = (nt_completion){ .lock = PTHREAD_MUTEX_INITIALIZER };
    pthread_condattr_t attributes;
    int error = pthread_condattr_init(&attributes);
    if (!error) {
        pthread_condattr_setclock(&attributes, CLOCK_MONOTONIC);
        error = pthread_cond_init(&completion->changed, &attributes);
        pthread_condattr_destroy(&attributes);
    }
    return error ? nt_fail(NT_ERR_MEMORY, "out of memory for a condition variable") : NT_OK;
}

void nt_async_complete(nt_call *call, nt_status status)
{
    nt_completion *completion = nt_call_state_of(call)->completion;
    if (!completion)
        return; /* a call of `run` ends by returning */
    pthread_mutex_lock(&completion->lock);
    completion->status = status;
    completion->is_complete = true;
    pthread_cond_signal(&completion->changed); /* under the lock, as the waiter then destroys it */
    pthread_mutex_unlock(&completion->lock);
}

static void wait_briefly(nt_completion *completion)
{
    struct timespec until;
    clock_gettime(CLOCK_MONOTONIC, &until);
    until.tv_nsec += CHECK_INTERVAL_NS;
    until.tv_sec += until.tv_nsec / NS_PER_SECOND;
    until.tv_nsec %= NS_PER_SECOND;
    pthread_cond_timedwait(&completion->changed, &completion->lock, &until);
}

/* Returns false if `run` ends first. It may be NULL. */
static bool await(nt_completion *completion, const nt_run *run)
{
    bool may_end = run && (run->cancel || run->timeout_us > 0);
    pthread_mutex_lock(&completion->lock);
    while (!completion->is_complete && (!may_end || nt_run_check(run) == NT_OK)) {
        if (may_end)
            wait_briefly(completion);
        else
            pthread_cond_wait(&completion->changed, &completion->lock);
    }
    bool is_complete = completion->is_complete;
    pthread_mutex_unlock(&completion->lock);
    return is_complete;
}

static nt_status finish(const nt_backend *backend, void *program, nt_call_state *state)
{
    if (await(state->completion, state->run))
        return state->completion->status;
    if (backend->vtable.stop)
        backend->vtable.stop(backend->state, program, &state->call);
    await(state->completion, NULL);
    state->host.message[0] = '\0'; /* the cause is the run's, whatever the stopped call says */
    return nt_run_check(state->run);
}

nt_status nt_async_run(const nt_backend *backend, void *program, nt_call_state *state)
{
    nt_completion completion;
    NT_TRY(begin(&completion));
    state->completion = &completion;
    nt_status status = backend->vtable.start(backend->state, program, &state->call);
    if (status == NT_OK)
        status = finish(backend, program, state);
    state->completion = NULL;
    pthread_cond_destroy(&completion.changed);
    pthread_mutex_destroy(&completion.lock);
    return status;
}
