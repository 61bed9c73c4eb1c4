/* Counters, in Prometheus's text format. Any thread may count at any time. */
#ifndef NT_SERVE_METRICS_H
#define NT_SERVE_METRICS_H

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

enum {
    N_COUNTED_STATUSES = 6,
    N_BUCKETS = 12
};

/* They outlast reloads. */
typedef struct model_metrics {
    const char *model;
    const struct model_metrics *next;
    atomic_int_fast64_t responses[N_COUNTED_STATUSES];
    atomic_int_fast64_t buckets[N_BUCKETS];
    atomic_int_fast64_t request_us;
    atomic_int_fast64_t wait_us;
    atomic_int_fast64_t queued;
    atomic_int_fast64_t runs;
    atomic_int_fast64_t run_requests;
    atomic_int_fast64_t loads;
    atomic_int_fast64_t failed_loads;
} model_metrics;

void metrics_count_response(model_metrics *m, unsigned status, double ms);
void metrics_count_wait(model_metrics *m, double ms);
void metrics_count_run(model_metrics *m, size_t requests);

/* For a list of them. */
void metrics_write(FILE *out, const model_metrics *first);

#endif
