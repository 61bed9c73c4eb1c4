/* ONNX's rarer elementwise ops, most of them short formulas. */
#include "lower/onnx.h"

static const nt_lowering lowerings[] = {
    { "Acosh", nt_onnx_lower, NULL }, { "Asinh", nt_onnx_lower, NULL }, { "Atanh", nt_onnx_lower, NULL },
    { "IsInf", nt_onnx_lower, NULL }, { "Round", nt_onnx_lower, NULL },
};

const nt_lowering_table nt_onnx_elementwise_lowerings = { lowerings, NT_COUNT_OF(lowerings) };
