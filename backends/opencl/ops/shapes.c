/* Arithmetic on the shapes of a sized graph. */
#include "backends/opencl/ops/op.h"

size_t nt_cl_bytes_of(const nt_value *value)
{
    return nt_dtype_bytes(value->dtype, (size_t)value->count);
}

size_t nt_cl_span(const nt_value *value, int begin, int end)
{
    size_t span = 1;
    for (int axis = begin; axis < end; axis++)
        span *= (size_t)value->dims[axis];
    return span;
}

nt_cl_axes nt_cl_axes_of(const nt_value *value)
{
    nt_cl_axes axes = { .rank = value->rank };
    for (int axis = 0; axis < value->rank; axis++) {
        axes.sizes[axis] = value->dims[axis];
        axes.strides[0][axis] = axes.strides[1][axis] = (int64_t)nt_cl_span(value, axis + 1, value->rank);
    }
    return axes;
}

static bool continues(const nt_cl_walk *walk, int64_t stride)
{
    int last = walk->rank - 1;
    return last >= 0 && stride == (int64_t)walk->strides[last] * walk->sizes[last];
}

void nt_cl_make_walks(const nt_cl_axes *axes, nt_cl_walk walks[2])
{
    walks[0] = walks[1] = (nt_cl_walk){ 0 };
    for (int axis = axes->rank - 1; axis >= 0; axis--) {
        if (axes->sizes[axis] == 1)
            continue;
        bool merges =
            continues(&walks[0], axes->strides[0][axis]) && continues(&walks[1], axes->strides[1][axis]);
        for (int set = 0; set < 2; set++) {
            nt_cl_walk *walk = &walks[set];
            if (!merges) {
                walk->sizes[walk->rank] = 1;
                walk->strides[walk->rank++] = (int)axes->strides[set][axis];
            }
            walk->sizes[walk->rank - 1] *= (unsigned)axes->sizes[axis];
        }
    }
}

nt_status nt_cl_read_list(const nt_cl_planner *p, const nt_node *node, size_t input, nt_cl_list *list)
{
    const nt_value *value = nt_node_input(node, input);
    *list = (nt_cl_list){ .count = value ? (size_t)value->count : 0 };
    if (!value || list->count == 0)
        return NT_OK;
    if (list->count > NT_CL_COUNT_OF(list->items))
        return nt_host_fail(p->graph->host, NT_ERR_UNSUPPORTED, "'%s' lists too many axes", value->name);
    const void *data = NULL;
    NT_CL_TRY(nt_value_data(p->graph, value, &data));
    for (size_t i = 0; i < list->count; i++)
        list->items[i] = value->dtype == NT_INT32 ? ((const int32_t *)data)[i] : ((const int64_t *)data)[i];
    return NT_OK;
}

int nt_cl_listed_axis(const nt_cl_list *axes, size_t index, int rank)
{
    int64_t axis = axes->count > 0 ? axes->items[index] : (int64_t)index;
    return (int)(axis < 0 ? axis + rank : axis);
}
