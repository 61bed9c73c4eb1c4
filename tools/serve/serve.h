/* The inference server. docs/serving.md is its manual. */
#ifndef NT_SERVE_SERVE_H
#define NT_SERVE_SERVE_H

#include "job.h"

/* Returns after SIGTERM or SIGINT. */
outcome serve(job *j);

#endif
