"""The sizes, weights and inputs that a DLRM's two forms share."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from harness import Array

DENSE_FEATURES = 13


@dataclass(frozen=True)
class Sizes:
    tables: int
    table_rows: int
    width: int
    ids_in_a_bag: int  # the same in every bag, since ONNX has no quick way to sum ragged ones
    top_hidden: tuple[int, ...]

    @property
    def pairs(self) -> Array:
        features = self.tables + 1
        return np.array([i * features + j for i in range(features) for j in range(i)])

    @property
    def bottom(self) -> tuple[int, ...]:
        return (DENSE_FEATURES, 512, 256, self.width)

    @property
    def top(self) -> tuple[int, ...]:
        return (self.width + len(self.pairs), *self.top_hidden, 1)

    def table(self, index: int) -> Array:
        return (
            np.random.default_rng(index).uniform(-0.1, 0.1, (self.table_rows, self.width)).astype(np.float32)
        )

    def onnx_inputs(self, batch: int) -> dict[str, Array]:
        rng = np.random.default_rng(batch)
        shape = (batch, self.ids_in_a_bag)
        ids = {f"ids_{index}": rng.integers(0, self.table_rows, shape) for index in range(self.tables)}
        return {"dense": rng.random((batch, DENSE_FEATURES), np.float32), **ids}

    def caffe2_inputs(self, batch: int) -> dict[str, Array]:
        bags = self.onnx_inputs(batch)
        inputs = {"dense": bags["dense"]}
        for index in range(self.tables):
            inputs[f"ids_{index}"] = bags[f"ids_{index}"].ravel()
            inputs[f"lengths_{index}"] = np.full(batch, self.ids_in_a_bag, np.int32)
        return inputs


SMALL = Sizes(tables=8, table_rows=50_000, width=64, ids_in_a_bag=20, top_hidden=(512, 256))
# The layers of the DLRM for Criteo's terabyte logs, with far shorter tables.
TERABYTE = Sizes(tables=26, table_rows=10_000, width=128, ids_in_a_bag=1, top_hidden=(1024, 1024, 512, 256))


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


def quantize_rows(values: Array) -> tuple[Array, Array, Array]:
    """Codes, and a column each of scales and biases."""
    biases = values.min(axis=1, keepdims=True)
    scales = (values.max(axis=1, keepdims=True) - biases) / np.float32(255)
    return np.rint((values - biases) / scales).astype(np.uint8), scales, biases
