/* Resize. */
#include <math.h>

#include "ops/rule.h"
#include "ops/sampling.h"

enum {
    ROI = 1,
    SCALES,
    SIZES
};

/* A scale is kept as a fraction, so that a point that falls on an element does so exactly. */
typedef struct ratio {
    double to;
    double from;
} ratio;

static bool says(const nt_attr *attr, const char *choice)
{
    return strcmp(attr->s, choice) == 0;
}

/* The one scale of all the resized axes, under a policy that keeps the aspect ratio. */
static ratio common_ratio(const nt_attr *policy, const ratio *ratios, size_t count)
{
    bool takes_least = says(policy, "not_larger");
    ratio chosen = ratios[0];
    for (size_t i = 1; i < count; i++) {
        if ((ratios[i].to * chosen.from < chosen.to * ratios[i].from) == takes_least)
            chosen = ratios[i];
    }
    return chosen;
}

/* The shape rule */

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
    ratio ratios[NT_MAX_RANK] = { 0 };
    for (int i = 0; i < axes->count; i++) {
        nt_dim size = shape->dims[axes->items[i]];
        if (!nt_dim_is_constant(size) || !nt_dim_is_constant(sizes->dims[i])) {
            forget_sizes(pool, axes, shape);
            return NT_OK;
        }
        if (size.value == 0)
            return nt_fail(NT_ERR_SHAPE, "axis %d is empty, so there is no aspect ratio", axes->items[i]);
        ratios[i] = (ratio){ (double)sizes->dims[i].value, (double)size.value };
    }
    ratio common = common_ratio(policy, ratios, (size_t)axes->count);
    for (int i = 0; i < axes->count; i++)
        NT_TRY(floor_to_size(ratios[i].from * common.to / common.from + 0.5, &shape->dims[axes->items[i]]));
    return NT_OK;
}

static nt_status apply_sizes(nt_dim_pool *pool, const nt_ir_node *node, const nt_axes *axes, nt_shape *shape)
{
    nt_shape sizes;
    NT_TRY(nt_read_shape(pool, node, SIZES, &sizes));
    if (sizes.rank == NT_UNKNOWN) {
        forget_sizes(pool, axes, shape);
        return NT_OK;
    }
    const nt_attr *policy = nt_rule_attr(node, "keep_aspect_ratio_policy");
    if (!says(policy, "stretch"))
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
    bool is_nearest = says(nt_rule_attr(node, "mode"), "nearest");
    bool crops = says(nt_rule_attr(node, "coordinate_transformation_mode"), "tf_crop_and_resize");
    if ((crops || !is_nearest) && !nt_dtype_in(dtype, NT_CONVERTIBLE))
        return nt_fail(NT_ERR_UNSUPPORTED, "type %s can't be interpolated or cropped", nt_dtype_name(dtype));
    if (is_nearest && nt_rule_attr(node, "antialias")->i)
        return nt_fail(NT_ERR_GRAPH, "antialias needs the mode 'linear' or 'cubic'");
    if (crops && !nt_has_input(node, ROI))
        return nt_fail(NT_ERR_GRAPH, "tf_crop_and_resize needs the input 'roi'");
    return crops ? nt_expect_vector(node, ROI, nt_dim_of(2 * (int64_t)n_axes)) : NT_OK;
}

static nt_status infer_resize(nt_ir_graph *graph, nt_ir_node *node)
{
    NT_TRY(nt_expect_rank(node, 0, 1, NT_MAX_RANK));
    NT_TRY(nt_expect_rank(node, SCALES, 1, 1));
    NT_TRY(nt_expect_rank(node, SIZES, 1, 1));
    nt_axes axes;
    NT_TRY(settle_axes(graph, node, &axes));
    NT_TRY(check_mode(node, axes.count));

    bool has_scales = has_list(node, SCALES);
    bool has_sizes = has_list(node, SIZES);
    if (!has_scales && !has_sizes)
        return nt_fail(NT_ERR_GRAPH, "it needs the input 'scales' or 'sizes'");
    NT_TRY(nt_expect_vector(node, has_sizes ? SIZES : SCALES, nt_dim_of(axes.count)));
    if (has_scales && has_sizes && nt_dim_least(nt_input_type(node, SCALES)->dims[0]) > 0)
        return nt_fail(NT_ERR_GRAPH, "it can't have both 'scales' and 'sizes'");

    nt_shape shape;
    nt_shape_of(nt_input_type(node, 0), &shape);
    if (has_sizes)
        NT_TRY(apply_sizes(graph->dims, node, &axes, &shape));
    else
        NT_TRY(apply_scales(graph->dims, node->inputs[SCALES], &axes, &shape));
    return nt_set_result(node, &shape);
}

/* Where each element of the result lies in the input */

typedef struct mapping {
    const char *mode;
    int64_t input;
    int64_t output;
    ratio scale;
    double start; /* of the crop, from 0 to 1 */
    double end;
} mapping;

static void map_axes(const nt_kernel_call *call, mapping *maps)
{
    const nt_view *x = call->inputs[0];
    const nt_attr *mode = nt_kernel_attr(call, "coordinate_transformation_mode");
    for (int axis = 0; axis < x->rank; axis++)
        maps[axis] = (mapping){ mode->s, x->dims[axis], call->outputs[0]->dims[axis], { 1, 1 }, 0, 1 };

    const nt_attr *axes = nt_kernel_attr(call, "axes");
    const nt_attr *policy = nt_kernel_attr(call, "keep_aspect_ratio_policy");
    const nt_view *sizes = nt_kernel_input(call, SIZES);
    bool has_sizes = sizes && sizes->count > 0;
    size_t count = axes ? axes->count : (size_t)x->rank;
    ratio ratios[NT_MAX_RANK] = { 0 };
    for (size_t i = 0; i < count; i++) {
        ratios[i].to = nt_view_number(has_sizes ? sizes : call->inputs[SCALES], i);
        ratios[i].from = has_sizes ? (double)x->dims[axes ? (size_t)axes->ints[i] : i] : 1;
    }
    for (size_t i = 0; i < count; i++) {
        mapping *map = &maps[axes ? (size_t)axes->ints[i] : i];
        map->scale = has_sizes && !says(policy, "stretch") ? common_ratio(policy, ratios, count) : ratios[i];
        if (says(mode, "tf_crop_and_resize")) {
            map->start = nt_view_number(call->inputs[ROI], i);
            map->end = nt_view_number(call->inputs[ROI], count + i);
        }
    }
}

static bool is_unchanged(const mapping *map)
{
    return map->input == map->output && map->scale.to == map->scale.from && map->start == 0 && map->end == 1;
}

/* NaN where a crop reaches outside the input. */
static double source_of(const mapping *map, int64_t index)
{
    double at = (double)index;
    double last = (double)(map->input - 1);
    double length = (double)map->input * map->scale.to / map->scale.from; /* before it was rounded */
    if (strcmp(map->mode, "asymmetric") == 0)
        return at * map->scale.from / map->scale.to;
    if (strcmp(map->mode, "align_corners") == 0)
        return length > 1 ? at * last / (length - 1) : 0;
    if (strcmp(map->mode, "tf_crop_and_resize") == 0) {
        double span = (map->end - map->start) * last;
        double point = map->start * last + (map->output > 1 ? at * span / (length - 1) : span / 2);
        return (float)point >= 0 && (float)point <= (float)last ? point : NAN;
    }
    if (strcmp(map->mode, "pytorch_half_pixel") == 0 && map->output == 1)
        return 0;
    double point = (at + 0.5) * map->scale.from / map->scale.to - 0.5;
    if (strcmp(map->mode, "half_pixel_symmetric") == 0)
        point += (double)map->input / 2 * (1 - (double)map->output / length);
    return point;
}

static int64_t clamp_index(int64_t index, int64_t size)
{
    if (index < 0)
        return 0;
    return index < size ? index : size - 1;
}

/* The mode `nearest` */

/* -1 for a point outside a crop. */
static int64_t nearest_index(const nt_attr *rounding, double point, int64_t size)
{
    if (isnan(point))
        return -1;
    if (point < 0x1p20) /* a scale has only float32's precision: 6 / 1.2 is 5 */
        point = (float)point;
    if (says(rounding, "round_prefer_floor"))
        point = ceil(point - 0.5);
    else if (says(rounding, "round_prefer_ceil"))
        point = floor(point + 0.5);
    else
        point = says(rounding, "floor") ? floor(point) : ceil(point);
    return clamp_index((int64_t)point, size);
}

/* The row of the input that a row of the result reads, or -1. A row runs along the last axis. */
static int64_t source_row(const mapping *maps, int64_t *const *sources, int last_axis, size_t row)
{
    int64_t source = 0;
    int64_t stride = 1;
    for (int axis = last_axis - 1; axis >= 0; axis--) {
        int64_t index = sources[axis][row % (size_t)maps[axis].output];
        if (index < 0)
            return -1;
        row /= (size_t)maps[axis].output;
        source += index * stride;
        stride *= maps[axis].input;
    }
    return source;
}

static void copy_nearest(const nt_kernel_call *call, const mapping *maps, int64_t *const *sources)
{
    const nt_view *y = call->outputs[0];
    const char *from = call->inputs[0]->data;
    double outside = nt_kernel_attr(call, "extrapolation_value")->f;
    int last = y->rank - 1;
    size_t size = nt_view_element_size(y);
    size_t width = (size_t)maps[last].output;
    for (size_t row = 0; row < y->count / width; row++) {
        int64_t source = source_row(maps, sources, last, row);
        for (size_t i = 0; i < width; i++) {
            size_t at = row * width + i;
            if (source < 0 || sources[last][i] < 0)
                nt_store_sample(y, at, outside);
            else
                memcpy((char *)y->data + at * size,
                       from + (size_t)(source * maps[last].input + sources[last][i]) * size, size);
        }
    }
}

static nt_status resize_nearest(const nt_kernel_call *call, const mapping *maps)
{
    int rank = call->inputs[0]->rank;
    size_t total = 0;
    for (int axis = 0; axis < rank; axis++)
        total += (size_t)maps[axis].output;
    int64_t *table = nt_alloc(call->allocator, total, sizeof *table);
    if (!table)
        return NT_ERR_MEMORY;

    const nt_attr *rounding = nt_kernel_attr(call, "nearest_mode");
    int64_t *sources[NT_MAX_RANK] = { table };
    for (int axis = 0; axis < rank; axis++) {
        const mapping *map = &maps[axis];
        sources[axis] = axis == 0 ? table : sources[axis - 1] + maps[axis - 1].output;
        for (int64_t i = 0; i < map->output; i++)
            sources[axis][i] = nearest_index(rounding, source_of(map, i), map->input);
    }
    copy_nearest(call, maps, sources);
    nt_free(call->allocator, table);
    return NT_OK;
}

/* The modes `linear` and `cubic`, an axis at a time */

typedef struct filter {
    bool is_cubic;
    bool excludes_outside;
    double a;
    double width;  /* above 1 for antialiasing */
    size_t n_taps; /* even */
} filter;

typedef struct tap {
    int64_t index;
    double weight;
} tap;

static filter filter_for(const nt_kernel_call *call, const mapping *map)
{
    filter f = {
        .is_cubic = says(nt_kernel_attr(call, "mode"), "cubic"),
        .excludes_outside = nt_kernel_attr(call, "exclude_outside")->i,
        .a = nt_kernel_attr(call, "cubic_coeff_a")->f,
        .width = nt_kernel_attr(call, "antialias")->i ? fmax(map->scale.from / map->scale.to, 1) : 1,
    };
    f.n_taps = 2 * (size_t)ceil(f.width * (f.is_cubic ? 2 : 1));
    return f;
}

/* Outside a crop, the first tap has the index -1. */
static void place_taps(const filter *f, double point, int64_t size, tap *taps)
{
    if (isnan(point)) {
        taps[0].index = -1;
        return;
    }
    int64_t index = (int64_t)floor(point) + 1 - (int64_t)f->n_taps / 2;
    double total = 0;
    for (size_t i = 0; i < f->n_taps; i++, index++) {
        double distance = (point - (double)index) / f->width;
        double weight = f->is_cubic ? nt_cubic_weight(distance, f->a) : nt_linear_weight(distance);
        taps[i].index = clamp_index(index, size);
        taps[i].weight = f->excludes_outside && taps[i].index != index ? 0 : weight;
        total += taps[i].weight;
    }
    for (size_t i = 0; i < f->n_taps && total != 0; i++)
        taps[i].weight /= total;
}

/* Makes `count` adjacent numbers. */
static void apply_taps(const tap *taps, size_t n_taps, const double *from, double *to, size_t count)
{
    for (size_t i = 0; i < count; i++)
        to[i] = 0;
    for (const tap *t = taps; t < taps + n_taps; t++) {
        for (size_t i = 0; i < count && t->weight != 0; i++)
            to[i] += t->weight * from[(size_t)t->index * count + i];
    }
}

/* Replaces `*numbers`, whose axes before this one have their new sizes already. */
static nt_status filter_axis(const nt_kernel_call *call, const mapping *map, int axis, double **numbers)
{
    size_t outer = nt_view_span(call->outputs[0], 0, axis);
    size_t inner = nt_view_span(call->inputs[0], axis + 1, call->inputs[0]->rank);
    size_t size = (size_t)map->output;
    filter f = filter_for(call, map);
    tap *taps = nt_alloc(call->allocator, size, f.n_taps * sizeof *taps);
    double *result = taps ? nt_alloc(call->allocator, outer * size, inner * sizeof *result) : NULL;
    if (!result) {
        nt_free(call->allocator, taps);
        return NT_ERR_MEMORY;
    }
    for (size_t i = 0; i < size; i++)
        place_taps(&f, source_of(map, (int64_t)i), map->input, taps + i * f.n_taps);

    double outside = nt_kernel_attr(call, "extrapolation_value")->f;
    for (size_t block = 0; block < outer; block++) {
        const double *from = *numbers + block * (size_t)map->input * inner;
        for (size_t i = 0; i < size; i++) {
            double *to = result + (block * size + i) * inner;
            if (taps[i * f.n_taps].index < 0)
                nt_fill(to, inner, &outside, sizeof outside);
            else
                apply_taps(taps + i * f.n_taps, f.n_taps, from, to, inner);
        }
    }
    nt_free(call->allocator, taps);
    nt_free(call->allocator, *numbers);
    *numbers = result;
    return NT_OK;
}

static nt_status run_resize(const nt_kernel_call *call)
{
    const nt_view *x = call->inputs[0];
    const nt_view *y = call->outputs[0];
    if (y->count == 0)
        return NT_OK;
    mapping maps[NT_MAX_RANK] = { 0 };
    map_axes(call, maps);
    if (says(nt_kernel_attr(call, "mode"), "nearest"))
        return resize_nearest(call, maps);

    double *numbers = nt_alloc(call->allocator, x->count, sizeof *numbers);
    if (!numbers)
        return NT_ERR_MEMORY;
    nt_numbers_load(x->dtype, x->data, 0, 1, x->count, numbers);
    nt_status status = NT_OK;
    for (int axis = 0; axis < x->rank && status == NT_OK; axis++) {
        if (!is_unchanged(&maps[axis]))
            status = filter_axis(call, &maps[axis], axis, &numbers);
    }
    for (size_t i = 0; i < y->count && status == NT_OK; i++)
        nt_store_sample(y, i, numbers[i]);
    nt_free(call->allocator, numbers);
    return status;
}

const nt_op nt_op_resize = {
    .name = "Resize",
    .inputs = { 1, 4 },
    .outputs = { 1, 1 },
    .shape_operands = NT_OPERAND(SCALES) | NT_OPERAND(SIZES),
    .dtypes = NT_WHOLE_BYTES,
    .operand_dtypes = { [ROI] = NT_FLOATS, [SCALES] = NT_ONLY(NT_FLOAT32), [SIZES] = NT_ONLY(NT_INT64) },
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
    .reference = run_resize,
};
