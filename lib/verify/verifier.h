/* What the steps of nt_verify share.
 *
 * The reference kernels run once, and every value that they compute is kept. Any set of the net's ops can
 * then be run by itself as a slice: it reads the kept values, and its results are compared with them. */
#ifndef NT_VERIFY_VERIFIER_H
#define NT_VERIFY_VERIFIER_H

#include "base/error.h"
#include "base/options.h"
#include "eval/lowered.h"
#include "verify/compare.h"

/* A cut net, opened up. */
typedef struct nt_subject {
    nt_model *cut;
    nt_model *flat; /* each op has its partition as detail->cut */
    nt_lowered *lowered;
    const bool *is_live; /* as the vertices */
    nt_list ops;         /* of nt_vertex: the live ones that aren't random, in order */
    nt_list random_ops;
} nt_subject;

typedef struct nt_verifier {
    nt_arena arena;
    nt_arena *kept; /* the result's */
    nt_context *ctx;
    nt_workspace *ws;
    nt_verify_config config;
    nt_settings settings;
    nt_options *for_net;
    nt_options *for_slices;
    nt_options *on_reference;

    nt_subject subject;
    nt_name_map values;    /* of nt_expected: the inputs, and all that the reference kernels made of them */
    nt_name_map unrounded; /* of nt_tensor: by a value that went through float16, what it was before */
    nt_list faults;        /* of nt_fault, in the result's arena */
    nt_list blamed;        /* of nt_vertex: the ops to block */
    bool blames_cpu;
    nt_verification *result;
} nt_verifier;

typedef enum nt_slice_mode {
    NT_SLICE_AS_CUT,
    NT_SLICE_APART, /* a partition for each op, and each value an output */
    NT_SLICE_ON_HOST,
    NT_SLICE_UNROUNDED /* for the reference kernels, without the ops that restore float16 inputs */
} nt_slice_mode;

typedef struct nt_slice {
    nt_arena arena;
    nt_workspace *ws;
    nt_model *model;
    nt_list inputs;  /* of nt_edge */
    nt_list outputs; /* likewise */
} nt_slice;

/* What came of one run. It lives as long as the result. */
typedef struct nt_probe {
    nt_status status;
    const char *failure;
    bool fails_to_compile;
    nt_list differences;           /* of nt_difference, as the outputs */
    const nt_difference *mismatch; /* the first of those that is one */
} nt_probe;

static inline bool nt_probe_is_bad(const nt_probe *probe)
{
    return probe->failure || probe->mismatch;
}

/* Whether the error is no finding, and ends the verification. */
static inline bool nt_ends_verification(nt_status status)
{
    return status == NT_ERR_MEMORY || status == NT_ERR_CANCELLED;
}

/* subject.c */

/* It lives in the verifier's arena. */
nt_status nt_subject_open(nt_verifier *v, nt_model *cut, nt_subject *subject);
nt_status nt_keep_value(nt_verifier *v, nt_expected value);
nt_status nt_record_reference(nt_verifier *v);

/* The backend that runs the op, or else one that runs a part of its bodies, or else NT_HOST_BACKEND. */
const char *nt_backend_of_op(const nt_net_op *op);

/* Lists `ops`, which are nt_vertex, as nt_verified_op in the result's arena. */
nt_status nt_describe_ops(nt_verifier *v, const nt_list *ops, const nt_verified_op *const **described);

/* Hands one reference over to the arena. On failure it is released. */
nt_status nt_arena_keep_model(nt_arena *arena, nt_model *model);

/* slice.c. `ops` are nt_vertex, in order. Clear the slice's arena whatever the outcome. */
nt_status nt_slice_build(nt_verifier *v, const nt_subject *subject, const nt_list *ops, nt_slice_mode mode,
                         nt_slice *slice);

/* probe.c */

/* Gives a tensor, which `arena` keeps, for each output. *outputs stays NULL if no predictor can be made. */
nt_status nt_run_model(nt_verifier *v, nt_arena *arena, const nt_slice *what, const nt_options *options,
                       nt_binding **outputs);

nt_status nt_probe_model(nt_verifier *v, const nt_slice *what, const nt_options *options, nt_probe *probe);
nt_status nt_probe_ops(nt_verifier *v, const nt_subject *subject, const nt_list *ops, nt_slice_mode mode,
                       nt_probe *probe);
nt_status nt_probe_net(nt_verifier *v, const nt_subject *subject, const nt_options *options, nt_probe *probe);

/* fp16.c */

/* Keeps an input as the net takes it, which may be rounded to float16. */
nt_status nt_take_input(nt_verifier *v, const nt_edge *edge, nt_tensor *tensor);
nt_status nt_probe_fp16(nt_verifier *v, nt_probe *probe);

/* search.c. It adds those of the subject to the verifier's and the result's. */
nt_status nt_find_faults(nt_verifier *v);

/* "3,5-9" for a list of nt_vertex, in the result's arena. */
nt_status nt_format_positions(nt_verifier *v, const nt_list *ops, const char **text);

/* reproducer.c. `number` counts from 1. */
nt_status nt_write_reproducer(nt_verifier *v, const nt_list *ops, size_t number, nt_fault *fault);

/* verify.c. A copy of `from`, which may be NULL, that lives in the verifier's arena. */
nt_status nt_copy_options(nt_verifier *v, const nt_options *from, nt_options **options);

#endif
