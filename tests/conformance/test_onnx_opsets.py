"""The older forms of ONNX's operators mean what they did in their own opset.

ONNX Runtime judges those that it has. It lacks most of opset 6, where NumPy follows the specification.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from itertools import product
from typing import Any

import numpy as np
import onnx
import onnxruntime
import pytest
from onnx import helper, numpy_helper

import harness
from operands import (
    EMPTY_BATCH,
    SIZES,
    Operand,
    describe,
    given,
    has_batch,
    integers,
    normal,
    positive,
    weight,
)

N, S = "batch", "seq"
IR_VERSION = 10


@dataclass(frozen=True)
class Case:
    op: str
    opset: int
    operands: tuple[Operand, ...]
    attributes: dict[str, Any]
    n_outputs: int = 1
    formula: Callable[..., Any] | None = None

    def __str__(self) -> str:
        return describe(f"{self.op}{self.opset}", self.operands, self.attributes)

    def outputs(self, count: int) -> Case:
        return replace(self, n_outputs=count)

    def means(self, formula: Callable[..., Any]) -> Case:
        return replace(self, formula=formula)


def case(op: str, opset: int, *operands: Operand, **attributes: Any) -> Case:
    return Case(op, opset, operands, attributes)


def legacy_broadcasts() -> Iterator[Case]:
    arithmetic = {"Add": np.add, "Sub": np.subtract, "Mul": np.multiply, "Div": np.divide, "Pow": np.power}
    comparisons = {"Less": np.less, "Greater": np.greater}
    logic = {"And": np.logical_and, "Or": np.logical_or, "Xor": np.logical_xor, "Equal": np.equal}
    for op, function in {**arithmetic, **comparisons, **logic}.items():
        a, b = positive(N, 4, 4), positive(4)
        if op in logic:
            a, b = integers(N, 4, 4, high=2, dtype="bool"), given([0, 1, 1, 0], "bool")
        yield case(op, 6, a, a).means(function)
        yield case(op, 6, a, b, broadcast=1).means(function)
        yield case(op, 6, a, weight(b), broadcast=1, axis=1).means(lambda a, b, f=function: f(a, b[:, None]))
        yield case(op, 7, a, b)
    x = normal(N, 3, 4)
    yield case("Add", 6, x, normal(N), broadcast=1, axis=0).means(lambda a, b: a + b[:, None, None])
    yield case("Add", 6, x, normal(N, 1), broadcast=1, axis=0).means(lambda a, b: a + b[:, None])
    yield case("Add", 6, x, normal(1, 1, 1, 1), broadcast=1).means(lambda a, b: a + b.item())
    yield case("Relu", 6, x, consumed_inputs=[0]).means(lambda x: np.maximum(x, 0))
    yield case("PRelu", 6, normal(N, 4, 4), normal(4)).means(lambda x, s: np.where(x < 0, x * s[:, None], x))
    yield case("PRelu", 6, x, normal(1)).means(lambda x, s: np.where(x < 0, x * s, x))
    yield case("PRelu", 7, normal(N, 4, 4), normal(4))
    gemm = (normal(N, 4), weight(normal(5, 4)), weight(normal(5)))
    yield case("Gemm", 6, *gemm, broadcast=1, transB=1, beta=0.5).means(lambda a, b, c: a @ b.T + c / 2)
    yield case("Gemm", 7, *gemm, transB=1, alpha=2.0)


def attributes_that_became_inputs() -> Iterator[Case]:
    x = normal(N, 4, 6)
    for opset, bounds in product([6, 10], [{}, {"min": -0.5}, {"max": 0.5}, {"min": 0.0, "max": 1.0}]):
        yield case("Clip", opset, x, **bounds)
    yield case("Clip", 11, x, weight(given(0.25, "float32")))
    yield case("TopK", 9, normal(2, S, 3), k=2, axis=1).outputs(2)
    yield case("Slice", 6, x, starts=[0, 1], ends=[2**40, -1])
    yield case("Slice", 9, x, starts=[-4, 1], ends=[5, 3], axes=[2, 1])
    for dtype in ["int32", "int64"]:
        yield case("Slice", 11, x, *(weight(given([n], dtype)) for n in (4, 0, -1, -2)))
    for opset, mode in product([6, 10], ["constant", "reflect", "edge"]):
        yield case("Pad", opset, x, pads=[0, 1, 2, 0, 3, 0], mode=mode)
    yield case("Pad", 10, x, pads=[0, -1, 1, 0, 0, 1], value=1.5)
    yield case("Pad", 11, x, weight(given([0, 0, 1, 0, 1, 1])), weight(given(2.5, "float32")))
    yield case("Pad", 18, x, weight(given([1, 2])), weight(given(2.5, "float32")), weight(given([-1])))

    ones = normal(N, 1, 4, 1)
    for opset, axes in [(6, [1]), (10, [3, 1]), (11, [-1]), (12, [1, -1])]:
        yield case("Squeeze", opset, ones, axes=axes)
        yield case("Unsqueeze", opset, x, axes=axes)
    yield case("Squeeze", 11, normal(1, 4, 1))
    yield case("Squeeze", 13, ones, weight(given([-3, -1])))
    yield case("Unsqueeze", 13, x, weight(given([-1, 0, -3])))


def splits() -> Iterator[Case]:
    x = normal(N, 4, 6)
    for opset in [6, 11, 12]:
        yield case("Split", opset, x, axis=2, split=[1, 0, 5]).outputs(3)
    for opset in [6, 11, 13, 17]:
        yield case("Split", opset, x, axis=2).outputs(3)
    yield case("Split", 11, normal(4, N)).outputs(2)
    yield case("Split", 13, x, weight(given([1, 3])), axis=-2).outputs(2)
    yield case("Split", 13, x, given([1, 3]), axis=1).outputs(2)
    yield case("Split", 18, normal(N, 7), axis=1, num_outputs=3).outputs(3)


def reductions() -> Iterator[Case]:
    x = positive(N, 4, 2)
    for op in ["ReduceSum", "ReduceMean", "ReduceMax", "ReduceMin", "ReduceProd"]:
        changed = 13 if op == "ReduceSum" else 18
        yield case(op, 6, positive(2, 3))
        yield case(op, 6, x, axes=[1], keepdims=0)
        yield case(op, changed - 1, x, axes=[2, 1])
        yield case(op, 11, positive(2, 3, 4), axes=[-1, 0])
        yield case(op, changed, positive(2, 3, 4), weight(given([-2])), keepdims=0)
    for op, opset in product(["ArgMax", "ArgMin"], [6, 11, 12]):
        yield case(op, opset, x, axis=1, keepdims=opset % 2)


def softmaxes() -> Iterator[Case]:
    for op in ["Softmax", "LogSoftmax"]:
        for opset in [6, 12, 13]:
            yield case(op, opset, normal(N, S, 4))
        for axis in [0, 2, -1, -3]:
            yield case(op, 11, normal(N, 2, S, 4), axis=axis)
        yield case(op, 9, normal(N, 10, 1, 1))
        yield case(op, 9, normal(N, 1, 5, 1))
        yield case(op, 9, normal(N, 1, 1))


def batch_norm(x, scale, bias, mean, variance):
    scale, bias, mean, variance = (values[:, None] for values in (scale, bias, mean, variance))
    return (x - mean) / np.sqrt(variance + 1e-5) * scale + bias


def layers() -> Iterator[Case]:
    x = normal(N, 4, 5)
    per_channel = [weight(positive(4))] * 4
    yield case("BatchNormalization", 6, x, *per_channel, is_test=1, spatial=1, momentum=0.5).means(batch_norm)
    yield case("BatchNormalization", 7, x, *per_channel, spatial=0).means(batch_norm)
    yield case("BatchNormalization", 7, x, *[weight(positive(4, 5))] * 4, spatial=0, epsilon=0.1)
    for opset in [7, 9, 14, 15]:
        yield case("BatchNormalization", opset, x, *per_channel, epsilon=0.1, momentum=0.5)
    yield case("BatchNormalization", 15, x, *per_channel, training_mode=0)

    image = normal(N, 2, S, 6)
    window = {"kernel_shape": [3, 2], "strides": [2, 2], "pads": [1, 0, 1, 1]}
    for opset in [7, 10, 11, 19]:
        yield case("MaxPool", opset, image, **window)
        yield case("AveragePool", opset, image, **window, count_include_pad=opset % 2)
        yield case("Conv", opset, image, weight(normal(3, 2, 3, 2)), **window)
    yield case("MaxPool", 8, image, **window).outputs(2)
    yield case("LRN", 6, normal(2, 5, 2, 2), size=3, alpha=0.5)

    yield case("Dropout", 6, x, is_test=1, ratio=0.3).means(lambda x: x)
    yield case("Dropout", 7, x).outputs(2).means(lambda x: (x, np.ones_like(x)))
    yield case("Dropout", 10, x, ratio=0.3).outputs(2).means(lambda x: (x, np.ones_like(x, bool)))
    yield case("Dropout", 12, x, given(0.3, "float32"), seed=1).outputs(2)
    yield case("Dropout", 13, x, given(0.3, "float32"), weight(given(False, "bool"))).outputs(2)
    yield case("Dropout", 13, x, weight(given(0, "float32")), given(True, "bool")).outputs(2)


def constants_and_casts() -> Iterator[Case]:
    for dtype in ["float32", "float16", "int64", "uint8", "bool"]:
        tensor = numpy_helper.from_array(np.arange(6).reshape(2, 3).astype(dtype))
        yield case("Constant", 9, value=tensor)
        yield case("CastLike", 15, positive(N, 3), integers(1, high=2, dtype=dtype))
    yield case("CastLike", 19, normal(N, 3), weight(normal(dtype="float64")), saturate=1)
    yield case("Constant", 12, value_float=1.5)
    yield case("Constant", 12, value_floats=[1.5, -2.0])
    yield case("Constant", 12, value_int=2**40 + 1)
    yield case("Constant", 12, value_ints=[1, -(2**40)])
    yield case("Cast", 6, normal(N, 3, scale=9), to=onnx.TensorProto.INT32)


CASES = [
    *legacy_broadcasts(),
    *attributes_that_became_inputs(),
    *splits(),
    *reductions(),
    *softmaxes(),
    *layers(),
    *constants_and_casts(),
]


def make_model(what: Case, values: dict[str, harness.Array]) -> onnx.ModelProto:
    """The inputs are declared with their symbols, and the outputs with no type."""
    inputs, weights = [], []
    for (name, value), operand in zip(values.items(), what.operands):
        if operand.is_weight:
            weights.append(numpy_helper.from_array(value, name))
        else:
            dtype = helper.np_dtype_to_tensor_dtype(value.dtype)
            inputs.append(helper.make_tensor_value_info(name, dtype, operand.dims))
    outputs = [f"y{index}" for index in range(what.n_outputs)]
    node = helper.make_node(what.op, list(values), outputs, **what.attributes)
    graph = helper.make_graph(
        [node], "net", inputs, list(map(helper.make_empty_tensor_value_info, outputs)), weights
    )
    return helper.make_model(
        graph, opset_imports=[helper.make_opsetid("", what.opset)], ir_version=IR_VERSION
    )


def run_onnxruntime(model: onnx.ModelProto, inputs: dict[str, harness.Array]) -> list[harness.Array]:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.log_severity_level = 3
    return onnxruntime.InferenceSession(model.SerializeToString(), options).run(None, inputs)


def check(what: Case, sizes, folder) -> None:
    values = {f"x{i}": operand.make(sizes, f"{what}{i}") for i, operand in enumerate(what.operands)}
    model = make_model(what, values)
    inputs = {port.name: values[port.name] for port in model.graph.input}
    if what.formula:
        answer = what.formula(*values.values())
        expected = list(answer) if what.n_outputs > 1 else [answer]
    else:
        expected = run_onnxruntime(model, inputs)

    path = folder / "model.onnx"
    onnx.save(model, path)
    for shapes, backend in product([[], ["--max-batch", 16]], [[], ["--reference"]]):
        harness.assert_all_close(harness.run(path, inputs, *shapes, *backend), expected)


@pytest.mark.parametrize("what", CASES, ids=str)
def test_matches_its_opset(what, tmp_path):
    check(what, SIZES, tmp_path)


@pytest.mark.parametrize("what", [what for what in CASES if has_batch(what.operands)], ids=str)
def test_empty_batch_matches_its_opset(what, tmp_path):
    check(what, EMPTY_BATCH, tmp_path)
