"""Each oracle has a Python of its own: test_caffe2_*.py need Caffe2's, and the other suites ONNX's."""

from __future__ import annotations

from importlib.util import find_spec
from pathlib import Path

HAS_CAFFE2 = find_spec("caffe2") is not None

collect_ignore = [
    path.name
    for path in Path(__file__).parent.glob("test_*.py")
    if path.name.startswith("test_caffe2_") != HAS_CAFFE2
]
