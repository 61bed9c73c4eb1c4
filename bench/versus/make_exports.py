"""Exports models with PyTorch's defaults: python -m versus.make_exports ROOT MODEL...

The mobile nets are built from their papers' tables, in the layers that torchvision uses.
"""

from __future__ import annotations

import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch
import transformers
from torch import nn

from models import torch_export
from versus import workloads

CLASSES = 1000

# Each stage's expansion, kernel size, first stride, channels and blocks.
MOBILENET_V2 = (
    (1, 3, 1, 16, 1),
    (6, 3, 2, 24, 2),
    (6, 3, 2, 32, 3),
    (6, 3, 2, 64, 4),
    (6, 3, 1, 96, 3),
    (6, 3, 2, 160, 3),
    (6, 3, 1, 320, 1),
)
EFFICIENTNET_B0 = (
    (1, 3, 1, 16, 1),
    (6, 3, 2, 24, 2),
    (6, 5, 2, 40, 2),
    (6, 3, 2, 80, 3),
    (6, 5, 1, 112, 3),
    (6, 5, 2, 192, 4),
    (6, 3, 1, 320, 1),
)


class Merge(nn.Module):  # type: ignore[misc]
    """Adds a branch's result to its input, or multiplies them."""

    def __init__(self, merge: Callable[..., Any], *branch: nn.Module) -> None:
        super().__init__()
        self.merge, self.branch = merge, nn.Sequential(*branch)

    def forward(self, value: torch.Tensor) -> Any:
        return self.merge(self.branch(value), value)


def conv(inputs: int, outputs: int, kernel: int = 1, stride: int = 1, groups: int = 1) -> nn.Module:
    layer = nn.Conv2d(inputs, outputs, kernel, stride, kernel // 2, groups=groups, bias=False)
    return nn.Sequential(layer, nn.BatchNorm2d(outputs))


def excitation(channels: int, squeezed: int) -> nn.Module:
    squeeze = nn.AdaptiveAvgPool2d(1), nn.Conv2d(channels, squeezed, 1), nn.SiLU()
    return Merge(torch.mul, *squeeze, nn.Conv2d(squeezed, channels, 1), nn.Sigmoid())


def mobile_net(is_efficientnet: bool = False, width: float = 1) -> nn.Module:
    def widen(channels: int) -> int:
        return int(channels * width + 4) // 8 * 8

    activation = nn.SiLU if is_efficientnet else nn.ReLU6
    channels = widen(32)
    layers = [conv(3, channels, 3, 2), activation()]
    for expansion, kernel, first_stride, outputs, count in (
        EFFICIENTNET_B0 if is_efficientnet else MOBILENET_V2
    ):
        for stride in [first_stride] + [1] * (count - 1):
            wide = channels * expansion
            block = [conv(channels, wide), activation()] if expansion > 1 else []
            block += [conv(wide, wide, kernel, stride, groups=wide), activation()]
            if is_efficientnet:
                block.append(excitation(wide, channels // 4))
            block.append(conv(wide, widen(outputs)))
            layers += [Merge(torch.add, *block)] if stride == 1 and channels == widen(outputs) else block
            channels = widen(outputs)
    layers += [conv(channels, widen(1280)), activation(), nn.AdaptiveAvgPool2d(1), nn.Flatten()]
    return nn.Sequential(*layers, nn.Linear(widen(1280), CLASSES))


def untrained(model: nn.Module, logits: Callable[[Any], Any] = lambda result: result) -> torch_export.Export:
    """One pass in training mode gives each normalization statistics that keep its values near 1."""
    for layer in model.modules():
        if isinstance(layer, nn.BatchNorm2d):
            layer.momentum = None
            nn.init.uniform_(layer.weight, 0.7, 1.3)
            nn.init.uniform_(layer.bias, 0, 1)
    with torch.no_grad():
        model.train()(torch.randn(4, 3, 224, 224))
    pixels = torch_export.Input("pixel_values", torch.zeros(torch_export.BATCH, 3, 224, 224), {0: "batch"})
    return torch_export.Export(model, lambda model, images: [logits(model(images))], [pixels], ["logits"])


def resnet18() -> torch_export.Export:
    config = transformers.ResNetConfig(
        layer_type="basic", depths=[2] * 4, hidden_sizes=[64, 128, 256, 512], num_labels=CLASSES
    )
    return untrained(transformers.ResNetForImageClassification(config), lambda result: result.logits)


MODELS: dict[str, Callable[[], torch_export.Export]] = {
    "resnet50": lambda: torch_export.classifier("microsoft/resnet-50", {0: "batch"}),
    "resnet18": resnet18,
    "mobilenetv2": lambda: untrained(mobile_net()),
    "mobilenetv2-1.4": lambda: untrained(mobile_net(width=1.4)),
    "efficientnet-b0": lambda: untrained(mobile_net(is_efficientnet=True)),
    "vit": torch_export.vit,
    "distilgpt2": torch_export.distilgpt2,
}


def make(name: str) -> torch_export.Export:
    """With the same weights each time."""
    torch.set_num_threads(1)
    torch.manual_seed(0)
    return MODELS[name]()


if __name__ == "__main__":
    for name in sys.argv[2:]:
        torch_export.write(make(name), "default", workloads.onnx_path(Path(sys.argv[1]), name).parent)
