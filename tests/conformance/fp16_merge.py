"""The inputs on which both formats' fp16 merge is tested.

The nets compute Sin(narrow), a product of Relu(wide) with a matrix, and Sin(cube). At these sizes Sin makes
the rounding plain to see. `cube` is not 2-D, so it must not be merged.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence

import numpy as np
import pytest

import harness
from cuts import Case
from harness import Array

MAX_BATCH = 8
FLAGS = ("--option", "merge_fp32_inputs_into_fp16=1", "--option", f"max_batch_size={MAX_BATCH}")
ROW_SHAPES = {"narrow": (3,), "wide": (5,), "cube": (2, 2)}
MATRIX = np.random.default_rng(0).uniform(-1, 1, (4, 5)).astype(np.float32)
LARGEST_FP16 = 65504.0


def _as_merged(value: Array) -> Array:
    if value.ndim != 2:
        return value
    merged: Array = np.clip(value, -LARGEST_FP16, LARGEST_FP16).astype(np.float16).astype(np.float32)
    return merged


def make_cases(oracle: Callable[[Mapping[str, Array]], Sequence[Array]]) -> list[Case]:
    """We get the inputs as drawn, and the oracle gets them clipped and rounded."""
    rng = np.random.default_rng(1)
    cases = []
    for batch, overflows in [(MAX_BATCH, False), (3, True), (1, False)]:
        inputs = {
            name: rng.uniform(-100, 100, (batch, *row)).astype(np.float32) for name, row in ROW_SHAPES.items()
        }
        if overflows:
            inputs["wide"][0] = [1e6, -1e6, 65520, np.inf, -np.inf]
        expected = oracle({name: _as_merged(value) for name, value in inputs.items()})
        with pytest.raises(AssertionError):  # or else doing nothing would pass
            harness.assert_all_close(oracle(inputs), expected)
        cases.append(Case(inputs, expected))
    return cases
