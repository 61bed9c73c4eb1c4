/* Bound shape inference: turns the batch and sequence options into bounds on symbols, and then lowers the
 * net, which gives every value a symbolic shape. */
#include <strings.h>

#include "base/checked.h"
#include "eval/bind.h"
#include "passes/pass.h"

enum {
    MAX_INVENTING_ROUNDS = 8
};

/* Hints that the port's first axis is the batch. */
static nt_status name_batch_axis(nt_model *model, const nt_port *port)
{
    int64_t dims[NT_MAX_RANK] = { NT_UNKNOWN };
    const char *symbols[NT_MAX_RANK] = { NT_BATCH_SYMBOL };
    for (int axis = 1; axis < port->rank; axis++) {
        dims[axis] = port->dims[axis];
        symbols[axis] = nt_port_symbol(port, axis);
    }
    nt_port hint = *port;
    hint.dims = dims;
    hint.dim_names = symbols;
    hint.bounds = NULL;
    return nt_hint_set_put_shape(&model->arena, &model->hints, &hint);
}

/* A bound shape says which axes are the batch, and an earlier transform has settled those that the net
 * remembers. */
static bool is_stated_constant(const nt_rewrite *rw, const nt_port *hint)
{
    if (rw->hints && nt_hint_set_shape(&rw->hints->set, hint->name))
        return nt_name_map_get(&rw->hints->bound_shapes, hint->name) != NULL;
    return nt_hint_set_shape(&rw->model->base->hints, hint->name) && rw->model->base->max_batch_size > 0;
}

/* Caffe2's hints are shapes at the largest batch. */
static nt_status find_caffe2_batch(const nt_rewrite *rw)
{
    nt_model *model = rw->model;
    for (size_t i = 0; i < model->hints.shapes.count; i++) {
        const nt_port *hint = model->hints.shapes.items[i];
        if (hint->rank > 0 && hint->dims[0] == model->max_batch_size && !is_stated_constant(rw, hint))
            NT_TRY(name_batch_axis(model, hint));
    }
    return NT_OK;
}

static const nt_net_port *first_fed_input(const nt_rewrite *rw)
{
    const nt_model *model = rw->model;
    for (size_t i = 0; i < model->graph.inputs.count; i++) {
        const nt_net_port *input = model->graph.inputs.items[i];
        if (nt_hint_set_shape(&model->hints, input->value) || !nt_workspace_has(rw->ws, input->value))
            return input;
    }
    return NULL;
}

/* Exporters call the batch many things, or nothing. It is the first axis of the first input. */
static nt_status find_onnx_batch(const nt_rewrite *rw, const char **symbol)
{
    const nt_net_port *input = first_fed_input(rw);
    if (!input)
        return NT_OK;
    const nt_port *declared = &input->port;
    const nt_port *hint = nt_hint_set_shape(&rw->model->hints, input->value);
    const nt_port *port = hint && hint->rank != NT_UNKNOWN ? hint : declared;
    if (port->rank < 1)
        return NT_OK;
    *symbol = nt_port_symbol(port, 0);
    if (!*symbol && declared->rank > 0)
        *symbol = nt_port_symbol(declared, 0);
    return !*symbol && port->dims[0] < 0 ? name_batch_axis(rw->model, port) : NT_OK;
}

typedef struct symbol_set {
    nt_list names;
    nt_name_map by_name;
} symbol_set;

static nt_status collect_port(symbol_set *symbols, const nt_port *port)
{
    for (int axis = 0; axis < port->rank; axis++) {
        const char *symbol = nt_port_symbol(port, axis);
        if (!symbol || nt_name_map_get(&symbols->by_name, symbol))
            continue;
        NT_TRY(nt_list_push(symbols->by_name.arena, &symbols->names, symbol));
        NT_TRY(nt_name_map_put(&symbols->by_name, symbol, symbol));
    }
    return NT_OK;
}

static nt_status collect_symbols(const nt_model *model, symbol_set *symbols)
{
    for (size_t i = 0; i < model->graph.inputs.count; i++)
        NT_TRY(collect_port(symbols, &((const nt_net_port *)model->graph.inputs.items[i])->port));
    for (size_t i = 0; i < model->hints.shapes.count; i++)
        NT_TRY(collect_port(symbols, model->hints.shapes.items[i]));
    return NT_OK;
}

static nt_status check_given_bounds(const nt_rewrite *rw, const symbol_set *symbols)
{
    for (size_t i = 0; rw->hints && i < rw->hints->set.bounds.count; i++) {
        const nt_bound *bound = rw->hints->set.bounds.items[i];
        if (nt_name_map_get(&symbols->by_name, bound->symbol))
            continue;
        char known[NT_MESSAGE_SIZE];
        nt_text_buffer buffer = nt_text_begin(known, sizeof known);
        for (size_t k = 0; k < symbols->names.count; k++)
            nt_text_append(&buffer, "%s%s", k ? ", " : "; the symbols are ",
                           (const char *)symbols->names.items[k]);
        return nt_fail(NT_ERR_ARGUMENT, "a bound is given for '%s', but no input or hint has that symbol%s",
                       bound->symbol, known);
    }
    return NT_OK;
}

/* The bound that the options give a symbol, or 0. */
static int64_t option_bound(const nt_model *model, const char *symbol, const char *batch)
{
    nt_dim_type type = nt_dim_type_of(symbol);
    int64_t product = 0;
    if (type == NT_DIM_BATCH || (batch && strcmp(symbol, batch) == 0))
        return model->max_batch_size;
    if (type == NT_DIM_BATCH_OF_FEATURE_MAX_DEFAULT)
        return nt_mul_i64(model->max_batch_size, model->max_seq_size, &product) ? product : 0;
    return strncasecmp(symbol, "seq", strlen("seq")) == 0 ? model->max_seq_size : 0;
}

/* A tagged symbol's bound has been scaled already. Another's gives way to an option that this transform sets.
 */
static bool keeps_its_bound(const nt_rewrite *rw, const char *symbol)
{
    if (nt_hint_set_bound(&rw->model->hints, symbol) == NT_UNKNOWN)
        return false;
    const int64_t *options = rw->env.settings.number;
    return nt_dim_type_of(symbol) > NT_DIM_BATCH ||
           (options[NT_OPTION_MAX_BATCH_SIZE] == 0 && options[NT_OPTION_MAX_SEQ_SIZE] == 0) ||
           (rw->hints && nt_hint_set_bound(&rw->hints->set, symbol) != NT_UNKNOWN);
}

static nt_status apply_options(nt_rewrite *rw, symbol_set *symbols)
{
    nt_model *model = rw->model;
    const char *batch = NULL;
    if (model->max_batch_size > 0)
        NT_TRY(model->format == NT_FORMAT_CAFFE2 ? find_caffe2_batch(rw) : find_onnx_batch(rw, &batch));
    NT_TRY(collect_symbols(model, symbols));
    for (size_t i = 0; i < symbols->names.count; i++) {
        const char *symbol = symbols->names.items[i];
        int64_t bound = option_bound(model, symbol, batch);
        if (bound > 0 && !keeps_its_bound(rw, symbol))
            NT_TRY(nt_hint_set_put_bound(&model->arena, &model->hints, symbol, bound));
    }
    return NT_OK;
}

/* A hint may leave its type to the file or the workspace. The net remembers the type that it was cut for. */
static void settle_hinted_types(const nt_rewrite *rw)
{
    for (size_t i = 0; i < rw->lowered->inputs.count; i++) {
        const nt_edge *input = rw->lowered->inputs.items[i];
        nt_port *hint = (nt_port *)nt_hint_set_shape(&rw->model->hints, input->name);
        if (hint)
            hint->dtype = nt_edge_value(rw->lowered, input)->type.dtype;
    }
}

/* An invented shape may lead to more. Without max_batch_size none is: a guess would only narrow what runs
 * take. */
nt_status nt_pass_bound_shapes(nt_rewrite *rw)
{
    const nt_model *model = rw->model;
    bool may_invent = model->format == NT_FORMAT_CAFFE2 && model->max_batch_size > 0;
    symbol_set symbols = { .by_name = { .arena = &rw->arena } };
    bool is_stale = true;
    for (int round = 0; is_stale; round++) {
        NT_TRY(apply_options(rw, &symbols));
        NT_TRY(nt_rewrite_lower(rw));
        is_stale = false;
        if (may_invent && round < MAX_INVENTING_ROUNDS)
            NT_TRY(nt_invent_shapes(rw, &is_stale));
    }
    settle_hinted_types(rw);
    return check_given_bounds(rw, &symbols);
}
