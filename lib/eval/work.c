#include "eval/work.h"

#include "base/checked.h"
#include "eval/control.h"
#include "ir/attr.h"
#include "ops/table.h"

static const double most_elements = 1e30; /* so that products stay finite */

/* Sizes */

typedef struct sizer {
    int64_t unbounded_size;
    bool *is_guess;
} sizer;

static nt_range at_its_bound(const void *argument, const char *symbol, nt_range range)
{
    (void)symbol;
    const sizer *s = argument;
    if (range.most != INT64_MAX)
        return nt_range_between(range.most, range.most);
    *s->is_guess = true;
    return nt_range_between(s->unbounded_size, s->unbounded_size);
}

/* The product of the sizes from axis `first` up to `end`. */
static double span(const sizer *s, const nt_ir_value *value, int first, int end)
{
    double count = 1;
    for (int axis = first > 0 ? first : 0; axis < end && axis < value->type.rank; axis++) {
        nt_dim dim = value->type.dims[axis];
        int64_t size = nt_dim_most(dim);
        if (size == INT64_MAX)
            size = nt_dim_range_if(dim, at_its_bound, s).most;
        if (size < 1 && !nt_dim_is_constant(dim) && *s->is_guess)
            size = 1; /* as when a window is wider than the guess */
        count *= size > 0 ? (double)size : 0;
        count = count < most_elements ? count : most_elements;
    }
    return count;
}

static double elements(const sizer *s, const nt_ir_value *value)
{
    if (!value)
        return 0;
    if (nt_type_is_known(&value->type))
        return span(s, value, 0, value->type.rank);
    *s->is_guess = true;
    return 0;
}

/* The elements for each index of the first axis. */
static double row_elements(const sizer *s, const nt_ir_value *value)
{
    return span(s, value, 1, value->type.rank);
}

static double size_from_end(const sizer *s, const nt_ir_value *value, int place)
{
    return span(s, value, value->type.rank - place, value->type.rank - place + 1);
}

static double element_bytes(const nt_ir_value *value)
{
    return (double)nt_dtype_describe(value->type.dtype).bits / 8;
}

static double bytes(const sizer *s, const nt_ir_value *value)
{
    return value ? elements(s, value) * element_bytes(value) : 0;
}

double nt_value_bytes(const nt_ir_value *value, int64_t unbounded_size, bool *is_guess)
{
    bool has_guessed = false;
    double size = bytes(&(sizer){ unbounded_size, &has_guessed }, value);
    *is_guess = *is_guess || has_guessed;
    return size;
}

/* The FLOPs of a node. A bias is free: the multiply-adds start from it. */

typedef enum formula {
    BY_OUTPUT,
    BY_INPUT,
    VIEW,
    CONV,
    QUANTIZED_CONV,
    CONV_TRANSPOSE,
    MATMUL,
    GEMM,
    ATTENTION,
    RECURRENT,
    POOL,
    LOOKUP
} formula;

static const struct {
    const nt_op *op;
    formula formula;
} formulas[] = {
    { &nt_op_reshape, VIEW },
    { &nt_op_flatten, VIEW },
    { &nt_op_squeeze, VIEW },
    { &nt_op_unsqueeze, VIEW },
    { &nt_op_identity, VIEW },
    { &nt_op_container_identity, VIEW },
    { &nt_op_bit_cast, VIEW },
    { &nt_op_shape, VIEW },
    { &nt_op_size, VIEW },
    { &nt_op_conv, CONV },
    { &nt_op_conv_integer, CONV },
    { &nt_op_deform_conv, CONV },
    { &nt_op_qlinear_conv, QUANTIZED_CONV },
    { &nt_op_conv_transpose, CONV_TRANSPOSE },
    { &nt_op_matmul, MATMUL },
    { &nt_op_matmul_integer, MATMUL },
    { &nt_op_qlinear_matmul, MATMUL },
    { &nt_op_gemm, GEMM },
    { &nt_op_attention, ATTENTION },
    { &nt_op_rnn, RECURRENT },
    { &nt_op_gru, RECURRENT },
    { &nt_op_lstm, RECURRENT },
    { &nt_op_max_pool, POOL },
    { &nt_op_average_pool, POOL },
    { &nt_op_lp_pool, POOL },
    { &nt_op_sparse_lengths_sum, LOOKUP },
    { &nt_op_sparse_lengths_sum_rowwise, LOOKUP },
    { &nt_op_global_average_pool, BY_INPUT },
    { &nt_op_global_max_pool, BY_INPUT },
    { &nt_op_global_lp_pool, BY_INPUT },
    { &nt_op_reduce_max, BY_INPUT },
    { &nt_op_reduce_mean, BY_INPUT },
    { &nt_op_reduce_min, BY_INPUT },
    { &nt_op_reduce_prod, BY_INPUT },
    { &nt_op_reduce_sum, BY_INPUT },
    { &nt_op_arg_max, BY_INPUT },
    { &nt_op_arg_min, BY_INPUT },
    { &nt_op_top_k, BY_INPUT },
};

static formula formula_of(const nt_ir_node *node)
{
    for (size_t i = 0; i < NT_COUNT_OF(formulas); i++) {
        if (formulas[i].op == node->op)
            return formulas[i].formula;
    }
    return BY_OUTPUT;
}

static double output_elements(const sizer *s, const nt_ir_node *node)
{
    double count = 0;
    for (size_t i = 0; i < node->n_outputs; i++)
        count += elements(s, node->outputs[i]);
    return count;
}

/* Each element of the queries meets each key, and each element of the result each value. */
static double attention_flops(const sizer *s, const nt_ir_node *node)
{
    enum {
        PAST_KEY = 4
    };
    double length = size_from_end(s, node->inputs[1], 2);
    if (node->n_inputs > PAST_KEY && node->inputs[PAST_KEY])
        length += size_from_end(s, node->inputs[PAST_KEY], 2);
    return 2 * length * (elements(s, node->inputs[0]) + elements(s, node->outputs[0]));
}

static double window_elements(const nt_ir_node *node)
{
    const nt_attr *kernel = nt_attr_find(node->attrs, node->n_attrs, "kernel_shape");
    double count = 1;
    for (size_t i = 0; kernel && i < kernel->count && count < most_elements; i++)
        count *= (double)kernel->ints[i];
    return count;
}

/* An add for each element that is looked up; a multiply-add if it has a weight or a scale. */
static double lookup_flops(const sizer *s, const nt_ir_node *node)
{
    bool multiplies = node->n_inputs > 3 || node->op == &nt_op_sparse_lengths_sum_rowwise;
    return (multiplies ? 2 : 1) * elements(s, node->inputs[1]) * row_elements(s, node->outputs[0]);
}

static double node_flops(const sizer *s, const nt_ir_node *node, formula kind)
{
    nt_ir_value *const *in = node->inputs;
    switch (kind) {
    case VIEW:
        return 0;
    case BY_INPUT:
        return elements(s, in[0]);
    case CONV:
        return 2 * elements(s, node->outputs[0]) * row_elements(s, in[1]);
    case QUANTIZED_CONV:
        return 2 * elements(s, node->outputs[0]) * row_elements(s, in[3]);
    case CONV_TRANSPOSE:
        return 2 * elements(s, in[0]) * row_elements(s, in[1]);
    case MATMUL:
        return 2 * elements(s, node->outputs[0]) * size_from_end(s, in[0], 1);
    case GEMM:
        return 2 * elements(s, in[0]) * row_elements(s, node->outputs[0]);
    case ATTENTION:
        return attention_flops(s, node);
    case RECURRENT:
        return 2 * span(s, in[0], 0, 2) * (elements(s, in[1]) + elements(s, in[2]));
    case POOL:
        return elements(s, node->outputs[0]) * window_elements(node);
    case LOOKUP:
        return lookup_flops(s, node);
    case BY_OUTPUT:
        break;
    }
    return output_elements(s, node);
}

double nt_node_flops(const nt_ir_node *node)
{
    if (!node->op || (node->op->flags & NT_OP_MOVES_DATA))
        return 0;
    return node_flops(&(sizer){ 1, &(bool){ false } }, node, formula_of(node));
}

/* Ops */

/* The elements of its first input that a node reads, if it picks only some; otherwise negative. */
static double picked_elements(const sizer *s, const nt_ir_node *node)
{
    const nt_op *op = node->op;
    if (op == &nt_op_sparse_lengths_sum || op == &nt_op_sparse_lengths_sum_rowwise)
        return elements(s, node->inputs[1]) * row_elements(s, node->inputs[0]);
    bool picks =
        op == &nt_op_gather || op == &nt_op_gather_elements || op == &nt_op_gather_nd || op == &nt_op_slice;
    return picks ? elements(s, node->outputs[0]) : -1;
}

static double bytes_read(const sizer *s, const nt_lowered *lowered, const nt_lowered_op *op,
                         const nt_ir_value *value)
{
    for (size_t i = op->first_node; i < op->end_node; i++) {
        const nt_ir_node *node = lowered->graph->nodes.items[i];
        double picked = node->n_inputs > 0 && node->inputs[0] == value ? picked_elements(s, node) : -1;
        if (picked >= 0)
            return picked * element_bytes(value);
    }
    return bytes(s, value);
}

/* Sets work->flops, and returns whether the op is more than a view. Rearranging counts only if the op does
 * nothing else, so that a layer's figure is the same in every layout. */
static bool count_flops(const sizer *s, const nt_lowered *lowered, const nt_lowered_op *op, nt_work *work)
{
    bool computes = false;
    bool moves = false;
    double moved = 0;
    for (size_t i = op->first_node; i < op->end_node; i++) {
        const nt_ir_node *node = lowered->graph->nodes.items[i];
        formula kind = formula_of(node);
        if (node->is_folded || kind == VIEW)
            continue;
        if (node->op && (node->op->flags & NT_OP_MOVES_DATA)) {
            moves = true;
            moved += output_elements(s, node);
        } else {
            computes = true;
            work->flops += node_flops(s, node, kind);
        }
    }
    if (!computes)
        work->flops = moved;
    return computes || moves;
}

/* An If does its larger branch, and holds the weights of both. */
static nt_work work_of_bodies(const nt_control *control, int64_t unbounded_size)
{
    nt_work sum = { .is_guess = control->kind != NT_CONTROL_IF };
    nt_work largest = { 0 };
    for (size_t i = 0; i < NT_MAX_BODIES; i++) {
        const nt_lowered *body = control->bodies[i].lowered;
        nt_work work = { 0 };
        for (size_t k = 0; body && k < body->flow.n_vertices; k++)
            nt_work_add(&work, nt_work_assuming(body, &body->ops[k], unbounded_size));
        nt_work_add(&sum, work);
        if (work.flops >= largest.flops)
            largest = work;
    }
    largest.weight_bytes = sum.weight_bytes;
    largest.is_guess = sum.is_guess;
    return control->kind == NT_CONTROL_IF ? largest : sum;
}

nt_work nt_work_assuming(const nt_lowered *lowered, const nt_lowered_op *op, int64_t unbounded_size)
{
    if (op->state == NT_OP_FOLDED)
        return (nt_work){ 0 };
    if (op->control)
        return work_of_bodies(op->control, unbounded_size);

    nt_work work = { .is_guess = op->state == NT_OP_DEFERRED };
    const sizer s = { .unbounded_size = unbounded_size, .is_guess = &work.is_guess };
    bool touches_data = count_flops(&s, lowered, op, &work) || op->state == NT_OP_DEFERRED;
    for (size_t i = 0; i < op->vertex->n_reads; i++) {
        const nt_ir_value *value = nt_edge_value(lowered, op->vertex->reads[i]);
        if (value && value->is_constant)
            work.weight_bytes += bytes(&s, value);
        if (value && touches_data)
            work.bytes_read += bytes_read(&s, lowered, op, value);
    }
    for (size_t i = 0; touches_data && i < op->vertex->op->n_outputs; i++)
        work.bytes_written += bytes(&s, nt_edge_value(lowered, op->vertex->writes[i]));
    return work;
}

nt_work nt_work_of_op(const nt_lowered *lowered, const nt_lowered_op *op)
{
    return nt_work_assuming(lowered, op, 1);
}

void nt_work_add(nt_work *sum, nt_work part)
{
    sum->flops += part.flops;
    sum->bytes_read += part.bytes_read;
    sum->bytes_written += part.bytes_written;
    sum->weight_bytes += part.weight_bytes;
    sum->is_guess = sum->is_guess || part.is_guess;
}
