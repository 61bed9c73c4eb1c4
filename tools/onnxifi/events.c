/* Events. A run holds a reference to those of its fences, so the client may release one at any time. */
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#include "server.h"

struct server_event {
    handle_kind kind;
    atomic_size_t references;
    pthread_mutex_t lock;
    pthread_cond_t signalled;
    bool is_clients;   /* the client signals it, and not a run */
    bool is_signalled; /* from then on, the rest doesn't change */
    onnxStatus status;
    char message[MESSAGE_SIZE];
};

server_event *event_create(bool is_clients)
{
    server_event *e = calloc(1, sizeof *e);
    if (!e)
        return NULL;
    e->kind = HANDLE_EVENT;
    e->is_clients = is_clients;
    atomic_init(&e->references, 1);
    pthread_condattr_t attributes;
    pthread_condattr_init(&attributes);
    pthread_condattr_setclock(&attributes, CLOCK_MONOTONIC);
    pthread_cond_init(&e->signalled, &attributes);
    pthread_condattr_destroy(&attributes);
    pthread_mutex_init(&e->lock, NULL);
    return e;
}

server_event *event_retain(server_event *e)
{
    atomic_fetch_add(&e->references, 1);
    return e;
}

void event_drop(server_event *e)
{
    if (!e || atomic_fetch_sub(&e->references, 1) > 1)
        return;
    pthread_cond_destroy(&e->signalled);
    pthread_mutex_destroy(&e->lock);
    free(e);
}

bool event_finish(server_event *e, onnxStatus status)
{
    pthread_mutex_lock(&e->lock);
    bool is_first = !e->is_signalled;
    if (is_first) {
        e->is_signalled = true;
        e->status = status;
        if (status != ONNXIFI_STATUS_SUCCESS)
            (void)snprintf(e->message, sizeof e->message, "%s", last_failure());
        pthread_cond_broadcast(&e->signalled);
    }
    pthread_mutex_unlock(&e->lock);
    return is_first;
}

/* Whether it was signalled in time. 0 waits for ever. */
static bool wait_at_most(server_event *e, uint32_t timeout_ms)
{
    struct timespec deadline;
    clock_gettime(CLOCK_MONOTONIC, &deadline);
    int64_t nanoseconds = deadline.tv_nsec + (int64_t)timeout_ms * 1000000;
    deadline.tv_sec += (time_t)(nanoseconds / 1000000000);
    deadline.tv_nsec = (long)(nanoseconds % 1000000000);

    pthread_mutex_lock(&e->lock);
    int error = 0;
    while (!e->is_signalled && error == 0)
        error = timeout_ms > 0 ? pthread_cond_timedwait(&e->signalled, &e->lock, &deadline)
                               : pthread_cond_wait(&e->signalled, &e->lock);
    bool is_signalled = e->is_signalled;
    pthread_mutex_unlock(&e->lock);
    return is_signalled;
}

onnxStatus event_wait(server_event *e)
{
    wait_at_most(e, 0);
    return e->status == ONNXIFI_STATUS_SUCCESS ? e->status : fail(e->status, "%s", e->message);
}

static onnxStatus check_event(onnxEvent handle)
{
    return is_handle(handle, HANDLE_EVENT) ? ONNXIFI_STATUS_SUCCESS
                                           : fail(ONNXIFI_STATUS_INVALID_EVENT, "that is not an event");
}

onnxStatus onnxInitEvent(onnxBackend backend, onnxEvent *out)
{
    if (!out)
        return fail_null("the place for the event");
    *out = NULL;
    if (!is_handle(backend, HANDLE_BACKEND))
        return fail(ONNXIFI_STATUS_INVALID_BACKEND, "that is not a backend");
    *out = event_create(true);
    return *out ? ONNXIFI_STATUS_SUCCESS : fail_memory();
}

onnxStatus onnxSignalEvent(onnxEvent event)
{
    TRY(check_event(event));
    if (!event_finish(event, ONNXIFI_STATUS_SUCCESS))
        return fail(ONNXIFI_STATUS_INVALID_STATE, "the event has been signalled already");
    return ONNXIFI_STATUS_SUCCESS;
}

onnxStatus onnxGetEventState(onnxEvent event, onnxEventState *state)
{
    if (!state)
        return fail_null("the place for the state");
    *state = ONNXIFI_EVENT_STATE_INVALID;
    TRY(check_event(event));
    server_event *e = event;
    pthread_mutex_lock(&e->lock);
    *state = e->is_signalled ? ONNXIFI_EVENT_STATE_SIGNALLED : ONNXIFI_EVENT_STATE_NONSIGNALLED;
    pthread_mutex_unlock(&e->lock);
    return ONNXIFI_STATUS_SUCCESS;
}

onnxStatus onnxWaitEvent(onnxEvent event)
{
    TRY(check_event(event));
    return event_wait(event);
}

onnxStatus wait_event_for(onnxEvent handle, uint32_t timeout_ms, onnxEventState *state,
                          onnxStatus *run_status, char *message, size_t *message_length)
{
    if (!state || !run_status)
        return fail_null("the place for the state or the status");
    *state = ONNXIFI_EVENT_STATE_INVALID;
    TRY(check_event(handle));
    server_event *e = handle;
    bool is_signalled = wait_at_most(e, timeout_ms);
    *state = is_signalled ? ONNXIFI_EVENT_STATE_SIGNALLED : ONNXIFI_EVENT_STATE_NONSIGNALLED;
    *run_status = is_signalled ? e->status : ONNXIFI_STATUS_SUCCESS;
    if (message && message_length && *message_length > 0) {
        (void)snprintf(message, *message_length, "%s", is_signalled ? e->message : "");
        *message_length = strlen(message);
    } else if (message_length) {
        *message_length = 0;
    }
    return ONNXIFI_STATUS_SUCCESS;
}

/* Nobody can signal it now, so a run that waits for it fails rather than hangs. */
onnxStatus onnxReleaseEvent(onnxEvent event)
{
    TRY(check_event(event));
    server_event *e = event;
    pthread_mutex_lock(&e->lock);
    if (!e->is_signalled && e->is_clients) {
        e->is_signalled = true;
        e->status = ONNXIFI_STATUS_INVALID_EVENT;
        (void)snprintf(e->message, sizeof e->message, "the input event was released before it was signalled");
        pthread_cond_broadcast(&e->signalled);
    }
    pthread_mutex_unlock(&e->lock);
    event_drop(e);
    return ONNXIFI_STATUS_SUCCESS;
}
