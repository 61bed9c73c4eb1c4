/* Formulas on axes and sizes. */
#include "lower/formula.h"

nt_axis_list nt_lower_axis_list(nt_lower *l, const char *name)
{
    nt_axis_list list = { 0 };
    size_t count = 0;
    const int64_t *items = nt_lower_ints(l, name, &count);
    if (count > NT_MAX_RANK) {
        nt_lower_fail(l, NT_ERR_UNSUPPORTED, "'%s' has %zu items, and the highest rank is %d", name, count,
                      NT_MAX_RANK);
        return list;
    }
    for (; list.count < count; list.count++)
        list.items[list.count] = items[list.count];
    return list;
}

bool nt_lower_known_list(nt_lower *l, nt_ir_value *value, nt_axis_list *list)
{
    const nt_dim *elements = NULL;
    size_t count = 0;
    list->count = 0;
    if (l->status != NT_OK || value->type.rank != 1)
        return false;
    if (nt_dim_is(value->type.dims[0], 0))
        return true;
    if (!nt_lower_check(l, nt_ir_value_elements(value, NT_MAX_RANK, &elements, &count)))
        return false;
    if (!elements || count > NT_MAX_RANK)
        return false;
    for (size_t i = 0; i < count; i++) {
        if (!nt_dim_is_constant(elements[i]))
            return false;
        list->items[i] = elements[i].value;
    }
    list->count = count;
    return true;
}

void nt_lower_normalize_axes(nt_lower *l, nt_axis_list *axes, int rank)
{
    for (size_t i = 0; i < axes->count; i++)
        axes->items[i] = nt_lower_axis(l, axes->items[i], rank);
}

nt_dim nt_span_size(nt_lower *l, nt_axis_span span)
{
    const nt_type *type = &span.of->type;
    if (l->status != NT_OK || span.first < 0 || span.first >= span.end || span.end > type->rank)
        return nt_dim_of(1);
    nt_dim size = nt_dim_product(l->graph->dims, type->dims + span.first, span.end - span.first);
    nt_lower_check(l, nt_dim_pool_take_status(l->graph->dims));
    return size;
}

static nt_ir_value *emit_axis_size(nt_lower *l, nt_ir_value *x, int axis)
{
    nt_dim size = nt_span_size(l, nt_span_axis(x, axis));
    if (nt_dim_is_constant(size))
        return nt_lower_int64s(l, &size.value, 1);
    return nt_emit(l, (nt_emit_spec){ .op = "Shape",
                                      NT_INPUTS(x),
                                      NT_ATTRS(nt_attr_int("start", axis), nt_attr_int("end", axis + 1)) });
}

nt_ir_value *nt_emit_size(nt_lower *l, nt_axis_span span)
{
    nt_dim size = nt_span_size(l, span);
    if (nt_dim_is_constant(size))
        return nt_lower_int64s(l, &size.value, 1);
    nt_ir_value *product = emit_axis_size(l, span.of, span.first);
    for (int axis = span.first + 1; axis < span.end; axis++)
        product = nt_emit_binary(l, "Mul", product, emit_axis_size(l, span.of, axis));
    return product;
}

/* Writes the spans' sizes, with -1 for those that vary, and returns how many do. */
static size_t measure_spans(nt_lower *l, const nt_axis_span *spans, size_t count, int64_t *sizes)
{
    size_t n_varying = 0;
    for (size_t i = 0; i < count; i++) {
        nt_dim size = nt_span_size(l, spans[i]);
        sizes[i] = nt_dim_is_constant(size) ? size.value : -1;
        n_varying += !nt_dim_is_constant(size);
    }
    return n_varying;
}

nt_ir_value *nt_emit_sizes(nt_lower *l, const nt_axis_span *spans, size_t count)
{
    int64_t *sizes = nt_lower_alloc(l, count, sizeof *sizes);
    nt_ir_value **parts = nt_lower_alloc(l, count, sizeof(nt_ir_value *));
    if (!sizes || !parts)
        return nt_lower_int64s(l, NULL, 0);
    if (measure_spans(l, spans, count, sizes) == 0)
        return nt_lower_int64s(l, sizes, count);
    for (size_t i = 0; i < count; i++)
        parts[i] = nt_emit_size(l, spans[i]);
    return nt_emit_concat(l, parts, count, 0);
}

nt_ir_value *nt_emit_shape(nt_lower *l, nt_ir_value *x)
{
    int64_t dims[NT_MAX_RANK];
    if (nt_type_static_dims(&x->type, dims))
        return nt_lower_int64s(l, dims, (size_t)x->type.rank);
    return nt_emit_unary(l, "Shape", x);
}

nt_ir_value *nt_emit_scalar_size(nt_lower *l, nt_axis_span span)
{
    return nt_emit_on_axis(l, "Squeeze", nt_emit_size(l, span), 0);
}

nt_ir_value *nt_emit_count_up(nt_lower *l, nt_ir_value *end)
{
    nt_ir_value *start = nt_lower_scalar(l, NT_INT64, 0);
    nt_ir_value *step = nt_lower_scalar(l, NT_INT64, 1);
    return nt_emit(l, (nt_emit_spec){ .op = "Range", NT_INPUTS(start, end, step) });
}

nt_ir_value *nt_emit_reshape(nt_lower *l, nt_ir_value *x, nt_ir_value *shape)
{
    return nt_emit(
        l, (nt_emit_spec){ .op = "Reshape", NT_INPUTS(x, shape), NT_ATTRS(nt_attr_int("allowzero", 1)) });
}

nt_ir_value *nt_emit_reshape_to(nt_lower *l, nt_ir_value *x, const nt_axis_span *spans, size_t count)
{
    int64_t sizes[NT_MAX_RANK] = { 0 };
    size_t n_varying = measure_spans(l, spans, count, sizes);
    bool has_zero = false;
    for (size_t i = 0; i < count; i++)
        has_zero |= sizes[i] == 0;

    /* A lone -1 is determined as long as no other size is 0. */
    if (n_varying <= 1 && !has_zero)
        return nt_emit_binary(l, "Reshape", x, nt_lower_int64s(l, sizes, count));
    return nt_emit_reshape(l, x, nt_emit_sizes(l, spans, count));
}

nt_ir_value *nt_emit_reshape_reduced(nt_lower *l, nt_ir_value *x, nt_ir_value *like, int axis)
{
    nt_axis_span spans[NT_MAX_RANK];
    size_t count = 0;
    for (int i = 0; i < like->type.rank; i++)
        spans[count++] = (nt_axis_span){ like, i, i == axis ? i : i + 1 };
    return nt_emit_reshape_to(l, x, spans, count);
}

nt_ir_value *nt_emit_reshape_like(nt_lower *l, nt_ir_value *x, nt_ir_value *like)
{
    return nt_emit_reshape_reduced(l, x, like, -1);
}

nt_ir_value *nt_emit_vector(nt_lower *l, nt_ir_value *x)
{
    nt_axis_span all = nt_span_from(x, 0);
    return x->type.rank == 1 ? x : nt_emit_reshape_to(l, x, &all, 1);
}

nt_ir_value *nt_emit_flatten(nt_lower *l, nt_ir_value *x, int axis)
{
    if (x->type.rank == 2 && axis == 1)
        return x;
    return nt_emit(l, (nt_emit_spec){ .op = "Flatten", NT_INPUTS(x), NT_ATTRS(nt_attr_int("axis", axis)) });
}

nt_ir_value *nt_emit_concat(nt_lower *l, nt_ir_value *const *parts, size_t count, int axis)
{
    if (count == 1)
        return parts[0];
    return nt_emit(
        l, (nt_emit_spec){
               .op = "Concat", .inputs = parts, .n_inputs = count, NT_ATTRS(nt_attr_int("axis", axis)) });
}

nt_ir_value *nt_emit_move_axis(nt_lower *l, nt_ir_value *x, int from, int to)
{
    int rank = x->type.rank;
    if (from == to || l->status != NT_OK)
        return x;
    int64_t perm[NT_MAX_RANK];
    int next = 0;
    for (int axis = 0; axis < rank; axis++) {
        if (next == from)
            next++;
        perm[axis] = axis == to ? from : next++;
    }
    return nt_emit_transpose(l, x, perm, (size_t)rank);
}

nt_ir_value *nt_emit_transpose(nt_lower *l, nt_ir_value *x, const int64_t *perm, size_t rank)
{
    return nt_emit(
        l, (nt_emit_spec){ .op = "Transpose", NT_INPUTS(x), NT_ATTRS(nt_attr_ints("perm", perm, rank)) });
}

nt_ir_value *nt_emit_on_axis(nt_lower *l, const char *op, nt_ir_value *x, int64_t axis)
{
    return nt_emit_binary(l, op, x, nt_lower_int64s(l, &axis, 1));
}

nt_ir_value **nt_emit_split(nt_lower *l, nt_ir_value *x, int axis, nt_ir_value *sizes)
{
    size_t count = l->op->n_outputs;
    nt_attr attrs[] = { nt_attr_int("axis", axis), nt_attr_int("num_outputs", (int64_t)count) };
    nt_dim size = nt_span_size(l, nt_span_axis(x, axis));
    if (count == 0)
        nt_lower_fail(l, NT_ERR_GRAPH, "has no outputs");
    else if (!sizes && nt_dim_is_constant(size) && size.value % (int64_t)count != 0)
        nt_lower_fail(l, NT_ERR_SHAPE, "axis %d has size %lld, which does not split into %zu equal parts",
                      axis, (long long)size.value, count);

    nt_ir_value **parts = nt_lower_alloc(l, count, sizeof(nt_ir_value *));
    if (!parts)
        return NULL;
    nt_emit_spec spec = { .op = "Split", NT_INPUTS(x, sizes), .attrs = attrs, .n_attrs = sizes ? 1 : 2 };
    nt_emit_many(l, spec, NULL, parts, count);
    return l->status == NT_OK ? parts : NULL;
}
