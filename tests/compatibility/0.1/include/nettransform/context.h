/* The context: allocator, log, threads, backends and default options. Any thread may call these at any time.
 *
 * An unknown option is NT_ERR_NOT_FOUND. What the config points to is copied, but its functions and their
 * `user` are called, from any thread, until the context and all that was made from it are gone. */
#ifndef NETTRANSFORM_CONTEXT_H
#define NETTRANSFORM_CONTEXT_H

#include "options.h"
#include "status.h"
#include "types.h"

#ifdef __cplusplus
extern "C" {
#endif

/* Called from any thread. `size` is never 0, and `alignment` is a power of two. Returns NULL on failure.
 * It must stay usable until every handle made from the context, tensors included, has been released. */
typedef struct nt_allocator {
    size_t struct_size;
    void *(*allocate)(void *user, size_t size, size_t alignment);
    void (*free)(void *user, void *memory);
    void *user;
} nt_allocator;

typedef enum nt_log_level {
    NT_LOG_DEBUG = 0,
    NT_LOG_INFO = 1,
    NT_LOG_WARNING = 2
} nt_log_level;

/* The host's own threads. `run` calls task(argument, i) once for each i below `count`, on any threads and in
 * any order, and returns when all have finished. Tasks never wait for each other. */
typedef struct nt_thread_pool {
    size_t struct_size;
    size_t threads; /* how many tasks can run at once, the caller's included */
    void (*run)(void *user, size_t count, void (*task)(void *argument, size_t index), void *argument);
    void *user;
} nt_thread_pool;

typedef struct nt_context_config {
    size_t struct_size;
    const nt_allocator *allocator;     /* NULL: the C library's */
    const nt_thread_pool *thread_pool; /* NULL: the library starts threads when a run first needs them */
    void (*log)(void *user, nt_log_level level, const char *message); /* NULL: nothing is logged */
    void *log_user;
} nt_context_config;

/* `config` may be NULL. The new context has the "cpu" backend. */
NT_API nt_status nt_context_create(const nt_context_config *config, nt_context **ctx);
NT_API void nt_context_release(nt_context *ctx);

/* Sets the default for later loads, transforms and predictors. A NULL value restores the built-in default.
 * The key BACKEND.OPTION means one backend's own option. A bare OPTION that is not the library's goes to
 * every registered backend that has it. */
NT_API nt_status nt_context_set_option(nt_context *ctx, const char *key, const char *value);

/* Copies the value into `buffer`; fails if it doesn't fit, or if backends differ in a bare OPTION. */
NT_API nt_status nt_context_get_option(nt_context *ctx, const char *key, char *buffer, size_t capacity);

/* How many threads a run may use, as the option `threads` now stands. Never 0. */
NT_API size_t nt_context_threads(nt_context *ctx);

#ifdef __cplusplus
}
#endif

#endif
