/* The kernel of Resize. */
#include <math.h>

#include "ops/resize.h"
#include "ops/sampling.h"

/* Where each element of the result lies in the input */

typedef struct mapping {
    const char *mode;
    int64_t input;
    int64_t output;
    nt_ratio scale;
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
    const nt_view *sizes = nt_kernel_input(call, NT_RESIZE_SIZES);
    bool has_sizes = sizes && sizes->count > 0;
    size_t count = axes ? axes->count : (size_t)x->rank;
    nt_ratio ratios[NT_MAX_RANK] = { 0 };
    for (size_t i = 0; i < count; i++) {
        ratios[i].to = nt_view_number(has_sizes ? sizes : call->inputs[NT_RESIZE_SCALES], i);
        ratios[i].from = has_sizes ? (double)x->dims[axes ? (size_t)axes->ints[i] : i] : 1;
    }
    for (size_t i = 0; i < count; i++) {
        mapping *map = &maps[axes ? (size_t)axes->ints[i] : i];
        map->scale = has_sizes && !nt_attr_says(policy, "stretch") ? nt_common_ratio(policy, ratios, count)
                                                                   : ratios[i];
        if (nt_attr_says(mode, "tf_crop_and_resize")) {
            map->start = nt_view_number(call->inputs[NT_RESIZE_ROI], i);
            map->end = nt_view_number(call->inputs[NT_RESIZE_ROI], count + i);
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
    if (nt_attr_says(rounding, "round_prefer_floor"))
        point = ceil(point - 0.5);
    else if (nt_attr_says(rounding, "round_prefer_ceil"))
        point = floor(point + 0.5);
    else
        point = nt_attr_says(rounding, "floor") ? floor(point) : ceil(point);
    return clamp_index((int64_t)point, size);
}

/* The row of the input that a row of the result reads, or -1. A row runs along the last axis. */
static int64_t source_row(const nt_view *x, const nt_view *y, int64_t *const *sources, size_t row)
{
    int64_t source = 0;
    int64_t stride = 1;
    for (int axis = y->rank - 2; axis >= 0; axis--) {
        int64_t index = sources[axis][row % (size_t)y->dims[axis]];
        if (index < 0)
            return -1;
        row /= (size_t)y->dims[axis];
        source += index * stride;
        stride *= x->dims[axis];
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
    for (size_t row = 0; row < nt_view_span(y, 0, last); row++) {
        int64_t source = source_row(call->inputs[0], y, sources, row);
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
        .is_cubic = nt_attr_says(nt_kernel_attr(call, "mode"), "cubic"),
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

nt_status nt_run_resize(const nt_kernel_call *call)
{
    const nt_view *x = call->inputs[0];
    const nt_view *y = call->outputs[0];
    if (y->count == 0)
        return NT_OK;
    mapping maps[NT_MAX_RANK] = { 0 };
    map_axes(call, maps);
    if (nt_attr_says(nt_kernel_attr(call, "mode"), "nearest"))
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
