/* SparseLengthsSum(table, indices, lengths[, weights]): each output row is the sum of a bag of table rows. */
#include <inttypes.h>

#include "backends/cpu/steps/steps.h"

enum {
    TABLE,
    INDICES,
    LENGTHS,
    WEIGHTS
};

enum {
    LOOKAHEAD = 16, /* rows; tables are far larger than the caches, so each row is a miss */
    LINE_FLOATS = 16,
    MOST_PREFETCHED = 16 * LINE_FLOATS,
    MISS_COST = 64
};

typedef struct lookup {
    size_t table_rows;
    size_t width;
    size_t n_indices;
    size_t n_bags;
    bool has_wide_indices;
} lookup;

/* The work area holds where each bag starts among the indices, and where the last ends. */
static nt_status prepare_lookup(const nt_cpu_sizing *sizing)
{
    const nt_value *table = nt_cpu_sized_input(sizing, TABLE);
    const nt_value *indices = nt_cpu_sized_input(sizing, INDICES);
    lookup l = { .table_rows = (size_t)table->dims[0],
                 .width = nt_cpu_extent(table, 1, table->rank),
                 .n_indices = (size_t)indices->count,
                 .n_bags = (size_t)nt_cpu_sized_input(sizing, LENGTHS)->count,
                 .has_wide_indices = indices->dtype == NT_INT64 };
    sizing->plan->work_bytes = nt_cpu_times(l.n_bags + 1, sizeof(size_t));
    return nt_cpu_keep_prepared(sizing, &l, sizeof l);
}

static int64_t index_at(const lookup *l, const void *indices, size_t i)
{
    return l->has_wide_indices ? ((const int64_t *)indices)[i] : ((const int32_t *)indices)[i];
}

static nt_status find_bags(const nt_cpu_job *job, const lookup *l)
{
    const int32_t *lengths = nt_cpu_input(job, LENGTHS);
    size_t *starts = nt_cpu_work(job);
    starts[0] = 0;
    for (size_t bag = 0; bag < l->n_bags; bag++) {
        if (lengths[bag] < 0)
            return nt_host_fail(job->call->host, NT_ERR_DATA,
                                "SparseLengthsSum: length %" PRId32 " is negative", lengths[bag]);
        starts[bag + 1] = nt_cpu_plus(starts[bag], (size_t)lengths[bag]);
    }
    if (starts[l->n_bags] != l->n_indices)
        return nt_host_fail(job->call->host, NT_ERR_DATA,
                            "SparseLengthsSum: the lengths add up to %zu, but there are %zu indices",
                            starts[l->n_bags], l->n_indices);
    return NT_OK;
}

static nt_status check_indices(const nt_cpu_job *job, const lookup *l)
{
    const void *indices = nt_cpu_input(job, INDICES);
    for (size_t i = 0; i < l->n_indices; i++) {
        int64_t index = index_at(l, indices, i);
        if ((uint64_t)index >= l->table_rows)
            return nt_host_fail(job->call->host, NT_ERR_DATA,
                                "SparseLengthsSum: index %" PRId64 " is out of range for a table of %zu rows",
                                index, l->table_rows);
    }
    return NT_OK;
}

static void sum_bags(const nt_cpu_job *job, nt_cpu_range range)
{
    const lookup *l = job->plan->prepared;
    const size_t *starts = nt_cpu_work(job);
    const float *table = nt_cpu_input(job, TABLE);
    const void *indices = nt_cpu_input(job, INDICES);
    const float *weights = nt_cpu_input(job, WEIGHTS);
    float *out = nt_cpu_output(job);
    memset(out + range.begin * l->width, 0, (range.end - range.begin) * l->width * sizeof(float));

    size_t prefetched = starts[range.begin];
    for (size_t bag = range.begin; bag < range.end; bag++) {
        for (size_t first = starts[bag]; first < starts[bag + 1]; first += LOOKAHEAD) {
            size_t count = nt_cpu_min(LOOKAHEAD, starts[bag + 1] - first);
            for (; prefetched < nt_cpu_min(first + count + LOOKAHEAD, starts[range.end]); prefetched++) {
                const float *row = table + (size_t)index_at(l, indices, prefetched) * l->width;
                for (size_t i = 0; i < nt_cpu_min(l->width, MOST_PREFETCHED); i += LINE_FLOATS)
                    __builtin_prefetch(row + i);
            }
            const float *rows[LOOKAHEAD];
            for (size_t i = 0; i < count; i++)
                rows[i] = table + (size_t)index_at(l, indices, first + i) * l->width;
            job->kernels->add_rows(rows, weights ? weights + first : NULL, count, out + bag * l->width,
                                   l->width);
        }
    }
}

static nt_status run_lookup(const nt_cpu_job *job)
{
    const lookup *l = job->plan->prepared;
    NT_CPU_TRY(find_bags(job, l));
    NT_CPU_TRY(check_indices(job, l));
    if (l->n_bags > 0)
        nt_cpu_parallel(job, l->n_bags, (l->n_indices / l->n_bags + 1) * (l->width + MISS_COST), sum_bags);
    return NT_OK;
}

static const nt_cpu_op sparse_lengths = {
    .name = "sparse_lengths", .prepare = prepare_lookup, .run = run_lookup, .checks_data = true
};

nt_status nt_cpu_select_sparse_lengths(nt_cpu_compiler *compiler, const nt_node *node)
{
    const nt_value *weights = nt_node_input(node, WEIGHTS);
    nt_dtype index_type = node->inputs[INDICES]->dtype;
    bool matches = node->inputs[TABLE]->dtype == NT_FLOAT32 && node->inputs[LENGTHS]->dtype == NT_INT32 &&
                   (index_type == NT_INT32 || index_type == NT_INT64) &&
                   (!weights || weights->dtype == NT_FLOAT32);
    return matches ? nt_cpu_add_whole_node(compiler, &sparse_lengths, node, NT_CPU_NEEDS_PLAIN) : NT_OK;
}
