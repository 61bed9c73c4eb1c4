/* Invents the shapes of a Caffe2 net's inputs that no hint gives, from the weights and the other inputs of
 * the ops that read them. One sweep from the last op to the first carries what readers expect back to the
 * inputs. */
#include "base/checked.h"
#include "eval/bind.h"
#include "passes/pass.h"

typedef struct guess {
    nt_dtype dtype; /* NT_UNDEFINED until there is one */
    int rank;
    int64_t dims[NT_MAX_RANK];
    const char *symbols[NT_MAX_RANK];
} guess;

typedef struct inventor {
    nt_rewrite *rw;
    guess **wanted; /* as the flow's edges */
    const nt_vertex *vertex;
    nt_status status;
} inventor;

static const nt_edge *input_at(const inventor *in, size_t index)
{
    return index < in->vertex->op->n_inputs ? in->vertex->reads[index] : NULL;
}

static bool is_typed(const inventor *in, const nt_edge *edge)
{
    const nt_ir_value *value = nt_edge_value(in->rw->lowered, edge);
    return value && nt_type_is_known(&value->type);
}

static int64_t argument(const inventor *in, const char *name, int64_t fallback)
{
    const nt_attr *attr = nt_attr_find(in->vertex->op->attrs, in->vertex->op->n_attrs, name);
    return attr && attr->kind == NT_ATTR_INT ? attr->i : fallback;
}

/* What is known or expected of an edge. Returns false if nothing is. */
static bool look_up(const inventor *in, const nt_edge *edge, guess *found)
{
    if (!edge)
        return false;
    const nt_port *hint = nt_hint_set_shape(&in->rw->model->hints, edge->name);
    if (is_typed(in, edge)) {
        const nt_type *type = &nt_edge_value(in->rw->lowered, edge)->type;
        *found = (guess){ .dtype = type->dtype, .rank = type->rank };
        for (int axis = 0; axis < type->rank; axis++) {
            found->dims[axis] = nt_dim_is_constant(type->dims[axis]) ? type->dims[axis].value : NT_UNKNOWN;
            found->symbols[axis] = nt_dim_symbol_name(type->dims[axis]);
        }
    } else if (hint && hint->rank != NT_UNKNOWN) {
        *found =
            (guess){ .dtype = hint->dtype == NT_UNDEFINED ? NT_FLOAT32 : hint->dtype, .rank = hint->rank };
        for (int axis = 0; axis < hint->rank; axis++) {
            found->dims[axis] = hint->dims[axis];
            found->symbols[axis] = nt_port_symbol(hint, axis);
        }
    } else if (in->wanted[edge->index]) {
        *found = *in->wanted[edge->index];
    } else {
        return false;
    }
    return true;
}

static void expect(inventor *in, const nt_edge *edge, const guess *shape)
{
    if (!edge || is_typed(in, edge))
        return;
    in->wanted[edge->index] = nt_arena_copy(&in->rw->arena, shape, 1, sizeof *shape);
    if (!in->wanted[edge->index])
        in->status = NT_ERR_MEMORY;
}

static guess vector_of(nt_dtype dtype, const char *symbol)
{
    return (guess){ .dtype = dtype, .rank = 1, .dims = { NT_UNKNOWN }, .symbols = { symbol } };
}

static guess ragged_vector(inventor *in, nt_dtype dtype, const nt_edge *edge)
{
    const char *symbol =
        nt_dim_type_symbol(&in->rw->arena, NT_DIM_BATCH_OF_FEATURE_MAX_DEFAULT, edge->name, 0);
    if (!symbol)
        in->status = NT_ERR_MEMORY;
    return vector_of(dtype, symbol);
}

static void from_fc_weights(inventor *in)
{
    guess weights;
    int64_t axis = argument(in, "axis", 1);
    int64_t axis_w = argument(in, "axis_w", 1);
    if (!look_up(in, input_at(in, 1), &weights) || axis < 1 || axis >= NT_MAX_RANK)
        return;
    axis_w += axis_w < 0 ? weights.rank : 0;
    bool is_transposed = strcmp(in->vertex->op->type, "FCTransposed") == 0;
    int64_t width = 1;
    for (int i = 0; i < weights.rank; i++) {
        if ((i < axis_w) == is_transposed &&
            (weights.dims[i] < 0 || !nt_mul_i64(width, weights.dims[i], &width)))
            return;
    }
    guess x = { .dtype = strcmp(in->vertex->op->type, "Int8FC") == 0 ? NT_UINT8 : weights.dtype,
                .rank = (int)axis + 1 };
    for (int i = 0; i < axis - 1; i++)
        x.dims[i] = 1;
    x.dims[axis - 1] = NT_UNKNOWN;
    x.symbols[axis - 1] = NT_BATCH_SYMBOL;
    x.dims[axis] = width;
    expect(in, input_at(in, 0), &x);
}

/* `weights` may be NULL. */
static void expect_lookup(inventor *in, const nt_edge *indices, const nt_edge *lengths,
                          const nt_edge *weights)
{
    guess ids;
    if (!indices)
        return;
    if (!look_up(in, indices, &ids))
        ids = ragged_vector(in, NT_INT64, indices);
    expect(in, indices, &ids);
    ids.dtype = NT_FLOAT32;
    expect(in, weights, &ids);
    guess counts = vector_of(NT_INT32, NT_BATCH_SYMBOL);
    expect(in, lengths, &counts);
}

static void from_sparse_lengths(inventor *in)
{
    if (strcmp(in->vertex->op->type, "SparseLengthsSumSparseLookup") == 0)
        expect_lookup(in, input_at(in, 0), input_at(in, 1), input_at(in, 3));
    else if (strstr(in->vertex->op->type, "Weighted"))
        expect_lookup(in, input_at(in, 2), input_at(in, 3), input_at(in, 1));
    else
        expect_lookup(in, input_at(in, 1), input_at(in, 2), NULL);
}

static void from_lengths_range_fill(inventor *in)
{
    guess counts = vector_of(NT_INT32, NT_BATCH_SYMBOL);
    expect(in, input_at(in, 0), &counts);
}

static const nt_edge *result(const inventor *in)
{
    return in->vertex->op->n_outputs > 0 ? in->vertex->writes[0] : NULL;
}

/* Every input is expected to be like the first that is known. */
static void from_siblings(inventor *in)
{
    guess known;
    size_t count = in->vertex->op->n_inputs;
    size_t first = 0;
    while (first < count && !(is_typed(in, input_at(in, first)) && look_up(in, input_at(in, first), &known)))
        first++;
    for (size_t i = 0; first < count && i < count; i++)
        expect(in, input_at(in, i), &known);
}

static int64_t concat_axis(const inventor *in, int rank)
{
    const nt_attr *order = nt_attr_find(in->vertex->op->attrs, in->vertex->op->n_attrs, "order");
    bool is_channels_last = order && order->kind == NT_ATTR_STRING && strcmp(order->s, "NHWC") == 0;
    int64_t axis = argument(in, "axis", is_channels_last ? 3 : 1);
    return axis < 0 ? axis + rank : axis;
}

/* A lone unknown input is the result less the others. */
static void through_concat(inventor *in)
{
    if (argument(in, "add_axis", 0)) {
        from_siblings(in);
        return;
    }
    guess rest;
    if (!look_up(in, result(in), &rest))
        return;
    int64_t axis = concat_axis(in, rest.rank);
    if (axis < 0 || axis >= rest.rank || rest.dims[axis] < 0)
        return;
    const nt_edge *unknown = NULL;
    for (size_t i = 0; i < in->vertex->op->n_inputs; i++) {
        guess part;
        if (look_up(in, input_at(in, i), &part)) {
            if (part.rank != rest.rank || part.dims[axis] < 0 || part.dims[axis] > rest.dims[axis])
                return;
            rest.dims[axis] -= part.dims[axis];
        } else if (unknown) {
            return;
        } else {
            unknown = input_at(in, i);
        }
    }
    expect(in, unknown, &rest);
}

static void through_legacy_broadcast(inventor *in)
{
    guess shape;
    if (!argument(in, "broadcast", 0))
        return;
    if (!look_up(in, input_at(in, 0), &shape) && !look_up(in, result(in), &shape))
        return;
    expect(in, input_at(in, 0), &shape);
    expect(in, input_at(in, 1), &shape);
}

static void through_elementwise(inventor *in)
{
    guess shape;
    if (!look_up(in, result(in), &shape))
        return;
    if (strcmp(in->vertex->op->type, "Int8Quantize") == 0)
        shape.dtype = NT_FLOAT32;
    expect(in, input_at(in, 0), &shape);
}

typedef void (*rule)(inventor *in);

static rule rule_for(const char *type)
{
    static const struct {
        const char *type;
        rule apply;
    } rules[] = {
        { "FC", from_fc_weights },
        { "FCTransposed", from_fc_weights },
        { "Int8FC", from_fc_weights },
        { "LengthsRangeFill", from_lengths_range_fill },
        { "Concat", through_concat },
        { "Add", through_legacy_broadcast },
        { "Mul", through_legacy_broadcast },
        { "Int8Quantize", through_elementwise },
        { "Clip", through_elementwise },
        { "Copy", through_elementwise },
        { "Logit", through_elementwise },
        { "Relu", through_elementwise },
        { "ReplaceNaN", through_elementwise },
        { "Scale", through_elementwise },
        { "Sigmoid", through_elementwise },
        { "StopGradient", through_elementwise },
        { "Tanh", through_elementwise },
    };
    if (strncmp(type, "SparseLengths", strlen("SparseLengths")) == 0)
        return from_sparse_lengths;
    for (size_t i = 0; i < NT_COUNT_OF(rules); i++) {
        if (strcmp(type, rules[i].type) == 0)
            return rules[i].apply;
    }
    return NULL;
}

static nt_status add_hint(const inventor *in, const nt_edge *edge, const guess *shape, bool *has_added)
{
    nt_model *model = in->rw->model;
    if (!edge || !shape || nt_hint_set_shape(&model->hints, edge->name))
        return NT_OK;
    nt_port hint = { .name = edge->name,
                     .dtype = shape->dtype,
                     .rank = shape->rank,
                     .dims = shape->dims,
                     .dim_names = shape->symbols };
    *has_added = true;
    return nt_hint_set_put_shape(&model->arena, &model->hints, &hint);
}

/* No shape rule can know that the lengths add up to at most batch x seq, so a hint says it. */
static nt_status bound_range_fill(inventor *in, bool *has_added)
{
    if (strcmp(in->vertex->op->type, "LengthsRangeFill") != 0 || !result(in) ||
        in->rw->model->max_seq_size == 0)
        return NT_OK;
    guess positions = ragged_vector(in, NT_INT32, result(in));
    return in->status == NT_OK ? add_hint(in, result(in), &positions, has_added) : in->status;
}

static bool are_inputs_hinted(const nt_rewrite *rw)
{
    for (size_t i = 0; i < rw->lowered->inputs.count; i++) {
        if (!nt_hint_set_shape(&rw->model->hints, ((const nt_edge *)rw->lowered->inputs.items[i])->name))
            return false;
    }
    return true;
}

nt_status nt_invent_shapes(nt_rewrite *rw, bool *has_added)
{
    const nt_lowered *lowered = rw->lowered;
    if (rw->model->max_seq_size == 0 && are_inputs_hinted(rw))
        return NT_OK;
    inventor in = { .rw = rw,
                    .wanted = nt_arena_alloc(&rw->arena, lowered->flow.edges.count, sizeof(guess *)) };
    if (!in.wanted)
        return NT_ERR_MEMORY;
    for (size_t i = lowered->flow.n_vertices; i-- > 0;) {
        in.vertex = &lowered->flow.vertices[i];
        rule apply = rule_for(in.vertex->op->type);
        if (apply)
            apply(&in);
        NT_TRY(in.status);
        NT_TRY(bound_range_fill(&in, has_added));
    }
    for (size_t i = 0; i < lowered->inputs.count; i++) {
        const nt_edge *input = lowered->inputs.items[i];
        NT_TRY(add_hint(&in, input, in.wanted[input->index], has_added));
    }
    return NT_OK;
}
