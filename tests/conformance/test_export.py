"""ONNX's backend cases that we claim, exported: the checker passes, and ONNX Runtime gives their answers."""

from __future__ import annotations

import re

import numpy as np
import onnx
import pytest
from onnx import TensorProto, numpy_helper

import harness
from models import onnx_runtime
from test_onnx_node import ABSOLUTE_TOLERANCE, CASES, DATA, RANDOM_CASES, RELATIVE_TOLERANCE, unclaimed

# ONNX Runtime has no uint64 kernel for these, and no other type holds every uint64.
NO_KERNEL = ("test_pow_types_float32_uint64", "test_top_k_uint64")

# At the export's opset it has none for float4, for RoiAlign, or for drawing random numbers.
NEVER_A_KERNEL = re.compile("float4|roialign|bernoulli", re.IGNORECASE)

# What came after the export's opset.
NEWER = re.compile("bitcast|cumprod|tensorscatter|int2|e8m0|linear_attention", re.IGNORECASE)

# ONNX Runtime misses ONNX's answers to these, exported or not. The export must not change what it gives.
OWN_ANSWERS = re.compile("_dft|_stft|maxunpool_export_with_output|resize_downsample_scales_.*_align_corners")


def read_tensors(folder, stem):
    count = len(list(folder.glob(f"{stem}_*.pb")))
    return [numpy_helper.to_array(onnx.load_tensor(folder / f"{stem}_{i}.pb")) for i in range(count)]


def is_claimed(case):
    model = onnx.load(case / "model.onnx")
    is_flat = not any(attribute.HasField("g") for node in model.graph.node for attribute in node.attribute)
    has_containers = re.search("sequence_|_sequence|optional|_opt$", case.name) and "reverse" not in case.name
    return is_flat and not has_containers and not any(unclaimed(model))


@pytest.mark.parametrize(
    "case", list(filter(is_claimed, CASES)), ids=lambda case: f"{case.parent.name}/{case.name}"
)
def test_case(case, tmp_path):
    exported = tmp_path / "exported.onnx"
    if newer := NEWER.search(case.name):
        with pytest.raises(harness.CommandError, match=f"(?i)opset 23 has no .*{newer[0].replace('_', '')}"):
            harness.transform(case / "model.onnx", "--export-onnx", exported)
        return
    harness.transform(case / "model.onnx", "--export-onnx", exported)
    onnx.checker.check_model(exported, full_check=True)
    if case.name in NO_KERNEL or NEVER_A_KERNEL.search(case.name):
        with pytest.raises(Exception, match="NOT_IMPLEMENTED"):
            onnx_runtime.open_session(exported)
        return
    if "strnorm" in case.name:
        # ONNX Runtime would look for en_US.UTF-8, which few build machines have.
        model = onnx.load(exported)
        model.graph.node[0].attribute.append(onnx.helper.make_attribute("locale", "C.UTF-8"))
        onnx.save(model, exported)
    session = onnx_runtime.open_session(exported)
    graph = onnx.load(exported).graph
    if any(port.type.tensor_type.elem_type >= TensorProto.BFLOAT16 for port in (*graph.input, *graph.output)):
        return  # ONNX Runtime has loaded it, but can't exchange those types with NumPy

    data = case / "test_data_set_0"
    inputs = dict(zip((port.name for port in graph.input), read_tensors(data, "input"), strict=True))
    expected = read_tensors(data, "output")
    if OWN_ANSWERS.search(case.name):
        expected = onnx_runtime.run(case / "model.onnx", inputs)
    for got, wanted in zip(session.run(None, inputs), expected, strict=True):
        assert (got.dtype, got.shape) == (wanted.dtype, wanted.shape)
        if case.name in RANDOM_CASES:
            continue
        if wanted.dtype.kind == "f":
            np.testing.assert_allclose(got, wanted, rtol=RELATIVE_TOLERANCE, atol=ABSOLUTE_TOLERANCE)
        else:
            np.testing.assert_array_equal(got, wanted)


def test_repeated_indices_lose_no_update_on_many_threads(tmp_path):
    model, exported = tmp_path / "model.onnx", tmp_path / "exported.onnx"
    text = """<ir_version: 10, opset_import: ["": 21]>
        scatter (float[2,3,64] x, int64[n,2] places, float[n,64] updates) => (float[2,3,64] y) {
            y = ScatterND<reduction = "add">(x, places, updates)
        }"""
    onnx.save(onnx.parser.parse_model(text), model)
    harness.transform(model, "--export-onnx", exported)
    session = onnx_runtime.open_session(exported, threads=4)
    count = 30000
    inputs = {
        "x": np.zeros((2, 3, 64), np.float32),
        "places": np.tile([[1, -2], [-1, 1]], (count // 2, 1)),
        "updates": np.ones((count, 64), np.float32),
    }
    expected = inputs["x"].copy()
    expected[1, 1] = count
    for _ in range(20):
        np.testing.assert_array_equal(session.run(None, inputs)[0], expected)
    inputs["places"][0] = [0, 3]
    with pytest.raises(Exception, match="out of data bounds"):
        session.run(None, inputs)


@pytest.mark.parametrize(
    ("formula", "dtype", "compute"),
    [
        ("Max(x, z)", "int16", np.maximum),
        ("Relu(x)", "int16", lambda x, _: np.maximum(x, 0)),
        ("Relu(x)", "int64", lambda x, _: np.maximum(x, 0)),
        ("Where(c, x, z)", "int8", np.minimum),
        ("Where(c, x, z)", "uint32", np.minimum),
        ("Cos(x)", "double", lambda x, _: np.cos(x)),
        ("Mean(x, z)", "double", lambda x, z: (x + z) / 2),
    ],
)
def test_a_type_with_no_kernel_is_cast(formula, dtype, compute, tmp_path):
    model, exported = tmp_path / "model.onnx", tmp_path / "exported.onnx"
    text = f"""<ir_version: 10, opset_import: ["": 21]>
        net ({dtype}[4] x, {dtype}[4] z) => ({dtype}[4] y) {{ c = Less(x, z)  y = {formula} }}"""
    onnx.save(onnx.parser.parse_model(text), model)
    harness.transform(model, "--export-onnx", exported)
    onnx.checker.check_model(exported, full_check=True)
    x, z = np.array([[-3, 0, 7, 100], [2, -1, 7, 5]]).astype(dtype)
    harness.assert_all_close(onnx_runtime.run(exported, {"x": x, "z": z}), [compute(x, z)])


def test_a_nested_graph_is_refused_by_name(tmp_path):
    with pytest.raises(harness.CommandError, match=r"\(If\) can't be exported: it holds a nested graph\n"):
        harness.transform(DATA / "node/test_if/model.onnx", "--export-onnx", tmp_path / "exported.onnx")
    assert list(tmp_path.iterdir()) == []
