"""What the model suites share: random blocklists, and many runs of one predictor."""

from __future__ import annotations

import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

import harness
from harness import Argument, Array

SEVERAL = 3  # fewer partitions than this would not show that values cross a cut both ways


@dataclass
class Case:
    """Inputs in the net's order, and the oracle's outputs for them."""

    inputs: Mapping[str, Array]
    expected: Sequence[Array]


def draw_blocklist(op_count: int, share: float, seed: int = 0) -> list[str]:
    """The flag that blocks a random share of the ops, and at least one."""
    positions = np.random.default_rng(seed).choice(op_count, max(1, round(op_count * share)), replace=False)
    return ["--block", ",".join(map(str, sorted(positions)))]


def check_one_predictor(model: Path, cases: Sequence[Case], *flags: Argument) -> int:
    """Runs the cases in turn through run_many.c, checks each, and returns the number of partitions."""
    with tempfile.TemporaryDirectory() as root:
        folders = [Path(root, str(index)) for index in range(len(cases))]
        for folder, case in zip(folders, cases):
            folder.mkdir()
            harness.write_inputs(folder, case.inputs)
        partitions = harness.execute(harness.program("NETTRANSFORM_RUN_MANY"), *flags, model, *folders)
        for folder, case in zip(folders, cases):
            harness.assert_all_close(harness.read_outputs(folder), case.expected)
    return int(partitions)
