/* Making, reading and editing sequences and optionals. */
#include "ir/item_type.h"
#include "ir/tensor_copy.h"
#include "ops/kernel.h"
#include "ops/rule.h"
#include "ops/track.h"

#define ON_HOST .outputs = { 1, 1 }, .flags = NT_OP_SIZES_ITSELF

static nt_status start_result(const nt_kernel_call *call, nt_dtype dtype, size_t length)
{
    return nt_tensor_resize(nt_kernel_tensor(call, 0), dtype, 1, &(int64_t){ (int64_t)length });
}

/* SequenceConstruct, SequenceEmpty and Optional. The variant is the type of the result. */

static nt_status infer_construct(nt_ir_graph *graph, nt_ir_node *node)
{
    const nt_type *item = node->n_inputs > 0 ? nt_input_type(node, 0) : NULL;
    for (size_t i = 1; i < node->n_inputs; i++)
        NT_TRY(nt_item_type_merge(graph, item, nt_input_type(node, i), &item));
    return nt_ir_value_set_container(node->outputs[0], *(const nt_dtype *)node->op->variant,
                                     nt_dim_of((int64_t)node->n_inputs), item);
}

static nt_status run_construct(const nt_kernel_call *call)
{
    NT_TRY(start_result(call, *(const nt_dtype *)call->op->variant, call->n_inputs));
    for (size_t i = 0; i < call->n_inputs; i++)
        NT_TRY(nt_tensor_copy_item(nt_kernel_tensor(call, 0), i, call->inputs[i]));
    return NT_OK;
}

const nt_op nt_op_sequence_construct = {
    .name = "SequenceConstruct",
    .inputs = { 1, NT_VARIADIC },
    .dtypes = NT_ANY_DTYPE,
    .infer = infer_construct,
    .reference = run_construct,
    .variant = &(const nt_dtype){ NT_SEQUENCE },
    ON_HOST,
};

const nt_op nt_op_optional = {
    .name = "Optional",
    .inputs = { 0, 1 },
    .dtypes = NT_ANY_DTYPE | NT_SEQUENCES,
    .infer = infer_construct,
    .reference = run_construct,
    .variant = &(const nt_dtype){ NT_OPTIONAL },
    ON_HOST,
};

static nt_status infer_empty(nt_ir_graph *graph, nt_ir_node *node)
{
    const nt_attr *dtype = nt_rule_attr(node, "dtype");
    if (dtype->i <= NT_UNDEFINED || dtype->i > NT_INT2)
        return nt_refuse_attr(dtype);
    nt_type any_shape = { .dtype = (nt_dtype)dtype->i, .rank = NT_UNKNOWN };
    const nt_type *item = nt_arena_copy(&graph->arena, &any_shape, 1, sizeof any_shape);
    return item ? nt_ir_value_set_container(node->outputs[0], NT_SEQUENCE, nt_dim_of(0), item)
                : NT_ERR_MEMORY;
}

const nt_op nt_op_sequence_empty = {
    .name = "SequenceEmpty",
    .dtypes = NT_ANY_DTYPE,
    .attrs = NT_RULES(NT_RULE_INT("dtype", NT_FLOAT32, NT_USE_DEFAULT)),
    .infer = infer_empty,
    .reference = run_construct,
    .variant = &(const nt_dtype){ NT_SEQUENCE },
    ON_HOST,
};

/* Identity, for what nt_op_identity can't copy as bytes */

static nt_status infer_share(nt_ir_graph *graph, nt_ir_node *node)
{
    (void)graph;
    node->outputs[0]->type = *nt_input_type(node, 0);
    return NT_OK;
}

static nt_status run_share(const nt_kernel_call *call)
{
    return nt_tensor_assign(nt_kernel_tensor(call, 0), call->inputs[0]);
}

const nt_op nt_op_container_identity = {
    .name = "ContainerIdentity",
    .inputs = { 1, 1 },
    .dtypes = NT_SEQUENCES | NT_OPTIONALS,
    .infer = infer_share,
    .reference = run_share,
    ON_HOST,
};

/* Positions */

/* Reads a position among `count` places, where a negative one counts back from the sequence's end. Without
 * one it is the last place. */
static nt_status read_position(const nt_kernel_call *call, size_t operand, size_t count, size_t *position)
{
    const nt_view *given = nt_kernel_input(call, operand);
    if (given && given->count != 1)
        return nt_fail(NT_ERR_SHAPE, "the position has %zu elements, but must have one", given->count);
    int64_t length = (int64_t)call->inputs[0]->count;
    int64_t index = given ? nt_view_integer(given, 0) : (int64_t)count - 1;
    if (index < -length || index >= (int64_t)count)
        return nt_fail(NT_ERR_DATA, "position %" PRId64 " is out of range for a sequence of %" PRId64, index,
                       length);
    *position = (size_t)(index < 0 ? index + length : index);
    return NT_OK;
}

static nt_status infer_item(nt_ir_graph *graph, nt_ir_node *node)
{
    NT_TRY(nt_expect_scalar(node, 1));
    return nt_type_of_item(graph, nt_input_type(node, 0), &node->outputs[0]->type);
}

static nt_status run_at(const nt_kernel_call *call)
{
    size_t position = 0;
    NT_TRY(read_position(call, 1, call->inputs[0]->count, &position));
    return nt_tensor_assign(nt_kernel_tensor(call, 0), nt_view_item(call->inputs[0], position));
}

const nt_op nt_op_sequence_at = {
    .name = "SequenceAt",
    .inputs = { 2, 2 },
    .dtypes = NT_SEQUENCES,
    .operand_dtypes = { [1] = NT_INDICES },
    .infer = infer_item,
    .reference = run_at,
    ON_HOST,
};

static nt_status infer_insert(nt_ir_graph *graph, nt_ir_node *node)
{
    const nt_type *sequence = nt_input_type(node, 0);
    const nt_type *item = nt_input_type(node, 1);
    NT_TRY(nt_expect_scalar(node, 2));
    if (sequence->item && sequence->item->dtype != NT_UNDEFINED && sequence->item->dtype != item->dtype)
        return nt_fail(NT_ERR_SHAPE, "a sequence of %s can't hold %s", nt_dtype_name(sequence->item->dtype),
                       nt_dtype_name(item->dtype));
    if (!nt_dim_is(sequence->dims[0], 0))
        NT_TRY(nt_item_type_merge(graph, sequence->item, item, &item));
    nt_dim length = nt_dim_add(graph->dims, sequence->dims[0], nt_dim_of(1));
    return nt_ir_value_set_container(node->outputs[0], NT_SEQUENCE, length, item);
}

static nt_status run_insert(const nt_kernel_call *call)
{
    const nt_view *sequence = call->inputs[0];
    nt_tensor *result = nt_kernel_tensor(call, 0);
    size_t position = 0;
    NT_TRY(read_position(call, 2, sequence->count + 1, &position));
    NT_TRY(nt_check_item(sequence, sequence->count, call->inputs[1]));
    NT_TRY(start_result(call, NT_SEQUENCE, sequence->count + 1));
    nt_tensor_share_items(result, 0, sequence, 0, position);
    nt_tensor_share_items(result, position + 1, sequence, position, sequence->count - position);
    return nt_tensor_copy_item(result, position, call->inputs[1]);
}

const nt_op nt_op_sequence_insert = {
    .name = "SequenceInsert",
    .inputs = { 2, 3 },
    .dtypes = NT_ANY_DTYPE,
    .operand_dtypes = { [0] = NT_SEQUENCES, [2] = NT_INDICES },
    .infer = infer_insert,
    .reference = run_insert,
    ON_HOST,
};

static nt_status infer_erase(nt_ir_graph *graph, nt_ir_node *node)
{
    const nt_type *sequence = nt_input_type(node, 0);
    NT_TRY(nt_expect_scalar(node, 1));
    nt_dim length = nt_dim_sub(graph->dims, sequence->dims[0], nt_dim_of(1));
    return nt_ir_value_set_container(node->outputs[0], NT_SEQUENCE,
                                     nt_dim_max(graph->dims, length, nt_dim_of(0)), sequence->item);
}

static nt_status run_erase(const nt_kernel_call *call)
{
    const nt_view *sequence = call->inputs[0];
    nt_tensor *result = nt_kernel_tensor(call, 0);
    size_t position = 0;
    NT_TRY(read_position(call, 1, sequence->count, &position));
    NT_TRY(start_result(call, NT_SEQUENCE, sequence->count - 1));
    nt_tensor_share_items(result, 0, sequence, 0, position);
    nt_tensor_share_items(result, position, sequence, position + 1, sequence->count - position - 1);
    return NT_OK;
}

const nt_op nt_op_sequence_erase = {
    .name = "SequenceErase",
    .inputs = { 1, 2 },
    .dtypes = NT_SEQUENCES,
    .operand_dtypes = { [1] = NT_INDICES },
    .infer = infer_erase,
    .reference = run_erase,
    ON_HOST,
};

/* SequenceLength, and what an optional holds */

static nt_status set_scalar(const nt_kernel_call *call, nt_dtype dtype, size_t value)
{
    NT_TRY(nt_tensor_resize(nt_kernel_tensor(call, 0), dtype, 0, NULL));
    nt_view_set_integer(call->outputs[0], 0, (int64_t)value);
    return NT_OK;
}

static nt_status infer_length(nt_ir_graph *graph, nt_ir_node *node)
{
    (void)graph;
    NT_TRY(nt_ir_value_set_shape(node->outputs[0], NT_INT64, 0, NULL));
    return nt_track_write(node->outputs[0], nt_input_type(node, 0)->dims);
}

static nt_status run_length(const nt_kernel_call *call)
{
    return set_scalar(call, NT_INT64, call->inputs[0]->count);
}

const nt_op nt_op_sequence_length = {
    .name = "SequenceLength",
    .inputs = { 1, 1 },
    .outputs = { 1, 1 },
    .flags = NT_OP_SIZES_ITSELF | NT_OP_READS_ONLY_SHAPE,
    .dtypes = NT_SEQUENCES,
    .infer = infer_length,
    .reference = run_length,
};

static nt_status infer_has_element(nt_ir_graph *graph, nt_ir_node *node)
{
    (void)graph;
    return nt_ir_value_set_shape(node->outputs[0], NT_BOOL, 0, NULL);
}

static nt_status run_has_element(const nt_kernel_call *call)
{
    return set_scalar(call, NT_BOOL, call->inputs[0]->count);
}

const nt_op nt_op_optional_has_element = {
    .name = "OptionalHasElement",
    .inputs = { 1, 1 },
    .dtypes = NT_OPTIONALS,
    .infer = infer_has_element,
    .reference = run_has_element,
    ON_HOST,
};

static nt_status run_get_element(const nt_kernel_call *call)
{
    if (call->inputs[0]->count == 0)
        return nt_fail(NT_ERR_DATA, "the optional is empty");
    return nt_tensor_assign(nt_kernel_tensor(call, 0), nt_view_item(call->inputs[0], 0));
}

const nt_op nt_op_optional_get_element = {
    .name = "OptionalGetElement",
    .inputs = { 1, 1 },
    .dtypes = NT_OPTIONALS,
    .infer = infer_item,
    .reference = run_get_element,
    ON_HOST,
};
