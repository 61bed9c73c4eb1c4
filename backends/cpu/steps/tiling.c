#include "backends/cpu/steps/tiling.h"

enum {
    PRODUCTS_PER_COPY = 8, /* multiply-adds in the time that it takes to copy a float */
    WEIGHT_READ_ROWS = 8,  /* fetching a weight takes as long as using it for this many rows */
    BLOCKS_PER_THREAD = 4,
    LONE_ROW_PANELS = 4, /* the kernel for one row takes up to this many at once */
    SHALLOW_BLOCK_ROWS = 8 * NT_CPU_TILE_ROWS,
    /* So many rows of a panel stay in the second-level cache, which is larger where vectors are wider. */
    CACHED_DEPTH = 4 * 1024
};

nt_cpu_split nt_cpu_split_up(size_t size, size_t unit, size_t longest)
{
    return (nt_cpu_split){ size, unit, nt_cpu_divide_up(size, longest) };
}

static size_t units_of(nt_cpu_split split)
{
    return nt_cpu_divide_up(split.size, split.unit);
}

size_t nt_cpu_longest_part(nt_cpu_split split)
{
    return nt_cpu_divide_up(units_of(split), split.parts) * split.unit;
}

static nt_cpu_span part_of(nt_cpu_split split, size_t index)
{
    size_t share = units_of(split) / split.parts;
    size_t larger_shares = units_of(split) % split.parts;
    size_t first = (index * share + nt_cpu_min(index, larger_shares)) * split.unit;
    return (nt_cpu_span){ first,
                          nt_cpu_min((share + (index < larger_shares)) * split.unit, split.size - first) };
}

size_t nt_cpu_block_count(const nt_cpu_tiling *tiling)
{
    return tiling->copies * tiling->rows.parts * tiling->columns.parts;
}

nt_cpu_block nt_cpu_block_at(const nt_cpu_tiling *tiling, size_t index)
{
    size_t band = index / tiling->columns.parts;
    return (nt_cpu_block){ .copy = band / tiling->rows.parts,
                           .rows = part_of(tiling->rows, band % tiling->rows.parts),
                           .columns = part_of(tiling->columns, index % tiling->columns.parts) };
}

/* Each part of the rows reads all the weights, and each part of the columns all the input, so the longer side
 * is the one to cut. */
static nt_cpu_split *side_to_cut(nt_cpu_tiling *tiling)
{
    bool can_cut_rows = tiling->rows.parts < units_of(tiling->rows);
    if (tiling->columns.parts == units_of(tiling->columns))
        return can_cut_rows ? &tiling->rows : NULL;
    bool is_tall = tiling->rows.size > tiling->columns.size;
    return can_cut_rows && is_tall ? &tiling->rows : &tiling->columns;
}

void nt_cpu_tiling_spread(nt_cpu_tiling *tiling, size_t threads, size_t blocks_per_thread)
{
    size_t plenty = 2 * BLOCKS_PER_THREAD * threads;
    while (threads > 1 && nt_cpu_block_count(tiling) < plenty) {
        size_t blocks = nt_cpu_block_count(tiling);
        nt_cpu_split *side = side_to_cut(tiling);
        if (!side || (blocks >= blocks_per_thread * threads && blocks % threads == 0))
            return;
        side->parts++;
    }
}

bool nt_cpu_fits_cache(const nt_cpu_kernels *kernels, size_t depth, size_t columns)
{
    return depth * columns <= CACHED_DEPTH * kernels->panel_width;
}

nt_cpu_tiling nt_cpu_tile_product(const nt_cpu_sizing *sizing, size_t copies, size_t rows, size_t depth,
                                  size_t columns)
{
    size_t block_rows =
        nt_cpu_fits_cache(sizing->kernels, depth, columns) ? SHALLOW_BLOCK_ROWS : NT_CPU_MOST_BLOCK_ROWS;
    size_t column_unit = sizing->kernels->panel_width * (rows == 1 ? LONE_ROW_PANELS : 1);
    nt_cpu_tiling tiling = { .copies = copies,
                             .depth = depth,
                             .rows = nt_cpu_split_up(rows, NT_CPU_TILE_ROWS, block_rows),
                             .columns = { columns, column_unit, 1 } };
    nt_cpu_tiling_spread(&tiling, sizing->threads, BLOCKS_PER_THREAD);
    return tiling;
}

void nt_cpu_for_blocks(const nt_cpu_job *job, const nt_cpu_tiling *tiling, nt_cpu_range_task *task)
{
    size_t rows = nt_cpu_max(tiling->rows.size / tiling->rows.parts, WEIGHT_READ_ROWS);
    size_t outputs = rows * (tiling->columns.size / tiling->columns.parts);
    size_t cost = nt_cpu_times(outputs, 1 + tiling->depth / PRODUCTS_PER_COPY);
    nt_cpu_parallel(job, nt_cpu_block_count(tiling), cost, task);
}
