/* Operators that write slices to places given by index. */
#include "ops/arithmetic.h"
#include "ops/rule.h"

enum {
    DATA,
    INDICES,
    UPDATES
};

const nt_arithmetic *nt_scatter_reduction(const char *name)
{
    static const struct {
        const char *name;
        const nt_arithmetic *arithmetic;
    } reductions[] = {
        { "add", &nt_addition },
        { "mul", &nt_multiplication },
        { "max", &nt_maximum },
        { "min", &nt_minimum },
    };
    for (size_t i = 0; i < NT_COUNT_OF(reductions); i++) {
        if (strcmp(name, reductions[i].name) == 0)
            return reductions[i].arithmetic;
    }
    return NULL;
}

static nt_status check_updates(const nt_ir_node *node, int64_t depth)
{
    const nt_type *data = nt_input_type(node, DATA);
    const nt_type *indices = nt_input_type(node, INDICES);
    const nt_type *updates = nt_input_type(node, UPDATES);
    if (depth > data->rank)
        return nt_fail_inputs(node, DATA, INDICES,
                              "disagree: an index has more numbers than the data has axes");
    int leading = indices->rank - 1;
    bool fits = updates->rank == leading + data->rank - depth;
    for (int axis = 0; fits && axis < updates->rank; axis++) {
        nt_dim expected = axis < leading ? indices->dims[axis] : data->dims[axis - leading + depth];
        fits = !nt_dim_conflict(updates->dims[axis], expected);
    }
    if (!fits)
        return nt_fail_inputs(node, INDICES, UPDATES, "disagree: each index needs one slice of the data");
    return NT_OK;
}

nt_status nt_check_scatter_reduction(const nt_ir_node *node)
{
    nt_dtype dtype = nt_input_type(node, DATA)->dtype;
    const char *reduction = nt_rule_attr(node, "reduction")->s;
    if (nt_scatter_reduction(reduction) && !nt_dtype_in(dtype, NT_CONVERTIBLE))
        return nt_fail(NT_ERR_UNSUPPORTED, "reduction = '%s' is not supported for type %s", reduction,
                       nt_dtype_name(dtype));
    return NT_OK;
}

static nt_status infer_scatter_nd(nt_ir_graph *graph, nt_ir_node *node)
{
    NT_TRY(nt_check_scatter_reduction(node));
    NT_TRY(nt_expect_rank(node, DATA, 1, NT_MAX_RANK));
    NT_TRY(nt_expect_rank(node, INDICES, 1, NT_MAX_RANK));
    const nt_type *indices = nt_input_type(node, INDICES);
    nt_dim depth = indices->dims[indices->rank - 1];
    if (nt_dim_is_constant(depth))
        NT_TRY(check_updates(node, depth.value));
    return nt_infer_same(graph, node);
}

/* The number of the slice that index `which` names. */
static nt_status locate_slice(const nt_view *data, const nt_view *indices, size_t which, size_t *slice)
{
    size_t depth = (size_t)indices->dims[indices->rank - 1];
    *slice = 0;
    for (size_t axis = 0; axis < depth; axis++) {
        int64_t size = data->dims[axis];
        int64_t index = nt_view_integer(indices, which * depth + axis);
        if (index < -size || index >= size)
            return nt_fail(NT_ERR_DATA,
                           "index %" PRId64 ", at element %zu, is out of range for size %" PRId64, index,
                           which * depth + axis, size);
        *slice = *slice * (size_t)size + (size_t)(index < 0 ? index + size : index);
    }
    return NT_OK;
}

/* The `number`th run of `*width` elements, as a vector. */
static nt_view slice_of(const nt_view *whole, size_t number, const int64_t *width)
{
    char *first = (char *)whole->data + number * (size_t)*width * nt_view_element_size(whole);
    return (
        nt_view){ .dtype = whole->dtype, .rank = 1, .dims = width, .count = (size_t)*width, .data = first };
}

static nt_status run_scatter_nd(const nt_kernel_call *call)
{
    const nt_view *indices = call->inputs[INDICES];
    const nt_view *y = call->outputs[0];
    const nt_arithmetic *reduction = nt_scatter_reduction(nt_kernel_attr(call, "reduction")->s);
    NT_TRY(nt_run_copy(call));

    int64_t width = (int64_t)nt_view_span(y, (int)indices->dims[indices->rank - 1], y->rank);
    size_t n_slices = indices->count > 0 || width > 0 ? nt_view_span(indices, 0, indices->rank - 1) : 0;
    for (size_t i = 0; i < n_slices; i++) {
        size_t slice;
        NT_TRY(locate_slice(y, indices, i, &slice));
        if (width == 0)
            continue;
        nt_view target = slice_of(y, slice, &width);
        nt_view update = slice_of(call->inputs[UPDATES], i, &width);
        if (reduction)
            nt_combine(reduction, &target, &target, &update);
        else
            memcpy(target.data, update.data, update.count * nt_view_element_size(y));
    }
    return NT_OK;
}

const nt_op nt_op_scatter_nd = {
    .name = "ScatterND",
    .inputs = { 3, 3 },
    .outputs = { 1, 1 },
    .dtypes = NT_WHOLE_BYTES,
    .operand_dtypes = { [INDICES] = NT_ONLY(NT_INT64) },
    .attrs = NT_RULES(NT_RULE_CHOICE("reduction", "none", "add", "mul", "max", "min")),
    .infer = infer_scatter_nd,
    .reference = run_scatter_nd,
};
