/* Trilu and CumSum, with which exporters build causal masks and positions. */
#include "backends/cpu/plan/match.h"
#include "backends/cpu/steps/steps.h"
#include "backends/cpu/steps/strided.h"

enum {
    TOTAL_COST = 8
};

/* `count` blocks, each of `rows` by `columns`. */
typedef struct matrices {
    size_t count;
    size_t rows;
    size_t columns;
    nt_dtype dtype;
} matrices;

static nt_status prepare_triangles(const nt_cpu_sizing *sizing)
{
    const nt_value *in = nt_cpu_sized_input(sizing, 0);
    matrices m = { nt_cpu_extent(in, 0, in->rank - 2), (size_t)in->dims[in->rank - 2],
                   (size_t)in->dims[in->rank - 1], in->dtype };
    return nt_cpu_keep_prepared(sizing, &m, sizeof m);
}

static int64_t within(int64_t number, int64_t least, int64_t most)
{
    if (number < least)
        return least;
    return number < most ? number : most;
}

static void keep_triangles(const nt_cpu_job *job, nt_cpu_range range)
{
    const matrices *m = job->plan->prepared;
    const char *in = nt_cpu_input(job, 0);
    const int64_t *given = nt_cpu_input(job, 1);
    char *out = nt_cpu_output(job);
    bool is_upper = nt_cpu_int_attr(job->step->node, "upper", 1) != 0;
    int64_t diagonal = given ? within(*given, -(int64_t)m->rows, (int64_t)m->columns) : 0;
    size_t bytes = nt_cpu_element_bytes(m->dtype);
    size_t row_bytes = m->columns * bytes;
    for (size_t row = range.begin; row < range.end; row++) {
        size_t edge = (size_t)within((int64_t)(row % m->rows) + diagonal + !is_upper, 0, (int64_t)m->columns);
        size_t first = row * row_bytes + (is_upper ? edge * bytes : 0);
        memset(out + row * row_bytes, 0, row_bytes);
        memcpy(out + first, in + first, (is_upper ? m->columns - edge : edge) * bytes);
    }
}

static nt_status run_triangles(const nt_cpu_job *job)
{
    const matrices *m = job->plan->prepared;
    nt_cpu_parallel(job, m->count * m->rows, m->columns, keep_triangles);
    return NT_OK;
}

static const nt_cpu_op triangle = { .name = "triangle", .prepare = prepare_triangles, .run = run_triangles };

nt_status nt_cpu_select_triangle(nt_cpu_compiler *compiler, const nt_node *node)
{
    if (nt_cpu_element_bytes(node->inputs[0]->dtype) == 0)
        return NT_OK;
    return nt_cpu_add_whole_node(compiler, &triangle, node, NT_CPU_NEEDS_PLAIN);
}

typedef struct summing {
    int axis;
    bool is_exclusive;
    bool is_reversed;
} summing;

static nt_status prepare_totals(const nt_cpu_sizing *sizing)
{
    const summing *s = sizing->step->compiled;
    const nt_value *in = nt_cpu_sized_input(sizing, 0);
    matrices m = { nt_cpu_extent(in, 0, s->axis), (size_t)in->dims[s->axis],
                   nt_cpu_extent(in, s->axis + 1, in->rank), in->dtype };
    return nt_cpu_keep_prepared(sizing, &m, sizeof m);
}

static void total_column(const summing *s, const matrices *m, const void *in, void *out, size_t top)
{
    size_t at = s->is_reversed ? top + (m->rows - 1) * m->columns : top;
    size_t step = s->is_reversed ? 0 - m->columns : m->columns;
    double number = 0;
    uint64_t integer = 0;
    for (size_t row = 0; row < m->rows; row++, at += step) {
        if (m->dtype == NT_FLOAT32) {
            double before = number;
            number += ((const float *)in)[at];
            ((float *)out)[at] = (float)(s->is_exclusive ? before : number);
            continue;
        }
        uint64_t term = m->dtype == NT_INT64 ? ((const uint64_t *)in)[at] : ((const uint32_t *)in)[at];
        uint64_t total = s->is_exclusive ? integer : integer + term;
        integer += term;
        if (m->dtype == NT_INT64)
            ((uint64_t *)out)[at] = total;
        else
            ((uint32_t *)out)[at] = (uint32_t)total;
    }
}

static void total_columns(const nt_cpu_job *job, nt_cpu_range range)
{
    const matrices *m = job->plan->prepared;
    const void *in = nt_cpu_input(job, 0);
    void *out = nt_cpu_output(job);
    for (size_t i = range.begin; i < range.end; i++)
        total_column(job->step->compiled, m, in, out, i / m->columns * m->rows * m->columns + i % m->columns);
}

static nt_status run_totals(const nt_cpu_job *job)
{
    const matrices *m = job->plan->prepared;
    nt_cpu_parallel(job, m->count * m->columns, m->rows * TOTAL_COST, total_columns);
    return NT_OK;
}

static const nt_cpu_op running_total = { .name = "running_total",
                                         .prepare = prepare_totals,
                                         .run = run_totals };

nt_status nt_cpu_select_running_total(nt_cpu_compiler *compiler, const nt_node *node)
{
    const nt_value *in = node->inputs[0];
    double axis = NAN;
    NT_CPU_TRY(nt_cpu_read_scalar(compiler, node->inputs[1], &axis));
    bool has_type = in->dtype == NT_FLOAT32 || in->dtype == NT_INT32 || in->dtype == NT_INT64;
    if (!has_type || !(axis >= -in->rank && axis < in->rank))
        return NT_OK;
    summing s = { .axis = (int)axis + (axis < 0 ? in->rank : 0),
                  .is_exclusive = nt_cpu_int_attr(node, "exclusive", 0) != 0,
                  .is_reversed = nt_cpu_int_attr(node, "reverse", 0) != 0 };
    nt_cpu_step_draft draft = { .op = &running_total,
                                .node = node,
                                .inputs = node->inputs,
                                .n_inputs = 1,
                                .compiled = &s,
                                .compiled_size = sizeof s };
    return nt_cpu_add_step(compiler, &draft);
}
