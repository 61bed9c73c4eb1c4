/* The core operators that ONNX lacks, written as standard nodes. Bad data fails a run there as it does here.
 */
#include <math.h>

#include "base/checked.h"
#include "formats/export_builder.h"

enum {
    TABLE,
    INDICES,
    LENGTHS,
    WEIGHTS
};

static const char *list_of_one(nt_builder *b, int64_t item)
{
    return nt_build_int64s(b, &item, 1);
}

/* A binary op on int64s, with a number on the right. */
static const char *with_integer(nt_builder *b, const char *op, const char *x, int64_t number)
{
    return nt_build_binary(b, op, x, nt_build_constant(b, NT_INT64, 0, NULL, &number));
}

static const char *input_as(nt_builder *b, const nt_named_node *named, size_t index, nt_dtype dtype)
{
    const char *input = named->inputs[index];
    return named->node->inputs[index]->type.dtype == dtype ? input : nt_build_cast(b, input, dtype);
}

static const char *slice(nt_builder *b, const char *x, int64_t axis, int64_t start, int64_t end)
{
    const char *starts = list_of_one(b, start);
    const char *ends = list_of_one(b, end);
    const char *axes = list_of_one(b, axis);
    return nt_build(b, (nt_build_spec){ .op = "Slice", NT_NAMES(x, starts, ends, axes) });
}

/* The size of the first axis, as a list. */
static const char *first_size(nt_builder *b, const char *x)
{
    return nt_build(b, (nt_build_spec){ .op = "Shape", NT_NAMES(x), NT_WITH(nt_attr_int("end", 1)) });
}

static const char *filled(nt_builder *b, const char *shape, nt_dtype dtype, double number)
{
    return nt_build_binary(b, "Expand", nt_build_scalar(b, dtype, number), shape);
}

static const char *running_sum(nt_builder *b, const char *vector)
{
    return with_integer(b, "CumSum", vector, 0);
}

static const char *total(nt_builder *b, const char *x)
{
    const char *vector = nt_build_binary(b, "Reshape", x, list_of_one(b, -1));
    return nt_build(
        b, (nt_build_spec){ .op = "ReduceSum", NT_NAMES(vector), NT_WITH(nt_attr_int("keepdims", 0)) });
}

static nt_build_spec scatter_sum(const char *const operands[3])
{
    static const nt_attr adding = { .name = "reduction", .kind = NT_ATTR_STRING, .count = 3, .s = "add" };
    return (nt_build_spec){ "ScatterElements", operands, 3, &adding, 1 };
}

static void finish_as(nt_builder *b, const nt_named_node *named, const char *result, nt_dtype dtype)
{
    nt_build_into(b, (nt_build_spec){ .op = "Cast", NT_NAMES(result), NT_WITH(nt_attr_int("to", dtype)) },
                  named->outputs, 1);
}

/* Gives back the int64 `x`, unless any of `faults` is true. ONNX can't assert, but its Gather fails on an
 * index that is out of range. */
static const char *unless(nt_builder *b, const char *faults, const char *x)
{
    const char *count = total(b, nt_build_cast(b, faults, NT_INT64));
    return nt_build_binary(b, "Add", x, nt_build_binary(b, "Gather", list_of_one(b, 0), count));
}

static const char *not_negative(nt_builder *b, const char *x)
{
    return unless(b, with_integer(b, "Less", x, 0), x);
}

static void expand_check_range(nt_builder *b, const nt_named_node *named)
{
    const char *x = not_negative(b, input_as(b, named, 0, NT_INT64));
    const char *too_large = nt_build_binary(b, "GreaterOrEqual", x, total(b, named->inputs[1]));
    finish_as(b, named, unless(b, too_large, x), named->node->inputs[0]->type.dtype);
}

/* A position's segment is the number of segments that end at it or before. */
static const char *segment_ids(nt_builder *b, const char *given_lengths, const char *shape)
{
    const char *lengths = not_negative(b, given_lengths);
    const char *mismatch = nt_build_unary(b, "Not", nt_build_binary(b, "Equal", total(b, lengths), shape));
    const char *room = with_integer(b, "Add", unless(b, mismatch, shape), 1);
    const char *zeros = filled(b, room, NT_INT64, 0);
    const char *ends = running_sum(b, lengths);
    const char *ones = filled(b, first_size(b, lengths), NT_INT64, 1);
    const char *ends_at = nt_build(b, scatter_sum((const char *[]){ zeros, ends, ones }));
    return slice(b, running_sum(b, ends_at), 0, 0, -1);
}

static void expand_segment_ids(nt_builder *b, const nt_named_node *named)
{
    const char *ids = segment_ids(b, input_as(b, named, 0, NT_INT64), named->inputs[1]);
    nt_build_into(b, (nt_build_spec){ .op = "Identity", NT_NAMES(ids) }, named->outputs, 1);
}

static const char *look_up(nt_builder *b, const nt_named_node *named)
{
    const char *indices = not_negative(b, input_as(b, named, INDICES, NT_INT64));
    return nt_build_binary(b, "Gather", named->inputs[TABLE], indices);
}

/* Weighs the float32 rows that were looked up, and adds up each segment. */
static void sum_segments(nt_builder *b, const nt_named_node *named, const char *rows)
{
    int rank = named->node->inputs[TABLE]->type.rank;
    if (named->node->n_inputs > WEIGHTS)
        rows = nt_build_binary(b, "Mul", rows, nt_build_column(b, named->inputs[WEIGHTS], rank));
    const char *lengths = input_as(b, named, LENGTHS, NT_INT64);
    const char *ids =
        nt_build_column(b, segment_ids(b, lengths, first_size(b, named->inputs[INDICES])), rank);
    const char *shape = nt_build_unary(b, "Shape", rows);
    const char *places = nt_build_binary(b, "Expand", ids, shape);

    const char *n_segments = first_size(b, lengths);
    const char *row_shape = slice(b, shape, 0, 1, rank);
    const char *result_shape = nt_build(
        b,
        (nt_build_spec){ .op = "Concat", NT_NAMES(n_segments, row_shape), NT_WITH(nt_attr_int("axis", 0)) });
    const char *zeros = filled(b, result_shape, NT_FLOAT32, 0);
    nt_build_into(b, scatter_sum((const char *[]){ zeros, places, rows }), named->outputs, 1);
}

static void expand_sparse_lengths_sum(nt_builder *b, const nt_named_node *named)
{
    const char *rows = look_up(b, named);
    bool is_single = named->node->inputs[TABLE]->type.dtype == NT_FLOAT32;
    sum_segments(b, named, is_single ? rows : nt_build_cast(b, rows, NT_FLOAT32));
}

static const char *flatten(nt_builder *b, const char *x, int64_t axis)
{
    return nt_build(b, (nt_build_spec){ .op = "Flatten", NT_NAMES(x), NT_WITH(nt_attr_int("axis", axis)) });
}

/* Each tuple of indices as one number, in a column. */
static const char *row_numbers(nt_builder *b, const char *tuples, int64_t width, const char *shape)
{
    const char *rows = NULL;
    for (int64_t axis = 0; axis < width; axis++) {
        const char *size = slice(b, shape, 0, axis, axis + 1);
        const char *given = slice(b, tuples, 1, axis, axis + 1);
        const char *is_negative = with_integer(b, "Less", given, 0);
        const char *from_end = nt_build_binary(b, "Add", given, size);
        const char *index = not_negative(
            b, nt_build(b, (nt_build_spec){ .op = "Where", NT_NAMES(is_negative, from_end, given) }));
        index = unless(b, nt_build_binary(b, "GreaterOrEqual", index, size), index);
        rows = rows ? nt_build_binary(b, "Add", nt_build_binary(b, "Mul", rows, size), index) : index;
    }
    return rows;
}

bool nt_export_reducing_scatter(nt_builder *b, const nt_named_node *named)
{
    const nt_ir_node *node = named->node;
    const nt_attr *reduction = nt_attr_find(node->attrs, node->n_attrs, "reduction");
    const nt_type *indices = &node->inputs[1]->type;
    int64_t width = indices->dims[indices->rank - 1].value;
    if (!reduction || strcmp(reduction->s, "none") == 0 || width == 0)
        return false;

    const char *shape = nt_build_unary(b, "Shape", named->inputs[0]);
    const char *matrix = flatten(b, named->inputs[0], width);
    const char *updates = flatten(b, named->inputs[2], indices->rank - 1);
    const char *rows = row_numbers(b, flatten(b, named->inputs[1], indices->rank - 1), width, shape);
    const char *places = nt_build_binary(b, "Expand", rows, nt_build_unary(b, "Shape", updates));
    const char *result = nt_build(
        b,
        (nt_build_spec){ .op = "ScatterElements", NT_NAMES(matrix, places, updates), NT_WITH(*reduction) });
    nt_build_into(
        b, (nt_build_spec){ .op = "Reshape", NT_NAMES(result, shape), NT_WITH(nt_attr_int("allowzero", 1)) },
        named->outputs, 1);
    return true;
}

typedef struct float_layout {
    int64_t bytes;
    int exponent_bits;
    int fraction_bits;
} float_layout;

/* What one unit of the significand is worth, for each sign and exponent. */
static const char *unit_table(nt_builder *b, float_layout layout)
{
    enum {
        MOST_EXPONENTS = 256
    };
    float units[2 * MOST_EXPONENTS];
    int count = 1 << layout.exponent_bits;
    for (int exponent = 0; exponent < count; exponent++) {
        int power = (exponent > 0 ? exponent : 1) - (count / 2 - 1) - layout.fraction_bits;
        units[exponent] = exponent == count - 1 ? INFINITY : ldexpf(1, power);
        units[count + exponent] = -units[exponent];
    }
    return nt_build_constant(b, NT_FLOAT32, 1, &(int64_t){ 2 * (int64_t)count }, units);
}

/* The floats whose bits are those int64s, exactly. The opset has no operator that reinterprets bits. */
static const char *floats_of_bits(nt_builder *b, const char *bits, float_layout layout)
{
    int64_t hidden_bit = INT64_C(1) << layout.fraction_bits;
    int64_t n_exponents = INT64_C(1) << layout.exponent_bits;
    const char *head = with_integer(b, "Div", bits, hidden_bit);
    const char *fraction = with_integer(b, "Mod", bits, hidden_bit);
    const char *exponent = with_integer(b, "Mod", head, n_exponents);
    const char *hidden = with_integer(b, "Mul", with_integer(b, "Min", exponent, 1), hidden_bit);
    const char *significand = nt_build_cast(b, nt_build_binary(b, "Add", fraction, hidden), NT_FLOAT32);
    const char *unit = nt_build_binary(b, "Gather", unit_table(b, layout), head);
    const char *number = nt_build_binary(b, "Mul", significand, unit);

    const char *magnitude = with_integer(b, "Mod", bits, n_exponents * hidden_bit);
    const char *is_nan = with_integer(b, "Greater", magnitude, (n_exponents - 1) * hidden_bit);
    const char *nan = nt_build_scalar(b, NT_FLOAT32, NAN);
    return nt_build(b, (nt_build_spec){ .op = "Where", NT_NAMES(is_nan, nan, number) });
}

/* [n, 2], from the last bytes of each row. */
static const char *scales_and_biases(nt_builder *b, const char *rows, float_layout layout)
{
    static const int64_t place_values[] = { 1, 1 << 8, 1 << 16, 1 << 24 };
    const char *tail = nt_build_cast(b, slice(b, rows, 1, -2 * layout.bytes, INT64_MAX), NT_INT64);
    const char *bytes =
        nt_build_binary(b, "Reshape", tail, nt_build_int64s(b, (int64_t[]){ -1, 2, layout.bytes }, 3));
    const char *terms =
        nt_build_binary(b, "Mul", bytes, nt_build_int64s(b, place_values, (size_t)layout.bytes));
    const char *axes = list_of_one(b, 2);
    const char *bits = nt_build(
        b, (nt_build_spec){ .op = "ReduceSum", NT_NAMES(terms, axes), NT_WITH(nt_attr_int("keepdims", 0)) });
    return floats_of_bits(b, bits, layout);
}

static const char *unpack_codes(nt_builder *b, const char *bytes, int64_t bits)
{
    int64_t divisors[4] = { 0 };
    size_t per_byte = bits == 4 ? 2 : 4;
    for (size_t i = 0; i < per_byte; i++)
        divisors[i] = INT64_C(1) << (bits * (int64_t)i);
    const char *wide = nt_build_cast(b, bytes, NT_INT64);
    const char *column = nt_build_binary(b, "Unsqueeze", wide, list_of_one(b, 2));
    const char *shifted = nt_build_binary(b, "Div", column, nt_build_int64s(b, divisors, per_byte));
    return nt_build_unary(b, "Flatten", with_integer(b, "Mod", shifted, INT64_C(1) << bits));
}

/* Only the rows that a run reads are decoded, so the table keeps its size. */
static void expand_rowwise_sum(nt_builder *b, const nt_named_node *named)
{
    static const float_layout single = { .bytes = 4, .exponent_bits = 8, .fraction_bits = 23 };
    static const float_layout half = { .bytes = 2, .exponent_bits = 5, .fraction_bits = 10 };
    int64_t bits = nt_attr_find(named->node->attrs, named->node->n_attrs, "bits")->i;
    float_layout layout = bits == 8 ? single : half;
    const char *rows = look_up(b, named);
    const char *packed = slice(b, rows, 1, 0, -2 * layout.bytes);
    const char *codes = nt_build_cast(b, bits == 8 ? packed : unpack_codes(b, packed, bits), NT_FLOAT32);
    const char *pairs = scales_and_biases(b, rows, layout);
    const char *scaled = nt_build_binary(b, "Mul", codes, slice(b, pairs, 1, 0, 1));
    sum_segments(b, named, nt_build_binary(b, "Add", scaled, slice(b, pairs, 1, 1, 2)));
}

bool nt_export_expansion(nt_builder *b, const nt_named_node *named)
{
    static const struct {
        const char *op;
        void (*expand)(nt_builder *b, const nt_named_node *named);
    } expansions[] = {
        { "CheckRange", expand_check_range },
        { "SegmentIds", expand_segment_ids },
        { "SparseLengthsSum", expand_sparse_lengths_sum },
        { "SparseLengthsSumRowwise", expand_rowwise_sum },
    };
    for (size_t i = 0; i < NT_COUNT_OF(expansions); i++) {
        if (strcmp(named->node->op_name, expansions[i].op) == 0) {
            expansions[i].expand(b, named);
            return true;
        }
    }
    return false;
}
