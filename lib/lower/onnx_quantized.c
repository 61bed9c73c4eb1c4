/* ONNX's quantized operators. Each opset has only added to them. */
#include "lower/onnx.h"

static const nt_lowering lowerings[] = {
    { "ConvInteger", nt_onnx_lower, NULL },           { "DequantizeLinear", nt_onnx_lower, NULL },
    { "DynamicQuantizeLinear", nt_onnx_lower, NULL }, { "MatMulInteger", nt_onnx_lower, NULL },
    { "QLinearConv", nt_onnx_lower, NULL },           { "QLinearMatMul", nt_onnx_lower, NULL },
    { "QuantizeLinear", nt_onnx_lower, NULL },
};

const nt_lowering_table nt_onnx_quantized_lowerings = { lowerings, NT_COUNT_OF(lowerings) };
