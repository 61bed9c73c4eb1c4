/* Placing blocks of memory with known lifetimes in one buffer. */
#ifndef NT_BACKEND_BLOCKS_H
#define NT_BACKEND_BLOCKS_H

#include <nettransform/backend.h>

/* As nt_host_plan_blocks. */
nt_status nt_plan_blocks(const nt_allocator *allocator, nt_block *blocks, size_t count, size_t *total_bytes);

/* Gives `bytes` the next aligned place after the *total bytes before it, and adds them to that. */
nt_status nt_reserve_block(size_t *total, size_t bytes, size_t *offset);

#endif
