"""The sizes, weights and inputs that the DLRM's two forms share."""

from __future__ import annotations

import math

import numpy as np

from harness import Array

TABLES, TABLE_ROWS, WIDTH = 8, 50_000, 64
IDS_IN_A_BAG = 20  # the same in every bag, since ONNX has no quick way to sum ragged ones
FEATURES = TABLES + 1
PAIRS = np.array([i * FEATURES + j for i in range(FEATURES) for j in range(i)])
BOTTOM = (13, 512, 256, WIDTH)
TOP = (WIDTH + len(PAIRS), 512, 256, 1)


def layers(widths: tuple[int, ...]) -> list[tuple[Array, Array]]:
    """Each layer's matrix, with a row for each output, and its bias."""
    rng = np.random.default_rng(widths)
    return [
        (
            rng.normal(0, math.sqrt(2 / width_in), (width_out, width_in)).astype(np.float32),
            rng.uniform(-0.1, 0.1, width_out).astype(np.float32),
        )
        for width_in, width_out in zip(widths, widths[1:])
    ]


def table(index: int) -> Array:
    return np.random.default_rng(index).uniform(-0.1, 0.1, (TABLE_ROWS, WIDTH)).astype(np.float32)


def quantize_rows(values: Array) -> tuple[Array, Array, Array]:
    """Codes, and a column each of scales and biases."""
    biases = values.min(axis=1, keepdims=True)
    scales = (values.max(axis=1, keepdims=True) - biases) / np.float32(255)
    return np.rint((values - biases) / scales).astype(np.uint8), scales, biases


def onnx_inputs(batch: int) -> dict[str, Array]:
    rng = np.random.default_rng(batch)
    ids = {f"ids_{index}": rng.integers(0, TABLE_ROWS, (batch, IDS_IN_A_BAG)) for index in range(TABLES)}
    return {"dense": rng.random((batch, BOTTOM[0]), np.float32), **ids}


def caffe2_inputs(batch: int) -> dict[str, Array]:
    bags = onnx_inputs(batch)
    inputs = {"dense": bags["dense"]}
    for index in range(TABLES):
        inputs[f"ids_{index}"] = bags[f"ids_{index}"].ravel()
        inputs[f"lengths_{index}"] = np.full(batch, IDS_IN_A_BAG, np.int32)
    return inputs
