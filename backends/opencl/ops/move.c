/* Operators that only move elements. All but Gather are strided copies. */
#include "backends/opencl/ops/op.h"

enum {
    FROM,
    TO
};

enum {
    SLICE_STARTS = 1,
    SLICE_AXES = 3,
    SLICE_STEPS = 4,
    PAD_PADS = 1,
    PAD_VALUE = 2,
    PAD_AXES = 3
};

static nt_status build_for_elements(nt_cl_compiler *c, nt_cl_step *step, const char *file)
{
    static const char *const by_size[] = { [1] = "#define ELEMENT uchar\n",
                                           [2] = "#define ELEMENT ushort\n",
                                           [4] = "#define ELEMENT uint\n",
                                           [8] = "#define ELEMENT ulong\n" };
    return nt_cl_build(c, by_size[nt_dtype_bytes(step->head->inputs[0]->dtype, 1)], file, &step->kernel);
}

static nt_status build_copy(nt_cl_compiler *c, nt_cl_step *step)
{
    step->name = "copy";
    return build_for_elements(c, step, nt_cl_source_copy);
}

/* The walks start at those elements of the two tensors. */
static void record_copy(nt_cl_planner *p, const nt_cl_axes *axes, const nt_value *from, int64_t from_first,
                        const nt_value *to, int64_t to_first)
{
    size_t count = 1;
    for (int axis = 0; axis < axes->rank; axis++)
        count *= (size_t)axes->sizes[axis];
    nt_cl_walk walks[2];
    nt_cl_make_walks(axes, walks);
    nt_cl_record_kernel(p, p->step->kernel, count);
    nt_cl_pass_number(p, count);
    nt_cl_pass_home(p, nt_cl_home_of(p, from), nt_dtype_bytes(from->dtype, (size_t)from_first));
    nt_cl_pass_bytes(p, &walks[FROM], sizeof walks[FROM]);
    nt_cl_pass_home(p, nt_cl_home_of(p, to), nt_dtype_bytes(to->dtype, (size_t)to_first));
    nt_cl_pass_bytes(p, &walks[TO], sizeof walks[TO]);
}

/* The axes of `part`, with the strides of `whole` on one side. */
static nt_cl_axes part_of(const nt_value *part, const nt_value *whole, int side)
{
    nt_cl_axes axes = nt_cl_axes_of(part);
    nt_cl_axes outer = nt_cl_axes_of(whole);
    memcpy(axes.strides[side], outer.strides[side], sizeof outer.strides[side]);
    return axes;
}

static nt_status plan_transpose(nt_cl_planner *p, const nt_node *node)
{
    const nt_value *x = node->inputs[0];
    const nt_attr *perm = nt_node_attr(node, "perm");
    nt_cl_axes axes = nt_cl_axes_of(node->outputs[0]);
    for (int axis = 0; axis < x->rank; axis++) {
        int source = perm ? (int)perm->ints[axis] : x->rank - 1 - axis;
        axes.strides[FROM][axis] = (int64_t)nt_cl_span(x, source + 1, x->rank);
    }
    record_copy(p, &axes, x, 0, node->outputs[0], 0);
    return NT_OK;
}

static void record_broadcast(nt_cl_planner *p, const nt_value *x, const nt_value *y)
{
    nt_cl_axes axes = nt_cl_axes_of(y);
    for (int axis = 0; axis < y->rank; axis++) {
        int own = axis - (y->rank - x->rank);
        axes.strides[FROM][axis] =
            own < 0 || x->dims[own] == 1 ? 0 : (int64_t)nt_cl_span(x, own + 1, x->rank);
    }
    record_copy(p, &axes, x, 0, y, 0);
}

static nt_status plan_expand(nt_cl_planner *p, const nt_node *node)
{
    record_broadcast(p, node->inputs[0], node->outputs[0]);
    return NT_OK;
}

/* The slice is not empty, so a start beyond either end means that end. */
static int64_t first_index(int64_t start, int64_t size)
{
    if (start >= size)
        return size - 1;
    if (start < -size)
        return 0;
    return start < 0 ? start + size : start;
}

static nt_status plan_slice(nt_cl_planner *p, const nt_node *node)
{
    nt_cl_list starts;
    nt_cl_list listed;
    nt_cl_list steps;
    NT_CL_TRY(nt_cl_read_list(p, node, SLICE_STARTS, &starts));
    NT_CL_TRY(nt_cl_read_list(p, node, SLICE_AXES, &listed));
    NT_CL_TRY(nt_cl_read_list(p, node, SLICE_STEPS, &steps));
    const nt_value *x = node->inputs[0];
    nt_cl_axes axes = part_of(node->outputs[0], x, FROM);
    int64_t first = 0;
    for (size_t i = 0; i < starts.count; i++) {
        int axis = nt_cl_listed_axis(&listed, i, x->rank);
        first += first_index(starts.items[i], x->dims[axis]) * axes.strides[FROM][axis];
        if (i < steps.count && axes.sizes[axis] > 1) /* a step that is never taken may be huge */
            axes.strides[FROM][axis] *= steps.items[i];
    }
    record_copy(p, &axes, x, first, node->outputs[0], 0);
    return NT_OK;
}

static nt_status plan_split(nt_cl_planner *p, const nt_node *node)
{
    const nt_value *x = node->inputs[0];
    int64_t axis = nt_node_attr(node, "axis")->i;
    int64_t first = 0;
    for (size_t i = 0; i < node->n_outputs; i++) {
        const nt_value *part = node->outputs[i];
        nt_cl_axes axes = part_of(part, x, FROM);
        if (p->program->usage[part->index].is_needed)
            record_copy(p, &axes, x, first, part, 0);
        first += part->dims[axis] * axes.strides[FROM][axis];
    }
    return NT_OK;
}

static nt_status check_split(const nt_offer *offer, const nt_node *node)
{
    for (size_t i = 0; i < node->n_outputs; i++) {
        if (!node->outputs[i])
            return nt_refuse(offer, "one of its outputs is omitted");
    }
    return NT_OK;
}

static nt_status plan_concat(nt_cl_planner *p, const nt_node *node)
{
    const nt_value *y = node->outputs[0];
    int64_t axis = nt_node_attr(node, "axis")->i;
    int64_t first = 0;
    for (size_t i = 0; i < node->n_inputs; i++) {
        const nt_value *part = node->inputs[i];
        if (part->count == 0)
            continue;
        nt_cl_axes axes = part_of(part, y, TO);
        record_copy(p, &axes, part, 0, y, first);
        first += part->dims[axis] * axes.strides[TO][axis];
    }
    return NT_OK;
}

static nt_status check_pad(const nt_offer *offer, const nt_node *node)
{
    const char *mode = nt_node_attr(node, "mode")->s;
    return strcmp(mode, "constant") == 0 ? NT_OK : nt_refuse(offer, "it has no Pad in the mode '%s'", mode);
}

/* The result is filled, and what negative pads leave of the input is copied into it. */
static nt_status plan_pad(nt_cl_planner *p, const nt_node *node)
{
    nt_cl_list pads;
    nt_cl_list listed;
    NT_CL_TRY(nt_cl_read_list(p, node, PAD_PADS, &pads));
    NT_CL_TRY(nt_cl_read_list(p, node, PAD_AXES, &listed));
    const nt_value *x = node->inputs[0];
    const nt_value *y = node->outputs[0];
    if (nt_node_input(node, PAD_VALUE)) {
        record_broadcast(p, node->inputs[PAD_VALUE], y);
    } else {
        nt_cl_record(p, NT_CL_CLEAR, nt_cl_bytes_of(y));
        nt_cl_pass_tensor(p, y);
    }
    nt_cl_axes axes = part_of(x, y, TO);
    int64_t first[2] = { 0, 0 };
    for (size_t i = 0; i < pads.count / 2; i++) {
        int axis = nt_cl_listed_axis(&listed, i, x->rank);
        int64_t before = pads.items[i];
        int64_t after = pads.items[pads.count / 2 + i];
        axes.sizes[axis] += (before < 0 ? before : 0) + (after < 0 ? after : 0);
        if (axes.sizes[axis] <= 0)
            return NT_OK;
        int side = before < 0 ? FROM : TO;
        first[side] += (before < 0 ? -before : before) * axes.strides[side][axis];
    }
    record_copy(p, &axes, x, first[FROM], y, first[TO]);
    return NT_OK;
}

static nt_status build_gather(nt_cl_compiler *c, nt_cl_step *step)
{
    step->name = "gather";
    step->fault = "an index is out of range";
    return build_for_elements(c, step, nt_cl_source_gather);
}

static nt_status plan_gather(nt_cl_planner *p, const nt_node *node)
{
    const nt_value *data = node->inputs[0];
    const nt_value *indices = node->inputs[1];
    int axis = (int)nt_node_attr(node, "axis")->i;
    size_t count = (size_t)node->outputs[0]->count;
    nt_cl_record_kernel(p, p->step->kernel, count);
    nt_cl_pass_number(p, count);
    nt_cl_pass_tensor(p, data);
    nt_cl_pass_tensor(p, indices);
    nt_cl_pass_tensor(p, node->outputs[0]);
    nt_cl_pass_number(p, (size_t)data->dims[axis]);
    nt_cl_pass_number(p, nt_cl_span(data, axis + 1, data->rank));
    nt_cl_pass_number(p, (size_t)indices->count);
    nt_cl_pass_number(p, indices->dtype == NT_INT64);
    nt_cl_pass_fault(p);
    return NT_OK;
}

const nt_cl_op nt_cl_concat = { .role = NT_CL_MOVE, .build = build_copy, .plan = plan_concat };
const nt_cl_op nt_cl_expand = {
    .role = NT_CL_MOVE, .shape_inputs = 1 << 1, .build = build_copy, .plan = plan_expand
};
const nt_cl_op nt_cl_gather = { .role = NT_CL_MOVE, .build = build_gather, .plan = plan_gather };
const nt_cl_op nt_cl_pad = { .role = NT_CL_MOVE,
                             .shape_inputs = 1 << PAD_PADS | 1 << PAD_AXES,
                             .check = check_pad,
                             .build = build_copy,
                             .plan = plan_pad };
const nt_cl_op nt_cl_slice = {
    .role = NT_CL_MOVE, .shape_inputs = ~1U, .build = build_copy, .plan = plan_slice
};
const nt_cl_op nt_cl_split = {
    .role = NT_CL_MOVE, .shape_inputs = 1 << 1, .check = check_split, .build = build_copy, .plan = plan_split
};
const nt_cl_op nt_cl_transpose = { .role = NT_CL_MOVE, .build = build_copy, .plan = plan_transpose };
