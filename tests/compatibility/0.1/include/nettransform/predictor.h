/* The predictor: a compiled net that any number of threads may run at once.
 *
 * nt_predictor_create fails as a transform does (transform.h), with NT_ERR_UNSUPPORTED for an op that
 * nothing runs, and with a backend's status if it may not fall back. A run gives NT_ERR_ARGUMENT for a
 * binding that is unknown, missing or doesn't fit its port, NT_ERR_SHAPE if the net's ops can't take the
 * sizes, NT_ERR_DATA for a value such as an index out of range, NT_ERR_TIMEOUT, NT_ERR_CANCELLED, or a
 * backend's status. The predictor stays usable. */
#ifndef NETTRANSFORM_PREDICTOR_H
#define NETTRANSFORM_PREDICTOR_H

#include "net.h"
#include "profile.h"
#include "report.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef struct nt_predictor nt_predictor;

/* Compiles each Onnxifi op on its backend, and the host ops on "cpu". The net need not have been transformed.
 * Later changes to `net` or `ws` don't reach the predictor. `options` may be NULL. */
NT_API nt_status nt_predictor_create(nt_workspace *ws, const nt_net *net, const nt_options *options,
                                     nt_predictor **predictor);

/* The cut that the predictor runs. It differs from the net's if a backend failed to start or to compile, and
 * then it has warnings; see docs/fallback.md. The caller releases it. Runs may be in progress. */
NT_API nt_status nt_predictor_report(const nt_predictor *predictor, nt_report **report);

/* No run may be in progress. */
NT_API void nt_predictor_release(nt_predictor *predictor);

/* What a run takes (weights are not listed) and gives, in the net's order. NULL past the end. */
NT_API size_t nt_predictor_input_count(const nt_predictor *predictor);
NT_API size_t nt_predictor_output_count(const nt_predictor *predictor);
NT_API const nt_port *nt_predictor_input_at(const nt_predictor *predictor, size_t index);
NT_API const nt_port *nt_predictor_output_at(const nt_predictor *predictor, size_t index);

/* A tensor for the input or output called `name`; with a NULL name, for the one at the same index. */
typedef struct nt_binding {
    const char *name;
    nt_tensor *tensor;
} nt_binding;

/* The shape of the input called `name`; with a NULL name, of the one at the same index. */
typedef struct nt_input_shape {
    const char *name;
    nt_dtype dtype; /* NT_UNDEFINED for the one that the net declares */
    int rank;
    const int64_t *dims;
} nt_input_shape;

/* Compiles and plans what a run with these input shapes would, and runs nothing. An input whose shape is
 * fixed may be left out. Call it once for each set of shapes; runs may be in progress. It passes over what
 * only a run's data can size, but fails with NT_ERR_UNSUPPORTED if a fixed-shape backend is left with that to
 * compile. */
NT_API nt_status nt_predictor_prepare(nt_predictor *predictor, const nt_input_shape *shapes, size_t count);

/* Lets another thread stop the runs that were given it. Any thread may request that at any time, and once
 * requested, it stays so. */
typedef struct nt_cancel nt_cancel;

NT_API nt_status nt_cancel_create(nt_context *ctx, nt_cancel **cancel);
NT_API void nt_cancel_request(nt_cancel *cancel);
NT_API void nt_cancel_release(nt_cancel *cancel);

enum {
    /* An output whose tensor is NULL gets a device tensor (device.h) if it is computed in device memory. */
    NT_RUN_KEEP_ON_DEVICE = 1 << 0
};

typedef struct nt_run_options {
    size_t struct_size;
    int64_t timeout_us; /* from the start of the call; 0 for the option `timeout`. Checked between kernels */
    const nt_cancel *cancel; /* must outlive the call */
    void *user;              /* handed to backends */
    uint64_t flags;
    nt_profile *profile; /* optional; the run is added to it */
} nt_run_options;

/* Runs the net. Every input that the net reads must be given; `outputs` may ask for any of the outputs.
 * `options` may be NULL.
 *
 * An output whose tensor is NULL gets a new one, which the caller releases. One that has a tensor is written
 * there, and that tensor takes the result's type and shape: it grows if the library owns its memory, and must
 * be large enough otherwise. It may not overlap an input. If the run fails, NULL outputs stay NULL and the
 * others hold unspecified values. Once this returns, nothing touches the caller's memory. Any of the tensors
 * may be in device memory (device.h). */
NT_API nt_status nt_predictor_run(nt_predictor *predictor, const nt_binding *inputs, size_t n_inputs,
                                  nt_binding *outputs, size_t n_outputs, const nt_run_options *options);

#ifdef __cplusplus
}
#endif

#endif
