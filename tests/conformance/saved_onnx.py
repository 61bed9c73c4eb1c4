"""What must hold for every saved ONNX cut."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import onnx

import harness
from cuts import Case, check_one_predictor
from models import onnx_runtime


def check_saved_cut(model: Path, cases: Sequence[Case], *flags: harness.Argument) -> dict[str, Any]:
    """The saved cut is valid, and both ONNX Runtime and we get the answers from it. Returns the report."""
    with TemporaryDirectory() as folder:
        saved = Path(folder, "cut.onnx")
        report = harness.transform(model, *flags, "-o", saved)
        onnx.checker.check_model(saved, full_check=True)

        session = onnx_runtime.open_session(saved)
        for case in cases:
            harness.assert_all_close(session.run(None, dict(case.inputs)), case.expected)
        cut = onnx.load(saved, load_external_data=False)
        assert sum(function.domain == "nettransform" for function in cut.functions) == len(
            report["partitions"]
        )
        outermost = sum(node.domain == "nettransform" for node in cut.graph.node)
        assert check_one_predictor(saved, cases, "--as-saved") == outermost
    return report
