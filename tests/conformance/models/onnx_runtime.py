"""Stock ONNX Runtime, as the oracle and as the rival."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path

import onnxruntime

from harness import Array

ERRORS_ONLY = 3


def open_session(
    model: Path | bytes, *, optimize: bool = False, threads: int = 1
) -> onnxruntime.InferenceSession:
    """Without `optimize` it runs each op as the file has it, which is what an oracle should do."""
    levels = onnxruntime.GraphOptimizationLevel
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = levels.ORT_ENABLE_ALL if optimize else levels.ORT_DISABLE_ALL
    options.intra_op_num_threads = threads
    options.log_severity_level = ERRORS_ONLY
    return onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])


def run(model: Path | bytes, inputs: Mapping[str, Array]) -> list[Array]:
    outputs: list[Array] = open_session(model).run(None, dict(inputs))
    return outputs
