/* ConvTranspose: each element of the input adds a filter's worth to the result. That is a convolution's
 * window seen from the other side, sliding over the result. */
#include "ops/window.h"

/* The size along an axis before the pads are cropped from it. */
static nt_dim full_size(nt_dim_pool *pool, const nt_ir_node *node, const nt_window *w, int axis)
{
    nt_dim steps = nt_dim_sub(pool, nt_input_type(node, 0)->dims[axis + 2], nt_dim_of(1));
    int64_t last = nt_window_extent(w, axis) + nt_rule_attr(node, "output_padding")->ints[axis];
    return nt_dim_add(pool, nt_dim_mul(pool, steps, nt_dim_of(w->strides[axis])), nt_dim_of(last));
}

/* `output_shape` lists the spatial sizes, though some exporters put the batch and channels before them. */
static nt_status read_output_shape(const nt_attr *given, nt_shape *shape)
{
    size_t rank = (size_t)shape->rank - 2;
    if (given->count != rank && given->count != rank + 2)
        return nt_fail(NT_ERR_SHAPE, "output_shape has %zu items, but an input of rank %d needs %zu",
                       given->count, shape->rank, rank);
    for (size_t axis = 0; axis < rank; axis++) {
        int64_t size = given->ints[given->count - rank + axis];
        if (size < 0)
            return nt_fail(NT_ERR_GRAPH, "output_shape holds the size %" PRId64, size);
        shape->dims[axis + 2] = nt_dim_of(size);
    }
    return NT_OK;
}

static nt_status size_axis(nt_dim_pool *pool, const nt_ir_node *node, const nt_window *w, int axis,
                           nt_dim *size)
{
    if (strncmp(nt_rule_attr(node, "auto_pad")->s, "SAME", 4) == 0) {
        *size = nt_dim_mul(pool, *size, nt_dim_of(w->strides[axis]));
        return NT_OK;
    }
    *size =
        nt_dim_sub(pool, full_size(pool, node, w, axis), nt_dim_of(w->pads[axis] + w->pads[w->rank + axis]));
    if (nt_dim_most(*size) < 0)
        return nt_fail(NT_ERR_SHAPE, "the pads crop more than all of axis %d", axis + 2);
    return NT_OK;
}

static nt_status infer_conv_transpose(nt_ir_graph *graph, nt_ir_node *node)
{
    const nt_type *x = nt_input_type(node, 0);
    const nt_type *weights = nt_input_type(node, 1);
    NT_TRY(nt_expect_rank(node, 0, 3, NT_MAX_RANK));
    NT_TRY(nt_expect_rank(node, 1, x->rank, x->rank));
    if (nt_dim_conflict(x->dims[1], weights->dims[0]))
        return nt_fail_inputs(node, 0, 1, "differ in channels");
    NT_TRY(nt_window_check_groups(node, weights->dims[0], "channels"));
    nt_shape shape;
    nt_shape_of(x, &shape);
    shape.dims[1] = nt_dim_mul(graph->dims, weights->dims[1], nt_dim_of(nt_rule_attr(node, "group")->i));
    NT_TRY(nt_expect_vector(node, 2, shape.dims[1]));

    nt_window w;
    NT_TRY(nt_window_settle_kernel(graph, node));
    NT_TRY(nt_window_normalise(graph, node, &w));
    NT_TRY(nt_window_normalise_list(graph, node, "output_padding", (size_t)w.rank, 0));
    const nt_attr *output_shape = nt_rule_attr(node, "output_shape");
    if (output_shape)
        NT_TRY(read_output_shape(output_shape, &shape));
    for (int axis = 0; axis < w.rank && !output_shape; axis++)
        NT_TRY(size_axis(graph->dims, node, &w, axis, &shape.dims[axis + 2]));
    return nt_set_result(node, &shape);
}

/* The pads that crop the full result to the size that was asked for. A larger size is made up at the end. */
static void derive_pads(const nt_kernel_call *call, const nt_window *w, int64_t *pads)
{
    const int64_t *output_padding = nt_kernel_attr(call, "output_padding")->ints;
    bool extra_is_last = strcmp(nt_kernel_attr(call, "auto_pad")->s, "SAME_UPPER") == 0;
    for (int axis = 0; axis < w->rank; axis++) {
        int64_t full =
            (w->output[axis] - 1) * w->strides[axis] + nt_window_extent(w, axis) + output_padding[axis];
        int64_t total = full > w->input[axis] ? full - w->input[axis] : 0;
        pads[axis] = extra_is_last ? total / 2 : total - total / 2;
        pads[w->rank + axis] = total - pads[axis];
    }
}

/* The window over the result, with a position for each element of a plane of the input. */
static nt_window reversed_window(const nt_kernel_call *call, int64_t *pads)
{
    nt_window forward = nt_window_of(call);
    nt_window w = forward;
    w.input = forward.output;
    w.input_plane = forward.output_plane;
    w.output = forward.input;
    w.output_plane = forward.input_plane;
    if (nt_kernel_attr(call, "output_shape") ||
        strncmp(nt_kernel_attr(call, "auto_pad")->s, "SAME", 4) == 0) {
        derive_pads(call, &w, pads);
        w.pads = pads;
    }
    return w;
}

typedef struct spreading {
    const nt_view *x;
    nt_window window;
    size_t channels; /* of one group of the input */
    size_t filters;  /* of one group of the result */
    size_t n_taps;
    double *weights; /* one group's, as [filter][tap][channel] */
    double *pixel;   /* one group's channels at one position */
    double *totals;  /* one group's planes of the result */
} spreading;

static void load_weights(const spreading *s, const nt_view *weights, size_t group)
{
    size_t row = s->filters * s->n_taps;
    for (size_t i = 0; i < row && s->channels > 0; i++)
        nt_numbers_load(weights->dtype, weights->data, group * s->channels * row + i, row, s->channels,
                        s->weights + i * s->channels);
}

/* `block` counts the groups of all images. */
static void spread_group(const spreading *s, size_t block)
{
    const nt_window *w = &s->window;
    for (size_t position = 0; position < w->output_plane && s->channels > 0; position++) {
        nt_numbers_load(s->x->dtype, s->x->data, block * s->channels * w->output_plane + position,
                        w->output_plane, s->channels, s->pixel);
        nt_taps taps;
        for (bool more = nt_taps_start(&taps, w, position); more; more = nt_taps_next(&taps)) {
            for (size_t filter = 0; filter < s->filters; filter++) {
                const double *weights = s->weights + (filter * s->n_taps + taps.in_kernel) * s->channels;
                s->totals[filter * w->input_plane + taps.in_input] += nt_dot(weights, s->pixel, s->channels);
            }
        }
    }
}

static nt_status run_conv_transpose(const nt_kernel_call *call)
{
    const nt_view *weights = call->inputs[1];
    const nt_view *bias = nt_kernel_input(call, 2);
    const nt_view *y = call->outputs[0];
    if (y->count == 0)
        return NT_OK;
    size_t groups = (size_t)nt_kernel_attr(call, "group")->i;
    int64_t pads[2 * NT_MAX_SPATIAL];
    spreading s = {
        .x = call->inputs[0],
        .window = reversed_window(call, pads),
        .channels = (size_t)weights->dims[0] / groups,
        .filters = (size_t)weights->dims[1],
        .n_taps = nt_view_span(weights, 2, weights->rank),
    };
    size_t plane = s.window.input_plane;
    size_t n_totals = s.filters * plane;
    s.totals = nt_alloc(call->allocator, n_totals + s.channels + weights->count / groups, sizeof *s.totals);
    if (!s.totals)
        return NT_ERR_MEMORY;
    s.pixel = s.totals + n_totals;
    s.weights = s.pixel + s.channels;
    for (size_t group = 0; group < groups; group++) {
        load_weights(&s, weights, group);
        for (size_t block = group; block < (size_t)y->dims[0] * groups; block += groups) {
            for (size_t i = 0; i < n_totals; i++)
                s.totals[i] = bias ? nt_view_number(bias, group * s.filters + i / plane) : 0;
            spread_group(&s, block);
            for (size_t i = 0; i < n_totals; i++)
                nt_view_set_number(y, block * n_totals + i, s.totals[i]);
        }
    }
    nt_free(call->allocator, s.totals);
    return NT_OK;
}

const nt_op nt_op_conv_transpose = {
    .name = "ConvTranspose",
    .inputs = { 2, 3 },
    .outputs = { 1, 1 },
    .dtypes = NT_FLOATS,
    .attrs = NT_RULES(NT_WINDOW_RULES(NT_USE_OPTIONAL), NT_RULE_INT("group", 1, NT_USE_DEFAULT),
                      NT_RULE("output_padding", NT_ATTR_INTS, NT_USE_OPTIONAL),
                      NT_RULE("output_shape", NT_ATTR_INTS, NT_USE_OPTIONAL)),
    .infer = infer_conv_transpose,
    .reference = run_conv_transpose,
};
