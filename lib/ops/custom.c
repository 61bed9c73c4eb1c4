/* The adapters between an operator's descriptor and a user's functions, and the calls that those make. */
#include "ops/custom.h"

#include "ops/rule.h"

typedef struct descriptor {
    nt_op op; /* first, so that it leads back here */
    const nt_registered_op *registered;
    int64_t opset;
} descriptor;

typedef struct rule_state {
    nt_custom_rule rule; /* likewise */
    nt_ir_graph *graph;
    nt_ir_node *node;
} rule_state;

typedef struct call_state {
    nt_custom_call call; /* likewise */
    nt_call *run;
} call_state;

nt_status nt_custom_fail(nt_status status, const char *format, ...)
{
    char message[NT_MESSAGE_SIZE];
    nt_text_buffer buffer = nt_text_begin(message, sizeof message);
    va_list arguments;
    va_start(arguments, format);
    nt_text_append_list(&buffer, format, arguments);
    va_end(arguments);
    return nt_fail(status, "%s", message);
}

/* The message was cleared before the user's function was called. */
static nt_status with_message(nt_status status, const char *what)
{
    if (status != NT_OK && !*nt_last_error())
        return nt_fail(status, "its %s failed: %s", what, nt_status_name(status));
    return status;
}

/* Sizes */

static nt_size to_size(nt_dim dim)
{
    return (nt_size){ nt_dim_is_constant(dim) ? dim.value : NT_UNKNOWN, dim.expr };
}

static nt_dim to_dim(nt_size size)
{
    return (nt_dim){ nt_size_varies(size) ? 0 : size.value, size.expression };
}

static nt_dim_pool *pool_of(nt_custom_rule *rule)
{
    return ((rule_state *)rule)->graph->dims;
}

nt_size nt_size_add(nt_custom_rule *rule, nt_size a, nt_size b)
{
    return to_size(nt_dim_add(pool_of(rule), to_dim(a), to_dim(b)));
}

nt_size nt_size_sub(nt_custom_rule *rule, nt_size a, nt_size b)
{
    return to_size(nt_dim_sub(pool_of(rule), to_dim(a), to_dim(b)));
}

nt_size nt_size_mul(nt_custom_rule *rule, nt_size a, nt_size b)
{
    return to_size(nt_dim_mul(pool_of(rule), to_dim(a), to_dim(b)));
}

nt_size nt_size_div(nt_custom_rule *rule, nt_size a, nt_size b)
{
    return to_size(nt_dim_div(pool_of(rule), to_dim(a), to_dim(b)));
}

nt_size nt_size_min(nt_custom_rule *rule, nt_size a, nt_size b)
{
    return to_size(nt_dim_min(pool_of(rule), to_dim(a), to_dim(b)));
}

nt_size nt_size_max(nt_custom_rule *rule, nt_size a, nt_size b)
{
    return to_size(nt_dim_max(pool_of(rule), to_dim(a), to_dim(b)));
}

nt_size nt_size_unknown(nt_custom_rule *rule, nt_size most)
{
    bool has_bound = nt_size_varies(most) || most.value != NT_UNKNOWN;
    return to_size(nt_dim_fresh(pool_of(rule), has_bound ? nt_bound_of(to_dim(most)) : NT_UNKNOWN));
}

/* The rule */

static bool has_plain_elements(nt_dtype dtype)
{
    return dtype != NT_STRING && dtype > NT_UNDEFINED && dtype <= NT_INT2;
}

nt_status nt_custom_set_output(nt_custom_rule *rule, size_t index, nt_dtype dtype, int rank,
                               const nt_size *dims)
{
    NT_REQUIRE(rule);
    const nt_ir_node *node = ((rule_state *)rule)->node;
    if (index >= node->n_outputs || !node->outputs[index])
        return NT_OK;
    if (!has_plain_elements(dtype))
        return nt_fail(NT_ERR_ARGUMENT, "output %zu can't be of type %s", index, nt_dtype_name(dtype));
    if (rank < 0 || rank > NT_MAX_RANK)
        return nt_fail(NT_ERR_ARGUMENT, "output %zu can't have rank %d", index, rank);
    if (rank > 0)
        NT_REQUIRE(dims);
    nt_dim converted[NT_MAX_RANK];
    for (int axis = 0; axis < rank; axis++)
        converted[axis] = to_dim(dims[axis]);
    return nt_ir_value_set_type(node->outputs[index], dtype, rank, converted);
}

static void unpin(void *value)
{
    nt_ir_value_unpin(value);
}

/* What it describes lives in `arena`, and so does the pin on its data. */
static nt_status describe_input(nt_arena *arena, const nt_ir_node *node, size_t index,
                                const nt_custom_input **described)
{
    nt_ir_value *value = node->inputs[index];
    const nt_type *type = &value->type;
    if (!has_plain_elements(type->dtype))
        return nt_fail(NT_ERR_UNSUPPORTED, "a custom op can't read input %zu, of type %s", index,
                       nt_dtype_name(type->dtype));
    if (type->quantization)
        return nt_fail(NT_ERR_UNSUPPORTED, "a custom op can't read input %zu, a quantized tensor", index);

    nt_custom_input *input = nt_arena_alloc(arena, 1, sizeof *input);
    nt_size *dims = nt_arena_alloc(arena, (size_t)type->rank, sizeof *dims);
    if (!input || !dims)
        return NT_ERR_MEMORY;
    for (int axis = 0; axis < type->rank; axis++)
        dims[axis] = to_size(type->dims[axis]);
    *input = (nt_custom_input){
        .struct_size = sizeof *input, .dtype = type->dtype, .rank = type->rank, .dims = dims
    };
    *described = input;
    if (!value->is_constant || !nt_is_shape_operand(node, index))
        return NT_OK;
    NT_TRY(nt_ir_value_pin(value, &input->data));
    return nt_arena_defer(arena, unpin, value);
}

static nt_status ask_rule(nt_arena *arena, nt_ir_graph *graph, nt_ir_node *node)
{
    const nt_custom_input **inputs = nt_arena_alloc(arena, node->n_inputs, sizeof(nt_custom_input *));
    if (!inputs)
        return NT_ERR_MEMORY;
    for (size_t i = 0; i < node->n_inputs; i++) {
        if (node->inputs[i])
            NT_TRY(describe_input(arena, node, i, &inputs[i]));
    }
    const descriptor *own = (const descriptor *)node->op;
    rule_state state = { .rule = { .struct_size = sizeof(nt_custom_rule),
                                   .op = node->source,
                                   .opset = own->opset,
                                   .inputs = inputs,
                                   .n_inputs = node->n_inputs,
                                   .n_outputs = node->n_outputs },
                         .graph = graph,
                         .node = node };
    nt_error_clear();
    return with_message(own->registered->op.infer(own->registered->state, &state.rule), "shape rule");
}

static nt_status infer_custom(nt_ir_graph *graph, nt_ir_node *node)
{
    nt_arena arena;
    nt_arena_init(&arena, &graph->arena.allocator);
    nt_status status = ask_rule(&arena, graph, node);
    nt_arena_clear(&arena);
    NT_TRY(status);
    for (size_t i = 0; i < node->n_outputs; i++) {
        if (node->outputs[i] && !nt_type_is_known(&node->outputs[i]->type))
            return nt_fail(NT_ERR_SHAPE, "its shape rule left output %zu without a type", i);
    }
    return NT_OK;
}

/* The kernel */

nt_status nt_custom_check(const nt_custom_call *call)
{
    NT_REQUIRE(call);
    return nt_call_check(((const call_state *)call)->run);
}

static nt_status run_custom(const nt_kernel_call *call)
{
    const descriptor *own = (const descriptor *)call->op;
    call_state state = { .call = { .struct_size = sizeof(nt_custom_call),
                                   .op = call->source,
                                   .opset = own->opset,
                                   .inputs = call->inputs,
                                   .n_inputs = call->n_inputs,
                                   .outputs = call->outputs,
                                   .n_outputs = call->n_outputs,
                                   .host = call->run->host,
                                   .user = call->run->user },
                         .run = call->run };
    nt_error_clear();
    return with_message(own->registered->op.run(own->registered->state, &state.call), "kernel");
}

/* NT_VARIADIC would change which operands may be omitted. */
static nt_arity arity_of(size_t min, size_t max)
{
    return (nt_arity){ min, max == NT_VARIADIC ? max - 1 : max };
}

const nt_op *nt_custom_descriptor(nt_arena *arena, const nt_registered_op *registered, int64_t opset)
{
    const nt_custom_op *given = &registered->op;
    descriptor made = { .op = { .name = registered->name,
                                .flags = NT_OP_CUSTOM | NT_OP_NEVER_FOLD,
                                .inputs = arity_of(given->min_inputs, given->max_inputs),
                                .outputs = arity_of(given->min_outputs, given->max_outputs),
                                .shape_operands = given->sizing_inputs,
                                .infer = infer_custom,
                                .reference = run_custom },
                        .registered = registered,
                        .opset = opset };
    return nt_arena_copy(arena, &made, 1, sizeof made);
}
