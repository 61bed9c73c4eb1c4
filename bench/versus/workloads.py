"""What is timed, and where its files are."""

from __future__ import annotations

import json
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np

import harness
from harness import Array


@dataclass(frozen=True)
class Workload:
    name: str
    title: str
    model: str
    batch: int = 1
    tokens: int = 0
    float_model: str | None = None  # the one that an int8 model was quantized from
    is_caffe2: bool = False  # we and Caffe2 run a Caffe2 net, and the others its equivalent
    is_in_mean: bool = True


WORKLOADS = {
    work.name: work
    for work in (
        Workload("resnet50", "ResNet-50", "resnet50"),
        Workload("resnet50-b8", "ResNet-50, batch 8", "resnet50", batch=8),
        Workload("mobilenetv2", "MobileNetV2", "mobilenetv2"),
        Workload("efficientnet-b0", "EfficientNet-B0", "efficientnet-b0"),
        Workload("minilm-1x16", "MiniLM, 1x16", "minilm", tokens=16),
        Workload("minilm-1x128", "MiniLM, 1x128", "minilm", tokens=128),
        Workload("minilm-16x128", "MiniLM, 16x128", "minilm", batch=16, tokens=128),
        Workload("vit", "ViT-base", "vit"),
        Workload("distilgpt2", "DistilGPT-2, one token after 128", "distilgpt2", tokens=128),
        Workload("dlrm", "DLRM", "dlrm", is_caffe2=True),
        Workload("dlrm-b128", "DLRM, batch 128", "dlrm", batch=128, is_caffe2=True),
        Workload("dlrm8", "DLRM, 8-bit tables", "dlrm8", is_caffe2=True, is_in_mean=False),
        Workload(
            "dlrm8-b128", "DLRM, 8-bit tables, batch 128", "dlrm8", 128, is_caffe2=True, is_in_mean=False
        ),
        Workload(
            "resnet50-int8", "int8 ResNet-50", "resnet50-int8", float_model="resnet50", is_in_mean=False
        ),
        Workload("minilm-int8", "int8 MiniLM, 1x128", "minilm-int8", 1, 128, "minilm", is_in_mean=False),
        Workload("three-ops", "Three ops", "three-ops", is_in_mean=False),
        Workload("resnet18", "ResNet-18", "resnet18"),
        Workload("mobilenetv2-1.4", "MobileNetV2, width 1.4", "mobilenetv2-1.4"),
        Workload("inception-v1", "Inception v1", "inception_v1"),
        Workload("inception-v2", "Inception v2", "inception_v2"),
        Workload("densenet121", "DenseNet-121", "densenet121"),
        Workload("shufflenet", "ShuffleNet", "shufflenet"),
        Workload("squeezenet", "SqueezeNet", "squeezenet"),
    )
}


@dataclass(frozen=True)
class Files:
    """A workload's files. Each folder appears only when it is complete."""

    root: Path
    work: Workload

    @property
    def onnx(self) -> Path:
        return onnx_path(self.root, self.work.model)

    @property
    def caffe2(self) -> Path:
        """Holds predict_net.pb and init_net.pb."""
        return self.root / "caffe2" / self.work.model

    @property
    def case(self) -> Path:
        return self.root / "cases" / self.work.name

    def inputs(self, form: str) -> Path:
        """A folder for --input-dir. The form is "onnx" or "caffe2"."""
        return self.case / form


def onnx_path(root: Path, model: str) -> Path:
    return root / "onnx" / model / "model.onnx"


def save_inputs(folder: Path, inputs: dict[str, Array]) -> None:
    folder.mkdir()
    harness.write_inputs(folder, inputs)
    (folder / "names.json").write_text(json.dumps(list(inputs)))


def input_paths(folder: Path) -> dict[str, Path]:
    names = json.loads((folder / "names.json").read_text())
    return {name: folder / f"input_{index}.npy" for index, name in enumerate(names)}


def load_inputs(folder: Path) -> dict[str, Array]:
    return {name: np.load(path) for name, path in input_paths(folder).items()}


def save_outputs(folder: Path, outputs: list[Array]) -> None:
    folder.mkdir(exist_ok=True)
    for index, value in enumerate(outputs):
        np.save(folder / f"output_{index}.npy", value)


@contextmanager
def making(folder: Path) -> Iterator[Path]:
    """Gives an empty folder, which takes the wanted one's place if all goes well."""
    folder.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=folder.parent) as scratch:
        unfinished = Path(scratch, folder.name)
        unfinished.mkdir()
        yield unfinished
        unfinished.rename(folder)
