#include "backend/program_cache.h"

#include "backend/program_file.h"
#include "backend/program_key.h"

typedef struct request {
    const nt_env *env;
    const nt_backend *backend;
    nt_host_state *host;
    const nt_graph *graph;
    void **program;
    nt_digest backend_digest;
} request;

static bool mode_is(const request *r, const char *mode)
{
    return strcmp(r->env->settings.text[NT_OPTION_CACHE_MODE], mode) == 0;
}

static void begin_call(const request *r)
{
    nt_host_begin(r->host, r->env);
    nt_backend_enter(r->backend);
}

static nt_status end_call(const request *r, nt_status status)
{
    nt_backend_leave(r->backend);
    return nt_host_finish(r->host, r->backend, status);
}

static nt_status compile(const request *r)
{
    begin_call(r);
    return end_call(r, r->backend->vtable.compile(r->backend->state, r->graph, r->program));
}

static nt_status load(const request *r, const nt_program_file *entry)
{
    nt_bytes saved;
    NT_TRY(nt_program_file_read(entry, &saved));
    begin_call(r);
    NT_TRY(end_call(
        r, r->backend->vtable.load(r->backend->state, r->graph, saved.data, saved.size, r->program)));
    nt_log(r->env->ctx, NT_LOG_INFO, "backend '%s' loaded %s", r->backend->vtable.name, entry->path);
    return NT_OK;
}

static nt_status check_key_holds(const request *r)
{
    nt_digest now;
    NT_TRY(nt_backend_digest(r->env, r->backend, &now));
    if (memcmp(&now, &r->backend_digest, sizeof now) == 0)
        return NT_OK;
    return nt_fail(NT_ERR_BACKEND, "the target or an option of backend '%s' changed while it compiled",
                   r->backend->vtable.name);
}

static nt_status save(const request *r, const nt_program_file *entry)
{
    NT_TRY(check_key_holds(r));
    void *bytes = NULL;
    size_t size = 0;
    begin_call(r);
    nt_status status = r->backend->vtable.save(r->backend->state, r->graph, *r->program, &bytes, &size);
    if (status == NT_OK && !bytes && size > 0)
        status = nt_fail(NT_ERR_BACKEND, "its `save` gave a size but no bytes");
    status = end_call(r, status);
    if (status == NT_OK)
        status = nt_program_file_write(entry, (nt_bytes){ bytes, size });
    if (status == NT_OK)
        nt_log(r->env->ctx, NT_LOG_INFO, "backend '%s' saved %s", r->backend->vtable.name, entry->path);
    nt_free(&r->env->ctx->allocator, bytes);
    return status;
}

/* A server can go on without the entry, but to make it is all that a build is for. */
static nt_status compile_and_save(const request *r, const nt_program_file *entry)
{
    NT_TRY(compile(r));
    nt_status status = save(r, entry);
    if (status == NT_OK)
        return NT_OK;
    nt_error_prefix("can't save the compiled program");
    if (mode_is(r, "auto") && status != NT_ERR_MEMORY) {
        nt_log(r->env->ctx, NT_LOG_WARNING, "%s", nt_last_error());
        return NT_OK;
    }
    nt_backend_enter(r->backend);
    r->backend->vtable.release(r->backend->state, *r->program);
    nt_backend_leave(r->backend);
    return status;
}

static nt_status go_through_cache(request *r, nt_arena *arena, const char *folder)
{
    nt_digest key;
    nt_program_file entry;
    NT_TRY(nt_backend_digest(r->env, r->backend, &r->backend_digest));
    NT_TRY(nt_program_key(&r->backend_digest, r->graph, &key));
    NT_TRY(nt_program_file_init(&entry, arena, folder, &key));
    if (mode_is(r, "build"))
        return compile_and_save(r, &entry);

    nt_status status = load(r, &entry);
    if (status == NT_OK || status == NT_ERR_MEMORY)
        return status;
    if (mode_is(r, "load_only"))
        return nt_error_wrap(status, "program_cache_mode is load_only, and backend '%s' can't load %s",
                             r->backend->vtable.name, entry.path);
    if (status != NT_ERR_NOT_FOUND)
        nt_log(r->env->ctx, NT_LOG_WARNING, "rebuilding %s: %s", entry.path, nt_last_error());
    return compile_and_save(r, &entry);
}

static bool runs_host_ops(const nt_backend *backend)
{
    return backend == &nt_reference_backend || strcmp(backend->vtable.name, NT_HOST_BACKEND) == 0;
}

nt_status nt_load_or_compile(const nt_env *env, const nt_backend *backend, nt_host_state *host,
                             const nt_graph *graph, void **program)
{
    request r = { .env = env, .backend = backend, .host = host, .graph = graph, .program = program };
    const char *folder = env->settings.text[NT_OPTION_CACHE_DIR];
    const char *mode = env->settings.text[NT_OPTION_CACHE_MODE];
    if (!mode_is(&r, "auto") && !*folder)
        return nt_fail(NT_ERR_ARGUMENT, "program_cache_mode is %s, but there is no program_cache_dir", mode);
    if (!mode_is(&r, "auto") && !backend->vtable.save && !runs_host_ops(backend))
        return nt_fail(NT_ERR_UNSUPPORTED,
                       "program_cache_mode is %s, but backend '%s' can't save or load programs", mode,
                       backend->vtable.name);
    if (!*folder || !backend->vtable.save)
        return compile(&r);

    nt_arena arena;
    nt_arena_init(&arena, &env->ctx->allocator);
    nt_host_begin(host, env);
    nt_status status = go_through_cache(&r, &arena, folder);
    nt_arena_clear(&arena);
    return status;
}
