/* Caffe2's ops that look rows up by index. */
#include "lower/caffe2_segments.h"

/* The indices share the data's axes before `axis`, so each batch has its own. */
static nt_ir_value *emit_gather_by_batch(nt_lower *l, nt_ir_value *data, nt_ir_value *indices, int axis)
{
    if (!nt_dtype_in(indices->type.dtype, NT_INDICES))
        nt_lower_fail(l, NT_ERR_UNSUPPORTED, "the indices are %s, not int32 or int64",
                      nt_dtype_name(indices->type.dtype));
    nt_ir_value *coordinates =
        nt_emit_on_axis(l, "Unsqueeze", nt_emit_cast(l, indices, NT_INT64), indices->type.rank);
    return nt_emit(l, (nt_emit_spec){ .op = "GatherND",
                                      NT_INPUTS(data, coordinates),
                                      NT_ATTRS(nt_attr_int("batch_dims", axis)) });
}

static void lower_gather_on(nt_lower *l, int64_t axis)
{
    nt_lower_expect_inputs(l, 2, 2);
    nt_ir_value *data = nt_lower_input(l, 0);
    nt_ir_value *indices = nt_lower_input(l, 1);
    if (nt_lower_int(l, "match_outer", 0)) {
        nt_lower_output(l, 0,
                        emit_gather_by_batch(l, data, indices, nt_lower_axis(l, axis, data->type.rank)));
        return;
    }
    nt_emit_spec gather = { .op = "Gather", NT_INPUTS(data, indices), NT_ATTRS(nt_attr_int("axis", axis)) };
    nt_lower_output(l, 0, nt_emit(l, gather));
}

static void lower_gather(nt_lower *l)
{
    nt_lower_int(l, "wrap_indices", 0); /* it only permits the negative indices that Gather always takes */
    lower_gather_on(l, nt_lower_int(l, "axis", 0));
}

static void lower_batch_gather(nt_lower *l)
{
    lower_gather_on(l, 1);
}

/* The SparseLengths family */

typedef struct lookup_form {
    int bits; /* of a fused rowwise table; else 0 */
    bool is_weighted;
    bool is_mean;
} lookup_form;

typedef struct bags {
    nt_ir_value *indices;
    nt_ir_value *lengths;
    nt_ir_value *weights; /* or NULL */
} bags;

/* The inputs are the table, any weights, the indices, the lengths, and `n_more` others. */
static bags read_bags(nt_lower *l, size_t n_more)
{
    const lookup_form *form = l->variant;
    size_t first = form->is_weighted ? 2 : 1;
    nt_lower_expect_inputs(l, first + 2 + n_more, first + 2 + n_more);
    bags read = { .indices = nt_lower_typed_input(l, first, 1, NT_INDICES) };
    read.lengths = nt_lower_typed_input(l, first + 1, 1, NT_ONLY(NT_INT32));
    read.weights = form->is_weighted ? nt_lower_typed_input(l, 1, 1, NT_ONLY(NT_FLOAT32)) : NULL;
    return read;
}

static nt_ir_value *emit_sums(nt_lower *l, nt_ir_value *table, int bits, bags of)
{
    nt_attr width = nt_attr_int("bits", bits);
    return nt_emit(l, (nt_emit_spec){ .op = bits ? "SparseLengthsSumRowwise" : "SparseLengthsSum",
                                      NT_INPUTS(table, of.indices, of.lengths, of.weights),
                                      .attrs = &width,
                                      .n_attrs = bits ? 1 : 0 });
}

/* Adds up rows that have been looked up already. */
static nt_ir_value *emit_sums_in_order(nt_lower *l, nt_ir_value *rows, bags of)
{
    of.indices = nt_emit_row_numbers(l, rows);
    return emit_sums(l, rows, 0, of);
}

/* `vector`, with an item for each row of `x`, shaped to broadcast along those rows. */
static nt_ir_value *emit_for_each_row(nt_lower *l, nt_ir_value *vector, nt_ir_value *x)
{
    int64_t axes[NT_MAX_RANK];
    size_t count = 0;
    for (int axis = 1; axis < x->type.rank; axis++)
        axes[count++] = axis;
    return count > 0 ? nt_emit_binary(l, "Unsqueeze", vector, nt_lower_int64s(l, axes, count)) : vector;
}

static void lower_lookup(nt_lower *l)
{
    const lookup_form *form = l->variant;
    bags read = read_bags(l, 0);
    nt_ir_value *y = emit_sums(l, nt_lower_input(l, 0), form->bits, read);
    if (form->is_mean) {
        nt_ir_value *counts = nt_emit_with_scalar(l, "Max", nt_emit_cast(l, read.lengths, NT_FLOAT32), 1);
        y = nt_emit_binary(l, "Div", y, emit_for_each_row(l, counts, y));
    }
    nt_lower_output(l, 0, y);
}

/* Renumbers the indices, and drops those that map to -1. */
static bags emit_remapped(nt_lower *l, bags given, nt_ir_value *mapping)
{
    nt_ir_value *indices = nt_emit_checked_indices(l, given.indices, nt_emit_rows(l, mapping));
    nt_ir_value *mapped = nt_emit_pick(l, mapping, indices);
    nt_ir_value *is_kept = nt_emit_unary(l, "Not", nt_emit_with_scalar(l, "Equal", mapped, -1));
    nt_ir_value *kept = nt_emit_binary(l, "Compress", nt_emit_row_numbers(l, indices), is_kept);

    bags left = { .indices = nt_emit_cast(l, nt_emit_pick(l, mapped, kept), indices->type.dtype) };
    nt_ir_value *segments = nt_emit_segment_ids(l, given.lengths, indices);
    nt_ir_value *ones = nt_emit_cast(l, is_kept, NT_INT32);
    left.lengths = nt_emit_sums_by_index(l, ones, segments, nt_emit_rows(l, given.lengths));
    if (given.weights) {
        nt_ir_value *one_for_each_index = nt_emit_reshape(l, given.weights, nt_emit_rows(l, indices));
        left.weights = nt_emit_pick(l, one_for_each_index, kept);
    }
    return left;
}

static void lower_remap(nt_lower *l)
{
    nt_lower_expect_inputs(l, 3, 4);
    bags given = { .indices = nt_lower_typed_input(l, 0, 1, NT_INDICES) };
    given.lengths = nt_lower_typed_input(l, 1, 1, NT_ONLY(NT_INT32));
    given.weights = nt_lower_optional(l, 3) ? nt_lower_typed_input(l, 3, 1, NT_ONLY(NT_FLOAT32)) : NULL;
    bags left = emit_remapped(l, given, nt_lower_typed_input(l, 2, 1, NT_ONLY(NT_INT32)));
    nt_lower_output(l, 0, left.indices);
    nt_lower_output(l, 1, left.lengths);
    if (left.weights)
        nt_lower_output(l, 2, left.weights);
}

/* A mapping that is a lone 0 means that the table has not been pruned. */
static bool is_pruned(nt_lower *l, size_t index)
{
    nt_dim size = nt_span_size(l, nt_span_from(nt_lower_input(l, index), 0));
    if (!nt_dim_is_constant(size))
        nt_lower_needs_sizes(l, "its mapping");
    if (l->status != NT_OK || size.value != 1)
        return true;
    const nt_view *mapping = nt_lower_data(l, index);
    return !mapping || nt_integer_load(mapping->dtype, mapping->data, 0) != 0;
}

static void lower_pruned_lookup(nt_lower *l)
{
    const lookup_form *form = l->variant;
    bags read = read_bags(l, 1);
    size_t last = form->is_weighted ? 4 : 3;
    nt_ir_value *mapping = nt_lower_typed_input(l, last, 1, NT_ONLY(NT_INT32));
    if (is_pruned(l, last))
        read = emit_remapped(l, read, mapping);
    nt_lower_output(l, 0, emit_sums(l, nt_lower_input(l, 0), form->bits, read));
}

/* The table is bytes alone, and the last input has a scale and a bias for each of its rows. */
static void lower_unfused_lookup(nt_lower *l)
{
    const lookup_form *form = l->variant;
    bags read = read_bags(l, 1);
    nt_ir_value *table = nt_lower_typed_input(l, 0, NT_UNKNOWN, NT_ONLY(NT_UINT8));
    nt_ir_value *pairs = nt_lower_typed_input(l, form->is_weighted ? 4 : 3, 2, NT_ONLY(NT_FLOAT32));
    nt_dim n_rows = nt_span_size(l, nt_span_axis(table, 0));
    if (nt_dim_conflict(nt_span_size(l, nt_span_axis(pairs, 0)), n_rows) ||
        nt_dim_conflict(nt_span_size(l, nt_span_axis(pairs, 1)), nt_dim_of(2)))
        nt_lower_fail(l, NT_ERR_SHAPE,
                      "the last input must have a scale and a bias for each row of the table");

    nt_ir_value *indices = nt_emit_checked_indices(l, read.indices, nt_emit_rows(l, table));
    nt_ir_value *rows = nt_emit_cast(l, nt_emit_pick(l, table, indices), NT_FLOAT32);
    nt_ir_value *columns = nt_emit_move_axis(l, nt_emit_pick(l, pairs, indices), 1, 0);
    nt_ir_value *scales = nt_emit_pick(l, columns, nt_lower_scalar(l, NT_INT64, 0));
    nt_ir_value *biases = nt_emit_pick(l, columns, nt_lower_scalar(l, NT_INT64, 1));
    rows = nt_emit_binary(l, "Mul", rows, emit_for_each_row(l, scales, rows));
    rows = nt_emit_binary(l, "Add", rows, emit_for_each_row(l, biases, rows));
    nt_lower_output(l, 0, emit_sums_in_order(l, rows, read));
}

static void lower_lengths_sum(nt_lower *l)
{
    nt_lower_expect_inputs(l, 2, 2);
    nt_ir_value *rows = nt_lower_typed_input(l, 0, NT_UNKNOWN, NT_ONLY(NT_FLOAT32));
    bags of = { .lengths = nt_lower_typed_input(l, 1, 1, NT_ONLY(NT_INT32)) };
    nt_lower_output(l, 0, emit_sums_in_order(l, rows, of));
}

static const lookup_form sum = { 0 };
static const lookup_form sum_8_bit = { .bits = 8 };
static const lookup_form sum_4_bit = { .bits = 4 };
static const lookup_form sum_2_bit = { .bits = 2 };
static const lookup_form weighted = { .is_weighted = true };
static const lookup_form weighted_8_bit = { .bits = 8, .is_weighted = true };
static const lookup_form weighted_4_bit = { .bits = 4, .is_weighted = true };
static const lookup_form weighted_2_bit = { .bits = 2, .is_weighted = true };
static const lookup_form mean = { .is_mean = true };
static const lookup_form mean_8_bit = { .bits = 8, .is_mean = true };

static const nt_lowering lowerings[] = {
    { "BatchGather", lower_batch_gather, NULL },
    { "Gather", lower_gather, NULL },
    { "LengthsSum", lower_lengths_sum, NULL },
    { "SparseLengthsMean", lower_lookup, &mean },
    { "SparseLengthsMeanFused8BitRowwise", lower_lookup, &mean_8_bit },
    { "SparseLengthsSum", lower_lookup, &sum },
    { "SparseLengthsSum2BitRowwiseSparse", lower_pruned_lookup, &sum_2_bit },
    { "SparseLengthsSum4BitRowwiseSparse", lower_pruned_lookup, &sum_4_bit },
    { "SparseLengthsSum8BitRowwiseSparse", lower_pruned_lookup, &sum_8_bit },
    { "SparseLengthsSum8BitsRowwise", lower_unfused_lookup, &sum },
    { "SparseLengthsSumFused2BitRowwise", lower_lookup, &sum_2_bit },
    { "SparseLengthsSumFused4BitRowwise", lower_lookup, &sum_4_bit },
    { "SparseLengthsSumFused8BitRowwise", lower_lookup, &sum_8_bit },
    { "SparseLengthsSumSparseLookup", lower_remap, NULL },
    { "SparseLengthsWeightedSum", lower_lookup, &weighted },
    { "SparseLengthsWeightedSum2BitRowwiseSparse", lower_pruned_lookup, &weighted_2_bit },
    { "SparseLengthsWeightedSum4BitRowwiseSparse", lower_pruned_lookup, &weighted_4_bit },
    { "SparseLengthsWeightedSum8BitRowwiseSparse", lower_pruned_lookup, &weighted_8_bit },
    { "SparseLengthsWeightedSum8BitsRowwise", lower_unfused_lookup, &weighted },
    { "SparseLengthsWeightedSumFused2BitRowwise", lower_lookup, &weighted_2_bit },
    { "SparseLengthsWeightedSumFused4BitRowwise", lower_lookup, &weighted_4_bit },
    { "SparseLengthsWeightedSumFused8BitRowwise", lower_lookup, &weighted_8_bit },
};

const nt_lowering_table nt_caffe2_lookup_lowerings = { lowerings, NT_COUNT_OF(lowerings) };
