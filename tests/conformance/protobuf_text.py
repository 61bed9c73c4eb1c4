"""Compares our protobuf text with that of google.protobuf.text_format, both ways."""

from __future__ import annotations

from collections.abc import Collection
from pathlib import Path
from typing import Any

import numpy as np
from google.protobuf import text_format

import harness

MAX_DEPTH = 9
LAYOUTS: list[dict[str, Any]] = [
    {},
    {"as_one_line": True, "pointy_brackets": True},
    {"use_short_repeated_primitives": True, "use_index_order": True},
]


def fill_every_field(message: Any, choice: int = 0, left_out: Collection[str] = ()) -> None:
    """Sets each field, but none within itself. Of a oneof, `choice` picks the member."""
    for field in message.DESCRIPTOR.fields:
        rivals = list(field.containing_oneof.fields) if field.containing_oneof else [field]
        if field is not rivals[choice % len(rivals)]:
            continue
        member = getattr(message, field.name)
        is_repeated = hasattr(member, "extend")
        if field.message_type:
            if field.full_name not in left_out and len(left_out) < MAX_DEPTH:
                inner = member.add() if is_repeated else member
                inner.SetInParent()
                fill_every_field(inner, choice, (*left_out, field.full_name))
            continue
        samples = {field.TYPE_STRING: "é'\"\\\n", field.TYPE_BYTES: bytes(range(256)), field.TYPE_BOOL: True}
        value = samples.get(field.type, 1)
        if is_repeated:
            member.extend(
                [entry.number for entry in field.enum_type.values] if field.enum_type else [value] * 2
            )
        elif field.name == "data_location":
            message.data_location = message.DEFAULT  # external data is refused
        elif field.enum_type:
            setattr(message, field.name, field.enum_type.values[choice % len(field.enum_type.values)].number)
        else:
            setattr(message, field.name, value)


def draw_floats(dtype: Any) -> list[float]:
    """Random bit patterns, and the type's extremes."""
    drawn = np.frombuffer(np.random.default_rng(0).bytes(16000), dtype)
    info = np.finfo(dtype)
    extremes = np.array([0.0, -0.0, np.inf, -np.inf, 0.1, 7.038531e-26, info.max, info.min, info.tiny], dtype)
    return [*drawn[np.isfinite(drawn)].tolist(), *extremes.tolist()]


def convert(content: bytes, target: Path) -> bytes:
    """Has the library load `content`, and save it as `target`."""
    source = target.with_name("source")
    source.write_bytes(content)
    harness.execute(harness.program("NETTRANSFORM_RESAVE"), "net", source, "", target, "")
    return target.read_bytes()


def assert_same(actual: Any, expected: Any) -> None:
    """By their bytes, so that NaNs and the signs of zeros count."""
    if actual.SerializePartialToString() != expected.SerializePartialToString():
        raise AssertionError(f"got\n{actual}\nand not\n{expected}")


def check_reading(text: str, expected: Any, folder: Path) -> None:
    assert_same(type(expected).FromString(convert(text.encode(), folder / "saved.pb")), expected)


def check_both_ways(message: Any, folder: Path) -> None:
    ours = convert(message.SerializeToString(), folder / "saved.pbtxt").decode("ascii")
    assert_same(text_format.Parse(ours, type(message)()), message)
    check_reading(ours, message, folder)
    for layout in LAYOUTS:
        theirs = text_format.MessageToString(message, **layout)
        check_reading(theirs, text_format.Parse(theirs, type(message)()), folder)
