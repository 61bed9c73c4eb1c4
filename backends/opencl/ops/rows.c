/* Operators that work along rows: reductions, global pools, Softmax and LayerNormalization. */
#include "backends/opencl/ops/op.h"

enum {
    LEAST_PER_LANE = 8,
    ROWS_THAT_FILL_A_DEVICE = 1 << 12
};

/* Neighbouring work-items should read neighbouring elements: those of one row if it is contiguous, and else
 * those of neighbouring rows, unless there are too few. */
static void record_rows(nt_cl_planner *p, const nt_value *input, size_t count, size_t length,
                        bool is_contiguous)
{
    nt_cl_rows rows = { (unsigned)count, (unsigned)length, 1 };
    bool shares_rows = is_contiguous || count < ROWS_THAT_FILL_A_DEVICE;
    while (shares_rows && rows.lanes < NT_CL_MAX_LANES && 2 * rows.lanes * LEAST_PER_LANE <= length)
        rows.lanes *= 2;
    nt_cl_record_kernel(p, p->step->kernel, count * rows.lanes);
    nt_cl_pass_bytes(p, &rows, sizeof rows);
    nt_cl_pass_tensor(p, input);
}

/* Reductions */

static nt_status build_reduce(nt_cl_compiler *c, nt_cl_step *step)
{
    step->name = "reduce";
    return nt_cl_build_with_chain(c, step, nt_cl_source_reduce);
}

static nt_status find_reduced(const nt_cl_planner *p, const nt_node *node, bool *is_reduced)
{
    int rank = node->inputs[0]->rank;
    const nt_attr *noop = nt_node_attr(node, "noop_with_empty_axes"); /* a global pool has none */
    nt_cl_list axes;
    NT_CL_TRY(nt_cl_read_list(p, node, 1, &axes));
    for (int axis = 0; axis < rank; axis++)
        is_reduced[axis] = noop ? axes.count == 0 && !noop->i : axis >= 2;
    for (size_t i = 0; i < axes.count; i++)
        is_reduced[nt_cl_listed_axis(&axes, i, rank)] = true;
    return NT_OK;
}

/* Over the axes that are reduced, or those that are not. Gives how many elements that visits. */
static size_t walk_part(const nt_value *x, const bool *is_reduced, bool wanted, nt_cl_walk *walk)
{
    nt_cl_axes axes = nt_cl_axes_of(x);
    size_t count = 1;
    for (int axis = 0; axis < x->rank; axis++) {
        axes.sizes[axis] = is_reduced[axis] == wanted ? axes.sizes[axis] : 1;
        count *= (size_t)axes.sizes[axis];
    }
    nt_cl_walk walks[2];
    nt_cl_make_walks(&axes, walks);
    *walk = walks[0];
    return count;
}

static nt_status plan_reduce(nt_cl_planner *p, const nt_node *node)
{
    const nt_value *x = node->inputs[0];
    bool is_reduced[NT_CL_MAX_RANK] = { false };
    NT_CL_TRY(find_reduced(p, node, is_reduced));
    nt_cl_walk kept;
    nt_cl_walk reduced;
    size_t count = walk_part(x, is_reduced, false, &kept);
    size_t length = walk_part(x, is_reduced, true, &reduced);
    record_rows(p, x, count, length, reduced.strides[0] == 1);
    nt_cl_pass_bytes(p, &kept, sizeof kept);
    nt_cl_pass_bytes(p, &reduced, sizeof reduced);
    nt_cl_pass_number(p, nt_node_is(node, "ReduceMax") || nt_node_is(node, "GlobalMaxPool"));
    nt_cl_pass_number(p,
                      nt_node_is(node, "ReduceMean") || nt_node_is(node, "GlobalAveragePool") ? length : 1);
    nt_cl_pass_chain(p);
    return NT_OK;
}

const nt_cl_op nt_cl_reduce = {
    .role = NT_CL_HEAD, .shape_inputs = 1 << 1, .build = build_reduce, .plan = plan_reduce
};

/* Softmax and LogSoftmax */

static nt_status build_softmax(nt_cl_compiler *c, nt_cl_step *step)
{
    step->name = "softmax";
    return nt_cl_build_with_chain(c, step, nt_cl_source_softmax);
}

static nt_status plan_softmax(nt_cl_planner *p, const nt_node *node)
{
    const nt_value *x = node->inputs[0];
    int axis = (int)nt_node_attr(node, "axis")->i;
    size_t inner = nt_cl_span(x, axis + 1, x->rank);
    record_rows(p, x, nt_cl_span(x, 0, axis) * inner, (size_t)x->dims[axis], inner == 1);
    nt_cl_pass_number(p, inner);
    nt_cl_pass_number(p, nt_node_is(node, "LogSoftmax"));
    nt_cl_pass_chain(p);
    return NT_OK;
}

const nt_cl_op nt_cl_softmax = { .role = NT_CL_HEAD, .build = build_softmax, .plan = plan_softmax };

/* LayerNormalization */

static const char *normalization_finishing(const nt_node *node)
{
    return nt_node_input(node, 2) ? "head * $1 + $2" : "head * $1";
}

static nt_status build_normalization(nt_cl_compiler *c, nt_cl_step *step)
{
    step->name = "normalize";
    return nt_cl_build_with_chain(c, step, nt_cl_source_normalize);
}

static nt_status plan_normalization(nt_cl_planner *p, const nt_node *node)
{
    const nt_value *x = node->inputs[0];
    int axis = (int)nt_node_attr(node, "axis")->i;
    record_rows(p, x, nt_cl_span(x, 0, axis), nt_cl_span(x, axis, x->rank), true);
    nt_cl_pass_bytes(p, &nt_node_attr(node, "epsilon")->f, sizeof(float));
    nt_cl_pass_chain(p);
    return NT_OK;
}

const nt_cl_op nt_cl_layer_normalization = { .role = NT_CL_HEAD,
                                             .finishing = normalization_finishing,
                                             .build = build_normalization,
                                             .plan = plan_normalization };
