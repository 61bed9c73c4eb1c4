/* Caffe2's ops that prepare features: lengths and ranges, buckets, and sparse lists made dense. */
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

#include "lower/caffe2_segments.h"

enum {
    DEFAULT_MAX_SKIPPED = 50
};

static nt_ir_value *emit_choice(nt_lower *l, nt_ir_value *condition, nt_ir_value *yes, nt_ir_value *no)
{
    return nt_emit(l, (nt_emit_spec){ .op = "Where", NT_INPUTS(condition, yes, no) });
}

static nt_ir_value *emit_gather_on(nt_lower *l, nt_ir_value *x, nt_ir_value *indices, int axis)
{
    return nt_emit(
        l, (nt_emit_spec){ .op = "Gather", NT_INPUTS(x, indices), NT_ATTRS(nt_attr_int("axis", axis)) });
}

static nt_ir_value *emit_flat(nt_lower *l, nt_ir_value *x)
{
    return x->type.rank == 1 ? x : nt_emit_reshape(l, x, nt_emit_size(l, nt_span_from(x, 0)));
}

/* Two vectors as the columns of a matrix. */
static nt_ir_value *emit_pairs(nt_lower *l, nt_ir_value *left, nt_ir_value *right)
{
    nt_ir_value *columns[2];
    columns[0] = nt_emit_on_axis(l, "Unsqueeze", left, 1);
    columns[1] = nt_emit_on_axis(l, "Unsqueeze", right, 1);
    return nt_emit_concat(l, columns, 2, 1);
}

/* Lengths and ranges */

static nt_ir_value *emit_offsets(nt_lower *l, nt_ir_value *lengths)
{
    nt_ir_value *axis = nt_lower_scalar(l, NT_INT64, 0);
    return nt_emit(
        l, (nt_emit_spec){ .op = "CumSum", NT_INPUTS(lengths, axis), NT_ATTRS(nt_attr_int("exclusive", 1)) });
}

/* For each segment in turn, as many int64 as its length, counting from its start, or from 0 without `starts`.
 */
static nt_ir_value *emit_runs(nt_lower *l, nt_ir_value *starts, nt_ir_value *lengths)
{
    lengths = nt_emit_cast(l, lengths, NT_INT64);
    /* A negative total is for SegmentIds to explain. */
    nt_ir_value *total = nt_emit_with_scalar(l, "Max", nt_emit_unary(l, "ReduceSum", lengths), 0);
    nt_ir_value *segments = nt_emit_binary(l, "SegmentIds", lengths, total);
    nt_ir_value *shifts = emit_offsets(l, lengths);
    if (starts)
        shifts = nt_emit_binary(l, "Sub", shifts, nt_emit_cast(l, starts, NT_INT64));
    nt_ir_value *positions = nt_emit_row_numbers(l, segments);
    return nt_emit_binary(l, "Sub", positions, nt_emit_pick(l, shifts, segments));
}

static void lower_lengths_range_fill(nt_lower *l)
{
    nt_lower_expect_inputs(l, 1, 1);
    nt_ir_value *lengths = nt_lower_typed_input(l, 0, 1, NT_ONLY(NT_INT32));
    nt_lower_output(l, 0, nt_emit_cast(l, emit_runs(l, NULL, lengths), NT_INT32));
}

static void lower_lengths_to_ranges(nt_lower *l)
{
    nt_lower_expect_inputs(l, 1, 1);
    nt_ir_value *lengths = nt_lower_typed_input(l, 0, 1, NT_ONLY(NT_INT32));
    nt_lower_output(l, 0, emit_pairs(l, emit_offsets(l, lengths), lengths));
}

static void lower_gather_ranges(nt_lower *l)
{
    nt_lower_expect_inputs(l, 2, 2);
    nt_ir_value *data = nt_lower_typed_input(l, 0, 1, NT_WHOLE_BYTES);
    nt_ir_value *ranges = nt_lower_typed_input(l, 1, 3, NT_INDICES);
    if (nt_dim_conflict(nt_span_size(l, nt_span_axis(ranges, 2)), nt_dim_of(2)))
        nt_lower_fail(l, NT_ERR_SHAPE, "the last axis of the ranges must be a start and a length");

    nt_ir_value *starts = emit_flat(l, emit_gather_on(l, ranges, nt_lower_scalar(l, NT_INT64, 0), 2));
    nt_ir_value *lengths = emit_gather_on(l, ranges, nt_lower_scalar(l, NT_INT64, 1), 2);
    nt_ir_value *indices = emit_runs(l, starts, emit_flat(l, lengths));
    indices = nt_emit_checked_indices(l, indices, nt_emit_rows(l, data));
    nt_lower_output(l, 0, nt_emit_pick(l, data, indices));
    if (!nt_lower_wants(l, 1))
        return;
    nt_ir_value *axes = nt_lower_int64s(l, (const int64_t[]){ 1 }, 1);
    nt_emit_spec totals = { .op = "ReduceSum",
                            NT_INPUTS(lengths, axes),
                            NT_ATTRS(nt_attr_int("keepdims", 0)) };
    nt_lower_output(l, 1, nt_emit_cast(l, nt_emit(l, totals), NT_INT32));
}

/* Searching a sorted list. Its table has a spare item first, and is padded with the largest number. */

static int64_t search_table_size(size_t n_items)
{
    int64_t power = 2;
    while ((size_t)power <= n_items)
        power *= 2;
    return power + 1;
}

/* How many items are below each element of `x`, as int64: a binary search, unrolled. */
static nt_ir_value *emit_count_below(nt_lower *l, nt_ir_value *table, nt_ir_value *x)
{
    nt_ir_value *count = nt_lower_scalar(l, NT_INT64, 0);
    for (int64_t step = nt_span_size(l, nt_span_axis(table, 0)).value / 2; step > 0; step /= 2) {
        nt_ir_value *more = nt_emit_with_scalar(l, "Add", count, (double)step);
        count = emit_choice(l, nt_emit_binary(l, "Less", nt_emit_pick(l, table, more), x), more, count);
    }
    return count;
}

static void lower_bucketize(nt_lower *l)
{
    nt_lower_expect_inputs(l, 1, 1);
    nt_ir_value *x = nt_lower_typed_input(l, 0, NT_UNKNOWN, NT_ONLY(NT_FLOAT32));
    size_t count = 0;
    const float *boundaries = nt_lower_floats(l, "boundaries", &count);
    int64_t size = search_table_size(count);
    float *table = nt_lower_alloc(l, (size_t)size, sizeof *table);
    if (!table)
        return;
    table[0] = -INFINITY;
    for (size_t i = 1; i < (size_t)size; i++) {
        table[i] = i <= count ? boundaries[i - 1] : INFINITY;
        if (!(table[i - 1] <= table[i]))
            nt_lower_fail(l, NT_ERR_GRAPH, "'boundaries' must rise, but item %zu is %g", i - 1, table[i]);
    }
    nt_ir_value *buckets = emit_count_below(l, nt_lower_constant(l, NT_FLOAT32, 1, &size, table), x);
    nt_lower_output(l, 0, nt_emit_cast(l, buckets, NT_INT32));
}

/* Dense features */

/* An input with a number for each element of a row of `x`, shaped like that row. */
static nt_ir_value *emit_row_like(nt_lower *l, size_t index, nt_ir_value *x)
{
    nt_axis_span spans[NT_MAX_RANK];
    size_t count = 0;
    for (int axis = 1; axis < x->type.rank; axis++)
        spans[count++] = nt_span_axis(x, axis);
    return nt_emit_reshape(l, nt_lower_input(l, index), nt_emit_sizes(l, spans, count));
}

static void lower_batch_box_cox(nt_lower *l)
{
    nt_lower_expect_inputs(l, 3, 3);
    nt_lower_int(l, "min_block_size", 0); /* it only tunes Caffe2's loop */
    nt_ir_value *x = nt_lower_typed_input(l, 0, NT_UNKNOWN, NT_ONLY(NT_FLOAT32) | NT_ONLY(NT_FLOAT64));
    nt_ir_value *power = emit_row_like(l, 1, x);
    nt_ir_value *base =
        nt_emit_with_scalar(l, "Max", nt_emit_binary(l, "Add", x, emit_row_like(l, 2, x)), 1e-6);
    nt_ir_value *raised = nt_emit_with_scalar(l, "Sub", nt_emit_binary(l, "Pow", base, power), 1);
    nt_ir_value *general = nt_emit_binary(l, "Div", raised, power);
    nt_ir_value *limit = nt_emit_unary(l, "Log", base);
    nt_lower_output(l, 0, emit_choice(l, nt_emit_with_scalar(l, "Equal", power, 0), limit, general));
}

static void lower_batch_one_hot(nt_lower *l)
{
    nt_lower_expect_inputs(l, 3, 3);
    nt_ir_value *x = nt_lower_typed_input(l, 0, 2, NT_INDICES);
    nt_ir_value *lengths = emit_row_like(l, 1, x);
    nt_ir_value *values = emit_flat(l, nt_lower_input(l, 2));
    nt_ir_value *repeated = emit_gather_on(l, x, nt_emit_segment_ids(l, lengths, values), 1);
    nt_lower_output(l, 0, nt_emit_cast(l, nt_emit_binary(l, "Equal", repeated, values), x->type.dtype));
}

/* Sparse to dense */

static nt_ir_value *emit_dense_rows(nt_lower *l, nt_ir_value *indices)
{
    int64_t given = nt_lower_int(l, "output_first_dim", 0);
    nt_lower_expect_inputs(l, 2, given > 0 ? 2 : 3);
    if (given > 0)
        return nt_lower_int64s(l, &given, 1);
    if (nt_lower_optional(l, 2))
        return nt_emit_rows(l, nt_lower_input(l, 2));
    nt_ir_value *with_none[2] = { nt_emit_cast(l, indices, NT_INT64) };
    with_none[1] = nt_lower_int64s(l, (const int64_t[]){ -1 }, 1);
    return nt_emit_with_scalar(l, "Add", nt_emit_unary(l, "ReduceMax", nt_emit_concat(l, with_none, 2, 0)),
                               1);
}

static void lower_sparse_to_dense(nt_lower *l)
{
    nt_ir_value *indices = nt_lower_typed_input(l, 0, 1, NT_INDICES);
    nt_ir_value *values = nt_lower_typed_input(l, 1, NT_UNKNOWN, NT_ONLY(NT_FLOAT32) | NT_INDICES);
    nt_ir_value *rows = emit_dense_rows(l, indices);
    nt_lower_output(l, 0, nt_emit_sums_by_index(l, values, nt_emit_checked_indices(l, indices, rows), rows));
}

/* A matrix with a row for each segment. It holds the number of the last of `values` that goes in each place,
 * or -1. ScatterND leaves open which of several writes wins, so this takes the largest. */
static nt_ir_value *emit_sources(nt_lower *l, nt_ir_value *lengths, nt_ir_value *columns, nt_ir_value *width,
                                 nt_ir_value *values)
{
    nt_ir_value *sizes[] = { nt_emit_rows(l, lengths), width };
    nt_ir_value *none = nt_emit_filled(l, nt_emit_concat(l, sizes, 2, 0), NT_INT64, -1);
    nt_ir_value *places = emit_pairs(l, nt_emit_segment_ids(l, lengths, columns), columns);
    nt_ir_value *numbers = nt_emit_row_numbers(l, values);
    return nt_emit(l, (nt_emit_spec){ .op = "ScatterND",
                                      NT_INPUTS(none, places, numbers),
                                      NT_ATTRS(nt_attr_string("reduction", "max")) });
}

/* The fallback goes last, where a source of -1 finds it. */
static nt_ir_value *emit_from_sources(nt_lower *l, nt_ir_value *sources, nt_ir_value *values,
                                      nt_ir_value *fallback)
{
    nt_ir_value *parts[] = { values, nt_emit_on_axis(l, "Unsqueeze", fallback, 0) };
    return nt_emit_pick(l, nt_emit_concat(l, parts, 2, 0), sources);
}

static nt_ir_value *emit_dense_width(nt_lower *l)
{
    int64_t width = nt_lower_int(l, "dense_last_dim", -1);
    if (!nt_lower_optional(l, 3)) {
        if (width < 1)
            nt_lower_fail(l, NT_ERR_GRAPH, "needs a 'dense_last_dim' of at least 1, or a fourth input");
        return nt_lower_int64s(l, &width, 1);
    }
    nt_axis_span columns = nt_span_axis(nt_lower_typed_input(l, 3, 2, NT_ANY_DTYPE), 1);
    nt_dim size = nt_span_size(l, columns);
    if (width != -1 && !nt_dim_is_constant(size))
        nt_lower_needs_sizes(l, "its fourth input");
    else if (width != -1 && size.value != width)
        nt_lower_fail(l, NT_ERR_SHAPE,
                      "'dense_last_dim' is %" PRId64 ", but the fourth input has %" PRId64 " columns", width,
                      size.value);
    return nt_emit_size(l, columns);
}

static void lower_batch_sparse_to_dense(nt_lower *l)
{
    nt_lower_expect_inputs(l, 3, 4);
    nt_ir_value *lengths = nt_lower_typed_input(l, 0, 1, NT_INDICES);
    nt_ir_value *indices = nt_emit_cast(l, nt_lower_typed_input(l, 1, 1, NT_INDICES), NT_INT64);
    nt_ir_value *values = emit_flat(l, nt_lower_typed_input(l, 2, NT_UNKNOWN, NT_ONLY(NT_FLOAT32)));
    nt_ir_value *width = emit_dense_width(l);
    nt_ir_value *sources =
        emit_sources(l, lengths, nt_emit_checked_indices(l, indices, width), width, values);
    nt_ir_value *fallback = nt_lower_scalar(l, NT_FLOAT32, nt_lower_float(l, "default_value", 0));
    nt_lower_output(l, 0, emit_from_sources(l, sources, values, fallback));
}

/* SparseToDenseMask works on a column for each id of the mask, in rising order. One more column takes the
 * ids that are not in the mask, and a last one those that are invalid. */

typedef struct id_mask {
    int64_t count;
    nt_ir_value *table;   /* to search */
    nt_ir_value *columns; /* of its ids, in the order given */
} id_mask;

static int compare_ids(const void *a, const void *b)
{
    int64_t left = *(const int64_t *)a;
    int64_t right = *(const int64_t *)b;
    return (left > right) - (left < right);
}

static bool read_mask(nt_lower *l, id_mask *mask)
{
    size_t count = 0;
    const int64_t *ids = nt_lower_ints(l, "mask", &count);
    if (count == 0)
        nt_lower_fail(l, NT_ERR_GRAPH, "'mask' is missing or empty");
    size_t size = (size_t)search_table_size(count);
    int64_t *table = nt_lower_alloc(l, size, sizeof *table);
    int64_t *columns = nt_lower_alloc(l, count, sizeof *columns);
    if (!table || !columns)
        return false;

    int64_t *sorted = table + 1;
    for (size_t i = 0; i + 1 < size; i++)
        sorted[i] = i < count ? ids[i] : INT64_MAX;
    qsort(sorted, count, sizeof *sorted, compare_ids);
    for (size_t i = 0; i < count; i++) {
        if (sorted[i] < 0 || (i > 0 && sorted[i] == sorted[i - 1]))
            nt_lower_fail(l, NT_ERR_GRAPH, "the id %" PRId64 " in 'mask' is negative or repeated", sorted[i]);
        columns[i] = (const int64_t *)bsearch(&ids[i], sorted, count, sizeof *sorted, compare_ids) - sorted;
    }
    mask->count = (int64_t)count;
    mask->table = nt_lower_int64s(l, table, size);
    mask->columns = nt_lower_int64s(l, columns, count);
    return l->status == NT_OK;
}

static nt_ir_value *emit_mask_columns(nt_lower *l, const id_mask *mask, nt_ir_value *ids)
{
    int64_t largest = ids->type.dtype == NT_INT32 ? INT32_MAX : INT64_MAX;
    ids = nt_emit_cast(l, ids, NT_INT64);
    nt_ir_value *below = emit_count_below(l, mask->table, ids);
    nt_ir_value *next = nt_emit_pick(l, mask->table, nt_emit_with_scalar(l, "Add", below, 1));
    nt_ir_value *is_listed = nt_emit_binary(l, "Equal", next, ids);
    nt_ir_value *columns =
        emit_choice(l, is_listed, below, nt_lower_scalar(l, NT_INT64, (double)mask->count));

    nt_ir_value *is_largest = nt_emit_binary(l, "Equal", ids, nt_lower_int64s(l, &largest, 1));
    nt_ir_value *is_invalid = nt_emit_binary(l, "Or", is_largest, nt_emit_with_scalar(l, "Less", ids, 0));
    return emit_choice(l, is_invalid, nt_lower_scalar(l, NT_INT64, (double)mask->count + 1), columns);
}

/* Zero, unless too many segments have an invalid id. The result depends on it, so that it is computed. */
static nt_ir_value *emit_skip_check(nt_lower *l, const id_mask *mask, nt_ir_value *sources)
{
    uint32_t allowed = (uint32_t)nt_lower_int(l, "max_skipped_indices", DEFAULT_MAX_SKIPPED);
    nt_ir_value *invalid =
        emit_gather_on(l, sources, nt_lower_scalar(l, NT_INT64, (double)mask->count + 1), 1);
    nt_ir_value *skips = nt_emit_cast(l, nt_emit_with_scalar(l, "Greater", invalid, -1), NT_INT64);
    nt_ir_value *count = nt_emit_unary(l, "ReduceSum", skips);
    nt_ir_value *limit = nt_lower_scalar(l, NT_INT64, allowed > 0 ? allowed : 1);
    nt_attr label = nt_attr_string("label", "max_skipped_indices: the count of rows with invalid ids");
    count = nt_emit(l, (nt_emit_spec){ .op = "CheckRange", NT_INPUTS(count, limit), NT_ATTRS(label) });
    return nt_emit_with_scalar(l, "Min", count, 0);
}

static void lower_sparse_to_dense_mask(nt_lower *l)
{
    nt_lower_expect_inputs(l, 3, 4);
    nt_ir_value *ids = nt_lower_typed_input(l, 0, 1, NT_INDICES);
    nt_ir_value *values = nt_lower_input(l, 1);
    bool has_lengths = nt_lower_optional(l, 3) != NULL;
    nt_ir_value *lengths =
        has_lengths ? nt_lower_typed_input(l, 3, 1, NT_ONLY(NT_INT32)) : nt_emit_rows(l, ids);
    id_mask mask;
    if (!read_mask(l, &mask))
        return;

    nt_ir_value *width = nt_lower_int64s(l, (const int64_t[]){ mask.count + 2 }, 1);
    nt_ir_value *sources = emit_sources(l, lengths, emit_mask_columns(l, &mask, ids), width, values);
    nt_ir_value *columns = nt_emit_binary(l, "Add", mask.columns, emit_skip_check(l, &mask, sources));
    sources = emit_gather_on(l, sources, columns, 1);
    if (!has_lengths)
        sources = nt_emit_on_axis(l, "Squeeze", sources, 0);
    nt_lower_output(l, 0, emit_from_sources(l, sources, values, nt_lower_input(l, 2)));
    if (nt_lower_int(l, "return_presence_mask", 0) && nt_lower_wants(l, 1))
        nt_lower_output(l, 1, nt_emit_with_scalar(l, "Greater", sources, -1));
}

static const nt_lowering lowerings[] = {
    { "BatchBoxCox", lower_batch_box_cox, NULL },
    { "BatchOneHot", lower_batch_one_hot, NULL },
    { "BatchSparseToDense", lower_batch_sparse_to_dense, NULL },
    { "Bucketize", lower_bucketize, NULL },
    { "GatherRanges", lower_gather_ranges, NULL },
    { "LengthsRangeFill", lower_lengths_range_fill, NULL },
    { "LengthsToRanges", lower_lengths_to_ranges, NULL },
    { "SparseToDense", lower_sparse_to_dense, NULL },
    { "SparseToDenseMask", lower_sparse_to_dense_mask, NULL },
};

const nt_lowering_table nt_caffe2_feature_lowerings = { lowerings, NT_COUNT_OF(lowerings) };
