/* Pieces that lowerings of both formats are written from. Like the calls of lower.h, they keep their failure
 * in the lowering and accept its stand-ins. */
#ifndef NT_LOWER_FORMULA_H
#define NT_LOWER_FORMULA_H

#include "lower/lower.h"

/* A list with at most one number for each axis. */
typedef struct nt_axis_list {
    int64_t items[NT_MAX_RANK];
    size_t count;
} nt_axis_list;

/* An attribute's numbers; empty if it is absent. */
nt_axis_list nt_lower_axis_list(nt_lower *l, const char *name);

/* Whether `value` is a short integer list whose elements are known now; if so they are put in `list`. */
bool nt_lower_known_list(nt_lower *l, nt_ir_value *value, nt_axis_list *list);

/* Applies nt_lower_axis to each item. */
void nt_lower_normalize_axes(nt_lower *l, nt_axis_list *axes, int rank);

/* The axes of a value from `first` up to `end`. Its size is the product of theirs. */
typedef struct nt_axis_span {
    nt_ir_value *of;
    int first;
    int end;
} nt_axis_span;

static inline nt_axis_span nt_span_axis(nt_ir_value *of, int axis)
{
    return (nt_axis_span){ of, axis, axis + 1 };
}

static inline nt_axis_span nt_span_from(nt_ir_value *of, int first)
{
    return (nt_axis_span){ of, first, of->type.rank };
}

/* Axes that the value lacks, as a stand-in does, count as 1. */
nt_dim nt_span_size(nt_lower *l, nt_axis_span span);

/* Sizes as int64 lists: constants where they are known, and else computed from the shapes at run time. */
nt_ir_value *nt_emit_size(nt_lower *l, nt_axis_span span);
nt_ir_value *nt_emit_sizes(nt_lower *l, const nt_axis_span *spans, size_t count);
nt_ir_value *nt_emit_shape(nt_lower *l, nt_ir_value *x);

/* A size as an int64 scalar. */
nt_ir_value *nt_emit_scalar_size(nt_lower *l, nt_axis_span span);

/* 0, 1 and so on, up to but not with an int64 scalar. */
nt_ir_value *nt_emit_count_up(nt_lower *l, nt_ir_value *end);

/* In `shape`, 0 is a size. */
nt_ir_value *nt_emit_reshape(nt_lower *l, nt_ir_value *x, nt_ir_value *shape);

/* Gives `x` an axis for each of up to NT_MAX_RANK spans. These two hold for any value of a symbol, 0 too. */
nt_ir_value *nt_emit_reshape_to(nt_lower *l, nt_ir_value *x, const nt_axis_span *spans, size_t count);
nt_ir_value *nt_emit_reshape_like(nt_lower *l, nt_ir_value *x, nt_ir_value *like);

/* Gives `x` the shape of `like`, but for a size of 1 on `axis`. */
nt_ir_value *nt_emit_reshape_reduced(nt_lower *l, nt_ir_value *x, nt_ir_value *like, int axis);

/* These add no node where it would change nothing. The first gives all the elements one axis. */
nt_ir_value *nt_emit_vector(nt_lower *l, nt_ir_value *x);
nt_ir_value *nt_emit_reduction(nt_lower *l, const char *op, nt_ir_value *x, const nt_axis_list *axes,
                               bool keeps_dims);
nt_ir_value *nt_emit_flatten(nt_lower *l, nt_ir_value *x, int axis);
nt_ir_value *nt_emit_cast(nt_lower *l, nt_ir_value *x, nt_dtype dtype);
nt_ir_value *nt_emit_concat(nt_lower *l, nt_ir_value *const *parts, size_t count, int axis);
nt_ir_value *nt_emit_move_axis(nt_lower *l, nt_ir_value *x, int from, int to);

nt_ir_value *nt_emit_transpose(nt_lower *l, nt_ir_value *x, const int64_t *perm, size_t rank);

/* Squeeze or Unsqueeze, on one axis. */
nt_ir_value *nt_emit_on_axis(nt_lower *l, const char *op, nt_ir_value *x, int64_t axis);

/* A binary op whose right operand is a number of the left one's type. */
nt_ir_value *nt_emit_with_scalar(nt_lower *l, const char *op, nt_ir_value *x, double number);

nt_ir_value *nt_emit_where(nt_lower *l, nt_ir_value *test, nt_ir_value *if_true, nt_ir_value *if_false);
nt_ir_value *nt_emit_clip(nt_lower *l, nt_ir_value *x, double least, double most);

/* `b`, shaped so that broadcasting lines it up with the axes of `a` from `axis` on, or with the last if that
 * is -1. This is the legacy rule of Caffe2 and of ONNX before opset 7, under which `a` never grows. */
nt_ir_value *nt_emit_aligned(nt_lower *l, nt_ir_value *a, nt_ir_value *b, int64_t axis);

/* Splits into a part for each output: equal ones if `sizes` is NULL. Returns the parts, or NULL on failure,
 * for the caller to set. */
nt_ir_value **nt_emit_split(nt_lower *l, nt_ir_value *x, int axis, nt_ir_value *sizes);

/* The rest set the op's outputs, from its first input. */

/* Clip, with its bounds in the attributes `min` and `max`. */
void nt_lower_clip_by_attrs(nt_lower *l);

/* Softmax or LogSoftmax, as the op is called, over all the axes from the attribute `axis` on. */
void nt_lower_flat_softmax(nt_lower *l);

/* Dropout at inference: the input, and a mask of ones. */
void nt_lower_keep_all(nt_lower *l, nt_dtype mask_dtype);

#endif
