/* Pad, of any type, in any mode and in either layout. */
#include <stdlib.h>

#include "backends/cpu/plan/match.h"
#include "backends/cpu/plan/precompute.h"
#include "backends/cpu/steps/steps.h"
#include "backends/cpu/steps/strided.h"

enum {
    PAD_AMOUNTS = 1,
    PAD_VALUE = 2,
    PAD_AXES = 3,
    PIECE_COST = 8
};

typedef enum pad_mode {
    CONSTANT,
    REFLECT,
    EDGE,
    WRAP
} pad_mode;

/* `kept` indices of the input, from `first` on, land at `lead` in the result. */
typedef struct padded_axis {
    int64_t first;
    int64_t kept;
    int64_t lead;
    int64_t size;  /* in the result */
    size_t stride; /* in the input */
} padded_axis;

/* The axes are in the order of memory. Those after the last that changes make up a cell, which is moved
 * whole; a line is all the cells along that one. */
typedef struct padding {
    pad_mode mode;
    int last;
    padded_axis axes[NT_MAX_RANK];
    size_t lines;
    size_t cell;
    size_t element_bytes;
} padding;

static pad_mode mode_of(const nt_node *node)
{
    static const char *const names[] = { [REFLECT] = "reflect", [EDGE] = "edge", [WRAP] = "wrap" };
    for (int mode = REFLECT; mode <= WRAP; mode++) {
        if (strcmp(nt_node_attr(node, "mode")->s, names[mode]) == 0)
            return (pad_mode)mode;
    }
    return CONSTANT;
}

static nt_status describe_axes(const nt_cpu_sizing *sizing, padded_axis *axes)
{
    const nt_value *in = nt_cpu_sized_input(sizing, 0);
    nt_cpu_list amounts;
    nt_cpu_list listed;
    NT_CPU_TRY(nt_cpu_read_list(sizing, PAD_AMOUNTS, &amounts));
    NT_CPU_TRY(nt_cpu_read_list(sizing, PAD_AXES, &listed));
    size_t strides[NT_MAX_RANK];
    nt_cpu_strides(in, sizing->step->inputs[0].layout, in->rank, strides);
    for (int axis = 0; axis < in->rank; axis++) {
        axes[axis] = (padded_axis){ .kept = in->dims[axis],
                                    .size = nt_cpu_sized_output(sizing)->dims[axis],
                                    .stride = strides[axis] };
    }
    for (size_t i = 0; i < amounts.count / 2; i++) {
        padded_axis *along = &axes[nt_cpu_listed_axis(&listed, i, in->rank)];
        int64_t before = amounts.items[i];
        int64_t after = amounts.items[amounts.count / 2 + i];
        along->first = before < 0 ? -before : 0;
        along->lead = before > 0 ? before : 0;
        along->kept += (after < 0 ? after : 0) - along->first;
    }
    return NT_OK;
}

static nt_status prepare_pad(const nt_cpu_sizing *sizing)
{
    const nt_value *in = nt_cpu_sized_input(sizing, 0);
    padded_axis axes[NT_MAX_RANK] = { { 0 } };
    NT_CPU_TRY(describe_axes(sizing, axes));
    padding p = { .mode = mode_of(sizing->step->node),
                  .last = -1,
                  .lines = 1,
                  .cell = 1,
                  .element_bytes = nt_cpu_element_bytes(in->dtype) };
    for (int position = 0; position < in->rank; position++) {
        int axis = nt_cpu_axis_at(sizing->step->inputs[0].layout, position);
        p.axes[position] = axes[axis];
        if (axes[axis].kept != in->dims[axis] || axes[axis].size != in->dims[axis])
            p.last = position;
    }
    for (int position = 0; position < in->rank; position++) {
        p.lines *= position < p.last ? (size_t)p.axes[position].size : 1;
        p.cell *= position > p.last ? (size_t)p.axes[position].size : 1;
    }
    if (p.last < 0)
        sizing->plan->action = NT_CPU_VIEW;
    return nt_cpu_keep_prepared(sizing, &p, sizeof p);
}

static int64_t modulo(int64_t index, int64_t period)
{
    return index % period + (index % period < 0 ? period : 0);
}

/* The index in the input for one in the result; -1 for the constant. */
static int64_t source_of(pad_mode mode, const padded_axis *along, int64_t index)
{
    int64_t top = along->kept - 1;
    index -= along->lead;
    if (index < 0 || index > top) {
        if (mode == CONSTANT)
            return -1;
        if (mode == EDGE || top == 0)
            index = index < 0 ? 0 : top;
        else
            index = mode == WRAP ? modulo(index, along->kept) : top - llabs(modulo(index, 2 * top) - top);
    }
    return along->first + index;
}

/* False if the whole line is the constant. */
static bool find_line(const padding *p, size_t line, size_t *offset)
{
    for (int position = p->last - 1; position >= 0; position--) {
        const padded_axis *along = &p->axes[position];
        int64_t index = source_of(p->mode, along, (int64_t)(line % (size_t)along->size));
        if (index < 0)
            return false;
        *offset += (size_t)index * along->stride;
        line /= (size_t)along->size;
    }
    return true;
}

static void pad_line(const padding *p, const char *in, const void *constant, char *out)
{
    const padded_axis *along = &p->axes[p->last];
    size_t cell_bytes = p->cell * p->element_bytes;
    for (int64_t index = 0, cells = 0; index < along->size; index += cells) {
        int64_t source = source_of(p->mode, along, index);
        char *to = out + (size_t)index * cell_bytes;
        if (source < 0) {
            cells = (index < along->lead ? along->lead : along->size) - index;
            nt_cpu_fill(to, (size_t)cells * p->cell, constant, p->element_bytes);
        } else {
            cells = index == along->lead ? along->kept : 1;
            memcpy(to, in + (size_t)source * cell_bytes, (size_t)cells * cell_bytes);
        }
    }
}

static void pad_lines(const nt_cpu_job *job, nt_cpu_range range)
{
    static const char zero[16] = { 0 }; /* as wide as any element */
    const padding *p = job->plan->prepared;
    const char *in = nt_cpu_input(job, 0);
    const void *constant = job->step->n_inputs > 1 ? nt_cpu_input(job, 1) : zero;
    size_t length = (size_t)p->axes[p->last].size * p->cell;
    for (size_t line = range.begin; line < range.end; line++) {
        char *out = (char *)nt_cpu_output(job) + line * length * p->element_bytes;
        size_t offset = 0;
        if (find_line(p, line, &offset))
            pad_line(p, in + offset * p->element_bytes, constant, out);
        else
            nt_cpu_fill(out, length, constant, p->element_bytes);
    }
}

static nt_status run_pad(const nt_cpu_job *job)
{
    const padding *p = job->plan->prepared;
    nt_cpu_parallel(job, p->lines, PIECE_COST + (size_t)p->axes[p->last].size * p->cell, pad_lines);
    return NT_OK;
}

static const nt_cpu_op pad = { .name = "pad", .prepare = prepare_pad, .run = run_pad };

nt_status nt_cpu_select_pad(nt_cpu_compiler *compiler, const nt_node *node)
{
    const nt_value *inputs[] = { node->inputs[0], nt_node_input(node, PAD_VALUE) };
    if (nt_cpu_element_bytes(inputs[0]->dtype) == 0)
        return NT_OK;
    nt_cpu_step_draft draft = { .op = &pad,
                                .node = node,
                                .rule = NT_CPU_FOLLOWS_INPUTS,
                                .inputs = inputs,
                                .n_inputs = inputs[1] ? 2 : 1 };
    return nt_cpu_add_step(compiler, &draft);
}
