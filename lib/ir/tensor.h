/* The inside of a tensor. */
#ifndef NT_IR_TENSOR_H
#define NT_IR_TENSOR_H

#include <stdatomic.h>

#include <nettransform/tensor.h>

#include "base/arena.h"
#include "base/text.h"

struct nt_tensor {
    nt_view view; /* first, so that the view of an attribute leads back to its tensor */
    atomic_size_t references;
    nt_allocator allocator;
    int64_t dims[NT_MAX_RANK];
    size_t capacity;
    bool owns_data;        /* from `allocator`, so it can grow */
    bool is_mapped;        /* on a mapped file, and then perhaps misaligned: see nt_tensor_aligned */
    atomic_bool is_frozen; /* it has been in a workspace or a container, so no run may write to it */
    void (*release)(void *user, void *data);
    void *release_user;
    nt_quantization quantization;
    float *quantization_store; /* the scales, and then the zero points */
    size_t quantization_capacity;
    nt_arena strings; /* see held.h */
};

static inline bool nt_dtype_is_defined(nt_dtype dtype)
{
    return nt_dtype_describe(dtype).bits != 0 && !nt_dtype_is_container(dtype);
}

/* As nt_dtype_parse, but NT_UNDEFINED for any other name. */
nt_dtype nt_dtype_named(nt_span name);

/* Checks a type with a fixed size, a rank up to NT_MAX_RANK, sizes that are not negative, and that the
 * product of the sizes that are not 0 fits in PTRDIFF_MAX bytes. Either result may be NULL. */
nt_status nt_shape_measure(nt_dtype dtype, int rank, const int64_t *dims, size_t *count, size_t *bytes);

enum {
    NT_SHAPE_TEXT_SIZE = 384
};

typedef struct nt_shape_text {
    char text[NT_SHAPE_TEXT_SIZE];
} nt_shape_text;

/* "[2,3]", for messages. */
nt_shape_text nt_shape_format(int rank, const int64_t *dims);

/* Uninitialised, but for strings and items. */
nt_status nt_tensor_new(const nt_allocator *allocator, nt_dtype dtype, int rank, const int64_t *dims,
                        nt_tensor **tensor);

/* A new tensor with the view's type, shape, quantization and a copy of its host data, which may be
 * misaligned. */
nt_status nt_tensor_clone(const nt_allocator *allocator, const nt_view *view, nt_tensor **tensor);

/* As nt_tensor_wrap_memory, but the data may be misaligned. */
nt_status nt_tensor_borrow(const nt_allocator *allocator, nt_dtype dtype, int rank, const int64_t *dims,
                           const nt_tensor_memory *memory, nt_tensor **tensor);

/* The same bytes under another type or shape, without a copy; it keeps `base` alive. The sizes must agree. */
nt_status nt_tensor_alias(nt_tensor *base, nt_dtype dtype, int rank, const int64_t *dims, nt_tensor **tensor);

/* The same for some of the bytes, from `data` on. The caller has checked that `base` holds them. */
nt_status nt_tensor_part(nt_tensor *base, const void *data, nt_dtype dtype, int rank, const int64_t *dims,
                         nt_tensor **tensor);

/* A new reference to `tensor` if its data is aligned, and otherwise to an aligned copy. */
nt_status nt_tensor_aligned(nt_tensor *tensor, nt_tensor **aligned);

/* Lets the system take back the whole pages of a mapped tensor. They are read again if needed. */
void nt_tensor_drop_pages(const nt_tensor *tensor);

nt_status nt_tensor_check_not_frozen(nt_tensor *tensor);

/* Gives a plain tensor another type and shape, with unspecified contents. Owned memory grows; other memory
 * that is too small is an error. */
nt_status nt_tensor_resize(nt_tensor *tensor, nt_dtype dtype, int rank, const int64_t *dims);

/* Gives a tensor that owns its memory larger sizes. It keeps its bytes, and room to grow further. */
nt_status nt_tensor_grow(nt_tensor *tensor, const int64_t *dims);

/* Fails if it is uint64, and an element is above INT64_MAX. The data may be misaligned. */
nt_status nt_check_fits_int64(const nt_view *view);

/* Whether writing to `tensor` could change the first `bytes` of `other`. */
bool nt_tensor_overlaps(const nt_tensor *tensor, const nt_view *other, size_t bytes);

/* Equal in type, shape, quantization and bytes. */
bool nt_tensor_equal(const nt_tensor *a, const nt_tensor *b);

/* Hands one reference over to the arena. On failure it is released. */
nt_status nt_arena_keep_tensor(nt_arena *arena, nt_tensor *tensor);

/* Every tensor attribute inside the library is the view of a tensor, with aligned data. */
static inline nt_tensor *nt_attr_tensor(const nt_attr *attr)
{
    return (nt_tensor *)attr->tensor;
}

#endif
