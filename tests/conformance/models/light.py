"""ONNX's nine "light" image classifiers.

As shipped, each weight is one value repeated by a ConstantOfShape, so a misplaced element changes nothing.
`redraw` gives them random weights.
"""

from __future__ import annotations

import copy
import math
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import onnx
from onnx import helper, numpy_helper

from harness import Array
from models import onnx_runtime

NAMES = (
    "bvlc_alexnet",
    "densenet121",
    "inception_v1",
    "inception_v2",
    "resnet50",
    "shufflenet",
    "squeezenet",
    "vgg19",
    "zfnet512",
)

IMAGE_SHAPE = (1, 3, 224, 224)
LOGIT_SPREAD = 2.0  # a standard deviation at which a softmax is neither flat nor saturated

LINEAR_OPS = ("Conv", "Gemm")
RESHAPING_OPS = ("Reshape", "Unsqueeze")
FACTORS = {("BatchNormalization", 1), ("BatchNormalization", 4), ("Mul", 1)}  # by op and input slot


def shipped_path(name: str) -> Path:
    return Path(onnx.__file__).parent / "backend" / "test" / "data" / "light" / f"light_{name}.onnx"


def draw_inputs(name: str) -> dict[str, Array]:
    graph = onnx.load(shipped_path(name)).graph
    weights = {tensor.name for tensor in graph.initializer}
    (image,) = (port.name for port in graph.input if port.name not in weights)
    return {image: np.random.default_rng(1).standard_normal(IMAGE_SHAPE, np.float32)}


def redraw(name: str) -> onnx.ModelProto:
    """The model with random weights. Its last output is the logits, after the softmax if it has one."""
    model = onnx.load(shipped_path(name))
    graph = model.graph
    rng = np.random.default_rng(0)
    readers = _readers(graph)
    for weight, shape in _remove_weights(graph).items():
        # In a file of this age, every initializer is an input too.
        graph.input.append(helper.make_tensor_value_info(weight, onnx.TensorProto.FLOAT, shape))
        graph.initializer.append(numpy_helper.from_array(_draw(rng, shape, readers.get(weight)), weight))

    if graph.node[-1].op_type == "Softmax":
        graph.output.append(copy.deepcopy(graph.output[0]))
        graph.output[-1].name = graph.node[-1].input[0]
    logits = onnx_runtime.run(model.SerializeToString(), draw_inputs(name))[-1]
    # A power of two, so that the weights don't depend on how this machine rounded the logits.
    _scale_last_layer(graph, 2.0 ** round(math.log2(LOGIT_SPREAD / logits.std())))
    return model


def _remove_weights(graph: onnx.GraphProto) -> dict[str, list[int]]:
    """Takes out every float weight, whether it is stored or filled in, and returns their shapes."""
    stored = {tensor.name: numpy_helper.to_array(tensor) for tensor in graph.initializer}
    fills = [node for node in graph.node if node.op_type == "ConstantOfShape"]
    shapes = {name: list(value.shape) for name, value in stored.items() if value.dtype == np.float32}
    gone = set(shapes) | {node.input[0] for node in fills}
    shapes.update({node.output[0]: stored[node.input[0]].tolist() for node in fills})

    for node in fills:
        graph.node.remove(node)
    for tensor in [tensor for tensor in graph.initializer if tensor.name in gone]:
        graph.initializer.remove(tensor)
    for port in [port for port in graph.input if port.name in gone]:
        graph.input.remove(port)
    return shapes


def _readers(graph: onnx.GraphProto) -> dict[str, tuple[str, int]]:
    """An op type and input slot that reads each value, looking through ops that only reshape it."""
    readers: dict[str, tuple[str, int]] = {}
    for node in reversed(graph.node):
        for slot, name in enumerate(node.input):
            readers[name] = readers[node.output[0]] if node.op_type in RESHAPING_OPS else (node.op_type, slot)
    return readers


def _draw(rng: np.random.Generator, shape: Sequence[int], reader: tuple[str, int] | None) -> Array:
    if reader in FACTORS:
        return rng.uniform(0.7, 1.3, shape).astype(np.float32)
    if reader in {(op, 1) for op in LINEAR_OPS}:
        fan_in = math.prod(shape[1:]) if reader == ("Conv", 1) else shape[-1]
        half_width = math.sqrt(6 / fan_in)  # a variance of 2 / fan_in makes up for what a Relu drops
    else:
        half_width = 0.1
    values = rng.random(shape, np.float32)
    values -= 0.5
    values *= 2 * half_width
    return values


def _scale_last_layer(graph: onnx.GraphProto, factor: float) -> None:
    layer = next(node for node in reversed(graph.node) if node.op_type in LINEAR_OPS)
    sources = {node.output[0]: node.input[0] for node in graph.node if node.op_type in RESHAPING_OPS}
    names = {sources.get(name, name) for name in layer.input[1:]}
    for tensor in graph.initializer:
        if tensor.name in names:
            tensor.CopyFrom(numpy_helper.from_array(numpy_helper.to_array(tensor) * factor, tensor.name))
