/* The expansions of Attention and RotaryEmbedding. Heads are [batch, heads, steps, size]. */
#include <math.h>

#include "lower/layers.h"
#include "ops/heads.h"

static nt_ir_value *emit_length(nt_lower *l, nt_ir_value *x, int axis)
{
    return nt_emit_size(l, nt_span_axis(x, axis));
}

static nt_ir_value *emit_reshape_4d(nt_lower *l, nt_ir_value *x, nt_ir_value *const sizes[4])
{
    return nt_emit_reshape(l, x, nt_emit_concat(l, sizes, 4, 0));
}

/* Splits the last of three axes into `count` heads. */
static nt_ir_value *emit_split_heads(nt_lower *l, nt_ir_value *x, int64_t count)
{
    nt_ir_value *heads = nt_lower_item(l, count);
    nt_ir_value *size = nt_emit_binary(l, "Div", emit_length(l, x, 2), heads);
    return emit_reshape_4d(l, x,
                           (nt_ir_value *[]){ emit_length(l, x, 0), emit_length(l, x, 1), heads, size });
}

/* Attention */

static nt_ir_value *emit_heads(nt_lower *l, size_t index, const char *count_name)
{
    nt_ir_value *x = nt_lower_input(l, index);
    int64_t count = nt_lower_int(l, count_name, 0);
    return x->type.rank == 3 ? nt_emit_move_axis(l, emit_split_heads(l, x, count), 1, 2) : x;
}

/* Keys or values after their cache. They are the output of the same index too. */
static nt_ir_value *emit_present(nt_lower *l, size_t index, size_t cache, nt_dtype dtype)
{
    nt_ir_value *x = emit_heads(l, index, "kv_num_heads");
    nt_ir_value *past = nt_lower_optional(l, cache);
    if (past)
        x = nt_emit_concat(l, (nt_ir_value *[]){ past, x }, 2, 2);
    if (nt_lower_wants(l, index))
        nt_lower_output(l, index, x);
    return nt_emit_cast(l, x, dtype);
}

/* The heads of `a` that share one of `b` are stacked as one matrix, so that `b` is not copied. */
static nt_ir_value *emit_grouped_product(nt_lower *l, nt_ir_value *a, nt_ir_value *b)
{
    if (nt_dim_equal(nt_span_size(l, nt_span_axis(a, 1)), nt_span_size(l, nt_span_axis(b, 1))))
        return nt_emit_binary(l, "MatMul", a, b);
    nt_ir_value *batch = emit_length(l, a, 0);
    nt_ir_value *heads = emit_length(l, a, 1);
    nt_ir_value *steps = emit_length(l, a, 2);
    nt_ir_value *groups = emit_length(l, b, 1);
    nt_ir_value *rows = nt_emit_binary(l, "Mul", nt_emit_binary(l, "Div", heads, groups), steps);
    nt_ir_value *stacked =
        emit_reshape_4d(l, a, (nt_ir_value *[]){ batch, groups, rows, emit_length(l, a, 3) });
    nt_ir_value *product = nt_emit_binary(l, "MatMul", stacked, b);
    return emit_reshape_4d(l, product, (nt_ir_value *[]){ batch, heads, steps, emit_length(l, b, 3) });
}

static nt_ir_value *emit_scaled(nt_lower *l, nt_ir_value *queries)
{
    if (nt_lower_attr(l, "scale"))
        return nt_emit_with_scalar(l, "Mul", queries, nt_lower_float(l, "scale", 1));
    nt_ir_value *size = nt_emit_scalar_size(l, nt_span_axis(queries, 3));
    nt_ir_value *root = nt_emit_unary(l, "Sqrt", nt_emit_cast(l, size, queries->type.dtype));
    return nt_emit_binary(l, "Mul", queries, nt_emit_unary(l, "Reciprocal", root));
}

static nt_ir_value *emit_bias_of(nt_lower *l, nt_ir_value *is_seen, nt_dtype dtype)
{
    return nt_emit_where(l, is_seen, nt_lower_scalar(l, dtype, 0), nt_lower_scalar(l, dtype, -INFINITY));
}

static nt_ir_value *emit_given_bias(nt_lower *l, nt_ir_value *mask, nt_ir_value *scores)
{
    nt_dtype dtype = scores->type.dtype;
    int last = mask->type.rank - 1;
    nt_ir_value *bias =
        mask->type.dtype == NT_BOOL ? emit_bias_of(l, mask, dtype) : nt_emit_cast(l, mask, dtype);
    if (nt_dim_equal(mask->type.dims[last], nt_span_size(l, nt_span_axis(scores, 3))))
        return bias;
    /* A mask that is too long stays so, and fails the run. */
    nt_ir_value *missing = nt_emit_binary(l, "Sub", emit_length(l, scores, 3), emit_length(l, mask, last));
    nt_ir_value *sides[] = { nt_lower_item(l, 0), nt_emit_with_scalar(l, "Max", missing, 0) };
    nt_ir_value *pads = nt_emit_concat(l, sides, NT_COUNT_OF(sides), 0);
    nt_ir_value *hidden = nt_lower_scalar(l, dtype, -INFINITY);
    return nt_emit(l, (nt_emit_spec){ .op = "Pad", NT_INPUTS(bias, pads, hidden, nt_lower_item(l, last)) });
}

static nt_ir_value *emit_places(nt_lower *l, nt_ir_value *scores, int axis)
{
    return nt_emit_count_up(l, nt_emit_scalar_size(l, nt_span_axis(scores, axis)));
}

static nt_ir_value *emit_causal_bias(nt_lower *l, nt_ir_value *scores)
{
    nt_ir_value *latest = nt_emit_on_axis(l, "Unsqueeze", emit_places(l, scores, 2), 1);
    nt_ir_value *past = nt_lower_optional(l, NT_ATTENTION_PAST_KEY);
    if (past)
        latest = nt_emit_binary(l, "Add", latest, emit_length(l, past, 2));
    nt_ir_value *is_seen = nt_emit_binary(l, "LessOrEqual", emit_places(l, scores, 3), latest);
    return emit_bias_of(l, is_seen, scores->type.dtype);
}

static nt_ir_value *emit_padding_bias(nt_lower *l, nt_ir_value *lengths, nt_ir_value *scores)
{
    nt_ir_value *ends =
        nt_emit_binary(l, "Unsqueeze", lengths, nt_lower_int64s(l, (int64_t[]){ 1, 2, 3 }, 3));
    return emit_bias_of(l, nt_emit_binary(l, "Less", emit_places(l, scores, 3), ends), scores->type.dtype);
}

/* The biases are added up first, while they are small. NULL if there are none. */
static nt_ir_value *emit_bias(nt_lower *l, nt_ir_value *scores)
{
    nt_ir_value *terms[4];
    size_t count = 0;
    if (nt_lower_optional(l, NT_ATTENTION_MASK))
        terms[count++] = emit_given_bias(l, l->inputs[NT_ATTENTION_MASK], scores);
    if (nt_lower_int(l, "is_causal", 0))
        terms[count++] = emit_causal_bias(l, scores);
    if (nt_lower_optional(l, NT_ATTENTION_LENGTHS))
        terms[count++] = emit_padding_bias(l, l->inputs[NT_ATTENTION_LENGTHS], scores);
    for (size_t i = 1; i < count; i++)
        terms[0] = nt_emit_binary(l, "Add", terms[0], terms[i]);
    return count > 0 ? terms[0] : NULL;
}

/* Zeroes the rows of the queries that `bias` lets see no key. Being causal never hides them all. */
static nt_ir_value *emit_unless_blind(nt_lower *l, nt_ir_value *rows, nt_ir_value *bias)
{
    if (!nt_lower_optional(l, NT_ATTENTION_MASK) && !nt_lower_optional(l, NT_ATTENTION_LENGTHS))
        return rows;
    nt_ir_value *peak = nt_emit_on_axis(l, "ReduceMax", bias, -1);
    nt_ir_value *is_blind = nt_emit_with_scalar(l, "Equal", peak, -INFINITY);
    return nt_emit_where(l, is_blind, nt_lower_scalar(l, rows->type.dtype, 0), rows);
}

static nt_ir_value *emit_softcap(nt_lower *l, nt_ir_value *scores)
{
    float cap = nt_lower_float(l, "softcap", 0);
    if (!(cap > 0))
        return scores;
    return nt_emit_with_scalar(l, "Mul", nt_emit_unary(l, "Tanh", nt_emit_with_scalar(l, "Div", scores, cap)),
                               cap);
}

void nt_expand_attention(nt_lower *l)
{
    const nt_type *given = &nt_lower_input(l, NT_ATTENTION_QUERY)->type;
    bool is_double = nt_lower_int(l, "softmax_precision", 0) == NT_FLOAT64 || given->dtype == NT_FLOAT64;
    nt_dtype dtype = is_double ? NT_FLOAT64 : NT_FLOAT32;
    nt_ir_value *queries = nt_emit_cast(l, emit_heads(l, NT_ATTENTION_QUERY, "q_num_heads"), dtype);
    nt_ir_value *keys = emit_present(l, NT_ATTENTION_KEY, NT_ATTENTION_PAST_KEY, dtype);
    nt_ir_value *values = emit_present(l, NT_ATTENTION_VALUE, NT_ATTENTION_PAST_VALUE, dtype);

    nt_ir_value *stages[4]; /* as qk_matmul_output_mode counts them */
    stages[0] = emit_grouped_product(l, emit_scaled(l, queries), nt_emit_move_axis(l, keys, 2, 3));
    stages[1] = emit_softcap(l, stages[0]);
    nt_ir_value *bias = emit_bias(l, stages[1]);
    stages[2] = bias ? nt_emit_binary(l, "Add", stages[1], bias) : stages[1];
    stages[3] = nt_emit_unary(l, "Softmax", stages[2]);
    int64_t shown = nt_lower_int(l, "qk_matmul_output_mode", 0);
    if (nt_lower_wants(l, 3)) {
        nt_ir_value *scores = shown == 3 ? emit_unless_blind(l, stages[3], bias) : stages[shown];
        nt_lower_output(l, 3, nt_emit_cast(l, scores, given->dtype));
    }

    nt_ir_value *y = emit_unless_blind(l, emit_grouped_product(l, stages[3], values), bias);
    y = nt_emit_cast(l, y, given->dtype);
    if (given->rank == 3) {
        y = nt_emit_move_axis(l, y, 1, 2);
        nt_axis_span packed[] = { nt_span_axis(y, 0), nt_span_axis(y, 1), nt_span_from(y, 2) };
        y = nt_emit_reshape_to(l, y, packed, NT_COUNT_OF(packed));
    }
    nt_lower_output(l, 0, y);
}

/* RotaryEmbedding */

/* The cosines or sines of each step, with a new axis for the heads. */
static nt_ir_value *emit_angles(nt_lower *l, size_t index, int64_t head_axis)
{
    nt_ir_value *table = nt_lower_input(l, index);
    nt_ir_value *positions = nt_lower_optional(l, 3);
    if (positions)
        table = nt_emit_binary(l, "Gather", table, positions);
    return nt_emit_widened(l, nt_emit_on_axis(l, "Unsqueeze", table, head_axis));
}

/* Element `side` of each pair among the first `end` elements of a head. */
static nt_ir_value *emit_side(nt_lower *l, nt_ir_value *x, int64_t side, nt_ir_value *end)
{
    if (nt_lower_int(l, "interleaved", 0))
        return nt_emit(l, (nt_emit_spec){ .op = "Slice",
                                          NT_INPUTS(x, nt_lower_item(l, side), end, nt_lower_item(l, 3),
                                                    nt_lower_item(l, 2)) });
    nt_ir_value *half = nt_emit_with_scalar(l, "Div", end, 2);
    return side == 0 ? nt_emit_part(l, x, 3, nt_lower_item(l, 0), half) : nt_emit_part(l, x, 3, half, end);
}

static nt_ir_value *emit_joined_sides(nt_lower *l, nt_ir_value *sides[2])
{
    if (!nt_lower_int(l, "interleaved", 0))
        return nt_emit_concat(l, sides, 2, 3);
    for (size_t i = 0; i < 2; i++)
        sides[i] = nt_emit_on_axis(l, "Unsqueeze", sides[i], 4);
    nt_ir_value *pairs = nt_emit_concat(l, sides, 2, 4);
    nt_axis_span spans[] = { nt_span_axis(pairs, 0), nt_span_axis(pairs, 1), nt_span_axis(pairs, 2),
                             nt_span_from(pairs, 3) };
    return nt_emit_reshape_to(l, pairs, spans, NT_COUNT_OF(spans));
}

void nt_expand_rotary_embedding(nt_lower *l)
{
    nt_ir_value *input = nt_lower_input(l, 0);
    bool is_packed = input->type.rank == 3;
    int64_t n_heads = nt_lower_int(l, "num_heads", 0);
    nt_ir_value *x = nt_emit_widened(l, is_packed ? emit_split_heads(l, input, n_heads) : input);
    nt_ir_value *cosines = emit_angles(l, 1, is_packed ? 2 : 1);
    nt_ir_value *sines = emit_angles(l, 2, is_packed ? 2 : 1);

    int64_t turned = nt_lower_int(l, "rotary_embedding_dim", 0);
    nt_ir_value *end = turned > 0 ? nt_lower_item(l, turned) : emit_length(l, x, 3);
    nt_ir_value *real = emit_side(l, x, 0, end);
    nt_ir_value *imaginary = emit_side(l, x, 1, end);
    nt_ir_value *sides[] = {
        nt_emit_binary(l, "Sub", nt_emit_binary(l, "Mul", real, cosines),
                       nt_emit_binary(l, "Mul", imaginary, sines)),
        nt_emit_binary(l, "Add", nt_emit_binary(l, "Mul", real, sines),
                       nt_emit_binary(l, "Mul", imaginary, cosines)),
    };
    nt_ir_value *y = emit_joined_sides(l, sides);
    if (turned > 0 && !nt_dim_is(nt_span_size(l, nt_span_axis(x, 3)), turned))
        y = nt_emit_concat(l, (nt_ir_value *[]){ y, nt_emit_part(l, x, 3, end, NULL) }, 2, 3);
    y = nt_emit_cast(l, y, input->type.dtype);
    nt_lower_output(l, 0, is_packed ? nt_emit_reshape_like(l, y, input) : y);
}
