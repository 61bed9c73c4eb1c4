/* The layers that ONNX Runtime's optimizer makes of a transformer: normalizations, embeddings and attention.
 */
#include <float.h>
#include <math.h>

#include "lower/microsoft.h"

#define SMALL_EPSILON 1e-12F

/* Sets output 0, and the statistics that are wanted among outputs 1 and 2 if it `has_statistics`. */
static void set_layer_norm(nt_lower *l, nt_ir_value *x, nt_ir_value *scale, nt_ir_value *bias,
                           bool has_statistics)
{
    nt_attr epsilon = nt_attr_float("epsilon", nt_lower_float(l, "epsilon", SMALL_EPSILON));
    bool wanted[] = { true, has_statistics && nt_lower_wants(l, 1), has_statistics && nt_lower_wants(l, 2) };
    nt_ir_value *outputs[NT_COUNT_OF(wanted)];
    nt_emit_spec spec = { .op = "LayerNormalization", NT_INPUTS(x, scale, bias), NT_ATTRS(epsilon) };
    nt_emit_many(l, spec, wanted, outputs, NT_COUNT_OF(outputs));
    for (size_t i = 0; i < NT_COUNT_OF(outputs); i++) {
        if (wanted[i])
            nt_lower_output(l, i, outputs[i]);
    }
}

static void lower_simplified_norm(nt_lower *l)
{
    nt_emit_spec spec = { .op = "RMSNormalization", NT_INPUTS(nt_lower_input(l, 0), nt_lower_input(l, 1)) };
    nt_lower_output(l, 0, nt_emit_with_unread_attrs(l, spec));
}

/* The sum that is normalized, which is also output 3. */
static nt_ir_value *emit_skip_sum(nt_lower *l, size_t bias)
{
    nt_ir_value *sum = nt_emit_binary(l, "Add", nt_lower_input(l, 0), nt_lower_input(l, 1));
    sum = nt_emit_plus_optional(l, sum, bias);
    if (nt_lower_wants(l, 3))
        nt_lower_output(l, 3, sum);
    return sum;
}

static void lower_skip_norm(nt_lower *l)
{
    set_layer_norm(l, emit_skip_sum(l, 4), nt_lower_input(l, 2), nt_lower_optional(l, 3), true);
}

static void lower_skip_simplified_norm(nt_lower *l)
{
    nt_ir_value *sum = emit_skip_sum(l, 3);
    nt_attr epsilon = nt_attr_float("epsilon", nt_lower_float(l, "epsilon", SMALL_EPSILON));
    nt_emit_spec spec = { .op = "RMSNormalization", NT_INPUTS(sum, nt_lower_input(l, 2)), NT_ATTRS(epsilon) };
    nt_lower_output(l, 0, nt_emit(l, spec));
}

/* EmbedLayerNormalization */

/* A negative id is an error here, where Gather would count from the end. */
static nt_ir_value *emit_rows(nt_lower *l, size_t table_index, nt_ir_value *ids, const char *label)
{
    nt_lower_expect_rank_of(l, table_index, 2);
    nt_ir_value *table = nt_lower_input(l, table_index);
    nt_ir_value *limit = nt_emit_scalar_size(l, nt_span_axis(table, 0));
    nt_emit_spec check = { .op = "CheckRange",
                           NT_INPUTS(ids, limit),
                           NT_ATTRS(nt_attr_string("label", label)) };
    return nt_emit_binary(l, "Gather", table, nt_emit(l, check));
}

static nt_ir_value *emit_positions(nt_lower *l, nt_ir_value *x, int axis)
{
    return nt_emit_count_up(l, nt_emit_scalar_size(l, nt_span_axis(x, axis)));
}

/* How many tokens of each row have a mask of 1; none without a mask. */
static nt_ir_value *emit_mask_lengths(nt_lower *l, nt_ir_value *ids, nt_ir_value *mask)
{
    nt_ir_value *ones = mask ? nt_emit_cast(l, nt_emit_with_scalar(l, "Equal", mask, 1), NT_INT32)
                             : nt_emit_with_scalar(l, "Mul", ids, 0);
    return nt_emit_reduction(l, "ReduceSum", ones, &(nt_axis_list){ { 1 }, 1 }, false);
}

static void lower_embed_norm(nt_lower *l)
{
    nt_lower_attr(l, "mask_index_type"); /* it only says whether output 1 is of use */
    nt_lower_expect_rank_of(l, 0, 2);
    nt_ir_value *ids = nt_lower_input(l, 0);
    nt_ir_value *given = nt_lower_optional(l, 8);
    nt_ir_value *words = emit_rows(l, 2, ids, "word id");
    nt_ir_value *places = emit_rows(l, 3, given ? given : emit_positions(l, ids, 1), "position");
    nt_ir_value *sum = nt_emit_binary(l, "Add", words, places);
    if (nt_lower_optional(l, 1) || nt_lower_optional(l, 4))
        sum = nt_emit_binary(l, "Add", sum, emit_rows(l, 4, nt_lower_input(l, 1), "segment id"));
    set_layer_norm(l, sum, nt_lower_input(l, 5), nt_lower_input(l, 6), false);
    if (nt_lower_wants(l, 1))
        nt_lower_output(l, 1, emit_mask_lengths(l, ids, nt_lower_optional(l, 7)));
    if (nt_lower_wants(l, 2))
        nt_lower_output(l, 2, sum);
}

/* Attention and QAttention */

typedef struct attention {
    nt_ir_value *projected; /* [batch, tokens, the widths of queries, keys and values] */
    nt_ir_value *mask;      /* these three may be NULL */
    nt_ir_value *past;
    nt_ir_value *bias;
    int64_t heads;
    int64_t widths[3];
} attention;

static void read_widths(nt_lower *l, attention *a)
{
    size_t count = 0;
    const int64_t *given = nt_lower_ints(l, "qkv_hidden_sizes", &count);
    nt_dim total = nt_span_size(l, nt_span_axis(a->projected, 2));
    if (given && count != NT_COUNT_OF(a->widths))
        nt_lower_fail(l, NT_ERR_GRAPH, "qkv_hidden_sizes must have 3 items");
    if (!given && !nt_dim_is_constant(total))
        nt_lower_needs_sizes(l, "its weights");
    a->heads = nt_lower_int(l, "num_heads", 0);
    for (size_t i = 0; l->status == NT_OK && i < NT_COUNT_OF(a->widths); i++) {
        a->widths[i] = given ? given[i] : total.value / 3;
        if (a->heads < 1 || a->widths[i] < 1 || a->widths[i] % a->heads != 0)
            nt_lower_fail(l, NT_ERR_SHAPE, "a width of %lld doesn't divide into %lld heads",
                          (long long)a->widths[i], (long long)a->heads);
    }
}

/* Gives `x` the batch and tokens of `like`, and then the given sizes. */
static nt_ir_value *emit_by_token(nt_lower *l, nt_ir_value *x, nt_ir_value *like, const int64_t *sizes,
                                  size_t count)
{
    nt_axis_span leading[] = { nt_span_axis(like, 0), nt_span_axis(like, 1) };
    nt_ir_value *parts[] = { nt_emit_sizes(l, leading, 2), NULL };
    parts[1] = nt_lower_int64s(l, sizes, count);
    return nt_emit_reshape(l, x, nt_emit_concat(l, parts, 2, 0));
}

/* Queries, keys and values, each [batch, heads, tokens, width]. */
static void emit_heads(nt_lower *l, const attention *a, nt_ir_value **qkv)
{
    nt_emit_spec split = { .op = "Split",
                           NT_INPUTS(a->projected, nt_lower_int64s(l, a->widths, 3)),
                           NT_ATTRS(nt_attr_int("axis", 2)) };
    nt_emit_many(l, split, NULL, qkv, 3);
    for (size_t i = 0; i < 3; i++) {
        const int64_t sizes[] = { a->heads, a->widths[i] / a->heads };
        qkv[i] = nt_emit_move_axis(l, emit_by_token(l, qkv[i], a->projected, sizes, 2), 2, 1);
    }
}

/* Puts the past ahead of the keys and values, and sets output 1 to both. */
static void join_past(nt_lower *l, nt_ir_value *past, nt_ir_value **keys_and_values)
{
    nt_ir_value *present[2];
    for (int i = 0; past && i < 2; i++) {
        nt_ir_value *parts[] = { nt_emit_binary(l, "Gather", past, nt_lower_scalar(l, NT_INT64, i)),
                                 keys_and_values[i] };
        keys_and_values[i] = nt_emit_concat(l, parts, 2, 2);
    }
    if (!nt_lower_wants(l, 1))
        return;
    for (int i = 0; i < 2; i++)
        present[i] = nt_emit_on_axis(l, "Unsqueeze", keys_and_values[i], 0);
    nt_lower_output(l, 1, nt_emit_concat(l, present, 2, 0));
}

/* Whether each key is attended to, in a shape that broadcasts to that of the scores. */
static nt_ir_value *emit_is_attended(nt_lower *l, nt_ir_value *mask, nt_ir_value *scores)
{
    int rank = mask->type.rank;
    bool has_other_rows =
        rank == 1 && nt_dim_conflict(mask->type.dims[0], nt_span_size(l, nt_span_axis(scores, 0)));
    if (rank < 1 || rank > 3 || has_other_rows)
        nt_lower_fail(l, NT_ERR_UNSUPPORTED,
                      "only a mask of [batch], [batch, keys] or [batch, queries, keys] is supported");
    if (rank == 1) /* so that a run with another number of rows fails, and doesn't broadcast */
        mask = nt_emit_reshape_to(l, mask, (nt_axis_span[]){ nt_span_axis(scores, 0) }, 1);
    for (int axis = rank; axis < 4; axis++)
        mask = nt_emit_on_axis(l, "Unsqueeze", mask, 1);
    if (rank > 1)
        return nt_emit_with_scalar(l, "Greater", mask, 0);
    nt_ir_value *lengths = nt_emit_cast(l, mask, NT_INT64);
    return nt_emit_binary(l, "Less", emit_positions(l, scores, 3), lengths);
}

/* The queries are the last of the keys, and each sees those up to itself. */
static nt_ir_value *emit_causal(nt_lower *l, nt_ir_value *scores)
{
    nt_ir_value *n_keys = nt_emit_scalar_size(l, nt_span_axis(scores, 3));
    nt_ir_value *n_past = nt_emit_binary(l, "Sub", n_keys, nt_emit_scalar_size(l, nt_span_axis(scores, 2)));
    nt_ir_value *places = nt_emit_binary(l, "Add", emit_positions(l, scores, 2), n_past);
    nt_ir_value *column = nt_emit_on_axis(l, "Unsqueeze", places, 1);
    nt_ir_value *is_seen = nt_emit_binary(l, "LessOrEqual", emit_positions(l, scores, 3), column);
    return nt_emit_where(l, is_seen, scores, nt_lower_scalar(l, scores->type.dtype, -FLT_MAX));
}

static nt_ir_value *emit_scores(nt_lower *l, const attention *a, nt_ir_value *queries, nt_ir_value *keys)
{
    nt_ir_value *scores = nt_emit_binary(l, "MatMul", queries, nt_emit_matrix_transpose(l, keys));
    double scale = nt_lower_float(l, "scale", 0);
    if (scale == 0)
        scale = sqrt((double)a->heads / (double)a->widths[0]);
    scores = nt_emit_with_scalar(l, "Mul", scores, scale);
    if (a->bias)
        scores = nt_emit_binary(l, "Add", scores, a->bias);
    float penalty = nt_lower_float(l, "mask_filter_value", -10000);
    if (a->mask) {
        nt_ir_value *is_attended = emit_is_attended(l, a->mask, scores);
        nt_ir_value *nothing = nt_lower_scalar(l, scores->type.dtype, 0);
        nt_ir_value *addend =
            nt_emit_where(l, is_attended, nothing, nt_lower_scalar(l, scores->type.dtype, penalty));
        scores = nt_emit_binary(l, "Add", scores, addend);
    }
    return nt_lower_int(l, "unidirectional", 0) ? emit_causal(l, scores) : scores;
}

static void set_attention(nt_lower *l, attention a)
{
    static const char *const refused[] = { "do_rotary", "past_present_share_buffer" };
    for (size_t i = 0; i < NT_COUNT_OF(refused); i++) {
        if (nt_lower_int(l, refused[i], 0))
            nt_lower_fail(l, NT_ERR_UNSUPPORTED, "%s = 1 is not supported", refused[i]);
    }
    nt_lower_attr(l, "rotary_embedding_dim");
    nt_lower_expect_rank_of(l, 0, 3);
    nt_lower_expect_rank_of(l, 1, 2);
    read_widths(l, &a);
    if (l->status != NT_OK)
        return;

    nt_ir_value *qkv[3];
    emit_heads(l, &a, qkv);
    join_past(l, a.past, qkv + 1);
    nt_ir_value *shares = nt_emit_unary(l, "Softmax", emit_scores(l, &a, qkv[0], qkv[1]));
    nt_ir_value *mixed = nt_emit_move_axis(l, nt_emit_binary(l, "MatMul", shares, qkv[2]), 1, 2);
    nt_lower_output(l, 0, emit_by_token(l, mixed, a.projected, &a.widths[2], 1));
}

static void lower_attention(nt_lower *l)
{
    if (nt_lower_optional(l, 6))
        nt_lower_fail(l, NT_ERR_UNSUPPORTED, "the input past_sequence_length is not supported");
    nt_ir_value *product = nt_emit_binary(l, "MatMul", nt_lower_input(l, 0), nt_lower_input(l, 1));
    set_attention(l, (attention){ .projected = nt_emit_plus_optional(l, product, 2),
                                  .mask = nt_lower_optional(l, 3),
                                  .past = nt_lower_optional(l, 4),
                                  .bias = nt_lower_optional(l, 5) });
}

static void lower_quantized_attention(nt_lower *l)
{
    nt_quantized_factor x = { nt_lower_input(l, 0), nt_lower_input(l, 3), nt_lower_optional(l, 6) };
    nt_quantized_factor weights = { nt_lower_input(l, 1), nt_lower_input(l, 4), nt_lower_optional(l, 7) };
    set_attention(l,
                  (attention){ .projected = nt_emit_plus_optional(l, nt_emit_real_product(l, x, weights), 2),
                               .mask = nt_lower_optional(l, 5),
                               .past = nt_lower_optional(l, 8) });
}

static const nt_microsoft_form embed_norm = { lower_embed_norm, 7, 9, NULL };
static const nt_microsoft_form quantized_attention = { lower_quantized_attention, 5, 9, NULL };
static const nt_microsoft_form real_attention = { lower_attention, 2, 7, NULL };
static const nt_microsoft_form simplified_norm = { lower_simplified_norm, 2, 2, NULL };
static const nt_microsoft_form skip_norm = { lower_skip_norm, 3, 5, NULL };
static const nt_microsoft_form skip_simplified_norm = { lower_skip_simplified_norm, 3, 4, NULL };

static const nt_lowering lowerings[] = {
    { "Attention", nt_microsoft_lower, &real_attention },
    { "EmbedLayerNormalization", nt_microsoft_lower, &embed_norm },
    { "QAttention", nt_microsoft_lower, &quantized_attention },
    { "SkipLayerNormalization", nt_microsoft_lower, &skip_norm },
    { "SkipSimplifiedLayerNormalization", nt_microsoft_lower, &skip_simplified_norm },
};

const nt_lowering_table nt_microsoft_transformer_lowerings = { lowerings, NT_COUNT_OF(lowerings) };

/* ONNX Runtime puts this one in the default domain. */
static const nt_lowering unofficial[] = {
    { "SimplifiedLayerNormalization", nt_microsoft_lower, &simplified_norm },
};

const nt_lowering_table nt_onnx_unofficial_lowerings = { unofficial, NT_COUNT_OF(unofficial) };
