/* Caffe2's ops that only move an image's elements. They work in either storage order as it is. */
#include <math.h>

#include "lower/caffe2_window.h"

static void lower_channel_shuffle(nt_lower *l)
{
    nt_caffe2_skip_window(l); /* it was once parsed as a pooling, and ShuffleNet gives it a kernel */
    nt_ir_value *x = nt_caffe2_only_input(l);
    nt_axis_span channels = nt_caffe2_channels(l, x);
    int64_t count = nt_caffe2_groups(l, channels, 1);
    int64_t split[] = { count, nt_span_size(l, channels).value / count };
    nt_ir_value *sizes[] = {
        nt_emit_size(l, (nt_axis_span){ x, 0, channels.first }),
        nt_lower_int64s(l, split, NT_COUNT_OF(split)),
        nt_emit_size(l, nt_span_from(x, channels.end)),
    };
    nt_ir_value *groups = nt_emit_reshape(l, x, nt_emit_concat(l, sizes, NT_COUNT_OF(sizes), 0));
    nt_lower_output(l, 0, nt_emit_reshape_like(l, nt_emit_move_axis(l, groups, 1, 2), x));
}

/* The axis of the height, which that of the width follows. */
static int height_axis(nt_lower *l, const nt_ir_value *x)
{
    if (x->type.rank != 4)
        nt_lower_fail(l, NT_ERR_SHAPE, "the input has rank %d, and needs 4", x->type.rank);
    return nt_caffe2_is_channels_last(l) ? 1 : 2;
}

static void lower_pad_image(nt_lower *l)
{
    nt_ir_value *x = nt_caffe2_only_input(l);
    int height = height_axis(l, x);
    int64_t sides[4];
    nt_caffe2_read_image_pads(l, sides);
    int64_t amounts[8] = { 0 };
    for (int i = 0; i < 2; i++) {
        amounts[height + i] = sides[i];
        amounts[4 + height + i] = sides[2 + i];
    }
    const char *mode = nt_lower_string(l, "mode", "constant");
    if (strcmp(mode, "wrap") == 0)
        nt_lower_fail(l, NT_ERR_GRAPH, "'mode' is 'wrap', not constant, reflect or edge");
    nt_ir_value *pads = nt_lower_int64s(l, amounts, NT_COUNT_OF(amounts));
    nt_ir_value *value = nt_lower_scalar(l, x->type.dtype, nt_lower_float(l, "value", 0));
    nt_emit_spec pad = { .op = "Pad", NT_INPUTS(x, pads, value), NT_ATTRS(nt_attr_string("mode", mode)) };
    nt_lower_output(l, 0, nt_emit(l, pad));
}

/* Caffe2 works out the new size and each source in float32, and truncates. A whole scale is applied to the
 * size as an integer, so that a symbolic size stays an expression. */
static nt_ir_value *emit_resized(nt_lower *l, nt_ir_value *x, int axis, float scale)
{
    if (!(scale > 0 && scale < (float)INT32_MAX))
        nt_lower_fail(l, NT_ERR_GRAPH, "a scale of %g is out of range", (double)scale);
    if (scale == 1)
        return x;
    nt_ir_value *size = nt_emit_scalar_size(l, nt_span_axis(x, axis));
    nt_ir_value *factor = scale == floorf(scale) ? size : nt_emit_cast(l, size, NT_FLOAT32);
    nt_ir_value *new_size = nt_emit_cast(l, nt_emit_with_scalar(l, "Mul", factor, scale), NT_INT64);
    nt_ir_value *targets = nt_emit_cast(l, nt_emit_count_up(l, new_size), NT_FLOAT32);
    nt_ir_value *sources = nt_emit_cast(l, nt_emit_with_scalar(l, "Div", targets, scale), NT_INT64);
    sources = nt_emit_binary(l, "Min", sources, nt_emit_with_scalar(l, "Sub", size, 1));
    return nt_emit(
        l, (nt_emit_spec){ .op = "Gather", NT_INPUTS(x, sources), NT_ATTRS(nt_attr_int("axis", axis)) });
}

/* A second input holds the scales of the height and the width. */
static void lower_resize_nearest(nt_lower *l)
{
    nt_lower_expect_inputs(l, 1, 2);
    nt_ir_value *x = nt_lower_input(l, 0);
    int height = height_axis(l, x);
    float scales[] = { nt_lower_float(l, "height_scale", 1), nt_lower_float(l, "width_scale", 1) };
    nt_caffe2_read_floats(l, 1, scales, NT_COUNT_OF(scales));
    /* The width goes first, while there are still few rows to move an element at a time. */
    nt_lower_output(l, 0, emit_resized(l, emit_resized(l, x, height + 1, scales[1]), height, scales[0]));
}

static const nt_lowering lowerings[] = {
    { "ChannelShuffle", lower_channel_shuffle, NULL },
    { "PadImage", lower_pad_image, NULL },
    { "ResizeNearest", lower_resize_nearest, NULL },
};

const nt_lowering_table nt_caffe2_pixel_lowerings = { lowerings, NT_COUNT_OF(lowerings) };
