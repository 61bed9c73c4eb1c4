"""What ONNX's own cases leave out of the quantized operators, against its evaluator or its formula."""

from __future__ import annotations

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper
from onnx.reference import ReferenceEvaluator

import harness


def make_model(op, operands, **attributes):
    """The first operand is the input, and the others are weights."""
    names = [f"x{index}" for index in range(len(operands))]
    outputs = ["y"]
    x = operands[0]
    graph = helper.make_graph(
        [helper.make_node(op, names, outputs, **attributes)],
        op,
        [helper.make_tensor_value_info("x0", helper.np_dtype_to_tensor_dtype(x.dtype), x.shape)],
        [helper.make_empty_tensor_value_info(name) for name in outputs],
        [numpy_helper.from_array(np.asarray(value), name) for name, value in zip(names[1:], operands[1:])],
    )
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 25)])


def run(model, x, folder):
    onnx.save(model, folder / "model.onnx")
    return harness.run(folder / "model.onnx", {"x0": x})


def levels(rng, shape, dtype):
    return rng.integers(np.iinfo(dtype).min, np.iinfo(dtype).max, shape, dtype, endpoint=True)


def scales(rng, shape):
    return np.asarray(rng.uniform(0.01, 0.03, shape), np.float32)


@pytest.mark.parametrize("dtype", [np.uint8, np.int8, np.int16])
@pytest.mark.parametrize(
    ("shape", "attributes"),
    [
        ((), {}),
        ((3,), {"axis": 0}),
        ((4,), {"axis": -1}),
        ((3, 3, 4), {"axis": 1, "block_size": 2}),
        ((3, 5, 2), {"axis": -1, "block_size": 3}),
    ],
    ids=str,
)
def test_quantize_and_dequantize(shape, attributes, dtype, tmp_path):
    rng = np.random.default_rng(0)
    x = rng.normal(0, 2, (3, 5, 4)).astype(np.float32)
    pairs = [scales(rng, shape), levels(rng, shape, dtype)]
    for op in ("QuantizeLinear", "DequantizeLinear"):
        model = make_model(op, [x, *pairs], **attributes)
        (expected,) = ReferenceEvaluator(model).run(None, {"x0": x})
        harness.assert_all_close(run(model, x, tmp_path), [expected])
        x = expected


@pytest.mark.parametrize(
    ("a_shape", "a_pairs", "b_shape", "b_pairs"),
    [
        ((3, 7), (3,), (7, 4), (4,)),
        ((2, 3, 7), (2, 3, 1), (2, 7, 4), (2, 1, 4)),
        ((2, 3, 7), (3,), (5, 1, 7, 4), (5, 1, 1, 4)),
        ((7,), (), (2, 7, 4), (2, 1, 4)),
        ((2, 3, 7), (2, 3, 1), (7,), ()),
        ((2, 3, 7), (3,), (7,), (1,)),
    ],
    ids=str,
)
def test_matrix_products_by_row_and_column(a_shape, a_pairs, b_shape, b_pairs, tmp_path):
    rng = np.random.default_rng(0)
    a, a_zero, a_scale = levels(rng, a_shape, np.uint8), levels(rng, a_pairs, np.uint8), scales(rng, a_pairs)
    b, b_zero, b_scale = levels(rng, b_shape, np.int8), levels(rng, b_pairs, np.int8), scales(rng, b_pairs)
    by_row = (*a_pairs, 1) if len(a_pairs) == 1 else a_pairs
    left, right = a.astype(np.int32) - a_zero.reshape(by_row), b.astype(np.int32) - b_zero
    harness.assert_all_close(
        run(make_model("MatMulInteger", [a, b, a_zero, b_zero]), a, tmp_path), [left @ right]
    )

    y_scale, y_zero = np.float32(0.2), np.int8(-5)
    real = (left * a_scale.reshape(by_row)) @ (right * b_scale)
    expected = (np.rint(real / y_scale) + y_zero).clip(-128, 127).astype(np.int8)
    model = make_model("QLinearMatMul", [a, a_scale, a_zero, b, b_scale, b_zero, y_scale, y_zero])
    harness.assert_all_close(run(model, a, tmp_path), [expected])


@pytest.mark.parametrize(
    "attributes", [{"pads": [1, 0, 2, 1]}, {"strides": [2, 1], "dilations": [1, 2]}], ids=str
)
def test_convolutions_by_filter(attributes, tmp_path):
    rng = np.random.default_rng(0)
    x, x_zero, x_scale = levels(rng, (2, 4, 6, 5), np.uint8), np.uint8(120), np.float32(0.02)
    w, w_zero, w_scale = levels(rng, (6, 2, 3, 2), np.int8), levels(rng, 6, np.int8), scales(rng, 6)
    centered = [x.astype(np.float64) - x_zero, w.astype(np.float64) - w_zero[:, None, None, None]]
    plain = make_model("Conv", centered, group=2, **attributes)
    (sums,) = ReferenceEvaluator(plain).run(None, {"x0": centered[0]})
    model = make_model("ConvInteger", [x, w, x_zero, w_zero], group=2, **attributes)
    harness.assert_all_close(run(model, x, tmp_path), [sums.astype(np.int32)])

    bias, y_scale, y_zero = rng.integers(-9999, 9999, 6, np.int32), np.float32(0.2), np.uint8(131)
    real = (sums + bias[:, None, None]) * x_scale * w_scale[:, None, None]
    expected = (np.rint(real / y_scale) + y_zero).clip(0, 255).astype(np.uint8)
    operands = [x, x_scale, x_zero, w, w_scale, w_zero, y_scale, y_zero, bias]
    harness.assert_all_close(
        run(make_model("QLinearConv", operands, group=2, **attributes), x, tmp_path), [expected]
    )


@pytest.mark.parametrize(
    ("scale_shape", "zero_shape", "attributes"),
    [
        ((4,), (4,), {}),
        ((5,), (4,), {}),
        ((5,), (), {}),
        ((5,), (5,), {"axis": 2}),
        ((3, 2), (3, 2), {"block_size": 2}),
    ],
    ids=str,
)
def test_pairs_that_do_not_fit_are_refused(scale_shape, zero_shape, attributes, tmp_path):
    x = np.zeros((3, 5), np.float32)
    pairs = [np.ones(scale_shape, np.float32), np.zeros(zero_shape, np.uint8)]
    with pytest.raises(harness.CommandError) as refusal:
        run(make_model("QuantizeLinear", [x, *pairs], **attributes), x, tmp_path)
    assert refusal.value.status == 1
    assert "QuantizeLinear" in refusal.value.message
