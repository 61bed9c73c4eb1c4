/* One use of the library, set up from the command line: load, then transform, then compile. */
#ifndef NT_TOOLS_JOB_H
#define NT_TOOLS_JOB_H

#include <pthread.h>

#include <nettransform/nettransform.h>

#include "flags.h"
#include "json.h"
#include "tally.h"

typedef struct job {
    const arguments *args;
    nt_context *ctx;
    bool shares_context;
    nt_workspace *ws;
    nt_shape_hints *hints;
    nt_blocklist *blocklist;
    nt_options *options; /* for long calls: they show progress, and Ctrl-C cancels them */
    nt_cancel *cancel;   /* for runs: Ctrl-C requests it */

    nt_net *net;
    nt_report *report;
    nt_predictor *predictor;

    pthread_mutex_t warnings_lock;
    tally warnings; /* those that the library has logged */

    double load_ms;
    double transform_ms;
    double compile_ms;
} job;

/* Makes the context, and applies the flags that need no net. Call job_end whatever the outcome. */
outcome job_start(job *j, const arguments *args);

/* The same in the context of another job, whose options its own override. Ctrl-C doesn't stop its runs. */
outcome job_start_within(job *j, const arguments *args, const job *outer);
void job_end(job *j);

outcome job_load(job *j);
outcome job_transform(job *j);
outcome job_compile(job *j);

/* Adds what --block, --block-op or --block-input names. Any other flag adds nothing. */
nt_status apply_block_flag(nt_blocklist *blocklist, const argument *given);

bool job_wants_json(const job *j);

/* The member "warnings". */
void job_json_warnings(const job *j, json *out);

/* Whether the net is Caffe2's and came without an init net, so that its weights pass for inputs. */
bool job_lacks_init_net(const job *j);

/* Visits the ops of the net, and in place of an Onnxifi op those that it holds. */
void job_each_op(const job *j, void (*visit)(void *user, const nt_net_op *op), void *user);

/* CLOCK_MONOTONIC, and a time of it to wait until. */
double now_ms(void);
struct timespec moment_at(double ms);

#endif
