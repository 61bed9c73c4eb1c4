"""One Caffe2 operator with its operands and arguments, to compare with the real Caffe2."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

from operands import Operand, Size, describe, normal

N, S = "batch", "seq"
ORDERS = ("NCHW", "NHWC")


@dataclass(frozen=True)
class Case:
    op: str
    operands: tuple[Operand, ...]
    arguments: dict[str, Any]
    n_outputs: int = 1
    n_read: int = 1  # how many of those are outputs of the net
    runs_empty_in_caffe2: bool = True
    needs_a_run: bool = False

    def __str__(self) -> str:
        return describe(self.op, self.operands, self.arguments)

    def outputs(self, count: int, read: int | None = None) -> Case:
        return replace(self, n_outputs=count, n_read=read or count)

    def lowered_in_a_run(self) -> Case:
        """Symbolic sizes and weights don't settle the op, so it can't be exported."""
        return replace(self, needs_a_run=True)

    def empty_only_here(self) -> Case:
        """Caffe2 fails on an empty batch, or leaves an output unwritten."""
        return replace(self, runs_empty_in_caffe2=False)


def case(op: str, *operands: Operand, **arguments: Any) -> Case:
    return Case(op, operands, arguments)


def in_order(order: str, first: Size, channels: int, *spatial: Size) -> Operand:
    return normal(first, channels, *spatial) if order == "NCHW" else normal(first, *spatial, channels)
