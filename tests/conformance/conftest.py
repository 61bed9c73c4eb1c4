"""Each oracle has a Python of its own: test_caffe2_*.py need Caffe2's, and the other suites ONNX's."""

from __future__ import annotations

from collections import Counter, defaultdict
from importlib.util import find_spec
from pathlib import Path

import pytest

HAS_CAFFE2 = find_spec("caffe2") is not None

# These run only when they are named: one is slow, one needs a process of its own, and two need a device.
collect_ignore = ["test_pretrained.py", "test_caffe2_served.py", "test_opencl.py", "test_caffe2_opencl.py"]


class OtherOraclesSuite(pytest.Module):
    """Has no tests and is never imported. Unlike an ignored file, it may be named on the command line."""

    def collect(self) -> list[pytest.Item]:
        return []


def pytest_pycollect_makemodule(module_path: Path, parent: pytest.Collector) -> pytest.Module | None:
    if module_path.name.startswith("test_caffe2_") == HAS_CAFFE2:
        return None
    return OtherOraclesSuite.from_parent(parent, path=module_path)


def pytest_terminal_summary(terminalreporter: pytest.TerminalReporter) -> None:
    """Counts how ONNX's own cases ended, since a test that saw the expected refusal passes too."""
    suites: dict[str, Counter[str]] = defaultdict(Counter)
    for report in terminalreporter.getreports("passed"):
        properties = dict(report.user_properties)
        if "outcome" in properties:
            suites[properties["suite"]][properties["outcome"]] += 1
    for suite, outcomes in sorted(suites.items()):
        counts = ", ".join(f"{count} {outcome}" for outcome, count in outcomes.most_common())
        terminalreporter.write_line(f"ONNX's {suite} cases: {counts}")
