/* A plug-in with one instance for each card. They take Relu, and multiply its result by their option `gain`.
 *
 * Load arguments: cards=N (default 1), and fault=fail|twins|half|old|newer, which spoils the last card.
 * Built with PLUGIN_ABI, it claims that ABI. */
#include <stdio.h>
#include <stdlib.h>

#include <nettransform/plugin.h>

#ifndef PLUGIN_ABI
#define PLUGIN_ABI NT_PLUGIN_ABI
#endif

typedef struct card {
    nt_host *host;
    long gain;
    long most_gain; /* 9 on the first card, 8 on the second */
} card;

static nt_status supports_node(const nt_offer *offer, const nt_node *node)
{
    return nt_node_is(node, "Relu") ? NT_OK : nt_refuse(offer, "only Relu");
}

static nt_status supports(void *self, const nt_offer *offer)
{
    (void)self;
    return nt_offer_each_node(offer, supports_node);
}

static nt_status compile(void *self, const nt_graph *graph, void **program)
{
    *program = nt_host_allocate(graph->host, sizeof(card));
    if (!*program)
        return NT_ERR_MEMORY;
    memcpy(*program, self, sizeof(card));
    return NT_OK;
}

static nt_status run(void *self, void *program, nt_call *call)
{
    (void)self;
    const float *x = call->inputs[0]->data;
    float *y = call->outputs[0]->data;
    for (size_t i = 0; i < call->outputs[0]->count; i++)
        y[i] = x[i] > 0 ? x[i] * (float)((card *)program)->gain : 0;
    return NT_OK;
}

static void release(void *self, void *program)
{
    nt_host_free(((card *)self)->host, program);
}

static void destroy(void *self)
{
    release(self, self);
}

static const nt_option_info *option_at(void *self, size_t index)
{
    (void)self;
    static const nt_option_info options[] = {
        { sizeof(nt_option_info), "gain", "N", "1", "What results are multiplied by" },
        { sizeof(nt_option_info), "*", "TEXT", "", "`unlisted` is another name for it" },
    };
    return index < 2 ? &options[index] : NULL;
}

static bool means_gain(const char *key)
{
    return strcmp(key, "gain") == 0 || strcmp(key, "unlisted") == 0;
}

static nt_status set_option(void *self, nt_host *host, const char *key, const char *value)
{
    card *c = self;
    if (!means_gain(key))
        return NT_ERR_NOT_FOUND;
    long gain = strtol(value, NULL, 10);
    if (gain < 1 || gain > c->most_gain)
        return nt_host_fail(host, NT_ERR_ARGUMENT, "expected 1 to %ld, not '%s'", c->most_gain, value);
    c->gain = gain;
    return NT_OK;
}

static nt_status get_option(void *self, nt_host *host, const char *key, char *buffer, size_t capacity)
{
    (void)host;
    snprintf(buffer, capacity, "%ld", ((card *)self)->gain);
    return means_gain(key) ? NT_OK : NT_ERR_NOT_FOUND;
}

static const nt_backend_vtable card_vtable = {
    .struct_size = sizeof card_vtable,
    .core_version = NT_CORE_VERSION,
    .name = "card",
    .flags = NT_BACKEND_ONE_AT_A_TIME,
    .supports = supports,
    .compile = compile,
    .run = run,
    .release = release,
    .destroy = destroy,
    .option_at = option_at,
    .set_option = set_option,
    .get_option = get_option,
};

static nt_status add_card(nt_loader *loader, long index, const char *fault)
{
    if (strcmp(fault, "fail") == 0)
        return nt_host_fail(loader->host, NT_ERR_BACKEND, "card %ld is unplugged", index);
    struct {
        nt_backend_vtable vtable;
        size_t later_slot;
    } given = { card_vtable, 1 };
    if (strcmp(fault, "half") == 0)
        given.vtable.get_option = NULL;
    if (strcmp(fault, "old") == 0)
        given.vtable.struct_size = offsetof(nt_backend_vtable, claim);
    if (strcmp(fault, "newer") == 0)
        given.vtable.struct_size = sizeof given;

    card *c = nt_host_allocate(loader->host, sizeof *c);
    if (!c)
        return NT_ERR_MEMORY;
    *c = (card){ .host = loader->host, .gain = 1, .most_gain = 9 - index };
    char name[32];
    snprintf(name, sizeof name, "card%ld", strcmp(fault, "twins") == 0 ? 0 : index);
    nt_status status = nt_loader_add_backend(loader, name, &given.vtable, c);
    if (status != NT_OK)
        destroy(c);
    return status;
}

static nt_status load(nt_loader *loader)
{
    const char *cards = nt_loader_argument(loader, "cards");
    const char *fault = nt_loader_argument(loader, "fault");
    long count = cards ? strtol(cards, NULL, 10) : 1;
    nt_status status = NT_OK;
    for (long i = 0; i < count && status == NT_OK; i++)
        status = add_card(loader, i, fault && i == count - 1 ? fault : "");
    return status;
}

const nt_plugin *nt_plugin_entry(void)
{
    static const nt_plugin plugin = { sizeof plugin, PLUGIN_ABI, load };
    return &plugin;
}
