/* Typing a control-flow op. A body is lowered in the op's own core graph, so it shares what it captures,
 * symbols and constants included. A loop's body is lowered again until the types that go in cover those that
 * come out. */
#include "eval/control.h"

#include "base/error.h"
#include "eval/bind.h"
#include "ir/item_type.h"
#include "ir/quantization.h"

/* Loops inside loops multiply the rounds, so past these a loop's variables just have unknown types. */
enum {
    MAX_ROUNDS = 3,
    MAX_TYPED_DEPTH = 3
};

typedef struct variable {
    bool is_set;
    nt_type type;
    uint32_t open_axes; /* those that already stand for any size */
} variable;

typedef struct typer {
    nt_lowered *outer;
    nt_arena *arena;
    const nt_vertex *vertex;
    nt_control *control;
    variable *variables;   /* as the registers */
    nt_name_map registers; /* of variable, by the names that bodies use */
    bool has_widened;
} typer;

static const nt_type unknown_type = { .rank = NT_UNKNOWN };

static size_t register_of(const typer *t, const variable *v)
{
    return (size_t)(v - t->variables);
}

static nt_status set_type(const typer *t, variable *v, nt_dtype dtype, int rank, const nt_dim *dims)
{
    v->is_set = true;
    v->type = (nt_type){ .dtype = dtype, .rank = rank };
    v->type.dims = nt_arena_copy(t->arena, dims, rank > 0 ? (size_t)rank : 0, sizeof *dims);
    return v->type.dims ? nt_dim_pool_take_status(t->outer->graph->dims) : NT_ERR_MEMORY;
}

/* Of two branches, the larger bound holds. A loop may go on growing a value. */
static nt_dim either_size(const typer *t, nt_dim a, nt_dim b)
{
    int64_t most = nt_dim_most(a) > nt_dim_most(b) ? nt_dim_most(a) : nt_dim_most(b);
    bool is_bounded = t->control->kind == NT_CONTROL_IF && most != INT64_MAX;
    return nt_dim_fresh(t->outer->graph->dims, is_bounded ? most : NT_UNKNOWN);
}

static nt_status widen_items(typer *t, nt_type *type, const nt_type *other)
{
    nt_type wider = *other;
    const nt_type *before = type->item;
    if (t->control->kind != NT_CONTROL_IF && nt_dim_is(type->dims[0], 0))
        NT_TRY(nt_item_type_loosen(t->outer->graph, other->item, &wider.item));
    NT_TRY(nt_item_type_of_both(t->outer->graph, type, &wider, &type->item));
    t->has_widened |= type->item != before;
    return NT_OK;
}

/* Makes the variable's type cover `other` too. */
static nt_status widen(typer *t, variable *v, const nt_type *other)
{
    if (!v->is_set) {
        *v = (variable){ .is_set = true, .type = *other };
        return NT_OK;
    }
    nt_type *type = &v->type;
    bool is_same_type =
        type->dtype == other->dtype && nt_quantization_equal(type->quantization, other->quantization);
    if (!is_same_type || type->rank != other->rank) {
        nt_dtype dtype = is_same_type ? type->dtype : NT_UNDEFINED;
        t->has_widened |= type->rank != NT_UNKNOWN || type->dtype != dtype;
        *type = (nt_type){ .dtype = dtype, .rank = NT_UNKNOWN };
        return NT_OK;
    }
    if (nt_dtype_is_container(type->dtype) && type->rank != NT_UNKNOWN)
        NT_TRY(widen_items(t, type, other));
    nt_dim *dims = nt_arena_copy(t->arena, type->dims, type->rank > 0 ? (size_t)type->rank : 0, sizeof *dims);
    if (!dims)
        return NT_ERR_MEMORY;
    for (int axis = 0; axis < type->rank; axis++) {
        if (nt_dim_equal(dims[axis], other->dims[axis]) || v->open_axes >> axis & 1)
            continue;
        dims[axis] = either_size(t, dims[axis], other->dims[axis]);
        v->open_axes |= 1U << axis;
        t->has_widened = true;
    }
    type->dims = dims;
    return nt_dim_pool_take_status(t->outer->graph->dims);
}

/* Binding a body's names */

static nt_status add_input(const typer *t, nt_body *body, const nt_edge *edge, size_t source)
{
    body->sources[body->lowered->inputs.count] = source;
    return nt_list_push(t->arena, &body->lowered->inputs, edge);
}

static nt_status bind_variable(const typer *t, nt_body *body, const nt_edge *edge, const variable *v)
{
    NT_TRY(nt_bind_unknown(body->lowered, edge));
    nt_edge_value(body->lowered, edge)->type = v->is_set ? v->type : unknown_type;
    return add_input(t, body, edge, register_of(t, v));
}

static nt_status bind_outer(const typer *t, nt_body *body, const nt_edge *edge)
{
    const variable *v = nt_name_map_get(&t->registers, edge->name);
    if (!v)
        return nt_fail(NT_ERR_GRAPH, "its body reads '%s', which is undefined", edge->name);
    size_t source = register_of(t, v);
    if (source >= t->control->first_variable)
        return bind_variable(t, body, edge, v);
    nt_ir_value *captured = nt_edge_value(t->outer, t->vertex->reads[source]);
    body->lowered->values[edge->index] = captured;
    return captured->is_constant ? NT_OK : add_input(t, body, edge, source);
}

static nt_status bind_own(nt_lowered *inner, const char *name, const nt_edge **edge)
{
    *edge = nt_name_map_get(&inner->flow.by_name, name);
    if (*edge && (*edge)->writer)
        return nt_fail(NT_ERR_GRAPH, "its body writes '%s', which is an input or an initializer of that body",
                       name);
    if (*edge && nt_edge_value(inner, *edge))
        *edge = NULL;
    return NT_OK;
}

/* An ONNX body declares its inputs, which are the first variables, and may have initializers. */
static nt_status bind_declared(const typer *t, nt_body *body)
{
    const nt_net_graph *graph = body->graph;
    const nt_edge *edge = NULL;
    for (size_t i = 0; i < graph->inputs.count; i++) {
        NT_TRY(bind_own(body->lowered, ((const nt_net_port *)graph->inputs.items[i])->value, &edge));
        if (edge)
            NT_TRY(bind_variable(t, body, edge, &t->variables[t->control->first_variable + i]));
    }
    for (size_t i = 0; i < graph->initializers.count; i++) {
        const nt_named_tensor *initializer = graph->initializers.items[i];
        NT_TRY(bind_own(body->lowered, initializer->name, &edge));
        if (!edge)
            continue;
        if (!initializer->tensor)
            return nt_fail(NT_ERR_UNSUPPORTED, "initializer '%s' is of a kind that can't be read",
                           edge->name);
        NT_TRY(nt_bind_unknown(body->lowered, edge));
        NT_TRY(nt_ir_value_set_constant(nt_edge_value(body->lowered, edge), initializer->tensor));
    }
    return NT_OK;
}

static nt_status find_target(const typer *t, const nt_body *body, size_t index, size_t *target)
{
    const nt_control *c = t->control;
    if (t->outer->model->format == NT_FORMAT_ONNX) {
        size_t first = c->kind == NT_CONTROL_LOOP ? c->first_variable + NT_LOOP_CONDITION : c->first_variable;
        *target = first + index + (index >= c->n_carried ? c->n_slices : 0);
        return NT_OK;
    }
    const char *name = ((const nt_net_port *)body->graph->outputs.items[index])->port.name;
    const variable *v = nt_name_map_get(&t->registers, name);
    if (!v || register_of(t, v) < c->first_variable)
        return nt_fail(NT_ERR_GRAPH, "its body writes '%s', which is not among its outputs", name);
    *target = register_of(t, v);
    return NT_OK;
}

static nt_status lower_body(const typer *t, nt_body *body)
{
    NT_TRY(nt_lowered_begin_body(t->outer, body->graph, &body->lowered));
    const nt_flow *flow = &body->lowered->flow;
    body->sources = nt_arena_alloc(t->arena, flow->edges.count, sizeof *body->sources);
    body->targets = nt_arena_alloc(t->arena, flow->outputs.count, sizeof *body->targets);
    if (!body->sources || !body->targets)
        return NT_ERR_MEMORY;
    if (t->outer->model->format == NT_FORMAT_ONNX)
        NT_TRY(bind_declared(t, body));
    for (size_t i = 0; i < flow->edges.count; i++) {
        const nt_edge *edge = flow->edges.items[i];
        if (!edge->writer && !nt_edge_value(body->lowered, edge))
            NT_TRY(bind_outer(t, body, edge));
    }
    for (size_t i = 0; i < flow->outputs.count; i++)
        NT_TRY(find_target(t, body, i, &body->targets[i]));
    return nt_lowered_walk(body->lowered);
}

static const nt_type *result_type(const nt_body *body, size_t index)
{
    return &nt_edge_value(body->lowered, body->lowered->flow.outputs.items[index])->type;
}

/* Branches */

/* The branch that a constant condition takes, or else NT_MAX_BODIES. */
static nt_status find_certain_branch(const typer *t, size_t *branch)
{
    nt_ir_value *condition = nt_edge_value(t->outer, t->vertex->reads[0]);
    const nt_view *view = NULL;
    *branch = NT_MAX_BODIES;
    if (!condition->is_constant || condition->type.dtype != NT_BOOL)
        return NT_OK;
    NT_TRY(nt_ir_value_pin(condition, &view));
    if (view->count == 1)
        *branch = *(const uint8_t *)view->data ? 0 : 1;
    nt_ir_value_unpin(condition);
    return NT_OK;
}

static nt_status lower_branch(const typer *t, nt_body *body)
{
    body->status = body->graph ? lower_body(t, body) : NT_OK;
    if (body->status != NT_ERR_SHAPE)
        return body->status;
    body->lowered = NULL;
    body->failure = nt_arena_strdup(t->arena, nt_last_error());
    return body->failure ? NT_OK : NT_ERR_MEMORY;
}

static nt_status type_branches(typer *t)
{
    nt_body *bodies = t->control->bodies;
    size_t certain = 0;
    NT_TRY(find_certain_branch(t, &certain));
    for (size_t b = 0; b < NT_MAX_BODIES; b++)
        NT_TRY(lower_branch(t, &bodies[b]));
    bool can_run = false;
    for (size_t b = 0; b < NT_MAX_BODIES; b++) {
        if (bodies[b].failure || (certain != NT_MAX_BODIES && b != certain))
            continue;
        can_run = true;
        for (size_t i = 0; bodies[b].lowered && i < bodies[b].lowered->flow.outputs.count; i++)
            NT_TRY(widen(t, &t->variables[bodies[b].targets[i]], result_type(&bodies[b], i)));
    }
    return can_run ? NT_OK : nt_fail(NT_ERR_SHAPE, "%s", bodies[certain % NT_MAX_BODIES].failure);
}

/* Loops */

static nt_status type_iteration(typer *t, nt_body *body)
{
    const nt_control *c = t->control;
    NT_TRY(lower_body(t, body));
    for (size_t i = 0; i < body->lowered->flow.outputs.count; i++) {
        size_t target = body->targets[i];
        if (target >= c->n_registers - c->n_stacked)
            t->variables[target] = (variable){ .is_set = true, .type = *result_type(body, i) };
        else if (target >= c->first_carried)
            NT_TRY(widen(t, &t->variables[target], result_type(body, i)));
    }
    return NT_OK;
}

static nt_status type_loop(typer *t)
{
    nt_control *c = t->control;
    t->has_widened = true;
    for (int round = t->outer->depth < MAX_TYPED_DEPTH ? 0 : MAX_ROUNDS; t->has_widened; round++) {
        for (size_t i = 0; round == MAX_ROUNDS && i < c->n_kept; i++)
            t->variables[c->first_carried + i] = (variable){ .is_set = true, .type = unknown_type };
        t->has_widened = false;
        for (size_t b = NT_MAX_BODIES; b-- > 0;) {
            if (c->bodies[b].graph)
                NT_TRY(type_iteration(t, &c->bodies[b]));
        }
    }
    return NT_OK;
}

/* Sets *trips where an input's type tells it. */
static nt_status type_slices(const typer *t, nt_dim *trips)
{
    const nt_control *c = t->control;
    for (size_t i = 0; i < c->n_slices; i++) {
        const nt_type *whole = &nt_edge_value(t->outer, t->vertex->reads[c->n_carried + i])->type;
        nt_dim dims[NT_MAX_RANK];
        int axis = 0;
        if (whole->rank != NT_UNKNOWN) {
            NT_TRY(nt_scan_axis_resolve(&c->slice_axes[i], whole->rank, &axis));
            *trips = whole->dims[axis];
        }
        for (int k = 0; k < whole->rank - 1; k++)
            dims[k] = whole->dims[k < axis ? k : k + 1];
        NT_TRY(set_type(t, &t->variables[c->first_carried + c->n_carried + i], whole->dtype,
                        whole->rank == NT_UNKNOWN ? NT_UNKNOWN : whole->rank - 1, dims));
    }
    return NT_OK;
}

/* After no iterations a size that varies is 0, so it can't keep its symbol. */
static nt_status type_stack(const typer *t, size_t index, nt_dim trips)
{
    const nt_control *c = t->control;
    variable *v = &t->variables[c->n_registers - c->n_stacked + index];
    nt_type slice = v->type;
    if (slice.rank == NT_UNKNOWN)
        return NT_OK;
    if (slice.rank == NT_MAX_RANK)
        return nt_fail(NT_ERR_UNSUPPORTED, "a scan output has more than %d axes", NT_MAX_RANK);
    int axis = 0;
    if (c->stack_axes)
        NT_TRY(nt_scan_axis_resolve(&c->stack_axes[index], slice.rank + 1, &axis));
    nt_dim dims[NT_MAX_RANK];
    dims[axis] = trips;
    for (int k = 0; k < slice.rank; k++) {
        nt_dim dim = slice.dims[k];
        int64_t bound = nt_dim_most(dim) == INT64_MAX ? NT_UNKNOWN : nt_dim_most(dim);
        dims[k < axis ? k : k + 1] =
            nt_dim_is_constant(dim) ? dim : nt_dim_fresh(t->outer->graph->dims, bound);
    }
    return set_type(t, v, slice.dtype, slice.rank + 1, dims);
}

/* A sequence gives each iteration an item, and a tensor itself. */
static nt_status type_map(typer *t)
{
    const nt_control *c = t->control;
    nt_ir_graph *graph = t->outer->graph;
    for (size_t i = 0; i < c->n_slices; i++) {
        const nt_type *whole = &nt_edge_value(t->outer, t->vertex->reads[i])->type;
        variable *v = &t->variables[c->first_variable + i];
        *v = (variable){ .is_set = true, .type = *whole };
        if (whole->dtype == NT_SEQUENCE)
            NT_TRY(nt_type_of_item(graph, whole, &v->type));
    }
    NT_TRY(type_iteration(t, &t->control->bodies[0]));

    const nt_type *first = &nt_edge_value(t->outer, t->vertex->reads[0])->type;
    nt_dim length = first->rank == 1 ? first->dims[0] : nt_dim_fresh(graph->dims, NT_UNKNOWN);
    for (size_t i = c->n_registers - c->n_stacked; i < c->n_registers; i++) {
        const nt_type *item = NULL;
        NT_TRY(nt_item_type_loosen(graph, &t->variables[i].type, &item));
        NT_TRY(set_type(t, &t->variables[i], NT_SEQUENCE, 1, &length));
        t->variables[i].type.item = item;
    }
    return NT_OK;
}

/* The op */

static nt_status name_registers(typer *t)
{
    const nt_vertex *vertex = t->vertex;
    for (size_t i = 0; i < vertex->n_reads; i++) {
        if (vertex->reads[i])
            NT_TRY(nt_name_map_put(&t->registers, vertex->reads[i]->name, &t->variables[i]));
    }
    for (size_t i = 0; t->outer->model->format == NT_FORMAT_CAFFE2 && i < vertex->op->n_outputs; i++)
        NT_TRY(nt_name_map_put(&t->registers, vertex->op->outputs[i], &t->variables[vertex->n_reads + i]));
    return NT_OK;
}

static nt_status type_variables(typer *t)
{
    const nt_control *c = t->control;
    for (size_t i = 0; i < c->n_carried; i++) {
        const nt_ir_value *initial = nt_edge_value(t->outer, t->vertex->reads[c->first_initial + i]);
        t->variables[c->first_carried + i] = (variable){ .is_set = true, .type = initial->type };
    }
    if (c->kind == NT_CONTROL_IF)
        return type_branches(t);
    if (c->kind == NT_CONTROL_MAP)
        return type_map(t);

    const nt_dim one = nt_dim_of(1);
    nt_dim trips = nt_dim_fresh(t->outer->graph->dims, NT_UNKNOWN);
    for (size_t i = 0; c->kind == NT_CONTROL_LOOP && i < NT_LOOP_FIRST_CARRIED; i++)
        NT_TRY(set_type(t, &t->variables[c->first_variable + i], i == NT_LOOP_ITERATION ? NT_INT64 : NT_BOOL,
                        c->loop_scalar_rank[i], &one));
    NT_TRY(type_slices(t, &trips));
    NT_TRY(type_loop(t));
    for (size_t i = 0; i < c->n_stacked; i++)
        NT_TRY(type_stack(t, i, trips));
    return NT_OK;
}

nt_status nt_lower_control(nt_lowered *lowered, nt_lowered_op *result)
{
    nt_arena *arena = &lowered->graph->arena;
    const nt_vertex *vertex = result->vertex;
    nt_control *c = nt_arena_alloc(arena, 1, sizeof *c);
    if (!c)
        return NT_ERR_MEMORY;
    NT_TRY(nt_control_describe(arena, lowered->model, vertex, c));
    typer t = { .outer = lowered,
                .arena = arena,
                .vertex = vertex,
                .control = c,
                .variables = nt_arena_alloc(arena, c->n_registers, sizeof(variable)),
                .registers = { .arena = arena } };
    if (!t.variables)
        return NT_ERR_MEMORY;
    NT_TRY(name_registers(&t));
    NT_TRY(type_variables(&t));

    result->control = c;
    for (size_t i = 0; i < vertex->op->n_outputs; i++) {
        if (!vertex->writes[i])
            continue;
        const variable *v = &t.variables[nt_control_output_register(c, i)];
        NT_TRY(nt_bind_unknown(lowered, vertex->writes[i]));
        nt_edge_value(lowered, vertex->writes[i])->type = v->is_set ? v->type : unknown_type;
    }
    return NT_OK;
}
