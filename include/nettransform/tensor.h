/* Tensors: reference-counted handles that own their memory or wrap the memory of the caller.
 *
 * A size that is negative or too large is NT_ERR_SHAPE, and a rank above NT_MAX_RANK is
 * NT_ERR_UNSUPPORTED. Loading gives NT_ERR_IO or NT_ERR_FORMAT, and saving NT_ERR_IO; both give
 * NT_ERR_UNSUPPORTED for a type that the other side lacks. The calls named `set` change a tensor, as a run
 * does its outputs, and all of those refuse one that is in a workspace. */
#ifndef NETTRANSFORM_TENSOR_H
#define NETTRANSFORM_TENSOR_H

#include "context.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef struct nt_tensor nt_tensor;

/* A tensor of zeros, or of empty strings, in host memory. */
NT_API nt_status nt_tensor_create(nt_context *ctx, nt_dtype dtype, int rank, const int64_t *dims,
                                  nt_tensor **tensor);

/* A tensor on the caller's host memory, which must be aligned for `dtype` and outlive the tensor's last use.
 */
NT_API nt_status nt_tensor_wrap(nt_context *ctx, nt_dtype dtype, int rank, const int64_t *dims, void *data,
                                nt_tensor **tensor);

typedef struct nt_tensor_memory {
    size_t struct_size;
    void *data;
    size_t capacity; /* in bytes; more than the shape needs lets a run write a larger output here */
    nt_location location;
    void (*release)(void *user, void *data); /* optional; called once the tensor is gone, never on failure */
    void *user;
} nt_tensor_memory;

/* The longer form of nt_tensor_wrap. */
NT_API nt_status nt_tensor_wrap_memory(nt_context *ctx, nt_dtype dtype, int rank, const int64_t *dims,
                                       const nt_tensor_memory *memory, nt_tensor **tensor);

/* Both are safe from any thread. nt_tensor_retain returns its argument. */
NT_API nt_tensor *nt_tensor_retain(nt_tensor *tensor);
NT_API void nt_tensor_release(nt_tensor *tensor);

/* Type, shape, data, quantization and location. Valid as long as the tensor. */
NT_API const nt_view *nt_tensor_view(const nt_tensor *tensor);

/* The same as nt_tensor_view(tensor)->data. Never write to a tensor that is in a workspace. */
NT_API void *nt_tensor_data(const nt_tensor *tensor);

/* The bytes that its memory can hold. */
NT_API size_t nt_tensor_capacity(const nt_tensor *tensor);

/* Marks an integer tensor as quantized, or with NULL as plain. */
NT_API nt_status nt_tensor_set_quantization(nt_tensor *tensor, const nt_quantization *quantization);

/* Copies `size` bytes into one element of a string tensor. What it held is freed only with the tensor. To
 * read strings, take the tensor's data as an array of nt_string. */
NT_API nt_status nt_tensor_set_string(nt_tensor *tensor, size_t index, const char *data, size_t size);

/* A sequence of copies of `items`, which are tensors of one element type and of any shapes. */
NT_API nt_status nt_tensor_create_sequence(nt_context *ctx, nt_tensor *const *items, size_t count,
                                           nt_tensor **tensor);

/* An optional with a copy of `item`, a tensor or a sequence; or with NULL, an empty one. */
NT_API nt_status nt_tensor_create_optional(nt_context *ctx, nt_tensor *item, nt_tensor **tensor);

/* An item of a sequence or optional, whose view's `count` says how many it has; NULL past the last.
 * Containers share items, so never write to one. Retain it to use it once the container is gone or written
 * again. */
NT_API nt_tensor *nt_tensor_item(const nt_tensor *tensor, size_t index);

typedef enum nt_tensor_format {
    NT_TENSOR_NPY = 1, /* NumPy's .npy */
    NT_TENSOR_PB = 2   /* an ONNX TensorProto, SequenceProto or OptionalProto */
} nt_tensor_format;

/* Reads either format, told from the content. */
NT_API nt_status nt_tensor_load(nt_context *ctx, const char *path, nt_tensor **tensor);

/* These read an ONNX SequenceProto and an OptionalProto, which their content doesn't tell apart. */
NT_API nt_status nt_tensor_load_sequence(nt_context *ctx, const char *path, nt_tensor **tensor);
NT_API nt_status nt_tensor_load_optional(nt_context *ctx, const char *path, nt_tensor **tensor);

/* Replaces `path` whole or not at all. `name` may be NULL; only NT_TENSOR_PB keeps it. */
NT_API nt_status nt_tensor_save(const nt_tensor *tensor, const char *name, nt_tensor_format format,
                                const char *path);

/* Reads a type's name, in any case: those of nt_dtype_name, and "float", "double" and "half". */
NT_API nt_status nt_dtype_parse(const char *name, nt_dtype *dtype);

#ifdef __cplusplus
}
#endif

#endif
