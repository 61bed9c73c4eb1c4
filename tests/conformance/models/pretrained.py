"""Inputs for the models that torch_export.py writes, and ONNX Runtime's answers.

Sizes grow, shrink and come back, so that a plan or buffer left by one run meets another.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import cache
from pathlib import Path

import numpy as np
from onnxruntime import InferenceSession

import harness
from cuts import Case
from harness import Array
from models import minilm, onnx_runtime

Inputs = dict[str, Array]

WHISPER_PROMPT = [50258, 50259, 50359, 50363]  # start, English, transcribe, no timestamps
GPT2_VOCABULARY_SIZE = 50257


def path(name: str, exporter: str) -> Path:
    return harness.program("NETTRANSFORM_EXPORTS") / name / exporter / "model.onnx"


def noise(*shape: int) -> Array:
    return np.random.default_rng(shape).uniform(-1, 1, shape).astype(np.float32)


def ask(session: InferenceSession, inputs: Inputs) -> Case:
    ordered = {port.name: inputs[port.name] for port in session.get_inputs()}
    return Case(ordered, session.run(None, ordered))


def resnet50(session: InferenceSession) -> list[Case]:
    sizes = [(1, 224, 224), (3, 64, 97), (2, 32, 32), (1, 224, 224)]
    return [ask(session, {"pixel_values": noise(batch, 3, *image)}) for batch, *image in sizes]


def vit(session: InferenceSession) -> list[Case]:
    return [ask(session, {"pixel_values": noise(batch, 3, 224, 224)}) for batch in (1, 2)]


def distilbert(session: InferenceSession) -> list[Case]:
    sizes = [(1, 7), (3, 33), (1, 1), (4, 2), (1, 7)]
    return [ask(session, minilm.draw_inputs(*size)) for size in sizes]  # the two share a vocabulary


def generate(session: InferenceSession, prompt: Array, fixed: Inputs, steps: int) -> list[Case]:
    """Greedy decoding: the prompt with an empty past, then a token at a time with the last step's cache.

    A token of 0 in the prompt is padding.
    """
    ports = [port for port in session.get_inputs() if port.name.startswith("past.")]
    past = {port.name: np.zeros((len(prompt), port.shape[1], 0, port.shape[3]), np.float32) for port in ports}
    ids, mask = prompt, (prompt != 0).astype(np.int64)
    cases = []
    for _ in range(steps):
        cases.append(ask(session, {"input_ids": ids, "attention_mask": mask, **fixed, **past}))
        logits, *present = cases[-1].expected
        ids = logits[:, -1:].argmax(axis=-1)
        mask = np.concatenate([mask, np.ones_like(ids)], axis=1)
        past = dict(zip(past, present))
    return cases


def gpt2_prompts() -> Array:
    return np.random.default_rng(0).integers(1, GPT2_VOCABULARY_SIZE, (3, 9))


def distilgpt2(session: InferenceSession) -> list[Case]:
    prompts = gpt2_prompts()
    prompts[1, 2:6] = 0
    return generate(session, prompts[:1, :6], {}, 4) + generate(session, prompts, {}, 3)


def left_padded_distilgpt2(exporter: str) -> list[Case]:
    """The padding's own queries see no key."""
    prompts = gpt2_prompts()
    prompts[1, :4] = 0
    return generate(onnx_runtime.open_session(path("distilgpt2", exporter)), prompts, {}, 2)


def whisper_encoder(session: InferenceSession) -> list[Case]:
    return [ask(session, {"input_features": noise(batch, 80, 3000)}) for batch in (1, 2)]


def whisper_decoder(session: InferenceSession) -> list[Case]:
    (audio,) = cases("whisper_encoder", "default")[-1].expected
    prompts = np.array([WHISPER_PROMPT] * len(audio), np.int64)
    whole = generate(session, prompts[:1], {"audio": audio[:1]}, 3)
    return whole + generate(session, prompts[:, :2], {"audio": audio[:, :50]}, 3)


MODELS: dict[str, Callable[[InferenceSession], list[Case]]] = {
    ask_all.__name__: ask_all
    for ask_all in (resnet50, vit, distilbert, distilgpt2, whisper_encoder, whisper_decoder)
}


@cache
def cases(name: str, exporter: str) -> list[Case]:
    return MODELS[name](onnx_runtime.open_session(path(name, exporter)))
