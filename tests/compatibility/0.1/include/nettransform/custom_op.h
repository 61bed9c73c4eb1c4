/* Custom ops: a shape rule and a kernel of your own, for an op that the library doesn't know.
 * examples/custom_op.c is a whole one. */
#ifndef NETTRANSFORM_CUSTOM_OP_H
#define NETTRANSFORM_CUSTOM_OP_H

#include "backend.h"

#ifdef __cplusplus
extern "C" {
#endif

/* A size in a shape rule: a number, or an expression such as "2*batch" that keeps its bound. One that varies
 * is valid only in the call of the rule that it came from. */
typedef struct nt_size {
    int64_t value;          /* NT_UNKNOWN if it varies between runs */
    const void *expression; /* private; NULL for a number */
} nt_size;

static inline nt_size nt_size_of(int64_t number)
{
    nt_size size = { number, NULL };
    return size;
}

static inline bool nt_size_varies(nt_size size)
{
    return size.expression != NULL;
}

/* What a shape rule knows of an input. */
typedef struct nt_custom_input {
    size_t struct_size;
    nt_dtype dtype;
    int rank;
    const nt_size *dims;
    const nt_view *data; /* only for one of the op's `sizing_inputs`, once its data is known; else NULL */
} nt_custom_input;

/* One call of a shape rule. It and all that it points to are valid only during that call. */
typedef struct nt_custom_rule {
    size_t struct_size;
    const nt_net_op *op; /* with its attributes, as the file had them */
    int64_t opset;       /* the version of the op's domain that the net imports; 0 for none */
    const nt_custom_input *const *inputs; /* NULL for an omitted one; none of those come last */
    size_t n_inputs;
    size_t n_outputs;
} nt_custom_rule;

/* One call of a kernel, on shapes that the rule has accepted. Valid only during that call. */
typedef struct nt_custom_call {
    size_t struct_size;
    const nt_net_op *op;
    int64_t opset;
    const nt_view *const *inputs; /* as the rule's, in host memory; never write to them */
    size_t n_inputs;
    const nt_view *const *outputs; /* likewise; allocated but not cleared, and they overlap nothing */
    size_t n_outputs;
    nt_host *host; /* for nt_host_allocate, nt_host_parallel_for and their like */
    void *user;    /* from the run's options */
} nt_custom_call;

/* `self` is the state given at registration. `infer` and `run` may be called from several threads at once.
 * One that fails returns the result of nt_custom_fail, or of a failed call of this header. */
typedef struct nt_custom_op {
    size_t struct_size;
    nt_format format;
    const char *domain; /* NULL or "" for the format's own, which is the only one in Caffe2 */
    const char *type;

    /* The library checks these counts, and that none of the least is omitted. SIZE_MAX is no limit. */
    size_t min_inputs;
    size_t max_inputs;
    size_t min_outputs; /* at least 1 */
    size_t max_outputs;

    /* Bit i is set if the data of input i decides the size of an output. Unless those inputs are weights or
     * follow from shapes, the op stays on the host and is sized again whenever their data changes. */
    uint32_t sizing_inputs;

    /* Checks the op, and calls nt_custom_set_output for each output. It is called as a net is transformed or
     * compiled, with sizes that may vary, and again ahead of a run on new shapes. Then each size is a number
     * and each sizing input has its data, so it must give numbers, which agree with what it gave before.
     * NT_ERR_UNSUPPORTED leaves the op as if it were not registered; any other failure is the net's. */
    nt_status (*infer)(void *self, nt_custom_rule *rule);

    /* Writes every output. It is called in each run, even if every input is a weight. */
    nt_status (*run)(void *self, const nt_custom_call *call);

    /* Optional. Called when the context and all that was made from it are gone. */
    void (*destroy)(void *self);
} nt_custom_op;

/* Copies `op`, for the context's later transforms and predictors. Any thread may call it at any time. It
 * fails if the library knows that op or it is registered already, and then `destroy` is not called. */
NT_API nt_status nt_custom_op_register(nt_context *ctx, const nt_custom_op *op, void *state);

/* Records why a rule or kernel fails, and returns `status`. Call it on the thread that returns. */
NT_API nt_status nt_custom_fail(nt_status status, const char *format, ...) NT_PRINTF(2, 3);

/* Does nothing for an output that the op omits or lacks. */
NT_API nt_status nt_custom_set_output(nt_custom_rule *rule, size_t index, nt_dtype dtype, int rank,
                                      const nt_size *dims);

/* Fails once the run has timed out or been cancelled. A long kernel calls it now and then. */
NT_API nt_status nt_custom_check(const nt_custom_call *call);

/* Arithmetic on sizes. A failure, such as an overflow, gives 0 and fails the rule once it returns. */
NT_API nt_size nt_size_add(nt_custom_rule *rule, nt_size a, nt_size b);
NT_API nt_size nt_size_sub(nt_custom_rule *rule, nt_size a, nt_size b);
NT_API nt_size nt_size_mul(nt_custom_rule *rule, nt_size a, nt_size b);
NT_API nt_size nt_size_div(nt_custom_rule *rule, nt_size a, nt_size b); /* rounds down */
NT_API nt_size nt_size_min(nt_custom_rule *rule, nt_size a, nt_size b);
NT_API nt_size nt_size_max(nt_custom_rule *rule, nt_size a, nt_size b);

/* A size that only a run tells, up to the largest that `most` can be. nt_size_of(NT_UNKNOWN) sets no bound.
 */
NT_API nt_size nt_size_unknown(nt_custom_rule *rule, nt_size most);

#ifdef __cplusplus
}
#endif

#endif
