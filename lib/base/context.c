#include "base/context.h"

#include <time.h>

#include "base/error.h"
#include "base/meter.h"
#include "base/text.h"

/* The sizes of the first versions of these structs. */
enum {
    LEAST_CONFIG_SIZE = offsetof(nt_context_config, log_user) + sizeof(void *),
    LEAST_ALLOCATOR_SIZE = offsetof(nt_allocator, user) + sizeof(void *)
};

static nt_status read_allocator(const nt_allocator *given, nt_allocator *allocator)
{
    NT_TRY(nt_copy_sized_struct(allocator, sizeof *allocator, given ? given : &nt_system_allocator,
                                LEAST_ALLOCATOR_SIZE, "nt_allocator"));
    if (!allocator->allocate || !allocator->free)
        return nt_fail(NT_ERR_ARGUMENT, "an nt_allocator needs both `allocate` and `free`");
    return NT_OK;
}

nt_status nt_context_new(const nt_context_config *config, nt_context **ctx)
{
    NT_REQUIRE(ctx);
    *ctx = NULL;
    nt_context_config given = { 0 };
    if (config)
        NT_TRY(nt_copy_sized_struct(&given, sizeof given, config, LEAST_CONFIG_SIZE, "nt_context_config"));
    nt_allocator source;
    nt_allocator allocator;
    NT_TRY(read_allocator(given.allocator, &source));
    NT_TRY(nt_meter_create(&source, &allocator));

    nt_context *created = nt_alloc(&allocator, 1, sizeof *created);
    nt_meter_release(allocator); /* from here on, the blocks keep it alive */
    if (!created)
        return NT_ERR_MEMORY;
    atomic_init(&created->references, 1);
    created->allocator = allocator;
    created->log = given.log;
    created->log_user = given.log_user;
    created->lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    created->backend_options_lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    created->options.allocator = allocator;
    nt_context_apply_limits(created);
    nt_status status = nt_pool_create(&allocator, given.thread_pool, &created->pool);
    if (status != NT_OK) {
        nt_context_release(created);
        return status;
    }
    *ctx = created;
    return NT_OK;
}

nt_context *nt_context_retain(nt_context *ctx)
{
    atomic_fetch_add(&ctx->references, 1);
    return ctx;
}

void nt_context_release(nt_context *ctx)
{
    if (!ctx || atomic_fetch_sub(&ctx->references, 1) != 1)
        return;
    if (ctx->destroy_backends)
        ctx->destroy_backends(ctx);
    if (ctx->unload_plugins)
        ctx->unload_plugins(ctx);
    if (ctx->destroy_custom_ops)
        ctx->destroy_custom_ops(ctx);
    nt_pool_destroy(ctx->pool);
    nt_options_clear(&ctx->options);
    pthread_mutex_destroy(&ctx->backend_options_lock);
    pthread_mutex_destroy(&ctx->lock);
    nt_free(&ctx->allocator, ctx);
}

void nt_log(nt_context *ctx, nt_log_level level, const char *format, ...)
{
    if (!ctx->log)
        return;
    char message[NT_MESSAGE_SIZE];
    nt_text_buffer buffer = nt_text_begin(message, sizeof message);
    va_list arguments;
    va_start(arguments, format);
    nt_text_append_list(&buffer, format, arguments);
    va_end(arguments);
    ctx->log(ctx->log_user, level, message);
}

int64_t nt_now_ns(void)
{
    struct timespec now = { 0 };
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (int64_t)now.tv_sec * 1000000000 + now.tv_nsec;
}
