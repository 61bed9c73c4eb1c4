#include "eval/bind.h"

#include <inttypes.h>

#include "base/error.h"
#include "ir/item_type.h"
#include "ir/quantization.h"
#include "ops/op.h"

const char *nt_port_symbol(const nt_port *port, int axis)
{
    const char *name = port->dims[axis] < 0 && port->dim_names ? port->dim_names[axis] : NULL;
    bool is_anonymous =
        !name || !*name || *name == '?' || strcmp(name, "None") == 0 || strcmp(name, "-1") == 0;
    return is_anonymous ? NULL : name;
}

nt_shape_text nt_port_format(const nt_port *port)
{
    nt_shape_text result;
    nt_text_buffer buffer = nt_text_begin(result.text, sizeof result.text);
    nt_text_append(&buffer, "%s[%s", port->dtype == NT_UNDEFINED ? "" : nt_dtype_name(port->dtype),
                   port->rank == NT_UNKNOWN ? "..." : "");
    for (int axis = 0; axis < port->rank; axis++) {
        const char *comma = axis > 0 ? "," : "";
        const char *symbol = nt_port_symbol(port, axis);
        if (port->dims[axis] >= 0)
            nt_text_append(&buffer, "%s%" PRId64, comma, port->dims[axis]);
        else
            nt_text_append(&buffer, "%s%s", comma, symbol ? symbol : "?");
    }
    nt_text_append(&buffer, "]");
    return result;
}

nt_status nt_bind_unknown(nt_lowered *lowered, const nt_edge *edge)
{
    nt_ir_value *value = nt_ir_value_create(lowered->graph);
    if (!value)
        return NT_ERR_MEMORY;
    value->name = edge->name;
    lowered->values[edge->index] = value;
    return NT_OK;
}

static nt_dim dim_of_port(const nt_lowered *lowered, const nt_port *port, int axis)
{
    if (port->dims[axis] >= 0)
        return nt_dim_of(port->dims[axis]);
    const char *symbol = nt_port_symbol(port, axis);
    if (!symbol)
        return nt_dim_fresh(lowered->graph->dims, NT_UNKNOWN);
    return nt_dim_symbol(lowered->graph->dims, symbol, nt_hint_set_bound(&lowered->model->hints, symbol));
}

nt_status nt_bind_port(nt_lowered *lowered, const nt_edge *edge, const nt_port *port)
{
    NT_TRY(nt_bind_unknown(lowered, edge));
    nt_dim dims[NT_MAX_RANK];
    for (int axis = 0; axis < port->rank; axis++)
        dims[axis] = dim_of_port(lowered, port, axis);
    NT_TRY(nt_dim_pool_take_status(lowered->graph->dims));
    nt_ir_value *value = nt_edge_value(lowered, edge);
    nt_status status = nt_ir_value_set_type(value, port->dtype, port->rank, dims);
    if (status == NT_OK)
        status = nt_item_type_of_port(lowered->graph, port->item, &value->type.item);
    if (status != NT_OK)
        return nt_error_wrap(status, "'%s'", edge->name);
    return nt_quantization_copy(&lowered->graph->arena, port->quantization, &value->type.quantization);
}

/* With `may_widen`, the hint may leave open a size that the net fixes. */
static bool contradicts(const nt_port *hint, const nt_port *known, bool may_widen)
{
    if (hint->dtype != NT_UNDEFINED && known->dtype != NT_UNDEFINED && hint->dtype != known->dtype)
        return true;
    if (hint->rank == NT_UNKNOWN || known->rank == NT_UNKNOWN)
        return false;
    if (hint->rank != known->rank)
        return true;
    for (int axis = 0; axis < hint->rank; axis++) {
        bool is_open = may_widen && hint->dims[axis] < 0;
        if (known->dims[axis] >= 0 && hint->dims[axis] != known->dims[axis] && !is_open)
            return true;
    }
    return false;
}

static nt_status check_hint(const nt_port *hint, const nt_port *known, bool may_widen)
{
    if (!contradicts(hint, known, may_widen))
        return NT_OK;
    return nt_fail(NT_ERR_SHAPE, "'%s' is given as %s, which contradicts the net: there it is %s", hint->name,
                   nt_port_format(hint).text, nt_port_format(known).text);
}

static nt_status check_declared_bounds(const nt_model *model, const nt_port *hint, const nt_port *declared)
{
    for (int axis = 0; axis < hint->rank && axis < declared->rank; axis++) {
        const char *symbol = nt_port_symbol(declared, axis);
        int64_t bound = symbol ? nt_hint_set_bound(&model->hints, symbol) : NT_UNKNOWN;
        if (bound != NT_UNKNOWN && hint->dims[axis] > bound)
            return nt_fail(NT_ERR_SHAPE, "'%s' is given as %s, but '%s' is at most %" PRId64, hint->name,
                           nt_port_format(hint).text, symbol, bound);
    }
    return NT_OK;
}

/* What the hint leaves open comes from the file. */
static nt_status bind_hinted(nt_lowered *lowered, const nt_edge *edge, const nt_port *hint, nt_dtype fallback)
{
    static const nt_port undeclared = { .rank = NT_UNKNOWN };
    const nt_port *declared = nt_name_map_get(&lowered->declared, edge->name);
    declared = declared ? declared : &undeclared;
    NT_TRY(check_hint(hint, declared, false));
    NT_TRY(check_declared_bounds(lowered->model, hint, declared));

    nt_port port = hint->rank == NT_UNKNOWN ? *declared : *hint;
    const char *symbols[NT_MAX_RANK];
    for (int axis = 0; axis < port.rank; axis++) {
        symbols[axis] = nt_port_symbol(&port, axis);
        if (!symbols[axis] && axis < declared->rank)
            symbols[axis] = nt_port_symbol(declared, axis);
    }
    port.dim_names = symbols;
    port.dtype = hint->dtype != NT_UNDEFINED ? hint->dtype : declared->dtype;
    if (port.dtype == NT_UNDEFINED)
        port.dtype = fallback;
    return nt_bind_port(lowered, edge, &port);
}

static nt_status bind_source(nt_lowered *lowered, const nt_edge *edge, nt_tensor *stored)
{
    const nt_port *hint = nt_hint_set_shape(&lowered->model->hints, edge->name);
    const nt_port *declared = nt_name_map_get(&lowered->declared, edge->name);
    if (hint)
        NT_TRY(bind_hinted(lowered, edge, hint, stored ? stored->view.dtype : NT_FLOAT32));
    else if (declared && !stored)
        NT_TRY(nt_bind_port(lowered, edge, declared));
    else
        NT_TRY(nt_bind_unknown(lowered, edge));

    if (stored && !hint)
        return nt_ir_value_set_constant(nt_edge_value(lowered, edge), stored);
    return nt_list_push(&lowered->graph->arena, &lowered->inputs, edge);
}

static nt_status bind_if_source(nt_lowered *lowered, nt_workspace *ws, const nt_edge *edge)
{
    if (edge->writer || nt_edge_value(lowered, edge))
        return NT_OK;
    nt_tensor *stored = nt_workspace_find(ws, edge->name);
    nt_status status = bind_source(lowered, edge, stored);
    nt_tensor_release(stored);
    return status;
}

nt_status nt_bind_sources(nt_lowered *lowered, nt_workspace *ws)
{
    const nt_model *model = lowered->model;
    const nt_name_map *edges = &lowered->flow.by_name;
    for (size_t i = 0; i < model->graph.inputs.count; i++) {
        const nt_net_port *input = model->graph.inputs.items[i];
        NT_TRY(bind_if_source(lowered, ws, nt_name_map_get(edges, input->value)));
    }
    /* Inputs that only a hint declares go in the hints' order, which a cut doesn't change. */
    for (size_t i = 0; i < model->hints.shapes.count; i++) {
        const nt_port *hint = model->hints.shapes.items[i];
        const nt_edge *edge = nt_name_map_get(edges, hint->name);
        if (!edge)
            return nt_fail(NT_ERR_ARGUMENT, "a shape is given for '%s', but the net has no such tensor",
                           hint->name);
        NT_TRY(bind_if_source(lowered, ws, edge));
    }
    for (size_t i = 0; i < lowered->flow.edges.count; i++)
        NT_TRY(bind_if_source(lowered, ws, lowered->flow.edges.items[i]));
    return NT_OK;
}

static bool is_size_of_an_input(const nt_lowered *lowered, const nt_vertex *vertex, nt_dim dim)
{
    for (size_t i = 0; i < vertex->n_reads; i++) {
        const nt_ir_value *input = nt_edge_value(lowered, vertex->reads[i]);
        for (int axis = 0; input && axis < input->type.rank; axis++) {
            if (nt_dim_equal(input->type.dims[axis], dim))
                return true;
        }
    }
    return false;
}

bool nt_is_sized_by_inputs(const nt_lowered *lowered, const nt_edge *edge)
{
    const nt_type *type = &nt_edge_value(lowered, edge)->type;
    bool is_sized = type->rank != NT_UNKNOWN;
    for (int axis = 0; is_sized && axis < type->rank; axis++)
        is_sized = nt_dim_is_constant(type->dims[axis]) ||
                   is_size_of_an_input(lowered, edge->writer, type->dims[axis]);
    return is_sized;
}

nt_status nt_bind_foreign_output(nt_lowered *lowered, const nt_edge *edge)
{
    const nt_port *hint = nt_hint_set_shape(&lowered->model->hints, edge->name);
    const nt_port *declared = nt_name_map_get(&lowered->declared, edge->name);
    if (hint)
        NT_TRY(bind_hinted(lowered, edge, hint, NT_FLOAT32));
    else if (declared && declared->dtype != NT_UNDEFINED)
        NT_TRY(nt_bind_port(lowered, edge, declared));
    else
        return nt_bind_unknown(lowered, edge);

    if (!nt_is_sized_by_inputs(lowered, edge))
        nt_edge_value(lowered, edge)->type.rank = NT_UNKNOWN;
    return NT_OK;
}

/* A size that depends on data has a symbol with no bound. A hint may give it a bounded one, which runs check.
 */
static nt_status adopt_own_symbols(const nt_lowered *lowered, const nt_port *hint, nt_ir_value *value)
{
    nt_dim *dims = nt_arena_copy(&lowered->graph->arena, value->type.dims, (size_t)hint->rank, sizeof *dims);
    if (!dims)
        return NT_ERR_MEMORY;
    for (int axis = 0; axis < hint->rank; axis++) {
        const char *symbol = nt_dim_symbol_name(dims[axis]);
        if (symbol && *symbol == '?' && nt_dim_type_of(nt_port_symbol(hint, axis)) > NT_DIM_BATCH)
            dims[axis] = dim_of_port(lowered, hint, axis);
    }
    value->type.dims = dims;
    return nt_dim_pool_take_status(lowered->graph->dims);
}

nt_status nt_check_result_hint(const nt_lowered *lowered, const nt_edge *edge)
{
    const nt_port *hint = nt_hint_set_shape(&lowered->model->hints, edge->name);
    nt_ir_value *value = nt_edge_value(lowered, edge);
    if (!hint || !value)
        return NT_OK;
    nt_port inferred = { 0 };
    NT_TRY(nt_type_describe(&lowered->graph->arena, lowered->graph->dims, &value->type, &inferred));
    NT_TRY(check_hint(hint, &inferred, true));
    bool is_checked_by_runs = !value->producer || !nt_node_is_interpreted(value->producer);
    return is_checked_by_runs && hint->rank > 0 && hint->rank == inferred.rank
               ? adopt_own_symbols(lowered, hint, value)
               : NT_OK;
}
