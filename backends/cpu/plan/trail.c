#include "backends/cpu/plan/trail.h"

#include "backends/cpu/plan/match.h"
#include "backends/cpu/steps/steps.h"
#include "backends/cpu/steps/walk.h"

nt_cpu_trail nt_cpu_trail_of(const nt_value *value)
{
    unsigned last_two = (3U << value->rank) >> 2;
    return (nt_cpu_trail){ .values = { value }, .length = 1, .axes = last_two };
}

const nt_value *nt_cpu_trail_source(const nt_cpu_trail *trail)
{
    return trail->length > 0 ? trail->values[trail->length - 1] : NULL;
}

const nt_node *nt_cpu_trail_next(const nt_cpu_compiler *compiler, const nt_cpu_trail *trail)
{
    const nt_node *node = nt_cpu_trail_source(trail)->producer;
    return node && compiler->is_pending[node->index] && trail->length < NT_CPU_LONGEST_TRAIL ? node : NULL;
}

static unsigned axes_before_transpose(const nt_node *node, unsigned axes)
{
    const nt_attr *perm = nt_node_attr(node, "perm");
    unsigned before = 0;
    for (size_t axis = 0; axis < perm->count; axis++)
        before |= (axes >> axis & 1) << perm->ints[axis];
    return before;
}

/* False if one of the axes may be made of several of the input's, which need not be evenly spaced. */
static bool find_axes_before_view(const nt_value *in, const nt_value *out, unsigned *axes)
{
    int shared = in->rank < out->rank ? in->rank : out->rank;
    int trailing = 0;
    while (trailing < shared && nt_cpu_same_size(in, in->rank - 1 - trailing, out, out->rank - 1 - trailing))
        trailing++;
    int leading = 0;
    while (leading + trailing < shared && nt_cpu_same_size(in, leading, out, leading))
        leading++;

    int changed = in->rank - leading - trailing;
    unsigned before = 0;
    for (int axis = 0; axis < out->rank; axis++) {
        if (!(*axes >> axis & 1))
            continue;
        if (axis < leading)
            before |= 1U << axis;
        else if (axis >= out->rank - trailing)
            before |= 1U << (axis + in->rank - out->rank);
        else if (changed == 1)
            before |= 1U << leading;
        else if (changed > 1)
            return false;
    }
    *axes = before;
    return true;
}

static bool go_through(const nt_node *node, unsigned *axes)
{
    if (nt_cpu_is_view(node))
        return find_axes_before_view(node->inputs[0], node->outputs[0], axes);
    if (nt_node_is(node, "Transpose"))
        *axes = axes_before_transpose(node, *axes);
    else if (nt_node_is(node, "Expand"))
        *axes >>= node->outputs[0]->rank - node->inputs[0]->rank;
    else if (!nt_node_is(node, "Split"))
        return false;
    /* A part's place is known from the sizes of those before it. */
    for (size_t i = 0; i < node->n_outputs; i++) {
        if (!node->outputs[i])
            return false;
    }
    return true;
}

void nt_cpu_trail_extend(const nt_cpu_compiler *compiler, nt_cpu_trail *trail)
{
    const nt_node *node = nt_cpu_trail_next(compiler, trail);
    for (; node && go_through(node, &trail->axes); node = nt_cpu_trail_next(compiler, trail))
        trail->values[trail->length++] = node->inputs[0];
}

void nt_cpu_trail_bypass(nt_cpu_compiler *compiler, const nt_cpu_trail *trail)
{
    if (trail->length == 0)
        return;
    compiler->usage[nt_cpu_trail_source(trail)->index].reads++;
    for (size_t i = 0; i < trail->length; i++) {
        const nt_node *node = trail->values[i]->producer;
        if (--compiler->usage[trail->values[i]->index].reads > 0)
            return;
        if (compiler->usage[node->outputs[0]->index].reads > 0 || !nt_cpu_has_one_result(compiler, node))
            return;
        nt_cpu_claim(compiler, &node, 1);
    }
}

static size_t start_of_part(const nt_value *part, const size_t *strides)
{
    const nt_node *split = part->producer;
    int64_t axis = nt_cpu_int_attr(split, "axis", 0);
    size_t start = 0;
    for (size_t i = 0; split->outputs[i] != part; i++)
        start += (size_t)split->outputs[i]->dims[axis] * strides[axis];
    return start;
}

static size_t position_before(const nt_value *in, const nt_value *out, size_t position)
{
    const nt_node *node = out->producer;
    bool is_split = nt_node_is(node, "Split");
    const int64_t *perm = nt_node_is(node, "Transpose") ? nt_node_attr(node, "perm")->ints : NULL;
    if (!is_split && !perm && !nt_node_is(node, "Expand"))
        return position;

    size_t strides[NT_MAX_RANK];
    nt_cpu_strides(in, NT_CPU_PLAIN, out->rank, strides);
    size_t before = is_split ? start_of_part(out, strides) : 0;
    for (int axis = out->rank - 1; axis >= 0; axis--) {
        before += position % (size_t)out->dims[axis] * strides[perm ? perm[axis] : axis];
        position /= (size_t)out->dims[axis];
    }
    return before;
}

size_t nt_cpu_trail_locate(const nt_graph *sized, const nt_cpu_trail *trail, size_t position)
{
    for (size_t i = 1; i < trail->length; i++) {
        position = position_before(sized->values[trail->values[i]->index],
                                   sized->values[trail->values[i - 1]->index], position);
    }
    return position;
}
