/* The few functions of ONNX Runtime's C API that the benchmark calls. Its wheel has the library but no
 * header. The API is a table that only grows at the end, so a function keeps its place. Handles are all `void
 * *` here. A function that returns one returns a status, which is NULL for success. */
#ifndef NT_BENCH_ONNX_RUNTIME_API_H
#define NT_BENCH_ONNX_RUNTIME_API_H

#include <stddef.h>
#include <stdint.h>

enum {
    ORT_API_VERSION = 4,
    ORT_LOG_ERRORS = 3,
    ORT_ALL_OPTIMIZATIONS = 99,
    ORT_ARENA_ALLOCATOR = 1,
    ORT_DEFAULT_MEMORY = 0
};

/* An unused member is named after the first place that it covers. */
typedef struct ort_api {
    void *unused_0[2];
    const char *(*get_error_message)(void *status);
    void *(*create_env)(int log_level, const char *name, void **env);
    void *unused_4[2];
    void *(*disable_telemetry_events)(void *env);
    void *(*create_session)(void *env, const char *path, void *options, void **session);
    void *unused_8[1];
    void *(*run)(void *session, void *options, char **input_names, void **inputs, size_t n_inputs,
                 char **output_names, size_t n_outputs, void **outputs);
    void *(*create_session_options)(void **options);
    void *unused_11[12];
    void *(*set_optimization_level)(void *options, int level);
    void *(*set_intra_op_threads)(void *options, int threads);
    void *unused_25[6];
    void *(*get_output_count)(void *session, size_t *count);
    void *unused_32[5];
    void *(*get_output_name)(void *session, size_t index, void *allocator, char **name);
    void *unused_38[11];
    void *(*wrap_tensor)(void *memory_info, void *data, size_t bytes, const int64_t *dims, size_t rank,
                         int type, void **value);
    void *unused_50[1];
    void *(*get_tensor_data)(void *value, void **data);
    void *unused_52[8];
    void *(*get_element_type)(void *shape, int *type);
    void *(*get_rank)(void *shape, size_t *rank);
    void *(*get_dims)(void *shape, int64_t *dims, size_t rank);
    void *unused_63[2];
    void *(*get_type_and_shape)(void *value, void **shape);
    void *unused_66[3];
    void *(*create_cpu_memory_info)(int allocator_type, int memory_type, void **memory_info);
    void *unused_70[8];
    void *(*get_default_allocator)(void **allocator);
    void *unused_79[16];
    void (*release_session)(void *session);
    void *unused_96[28];
    void *(*fix_named_dimension)(void *options, const char *symbol, int64_t size);
} ort_api;

_Static_assert(offsetof(ort_api, fix_named_dimension) == 124 * sizeof(void *), "a place is miscounted");

/* What the library's OrtGetApiBase() points to. */
typedef struct ort_api_base {
    const ort_api *(*get_api)(uint32_t version);
} ort_api_base;

#endif
