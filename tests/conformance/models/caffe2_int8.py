"""A small int8 conv net with random weights, and the real Caffe2 to run quantized nets."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from caffe2.proto import caffe2_pb2
from caffe2.python import core, workspace

from harness import Array

IMAGE_SHAPE = (12, 12, 3)  # NHWC, the only order in which Caffe2 runs these ops
CLASSES = 10


@dataclass
class Quantized:
    levels: Array
    scale: float
    zero_point: int

    def real(self) -> Array:
        return (self.levels.astype(np.float64) - self.zero_point) * self.scale

    def fill(self, name: str) -> Any:
        is_bytes = self.levels.dtype == np.uint8
        op = core.CreateOperator(
            "Int8GivenTensorFill" if is_bytes else "Int8GivenIntTensorFill",
            [],
            [name],
            Y_scale=self.scale,
            Y_zero_point=self.zero_point,
        )
        op.arg.add(name="shape", ints=self.levels.shape)
        if is_bytes:
            op.arg.add(name="values", s=self.levels.tobytes())
        else:
            op.arg.add(name="values", ints=self.levels.ravel().tolist())
        return op


def _fetch(name: str) -> Quantized | Array:
    try:
        plain: Array = workspace.FetchBlob(name)
    except TypeError:
        return Quantized(*workspace.FetchInt8Blob(name))
    return plain


@dataclass
class Net:
    ops: Sequence[Any]
    weights: dict[str, Quantized]
    inputs: Sequence[str]
    outputs: Sequence[str]

    def proto(self) -> Any:
        return caffe2_pb2.NetDef(
            name="predict",
            op=self.ops,
            external_input=[*self.inputs, *self.weights],
            external_output=self.outputs,
        )

    def init(self) -> Any:
        return caffe2_pb2.NetDef(name="init", op=[value.fill(name) for name, value in self.weights.items()])

    def run(self, inputs: Mapping[str, Quantized | Array]) -> list[Quantized | Array]:
        workspace.ResetWorkspace()
        workspace.RunNetOnce(self.init())
        for name, value in inputs.items():
            if isinstance(value, Quantized):
                workspace.RunOperatorOnce(value.fill(name))
            else:
                workspace.FeedBlob(name, value)
        workspace.RunNetOnce(self.proto())
        return [_fetch(name) for name in self.outputs]

    def save(self, folder: Path) -> tuple[Path, Path]:
        """Writes the net and its init net, and returns their paths."""
        paths = folder / "predict_net.pb", folder / "init_net.pb"
        for path, proto in zip(paths, (self.proto(), self.init())):
            path.write_bytes(proto.SerializeToString())
        return paths


def draw_layer(
    rng: np.random.Generator, shape: Sequence[int], input_scale: float
) -> tuple[Quantized, Quantized]:
    """Weights that keep their input's spread, and a bias."""
    spread = 40
    scale = float(np.float32(1 / spread / math.sqrt(math.prod(shape[1:]))))
    zero_point = int(rng.integers(120, 136))
    levels = rng.normal(zero_point, spread, shape).round().clip(0, 255).astype(np.uint8)
    bias_scale = input_scale * scale
    bias = rng.normal(0, 0.2 / bias_scale, shape[0]).astype(np.int32)
    return Quantized(levels, scale, zero_point), Quantized(bias, bias_scale, 0)


def conv_net() -> Net:
    """Float images in. The outputs are the float probabilities and the quantized logits."""
    rng = np.random.default_rng(0)
    net = core.Net("int8")
    weights: dict[str, Quantized] = {}
    image: dict[str, Any] = {"Y_scale": 0.03, "Y_zero_point": 125}
    hidden: dict[str, Any] = {"Y_scale": 0.04, "Y_zero_point": 90, "order": "NHWC"}

    def operands(name: str, source: Any, shape: Sequence[int], scale: float = 0.04) -> list[Any]:
        weights[f"{name}_w"], weights[f"{name}_b"] = draw_layer(rng, shape, scale)
        return [source, f"{name}_w", f"{name}_b"]

    x = net.Int8Quantize("data", "image", **image)
    x = net.Int8ConvRelu(
        operands("stem", x, (8, 3, 3, 3), image["Y_scale"]), "stem", kernel=3, pad=1, **hidden
    )
    x = net.Int8MaxPool(x, "pooled", kernel=2, stride=2, **hidden)
    branch = net.Int8Conv(operands("branch", x, (8, 3, 3, 4)), "branch", kernel=3, pad=1, group=2, **hidden)
    x = net.Int8SumRelu([x, branch], "joined", **hidden)
    side = net.Int8Conv(operands("side", x, (4, 1, 1, 8)), "side", kernel=1, **hidden)
    x = net.Int8Concat([x, net.Int8Relu(side, side, **hidden)], "wide", **hidden)
    x = net.Int8AveragePool(x, "averaged", kernel=2, stride=2, **hidden)
    x = net.Int8Flatten(x, "flat", **hidden)
    x = net.Int8FC(operands("fc", x, (CLASSES, 3 * 3 * 12)), "logits", Y_scale=0.06, Y_zero_point=128)
    net.Int8Dequantize(net.Int8Softmax(x, "shares", Y_scale=1 / 256, Y_zero_point=0), "probabilities")
    return Net(list(net.Proto().op), weights, ["data"], ["probabilities", "logits"])


def draw_images(batch: int) -> dict[str, Array]:
    return {"data": np.random.default_rng(batch).standard_normal((batch, *IMAGE_SHAPE), np.float32)}
