"""Runs Caffe2's own ONNXIFI transform, against the backend in onnxifi_probe.c. Needs Caffe2's Python."""

from __future__ import annotations

import ctypes
import functools
import os
import shlex
import subprocess
import tempfile
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from caffe2.proto import caffe2_pb2
from caffe2.python import workspace

Judge = ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_void_p, ctypes.c_size_t)
DimType = caffe2_pb2.TensorBoundShape


@functools.cache
def probe() -> ctypes.CDLL:
    """Caffe2 opens "libonnxifi.so", and gets the library that is already loaded under that name."""
    with tempfile.TemporaryDirectory() as folder:
        library = Path(folder, "libonnxifi.so")
        source = Path(__file__).with_name("onnxifi_probe.c")
        flags = ["-shared", "-fPIC", f"-Wl,-soname,{library.name}", "-o", str(library), str(source)]
        subprocess.run([*shlex.split(os.environ.get("CC", "cc")), *flags], check=True)
        return ctypes.CDLL(str(library))


def _payloads(message: bytes, number: int) -> Iterator[bytes]:
    """One length-prefixed field of a message that has no fixed-width ones."""
    rest = iter(message)

    def varint(byte: int) -> int:
        return byte if byte < 0x80 else (byte & 0x7F) | varint(next(rest)) << 7

    for first in rest:
        tag, value = varint(first), varint(next(rest))
        payload = bytes(next(rest) for _ in range(value)) if tag & 7 == 2 else b""
        if tag >> 3 == number:
            yield payload


def _onnx_op_types(model: bytes) -> list[str]:
    """ModelProto.graph.node.op_type, since Caffe2's Python has no `onnx`."""
    nodes = [node for graph in _payloads(model, 7) for node in _payloads(graph, 1)]
    return [op_type.decode() for node in nodes for op_type in _payloads(node, 4)]


def bound_shapes(shapes: Mapping[str, Sequence[Any]], max_batch_size: int, max_seq_size: int = 1) -> Any:
    """A TensorBoundShapes. A shape is `dims`, `(dims, data_type)` or `(dims, data_type, dim_types)`.

    By default it is FLOAT, with a first axis of type BATCH and the rest CONSTANT.
    """
    message = caffe2_pb2.TensorBoundShapes(max_batch_size=max_batch_size, max_feature_len=max_seq_size)
    for name, given in shapes.items():
        dims, *rest = given if given and isinstance(given[0], Sequence) else [given]
        batch_first = [DimType.CONSTANT if axis else DimType.BATCH for axis in range(len(dims))]
        entry = message.shapes.add(name=name, dim_type=rest[1] if len(rest) > 1 else batch_first)
        entry.shape.dims.extend(dims)
        entry.shape.data_type = rest[0] if rest else caffe2_pb2.TensorProto.FLOAT
    return message


def caffe2_transform(
    net: Any,
    init_net: Any = None,
    hints: Any = None,
    *,
    weights: Mapping[str, Any] | None = None,
    weight_names: Iterable[str] | None = None,
    blocklist: Iterable[int] = (),
    refuse: Collection[str] = (),
    accepts: Callable[[Any], bool] | None = None,
    max_batch_size: int = 1,
    max_seq_size: int = 1,
    timeout: int = 0,
    adjust_batch: bool = True,
    debug: bool = False,
    merge_fp32_inputs_into_fp16: bool = False,
    net_ssa_rewritten: bool = False,
    use_onnx: bool = False,
) -> Any:
    """The transformed NetDef. Resets Caffe2's workspace, and leaves the weights in it.

    `hints` is a TensorBoundShapes, or what `bound_shapes` takes. The weights are `weights` and what
    `init_net` makes, less the hinted names. The backend refuses the op types in `refuse` (ONNX's, with
    `use_onnx`), and each query for which `accepts` is false: a one-op NetDef, or a ModelProto's bytes.
    `debug` writes into the current folder. The other options are Caffe2's.
    """
    if not isinstance(hints, caffe2_pb2.TensorBoundShapes):
        hints = bound_shapes(hints or {}, max_batch_size, max_seq_size)
    workspace.ResetWorkspace()
    if init_net is not None:
        workspace.RunNetOnce(init_net)
    for name, value in (weights or {}).items():
        workspace.FeedBlob(name, value)
    for name in {shape.name for shape in hints.shapes}.intersection(workspace.Blobs()):
        workspace.C.Workspace.current._remove_blob(name)  # it would outrank its hint

    failures: list[Exception] = []

    def judge(address: int, size: int) -> bool:
        try:
            query = ctypes.string_at(address, size)
            asked = query if use_onnx else caffe2_pb2.NetDef.FromString(query)
            types = _onnx_op_types(query) if use_onnx else [op.type for op in asked.op]  # type: ignore[union-attr]
            return not any(name in refuse for name in types) and (accepts is None or bool(accepts(asked)))
        except Exception as failure:  # ctypes would only print it
            failures.append(failure)
            return False

    callback = Judge(judge)
    probe().probe_set_judge(callback)
    result = workspace.C.onnxifi(
        net.SerializeToString(),
        hints.SerializeToString(),
        list(blocklist),
        workspace.Blobs() if weight_names is None else list(weight_names),
        max_batch_size,
        max_seq_size,
        timeout,
        adjust_batch,
        debug,
        merge_fp32_inputs_into_fp16,
        net_ssa_rewritten,
        use_onnx,
    )
    if failures:
        raise failures[0]
    return caffe2_pb2.NetDef.FromString(result)
