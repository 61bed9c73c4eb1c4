/* A plug-in that saves its programs. Loaded with machine=build it has no device, and with machine=server no
 * compiler. Its programs must hold the option `level`, but not `card`. With breaks_on=Tanh, it can't compile
 * that. */
#include <stdio.h>
#include <stdlib.h>

#include <nettransform/plugin.h>

enum {
    MAX_OPERANDS = 8,
    VALUE_SIZE = 16
};

typedef struct card {
    bool has_compiler;
    bool has_device;
    bool breaks_on_tanh;
    char level[VALUE_SIZE];
    char number[VALUE_SIZE];
} card;

static nt_status supports_node(const nt_offer *offer, const nt_node *node)
{
    if (node->n_inputs > MAX_OPERANDS || node->n_outputs > MAX_OPERANDS)
        return nt_refuse(offer, "too many operands");
    return NT_OK;
}

static nt_status supports(void *self, const nt_offer *offer)
{
    (void)self;
    return nt_offer_each_node(offer, supports_node);
}

static nt_status compile(void *self, const nt_graph *graph, void **program)
{
    *program = self;
    for (size_t i = 0; i < graph->n_nodes; i++) {
        if (((card *)self)->breaks_on_tanh && nt_node_is(graph->nodes[i], "Tanh"))
            return nt_host_fail(graph->host, NT_ERR_BACKEND, "internal compiler error");
    }
    return ((card *)self)->has_compiler ? NT_OK : nt_host_fail(graph->host, NT_ERR_BACKEND, "no compiler");
}

static void find_views(const nt_call *call, const nt_value *const *values, size_t count,
                       const nt_view **views)
{
    for (size_t i = 0; i < count; i++)
        views[i] = values[i] ? call->values[values[i]->index] : NULL;
}

static nt_status run(void *self, void *program, nt_call *call)
{
    (void)program;
    nt_status status =
        ((card *)self)->has_device ? NT_OK : nt_host_fail(call->host, NT_ERR_BACKEND, "no device");
    for (size_t i = 0; i < call->graph->n_nodes && status == NT_OK; i++) {
        const nt_node *node = call->graph->nodes[i];
        const nt_view *inputs[MAX_OPERANDS];
        const nt_view *outputs[MAX_OPERANDS];
        find_views(call, node->inputs, node->n_inputs, inputs);
        find_views(call, node->outputs, node->n_outputs, outputs);
        status = nt_call_reference(call, node, inputs, outputs);
    }
    return status;
}

static void release(void *self, void *program)
{
    (void)self;
    (void)program;
}

static nt_status name_target(void *self, nt_host *host, const char **target)
{
    (void)self;
    (void)host;
    *target = "saving 1";
    return NT_OK;
}

static nt_status save(void *self, const nt_graph *graph, void *program, void **bytes, size_t *size)
{
    (void)program;
    *size = strlen(((card *)self)->level);
    *bytes = nt_host_allocate(graph->host, *size);
    if (!*bytes)
        return NT_ERR_MEMORY;
    memcpy(*bytes, ((card *)self)->level, *size);
    return NT_OK;
}

static nt_status load(void *self, const nt_graph *graph, const void *bytes, size_t size, void **program)
{
    const card *c = self;
    if (!c->has_device)
        return nt_host_fail(graph->host, NT_ERR_BACKEND, "no device");
    if (size != strlen(c->level) || memcmp(bytes, c->level, size) != 0)
        return nt_host_fail(graph->host, NT_ERR_BACKEND, "it was compiled at another level");
    *program = self;
    return NT_OK;
}

static const nt_option_info *option_at(void *self, size_t index)
{
    (void)self;
    static const nt_option_info options[] = {
        { sizeof(nt_option_info), "level", "N", "1", "How hard to optimise" },
        { sizeof(nt_option_info), "card", "N", "0", "Which card to use" },
    };
    return index < sizeof options / sizeof options[0] ? &options[index] : NULL;
}

static bool option_is_in_key(void *self, const char *key)
{
    (void)self;
    return strcmp(key, "card") != 0;
}

static char *value_of(card *c, const char *key)
{
    return strcmp(key, "card") == 0 ? c->number : c->level;
}

static nt_status set_option(void *self, nt_host *host, const char *key, const char *value)
{
    (void)host;
    snprintf(value_of(self, key), VALUE_SIZE, "%s", value);
    return NT_OK;
}

static nt_status get_option(void *self, nt_host *host, const char *key, char *buffer, size_t capacity)
{
    (void)host;
    snprintf(buffer, capacity, "%s", value_of(self, key));
    return NT_OK;
}

static bool argument_is(nt_loader *loader, const char *key, const char *value)
{
    const char *given = nt_loader_argument(loader, key);
    return given && strcmp(given, value) == 0;
}

static nt_status load_plugin(nt_loader *loader)
{
    card *c = malloc(sizeof *c);
    if (!c)
        return NT_ERR_MEMORY;
    *c = (card){ .has_compiler = !argument_is(loader, "machine", "server"),
                 .has_device = !argument_is(loader, "machine", "build"),
                 .breaks_on_tanh = argument_is(loader, "breaks_on", "Tanh"),
                 .level = "1",
                 .number = "0" };
    uint64_t shapes = argument_is(loader, "shapes", "fixed") ? NT_BACKEND_FIXED_SHAPES : 0;
    const nt_backend_vtable vtable = {
        .struct_size = sizeof vtable,
        .core_version = NT_CORE_VERSION,
        .name = "saving",
        .flags = NT_BACKEND_HOST_VALUES | shapes,
        .supports = supports,
        .compile = compile,
        .run = run,
        .release = release,
        .destroy = free,
        .target = name_target,
        .save = save,
        .load = load,
        .option_is_in_key = option_is_in_key,
        .option_at = option_at,
        .set_option = set_option,
        .get_option = get_option,
    };
    nt_status status = nt_loader_add_backend(loader, NULL, &vtable, c);
    if (status != NT_OK)
        free(c);
    return status;
}

NT_DEFINE_PLUGIN(load_plugin)
