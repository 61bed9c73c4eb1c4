/* ONNX's ops that pick, place and rearrange elements by their positions. */
#include <math.h>

#include "lower/onnx.h"

static void lower_scatter(nt_lower *l)
{
    nt_lower_output(l, 0,
                    nt_emit(l, (nt_emit_spec){ .op = "ScatterElements",
                                               .inputs = l->inputs,
                                               .n_inputs = l->op->n_inputs,
                                               NT_ATTRS(nt_attr_int("axis", nt_lower_int(l, "axis", 0))) }));
}

/* Before opset 11 a negative index was out of range, and did not count from the end. */
static void lower_legacy_one_hot(nt_lower *l)
{
    nt_lower_expect_inputs(l, 3, 3);
    nt_ir_value *indices = nt_emit_cast(l, nt_lower_input(l, 0), NT_INT64);
    nt_ir_value *is_negative = nt_emit_with_scalar(l, "Less", indices, 0);
    indices = nt_emit_where(l, is_negative, nt_lower_scalar(l, NT_INT64, INFINITY), indices);
    nt_onnx_forward(l, (nt_ir_value *[]){ indices, nt_lower_input(l, 1), nt_lower_input(l, 2) }, 3);
}

static const nt_onnx_forms one_hot = { .since = 11, .older = lower_legacy_one_hot };
static const nt_onnx_forms scatter = { .current = lower_scatter };

static const nt_lowering lowerings[] = {
    { "Det", nt_onnx_lower, NULL },         { "GatherElements", nt_onnx_lower, NULL },
    { "NonZero", nt_onnx_lower, NULL },     { "OneHot", nt_onnx_lower, &one_hot },
    { "Scatter", nt_onnx_lower, &scatter }, { "ScatterElements", nt_onnx_lower, NULL },
    { "Trilu", nt_onnx_lower, NULL },
};

const nt_lowering_table nt_onnx_index_lowerings = { lowerings, NT_COUNT_OF(lowerings) };
