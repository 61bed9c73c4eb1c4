#include "backend/registry.h"

#include <inttypes.h>

#include "backend/device.h"
#include "backend/options.h"
#include "base/error.h"
#include "base/text.h"

enum {
    LEAST_VTABLE_SIZE = offsetof(nt_backend_vtable, release) + sizeof(void (*)(void)),
    KNOWN_FLAGS = NT_BACKEND_HOST_VALUES | NT_BACKEND_ONE_AT_A_TIME | NT_BACKEND_BOUNDED_SHAPES |
                  NT_BACKEND_SIGNED_INT8 | NT_BACKEND_FIXED_SHAPES | NT_BACKEND_NO_EMPTY_TENSORS
};

typedef struct instance {
    nt_backend backend;
    pthread_mutex_t lock;
    nt_opening opening;
    char name[];
} instance;

void nt_backends_destroy(nt_context *ctx, nt_backend *chain)
{
    while (chain) {
        instance *first = (instance *)chain;
        chain = first->backend.next;
        if (first->backend.vtable.destroy)
            first->backend.vtable.destroy(first->backend.state);
        pthread_mutex_destroy(&first->lock);
        pthread_mutex_destroy(&first->opening.lock);
        nt_free(&ctx->allocator, first);
    }
}

static void destroy_backends(nt_context *ctx)
{
    nt_backends_destroy(ctx, ctx->backends);
    ctx->backends = NULL;
}

/* A name must survive being an item of the option `backends`. */
nt_status nt_check_backend_name(const char *name)
{
    if (!name || !*name)
        return nt_fail(NT_ERR_ARGUMENT, "a backend needs a name");
    if (strpbrk(name, ", \t\r\n"))
        return nt_fail(NT_ERR_ARGUMENT, "the backend name '%s' holds a comma or a blank", name);
    return NT_OK;
}

static nt_status check_vtable(const nt_backend_vtable *vtable)
{
    NT_TRY(nt_check_backend_name(vtable->name));
    NT_TRY(nt_check_option_slots(vtable));
    if (!vtable->supports || !vtable->compile || (!vtable->run && !vtable->start) || !vtable->release)
        return nt_fail(NT_ERR_ARGUMENT,
                       "backend '%s' needs all of `supports`, `compile`, `run` and `release`", vtable->name);
    if (!vtable->target != !vtable->save || !vtable->save != !vtable->load)
        return nt_fail(NT_ERR_ARGUMENT, "backend '%s' needs all of `target`, `save` and `load`, or none",
                       vtable->name);
    NT_TRY(nt_device_check_vtable(vtable));
    if (vtable->core_version == 0)
        return nt_fail(NT_ERR_ARGUMENT, "backend '%s' must set `core_version` to NT_CORE_VERSION",
                       vtable->name);
    uint64_t unknown = vtable->flags & ~(uint64_t)KNOWN_FLAGS;
    if (unknown)
        return nt_fail(NT_ERR_UNSUPPORTED,
                       "backend '%s' has flags that this library doesn't know: 0x%" PRIx64, vtable->name,
                       unknown);
    return NT_OK;
}

/* The link that holds the backend of that name, or else the empty one at the end. The context is locked. */
static nt_backend **link_to(nt_context *ctx, const char *name)
{
    nt_backend **link = &ctx->backends;
    while (*link && strcmp((*link)->vtable.name, name) != 0)
        link = &(*link)->next;
    return link;
}

/* The context is locked. */
static const nt_backend *find_clash(nt_context *ctx, const nt_backend *chain)
{
    for (; chain; chain = chain->next) {
        if (*link_to(ctx, chain->vtable.name))
            return chain;
        for (const nt_backend *later = chain->next; later; later = later->next) {
            if (strcmp(later->vtable.name, chain->vtable.name) == 0)
                return chain;
        }
    }
    return NULL;
}

/* The context is locked. */
static void number_chain(nt_context *ctx, nt_backend *chain)
{
    int32_t number = 0;
    for (const nt_backend *earlier = ctx->backends; earlier; earlier = earlier->next)
        number++;
    for (; chain; chain = chain->next) {
        chain->ctx = ctx;
        chain->number = number++;
    }
}

nt_status nt_backends_append(nt_context *ctx, nt_backend *chain)
{
    pthread_mutex_lock(&ctx->lock);
    const nt_backend *clash = find_clash(ctx, chain);
    if (!clash) {
        number_chain(ctx, chain);
        *link_to(ctx, chain->vtable.name) = chain;
        ctx->destroy_backends = destroy_backends;
    }
    pthread_mutex_unlock(&ctx->lock);
    if (clash)
        return nt_fail(NT_ERR_ARGUMENT, "a backend called '%s' is registered already", clash->vtable.name);
    return NT_OK;
}

static nt_status new_instance(nt_context *ctx, const nt_backend_vtable *vtable, void *state,
                              nt_backend **backend)
{
    size_t name_size = strlen(vtable->name) + 1;
    instance *added = nt_alloc(&ctx->allocator, 1, sizeof *added + name_size);
    if (!added)
        return NT_ERR_MEMORY;
    memcpy(added->name, vtable->name, name_size);
    added->lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    added->backend = (nt_backend){ .vtable = *vtable,
                                   .state = state,
                                   .lock = vtable->flags & NT_BACKEND_ONE_AT_A_TIME ? &added->lock : NULL };
    added->opening.lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    added->backend.opening = &added->opening;
    added->backend.vtable.name = added->name;
    added->backend.info = (nt_backend_info){ .struct_size = sizeof(nt_backend_info),
                                             .name = added->name,
                                             .core_version = vtable->core_version,
                                             .flags = vtable->flags };
    *backend = &added->backend;
    return NT_OK;
}

nt_status nt_backend_new(nt_context *ctx, const char *name, const nt_backend_vtable *vtable, void *state,
                         nt_backend **backend)
{
    NT_REQUIRE(vtable);
    nt_backend_vtable copy;
    NT_TRY(nt_copy_sized_struct(&copy, sizeof copy, vtable, LEAST_VTABLE_SIZE, "nt_backend_vtable"));
    if (name)
        copy.name = name;
    NT_TRY(check_vtable(&copy));
    return new_instance(ctx, &copy, state, backend);
}

nt_status nt_backend_register_as(nt_context *ctx, const char *name, const nt_backend_vtable *vtable,
                                 void *state)
{
    NT_REQUIRE(ctx);
    NT_REQUIRE(vtable);
    nt_backend *backend = NULL;
    NT_TRY(nt_backend_new(ctx, name, vtable, state, &backend));
    nt_status status = nt_backends_append(ctx, backend);
    if (status != NT_OK)
        nt_free(&ctx->allocator, backend);
    return status;
}

nt_status nt_backend_register(nt_context *ctx, const nt_backend_vtable *vtable, void *state)
{
    NT_REQUIRE(ctx);
    NT_REQUIRE(vtable);
    return nt_backend_register_as(ctx, NULL, vtable, state);
}

/* The context is locked. */
static nt_status fail_unknown(const nt_context *ctx, const char *name)
{
    char names[NT_MESSAGE_SIZE];
    nt_text_buffer buffer = nt_text_begin(names, sizeof names);
    for (const nt_backend *backend = ctx->backends; backend; backend = backend->next)
        nt_text_append(&buffer, "%s%s", backend == ctx->backends ? "" : ", ", backend->vtable.name);
    return nt_fail(NT_ERR_NOT_FOUND, "there is no backend '%s'; the backends are %s", name, names);
}

nt_status nt_backend_find(nt_context *ctx, const char *name, const nt_backend **backend)
{
    pthread_mutex_lock(&ctx->lock);
    *backend = *link_to(ctx, name);
    nt_status status = *backend ? NT_OK : fail_unknown(ctx, name);
    pthread_mutex_unlock(&ctx->lock);
    return status;
}

const nt_backend *nt_backend_next(nt_context *ctx, const nt_backend *backend)
{
    pthread_mutex_lock(&ctx->lock);
    const nt_backend *next = backend ? backend->next : ctx->backends;
    pthread_mutex_unlock(&ctx->lock);
    return next;
}

const nt_backend_info *nt_backend_at(nt_context *ctx, size_t index)
{
    const nt_backend *backend = ctx ? nt_backend_next(ctx, NULL) : NULL;
    for (size_t i = 0; i < index && backend; i++)
        backend = nt_backend_next(ctx, backend);
    return backend ? &backend->info : NULL;
}

static nt_status choose_named(nt_context *ctx, const char *name, nt_arena *arena, nt_list *backends)
{
    const nt_backend *backend = NULL;
    NT_TRY(nt_backend_find(ctx, name, &backend));
    for (size_t i = 0; i < backends->count; i++) {
        if (backends->items[i] == backend)
            return NT_OK;
    }
    return nt_list_push(arena, backends, backend);
}

static nt_status choose_registered(nt_context *ctx, nt_arena *arena, nt_list *backends)
{
    nt_status status = NT_OK;
    pthread_mutex_lock(&ctx->lock);
    for (const nt_backend *backend = ctx->backends; backend && status == NT_OK; backend = backend->next) {
        if (strcmp(backend->vtable.name, NT_HOST_BACKEND) != 0)
            status = nt_list_push(arena, backends, backend);
    }
    pthread_mutex_unlock(&ctx->lock);
    return status;
}

nt_status nt_backends_choose(nt_context *ctx, const nt_settings *settings, nt_arena *arena, nt_list *backends)
{
    nt_span item;
    for (const char *cursor = nt_first_item(settings->text[NT_OPTION_BACKENDS]);
         nt_next_item(&cursor, &item);) {
        const char *name = nt_arena_strndup(arena, item.start, item.size);
        if (!name)
            return NT_ERR_MEMORY;
        NT_TRY(choose_named(ctx, name, arena, backends));
    }
    if (backends->count == 0)
        NT_TRY(choose_registered(ctx, arena, backends));
    return backends->count > 0 ? NT_OK : choose_named(ctx, NT_HOST_BACKEND, arena, backends);
}

void nt_backend_enter(const nt_backend *backend)
{
    if (backend->lock)
        pthread_mutex_lock(backend->lock);
}

void nt_backend_leave(const nt_backend *backend)
{
    if (backend->lock)
        pthread_mutex_unlock(backend->lock);
}
