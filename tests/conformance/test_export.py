"""ONNX's backend cases that we claim, exported: the checker passes, and ONNX Runtime gives their answers."""

from __future__ import annotations

import numpy as np
import onnx
import pytest
from onnx import TensorProto, numpy_helper

import harness
from models import onnx_runtime
from test_onnx_node import ABSOLUTE_TOLERANCE, CASES, RELATIVE_TOLERANCE, unclaimed

# ONNX Runtime has no uint64 kernel for these, and no other type holds every uint64.
NO_KERNEL = ("test_pow_types_float32_uint64", "test_top_k_uint64")


def read_tensors(folder, stem):
    count = len(list(folder.glob(f"{stem}_*.pb")))
    return [numpy_helper.to_array(onnx.load_tensor(folder / f"{stem}_{i}.pb")) for i in range(count)]


def is_claimed(case):
    return not any(unclaimed(onnx.load(case / "model.onnx")))


@pytest.mark.parametrize(
    "case", list(filter(is_claimed, CASES)), ids=lambda case: f"{case.parent.name}/{case.name}"
)
def test_case(case, tmp_path):
    exported = tmp_path / "exported.onnx"
    harness.transform(case / "model.onnx", "--export-onnx", exported)
    onnx.checker.check_model(exported, full_check=True)
    if case.name in NO_KERNEL:
        with pytest.raises(Exception, match="NOT_IMPLEMENTED"):
            onnx_runtime.open_session(exported)
        return
    session = onnx_runtime.open_session(exported)
    graph = onnx.load(exported).graph
    if any(port.type.tensor_type.elem_type == TensorProto.BFLOAT16 for port in (*graph.input, *graph.output)):
        return  # ONNX Runtime has loaded it, but can't exchange that type with NumPy

    data = case / "test_data_set_0"
    inputs = dict(zip((port.name for port in graph.input), read_tensors(data, "input"), strict=True))
    for got, wanted in zip(session.run(None, inputs), read_tensors(data, "output"), strict=True):
        assert (got.dtype, got.shape) == (wanted.dtype, wanted.shape)
        if wanted.dtype.kind == "f":
            np.testing.assert_allclose(got, wanted, rtol=RELATIVE_TOLERANCE, atol=ABSOLUTE_TOLERANCE)
        else:
            np.testing.assert_array_equal(got, wanted)
