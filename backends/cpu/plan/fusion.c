#include "backends/cpu/plan/fusion.h"

#include <float.h>

#include "backends/cpu/plan/activations.h"
#include "backends/cpu/plan/match.h"
#include "backends/cpu/plan/weights.h"
#include "backends/cpu/steps/steps.h"

enum {
    MOST_PARAMETERS = 4 /* BatchNormalization's scale, bias, mean and variance */
};

typedef enum affine_kind {
    NOT_AFFINE,
    NORMALIZE,
    MULTIPLY,
    DIVIDE,
    ADD,
    SUBTRACT
} affine_kind;

/* A node that scales and shifts each channel. */
typedef struct affine_node {
    affine_kind kind;
    float epsilon;
    size_t n_parameters;
    const nt_value *parameters[MOST_PARAMETERS];
    nt_cpu_open_weight open[MOST_PARAMETERS];
} affine_node;

typedef struct line {
    double scale;
    double shift;
} line;

static void take(nt_cpu_compiler *compiler, nt_cpu_tail *tail, const nt_node *node)
{
    nt_cpu_claim(compiler, &node, 1);
    tail->result = node->outputs[0];
}

bool nt_cpu_is_per_channel(const nt_cpu_tail *tail, const nt_value *constant)
{
    int missing_axes = tail->result->rank - constant->rank;
    if (!nt_cpu_is_any_weight(constant) || missing_axes < 0)
        return false;
    int axis = tail->axis - missing_axes;
    return constant->count == 1 || (axis >= 0 && constant->dims[axis] == constant->count &&
                                    (size_t)constant->count == tail->channels);
}

static affine_node match_normalization(const nt_cpu_tail *tail, const nt_node *node)
{
    affine_node match = { .kind = NORMALIZE,
                          .epsilon = nt_cpu_float_attr(node, "epsilon", 0),
                          .n_parameters = MOST_PARAMETERS };
    if (tail->axis != 1 || nt_cpu_int_attr(node, "training_mode", 0) != 0)
        match.kind = NOT_AFFINE;
    for (size_t i = 0; i < MOST_PARAMETERS; i++) {
        match.parameters[i] = node->inputs[i + 1];
        if (!nt_cpu_is_weight(match.parameters[i]) || (size_t)match.parameters[i]->count != tail->channels)
            match.kind = NOT_AFFINE;
    }
    return match;
}

static affine_kind arithmetic_kind(const nt_node *node, bool constant_is_second)
{
    if (nt_node_is(node, "Mul"))
        return MULTIPLY;
    if (nt_node_is(node, "Add") || nt_node_is(node, "Sum"))
        return ADD;
    if (nt_node_is(node, "Div") && constant_is_second)
        return DIVIDE;
    return nt_node_is(node, "Sub") && constant_is_second ? SUBTRACT : NOT_AFFINE;
}

static affine_node match_affine(const nt_cpu_compiler *compiler, const nt_cpu_tail *tail, const nt_node *node)
{
    affine_node match = { .kind = NOT_AFFINE };
    if (!nt_cpu_is_float_node(node) || !nt_cpu_has_one_result(compiler, node))
        return match;
    if (nt_node_is(node, "BatchNormalization"))
        return match_normalization(tail, node);
    if (node->n_inputs != 2)
        return match;
    const nt_value *constant = nt_cpu_other_input(node, tail->result);
    if (constant && nt_cpu_is_per_channel(tail, constant)) {
        match.kind = arithmetic_kind(node, constant == node->inputs[1]);
        match.parameters[match.n_parameters++] = constant;
    }
    return match;
}

static line line_of(const affine_node *node, size_t channel)
{
    double first = node->open[0].data[node->parameters[0]->count == 1 ? 0 : channel];
    switch (node->kind) {
    case NORMALIZE: {
        double scale = first / sqrt((double)node->open[3].data[channel] + node->epsilon);
        return (line){ scale, node->open[1].data[channel] - node->open[2].data[channel] * scale };
    }
    case MULTIPLY:
        return (line){ first, 0 };
    case DIVIDE:
        return (line){ 1 / first, 0 };
    default:
        return (line){ 1, node->kind == ADD ? first : -first };
    }
}

/* The tail so far, and then the node. */
static line composed(const nt_cpu_tail *tail, const affine_node *node, size_t channel)
{
    line next = line_of(node, channel);
    double scale = tail->scale ? tail->scale[channel] : 1;
    double shift = tail->shift ? tail->shift[channel] : 0;
    return (line){ scale * next.scale, shift * next.scale + next.shift };
}

/* Folding an infinity into weights would turn results into NaNs. */
static bool stays_finite(const nt_cpu_tail *tail, const affine_node *node)
{
    for (size_t c = 0; c < tail->channels; c++) {
        line result = composed(tail, node, c);
        if (!(fabs(result.scale) <= FLT_MAX && fabs(result.shift) <= FLT_MAX))
            return false;
    }
    return true;
}

static nt_status make_array(nt_cpu_compiler *compiler, float **array, size_t count, float value)
{
    if (*array)
        return NT_OK;
    *array = nt_cpu_arena_floats(&compiler->program->arena, count);
    if (!*array)
        return NT_ERR_MEMORY;
    for (size_t i = 0; i < count; i++)
        (*array)[i] = value;
    return NT_OK;
}

static nt_status compose(nt_cpu_compiler *compiler, nt_cpu_tail *tail, const affine_node *node)
{
    if (node->kind != ADD && node->kind != SUBTRACT)
        NT_CPU_TRY(make_array(compiler, &tail->scale, tail->channels, 1));
    NT_CPU_TRY(make_array(compiler, &tail->shift, tail->channels, 0));
    for (size_t c = 0; c < tail->channels; c++) {
        line result = composed(tail, node, c);
        if (tail->scale)
            tail->scale[c] = (float)result.scale;
        tail->shift[c] = (float)result.shift;
    }
    return NT_OK;
}

nt_status nt_cpu_tail_start(nt_cpu_compiler *compiler, nt_cpu_tail *tail, float factor, const nt_value *bias,
                            float bias_factor)
{
    if (factor != 1)
        NT_CPU_TRY(make_array(compiler, &tail->scale, tail->channels, factor));
    if (!bias)
        return NT_OK;
    nt_cpu_open_weight open;
    NT_CPU_TRY(make_array(compiler, &tail->shift, tail->channels, 0));
    NT_CPU_TRY(nt_cpu_weight_open(compiler, bias, &open));
    for (size_t c = 0; c < tail->channels; c++)
        tail->shift[c] = open.data[bias->count == 1 ? 0 : c] * bias_factor;
    nt_cpu_weight_close(compiler, &open);
    nt_cpu_weight_absorbed(compiler, bias);
    return NT_OK;
}

nt_status nt_cpu_fuse_affine_node(nt_cpu_compiler *compiler, nt_cpu_tail *tail, const nt_node *node)
{
    affine_node match = match_affine(compiler, tail, node);
    if (match.kind == NOT_AFFINE)
        return NT_OK;
    for (size_t i = 0; i < match.n_parameters; i++)
        NT_CPU_TRY(nt_cpu_weight_open(compiler, match.parameters[i], &match.open[i]));
    nt_status status = NT_OK;
    if (stays_finite(tail, &match)) {
        status = compose(compiler, tail, &match);
        take(compiler, tail, node);
        nt_cpu_weight_absorbed(compiler, match.parameters[0]); /* no other can be dequantized */
    }
    for (size_t i = 0; i < match.n_parameters; i++)
        nt_cpu_weight_close(compiler, &match.open[i]);
    return status;
}

nt_status nt_cpu_fuse_affine(nt_cpu_compiler *compiler, nt_cpu_tail *tail)
{
    for (const nt_value *tried_at = NULL; tail->result != tried_at;) {
        tried_at = tail->result;
        const nt_node *node = nt_cpu_only_reader(compiler, tail->result);
        if (node)
            NT_CPU_TRY(nt_cpu_fuse_affine_node(compiler, tail, node));
    }
    return NT_OK;
}

static void fuse_residual(nt_cpu_compiler *compiler, nt_cpu_tail *tail)
{
    const nt_node *node = nt_cpu_only_reader(compiler, tail->result);
    if (!node || node->n_inputs != 2 || arithmetic_kind(node, false) != ADD)
        return;
    const nt_value *other = nt_cpu_other_input(node, tail->result);
    if (nt_cpu_same_shape(other, tail->result)) {
        tail->residual = other;
        take(compiler, tail, node);
    }
}

nt_status nt_cpu_fuse_clamp(nt_cpu_compiler *compiler, nt_cpu_tail *tail)
{
    const nt_node *node = nt_cpu_only_reader(compiler, tail->result);
    bool matches = false;
    if (node)
        NT_CPU_TRY(nt_cpu_match_clamp(compiler, node, &tail->clamp, &matches));
    if (matches)
        take(compiler, tail, node);
    return NT_OK;
}

/* A step whose channels come last writes the same bytes for any shape that keeps them there. */
static void fuse_view(nt_cpu_compiler *compiler, nt_cpu_tail *tail)
{
    const nt_node *node = nt_cpu_only_reader(compiler, tail->result);
    if (!node || !nt_cpu_is_view(node) || tail->axis != tail->result->rank - 1)
        return;
    const nt_value *shaped = node->outputs[0];
    if (shaped->rank > 0 && shaped->dims[shaped->rank - 1] == (int64_t)tail->channels) {
        take(compiler, tail, node);
        tail->axis = shaped->rank - 1;
    }
}

nt_status nt_cpu_fuse_epilogue(nt_cpu_compiler *compiler, nt_cpu_tail *tail)
{
    NT_CPU_TRY(nt_cpu_fuse_affine(compiler, tail));
    fuse_view(compiler, tail);
    NT_CPU_TRY(nt_cpu_fuse_affine(compiler, tail));
    fuse_residual(compiler, tail);
    NT_CPU_TRY(nt_cpu_fuse_clamp(compiler, tail));
    return nt_cpu_fuse_activation(compiler, tail);
}
