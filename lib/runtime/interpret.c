/* Running an op on strings, sequences or optionals. No backend sees those, so its nodes run one by one on
 * their plain kernels, and each result is a tensor that owns what its elements refer to. */
#include "base/error.h"
#include "eval/fold.h"
#include "ir/held.h"
#include "ops/op.h"
#include "runtime/frame.h"

typedef struct interpreter {
    nt_arena arena;
    nt_name_map views; /* of nt_view, by the id of a value; a result's is that of a tensor */
} interpreter;

static const nt_view *find_view(const interpreter *in, const nt_ir_value *value)
{
    return nt_name_map_get_bytes(&in->views, &value->id, sizeof value->id);
}

static nt_status put_view(interpreter *in, const nt_ir_value *value, const nt_view *view)
{
    return nt_name_map_put_bytes(&in->views, &value->id, sizeof value->id, view);
}

static void unpin(void *value)
{
    nt_ir_value_unpin(value);
}

static nt_status find_input(interpreter *in, nt_ir_value *value, const nt_view **view)
{
    if (!value->is_constant) {
        *view = find_view(in, value);
        return NT_OK;
    }
    NT_TRY(nt_ir_value_pin(value, view));
    return nt_arena_defer(&in->arena, unpin, value);
}

/* A result that doesn't leave the op lasts until the op is done. */
static nt_status find_output(interpreter *in, const nt_ir_value *value, const nt_view **view)
{
    *view = find_view(in, value);
    if (*view)
        return NT_OK;
    nt_tensor *tensor = NULL;
    NT_TRY(nt_tensor_new(&in->arena.allocator, NT_UINT8, 1, &(int64_t){ 0 }, &tensor));
    NT_TRY(nt_arena_keep_tensor(&in->arena, tensor));
    *view = &tensor->view;
    return put_view(in, value, *view);
}

static nt_ir_value **new_values(nt_ir_graph *sized, const nt_view *const *views, size_t count)
{
    nt_ir_value **values = nt_arena_alloc(&sized->arena, count, sizeof(nt_ir_value *));
    for (size_t i = 0; values && i < count; i++) {
        values[i] = views[i] ? nt_ir_value_create(sized) : NULL;
        if (views[i] && !values[i])
            return NULL;
    }
    return values;
}

/* Runs the shape rule again on the real sizes. */
static nt_status size_outputs(nt_ir_graph *sized, nt_ir_node node, nt_kernel_call *call)
{
    node.inputs = new_values(sized, call->inputs, node.n_inputs);
    node.outputs = new_values(sized, call->outputs, node.n_outputs);
    if (!node.inputs || !node.outputs)
        return NT_ERR_MEMORY;
    for (size_t i = 0; i < node.n_inputs; i++) {
        const nt_view *input = call->inputs[i];
        if (nt_is_shape_operand(&node, i))
            NT_TRY(nt_ir_value_copy_constant(node.inputs[i], input));
        else if (input)
            NT_TRY(nt_ir_value_set_shape(node.inputs[i], input->dtype, input->rank, input->dims));
    }
    NT_TRY(nt_op_infer(sized, &node));
    call->attrs = node.attrs;
    call->n_attrs = node.n_attrs;
    for (size_t i = 0; i < node.n_outputs; i++) {
        if (!node.outputs[i])
            continue;
        const nt_type *type = &node.outputs[i]->type;
        int64_t dims[NT_MAX_RANK];
        if (!nt_type_static_dims(type, dims))
            return nt_fail(NT_ERR_SHAPE, "the shape of output %zu does not follow from this run's inputs", i);
        NT_TRY(nt_tensor_resize((nt_tensor *)call->outputs[i], type->dtype, type->rank, dims));
    }
    return NT_OK;
}

/* A kernel that moves strings leaves them pointing into its inputs. */
static nt_status keep_strings(const nt_kernel_call *call, nt_status status)
{
    for (size_t i = 0; i < call->n_outputs; i++) {
        nt_tensor *output = (nt_tensor *)call->outputs[i];
        if (!output || output->view.dtype != NT_STRING)
            continue;
        if (status == NT_OK)
            status = nt_tensor_keep_strings(output, 0, output->view.count);
        else
            nt_held_init(output, 0);
    }
    return status;
}

static nt_status run_kernel(const nt_ir_node *node, nt_kernel_call call)
{
    if (node->op->flags & NT_OP_SIZES_ITSELF)
        return node->op->reference(&call);
    nt_ir_graph *sized = NULL;
    NT_TRY(nt_ir_graph_create(call.allocator, nt_eval_fold, &sized));
    nt_status status = size_outputs(sized, *node, &call);
    if (status == NT_OK)
        status = keep_strings(&call, node->op->reference(&call));
    nt_ir_graph_destroy(sized);
    return status;
}

static nt_status run_node(interpreter *in, const nt_ir_node *node)
{
    const nt_view **inputs = nt_arena_alloc(&in->arena, node->n_inputs + node->n_outputs, sizeof(nt_view *));
    if (!inputs)
        return NT_ERR_MEMORY;
    const nt_view **outputs = inputs + node->n_inputs;
    for (size_t i = 0; i < node->n_inputs; i++) {
        if (node->inputs[i])
            NT_TRY(find_input(in, node->inputs[i], &inputs[i]));
    }
    for (size_t i = 0; i < node->n_outputs; i++) {
        if (node->outputs[i])
            NT_TRY(find_output(in, node->outputs[i], &outputs[i]));
    }
    return run_kernel(node, (nt_kernel_call){ .attrs = node->attrs,
                                              .n_attrs = node->n_attrs,
                                              .inputs = inputs,
                                              .n_inputs = node->n_inputs,
                                              .outputs = outputs,
                                              .n_outputs = node->n_outputs,
                                              .allocator = &in->arena.allocator,
                                              .op = node->op });
}

static nt_status interpret(interpreter *in, const nt_region *region, const nt_view *const *inputs,
                           const nt_view *const *outputs)
{
    const nt_lowered *lowered = region->lowered;
    for (size_t i = 0; i < region->inputs.count; i++)
        NT_TRY(put_view(in, nt_edge_value(lowered, region->inputs.items[i]), inputs[i]));
    for (size_t i = 0; i < region->outputs.count; i++)
        NT_TRY(put_view(in, nt_edge_value(lowered, region->outputs.items[i]), outputs[i]));
    const nt_vertex *vertex = region->vertices.items[0];
    nt_list nodes = nt_nodes_of_op(lowered, &lowered->ops[vertex->index]);
    for (size_t i = 0; i < nodes.count; i++) {
        const nt_ir_node *node = nodes.items[i];
        if (!node->is_folded)
            NT_TRY(run_node(in, node));
    }
    return NT_OK;
}

nt_status nt_run_interpreted(const nt_segment *segment, const nt_frame *frame, const nt_view *const *inputs,
                             const nt_view *const *outputs)
{
    interpreter in = { .views.arena = &in.arena };
    nt_arena_init(&in.arena, &frame->arena.allocator);
    nt_status status = interpret(&in, &segment->region, inputs, outputs);
    nt_arena_clear(&in.arena);
    const nt_vertex *vertex = segment->region.vertices.items[0];
    return status == NT_OK ? NT_OK : nt_error_wrap(status, "%s", nt_net_op_label(vertex->op).text);
}
