"""Small random ONNX graphs, in which every value that an op may pick has the shape [batch, WIDTH]."""

from __future__ import annotations

import random
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

from harness import Array

WIDTH = 4
INPUTS = ("x", "y")
OPSETS = (11, 13, 17, 21)


class _Builder:
    def __init__(self, seed: int) -> None:
        self.choices = random.Random(seed)
        self.numbers = np.random.default_rng(seed)
        self.opset = self.choices.choice(OPSETS)
        self.nodes: list[onnx.NodeProto] = []
        self.weights: list[onnx.TensorProto] = []
        self.values = list(INPUTS)
        self.matrix = self.weight(self.draw(WIDTH, WIDTH))  # shared, so that it is read across cuts

    def draw(self, *shape: int) -> Array:
        return self.numbers.uniform(-1, 1, shape).astype(np.float32)

    def weight(self, value: Array) -> str:
        self.weights.append(numpy_helper.from_array(value, f"w{len(self.weights)}"))
        return self.weights[-1].name

    def node(self, op: str, inputs: list[str], outputs: int = 1, **attributes: Any) -> list[str]:
        names = [f"v{len(self.nodes)}_{index}" for index in range(outputs)]
        self.nodes.append(helper.make_node(op, inputs, names, **attributes))
        return names

    def pick(self) -> str:
        """Usually a recent value, which makes paths long; otherwise any, which makes them rejoin."""
        return self.choices.choice(self.values[-3:] if self.choices.random() < 0.6 else self.values)

    def unary(self) -> list[str]:
        return self.node(self.choices.choice(["Relu", "Tanh", "Sigmoid", "Neg", "Identity"]), [self.pick()])

    def binary(self) -> list[str]:
        return self.node(self.choices.choice(["Add", "Mul", "Max"]), [self.pick(), self.pick()])

    def product(self) -> list[str]:
        folded = self.choices.random() < 0.5
        (matrix,) = self.node("Transpose", [self.matrix]) if folded else [self.matrix]
        return self.node("MatMul", [self.pick(), matrix])

    def bias(self) -> list[str]:
        constant = self.node("Constant", [], value=numpy_helper.from_array(self.draw(WIDTH)))
        return self.node("Add", [self.pick(), *constant])

    def omitted_input(self) -> list[str]:
        return self.node("Clip", [self.pick(), "", self.weight(np.array(0.5, np.float32))])

    def two_outputs(self) -> list[str]:
        joined = self.node("Concat", [self.pick(), self.pick()], axis=1)
        count = {"num_outputs": 2} if self.opset >= 18 else {}
        return self.node("Split", joined, 2, axis=1, **count)

    def computed_shape(self) -> list[str]:
        return self.node(
            "Reshape", [*self.node("Transpose", [self.pick()]), *self.node("Shape", [self.pick()])]
        )


def _port(name: str) -> onnx.ValueInfoProto:
    return helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, ["batch", WIDTH])


def make(seed: int) -> onnx.ModelProto:
    """Some results are read by nothing, and some outputs are read by later ops."""
    builder = _Builder(seed)
    steps = [builder.unary, builder.binary] * 2
    steps += [
        builder.product,
        builder.bias,
        builder.omitted_input,
        builder.two_outputs,
        builder.computed_shape,
    ]
    for _ in range(builder.choices.randint(8, 30)):
        builder.values += builder.choices.choice(steps)()

    outputs = [*builder.choices.sample(builder.values[len(INPUTS) : -1], 3), builder.values[-1]]
    graph = helper.make_graph(
        builder.nodes, f"random_{seed}", list(map(_port, INPUTS)), list(map(_port, outputs)), builder.weights
    )
    return helper.make_model_gen_version(graph, opset_imports=[helper.make_opsetid("", builder.opset)])


def draw_inputs(batch: int) -> dict[str, Array]:
    rng = np.random.default_rng(batch)
    return {name: rng.uniform(-1, 1, (batch, WIDTH)).astype(np.float32) for name in INPUTS}
