"""The functions of caffe2.python.onnx.onnxifi, so that a script moves over by changing its import."""

from __future__ import annotations

import ctypes
import sys
import tempfile
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from nettransform._arrays import Array, Quantized, dtype_number
from nettransform._c import LIBRARY_FOLDER, Handle, decode, encode, lib
from nettransform._context import OptionValue, get_option, set_option
from nettransform._errors import ArgumentError, Error, NotFoundError
from nettransform._net import Net, describe_source, load, make_hints, transform_with_hints
from nettransform._structs import OpVisitor, array_of, nt_bound_shape, sized

__all__ = ["library_path", "onnxifi_caffe2_net", "onnxifi_get_option", "onnxifi_set_option"]

_CONSTANT, _BATCH = 1, 2


def library_path() -> str:
    """That of libonnxifi.so. Load it with ctypes.CDLL before the real Caffe2 is to run a cut."""
    return str(LIBRARY_FOLDER / "nettransform" / "libonnxifi.so")


def onnxifi_set_option(option_name: str, option_value: object) -> bool:
    """Sets an option of the default context or of its backends, and says whether that worked."""
    try:
        set_option(option_name, option_value if isinstance(option_value, bool) else str(option_value))
    except Error:
        return False
    return True


def onnxifi_get_option(option_name: str) -> str:
    """Empty if there is no such option."""
    try:
        return get_option(option_name)
    except Error:
        return ""


def _make_hints(net: Net, input_shapes: Any, max_batch_size: int, max_seq_size: int) -> Handle:
    hints = make_hints(net.context, None, None)
    if not isinstance(input_shapes, Mapping):
        lib.nt_shape_hints_load(hints, ctypes.byref(describe_source(input_shapes)))
        return hints
    for name, dims in input_shapes.items():
        shape = sized(
            nt_bound_shape,
            name=encode(name),
            dtype=dtype_number(np.float32),
            rank=len(dims),
            dims=array_of(ctypes.c_int64, dims),
            dim_types=array_of(ctypes.c_int, [_BATCH] + [_CONSTANT] * len(dims)),
            max_batch_size=max_batch_size,
            max_seq_size=max_seq_size,
        )
        lib.nt_shape_hints_add_bound_shape(hints, ctypes.byref(shape))
    return hints


def _names_read(net: Net) -> set[str]:
    names: set[str] = set()

    def visit(_: object, op: Any) -> None:
        names.update(map(decode, op.contents.inputs[: op.contents.n_inputs]))

    lib.nt_net_each_op(net._handle, OpVisitor(visit), None)
    return names


def _caffe2_blobs(names: Iterable[str]) -> dict[str, Array | Quantized]:
    """Those of Caffe2's own workspace, if the script uses that."""
    workspace = sys.modules.get("caffe2.python.workspace")
    blobs: dict[str, Array | Quantized] = {}
    for name in names:
        value = workspace.C.fetch_blob(name) if workspace and workspace.HasBlob(name) else None
        if isinstance(value, tuple):
            blobs[name] = Quantized(*value)
        elif isinstance(value, np.ndarray):
            blobs[name] = value
    return blobs


def onnxifi_caffe2_net(
    pred_net: Any,
    input_shapes: Any,
    max_batch_size: int = 1,
    max_seq_size: int = 1,
    debug: bool = False,
    use_onnx: bool = True,
    merge_fp32_inputs_into_fp16: bool = False,
    adjust_batch: bool = True,
    block_list: Sequence[int] | None = None,
    weight_names: Sequence[str] | None = None,
    net_ssa_rewritten: bool = False,
    timeout: int = 0,
    *,
    weights: Mapping[str, Array | Quantized] | None = None,
) -> Any:
    """Cuts a NetDef for the default context's backends, and gives a new NetDef; or for bytes, bytes.

    `input_shapes` is a dict of float32 shapes whose first size is the batch, or a TensorBoundShapes. The
    weights are those of Caffe2's workspace, unless `weights` gives them.
    """
    net = load(pred_net)
    if net.format != "caffe2":
        raise ArgumentError("pred_net is an ONNX model; use nettransform.transform for that")
    weights = _caffe2_blobs(weight_names or _names_read(net)) if weights is None else weights
    for name in weight_names or weights:
        if name not in weights:
            raise NotFoundError(f"weight_names lists '{name}', but there is no such tensor")
        net.set_weight(name, weights[name])

    options: dict[str, OptionValue] = {
        "max_batch_size": max_batch_size,
        "max_seq_size": max_seq_size,
        "debug_dir": "." if debug else None,
        "use_onnx": bool(use_onnx),
        "merge_fp32_inputs_into_fp16": bool(merge_fp32_inputs_into_fp16),
        "adjust_batch": bool(adjust_batch),
        "predictor_net_ssa_rewritten": bool(net_ssa_rewritten),
        "timeout": timeout,
    }
    transform_with_hints(
        net, _make_hints(net, input_shapes, max_batch_size, max_seq_size), block_list or (), options
    )
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "cut.pb")
        net.save(path)
        cut = path.read_bytes()
    return type(pred_net).FromString(cut) if hasattr(pred_net, "FromString") else cut
