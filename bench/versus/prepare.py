"""Makes the files that a workload lacks."""

from __future__ import annotations

import subprocess
import sys
from pathlib import Path

from versus import commands, make_onnx, workloads
from versus.workloads import Files

EXPORTED = ("resnet50", "resnet18", "mobilenetv2", "mobilenetv2-1.4", "efficientnet-b0", "vit", "distilgpt2")


def announce(path: Path) -> None:
    print(f"making {path}", file=sys.stderr, flush=True)


def make_with(environment: str, module: str, root: Path, model: str) -> None:
    command = [*commands.in_python(environment, module), root, model]
    result = subprocess.run(list(map(str, command)), capture_output=True, text=True, check=False)
    if result.returncode != 0:
        sys.exit(f"{result.stdout}{result.stderr}could not make {model}")


def need_onnx_model(root: Path, model: str) -> None:
    path = workloads.onnx_path(root, model)
    if path.exists():
        return
    announce(path)
    if model in EXPORTED:
        make_with("torch", "make_exports", root, model)
    else:
        make_onnx.write_model(root, model)


def need_files(files: Files) -> None:
    work = files.work
    if work.float_model:
        need_onnx_model(files.root, work.float_model)
    need_onnx_model(files.root, work.model)
    if work.is_caffe2 and not files.caffe2.exists():
        announce(files.caffe2)
        make_with("caffe2", "make_caffe2", files.root, work.model)
    if not files.case.exists():
        announce(files.case)
        make_onnx.write_case(files)
