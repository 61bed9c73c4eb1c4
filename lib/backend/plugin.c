/* Loads plug-ins. Nothing else in the library calls this, so a static program needs dlopen only if it asks.
 */
#include <nettransform/plugin.h>

#include <dlfcn.h>
#include <inttypes.h>

#include "backend/host.h"
#include "backend/options.h"
#include "backend/plugin_path.h"
#include "base/text.h"

#define ENTRY_POINT "nt_plugin_entry"

enum {
    LEAST_PLUGIN_SIZE = offsetof(nt_plugin, load) + sizeof(void (*)(void))
};

typedef struct argument {
    const char *key;
    const char *value;
    bool is_read;
} argument;

typedef struct nt_loaded_plugin {
    nt_loader loader; /* first, so that it leads back here */
    struct nt_loaded_plugin *next;
    nt_arena arena;
    nt_env env;
    nt_host_state host;
    const char *path;
    void *handle;
    nt_list arguments;
    nt_backend *added;    /* until they go to the context */
    nt_status add_status; /* a refused backend fails the load, whatever `load` returns */
} loaded_plugin;

static void unload(loaded_plugin *p)
{
    nt_context *ctx = p->env.ctx;
    nt_backends_destroy(ctx, p->added);
    if (p->handle)
        dlclose(p->handle);
    nt_arena_clear(&p->arena);
    nt_free(&ctx->allocator, p);
}

static void unload_all(nt_context *ctx)
{
    while (ctx->plugins) {
        loaded_plugin *first = ctx->plugins;
        ctx->plugins = first->next;
        unload(first);
    }
}

static argument *find_argument(const loaded_plugin *p, const char *key)
{
    for (size_t i = 0; i < p->arguments.count; i++) {
        argument *given = (argument *)p->arguments.items[i];
        if (strcmp(given->key, key) == 0)
            return given;
    }
    return NULL;
}

static nt_status parse_arguments(loaded_plugin *p, const char *text)
{
    nt_span item;
    for (const char *cursor = nt_first_item(text); nt_next_item(&cursor, &item);) {
        char *key = nt_arena_strndup(&p->arena, item.start, item.size);
        argument *given = nt_arena_alloc(&p->arena, 1, sizeof *given);
        if (!key || !given)
            return NT_ERR_MEMORY;
        char *equals = strchr(key, '=');
        if (!equals || equals == key)
            return nt_fail(NT_ERR_ARGUMENT, "the argument '%s' is not KEY=VALUE", key);
        *equals = '\0';
        if (find_argument(p, key))
            return nt_fail(NT_ERR_ARGUMENT, "the argument '%s' is given twice", key);
        *given = (argument){ .key = key, .value = equals + 1 };
        NT_TRY(nt_list_push(&p->arena, &p->arguments, given));
    }
    return NT_OK;
}

static const char *read_argument(nt_loader *loader, const char *key)
{
    argument *given = key ? find_argument((loaded_plugin *)loader, key) : NULL;
    if (!given)
        return NULL;
    given->is_read = true;
    return given->value;
}

static nt_status add_backend(nt_loader *loader, const char *name, const nt_backend_vtable *vtable,
                             void *state)
{
    loaded_plugin *p = (loaded_plugin *)loader;
    nt_backend **end = &p->added;
    while (*end)
        end = &(*end)->next;
    nt_status status = nt_backend_new(p->env.ctx, name, vtable, state, end);
    if (status != NT_OK)
        return p->add_status = nt_host_fail(loader->host, status, "%s", nt_last_error());
    (*end)->info.plugin = p->path;
    return NT_OK;
}

static nt_status open_plugin(loaded_plugin *p, nt_plugin *plugin)
{
    if (nt_plugin_is_cut_short(p->path))
        return nt_fail(NT_ERR_FORMAT, "it can't be loaded: the file is cut short");
    p->handle = dlopen(p->path, RTLD_NOW | RTLD_LOCAL);
    if (!p->handle)
        return nt_fail(NT_ERR_FORMAT, "it can't be loaded: %s", dlerror());
    void *symbol = dlsym(p->handle, ENTRY_POINT);
    if (!symbol)
        return nt_fail(NT_ERR_FORMAT, "it exports no " ENTRY_POINT "; NT_DEFINE_PLUGIN defines that");

    const nt_plugin *(*entry)(void) = NULL;
    memcpy((void *)&entry, (const void *)&symbol, sizeof entry);
    const nt_plugin *theirs = entry();
    if (!theirs || theirs->abi == 0)
        return nt_fail(NT_ERR_FORMAT, ENTRY_POINT " gives no nt_plugin with an `abi`");
    if (theirs->abi > NT_PLUGIN_ABI)
        return nt_fail(NT_ERR_UNSUPPORTED,
                       "it needs plug-in ABI %" PRIu32 ", and version %s of the library has %d", theirs->abi,
                       nt_version(), NT_PLUGIN_ABI);
    NT_TRY(nt_copy_sized_struct(plugin, sizeof *plugin, theirs, LEAST_PLUGIN_SIZE, "nt_plugin"));
    return plugin->load ? NT_OK : nt_fail(NT_ERR_FORMAT, "its nt_plugin has no `load`");
}

static nt_status call_load(loaded_plugin *p, const nt_plugin *plugin)
{
    nt_host_begin(&p->host, &p->env);
    p->loader = (nt_loader){ .struct_size = sizeof p->loader,
                             .host = &p->host.host,
                             .argument = read_argument,
                             .add_backend = add_backend };
    nt_status status = plugin->load(&p->loader);
    if (status == NT_OK)
        status = p->add_status;
    if (status != NT_OK)
        return nt_fail(status, "%s", p->host.message[0] ? p->host.message : nt_status_name(status));
    return p->added ? NT_OK : nt_fail(NT_ERR_BACKEND, "it added no backend");
}

static nt_status rename_backends(loaded_plugin *p, const char *name)
{
    NT_TRY(nt_check_backend_name(name));
    size_t index = 0;
    for (nt_backend *backend = p->added; backend; backend = backend->next) {
        backend->vtable.name = p->added->next ? nt_arena_printf(&p->arena, "%s%zu", name, index++)
                                              : nt_arena_strdup(&p->arena, name);
        if (!backend->vtable.name)
            return NT_ERR_MEMORY;
        backend->info.name = backend->vtable.name;
    }
    return NT_OK;
}

static nt_status load(loaded_plugin *p, const char *arguments, const char *as_name)
{
    nt_context *ctx = p->env.ctx;
    nt_plugin plugin;
    NT_TRY(parse_arguments(p, arguments ? arguments : ""));
    NT_TRY(nt_settings_resolve(ctx, NULL, &p->arena, &p->env.settings));
    NT_TRY(open_plugin(p, &plugin));
    NT_TRY(call_load(p, &plugin));
    if (as_name)
        NT_TRY(rename_backends(p, as_name));
    for (size_t i = 0; i < p->arguments.count; i++) {
        const argument *given = p->arguments.items[i];
        if (!given->is_read)
            NT_TRY(nt_backends_set_option(ctx, p->added, given->key, given->value));
    }
    NT_TRY(nt_backends_append(ctx, p->added));
    p->added = NULL;

    pthread_mutex_lock(&ctx->lock);
    p->next = ctx->plugins;
    ctx->plugins = p;
    ctx->unload_plugins = unload_all;
    pthread_mutex_unlock(&ctx->lock);
    return NT_OK;
}

nt_status nt_plugin_load(nt_context *ctx, const char *name_or_path, const char *arguments,
                         const char *as_name)
{
    NT_REQUIRE(ctx);
    NT_REQUIRE(name_or_path);
    if (!*name_or_path)
        return nt_fail(NT_ERR_ARGUMENT, "a plug-in needs a name or a path");
    loaded_plugin *p = nt_alloc(&ctx->allocator, 1, sizeof *p);
    if (!p)
        return NT_ERR_MEMORY;
    p->env.ctx = ctx;
    nt_arena_init(&p->arena, &ctx->allocator);
    nt_status status = nt_plugin_find(name_or_path, &p->arena, &p->path);
    if (status == NT_OK)
        status = load(p, arguments, as_name);
    if (status == NT_OK)
        return NT_OK;
    if (p->path)
        nt_error_prefix("plug-in '%s'", p->path);
    unload(p);
    return status;
}
