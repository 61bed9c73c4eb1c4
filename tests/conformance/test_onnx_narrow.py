"""The types of 8 bits and fewer, against ONNX's reference implementation and its specification."""

from __future__ import annotations

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper
from onnx.reference import ReferenceEvaluator

import harness

FLOATS = ["FLOAT8E4M3FN", "FLOAT8E4M3FNUZ", "FLOAT8E5M2", "FLOAT8E5M2FNUZ", "FLOAT4E2M1"]
PACKED = ["INT4", "UINT4", "INT2", "UINT2", "FLOAT4E2M1"]


def every_value(name):
    dtype = helper.tensor_dtype_to_np_dtype(TensorProto.DataType.Value(name))
    bits = int(name.lstrip("FLOATUIN")[0])
    return np.arange(2**bits, dtype=np.uint8).view(dtype)


def model_of(nodes, inputs):
    ports = [
        helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(value.dtype), value.shape)
        for name, value in inputs.items()
    ]
    outputs = [helper.make_empty_tensor_value_info(node.output[0]) for node in nodes]
    graph = helper.make_graph(nodes, "net", ports, outputs)
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 25)])


def check(nodes, inputs, folder, expected=None):
    model = model_of(nodes, inputs)
    onnx.save(model, folder / "model.onnx")
    for index, (name, value) in enumerate(inputs.items()):
        onnx.save_tensor(numpy_helper.from_array(value, name), folder / f"input_{index}.pb")
    expected = expected or ReferenceEvaluator(model).run(None, inputs)
    files = ["--input-dir", folder, "--output-dir", folder, "--output-format", "pb"]
    for flags in ([], ["--reference"]):
        harness.nettransform("run", folder / "model.onnx", *files, *flags)
        for index, wanted in enumerate(expected):
            got = numpy_helper.to_array(onnx.load_tensor(folder / f"output_{index}.pb"))
            assert (got.dtype, got.shape) == (wanted.dtype, wanted.shape)
            got, exact = got.astype(np.float64), wanted.astype(np.float64)
            np.testing.assert_array_equal(got, exact, err_msg=nodes[index].output[0])
            np.testing.assert_array_equal(np.signbit(got[exact == 0]), np.signbit(exact[exact == 0]))


def cast(source, target, name, **attributes):
    return helper.make_node("Cast", [source], [target], to=TensorProto.DataType.Value(name), **attributes)


@pytest.mark.parametrize("name", FLOATS)
def test_every_float_and_every_tie(name, tmp_path):
    codes = every_value(name)
    steps = np.unique(codes.astype(np.float32))
    steps = steps[np.isfinite(steps)]
    steps = np.append(steps, 2 * steps[-1] - steps[-2])
    ties = (steps[1:] + steps[:-1]) / 2
    near = [np.nextafter(ties, np.float32(side)) for side in (-np.inf, np.inf)]
    x = np.concatenate([steps, ties, *near, np.float32([-0.0, -1e-30, 1e30, np.inf, -np.inf])])
    nodes = [cast("x", f"saturate{flag}", name, saturate=flag) for flag in (0, 1)]
    check([*nodes, cast("codes", "decoded", "FLOAT")], {"x": x, "codes": codes}, tmp_path)


def test_powers_of_two(tmp_path):
    codes = every_value("FLOAT8E8M0")
    x = np.float32([1, 1.25, 1.5, 1.75, 3e-20, 5e20, np.nan])
    nodes = [cast("x", mode, "FLOAT8E8M0", round_mode=mode) for mode in ("up", "down", "nearest")]
    check([*nodes, cast("codes", "decoded", "DOUBLE")], {"x": x, "codes": codes}, tmp_path)


def test_numbers_beyond_the_powers_of_two(tmp_path):
    codes = every_value("FLOAT8E8M0")
    nodes = [
        cast("x", "kept", "FLOAT8E8M0"),
        cast("x", "lost", "FLOAT8E8M0", saturate=0, round_mode="nearest"),
    ]
    beyond = np.array([0, 2.0**-130, 2.0**130, np.inf])
    check(nodes, {"x": beyond}, tmp_path, [codes[[0, 0, 254, 254]], codes[[255] * 4]])


@pytest.mark.parametrize("name", PACKED)
def test_packed_elements_move(name, tmp_path):
    x = np.random.default_rng(0).choice(every_value(name), (3, 5, 1))
    inputs = {
        "x": x,
        "pads": np.array([1, 0, 1, 0, 2, 0]),
        "one": x[0, 0].reshape(()),
        "shape": np.array([5, 3]),
    }
    nodes = [
        helper.make_node("Transpose", ["x"], ["transposed"]),
        helper.make_node("Reshape", ["x", "shape"], ["reshaped"]),
        helper.make_node("Pad", ["x", "pads", "one"], ["padded"]),
        helper.make_node("Pad", ["x", "pads"], ["edged"], mode="edge"),
        helper.make_node("ConstantOfShape", ["shape"], ["filled"], value=numpy_helper.from_array(x[0, 0])),
        cast("transposed", "widened", "INT32"),
        cast("widened", "narrowed", name),
    ]
    check(nodes, inputs, tmp_path)


def test_blocks_scaled_by_powers_of_two(tmp_path):
    levels = every_value("FLOAT4E2M1").reshape(2, 8)
    scales = every_value("FLOAT8E8M0")[125:129].reshape(2, 2)
    x = levels.astype(np.float32) * scales.astype(np.float32).repeat(4, axis=1)
    nodes = [
        helper.make_node(op, [source, "scales"], [op], block_size=4, output_dtype=dtype)
        for op, source, dtype in [
            ("DequantizeLinear", "levels", TensorProto.FLOAT),
            ("QuantizeLinear", "x", TensorProto.FLOAT4E2M1),
        ]
    ]
    check(nodes, {"levels": levels, "scales": scales, "x": x}, tmp_path, [x, levels])
