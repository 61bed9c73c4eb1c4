/* Dividing matrix products into blocks that suit the caches and keep the threads busy. */
#ifndef NT_CPU_TILING_H
#define NT_CPU_TILING_H

#include "backends/cpu/step.h"

enum {
    NT_CPU_MOST_BLOCK_ROWS = 40 * NT_CPU_TILE_ROWS
};

/* An axis in nearly equal parts, each a whole number of units but for the axis's very end. */
typedef struct nt_cpu_split {
    size_t size;
    size_t unit;
    size_t parts;
} nt_cpu_split;

typedef struct nt_cpu_span {
    size_t first;
    size_t count;
} nt_cpu_span;

/* Blocks of `copies` products of the same shape. */
typedef struct nt_cpu_tiling {
    size_t copies;
    size_t depth;
    nt_cpu_split rows;
    nt_cpu_split columns;
} nt_cpu_tiling;

typedef struct nt_cpu_block {
    size_t copy;
    nt_cpu_span rows;
    nt_cpu_span columns;
} nt_cpu_block;

/* As few parts as have at most `longest` each, which is a multiple of `unit`. */
nt_cpu_split nt_cpu_split_up(size_t size, size_t unit, size_t longest);
size_t nt_cpu_longest_part(nt_cpu_split split);

/* Divides further, until `threads` can share the blocks evenly or they can get no smaller. */
void nt_cpu_tiling_spread(nt_cpu_tiling *tiling, size_t threads, size_t blocks_per_thread);

/* The tiling of a product on the GEMM kernel. */
nt_cpu_tiling nt_cpu_tile_product(const nt_cpu_sizing *sizing, size_t copies, size_t rows, size_t depth,
                                  size_t columns);

size_t nt_cpu_block_count(const nt_cpu_tiling *tiling);
nt_cpu_block nt_cpu_block_at(const nt_cpu_tiling *tiling, size_t index);

/* Whether such weights stay in cache from one block to the next. */
bool nt_cpu_fits_cache(const nt_cpu_kernels *kernels, size_t depth, size_t columns);

/* Runs `task` on ranges of blocks. */
void nt_cpu_for_blocks(const nt_cpu_job *job, const nt_cpu_tiling *tiling, nt_cpu_range_task *task);

#endif
