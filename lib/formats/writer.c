#include "formats/writer.h"

#include "base/error.h"

static nt_status list_cuts(nt_writer *w, const nt_net_graph *graph)
{
    for (size_t i = 0; i < graph->ops.count; i++) {
        const nt_net_op *op = graph->ops.items[i];
        if (op->backend)
            NT_TRY(nt_list_push(w->arena, &w->cuts, op));
        size_t position = 0;
        for (const nt_attr *attr; (attr = nt_next_graphs(op, &position));) {
            for (size_t k = 0; k < attr->count; k++)
                NT_TRY(list_cuts(w, attr->graphs[k]));
        }
    }
    return NT_OK;
}

static nt_status find_cuts(nt_writer *w)
{
    NT_TRY(list_cuts(w, &w->model->graph));
    w->keeps_cuts = w->cuts.count == w->file->cuts.count;
    for (size_t i = 0; w->keeps_cuts && i < w->cuts.count; i++)
        w->keeps_cuts = w->cuts.items[i] == w->file->cuts.items[i];
    return NT_OK;
}

nt_status nt_writer_init(nt_writer *w, nt_arena *arena, nt_workspace *ws, const nt_model *model)
{
    static const nt_model_file no_file;
    *w = (nt_writer){ .arena = arena,
                      .ws = ws,
                      .model = model,
                      .file = model->file ? model->file : &no_file,
                      .hints = { .arena = arena } };
    NT_TRY(find_cuts(w));
    bool is_foreign_cut = w->keeps_cuts && w->cuts.count > 0 && !w->file->has_markers;
    if (model->is_transformed && !is_foreign_cut)
        NT_TRY(nt_markers_write(model, arena, &w->markers));
    for (size_t i = 0; i < model->hints.shapes.count; i++) {
        const nt_port *hint = model->hints.shapes.items[i];
        NT_TRY(nt_name_map_put(&w->hints, hint->name, hint));
    }
    return nt_find_free_names(arena, model->format, &model->graph, &w->free_names);
}

nt_status nt_writer_index_tensors(nt_writer *w, const nt_list *tensors, nt_name_map *map)
{
    *map = (nt_name_map){ .arena = w->arena };
    for (size_t i = 0; i < tensors->count; i++) {
        const nt_named_tensor *tensor = tensors->items[i];
        NT_TRY(nt_name_map_put(map, tensor->name, tensor));
    }
    return NT_OK;
}

nt_status nt_writer_index_ports(nt_writer *w, const nt_list *ports, nt_name_map *map)
{
    *map = (nt_name_map){ .arena = w->arena };
    for (size_t i = 0; i < ports->count; i++) {
        const nt_net_port *port = ports->items[i];
        NT_TRY(nt_name_map_put(map, port->port.name, port));
    }
    return NT_OK;
}

nt_status nt_writer_find_tensor(nt_writer *w, const char *name, nt_tensor **tensor)
{
    *tensor = nt_workspace_find(w->ws, name);
    if (!*tensor)
        return NT_OK;
    NT_TRY(nt_arena_keep_tensor(w->arena, *tensor));
    if ((*tensor)->view.location.kind != NT_MEMORY_HOST)
        return nt_fail(NT_ERR_UNSUPPORTED, "weight '%s' is not in host memory", name);
    return NT_OK;
}

nt_status nt_writer_new_weights(nt_writer *w, const nt_name_map *stored, nt_list *weights)
{
    for (size_t i = 0; i < w->free_names.count; i++) {
        const nt_free_name *read = w->free_names.items[i];
        if (nt_name_map_get(stored, read->name) || nt_name_map_get(&w->hints, read->name))
            continue;
        nt_named_tensor weight = { .name = read->name };
        NT_TRY(nt_writer_find_tensor(w, weight.name, &weight.tensor));
        if (!weight.tensor)
            continue;
        nt_named_tensor *kept = nt_arena_copy(w->arena, &weight, 1, sizeof weight);
        NT_TRY(kept ? nt_list_push(w->arena, weights, kept) : NT_ERR_MEMORY);
    }
    return NT_OK;
}

bool nt_is_as_loaded(const nt_named_tensor *loaded, const nt_tensor *current)
{
    if (!loaded)
        return false;
    return loaded->tensor == current ||
           (loaded->tensor && current && nt_tensor_equal(loaded->tensor, current));
}

void *nt_message_edit(nt_arena *arena, const ProtobufCMessageDescriptor *descriptor, const void *original)
{
    if (original)
        return nt_arena_copy(arena, original, 1, descriptor->sizeof_message);
    void *message = nt_arena_alloc(arena, 1, descriptor->sizeof_message);
    if (message)
        protobuf_c_message_init(descriptor, message);
    return message;
}

void *nt_message_append(nt_arena *arena, nt_list *list, const ProtobufCMessageDescriptor *descriptor,
                        const void *original)
{
    void *message = nt_message_edit(arena, descriptor, original);
    return message && nt_list_push(arena, list, message) == NT_OK ? message : NULL;
}

nt_status nt_replace_entries(nt_arena *arena, nt_list entries, bool (*is_ours)(const void *entry),
                             const nt_list *ours, nt_list *result)
{
    size_t place = 0;
    while (place < entries.count && !is_ours(entries.items[place]))
        place++;
    if (place == entries.count && ours->count == 0) {
        *result = entries;
        return NT_OK;
    }
    *result = (nt_list){ nt_arena_alloc(arena, entries.count + ours->count, sizeof(void *)), 0 };
    if (!result->items)
        return NT_ERR_MEMORY;
    for (size_t i = 0; i < place; i++)
        result->items[result->count++] = entries.items[i];
    for (size_t i = 0; i < ours->count; i++)
        result->items[result->count++] = ours->items[i];
    for (size_t i = place; i < entries.count; i++) {
        if (!is_ours(entries.items[i]))
            result->items[result->count++] = entries.items[i];
    }
    return NT_OK;
}

ProtobufCBinaryData *nt_binary_strings(nt_arena *arena, const nt_attr *attr)
{
    ProtobufCBinaryData *strings = nt_arena_alloc(arena, attr->count, sizeof *strings);
    for (size_t i = 0; strings && i < attr->count; i++)
        strings[i] = nt_binary(attr->strings[i].data, attr->strings[i].size);
    return strings;
}
