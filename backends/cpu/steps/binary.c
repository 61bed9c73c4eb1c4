/* Add, Sub, Mul, Div and Sum, with broadcasting and a fused clamp. */
#include "backends/cpu/plan/fusion.h"
#include "backends/cpu/plan/match.h"
#include "backends/cpu/steps/steps.h"
#include "backends/cpu/steps/walk.h"

typedef struct arithmetic {
    nt_cpu_binary_op op;
    nt_cpu_clamp clamp;
} arithmetic;

/* The first pass combines two inputs; each later one, which only a Sum has, adds another to the output. */
typedef struct pass {
    nt_cpu_walk outer;
    nt_cpu_walk_axis inner; /* its strides are 0 or 1 */
} pass;

typedef struct passes {
    size_t count; /* of elements */
    const pass *each;
} passes;

static pass plan_pass(const nt_cpu_sizing *sizing, nt_cpu_operand left, nt_cpu_operand right)
{
    const nt_value *out = nt_cpu_sized_output(sizing);
    size_t left_strides[NT_MAX_RANK];
    size_t right_strides[NT_MAX_RANK];
    nt_cpu_strides(sizing->graph->values[left.value->index], left.layout, out->rank, left_strides);
    nt_cpu_strides(sizing->graph->values[right.value->index], right.layout, out->rank, right_strides);

    pass p = { .inner = { .size = 1 } };
    for (int position = 0; position < out->rank; position++) {
        int axis = nt_cpu_axis_at(sizing->step->outputs[0].layout, position);
        nt_cpu_walk_append(&p.outer, (size_t)out->dims[axis], left_strides[axis], right_strides[axis]);
    }
    if (p.outer.rank > 0)
        p.inner = nt_cpu_walk_remove(&p.outer, p.outer.rank - 1);
    return p;
}

static nt_cpu_operand left_operand(const nt_cpu_step *step, size_t pass_index)
{
    return pass_index == 0 ? step->inputs[0] : step->outputs[0];
}

static nt_status prepare_binary(const nt_cpu_sizing *sizing)
{
    const nt_cpu_step *step = sizing->step;
    pass *each = nt_cpu_arena_array(sizing->arena, step->n_inputs - 1, sizeof *each);
    if (!each)
        return NT_ERR_MEMORY;
    for (size_t i = 0; i + 1 < step->n_inputs; i++)
        each[i] = plan_pass(sizing, left_operand(step, i), step->inputs[i + 1]);

    int64_t count = nt_cpu_sized_output(sizing)->count;
    for (size_t i = 0; i < 2; i++) {
        if (nt_cpu_sized_input(sizing, i)->count == count)
            sizing->plan->in_place |= 1U << i;
    }
    passes all = { (size_t)count, each };
    return nt_cpu_keep_prepared(sizing, &all, sizeof all);
}

static nt_cpu_stream stream_at(const float *line, size_t stride, size_t start)
{
    return (nt_cpu_stream){ line + start * stride, stride == 0 };
}

static void run_pass(const nt_cpu_job *job, size_t index, nt_cpu_range range)
{
    const arithmetic *a = job->step->compiled;
    const pass *p = &((const passes *)job->plan->prepared)->each[index];
    nt_cpu_clamp clamp = index + 2 == job->step->n_inputs ? a->clamp : NT_CPU_NO_CLAMP;
    const float *left = nt_cpu_data(job, left_operand(job->step, index));
    const float *right = nt_cpu_input(job, index + 1);
    float *out = nt_cpu_output(job);

    nt_cpu_cursor at;
    nt_cpu_cursor_seek(&at, &p->outer, range.begin / p->inner.size);
    size_t start = range.begin % p->inner.size;
    for (size_t i = range.begin; i < range.end; start = 0) {
        size_t count = nt_cpu_min(p->inner.size - start, range.end - i);
        job->kernels->binary(a->op, clamp, stream_at(left + at.offsets[0], p->inner.strides[0], start),
                             stream_at(right + at.offsets[1], p->inner.strides[1], start), out + i, count);
        nt_cpu_cursor_advance(&at, &p->outer);
        i += count;
    }
}

static void combine_elements(const nt_cpu_job *job, nt_cpu_range range)
{
    for (size_t i = 0; i + 1 < job->step->n_inputs; i++)
        run_pass(job, i, range);
}

static nt_status run_binary(const nt_cpu_job *job)
{
    const passes *all = job->plan->prepared;
    nt_cpu_parallel(job, all->count, job->step->n_inputs - 1, combine_elements);
    return NT_OK;
}

static const nt_cpu_op binary = { .name = "binary", .prepare = prepare_binary, .run = run_binary };

static nt_cpu_binary_op op_of(const nt_node *node)
{
    if (nt_node_is(node, "Sub"))
        return NT_CPU_SUB;
    if (nt_node_is(node, "Mul"))
        return NT_CPU_MUL;
    return nt_node_is(node, "Div") ? NT_CPU_DIV : NT_CPU_ADD;
}

nt_status nt_cpu_select_binary(nt_cpu_compiler *compiler, const nt_node *node)
{
    if (node->n_inputs < 2 || !nt_cpu_is_float_node(node))
        return NT_OK;
    nt_cpu_tail tail = nt_cpu_tail_of(node->outputs[0], 0, 0);
    NT_CPU_TRY(nt_cpu_fuse_clamp(compiler, &tail));
    arithmetic a = { op_of(node), tail.clamp };
    nt_cpu_step_draft draft = { .op = &binary,
                                .node = node,
                                .rule = NT_CPU_FOLLOWS_INPUTS,
                                .inputs = node->inputs,
                                .n_inputs = node->n_inputs,
                                .result = tail.result,
                                .compiled = &a,
                                .compiled_size = sizeof a };
    return nt_cpu_add_step(compiler, &draft);
}
