"""Writes small ONNX models, Caffe2 nets and tensors, and reads .npy, with the standard library alone."""

from __future__ import annotations

import ast
import math
import struct
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, Union

Shape = Sequence[Union[int, str]]


class ElementType(NamedTuple):
    onnx: int
    numpy: str
    struct: str


TYPES = {
    "float32": ElementType(1, "<f4", "f"),
    "uint8": ElementType(2, "|u1", "B"),
    "int32": ElementType(6, "<i4", "i"),
    "int64": ElementType(7, "<i8", "q"),
    "float16": ElementType(10, "<f2", "e"),
    "float64": ElementType(11, "<f8", "d"),
}


@dataclass
class Tensor:
    shape: Sequence[int]
    values: Sequence[float]
    dtype: str = "float32"

    def data(self) -> bytes:
        return struct.pack(f"<{len(self.values)}{TYPES[self.dtype].struct}", *self.values)


@dataclass
class Op:
    type: str
    inputs: Sequence[str]
    outputs: Sequence[str]
    attrs: dict[str, int] = field(default_factory=dict)


@dataclass
class Port:
    name: str
    shape: Shape
    dtype: str = "float32"


def zeros(*shape: int, dtype: str = "float32") -> Tensor:
    return Tensor(shape, [0] * math.prod(shape), dtype)


def varint(value: int) -> bytes:
    encoded = bytearray()
    while value > 0x7F:
        encoded.append(value & 0x7F | 0x80)
        value >>= 7
    return bytes([*encoded, value])


def fields(number: int, *values: int | str | bytes) -> bytes:
    """A protobuf field for each value. A lone surrogate in a string stands for a byte that is not UTF-8."""
    encoded = []
    for value in values:
        if isinstance(value, int):
            encoded.append(varint(number << 3) + varint(value))
        else:
            payload = value.encode(errors="surrogateescape") if isinstance(value, str) else value
            encoded.append(varint(number << 3 | 2) + varint(len(payload)) + payload)
    return b"".join(encoded)


def npy(tensor: Tensor) -> bytes:
    header = repr({"descr": TYPES[tensor.dtype].numpy, "fortran_order": False, "shape": tuple(tensor.shape)})
    header += " " * (-(len(header) + 11) % 64) + "\n"
    return b"\x93NUMPY\x01\x00" + struct.pack("<H", len(header)) + header.encode() + tensor.data()


def parse_npy(content: bytes) -> Tensor:
    (length,) = struct.unpack_from("<H", content, 8)
    header = ast.literal_eval(content[10 : 10 + length].decode())
    dtype = next(name for name, element in TYPES.items() if element.numpy == header["descr"])
    values = struct.unpack(f"<{math.prod(header['shape'])}{TYPES[dtype].struct}", content[10 + length :])
    return Tensor(list(header["shape"]), list(values), dtype)


def tensor_proto(tensor: Tensor, name: str = "") -> bytes:
    return (
        fields(1, *tensor.shape)
        + fields(2, TYPES[tensor.dtype].onnx)
        + fields(8, name)
        + fields(9, tensor.data())
    )


def onnx_value_info(port: Port) -> bytes:
    dims = [fields(2 if isinstance(dim, str) else 1, dim) for dim in port.shape]
    tensor_type = fields(1, TYPES[port.dtype].onnx) + fields(2, fields(1, *dims))
    return fields(1, port.name) + fields(2, fields(1, tensor_type))


def operator(op: Op, attrs: Sequence[bytes]) -> bytes:
    """Both formats number these fields alike."""
    return fields(1, *op.inputs) + fields(2, *op.outputs) + fields(4, op.type) + fields(5, *attrs)


def onnx_node(op: Op) -> bytes:
    return operator(
        op, [fields(1, name) + fields(3, value) + fields(20, 2) for name, value in op.attrs.items()]
    )


def onnx_model(
    ops: Sequence[Op],
    inputs: Sequence[Port],
    outputs: Sequence[Port],
    weights: dict[str, Tensor] | None = None,
) -> bytes:
    graph = (
        fields(1, *map(onnx_node, ops))
        + fields(2, "sample")
        + fields(5, *(tensor_proto(tensor, name) for name, tensor in (weights or {}).items()))
        + fields(11, *map(onnx_value_info, inputs))
        + fields(12, *map(onnx_value_info, outputs))
    )
    return fields(1, 8) + fields(7, graph) + fields(8, fields(1, "") + fields(2, 17))


def caffe2_operator(op: Op) -> bytes:
    return operator(op, [fields(1, name) + fields(3, value) for name, value in op.attrs.items()])


def caffe2_net(ops: Sequence[Op], inputs: Sequence[str], outputs: Sequence[str]) -> bytes:
    return (
        fields(1, "sample") + fields(2, *map(caffe2_operator, ops)) + fields(7, *inputs) + fields(8, *outputs)
    )


def caffe2_fill(name: str, tensor: Tensor) -> bytes:
    shape = fields(1, "shape") + fields(6, *tensor.shape)
    values = fields(1, "values") + b"".join(b"\x2d" + struct.pack("<f", value) for value in tensor.values)
    return operator(Op("GivenTensorFill", [], [name]), [shape, values])


def caffe2_init_net(weights: dict[str, Tensor]) -> bytes:
    return fields(1, "init") + fields(2, *(caffe2_fill(name, tensor) for name, tensor in weights.items()))
