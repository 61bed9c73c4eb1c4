/* ONNX's reductions that are a sum between two elementwise functions. */
#include <float.h>

#include "lower/onnx.h"

typedef struct reduction {
    nt_ir_value *x;
    nt_ir_value *axes; /* NULL if there are none */
    nt_dtype dtype;    /* of the op's input and result */
    int64_t keeps_dims;
    int64_t is_noop_if_empty;
} reduction;

/* Squares and exponentials overflow a 16-bit float long before the result does. */
static nt_dtype working_dtype(nt_dtype dtype, bool needs_floats)
{
    if (nt_dtype_in(dtype, NT_FLOATS))
        return dtype == NT_FLOAT64 ? NT_FLOAT64 : NT_FLOAT32;
    return needs_floats ? NT_FLOAT64 : dtype;
}

static reduction read_reduction(nt_lower *l, bool needs_floats)
{
    bool has_operand = l->opset >= 18;
    nt_lower_expect_inputs(l, 1, has_operand ? 2 : 1);
    nt_onnx_expect_dtype(l, 0, NT_WIDE_NUMBERS);
    nt_ir_value *x = nt_lower_input(l, 0);
    reduction r = { .x = nt_emit_cast(l, x, working_dtype(x->type.dtype, needs_floats)),
                    .axes = nt_lower_optional(l, 1),
                    .dtype = x->type.dtype,
                    .keeps_dims = nt_lower_int(l, "keepdims", 1) };
    nt_axis_list axes = { 0 };
    if (has_operand)
        r.is_noop_if_empty = nt_lower_int(l, "noop_with_empty_axes", 0);
    else
        axes = nt_lower_axis_list(l, "axes");
    if (!r.axes || nt_lower_known_list(l, r.axes, &axes)) {
        nt_lower_normalize_axes(l, &axes, x->type.rank);
        r.axes = axes.count > 0 ? nt_lower_int64s(l, axes.items, axes.count) : NULL;
    }
    return r;
}

static nt_ir_value *emit_reduce(nt_lower *l, const reduction *r, const char *op, nt_ir_value *x)
{
    return nt_emit(l, (nt_emit_spec){ .op = op,
                                      NT_INPUTS(x, r->axes),
                                      NT_ATTRS(nt_attr_int("keepdims", r->keeps_dims),
                                               nt_attr_int("noop_with_empty_axes", r->is_noop_if_empty)) });
}

static void set_result(nt_lower *l, const reduction *r, nt_ir_value *y)
{
    nt_lower_output(l, 0, nt_emit_cast(l, y, r->dtype));
}

static nt_ir_value *emit_sum_of_squares(nt_lower *l, const reduction *r)
{
    return emit_reduce(l, r, "ReduceSum", nt_emit_binary(l, "Mul", r->x, r->x));
}

static void lower_l1(nt_lower *l)
{
    reduction r = read_reduction(l, false);
    set_result(l, &r, emit_reduce(l, &r, "ReduceSum", nt_emit_unary(l, "Abs", r.x)));
}

static void lower_l2(nt_lower *l)
{
    reduction r = read_reduction(l, true);
    set_result(l, &r, nt_emit_unary(l, "Sqrt", emit_sum_of_squares(l, &r)));
}

static void lower_sum_square(nt_lower *l)
{
    reduction r = read_reduction(l, false);
    set_result(l, &r, emit_sum_of_squares(l, &r));
}

static void lower_log_sum(nt_lower *l)
{
    reduction r = read_reduction(l, true);
    set_result(l, &r, nt_emit_unary(l, "Log", emit_reduce(l, &r, "ReduceSum", r.x)));
}

/* The largest element is taken out first, so that nothing overflows. It is kept finite, as taking an infinity
 * from itself would give NaN. */
static void lower_log_sum_exp(nt_lower *l)
{
    reduction r = read_reduction(l, true);
    reduction keeping = r;
    keeping.keeps_dims = 1;
    double most = r.x->type.dtype == NT_FLOAT64 ? DBL_MAX : FLT_MAX;
    nt_ir_value *peak = nt_emit_clip(l, emit_reduce(l, &keeping, "ReduceMax", r.x), -most, most);
    nt_ir_value *powers = nt_emit_unary(l, "Exp", nt_emit_binary(l, "Sub", r.x, peak));
    nt_ir_value *excess = nt_emit_unary(l, "Log", emit_reduce(l, &r, "ReduceSum", powers));
    if (!r.keeps_dims)
        peak = emit_reduce(l, &r, "ReduceMax", peak);
    set_result(l, &r, nt_emit_binary(l, "Add", excess, peak));
}

static const nt_onnx_forms l1 = { .current = lower_l1 };
static const nt_onnx_forms l2 = { .current = lower_l2 };
static const nt_onnx_forms log_sum = { .current = lower_log_sum };
static const nt_onnx_forms log_sum_exp = { .current = lower_log_sum_exp };
static const nt_onnx_forms sum_square = { .current = lower_sum_square };

static const nt_lowering lowerings[] = {
    { "ReduceL1", nt_onnx_lower, &l1 },
    { "ReduceL2", nt_onnx_lower, &l2 },
    { "ReduceLogSum", nt_onnx_lower, &log_sum },
    { "ReduceLogSumExp", nt_onnx_lower, &log_sum_exp },
    { "ReduceSumSquare", nt_onnx_lower, &sum_square },
};

const nt_lowering_table nt_onnx_reduce_lowerings = { lowerings, NT_COUNT_OF(lowerings) };
