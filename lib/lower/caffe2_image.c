/* Caffe2's ops on images. Core operators have the channels first, so NHWC is transposed around them. */
#include "lower/caffe2_window.h"

static nt_ir_value *emit_channels_first(nt_lower *l, nt_ir_value *x)
{
    if (x->type.rank < 2)
        nt_lower_fail(l, NT_ERR_SHAPE, "an input has rank %d, and so no channels", x->type.rank);
    return nt_emit_move_axis(l, x, x->type.rank - 1, 1);
}

static nt_ir_value *emit_channels_last(nt_lower *l, nt_ir_value *x)
{
    if (x->type.rank < 2)
        nt_lower_fail(l, NT_ERR_SHAPE, "the input has rank %d, and so no channels", x->type.rank);
    return nt_emit_move_axis(l, x, 1, x->type.rank - 1);
}

nt_ir_value *nt_caffe2_image_input(nt_lower *l, size_t index)
{
    nt_ir_value *x = nt_lower_input(l, index);
    return nt_emit_move_axis(l, x, nt_caffe2_channels(l, x).first, 1);
}

void nt_caffe2_image_output(nt_lower *l, size_t index, nt_ir_value *y)
{
    nt_lower_output(l, index, nt_caffe2_is_channels_last(l) ? emit_channels_last(l, y) : y);
}

static void lower_nchw_to_nhwc(nt_lower *l)
{
    nt_lower_expect_inputs(l, 1, 1);
    nt_lower_output(l, 0, emit_channels_last(l, nt_lower_input(l, 0)));
}

static void lower_nhwc_to_nchw(nt_lower *l)
{
    nt_lower_expect_inputs(l, 1, 1);
    nt_lower_output(l, 0, emit_channels_first(l, nt_lower_input(l, 0)));
}

static void lower_conv(nt_lower *l)
{
    nt_lower_expect_inputs(l, 2, 3);
    nt_ir_value *x = nt_caffe2_image_input(l, 0);
    nt_ir_value *weights = nt_caffe2_image_input(l, 1);
    nt_ir_value *bias = nt_lower_optional(l, 2);
    nt_caffe2_window window = nt_caffe2_read_window(l, x, weights);
    x = nt_caffe2_emit_cropped(l, &window, x);

    nt_attr attrs[NT_WINDOW_ATTRS + 1];
    nt_caffe2_window_attrs(&window, attrs);
    attrs[NT_WINDOW_ATTRS] = nt_attr_int("group", nt_lower_int(l, "group", 1));
    nt_emit_spec conv = {
        .op = "Conv", NT_INPUTS(x, weights, bias), .attrs = attrs, .n_attrs = NT_COUNT_OF(attrs)
    };
    nt_caffe2_image_output(l, 0, nt_emit(l, conv));
}

static void lower_conv_transpose(nt_lower *l)
{
    nt_lower_expect_inputs(l, 2, 3);
    nt_ir_value *x = nt_caffe2_image_input(l, 0);
    nt_ir_value *weights = nt_caffe2_image_input(l, 1);
    nt_ir_value *bias = nt_lower_optional(l, 2);
    int64_t adjustments[NT_MAX_RANK] = { 0 };
    nt_caffe2_window window = nt_caffe2_read_transposed_window(l, x, weights, adjustments);

    nt_attr attrs[NT_WINDOW_ATTRS + 2];
    nt_caffe2_window_attrs(&window, attrs);
    attrs[NT_WINDOW_ATTRS] = nt_attr_int("group", nt_lower_int(l, "group", 1));
    attrs[NT_WINDOW_ATTRS + 1] = nt_attr_ints("output_padding", adjustments, window.rank);
    nt_emit_spec conv = {
        .op = "ConvTranspose", NT_INPUTS(x, weights, bias), .attrs = attrs, .n_attrs = NT_COUNT_OF(attrs)
    };
    nt_caffe2_image_output(l, 0, nt_emit(l, conv));
}

/* `extra` is NULL, or one more attribute for the windowed operator. */
static void lower_pool(nt_lower *l, const char *windowed, const char *global, const nt_attr *extra)
{
    nt_lower_expect_inputs(l, 1, 1);
    nt_lower_attr(l, "group"); /* parsed with the window, but each channel is pooled alone */
    nt_ir_value *x = nt_caffe2_image_input(l, 0);
    if (nt_lower_int(l, "global_pooling", 0)) {
        nt_caffe2_skip_window(l);
        nt_caffe2_image_output(l, 0, nt_emit_unary(l, global, x));
        return;
    }
    nt_caffe2_window window = nt_caffe2_read_window(l, x, NULL);
    x = nt_caffe2_emit_cropped(l, &window, x);
    nt_attr attrs[NT_WINDOW_ATTRS + 1];
    nt_caffe2_window_attrs(&window, attrs);
    nt_emit_spec pool = { .op = windowed, NT_INPUTS(x), .attrs = attrs, .n_attrs = NT_WINDOW_ATTRS };
    if (extra)
        attrs[pool.n_attrs++] = *extra;
    nt_caffe2_image_output(l, 0, nt_emit(l, pool));
}

static void lower_max_pool(nt_lower *l)
{
    lower_pool(l, "MaxPool", "GlobalMaxPool", NULL);
}

static void lower_average_pool(nt_lower *l)
{
    nt_attr counts_pad = nt_attr_int("count_include_pad", nt_lower_int(l, "count_include_pad", 0) != 0);
    lower_pool(l, "AveragePool", "GlobalAveragePool", &counts_pad);
}

static void lower_spatial_bn(nt_lower *l)
{
    nt_caffe2_require_inference(l);
    nt_lower_expect_inputs(l, 5, 5);
    nt_lower_attr(l, "momentum");
    nt_lower_attr(l, "num_batches");
    nt_ir_value *inputs[5] = { nt_caffe2_image_input(l, 0) };
    /* Caffe2 counts a parameter's elements, and ignores its shape. */
    for (size_t i = 1; i < NT_COUNT_OF(inputs); i++)
        inputs[i] = nt_emit_vector(l, nt_lower_input(l, i));
    nt_attr epsilon = nt_attr_float("epsilon", nt_lower_float(l, "epsilon", 1e-5F));
    nt_emit_spec norm = {
        .op = "BatchNormalization", .inputs = inputs, .n_inputs = NT_COUNT_OF(inputs), NT_ATTRS(epsilon)
    };
    nt_caffe2_image_output(l, 0, nt_emit(l, norm));
}

/* The mean of the squares of `size` channels around each: a pooling, with the channels as a spatial axis. */
static nt_ir_value *emit_local_mean_square(nt_lower *l, nt_ir_value *x, int64_t size)
{
    int64_t kernel[] = { size, 1, 1 };
    int64_t pads[] = { size / 2, 0, 0, size / 2, 0, 0 };
    nt_ir_value *squares = nt_emit_on_axis(l, "Unsqueeze", nt_emit_binary(l, "Mul", x, x), 1);
    nt_emit_spec pool = {
        .op = "AveragePool",
        NT_INPUTS(squares),
        NT_ATTRS(nt_attr_ints("kernel_shape", kernel, NT_COUNT_OF(kernel)),
                 nt_attr_ints("pads", pads, NT_COUNT_OF(pads)), nt_attr_int("count_include_pad", 1)),
    };
    return nt_emit_on_axis(l, "Squeeze", nt_emit(l, pool), 1);
}

/* The second output is the divisor, before it is raised to the power beta. */
static void lower_lrn(nt_lower *l)
{
    nt_lower_expect_inputs(l, 1, 1);
    nt_ir_value *x = nt_caffe2_image_input(l, 0);
    int64_t size = nt_lower_int(l, "size", 0);
    float alpha = nt_lower_float(l, "alpha", 0);
    float beta = nt_lower_float(l, "beta", 0);
    float bias = nt_lower_float(l, "bias", 1);
    if (size % 2 != 1)
        nt_lower_fail(l, NT_ERR_GRAPH, "'size' is %lld, and must be odd and positive", (long long)size);
    nt_emit_spec lrn = {
        .op = "LRN",
        NT_INPUTS(x),
        NT_ATTRS(nt_attr_int("size", size), nt_attr_float("alpha", alpha), nt_attr_float("beta", beta),
                 nt_attr_float("bias", bias)),
    };
    nt_caffe2_image_output(l, 0, nt_emit(l, lrn));
    if (nt_lower_wants(l, 1)) {
        nt_ir_value *scaled = nt_emit_with_scalar(l, "Mul", emit_local_mean_square(l, x, size), alpha);
        nt_caffe2_image_output(l, 1, nt_emit_with_scalar(l, "Add", scaled, bias));
    }
}

static const nt_lowering lowerings[] = {
    { "AveragePool", lower_average_pool, NULL },
    { "Conv", lower_conv, NULL },
    { "ConvTranspose", lower_conv_transpose, NULL },
    { "LRN", lower_lrn, NULL },
    { "MaxPool", lower_max_pool, NULL },
    { "NCHW2NHWC", lower_nchw_to_nhwc, NULL },
    { "NHWC2NCHW", lower_nhwc_to_nchw, NULL },
    { "SpatialBN", lower_spatial_bn, NULL },
};

const nt_lowering_table nt_caffe2_image_lowerings = { lowerings, NT_COUNT_OF(lowerings) };
