#include "base/options.h"

#include <inttypes.h>

#include "base/context.h"
#include "base/error.h"
#include "base/meter.h"
#include "base/text.h"

typedef enum option_kind {
    OPTION_COUNT,  /* a whole number from `least` to `most` */
    OPTION_CHOICE, /* one of the words in `info.values` */
    OPTION_NAMES,
    OPTION_SIZES, /* whole numbers from 1 up, separated by commas */
    OPTION_TEXT
} option_kind;

typedef struct option {
    nt_option_info info;
    option_kind kind;
    int64_t least;
    int64_t most;
} option;

#define INFO(key, values, default_value, help)                                                               \
    {                                                                                                        \
        sizeof(nt_option_info), key, values, default_value, help                                             \
    }

#define CPU_ISA_INFO(key)                                                                                    \
    INFO(key, "auto|baseline|avx2|avxvnni|avx512|avx512vnni|neon|neondot", "auto",                           \
         "The instruction set of the cpu backend's kernels")

const nt_option_info nt_cpu_isa_option = CPU_ISA_INFO("isa");

static const option table[NT_OPTION_COUNT] = {
    [NT_OPTION_BACKENDS] = {
        .info = INFO("backends", "NAME,...", "",
                     "The backends to cut for, in priority order; if empty, those registered, or else cpu"),
        .kind = OPTION_NAMES,
    },
    [NT_OPTION_MAX_BATCH_SIZE] = {
        .info = INFO("max_batch_size", "N", "0", "The largest batch that a run may have; 0 for no limit"),
        .kind = OPTION_COUNT,
        .most = INT64_MAX,
    },
    [NT_OPTION_MAX_SEQ_SIZE] = {
        .info = INFO("max_seq_size", "N", "0", "The longest sequence that a run may have; 0 for no limit"),
        .kind = OPTION_COUNT,
        .most = INT64_MAX,
    },
    [NT_OPTION_WEIGHT_NAMES] = {
        .info = INFO("weight_names", "NAME,...", "",
                     "The weights; other tensors of the workspace become inputs. If empty, all that no hint names"),
        .kind = OPTION_NAMES,
    },
    [NT_OPTION_MIN_OPS] = {
        .info = INFO("min_ops", "N", "1", "A partition with fewer ops than this stays on the host"),
        .kind = OPTION_COUNT,
        .most = INT64_MAX,
    },
    [NT_OPTION_USE_COSTS] = {
        .info = INFO("use_costs", "0|1", "1", "Give a backend that states its costs only what pays and fits"),
        .kind = OPTION_CHOICE,
    },
    [NT_OPTION_HOST_FLOPS] = {
        .info = INFO("host_gflops", "N", "100", "The host's GFLOP/s, which stated costs are compared with"),
        .kind = OPTION_COUNT,
        .least = 1,
        .most = INT64_MAX,
    },
    [NT_OPTION_HOST_BANDWIDTH] = {
        .info = INFO("host_gb_per_second", "N", "20", "The host's memory bandwidth, likewise"),
        .kind = OPTION_COUNT,
        .least = 1,
        .most = INT64_MAX,
    },
    [NT_OPTION_ASSUMED_SIZE] = {
        .info = INFO("assumed_size", "N", "32", "What a size with no bound counts as when costs are weighed"),
        .kind = OPTION_COUNT,
        .least = 1,
        .most = INT32_MAX,
    },
    [NT_OPTION_MERGE_FP16] = {
        .info = INFO("merge_fp32_inputs_into_fp16", "0|1", "0",
                     "Pass float32 inputs to the backend as one float16 tensor, clipped to +-65504"),
        .kind = OPTION_CHOICE,
    },
    [NT_OPTION_ENFORCE_FP16] = {
        .info = INFO("enforce_fp32_inputs_into_fp16", "0|1", "0",
                     "Make each float32 input a float16 one, which runs must then give"),
        .kind = OPTION_CHOICE,
    },
    [NT_OPTION_SINGLE_SUBNET] = {
        .info = INFO("verify_only_single_subnet", "0|1", "0",
                     "Fail if the cut has more than one partition"),
        .kind = OPTION_CHOICE,
    },
    [NT_OPTION_SSA_REWRITTEN] = {
        .info = INFO("predictor_net_ssa_rewritten", "0|1", "0",
                     "Fail rather than rename anything in a Caffe2 net"),
        .kind = OPTION_CHOICE,
    },
    [NT_OPTION_TIMEOUT] = {
        .info = INFO("timeout", "MS", "0",
                     "The milliseconds that a run may take unless it has its own timeout; 0 for no limit"),
        .kind = OPTION_COUNT,
        .most = INT32_MAX,
    },
    [NT_OPTION_USE_ONNX] = {
        .info = INFO("use_onnx", "0|1", "0",
                     "Embed each partition of a Caffe2 net as an ONNX model, not as a NetDef"),
        .kind = OPTION_CHOICE,
    },
    [NT_OPTION_MODEL_ID] = {
        .info = INFO("model_id", "TEXT", "",
                     "The model_id of a saved Caffe2 cut; if empty, the net's own, or else a hash"),
        .kind = OPTION_TEXT,
    },
    [NT_OPTION_ADJUST_BATCH] = {
        .info = INFO("adjust_batch", "0|1", "1",
                     "Have the real Caffe2 trim the outputs of a saved cut to the real batch"),
        .kind = OPTION_CHOICE,
    },
    [NT_OPTION_ONNXIFI_BATCH_SIZE] = {
        .info = INFO("use_onnxifi_batch_size", "0|1", "0",
                     "Have the real Caffe2 ask the backend for the real batch"),
        .kind = OPTION_CHOICE,
    },
    [NT_OPTION_DEBUG_DIR] = {
        .info = INFO("debug_dir", "FOLDER", "",
                     "Write the net after each pass, and each partition, there as text with shapes"),
        .kind = OPTION_TEXT,
    },
    [NT_OPTION_VALIDATE] = {
        .info = INFO("validate_passes", "0|1", "0", "Validate the net after each pass, not only the last"),
        .kind = OPTION_CHOICE,
    },
    [NT_OPTION_STRICT] = {
        .info = INFO("strict_compile", "0|1", "0",
                     "Fail if a backend can't start or compile, rather than move its ops elsewhere"),
        .kind = OPTION_CHOICE,
    },
    [NT_OPTION_REQUIRED_BACKENDS] = {
        .info = INFO("required_backends", "NAME,...", "",
                     "Fail if one of these is absent, fails to start, or has no op to run"),
        .kind = OPTION_NAMES,
    },
    [NT_OPTION_MIN_OFFLOAD] = {
        .info = INFO("min_offload_percent", "N", "0",
                     "Fail if backends other than cpu get less than this share of the FLOPs"),
        .kind = OPTION_COUNT,
        .most = 100,
    },
    [NT_OPTION_THREADS] = {
        .info = INFO("threads", "N", "0", "Threads for one run; 0 for as many as the process may use"),
        .kind = OPTION_COUNT,
        .most = NT_MAX_THREADS,
    },
    [NT_OPTION_REFERENCE] = {
        .info = INFO("reference", "0|1", "0", "Run every op with the plain reference kernels"),
        .kind = OPTION_CHOICE,
    },
    [NT_OPTION_PLAN_CACHE] = {
        .info = INFO("plan_cache_size", "N", "64", "How many sets of input shapes each program keeps plans for"),
        .kind = OPTION_COUNT,
        .least = 1,
        .most = INT64_MAX,
    },
    [NT_OPTION_FIXED_PROGRAMS] = {
        .info = INFO("max_fixed_programs", "N", "16",
                     "How many programs each partition on a fixed-shape backend keeps"),
        .kind = OPTION_COUNT,
        .least = 1,
        .most = INT64_MAX,
    },
    [NT_OPTION_SHAPE_BUCKETS] = {
        .info = INFO("shape_buckets", "N,...", "",
                     "The sizes that runs on a fixed-shape backend are padded to; if empty, powers of two"),
        .kind = OPTION_SIZES,
    },
    [NT_OPTION_CACHE_DIR] = {
        .info = INFO("program_cache_dir", "FOLDER", "", "Save compiled programs there, and load them from there"),
        .kind = OPTION_TEXT,
    },
    [NT_OPTION_CACHE_MODE] = {
        .info = INFO("program_cache_mode", "auto|build|load_only", "auto",
                     "Compile what that folder lacks; or compile and save everything; or fail on a miss"),
        .kind = OPTION_CHOICE,
    },
    [NT_OPTION_MMAP] = {
        .info = INFO("mmap", "0|1", "1", "Map model files; 0 reads them, so they may be overwritten while in use"),
        .kind = OPTION_CHOICE,
    },
    [NT_OPTION_EXTERNAL_DATA] = {
        .info = INFO("external_data", "auto|always|never", "auto",
                     "When a saved or exported ONNX model puts its large weights in a data file"),
        .kind = OPTION_CHOICE,
    },
    [NT_OPTION_CPU_ISA] = {
        .info = CPU_ISA_INFO("cpu.isa"),
        .kind = OPTION_CHOICE,
    },
    [NT_OPTION_MAX_MEMORY] = {
        .info = INFO("max_memory_mb", "N", "0",
                     "The most memory that a context may hold; 0 for the machine's"),
        .kind = OPTION_COUNT,
        .most = INT32_MAX,
    },
    [NT_OPTION_MAX_NESTING] = {
        .info = INFO("max_nesting", "N", "100",
                     "How deep a file's messages may nest, and the calls of its functions"),
        .kind = OPTION_COUNT,
        .least = 1,
        .most = NT_DEEPEST_NESTING,
    },
    [NT_OPTION_MAX_RANK] = {
        .info = INFO("max_rank", "N", "16",
                     "The most axes that a tensor of a net may have"),
        .kind = OPTION_COUNT,
        .least = 1,
        .most = NT_MAX_RANK,
    },
    [NT_OPTION_MAX_FUNCTION_OPS] = {
        .info = INFO("max_function_ops", "N", "1000000",
                     "How many ops the calls of a model's functions may stand for"),
        .kind = OPTION_COUNT,
        .most = INT32_MAX,
    },
    [NT_OPTION_MAX_FOLD_SIZE] = {
        .info = INFO("max_fold_mb", "N", "8192",
                     "The largest constant that an op may compute from other constants"),
        .kind = OPTION_COUNT,
        .least = 1,
        .most = INT32_MAX,
    },
    [NT_OPTION_MAX_FOLD_WORK] = {
        .info = INFO("max_fold_gflop", "N", "100",
                     "The most arithmetic that such an op may take"),
        .kind = OPTION_COUNT,
        .least = 1,
        .most = INT32_MAX,
    },
};

const nt_option_info *nt_option_at(size_t index)
{
    return index < NT_OPTION_COUNT ? &table[index].info : NULL;
}

/* NT_OPTION_COUNT if there is no such key. */
static size_t index_of(const char *key)
{
    size_t id = 0;
    while (id < NT_OPTION_COUNT && strcmp(table[id].info.key, key) != 0)
        id++;
    return id;
}

bool nt_is_library_option(const char *key)
{
    return index_of(key) < NT_OPTION_COUNT;
}

static nt_status fail_unknown_key(const char *key)
{
    char keys[NT_MESSAGE_SIZE];
    nt_text_buffer buffer = nt_text_begin(keys, sizeof keys);
    for (size_t id = 0; id < NT_OPTION_COUNT; id++)
        nt_text_append(&buffer, "%s%s", id ? ", " : "", table[id].info.key);
    return nt_fail(NT_ERR_NOT_FOUND, "unknown option '%s'; the options are %s", key, keys);
}

static bool read_count(const char *text, int64_t *count)
{
    return nt_span_to_count((nt_span){ .start = text, .size = strlen(text) }, count);
}

static nt_status check_count(const option *entry, const char *value)
{
    int64_t count = 0;
    if (read_count(value, &count) && count >= entry->least && count <= entry->most)
        return NT_OK;
    if (entry->most == INT64_MAX)
        return nt_fail(NT_ERR_ARGUMENT, "option '%s' takes a whole number from %" PRId64 " up, not '%s'",
                       entry->info.key, entry->least, value);
    return nt_fail(NT_ERR_ARGUMENT,
                   "option '%s' takes a whole number from %" PRId64 " to %" PRId64 ", not '%s'",
                   entry->info.key, entry->least, entry->most, value);
}

static nt_status check_choice(const option *entry, const char *value)
{
    size_t size = strlen(value);
    for (const char *choice = entry->info.values; *choice;) {
        size_t choice_size = strcspn(choice, "|");
        if (choice_size == size && memcmp(choice, value, size) == 0)
            return NT_OK;
        choice += choice_size + (choice[choice_size] == '|');
    }
    return nt_fail(NT_ERR_ARGUMENT, "option '%s' takes %s, not '%s'", entry->info.key, entry->info.values,
                   value);
}

static nt_status check_names(const option *entry, const char *value)
{
    nt_span name;
    for (const char *cursor = *value ? value : NULL; nt_next_item(&cursor, &name);) {
        if (name.size == 0)
            return nt_fail(NT_ERR_ARGUMENT, "option '%s' takes names separated by commas, not '%s'",
                           entry->info.key, value);
    }
    return NT_OK;
}

static nt_status check_sizes(const option *entry, const char *value)
{
    nt_span item;
    for (const char *cursor = *value ? value : NULL; nt_next_item(&cursor, &item);) {
        int64_t size = 0;
        if (!nt_span_to_count(item, &size) || size < 1)
            return nt_fail(NT_ERR_ARGUMENT,
                           "option '%s' takes sizes from 1 up, separated by commas, not '%s'",
                           entry->info.key, value);
    }
    return NT_OK;
}

static nt_status check_value(const option *entry, const char *value)
{
    if (entry->kind == OPTION_TEXT)
        return NT_OK;
    if (entry->kind == OPTION_SIZES)
        return check_sizes(entry, value);
    if (entry->kind == OPTION_COUNT)
        return check_count(entry, value);
    return entry->kind == OPTION_CHOICE ? check_choice(entry, value) : check_names(entry, value);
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
    size_t id = index_of(key);
    if (id == NT_OPTION_COUNT)
        return fail_unknown_key(key);
    char *copy = NULL;
    if (value) {
        NT_TRY(check_value(&table[id], value));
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
    size_t id = index_of(key);
    if (id >= NT_FIRST_LIMIT && id < NT_OPTION_COUNT)
        return nt_fail(NT_ERR_ARGUMENT, "option '%s' is a limit, which only a whole context can set", key);
    return set_value(options, key, value);
}

/* The caller holds the context's lock. */
static const char *value_in_force(const nt_context *ctx, const nt_options *overrides, size_t id)
{
    if (overrides && overrides->values[id])
        return overrides->values[id];
    return ctx->options.values[id] ? ctx->options.values[id] : table[id].info.default_value;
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
    if (index_of(key) == NT_OPTION_MAX_MEMORY)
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
    size_t id = index_of(key);
    if (id == NT_OPTION_COUNT)
        return fail_unknown_key(key);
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
    size_t id = index_of(key);
    return id < NT_OPTION_COUNT ? settings->text[id] : NULL;
}
