/* Conv, MaxPool and AveragePool, along one axis or two. */
#include "backends/opencl/ops/op.h"

enum {
    LARGEST_SETTING = 1 << 14, /* so that a tap's position fits 32 bits */
    MOST_UNFOLDED = 1 << 24    /* elements at a time: enough to fill a large GPU, in 64 MB */
};

static nt_status check_window(const nt_offer *offer, const nt_node *node)
{
    int spatial = node->inputs[0]->rank - 2;
    if (spatial > 2)
        return nt_refuse(offer, "it has %s along 1 or 2 axes, not %d", node->op, spatial);
    static const char *const settings[] = { "kernel_shape", "strides", "dilations", "pads" };
    for (size_t i = 0; i < NT_CL_COUNT_OF(settings); i++) {
        const nt_attr *attr = nt_node_attr(node, settings[i]);
        for (size_t k = 0; attr && k < attr->count; k++) {
            if (attr->ints[k] > LARGEST_SETTING)
                return nt_refuse(offer, "its kernels take %s of up to %d", settings[i], LARGEST_SETTING);
        }
    }
    return NT_OK;
}

/* Axis -1 stands for the height that a window along one axis lacks. */
static nt_cl_slide slide_of(const nt_node *node, int axis)
{
    if (axis < 0)
        return (nt_cl_slide){ .input = 1, .output = 1, .taps = 1, .stride = 1, .dilation = 1 };
    const nt_attr *pads = nt_node_attr(node, "pads");
    return (nt_cl_slide){ .input = (int)node->inputs[0]->dims[axis + 2],
                          .output = (int)node->outputs[0]->dims[axis + 2],
                          .taps = (int)nt_node_attr(node, "kernel_shape")->ints[axis],
                          .stride = (int)nt_node_attr(node, "strides")->ints[axis],
                          .dilation = (int)nt_node_attr(node, "dilations")->ints[axis],
                          .before = (int)pads->ints[axis],
                          .after = (int)pads->ints[pads->count / 2 + (size_t)axis] };
}

static nt_cl_window window_of(const nt_node *node)
{
    int last = node->inputs[0]->rank - 3;
    return (nt_cl_window){ (int)node->inputs[0]->dims[1], slide_of(node, last - 1), slide_of(node, last) };
}

/* Conv */

static const char *conv_finishing(const nt_node *node)
{
    return nt_node_input(node, 2) ? "head + #2" : "head";
}

static nt_status build_conv(nt_cl_compiler *c, nt_cl_step *step)
{
    if (nt_node_attr(step->head, "group")->i > 1) {
        step->name = "grouped_conv";
        return nt_cl_build_with_chain(c, step, nt_cl_source_grouped_conv);
    }
    step->name = "conv_gemm";
    NT_CL_TRY(nt_cl_blas_build(c->program->instance, c->arena.host, false));
    NT_CL_TRY(nt_cl_build(c, "", nt_cl_source_unfold, &step->unfold));
    return nt_cl_build_with_chain(c, step, nt_cl_source_epilogue);
}

static void record_grouped_conv(nt_cl_planner *p, const nt_node *node, const nt_cl_window *w)
{
    const nt_value *y = node->outputs[0];
    nt_cl_record_kernel(p, p->step->kernel, (size_t)y->count);
    nt_cl_pass_number(p, (size_t)y->count);
    nt_cl_pass_tensor(p, node->inputs[0]);
    nt_cl_pass_tensor(p, node->inputs[1]);
    nt_cl_pass_bytes(p, w, sizeof *w);
    nt_cl_pass_number(p, (size_t)y->dims[1]);
    nt_cl_pass_number(p, (size_t)nt_node_attr(node, "group")->i);
    nt_cl_pass_chain(p);
}

static bool is_pointwise(nt_cl_slide slide)
{
    return slide.taps == 1 && slide.stride == 1 && slide.before == 0 && slide.after == 0;
}

/* The matrix of `width` windows from `first` on. For one image and a pointwise window, that is the input. */
static nt_cl_home *record_unfold(nt_cl_planner *p, const nt_node *node, const nt_cl_window *w, size_t first,
                                 size_t width)
{
    const nt_value *x = node->inputs[0];
    size_t count = (size_t)w->channels * width;
    if (is_pointwise(w->y) && is_pointwise(w->x) && x->dims[0] == 1 && count == (size_t)x->count)
        return nt_cl_home_of(p, x);
    nt_cl_home *matrix = nt_cl_temporary(p, count * (size_t)(w->y.taps * w->x.taps) * sizeof(float));
    nt_cl_record_kernel(p, p->step->unfold, count);
    nt_cl_pass_number(p, count);
    nt_cl_pass_tensor(p, x);
    nt_cl_pass_home(p, matrix, 0);
    nt_cl_pass_bytes(p, w, sizeof *w);
    nt_cl_pass_number(p, first);
    nt_cl_pass_number(p, width);
    return matrix;
}

/* The whole batch is one product, since the small planes of late layers would leave a GPU idle. */
static void record_conv_product(nt_cl_planner *p, const nt_node *node, const nt_cl_window *w)
{
    const nt_value *weights = node->inputs[1];
    const nt_value *y = node->outputs[0];
    size_t filters = (size_t)y->dims[1];
    size_t depth = nt_cl_span(weights, 1, weights->rank);
    size_t windows = (size_t)y->count / filters;
    nt_cl_home *result = nt_cl_temporary(p, nt_cl_bytes_of(y));
    if (depth == 0) {
        nt_cl_record(p, NT_CL_CLEAR, nt_cl_bytes_of(y));
        nt_cl_pass_home(p, result, 0);
    }
    size_t bands = (depth * windows + MOST_UNFOLDED - 1) / MOST_UNFOLDED;
    bands = bands < windows ? bands : windows;
    for (size_t band = 0; band < bands; band++) {
        size_t first = windows * band / bands;
        size_t width = windows * (band + 1) / bands - first;
        nt_cl_home *matrix = record_unfold(p, node, w, first, width);
        nt_cl_record_product(p, &(nt_cl_product){ .batch = 1,
                                                  .rows = filters,
                                                  .columns = width,
                                                  .depth = depth,
                                                  .alpha = 1,
                                                  .a.row_stride = depth,
                                                  .b.row_stride = width,
                                                  .c.row_stride = windows });
        nt_cl_pass_tensor(p, weights);
        nt_cl_pass_home(p, matrix, 0);
        nt_cl_pass_home(p, result, first * sizeof(float));
    }
    nt_cl_record_epilogue(p, result, filters, (size_t)y->dims[0], nt_cl_span(y, 2, y->rank));
}

static nt_status plan_conv(nt_cl_planner *p, const nt_node *node)
{
    nt_cl_window w = window_of(node);
    if (p->step->unfold)
        record_conv_product(p, node, &w);
    else
        record_grouped_conv(p, node, &w);
    return NT_OK;
}

const nt_cl_op nt_cl_conv = { .role = NT_CL_HEAD,
                              .check = check_window,
                              .finishing = conv_finishing,
                              .build = build_conv,
                              .plan = plan_conv };

/* Pools */

static nt_status build_pool(nt_cl_compiler *c, nt_cl_step *step)
{
    step->name = "pool";
    return nt_cl_build_with_chain(c, step, nt_cl_source_pool);
}

static nt_status plan_pool(nt_cl_planner *p, const nt_node *node)
{
    nt_cl_window w = window_of(node);
    bool takes_maximum = nt_node_is(node, "MaxPool");
    size_t count = (size_t)node->outputs[0]->count;
    nt_cl_record_kernel(p, p->step->kernel, count);
    nt_cl_pass_number(p, count);
    nt_cl_pass_tensor(p, node->inputs[0]);
    nt_cl_pass_bytes(p, &w, sizeof w);
    nt_cl_pass_number(p, takes_maximum);
    nt_cl_pass_number(p, !takes_maximum && nt_node_attr(node, "count_include_pad")->i);
    nt_cl_pass_chain(p);
    return NT_OK;
}

const nt_cl_op nt_cl_pool = {
    .role = NT_CL_HEAD, .check = check_window, .build = build_pool, .plan = plan_pool
};
