/* The option enforce_fp32_inputs_into_fp16: each float32 input becomes a float16 one, which callers must then
 * give, and an ordinary op converts it back for its readers. */
#include "ir/free_names.h"
#include "passes/insert.h"
#include "passes/pipeline.h"

#define BRIDGE_SUFFIX "_to_float_bridge"

bool nt_is_fp16_bridge(const nt_net_op *op)
{
    return op->n_inputs == 1 && op->n_outputs == 1 && strstr(op->outputs[0], BRIDGE_SUFFIX) &&
           (strcmp(op->type, "HalfToFloat") == 0 || strcmp(op->type, "Cast") == 0);
}

nt_status nt_pass_keep_fp16(nt_rewrite *rw)
{
    const nt_list *ops = &rw->model->graph.ops;
    for (size_t i = 0; rw->env.settings.number[NT_OPTION_ENFORCE_FP16] && i < ops->count; i++) {
        const nt_net_op *op = ops->items[i];
        nt_port *hint =
            nt_is_fp16_bridge(op) ? (nt_port *)nt_hint_set_shape(&rw->model->hints, op->inputs[0]) : NULL;
        if (hint)
            hint->dtype = NT_FLOAT16;
    }
    return NT_OK;
}

/* An input that is an output too, or that a nested graph reads, must keep its type. */
static bool can_enforce(const nt_lowered *lowered, const nt_edge *input)
{
    bool can = nt_edge_value(lowered, input)->type.dtype == NT_FLOAT32 && !input->is_output;
    for (size_t i = 0; can && i < input->readers.count; i++)
        can = !nt_next_graphs(((const nt_vertex *)input->readers.items[i])->op, &(size_t){ 0 });
    return can;
}

static nt_status redeclare(nt_model *model, nt_list *ports, const nt_name_map *enforced)
{
    for (size_t i = 0; i < ports->count; i++) {
        const nt_net_port *port = ports->items[i];
        if (port->port.dtype != NT_FLOAT32 || !nt_name_map_get(enforced, port->value))
            continue;
        nt_net_port *copy = nt_arena_copy(&model->arena, port, 1, sizeof *copy);
        if (!copy)
            return NT_ERR_MEMORY;
        copy->port.dtype = NT_FLOAT16;
        copy->file = NULL;
        ports->items[i] = copy;
    }
    return NT_OK;
}

static nt_status enforce(nt_inserter *inserter, const nt_edge *input)
{
    nt_port *hint = (nt_port *)nt_hint_set_shape(&inserter->rw->model->hints, input->name);
    if (hint)
        hint->dtype = NT_FLOAT16;
    if (input->readers.count == 0)
        return NT_OK;
    const char *bridged = NULL;
    NT_TRY(nt_insert_name(inserter, &bridged, "%s" BRIDGE_SUFFIX, input->name));
    NT_TRY(nt_insert_conversion(inserter, input->name, bridged, NT_FLOAT32));
    for (size_t i = 0; i < input->readers.count; i++)
        NT_TRY(nt_redirect_reader(inserter, input->readers.items[i], input, bridged));
    return NT_OK;
}

nt_status nt_pass_enforce_fp16(nt_rewrite *rw)
{
    if (!rw->env.settings.number[NT_OPTION_ENFORCE_FP16])
        return NT_OK;
    const nt_list *inputs = &rw->lowered->inputs;
    nt_name_map enforced = { .arena = &rw->arena };
    nt_inserter inserter;
    NT_TRY(nt_inserter_begin(rw, inputs->count, &inserter));
    for (size_t i = 0; i < inputs->count; i++) {
        const nt_edge *input = inputs->items[i];
        if (!can_enforce(rw->lowered, input))
            continue;
        NT_TRY(enforce(&inserter, input));
        NT_TRY(nt_name_map_put(&enforced, input->name, input));
    }
    NT_TRY(redeclare(rw->model, &rw->model->graph.inputs, &enforced));
    NT_TRY(redeclare(rw->model, &rw->model->graph.declared, &enforced));
    return nt_inserter_finish(&inserter);
}
