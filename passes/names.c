#include "passes/names.h"

#include "base/error.h"
#include "ir/free_names.h"

static nt_status note(nt_names *names, const char *name)
{
    if (nt_name_map_get(&names->taken, name))
        return NT_OK;
    size_t *last_number = nt_arena_alloc(names->taken.arena, 1, sizeof *last_number);
    return last_number ? nt_name_map_put(&names->taken, name, last_number) : NT_ERR_MEMORY;
}

static nt_status note_ports(nt_names *names, const nt_list *ports)
{
    for (size_t i = 0; i < ports->count; i++) {
        const nt_net_port *port = ports->items[i];
        NT_TRY(note(names, port->port.name));
        NT_TRY(note(names, port->value));
    }
    return NT_OK;
}

static nt_status note_graph(nt_names *names, const nt_net_graph *graph);

static nt_status note_op(nt_names *names, const nt_net_op *op)
{
    for (size_t i = 0; i < op->n_inputs; i++)
        NT_TRY(note(names, op->inputs[i]));
    for (size_t i = 0; i < op->n_outputs; i++)
        NT_TRY(note(names, op->outputs[i]));
    if (op->detail->instance)
        NT_TRY(note_graph(names, op->detail->instance));
    size_t position = 0;
    for (const nt_attr *attr; (attr = nt_next_graphs(op, &position));) {
        for (size_t i = 0; i < attr->count; i++)
            NT_TRY(note_graph(names, attr->graphs[i]));
    }
    return NT_OK;
}

static nt_status note_graph(nt_names *names, const nt_net_graph *graph)
{
    NT_TRY(note_ports(names, &graph->inputs));
    NT_TRY(note_ports(names, &graph->outputs));
    NT_TRY(note_ports(names, &graph->declared));
    for (size_t i = 0; i < graph->initializers.count; i++)
        NT_TRY(note(names, ((const nt_named_tensor *)graph->initializers.items[i])->name));
    for (size_t i = 0; i < graph->ops.count; i++)
        NT_TRY(note_op(names, graph->ops.items[i]));
    return NT_OK;
}

nt_status nt_names_collect(nt_arena *arena, nt_model *model, nt_names *names)
{
    *names = (nt_names){ .model = model, .taken = { .arena = arena } };
    for (size_t i = 0; i < model->hints.shapes.count; i++)
        NT_TRY(note(names, ((const nt_port *)model->hints.shapes.items[i])->name));
    return note_graph(names, &model->graph);
}

nt_status nt_names_take(nt_names *names, const char *wanted, const char **name)
{
    nt_arena *arena = &names->model->arena;
    size_t *last_number = nt_name_map_get(&names->taken, wanted);
    do {
        *name = last_number ? nt_arena_printf(arena, "%s_%zu", wanted, ++*last_number)
                            : nt_arena_strdup(arena, wanted);
        if (!*name)
            return NT_ERR_MEMORY;
    } while (nt_name_map_get(&names->taken, *name));
    return note(names, *name);
}

static const char *renamed(const nt_name_map *renames, const char *name)
{
    const char *other = nt_name_map_get(renames, name);
    return other ? other : name;
}

static nt_status rename_ports(nt_model *model, nt_list *ports, const nt_name_map *renames)
{
    for (size_t i = 0; i < ports->count; i++) {
        nt_net_port *port = nt_arena_copy(&model->arena, ports->items[i], 1, sizeof *port);
        if (!port)
            return NT_ERR_MEMORY;
        port->port.name = renamed(renames, port->port.name);
        port->value = renamed(renames, port->value);
        ports->items[i] = port;
    }
    return NT_OK;
}

static nt_status rename_in_graph(nt_model *model, nt_net_graph *graph, const nt_name_map *renames)
{
    for (size_t i = 0; i < graph->ops.count; i++) {
        nt_op_draft *draft = NULL;
        NT_TRY(nt_model_edit_op(model, &graph->ops, i, &draft));
        for (size_t k = 0; k < draft->op.n_inputs; k++)
            draft->inputs[k] = renamed(renames, draft->inputs[k]);
        for (size_t k = 0; k < draft->op.n_outputs; k++)
            draft->outputs[k] = renamed(renames, draft->outputs[k]);
        NT_TRY(nt_rename_in_bodies(model, &draft->op, renames));
    }
    return rename_ports(model, &graph->outputs, renames);
}

nt_status nt_rename_in_bodies(nt_model *model, const nt_net_op *op, const nt_name_map *renames)
{
    size_t position = 0;
    for (const nt_attr *attr; (attr = nt_next_graphs(op, &position));) {
        for (size_t i = 0; i < attr->count; i++)
            NT_TRY(rename_in_graph(model, (nt_net_graph *)attr->graphs[i], renames));
    }
    return NT_OK;
}
