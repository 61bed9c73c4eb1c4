/* Pad. A negative amount crops, and the modes that repeat elements see only what is left. */
#include "ops/kernel.h"
#include "ops/narrow.h"
#include "ops/rule.h"

enum {
    DATA,
    PADS,
    VALUE,
    AXES
};

typedef enum pad_mode {
    PAD_CONSTANT,
    PAD_REFLECT,
    PAD_EDGE,
    PAD_WRAP
} pad_mode;

static pad_mode mode_of(const nt_attr *mode)
{
    if (strcmp(mode->s, "reflect") == 0)
        return PAD_REFLECT;
    if (strcmp(mode->s, "edge") == 0)
        return PAD_EDGE;
    return strcmp(mode->s, "wrap") == 0 ? PAD_WRAP : PAD_CONSTANT;
}

static nt_status pad_size(nt_dim_pool *pool, pad_mode mode, int axis, nt_dim before, nt_dim after,
                          nt_dim *size)
{
    nt_dim zero = nt_dim_of(0);
    nt_dim kept = nt_dim_add(pool, nt_dim_add(pool, *size, nt_dim_min(pool, before, zero)),
                             nt_dim_min(pool, after, zero));
    *size = nt_dim_add(pool, nt_dim_add(pool, *size, before), after);
    if (nt_dim_most(kept) < 0)
        return nt_fail(NT_ERR_SHAPE, "the pads crop more than all of axis %d", axis);
    if (mode != PAD_CONSTANT && nt_dim_is(kept, 0) && nt_dim_least(*size) > 0)
        return nt_fail(NT_ERR_SHAPE, "axis %d has no elements to pad with", axis);
    return NT_OK;
}

static nt_status infer_pad(nt_ir_graph *graph, nt_ir_node *node)
{
    const nt_type *x = nt_input_type(node, DATA);
    NT_TRY(nt_expect_scalar(node, VALUE));
    nt_axes axes;
    NT_TRY(nt_read_axes_or_first(node, AXES, x->rank, x->rank, &axes));
    if (axes.count != NT_UNKNOWN)
        NT_TRY(nt_expect_vector(node, PADS, nt_dim_of(2 * (int64_t)axes.count)));
    nt_int_list pads;
    NT_TRY(nt_read_list(node, PADS, 2 * (size_t)x->rank, &pads));

    nt_shape shape;
    nt_shape_of(x, &shape);
    if (!axes.is_known || !pads.items) {
        for (int axis = 0; axis < shape.rank; axis++) {
            if (!axes.is_known || nt_mask_has(axes.mask, axis))
                shape.dims[axis] = nt_dim_fresh(graph->dims, NT_UNKNOWN);
        }
        return nt_set_result(node, &shape);
    }
    pad_mode mode = mode_of(nt_rule_attr(node, "mode"));
    for (int i = 0; i < axes.count; i++) {
        int axis = axes.items[i];
        NT_TRY(
            pad_size(graph->dims, mode, axis, pads.items[i], pads.items[axes.count + i], &shape.dims[axis]));
    }
    return nt_set_result(node, &shape);
}

/* Along one axis, `kept` elements from `first` on land at `lead` in the result. */
typedef struct padded_axis {
    int64_t first;
    int64_t kept;
    int64_t lead;
} padded_axis;

typedef struct padding {
    const nt_view *x;
    const nt_view *y;
    const void *value;
    pad_mode mode;
    padded_axis axes[NT_MAX_RANK];
} padding;

static int64_t modulo(int64_t index, int64_t period)
{
    int64_t rest = index % period;
    return rest < 0 ? rest + period : rest;
}

/* The index in the input for an index in the result; -1 for the constant. */
static int64_t source_index(const padding *p, int axis, int64_t index)
{
    const padded_axis *along = &p->axes[axis];
    int64_t last = along->kept - 1;
    index -= along->lead;
    if (index >= 0 && index <= last)
        return along->first + index;
    if (p->mode == PAD_CONSTANT)
        return -1;
    if (p->mode == PAD_EDGE || last == 0)
        return along->first + (index < 0 ? 0 : last);
    if (p->mode == PAD_WRAP)
        return along->first + modulo(index, along->kept);
    index = modulo(index, 2 * last);
    return along->first + (index <= last ? index : 2 * last - index);
}

/* Fills the block of the result whose leading indices, up to `axis`, flatten to `y_block`. */
static void pad_block(const padding *p, int axis, size_t x_block, size_t y_block)
{
    const padded_axis *along = &p->axes[axis];
    size_t size = nt_view_element_size(p->y);
    size_t inner = nt_view_span(p->y, axis + 1, p->y->rank);
    for (int64_t index = 0; index < p->y->dims[axis]; index++) {
        int64_t source = source_index(p, axis, index);
        size_t from = x_block * (size_t)p->x->dims[axis] + (size_t)source;
        size_t to = y_block * (size_t)p->y->dims[axis] + (size_t)index;
        if (source < 0) {
            nt_fill((char *)p->y->data + to * inner * size, inner, p->value, size);
        } else if (axis + 1 < p->y->rank) {
            pad_block(p, axis + 1, from, to);
        } else {
            int64_t run = index == along->lead ? along->kept : 1;
            memcpy((char *)p->y->data + to * size, (const char *)p->x->data + from * size,
                   (size_t)run * size);
            index += run - 1;
        }
    }
}

static nt_status pad_bytes(const nt_kernel_call *call)
{
    static const char zero[16] = { 0 }; /* as wide as any element */
    const nt_view *pads = call->inputs[PADS];
    const nt_view *value = nt_kernel_input(call, VALUE);
    padding p = { .x = call->inputs[DATA],
                  .y = call->outputs[0],
                  .value = value ? value->data : zero,
                  .mode = mode_of(nt_kernel_attr(call, "mode")) };
    if (p.y->count == 0 || p.y->rank == 0)
        return nt_run_copy(call);

    for (int axis = 0; axis < p.x->rank; axis++)
        p.axes[axis].kept = p.x->dims[axis];
    size_t n_axes = pads->count / 2;
    for (size_t i = 0; i < n_axes; i++) {
        padded_axis *along = &p.axes[nt_view_axis(nt_kernel_input(call, AXES), i, p.x->rank)];
        int64_t before = nt_view_integer(pads, i);
        int64_t after = nt_view_integer(pads, n_axes + i);
        along->first = before < 0 ? -before : 0;
        along->lead = before > 0 ? before : 0;
        along->kept += (after < 0 ? after : 0) - along->first;
    }
    pad_block(&p, 0, 0, 0);
    return NT_OK;
}

static nt_status run_pad(const nt_kernel_call *call)
{
    return nt_run_unpacked(call, pad_bytes);
}

const nt_op nt_op_pad = {
    .name = "Pad",
    .inputs = { 2, 4 },
    .outputs = { 1, 1 },
    .flags = NT_OP_MOVES_DATA,
    .shape_operands = NT_OPERAND(PADS) | NT_OPERAND(AXES),
    .dtypes = NT_WHOLE_BYTES | NT_PACKED,
    .operand_dtypes = { [PADS] = NT_ONLY(NT_INT64), [AXES] = NT_INDICES },
    .attrs = NT_RULES(NT_RULE_CHOICE("mode", "constant", "reflect", "edge", "wrap")),
    .infer = infer_pad,
    .reference = run_pad,
};
