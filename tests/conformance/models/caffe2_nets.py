"""Caffe2's own ResNet-50 and a DLRM, with random weights, and the real Caffe2 to run them."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from caffe2.proto import caffe2_pb2
from caffe2.python import core, model_helper, workspace
from caffe2.python.models import resnet

from harness import Array

IMAGE_SHAPE = (3, 224, 224)
LOGIT_SPREAD = 2.0  # a standard deviation at which a softmax is neither flat nor saturated

DENSE_FEATURES = 13
EMBEDDING_SIZE = 16
TABLE_ROWS = (1000, 37, 5000, 3)
MAX_IDS_PER_SAMPLE = 6

FILLS = {"float32": "GivenTensorFill", "uint8": "GivenTensorByteStringToUInt8Fill"}


@dataclass
class Net:
    ops: Sequence[Any]
    weights: dict[str, Array]
    inputs: Sequence[str]
    outputs: Sequence[str]

    def proto(self) -> Any:
        return caffe2_pb2.NetDef(
            name="predict",
            op=self.ops,
            external_input=[*self.inputs, *self.weights],
            external_output=self.outputs,
        )

    def run(self, inputs: Mapping[str, Array]) -> list[Array]:
        workspace.ResetWorkspace()
        for name, value in {**self.weights, **inputs}.items():
            workspace.FeedBlob(name, value)
        workspace.RunNetOnce(self.proto())
        return [workspace.FetchBlob(name) for name in self.outputs]

    def save(self, folder: Path) -> tuple[Path, Path]:
        """Writes the net and its init net, and returns their paths."""
        init = caffe2_pb2.NetDef(name="init")
        for name, value in self.weights.items():
            fill = init.op.add(type=FILLS.get(value.dtype.name, "GivenTensorIntFill"), output=[name])
            fill.arg.add(name="shape", ints=value.shape)
            if value.dtype == np.uint8:
                fill.arg.add(name="values", strings=[value.tobytes()])
            else:
                field = "floats" if value.dtype == np.float32 else "ints"
                getattr(fill.arg.add(name="values"), field).extend(value.ravel().tolist())
        paths = folder / "predict_net.pb", folder / "init_net.pb"
        for path, proto in zip(paths, (self.proto(), init)):
            path.write_bytes(proto.SerializeToString())
        return paths


def _draw_linear(rng: np.random.Generator, shape: Sequence[int]) -> Array:
    """A variance of 2 / fan-in makes up for what a Relu drops."""
    return rng.normal(0, math.sqrt(2 / math.prod(shape[1:])), shape).astype(np.float32)


def resnet50() -> Net:
    """The outputs are the softmax and the logits."""
    model = model_helper.ModelHelper(name="resnet50", arg_scope={"order": "NCHW"})
    resnet.create_resnet50(model, "data", num_input_channels=3, num_labels=1000, is_test=True)
    ops = list(model.net.Proto().op)
    factors = {op.input[slot] for op in ops if op.type == "SpatialBN" for slot in (1, 4)}

    rng = np.random.default_rng(0)
    weights = {}
    for fill in model.param_init_net.Proto().op:
        name = fill.output[0]
        shape = next(list(arg.ints) for arg in fill.arg if arg.name == "shape")
        low, high = (0.7, 1.3) if name in factors else (-0.1, 0.1)
        weights[name] = (
            _draw_linear(rng, shape) if len(shape) > 1 else rng.uniform(low, high, shape).astype(np.float32)
        )

    classifier, softmax = ops[-2:]
    net = Net(ops, weights, ["data"], [softmax.output[0], classifier.output[0]])
    # A power of two, so that the weights don't depend on how this machine rounded the logits.
    factor = 2.0 ** round(math.log2(LOGIT_SPREAD / net.run(draw_images(1))[-1].std()))
    for name in classifier.input[1:]:
        weights[name] *= factor
    return net


def draw_images(batch: int) -> dict[str, Array]:
    return {"data": np.random.default_rng(batch).standard_normal((batch, *IMAGE_SHAPE), np.float32)}


def dlrm() -> Net:
    """Dense features and pooled embeddings meet in pairwise dot products. Outputs: probability and logit."""
    rng = np.random.default_rng(0)
    net = core.Net("dlrm")
    weights: dict[str, Array] = {}

    def layer(name: str, source: Any, width_in: int, width_out: int) -> Any:
        weights[f"{name}_w"] = _draw_linear(rng, (width_out, width_in))
        weights[f"{name}_b"] = rng.uniform(-0.1, 0.1, width_out).astype(np.float32)
        return net.FC([source, f"{name}_w", f"{name}_b"], name)

    def hidden(name: str, source: Any, width_in: int, width_out: int) -> Any:
        return net.Relu(layer(name, source, width_in, width_out), name)  # in place, as Caffe2 nets are

    bottom = hidden("bottom_1", hidden("bottom_0", "dense", DENSE_FEATURES, 64), 64, EMBEDDING_SIZE)
    features = [bottom]
    for index, rows in enumerate(TABLE_ROWS):
        weights[f"table_{index}"] = rng.uniform(-0.3, 0.3, (rows, EMBEDDING_SIZE)).astype(np.float32)
        operands = [f"table_{index}", f"ids_{index}", f"lengths_{index}"]
        features.append(net.SparseLengthsSum(operands, f"pooled_{index}"))

    count = len(features)
    weights["pairs"] = np.array([i * count + j for i in range(count) for j in range(i)], np.int32)
    stacked, _ = net.Concat(features, ["stacked", "stacked_sizes"], axis=1, add_axis=1)
    dots = net.Flatten(net.BatchMatMul([stacked, stacked], "dots", trans_b=1), "flat_dots", axis=1)
    joined, _ = net.Concat([bottom, net.BatchGather([dots, "pairs"], "paired")], ["joined", "sizes"], axis=1)
    top = hidden("top_1", hidden("top_0", joined, EMBEDDING_SIZE + weights["pairs"].size, 64), 64, 32)
    net.Sigmoid(layer("logit", top, 32, 1), "probability")
    return Net(list(net.Proto().op), weights, list(draw_dlrm_inputs(1)), ["probability", "logit"])


def draw_dlrm_inputs(batch: int) -> dict[str, Array]:
    """Each table gets its own ragged lengths, zeros among them."""
    rng = np.random.default_rng(batch)
    inputs: dict[str, Array] = {"dense": rng.uniform(0, 1, (batch, DENSE_FEATURES)).astype(np.float32)}
    for index, rows in enumerate(TABLE_ROWS):
        lengths = rng.integers(0, MAX_IDS_PER_SAMPLE, batch, np.int32, endpoint=True)
        inputs[f"ids_{index}"] = rng.integers(0, rows, lengths.sum())
        inputs[f"lengths_{index}"] = lengths
    return inputs
