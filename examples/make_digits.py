"""Trains the demo model, a tiny convolutional net that reads seven-segment digits, with NumPy alone.

Writes digits.onnx, a batch of pictures (digits_input.npy), and ONNX Runtime's answer to it
(digits_expected.json) beside this file. Needs numpy, onnx and onnxruntime.
"""

from __future__ import annotations

import json
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxruntime
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray
from onnx import TensorProto, helper, numpy_helper

Array = NDArray[Any]
Weights = dict[str, Array]

HEIGHT, WIDTH = 8, 6
FILTERS, HIDDEN = 8, 16
POOLED = (FILTERS, 3, 2)
SHOWN_DIGITS = [3, 1, 4, 1, 5, 9, 2, 6]

# Each segment of a glyph of 5 rows and 3 columns, clockwise from the top, and then the middle one.
SEGMENTS: dict[str, tuple[int | slice, int | slice]] = {
    "a": np.s_[0, :],
    "b": np.s_[:3, 2],
    "c": np.s_[2:, 2],
    "d": np.s_[4, :],
    "e": np.s_[2:, 0],
    "f": np.s_[:3, 0],
    "g": np.s_[2, :],
}
LIT = ["abcdef", "bc", "abdeg", "abcdg", "bcfg", "acdfg", "acdefg", "abc", "abcdefg", "abcdfg"]


def draw(digits: Array, random: np.random.Generator) -> Array:
    """A noisy picture of each digit, somewhere on its canvas."""
    images = random.normal(0, 0.1, (len(digits), 1, HEIGHT, WIDTH))
    for image, digit in zip(images, digits):
        glyph = np.zeros((5, 3))
        for segment in LIT[digit]:
            glyph[SEGMENTS[segment]] = 1
        top, left = random.integers(0, HEIGHT - 4), random.integers(0, WIDTH - 2)
        image[0, top : top + 5, left : left + 3] += glyph
    return images.astype(np.float32)


def gradients(w: Weights, images: Array, digits: Array) -> Weights:
    """Of the mean cross-entropy, for the net that `export` writes."""
    n = len(images)
    patches = sliding_window_view(images[:, 0], (3, 3), axis=(1, 2))
    edges = np.einsum("nyxij,fij->nfyx", patches, w["conv.w"][:, 0]) + w["conv.b"][:, None, None]
    windows = np.maximum(edges, 0).reshape(n, FILTERS, POOLED[1], 2, POOLED[2], 2)
    pooled = windows.max(axis=(3, 5), keepdims=True)
    features = pooled.reshape(n, -1)
    hidden = np.tanh(features @ w["fc1.w"].T + w["fc1.b"])
    scores = np.exp(hidden @ w["fc2.w"].T + w["fc2.b"])

    d_scores = (scores / scores.sum(axis=1, keepdims=True) - np.eye(10)[digits]) / n
    d_hidden = d_scores @ w["fc2.w"] * (1 - hidden**2)
    d_windows = (d_hidden @ w["fc1.w"]).reshape(pooled.shape) * (windows == pooled)
    d_edges = d_windows.reshape(edges.shape) * (edges > 0)
    return {
        "conv.w": np.einsum("nfyx,nyxij->fij", d_edges, patches)[:, None],
        "conv.b": d_edges.sum(axis=(0, 2, 3)),
        "fc1.w": d_hidden.T @ features,
        "fc1.b": d_hidden.sum(axis=0),
        "fc2.w": d_scores.T @ hidden,
        "fc2.b": d_scores.sum(axis=0),
    }


def train(random: np.random.Generator, steps: int = 3000) -> Weights:
    shapes = {"conv": (FILTERS, 1, 3, 3), "fc1": (HIDDEN, int(np.prod(POOLED))), "fc2": (10, HIDDEN)}
    weights = {}
    for layer, shape in shapes.items():
        weights[f"{layer}.w"] = random.normal(0, np.prod(shape[1:]) ** -0.5, shape)
        weights[f"{layer}.b"] = np.zeros(shape[0])

    momentum = {name: np.zeros_like(value) for name, value in weights.items()}
    for step in range(steps):
        digits = random.integers(0, 10, 64)
        for name, gradient in gradients(weights, draw(digits, random), digits).items():
            momentum[name] = 0.9 * momentum[name] + gradient
            weights[name] -= 0.05 * (1 - step / steps) * momentum[name]
    return weights


def export(weights: Weights) -> onnx.ModelProto:
    nodes = [
        helper.make_node("Conv", ["image", "conv.w", "conv.b"], ["edges"]),
        helper.make_node("Relu", ["edges"], ["strokes"]),
        helper.make_node("MaxPool", ["strokes"], ["pooled"], kernel_shape=[2, 2], strides=[2, 2]),
        helper.make_node("Flatten", ["pooled"], ["features"]),
        helper.make_node("Gemm", ["features", "fc1.w", "fc1.b"], ["mixed"], transB=1),
        helper.make_node("Tanh", ["mixed"], ["hidden"]),
        helper.make_node("Gemm", ["hidden", "fc2.w", "fc2.b"], ["scores"], transB=1),
        helper.make_node("Softmax", ["scores"], ["odds"]),
        helper.make_node("ArgMax", ["odds"], ["digit"], axis=1, keepdims=0),
        helper.make_node("ReduceMax", ["odds"], ["confidence"], axes=[1], keepdims=0),
    ]
    graph = helper.make_graph(
        nodes,
        "digits",
        [helper.make_tensor_value_info("image", TensorProto.FLOAT, ["batch", 1, HEIGHT, WIDTH])],
        [
            helper.make_tensor_value_info("digit", TensorProto.INT64, ["batch"]),
            helper.make_tensor_value_info("confidence", TensorProto.FLOAT, ["batch"]),
        ],
        [numpy_helper.from_array(value.astype(np.float32), name) for name, value in weights.items()],
    )
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)
    onnx.checker.check_model(model, full_check=True)
    return model


def main() -> None:
    folder = Path(__file__).parent
    random = np.random.default_rng(0)
    onnx.save(export(train(random)), folder / "digits.onnx")
    oracle = onnxruntime.InferenceSession(folder / "digits.onnx")

    unseen = random.integers(0, 10, 1000)
    accuracy = np.mean(oracle.run(["digit"], {"image": draw(unseen, random)})[0] == unseen)
    print(f"{accuracy:.1%} of {len(unseen)} new pictures are read correctly")

    images = draw(np.array(SHOWN_DIGITS), random)
    np.save(folder / "digits_input.npy", images)
    digit, confidence = oracle.run(None, {"image": images})
    answer = {"digit": digit.tolist(), "confidence": confidence.tolist()}
    (folder / "digits_expected.json").write_text(json.dumps(answer, indent=2) + "\n")


if __name__ == "__main__":
    main()
