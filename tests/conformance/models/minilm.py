"""The sentence encoder all-MiniLM-L6-v2, with its trained weights."""

from __future__ import annotations

from pathlib import Path

import numpy as np
from huggingface_hub import hf_hub_download

from harness import Array

VOCABULARY_SIZE = 30522


def download(*, quantized: bool = False) -> Path:
    """Fetches the model's 90 MB, or 23 MB if quantized, into Hugging Face's cache, unless it is there."""
    file = "onnx/model_quantized.onnx" if quantized else "onnx/model.onnx"
    return Path(hf_hub_download("Xenova/all-MiniLM-L6-v2", file))


def draw_inputs(batch: int, sequence: int) -> dict[str, Array]:
    """Random tokens. The first sentence has the full length, and the others are padded to it."""
    rng = np.random.default_rng([batch, sequence])
    lengths = rng.integers(1, sequence, (batch, 1), endpoint=True)
    lengths[0] = sequence
    mask = (np.arange(sequence) < lengths).astype(np.int64)
    return {
        "input_ids": rng.integers(1, VOCABULARY_SIZE, (batch, sequence)) * mask,
        "attention_mask": mask,
        "token_type_ids": rng.integers(0, 2, (batch, sequence)) * mask,
    }
