"""Loading, transforming and saving a net."""

from __future__ import annotations

import ctypes
import operator
import os
import threading
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal, Protocol, Union

from numpy.typing import DTypeLike

from nettransform._arrays import UNDEFINED, Array, Quantized, dtype_number, to_tensor
from nettransform._c import Handle, as_int64, encode, lib
from nettransform._context import Context, FilePath, Options, default_context, make_options
from nettransform._errors import ArgumentError
from nettransform._report import Report
from nettransform._structs import UNKNOWN, array_of, nt_source

_FORMAT_ONNX = 1


class Message(Protocol):
    def SerializeToString(self) -> bytes: ...  # noqa: N802


Source = Union[FilePath, bytes, bytearray, memoryview, Message]
Dims = Sequence[Union[int, str, None]]


@dataclass(frozen=True)
class Shape:
    """A hint with a type. A dim is a number, a symbol, or None for one that varies and has no name."""

    dims: Dims
    dtype: DTypeLike | None = None


Shapes = Union[Mapping[str, Union[Dims, Shape]], None]


def describe_source(source: Source) -> nt_source:
    if isinstance(source, (str, os.PathLike)):
        return nt_source(path=encode(os.fspath(source)))
    if not isinstance(source, (bytes, bytearray, memoryview)) and not hasattr(source, "SerializeToString"):
        raise TypeError(f"expected a path, bytes or a protobuf message, not {type(source).__name__}")
    data = bytes(source) if isinstance(source, (bytes, bytearray, memoryview)) else source.SerializeToString()
    return nt_source(data=data, size=len(data))


class Net:
    """A Caffe2 or ONNX net with its weights. `load` makes one."""

    def __init__(self, context: Context, workspace: Handle, handle: Handle) -> None:
        self.context = context
        self._workspace, self._handle = workspace, handle
        self._lock = threading.Lock()  # a transform needs the net alone

    @property
    def format(self) -> Literal["onnx", "caffe2"]:
        with self._lock:
            return "onnx" if lib.nt_net_format(self._handle) == _FORMAT_ONNX else "caffe2"

    def set_weight(self, name: str, value: Array | Quantized) -> None:
        """Copies it. Predictors that exist keep the old one."""
        tensor = to_tensor(self.context._handle, value, must_copy=True)
        lib.nt_workspace_set(self._workspace, encode(name), tensor.handle)

    def save(self, path: FilePath, init_path: FilePath | None = None) -> None:
        """In its own format, with its cut. A Caffe2 net's weights go to `init_path`."""
        init = None if init_path is None else encode(os.fspath(init_path))
        with self._lock:
            lib.nt_net_save(self._workspace, self._handle, encode(os.fspath(path)), init)

    def export_onnx(self, path: FilePath, shapes: Shapes = None) -> None:
        """As one standard ONNX model, with no cut."""
        hints = make_hints(self.context, shapes, None)
        with self._lock:
            lib.nt_net_export_onnx(self._workspace, self._handle, hints, None, encode(os.fspath(path)))


def load(
    model: Source,
    init: Source | None = None,
    *,
    weights: Mapping[str, Array | Quantized] | None = None,
    options: Options = None,
    context: Context | None = None,
) -> Net:
    """Loads a file, bytes or a protobuf message. A Caffe2 net's weights are its `init` net, or `weights`.

    A file is mapped, so replace it only by renaming, or pass the option mmap=False.
    """
    context = context or default_context()
    workspace = Handle.made_by(lib.nt_workspace_create, lib.nt_workspace_release, context._handle)
    sources = [None if source is None else ctypes.byref(describe_source(source)) for source in (model, init)]
    settings = make_options(context, options)
    net = Net(
        context,
        workspace,
        Handle.made_by(lib.nt_net_load_from, lib.nt_net_release, workspace, *sources, settings),
    )
    for name, value in (weights or {}).items():
        net.set_weight(name, value)
    return net


def _size_of(name: str, dim: int | str | None) -> int:
    if dim is None or isinstance(dim, str):
        return UNKNOWN
    return as_int64(operator.index(dim), f"a size of '{name}'")


def make_hints(context: Context, shapes: Shapes, bounds: Mapping[str, int] | None) -> Handle:
    hints = Handle.made_by(lib.nt_shape_hints_create, lib.nt_shape_hints_release, context._handle)
    for name, given in (shapes or {}).items():
        shape = given if isinstance(given, Shape) else Shape(given)
        if isinstance(shape.dims, str):
            raise TypeError(
                f"the shape of '{name}' must be a list of sizes and symbols, such as ('batch', 4)"
            )
        sizes = array_of(ctypes.c_int64, [_size_of(name, dim) for dim in shape.dims])
        symbols = array_of(
            ctypes.c_char_p, [encode(dim) if isinstance(dim, str) else None for dim in shape.dims]
        )
        dtype = UNDEFINED if shape.dtype is None else dtype_number(shape.dtype)
        lib.nt_shape_hints_add(hints, encode(name), dtype, len(sizes), sizes, symbols)
    for symbol, bound in (bounds or {}).items():
        lib.nt_shape_hints_bound(hints, encode(symbol), as_int64(bound, f"the bound of '{symbol}'"))
    return hints


def _make_blocklist(context: Context, entries: Iterable[Any]) -> Handle:
    blocklist = Handle.made_by(lib.nt_blocklist_create, lib.nt_blocklist_release, context._handle)
    for entry in [entries] if isinstance(entries, str) else entries:
        if isinstance(entry, str):
            lib.nt_blocklist_add_types(blocklist, encode(entry))
        elif hasattr(entry, "__index__"):
            position = as_int64(operator.index(entry), "a blocked position")
            lib.nt_blocklist_add_range(blocklist, position, position)
        else:
            raise ArgumentError(f"a blocklist holds positions and op types, not {entry!r}")
    return blocklist


def transform_with_hints(net: Net, hints: Handle, blocklist: Iterable[int | str], options: Options) -> Report:
    rest = (hints, _make_blocklist(net.context, blocklist), make_options(net.context, options))
    with net._lock:
        return Report(
            Handle.made_by(lib.nt_transform_with, lib.nt_report_release, net._workspace, net._handle, *rest)
        )


def transform(
    net: Net,
    shapes: Shapes = None,
    bounds: Mapping[str, int] | None = None,
    blocklist: Iterable[int | str] = (),
    options: Options = None,
) -> Report:
    """Cuts the net in place for the backends of its context. On failure nothing changes.

    `shapes` are hints such as {"x": ("batch", 4)}, and `bounds` the largest sizes of symbols. `blocklist`
    keeps ops on the host, by position or by type.
    """
    return transform_with_hints(net, make_hints(net.context, shapes, bounds), blocklist, options)
