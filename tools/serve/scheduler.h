/* A model's bounded queue, and the threads that run it. Each takes all that has gathered while it was busy.
 */
#ifndef NT_SERVE_SCHEDULER_H
#define NT_SERVE_SCHEDULER_H

#include "serve/metrics.h"
#include "serve/request.h"

typedef struct scheduler scheduler;

/* On failure it has complained, and gives NULL. */
scheduler *scheduler_start(const model *m, const serve_settings *settings, model_metrics *metrics);

/* No scheduler_serve may be in progress. */
void scheduler_stop(scheduler *s);

/* Answers the request by its deadline, and frees it. */
void scheduler_serve(scheduler *s, request *r, reply *out);

#endif
