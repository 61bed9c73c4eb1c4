/* Col2Im and MaxUnpool, which put what windows saw back into an image. */
#include "ops/window.h"

/* Col2Im */

enum {
    IMAGE_SHAPE = 1,
    BLOCK_SHAPE
};

static nt_status normalise_sliding(nt_ir_graph *graph, nt_ir_node *node, size_t rank)
{
    NT_TRY(nt_window_normalise_list(graph, node, "strides", rank, 1));
    return nt_window_normalise_list(graph, node, "pads", 2 * rank, 0);
}

/* How many places a block has along an axis of the image. */
static nt_dim count_places(nt_dim_pool *pool, const nt_attr *attrs, size_t n_attrs, int axis, nt_dim size,
                           nt_dim block)
{
    const nt_attr *pads = nt_attr_find(attrs, n_attrs, "pads");
    nt_dim dilation = nt_dim_of(nt_attr_find(attrs, n_attrs, "dilations")->ints[axis]);
    nt_dim reach = nt_dim_mul(pool, nt_dim_sub(pool, block, nt_dim_of(1)), dilation);
    nt_dim padded =
        nt_dim_add(pool, size, nt_dim_of(pads->ints[axis] + pads->ints[pads->count / 2 + (size_t)axis]));
    return nt_dim_count_steps(pool, nt_dim_sub(pool, padded, reach),
                              nt_attr_find(attrs, n_attrs, "strides")->ints[axis]);
}

static nt_status infer_col2im(nt_ir_graph *graph, nt_ir_node *node)
{
    nt_dim_pool *pool = graph->dims;
    nt_shape image;
    nt_shape block;
    NT_TRY(nt_expect_rank(node, 0, 3, 3));
    NT_TRY(nt_read_shape(pool, node, IMAGE_SHAPE, &image));
    NT_TRY(nt_read_shape(pool, node, BLOCK_SHAPE, &block));
    if (image.rank == NT_UNKNOWN || block.rank == NT_UNKNOWN)
        return nt_set_result(node, &(nt_shape){ .rank = NT_UNKNOWN });
    if (image.rank != block.rank || image.rank == 0)
        return nt_fail_inputs(node, IMAGE_SHAPE, BLOCK_SHAPE, "must list the same spatial axes");
    nt_shape shape;
    NT_TRY(nt_shape_set_rank(&shape, image.rank + 2));
    NT_TRY(normalise_sliding(graph, node, (size_t)image.rank));
    NT_TRY(nt_window_normalise_list(graph, node, "dilations", (size_t)image.rank, 1));

    nt_dim places[NT_MAX_SPATIAL];
    for (int axis = 0; axis < image.rank; axis++) {
        if (nt_dim_is(block.dims[axis], 0))
            return nt_fail(NT_ERR_SHAPE, "block_shape holds 0");
        shape.dims[axis + 2] = image.dims[axis];
        places[axis] =
            count_places(pool, node->attrs, node->n_attrs, axis, image.dims[axis], block.dims[axis]);
    }
    const nt_type *x = nt_input_type(node, 0);
    nt_dim taps = nt_dim_product(pool, block.dims, block.rank);
    shape.dims[0] = x->dims[0];
    shape.dims[1] = nt_dim_is_constant(taps) ? nt_dim_div(pool, x->dims[1], taps)
                                             : nt_dim_fresh(pool, nt_bound_of(x->dims[1]));
    nt_dim wanted[] = { x->dims[0], nt_dim_mul(pool, shape.dims[1], taps),
                        nt_dim_product(pool, places, image.rank) };
    NT_TRY(nt_expect_dims(node, 0, wanted, NT_COUNT_OF(wanted)));
    return nt_set_result(node, &shape);
}

/* Integers add up exactly, in `y` itself. */
static void add_element(const nt_view *y, size_t to, const nt_view *x, size_t from)
{
    if (nt_dtype_in(y->dtype, NT_FLOATS))
        nt_view_set_number(y, to, nt_view_number(y, to) + nt_view_number(x, from));
    else
        nt_view_set_integer(y, to,
                            (int64_t)((uint64_t)nt_view_integer(y, to) + (uint64_t)nt_view_integer(x, from)));
}

static nt_status run_col2im(const nt_kernel_call *call)
{
    const nt_view *x = call->inputs[0];
    const nt_view *y = call->outputs[0];
    if (y->count == 0)
        return NT_OK;
    int64_t places[NT_MAX_SPATIAL];
    nt_window w = {
        .rank = y->rank - 2,
        .kernel = call->inputs[BLOCK_SHAPE]->data,
        .strides = nt_kernel_attr(call, "strides")->ints,
        .dilations = nt_kernel_attr(call, "dilations")->ints,
        .pads = nt_kernel_attr(call, "pads")->ints,
        .input = y->dims + 2,
        .output = places,
        .input_plane = nt_view_span(y, 2, y->rank),
        .output_plane = (size_t)x->dims[2],
    };
    for (int axis = 0; axis < w.rank; axis++) {
        int64_t room = w.input[axis] + w.pads[axis] + w.pads[w.rank + axis] - nt_window_extent(&w, axis);
        places[axis] = room / w.strides[axis] + 1;
    }

    memset(y->data, 0, nt_dtype_bytes(y->dtype, y->count));
    size_t n_taps = (size_t)(x->dims[1] / y->dims[1]);
    for (size_t plane = 0; plane < y->count / w.input_plane; plane++) {
        for (size_t place = 0; place < w.output_plane; place++) {
            nt_taps taps;
            for (bool more = nt_taps_start(&taps, &w, place); more; more = nt_taps_next(&taps))
                add_element(y, plane * w.input_plane + taps.in_input, x,
                            (plane * n_taps + taps.in_kernel) * w.output_plane + place);
        }
    }
    return NT_OK;
}

#define SLIDING_RULES                                                                                        \
    NT_RULE("strides", NT_ATTR_INTS, NT_USE_OPTIONAL), NT_RULE("pads", NT_ATTR_INTS, NT_USE_OPTIONAL)

const nt_op nt_op_col2im = {
    .name = "Col2Im",
    .inputs = { 3, 3 },
    .outputs = { 1, 1 },
    .shape_operands = NT_OPERAND(IMAGE_SHAPE) | NT_OPERAND(BLOCK_SHAPE),
    .dtypes = NT_NUMBERS,
    .operand_dtypes = { [IMAGE_SHAPE] = NT_ONLY(NT_INT64), [BLOCK_SHAPE] = NT_ONLY(NT_INT64) },
    .attrs = NT_RULES(SLIDING_RULES, NT_RULE("dilations", NT_ATTR_INTS, NT_USE_OPTIONAL)),
    .infer = infer_col2im,
    .reference = run_col2im,
};

/* MaxUnpool. Its indices count in the shape that the attributes give; `output_shape` only adds zeros. */

enum {
    INDICES = 1,
    OUTPUT_SHAPE
};

/* What a spatial axis's size is beyond (windows - 1) * stride. */
static int64_t last_window(const nt_attr *attrs, size_t n_attrs, int axis)
{
    const nt_attr *kernel = nt_attr_find(attrs, n_attrs, "kernel_shape");
    const int64_t *pads = nt_attr_find(attrs, n_attrs, "pads")->ints + axis;
    return kernel->ints[axis] - pads[0] - pads[kernel->count];
}

static nt_status infer_max_unpool(nt_ir_graph *graph, nt_ir_node *node)
{
    nt_dim_pool *pool = graph->dims;
    const nt_type *x = nt_input_type(node, 0);
    NT_TRY(nt_expect_rank(node, 0, 3, NT_MAX_RANK));
    NT_TRY(nt_expect_dims(node, INDICES, x->dims, x->rank));
    NT_TRY(nt_expect_vector(node, OUTPUT_SHAPE, nt_dim_of(x->rank)));
    NT_TRY(nt_window_normalise_list(graph, node, "kernel_shape", (size_t)x->rank - 2, 1));
    NT_TRY(normalise_sliding(graph, node, (size_t)x->rank - 2));
    nt_shape shape;
    nt_shape_of(x, &shape);
    for (int axis = 0; axis < x->rank - 2; axis++) {
        nt_dim gaps = nt_dim_sub(pool, x->dims[axis + 2], nt_dim_of(1));
        nt_dim start = nt_dim_mul(pool, gaps, nt_dim_of(nt_rule_attr(node, "strides")->ints[axis]));
        shape.dims[axis + 2] =
            nt_dim_add(pool, start, nt_dim_of(last_window(node->attrs, node->n_attrs, axis)));
        if (shape.dims[axis + 2].value < 0)
            return nt_fail(NT_ERR_SHAPE, "the pads leave nothing of axis %d", axis + 2);
    }
    if (!nt_has_input(node, OUTPUT_SHAPE))
        return nt_set_result(node, &shape);

    nt_shape given;
    NT_TRY(nt_read_shape(pool, node, OUTPUT_SHAPE, &given));
    for (int axis = 0; axis < given.rank; axis++) {
        if (nt_dim_conflict(given.dims[axis], shape.dims[axis]) &&
            given.dims[axis].value < shape.dims[axis].value)
            return nt_fail(NT_ERR_SHAPE, "output_shape holds %" PRId64 ", but axis %d needs %" PRId64,
                           given.dims[axis].value, axis, shape.dims[axis].value);
    }
    return nt_set_result(node, &given);
}

static nt_status run_max_unpool(const nt_kernel_call *call)
{
    const nt_view *x = call->inputs[0];
    const nt_view *y = call->outputs[0];
    if (y->count > 0)
        memset(y->data, 0, nt_dtype_bytes(y->dtype, y->count));
    int64_t dims[NT_MAX_RANK] = { x->dims[0], x->dims[1] };
    for (int axis = 2; axis < x->rank; axis++)
        dims[axis] = (x->dims[axis] - 1) * nt_kernel_attr(call, "strides")->ints[axis - 2] +
                     last_window(call->attrs, call->n_attrs, axis - 2);
    nt_view counted = { .rank = x->rank, .dims = dims };
    NT_TRY(nt_check_indices(call->inputs[INDICES], 0, (int64_t)nt_view_span(&counted, 0, x->rank)));

    for (size_t i = 0; i < x->count; i++) {
        int64_t index = nt_view_integer(call->inputs[INDICES], i);
        int64_t at = 0;
        int64_t stride = 1;
        for (int axis = x->rank - 1; axis >= 0; axis--) {
            at += index % dims[axis] * stride;
            index /= dims[axis];
            stride *= y->dims[axis];
        }
        nt_view_set_number(y, (size_t)at, nt_view_number(x, i));
    }
    return NT_OK;
}

const nt_op nt_op_max_unpool = {
    .name = "MaxUnpool",
    .inputs = { 2, 3 },
    .outputs = { 1, 1 },
    .shape_operands = NT_OPERAND(OUTPUT_SHAPE),
    .dtypes = NT_FLOATS,
    .operand_dtypes = { [INDICES] = NT_ONLY(NT_INT64), [OUTPUT_SHAPE] = NT_ONLY(NT_INT64) },
    .attrs = NT_RULES(NT_RULE("kernel_shape", NT_ATTR_INTS, NT_USE_REQUIRED), SLIDING_RULES),
    .infer = infer_max_unpool,
    .reference = run_max_unpool,
};
