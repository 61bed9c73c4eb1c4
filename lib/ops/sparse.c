/* The operators for sparse features that ONNX lacks. docs/operators.md specifies them. */
#include "ops/kernel.h"
#include "ops/rule.h"

static nt_status check_lengths(const nt_view *lengths, size_t n_indices)
{
    size_t total = 0;
    for (size_t i = 0; i < lengths->count; i++) {
        int64_t length = nt_view_integer(lengths, i);
        if (length < 0)
            return nt_fail(NT_ERR_DATA, "length %" PRId64 ", at element %zu, is negative", length, i);
        if (!nt_add_size(total, (size_t)length, &total))
            total = SIZE_MAX;
    }
    if (total != n_indices)
        return nt_fail(NT_ERR_DATA, "the lengths add up to %zu, but there are %zu indices", total, n_indices);
    return NT_OK;
}

/* SparseLengthsSum and SparseLengthsSumRowwise */

enum {
    TABLE,
    INDICES,
    LENGTHS,
    WEIGHTS
};

/* `shape` comes as that of the table, once decoded. */
static nt_status infer_sums(nt_ir_node *node, nt_shape *shape)
{
    NT_TRY(nt_expect_rank(node, INDICES, 1, 1));
    NT_TRY(nt_expect_rank(node, LENGTHS, 1, 1));
    NT_TRY(nt_expect_vector(node, WEIGHTS, nt_input_type(node, INDICES)->dims[0]));
    shape->dims[0] = nt_input_type(node, LENGTHS)->dims[0];
    return nt_set_output(node, 0, NT_FLOAT32, shape);
}

static nt_status infer_sparse_lengths_sum(nt_ir_graph *graph, nt_ir_node *node)
{
    (void)graph;
    NT_TRY(nt_expect_rank(node, TABLE, 1, NT_MAX_RANK));
    nt_shape shape;
    nt_shape_of(nt_input_type(node, TABLE), &shape);
    return infer_sums(node, &shape);
}

/* The bytes of scale and bias at the end of each row. */
static int64_t trailer_size(int64_t bits)
{
    return bits == 8 ? 8 : 4;
}

static nt_status infer_sparse_lengths_sum_rowwise(nt_ir_graph *graph, nt_ir_node *node)
{
    const nt_attr *bits = nt_rule_attr(node, "bits");
    if (bits->i != 8 && bits->i != 4 && bits->i != 2)
        return nt_refuse_attr(bits);
    NT_TRY(nt_expect_rank(node, TABLE, 2, 2));
    nt_shape shape;
    nt_shape_of(nt_input_type(node, TABLE), &shape);
    int64_t trailer = trailer_size(bits->i);
    if (nt_dim_most(shape.dims[1]) <= trailer)
        return nt_fail(NT_ERR_SHAPE,
                       "a row of the table needs more than the %" PRId64 " bytes of its scale and bias",
                       trailer);
    nt_dim code_bytes = nt_dim_sub(graph->dims, shape.dims[1], nt_dim_of(trailer));
    shape.dims[1] = nt_dim_mul(graph->dims, code_bytes, nt_dim_of(8 / bits->i));
    return infer_sums(node, &shape);
}

typedef struct table_reader {
    const nt_view *table;
    size_t row_size; /* in the table's own elements */
    size_t bits;     /* 0 if it holds plain numbers */
} table_reader;

/* Little-endian, and at any alignment. */
static double read_float(const uint8_t *bytes, nt_dtype dtype)
{
    uint16_t low = (uint16_t)(bytes[0] | bytes[1] << 8);
    if (dtype == NT_FLOAT16)
        return nt_number_load(NT_FLOAT16, &low, 0);
    uint32_t word = low | (uint32_t)bytes[2] << 16 | (uint32_t)bytes[3] << 24;
    float number;
    memcpy(&number, &word, sizeof number);
    return number;
}

static double read_element(const table_reader *reader, size_t row, size_t column)
{
    size_t bits = reader->bits;
    if (bits == 0)
        return nt_view_number(reader->table, row * reader->row_size + column);

    const uint8_t *codes = (const uint8_t *)reader->table->data + row * reader->row_size;
    size_t trailer = (size_t)trailer_size((int64_t)bits);
    const uint8_t *scale = codes + reader->row_size - trailer;
    nt_dtype dtype = bits == 8 ? NT_FLOAT32 : NT_FLOAT16;
    size_t first_bit = column * bits;
    unsigned code = (unsigned)codes[first_bit / 8] >> first_bit % 8 & ((1U << bits) - 1);
    return code * read_float(scale, dtype) + read_float(scale + trailer / 2, dtype);
}

static nt_status run_sums(const nt_kernel_call *call)
{
    const nt_view *table = call->inputs[TABLE];
    const nt_view *indices = call->inputs[INDICES];
    const nt_view *lengths = call->inputs[LENGTHS];
    const nt_view *weights = nt_kernel_input(call, WEIGHTS);
    const nt_view *sums = call->outputs[0];
    NT_TRY(check_lengths(lengths, indices->count));
    NT_TRY(nt_check_indices(indices, 0, table->dims[0]));

    const nt_attr *bits = nt_kernel_attr(call, "bits");
    table_reader reader = { table, nt_view_span(table, 1, table->rank), bits ? (size_t)bits->i : 0 };
    size_t width = nt_view_span(sums, 1, sums->rank);
    size_t first = 0;
    for (size_t segment = 0; segment < lengths->count; segment++) {
        size_t end = first + (size_t)nt_view_integer(lengths, segment);
        for (size_t column = 0; column < width; column++) {
            double sum = 0;
            for (size_t i = first; i < end; i++) {
                double element = read_element(&reader, (size_t)nt_view_integer(indices, i), column);
                sum += weights ? element * nt_view_number(weights, i) : element;
            }
            nt_view_set_number(sums, segment * width + column, sum);
        }
        first = end;
    }
    return NT_OK;
}

#define SUMS_SEGMENTS                                                                                        \
    .inputs = { 3, 4 }, .outputs = { 1, 1 }, .reference = run_sums,                                          \
    .operand_dtypes = {                                                                                      \
        [INDICES] = NT_INDICES, [LENGTHS] = NT_ONLY(NT_INT32), [WEIGHTS] = NT_ONLY(NT_FLOAT32)               \
    }

const nt_op nt_op_sparse_lengths_sum = {
    .name = "SparseLengthsSum",
    SUMS_SEGMENTS,
    .dtypes = NT_ONLY(NT_FLOAT32) | NT_ONLY(NT_FLOAT16),
    .infer = infer_sparse_lengths_sum,
};

const nt_op nt_op_sparse_lengths_sum_rowwise = {
    .name = "SparseLengthsSumRowwise",
    SUMS_SEGMENTS,
    .dtypes = NT_ONLY(NT_UINT8),
    .attrs = NT_RULES(NT_RULE("bits", NT_ATTR_INT, NT_USE_REQUIRED)),
    .infer = infer_sparse_lengths_sum_rowwise,
};

/* SegmentIds */

static nt_status infer_segment_ids(nt_ir_graph *graph, nt_ir_node *node)
{
    NT_TRY(nt_expect_rank(node, 0, 1, 1));
    NT_TRY(nt_expect_vector(node, 1, nt_dim_of(1)));
    nt_shape shape;
    NT_TRY(nt_read_shape(graph->dims, node, 1, &shape));
    return nt_set_output(node, 0, NT_INT64, &shape);
}

static nt_status run_segment_ids(const nt_kernel_call *call)
{
    const nt_view *lengths = call->inputs[0];
    NT_TRY(check_lengths(lengths, call->outputs[0]->count));
    int64_t *ids = call->outputs[0]->data;
    for (size_t segment = 0; segment < lengths->count; segment++) {
        for (int64_t left = nt_view_integer(lengths, segment); left > 0; left--)
            *ids++ = (int64_t)segment;
    }
    return NT_OK;
}

const nt_op nt_op_segment_ids = {
    .name = "SegmentIds",
    .inputs = { 2, 2 },
    .outputs = { 1, 1 },
    NT_TAKES_LIST,
    .dtypes = NT_INDICES,
    .infer = infer_segment_ids,
    .reference = run_segment_ids,
};

/* CheckRange */

static nt_status infer_check_range(nt_ir_graph *graph, nt_ir_node *node)
{
    NT_TRY(nt_expect_scalar(node, 1));
    return nt_infer_same(graph, node);
}

static nt_status run_check_range(const nt_kernel_call *call)
{
    const nt_view *x = call->inputs[0];
    int64_t limit = nt_view_integer(call->inputs[1], 0);
    for (size_t i = 0; i < x->count; i++) {
        int64_t element = nt_view_integer(x, i);
        if (element < 0 || element >= limit)
            return nt_fail(NT_ERR_DATA,
                           "%s %" PRId64
                           ", at element %zu, is out of range: it must be at least 0 and below %" PRId64,
                           nt_kernel_attr(call, "label")->s, element, i, limit);
    }
    return nt_run_copy(call);
}

const nt_op nt_op_check_range = {
    .name = "CheckRange",
    .inputs = { 2, 2 },
    .outputs = { 1, 1 },
    .dtypes = NT_INDICES,
    .operand_dtypes = { [1] = NT_ONLY(NT_INT64) },
    .attrs = NT_RULES(NT_RULE("label", NT_ATTR_STRING, NT_USE_REQUIRED)),
    .infer = infer_check_range,
    .reference = run_check_range,
};
