/* Steps that work on one contiguous row at a time: ReduceMean, layer and RMS normalization, and LRN. */
#include "backends/cpu/plan/match.h"
#include "backends/cpu/plan/patterns.h"
#include "backends/cpu/steps/steps.h"

/* For each element. */
enum {
    MEAN_COST = 1,
    LAYER_NORM_COST = 3,
    LRN_COST = 10
};

enum {
    LARGEST_LRN_SIZE = 1024
};

typedef struct rows {
    size_t count;
    size_t length;
} rows;

typedef struct normalization {
    int axis; /* a row is this axis and all that follow */
    float epsilon;
    bool centres;
} normalization;

static nt_status run_rows(const nt_cpu_job *job, size_t element_cost, nt_cpu_range_task *task)
{
    const rows *r = job->plan->prepared;
    nt_cpu_parallel(job, r->count, r->length * element_cost, task);
    return NT_OK;
}

static nt_status prepare_rows(const nt_cpu_sizing *sizing)
{
    const normalization *n = sizing->step->compiled;
    const nt_value *in = nt_cpu_sized_input(sizing, 0);
    rows r = { nt_cpu_extent(in, 0, n->axis), nt_cpu_extent(in, n->axis, in->rank) };
    sizing->plan->in_place = in->count == nt_cpu_sized_output(sizing)->count ? 1 << 0 : 0;
    return nt_cpu_keep_prepared(sizing, &r, sizeof r);
}

static nt_status add_row_step(nt_cpu_compiler *compiler, nt_cpu_step_draft draft, normalization n)
{
    draft.rule = NT_CPU_NEEDS_PLAIN;
    draft.compiled = &n;
    draft.compiled_size = sizeof n;
    return nt_cpu_add_step(compiler, &draft);
}

static nt_cpu_step_draft draft_of(const nt_cpu_op *op, const nt_node *node, size_t n_inputs)
{
    return (nt_cpu_step_draft){ .op = op, .node = node, .inputs = node->inputs, .n_inputs = n_inputs };
}

static void average_rows(const nt_cpu_job *job, nt_cpu_range range)
{
    const rows *r = job->plan->prepared;
    const float *in = nt_cpu_input(job, 0);
    float *out = nt_cpu_output(job);
    for (size_t i = range.begin; i < range.end; i++)
        out[i] = job->kernels->mean(in + i * r->length, r->length);
}

static nt_status run_mean(const nt_cpu_job *job)
{
    return run_rows(job, MEAN_COST, average_rows);
}

static const nt_cpu_op mean = { .name = "mean", .prepare = prepare_rows, .run = run_mean };

nt_status nt_cpu_select_mean(nt_cpu_compiler *compiler, const nt_node *node)
{
    bool matches = false;
    NT_CPU_TRY(nt_cpu_match_row_mean(compiler, node, &matches));
    normalization n = { .axis = node->inputs[0]->rank - 1 };
    return matches ? add_row_step(compiler, draft_of(&mean, node, 1), n) : NT_OK;
}

static void normalize_rows(const nt_cpu_job *job, nt_cpu_range range)
{
    const normalization *n = job->step->compiled;
    const rows *r = job->plan->prepared;
    const float *in = nt_cpu_input(job, 0);
    float *out = nt_cpu_output(job);
    nt_cpu_norm norm = { n->centres, n->epsilon, nt_cpu_input(job, 1), nt_cpu_input(job, 2) };
    size_t first = range.begin * r->length;
    job->kernels->layer_norm(&norm, in + first, out + first, range.end - range.begin, r->length);
}

static nt_status run_layer_norm(const nt_cpu_job *job)
{
    return run_rows(job, LAYER_NORM_COST, normalize_rows);
}

static const nt_cpu_op layer_norm = { .name = "layer_norm", .prepare = prepare_rows, .run = run_layer_norm };

nt_status nt_cpu_select_layer_norm(nt_cpu_compiler *compiler, const nt_node *node)
{
    normalization n = { (int)nt_cpu_int_attr(node, "axis", 0), nt_cpu_float_attr(node, "epsilon", 0), true };
    bool matches = nt_cpu_is_float_node(node);
    for (size_t i = 1; i < node->n_inputs; i++)
        matches = matches && nt_cpu_is_row_of(node->inputs[i], node->inputs[0], n.axis);
    return matches ? add_row_step(compiler, draft_of(&layer_norm, node, node->n_inputs), n) : NT_OK;
}

nt_status nt_cpu_select_decomposed_layer_norm(nt_cpu_compiler *compiler, const nt_node *node)
{
    nt_cpu_layer_norm found;
    NT_CPU_TRY(nt_cpu_fuse_layer_norm(compiler, node, &found));
    if (!found.result)
        return NT_OK;
    const nt_value *inputs[] = { node->inputs[0], found.scale, found.shift };
    nt_cpu_step_draft draft = {
        .op = &layer_norm, .node = node, .inputs = inputs, .n_inputs = 3, .result = found.result
    };
    return add_row_step(compiler, draft,
                        (normalization){ found.result->rank - 1, found.epsilon, found.centres });
}

static nt_status prepare_lrn(const nt_cpu_sizing *sizing)
{
    const nt_cpu_lrn *parameters = sizing->step->compiled;
    const nt_value *out = nt_cpu_sized_output(sizing);
    rows pixels = { (size_t)(out->count / out->dims[1]), (size_t)out->dims[1] };
    sizing->plan->worker_bytes = (pixels.length + parameters->size) * sizeof(float);
    sizing->plan->in_place = 1 << 0;
    return nt_cpu_keep_prepared(sizing, &pixels, sizeof pixels);
}

static void normalize_pixels(const nt_cpu_job *job, nt_cpu_range range)
{
    const rows *r = job->plan->prepared;
    const float *in = nt_cpu_input(job, 0);
    float *work = nt_cpu_worker_work(job, range.worker);
    float *out = nt_cpu_output(job);
    for (size_t i = range.begin; i < range.end; i++)
        job->kernels->lrn(job->step->compiled, in + i * r->length, work, out + i * r->length, r->length);
}

static nt_status run_lrn(const nt_cpu_job *job)
{
    return run_rows(job, LRN_COST, normalize_pixels);
}

static const nt_cpu_op lrn = { .name = "lrn", .prepare = prepare_lrn, .run = run_lrn };

nt_status nt_cpu_select_lrn(nt_cpu_compiler *compiler, const nt_node *node)
{
    nt_cpu_lrn parameters = { .size = (size_t)nt_cpu_int_attr(node, "size", 1),
                              .alpha = nt_cpu_float_attr(node, "alpha", 0),
                              .beta = nt_cpu_float_attr(node, "beta", 0),
                              .bias = nt_cpu_float_attr(node, "bias", 0) };
    if (!nt_cpu_is_float_node(node) || node->inputs[0]->rank != 4 || parameters.size > LARGEST_LRN_SIZE)
        return NT_OK;
    nt_cpu_step_draft draft = draft_of(&lrn, node, 1);
    draft.rule = NT_CPU_NEEDS_CHANNELS_LAST;
    draft.compiled = &parameters;
    draft.compiled_size = sizeof parameters;
    return nt_cpu_add_step(compiler, &draft);
}
