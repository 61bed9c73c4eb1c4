/* One load of one model: transformed, compiled, and ready to run from any thread. */
#ifndef NT_SERVE_MODEL_H
#define NT_SERVE_MODEL_H

#include "job.h"
#include "serve/settings.h"
#include "serve/sources.h"

typedef struct model {
    nt_context *ctx;
    nt_predictor *predictor;
    size_t n_inputs;
    size_t n_outputs;
    text name;
    text version;
    nt_format format;
    text report; /* as JSON */

    /* The most rows that requests are joined to. If that is 1, `why_unbatched` says why. */
    int64_t batch_rows;
    text why_unbatched;
    nt_rows *input_rows;
    nt_rows *output_rows;
} model;

/* In the context of the server's job, and with its flags. On failure it has complained, and gives NULL. */
model *model_load(const job *server, const serve_settings *settings, const model_source *source);
void model_free(model *m);

/* A tensor for each input, which may be NULL if the net doesn't read it; and a new one for each output. */
nt_status model_run(const model *m, nt_tensor *const *inputs, nt_tensor **outputs, double deadline_ms);

#endif
