/* The option debug_dir: the net after each pass, and each partition, as protobuf text with shapes. Weights
 * are written as inputs, without their data. */
#include <errno.h>
#include <sys/stat.h>

#include "formats/net_file.h"
#include "ir/free_names.h"
#include "passes/pass.h"

static nt_status hint_weights(nt_rewrite *rw, nt_model *copy)
{
    nt_list reads = { 0 };
    NT_TRY(nt_find_free_names(&copy->arena, copy->format, &copy->graph, &reads));
    for (size_t i = 0; i < reads.count; i++) {
        const char *name = ((const nt_free_name *)reads.items[i])->name;
        if (!nt_hint_set_shape(&copy->hints, name))
            NT_TRY(nt_hint_as_stored(rw->ws, copy, name));
    }
    return NT_OK;
}

static nt_status add_typed_port(nt_model *copy, nt_list *ports, const nt_port *type)
{
    NT_TRY(nt_model_add_port(copy, ports, type->name));
    ((nt_net_port *)ports->items[ports->count - 1])->port = *type;
    return NT_OK;
}

static nt_status add_shapes(nt_rewrite *rw, nt_model *copy)
{
    NT_TRY(nt_record_all_shapes(rw, copy));
    if (copy->format != NT_FORMAT_ONNX)
        return NT_OK;
    copy->graph.declared = (nt_list){ 0 };
    for (size_t i = 0; i < copy->n_shapes; i++) {
        const nt_edge *edge = nt_name_map_get(&rw->lowered->flow.by_name, copy->shapes[i].name);
        if (edge->writer && copy->shapes[i].dtype != NT_UNDEFINED)
            NT_TRY(add_typed_port(copy, &copy->graph.declared, &copy->shapes[i]));
    }
    return NT_OK;
}

/* Keeps only the partition's ops, and the shapes of the values that they use. */
static nt_status keep_partition(nt_model *copy, const nt_net_op *cut)
{
    nt_net_graph *graph = &copy->graph;
    nt_list ops = { (void **)cut->body, cut->n_body };
    nt_flow flow;
    NT_TRY(nt_flow_build(&copy->arena, copy->format, &ops, &(nt_list){ 0 }, &flow));
    nt_list declared = graph->declared;
    *graph = (nt_net_graph){ .name = graph->name, .ops = ops };
    for (size_t i = 0; i < cut->n_inputs; i++)
        NT_TRY(add_typed_port(copy, &graph->inputs, &cut->input_ports[i]));
    for (size_t i = 0; i < cut->n_outputs; i++)
        NT_TRY(add_typed_port(copy, &graph->outputs, &cut->output_ports[i]));
    for (size_t i = 0; i < declared.count; i++) {
        if (nt_name_map_get(&flow.by_name, ((const nt_net_port *)declared.items[i])->value))
            NT_TRY(nt_list_push(&copy->arena, &graph->declared, declared.items[i]));
    }
    nt_port *shapes = (nt_port *)copy->shapes;
    size_t count = copy->n_shapes;
    copy->n_shapes = 0;
    for (size_t i = 0; i < count; i++) {
        if (nt_name_map_get(&flow.by_name, shapes[i].name))
            shapes[copy->n_shapes++] = shapes[i];
    }
    return NT_OK;
}

static nt_status write_copy(nt_rewrite *rw, nt_model *copy, const nt_net_op *cut, const char *name)
{
    const char *folder = rw->env.settings.text[NT_OPTION_DEBUG_DIR];
    const char *path = name ? nt_arena_printf(&copy->arena, "%s/%s.pb_txt", folder, name) : NULL;
    if (!path)
        return NT_ERR_MEMORY;
    if (mkdir(folder, S_IRWXU | S_IRWXG | S_IRWXO) != 0 && errno != EEXIST)
        return nt_fail(NT_ERR_IO, "debug_dir: %s: %s", folder, strerror(errno));
    if (rw->lowered)
        NT_TRY(add_shapes(rw, copy));
    if (cut)
        NT_TRY(keep_partition(copy, cut));
    if (copy->format == NT_FORMAT_ONNX)
        NT_TRY(hint_weights(rw, copy));
    copy->is_transformed = false;

    nt_workspace *empty = NULL;
    NT_TRY(nt_workspace_create(rw->env.ctx, &empty));
    nt_status status = nt_model_save(copy->format == NT_FORMAT_ONNX ? empty : rw->ws, copy, path, NULL);
    nt_workspace_release(empty);
    return status;
}

static nt_status dump(nt_rewrite *rw, const nt_net_op *cut, const char *name)
{
    nt_model *copy = NULL;
    NT_TRY(nt_model_derive(rw->model, &copy));
    nt_status status = write_copy(rw, copy, cut, name);
    nt_model_release(copy);
    return status;
}

nt_status nt_debug_dump(nt_rewrite *rw, const char *pass)
{
    const char *folder = rw->env.settings.text[NT_OPTION_DEBUG_DIR];
    if (!folder || !*folder)
        return NT_OK;
    NT_TRY(dump(rw, NULL, nt_arena_printf(&rw->arena, "%02zu_%s", rw->n_dumps++, pass)));
    const nt_list *ops = &rw->model->graph.ops;
    for (size_t i = 0, n_cuts = 0; rw->lowered && i < ops->count; i++) {
        const nt_net_op *op = ops->items[i];
        if (op->backend)
            NT_TRY(dump(rw, op, nt_arena_printf(&rw->arena, "partition_%zu", n_cuts++)));
    }
    return NT_OK;
}
