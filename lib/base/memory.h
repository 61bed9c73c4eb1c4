/* Allocation through the host allocator. Whatever returns NULL has set the message: return NT_ERR_MEMORY. */
#ifndef NT_BASE_MEMORY_H
#define NT_BASE_MEMORY_H

#include <nettransform/context.h>

enum {
    NT_BUFFER_ALIGNMENT = 64
};

extern const nt_allocator nt_system_allocator;

/* The system's allocator asks for huge pages from this size on, as they take far fewer faults and TLB misses.
 * It is one such page, less room for the meter's header, and for malloc's on the next. */
#define NT_HUGE_BYTES (((size_t)2 << 20) - 128)

/* Zeroed and overflow-checked. A count of 0 still gives a pointer. */
void *nt_alloc(const nt_allocator *allocator, size_t count, size_t size);

/* Uninitialised, and aligned to NT_BUFFER_ALIGNMENT. A size of 0 still gives a pointer. */
void *nt_alloc_buffer(const nt_allocator *allocator, size_t bytes);

/* The same with another alignment, a power of two. */
void *nt_alloc_aligned(const nt_allocator *allocator, size_t bytes, size_t alignment);

/* An allocator that is about to give nothing for that reason has the message name the limit. */
void nt_note_memory_limit(size_t megabytes);

/* How many times an allocator has given the calling thread nothing. */
size_t nt_failed_allocations(void);

/* NULL is fine, and `allocator` may lie inside `memory`. */
void nt_free(const nt_allocator *allocator, void *memory);

/* Copies a caller's struct that starts with struct_size into `ours`, zeroing the members that the caller's
 * version lacks. Fails if it is smaller than `least_size`, or is newer and uses members that we don't know.
 */
nt_status nt_copy_sized_struct(void *ours, size_t our_size, const void *theirs, size_t least_size,
                               const char *type_name);

#endif
