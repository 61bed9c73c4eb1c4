/* Running several requests as one. */
#ifndef NT_SERVE_BATCH_H
#define NT_SERVE_BATCH_H

#include "serve/metrics.h"
#include "serve/request.h"

typedef struct batch {
    request **members;
    size_t count;
    int64_t rows;
    int64_t *sizes; /* as the model's inputs: the joint size on the axis of their rows */
} batch;

/* 0 unless its inputs agree among themselves, so that a fault of theirs can't be hidden by another's. */
int64_t batch_count_rows(const request *r);

/* Adds the request if it fits with those that are there. The first always does. */
bool batch_try_add(batch *b, request *r);

/* Gives each request its outputs or its error. */
void batch_run(request *const *members, size_t count, model_metrics *metrics);

#endif
