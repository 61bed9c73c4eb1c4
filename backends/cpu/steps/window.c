#include "backends/cpu/steps/window.h"

#include "backends/cpu/plan/match.h"

/* Convolutions copy their input with its padding, which must stay in proportion. */
enum {
    LARGEST_STEP = 256
};

static bool attr_is_within(const nt_node *node, const char *name, int64_t least, int64_t most)
{
    const nt_attr *attr = nt_node_attr(node, name);
    for (size_t i = 0; attr && i < attr->count; i++) {
        if (attr->ints[i] < least || attr->ints[i] > most)
            return false;
    }
    return true;
}

bool nt_cpu_attr_is_all(const nt_node *node, const char *name, int64_t value)
{
    return attr_is_within(node, name, value, value);
}

bool nt_cpu_has_simple_window(const nt_node *node)
{
    return nt_cpu_is_float_node(node) && nt_cpu_has_simple_geometry(node);
}

bool nt_cpu_has_simple_geometry(const nt_node *node)
{
    return node->inputs[0]->rank == 4 && attr_is_within(node, "kernel_shape", 1, INT32_MAX) &&
           attr_is_within(node, "strides", 1, LARGEST_STEP) &&
           attr_is_within(node, "dilations", 1, LARGEST_STEP) &&
           attr_is_within(node, "pads", 0, LARGEST_STEP);
}

static size_t attr_item(const nt_node *node, const char *name, size_t index, size_t otherwise)
{
    const nt_attr *attr = nt_node_attr(node, name);
    return attr ? (size_t)attr->ints[index] : otherwise;
}

/* A global pool has none of these attributes. */
static nt_cpu_axis axis_of(const nt_node *node, size_t axis)
{
    size_t in = (size_t)node->inputs[0]->dims[2 + axis];
    return (nt_cpu_axis){ .in = in,
                          .out = (size_t)node->outputs[0]->dims[2 + axis],
                          .kernel = attr_item(node, "kernel_shape", axis, in),
                          .stride = attr_item(node, "strides", axis, 1),
                          .dilation = attr_item(node, "dilations", axis, 1),
                          .pad_before = attr_item(node, "pads", axis, 0),
                          .pad_after = attr_item(node, "pads", 2 + axis, 0) };
}

nt_cpu_window nt_cpu_window_of(const nt_cpu_sizing *sizing)
{
    const nt_node *node = sizing->graph->nodes[sizing->step->node->index];
    const int64_t *dims = node->inputs[0]->dims;
    return (nt_cpu_window){ (size_t)dims[0], (size_t)dims[1], axis_of(node, 0), axis_of(node, 1) };
}

nt_status nt_cpu_prepare_window(const nt_cpu_sizing *sizing)
{
    nt_cpu_window window = nt_cpu_window_of(sizing);
    return nt_cpu_keep_prepared(sizing, &window, sizeof window);
}

void nt_cpu_run_window_rows(const nt_cpu_job *job, nt_cpu_window_row row, nt_cpu_range range)
{
    const nt_cpu_window *w = job->plan->prepared;
    const float *in = nt_cpu_input(job, 0);
    float *out = nt_cpu_output(job);
    nt_cpu_epilogue epilogue = row.epilogue;
    row.window = w;
    for (size_t i = range.begin; i < range.end; i++) {
        size_t offset = i * w->x.out * w->channels;
        row.image = in + i / w->y.out * w->y.in * w->x.in * w->channels;
        row.y = i % w->y.out;
        row.out = out + offset;
        row.epilogue = nt_cpu_epilogue_at(epilogue, 0, offset);
        job->kernels->window(&row);
    }
}

void nt_cpu_for_window_rows(const nt_cpu_job *job, nt_cpu_range_task *task)
{
    const nt_cpu_window *w = job->plan->prepared;
    size_t row_cost = nt_cpu_times(w->x.out * w->channels, w->y.kernel * w->x.kernel);
    nt_cpu_parallel(job, w->images * w->y.out, row_cost, task);
}
