/* DFT, STFT and MelWeightMatrix. A signal's last axis holds a real part, and perhaps an imaginary one. */
#include <math.h>

#include "ops/fourier.h"
#include "ops/kernel.h"
#include "ops/rule.h"

/* An operand that is one integer of at least `least`; a new symbol if it is not known. */
static nt_status read_count(nt_dim_pool *pool, const nt_ir_node *node, size_t index, int64_t least,
                            nt_dim *count)
{
    nt_int_list list;
    NT_TRY(nt_expect_scalar(node, index));
    NT_TRY(nt_read_list(node, index, 1, &list));
    *count = list.items ? list.items[0] : nt_dim_fresh(pool, NT_UNKNOWN);
    if (nt_dim_is_constant(*count) && count->value < least)
        return nt_fail(NT_ERR_SHAPE, "input %zu is %" PRId64 ", but must be at least %" PRId64, index,
                       count->value, least);
    return NT_OK;
}

static nt_dim count_one_side(nt_dim_pool *pool, nt_dim length)
{
    return nt_dim_add(pool, nt_dim_div(pool, length, nt_dim_of(2)), nt_dim_of(1));
}

static nt_status check_parts(const nt_ir_node *node, bool must_be_real)
{
    const nt_type *x = nt_input_type(node, 0);
    nt_dim parts = x->dims[x->rank - 1];
    if (nt_dim_conflict(parts, nt_dim_of(1)) && parts.value != 2)
        return nt_fail(NT_ERR_SHAPE, "the last axis has size %" PRId64 ", but must have 1 or 2", parts.value);
    if (must_be_real && nt_dim_is(parts, 2))
        return nt_fail(NT_ERR_SHAPE, "a complex signal has no one-sided spectrum");
    return NT_OK;
}

static nt_complex load_complex(const nt_view *x, size_t index)
{
    if (x->dims[x->rank - 1] == 1)
        return (nt_complex){ nt_view_number(x, index), 0 };
    return (nt_complex){ nt_view_number(x, 2 * index), nt_view_number(x, 2 * index + 1) };
}

static void store_complex(const nt_view *y, size_t index, nt_complex z)
{
    size_t parts = (size_t)y->dims[y->rank - 1];
    nt_view_set_number(y, parts * index, z.real);
    if (parts == 2)
        nt_view_set_number(y, 2 * index + 1, z.imaginary);
}

/* DFT */

enum {
    DFT_LENGTH = 1,
    DFT_AXIS
};

static nt_status infer_transformed_size(nt_dim_pool *pool, const nt_ir_node *node, nt_dim *size)
{
    bool is_one_sided = nt_rule_attr(node, "onesided")->i;
    bool is_inverse = nt_rule_attr(node, "inverse")->i;
    if (nt_has_input(node, DFT_LENGTH))
        NT_TRY(read_count(pool, node, DFT_LENGTH, 1, size));
    else if (is_one_sided && is_inverse)
        *size = nt_dim_mul(pool, nt_dim_sub(pool, *size, nt_dim_of(1)), nt_dim_of(2));
    if (nt_dim_is_constant(*size) && size->value < 1)
        return nt_fail(NT_ERR_SHAPE, "the signal is empty");
    if (is_one_sided && !is_inverse)
        *size = count_one_side(pool, *size);
    return NT_OK;
}

static nt_status infer_dft(nt_ir_graph *graph, nt_ir_node *node)
{
    bool is_one_sided = nt_rule_attr(node, "onesided")->i;
    bool is_inverse = nt_rule_attr(node, "inverse")->i;
    NT_TRY(nt_expect_rank(node, 0, 2, NT_MAX_RANK));
    NT_TRY(check_parts(node, is_one_sided && !is_inverse));
    NT_TRY(nt_expect_scalar(node, DFT_LENGTH));
    NT_TRY(nt_expect_scalar(node, DFT_AXIS));
    nt_shape shape;
    nt_shape_of(nt_input_type(node, 0), &shape);
    int last = shape.rank - 1;
    nt_axes axes = { .is_known = true, .items = { last - 1 } };
    if (nt_has_input(node, DFT_AXIS))
        NT_TRY(nt_read_axes(node, DFT_AXIS, shape.rank, &axes));

    if (!axes.is_known)
        NT_TRY(nt_shape_of_fresh(graph->dims, shape.rank, NT_UNKNOWN, &shape));
    else if (axes.items[0] == last)
        return nt_fail(NT_ERR_SHAPE, "the last axis holds the parts of a number, and can't be transformed");
    else
        NT_TRY(infer_transformed_size(graph->dims, node, &shape.dims[axes.items[0]]));
    shape.dims[last] = nt_dim_of(is_one_sided && is_inverse ? 1 : 2);
    return nt_set_result(node, &shape);
}

typedef struct transform {
    nt_fourier fourier;
    const nt_view *x;
    const nt_view *y;
    int axis;
    bool is_inverse;
    bool is_one_sided;
} transform;

/* The inverse is the conjugate of the transform of the conjugate, over the length. */
static void transform_line(const transform *t, size_t line)
{
    nt_complex *signal = t->fourier.signal;
    size_t length = t->fourier.length;
    size_t inner = nt_view_span(t->x, t->axis + 1, t->x->rank - 1);
    size_t n_given = (size_t)t->x->dims[t->axis];
    size_t n_results = (size_t)t->y->dims[t->axis];
    double sign = t->is_inverse ? -1 : 1;
    for (size_t i = 0; i < length; i++) {
        bool is_mirrored = t->is_inverse && t->is_one_sided && i > length / 2;
        size_t source = is_mirrored ? length - i : i;
        signal[i] = (nt_complex){ 0, 0 };
        if (source < n_given)
            signal[i] = load_complex(t->x, nt_line_start(line, n_given, inner) + source * inner);
        signal[i].imaginary *= is_mirrored ? -sign : sign;
    }
    nt_fourier_run(&t->fourier);
    double divisor = t->is_inverse ? (double)length : 1;
    for (size_t i = 0; i < n_results; i++) {
        nt_complex z = { signal[i].real / divisor, sign * signal[i].imaginary / divisor };
        store_complex(t->y, nt_line_start(line, n_results, inner) + i * inner, z);
    }
}

static nt_status run_dft(const nt_kernel_call *call)
{
    const nt_view *axis = nt_kernel_input(call, DFT_AXIS);
    const nt_view *given_length = nt_kernel_input(call, DFT_LENGTH);
    transform t = {
        .x = call->inputs[0],
        .y = call->outputs[0],
        .is_inverse = nt_kernel_attr(call, "inverse")->i,
        .is_one_sided = nt_kernel_attr(call, "onesided")->i,
    };
    if (t.y->count == 0)
        return NT_OK;
    t.axis = axis ? nt_view_axis(axis, 0, t.x->rank) : t.x->rank - 2;
    int64_t length =
        given_length ? nt_view_integer(given_length, 0) : (t.is_inverse ? t.y : t.x)->dims[t.axis];
    NT_TRY(nt_fourier_create(call->allocator, (size_t)length, &t.fourier));
    size_t n_lines = nt_view_span(t.y, 0, t.y->rank - 1) / (size_t)t.y->dims[t.axis];
    for (size_t line = 0; line < n_lines; line++)
        transform_line(&t, line);
    nt_free(call->allocator, t.fourier.signal);
    return NT_OK;
}

const nt_op nt_op_dft = {
    .name = "DFT",
    .inputs = { 1, 3 },
    .outputs = { 1, 1 },
    .shape_operands = NT_OPERAND(DFT_LENGTH) | NT_OPERAND(DFT_AXIS),
    .dtypes = NT_FLOATS,
    .operand_dtypes = { [DFT_LENGTH] = NT_INDICES, [DFT_AXIS] = NT_ONLY(NT_INT64) },
    .attrs = NT_RULES(NT_RULE_SWITCH("inverse", 0), NT_RULE_SWITCH("onesided", 0)),
    .infer = infer_dft,
    .reference = run_dft,
};

/* STFT */

enum {
    FRAME_STEP = 1,
    WINDOW,
    FRAME_LENGTH
};

static nt_status infer_stft(nt_ir_graph *graph, nt_ir_node *node)
{
    nt_dim_pool *pool = graph->dims;
    bool is_one_sided = nt_rule_attr(node, "onesided")->i;
    NT_TRY(nt_expect_rank(node, 0, 3, 3));
    NT_TRY(nt_expect_rank(node, WINDOW, 1, 1));
    NT_TRY(check_parts(node, is_one_sided));
    const nt_dim *signal = nt_input_type(node, 0)->dims;
    nt_dim step;
    nt_dim length = nt_has_input(node, WINDOW) ? nt_input_type(node, WINDOW)->dims[0] : signal[1];
    NT_TRY(read_count(pool, node, FRAME_STEP, 1, &step));
    if (nt_has_input(node, FRAME_LENGTH))
        NT_TRY(read_count(pool, node, FRAME_LENGTH, 1, &length));
    NT_TRY(nt_expect_vector(node, WINDOW, length));

    nt_dim room = nt_dim_sub(pool, signal[1], length);
    if (nt_dim_is(length, 0) || room.value < 0)
        return nt_fail(NT_ERR_SHAPE, "a signal of %s has no frames of %s", nt_dim_text(pool, signal[1]),
                       nt_dim_text(pool, length));
    nt_dim frames = nt_dim_is_constant(step) ? nt_dim_add(pool, nt_dim_div(pool, room, step), nt_dim_of(1))
                                             : nt_dim_fresh(pool, nt_bound_of(signal[1]));
    nt_dim bins = is_one_sided ? count_one_side(pool, length) : length;
    return nt_set_result(node, &(nt_shape){ 4, { signal[0], frames, bins, nt_dim_of(2) } });
}

static nt_status run_stft(const nt_kernel_call *call)
{
    const nt_view *x = call->inputs[0];
    const nt_view *y = call->outputs[0];
    const nt_view *window = nt_kernel_input(call, WINDOW);
    if (y->count == 0)
        return NT_OK;
    int64_t length = window ? window->dims[0] : x->dims[1];
    if (nt_kernel_input(call, FRAME_LENGTH))
        length = nt_view_integer(call->inputs[FRAME_LENGTH], 0);
    nt_fourier f;
    NT_TRY(nt_fourier_create(call->allocator, (size_t)length, &f));

    size_t step = (size_t)nt_view_integer(call->inputs[FRAME_STEP], 0);
    size_t n_frames = (size_t)y->dims[1];
    size_t n_bins = (size_t)y->dims[2];
    for (size_t frame = 0; frame < nt_view_span(y, 0, 2); frame++) {
        size_t start = frame / n_frames * (size_t)x->dims[1] + frame % n_frames * step;
        for (size_t i = 0; i < f.length; i++) {
            nt_complex z = load_complex(x, start + i);
            double weight = window ? nt_view_number(window, i) : 1;
            f.signal[i] = (nt_complex){ weight * z.real, weight * z.imaginary };
        }
        nt_fourier_run(&f);
        for (size_t i = 0; i < n_bins; i++)
            store_complex(y, frame * n_bins + i, f.signal[i]);
    }
    nt_free(call->allocator, f.signal);
    return NT_OK;
}

const nt_op nt_op_stft = {
    .name = "STFT",
    .inputs = { 2, 4 },
    .outputs = { 1, 1 },
    .shape_operands = NT_OPERAND(FRAME_STEP) | NT_OPERAND(FRAME_LENGTH),
    .dtypes = NT_FLOATS,
    .operand_dtypes = { [FRAME_STEP] = NT_INDICES, [FRAME_LENGTH] = NT_INDICES },
    .attrs = NT_RULES(NT_RULE_SWITCH("onesided", 1)),
    .infer = infer_stft,
    .reference = run_stft,
};

/* MelWeightMatrix */

enum {
    N_BANDS,
    SPECTRUM_LENGTH,
    SAMPLE_RATE,
    LOWEST_HERTZ,
    HIGHEST_HERTZ
};

static nt_status infer_mel_weight_matrix(nt_ir_graph *graph, nt_ir_node *node)
{
    const nt_attr *type = nt_rule_attr(node, "output_datatype");
    if (!nt_attr_is_dtype_in(type, NT_NUMBERS))
        return nt_refuse_attr(type);
    for (size_t i = SAMPLE_RATE; i <= HIGHEST_HERTZ; i++)
        NT_TRY(nt_expect_scalar(node, i));
    nt_shape shape = { .rank = 2 };
    NT_TRY(read_count(graph->dims, node, SPECTRUM_LENGTH, 1, &shape.dims[0]));
    NT_TRY(read_count(graph->dims, node, N_BANDS, 0, &shape.dims[1]));
    shape.dims[0] = count_one_side(graph->dims, shape.dims[0]);
    return nt_set_output(node, 0, (nt_dtype)type->i, &shape);
}

static double scalar_input(const nt_kernel_call *call, size_t index)
{
    return nt_view_number(call->inputs[index], 0);
}

static double bin_of(const nt_kernel_call *call, double hertz)
{
    return floor((scalar_input(call, SPECTRUM_LENGTH) + 1) * hertz / scalar_input(call, SAMPLE_RATE));
}

/* The bands' corners are evenly spaced in mels, which go with the logarithm of 700 + hertz. As ONNX has it,
 * the last lies a step short of the upper edge. */
static double corner_bin(const nt_kernel_call *call, size_t corner)
{
    double lowest = scalar_input(call, LOWEST_HERTZ);
    double growth = (700 + scalar_input(call, HIGHEST_HERTZ)) / (700 + lowest);
    double share = (double)corner / (scalar_input(call, N_BANDS) + 2);
    return bin_of(call, (700 + lowest) * pow(growth, share) - 700);
}

static double triangle(double at, double left, double peak, double right)
{
    if (at == peak)
        return 1;
    if (at <= left || at >= right)
        return 0;
    return at < peak ? (at - left) / (peak - left) : (right - at) / (right - peak);
}

static nt_status run_mel_weight_matrix(const nt_kernel_call *call)
{
    const nt_view *y = call->outputs[0];
    double lowest = scalar_input(call, LOWEST_HERTZ);
    double highest = scalar_input(call, HIGHEST_HERTZ);
    double rate = scalar_input(call, SAMPLE_RATE);
    if (!(rate > 0 && lowest >= 0 && lowest <= highest && isfinite(highest)))
        return nt_fail(NT_ERR_DATA, "%g to %g hertz, at a sample rate of %g, is no band", lowest, highest,
                       rate);
    size_t n_bands = (size_t)y->dims[1];
    for (size_t band = 0; band < n_bands; band++) {
        double left = corner_bin(call, band);
        double peak = corner_bin(call, band + 1);
        double right = corner_bin(call, band + 2);
        for (size_t bin = 0; bin < (size_t)y->dims[0]; bin++)
            nt_view_set_number(y, bin * n_bands + band, triangle((double)bin, left, peak, right));
    }
    return NT_OK;
}

const nt_op nt_op_mel_weight_matrix = {
    .name = "MelWeightMatrix",
    .inputs = { 5, 5 },
    .outputs = { 1, 1 },
    .shape_operands = NT_OPERAND(N_BANDS) | NT_OPERAND(SPECTRUM_LENGTH),
    .dtypes = NT_INDICES,
    .operand_dtypes = { [LOWEST_HERTZ] = NT_FLOATS, [HIGHEST_HERTZ] = NT_FLOATS },
    .attrs = NT_RULES(NT_RULE_INT("output_datatype", NT_FLOAT32, NT_USE_DEFAULT)),
    .infer = infer_mel_weight_matrix,
    .reference = run_mel_weight_matrix,
};
