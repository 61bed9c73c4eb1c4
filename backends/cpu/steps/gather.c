/* Gather, GatherElements and GatherND. Each checks its indices as it turns them into offsets, and then copies
 * a stretch of the data from each offset. */
#include "backends/cpu/plan/match.h"
#include "backends/cpu/steps/steps.h"
#include "backends/cpu/steps/strided.h"

enum {
    DATA,
    INDICES
};

enum {
    CACHE_LINE = 64,
    PREFETCHED_BYTES = 256, /* of each stretch; the processor follows a longer one by itself */
    PREFETCH_DISTANCE = 8,
    PICK_COST = 4
};

/* The same picks are made from each block of the data. Sizes are in stretches, unless they say otherwise. */
typedef struct picking {
    size_t blocks;
    size_t block_size;
    size_t picks;
    size_t stretch_bytes;
    bool has_wide_indices;

    const int64_t *sizes; /* of the axes that the coordinates of a pick are on */
    size_t depth;         /* how many those are */
    size_t index_stride;  /* of the last */
    nt_cpu_strided bases; /* where each pick would be if its coordinates were 0 */
} picking;

static nt_status keep_picking(const nt_cpu_sizing *sizing, picking *p, int first_kept_axis)
{
    const nt_value *data = nt_cpu_sized_input(sizing, DATA);
    const nt_value *indices = nt_cpu_sized_input(sizing, INDICES);
    p->picks = (size_t)indices->count / p->depth;
    p->stretch_bytes = nt_cpu_extent(data, first_kept_axis, data->rank) * nt_cpu_element_bytes(data->dtype);
    p->has_wide_indices = indices->dtype == NT_INT64;
    NT_CPU_TRY(nt_cpu_op_reference.prepare(sizing));
    sizing->plan->work_bytes = nt_cpu_max(sizing->plan->work_bytes, nt_cpu_times(p->picks, sizeof(size_t)));
    return nt_cpu_keep_prepared(sizing, p, sizeof *p);
}

static nt_status prepare_gather(const nt_cpu_sizing *sizing)
{
    const nt_value *data = nt_cpu_sized_input(sizing, DATA);
    int axis = (int)nt_cpu_int_attr(sizing->step->node, "axis", 0);
    picking p = { .blocks = nt_cpu_extent(data, 0, axis),
                  .block_size = (size_t)data->dims[axis],
                  .sizes = data->dims + axis,
                  .depth = 1,
                  .index_stride = 1,
                  .bases.inner.size = SIZE_MAX };
    return keep_picking(sizing, &p, axis + 1);
}

static nt_status prepare_elements(const nt_cpu_sizing *sizing)
{
    const nt_value *data = nt_cpu_sized_input(sizing, DATA);
    const nt_value *indices = nt_cpu_sized_input(sizing, INDICES);
    int axis = (int)nt_cpu_int_attr(sizing->step->node, "axis", 0);
    size_t strides[NT_MAX_RANK];
    nt_cpu_strides(data, NT_CPU_PLAIN, data->rank, strides);
    picking p = { .blocks = 1, .sizes = data->dims + axis, .depth = 1, .index_stride = strides[axis] };
    strides[axis] = 0;
    p.bases = nt_cpu_strided_over(indices, NT_CPU_PLAIN, strides, data->dtype);
    return keep_picking(sizing, &p, data->rank);
}

static nt_status prepare_nd(const nt_cpu_sizing *sizing)
{
    const nt_value *data = nt_cpu_sized_input(sizing, DATA);
    const nt_value *indices = nt_cpu_sized_input(sizing, INDICES);
    int shared = (int)nt_cpu_int_attr(sizing->step->node, "batch_dims", 0);
    int depth = (int)indices->dims[indices->rank - 1];
    nt_cpu_walk batches = { 0 };
    nt_cpu_walk_append(&batches, nt_cpu_extent(indices, 0, shared),
                       nt_cpu_extent(data, shared, shared + depth), 0);
    nt_cpu_walk_append(&batches, nt_cpu_extent(indices, shared, indices->rank - 1), 0, 0);
    picking p = { .blocks = 1,
                  .sizes = data->dims + shared,
                  .depth = (size_t)depth,
                  .index_stride = 1,
                  .bases = nt_cpu_strided_along(&batches, data->dtype) };
    return keep_picking(sizing, &p, shared + depth);
}

/* False if a coordinate is out of range. */
static inline bool flatten(const picking *p, const void *indices, size_t pick, size_t depth, size_t *flat)
{
    *flat = 0;
    for (size_t i = 0; i < depth; i++) {
        size_t at = pick * depth + i;
        int64_t index = p->has_wide_indices ? ((const int64_t *)indices)[at] : ((const int32_t *)indices)[at];
        size_t from_start = (size_t)(index < 0 ? index + p->sizes[i] : index);
        if (from_start >= (size_t)p->sizes[i])
            return false;
        *flat = *flat * (size_t)p->sizes[i] + from_start;
    }
    return true;
}

static inline bool find_offsets(const picking *p, const void *indices, size_t depth, size_t *restrict offsets)
{
    nt_cpu_cursor at;
    if (p->picks > 0)
        nt_cpu_cursor_seek(&at, &p->bases.outer, 0);
    for (size_t pick = 0; pick < p->picks;) {
        size_t length = nt_cpu_min(p->bases.inner.size, p->picks - pick);
        for (size_t i = 0; i < length; i++, pick++) {
            size_t flat = 0;
            if (!flatten(p, indices, pick, depth, &flat))
                return false;
            size_t base = at.offsets[0] + i * p->bases.inner.strides[0];
            offsets[pick] = (base + flat * p->index_stride) * p->stretch_bytes;
        }
        nt_cpu_cursor_advance(&at, &p->bases.outer);
    }
    return true;
}

static inline void copy_elements(char *to, const char *from, const size_t *offsets, size_t count,
                                 size_t bytes)
{
    for (size_t i = 0; i < count; i++)
        memcpy(to + i * bytes, from + offsets[i], bytes);
}

/* The rows of a large table are seldom in the cache. */
static void copy_rows(char *to, const char *from, const size_t *offsets, size_t count, size_t bytes)
{
    size_t ahead = 0;
    for (size_t i = 0; i < count; i++) {
        for (; ahead < nt_cpu_min(i + PREFETCH_DISTANCE, count); ahead++) {
            for (size_t line = 0; line < nt_cpu_min(bytes, PREFETCHED_BYTES); line += CACHE_LINE)
                __builtin_prefetch(from + offsets[ahead] + line);
        }
        memcpy(to + i * bytes, from + offsets[i], bytes);
    }
}

static void copy_picks(const nt_cpu_job *job, nt_cpu_range range)
{
    const picking *p = job->plan->prepared;
    const size_t *offsets = nt_cpu_work(job);
    size_t bytes = p->stretch_bytes;
    const char *block =
        (const char *)nt_cpu_input(job, DATA) + range.begin / p->picks * p->block_size * bytes;
    char *out = nt_cpu_output(job);
    for (size_t done = range.begin, pick = done % p->picks; done < range.end; pick = 0) {
        size_t count = nt_cpu_min(p->picks - pick, range.end - done);
        if (bytes == 4)
            copy_elements(out + done * bytes, block, offsets + pick, count, 4);
        else if (bytes == 8)
            copy_elements(out + done * bytes, block, offsets + pick, count, 8);
        else if (bytes == 1)
            copy_elements(out + done * bytes, block, offsets + pick, count, 1);
        else
            copy_rows(out + done * bytes, block, offsets + pick, count, bytes);
        block += p->block_size * bytes;
        done += count;
    }
}

static nt_status run_picking(const nt_cpu_job *job)
{
    const picking *p = job->plan->prepared;
    const void *indices = nt_cpu_input(job, INDICES);
    size_t *offsets = nt_cpu_work(job);
    bool are_in_range =
        p->depth == 1 ? find_offsets(p, indices, 1, offsets) : find_offsets(p, indices, p->depth, offsets);
    if (!are_in_range)
        return nt_cpu_op_reference.run(job); /* which says what is wrong, and where */
    if (p->blocks > 0 && p->picks > 0 && p->stretch_bytes > 0)
        nt_cpu_parallel(job, p->blocks * p->picks, PICK_COST + p->stretch_bytes / sizeof(float), copy_picks);
    return NT_OK;
}

static const nt_cpu_op gather = {
    .name = "gather", .prepare = prepare_gather, .run = run_picking, .checks_data = true
};
static const nt_cpu_op gather_elements = {
    .name = "gather_elements", .prepare = prepare_elements, .run = run_picking, .checks_data = true
};
static const nt_cpu_op gather_nd = {
    .name = "gather_nd", .prepare = prepare_nd, .run = run_picking, .checks_data = true
};

nt_status nt_cpu_select_gather(nt_cpu_compiler *compiler, const nt_node *node)
{
    if (nt_cpu_element_bytes(node->inputs[DATA]->dtype) == 0)
        return NT_OK;
    const nt_cpu_op *op = nt_node_is(node, "GatherND") ? &gather_nd : &gather_elements;
    return nt_cpu_add_whole_node(compiler, nt_node_is(node, "Gather") ? &gather : op, node,
                                 NT_CPU_NEEDS_PLAIN);
}
