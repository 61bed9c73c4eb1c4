#include "ir/tensor.h"

#include <inttypes.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/context.h"
#include "base/error.h"
#include "ir/held.h"
#include "ir/quantization.h"
#include "ir/tensor_copy.h"

/* The size of the first version of this struct. */
enum {
    LEAST_MEMORY_SIZE = offsetof(nt_tensor_memory, user) + sizeof(void *)
};

static size_t bytes_of(const nt_view *view)
{
    return nt_dtype_bytes(view->dtype, view->count);
}

static bool is_aligned(nt_dtype dtype, const void *data)
{
    size_t bits = nt_dtype_describe(dtype).bits;
    bool is_pair = dtype == NT_COMPLEX64 || dtype == NT_COMPLEX128 || dtype == NT_STRING;
    size_t alignment = is_pair ? bits / 16 : bits / 8;
    return alignment <= 1 || (uintptr_t)data % alignment == 0;
}

static void set_shape(nt_tensor *tensor, nt_dtype dtype, int rank, const int64_t *dims, size_t count)
{
    if (rank > 0)
        memmove(tensor->dims, dims, (size_t)rank * sizeof *dims);
    tensor->view.dtype = dtype;
    tensor->view.rank = rank;
    tensor->view.count = count;
}

/* A tensor that has no data yet. */
static nt_status new_handle(const nt_allocator *allocator, nt_dtype dtype, int rank, const int64_t *dims,
                            nt_tensor **tensor)
{
    size_t count = 0;
    NT_TRY(nt_shape_measure(dtype, rank, dims, &count, NULL));
    nt_tensor *created = nt_alloc(allocator, 1, sizeof *created);
    if (!created)
        return NT_ERR_MEMORY;
    atomic_init(&created->references, 1);
    created->allocator = *allocator;
    nt_arena_init(&created->strings, allocator);
    created->view.struct_size = sizeof(nt_view);
    created->view.dims = created->dims;
    set_shape(created, dtype, rank, dims, count);
    *tensor = created;
    return NT_OK;
}

/* Gives the caller `created` on success, and releases it otherwise. */
static nt_status hand_over(nt_status status, nt_tensor *created, nt_tensor **tensor)
{
    if (status == NT_OK)
        *tensor = created;
    else
        nt_tensor_release(created);
    return status;
}

static nt_status replace_owned_data(nt_tensor *tensor, size_t bytes)
{
    void *data = nt_alloc_buffer(&tensor->allocator, bytes);
    if (!data)
        return NT_ERR_MEMORY;
    nt_free(&tensor->allocator, tensor->view.data);
    tensor->view.data = data;
    tensor->capacity = bytes;
    tensor->owns_data = true;
    return NT_OK;
}

nt_status nt_tensor_new(const nt_allocator *allocator, nt_dtype dtype, int rank, const int64_t *dims,
                        nt_tensor **tensor)
{
    *tensor = NULL;
    nt_tensor *created = NULL;
    NT_TRY(new_handle(allocator, dtype, rank, dims, &created));
    NT_TRY(hand_over(replace_owned_data(created, bytes_of(&created->view)), created, tensor));
    nt_held_init(created, 0);
    return NT_OK;
}

static nt_status check_not_container(nt_dtype dtype)
{
    if (nt_dtype_is_container(dtype))
        return nt_fail(NT_ERR_ARGUMENT, "only nt_tensor_create_%s makes that type, in memory of its own",
                       nt_dtype_name(dtype));
    return NT_OK;
}

nt_status nt_tensor_create(nt_context *ctx, nt_dtype dtype, int rank, const int64_t *dims, nt_tensor **tensor)
{
    NT_REQUIRE(tensor);
    *tensor = NULL;
    NT_REQUIRE(ctx);
    NT_TRY(check_not_container(dtype));
    NT_TRY(nt_tensor_new(&ctx->allocator, dtype, rank, dims, tensor));
    if (dtype != NT_STRING)
        memset((*tensor)->view.data, 0, (*tensor)->capacity);
    return NT_OK;
}

nt_status nt_tensor_clone(const nt_allocator *allocator, const nt_view *view, nt_tensor **tensor)
{
    *tensor = NULL;
    if (view->location.kind != NT_MEMORY_HOST)
        return nt_fail(NT_ERR_UNSUPPORTED, "the tensor is in device memory, and host memory is needed");
    size_t bytes = 0;
    NT_TRY(nt_shape_measure(view->dtype, view->rank, view->dims, NULL, &bytes));
    if (bytes > 0 && !view->data)
        return nt_fail(NT_ERR_ARGUMENT, "the tensor's data is NULL");
    NT_TRY(nt_check_items_are_set(view));
    nt_tensor *copy = NULL;
    NT_TRY(nt_tensor_new(allocator, view->dtype, view->rank, view->dims, &copy));
    nt_status status = nt_tensor_copy_elements(copy, 0, view, 0, copy->view.count);
    return hand_over(status == NT_OK ? nt_tensor_set_quantization(copy, view->quantization) : status, copy,
                     tensor);
}

static nt_status check_capacity(nt_dtype dtype, int rank, const int64_t *dims, size_t bytes, size_t capacity)
{
    if (bytes > capacity)
        return nt_fail(NT_ERR_ARGUMENT, "%s %s needs %zu bytes, and the tensor's memory holds only %zu",
                       nt_dtype_name(dtype), nt_shape_format(rank, dims).text, bytes, capacity);
    return NT_OK;
}

nt_status nt_tensor_borrow(const nt_allocator *allocator, nt_dtype dtype, int rank, const int64_t *dims,
                           const nt_tensor_memory *memory, nt_tensor **tensor)
{
    *tensor = NULL;
    size_t bytes = 0;
    NT_TRY(nt_shape_measure(dtype, rank, dims, NULL, &bytes));
    NT_TRY(check_capacity(dtype, rank, dims, bytes, memory->capacity));
    bool lacks_data = !memory->data && memory->location.kind == NT_MEMORY_HOST;
    if (lacks_data && memory->capacity > 0)
        return nt_fail(NT_ERR_ARGUMENT, "the tensor's data is NULL");
    nt_tensor *created = NULL;
    NT_TRY(new_handle(allocator, dtype, rank, dims, &created));
    /* Kernels may pass an empty tensor's data to memcpy, so even that must not be NULL. */
    created->view.data = lacks_data ? created->dims : memory->data;
    created->view.location = memory->location;
    created->capacity = memory->capacity;
    created->release = memory->release;
    created->release_user = memory->user;
    *tensor = created;
    return NT_OK;
}

static nt_status check_alignment(nt_dtype dtype, const void *data, nt_location location)
{
    if (location.kind == NT_MEMORY_HOST && !is_aligned(dtype, data))
        return nt_fail(NT_ERR_ARGUMENT, "the tensor's memory is not aligned for %s", nt_dtype_name(dtype));
    return NT_OK;
}

nt_status nt_tensor_wrap_memory(nt_context *ctx, nt_dtype dtype, int rank, const int64_t *dims,
                                const nt_tensor_memory *memory, nt_tensor **tensor)
{
    NT_REQUIRE(tensor);
    *tensor = NULL;
    NT_REQUIRE(ctx);
    NT_REQUIRE(memory);
    nt_tensor_memory given;
    NT_TRY(nt_copy_sized_struct(&given, sizeof given, memory, LEAST_MEMORY_SIZE, "nt_tensor_memory"));
    if (given.location.kind != NT_MEMORY_HOST && given.location.kind != NT_MEMORY_DEVICE)
        return nt_fail(NT_ERR_ARGUMENT, "%d is not a kind of memory", (int)given.location.kind);
    NT_TRY(check_not_container(dtype));
    if (dtype == NT_STRING && given.location.kind != NT_MEMORY_HOST)
        return nt_fail(NT_ERR_UNSUPPORTED, "strings can't be in device memory");
    NT_TRY(check_alignment(dtype, given.data, given.location));
    return nt_tensor_borrow(&ctx->allocator, dtype, rank, dims, &given, tensor);
}

nt_status nt_tensor_wrap(nt_context *ctx, nt_dtype dtype, int rank, const int64_t *dims, void *data,
                         nt_tensor **tensor)
{
    NT_REQUIRE(tensor);
    *tensor = NULL;
    NT_REQUIRE(ctx);
    nt_tensor_memory memory = { .struct_size = sizeof memory, .data = data };
    NT_TRY(nt_shape_measure(dtype, rank, dims, NULL, &memory.capacity));
    return nt_tensor_wrap_memory(ctx, dtype, rank, dims, &memory, tensor);
}

static void release_base(void *base, void *data)
{
    (void)data;
    nt_tensor_release(base);
}

nt_status nt_tensor_alias(nt_tensor *base, nt_dtype dtype, int rank, const int64_t *dims, nt_tensor **tensor)
{
    *tensor = NULL;
    size_t bytes = 0;
    NT_TRY(nt_shape_measure(dtype, rank, dims, NULL, &bytes));
    if (bytes != bytes_of(&base->view))
        return nt_fail(NT_ERR_SHAPE, "%s %s takes %zu bytes, but the data has %zu", nt_dtype_name(dtype),
                       nt_shape_format(rank, dims).text, bytes, bytes_of(&base->view));
    return nt_tensor_part(base, base->view.data, dtype, rank, dims, tensor);
}

nt_status nt_tensor_part(nt_tensor *base, const void *data, nt_dtype dtype, int rank, const int64_t *dims,
                         nt_tensor **tensor)
{
    *tensor = NULL;
    size_t bytes = 0;
    NT_TRY(nt_shape_measure(dtype, rank, dims, NULL, &bytes));
    /* Holding the first owner keeps a chain of aliases from recursing when it is released. */
    nt_tensor *owner = base->release == release_base ? base->release_user : base;
    nt_tensor_memory memory = { .data = (void *)data,
                                .capacity = bytes,
                                .location = base->view.location,
                                .release = release_base,
                                .user = owner };
    NT_TRY(nt_tensor_borrow(&base->allocator, dtype, rank, dims, &memory, tensor));
    nt_tensor_retain(owner);
    (*tensor)->is_mapped = base->is_mapped;
    atomic_store(&(*tensor)->is_frozen, atomic_load(&base->is_frozen));
    return NT_OK;
}

nt_status nt_tensor_aligned(nt_tensor *tensor, nt_tensor **aligned)
{
    if (tensor->view.location.kind != NT_MEMORY_HOST || is_aligned(tensor->view.dtype, tensor->view.data)) {
        *aligned = nt_tensor_retain(tensor);
        return NT_OK;
    }
    return nt_tensor_clone(&tensor->allocator, &tensor->view, aligned);
}

void nt_tensor_drop_pages(const nt_tensor *tensor)
{
    if (!tensor->is_mapped)
        return;
    size_t page = (size_t)sysconf(_SC_PAGESIZE);
    size_t bytes = bytes_of(&tensor->view);
    size_t before_first_page = (page - (uintptr_t)tensor->view.data % page) % page;
    if (bytes >= before_first_page + page)
        madvise((char *)tensor->view.data + before_first_page, (bytes - before_first_page) / page * page,
                MADV_DONTNEED);
}

nt_status nt_tensor_check_not_frozen(nt_tensor *tensor)
{
    if (atomic_load(&tensor->is_frozen))
        return nt_fail(NT_ERR_ARGUMENT,
                       "the tensor has been in a workspace or a container, so it must not change");
    return NT_OK;
}

nt_status nt_tensor_resize(nt_tensor *tensor, nt_dtype dtype, int rank, const int64_t *dims)
{
    size_t count = 0;
    size_t bytes = 0;
    NT_TRY(nt_tensor_check_not_frozen(tensor));
    NT_TRY(nt_shape_measure(dtype, rank, dims, &count, &bytes));
    NT_TRY(check_alignment(dtype, tensor->view.data, tensor->view.location));
    if (!tensor->owns_data) {
        NT_TRY(check_not_container(dtype));
        NT_TRY(check_capacity(dtype, rank, dims, bytes, tensor->capacity));
    }
    nt_held_drop(tensor);
    nt_status status = bytes > tensor->capacity ? replace_owned_data(tensor, bytes) : NT_OK;
    if (status == NT_OK) {
        tensor->view.quantization = NULL;
        set_shape(tensor, dtype, rank, dims, count);
    }
    nt_held_init(tensor, 0);
    return status;
}

nt_status nt_tensor_grow(nt_tensor *tensor, const int64_t *dims)
{
    nt_view *view = &tensor->view;
    size_t count = 0;
    size_t bytes = 0;
    NT_TRY(nt_shape_measure(view->dtype, view->rank, dims, &count, &bytes));
    if (bytes > tensor->capacity) {
        size_t capacity = bytes + bytes / 2;
        void *data = nt_alloc_buffer(&tensor->allocator, capacity);
        if (!data)
            return NT_ERR_MEMORY;
        memcpy(data, view->data, bytes_of(view));
        nt_free(&tensor->allocator, view->data);
        view->data = data;
        tensor->capacity = capacity;
    }
    size_t count_before = view->count;
    set_shape(tensor, view->dtype, view->rank, dims, count);
    nt_held_init(tensor, count_before);
    return NT_OK;
}

nt_status nt_tensor_set_quantization(nt_tensor *tensor, const nt_quantization *quantization)
{
    NT_REQUIRE(tensor);
    NT_TRY(nt_tensor_check_not_frozen(tensor));
    if (!quantization) {
        tensor->view.quantization = NULL;
        return NT_OK;
    }
    nt_quantization q;
    NT_TRY(nt_quantization_read(quantization, tensor->view.dtype, tensor->view.rank, tensor->view.dims, &q));

    /* The store is kept, so that a warm run into this tensor allocates nothing. */
    float *store = tensor->quantization_store;
    if (q.count > tensor->quantization_capacity)
        store = nt_alloc(&tensor->allocator, q.count, sizeof(float) + sizeof(int32_t));
    if (!store)
        return NT_ERR_MEMORY;
    q.scales = memmove(store, q.scales, q.count * sizeof(float));
    q.zero_points = memmove(store + q.count, q.zero_points, q.count * sizeof(int32_t));
    if (store != tensor->quantization_store) {
        nt_free(&tensor->allocator, tensor->quantization_store);
        tensor->quantization_store = store;
        tensor->quantization_capacity = q.count;
    }
    tensor->quantization = q;
    tensor->view.quantization = &tensor->quantization;
    return NT_OK;
}

static bool same_bytes(const void *a, const void *b, size_t bytes)
{
    return a == b || memcmp(a, b, bytes) == 0;
}

nt_status nt_check_fits_int64(const nt_view *view)
{
    for (size_t i = 0; view->dtype == NT_UINT64 && i < view->count; i++) {
        uint64_t element;
        memcpy(&element, (const char *)view->data + i * sizeof element, sizeof element);
        if (element > INT64_MAX)
            return nt_fail(NT_ERR_DATA, "element %zu is %" PRIu64 ", which overflows int64", i, element);
    }
    return NT_OK;
}

bool nt_tensor_overlaps(const nt_tensor *tensor, const nt_view *other, size_t bytes)
{
    const nt_view *view = &tensor->view;
    if (other == view)
        return true;
    if (bytes == 0 || tensor->capacity == 0 || view->location.kind != other->location.kind)
        return false;
    if (view->location.kind != NT_MEMORY_HOST)
        return view->location.device == other->location.device && view->data == other->data;
    uintptr_t start = (uintptr_t)view->data;
    uintptr_t other_start = (uintptr_t)other->data;
    return start < other_start + bytes && other_start < start + tensor->capacity;
}

bool nt_tensor_equal(const nt_tensor *a, const nt_tensor *b)
{
    const nt_view *left = &a->view;
    const nt_view *right = &b->view;
    if (left->dtype != right->dtype || left->rank != right->rank ||
        !same_bytes(left->dims, right->dims, (size_t)left->rank * sizeof(int64_t)) ||
        !nt_quantization_equal(left->quantization, right->quantization))
        return false;
    if (left->location.kind != NT_MEMORY_HOST || right->location.kind != NT_MEMORY_HOST)
        return a == b;
    return nt_dtype_is_held(left->dtype) ? nt_held_equal(left, right)
                                         : same_bytes(left->data, right->data, bytes_of(left));
}

nt_tensor *nt_tensor_retain(nt_tensor *tensor)
{
    if (tensor)
        atomic_fetch_add(&tensor->references, 1);
    return tensor;
}

void nt_tensor_release(nt_tensor *tensor)
{
    if (!tensor || atomic_fetch_sub(&tensor->references, 1) != 1)
        return;
    nt_held_drop(tensor);
    if (tensor->owns_data)
        nt_free(&tensor->allocator, tensor->view.data);
    if (tensor->release)
        tensor->release(tensor->release_user, tensor->view.data == tensor->dims ? NULL : tensor->view.data);
    nt_free(&tensor->allocator, tensor->quantization_store);
    nt_free(&tensor->allocator, tensor);
}

static void release_kept(void *tensor)
{
    nt_tensor_release(tensor);
}

nt_status nt_arena_keep_tensor(nt_arena *arena, nt_tensor *tensor)
{
    return nt_arena_defer(arena, release_kept, tensor);
}

const nt_view *nt_tensor_view(const nt_tensor *tensor)
{
    return tensor ? &tensor->view : NULL;
}

void *nt_tensor_data(const nt_tensor *tensor)
{
    return tensor ? tensor->view.data : NULL;
}

size_t nt_tensor_capacity(const nt_tensor *tensor)
{
    return tensor ? tensor->capacity : 0;
}
