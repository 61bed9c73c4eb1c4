#include "base/progress.h"

#include "base/error.h"
#include "base/options.h"

enum {
    REPORTS_PER_PHASE = 128
};

static _Thread_local nt_progress *current;

nt_status nt_options_set_progress(nt_options *options, nt_progress_callback callback, void *user)
{
    NT_REQUIRE(options);
    options->progress = callback;
    options->progress_user = user;
    return NT_OK;
}

void nt_progress_begin_with(nt_progress *progress, nt_progress_callback callback, void *user)
{
    *progress = (nt_progress){ .callback = callback, .user = user, .outer = current };
    current = progress;
}

void nt_progress_begin(nt_progress *progress, const nt_options *options)
{
    nt_progress_begin_with(progress, options ? options->progress : NULL,
                           options ? options->progress_user : NULL);
}

static nt_status fail_cancelled(void)
{
    return nt_fail(NT_ERR_CANCELLED, "the call was cancelled");
}

nt_status nt_progress_end(nt_progress *progress, nt_status status)
{
    current = progress->outer;
    return status != NT_OK && progress->is_cancelled ? fail_cancelled() : status;
}

static bool is_news(const nt_progress *p, const char *phase, uint64_t done, uint64_t total)
{
    if (phase != p->phase || total != p->total || done < p->done || done == total)
        return true;
    return done - p->done >= total / REPORTS_PER_PHASE;
}

static nt_status tell(nt_progress *p, const char *phase, uint64_t done, uint64_t total)
{
    if (!p->is_cancelled && is_news(p, phase, done, total)) {
        p->phase = phase;
        p->done = done;
        p->total = total;
        p->is_cancelled = !p->callback(p->user, phase, done, total);
    }
    return p->is_cancelled ? fail_cancelled() : NT_OK;
}

nt_status nt_progress_report_batch(const char *phase, uint64_t done, uint64_t size, uint64_t total)
{
    nt_progress *p = current;
    if (!p || !p->callback)
        return NT_OK;
    p->batch_start = done;
    p->batch_size = size;
    return tell(p, phase, done, total);
}

nt_status nt_progress_report(const char *phase, uint64_t done, uint64_t total)
{
    return nt_progress_report_batch(phase, done, 0, total);
}

nt_status nt_progress_report_part(uint64_t part, uint64_t whole)
{
    nt_progress *p = current;
    if (!p || p->batch_size == 0 || part >= whole)
        return NT_OK;
    uint64_t done = p->batch_start + (uint64_t)((double)p->batch_size * (double)part / (double)whole);
    return done > p->done ? tell(p, p->phase, done, p->total) : NT_OK;
}
