/* The progress of the public call that this thread is in. It is per thread, as the error message is, so that
 * any loop can report without a parameter through every function above it. */
#ifndef NT_BASE_PROGRESS_H
#define NT_BASE_PROGRESS_H

#include <nettransform/progress.h>

typedef struct nt_progress {
    nt_progress_callback callback; /* may be NULL */
    void *user;
    struct nt_progress *outer;
    const char *phase; /* with `done` and `total`, what the callback was last told */
    uint64_t done;
    uint64_t total;
    uint64_t batch_start;
    uint64_t batch_size; /* 0 outside a batch */
    bool is_cancelled;
} nt_progress;

/* Reports go to the callback of `options`, which may be NULL, until nt_progress_end. Calls nest, and an inner
 * one hides the outer: a transform with no callback of its own reports nothing. */
void nt_progress_begin(nt_progress *progress, const nt_options *options);
void nt_progress_begin_with(nt_progress *progress, nt_progress_callback callback, void *user);

/* Gives `status`, or NT_ERR_CANCELLED for any failure that follows a cancellation. */
nt_status nt_progress_end(nt_progress *progress, nt_status status);

/* Cheap enough for each op, and throttled. `phase` is a constant string. Once it has failed with
 * NT_ERR_CANCELLED, it always does. */
nt_status nt_progress_report(const char *phase, uint64_t done, uint64_t total);

/* The same, ahead of `size` steps that are done in one piece, such as a backend's compile. Until the next
 * report, code inside that piece may say that `part` of its `whole` is done; at other times that says
 * nothing. */
nt_status nt_progress_report_batch(const char *phase, uint64_t done, uint64_t size, uint64_t total);
nt_status nt_progress_report_part(uint64_t part, uint64_t whole);

#endif
