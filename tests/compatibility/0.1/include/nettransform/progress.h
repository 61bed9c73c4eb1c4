/* Following long calls, and cancelling them. docs/profiling.md lists the phases. */
#ifndef NETTRANSFORM_PROGRESS_H
#define NETTRANSFORM_PROGRESS_H

#include "options.h"

#ifdef __cplusplus
extern "C" {
#endif

/* Told that `done` of `total` steps of a phase are done; `total` is 0 if they can't be counted. `phase` is a
 * word or two for people, valid only during the callback. Phases may come again, and new ones may be added.
 *
 * It runs on the thread that made the call, a few hundred times at most for each phase, and must not use the
 * handles that the call was given. If it returns false, it is not called again, and the call fails with
 * NT_ERR_CANCELLED and changes nothing. */
typedef bool (*nt_progress_callback)(void *user, const char *phase, uint64_t done, uint64_t total);

/* Each call that is given `options` reports to `callback` until it returns, so a predictor's runs don't. NULL
 * unsets it. */
NT_API nt_status nt_options_set_progress(nt_options *options, nt_progress_callback callback, void *user);

#ifdef __cplusplus
}
#endif

#endif
