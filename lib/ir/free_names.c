#include "ir/free_names.h"

#include "base/error.h"

const nt_attr *nt_next_graphs(const nt_net_op *op, size_t *position)
{
    while (*position < op->n_attrs) {
        const nt_attr *attr = &op->attrs[(*position)++];
        if (attr->kind == NT_ATTR_GRAPHS)
            return attr;
    }
    return NULL;
}

typedef struct name_walk {
    nt_name_map known; /* written, or already listed */
    nt_list *names;
} name_walk;

static nt_status note_read(name_walk *walk, const char *name, bool is_new)
{
    if (!*name || nt_name_map_get(&walk->known, name))
        return NT_OK;
    nt_arena *arena = walk->known.arena;
    nt_free_name *entry = nt_arena_copy(arena, &(nt_free_name){ name, is_new }, 1, sizeof *entry);
    if (!entry)
        return NT_ERR_MEMORY;
    NT_TRY(nt_list_push(arena, walk->names, entry));
    return nt_name_map_put(&walk->known, name, name);
}

typedef enum walk_goal {
    READS = 1,
    WRITES = 2
} walk_goal;

static nt_status walk_graph(name_walk *walk, const nt_net_graph *graph, unsigned goals);

/* What an ONNX body declares is its own. A Caffe2 body's external inputs come from outside, and have no
 * `file`. */
static nt_status walk_body(name_walk *walk, const nt_net_graph *body, unsigned goals)
{
    for (size_t i = 0; (goals & WRITES) && i < body->inputs.count; i++) {
        const nt_net_port *input = body->inputs.items[i];
        if (input->file)
            NT_TRY(nt_name_map_put(&walk->known, input->value, input));
    }
    for (size_t i = 0; (goals & WRITES) && i < body->initializers.count; i++) {
        const nt_named_tensor *initializer = body->initializers.items[i];
        NT_TRY(nt_name_map_put(&walk->known, initializer->name, initializer));
    }
    return walk_graph(walk, body, goals);
}

static nt_status walk_op(name_walk *walk, const nt_net_op *op, unsigned goals)
{
    for (size_t i = 0; i < op->n_body; i++)
        NT_TRY(walk_op(walk, op->body[i], goals));
    for (size_t i = 0; (goals & READS) && i < op->n_inputs; i++)
        NT_TRY(note_read(walk, op->inputs[i], !op->detail->file));
    size_t position = 0;
    for (const nt_attr *attr; (attr = nt_next_graphs(op, &position));) {
        for (size_t i = 0; i < attr->count; i++)
            NT_TRY(walk_body(walk, attr->graphs[i], goals));
    }
    for (size_t i = 0; (goals & WRITES) && i < op->n_outputs; i++)
        NT_TRY(nt_name_map_put(&walk->known, op->outputs[i], op));
    return NT_OK;
}

static nt_status walk_graph(name_walk *walk, const nt_net_graph *graph, unsigned goals)
{
    for (size_t i = 0; i < graph->ops.count; i++)
        NT_TRY(walk_op(walk, graph->ops.items[i], goals));
    for (size_t i = 0; (goals & READS) && i < graph->outputs.count; i++) {
        const nt_net_port *output = graph->outputs.items[i];
        NT_TRY(note_read(walk, output->value, !graph->file));
    }
    return NT_OK;
}

nt_status nt_find_free_names(nt_arena *arena, nt_format format, const nt_net_graph *graph, nt_list *names)
{
    name_walk walk = { .known = { .arena = arena }, .names = names };
    if (format == NT_FORMAT_CAFFE2)
        return walk_graph(&walk, graph, READS | WRITES);
    NT_TRY(walk_graph(&walk, graph, WRITES));
    return walk_graph(&walk, graph, READS);
}
