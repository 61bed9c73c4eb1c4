#include "eval/init_net.h"

#include "base/error.h"
#include "base/progress.h"
#include "eval/fold.h"
#include "eval/limits.h"
#include "lower/lower.h"

typedef struct init_run {
    nt_context *ctx;
    nt_ir_graph *graph;
    nt_name_map latest; /* of nt_ir_value */
    nt_list names;      /* in order of first writing */
} init_run;

static nt_status run_op(init_run *run, const nt_net_op *op)
{
    nt_arena *arena = &run->graph->arena;
    nt_ir_value **inputs = nt_arena_alloc(arena, op->n_inputs, sizeof(nt_ir_value *));
    bool *is_read = nt_arena_alloc(arena, op->n_outputs, sizeof *is_read);
    if (!inputs || !is_read)
        return NT_ERR_MEMORY;
    for (size_t i = 0; i < op->n_inputs; i++) {
        inputs[i] = nt_name_map_get(&run->latest, op->inputs[i]);
        if (!inputs[i])
            return nt_fail(NT_ERR_GRAPH, "reads '%s', which no earlier op writes", op->inputs[i]);
    }
    for (size_t i = 0; i < op->n_outputs; i++)
        is_read[i] = true;

    nt_lower l = { .graph = run->graph, .op = op, .inputs = inputs, .is_read = is_read, .is_init_net = true };
    size_t first_node = run->graph->nodes.count;
    NT_TRY(nt_lower_op(&l, NT_FORMAT_CAFFE2));
    NT_TRY(nt_check_limits(run->ctx, run->graph, first_node));
    for (size_t i = 0; i < op->n_outputs; i++) {
        if (!l.outputs[i]->is_constant)
            return nt_fail(NT_ERR_UNSUPPORTED, "it can't run in an init net");
        if (!nt_name_map_get(&run->latest, op->outputs[i]))
            NT_TRY(nt_list_push(arena, &run->names, op->outputs[i]));
        NT_TRY(nt_name_map_put(&run->latest, op->outputs[i], l.outputs[i]));
    }
    return NT_OK;
}

/* Given values stay where they are, perhaps in the mapped file. */
static nt_status keep_result(nt_arena *arena, nt_ir_value *value, nt_tensor **tensor)
{
    const nt_view *view = NULL;
    if (!value->stored)
        NT_TRY(nt_ir_value_pin(value, &view));
    *tensor = nt_tensor_retain(value->stored ? value->stored : value->readable);
    return nt_arena_keep_tensor(arena, *tensor);
}

static nt_status run_net(init_run *run, const nt_net_graph *init, nt_arena *arena, nt_list *tensors)
{
    for (size_t i = 0; i < init->ops.count; i++) {
        nt_net_op numbered = *(const nt_net_op *)init->ops.items[i];
        numbered.net_pos = (int64_t)i;
        nt_status status = run_op(run, init->ops.items[i]);
        if (status != NT_OK)
            return nt_error_wrap(status, "%s", nt_net_op_label(&numbered).text);
    }
    for (size_t i = 0; i < run->names.count; i++) {
        NT_TRY(nt_progress_report("weights", i, run->names.count));
        nt_named_tensor *result = nt_arena_alloc(arena, 1, sizeof *result);
        if (!result)
            return NT_ERR_MEMORY;
        result->name = run->names.items[i];
        NT_TRY(keep_result(arena, nt_name_map_get(&run->latest, result->name), &result->tensor));
        NT_TRY(nt_list_push(arena, tensors, result));
    }
    return NT_OK;
}

nt_status nt_eval_init_net(nt_context *ctx, const nt_net_graph *init, nt_arena *arena, nt_list *tensors)
{
    init_run run = { .ctx = ctx };
    NT_TRY(nt_ir_graph_create(&arena->allocator, nt_eval_fold, &run.graph));
    run.latest.arena = &run.graph->arena;
    nt_status status = run_net(&run, init, arena, tensors);
    nt_ir_graph_destroy(run.graph);
    return status;
}
