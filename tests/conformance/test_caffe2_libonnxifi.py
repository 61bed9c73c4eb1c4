"""Caffe2 keeps the first libonnxifi.so that a process loads, and the other suites load a probe."""

import subprocess
import sys
from pathlib import Path


def test_the_real_caffe2_runs_on_our_library(tmp_path):
    suite = Path(__file__).with_name("test_caffe2_served.py")
    command = [
        sys.executable,
        "-m",
        "pytest",
        "-q",
        "--show-capture=no",
        f"--basetemp={tmp_path}",
        str(suite),
    ]
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    assert result.returncode == 0, result.stdout + result.stderr
