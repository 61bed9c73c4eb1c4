/* What every layer may use of the context. lib/api creates it and fills in the backends. */
#ifndef NT_BASE_CONTEXT_H
#define NT_BASE_CONTEXT_H

#include <pthread.h>
#include <stdatomic.h>

#include "base/options.h"
#include "base/thread_pool.h"

struct nt_context {
    atomic_size_t references;
    nt_allocator allocator;
    void (*log)(void *user, nt_log_level level, const char *message);
    void *log_user;
    nt_pool *pool;

    pthread_mutex_t lock; /* guards `options`, `backends`, `plugins` and `custom_ops` */
    nt_options options;
    _Atomic int64_t limits[NT_OPTION_COUNT - NT_FIRST_LIMIT];
    struct nt_backend *backends;
    void (*destroy_backends)(nt_context *ctx); /* may be NULL */
    pthread_mutex_t backend_options_lock;      /* taken before `lock` and a backend's own */
    struct nt_loaded_plugin *plugins;
    void (*unload_plugins)(nt_context *ctx); /* likewise */
    struct nt_registered_op *custom_ops;
    void (*destroy_custom_ops)(nt_context *ctx); /* likewise */
};

/* A context with no backends. `config` may be NULL. */
nt_status nt_context_new(const nt_context_config *config, nt_context **ctx);
nt_context *nt_context_retain(nt_context *ctx);

static inline int64_t nt_context_limit(nt_context *ctx, nt_option_id id)
{
    return atomic_load_explicit(&ctx->limits[id - NT_FIRST_LIMIT], memory_order_relaxed);
}

void nt_log(nt_context *ctx, nt_log_level level, const char *format, ...) NT_PRINTF(3, 4);

/* Nanoseconds on a clock that never goes back. */
int64_t nt_now_ns(void);

#endif
