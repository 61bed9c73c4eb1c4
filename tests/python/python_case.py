"""Models for the tests of the Python package."""

from __future__ import annotations

import json
from pathlib import Path

import numpy as np

ROOT = Path(__file__).parents[2]
DIGITS = ROOT / "examples/digits.onnx"
IMAGES = np.load(ROOT / "examples/digits_input.npy")
EXPECTED = json.loads((ROOT / "examples/digits_expected.json").read_text())
