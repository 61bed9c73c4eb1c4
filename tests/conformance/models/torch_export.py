"""Exports pretrained models from huggingface.co to ONNX, as a user of PyTorch would.

    torch_export.py FOLDER

Writes FOLDER/NAME/EXPORTER/model.onnx for each model and exporter, unless it is there.
"""

from __future__ import annotations

import sys
import tempfile
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
import transformers

# The exporter takes a size of 0 or 1 for a constant, and may take equal sizes for one symbol.
BATCH, SEQUENCE, PAST = 2, 5, 3

Tensors = Sequence[torch.Tensor]


@dataclass
class Input:
    name: str
    example: torch.Tensor
    free_axes: dict[int, str]


class Export(torch.nn.Module):  # type: ignore[misc]
    """A model behind a function of plain tensors, with the names of its inputs and outputs."""

    def __init__(
        self, model: Any, call: Callable[..., Tensors], inputs: list[Input], outputs: list[str]
    ) -> None:
        super().__init__()
        self.model, self.call, self.inputs, self.outputs = model, call, inputs, outputs

    def forward(self, *tensors: torch.Tensor) -> Tensors:
        return tuple(self.call(self.model, *tensors))


def tokens(name: str, length: int = SEQUENCE, symbol: str = "sequence") -> Input:
    return Input(name, torch.ones(BATCH, length, dtype=torch.int64), {0: "batch", 1: symbol})


def cache_names(prefix: str, layers: int) -> list[str]:
    return [f"{prefix}.{layer}.{part}" for layer in range(layers) for part in ("key", "value")]


def past_inputs(layers: int, heads: int, width: int) -> list[Input]:
    shape = (BATCH, heads, PAST, width // heads)
    return [Input(name, torch.zeros(shape), {0: "batch", 2: "past"}) for name in cache_names("past", layers)]


def as_cache(past: Tensors) -> Any:
    return transformers.DynamicCache(zip(past[0::2], past[1::2]))


def from_cache(cache: Any) -> Tensors:
    return [part for layer in cache.layers for part in (layer.keys, layer.values)]


def classifier(repository: str, free_axes: dict[int, str]) -> Export:
    model = transformers.AutoModelForImageClassification.from_pretrained(repository)
    pixels = Input("pixel_values", torch.zeros(BATCH, 3, 224, 224), free_axes)
    return Export(model, lambda model, images: [model(images).logits], [pixels], ["logits"])


def resnet50() -> Export:
    return classifier("microsoft/resnet-50", {0: "batch", 2: "height", 3: "width"})


def vit() -> Export:
    return classifier("google/vit-base-patch16-224", {0: "batch"})


def distilbert() -> Export:
    def call(model: Any, ids: torch.Tensor, mask: torch.Tensor) -> Tensors:
        return [model(input_ids=ids, attention_mask=mask).last_hidden_state]

    model = transformers.AutoModel.from_pretrained("distilbert/distilbert-base-uncased")
    return Export(model, call, [tokens("input_ids"), tokens("attention_mask")], ["last_hidden_state"])


def distilgpt2() -> Export:
    def call(model: Any, ids: torch.Tensor, mask: torch.Tensor, *past: torch.Tensor) -> Tensors:
        result = model(input_ids=ids, attention_mask=mask, past_key_values=as_cache(past), use_cache=True)
        return [result.logits, *from_cache(result.past_key_values)]

    model = transformers.AutoModelForCausalLM.from_pretrained("distilbert/distilgpt2")
    config = model.config
    inputs = [tokens("input_ids"), tokens("attention_mask", PAST + SEQUENCE, "total")]
    inputs += past_inputs(config.n_layer, config.n_head, config.n_embd)
    return Export(model, call, inputs, ["logits", *cache_names("present", config.n_layer)])


def whisper() -> Any:
    return transformers.WhisperForConditionalGeneration.from_pretrained("openai/whisper-tiny")


def whisper_encoder() -> Export:
    model = whisper().model.encoder
    shape = (BATCH, model.config.num_mel_bins, 2 * model.config.max_source_positions)
    features = Input("input_features", torch.zeros(shape), {0: "batch"})
    return Export(model, lambda model, mel: [model(mel).last_hidden_state], [features], ["audio"])


def whisper_decoder() -> Export:
    def call(model: Any, ids: torch.Tensor, audio: torch.Tensor, *past: torch.Tensor) -> Tensors:
        cache = transformers.EncoderDecoderCache(as_cache(past), transformers.DynamicCache())
        result = model(decoder_input_ids=ids, encoder_outputs=(audio,), past_key_values=cache, use_cache=True)
        return [result.logits, *from_cache(result.past_key_values.self_attention_cache)]

    model = whisper()
    config = model.config
    audio = torch.zeros(BATCH, config.max_source_positions, config.d_model)
    inputs = [tokens("input_ids"), Input("audio", audio, {0: "batch", 1: "frames"})]
    inputs += past_inputs(config.decoder_layers, config.decoder_attention_heads, config.d_model)
    return Export(model, call, inputs, ["logits", *cache_names("present", config.decoder_layers)])


MODELS = {
    make.__name__: make for make in (resnet50, vit, distilbert, distilgpt2, whisper_encoder, whisper_decoder)
}
EXPORTERS = ("default", "opset23", "torchscript")


def exporter_options(exporter: str, inputs: list[Input]) -> dict[str, Any]:
    if exporter == "torchscript":
        return {"dynamo": False, "dynamic_axes": {port.name: port.free_axes for port in inputs}}
    options = {"dynamic_shapes": {"tensors": tuple(port.free_axes for port in inputs)}}
    return {**options, "opset_version": 23} if exporter == "opset23" else options


def write(export: Export, exporter: str, folder: Path) -> None:
    """The folder appears only when it is complete."""
    folder.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=folder.parent) as scratch:
        unfinished = Path(scratch, exporter)
        unfinished.mkdir()
        torch.onnx.export(
            export.eval(),
            tuple(port.example for port in export.inputs),
            str(unfinished / "model.onnx"),
            input_names=[port.name for port in export.inputs],
            output_names=export.outputs,
            verbose=False,
            **exporter_options(exporter, export.inputs),
        )
        unfinished.rename(folder)


def main(folder: Path) -> None:
    torch.set_num_threads(1)
    for name in MODELS:
        for exporter in EXPORTERS:
            if not (folder / name / exporter).exists():
                write(MODELS[name](), exporter, folder / name / exporter)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
