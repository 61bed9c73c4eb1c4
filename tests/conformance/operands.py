"""Seeded operands for tests of single operators, with sizes that may be symbols."""

from __future__ import annotations

import zlib
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any, Union

import numpy as np

from harness import Array

Size = Union[int, str]
Sizes = Mapping[str, int]
Draw = Callable[[np.random.Generator, tuple[int, ...]], Any]

SIZES = {"batch": 3, "seq": 7}
EMPTY_BATCH = {**SIZES, "batch": 0}


@dataclass(frozen=True)
class Operand:
    """An input of each run, or a weight."""

    dims: tuple[Size, ...]
    dtype: str
    draw: Draw
    is_weight: bool = False

    def make(self, sizes: Sizes, seed: str) -> Array:
        shape = tuple(sizes[dim] if isinstance(dim, str) else dim for dim in self.dims)
        generator = np.random.default_rng(zlib.crc32(seed.encode()))
        return np.asarray(self.draw(generator, shape)).astype(self.dtype).reshape(shape)

    def hint(self, name: str) -> str:
        return f"{name}:{','.join([*map(str, self.dims), self.dtype])}"

    def __str__(self) -> str:
        return ("w" if self.is_weight else "") + f"{self.dtype[0]}[{'x'.join(map(str, self.dims))}]"


def normal(*dims: Size, dtype: str = "float32", scale: float = 1) -> Operand:
    return Operand(dims, dtype, lambda generator, shape: generator.standard_normal(shape) * scale)


def positive(*dims: Size, dtype: str = "float32") -> Operand:
    return Operand(dims, dtype, lambda generator, shape: generator.uniform(0.5, 2, shape))


def uniform(*dims: Size, low: float, high: float) -> Operand:
    return Operand(dims, "float32", lambda generator, shape: generator.uniform(low, high, shape))


def integers(*dims: Size, low: int = 0, high: int, dtype: str = "int32") -> Operand:
    return Operand(dims, dtype, lambda generator, shape: generator.integers(low, high, shape))


def given(values: Any, dtype: str = "int64") -> Operand:
    return Operand(np.shape(values), dtype, lambda _generator, _shape: values)


def weight(operand: Operand) -> Operand:
    return replace(operand, is_weight=True)


def has_batch(operands: tuple[Operand, ...]) -> bool:
    return any("batch" in operand.dims for operand in operands)


def describe(op: str, operands: tuple[Operand, ...], arguments: Mapping[str, Any]) -> str:
    """A test's id, which also seeds its operands."""
    words = [op, *map(str, operands), *(f"{name}={value}" for name, value in arguments.items())]
    return "-".join(words).replace(" ", "").replace("\n", "")
