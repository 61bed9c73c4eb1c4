#include "tests/support/backend.h"

#include "base/text.h"

enum {
    SCRATCH_ALIGNMENT = 64
};

static void enter(test_backend *self)
{
    if (atomic_fetch_add(&self->calls_in_progress, 1) != 0)
        self->overlaps++;
}

static nt_status leave(test_backend *self, nt_status status)
{
    self->calls_in_progress--;
    return status;
}

static bool is_listed(const char *list, const char *type)
{
    nt_span item;
    for (const char *cursor = list; nt_next_item(&cursor, &item);) {
        if (item.size == strlen(type) && memcmp(item.start, type, item.size) == 0)
            return true;
    }
    return false;
}

static nt_status refuse_if_foreign(const nt_offer *offer, const nt_node *node)
{
    return node->is_foreign ? nt_refuse(offer, "%s is foreign", node->op) : NT_OK;
}

static nt_status supports(void *state, const nt_offer *offer)
{
    test_backend *self = state;
    self->offers++;
    if (is_listed(self->refused_types, offer->source->type))
        return nt_refuse(offer, "no kernel for %s", offer->source->type);
    if (self->refused_positions && self->refused_positions[offer->source->net_pos])
        return nt_refuse(offer, "not this one");
    return self->on_offer ? self->on_offer(self, offer) : nt_offer_each_node(offer, refuse_if_foreign);
}

static nt_status claim(void *state, const nt_offer *offer)
{
    test_backend *self = state;
    return self->on_claim(self, offer);
}

static nt_status open_device(void *state, nt_host *host)
{
    test_backend *self = state;
    return self->on_open(self, host);
}

static nt_status compile(void *state, const nt_graph *graph, void **program)
{
    test_backend *self = state;
    enter(self);
    if (self->fails_to_compile)
        return leave(self, nt_host_fail(graph->host, NT_ERR_BACKEND, "the compiler is broken"));
    nt_status status = self->on_compile ? self->on_compile(self, graph) : NT_OK;
    if (status != NT_OK)
        return leave(self, status);
    size_t index = atomic_fetch_add(&self->compiles, 1);
    if (index < MAX_RECORDED_GRAPHS)
        self->graphs[index] = graph;
    *program = (void *)graph;
    return leave(self, NT_OK);
}

static nt_status name_target(void *state, nt_host *host, const char **target)
{
    (void)host;
    *target = ((test_backend *)state)->target;
    return NT_OK;
}

/* A saved program is just the target's name. */
static nt_status save(void *state, const nt_graph *graph, void *program, void **bytes, size_t *size)
{
    test_backend *self = state;
    *size = strlen(self->target);
    *bytes = nt_host_allocate(graph->host, *size);
    if (!*bytes)
        return NT_ERR_MEMORY;
    if (self->fails_to_save || program != graph)
        return nt_host_fail(graph->host, NT_ERR_BACKEND, "the saver is broken");
    memcpy(*bytes, self->target, *size);
    return NT_OK;
}

static nt_status load(void *state, const nt_graph *graph, const void *bytes, size_t size, void **program)
{
    test_backend *self = state;
    if (self->fails_to_load)
        return nt_host_fail(graph->host, NT_ERR_BACKEND, "the loader is broken");
    if ((uintptr_t)bytes % SCRATCH_ALIGNMENT != 0 || size != strlen(self->target) ||
        memcmp(bytes, self->target, size) != 0)
        return nt_host_fail(graph->host, NT_ERR_BACKEND, "these are not the bytes that were saved");
    self->loads++;
    *program = (void *)graph;
    return NT_OK;
}

/* The plan is the sized graph itself, and the scratch holds the views of one node's operands. */
static nt_status prepare(void *state, void *program, const nt_graph *sized, void **plan,
                         size_t *scratch_bytes)
{
    (void)program;
    test_backend *self = state;
    enter(self);
    nt_status status = self->on_prepare ? self->on_prepare(self, sized) : NT_OK;
    if (status != NT_OK)
        return leave(self, status);
    self->prepares++;
    *plan = (void *)sized;
    *scratch_bytes = 0;
    for (size_t i = 0; i < sized->n_nodes; i++) {
        size_t bytes = (sized->nodes[i]->n_inputs + sized->nodes[i]->n_outputs) * sizeof(nt_view *);
        if (bytes > *scratch_bytes)
            *scratch_bytes = bytes;
    }
    return leave(self, NT_OK);
}

static void find_views(const nt_call *call, const nt_value *const *values, size_t count,
                       const nt_view **views)
{
    for (size_t i = 0; i < count; i++)
        views[i] = values[i] ? call->values[values[i]->index] : NULL;
}

/* A foreign node is left to `on_run`. */
static nt_status run_node(nt_call *call, const nt_node *node)
{
    nt_status status = nt_call_check(call);
    if (status != NT_OK || node->is_foreign)
        return status;
    const nt_view **inputs = call->scratch;
    const nt_view **outputs = inputs + node->n_inputs;
    find_views(call, node->inputs, node->n_inputs, inputs);
    find_views(call, node->outputs, node->n_outputs, outputs);
    return nt_call_reference(call, node, inputs, outputs);
}

static nt_status run(void *state, void *program, nt_call *call)
{
    const nt_graph *compiled = program;
    if (call->plan != call->graph || compiled->n_values != call->graph->n_values ||
        (uintptr_t)call->scratch % SCRATCH_ALIGNMENT != 0)
        return nt_host_fail(call->host, NT_ERR_BACKEND, "the call doesn't match its program and plan");
    test_backend *self = state;
    enter(self);
    self->runs++;
    nt_status status = self->on_run ? self->on_run(self, call) : NT_OK;
    for (size_t i = 0; i < call->graph->n_nodes && status == NT_OK; i++)
        status = run_node(call, call->graph->nodes[i]);
    return leave(self, status);
}

static void release_plan(void *state, void *program, void *plan)
{
    (void)program;
    (void)plan;
    test_backend *self = state;
    enter(self);
    self->plan_releases++;
    leave(self, NT_OK);
}

static void release(void *state, void *program)
{
    (void)program;
    test_backend *self = state;
    enter(self);
    self->releases++;
    leave(self, NT_OK);
}

static void destroy(void *state)
{
    test_backend *self = state;
    self->destroys++;
}

static nt_status state_costs(void *state, nt_host *host, nt_costs *costs)
{
    (void)host;
    *costs = ((test_backend *)state)->costs;
    return NT_OK;
}

nt_status test_backend_register(nt_context *ctx, test_backend *backend)
{
    nt_backend_vtable vtable = {
        .struct_size = sizeof vtable,
        .core_version = NT_CORE_VERSION,
        .name = backend->name ? backend->name : "test",
        .flags = backend->flags | NT_BACKEND_HOST_VALUES,
        .supports = supports,
        .compile = compile,
        .run = run,
        .release = release,
        .prepare = prepare,
        .release_plan = release_plan,
        .destroy = destroy,
        .costs = state_costs,
        .target = backend->target ? name_target : NULL,
        .save = backend->target ? save : NULL,
        .load = backend->target ? load : NULL,
        .claim = backend->on_claim ? claim : NULL,
        .open = backend->on_open ? open_device : NULL,
    };
    return nt_backend_register(ctx, &vtable, backend);
}
