/* ONNX's ops that resample an image, or work on regions of it. */
#include "lower/layers.h"
#include "lower/onnx.h"

/* Resize and Upsample */

/* The op's attribute, if it is that very string. It is not marked as read. */
static bool attr_says(const nt_lower *l, const char *name, const char *text)
{
    const nt_attr *attr = nt_attr_find(l->op->attrs, l->op->n_attrs, name);
    return attr && attr->kind == NT_ATTR_STRING && strcmp(attr->s, text) == 0;
}

/* Opsets 11 and 12 had this mode, for use with `floor`. */
static void lower_tf_nearest(nt_lower *l, nt_ir_value *const inputs[4])
{
    static const char *const unused[] = { "coordinate_transformation_mode", "nearest_mode", "cubic_coeff_a",
                                          "exclude_outside", "extrapolation_value" };
    for (size_t i = 0; i < NT_COUNT_OF(unused); i++)
        nt_lower_attr(l, unused[i]);
    if (strcmp(nt_lower_string(l, "mode", "nearest"), "nearest") != 0 ||
        !attr_says(l, "nearest_mode", "floor"))
        nt_lower_fail(l, NT_ERR_UNSUPPORTED, "tf_half_pixel_for_nn is supported only with nearest and floor");
    nt_attr rounding = nt_attr_string("nearest_mode", "round_prefer_ceil");
    nt_emit_spec resize = { .op = "Resize", .inputs = inputs, .n_inputs = 4, NT_ATTRS(rounding) };
    nt_lower_output(l, 0, nt_emit(l, resize));
}

/* Backends are spared the empty lists that stand for omitted ones, and a `roi` that has no effect. */
static void lower_resize(nt_lower *l)
{
    nt_lower_expect_inputs(l, 1, 4);
    nt_ir_value *inputs[4] = { nt_lower_input(l, 0) };
    bool crops = attr_says(l, "coordinate_transformation_mode", "tf_crop_and_resize");
    for (size_t i = crops ? 1 : 2; i < NT_COUNT_OF(inputs); i++) {
        nt_ir_value *list = nt_lower_optional(l, i);
        if (list && !nt_dim_is(nt_span_size(l, nt_span_from(list, 0)), 0))
            inputs[i] = list;
    }
    if (attr_says(l, "coordinate_transformation_mode", "tf_half_pixel_for_nn"))
        lower_tf_nearest(l, inputs);
    else
        nt_onnx_forward(l, inputs, NT_COUNT_OF(inputs));
}

static nt_ir_value *emit_asymmetric(nt_lower *l, nt_ir_value *x, nt_ir_value *scales, const char *rounding)
{
    const char *mode = nt_lower_string(l, "mode", "nearest");
    return nt_emit(
        l, (nt_emit_spec){ .op = "Resize",
                           NT_INPUTS(x, NULL, scales),
                           NT_ATTRS(nt_attr_string("mode", strcmp(mode, "bilinear") == 0 ? "linear" : mode),
                                    nt_attr_string("coordinate_transformation_mode", "asymmetric"),
                                    nt_attr_string("nearest_mode", rounding)) });
}

static bool may_shrink(nt_lower *l, nt_ir_value *scales)
{
    const nt_view *view = NULL;
    if (l->status != NT_OK || !scales->is_constant || !nt_lower_check(l, nt_ir_value_pin(scales, &view)))
        return true;
    bool shrinks = false;
    for (size_t i = 0; i < view->count; i++)
        shrinks |= nt_number_load(view->dtype, view->data, i) < 1;
    nt_ir_value_unpin(scales);
    return shrinks;
}

/* In opset 10, `nearest` rounds up on an axis that shrinks, and down on one that grows. */
static void lower_legacy_resize(nt_lower *l)
{
    nt_lower_expect_inputs(l, 2, 2);
    nt_ir_value *x = nt_lower_input(l, 0);
    nt_ir_value *scales = nt_lower_input(l, 1);
    if (strcmp(nt_lower_string(l, "mode", "nearest"), "nearest") == 0 && may_shrink(l, scales)) {
        x = emit_asymmetric(l, x, nt_emit_with_scalar(l, "Min", scales, 1), "ceil");
        scales = nt_emit_with_scalar(l, "Max", scales, 1);
    }
    nt_lower_output(l, 0, emit_asymmetric(l, x, scales, "floor"));
}

/* The scales are attributes before opset 9, and only of the height and the width before 7. */
static void lower_legacy_upsample(nt_lower *l)
{
    nt_lower_expect_inputs(l, 1, 1);
    float of_image[] = { 1, 1, 1, 1 };
    size_t count = NT_COUNT_OF(of_image);
    const float *scales = of_image;
    if (l->opset < 7) {
        of_image[2] = nt_lower_float(l, "height_scale", 0);
        of_image[3] = nt_lower_float(l, "width_scale", 0);
    } else {
        scales = nt_lower_floats(l, "scales", &count);
    }
    nt_ir_value *list = nt_lower_constant(l, NT_FLOAT32, 1, &(int64_t){ (int64_t)count }, scales);
    nt_lower_output(l, 0, emit_asymmetric(l, nt_lower_input(l, 0), list, "floor"));
}

static void lower_upsample(nt_lower *l)
{
    nt_lower_expect_inputs(l, 2, 2);
    nt_lower_output(l, 0, emit_asymmetric(l, nt_lower_input(l, 0), nt_lower_input(l, 1), "floor"));
}

/* Older forms of the rest */

/* Lowers the op to the core operator of its name, with `attr` in place of any of that name. */
static void forward_with(nt_lower *l, nt_attr attr)
{
    nt_attr *attrs = nt_lower_alloc(l, l->op->n_attrs + 1, sizeof *attrs);
    if (!attrs)
        return;
    nt_emit_spec spec = {
        .op = l->op->type, .inputs = l->inputs, .n_inputs = l->op->n_inputs, .attrs = attrs
    };
    attrs[spec.n_attrs++] = attr;
    for (size_t i = 0; i < l->op->n_attrs; i++) {
        l->attr_was_read[i] = true;
        if (strcmp(l->op->attrs[i].name, attr.name) != 0)
            attrs[spec.n_attrs++] = l->op->attrs[i];
    }
    nt_lower_output(l, 0, nt_emit(l, spec));
}

/* Before opset 20 the modes are `bilinear` and `bicubic`. */
static void lower_legacy_grid_sample(nt_lower *l)
{
    const char *mode = nt_lower_string(l, "mode", "bilinear");
    forward_with(l, nt_attr_string("mode", strncmp(mode, "bi", 2) == 0 ? mode + 2 : mode));
}

static void lower_legacy_roi_align(nt_lower *l)
{
    const char *name = "coordinate_transformation_mode";
    forward_with(l, nt_attr_string(name, nt_lower_string(l, name, "output_half_pixel")));
}

static const nt_onnx_forms grid_sample = { .since = 20, .older = lower_legacy_grid_sample };
static const nt_onnx_forms roi_align = { .since = 16, .older = lower_legacy_roi_align };
static const nt_onnx_forms resize = { lower_resize, 11, lower_legacy_resize };
static const nt_onnx_forms upsample = { lower_upsample, 9, lower_legacy_upsample };

static const nt_lowering lowerings[] = {
    { "AffineGrid", nt_onnx_lower, NULL },         { "Col2Im", nt_onnx_lower, NULL },
    { "DeformConv", nt_onnx_lower, NULL },         { "GlobalLpPool", nt_onnx_lower, NULL },
    { "GridSample", nt_onnx_lower, &grid_sample }, { "LpPool", nt_onnx_lower, NULL },
    { "MaxRoiPool", nt_onnx_lower, NULL },         { "MaxUnpool", nt_onnx_lower, NULL },
    { "NonMaxSuppression", nt_onnx_lower, NULL },  { "Resize", nt_onnx_lower, &resize },
    { "RoiAlign", nt_onnx_lower, &roi_align },     { "Upsample", nt_onnx_lower, &upsample },
};

const nt_lowering_table nt_onnx_image_lowerings = { lowerings, NT_COUNT_OF(lowerings) };
