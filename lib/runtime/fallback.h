/* What a predictor does about backends that fail to start or to compile. docs/fallback.md has the rules.
 *
 * It works in rounds. Each builds a schedule and notes what must change, and the net is then cut again. */
#ifndef NT_RUNTIME_FALLBACK_H
#define NT_RUNTIME_FALLBACK_H

#include "passes/recut.h"
#include "runtime/schedule.h"

typedef struct nt_failure {
    nt_status status;
    char message[NT_MESSAGE_SIZE];
} nt_failure;

typedef struct nt_backend_record {
    const nt_backend *backend;
    const char *start_failure; /* or NULL */
    bool has_compiled;         /* anything at all */
    bool is_in_use;            /* in this round */
    bool is_given_up;
    size_t n_culprits;
} nt_backend_record;

/* Set the first three, and zero the rest. */
typedef struct nt_fallback {
    const nt_env *env;
    nt_amendments *amendments;
    size_t failed_allocations; /* the count when it began */

    nt_list records;   /* of nt_backend_record */
    size_t n_findings; /* in all rounds */
    bool needs_recut;
} nt_fallback;

/* Compiles a segment that is not the host's. If that fails and the cut can be mended, the segment is left
 * with no program, and `needs_recut` is set. */
nt_status nt_fallback_compile(nt_fallback *fallback, nt_schedule *schedule, nt_segment *segment);

void nt_fallback_begin_round(nt_fallback *fallback);

/* Sums up, after the last round. */
nt_status nt_fallback_finish(nt_fallback *fallback);

bool nt_cache_mode_is(const nt_env *env, const char *mode);

/* Why nothing may fall back, as the start of a sentence; or NULL. */
const char *nt_strictness(const nt_env *env);

/* False if the call was cancelled, or the host's allocator has failed since nt_failed_allocations gave
 * `mark`.
 */
bool nt_is_backends_fault(nt_status status, size_t mark);

/* The status, with the thread's message. */
nt_failure nt_failure_now(nt_status status);

/* The rest is for bisection. */

/* Keeps a failure that is a backend's fault, and returns any other. */
nt_status nt_fallback_take(const nt_fallback *fallback, nt_status status, nt_failure *failure);

nt_status nt_fallback_record(nt_fallback *fallback, const nt_backend *backend, nt_backend_record **record);

/* The findings: vertices that don't compile, that must start a partition, or that are not worth trying. Each
 * fails if the predictor is strict. */
nt_status nt_fallback_evict(nt_fallback *fallback, nt_backend_record *record, const nt_list *unit,
                            const nt_failure *failure);
nt_status nt_fallback_split(nt_fallback *fallback, nt_backend_record *record, const nt_list *unit,
                            const nt_failure *failure);
nt_status nt_fallback_give_up(nt_fallback *fallback, nt_backend_record *record, const nt_list *vertices,
                              const nt_failure *failure);

#endif
