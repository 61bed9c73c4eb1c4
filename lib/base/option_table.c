/* The library's options, and the values that each takes. */
#include <inttypes.h>

#include "base/error.h"
#include "base/options.h"
#include "base/text.h"
#include "base/thread_pool.h"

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

size_t nt_option_index(const char *key)
{
    size_t id = 0;
    while (id < NT_OPTION_COUNT && strcmp(table[id].info.key, key) != 0)
        id++;
    return id;
}

bool nt_is_library_option(const char *key)
{
    return nt_option_index(key) < NT_OPTION_COUNT;
}

nt_status nt_fail_unknown_option(const char *key)
{
    char keys[NT_MESSAGE_SIZE];
    nt_text_buffer buffer = nt_text_begin(keys, sizeof keys);
    for (size_t id = 0; id < NT_OPTION_COUNT; id++)
        nt_text_append(&buffer, "%s%s", id ? ", " : "", table[id].info.key);
    return nt_fail(NT_ERR_NOT_FOUND, "unknown option '%s'; the options are %s", key, keys);
}

static nt_status check_count(const option *entry, const char *value)
{
    int64_t count = 0;
    if (nt_span_to_count((nt_span){ .start = value, .size = strlen(value) }, &count) &&
        count >= entry->least && count <= entry->most)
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

nt_status nt_option_check(size_t id, const char *value)
{
    const option *entry = &table[id];
    if (entry->kind == OPTION_TEXT)
        return NT_OK;
    if (entry->kind == OPTION_SIZES)
        return check_sizes(entry, value);
    if (entry->kind == OPTION_COUNT)
        return check_count(entry, value);
    return entry->kind == OPTION_CHOICE ? check_choice(entry, value) : check_names(entry, value);
}
