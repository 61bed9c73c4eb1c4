"""The command that starts each contender. ./dev gives the paths in environment variables."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import onnx
import onnxruntime

import harness
from harness import Argument
from versus import workloads
from versus.workloads import Files

OURS, ONNX_RUNTIME, OPENVINO, CAFFE2 = "nettransform", "ONNX Runtime", "OpenVINO", "Caffe2"
OUR_CPU, PYTORCH = "cpu", "PyTorch"  # the rivals of another backend


def program(name: str) -> Path:
    return harness.program("NETTRANSFORM_BENCH_PROGRAMS") / name


def in_python(environment: str, module: str) -> list[Argument]:
    return [harness.program(f"NETTRANSFORM_{environment.upper()}_PYTHON"), "-m", f"versus.{module}"]


def symbol_sizes(files: Files) -> dict[str, int]:
    inputs = workloads.load_inputs(files.inputs("onnx"))
    return {
        dim.dim_param: size
        for port in onnx.load(files.onnx, load_external_data=False).graph.input
        if port.name in inputs
        for dim, size in zip(port.type.tensor_type.shape.dim, inputs[port.name].shape)
        if dim.dim_param
    }


@dataclass(frozen=True)
class Torch:
    """A PyTorch of the user's own, since one for a GPU takes gigabytes and must suit its driver."""

    python: str
    device: str

    def command(self) -> list[Argument]:
        return [self.python, "-m", "versus.time_torch", self.device]


@dataclass(frozen=True)
class Race:
    """One workload at one number of threads."""

    files: Files
    threads: int
    our_flags: Sequence[str]
    torch: Torch | None = None

    def our_arguments(self) -> list[Argument]:
        return [*self.model_arguments(), *self.our_flags]

    def model_arguments(self) -> list[Argument]:
        files = self.files
        model: list[Argument] = [files.onnx, "--input-dir", files.inputs("onnx")]
        if files.work.is_caffe2:
            model = [files.caffe2 / "predict_net.pb", "--init", files.caffe2 / "init_net.pb"]
            model += ["--input-dir", files.inputs("caffe2")]
        return [*model, "--threads", self.threads]

    def command(self, contender: str, output_dir: Path) -> list[Argument]:
        files = self.files
        rest: list[Argument] = [self.threads, output_dir]
        if contender == OURS:
            return [program("time_nettransform"), *self.our_arguments(), "--output-dir", output_dir]
        if contender == OUR_CPU:
            return [program("time_nettransform"), *self.model_arguments(), "--output-dir", output_dir]
        if contender == PYTORCH and self.torch:
            return [*self.torch.command(), files.work.model, files.inputs("onnx"), *rest]
        if contender == OPENVINO:
            return [*in_python("openvino", "time_openvino"), files.onnx, files.inputs("onnx"), *rest]
        if contender == CAFFE2:
            return [*in_python("caffe2", "time_caffe2"), files.caffe2, files.inputs("caffe2"), *rest]

        for name, path in workloads.input_paths(files.inputs("onnx")).items():
            rest += ["input", name, path]
        for symbol, size in symbol_sizes(files).items():  # we and OpenVINO know the sizes beforehand too
            rest += ["size", symbol, size]
        library = Path(onnxruntime.__file__).parent / "capi" / f"libonnxruntime.so.{onnxruntime.__version__}"
        return [program("time_onnx_runtime"), library, files.onnx, *rest]
