#include "eval/fold.h"

#include "base/error.h"
#include "ir/model.h"
#include "ops/op.h"

/* A node that waits for its inputs. A chain may be as long as the net, so these are not on the C stack. */
typedef struct pending {
    const nt_ir_node *node;
    size_t n_ready;
    const nt_view **inputs;
    struct pending *reader;
} pending;

typedef struct folder {
    nt_arena arena;
    pending *top;
    nt_list pinned; /* until the end, so that a value with several readers is computed once */
} folder;

static nt_status push(folder *f, const nt_ir_node *node)
{
    pending *added = nt_arena_alloc(&f->arena, 1, sizeof *added);
    const nt_view **inputs = nt_arena_alloc(&f->arena, node->n_inputs, sizeof(nt_view *));
    if (!added || !inputs)
        return NT_ERR_MEMORY;
    *added = (pending){ .node = node, .inputs = inputs, .reader = f->top };
    f->top = added;
    return NT_OK;
}

static nt_status static_dims(const nt_ir_value *value, int64_t *dims)
{
    if (!nt_type_static_dims(&value->type, dims))
        return nt_fail(NT_ERR_SHAPE, "the shape of a constant is not known");
    return NT_OK;
}

static nt_status view_without_data(folder *f, const nt_ir_value *value, const nt_view **result)
{
    nt_view *view = nt_arena_alloc(&f->arena, 1, sizeof *view);
    int64_t *dims = nt_arena_alloc(&f->arena, NT_MAX_RANK, sizeof *dims);
    if (!view || !dims)
        return NT_ERR_MEMORY;
    NT_TRY(static_dims(value, dims));
    *view = (nt_view){
        .struct_size = sizeof *view, .dtype = value->type.dtype, .rank = value->type.rank, .dims = dims
    };
    *result = view;
    return nt_shape_measure(view->dtype, view->rank, dims, &view->count, NULL);
}

/* Takes the top node's next input, or pushes the node that must be folded first. */
static nt_status advance(folder *f)
{
    pending *top = f->top;
    nt_ir_value *input = top->node->inputs[top->n_ready];
    if (input && top->node->op->flags & NT_OP_READS_ONLY_SHAPE)
        return view_without_data(f, input, &top->inputs[top->n_ready++]);
    if (input && !input->readable && !input->stored && !input->origin)
        return push(f, input->producer);

    const nt_view **view = &top->inputs[top->n_ready++];
    if (!input)
        return NT_OK;
    NT_TRY(nt_ir_value_pin_locked(input, view));
    nt_status status = nt_list_push(&f->arena, &f->pinned, input);
    if (status != NT_OK)
        nt_ir_value_unpin_locked(input);
    return status;
}

static nt_status run_kernel(folder *f, const pending *ready, nt_tensor **results)
{
    const nt_ir_node *node = ready->node;
    const nt_view **outputs = nt_arena_alloc(&f->arena, node->n_outputs, sizeof(nt_view *));
    if (!outputs)
        return NT_ERR_MEMORY;
    for (size_t i = 0; i < node->n_outputs; i++) {
        const nt_ir_value *output = node->outputs[i];
        if (!output)
            continue;
        int64_t dims[NT_MAX_RANK];
        NT_TRY(static_dims(output, dims));
        NT_TRY(nt_tensor_new(&f->arena.allocator, output->type.dtype, output->type.rank, dims, &results[i]));
        NT_TRY(nt_tensor_set_quantization(results[i], output->type.quantization));
        outputs[i] = &results[i]->view;
    }
    return node->op->reference(&(nt_kernel_call){ .attrs = node->attrs,
                                                  .n_attrs = node->n_attrs,
                                                  .inputs = ready->inputs,
                                                  .n_inputs = node->n_inputs,
                                                  .outputs = outputs,
                                                  .n_outputs = node->n_outputs,
                                                  .allocator = &f->arena.allocator,
                                                  .op = node->op });
}

static nt_status compute_top(folder *f)
{
    const nt_ir_node *node = f->top->node;
    nt_tensor **results = nt_arena_alloc(&f->arena, node->n_outputs, sizeof(nt_tensor *));
    if (!results)
        return NT_ERR_MEMORY;
    nt_status status = run_kernel(f, f->top, results);
    for (size_t i = 0; i < node->n_outputs; i++) {
        if (status == NT_OK && results[i] && !node->outputs[i]->readable)
            node->outputs[i]->readable = results[i];
        else
            nt_tensor_release(results[i]);
    }
    f->top = f->top->reader;
    if (status != NT_OK && node->source)
        return nt_error_wrap(status, "%s", nt_net_op_label(node->source).text);
    return status;
}

nt_status nt_eval_fold(nt_ir_value *value)
{
    folder f = { 0 };
    nt_arena_init(&f.arena, &value->graph->arena.allocator);
    nt_status status = push(&f, value->producer);
    while (status == NT_OK && f.top)
        status = f.top->n_ready < f.top->node->n_inputs ? advance(&f) : compute_top(&f);
    for (size_t i = 0; i < f.pinned.count; i++)
        nt_ir_value_unpin_locked(f.pinned.items[i]);
    nt_arena_clear(&f.arena);
    return status;
}
