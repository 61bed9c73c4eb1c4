#include "base/options.h"

#include "base/context.h"
#include "base/error.h"
#include "base/meter.h"
#include "base/text.h"

static bool read_count(const char *text, int64_t *count)
{
    return nt_span_to_count((nt_span){ .start = text, .size = strlen(text) }, count);
}

nt_status nt_options_create(nt_context *ctx, nt_options **options)
{
    NT_REQUIRE(options);
    *options = NULL;
    NT_REQUIRE(ctx);
    *options = nt_alloc(&ctx->allocator, 1, sizeof **options);
    if (!*options)
        return NT_ERR_MEMORY;
    (*options)->allocator = ctx->allocator;
    return NT_OK;
}

void nt_options_clear(nt_options *options)
{
    for (size_t id = 0; id < NT_OPTION_COUNT; id++) {
        nt_free(&options->allocator, options->values[id]);
        options->values[id] = NULL;
    }
}

void nt_options_release(nt_options *options)
{
    if (!options)
        return;
    nt_options_clear(options);
    nt_free(&options->allocator, options);
}

static nt_status set_value(nt_options *options, const char *key, const char *value)
{
    size_t id = nt_option_index(key);
    if (id == NT_OPTION_COUNT)
        return nt_fail_unknown_option(key);
    char *copy = NULL;
    if (value) {
        NT_TRY(nt_option_check(id, value));
        size_t bytes = strlen(value) + 1;
        copy = nt_alloc(&options->allocator, bytes, 1);
        if (!copy)
            return NT_ERR_MEMORY;
        memcpy(copy, value, bytes);
    }
    nt_free(&options->allocator, options->values[id]);
    options->values[id] = copy;
    return NT_OK;
}

nt_status nt_options_set(nt_options *options, const char *key, const char *value)
{
    NT_REQUIRE(options);
    NT_REQUIRE(key);
    size_t id = nt_option_index(key);
    if (id >= NT_FIRST_LIMIT && id < NT_OPTION_COUNT)
        return nt_fail(NT_ERR_ARGUMENT, "option '%s' is a limit, which only a whole context can set", key);
    return set_value(options, key, value);
}

/* The caller holds the context's lock. */
static const char *value_in_force(const nt_context *ctx, const nt_options *overrides, size_t id)
{
    if (overrides && overrides->values[id])
        return overrides->values[id];
    return ctx->options.values[id] ? ctx->options.values[id] : nt_option_at(id)->default_value;
}

void nt_context_apply_limits(nt_context *ctx)
{
    for (size_t id = NT_FIRST_LIMIT; id < NT_OPTION_COUNT; id++) {
        int64_t limit = 0;
        read_count(value_in_force(ctx, NULL, id), &limit);
        atomic_store(&ctx->limits[id - NT_FIRST_LIMIT], limit);
    }
    nt_meter_set_limit(ctx->allocator, nt_context_limit(ctx, NT_OPTION_MAX_MEMORY));
}

nt_status nt_library_option_set(nt_context *ctx, const char *key, const char *value)
{
    pthread_mutex_lock(&ctx->lock);
    /* A context that is at its limit must still have room for a higher one. */
    if (nt_option_index(key) == NT_OPTION_MAX_MEMORY)
        nt_meter_set_limit(ctx->allocator, INT32_MAX);
    nt_status status = set_value(&ctx->options, key, value);
    nt_context_apply_limits(ctx);
    pthread_mutex_unlock(&ctx->lock);
    return status;
}

nt_status nt_copy_option_value(const char *key, const char *value, char *buffer, size_t capacity)
{
    size_t bytes = strlen(value) + 1;
    if (bytes > capacity)
        return nt_fail(NT_ERR_ARGUMENT, "the value of option '%s' needs %zu bytes, and the buffer has %zu",
                       key, bytes, capacity);
    memcpy(buffer, value, bytes);
    return NT_OK;
}

nt_status nt_library_option_get(nt_context *ctx, const char *key, char *buffer, size_t capacity)
{
    size_t id = nt_option_index(key);
    if (id == NT_OPTION_COUNT)
        return nt_fail_unknown_option(key);
    pthread_mutex_lock(&ctx->lock);
    nt_status status = nt_copy_option_value(key, value_in_force(ctx, NULL, id), buffer, capacity);
    pthread_mutex_unlock(&ctx->lock);
    return status;
}

size_t nt_context_threads(nt_context *ctx)
{
    if (!ctx)
        return 1;
    int64_t requested = 0;
    pthread_mutex_lock(&ctx->lock);
    read_count(value_in_force(ctx, NULL, NT_OPTION_THREADS), &requested);
    pthread_mutex_unlock(&ctx->lock);
    return nt_pool_threads_for(ctx->pool, (size_t)requested);
}

nt_status nt_settings_resolve(nt_context *ctx, const nt_options *overrides, nt_arena *arena,
                              nt_settings *settings)
{
    pthread_mutex_lock(&ctx->lock);
    for (size_t id = 0; id < NT_OPTION_COUNT; id++)
        settings->text[id] = nt_arena_strdup(arena, value_in_force(ctx, overrides, id));
    pthread_mutex_unlock(&ctx->lock);

    for (size_t id = 0; id < NT_OPTION_COUNT; id++) {
        if (!settings->text[id])
            return NT_ERR_MEMORY;
        if (!read_count(settings->text[id], &settings->number[id]))
            settings->number[id] = 0;
    }
    int64_t *threads = &settings->number[NT_OPTION_THREADS];
    *threads = (int64_t)nt_pool_threads_for(ctx->pool, (size_t)*threads);
    return NT_OK;
}

const char *nt_settings_find(const nt_settings *settings, const char *key)
{
    size_t id = nt_option_index(key);
    return id < NT_OPTION_COUNT ? settings->text[id] : NULL;
}
