"""Runs the `nettransform` command and compares its answers with an oracle's.

Both oracles' Pythons (3.9 and 3.11) import this, so it needs nothing but NumPy.
"""

from __future__ import annotations

import json
import os
import subprocess
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Union

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Argument = Union[str, int, Path]

TOLERANCE = 1e-4
TIMEOUT_SECONDS = 600


class CommandError(Exception):
    """A program exited with a status other than 0. `status` is negative if a signal ended it."""

    def __init__(self, result: subprocess.CompletedProcess[str]) -> None:
        super().__init__(f"{' '.join(result.args)}\nexited with status {result.returncode}:\n{result.stderr}")
        self.status = result.returncode
        self.message = result.stderr


def program(variable: str) -> Path:
    """The program whose path is in the environment variable."""
    path = os.environ.get(variable)
    if not path:
        raise RuntimeError(f"${variable} is not set; `./dev conformance` builds the program and sets it")
    return Path(path)


def execute(path: Path, *arguments: Argument) -> str:
    """Runs a program and returns its standard output. Raises CommandError if it fails."""
    result = subprocess.run(
        [str(path), *map(str, arguments)],
        stdin=subprocess.DEVNULL,
        capture_output=True,
        encoding="utf-8",
        errors="replace",
        timeout=TIMEOUT_SECONDS,
        check=False,
    )
    if result.returncode != 0:
        raise CommandError(result)
    return result.stdout


def nettransform(*arguments: Argument) -> str:
    """Runs the command in $NETTRANSFORM, as `execute` does."""
    return execute(program("NETTRANSFORM"), *arguments)


def nettransform_json(*arguments: Argument) -> dict[str, Any]:
    answer: dict[str, Any] = json.loads(nettransform(*arguments, "--json"))
    return answer


def write_inputs(folder: Path, inputs: Mapping[str, Array]) -> list[str]:
    """Saves the inputs in `folder` as input_0.npy, ..., and returns the flags that name them."""
    flags = []
    for index, (name, value) in enumerate(inputs.items()):
        path = folder / f"input_{index}.npy"
        np.save(path, np.asarray(value, order="C"))
        flags += ["--input", f"{name}={path}"]
    return flags


def read_outputs(folder: Path) -> list[Array]:
    count = len(list(folder.glob("output_*.npy")))
    return [np.load(folder / f"output_{index}.npy") for index in range(count)]


def run(model: Path, inputs: Mapping[str, Array], *flags: Argument) -> list[Array]:
    """The outputs of `nettransform run`, in the net's order. For Caffe2, pass "--init" and its path."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        nettransform("run", model, *write_inputs(folder, inputs), "--output-dir", folder, *flags)
        return read_outputs(folder)


def transform(model: Path, *flags: Argument) -> dict[str, Any]:
    """The report of `nettransform transform`. To save the cut, pass "-o" and a path."""
    return nettransform_json("transform", model, *flags)


def assert_close(actual: Array, expected: Array, name: str = "output", tolerance: float = TOLERANCE) -> None:
    """Types and shapes agree, and no element is further off than `tolerance` times the largest expected one.

    NaNs, infinities, integers and booleans must match exactly.
    """
    actual, expected = np.asarray(actual), np.asarray(expected)
    if actual.dtype != expected.dtype:
        raise AssertionError(f"{name}: the type is {actual.dtype}, not {expected.dtype}")
    if actual.shape != expected.shape:
        raise AssertionError(f"{name}: the shape is {actual.shape}, not {expected.shape}")
    if not np.issubdtype(expected.dtype, np.floating):
        np.testing.assert_array_equal(actual, expected, err_msg=name)
        return

    finite = np.isfinite(expected)
    np.testing.assert_array_equal(actual[~finite], expected[~finite], err_msg=f"{name}: NaNs and infinities")
    got, wanted = actual[finite].astype(np.float64), expected[finite].astype(np.float64)
    allowed = tolerance * np.abs(wanted).max(initial=0.0)
    errors = np.abs(got - wanted)
    wrong = ~(errors <= allowed)  # so that a NaN counts as wrong
    if wrong.any():
        worst = int(np.argmax(errors))
        raise AssertionError(
            f"{name}: {wrong.sum()} of {expected.size} elements are off by more than {allowed:.3g}; "
            f"the worst, at {np.argwhere(finite)[worst].tolist()}, is {got[worst]} and not {wanted[worst]}"
        )


def assert_all_close(
    actual: Sequence[Array], expected: Sequence[Array], tolerance: float = TOLERANCE
) -> None:
    """`assert_close` for each output of a run, against its own largest element."""
    if len(actual) != len(expected):
        raise AssertionError(f"there are {len(actual)} outputs, not {len(expected)}")
    for index, (got, wanted) in enumerate(zip(actual, expected)):
        assert_close(got, wanted, f"output {index}", tolerance)
