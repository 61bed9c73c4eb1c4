"""Where each op went, and why. docs/report.md explains the figures."""

from __future__ import annotations

import ctypes
import json
from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any, TypeVar

from nettransform._c import Handle, lib

T = TypeVar("T")


@dataclass(frozen=True)
class Partition:
    backend: str
    ops: list[int]  # their net_pos, in the order that they run
    inputs: list[str]
    outputs: list[str]
    flops: float
    input_bytes: float
    output_bytes: float


@dataclass(frozen=True)
class Placement:
    net_pos: int
    type: str
    name: str
    partition: int | None  # None on the host
    reason: str | None  # why the first backend doesn't have it, or "folded"
    flops: float


@dataclass(frozen=True)
class Blocker:
    """An op type that is refused or blocked, and what would change if `backend` took it."""

    type: str
    backend: str
    reason: str
    ops: int
    flops: float
    partitions_saved: int
    partitions_left: int


class Report:
    def __init__(self, handle: Handle) -> None:
        self._handle = handle

    def _text(self, write: Any) -> str:
        text = ctypes.c_void_p()
        write(self._handle, ctypes.byref(text))
        try:
            return ctypes.string_at(text).decode()
        finally:
            lib.nt_report_free_text(self._handle, text)

    def to_json(self) -> str:
        return self._text(lib.nt_report_to_json)

    def to_dot(self) -> str:
        """A picture for Graphviz."""
        return self._text(lib.nt_report_to_dot)

    @cached_property
    def _members(self) -> Any:
        return json.loads(self.to_json())

    def _list(self, key: str, kind: type[T]) -> list[T]:
        names = [field.name for field in fields(kind)]  # type: ignore[arg-type]
        return [kind(*map(item.get, names)) for item in self._members[key]]

    @cached_property
    def partitions(self) -> list[Partition]:
        return self._list("partitions", Partition)

    @cached_property
    def host_ops(self) -> list[Placement]:
        return self._list("host_ops", Placement)

    @cached_property
    def ops(self) -> list[Placement]:
        """All of them, by net_pos."""
        return sorted(self._list("partition_ops", Placement) + self.host_ops, key=lambda op: op.net_pos)

    @cached_property
    def blockers(self) -> list[Blocker]:
        """From the one that would save most partitions."""
        return self._list("blockers", Blocker)

    @property
    def warnings(self) -> list[str]:
        """What went wrong while a predictor was made."""
        return list(self._members["warnings"])

    @property
    def flops(self) -> float:
        return float(self._members["flops"])

    @property
    def offloaded_share(self) -> float:
        """From 0 to 1: of the FLOPs, on backends other than cpu."""
        return float(self._members["offloaded_share"])

    def __repr__(self) -> str:
        return f"<Report of {len(self.ops)} ops, with {len(self.partitions)} partitions>"
