/* The shape rule and descriptor of Resize. */
#include "ops/resize.h"

#include <math.h>

#include "ops/rule.h"

nt_ratio nt_common_ratio(const nt_attr *policy, const nt_ratio *ratios, size_t count)
{
    bool takes_least = nt_attr_says(policy, "not_larger");
    nt_ratio chosen = ratios[0];
    for (size_t i = 1; i < count; i++) {
        if ((ratios[i].to * chosen.from < chosen.to * ratios[i].from) == takes_least)
            chosen = ratios[i];
    }
    return chosen;
}

/* Exporters write an empty list for one that is omitted. */
static bool has_list(const nt_ir_node *node, size_t index)
{
    return nt_has_input(node, index) && !nt_dim_is(nt_input_type(node, index)->dims[0], 0);
}

static nt_status settle_axes(nt_ir_graph *graph, nt_ir_node *node, nt_axes *axes)
{
    int rank = nt_input_type(node, 0)->rank;
    const nt_attr *given = nt_rule_attr(node, "axes");
    size_t count = given && given->count > 0 ? given->count : (size_t)rank;
    if (count > (size_t)rank)
        return nt_fail(NT_ERR_SHAPE, "axes has %zu items, but the input has rank %d", count, rank);
    nt_dim items[NT_MAX_RANK];
    for (size_t i = 0; i < count; i++)
        items[i] = nt_dim_of(given && given->count > 0 ? given->ints[i] : (int64_t)i);
    NT_TRY(nt_axes_from_list(&(nt_int_list){ (int64_t)count, items }, rank, axes));
    int64_t resolved[NT_MAX_RANK];
    for (size_t i = 0; i < count; i++)
        resolved[i] = axes->items[i];
    return given ? nt_set_ints_attr(graph, node, "axes", resolved, count) : NT_OK;
}

static nt_status floor_to_size(double size, nt_dim *dim)
{
    if (!(size < 0x1p62))
        return nt_fail(NT_ERR_SHAPE, "a resized axis of %g elements is too large", size);
    *dim = nt_dim_of((int64_t)size);
    return NT_OK;
}

/* A scale that is a short binary fraction keeps a symbolic size an expression. Others multiply in float32,
 * where 10 * 0.7 is 7. */
static nt_status scale_size(nt_dim_pool *pool, float scale, nt_dim *size)
{
    if (!(scale > 0 && scale < 0x1p31F))
        return nt_fail(NT_ERR_SHAPE, "a scale of %g is out of range", (double)scale);
    for (int64_t divisor = 1; divisor <= 256; divisor *= 2) {
        float factor = scale * (float)divisor;
        if (factor == floorf(factor)) {
            *size = nt_dim_div(pool, nt_dim_mul(pool, *size, nt_dim_of((int64_t)factor)), nt_dim_of(divisor));
            return NT_OK;
        }
    }
    if (nt_dim_is_constant(*size))
        return floor_to_size((float)size->value * scale, size);
    int64_t bound = nt_bound_of(*size);
    float most = (float)bound * scale;
    *size = nt_dim_fresh(pool, bound != NT_UNKNOWN && most < 0x1p62F ? (int64_t)most : NT_UNKNOWN);
    return NT_OK;
}

static void forget_sizes(nt_dim_pool *pool, const nt_axes *axes, nt_shape *shape)
{
    for (int i = 0; i < axes->count; i++)
        shape->dims[axes->items[i]] = nt_dim_fresh(pool, NT_UNKNOWN);
}

static nt_status apply_scales(nt_dim_pool *pool, nt_ir_value *scales, const nt_axes *axes, nt_shape *shape)
{
    if (!scales->is_constant) {
        forget_sizes(pool, axes, shape);
        return NT_OK;
    }
    const nt_view *view;
    NT_TRY(nt_ir_value_pin(scales, &view));
    nt_status status = NT_OK;
    if (view->count != (size_t)axes->count)
        status = nt_fail(NT_ERR_SHAPE, "there are %zu scales for %d axes", view->count, axes->count);
    for (int i = 0; i < axes->count && status == NT_OK; i++)
        status = scale_size(pool, (float)nt_view_number(view, (size_t)i), &shape->dims[axes->items[i]]);
    nt_ir_value_unpin(scales);
    return status;
}

static nt_status fit_sizes(nt_dim_pool *pool, const nt_attr *policy, const nt_shape *sizes,
                           const nt_axes *axes, nt_shape *shape)
{
    nt_ratio ratios[NT_MAX_RANK] = { 0 };
    for (int i = 0; i < axes->count; i++) {
        nt_dim size = shape->dims[axes->items[i]];
        if (!nt_dim_is_constant(size) || !nt_dim_is_constant(sizes->dims[i])) {
            forget_sizes(pool, axes, shape);
            return NT_OK;
        }
        if (size.value == 0)
            return nt_fail(NT_ERR_SHAPE, "axis %d is empty, so there is no aspect ratio", axes->items[i]);
        ratios[i] = (nt_ratio){ (double)sizes->dims[i].value, (double)size.value };
    }
    nt_ratio common = nt_common_ratio(policy, ratios, (size_t)axes->count);
    for (int i = 0; i < axes->count; i++)
        NT_TRY(floor_to_size(ratios[i].from * common.to / common.from + 0.5, &shape->dims[axes->items[i]]));
    return NT_OK;
}

static nt_status apply_sizes(nt_dim_pool *pool, const nt_ir_node *node, const nt_axes *axes, nt_shape *shape)
{
    nt_shape sizes;
    NT_TRY(nt_read_shape(pool, node, NT_RESIZE_SIZES, &sizes));
    if (sizes.rank == NT_UNKNOWN) {
        forget_sizes(pool, axes, shape);
        return NT_OK;
    }
    const nt_attr *policy = nt_rule_attr(node, "keep_aspect_ratio_policy");
    if (!nt_attr_says(policy, "stretch"))
        return fit_sizes(pool, policy, &sizes, axes, shape);
    for (int i = 0; i < axes->count; i++) {
        nt_dim *size = &shape->dims[axes->items[i]];
        if (nt_dim_is(*size, 0) && nt_dim_conflict(*size, sizes.dims[i]))
            return nt_fail(NT_ERR_SHAPE, "axis %d is empty, and can't grow", axes->items[i]);
        *size = sizes.dims[i];
    }
    return NT_OK;
}

static nt_status check_mode(const nt_ir_node *node, int n_axes)
{
    nt_dtype dtype = nt_input_type(node, 0)->dtype;
    bool is_nearest = nt_attr_says(nt_rule_attr(node, "mode"), "nearest");
    bool crops = nt_attr_says(nt_rule_attr(node, "coordinate_transformation_mode"), "tf_crop_and_resize");
    if ((crops || !is_nearest) && !nt_dtype_in(dtype, NT_CONVERTIBLE))
        return nt_fail(NT_ERR_UNSUPPORTED, "type %s can't be interpolated or cropped", nt_dtype_name(dtype));
    if (is_nearest && nt_rule_attr(node, "antialias")->i)
        return nt_fail(NT_ERR_GRAPH, "antialias needs the mode 'linear' or 'cubic'");
    if (crops && !nt_has_input(node, NT_RESIZE_ROI))
        return nt_fail(NT_ERR_GRAPH, "tf_crop_and_resize needs the input 'roi'");
    return crops ? nt_expect_vector(node, NT_RESIZE_ROI, nt_dim_of(2 * (int64_t)n_axes)) : NT_OK;
}

static nt_status infer_resize(nt_ir_graph *graph, nt_ir_node *node)
{
    NT_TRY(nt_expect_rank(node, 0, 1, NT_MAX_RANK));
    NT_TRY(nt_expect_rank(node, NT_RESIZE_SCALES, 1, 1));
    NT_TRY(nt_expect_rank(node, NT_RESIZE_SIZES, 1, 1));
    nt_axes axes;
    NT_TRY(settle_axes(graph, node, &axes));
    NT_TRY(check_mode(node, axes.count));

    bool has_scales = has_list(node, NT_RESIZE_SCALES);
    bool has_sizes = has_list(node, NT_RESIZE_SIZES);
    if (!has_scales && !has_sizes)
        return nt_fail(NT_ERR_GRAPH, "it needs the input 'scales' or 'sizes'");
    NT_TRY(nt_expect_vector(node, has_sizes ? NT_RESIZE_SIZES : NT_RESIZE_SCALES, nt_dim_of(axes.count)));
    if (has_scales && has_sizes && nt_dim_least(nt_input_type(node, NT_RESIZE_SCALES)->dims[0]) > 0)
        return nt_fail(NT_ERR_GRAPH, "it can't have both 'scales' and 'sizes'");

    nt_shape shape;
    nt_shape_of(nt_input_type(node, 0), &shape);
    if (has_sizes)
        NT_TRY(apply_sizes(graph->dims, node, &axes, &shape));
    else
        NT_TRY(apply_scales(graph->dims, node->inputs[NT_RESIZE_SCALES], &axes, &shape));
    return nt_set_result(node, &shape);
}

const nt_op nt_op_resize = {
    .name = "Resize",
    .inputs = { 1, 4 },
    .outputs = { 1, 1 },
    .shape_operands = NT_OPERAND(NT_RESIZE_SCALES) | NT_OPERAND(NT_RESIZE_SIZES),
    .dtypes = NT_WHOLE_BYTES,
    .operand_dtypes = { [NT_RESIZE_ROI] = NT_FLOATS,
                        [NT_RESIZE_SCALES] = NT_ONLY(NT_FLOAT32),
                        [NT_RESIZE_SIZES] = NT_ONLY(NT_INT64) },
    .attrs =
        NT_RULES(NT_RULE_CHOICE("mode", "nearest", "linear", "cubic"),
                 NT_RULE_CHOICE("coordinate_transformation_mode", "half_pixel", "half_pixel_symmetric",
                                "pytorch_half_pixel", "align_corners", "asymmetric", "tf_crop_and_resize"),
                 NT_RULE_CHOICE("nearest_mode", "round_prefer_floor", "round_prefer_ceil", "floor", "ceil"),
                 NT_RULE_CHOICE("keep_aspect_ratio_policy", "stretch", "not_larger", "not_smaller"),
                 NT_RULE("axes", NT_ATTR_INTS, NT_USE_OPTIONAL), NT_RULE_SWITCH("antialias", 0),
                 NT_RULE_SWITCH("exclude_outside", 0), NT_RULE_FLOAT("cubic_coeff_a", -0.75F),
                 NT_RULE_FLOAT("extrapolation_value", 0)),
    .infer = infer_resize,
    .reference = nt_run_resize,
};
