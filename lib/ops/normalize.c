/* Softmax and the normalizations. */
#include <math.h>

#include "ops/broadcast.h"
#include "ops/walk.h"

/* Softmax and LogSoftmax */

static nt_status softmax(const nt_kernel_call *call, bool takes_log)
{
    const nt_view *x = call->inputs[0];
    if (x->count == 0)
        return NT_OK;
    int axis = (int)nt_kernel_attr(call, "axis")->i;
    size_t size = (size_t)x->dims[axis];
    size_t inner = nt_view_span(x, axis + 1, x->rank);
    for (size_t line = 0; line < x->count / size; line++) {
        size_t first = nt_line_start(line, size, inner);
        size_t end = first + size * inner;
        double peak = -INFINITY;
        for (size_t i = first; i < end; i += inner)
            peak = fmax(peak, nt_view_number(x, i));
        double total = 0;
        for (size_t i = first; i < end; i += inner)
            total += exp(nt_view_number(x, i) - peak);
        for (size_t i = first; i < end; i += inner) {
            double shifted = nt_view_number(x, i) - peak;
            nt_view_set_number(call->outputs[0], i, takes_log ? shifted - log(total) : exp(shifted) / total);
        }
    }
    return NT_OK;
}

static nt_status run_softmax(const nt_kernel_call *call)
{
    return softmax(call, false);
}

static nt_status run_log_softmax(const nt_kernel_call *call)
{
    return softmax(call, true);
}

#define ALONG_AN_AXIS                                                                                        \
    .inputs = { 1, 1 }, .outputs = { 1, 1 }, .dtypes = NT_FLOATS,                                            \
    .attrs = NT_RULES(NT_RULE_INT("axis", -1, NT_USE_AXIS)), .infer = nt_infer_same

const nt_op nt_op_softmax = { .name = "Softmax", ALONG_AN_AXIS, .reference = run_softmax };
const nt_op nt_op_log_softmax = { .name = "LogSoftmax", ALONG_AN_AXIS, .reference = run_log_softmax };

/* LayerNormalization */

static nt_status infer_layer_normalization(nt_ir_graph *graph, nt_ir_node *node)
{
    const nt_attr *stash_type = nt_rule_attr(node, "stash_type");
    if (stash_type->i != NT_FLOAT32)
        return nt_refuse_attr(stash_type);
    const nt_type *x = nt_input_type(node, 0);
    NT_TRY(nt_expect_broadcast_to(node, 1, x));
    NT_TRY(nt_expect_broadcast_to(node, 2, x));

    nt_shape statistics;
    nt_shape_of(x, &statistics);
    for (int axis = (int)nt_rule_attr(node, "axis")->i; axis < x->rank; axis++)
        statistics.dims[axis] = nt_dim_of(1);
    NT_TRY(nt_set_output(node, 1, NT_FLOAT32, &statistics));
    NT_TRY(nt_set_output(node, 2, NT_FLOAT32, &statistics));
    return nt_infer_same(graph, node);
}

typedef struct moments {
    double mean;
    double inverse_deviation;
} moments;

/* Also writes them to the outputs that want them. */
static moments measure_row(const nt_kernel_call *call, size_t row, size_t width)
{
    const nt_view *x = call->inputs[0];
    double sum = 0;
    for (size_t i = 0; i < width; i++)
        sum += nt_view_number(x, row * width + i);
    double mean = sum / (double)width;
    double squares = 0;
    for (size_t i = 0; i < width; i++) {
        double deviation = nt_view_number(x, row * width + i) - mean;
        squares += deviation * deviation;
    }
    moments m = { mean, 1 / sqrt(squares / (double)width + nt_kernel_attr(call, "epsilon")->f) };
    if (nt_kernel_output(call, 1))
        nt_view_set_number(call->outputs[1], row, m.mean);
    if (nt_kernel_output(call, 2))
        nt_view_set_number(call->outputs[2], row, m.inverse_deviation);
    return m;
}

static nt_status run_layer_normalization(const nt_kernel_call *call)
{
    const nt_view *x = call->inputs[0];
    const nt_view *bias = nt_kernel_input(call, 2);
    int axis = (int)nt_kernel_attr(call, "axis")->i;
    size_t width = nt_view_span(x, axis, x->rank);
    if (width == 0) {
        size_t rows = call->n_outputs > 1 ? nt_view_span(x, 0, axis) : 0;
        for (size_t row = 0; row < rows; row++)
            measure_row(call, row, 0);
        return NT_OK;
    }

    moments m = { 0 };
    nt_walk walk;
    for (nt_walk_views(&walk, x, call->inputs, bias ? 3 : 2); walk.length > 0; nt_walk_next(&walk)) {
        for (size_t i = 0; i < walk.length; i++) {
            size_t at = nt_walk_at(&walk, 0, i);
            if (at % width == 0)
                m = measure_row(call, at / width, width);
            double y = (nt_view_number(x, at) - m.mean) * m.inverse_deviation;
            y *= nt_view_number(call->inputs[1], nt_walk_at(&walk, 1, i));
            nt_view_set_number(call->outputs[0], at,
                               bias ? y + nt_view_number(bias, nt_walk_at(&walk, 2, i)) : y);
        }
    }
    return NT_OK;
}

const nt_op nt_op_layer_normalization = {
    .name = "LayerNormalization",
    .inputs = { 2, 3 },
    .outputs = { 1, 3 },
    .dtypes = NT_FLOATS,
    .attrs = NT_RULES(NT_RULE_INT("axis", -1, NT_USE_AXIS), NT_RULE_FLOAT("epsilon", 1e-5F),
                      NT_RULE_INT("stash_type", NT_FLOAT32, NT_USE_DEFAULT)),
    .infer = infer_layer_normalization,
    .reference = run_layer_normalization,
};

/* BatchNormalization, for inference, where `momentum` has no effect */

enum {
    SCALE = 1,
    BIAS,
    MEAN,
    VARIANCE
};

static nt_status infer_batch_normalization(nt_ir_graph *graph, nt_ir_node *node)
{
    const nt_attr *training_mode = nt_rule_attr(node, "training_mode");
    if (training_mode->i)
        return nt_refuse_attr(training_mode);
    if (node->n_outputs > 1)
        return nt_fail(NT_ERR_UNSUPPORTED, "the running mean and variance are only made in training");
    const nt_type *x = nt_input_type(node, 0);
    if (x->rank < 2)
        return nt_fail(NT_ERR_UNSUPPORTED, "an input of rank %d, with no channel axis, is not supported",
                       x->rank);
    for (size_t i = SCALE; i <= VARIANCE; i++)
        NT_TRY(nt_expect_vector(node, i, x->dims[1]));
    return nt_infer_same(graph, node);
}

static nt_status run_batch_normalization(const nt_kernel_call *call)
{
    const nt_view *x = call->inputs[0];
    double epsilon = nt_kernel_attr(call, "epsilon")->f;
    size_t plane = nt_view_span(x, 2, x->rank);
    for (size_t first = 0; first < x->count; first += plane) {
        size_t channel = first / plane % (size_t)x->dims[1];
        double mean = nt_view_number(call->inputs[MEAN], channel);
        double deviation = sqrt(nt_view_number(call->inputs[VARIANCE], channel) + epsilon);
        double scale = nt_view_number(call->inputs[SCALE], channel);
        double bias = nt_view_number(call->inputs[BIAS], channel);
        for (size_t i = first; i < first + plane; i++)
            nt_view_set_number(call->outputs[0], i, (nt_view_number(x, i) - mean) / deviation * scale + bias);
    }
    return NT_OK;
}

const nt_op nt_op_batch_normalization = {
    .name = "BatchNormalization",
    .inputs = { 5, 5 },
    .outputs = { 1, 3 },
    .dtypes = NT_FLOATS,
    .operand_dtypes = { [SCALE] = NT_FLOATS, [BIAS] = NT_FLOATS, [MEAN] = NT_FLOATS, [VARIANCE] = NT_FLOATS },
    .attrs = NT_RULES(NT_RULE_FLOAT("epsilon", 1e-5F), NT_RULE_FLOAT("momentum", 0.9F),
                      NT_RULE_SWITCH("training_mode", 0)),
    .infer = infer_batch_normalization,
    .reference = run_batch_normalization,
};

/* LRN */

static nt_status infer_lrn(nt_ir_graph *graph, nt_ir_node *node)
{
    int64_t size = nt_rule_attr(node, "size")->i;
    if (size < 1)
        return nt_fail(NT_ERR_GRAPH, "size is %" PRId64 ", but must be at least 1", size);
    NT_TRY(nt_expect_rank(node, 0, 2, NT_MAX_RANK));
    return nt_infer_same(graph, node);
}

static nt_status run_lrn(const nt_kernel_call *call)
{
    const nt_view *x = call->inputs[0];
    size_t size = (size_t)nt_kernel_attr(call, "size")->i;
    double alpha = nt_kernel_attr(call, "alpha")->f;
    double beta = nt_kernel_attr(call, "beta")->f;
    double bias = nt_kernel_attr(call, "bias")->f;
    size_t channels = (size_t)x->dims[1];
    size_t plane = nt_view_span(x, 2, x->rank);
    size_t reach_back = (size - 1) / 2;
    for (size_t i = 0; i < x->count; i++) {
        size_t channel = i / plane % channels;
        size_t in_first_channel = i - channel * plane;
        double squares = 0;
        for (size_t c = channel > reach_back ? channel - reach_back : 0;
             c < channels && c <= channel + size / 2; c++) {
            double neighbour = nt_view_number(x, in_first_channel + c * plane);
            squares += neighbour * neighbour;
        }
        nt_view_set_number(call->outputs[0], i,
                           nt_view_number(x, i) / pow(bias + alpha / (double)size * squares, beta));
    }
    return NT_OK;
}

const nt_op nt_op_lrn = {
    .name = "LRN",
    .inputs = { 1, 1 },
    .outputs = { 1, 1 },
    .dtypes = NT_FLOATS,
    .attrs = NT_RULES(NT_RULE("size", NT_ATTR_INT, NT_USE_REQUIRED), NT_RULE_FLOAT("alpha", 1e-4F),
                      NT_RULE_FLOAT("beta", 0.75F), NT_RULE_FLOAT("bias", 1)),
    .infer = infer_lrn,
    .reference = run_lrn,
};
