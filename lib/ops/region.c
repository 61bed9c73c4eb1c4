/* RoiAlign and MaxRoiPool, which pool each region of an image into a grid of bins. */
#include <math.h>

#include "ops/rule.h"
#include "ops/sampling.h"

enum {
    REGIONS = 1,
    IMAGE_INDICES
};

/* A region lies in a row of `row_size` numbers. */
static nt_status infer_bins(nt_ir_node *node, int64_t row_size, int64_t height, int64_t width)
{
    NT_TRY(nt_expect_rank(node, 0, 4, 4));
    NT_TRY(nt_expect_rank(node, REGIONS, 2, 2));
    nt_dim count = nt_input_type(node, REGIONS)->dims[0];
    NT_TRY(nt_expect_dims(node, REGIONS, (nt_dim[]){ count, nt_dim_of(row_size) }, 2));
    NT_TRY(nt_expect_vector(node, IMAGE_INDICES, count));
    if (height < 1 || width < 1)
        return nt_fail(NT_ERR_GRAPH, "a grid of %" PRId64 " by %" PRId64 " has no bins", height, width);
    nt_dim channels = nt_input_type(node, 0)->dims[1];
    return nt_set_result(node, &(nt_shape){ 4, { count, channels, nt_dim_of(height), nt_dim_of(width) } });
}

/* One element of the result. Here and below, axis 0 is the height and 1 the width. */
typedef struct bin {
    size_t region;
    size_t channel;
    int64_t index[2];
} bin;

static bin bin_at(const nt_view *y, size_t at)
{
    size_t width = (size_t)y->dims[3];
    size_t area = (size_t)y->dims[2] * width;
    size_t channels = (size_t)y->dims[1];
    return (bin){ at / area / channels,
                  at / area % channels,
                  { (int64_t)(at % area / width), (int64_t)(at % width) } };
}

/* A row ends in the left, top, right and bottom. `side` is 0 for the start and 1 for the end. */
static float edge_of(const nt_view *regions, size_t region, int axis, int side, float scale)
{
    size_t left = (region + 1) * (size_t)regions->dims[1] - 4;
    return (float)nt_view_number(regions, left + (size_t)(2 * side + 1 - axis)) * scale;
}

/* This keeps a bin's samples countable. */
static nt_status check_regions(const nt_view *regions, float scale)
{
    for (size_t region = 0; region < (size_t)regions->dims[0]; region++) {
        for (int i = 0; i < 4; i++) {
            float edge = edge_of(regions, region, i % 2, i / 2, scale);
            if (!(fabsf(edge) <= 0x1p24F))
                return nt_fail(NT_ERR_DATA, "region %zu has an edge at %g, which is out of range", region,
                               (double)edge);
        }
    }
    return NT_OK;
}

/* RoiAlign */

static nt_status infer_roi_align(nt_ir_graph *graph, nt_ir_node *node)
{
    (void)graph;
    const nt_attr *ratio = nt_rule_attr(node, "sampling_ratio");
    if (ratio->i > INT16_MAX)
        return nt_refuse_attr(ratio);
    return infer_bins(node, 4, nt_rule_attr(node, "output_height")->i, nt_rule_attr(node, "output_width")->i);
}

typedef struct alignment {
    const nt_view *x;
    const nt_view *regions;
    const int64_t *n_bins;
    float scale;
    int64_t sampling_ratio;
    bool is_half_pixel;
    bool takes_max;
} alignment;

/* A bin's samples along one axis. Those from `first` up to `end` may be near the image; the rest are 0. */
typedef struct samples {
    double origin;
    double spacing;
    int64_t count;
    int64_t first;
    int64_t end;
} samples;

static samples samples_of(const alignment *a, const bin *b, int axis)
{
    float offset = a->is_half_pixel ? 0.5F : 0;
    float start = edge_of(a->regions, b->region, axis, 0, a->scale) - offset;
    float length = edge_of(a->regions, b->region, axis, 1, a->scale) - offset - start;
    float size = (a->is_half_pixel ? length : fmaxf(length, 1)) / (float)a->n_bins[axis];
    samples s = { .count = a->sampling_ratio > 0 ? a->sampling_ratio : (int64_t)fmaxf(ceilf(size), 0) };
    s.spacing = size / fmax((double)s.count, 1);
    s.origin = start + (double)b->index[axis] * size + s.spacing / 2;
    s.end = s.count;
    if (s.spacing > 0) {
        double beyond = ((double)a->x->dims[axis + 2] - s.origin) / s.spacing + 2;
        s.first = (int64_t)fmin(fmax((-1 - s.origin) / s.spacing, 0), (double)s.count);
        s.end = (int64_t)fmin(fmax(beyond, 0), (double)s.count);
    }
    return s;
}

/* A point up to one element outside the image reads its edge. */
static nt_neighbours sample_neighbours(const samples *s, int64_t index, int64_t size)
{
    double point = s->origin + (double)index * s->spacing;
    if (point < -1 || point > (double)size)
        return (nt_neighbours){ 0 };
    return nt_linear_neighbours(fmin(fmax(point, 0), (double)size - 1), size);
}

/* ONNX's `max` takes the largest of the four weighted terms, not their sum. A term that is left out is 0. */
static double largest_term(const nt_view *x, size_t plane, const nt_neighbours axes[2])
{
    double peak = axes[0].count == 2 && axes[1].count == 2 ? -INFINITY : 0;
    for (int i = 0; i < axes[0].count; i++) {
        size_t row = (plane * (size_t)x->dims[2] + (size_t)axes[0].indices[i]) * (size_t)x->dims[3];
        for (int j = 0; j < axes[1].count; j++) {
            double number = nt_view_number(x, row + (size_t)axes[1].indices[j]);
            peak = fmax(peak, axes[0].weights[i] * axes[1].weights[j] * number);
        }
    }
    return peak;
}

static double align_bin(const alignment *a, const bin *b, size_t plane)
{
    samples rows = samples_of(a, b, 0);
    samples columns = samples_of(a, b, 1);
    int64_t count = rows.count * columns.count;
    if (count == 0)
        return 0;
    bool sees_all = (rows.end - rows.first) * (columns.end - columns.first) == count;
    double result = a->takes_max && sees_all ? -INFINITY : 0;
    for (int64_t row = rows.first; row < rows.end; row++) {
        nt_neighbours axes[2] = { sample_neighbours(&rows, row, a->x->dims[2]) };
        for (int64_t column = columns.first; column < columns.end; column++) {
            axes[1] = sample_neighbours(&columns, column, a->x->dims[3]);
            if (a->takes_max)
                result = fmax(result, largest_term(a->x, plane, axes));
            else
                result += nt_interpolate(a->x, plane, axes) / (double)count;
        }
    }
    return result;
}

static nt_status run_roi_align(const nt_kernel_call *call)
{
    const nt_view *y = call->outputs[0];
    const nt_view *images = call->inputs[IMAGE_INDICES];
    alignment a = {
        .x = call->inputs[0],
        .regions = call->inputs[REGIONS],
        .n_bins = y->dims + 2,
        .scale = nt_kernel_attr(call, "spatial_scale")->f,
        .sampling_ratio = nt_kernel_attr(call, "sampling_ratio")->i,
        .is_half_pixel = strcmp(nt_kernel_attr(call, "coordinate_transformation_mode")->s, "half_pixel") == 0,
        .takes_max = strcmp(nt_kernel_attr(call, "mode")->s, "max") == 0,
    };
    NT_TRY(nt_check_indices(images, 0, a.x->dims[0]));
    NT_TRY(check_regions(a.regions, a.scale));
    for (size_t i = 0; i < y->count; i++) {
        bin b = bin_at(y, i);
        size_t plane = (size_t)(nt_view_integer(images, b.region) * y->dims[1]) + b.channel;
        nt_view_set_number(y, i, align_bin(&a, &b, plane));
    }
    return NT_OK;
}

const nt_op nt_op_roi_align = {
    .name = "RoiAlign",
    .inputs = { 3, 3 },
    .outputs = { 1, 1 },
    .dtypes = NT_FLOATS,
    .operand_dtypes = { [IMAGE_INDICES] = NT_ONLY(NT_INT64) },
    .attrs = NT_RULES(NT_RULE_CHOICE("mode", "avg", "max"),
                      NT_RULE_CHOICE("coordinate_transformation_mode", "half_pixel", "output_half_pixel"),
                      NT_RULE_INT("output_height", 1, NT_USE_DEFAULT),
                      NT_RULE_INT("output_width", 1, NT_USE_DEFAULT),
                      NT_RULE_INT("sampling_ratio", 0, NT_USE_DEFAULT), NT_RULE_FLOAT("spatial_scale", 1)),
    .infer = infer_roi_align,
    .reference = run_roi_align,
};

/* MaxRoiPool. A region's row starts with the index of its image. */

static nt_status infer_max_roi_pool(nt_ir_graph *graph, nt_ir_node *node)
{
    (void)graph;
    const nt_attr *grid = nt_rule_attr(node, "pooled_shape");
    if (grid->count != 2)
        return nt_fail(NT_ERR_GRAPH, "pooled_shape has %zu items, but needs 2", grid->count);
    return infer_bins(node, 5, grid->ints[0], grid->ints[1]);
}

/* A bin that misses the image gives 0. Where a bin ends depends on float32's rounding. */
static double pool_bin(const nt_kernel_call *call, const bin *b, size_t plane, float scale)
{
    const nt_view *x = call->inputs[0];
    size_t first[2];
    size_t end[2];
    for (int axis = 0; axis < 2; axis++) {
        float start = roundf(edge_of(call->inputs[REGIONS], b->region, axis, 0, scale));
        float length =
            fmaxf(roundf(edge_of(call->inputs[REGIONS], b->region, axis, 1, scale)) - start + 1, 1);
        float size = length / (float)call->outputs[0]->dims[axis + 2];
        double limit = (double)x->dims[axis + 2];
        first[axis] = (size_t)fmin(fmaxf(start + floorf((float)b->index[axis] * size), 0), limit);
        end[axis] = (size_t)fmin(fmaxf(start + ceilf((float)(b->index[axis] + 1) * size), 0), limit);
        if (end[axis] <= first[axis])
            return 0;
    }
    double peak = -INFINITY;
    for (size_t row = first[0]; row < end[0]; row++) {
        for (size_t column = first[1]; column < end[1]; column++)
            peak = fmax(peak,
                        nt_view_number(x, (plane * (size_t)x->dims[2] + row) * (size_t)x->dims[3] + column));
    }
    return peak;
}

static nt_status run_max_roi_pool(const nt_kernel_call *call)
{
    const nt_view *regions = call->inputs[REGIONS];
    const nt_view *y = call->outputs[0];
    float scale = nt_kernel_attr(call, "spatial_scale")->f;
    int64_t n_images = call->inputs[0]->dims[0];
    NT_TRY(check_regions(regions, scale));
    for (size_t i = 0; i < y->count; i++) {
        bin b = bin_at(y, i);
        double image = nt_view_number(regions, b.region * (size_t)regions->dims[1]);
        if (!(image >= 0 && image < (double)n_images))
            return nt_fail(NT_ERR_DATA, "region %zu is in image %g, but there are %" PRId64, b.region, image,
                           n_images);
        nt_view_set_number(y, i, pool_bin(call, &b, (size_t)image * (size_t)y->dims[1] + b.channel, scale));
    }
    return NT_OK;
}

const nt_op nt_op_max_roi_pool = {
    .name = "MaxRoiPool",
    .inputs = { 2, 2 },
    .outputs = { 1, 1 },
    .dtypes = NT_FLOATS,
    .attrs =
        NT_RULES(NT_RULE("pooled_shape", NT_ATTR_INTS, NT_USE_REQUIRED), NT_RULE_FLOAT("spatial_scale", 1)),
    .infer = infer_max_roi_pool,
    .reference = run_max_roi_pool,
};
