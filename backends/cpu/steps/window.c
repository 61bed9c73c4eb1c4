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

bool nt_cpu_has_no_padding(const nt_node *node)
{
    return nt_cpu_attr_is_all(node, "pads", 0) && strcmp(nt_node_attr(node, "auto_pad")->s, "NOTSET") == 0;
}

bool nt_cpu_counts_padding(const nt_node *pool)
{
    return nt_cpu_int_attr(pool, "count_include_pad", 0) != 0 || nt_cpu_has_no_padding(pool);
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

static nt_cpu_axis axis_of(const nt_node *node, nt_cpu_border border, size_t axis)
{
    size_t in = (size_t)node->inputs[0]->dims[2 + axis];
    return (nt_cpu_axis){ .in = in - border.before[axis] - border.after[axis],
                          .out = (size_t)node->outputs[0]->dims[2 + axis],
                          .kernel = attr_item(node, "kernel_shape", axis, in),
                          .stride = attr_item(node, "strides", axis, 1),
                          .dilation = attr_item(node, "dilations", axis, 1),
                          .pad_before = attr_item(node, "pads", axis, 0) + border.before[axis],
                          .pad_after = attr_item(node, "pads", 2 + axis, 0) + border.after[axis] };
}

nt_cpu_window nt_cpu_window_of(const nt_cpu_sizing *sizing)
{
    const nt_node *node = sizing->graph->nodes[sizing->step->node->index];
    const int64_t *dims = node->inputs[0]->dims;
    nt_cpu_border border = sizing->step->border;
    return (nt_cpu_window){ (size_t)dims[0], (size_t)dims[1], axis_of(node, border, 0),
                            axis_of(node, border, 1) };
}

nt_status nt_cpu_prepare_window(const nt_cpu_sizing *sizing)
{
    nt_cpu_window window = nt_cpu_window_of(sizing);
    return nt_cpu_keep_prepared(sizing, &window, sizeof window);
}
