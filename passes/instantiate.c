/* Gives each call of a model-local function its own copy of the function's ops: with the call's operands and
 * attributes put in, and every other name, at any depth, replaced by one that the model doesn't use. */
#include "base/context.h"
#include "ir/free_names.h"
#include "ir/workspace.h"
#include "lower/lower.h"
#include "passes/names.h"
#include "passes/pass.h"

typedef struct instantiator {
    nt_rewrite *rw;
    nt_model *model;
    nt_name_map functions;
    nt_names names;
    nt_name_map sizes; /* of counted, by function */

    /* A few lines of functions can stand for any number of ops, at any depth. */
    size_t n_ops;
    size_t max_ops;
    int depth; /* of calls, and of the graphs that are nested in them */
    int max_depth;
} instantiator;

typedef struct counted {
    const nt_function *function;
    size_t count; /* of the ops that it stands for */
} counted;

typedef struct call {
    instantiator *in;
    const struct call *caller;
    const nt_net_op *op;
    const nt_function *function; /* NULL for a graph that a caller passes, whose names stay */
    nt_name_map renames;
} call;

static const char *key_of(nt_arena *arena, const char *domain, const char *name, const char *overload)
{
    return nt_arena_printf(arena, "%s\n%s\n%s", nt_domain_is_default(domain) ? "" : domain, name,
                           overload ? overload : "");
}

static nt_status index_functions(instantiator *in)
{
    for (size_t i = 0; i < in->model->functions.count; i++) {
        const nt_function *function = in->model->functions.items[i];
        const char *key = key_of(&in->rw->arena, function->domain, function->name, function->overload);
        if (!key)
            return NT_ERR_MEMORY;
        if (nt_name_map_get(&in->functions, key))
            return nt_fail(NT_ERR_GRAPH, "function '%s' is defined twice", function->name);
        NT_TRY(nt_name_map_put(&in->functions, key, function));
    }
    return NT_OK;
}

/* An operator that the library knows comes before a function of its name, which only spells it out. */
static nt_status find_function(const instantiator *in, const nt_net_op *op, const nt_function **function)
{
    const char *key = key_of(&in->rw->arena, op->domain, op->type, op->detail->overload);
    *function = key && !nt_onnx_lowering(op->domain, op->type) ? nt_name_map_get(&in->functions, key) : NULL;
    return key ? NT_OK : NT_ERR_MEMORY;
}

static nt_status fail_too_many(const instantiator *in)
{
    return nt_fail(NT_ERR_UNSUPPORTED,
                   "the model's functions stand for more than %zu ops; see the option max_function_ops",
                   in->max_ops);
}

/* Counts without copying, so that too many are refused at once. Recursion is left for the copying to name. */
static nt_status count_ops(instantiator *in, const nt_function *function, int depth, size_t *total)
{
    counted *known = nt_name_map_get_bytes(&in->sizes, (const void *)&function, sizeof(nt_function *));
    if (!known && depth < in->max_depth) {
        known = nt_arena_copy(&in->rw->arena, &(counted){ .function = function }, 1, sizeof *known);
        NT_TRY(known ? nt_name_map_put_bytes(&in->sizes, (const void *)&known->function,
                                             sizeof(nt_function *), known)
                     : NT_ERR_MEMORY);
        size_t count = function->ops.count;
        for (size_t i = 0; i < function->ops.count; i++) {
            const nt_function *callee = NULL;
            NT_TRY(find_function(in, function->ops.items[i], &callee));
            if (callee)
                NT_TRY(count_ops(in, callee, depth + 1, &count));
        }
        known->count = count;
    }
    *total += known ? known->count : 0;
    return *total > in->max_ops ? fail_too_many(in) : NT_OK;
}

static nt_status rename_value(call *c, const char **name)
{
    if (!c->function || !**name)
        return NT_OK;
    const char *renamed = nt_name_map_get(&c->renames, *name);
    if (!renamed) {
        const char *wanted = nt_arena_printf(&c->in->rw->arena, "%s_%s", c->function->name, *name);
        NT_TRY(wanted ? nt_names_take(&c->in->names, wanted, &renamed) : NT_ERR_MEMORY);
        NT_TRY(nt_name_map_put(&c->renames, *name, renamed));
    }
    *name = renamed;
    return NT_OK;
}

static nt_status rename_ports(call *c, nt_list *ports)
{
    for (size_t i = 0; i < ports->count; i++) {
        nt_net_port *port = nt_arena_copy(&c->in->model->arena, ports->items[i], 1, sizeof *port);
        NT_TRY(port ? rename_value(c, &port->value) : NT_ERR_MEMORY);
        port->port.name = port->value;
        ports->items[i] = port;
    }
    return NT_OK;
}

static nt_status bind_ops(call *c, nt_net_graph *graph);

/* `graph` is the model's own copy. */
static nt_status bind_graph(call *c, nt_net_graph *graph)
{
    NT_TRY(rename_ports(c, &graph->inputs));
    NT_TRY(rename_ports(c, &graph->outputs));
    NT_TRY(rename_ports(c, &graph->declared));
    for (size_t i = 0; i < graph->initializers.count; i++) {
        nt_named_tensor *copy =
            nt_arena_copy(&c->in->model->arena, graph->initializers.items[i], 1, sizeof *copy);
        NT_TRY(copy ? rename_value(c, &copy->name) : NT_ERR_MEMORY);
        graph->initializers.items[i] = copy;
    }
    return bind_ops(c, graph);
}

/* The op that holds the value of one of the function's attributes, and its place there; NULL if none does. */
static const nt_net_op *find_argument(const call *c, const char *name, size_t *index)
{
    const nt_net_op *holders[] = { c->op, c->function ? c->function->defaults : NULL };
    for (size_t i = 0; c->function && i < 2 && holders[i]; i++) {
        const nt_attr *attr = nt_attr_find(holders[i]->attrs, holders[i]->n_attrs, name);
        if (attr) {
            *index = (size_t)(attr - holders[i]->attrs);
            return holders[i];
        }
    }
    return NULL;
}

/* A reference to an attribute that has no value is dropped. Sets is_passed for each that comes from the
 * caller. */
static nt_status bind_attrs(const call *c, nt_op_draft *draft, bool *is_passed)
{
    const nt_net_op given = draft->op;
    const char *const *references = draft->detail.attr_references;
    nt_attr *attrs = nt_arena_alloc(&c->in->model->arena, given.n_attrs, sizeof *attrs);
    const void **files = nt_arena_alloc(&c->in->model->arena, given.n_attrs, sizeof *files);
    if (!attrs || !files)
        return NT_ERR_MEMORY;
    size_t count = 0;
    for (size_t i = 0; i < given.n_attrs; i++) {
        size_t index = i;
        const nt_net_op *holder =
            references && references[i] ? find_argument(c, references[i], &index) : &given;
        if (!holder)
            continue;
        attrs[count] = holder->attrs[index];
        attrs[count].name = given.attrs[i].name;
        files[count] = holder->detail->attr_files ? holder->detail->attr_files[index] : NULL;
        is_passed[count++] = holder == c->op;
    }
    draft->op.attrs = attrs;
    draft->op.n_attrs = count;
    draft->detail.attr_files = files;
    draft->detail.attr_references = NULL;
    draft->detail.attr_storage = NULL;
    return NT_OK;
}

static nt_status bind_nested_graphs(call *c, nt_op_draft *draft, const bool *is_passed)
{
    NT_TRY(nt_model_edit_graphs(c->in->model, draft, &c->in->rw->arena, &(nt_list){ 0 }));
    call as_passed = { .in = c->in, .caller = c->caller };
    for (size_t i = 0; i < draft->op.n_attrs; i++) {
        const nt_attr *attr = &draft->op.attrs[i];
        for (size_t k = 0; attr->kind == NT_ATTR_GRAPHS && k < attr->count; k++)
            NT_TRY(bind_graph(is_passed[i] ? &as_passed : c, (nt_net_graph *)attr->graphs[k]));
    }
    return NT_OK;
}

/* Runtimes want the names of nodes to differ. */
static nt_status name_op(const call *c, nt_net_op *op)
{
    bool has_names = c->op && c->op->name && *c->op->name && op->name && *op->name;
    op->name = has_names ? nt_arena_printf(&c->in->model->arena, "%s/%s", c->op->name, op->name) : NULL;
    return has_names && !op->name ? NT_ERR_MEMORY : NT_OK;
}

static nt_status instantiate(instantiator *in, const call *caller, nt_list *ops, size_t index);

static nt_status bind_op(call *c, nt_list *ops, size_t index)
{
    if (++c->in->n_ops > c->in->max_ops)
        return fail_too_many(c->in);
    nt_op_draft *draft = NULL;
    NT_TRY(nt_model_edit_op(c->in->model, ops, index, &draft));
    draft->op.net_pos = NT_UNKNOWN;
    NT_TRY(name_op(c, &draft->op));
    for (size_t i = 0; i < draft->op.n_inputs; i++)
        NT_TRY(rename_value(c, &draft->inputs[i]));
    for (size_t i = 0; i < draft->op.n_outputs; i++)
        NT_TRY(rename_value(c, &draft->outputs[i]));
    bool *is_passed = nt_arena_alloc(&c->in->rw->arena, draft->op.n_attrs, sizeof *is_passed);
    NT_TRY(is_passed ? bind_attrs(c, draft, is_passed) : NT_ERR_MEMORY);
    if (nt_next_graphs(&draft->op, &(size_t){ 0 }))
        NT_TRY(bind_nested_graphs(c, draft, is_passed));
    return instantiate(c->in, c, ops, index);
}

static nt_status bind_ops(call *c, nt_net_graph *graph)
{
    if (++c->in->depth > c->in->max_depth)
        return nt_fail(NT_ERR_UNSUPPORTED,
                       "calls of functions nest more than %d deep; see the option max_nesting",
                       c->in->max_depth);
    for (size_t i = 0; i < graph->ops.count; i++)
        NT_TRY(bind_op(c, &graph->ops, i));
    c->in->depth--;
    return nt_sort_graph(c->in->rw, graph);
}

/* An output that is also an input, or another output, needs an op to write it. `copies` lists those ops. */
static nt_status bind_output(call *c, const char *formal, const char *actual, nt_list *copies)
{
    nt_model *model = c->in->model;
    const char *source = nt_name_map_get(&c->renames, formal);
    if (!source)
        return nt_name_map_put(&c->renames, formal, actual);
    nt_net_op identity = {
        .type = "Identity", .inputs = &source, .n_inputs = 1, .outputs = &actual, .n_outputs = 1
    };
    nt_net_op *copy = NULL;
    NT_TRY(nt_model_new_op(model, &identity, &copy));
    return nt_list_push(&c->in->rw->arena, copies, copy);
}

static nt_status bind_call(call *c, nt_net_graph *graph)
{
    const nt_function *function = c->function;
    const nt_net_op *op = c->op;
    nt_model *model = c->in->model;
    if (op->n_inputs > function->inputs.count || op->n_outputs > function->outputs.count)
        return nt_fail(NT_ERR_GRAPH, "it has more inputs or outputs than its function");
    for (size_t i = 0; i < function->inputs.count; i++)
        NT_TRY(
            nt_name_map_put(&c->renames, function->inputs.items[i], i < op->n_inputs ? op->inputs[i] : ""));
    nt_list copies = { 0 };
    for (size_t i = 0; i < op->n_outputs; i++) {
        if (!*op->outputs[i])
            continue;
        NT_TRY(bind_output(c, function->outputs.items[i], op->outputs[i], &copies));
        NT_TRY(nt_model_add_port(model, &graph->outputs, op->outputs[i]));
    }
    for (size_t i = 0; i < function->ops.count; i++)
        NT_TRY(nt_list_push(&model->arena, &graph->ops, function->ops.items[i]));
    NT_TRY(bind_ops(c, graph));
    for (size_t i = 0; i < copies.count; i++)
        NT_TRY(nt_list_push(&model->arena, &graph->ops, copies.items[i]));
    return NT_OK;
}

/* ONNX asks that a function's imports mean what the model's do, so only those that the model lacks matter. */
static nt_status import_opsets(nt_model *model, const nt_function *function)
{
    for (size_t i = 0; i < function->opsets.count; i++) {
        const nt_opset *opset = function->opsets.items[i];
        if (nt_model_opset(model, opset->domain) == 0 && opset->version > 0)
            NT_TRY(nt_list_push(&model->arena, &model->opsets, opset));
    }
    return NT_OK;
}

/* Does nothing unless the op is a call. */
static nt_status instantiate(instantiator *in, const call *caller, nt_list *ops, size_t index)
{
    const nt_function *function = NULL;
    NT_TRY(find_function(in, ops->items[index], &function));
    if (!function)
        return NT_OK;
    for (const call *outer = caller; outer; outer = outer->caller) {
        if (outer->function == function)
            return nt_fail(NT_ERR_GRAPH, "function '%s' is recursive", function->name);
    }
    if (!caller)
        NT_TRY(count_ops(in, function, 0, &(size_t){ in->n_ops }));

    nt_op_draft *draft = NULL;
    NT_TRY(nt_model_edit_op(in->model, ops, index, &draft));
    nt_net_graph *graph = nt_arena_alloc(&in->model->arena, 1, sizeof *graph);
    NT_TRY(graph ? import_opsets(in->model, function) : NT_ERR_MEMORY);
    call c = { .in = in,
               .caller = caller,
               .op = &draft->op,
               .function = function,
               .renames = { .arena = &in->rw->arena } };
    draft->detail.instance = graph;
    nt_status status = bind_call(&c, graph);
    return status == NT_OK ? NT_OK : nt_error_wrap(status, "%s", nt_net_op_label(c.op).text);
}

nt_status nt_pass_instantiate(nt_rewrite *rw)
{
    if (rw->model->functions.count == 0)
        return NT_OK;
    nt_context *ctx = nt_workspace_context(rw->ws);
    instantiator in = {
        .rw = rw,
        .model = rw->model,
        .functions = { .arena = &rw->arena },
        .sizes = { .arena = &rw->arena },
        .max_ops = (size_t)nt_context_limit(ctx, NT_OPTION_MAX_FUNCTION_OPS),
        .max_depth = (int)nt_context_limit(ctx, NT_OPTION_MAX_NESTING),
    };
    NT_TRY(index_functions(&in));
    NT_TRY(nt_names_collect(&rw->arena, rw->model, &in.names));
    for (size_t g = 0; g < rw->graphs.count; g++) {
        nt_list *ops = &((nt_net_graph *)rw->graphs.items[g])->ops;
        for (size_t i = 0; i < ops->count; i++)
            NT_TRY(instantiate(&in, NULL, ops, i));
    }
    return NT_OK;
}
