#include "backend/options.h"

#include "backend/host.h"
#include "base/text.h"

#define ANY_KEY "*"
#define CPU_ISA_KEY NT_HOST_BACKEND ".isa"

/* A backend that a key may mean. */
typedef struct target {
    const nt_backend *backend;
    const char *key; /* without the backend's name */
    const nt_option_info *info;
    bool is_changed;
    bool has_value;
    char value[NT_OPTION_VALUE_SIZE];
} target;

/* One setting or reading of a key. */
typedef struct request {
    nt_env env;
    nt_arena arena;
    const nt_backend *first;
    const char *key;
    nt_list targets;
} request;

nt_status nt_check_option_slots(const nt_backend_vtable *vtable)
{
    bool has_all = vtable->option_at && vtable->set_option && vtable->get_option;
    if (has_all || (!vtable->option_at && !vtable->set_option && !vtable->get_option))
        return NT_OK;
    return nt_fail(NT_ERR_ARGUMENT,
                   "backend '%s' needs all of `option_at`, `set_option` and `get_option`, or none",
                   vtable->name);
}

/* Its one option is in the library's table, so that a predictor can override it. */
static bool is_host(const nt_backend *backend)
{
    return strcmp(backend->vtable.name, NT_HOST_BACKEND) == 0 && !backend->vtable.option_at;
}

static const nt_option_info *option_at(const nt_backend *backend, size_t index)
{
    if (is_host(backend))
        return index == 0 ? &nt_cpu_isa_option : NULL;
    const nt_option_info *info =
        backend->vtable.option_at ? backend->vtable.option_at(backend->state, index) : NULL;
    return info && info->key ? info : NULL;
}

const nt_option_info *nt_backend_option_at(nt_context *ctx, const char *name, size_t index)
{
    const nt_backend *backend = NULL;
    if (!ctx || !name || nt_backend_find(ctx, name, &backend) != NT_OK)
        return NULL;
    /* A backend is never asked past the end of its list. */
    for (size_t i = 0; i < index; i++) {
        if (!option_at(backend, i))
            return NULL;
    }
    return option_at(backend, index);
}

static const nt_option_info *find_option(const nt_backend *backend, const char *key)
{
    const nt_option_info *any = NULL;
    const nt_option_info *info = NULL;
    for (size_t i = 0; (info = option_at(backend, i)); i++) {
        if (strcmp(info->key, ANY_KEY) == 0)
            any = info;
        else if (strcmp(info->key, key) == 0)
            return info;
    }
    return any;
}

static bool is_listed(const target *t)
{
    return strcmp(t->info->key, ANY_KEY) != 0;
}

static nt_status add_target(request *r, const nt_backend *backend, const char *key)
{
    const nt_option_info *info = find_option(backend, key);
    if (!info)
        return NT_OK;
    target *t = nt_arena_alloc(&r->arena, 1, sizeof *t);
    if (!t)
        return NT_ERR_MEMORY;
    t->backend = backend;
    t->key = key;
    t->info = info;
    return nt_list_push(&r->arena, &r->targets, t);
}

/* The backend whose name and a dot start the key. A name may hold dots, so the longest counts. */
static const nt_backend *named_backend(const request *r)
{
    const nt_backend *named = NULL;
    for (const nt_backend *backend = r->first; backend; backend = nt_backend_next(r->env.ctx, backend)) {
        size_t size = strlen(backend->vtable.name);
        bool starts_key = strncmp(r->key, backend->vtable.name, size) == 0 && r->key[size] == '.';
        if (starts_key && (!named || size > strlen(named->vtable.name)))
            named = backend;
    }
    return named;
}

static nt_status begin_request(request *r, nt_context *ctx, const nt_backend *first, const char *key)
{
    *r = (request){ .env.ctx = ctx, .first = first, .key = key };
    nt_arena_init(&r->arena, &ctx->allocator);
    pthread_mutex_lock(&ctx->backend_options_lock);
    const nt_backend *named = named_backend(r);
    if (named)
        NT_TRY(add_target(r, named, key + strlen(named->vtable.name) + 1));
    for (const nt_backend *backend = first; backend && !named; backend = nt_backend_next(ctx, backend))
        NT_TRY(add_target(r, backend, key));
    return r->targets.count > 0 ? nt_settings_resolve(ctx, NULL, &r->arena, &r->env.settings) : NT_OK;
}

static void end_request(request *r)
{
    pthread_mutex_unlock(&r->env.ctx->backend_options_lock);
    nt_arena_clear(&r->arena);
}

static void list_keys(nt_text_buffer *buffer, const nt_backend *backend)
{
    const nt_option_info *info = NULL;
    for (size_t i = 0; (info = option_at(backend, i)); i++)
        nt_text_append(buffer, "%s%s.%s", buffer->size ? ", " : "", backend->vtable.name, info->key);
}

static nt_status fail_unknown(const request *r)
{
    char keys[NT_MESSAGE_SIZE];
    nt_text_buffer buffer = nt_text_begin(keys, sizeof keys);
    const nt_backend *named = named_backend(r);
    bool is_loading = r->first != nt_backend_next(r->env.ctx, NULL);
    for (size_t i = 0; !named && !is_loading && nt_option_at(i); i++) {
        if (strcmp(nt_option_at(i)->key, CPU_ISA_KEY) != 0)
            nt_text_append(&buffer, "%s%s", i ? ", " : "", nt_option_at(i)->key);
    }
    for (const nt_backend *backend = r->first; backend; backend = nt_backend_next(r->env.ctx, backend)) {
        if (!named || backend == named)
            list_keys(&buffer, backend);
    }
    if (buffer.size == 0)
        return nt_fail(NT_ERR_NOT_FOUND, "unknown option '%s'; backend '%s' has none", r->key,
                       (named ? named : r->first)->vtable.name);
    return nt_fail(NT_ERR_NOT_FOUND, "unknown option '%s'; the options are %s", r->key, keys);
}

static nt_status finish_call(nt_host_state *state, const target *t, nt_status status)
{
    nt_backend_leave(t->backend);
    if (nt_host_finish(state, t->backend, status) == NT_OK)
        return NT_OK;
    return nt_error_wrap(status, "option '%s'", t->key);
}

static nt_status read_target(const request *r, target *t)
{
    if (is_host(t->backend))
        return nt_library_option_get(r->env.ctx, CPU_ISA_KEY, t->value, sizeof t->value);
    nt_host_state state;
    nt_host_begin(&state, &r->env);
    nt_backend_enter(t->backend);
    nt_status status =
        t->backend->vtable.get_option(t->backend->state, &state.host, t->key, t->value, sizeof t->value);
    t->value[sizeof t->value - 1] = '\0';
    return finish_call(&state, t, status);
}

static nt_status write_target(const request *r, const target *t, const char *value)
{
    if (is_host(t->backend))
        return nt_library_option_set(r->env.ctx, CPU_ISA_KEY, value);
    if (!value)
        value = t->info->default_value ? t->info->default_value : "";
    nt_host_state state;
    nt_host_begin(&state, &r->env);
    nt_backend_enter(t->backend);
    return finish_call(&state, t,
                       t->backend->vtable.set_option(t->backend->state, &state.host, t->key, value));
}

static void undo_writes(const request *r)
{
    char message[NT_MESSAGE_SIZE];
    nt_text_buffer buffer = nt_text_begin(message, sizeof message);
    nt_text_append(&buffer, "%s", nt_last_error());
    for (size_t i = 0; i < r->targets.count; i++) {
        const target *t = r->targets.items[i];
        if (t->is_changed && (!t->has_value || write_target(r, t, t->value) != NT_OK))
            nt_text_append(&buffer, "; backend '%s' keeps the new value", t->backend->vtable.name);
    }
    nt_error_set("%s", message);
}

static nt_status write_targets(const request *r, const char *value)
{
    if (value && strlen(value) >= NT_OPTION_VALUE_SIZE && r->targets.count > 0)
        return nt_fail(NT_ERR_ARGUMENT, "option '%s' takes at most %d bytes", r->key,
                       NT_OPTION_VALUE_SIZE - 1);
    bool is_known = false;
    for (size_t i = 0; i < r->targets.count; i++) {
        target *t = (target *)r->targets.items[i];
        t->has_value = i + 1 < r->targets.count && read_target(r, t) == NT_OK;
        nt_status status = write_target(r, t, value);
        if (status == NT_ERR_NOT_FOUND && !is_listed(t))
            continue;
        if (status != NT_OK) {
            undo_writes(r);
            return status;
        }
        t->is_changed = true;
        is_known = true;
    }
    return is_known ? NT_OK : fail_unknown(r);
}

static nt_status read_targets(const request *r, char *buffer, size_t capacity)
{
    const target *found = NULL;
    for (size_t i = 0; i < r->targets.count; i++) {
        target *t = (target *)r->targets.items[i];
        nt_status status = read_target(r, t);
        if (status == NT_ERR_NOT_FOUND && !is_listed(t))
            continue;
        NT_TRY(status);
        if (found && strcmp(found->value, t->value) != 0)
            return nt_fail(NT_ERR_ARGUMENT, "backends '%s' and '%s' differ in option '%s'; ask for '%s.%s'",
                           found->backend->vtable.name, t->backend->vtable.name, t->key,
                           t->backend->vtable.name, t->key);
        found = t;
    }
    return found ? nt_copy_option_value(r->key, found->value, buffer, capacity) : fail_unknown(r);
}

nt_status nt_backends_set_option(nt_context *ctx, const nt_backend *first, const char *key, const char *value)
{
    request r;
    nt_status status = begin_request(&r, ctx, first, key);
    if (status == NT_OK)
        status = write_targets(&r, value);
    end_request(&r);
    return status;
}

nt_status nt_context_set_option(nt_context *ctx, const char *key, const char *value)
{
    NT_REQUIRE(ctx);
    NT_REQUIRE(key);
    const nt_backend *first = nt_backend_next(ctx, NULL);
    if (!first || nt_is_library_option(key))
        return nt_library_option_set(ctx, key, value);
    return nt_backends_set_option(ctx, first, key, value);
}

nt_status nt_context_get_option(nt_context *ctx, const char *key, char *buffer, size_t capacity)
{
    NT_REQUIRE(ctx);
    NT_REQUIRE(key);
    NT_REQUIRE(buffer);
    const nt_backend *first = nt_backend_next(ctx, NULL);
    if (!first || nt_is_library_option(key))
        return nt_library_option_get(ctx, key, buffer, capacity);
    request r;
    nt_status status = begin_request(&r, ctx, first, key);
    if (status == NT_OK)
        status = read_targets(&r, buffer, capacity);
    end_request(&r);
    return status;
}
