/* Conv and DeformConv. */
#include "ops/sampling.h"
#include "ops/window.h"

/* DeformConv's inputs */
enum {
    OFFSETS = 2,
    DEFORMED_BIAS,
    MASK
};

static nt_status infer_filtered(nt_ir_graph *graph, nt_ir_node *node, size_t bias)
{
    const nt_type *x = nt_input_type(node, 0);
    const nt_type *w = nt_input_type(node, 1);
    NT_TRY(nt_expect_rank(node, 0, 3, NT_MAX_RANK));
    NT_TRY(nt_expect_rank(node, 1, x->rank, x->rank));
    nt_dim filters = w->dims[0];
    NT_TRY(nt_expect_vector(node, bias, filters));

    NT_TRY(nt_window_check_groups(node, filters, "filters"));
    int64_t groups = nt_rule_attr(node, "group")->i;
    if (nt_dim_conflict(x->dims[1], nt_dim_mul(graph->dims, w->dims[1], nt_dim_of(groups))))
        return nt_fail_inputs(node, 0, 1,
                              groups == 1 ? "differ in channels" : "differ in channels per group");

    NT_TRY(nt_window_settle_kernel(graph, node));
    nt_shape shape;
    NT_TRY(nt_window_infer(graph, node, &shape));
    shape.dims[1] = filters;
    return nt_set_result(node, &shape);
}

static nt_status infer_conv(nt_ir_graph *graph, nt_ir_node *node)
{
    return infer_filtered(graph, node, 2);
}

static nt_status infer_deform_conv(nt_ir_graph *graph, nt_ir_node *node)
{
    NT_TRY(infer_filtered(graph, node, DEFORMED_BIAS));
    const nt_type *x = nt_input_type(node, 0);
    int64_t groups = nt_rule_attr(node, "offset_group")->i;
    if (groups < 1 || x->dims[1].value % groups != 0)
        return nt_fail(NT_ERR_SHAPE, "offset_group is %" PRId64 ", but must divide the channels", groups);

    nt_shape shape;
    nt_shape_of(&node->outputs[0]->type, &shape);
    nt_dim taps = nt_dim_product(graph->dims, nt_input_type(node, 1)->dims + 2, x->rank - 2);
    shape.dims[1] = nt_dim_mul(graph->dims, taps, nt_dim_of(groups));
    NT_TRY(nt_expect_dims(node, MASK, shape.dims, shape.rank));
    shape.dims[1] = nt_dim_mul(graph->dims, shape.dims[1], nt_dim_of(x->rank - 2));
    return nt_expect_dims(node, OFFSETS, shape.dims, shape.rank);
}

typedef struct convolution {
    const nt_view *x;
    const nt_view *bias;
    const nt_view *y;
    const nt_view *offsets; /* DeformConv's; else NULL */
    const nt_view *mask;
    size_t offset_groups;
    nt_window window;
    size_t channels; /* of one group */
    size_t filters;  /* likewise */
    size_t depth;    /* the weights of one filter */
    double *weights;
    double *patch;
} convolution;

/* Copies what one window sees, laid out as a filter is, with 0 for the pads. */
static void gather_patch(const convolution *c, size_t first_plane, size_t position)
{
    memset(c->patch, 0, c->depth * sizeof *c->patch);
    if (c->channels == 0)
        return;
    size_t n_taps = c->depth / c->channels;
    nt_taps taps;
    for (bool more = nt_taps_start(&taps, &c->window, position); more; more = nt_taps_next(&taps)) {
        for (size_t channel = 0; channel < c->channels; channel++) {
            size_t at = (first_plane + channel) * c->window.input_plane + taps.in_input;
            c->patch[channel * n_taps + taps.in_kernel] = nt_view_number(c->x, at);
        }
    }
}

/* One tap of a deformed window, in one plane of the input. `block` counts the taps of all offset groups. */
static double read_deformed(const convolution *c, size_t plane, size_t block, size_t position)
{
    const nt_window *w = &c->window;
    nt_neighbours axes[NT_MAX_SPATIAL];
    size_t tap = block;
    size_t place = position;
    for (int axis = w->rank - 1; axis >= 0; axis--) {
        int64_t regular = (int64_t)(place % (size_t)w->output[axis]) * w->strides[axis] - w->pads[axis] +
                          (int64_t)(tap % (size_t)w->kernel[axis]) * w->dilations[axis];
        place /= (size_t)w->output[axis];
        tap /= (size_t)w->kernel[axis];
        size_t at = (block * (size_t)w->rank + (size_t)axis) * w->output_plane + position;
        axes[axis] = nt_linear_neighbours((double)regular + nt_view_number(c->offsets, at), w->input[axis]);
    }
    double weight = c->mask ? nt_view_number(c->mask, block * w->output_plane + position) : 1;
    return weight * nt_interpolate(c->x, plane, axes);
}

static void gather_deformed_patch(const convolution *c, size_t first_plane, size_t position)
{
    for (size_t i = 0; i < c->depth; i++) {
        size_t n_taps = c->depth / c->channels;
        size_t plane = first_plane + i / n_taps;
        size_t offset_group = plane / ((size_t)c->x->dims[1] / c->offset_groups);
        c->patch[i] = read_deformed(c, plane, offset_group * n_taps + i % n_taps, position);
    }
}

/* `block` counts the groups of all images. */
static void convolve_group(const convolution *c, size_t block, size_t group)
{
    for (size_t position = 0; position < c->window.output_plane; position++) {
        if (c->offsets)
            gather_deformed_patch(c, block * c->channels, position);
        else
            gather_patch(c, block * c->channels, position);
        for (size_t i = 0; i < c->filters; i++) {
            size_t filter = group * c->filters + i;
            double sum = nt_dot(c->weights + filter * c->depth, c->patch, c->depth);
            if (c->bias)
                sum += nt_view_number(c->bias, filter);
            nt_view_set_number(c->y, (block * c->filters + i) * c->window.output_plane + position, sum);
        }
    }
}

static nt_status run_conv(const nt_kernel_call *call)
{
    const nt_view *w = call->inputs[1];
    if (call->outputs[0]->count == 0)
        return NT_OK;
    size_t groups = (size_t)nt_kernel_attr(call, "group")->i;
    const nt_attr *offset_groups = nt_kernel_attr(call, "offset_group");
    convolution c = {
        .x = call->inputs[0],
        .bias = nt_kernel_input(call, offset_groups ? DEFORMED_BIAS : 2),
        .offsets = offset_groups ? call->inputs[OFFSETS] : NULL,
        .mask = nt_kernel_input(call, MASK),
        .offset_groups = offset_groups ? (size_t)offset_groups->i : 1,
        .y = call->outputs[0],
        .window = nt_window_of(call),
        .channels = (size_t)w->dims[1],
        .filters = (size_t)w->dims[0] / groups,
        .depth = nt_view_span(w, 1, w->rank),
    };
    c.weights = nt_alloc(call->allocator, w->count + c.depth, sizeof *c.weights);
    if (!c.weights)
        return NT_ERR_MEMORY;
    c.patch = c.weights + w->count;
    nt_numbers_load(w->dtype, w->data, 0, 1, w->count, c.weights);
    for (size_t block = 0; block < (size_t)c.x->dims[0] * groups; block++)
        convolve_group(&c, block, block % groups);
    nt_free(call->allocator, c.weights);
    return NT_OK;
}

const nt_op nt_op_conv = {
    .name = "Conv",
    .inputs = { 2, 3 },
    .outputs = { 1, 1 },
    .dtypes = NT_FLOATS,
    .attrs = NT_RULES(NT_WINDOW_RULES(NT_USE_OPTIONAL), NT_RULE_INT("group", 1, NT_USE_DEFAULT)),
    .infer = infer_conv,
    .reference = run_conv,
};

const nt_op nt_op_deform_conv = {
    .name = "DeformConv",
    .inputs = { 3, 5 },
    .outputs = { 1, 1 },
    .dtypes = NT_FLOATS,
    .attrs = NT_RULES(NT_WINDOW_RULES(NT_USE_OPTIONAL), NT_RULE_INT("group", 1, NT_USE_DEFAULT),
                      NT_RULE_INT("offset_group", 1, NT_USE_DEFAULT)),
    .infer = infer_deform_conv,
    .reference = run_conv,
};
