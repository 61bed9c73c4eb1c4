/* Units that give each level of their result from one or two others: Add, Relu, Clip and Concat. */
#include "backends/cpu/plan/match.h"
#include "backends/cpu/plan/quantized.h"
#include "backends/cpu/steps/steps.h"
#include "backends/cpu/steps/walk.h"

enum {
    CHUNK = 4096 /* threads share the elements out in these */
};

typedef struct unit {
    const nt_cpu_pair *pairs; /* of the inputs */
    nt_cpu_quantizer quantizer;
} unit;

static nt_cpu_levels levels_at(const nt_cpu_job *job, size_t input, size_t offset)
{
    const unit *u = job->step->compiled;
    return (nt_cpu_levels){ (const uint8_t *)nt_cpu_input(job, input) + offset, u->pairs[input] };
}

static nt_status prepare_map(const nt_cpu_sizing *sizing)
{
    size_t count = (size_t)nt_cpu_sized_output(sizing)->count;
    sizing->plan->in_place = (1U << sizing->step->n_inputs) - 1;
    return nt_cpu_keep_prepared(sizing, &count, sizeof count);
}

static void map_levels(const nt_cpu_job *job, nt_cpu_range range)
{
    const unit *u = job->step->compiled;
    size_t first = range.begin * CHUNK;
    size_t count = nt_cpu_min(range.end * CHUNK, *(const size_t *)job->plan->prepared) - first;
    nt_cpu_levels a = levels_at(job, 0, first);
    nt_cpu_levels b = levels_at(job, job->step->n_inputs - 1, first);
    uint8_t *out = (uint8_t *)nt_cpu_output(job) + first;
    if (job->step->n_inputs == 1)
        job->program->int8->requantize(&a, &u->quantizer, out, count);
    else
        job->program->int8->add(&a, &b, &u->quantizer, out, count);
}

static nt_status run_map(const nt_cpu_job *job)
{
    nt_cpu_parallel(job, nt_cpu_divide_up(*(const size_t *)job->plan->prepared, CHUNK), CHUNK, map_levels);
    return NT_OK;
}

static const nt_cpu_op add = { .name = "int8_add", .prepare = prepare_map, .run = run_map };
static const nt_cpu_op requantize = { .name = "requantize", .prepare = prepare_map, .run = run_map };

/* The lengths of a row of each input, and then of the output's, which is those end to end. */
static nt_status prepare_concat(const nt_cpu_sizing *sizing)
{
    const nt_cpu_step *step = sizing->step;
    const nt_value *out = nt_cpu_sized_output(sizing);
    size_t *lengths = nt_cpu_arena_array(sizing->arena, step->n_inputs + 1, sizeof *lengths);
    if (!lengths)
        return NT_ERR_MEMORY;
    int64_t axis = nt_cpu_int_attr(step->node, "axis", 0);
    size_t inner = 1;
    for (int position = out->rank - 1; nt_cpu_axis_at(step->outputs[0].layout, position) != axis; position--)
        inner *= (size_t)out->dims[nt_cpu_axis_at(step->outputs[0].layout, position)];
    for (size_t i = 0; i < step->n_inputs; i++)
        lengths[i] = (size_t)nt_cpu_sized_input(sizing, i)->dims[axis] * inner;
    lengths[step->n_inputs] = (size_t)out->dims[axis] * inner;
    sizing->plan->prepared = lengths;
    return NT_OK;
}

static void join_levels(const nt_cpu_job *job, nt_cpu_range range)
{
    const unit *u = job->step->compiled;
    const size_t *lengths = job->plan->prepared;
    size_t pitch = lengths[job->step->n_inputs];
    uint8_t *out = nt_cpu_output(job);
    for (size_t i = 0; i < job->step->n_inputs; out += lengths[i++]) {
        nt_cpu_levels in = levels_at(job, i, range.begin * lengths[i]);
        bool is_copy = nt_cpu_keeps_levels(in.pair, &u->quantizer);
        for (size_t row = range.begin; row < range.end; row++, in.data += lengths[i]) {
            if (is_copy)
                memcpy(out + row * pitch, in.data, lengths[i]);
            else
                job->program->int8->requantize(&in, &u->quantizer, out + row * pitch, lengths[i]);
        }
    }
}

static nt_status run_concat(const nt_cpu_job *job)
{
    size_t pitch = ((const size_t *)job->plan->prepared)[job->step->n_inputs];
    size_t count = (size_t)job->call->graph->values[job->step->outputs[0].value->index]->count;
    nt_cpu_parallel(job, count / pitch, pitch, join_levels);
    return NT_OK;
}

static const nt_cpu_op concat = { .name = "int8_concat", .prepare = prepare_concat, .run = run_concat };

static nt_status add_unit(nt_cpu_compiler *compiler, nt_cpu_step_draft draft, const nt_cpu_pair *pairs,
                          const nt_cpu_unit_end *end)
{
    unit u = { nt_cpu_arena_copy(&compiler->program->arena, pairs, draft.n_inputs * sizeof *pairs),
               end->quantizer };
    if (!u.pairs)
        return NT_ERR_MEMORY;
    nt_cpu_use_int8_kernels(compiler);
    nt_cpu_claim(compiler, end->nodes, end->n_nodes);
    draft.rule = NT_CPU_FOLLOWS_INPUTS;
    draft.result = end->levels;
    draft.compiled = &u;
    draft.compiled_size = sizeof u;
    return nt_cpu_add_step(compiler, &draft);
}

/* For a node whose inputs are all dequantized. */
static nt_status select_unit(nt_cpu_compiler *compiler, const nt_node *node, const nt_cpu_op *op)
{
    nt_cpu_unit_end end;
    NT_CPU_TRY(nt_cpu_match_unit_end(compiler, node->outputs[0], &end));
    if (!end.levels)
        return NT_OK;
    const nt_value **levels =
        nt_cpu_arena_array(&compiler->temporary, node->n_inputs, sizeof(const nt_value *));
    nt_cpu_pair *pairs = nt_cpu_arena_array(&compiler->temporary, node->n_inputs, sizeof *pairs);
    if (!levels || !pairs)
        return NT_ERR_MEMORY;
    for (size_t i = 0; i < node->n_inputs; i++) {
        nt_cpu_quantized input;
        NT_CPU_TRY(nt_cpu_match_dequantized(compiler, node->inputs[i], &input));
        if (!input.levels)
            return NT_OK;
        levels[i] = input.levels;
        pairs[i] = input.pair;
    }
    for (size_t i = 0; i < node->n_inputs; i++)
        nt_cpu_bypass_dequantizer(compiler, node->inputs[i]);
    nt_cpu_step_draft draft = { .op = op, .node = node, .inputs = levels, .n_inputs = node->n_inputs };
    return add_unit(compiler, draft, pairs, &end);
}

nt_status nt_cpu_select_int8_add(nt_cpu_compiler *compiler, const nt_node *node)
{
    bool suits = node->n_inputs == 2 && nt_cpu_same_shape(node->inputs[0], node->inputs[1]);
    return suits ? select_unit(compiler, node, &add) : NT_OK;
}

nt_status nt_cpu_select_int8_concat(nt_cpu_compiler *compiler, const nt_node *node)
{
    return select_unit(compiler, node, &concat);
}

/* At a DequantizeLinear that the end of a unit follows at once. */
nt_status nt_cpu_select_requantize(nt_cpu_compiler *compiler, const nt_node *node)
{
    nt_cpu_quantized input;
    nt_cpu_unit_end end;
    NT_CPU_TRY(nt_cpu_match_dequantized(compiler, node->outputs[0], &input));
    NT_CPU_TRY(nt_cpu_match_unit_end(compiler, node->outputs[0], &end));
    nt_cpu_step_draft draft = { .op = &requantize, .node = node, .inputs = node->inputs, .n_inputs = 1 };
    return input.levels && end.levels ? add_unit(compiler, draft, &input.pair, &end) : NT_OK;
}

nt_status nt_cpu_select_level_clip(nt_cpu_compiler *compiler, const nt_node *node)
{
    if (!nt_cpu_is_bytes(node->inputs[0]))
        return NT_OK;
    nt_cpu_pair as_they_are = { .scale = 1, .is_signed = node->inputs[0]->dtype == NT_INT8 };
    nt_cpu_unit_end end = { .levels = node->inputs[0], .quantizer = nt_cpu_quantizer_of(as_they_are) };
    NT_CPU_TRY(nt_cpu_match_level_clip(compiler, node, &end));
    nt_cpu_step_draft draft = { .op = &requantize, .node = node, .inputs = node->inputs, .n_inputs = 1 };
    return end.n_nodes > 0 ? add_unit(compiler, draft, &as_they_are, &end) : NT_OK;
}
