"""onnx.checker and ONNX Runtime for tests under Caffe2's Python, which has neither.

Run under ONNX's Python, this file answers each line of JSON on its standard input with another.
"""

from __future__ import annotations

import atexit
import functools
import json
import subprocess
import sys
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

import harness
from harness import Array


class RejectedError(Exception):
    """The checker refused a model, or ONNX Runtime could not run it."""


@functools.cache
def _judge() -> subprocess.Popen[str]:
    command = [str(harness.program("NETTRANSFORM_ONNX_PYTHON")), __file__]
    process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
    atexit.register(process.communicate)
    return process


def _ask(request: Mapping[str, Any]) -> dict[str, Any]:
    judge = _judge()
    assert judge.stdin
    assert judge.stdout
    print(json.dumps(request), file=judge.stdin, flush=True)
    line = judge.stdout.readline()
    if not line:
        _judge.cache_clear()
        raise RejectedError(f"ONNX's Python ended with status {judge.wait()}")
    answer: dict[str, Any] = json.loads(line)
    if "error" in answer:
        raise RejectedError(answer["error"])
    return answer


def describe(model: Path) -> dict[str, Any]:
    """Checks the model. Gives its "inputs" and "outputs" as {name: dims}, and its "initializers" as types."""
    return _ask({"model": str(model), "runs": []})


def run(model: Path, all_inputs: Sequence[Mapping[str, Array]], optimize: bool = False) -> list[list[Array]]:
    """Checks the model, and gives ONNX Runtime's outputs for each set of inputs, all from one session."""
    with tempfile.TemporaryDirectory() as root:
        runs = []
        for index, inputs in enumerate(all_inputs):
            folder = Path(root, str(index))
            folder.mkdir()
            harness.write_inputs(folder, inputs)
            runs.append({"folder": str(folder), "names": list(inputs)})
        _ask({"model": str(model), "runs": runs, "optimize": optimize})
        return [harness.read_outputs(Path(root, str(index))) for index in range(len(runs))]


def _ports(values: Any) -> dict[str, list[Any]]:
    return {
        value.name: [
            dim.dim_value if dim.HasField("dim_value") else dim.dim_param or None
            for dim in value.type.tensor_type.shape.dim
        ]
        for value in values
    }


def _answer(request: Mapping[str, Any]) -> dict[str, Any]:
    import onnx

    from models import onnx_runtime

    model = onnx.load(request["model"])
    onnx.checker.check_model(model, full_check=True)
    session = onnx_runtime.open_session(Path(request["model"]), optimize=request.get("optimize", False))
    for each in request["runs"]:
        folder = Path(each["folder"])
        inputs = {name: np.load(folder / f"input_{index}.npy") for index, name in enumerate(each["names"])}
        for index, output in enumerate(session.run(None, inputs)):
            np.save(folder / f"output_{index}.npy", output)
    graph = model.graph
    types = {tensor.name: onnx.TensorProto.DataType.Name(tensor.data_type) for tensor in graph.initializer}
    return {"inputs": _ports(graph.input), "outputs": _ports(graph.output), "initializers": types}


def _serve() -> None:
    for line in sys.stdin:
        try:
            answer = _answer(json.loads(line))
        except Exception as error:  # the two packages' errors share no other base
            answer = {"error": f"{type(error).__name__}: {error}"}
        print(json.dumps(answer), flush=True)


if __name__ == "__main__":
    _serve()
