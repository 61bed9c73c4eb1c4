"""Writes the ONNX models that need no PyTorch, and each workload's inputs and expected outputs."""

from __future__ import annotations

import shutil
from collections.abc import Mapping
from pathlib import Path

import numpy as np
import onnx
import onnx.parser
from onnx import numpy_helper
from onnxruntime import quantization

from harness import Array
from models import light, minilm, onnx_runtime, pretrained
from versus import dlrm, dlrm_onnx, workloads
from versus.workloads import Files, Workload

LIGHT = ("inception_v1", "inception_v2", "densenet121", "shufflenet", "squeezenet")
CALIBRATION_IMAGES = 8
THREE_OPS = """
<ir_version: 9, opset_import: ["": 17]>
three_ops (float[1, 16] x) => (float[1, 16] y) {
    layer = Gemm <transB = 1> (x, matrix, bias)
    positive = Relu (layer)
    y = Softmax (positive)
}
"""


def three_ops() -> onnx.ModelProto:
    model = onnx.parser.parse_model(THREE_OPS)
    (weights,) = dlrm.layers((16, 16))
    model.graph.initializer.extend(map(numpy_helper.from_array, weights, ("matrix", "bias")))
    return model


def images(batch: int, seed: int = 0) -> Array:
    return np.random.default_rng(seed).standard_normal((batch, *light.IMAGE_SHAPE[1:]), np.float32)


class Calibration:
    def __init__(self) -> None:
        self.samples = ({"pixel_values": images(1, seed)} for seed in range(1, 1 + CALIBRATION_IMAGES))

    def get_next(self) -> Mapping[str, Array] | None:
        return next(self.samples, None)


def quantize(source: Path, path: Path) -> None:
    """Unsigned activations and signed weights are what ONNX Runtime runs fastest on x86."""
    quantization.quantize_static(
        onnx.load(source),
        path,
        Calibration(),
        quant_format=quantization.QuantFormat.QDQ,
        per_channel=True,
        activation_type=quantization.QuantType.QUInt8,
        weight_type=quantization.QuantType.QInt8,
    )


def write_model(root: Path, name: str) -> None:
    wanted = workloads.onnx_path(root, name)
    with workloads.making(wanted.parent) as folder:
        path = folder / wanted.name
        if name in LIGHT:
            onnx.save(light.redraw(name), path)
        elif name in ("minilm", "minilm-int8"):
            shutil.copyfile(minilm.download(quantized=name == "minilm-int8"), path)
        elif name in ("dlrm", "dlrm8"):
            onnx.save(dlrm_onnx.build(has_8_bit_tables=name == "dlrm8"), path)
        elif name == "resnet50-int8":
            quantize(workloads.onnx_path(root, "resnet50"), path)
        else:
            onnx.save(three_ops(), path)


def draw_inputs(work: Workload, model: Path) -> dict[str, Array]:
    if work.is_caffe2:
        return dlrm.SMALL.onnx_inputs(work.batch)
    if work.model in LIGHT:
        return light.draw_inputs(work.model)
    if work.model == "three-ops":
        return {"x": pretrained.noise(1, 16)}
    if work.model == "distilgpt2":
        prompt = np.random.default_rng(0).integers(1, pretrained.GPT2_VOCABULARY_SIZE, (1, work.tokens))
        return dict(pretrained.generate(onnx_runtime.open_session(model), prompt, {}, steps=2)[-1].inputs)
    if work.tokens:
        return minilm.draw_inputs(work.batch, work.tokens)
    return {"pixel_values": images(work.batch)}


def write_case(files: Files) -> None:
    work = files.work
    inputs = draw_inputs(work, files.onnx)
    with workloads.making(files.case) as folder:
        workloads.save_inputs(folder / "onnx", inputs)
        workloads.save_outputs(folder / "expected", onnx_runtime.run(files.onnx, inputs))
        if work.is_caffe2:
            workloads.save_inputs(folder / "caffe2", dlrm.SMALL.caffe2_inputs(work.batch))
        if work.float_model:
            float_model = workloads.onnx_path(files.root, work.float_model)
            workloads.save_outputs(folder / "unquantized", onnx_runtime.run(float_model, inputs))
