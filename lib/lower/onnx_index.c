/* ONNX's ops that pick, place and rearrange elements by their positions. */
#include <math.h>

#include "lower/onnx.h"

static void lower_scatter(nt_lower *l)
{
    nt_lower_output(l, 0,
                    nt_emit(l, (nt_emit_spec){ .op = "ScatterElements",
                                               .inputs = l->inputs,
                                               .n_inputs = l->op->n_inputs,
                                               NT_ATTRS(nt_attr_int("axis", nt_lower_int(l, "axis", 0))) }));
}

/* Before opset 11 a negative index was out of range, and did not count from the end. */
static void lower_legacy_one_hot(nt_lower *l)
{
    nt_lower_expect_inputs(l, 3, 3);
    nt_ir_value *indices = nt_emit_cast(l, nt_lower_input(l, 0), NT_INT64);
    nt_ir_value *is_negative = nt_emit_with_scalar(l, "Less", indices, 0);
    indices = nt_emit_where(l, is_negative, nt_lower_scalar(l, NT_INT64, INFINITY), indices);
    nt_onnx_forward(l, (nt_ir_value *[]){ indices, nt_lower_input(l, 1), nt_lower_input(l, 2) }, 3);
}

static nt_ir_value *emit_hardmax(nt_lower *l, nt_ir_value *x, int axis)
{
    if (nt_dim_is(nt_span_size(l, nt_span_axis(x, axis)), 0))
        return x;
    nt_attr along = nt_attr_int("axis", axis);
    nt_ir_value *best = nt_emit(
        l, (nt_emit_spec){ .op = "ArgMax", NT_INPUTS(x), NT_ATTRS(along, nt_attr_int("keepdims", 0)) });
    nt_ir_value *depth = nt_emit_size(l, nt_span_axis(x, axis));
    nt_ir_value *values = nt_lower_constant(l, NT_FLOAT32, 1, (int64_t[]){ 2 }, (float[]){ 0, 1 });
    nt_ir_value *y =
        nt_emit(l, (nt_emit_spec){ .op = "OneHot", NT_INPUTS(best, depth, values), NT_ATTRS(along) });
    return nt_emit_cast(l, y, x->type.dtype);
}

static void lower_hardmax(nt_lower *l)
{
    nt_ir_value *x = nt_onnx_only_input(l, NT_FLOATS);
    nt_lower_output(l, 0, emit_hardmax(l, x, nt_lower_axis(l, nt_lower_int(l, "axis", -1), x->type.rank)));
}

/* Before opset 13 it was over all the axes from `axis` on. */
static void lower_flat_hardmax(nt_lower *l)
{
    nt_ir_value *x = nt_onnx_only_input(l, NT_FLOATS);
    nt_ir_value *rows = nt_emit_flatten(l, x, nt_lower_axis(l, nt_lower_int(l, "axis", 1), x->type.rank));
    nt_lower_output(l, 0, nt_emit_reshape_like(l, emit_hardmax(l, rows, 1), x));
}

static nt_ir_value *only_input_of_rank(nt_lower *l, int rank)
{
    nt_ir_value *x = nt_onnx_only_input(l, NT_ANY_DTYPE);
    if (x->type.rank != rank)
        nt_lower_fail(l, NT_ERR_SHAPE, "input 0 has rank %d, but must have rank %d", x->type.rank, rank);
    return x;
}

static void lower_eye_like(nt_lower *l)
{
    nt_ir_value *x = only_input_of_rank(l, 2);
    nt_ir_value *rows = nt_emit_count_up(l, nt_emit_scalar_size(l, nt_span_axis(x, 0)));
    nt_ir_value *columns = nt_emit_count_up(l, nt_emit_scalar_size(l, nt_span_axis(x, 1)));
    nt_ir_value *ones_at = nt_emit_with_scalar(l, "Add", rows, (double)nt_lower_int(l, "k", 0));
    nt_ir_value *is_one = nt_emit_binary(l, "Equal", nt_emit_on_axis(l, "Unsqueeze", ones_at, 1), columns);
    nt_lower_output(l, 0, nt_emit_cast(l, is_one, nt_onnx_result_dtype(l)));
}

/* DepthToSpace and SpaceToDepth split an image into six axes, reorder those, and merge them again. */

enum {
    IMAGE_RANK = 4,
    SPLIT_RANK = 6
};

static int64_t read_block_size(nt_lower *l)
{
    nt_onnx_require_attr(l, "blocksize");
    int64_t size = nt_lower_int(l, "blocksize", 1);
    if (size >= 1 && size <= 1 << 26)
        return size;
    nt_lower_fail(l, NT_ERR_GRAPH, "blocksize = %lld is out of range", (long long)size);
    return 1;
}

static nt_ir_value *emit_divided_size(nt_lower *l, nt_ir_value *x, int axis, int64_t divisor)
{
    nt_dim size = nt_span_size(l, nt_span_axis(x, axis));
    if (nt_dim_is_constant(size) && size.value % divisor != 0)
        nt_lower_fail(l, NT_ERR_SHAPE, "axis %d has size %lld, but blocksize needs a multiple of %lld", axis,
                      (long long)size.value, (long long)divisor);
    return nt_emit_with_scalar(l, "Div", nt_emit_size(l, nt_span_axis(x, axis)), (double)divisor);
}

static nt_ir_value *emit_shuffled(nt_lower *l, nt_ir_value *x, nt_ir_value *const *sizes, const int64_t *perm)
{
    return nt_emit_transpose(l, nt_emit_reshape(l, x, nt_emit_concat(l, sizes, SPLIT_RANK, 0)), perm,
                             SPLIT_RANK);
}

static void lower_depth_to_space(nt_lower *l)
{
    nt_ir_value *x = only_input_of_rank(l, IMAGE_RANK);
    int64_t size = read_block_size(l);
    const char *mode = nt_lower_string(l, "mode", "DCR");
    bool is_block_first = strcmp(mode, "DCR") == 0;
    if (!is_block_first && strcmp(mode, "CRD") != 0)
        nt_lower_fail(l, NT_ERR_UNSUPPORTED, "mode = '%s' is not supported", mode);

    nt_ir_value *block = nt_lower_int64s(l, &size, 1);
    nt_ir_value *sizes[SPLIT_RANK] = { nt_emit_size(l, nt_span_axis(x, 0)), block, block, block };
    sizes[is_block_first ? 3 : 1] = emit_divided_size(l, x, 1, size * size);
    sizes[4] = nt_emit_size(l, nt_span_axis(x, 2));
    sizes[5] = nt_emit_size(l, nt_span_axis(x, 3));
    const int64_t *perm = is_block_first ? (int64_t[]){ 0, 3, 4, 1, 5, 2 } : (int64_t[]){ 0, 1, 4, 2, 5, 3 };
    nt_ir_value *y = emit_shuffled(l, x, sizes, perm);
    nt_axis_span merged[IMAGE_RANK] = { { y, 0, 1 }, { y, 1, 2 }, { y, 2, 4 }, { y, 4, 6 } };
    nt_lower_output(l, 0, nt_emit_reshape_to(l, y, merged, IMAGE_RANK));
}

static void lower_space_to_depth(nt_lower *l)
{
    nt_ir_value *x = only_input_of_rank(l, IMAGE_RANK);
    int64_t size = read_block_size(l);
    nt_ir_value *sizes[SPLIT_RANK];
    sizes[0] = nt_emit_size(l, nt_span_axis(x, 0));
    sizes[1] = nt_emit_size(l, nt_span_axis(x, 1));
    sizes[2] = emit_divided_size(l, x, 2, size);
    sizes[4] = emit_divided_size(l, x, 3, size);
    sizes[3] = sizes[5] = nt_lower_int64s(l, &size, 1);
    nt_ir_value *y = emit_shuffled(l, x, sizes, (int64_t[]){ 0, 3, 5, 1, 2, 4 });
    nt_axis_span merged[IMAGE_RANK] = { { y, 0, 1 }, { y, 1, 4 }, { y, 4, 5 }, { y, 5, 6 } };
    nt_lower_output(l, 0, nt_emit_reshape_to(l, y, merged, IMAGE_RANK));
}

/* The shape of `x`, with the sizes on `axes` taken from a list. */
static nt_ir_value *emit_shape_with(nt_lower *l, nt_ir_value *x, const nt_axis_list *axes, nt_ir_value *sizes)
{
    int rank = x->type.rank;
    int64_t places[NT_MAX_RANK];
    for (int axis = 0; axis < rank; axis++)
        places[axis] = axis;
    for (size_t i = 0; i < axes->count && l->status == NT_OK; i++) {
        if (places[axes->items[i]] >= rank)
            nt_lower_fail(l, NT_ERR_GRAPH, "axis %lld is listed twice", (long long)axes->items[i]);
        places[axes->items[i]] = rank + (int64_t)i;
    }
    int64_t count = (int64_t)axes->count;
    if (sizes->type.rank != 1 || nt_dim_conflict(sizes->type.dims[0], nt_dim_of(count)))
        nt_lower_fail(l, NT_ERR_SHAPE, "input 1 must list %zu sizes", axes->count);
    sizes = nt_emit_reshape(l, sizes, nt_lower_int64s(l, &count, 1));
    nt_ir_value *all = nt_emit_concat(l, (nt_ir_value *[]){ nt_emit_shape(l, x), sizes }, 2, 0);
    return nt_emit_binary(l, "Gather", all, nt_lower_int64s(l, places, (size_t)rank));
}

/* Negative pads crop. Div truncates, which puts an odd element at the end either way. */
static void lower_center_crop_pad(nt_lower *l)
{
    nt_lower_expect_inputs(l, 2, 2);
    nt_onnx_expect_dtype(l, 1, NT_INDICES);
    nt_ir_value *x = nt_lower_input(l, 0);
    nt_axis_list axes = nt_lower_axis_list(l, "axes");
    for (; !nt_lower_attr(l, "axes") && (int)axes.count < x->type.rank; axes.count++)
        axes.items[axes.count] = (int64_t)axes.count;
    nt_lower_normalize_axes(l, &axes, x->type.rank);

    nt_ir_value *shape = emit_shape_with(l, x, &axes, nt_emit_cast(l, nt_lower_input(l, 1), NT_INT64));
    nt_ir_value *growth = nt_emit_binary(l, "Sub", shape, nt_emit_shape(l, x));
    nt_ir_value *before = nt_emit_with_scalar(l, "Div", growth, 2);
    nt_ir_value *pads[] = { before, nt_emit_binary(l, "Sub", growth, before) };
    nt_ir_value *y = nt_emit_binary(l, "Pad", x, nt_emit_concat(l, pads, 2, 0));
    /* Pads that hang on a symbol hide the result's sizes, which are known. */
    nt_lower_output(l, 0, nt_type_static_dims(&y->type, NULL) ? y : nt_emit_reshape(l, y, shape));
}

static const nt_onnx_forms center_crop_pad = { .current = lower_center_crop_pad };
static const nt_onnx_forms depth_to_space = { .current = lower_depth_to_space };
static const nt_onnx_forms eye_like = { .current = lower_eye_like };
static const nt_onnx_forms hardmax = { lower_hardmax, 13, lower_flat_hardmax };
static const nt_onnx_forms one_hot = { .since = 11, .older = lower_legacy_one_hot };
static const nt_onnx_forms scatter = { .current = lower_scatter };
static const nt_onnx_forms space_to_depth = { .current = lower_space_to_depth };

static const nt_lowering lowerings[] = {
    { "CenterCropPad", nt_onnx_lower, &center_crop_pad },
    { "CumProd", nt_onnx_lower, NULL },
    { "DepthToSpace", nt_onnx_lower, &depth_to_space },
    { "Det", nt_onnx_lower, NULL },
    { "EyeLike", nt_onnx_lower, &eye_like },
    { "GatherElements", nt_onnx_lower, NULL },
    { "Hardmax", nt_onnx_lower, &hardmax },
    { "NonZero", nt_onnx_lower, NULL },
    { "OneHot", nt_onnx_lower, &one_hot },
    { "ReverseSequence", nt_onnx_lower, NULL },
    { "Scatter", nt_onnx_lower, &scatter },
    { "ScatterElements", nt_onnx_lower, NULL },
    { "SpaceToDepth", nt_onnx_lower, &space_to_depth },
    { "TensorScatter", nt_onnx_lower, NULL },
    { "Trilu", nt_onnx_lower, NULL },
    { "Unique", nt_onnx_lower, NULL },
};

const nt_lowering_table nt_onnx_index_lowerings = { lowerings, NT_COUNT_OF(lowerings) };
