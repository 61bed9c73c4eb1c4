#include "backends/cpu/steps/bags.h"

#include <inttypes.h>

enum {
    MISS_COST = 64
};

/* One list of a run: its indices, or its weights. */
typedef struct list {
    const void *data;
    size_t count;
} list;

/* The work area holds where each bag starts among the indices, and where the last ends. */
static nt_status prepare_bags(const nt_cpu_sizing *sizing)
{
    const nt_cpu_bag_form *form = sizing->step->compiled;
    const nt_value *table = nt_cpu_sized_input(sizing, NT_CPU_BAG_TABLE);
    const nt_value *indices = nt_cpu_sized_input(sizing, NT_CPU_BAG_INDICES);
    bool has_lengths = sizing->step->inputs[NT_CPU_BAG_LENGTHS].value != NULL;
    size_t row_size = nt_cpu_extent(table, 1, table->rank);
    nt_cpu_bags bags = {
        .table = { .format = form->format,
                   .rows = (size_t)table->dims[0],
                   .row_bytes = nt_dtype_bytes(table->dtype, row_size),
                   .width =
                       table->dtype == NT_UINT8 ? (size_t)nt_cpu_sized_output(sizing)->dims[1] : row_size },
        .indices.are_wide = indices->dtype == NT_INT64,
        .count = has_lengths ? (size_t)nt_cpu_sized_input(sizing, NT_CPU_BAG_LENGTHS)->count
                             : nt_cpu_extent(indices, 0, indices->rank - 1),
        .is_mean = form->is_mean,
        .least_divisor = has_lengths,
    };
    sizing->plan->work_bytes = nt_cpu_times(nt_cpu_plus(bags.count, 1), sizeof(size_t));
    return nt_cpu_keep_prepared(sizing, &bags, sizeof bags);
}

/* The plan may have been made for a ragged input of another length, even an empty one. */
static list list_of(const nt_cpu_job *job, size_t input)
{
    const nt_value *value = job->step->inputs[input].value;
    if (!value)
        return (list){ 0 };
    if (value->input_index == NT_UNKNOWN)
        return (list){ nt_cpu_input(job, input), (size_t)job->call->graph->values[value->index]->count };
    const nt_view *given = job->call->inputs[value->input_index];
    return (list){ given->data, given->count };
}

static nt_status follow_lengths(const nt_cpu_job *job, size_t n_bags, size_t n_indices, size_t *starts)
{
    const int32_t *lengths = nt_cpu_input(job, NT_CPU_BAG_LENGTHS);
    size_t total = 0;
    for (size_t bag = 0; bag < n_bags; bag++) {
        if (lengths[bag] < 0)
            return nt_host_fail(job->call->host, NT_ERR_DATA, "%s: length %" PRId32 " is negative",
                                job->step->node->op, lengths[bag]);
        total = nt_cpu_plus(total, (size_t)lengths[bag]);
        starts[bag + 1] = total;
    }
    if (total != n_indices)
        return nt_host_fail(job->call->host, NT_ERR_DATA,
                            "%s: the lengths add up to %zu, but there are %zu indices", job->step->node->op,
                            total, n_indices);
    return NT_OK;
}

static nt_status check_indices(const nt_cpu_job *job, nt_cpu_indices indices, size_t count, int64_t least,
                               int64_t rows)
{
    for (size_t i = 0; i < count; i++) {
        int64_t index = nt_cpu_index_at(indices, i);
        if ((uint64_t)index - (uint64_t)least >= (uint64_t)rows - (uint64_t)least)
            return nt_host_fail(job->call->host, NT_ERR_DATA,
                                "%s: index %" PRId64 " is out of range for a table of %" PRId64 " rows",
                                job->step->node->op, index, rows);
    }
    return NT_OK;
}

static nt_status find_bags(const nt_cpu_job *job, const nt_cpu_bags *bags, list indices)
{
    size_t *starts = nt_cpu_work(job);
    starts[0] = 0;
    bool has_lengths = job->step->inputs[NT_CPU_BAG_LENGTHS].value != NULL;
    if (has_lengths) {
        NT_CPU_TRY(follow_lengths(job, bags->count, indices.count, starts));
    } else if (bags->count > 0) {
        size_t length = indices.count / bags->count;
        for (size_t bag = 1; bag <= bags->count; bag++)
            starts[bag] = bag * length;
    }
    int64_t rows = (int64_t)bags->table.rows;
    return check_indices(job, (nt_cpu_indices){ indices.data, bags->indices.are_wide }, indices.count,
                         has_lengths ? 0 : -rows, rows);
}

static void sum_bags(const nt_cpu_job *job, nt_cpu_range range)
{
    nt_cpu_bags bags = *(const nt_cpu_bags *)job->plan->prepared;
    bags.table.data = nt_cpu_input(job, NT_CPU_BAG_TABLE);
    bags.indices.data = list_of(job, NT_CPU_BAG_INDICES).data;
    bags.weights = list_of(job, NT_CPU_BAG_WEIGHTS).data;
    bags.starts = (const size_t *)nt_cpu_work(job) + range.begin;
    bags.count = range.end - range.begin;
    bags.out = (float *)nt_cpu_output(job) + range.begin * bags.table.width;
    job->kernels->bags(&bags);
}

static nt_status run_bags(const nt_cpu_job *job)
{
    const nt_cpu_bags *bags = job->plan->prepared;
    list indices = list_of(job, NT_CPU_BAG_INDICES);
    list weights = list_of(job, NT_CPU_BAG_WEIGHTS);
    if (job->step->inputs[NT_CPU_BAG_WEIGHTS].value && weights.count != indices.count)
        return nt_host_fail(job->call->host, NT_ERR_SHAPE, "%s: there are %zu weights for %zu indices",
                            job->step->node->op, weights.count, indices.count);
    NT_CPU_TRY(find_bags(job, bags, indices));
    if (bags->count > 0) {
        size_t row_cost = bags->table.row_bytes / sizeof(float) + MISS_COST;
        nt_cpu_parallel(job, bags->count, nt_cpu_times(indices.count / bags->count + 1, row_cost), sum_bags);
    }
    return NT_OK;
}

const nt_cpu_op nt_cpu_op_bags = {
    .name = "embedding_bags", .prepare = prepare_bags, .run = run_bags, .checks_data = true
};

bool nt_cpu_is_ragged(const nt_value *input)
{
    for (size_t i = 0; i < input->n_readers; i++) {
        const nt_node *reader = input->readers[i];
        if (!nt_node_is(reader, "SparseLengthsSum") && !nt_node_is(reader, "SparseLengthsSumRowwise"))
            return false;
        if (reader->inputs[NT_CPU_BAG_TABLE] == input || reader->inputs[NT_CPU_BAG_LENGTHS] == input)
            return false;
    }
    return input->n_readers > 0 && input->output_index == NT_UNKNOWN;
}
