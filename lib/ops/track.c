#include "ops/track.h"

#include "ops/kernel.h"

bool nt_track_measure(const nt_ir_value *value, nt_tracked *tracked)
{
    const nt_type *type = &value->type;
    if (!nt_dtype_in(type->dtype, NT_INDICES) || !nt_type_static_dims(type, tracked->dims))
        return false;
    tracked->rank = type->rank;
    tracked->count = 1;
    for (int axis = 0; axis < type->rank; axis++) {
        if (tracked->dims[axis] > NT_MAX_TRACKED)
            return false;
        tracked->count *= (size_t)tracked->dims[axis];
        if (tracked->count > NT_MAX_TRACKED)
            return false;
    }
    return true;
}

bool nt_track_applies(const nt_ir_node *node)
{
    nt_tracked unused;
    bool are_constants = true;
    for (size_t i = 0; i < node->n_inputs; i++) {
        const nt_ir_value *input = node->inputs[i];
        if (!input)
            continue;
        if (!input->elements && !(input->is_constant && nt_track_measure(input, &unused)))
            return false;
        are_constants = are_constants && input->is_constant;
    }
    for (size_t i = 0; i < node->n_outputs; i++) {
        if (node->outputs[i] && !nt_track_measure(node->outputs[i], &unused))
            return false;
    }
    return !are_constants;
}

nt_status nt_track_read(nt_ir_value *value, nt_tracked *tracked)
{
    tracked->elements = NULL;
    if (!nt_track_measure(value, tracked))
        return NT_OK;
    size_t count;
    return nt_ir_value_elements(value, NT_MAX_TRACKED, &tracked->elements, &count);
}

nt_dim nt_track_broadcast_element(const nt_tracked *operand, const nt_tracked *result, size_t index)
{
    size_t at = 0;
    size_t stride = 1;
    for (int place = 1; place <= operand->rank; place++) {
        size_t size = (size_t)operand->dims[operand->rank - place];
        size_t result_size = (size_t)result->dims[result->rank - place];
        at += index % result_size % size * stride;
        index /= result_size;
        stride *= size;
    }
    return operand->elements[at];
}

/* A size with no bound is taken to fit; each run works it out again from constants. */
static bool fits_int32(nt_dim element)
{
    if (nt_dim_is_constant(element))
        return element.value >= INT32_MIN && element.value <= INT32_MAX;
    return nt_dim_least(element) <= INT32_MAX && nt_dim_most(element) >= INT32_MIN;
}

nt_status nt_track_write(nt_ir_value *value, const nt_dim *elements)
{
    /* Unlike a size, an element may overflow: the kernel wraps. */
    nt_status status = nt_dim_pool_take_status(value->graph->dims);
    if (status != NT_OK)
        return status == NT_ERR_MEMORY ? status : NT_OK;

    nt_tracked tracked;
    if (!nt_track_measure(value, &tracked))
        return NT_OK;
    for (size_t i = 0; i < tracked.count; i++) {
        if (value->type.dtype == NT_INT32 && !fits_int32(elements[i]))
            return NT_OK;
    }
    value->elements = nt_arena_copy(&value->graph->arena, elements, tracked.count, sizeof *elements);
    return value->elements ? NT_OK : NT_ERR_MEMORY;
}

nt_status nt_track_binary(nt_ir_graph *graph, nt_ir_node *node, nt_track_formula formula)
{
    nt_tracked result;
    if (!nt_track_applies(node) || !nt_track_measure(node->outputs[0], &result))
        return NT_OK;
    nt_tracked a;
    nt_tracked b;
    NT_TRY(nt_track_read(node->inputs[0], &a));
    NT_TRY(nt_track_read(node->inputs[1], &b));
    if (!a.elements || !b.elements)
        return NT_OK;

    nt_dim elements[NT_MAX_TRACKED];
    for (size_t i = 0; i < result.count; i++) {
        if (!formula(graph->dims, nt_track_broadcast_element(&a, &result, i),
                     nt_track_broadcast_element(&b, &result, i), &elements[i]))
            return nt_dim_pool_take_status(graph->dims) == NT_ERR_MEMORY ? NT_ERR_MEMORY : NT_OK;
    }
    return nt_track_write(node->outputs[0], elements);
}

/* To see where an operator moves elements, its own kernel is run on stand-ins: int64 tensors that hold a
 * label for each element of the data, and the real numbers of any other operand. Label 0 is the constant 0.
 */
enum {
    MAX_STAND_INS = 2 * NT_MAX_RANK + 1,
    MAX_CELLS = 4 * NT_MAX_TRACKED
};

typedef struct rehearsal {
    nt_tracked shapes[MAX_STAND_INS];
    nt_view views[MAX_STAND_INS];
    const nt_view *operands[MAX_STAND_INS]; /* the inputs, then the outputs */
    int64_t cells[MAX_CELLS];               /* the data of all the views */
    nt_dim labelled[MAX_CELLS];
    size_t n_cells;
    bool is_possible;
} rehearsal;

static void add_stand_in(rehearsal *r, size_t slot, const nt_ir_value *value)
{
    r->operands[slot] = NULL;
    if (!value)
        return;
    nt_tracked *shape = &r->shapes[slot];
    if (!nt_track_measure(value, shape) || r->n_cells + shape->count > MAX_CELLS) {
        r->is_possible = false;
        return;
    }
    r->views[slot] = (nt_view){ .struct_size = sizeof(nt_view),
                                .dtype = NT_INT64,
                                .rank = shape->rank,
                                .dims = shape->dims,
                                .count = shape->count,
                                .data = r->cells + r->n_cells };
    r->operands[slot] = &r->views[slot];
    r->n_cells += shape->count;
}

static nt_status add_input(rehearsal *r, const nt_ir_node *node, size_t index)
{
    size_t first = r->n_cells;
    add_stand_in(r, index, node->inputs[index]);
    if (r->n_cells == first)
        return NT_OK;
    nt_tracked input;
    NT_TRY(nt_track_read(node->inputs[index], &input));
    if (!input.elements) {
        r->is_possible = false;
        return NT_OK;
    }

    bool is_data = !nt_op_own_dtypes(node->op, index);
    for (size_t cell = first; cell < r->n_cells; cell++) {
        nt_dim element = input.elements[cell - first];
        r->labelled[cell] = element;
        r->cells[cell] = is_data ? (int64_t)cell : element.value;
        if (!is_data && !nt_dim_is_constant(element))
            r->is_possible = false;
    }
    return NT_OK;
}

static nt_status write_outputs(const rehearsal *r, nt_ir_node *node)
{
    for (size_t i = 0; i < node->n_outputs; i++) {
        const nt_view *labels = r->operands[node->n_inputs + i];
        if (!labels)
            continue;
        nt_dim elements[NT_MAX_TRACKED] = { 0 };
        for (size_t k = 0; k < labels->count; k++)
            elements[k] = r->labelled[nt_view_integer(labels, k)];
        NT_TRY(nt_track_write(node->outputs[i], elements));
    }
    return NT_OK;
}

nt_status nt_track_moves(nt_ir_graph *graph, nt_ir_node *node)
{
    if (node->n_inputs + node->n_outputs > MAX_STAND_INS || !nt_track_applies(node))
        return NT_OK;
    rehearsal r;
    r.labelled[0] = nt_dim_of(0);
    r.n_cells = 1;
    r.is_possible = true;
    for (size_t i = 0; i < node->n_inputs; i++)
        NT_TRY(add_input(&r, node, i));
    for (size_t i = 0; i < node->n_outputs; i++)
        add_stand_in(&r, node->n_inputs + i, node->outputs[i]);
    if (!r.is_possible)
        return NT_OK;

    nt_kernel_call call = { .attrs = node->attrs,
                            .n_attrs = node->n_attrs,
                            .inputs = r.operands,
                            .n_inputs = node->n_inputs,
                            .outputs = r.operands + node->n_inputs,
                            .n_outputs = node->n_outputs,
                            .allocator = &graph->arena.allocator,
                            .op = node->op };
    NT_TRY(node->op->reference(&call));
    return write_outputs(&r, node);
}
