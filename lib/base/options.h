/* The option table, and sets of values. */
#ifndef NT_BASE_OPTIONS_H
#define NT_BASE_OPTIONS_H

#include <nettransform/progress.h>

#include "base/arena.h"

typedef enum nt_option_id {
    NT_OPTION_BACKENDS,       /* "backends": names in priority order; "" for those registered, or else cpu */
    NT_OPTION_MAX_BATCH_SIZE, /* "max_batch_size": 0 for none */
    NT_OPTION_MAX_SEQ_SIZE,   /* "max_seq_size": 0 for none */
    NT_OPTION_WEIGHT_NAMES,   /* "weight_names": "" for all that the workspace holds and no hint names */
    NT_OPTION_MIN_OPS,        /* "min_ops": 1 */
    NT_OPTION_USE_COSTS,      /* "use_costs": 1 */
    NT_OPTION_HOST_FLOPS,     /* "host_gflops" */
    NT_OPTION_HOST_BANDWIDTH, /* "host_gb_per_second" */
    NT_OPTION_ASSUMED_SIZE,   /* "assumed_size" */
    NT_OPTION_MERGE_FP16,     /* "merge_fp32_inputs_into_fp16": 0 */
    NT_OPTION_ENFORCE_FP16,   /* "enforce_fp32_inputs_into_fp16" */
    NT_OPTION_SINGLE_SUBNET,  /* "verify_only_single_subnet" */
    NT_OPTION_SSA_REWRITTEN,  /* "predictor_net_ssa_rewritten" */
    NT_OPTION_TIMEOUT,        /* "timeout" */
    NT_OPTION_USE_ONNX,       /* "use_onnx" */
    NT_OPTION_MODEL_ID,       /* "model_id" */
    NT_OPTION_ADJUST_BATCH,   /* "adjust_batch" */
    NT_OPTION_ONNXIFI_BATCH_SIZE, /* "use_onnxifi_batch_size" */
    NT_OPTION_DEBUG_DIR,          /* "debug_dir" */
    NT_OPTION_VALIDATE,           /* "validate_passes": 0 validates the result, 1 after each pass too */
    NT_OPTION_STRICT,             /* "strict_compile" */
    NT_OPTION_REQUIRED_BACKENDS,  /* "required_backends": names */
    NT_OPTION_MIN_OFFLOAD,        /* "min_offload_percent": 0 to 100 */
    NT_OPTION_THREADS,            /* "threads": 0 for as many as the process may use */
    NT_OPTION_REFERENCE,          /* "reference": 0 */
    NT_OPTION_PLAN_CACHE,     /* "plan_cache_size": 64 sets of input shapes for each program; at least 1 */
    NT_OPTION_FIXED_PROGRAMS, /* "max_fixed_programs": 16 for each partition; at least 1 */
    NT_OPTION_SHAPE_BUCKETS,  /* "shape_buckets": sizes; "" for the powers of two */
    NT_OPTION_CACHE_DIR,      /* "program_cache_dir": "" for none */
    NT_OPTION_CACHE_MODE,     /* "program_cache_mode": auto|build|load_only */
    NT_OPTION_MMAP,           /* "mmap": 1 */
    NT_OPTION_EXTERNAL_DATA,  /* "external_data": auto|always|never */
    NT_OPTION_CPU_ISA,        /* "cpu.isa": auto|baseline|avx2|avx512|neon */

    /* The limits, which only a context can set. */
    NT_OPTION_MAX_MEMORY,       /* "max_memory_mb": 0 for the machine's */
    NT_OPTION_MAX_NESTING,      /* "max_nesting" */
    NT_OPTION_MAX_RANK,         /* "max_rank" */
    NT_OPTION_MAX_FUNCTION_OPS, /* "max_function_ops" */
    NT_OPTION_MAX_FOLD_SIZE,    /* "max_fold_mb" */
    NT_OPTION_MAX_FOLD_WORK,    /* "max_fold_gflop" */
    NT_OPTION_COUNT,
    NT_FIRST_LIMIT = NT_OPTION_MAX_MEMORY
} nt_option_id;

enum {
    NT_DEEPEST_NESTING = 300 /* the most that max_nesting may be, as each level takes room on the stack */
};

struct nt_options {
    nt_allocator allocator;
    char *values[NT_OPTION_COUNT]; /* NULL where unset */
    nt_progress_callback progress;
    void *progress_user;
};

/* "cpu.isa" as its backend lists it. */
extern const nt_option_info nt_cpu_isa_option;

/* NT_OPTION_COUNT if there is no such key. */
size_t nt_option_index(const char *key);
nt_status nt_fail_unknown_option(const char *key);
nt_status nt_option_check(size_t id, const char *value);

/* A context's values for the keys above. The public calls, in lib/backend, reach backends' options too. */
bool nt_is_library_option(const char *key);
nt_status nt_library_option_set(nt_context *ctx, const char *key, const char *value);
nt_status nt_library_option_get(nt_context *ctx, const char *key, char *buffer, size_t capacity);
nt_status nt_copy_option_value(const char *key, const char *value, char *buffer, size_t capacity);

/* Brings nt_context_limit and the allocator up to date. The caller has the context to itself, or locked. */
void nt_context_apply_limits(nt_context *ctx);

/* Unsets every key. */
void nt_options_clear(nt_options *options);

/* Every option's value for one operation. Later changes to the context don't reach it. */
typedef struct nt_settings {
    const char *text[NT_OPTION_COUNT];
    int64_t number[NT_OPTION_COUNT]; /* for counts and switches */
} nt_settings;

/* `overrides` (may be NULL), else the context's value, else the default. Strings are copied into `arena`.
 * The number for NT_OPTION_THREADS is the count to use: never 0, nor above what a host's pool has. */
nt_status nt_settings_resolve(nt_context *ctx, const nt_options *overrides, nt_arena *arena,
                              nt_settings *settings);

/* NULL if there is no such key. */
const char *nt_settings_find(const nt_settings *settings, const char *key);

#endif
