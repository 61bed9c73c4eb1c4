/* AffineGrid and GridSample. A grid's points go from -1 to 1, and list the last spatial axis first. */
#include <math.h>

#include "ops/sampling.h"
#include "ops/window.h"

/* AffineGrid */

static nt_status infer_affine_grid(nt_ir_graph *graph, nt_ir_node *node)
{
    nt_shape image;
    NT_TRY(nt_read_shape(graph->dims, node, 1, &image));
    if (image.rank == NT_UNKNOWN)
        return nt_set_result(node, &image);
    if (image.rank != 4 && image.rank != 5)
        return nt_fail(NT_ERR_SHAPE, "size has %d items, but needs 4 or 5", image.rank);
    int n_axes = image.rank - 2;
    NT_TRY(nt_expect_dims(node, 0, (nt_dim[]){ image.dims[0], nt_dim_of(n_axes), nt_dim_of(n_axes + 1) }, 3));
    nt_shape shape = { image.rank, { nt_input_type(node, 0)->dims[0] } };
    for (int axis = 0; axis < n_axes; axis++)
        shape.dims[axis + 1] = image.dims[axis + 2];
    shape.dims[n_axes + 1] = nt_dim_of(n_axes);
    return nt_set_result(node, &shape);
}

static double point_of(size_t index, size_t size, bool aligns_corners)
{
    if (!aligns_corners)
        return (2 * (double)index + 1) / (double)size - 1;
    return size > 1 ? 2 * (double)index / (double)(size - 1) - 1 : -1;
}

static nt_status run_affine_grid(const nt_kernel_call *call)
{
    const nt_view *y = call->outputs[0];
    bool aligns_corners = nt_kernel_attr(call, "align_corners")->i;
    size_t n_axes = (size_t)y->rank - 2;
    for (size_t place = 0; place < y->count / n_axes; place++) {
        double point[4] = { 1, 1, 1, 1 };
        size_t rest = place; /* in the end, the image */
        for (size_t i = 0; i < n_axes; i++) {
            size_t size = (size_t)y->dims[n_axes - i];
            point[i] = point_of(rest % size, size, aligns_corners);
            rest /= size;
        }
        for (size_t row = 0; row < n_axes; row++) {
            double sum = 0;
            for (size_t i = 0; i <= n_axes; i++)
                sum += point[i] * nt_view_number(call->inputs[0], (rest * n_axes + row) * (n_axes + 1) + i);
            nt_view_set_number(y, place * n_axes + row, sum);
        }
    }
    return NT_OK;
}

const nt_op nt_op_affine_grid = {
    .name = "AffineGrid",
    .inputs = { 2, 2 },
    .outputs = { 1, 1 },
    NT_TAKES_LIST,
    .dtypes = NT_FLOATS,
    .attrs = NT_RULES(NT_RULE_SWITCH("align_corners", 0)),
    .infer = infer_affine_grid,
    .reference = run_affine_grid,
};

/* GridSample */

static nt_status infer_grid_sample(nt_ir_graph *graph, nt_ir_node *node)
{
    (void)graph;
    const nt_type *x = nt_input_type(node, 0);
    const nt_type *grid = nt_input_type(node, 1);
    NT_TRY(nt_expect_rank(node, 0, 3, NT_MAX_RANK));
    NT_TRY(nt_expect_rank(node, 1, x->rank, x->rank));
    if (nt_dim_conflict(x->dims[0], grid->dims[0]) ||
        nt_dim_conflict(grid->dims[x->rank - 1], nt_dim_of(x->rank - 2)))
        return nt_fail_inputs(node, 0, 1, "differ in their batch or their spatial axes");
    nt_shape shape;
    nt_shape_of(x, &shape);
    for (int axis = 2; axis < x->rank; axis++)
        shape.dims[axis] = grid->dims[axis - 1];
    return nt_set_result(node, &shape);
}

typedef struct sampler {
    int n_taps; /* on each axis */
    bool aligns_corners;
    bool has_zeros;
    bool reflects;
} sampler;

/* The element that stands at a whole-numbered place, or -1 for a zero. */
static int64_t element_at(const sampler *s, double place, int64_t size)
{
    double last = (double)size - 1;
    if (s->has_zeros || size == 0)
        return place >= 0 && place <= last ? (int64_t)place : -1;
    if (s->reflects && size > 1) {
        double period = s->aligns_corners ? 2 * last : 2 * (double)size;
        place = fmod(place, period);
        place += place < 0 ? period : 0;
        if (place > last)
            place = period - place - (s->aligns_corners ? 0 : 1);
    }
    return (int64_t)fmin(fmax(place, 0), last);
}

/* A coordinate that is not finite reads as a place far outside. */
static nt_neighbours neighbours_of(const sampler *s, double coordinate, int64_t size)
{
    double point = s->aligns_corners ? (coordinate + 1) / 2 * (double)(size - 1)
                                     : ((coordinate + 1) * (double)size - 1) / 2;
    point = fmin(fmax(point, -0x1p40), 0x1p40);
    if (s->n_taps == 1)
        point = nearbyintf((float)point);
    nt_neighbours neighbours = { 0 };
    for (int tap = 0; tap < s->n_taps; tap++) {
        double place = floor(point) + tap - (s->n_taps == 4 ? 1 : 0);
        int64_t index = element_at(s, place, size);
        double weight =
            s->n_taps == 4 ? nt_cubic_weight(point - place, -0.75) : nt_linear_weight(point - place);
        if (index >= 0)
            nt_neighbours_add(&neighbours, index, weight);
    }
    return neighbours;
}

static sampler sampler_of(const nt_kernel_call *call)
{
    const char *mode = nt_kernel_attr(call, "mode")->s;
    const char *padding = nt_kernel_attr(call, "padding_mode")->s;
    sampler s = {
        .n_taps = 1,
        .aligns_corners = nt_kernel_attr(call, "align_corners")->i,
        .has_zeros = strcmp(padding, "zeros") == 0,
        .reflects = strcmp(padding, "reflection") == 0,
    };
    if (strcmp(mode, "nearest") != 0)
        s.n_taps = strcmp(mode, "linear") == 0 ? 2 : 4;
    return s;
}

static nt_status run_grid_sample(const nt_kernel_call *call)
{
    const nt_view *x = call->inputs[0];
    const nt_view *grid = call->inputs[1];
    const nt_view *y = call->outputs[0];
    sampler s = sampler_of(call);
    size_t n_axes = (size_t)x->rank - 2;
    size_t channels = (size_t)x->dims[1];
    size_t area = nt_view_span(y, 2, y->rank);
    for (size_t place = 0; place < grid->count / n_axes; place++) {
        nt_neighbours axes[NT_MAX_SPATIAL];
        for (size_t axis = 0; axis < n_axes; axis++)
            axes[axis] =
                neighbours_of(&s, nt_view_number(grid, (place + 1) * n_axes - 1 - axis), x->dims[axis + 2]);
        for (size_t channel = 0; channel < channels; channel++) {
            size_t plane = place / area * channels + channel;
            nt_view_set_number(y, plane * area + place % area, nt_interpolate(x, plane, axes));
        }
    }
    return NT_OK;
}

const nt_op nt_op_grid_sample = {
    .name = "GridSample",
    .inputs = { 2, 2 },
    .outputs = { 1, 1 },
    .dtypes = NT_CONVERTIBLE,
    .operand_dtypes = { [1] = NT_FLOATS },
    .attrs = NT_RULES(NT_RULE_CHOICE("mode", "linear", "nearest", "cubic"),
                      NT_RULE_CHOICE("padding_mode", "zeros", "border", "reflection"),
                      NT_RULE_SWITCH("align_corners", 0)),
    .infer = infer_grid_sample,
    .reference = run_grid_sample,
};
