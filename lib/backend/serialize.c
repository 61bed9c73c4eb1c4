#include "backend/serialize.h"

#include "base/error.h"
#include "formats/caffe2.h"
#include "formats/export.h"

typedef struct owned_model {
    nt_serialized model; /* first, so that it leads back here */
    nt_arena arena;
} owned_model;

typedef struct serializer {
    nt_arena *arena;
    nt_serialized *model;
    const nt_graph *graph;
    const nt_region *region;
    uint64_t flags;
    nt_list inputs; /* of nt_edge: the region's, and then the weights */
    nt_port *input_ports;
    nt_port *output_ports;
} serializer;

static bool is_netdef(const serializer *s)
{
    return s->model->format == NT_FORMAT_CAFFE2;
}

static size_t count_elements(const nt_type *type)
{
    int64_t dims[NT_MAX_RANK];
    size_t count = nt_type_static_dims(type, dims) ? 1 : 0;
    for (int axis = 0; count > 0 && axis < type->rank; axis++)
        count *= (size_t)dims[axis];
    return count;
}

static bool is_named_weight(const serializer *s, const nt_edge *edge)
{
    const nt_ir_value *value = nt_edge_value(s->region->lowered, edge);
    return value && value->is_constant && (is_netdef(s) || count_elements(&value->type) > NT_MAX_TRACKED);
}

/* `known` holds the weights that are listed, and what earlier ops write. */
static nt_status list_weights_of(serializer *s, const nt_vertex *vertex, nt_name_map *known)
{
    if (s->region->lowered->ops[vertex->index].control)
        return nt_fail(NT_ERR_UNSUPPORTED, "%s can't be serialized: it holds a nested graph",
                       nt_net_op_label(vertex->op).text);
    for (size_t i = 0; i < vertex->n_reads; i++) {
        const nt_edge *edge = vertex->reads[i];
        if (!is_named_weight(s, edge) || nt_name_map_get(known, edge->name))
            continue;
        NT_TRY(nt_name_map_put(known, edge->name, edge));
        NT_TRY(nt_list_push(s->arena, &s->inputs, edge));
    }
    for (size_t i = 0; i < vertex->op->n_outputs; i++) {
        if (vertex->writes[i])
            NT_TRY(nt_name_map_put(known, vertex->writes[i]->name, vertex->writes[i]));
    }
    return NT_OK;
}

static nt_status list_inputs(serializer *s)
{
    nt_name_map known = { .arena = s->arena };
    for (size_t i = 0; i < s->region->inputs.count; i++)
        NT_TRY(nt_list_push(s->arena, &s->inputs, s->region->inputs.items[i]));
    for (size_t i = 0; i < s->region->vertices.count; i++)
        NT_TRY(list_weights_of(s, s->region->vertices.items[i], &known));
    return NT_OK;
}

static nt_port port_without_sizes(const serializer *s, const nt_edge *edge)
{
    const nt_type *type = &nt_edge_value(s->region->lowered, edge)->type;
    return (nt_port){ .struct_size = sizeof(nt_port),
                      .name = edge->name,
                      .dtype = type->dtype,
                      .rank = type->rank,
                      .quantization = is_netdef(s) ? type->quantization : NULL };
}

static nt_status describe_operands(const serializer *s, const nt_list *edges, const nt_value *const *values,
                                   nt_port *ports, const char *const **result)
{
    const char **names = nt_arena_alloc(s->arena, edges->count, sizeof *names);
    if (!names)
        return NT_ERR_MEMORY;
    bool states_bounds = s->flags & NT_SERIALIZE_BOUNDS && !is_netdef(s);
    for (size_t i = 0; i < edges->count; i++) {
        ports[i] = port_without_sizes(s, edges->items[i]);
        ports[i].dims = states_bounds ? values[i]->bounds : values[i]->dims;
        ports[i].bounds = values[i]->bounds;
        ports[i].dim_names = values[i]->dim_names;
        names[i] = ports[i].name;
    }
    *result = names;
    return NT_OK;
}

static void unpin(void *value)
{
    nt_ir_value_unpin(value);
}

static nt_status describe_weight(const serializer *s, const nt_edge *edge, nt_port *port, nt_view *view)
{
    nt_ir_value *value = nt_edge_value(s->region->lowered, edge);
    int64_t *dims = nt_arena_alloc(s->arena, NT_MAX_RANK, sizeof *dims);
    if (!dims)
        return NT_ERR_MEMORY;
    if (!nt_type_static_dims(&value->type, dims))
        return nt_fail(NT_ERR_UNSUPPORTED, "the weight '%s' has no fixed shape", edge->name);
    *port = port_without_sizes(s, edge);
    port->dims = dims;
    *view = (nt_view){ .struct_size = sizeof *view,
                       .dtype = port->dtype,
                       .rank = port->rank,
                       .dims = dims,
                       .count = count_elements(&value->type),
                       .quantization = port->quantization };
    if (!(s->flags & NT_SERIALIZE_WEIGHT_DATA))
        return NT_OK;
    const nt_view *pinned = NULL;
    NT_TRY(nt_ir_value_pin(value, &pinned));
    view->data = pinned->data;
    return nt_arena_defer(s->arena, unpin, value);
}

static nt_status describe_weights(const serializer *s)
{
    size_t first = s->region->inputs.count;
    size_t count = s->inputs.count - first;
    const char **names = nt_arena_alloc(s->arena, count, sizeof *names);
    const nt_view **weights = nt_arena_alloc(s->arena, count, sizeof(nt_view *));
    nt_view *views = nt_arena_alloc(s->arena, count, sizeof *views);
    if (!names || !weights || !views)
        return NT_ERR_MEMORY;
    for (size_t i = 0; i < count; i++) {
        NT_TRY(describe_weight(s, s->inputs.items[first + i], &s->input_ports[first + i], &views[i]));
        names[i] = s->input_ports[first + i].name;
        weights[i] = &views[i];
    }
    s->model->weight_names = names;
    s->model->weights = weights;
    s->model->n_weights = count;
    return NT_OK;
}

static nt_status write_netdef(const serializer *s)
{
    nt_caffe2_part part = { .inputs = s->input_ports,
                            .n_inputs = s->inputs.count,
                            .n_weights = s->model->n_weights,
                            .outputs = s->output_ports,
                            .n_outputs = s->region->outputs.count };
    for (size_t i = 0; i < s->region->vertices.count; i++)
        NT_TRY(nt_list_push(s->arena, &part.ops, ((const nt_vertex *)s->region->vertices.items[i])->op));
    return nt_caffe2_write_part(s->arena, s->region->lowered->model, &part, &s->model->bytes);
}

static nt_status write_onnx(const serializer *s)
{
    nt_export_spec spec = { .vertices = s->region->vertices,
                            .inputs = s->inputs,
                            .outputs = s->region->outputs,
                            .input_ports = s->input_ports,
                            .output_ports = s->output_ports,
                            .is_for_backend = true };
    return nt_export_part_bytes(s->arena, s->region->lowered, &spec, &s->model->bytes);
}

static nt_status serialize(serializer *s)
{
    const nt_region *region = s->region;
    if (region->vertices.count == 0)
        return nt_fail(NT_ERR_UNSUPPORTED, "the graph has no ops to serialize");
    s->model->struct_size = sizeof *s->model;
    s->model->format = s->flags & NT_SERIALIZE_NETDEF ? region->lowered->model->format : NT_FORMAT_ONNX;
    NT_TRY(list_inputs(s));
    s->input_ports = nt_arena_alloc(s->arena, s->inputs.count, sizeof *s->input_ports);
    s->output_ports = nt_arena_alloc(s->arena, region->outputs.count, sizeof *s->output_ports);
    if (!s->input_ports || !s->output_ports)
        return NT_ERR_MEMORY;
    NT_TRY(describe_operands(s, &region->inputs, s->graph->inputs, s->input_ports, &s->model->input_names));
    NT_TRY(
        describe_operands(s, &region->outputs, s->graph->outputs, s->output_ports, &s->model->output_names));
    NT_TRY(describe_weights(s));
    return is_netdef(s) ? write_netdef(s) : write_onnx(s);
}

nt_status nt_subgraph_serialize(const nt_allocator *allocator, const nt_subgraph *subgraph, uint64_t flags,
                                const nt_serialized **model)
{
    *model = NULL;
    if (flags & ~(uint64_t)(NT_SERIALIZE_NETDEF | NT_SERIALIZE_BOUNDS | NT_SERIALIZE_WEIGHT_DATA))
        return nt_fail(NT_ERR_ARGUMENT, "nt_graph_serialize was given an unknown flag");
    owned_model *owned = nt_alloc(allocator, 1, sizeof *owned);
    if (!owned)
        return NT_ERR_MEMORY;
    nt_arena_init(&owned->arena, allocator);
    nt_status status = serialize(&(serializer){ .arena = &owned->arena,
                                                .model = &owned->model,
                                                .graph = &subgraph->graph,
                                                .region = &subgraph->compiled->region,
                                                .flags = flags });
    if (status == NT_OK)
        *model = &owned->model;
    else
        nt_serialized_destroy(&owned->model);
    return status;
}

void nt_serialized_destroy(const nt_serialized *model)
{
    owned_model *owned = (owned_model *)model;
    if (!owned)
        return;
    nt_arena_clear(&owned->arena);
    nt_free(&owned->arena.allocator, owned);
}
