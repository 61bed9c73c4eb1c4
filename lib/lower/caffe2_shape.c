/* Caffe2's ops that reshape, join and cut tensors. */
#include "lower/caffe2.h"

/* Whether a 0 at `index` of a Reshape's shape stands for the input's size there. */
static bool copies_size(const nt_ir_value *x, const nt_axis_list *shape, size_t index)
{
    return index < shape->count && shape->items[index] == 0 && (int)index < x->type.rank;
}

/* The size that -1 stands for, worked out from the axes that are not copied: it is then determined even when
 * a copied size, such as the batch, is 0. */
static nt_ir_value *emit_remaining_size(nt_lower *l, nt_ir_value *x, const nt_axis_list *shape)
{
    int64_t given = 1;
    for (size_t i = 0; i < shape->count; i++) {
        if (shape->items[i] > 0 && !nt_mul_i64(given, shape->items[i], &given))
            nt_lower_fail(l, NT_ERR_SHAPE, "the new shape has too many elements");
    }
    nt_ir_value *size = NULL;
    for (int axis = 0; axis < x->type.rank; axis++) {
        if (copies_size(x, shape, (size_t)axis))
            continue;
        nt_ir_value *factor = nt_emit_size(l, nt_span_axis(x, axis));
        size = size ? nt_emit_binary(l, "Mul", size, factor) : factor;
    }
    if (!size)
        size = nt_lower_int64s(l, (int64_t[]){ 1 }, 1);
    return given == 1 ? size : nt_emit_binary(l, "Div", size, nt_lower_int64s(l, &given, 1));
}

/* For a shape with one -1, at `open`, and a copied size that may be 0. */
static nt_ir_value *emit_open_reshape(nt_lower *l, nt_ir_value *x, nt_axis_list shape, size_t open)
{
    nt_ir_value *remaining = emit_remaining_size(l, x, &shape);
    nt_axis_list known;
    if (nt_lower_known_list(l, remaining, &known) && known.count == 1 && known.items[0] > 0) {
        shape.items[open] = known.items[0];
        return nt_emit_binary(l, "Reshape", x, nt_lower_int64s(l, shape.items, shape.count));
    }
    nt_ir_value *sizes[NT_MAX_RANK];
    for (size_t i = 0; i < shape.count; i++) {
        if (i == open)
            sizes[i] = remaining;
        else if (copies_size(x, &shape, i))
            sizes[i] = nt_emit_size(l, nt_span_axis(x, (int)i));
        else
            sizes[i] = nt_lower_int64s(l, &shape.items[i], 1);
    }
    return nt_emit_reshape(l, x, nt_emit_concat(l, sizes, shape.count, 0));
}

static nt_ir_value *emit_reshape_by_list(nt_lower *l, nt_ir_value *x, nt_axis_list shape)
{
    size_t n_open = 0;
    size_t open = 0;
    bool copies_symbol = false;
    for (size_t i = 0; i < shape.count; i++) {
        if (shape.items[i] == -1) {
            n_open++;
            open = i;
        }
        copies_symbol |= copies_size(x, &shape, i) && !nt_dim_is_constant(x->type.dims[i]);
    }
    /* Caffe2 copies no size from an empty tensor, and takes -1 as 0. */
    if (n_open <= 1 && nt_dim_is(nt_span_size(l, nt_span_from(x, 0)), 0)) {
        if (n_open == 1)
            shape.items[open] = 0;
        return nt_emit_reshape(l, x, nt_lower_int64s(l, shape.items, shape.count));
    }
    if (n_open == 1 && copies_symbol)
        return emit_open_reshape(l, x, shape, open);
    return nt_emit_binary(l, "Reshape", x, nt_lower_int64s(l, shape.items, shape.count));
}

/* The second output is the old shape, in the type that the new one was given in. */
static void lower_reshape(nt_lower *l)
{
    nt_lower_expect_inputs(l, 1, 2);
    nt_ir_value *x = nt_lower_input(l, 0);
    nt_ir_value *operand = nt_lower_optional(l, 1);
    if ((operand != NULL) == (nt_lower_attr(l, "shape") != NULL))
        nt_lower_fail(l, NT_ERR_GRAPH, "needs either a second input or the argument 'shape'");

    nt_axis_list shape = nt_lower_axis_list(l, "shape");
    if (!operand || nt_lower_known_list(l, operand, &shape))
        nt_lower_output(l, 0, emit_reshape_by_list(l, x, shape));
    else
        nt_lower_output(l, 0, nt_emit_binary(l, "Reshape", x, nt_emit_cast(l, operand, NT_INT64)));
    if (nt_lower_wants(l, 1))
        nt_lower_output(l, 1, nt_emit_cast(l, nt_emit_shape(l, x), operand ? operand->type.dtype : NT_INT64));
}

static void lower_flatten(nt_lower *l)
{
    nt_lower_expect_inputs(l, 1, 1);
    nt_ir_value *x = nt_lower_input(l, 0);
    nt_attr axis = nt_attr_int("axis", nt_lower_int(l, "axis", 1));
    nt_lower_output(l, 0, nt_emit(l, (nt_emit_spec){ .op = "Flatten", NT_INPUTS(x), NT_ATTRS(axis) }));
}

/* Squeeze or Unsqueeze, as the variant says. `dims` is a set: order and repeats don't matter. */
static void lower_on_dims(nt_lower *l)
{
    nt_lower_expect_inputs(l, 1, 1);
    size_t count = 0;
    const int64_t *dims = nt_lower_ints(l, "dims", &count);
    if (count == 0)
        nt_lower_fail(l, NT_ERR_GRAPH, "lacks the argument 'dims'");
    bool is_listed[NT_MAX_RANK] = { false };
    for (size_t i = 0; i < count; i++) {
        if (dims[i] < 0 || dims[i] >= NT_MAX_RANK)
            nt_lower_fail(l, NT_ERR_GRAPH, "'dims' holds %lld, which is not an axis", (long long)dims[i]);
        else
            is_listed[dims[i]] = true;
    }
    nt_axis_list axes = { 0 };
    for (int axis = 0; axis < NT_MAX_RANK; axis++) {
        if (is_listed[axis])
            axes.items[axes.count++] = axis;
    }
    nt_ir_value *x = nt_lower_input(l, 0);
    nt_lower_output(l, 0, nt_emit_binary(l, l->variant, x, nt_lower_int64s(l, axes.items, axes.count)));
}

static void lower_transpose(nt_lower *l)
{
    nt_lower_expect_inputs(l, 1, 1);
    nt_ir_value *x = nt_lower_input(l, 0);
    nt_axis_list axes = nt_lower_axis_list(l, "axes");
    nt_attr perm = nt_attr_ints("perm", axes.items, axes.count);
    nt_emit_spec spec = { .op = "Transpose", NT_INPUTS(x), .attrs = &perm, .n_attrs = axes.count > 0 };
    nt_lower_output(l, 0, nt_emit(l, spec));
}

static void lower_shape(nt_lower *l)
{
    nt_lower_expect_inputs(l, 1, 1);
    nt_ir_value *x = nt_lower_input(l, 0);
    nt_axis_list axes = nt_lower_axis_list(l, "axes");
    nt_lower_normalize_axes(l, &axes, x->type.rank);
    nt_ir_value *shape = nt_emit_unary(l, "Shape", x);
    if (axes.count > 0)
        shape = nt_emit_binary(l, "Gather", shape, nt_lower_int64s(l, axes.items, axes.count));
    nt_lower_output(l, 0, shape);
}

/* Where Concat joins and Split cuts. */
typedef struct seam {
    int64_t axis;
    bool is_added; /* the parts lack that axis */
} seam;

static seam read_seam(nt_lower *l)
{
    bool is_added = nt_lower_int(l, "add_axis", 0) != 0;
    if (nt_lower_attr(l, "axis"))
        return (seam){ nt_lower_int(l, "axis", 0), is_added };
    /* The channels of an image, and Caffe2 then ignores add_axis. */
    return (seam){ nt_caffe2_is_channels_last(l) ? 3 : 1, false };
}

/* The size of each part, as Split takes them. */
static nt_ir_value *emit_split_info(nt_lower *l, nt_ir_value **parts, size_t count, int axis)
{
    nt_axis_span *spans = nt_lower_alloc(l, count, sizeof *spans);
    for (size_t i = 0; spans && i < count; i++)
        spans[i] = nt_span_axis(parts[i], axis);
    return nt_emit_cast(l, nt_emit_sizes(l, spans, spans ? count : 0), NT_INT32);
}

static void lower_concat(nt_lower *l)
{
    nt_ir_value **parts = nt_caffe2_all_inputs(l);
    if (!parts)
        return;
    size_t count = l->op->n_inputs;
    seam at = read_seam(l);
    int axis = nt_lower_axis(l, at.axis, parts[0]->type.rank + at.is_added);
    if (at.is_added) {
        nt_ir_value *axes = nt_lower_int64s(l, (int64_t[]){ axis }, 1);
        for (size_t i = 0; i < count; i++)
            parts[i] = nt_emit_binary(l, "Unsqueeze", parts[i], axes);
    }
    nt_lower_output(l, 0, nt_emit_concat(l, parts, count, axis));
    if (nt_lower_wants(l, 1))
        nt_lower_output(l, 1, emit_split_info(l, parts, count, axis));
}

/* NULL for equal parts. */
static nt_ir_value *emit_split_sizes(nt_lower *l)
{
    size_t count = 0;
    const int64_t *sizes = nt_lower_ints(l, "split", &count);
    nt_ir_value *operand = nt_lower_optional(l, 1);
    if (operand && count > 0)
        nt_lower_fail(l, NT_ERR_GRAPH, "has both a second input and the argument 'split'");
    if (operand)
        return nt_emit_cast(l, operand, NT_INT64);
    return count > 0 ? nt_lower_int64s(l, sizes, count) : NULL;
}

/* Under add_axis each part has size 1, whatever the op says. */
static nt_ir_value *emit_unit_sizes(nt_lower *l)
{
    size_t count = l->op->n_outputs;
    nt_lower_attr(l, "split");
    int64_t *ones = nt_lower_alloc(l, count, sizeof *ones);
    for (size_t i = 0; ones && i < count; i++)
        ones[i] = 1;
    return nt_lower_int64s(l, ones, ones ? count : 0);
}

static void lower_split(nt_lower *l)
{
    nt_lower_expect_inputs(l, 1, 2);
    nt_ir_value *x = nt_lower_input(l, 0);
    seam at = read_seam(l);
    int axis = nt_lower_axis(l, at.axis, x->type.rank);
    nt_ir_value **parts = nt_emit_split(l, x, axis, at.is_added ? emit_unit_sizes(l) : emit_split_sizes(l));
    for (size_t i = 0; parts && i < l->op->n_outputs; i++) {
        if (nt_lower_wants(l, i))
            nt_lower_output(l, i, at.is_added ? nt_emit_on_axis(l, "Squeeze", parts[i], axis) : parts[i]);
    }
}

/* Caffe2 counts negative positions from one past the end: its -1 is the end, and its -2 is ONNX's -1. */
static int64_t slice_position(int64_t position)
{
    if (position == -1)
        return INT64_MAX;
    return position < 0 ? position + 1 : position;
}

/* The same at run time. */
static nt_ir_value *emit_slice_positions(nt_lower *l, nt_ir_value *operand)
{
    nt_ir_value *given = nt_emit_cast(l, operand, NT_INT64);
    nt_ir_value *is_negative = nt_emit_with_scalar(l, "Less", given, 0);
    nt_ir_value *shifted = nt_emit_binary(l, "Add", given, nt_emit_cast(l, is_negative, NT_INT64));
    nt_ir_value *is_end = nt_emit_with_scalar(l, "Equal", given, -1);
    nt_ir_value *end = nt_lower_constant(l, NT_INT64, 0, NULL, &(int64_t){ INT64_MAX });
    return nt_emit_where(l, is_end, end, shifted);
}

/* The starts or the ends, from the input at `index` or else the argument. */
static nt_ir_value *emit_slice_operand(nt_lower *l, size_t index, const char *name)
{
    nt_axis_list positions = nt_lower_axis_list(l, name);
    if (l->op->n_inputs > 1) {
        nt_ir_value *operand = nt_lower_input(l, index);
        if (!nt_lower_known_list(l, operand, &positions))
            return emit_slice_positions(l, operand);
    } else if (!nt_lower_attr(l, name)) {
        nt_lower_fail(l, NT_ERR_GRAPH, "lacks the argument '%s'", name);
    }
    for (size_t i = 0; i < positions.count; i++)
        positions.items[i] = slice_position(positions.items[i]);
    return nt_lower_int64s(l, positions.items, positions.count);
}

static void lower_slice(nt_lower *l)
{
    nt_lower_expect_inputs(l, 1, 3);
    nt_ir_value *x = nt_lower_input(l, 0);
    nt_ir_value *starts = emit_slice_operand(l, 1, "starts");
    nt_ir_value *ends = emit_slice_operand(l, 2, "ends");
    nt_lower_output(l, 0, nt_emit(l, (nt_emit_spec){ .op = "Slice", NT_INPUTS(x, starts, ends) }));
}

static void lower_flatten_to_vec(nt_lower *l)
{
    nt_lower_output(l, 0, nt_emit_vector(l, nt_caffe2_only_input(l)));
}

static void lower_size(nt_lower *l)
{
    nt_lower_output(l, 0, nt_emit_unary(l, "Size", nt_caffe2_only_input(l)));
}

/* A size below 1 keeps the input's. */
static void lower_expand(nt_lower *l)
{
    nt_lower_expect_inputs(l, 2, 2);
    nt_ir_value *shape = nt_emit_with_scalar(l, "Max", nt_emit_vector(l, nt_lower_input(l, 1)), 1);
    nt_lower_output(l, 0, nt_emit_binary(l, "Expand", nt_lower_input(l, 0), shape));
}

/* The third input, or else the argument. But a count that is an int64 input makes Caffe2 ignore the argument.
 */
static int64_t read_tile_axis(nt_lower *l)
{
    int64_t axis = nt_lower_int(l, "axis", 0);
    nt_ir_value *count = nt_lower_optional(l, 1);
    if (!nt_lower_optional(l, 2))
        return count && count->type.dtype == NT_INT64 ? 0 : axis;
    const nt_view *given = nt_lower_data(l, 2);
    if (given && given->count == 1 && nt_dtype_in(given->dtype, NT_INDICES))
        return nt_integer_load(given->dtype, given->data, 0);
    nt_lower_fail(l, NT_ERR_SHAPE, "the axis must be one int32 or int64");
    return 0;
}

static void lower_tile(nt_lower *l)
{
    nt_lower_expect_inputs(l, 1, 3);
    nt_ir_value *x = nt_lower_input(l, 0);
    int axis = nt_lower_axis(l, read_tile_axis(l), x->type.rank);
    int64_t tiles = nt_lower_int(l, "tiles", 1);
    nt_ir_value *operand = nt_lower_optional(l, 1);
    nt_ir_value *once = nt_lower_int64s(l, (int64_t[]){ 1 }, 1);
    nt_ir_value *repeats[NT_MAX_RANK];
    for (int i = 0; i < x->type.rank; i++)
        repeats[i] = once;
    repeats[axis] = operand ? nt_emit_cast(l, operand, NT_INT64) : nt_lower_int64s(l, &tiles, 1);
    nt_lower_output(l, 0, nt_emit_binary(l, "Tile", x, nt_emit_concat(l, repeats, (size_t)x->type.rank, 0)));
}

static const nt_lowering lowerings[] = {
    { "Concat", lower_concat, NULL },
    { "Expand", lower_expand, NULL },
    { "ExpandDims", lower_on_dims, "Unsqueeze" },
    { "Flatten", lower_flatten, NULL },
    { "FlattenToVec", lower_flatten_to_vec, NULL },
    { "Reshape", lower_reshape, NULL },
    { "Shape", lower_shape, NULL },
    { "Size", lower_size, NULL },
    { "Slice", lower_slice, NULL },
    { "Split", lower_split, NULL },
    { "Squeeze", lower_on_dims, "Squeeze" },
    { "Tile", lower_tile, NULL },
    { "Transpose", lower_transpose, NULL },
};

const nt_lowering_table nt_caffe2_shape_lowerings = { lowerings, NT_COUNT_OF(lowerings) };
