/* Slice, Split, Expand and Tile: each result is a strided copy of the input, or a view if it has all of it.
 */
#include "backends/cpu/plan/match.h"
#include "backends/cpu/plan/precompute.h"
#include "backends/cpu/steps/steps.h"
#include "backends/cpu/steps/strided.h"

enum {
    CHUNK = 256 /* threads share the elements out in these */
};

enum {
    SLICE_STARTS = 1,
    SLICE_AXES = 3,
    SLICE_STEPS = 4
};

/* The results are divided among threads as if they lay end to end. */
typedef struct copies {
    size_t count; /* of the elements of all results */
    struct copy {
        nt_cpu_strided source;
        size_t count;
    } each[];
} copies;

static copies *make_copies(const nt_cpu_sizing *sizing)
{
    size_t bytes = sizeof(copies) + sizing->step->n_outputs * sizeof(struct copy);
    copies *all = nt_cpu_arena_array(sizing->arena, 1, bytes);
    sizing->plan->prepared = all;
    return all;
}

static nt_status prepare_one_copy(const nt_cpu_sizing *sizing, const nt_cpu_strided *source)
{
    size_t count = (size_t)nt_cpu_sized_output(sizing)->count;
    bool is_in_order = source->outer.rank == 0 && (count == 1 || source->inner.strides[0] == 1);
    if (is_in_order && count == (size_t)nt_cpu_sized_input(sizing, 0)->count) {
        sizing->plan->action = NT_CPU_VIEW;
        return NT_OK;
    }
    copies *all = make_copies(sizing);
    if (!all)
        return NT_ERR_MEMORY;
    all->count = count;
    all->each[0] = (struct copy){ *source, count };
    return NT_OK;
}

static void copy_chunks(const nt_cpu_job *job, nt_cpu_range range)
{
    const copies *all = job->plan->prepared;
    const void *in = nt_cpu_input(job, 0);
    size_t start = 0;
    for (size_t i = 0; i < job->step->n_outputs; i++) {
        const struct copy *part = &all->each[i];
        size_t begin = nt_cpu_max(range.begin * CHUNK, start);
        size_t end = nt_cpu_min(range.end * CHUNK, start + part->count);
        if (begin < end) {
            char *out = nt_cpu_data(job, job->step->outputs[i]);
            nt_cpu_strided_copy(&part->source, in, begin - start, end - begin,
                                out + (begin - start) * part->source.element_bytes);
        }
        start += part->count;
    }
}

static nt_status run_copies(const nt_cpu_job *job)
{
    const copies *all = job->plan->prepared;
    nt_cpu_parallel(job, nt_cpu_divide_up(all->count, CHUNK), CHUNK, copy_chunks);
    return NT_OK;
}

static size_t first_index(int64_t start, int64_t size)
{
    if (start < 0)
        return start < -size ? 0 : (size_t)(start + size);
    return (size_t)(start < size ? start : size - 1);
}

static nt_status prepare_slice(const nt_cpu_sizing *sizing)
{
    nt_cpu_list starts;
    nt_cpu_list axes;
    nt_cpu_list steps;
    NT_CPU_TRY(nt_cpu_read_list(sizing, SLICE_STARTS, &starts));
    NT_CPU_TRY(nt_cpu_read_list(sizing, SLICE_AXES, &axes));
    NT_CPU_TRY(nt_cpu_read_list(sizing, SLICE_STEPS, &steps));

    const nt_value *in = nt_cpu_sized_input(sizing, 0);
    nt_cpu_layout layout = sizing->step->outputs[0].layout;
    size_t strides[NT_MAX_RANK];
    nt_cpu_strides(in, layout, in->rank, strides);
    size_t first = 0;
    for (size_t i = 0; i < starts.count; i++) {
        int axis = nt_cpu_listed_axis(&axes, i, in->rank);
        first += first_index(starts.items[i], in->dims[axis]) * strides[axis];
        if (i < steps.count)
            strides[axis] *= (size_t)steps.items[i];
    }
    nt_cpu_strided source = nt_cpu_strided_over(nt_cpu_sized_output(sizing), layout, strides, in->dtype);
    source.first = first;
    return prepare_one_copy(sizing, &source);
}

static nt_status prepare_split(const nt_cpu_sizing *sizing)
{
    const nt_cpu_step *step = sizing->step;
    const nt_value *in = nt_cpu_sized_input(sizing, 0);
    copies *all = make_copies(sizing);
    if (!all)
        return NT_ERR_MEMORY;
    int64_t axis = nt_cpu_int_attr(step->node, "axis", 0);
    size_t strides[NT_MAX_RANK];
    nt_cpu_strides(in, step->inputs[0].layout, in->rank, strides);
    size_t first = 0;
    for (size_t i = 0; i < step->n_outputs; i++) {
        const nt_value *part = sizing->graph->values[step->outputs[i].value->index];
        all->each[i].source = nt_cpu_strided_over(part, step->inputs[0].layout, strides, in->dtype);
        all->each[i].source.first = first;
        all->each[i].count = (size_t)part->count;
        all->count += (size_t)part->count;
        first += (size_t)part->dims[axis] * strides[axis];
    }
    return NT_OK;
}

static nt_status prepare_expand(const nt_cpu_sizing *sizing)
{
    const nt_value *out = nt_cpu_sized_output(sizing);
    size_t strides[NT_MAX_RANK];
    nt_cpu_strides(nt_cpu_sized_input(sizing, 0), NT_CPU_PLAIN, out->rank, strides);
    nt_cpu_strided source = nt_cpu_strided_over(out, NT_CPU_PLAIN, strides, out->dtype);
    return prepare_one_copy(sizing, &source);
}

/* Each axis of the result is two: the repeats, which stand still in the input, and the input's own. */
static nt_status prepare_tile(const nt_cpu_sizing *sizing)
{
    const nt_value *in = nt_cpu_sized_input(sizing, 0);
    size_t strides[NT_MAX_RANK];
    nt_cpu_strides(in, NT_CPU_PLAIN, in->rank, strides);
    nt_cpu_walk walk = { 0 };
    for (int axis = 0; axis < in->rank; axis++) {
        nt_cpu_walk_append(&walk, (size_t)(nt_cpu_sized_output(sizing)->dims[axis] / in->dims[axis]), 0, 0);
        nt_cpu_walk_append(&walk, (size_t)in->dims[axis], strides[axis], 0);
    }
    nt_cpu_strided source = nt_cpu_strided_along(&walk, in->dtype);
    return prepare_one_copy(sizing, &source);
}

static const nt_cpu_op slice = { .name = "slice", .prepare = prepare_slice, .run = run_copies };
static const nt_cpu_op expand = { .name = "expand", .prepare = prepare_expand, .run = run_copies };
static const nt_cpu_op tile = { .name = "tile", .prepare = prepare_tile, .run = run_copies };

/* It must run even if its first part is empty. */
static const nt_cpu_op split = {
    .name = "split", .prepare = prepare_split, .run = run_copies, .checks_data = true
};

static nt_status add_copy(nt_cpu_compiler *compiler, const nt_node *node, const nt_cpu_op *op,
                          nt_cpu_layout_rule rule)
{
    if (nt_cpu_element_bytes(node->inputs[0]->dtype) == 0)
        return NT_OK;
    nt_cpu_step_draft draft = { .op = op, .node = node, .rule = rule, .inputs = node->inputs, .n_inputs = 1 };
    return nt_cpu_add_step(compiler, &draft);
}

nt_status nt_cpu_select_slice(nt_cpu_compiler *compiler, const nt_node *node)
{
    return add_copy(compiler, node, &slice, NT_CPU_FOLLOWS_INPUTS);
}

nt_status nt_cpu_select_expand(nt_cpu_compiler *compiler, const nt_node *node)
{
    return add_copy(compiler, node, &expand, NT_CPU_NEEDS_PLAIN);
}

nt_status nt_cpu_select_tile(nt_cpu_compiler *compiler, const nt_node *node)
{
    bool fits_a_walk = 2 * node->inputs[0]->rank <= NT_MAX_RANK;
    return fits_a_walk ? add_copy(compiler, node, &tile, NT_CPU_NEEDS_PLAIN) : NT_OK;
}

nt_status nt_cpu_select_split(nt_cpu_compiler *compiler, const nt_node *node)
{
    bool matches = nt_cpu_element_bytes(node->inputs[0]->dtype) > 0;
    for (size_t i = 0; i < node->n_outputs; i++)
        matches = matches && node->outputs[i];
    return matches ? nt_cpu_add_whole_node(compiler, &split, node, NT_CPU_FOLLOWS_INPUTS) : NT_OK;
}
