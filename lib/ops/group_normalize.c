/* InstanceNormalization, GroupNormalization and RMSNormalization. */
#include <math.h>

#include "ops/broadcast.h"
#include "ops/walk.h"

/* The kernels work in float64, which serves for any. */
static nt_status check_stash_type(const nt_ir_node *node)
{
    const nt_attr *type = nt_rule_attr(node, "stash_type");
    return nt_attr_is_dtype_in(type, NT_FLOATS) ? NT_OK : nt_refuse_attr(type);
}

static nt_status infer_instance_normalization(nt_ir_graph *graph, nt_ir_node *node)
{
    NT_TRY(nt_expect_rank(node, 0, 2, NT_MAX_RANK));
    NT_TRY(nt_expect_vector(node, 1, nt_input_type(node, 0)->dims[1]));
    NT_TRY(nt_expect_vector(node, 2, nt_input_type(node, 0)->dims[1]));
    return nt_infer_same(graph, node);
}

static nt_status infer_group_normalization(nt_ir_graph *graph, nt_ir_node *node)
{
    NT_TRY(check_stash_type(node));
    NT_TRY(infer_instance_normalization(graph, node));
    int64_t groups = nt_rule_attr(node, "num_groups")->i;
    nt_dim channels = nt_input_type(node, 0)->dims[1];
    if (groups < 1)
        return nt_fail(NT_ERR_GRAPH, "num_groups is %" PRId64 ", but must be at least 1", groups);
    if (nt_dim_is_constant(channels) && channels.value % groups != 0)
        return nt_fail(NT_ERR_SHAPE, "%" PRId64 " channels can't form %" PRId64 " groups", channels.value,
                       groups);
    return NT_OK;
}

static double mean_square(const nt_view *x, size_t first, size_t count, double center)
{
    double squares = 0;
    for (size_t i = first; i < first + count; i++) {
        double deviation = nt_view_number(x, i) - center;
        squares += deviation * deviation;
    }
    return squares / (double)count;
}

/* Without `num_groups`, each channel is a group. */
static nt_status run_group_normalization(const nt_kernel_call *call)
{
    const nt_view *x = call->inputs[0];
    if (x->count == 0)
        return NT_OK;
    const nt_attr *groups = nt_kernel_attr(call, "num_groups");
    double epsilon = nt_kernel_attr(call, "epsilon")->f;
    size_t channels = (size_t)x->dims[1];
    size_t plane = nt_view_span(x, 2, x->rank);
    size_t width = groups ? channels / (size_t)groups->i * plane : plane;
    for (size_t first = 0; first < x->count; first += width) {
        double sum = 0;
        for (size_t i = first; i < first + width; i++)
            sum += nt_view_number(x, i);
        double mean = sum / (double)width;
        double deviation = sqrt(mean_square(x, first, width, mean) + epsilon);
        for (size_t i = first; i < first + width; i++) {
            size_t channel = i / plane % channels;
            double y = (nt_view_number(x, i) - mean) / deviation * nt_view_number(call->inputs[1], channel);
            nt_view_set_number(call->outputs[0], i, y + nt_view_number(call->inputs[2], channel));
        }
    }
    return NT_OK;
}

#define EPSILON_RULE NT_RULE_FLOAT("epsilon", 1e-5F)
#define STASH_TYPE_RULE NT_RULE_INT("stash_type", NT_FLOAT32, NT_USE_DEFAULT)

const nt_op nt_op_instance_normalization = {
    .name = "InstanceNormalization",
    .inputs = { 3, 3 },
    .outputs = { 1, 1 },
    .dtypes = NT_FLOATS,
    .attrs = NT_RULES(EPSILON_RULE),
    .infer = infer_instance_normalization,
    .reference = run_group_normalization,
};

const nt_op nt_op_group_normalization = {
    .name = "GroupNormalization",
    .inputs = { 3, 3 },
    .outputs = { 1, 1 },
    .dtypes = NT_FLOATS,
    .attrs = NT_RULES(NT_RULE("num_groups", NT_ATTR_INT, NT_USE_REQUIRED), EPSILON_RULE, STASH_TYPE_RULE),
    .infer = infer_group_normalization,
    .reference = run_group_normalization,
};

/* The result has the scale's type. */
static nt_status infer_rms_normalization(nt_ir_graph *graph, nt_ir_node *node)
{
    (void)graph;
    NT_TRY(check_stash_type(node));
    NT_TRY(nt_expect_broadcast_to(node, 1, nt_input_type(node, 0)));
    nt_shape shape;
    nt_shape_of(nt_input_type(node, 0), &shape);
    return nt_set_output(node, 0, nt_input_type(node, 1)->dtype, &shape);
}

static nt_status run_rms_normalization(const nt_kernel_call *call)
{
    const nt_view *x = call->inputs[0];
    if (x->count == 0)
        return NT_OK;
    double epsilon = nt_kernel_attr(call, "epsilon")->f;
    size_t width = nt_view_span(x, (int)nt_kernel_attr(call, "axis")->i, x->rank);
    double root = 1;
    nt_walk walk;
    for (nt_walk_views(&walk, x, call->inputs, 2); walk.length > 0; nt_walk_next(&walk)) {
        for (size_t i = 0; i < walk.length; i++) {
            size_t at = nt_walk_at(&walk, 0, i);
            if (at % width == 0)
                root = sqrt(mean_square(x, at, width, 0) + epsilon);
            double scale = nt_view_number(call->inputs[1], nt_walk_at(&walk, 1, i));
            nt_view_set_number(call->outputs[0], at, nt_view_number(x, at) / root * scale);
        }
    }
    return NT_OK;
}

const nt_op nt_op_rms_normalization = {
    .name = "RMSNormalization",
    .inputs = { 2, 2 },
    .outputs = { 1, 1 },
    .dtypes = NT_FLOATS,
    .operand_dtypes = { [1] = NT_FLOATS },
    .attrs = NT_RULES(NT_RULE_INT("axis", -1, NT_USE_AXIS), EPSILON_RULE, STASH_TYPE_RULE),
    .infer = infer_rms_normalization,
    .reference = run_rms_normalization,
};
