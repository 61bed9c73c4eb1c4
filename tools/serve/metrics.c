#include "serve/metrics.h"

#include <inttypes.h>
#include <stddef.h>
#include <stdlib.h>
#include <unistd.h>

#include "text.h"

static const unsigned statuses[N_COUNTED_STATUSES] = { 200, 400, 404, 413, 503, 500 };
static const double bucket_ms[N_BUCKETS - 1] = { 0.25, 0.5, 1, 2.5, 5, 10, 25, 100, 250, 1000, 10000 };

void metrics_count_response(model_metrics *m, unsigned status, double ms)
{
    size_t kind = 0;
    while (kind < N_COUNTED_STATUSES - 1 && statuses[kind] != status)
        kind++;
    m->responses[kind]++;
    size_t bucket = 0;
    while (bucket < N_BUCKETS - 1 && ms > bucket_ms[bucket])
        bucket++;
    m->buckets[bucket]++;
    m->request_us += (int64_t)(ms * 1000);
}

void metrics_count_wait(model_metrics *m, double ms)
{
    m->wait_us += (int64_t)(ms * 1000);
}

void metrics_count_run(model_metrics *m, size_t requests)
{
    m->runs++;
    m->run_requests += (int64_t)requests;
}

static void write_heading(FILE *out, const char *name, const char *type, const char *help)
{
    fprintf(out, "# HELP %s %s\n# TYPE %s %s\n", name, help, name, type);
}

/* Up to the closing brace, so that more labels may follow. */
static void begin_sample(FILE *out, const char *name, const model_metrics *m)
{
    fprintf(out, "%s{model=\"", name);
    for (const char *at = m->model; *at;) {
        size_t length = utf8_length(at);
        if (*at == '"' || *at == '\\' || *at == '\n')
            fprintf(out, "\\%c", *at == '\n' ? 'n' : *at);
        else
            fprintf(out, "%.*s", length > 0 ? (int)length : 1, length > 0 ? at : "?");
        at += length > 0 ? length : 1;
    }
    fputc('"', out);
}

static void write_responses(FILE *out, const model_metrics *first)
{
    static const char name[] = "nettransform_requests_total";
    write_heading(out, name, "counter", "Inference requests, by the status of their response.");
    for (const model_metrics *m = first; m; m = m->next) {
        for (size_t i = 0; i < N_COUNTED_STATUSES; i++) {
            begin_sample(out, name, m);
            fprintf(out, ",code=\"%u\"} %" PRId64 "\n", statuses[i], (int64_t)m->responses[i]);
        }
    }
}

static void write_histogram(FILE *out, const model_metrics *first)
{
    write_heading(out, "nettransform_request_seconds", "histogram", "From a whole request to its response.");
    for (const model_metrics *m = first; m; m = m->next) {
        int64_t count = 0;
        for (size_t i = 0; i < N_BUCKETS; i++) {
            count += m->buckets[i];
            begin_sample(out, "nettransform_request_seconds_bucket", m);
            if (i < N_BUCKETS - 1)
                fprintf(out, ",le=\"%g\"} %" PRId64 "\n", bucket_ms[i] / 1000, count);
            else
                fprintf(out, ",le=\"+Inf\"} %" PRId64 "\n", count);
        }
        begin_sample(out, "nettransform_request_seconds_sum", m);
        fprintf(out, "} %.6f\n", (double)m->request_us / 1e6);
        begin_sample(out, "nettransform_request_seconds_count", m);
        fprintf(out, "} %" PRId64 "\n", count);
    }
}

static const struct {
    const char *name;
    const char *type;
    size_t member;
    double unit;
    const char *help;
} plain[] = {
    { "nettransform_queued_requests", "gauge", offsetof(model_metrics, queued), 1,
      "Requests that wait for a run." },
    { "nettransform_queue_seconds_total", "counter", offsetof(model_metrics, wait_us), 1e-6,
      "Time spent waiting." },
    { "nettransform_runs_total", "counter", offsetof(model_metrics, runs), 1, "Runs of the predictor." },
    { "nettransform_run_requests_total", "counter", offsetof(model_metrics, run_requests), 1,
      "Requests in those runs." },
    { "nettransform_loads_total", "counter", offsetof(model_metrics, loads), 1, "Loads that succeeded." },
    { "nettransform_failed_loads_total", "counter", offsetof(model_metrics, failed_loads), 1,
      "Loads that failed." },
};

static void write_memory(FILE *out)
{
    char line[128];
    FILE *file = fopen("/proc/self/statm", "re");
    const char *resident = file && fgets(line, sizeof line, file) ? strchr(line, ' ') : NULL;
    if (resident) {
        write_heading(out, "process_resident_memory_bytes", "gauge", "The server's resident memory.");
        fprintf(out, "process_resident_memory_bytes %lld\n",
                strtoll(resident, NULL, 10) * sysconf(_SC_PAGESIZE));
    }
    if (file)
        fclose(file);
}

void metrics_write(FILE *out, const model_metrics *first)
{
    write_responses(out, first);
    write_histogram(out, first);
    for (size_t i = 0; i < sizeof plain / sizeof *plain; i++) {
        write_heading(out, plain[i].name, plain[i].type, plain[i].help);
        for (const model_metrics *m = first; m; m = m->next) {
            int64_t value = *(const atomic_int_fast64_t *)((const char *)m + plain[i].member);
            begin_sample(out, plain[i].name, m);
            fprintf(out, "} %.15g\n", (double)value * plain[i].unit);
        }
    }
    write_memory(out);
}
