/* Shape, Size, ConstantOfShape and Range. They run only if the result is large or is an output: otherwise it
 * comes with the plan. */
#include "backends/cpu/plan/match.h"
#include "backends/cpu/steps/steps.h"
#include "backends/cpu/steps/strided.h"

static nt_status prepare_nothing(const nt_cpu_sizing *sizing)
{
    (void)sizing;
    return NT_OK;
}

static const nt_node *sized_node(const nt_cpu_job *job)
{
    return job->call->graph->nodes[job->step->node->index];
}

static nt_status run_measure(const nt_cpu_job *job)
{
    const nt_node *node = sized_node(job);
    const nt_value *in = node->inputs[0];
    const int64_t *sizes =
        nt_node_is(node, "Size") ? &in->count : in->dims + nt_cpu_int_attr(node, "start", 0);
    memcpy(nt_cpu_output(job), sizes, (size_t)node->outputs[0]->count * sizeof *sizes);
    return NT_OK;
}

static nt_status run_fill(const nt_cpu_job *job)
{
    const nt_node *node = sized_node(job);
    const nt_value *out = node->outputs[0];
    nt_cpu_fill(nt_cpu_output(job), (size_t)out->count, nt_node_attr(node, "value")->tensor->data,
                nt_cpu_element_bytes(out->dtype));
    return NT_OK;
}

static nt_status run_range(const nt_cpu_job *job)
{
    const nt_value *sized = sized_node(job)->outputs[0];
    const void *start = nt_cpu_input(job, 0);
    const void *delta = nt_cpu_input(job, 2);
    void *out = nt_cpu_output(job);
    for (int64_t i = 0; i < sized->count; i++) {
        if (sized->dtype == NT_FLOAT32)
            ((float *)out)[i] = (float)(*(const float *)start + (double)i * *(const float *)delta);
        else if (sized->dtype == NT_INT32)
            ((int32_t *)out)[i] = (int32_t)(*(const int32_t *)start + i * *(const int32_t *)delta);
        else
            ((uint64_t *)out)[i] = *(const uint64_t *)start + (uint64_t)i * *(const uint64_t *)delta;
    }
    return NT_OK;
}

static const nt_cpu_op measure = { .name = "shape", .prepare = prepare_nothing, .run = run_measure };
static const nt_cpu_op fill = { .name = "fill", .prepare = prepare_nothing, .run = run_fill };
static const nt_cpu_op range = { .name = "range", .prepare = prepare_nothing, .run = run_range };

/* Its input is no operand, so another step may fuse that away. */
nt_status nt_cpu_select_measure(nt_cpu_compiler *compiler, const nt_node *node)
{
    return nt_cpu_add_step(compiler, &(nt_cpu_step_draft){ .op = &measure, .node = node });
}

nt_status nt_cpu_select_fill(nt_cpu_compiler *compiler, const nt_node *node)
{
    if (nt_cpu_element_bytes(node->outputs[0]->dtype) == 0)
        return NT_OK;
    return nt_cpu_add_step(compiler, &(nt_cpu_step_draft){ .op = &fill, .node = node });
}

nt_status nt_cpu_select_range(nt_cpu_compiler *compiler, const nt_node *node)
{
    nt_dtype dtype = node->outputs[0]->dtype;
    if (dtype != NT_FLOAT32 && dtype != NT_INT32 && dtype != NT_INT64)
        return NT_OK;
    return nt_cpu_add_whole_node(compiler, &range, node, NT_CPU_NEEDS_PLAIN);
}
