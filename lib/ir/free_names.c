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
    nt_format format;
    nt_name_map known; /* written, or already listed */
    nt_arena *arena;   /* of `names` */
    nt_list *names;
} name_walk;

static nt_status note_read(name_walk *walk, const char *name, bool is_new)
{
    if (!*name || nt_name_map_get(&walk->known, name))
        return NT_OK;
    nt_arena *arena = walk->arena;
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

static nt_status note_own_names(name_walk *walk, const nt_net_graph *body)
{
    for (size_t i = 0; i < body->inputs.count; i++) {
        const nt_net_port *input = body->inputs.items[i];
        NT_TRY(nt_name_map_put(&walk->known, input->value, input));
    }
    for (size_t i = 0; i < body->initializers.count; i++) {
        const nt_named_tensor *initializer = body->initializers.items[i];
        NT_TRY(nt_name_map_put(&walk->known, initializer->name, initializer));
    }
    return walk_graph(walk, body, WRITES);
}

/* A Caffe2 body shares the names around it. An ONNX body is a scope, and what it defines is its own. */
static nt_status walk_body(name_walk *walk, const nt_net_graph *body, unsigned goals)
{
    if (walk->format == NT_FORMAT_CAFFE2)
        return walk_graph(walk, body, goals);
    if (!(goals & READS))
        return NT_OK;
    nt_list captures = { 0 };
    nt_arena *scratch = walk->known.arena;
    name_walk inner = {
        .format = walk->format, .known = { .arena = scratch }, .arena = scratch, .names = &captures
    };
    NT_TRY(note_own_names(&inner, body));
    NT_TRY(walk_graph(&inner, body, READS));
    for (size_t i = 0; i < captures.count; i++) {
        const nt_free_name *capture = captures.items[i];
        NT_TRY(note_read(walk, capture->name, capture->is_new));
    }
    return NT_OK;
}

static nt_status walk_op(name_walk *walk, const nt_net_op *op, unsigned goals)
{
    for (size_t i = 0; i < op->n_body; i++)
        NT_TRY(walk_op(walk, op->body[i], goals));
    for (size_t i = 0; (goals & READS) && i < op->n_inputs; i++)
        NT_TRY(note_read(walk, op->inputs[i], !op->detail->file));
    size_t position = 0;
    for (const nt_attr *attr; !op->detail->is_scoped && (attr = nt_next_graphs(op, &position));) {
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

static nt_status walk_outermost(name_walk *walk, const nt_net_graph *graph)
{
    size_t n_ops = graph->ops.count;
    for (size_t i = 0; i < graph->ops.count; i++)
        n_ops += ((const nt_net_op *)graph->ops.items[i])->n_body;
    NT_TRY(nt_name_map_reserve(&walk->known, n_ops));
    if (walk->format == NT_FORMAT_CAFFE2)
        return walk_graph(walk, graph, READS | WRITES);
    NT_TRY(walk_graph(walk, graph, WRITES));
    return walk_graph(walk, graph, READS);
}

nt_status nt_find_free_names(nt_arena *arena, nt_format format, const nt_net_graph *graph, nt_list *names)
{
    nt_arena scratch;
    nt_arena_init(&scratch, &arena->allocator);
    name_walk walk = { .format = format, .known = { .arena = &scratch }, .arena = arena, .names = names };
    nt_status status = walk_outermost(&walk, graph);
    nt_arena_clear(&scratch);
    return status;
}
