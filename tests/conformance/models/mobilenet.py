"""MobileNetV2 from its paper's table, with random weights and a free batch size."""

from __future__ import annotations

import math

import numpy as np
import onnx
from onnx import helper, numpy_helper

from harness import Array

CLASSES = 1000

# Each stage's expansion, channels, blocks and first stride.
STAGES = (
    (1, 16, 1, 1),
    (6, 24, 2, 2),
    (6, 32, 3, 2),
    (6, 64, 4, 2),
    (6, 96, 3, 1),
    (6, 160, 3, 2),
    (6, 320, 1, 1),
)


class _Builder:
    def __init__(self) -> None:
        self.rng = np.random.default_rng(0)
        self.nodes: list[onnx.NodeProto] = []
        self.weights: list[onnx.TensorProto] = []
        self.limits = [self.weight(np.array(limit)) for limit in (0, 6)]

    def weight(self, value: Array) -> str:
        self.weights.append(numpy_helper.from_array(value.astype(np.float32), f"w{len(self.weights)}"))
        return self.weights[-1].name

    def linear(self, *shape: int, gain: float = 1) -> list[str]:
        matrix = self.rng.normal(0, math.sqrt(gain / math.prod(shape[1:])), shape)
        return [self.weight(matrix), self.weight(self.rng.uniform(-0.1, 0.1, shape[0]))]

    def op(self, kind: str, *inputs: str, **attributes: int | list[int]) -> str:
        node = helper.make_node(kind, inputs, [f"v{len(self.nodes)}"])
        node.attribute.extend(helper.make_attribute(*item) for item in attributes.items())
        self.nodes.append(node)
        return str(node.output[0])

    def activated(
        self, x: str, filters: int, depth: int, kernel: int = 1, stride: int = 1, group: int = 1
    ) -> str:
        weights = self.linear(filters, depth, kernel, kernel, gain=2)
        conv = self.op("Conv", x, *weights, strides=[stride] * 2, pads=[kernel // 2] * 4, group=group)
        return self.op("Clip", conv, *self.limits)


def build() -> onnx.ModelProto:
    net = _Builder()
    channels = 32
    x = net.activated("image", channels, 3, kernel=3, stride=2)
    for expansion, outputs, blocks, first_stride in STAGES:
        for stride in [first_stride] + [1] * (blocks - 1):
            wide = channels * expansion
            branch = net.activated(x, wide, channels) if expansion > 1 else x
            branch = net.activated(branch, wide, 1, kernel=3, stride=stride, group=wide)
            branch = net.op("Conv", branch, *net.linear(outputs, wide, 1, 1))
            x = net.op("Add", x, branch) if stride == 1 and channels == outputs else branch
            channels = outputs
    pooled = net.op("Flatten", net.op("GlobalAveragePool", net.activated(x, 1280, channels)))
    logits = net.op("Gemm", pooled, *net.linear(CLASSES, 1280), transB=1)

    image = helper.make_tensor_value_info("image", onnx.TensorProto.FLOAT, ["batch", 3, 224, 224])
    result = helper.make_tensor_value_info(logits, onnx.TensorProto.FLOAT, ["batch", CLASSES])
    graph = helper.make_graph(net.nodes, "mobilenetv2", [image], [result], net.weights)
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)


def draw_inputs(batch: int) -> dict[str, Array]:
    return {"image": np.random.default_rng(batch).standard_normal((batch, 3, 224, 224), np.float32)}
