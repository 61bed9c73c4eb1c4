/* Caffe2's ops that look rows up by index. */
#include "lower/caffe2.h"

static void lower_gather_on(nt_lower *l, int64_t axis)
{
    nt_lower_expect_inputs(l, 2, 2);
    if (nt_lower_int(l, "match_outer", 0))
        nt_lower_fail(l, NT_ERR_UNSUPPORTED, "match_outer=1 is not supported");
    nt_ir_value *data = nt_lower_input(l, 0);
    nt_ir_value *indices = nt_lower_input(l, 1);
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

/* The indices and lengths are the last two inputs, after the weights if there are any. */
static void lower_segment_sum(nt_lower *l, size_t n_inputs)
{
    nt_lower_expect_inputs(l, n_inputs, n_inputs);
    nt_ir_value *table = nt_lower_input(l, 0);
    nt_ir_value *weights = n_inputs == 4 ? nt_lower_input(l, 1) : NULL;
    nt_ir_value *indices = nt_lower_input(l, n_inputs - 2);
    nt_ir_value *lengths = nt_lower_input(l, n_inputs - 1);
    nt_emit_spec sum = { .op = "SparseLengthsSum", NT_INPUTS(table, indices, lengths, weights) };
    nt_lower_output(l, 0, nt_emit(l, sum));
}

static void lower_sparse_lengths_sum(nt_lower *l)
{
    lower_segment_sum(l, 3);
}

static void lower_sparse_lengths_weighted_sum(nt_lower *l)
{
    lower_segment_sum(l, 4);
}

static const nt_lowering lowerings[] = {
    { "BatchGather", lower_batch_gather, NULL },
    { "Gather", lower_gather, NULL },
    { "SparseLengthsSum", lower_sparse_lengths_sum, NULL },
    { "SparseLengthsWeightedSum", lower_sparse_lengths_weighted_sum, NULL },
};

const nt_lowering_table nt_caffe2_lookup_lowerings = { lowerings, NT_COUNT_OF(lowerings) };
