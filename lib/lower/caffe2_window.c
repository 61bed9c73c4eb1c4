#include "lower/caffe2_window.h"

/* The values of `legacy_pad`. */
enum {
    PAD_EXPLICIT = 0,
    PAD_VALID = 1,
    PAD_SAME = 2,
    PAD_CAFFE_POOLING = 3
};

/* One parameter's arguments, by precedence: a number for both axes of an image, one for each of its sides,
 * and a list for any rank. */
typedef struct spellings {
    const char *shared;
    const char *sides[4];
    const char *list;
    size_t per_axis;
    int64_t least; /* also the default */
} spellings;

static const spellings KERNEL = { "kernel", { "kernel_h", "kernel_w" }, "kernels", 1, 1 };
static const spellings STRIDE = { "stride", { "stride_h", "stride_w" }, "strides", 1, 1 };
static const spellings DILATION = { "dilation", { "dilation_h", "dilation_w" }, "dilations", 1, 1 };
static const spellings ADJUSTMENT = { "adj", { "adj_h", "adj_w" }, "adjs", 1, 0 };
static const spellings PAD = { "pad", { "pad_t", "pad_l", "pad_b", "pad_r" }, "pads", 2, 0 };

/* Marks them all as read, and returns whether every side is given. Caffe2 ignores an incomplete set. */
static bool mark_spellings(nt_lower *l, const spellings *names)
{
    bool has_all_sides = true;
    for (size_t i = 0; i < 2 * names->per_axis; i++)
        has_all_sides &= nt_lower_attr(l, names->sides[i]) != NULL;
    nt_lower_attr(l, names->shared);
    nt_lower_attr(l, names->list);
    return has_all_sides;
}

/* Returns whether the op gives the parameter. */
static bool read_parameter(nt_lower *l, const spellings *names, size_t rank, int64_t *values)
{
    bool has_sides = mark_spellings(l, names);
    bool has_shared = nt_lower_attr(l, names->shared) != NULL;
    size_t needed = rank * names->per_axis;
    size_t count = 0;
    int64_t sides[4] = { 0 };
    const int64_t *given = sides;
    const char *name = names->list;
    if (has_shared || has_sides) {
        name = has_shared ? names->shared : names->sides[0];
        for (; count < 2 * names->per_axis; count++)
            sides[count] = nt_lower_int(l, has_shared ? names->shared : names->sides[count], 0);
    } else {
        given = nt_lower_ints(l, names->list, &count);
    }

    if (count > 0 && count != needed)
        nt_lower_fail(l, NT_ERR_SHAPE, "'%s' gives %zu numbers, but the input's %zu spatial axes need %zu",
                      name, count, rank, needed);
    for (size_t i = 0; i < needed; i++) {
        values[i] = count == needed ? given[i] : names->least;
        if (values[i] < names->least || values[i] > INT32_MAX)
            nt_lower_fail(l, NT_ERR_GRAPH, "'%s' is out of range: %lld", name, (long long)values[i]);
    }
    return count > 0;
}

static void take_kernel_from_weights(nt_lower *l, nt_caffe2_window *window, nt_ir_value *weights)
{
    for (size_t i = 0; i < window->rank; i++) {
        nt_dim size = nt_span_size(l, nt_span_axis(weights, 2 + (int)i));
        if (!nt_dim_is_constant(size))
            nt_lower_fail(l, NT_ERR_GRAPH, "lacks the argument 'kernel'");
        window->kernel[i] = size.value;
    }
}

/* Where the stride outruns the kernel, Caffe2's padding is negative, and shifts the windows. */
static void pad_to_same(nt_lower *l, nt_caffe2_window *window, size_t axis, nt_dim size)
{
    int64_t stride = window->strides[axis];
    int64_t last_step = nt_dim_is_constant(size) ? (size.value - 1) % stride + 1 : stride;
    if (window->dilations[axis] != 1)
        nt_lower_fail(l, NT_ERR_GRAPH, "legacy_pad=2 (SAME) can't be used with a dilation");
    if (last_step - window->kernel[axis] >= 2) {
        if (!nt_dim_is_constant(size))
            nt_lower_needs_sizes(l, "the image that legacy_pad=2 crops");
        window->crops[axis] = (last_step - window->kernel[axis]) / 2;
    }
    window->keeps_size = true;
}

/* Caffe rounds the number of windows up, but drops one that would start in the padding. More padding at the
 * tail has the same effect whatever the input's size. */
static void pad_as_caffe(nt_lower *l, nt_caffe2_window *window, size_t axis, nt_dim size, bool is_pooling)
{
    int64_t kernel = window->kernel[axis];
    int64_t stride = window->strides[axis];
    int64_t head = window->pads[axis];
    int64_t *tail = &window->pads[window->rank + axis];
    if (window->dilations[axis] != 1)
        nt_lower_fail(l, NT_ERR_UNSUPPORTED, "legacy_pad=3 is not supported with a dilation");
    *tail = head + stride - 1;
    /* Without padding it keeps even a window that lies wholly outside the input. */
    if (*tail < kernel || (head == 0 && !is_pooling))
        return;
    *tail = head < kernel ? kernel - 1 : head;
    if (head == 0 && !nt_dim_is_constant(size))
        nt_lower_needs_sizes(l, "the image that legacy_pad=3 may overshoot");
    else if (head == 0 && (size.value - 1) % stride >= kernel)
        nt_lower_fail(l, NT_ERR_UNSUPPORTED, "legacy_pad=3 is not supported where it makes an empty window");
}

static int64_t read_legacy_pad(nt_lower *l, bool has_pads)
{
    int64_t mode = nt_lower_int(l, "legacy_pad", PAD_EXPLICIT);
    if (mode < PAD_EXPLICIT || mode > PAD_CAFFE_POOLING)
        nt_lower_fail(l, NT_ERR_GRAPH, "'legacy_pad' is %lld, not 0 to 3", (long long)mode);
    if (has_pads && (mode == PAD_VALID || mode == PAD_SAME))
        nt_lower_fail(l, NT_ERR_GRAPH, "legacy_pad=%lld can't be used with 'pad' or 'pads'", (long long)mode);
    return mode;
}

static void apply_legacy_pad(nt_lower *l, nt_caffe2_window *window, nt_ir_value *x, bool has_pads,
                             bool is_pooling)
{
    int64_t mode = read_legacy_pad(l, has_pads);
    for (size_t axis = 0; axis < window->rank && l->status == NT_OK; axis++) {
        nt_dim size = x->type.dims[2 + axis];
        if (mode == PAD_SAME)
            pad_to_same(l, window, axis, size);
        else if (mode == PAD_CAFFE_POOLING)
            pad_as_caffe(l, window, axis, size, is_pooling);
    }
}

static void check_pooling(nt_lower *l, const nt_caffe2_window *window, bool has_kernel)
{
    if (!has_kernel)
        nt_lower_fail(l, NT_ERR_GRAPH, "lacks the argument 'kernel'");
    for (size_t i = 0; i < window->rank; i++) {
        if (window->dilations[i] != 1)
            nt_lower_fail(l, NT_ERR_GRAPH, "pooling takes no 'dilation'");
        if (window->pads[i] >= window->kernel[i] || window->pads[window->rank + i] >= window->kernel[i])
            nt_lower_fail(l, NT_ERR_GRAPH, "'pad' must be smaller than the kernel");
    }
}

/* Under global_pooling a convolution has one window, which is all of the image. */
static void check_global_convolution(nt_lower *l, const nt_caffe2_window *window, nt_ir_value *x)
{
    for (size_t i = 0; i < window->rank; i++) {
        nt_dim size = x->type.dims[2 + i];
        if (window->pads[i] || window->pads[window->rank + i] || window->dilations[i] != 1 ||
            window->keeps_size)
            nt_lower_fail(l, NT_ERR_GRAPH, "global_pooling=1 can't be used with padding or a dilation");
        if (!nt_dim_is_constant(size))
            nt_lower_needs_sizes(l, "the image under global_pooling=1");
        else if (size.value != window->kernel[i])
            nt_lower_fail(l, NT_ERR_SHAPE, "global_pooling=1 needs a kernel of the image's size");
    }
}

nt_caffe2_window nt_caffe2_read_window(nt_lower *l, nt_ir_value *x, nt_ir_value *weights)
{
    nt_caffe2_window window = { 0 };
    if (x->type.rank < 3) {
        nt_lower_fail(l, NT_ERR_SHAPE, "the input has rank %d, and needs at least 3", x->type.rank);
        return window;
    }
    window.rank = (size_t)x->type.rank - 2;
    bool has_kernel = read_parameter(l, &KERNEL, window.rank, window.kernel);
    bool has_pads = read_parameter(l, &PAD, window.rank, window.pads);
    read_parameter(l, &STRIDE, window.rank, window.strides);
    read_parameter(l, &DILATION, window.rank, window.dilations);
    if (!weights)
        check_pooling(l, &window, has_kernel);
    else if (!has_kernel)
        take_kernel_from_weights(l, &window, weights);
    apply_legacy_pad(l, &window, x, has_pads, !weights);
    if (weights && nt_lower_int(l, "global_pooling", 0))
        check_global_convolution(l, &window, x);
    return window;
}

/* legacy_pad=1 and 2 both mean no pads here, and Caffe2 has no dilation for it. */
nt_caffe2_window nt_caffe2_read_transposed_window(nt_lower *l, nt_ir_value *x, nt_ir_value *weights,
                                                  int64_t *adjustments)
{
    nt_caffe2_window window = { .rank = 2, .dilations = { 1, 1 } };
    if (x->type.rank != 4)
        nt_lower_fail(l, NT_ERR_SHAPE, "the input has rank %d, and needs 4", x->type.rank);
    if (!read_parameter(l, &KERNEL, window.rank, window.kernel))
        take_kernel_from_weights(l, &window, weights);
    if (read_legacy_pad(l, read_parameter(l, &PAD, window.rank, window.pads)) == PAD_CAFFE_POOLING)
        nt_lower_fail(l, NT_ERR_GRAPH, "legacy_pad=3 can't be used with a transposed convolution");
    read_parameter(l, &STRIDE, window.rank, window.strides);
    read_parameter(l, &ADJUSTMENT, window.rank, adjustments);
    if (adjustments[0] >= window.strides[0] || adjustments[1] >= window.strides[1])
        nt_lower_fail(l, NT_ERR_UNSUPPORTED, "'adj' is supported only where it is smaller than the stride");
    return window;
}

/* Caffe2 parses a whole window for it, and then sets the kernel to 1. */
void nt_caffe2_read_image_pads(nt_lower *l, int64_t sides[4])
{
    int64_t steps[4];
    mark_spellings(l, &KERNEL);
    read_parameter(l, &PAD, 2, sides);
    read_parameter(l, &STRIDE, 2, steps);
    read_parameter(l, &DILATION, 2, steps + 2);
    bool is_plain = nt_lower_int(l, "legacy_pad", PAD_EXPLICIT) == PAD_EXPLICIT;
    for (size_t i = 0; i < NT_COUNT_OF(steps); i++)
        is_plain &= steps[i] == 1;
    if (!is_plain)
        nt_lower_fail(l, NT_ERR_GRAPH, "takes no 'stride', 'dilation' or 'legacy_pad'");
}

nt_ir_value *nt_caffe2_emit_cropped(nt_lower *l, const nt_caffe2_window *window, nt_ir_value *x)
{
    for (size_t i = 0; i < window->rank; i++) {
        if (window->crops[i] == 0)
            continue;
        nt_ir_value *start = nt_lower_int64s(l, &window->crops[i], 1);
        nt_ir_value *end = nt_lower_int64s(l, (int64_t[]){ INT64_MAX }, 1);
        nt_ir_value *axis = nt_lower_int64s(l, (int64_t[]){ 2 + (int64_t)i }, 1);
        x = nt_emit(l, (nt_emit_spec){ .op = "Slice", NT_INPUTS(x, start, end, axis) });
    }
    return x;
}

void nt_caffe2_skip_window(nt_lower *l)
{
    mark_spellings(l, &KERNEL);
    mark_spellings(l, &STRIDE);
    mark_spellings(l, &DILATION);
    mark_spellings(l, &PAD);
    nt_lower_attr(l, "legacy_pad");
}

void nt_caffe2_window_attrs(const nt_caffe2_window *window, nt_attr attrs[NT_WINDOW_ATTRS])
{
    attrs[0] = nt_attr_ints("kernel_shape", window->kernel, window->rank);
    attrs[1] = nt_attr_ints("strides", window->strides, window->rank);
    attrs[2] = nt_attr_ints("dilations", window->dilations, window->rank);
    attrs[3] = window->keeps_size ? nt_attr_string("auto_pad", "SAME_UPPER")
                                  : nt_attr_ints("pads", window->pads, 2 * window->rank);
}
