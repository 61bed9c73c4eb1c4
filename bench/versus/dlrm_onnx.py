"""The DLRM as an ONNX model. PyTorch would export each bag as a Loop, which is unfair to ONNX Runtime."""

from __future__ import annotations

from typing import Any

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

from harness import Array
from versus import dlrm


class Builder:
    def __init__(self) -> None:
        self.nodes: list[onnx.NodeProto] = []
        self.weights: list[onnx.TensorProto] = []

    def weight(self, value: Array) -> str:
        self.weights.append(numpy_helper.from_array(value, f"weight_{len(self.weights)}"))
        return self.weights[-1].name

    def op(self, op_type: str, *operands: str | Array, **attributes: Any) -> str:
        names = [operand if isinstance(operand, str) else self.weight(operand) for operand in operands]
        result = f"{op_type}_{len(self.nodes)}"
        self.nodes.append(helper.make_node(op_type, names, [result], **attributes))
        return result

    def perceptron(self, value: str, widths: tuple[int, ...]) -> str:
        for matrix, bias in dlrm.layers(widths):
            value = self.op(
                "Relu" if len(bias) > 1 else "Sigmoid", self.op("Gemm", value, matrix, bias, transB=1)
            )
        return value

    def sum_rows(self, table: Array, ids: str) -> str:
        """The result is [batch, 1, width]."""
        return self.op("ReduceSum", self.op("Gather", table, ids), np.array([1]))

    def sum_8_bit_rows(self, table: Array, ids: str) -> str:
        """One product both scales the rows and sums them."""
        codes, scales, biases = dlrm.quantize_rows(table)
        rows = self.op("Cast", self.op("Gather", codes, ids), to=TensorProto.FLOAT)
        factors = self.op("Unsqueeze", self.op("Gather", scales.ravel(), ids), np.array([1]))
        return self.op("Add", self.op("MatMul", factors, rows), self.sum_rows(biases, ids))


def build(has_8_bit_tables: bool, sizes: dlrm.Sizes = dlrm.SMALL) -> onnx.ModelProto:
    b = Builder()
    pool = b.sum_8_bit_rows if has_8_bit_tables else b.sum_rows
    bottom = b.perceptron("dense", sizes.bottom)
    pooled = [pool(sizes.table(index), f"ids_{index}") for index in range(sizes.tables)]
    stacked = b.op("Concat", b.op("Unsqueeze", bottom, np.array([1])), *pooled, axis=1)
    dots = b.op("Flatten", b.op("MatMul", stacked, b.op("Transpose", stacked, perm=[0, 2, 1])))
    joined = b.op("Concat", bottom, b.op("Gather", dots, sizes.pairs, axis=1), axis=1)
    output = helper.make_tensor_value_info(b.perceptron(joined, sizes.top), TensorProto.FLOAT, ["batch", 1])
    inputs = [
        helper.make_tensor_value_info(
            name, helper.np_dtype_to_tensor_dtype(value.dtype), ["batch", value.shape[1]]
        )
        for name, value in sizes.onnx_inputs(1).items()
    ]
    graph = helper.make_graph(b.nodes, "dlrm", inputs, [output], b.weights)
    return helper.make_model(graph, ir_version=9, opset_imports=[helper.make_opsetid("", 17)])
