#include "serve/scheduler.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <utlist.h>

#include "serve/batch.h"

#if defined(__has_feature)
#if __has_feature(thread_sanitizer)
#include <sanitizer/tsan_interface.h>
#define HAS_THREAD_SANITIZER
#endif
#endif

struct scheduler {
    const model *model;
    const serve_settings *settings;
    model_metrics *metrics;

    pthread_mutex_t lock; /* also for each request's stage */
    pthread_cond_t has_changed;
    request *queue;
    int64_t n_queued;
    int64_t queued_rows; /* one that must run alone counts as a full batch */
    bool is_stopping;

    size_t n_runners;
    pthread_t runners[];
};

static int64_t weight_of(const request *r)
{
    return r->rows > 0 && r->rows < r->model->batch_rows ? r->rows : r->model->batch_rows;
}

static void count_queued(scheduler *s, const request *r, int64_t change)
{
    s->n_queued += change;
    s->queued_rows += change * weight_of(r);
    s->metrics->queued += change;
}

static void dequeue(scheduler *s, request *r)
{
    DL_DELETE(s->queue, r);
    count_queued(s, r, -1);
}

/* False once it is time to stop. */
static bool await_work(scheduler *s)
{
    while (!s->is_stopping) {
        if (!s->queue) {
            pthread_cond_wait(&s->has_changed, &s->lock);
            continue;
        }
        /* Never so long that the wait itself makes the first one late. */
        double wait_ms = (double)s->settings->batch_wait_us / 1000;
        double spare_ms = (s->queue->deadline_ms - s->queue->queued_ms) / 2;
        double start_ms = s->queue->queued_ms + (wait_ms < spare_ms ? wait_ms : spare_ms);
        if (s->queued_rows >= s->model->batch_rows || now_ms() >= start_ms)
            return true;
        const struct timespec until = moment_at(start_ms);
        pthread_cond_clockwait(&s->has_changed, &s->lock, CLOCK_MONOTONIC, &until);
    }
    return false;
}

static void take_batch(scheduler *s, batch *b)
{
    b->count = 0;
    double now = now_ms();
    for (request *r = s->queue, *next = NULL; r; r = next) {
        next = r->next;
        if (!batch_try_add(b, r))
            continue;
        dequeue(s, r);
        r->stage = REQUEST_RUNNING;
        metrics_count_wait(s->metrics, now - r->queued_ms);
        if (b->rows == 0 || b->rows >= s->model->batch_rows)
            break;
    }
    if (s->queue)
        pthread_cond_signal(&s->has_changed);
}

static void hand_back(scheduler *s, const batch *b)
{
    pthread_mutex_lock(&s->lock);
    for (size_t i = 0; i < b->count; i++) {
        if (b->members[i]->stage == REQUEST_RUNNING)
            b->members[i]->stage = REQUEST_DONE;
    }
    pthread_mutex_unlock(&s->lock);
    for (size_t i = 0; i < b->count; i++) {
        if (b->members[i]->stage == REQUEST_ABANDONED)
            request_free(b->members[i]);
        else
            sem_post(&b->members[i]->done);
    }
}

static void *run_batches(void *state)
{
    scheduler *s = state;
    batch b = { .members = allocate((size_t)s->settings->max_queue, sizeof *b.members),
                .sizes = allocate(s->model->n_inputs, sizeof *b.sizes) };
    pthread_mutex_lock(&s->lock);
    while (await_work(s)) {
        take_batch(s, &b);
        pthread_mutex_unlock(&s->lock);
        batch_run(b.members, b.count, s->metrics);
        hand_back(s, &b);
        pthread_mutex_lock(&s->lock);
    }
    pthread_mutex_unlock(&s->lock);
    free(b.members);
    free(b.sizes);
    return NULL;
}

scheduler *scheduler_start(const model *m, const serve_settings *settings, model_metrics *metrics)
{
    scheduler *s = allocate(1, sizeof *s + (size_t)settings->runners * sizeof *s->runners);
    *s = (scheduler){ .model = m,
                      .settings = settings,
                      .metrics = metrics,
                      .lock = PTHREAD_MUTEX_INITIALIZER,
                      .has_changed = PTHREAD_COND_INITIALIZER };
    for (; s->n_runners < (size_t)settings->runners; s->n_runners++) {
        int error = pthread_create(&s->runners[s->n_runners], NULL, run_batches, s);
        if (error) {
            complain("can't start a thread: %s", strerror(error));
            scheduler_stop(s);
            return NULL;
        }
    }
    return s;
}

void scheduler_stop(scheduler *s)
{
    pthread_mutex_lock(&s->lock);
    s->is_stopping = true;
    pthread_cond_broadcast(&s->has_changed);
    pthread_mutex_unlock(&s->lock);
    for (size_t i = 0; i < s->n_runners; i++)
        pthread_join(s->runners[i], NULL);
    pthread_cond_destroy(&s->has_changed);
    pthread_mutex_destroy(&s->lock);
    free(s);
}

static bool enqueue(scheduler *s, request *r)
{
    r->rows = batch_count_rows(r);
    pthread_mutex_lock(&s->lock);
    bool has_room = s->n_queued < s->settings->max_queue;
    if (has_room) {
        DL_APPEND(s->queue, r);
        count_queued(s, r, 1);
    }
    bool is_news = has_room && (s->n_queued == 1 || s->queued_rows >= s->model->batch_rows);
    pthread_mutex_unlock(&s->lock);
    if (is_news)
        pthread_cond_signal(&s->has_changed);
    return has_room || request_fail(r, HTTP_UNAVAILABLE, "the queue is full, with %" PRId64 " requests",
                                    s->settings->max_queue);
}

/* False if the deadline comes first. */
static bool await_post(sem_t *semaphore, double deadline_ms)
{
    const struct timespec deadline = moment_at(deadline_ms);
    while (sem_clockwait(semaphore, CLOCK_MONOTONIC, &deadline) != 0) {
        if (errno != EINTR)
            return false;
    }
#ifdef HAS_THREAD_SANITIZER
    __tsan_acquire(semaphore); /* it knows sem_post, but not this way to wait */
#endif
    return true;
}

/* Gives the stage that the request had reached by its deadline. If that is REQUEST_RUNNING, it is gone. */
static request_stage await_answer(scheduler *s, request *r)
{
    if (await_post(&r->done, r->deadline_ms))
        return REQUEST_DONE;

    pthread_mutex_lock(&s->lock);
    request_stage stage = r->stage;
    if (stage == REQUEST_QUEUED)
        dequeue(s, r);
    if (stage == REQUEST_RUNNING)
        r->stage = REQUEST_ABANDONED;
    pthread_mutex_unlock(&s->lock);
    while (stage == REQUEST_DONE && sem_wait(&r->done) != 0) /* its runner is just about to post */
        continue;
    return stage;
}

void scheduler_serve(scheduler *s, request *r, reply *out)
{
    double allowed_ms = r->deadline_ms - r->queued_ms;
    request_stage stage = r->status == HTTP_OK && enqueue(s, r) ? await_answer(s, r) : REQUEST_DONE;
    if (stage == REQUEST_DONE)
        response_write(r, out);
    else
        reply_error(out, HTTP_UNAVAILABLE, "the request passed its timeout of %g ms while it %s", allowed_ms,
                    stage == REQUEST_QUEUED ? "was queued" : "ran");
    if (stage != REQUEST_RUNNING)
        request_free(r);
}
