/* Lowering: writing one op of the net as core nodes.
 *
 * So that a lowering reads as a formula, these calls return no status. The first failure is kept in `status`,
 * later calls do nothing, and each then gives a harmless stand-in (a scalar, a fallback) in place of its
 * result. */
#ifndef NT_LOWER_LOWER_H
#define NT_LOWER_LOWER_H

#include "ir/attr.h"
#include "ir/model.h"
#include "ops/op.h"

typedef struct nt_lower {
    nt_ir_graph *graph;
    const nt_net_op *op;
    int64_t opset;        /* the version of the op's domain; 0 for Caffe2 */
    const void *variant;  /* from the op's nt_lowering */
    nt_ir_value **inputs; /* as op->inputs, each of known type and rank; NULL for an omitted one */
    const bool *is_read;  /* as op->outputs: whether anything reads it */
    bool is_init_net;     /* it runs once, at load, so a random fill may be drawn now and become a constant */

    nt_ir_value **outputs; /* as op->outputs */
    bool *attr_was_read;   /* as op->attrs. One that no lowering call has read makes the op unsupported */
    uint32_t needed_data;  /* the inputs that nt_lower_data found not to be constants */
    nt_status status;
    nt_ir_value stand_in;
} nt_lower;

typedef struct nt_lowering {
    const char *type;
    void (*lower)(nt_lower *l);
    const void *variant; /* lets one function serve several types */
} nt_lowering;

/* NULL if we don't know the op. */
const nt_lowering *nt_onnx_lowering(const char *domain, const char *type);
const nt_lowering *nt_caffe2_lowering(const char *type);

/* Either of those; NT_ERR_UNSUPPORTED in place of NULL. */
nt_status nt_lowering_of(const nt_net_op *op, nt_format format, const nt_lowering **lowering);

/* Whether a Caffe2 argument can't change a result, as with `net_pos` and tuning for cuDNN. */
bool nt_caffe2_attr_is_inert(const char *name);

/* Runs the op's lowering. The caller has set the members from `graph` to `is_init_net`, but for `variant`. On
 * success each output that is read has a value. Either all are constants, or each has a node of this op as
 * its producer and is no other output. NT_ERR_UNSUPPORTED leaves the op foreign; other failures are
 * the net's. */
nt_status nt_lower_op(nt_lower *l, nt_format format);
nt_status nt_lower_with(nt_lower *l, const nt_lowering *lowering, nt_format format);

/* Fails the lowering, unless it has failed already. */
void nt_lower_fail(nt_lower *l, nt_status status, const char *format, ...) NT_PRINTF(3, 4);

/* Each fails the lowering for now: the op stays on the host, and is lowered again in a run. That costs a
 * compile for each new size or value, so they are for what core nodes can't express. */

/* For a size that must be a constant. `what` is as in "its kernel". */
void nt_lower_needs_sizes(nt_lower *l, const char *what);

/* The data of one of the first 32 inputs, which must be a constant; NULL if it is not yet, or is omitted. */
const nt_view *nt_lower_data(nt_lower *l, size_t index);

/* The scales and zero points of a Caffe2 quantized input; NULL if they are not yet known. */
const nt_quantization *nt_lower_quantization(nt_lower *l, size_t index);

/* Keeps the status of some other call, whose message is set. Returns whether all is still well. */
bool nt_lower_check(nt_lower *l, nt_status status);

/* Zeroed memory that lives as long as the graph; NULL once the lowering has failed. */
void *nt_lower_alloc(nt_lower *l, size_t count, size_t size);

/* Operands. nt_lower_input fails on an omitted one, and nt_lower_optional gives NULL. */
nt_ir_value *nt_lower_input(nt_lower *l, size_t index);
nt_ir_value *nt_lower_optional(nt_lower *l, size_t index);

/* Fails unless the op has that many inputs. */
void nt_lower_expect_inputs(nt_lower *l, size_t least, size_t most);

/* Whether the op has that output and something reads it. Output 0 is always wanted. */
bool nt_lower_wants(const nt_lower *l, size_t index);

/* Does nothing if the op lacks that output. `value` may be an input or a constant. */
void nt_lower_output(nt_lower *l, size_t index, nt_ir_value *value);

/* Attributes. Each marks the attribute as read, and fails if it is of another kind. An int serves as a float,
 * and an opaque one with no value as an empty list. nt_lower_attr takes any kind. It and the lists give NULL
 * if absent. */
const nt_attr *nt_lower_attr(nt_lower *l, const char *name);
int64_t nt_lower_int(nt_lower *l, const char *name, int64_t fallback);
float nt_lower_float(nt_lower *l, const char *name, float fallback);
const char *nt_lower_string(nt_lower *l, const char *name, const char *fallback);
const int64_t *nt_lower_ints(nt_lower *l, const char *name, size_t *count);
const float *nt_lower_floats(nt_lower *l, const char *name, size_t *count);

/* Turns an axis from -rank to rank - 1 into one from 0; fails on any other. */
int nt_lower_axis(nt_lower *l, int64_t axis, int rank);

/* Constants. The first takes a reference of its own; the others copy. */
nt_ir_value *nt_lower_tensor(nt_lower *l, nt_tensor *tensor);
nt_ir_value *nt_lower_constant(nt_lower *l, nt_dtype dtype, int rank, const int64_t *dims, const void *data);
nt_ir_value *nt_lower_int64s(nt_lower *l, const int64_t *items, size_t count);

/* A scalar of any numeric type, converted as Cast would. */
nt_ir_value *nt_lower_scalar(nt_lower *l, nt_dtype dtype, double number);

/* A core node to add. Arrays are copied, and so are the attributes' numbers; their names, strings and tensors
 * must outlive the graph, as literals and the op's own do. */
typedef struct nt_emit_spec {
    const char *op;
    nt_ir_value *const *inputs;
    size_t n_inputs;
    const nt_attr *attrs;
    size_t n_attrs;
} nt_emit_spec;

/* Adds a node with one output, and infers its type. */
nt_ir_value *nt_emit(nt_lower *l, nt_emit_spec spec);

/* The same with several. Those that `wanted` marks false are omitted, and come back NULL; it may be NULL for
 * all. */
void nt_emit_many(nt_lower *l, nt_emit_spec spec, const bool *wanted, nt_ir_value **outputs,
                  size_t n_outputs);

nt_ir_value *nt_emit_unary(nt_lower *l, const char *op, nt_ir_value *x);
nt_ir_value *nt_emit_binary(nt_lower *l, const char *op, nt_ir_value *a, nt_ir_value *b);

/* nt_emit(l, (nt_emit_spec){ .op = "Concat", NT_INPUTS(a, b), NT_ATTRS(nt_attr_int("axis", 1)) }) */
#define NT_INPUTS(...)                                                                                       \
    .inputs = (nt_ir_value *[]){ __VA_ARGS__ },                                                              \
    .n_inputs = sizeof((nt_ir_value *[]){ __VA_ARGS__ }) / sizeof(nt_ir_value *)
#define NT_ATTRS(...)                                                                                        \
    .attrs = (nt_attr[]){ __VA_ARGS__ }, .n_attrs = sizeof((nt_attr[]){ __VA_ARGS__ }) / sizeof(nt_attr)

#endif
