#include "backends/cpu/plan/match.h"

bool nt_cpu_is_float_node(const nt_node *node)
{
    for (size_t i = 0; i < node->n_inputs; i++) {
        if (node->inputs[i] && node->inputs[i]->dtype != NT_FLOAT32)
            return false;
    }
    return node->outputs[0] && node->outputs[0]->dtype == NT_FLOAT32;
}

bool nt_cpu_is_weight(const nt_value *value)
{
    return value->is_constant && value->dtype == NT_FLOAT32 && value->count > 0;
}

bool nt_cpu_same_size(const nt_value *a, int a_axis, const nt_value *b, int b_axis)
{
    if (a->dims[a_axis] != NT_UNKNOWN || b->dims[b_axis] != NT_UNKNOWN)
        return a->dims[a_axis] == b->dims[b_axis];
    return strcmp(a->dim_names[a_axis], b->dim_names[b_axis]) == 0;
}

bool nt_cpu_same_shape(const nt_value *a, const nt_value *b)
{
    bool same = a->rank == b->rank;
    for (int axis = 0; same && axis < a->rank; axis++)
        same = nt_cpu_same_size(a, axis, b, axis);
    return same;
}

bool nt_cpu_is_row_of(const nt_value *row, const nt_value *whole, int axis)
{
    int missing_axes = whole->rank - row->rank;
    bool fits = missing_axes >= 0 && missing_axes <= axis;
    for (int i = 0; fits && i < row->rank; i++)
        fits =
            missing_axes + i < axis ? row->dims[i] == 1 : nt_cpu_same_size(row, i, whole, missing_axes + i);
    return fits;
}

const nt_value *nt_cpu_other_input(const nt_node *node, const nt_value *known)
{
    return node->inputs[node->inputs[0] == known ? 1 : 0];
}

const nt_node *nt_cpu_follower(const nt_cpu_compiler *compiler, const nt_node *node, const char *op)
{
    const nt_node *reader = node ? nt_cpu_only_reader(compiler, node->outputs[0]) : NULL;
    return reader && nt_node_is(reader, op) ? reader : NULL;
}

int64_t nt_cpu_int_attr(const nt_node *node, const char *name, int64_t otherwise)
{
    const nt_attr *attr = nt_node_attr(node, name);
    return attr ? attr->i : otherwise;
}

float nt_cpu_float_attr(const nt_node *node, const char *name, float otherwise)
{
    const nt_attr *attr = nt_node_attr(node, name);
    return attr ? attr->f : otherwise;
}

nt_status nt_cpu_read_scalar(const nt_cpu_compiler *compiler, const nt_value *value, double *scalar)
{
    *scalar = NAN;
    if (!value->is_constant || value->count != 1)
        return NT_OK;
    const void *data = NULL;
    NT_CPU_TRY(nt_value_data(compiler->graph, value, &data));
    if (value->dtype == NT_FLOAT32)
        *scalar = *(const float *)data;
    else if (value->dtype == NT_FLOAT64)
        *scalar = *(const double *)data;
    else if (value->dtype == NT_INT32)
        *scalar = *(const int32_t *)data;
    else if (value->dtype == NT_INT64)
        *scalar = (double)*(const int64_t *)data;
    nt_value_data_done(compiler->graph, value);
    return NT_OK;
}

nt_status nt_cpu_match_clamp(const nt_cpu_compiler *compiler, const nt_node *node, nt_cpu_clamp *clamp,
                             bool *matches)
{
    *matches = false;
    double limits[2] = { 0, INFINITY };
    if (nt_node_is(node, "Clip")) {
        limits[0] = -INFINITY;
        for (size_t i = 0; i < 2; i++) {
            if (nt_node_input(node, i + 1))
                NT_CPU_TRY(nt_cpu_read_scalar(compiler, node->inputs[i + 1], &limits[i]));
        }
    } else if (!nt_node_is(node, "Relu")) {
        return NT_OK;
    }
    *matches = nt_cpu_is_float_node(node) && !isnan(limits[0]) && !isnan(limits[1]);
    if (*matches)
        *clamp = (nt_cpu_clamp){ (float)limits[0], (float)limits[1] };
    return NT_OK;
}

nt_status nt_cpu_match_square(const nt_cpu_compiler *compiler, const nt_node *pow, bool *matches)
{
    double exponent = 0;
    NT_CPU_TRY(nt_cpu_read_scalar(compiler, pow->inputs[1], &exponent));
    *matches = exponent == 2 && pow->inputs[1]->rank <= pow->inputs[0]->rank;
    return NT_OK;
}

nt_status nt_cpu_match_row_mean(const nt_cpu_compiler *compiler, const nt_node *mean, bool *matches)
{
    const nt_value *in = mean->inputs[0];
    double axis = NAN;
    if (nt_node_input(mean, 1))
        NT_CPU_TRY(nt_cpu_read_scalar(compiler, mean->inputs[1], &axis));
    *matches = in->dtype == NT_FLOAT32 && in->rank > 0 && (axis == -1 || axis == in->rank - 1);
    return NT_OK;
}
