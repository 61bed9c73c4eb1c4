/* Comparing a cut net with the reference kernels, and finding the ops at fault. See docs/verify.md. */
#ifndef NETTRANSFORM_VERIFY_H
#define NETTRANSFORM_VERIFY_H

#include "predictor.h"
#include "transform.h"

#ifdef __cplusplus
extern "C" {
#endif

enum {
    NT_VERIFY_GIVEN_TOLERANCES = 1 << 0, /* the two in the config replace those of each float type */
    NT_VERIFY_NO_SEARCH = 1 << 1         /* compare the outputs, and look for no fault */
};

typedef struct nt_verify_config {
    size_t struct_size;
    uint64_t flags;
    const nt_options *options;     /* those of the transform and the predictor, with any progress callback */
    const nt_blocklist *blocklist; /* that of the transform */
    const nt_cancel *cancel;       /* stops its runs. Each of these three may be NULL */

    /* A float matches if it is off by at most scale * (absolute + relative * |expected|). */
    double absolute_tolerance;
    double relative_tolerance;
    double tolerance_scale; /* 0 for 1 */

    size_t max_faults;          /* 0 for 4 */
    const char *reproducer_dir; /* gets the folders fault_1, fault_2 and so on; NULL writes nothing */
} nt_verify_config;

/* How far a tensor is from what it should be. A place is an index such as "[0,3]", or "" for no error. */
typedef struct nt_difference {
    size_t struct_size;
    const char *name;
    size_t count;      /* of its elements */
    size_t mismatched; /* at least 1 if its type or shape is wrong */
    double max_absolute;
    const char *max_absolute_at;
    double max_relative; /* over the elements that should not be 0 */
    const char *max_relative_at;
    const char *detail; /* the worst mismatch, for people; or "" */
} nt_difference;

typedef struct nt_verified_op {
    size_t struct_size;
    int64_t net_pos;
    const char *type;
    const char *name;    /* "" if it has none */
    const char *backend; /* "cpu" for a host op */
} nt_verified_op;

typedef enum nt_fault_kind {
    NT_FAULT_ALONE = 0,      /* one op goes wrong, given the right inputs */
    NT_FAULT_FUSED = 1,      /* several do so in one partition, and not when each runs by itself */
    NT_FAULT_ACCUMULATED = 2 /* errors that each op may make add up, or a later op magnifies one */
} nt_fault_kind;

/* A small model, with input_0.pb, output_0.pb and so on beside it. The outputs are the expected ones. */
typedef struct nt_reproducer {
    size_t struct_size;
    const char *folder;
    const char *model_path;
    const char *init_path;      /* NULL for an ONNX model */
    const char *const *options; /* to transform and run it with, each as "KEY=VALUE" */
    size_t n_options;
    const char *blocked; /* the positions to keep on the host, such as "3,5-9"; or "" */
    bool reproduces;     /* it was loaded, transformed and run again, and went wrong */
} nt_reproducer;

typedef struct nt_fault {
    size_t struct_size;
    nt_fault_kind kind;
    const char *backend;              /* "cpu" if no blocklist can avoid it */
    const nt_verified_op *const *ops; /* the smallest stretch that was found to go wrong, in order */
    size_t n_ops;
    const char *failure;             /* why it can't be compiled or run; or NULL, and then: */
    const nt_difference *difference; /* of its first wrong result */
    const nt_reproducer *reproducer; /* NULL if none was written */
    const char *reproducer_error;    /* why not, if one was asked for; else NULL */
} nt_fault;

/* It owns all that it points to. */
typedef struct nt_verification {
    size_t struct_size;
    bool passed;
    const char *failure;   /* why the cut net can't be compiled or run, or NULL */
    bool fails_to_compile; /* that came as its predictor was made, where one that isn't strict falls back */

    /* In the net's order. None after a failure, and none for an output that a random op writes. */
    const nt_difference *const *outputs;
    size_t n_outputs;

    /* The same for what rounding the inputs to float16 adds, on the reference kernels. It fails nothing. */
    const nt_difference *const *fp16_errors;
    size_t n_fp16_errors;

    /* These are not compared. The ops after them are, on the numbers that the reference kernels drew. */
    const nt_verified_op *const *random_ops;
    size_t n_random_ops;

    const nt_fault *const *faults; /* none if it passed, or if a second run did not go wrong again */
    size_t n_faults;
    bool has_more_faults; /* the search stopped at max_faults */

    const char *blocked; /* the positions to add to the blocklist, such as "3,5-9"; or "" */
    bool passes_blocked; /* the net was transformed again with those, and passed */

    size_t runs; /* of the net or a part of it, on its backends */
    size_t reference_runs;
} nt_verification;

/* Runs `net` as it is cut, on inputs in host memory. `config` may be NULL. A net that is wrong or fails on
 * its backends still gives NT_OK, and a result that has not `passed`. An error means that there is no
 * verdict, as when the reference kernels can't run the net on these inputs. It changes neither `ws` nor
 * `net`, and the caller releases the result. */
NT_API nt_status nt_verify(nt_workspace *ws, const nt_net *net, const nt_binding *inputs, size_t n_inputs,
                           const nt_verify_config *config, nt_verification **result);

NT_API void nt_verification_release(nt_verification *result);

#ifdef __cplusplus
}
#endif

#endif
