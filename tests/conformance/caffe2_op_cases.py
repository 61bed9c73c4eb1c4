"""The single Caffe2 operators that test_caffe2_ops.py compares with the real Caffe2."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import product
from typing import Any

import numpy as np

from operands import Operand, Size, describe, given, integers, normal, positive, weight

N, S = "batch", "seq"
ORDERS = ("NCHW", "NHWC")


@dataclass(frozen=True)
class Case:
    op: str
    operands: tuple[Operand, ...]
    arguments: dict[str, Any]
    n_outputs: int = 1
    n_read: int = 1  # how many of those are outputs of the net

    def __str__(self) -> str:
        return describe(self.op, self.operands, self.arguments)

    def outputs(self, count: int, read: int | None = None) -> Case:
        return replace(self, n_outputs=count, n_read=read or count)


def case(op: str, *operands: Operand, **arguments: Any) -> Case:
    return Case(op, operands, arguments)


def in_order(order: str, first: Size, channels: int, *spatial: Size) -> Operand:
    return normal(first, channels, *spatial) if order == "NCHW" else normal(first, *spatial, channels)


def unary() -> Iterator[Case]:
    x = normal(N, 5)
    for op in [
        "Relu",
        "LeakyRelu",
        "Sigmoid",
        "Tanh",
        "Exp",
        "Sqr",
        "Abs",
        "Negative",
        "Sin",
        "Cos",
        "Scale",
    ]:
        yield case(op, x)
    for op in ["Copy", "Alias", "StopGradient", "Negative"]:
        yield case(op, integers(N, 2, low=-9, high=9))
    yield case("Abs", normal())
    yield case("Log", positive(N, 5))
    yield case("Sqrt", positive(N, 5))
    yield case("Relu", x, order="NHWC", use_cudnn=True, cudnn_exhaustive_search=False, net_pos=4)
    yield case("LeakyRelu", x, alpha=0.3)
    yield case("Scale", x, scale=-2.5)
    for exponent in [2.0, -1.0, 0.5, 0.0, 1.7]:
        yield case("Pow", positive(N, 5), exponent=exponent)
    yield case("Pow", x, exponent=3.0)
    for bounds in [{}, {"min": -0.5}, {"max": 0.25}, {"min": -0.5, "max": 0.25}]:
        yield case("Clip", x, **bounds)
    yield case("Clip", given([np.inf, -np.inf, 1], "float32"), min=0.0)
    yield case("Dropout", x, is_test=1)
    yield case("Dropout", x, is_test=1, ratio=0.7).outputs(2, read=1)
    yield case("Dropout", x, is_test=0, ratio=0.0).outputs(2)


def casts() -> Iterator[Case]:
    for to in [1, 2, 5, 6, 7, 8, 9, 10, 13, "int64", "DOUBLE"]:
        yield case("Cast", given([0, 0.5, 1.5, 2.5, 100.9], "float32"), to=to)
    yield case("Cast", normal(N, 4, scale=50), to=2, from_type=1)
    yield case("Cast", given([2**40 + 5, -3]), to=2)
    yield case("Cast", integers(N, 4, high=2, dtype="bool"), to=1)
    extremes = given([1e-7, 0.1, -3.3, 65504, 70000, -1e9, np.inf], "float32")
    yield case("FloatToHalf", extremes)
    yield case("FloatToHalf", extremes, clip=1)
    yield case("FloatToHalf", normal(N, 9))
    yield case("HalfToFloat", normal(N, 9, dtype="float16"))


def binary() -> Iterator[Case]:
    x = positive(N, 3, 4, 5)
    for op in ["Add", "Sub", "Mul", "Div", "Pow"]:
        yield case(op, x, positive(N, 3, 4, 5))
        yield case(op, x, weight(positive(3, 4)), broadcast=1, axis=1)
        yield case(op, x, positive(4, 5), broadcast=1)
    for op in ["Add", "Sub", "Mul", "Div"]:
        yield case(op, positive(N, 1, 5), positive(4, 1))
        yield case(op, integers(N, 4, low=-50, high=50), integers(4, low=1, high=7))
    yield case("Add", x, normal(N), broadcast=1, axis=0)
    yield case("Add", x, normal(1, 4, 1), broadcast=1, axis=1)
    yield case("Add", x, normal(), broadcast=1)
    yield case("Add", x, normal(1), broadcast=1, axis=2)
    yield case("Add", normal(N), normal(1, 1, 1), broadcast=1)
    yield case("Add", normal(N, 4, 4), normal(4), axis=1)
    yield case("Mul", x, normal(3), broadcast=1, axis_str="C")
    yield case("Mul", x, normal(3), broadcast=1, axis_str="H", order="NHWC")
    yield case("Mul", normal(N, 2, dtype="float64"), normal(N, 2, dtype="float64"))
    yield case("Add", given([2**40]), given([2**33]))
    for op, count in product(["Sum", "Mean", "Max", "Min"], [1, 2, 4]):
        yield case(op, *[normal(N, 6)] * count)


def fully_connected() -> Iterator[Case]:
    bias = weight(normal(6))
    for op in ["FC", "FCTransposed"]:
        for x, rows, axis in [
            (normal(N, 5), (5,), 1),
            (normal(N, 2, 3, 4), (24,), 1),
            (normal(N, 2, 4), (4,), 2),
            (normal(N, S, 4), (4,), -1),
            (normal(N, S, 2, 3), (2, 3), 2),
            (normal(2, 3), (6,), 0),
        ]:
            w, axis_w = (normal(6, *rows), 1) if op == "FC" else (normal(*rows, 6), len(rows))
            yield case(op, x, weight(w), bias, axis=axis, axis_w=axis_w)
    yield case("FC", normal(N, 5), weight(normal(2, 3, 5)), bias, axis_w=2)
    yield case("FC", normal(N, 5), normal(6, 5), normal(6), order="NCHW", float16_compute=0)
    yield case("FC", normal(N, 5), weight(normal(1, 5)), weight(normal(1)))


def products() -> Iterator[Case]:
    for trans_a, trans_b in product([0, 1], repeat=2):
        a, b = (4, 2) if trans_a else (2, 4), (5, 4) if trans_b else (4, 5)
        flags = {"trans_a": trans_a, "trans_b": trans_b}
        yield case("MatMul", normal(*a), weight(normal(*b)), **flags)
        yield case("BatchMatMul", normal(N, *a), normal(N, *b), **flags)
        yield case("BatchMatMul", normal(N, 1, *a), weight(normal(6, *b)), broadcast=1, **flags)
        yield case("BatchMatMul", normal(4), normal(2, *b), broadcast=1, **flags)
    yield case("MatMul", normal(N, 4), weight(normal(4, 5)))
    yield case("MatMul", normal(N, S, 2, 3), normal(2, 3, 5), axis_a=2, axis_b=-1)
    yield case("MatMul", normal(N, 4), normal(4, 6), normal(N, 2, 3))
    yield case("BatchMatMul", normal(4), normal(4))
    yield case("BatchMatMul", normal(N, 2, 4), normal(4), broadcast=1)
    yield case("BatchMatMul", normal(2, 4, 4), normal(4), broadcast=1, trans_a=1)
    for x in [normal(), normal(N), normal(N, 5), normal(N, S, 2)]:
        yield case("DotProduct", x, x)
    yield case("Softmax", normal(N, 10, scale=5))
    yield case("Softmax", normal(N, 10, 1, 1))
    yield case("Softmax", normal(N, 1, S, 1))
    for axis in [0, 1, 2, 3, -1, -2]:
        yield case("Softmax", normal(N, S, 2, 3), axis=axis)


def convolutions() -> Iterator[Case]:
    windows: list[tuple[tuple[int, ...], dict[str, Any]]] = [
        ((1, 1), {"kernel": 1}),
        ((3, 3), {"kernel": 3, "pad": 1, "exhaustive_search": 1, "ws_nbytes_limit": 1 << 26}),
        ((3, 3), {"kernel": 3, "stride": 2, "dilation": 2, "pad": 2}),
        (
            (2, 3),
            {"kernel_h": 2, "kernel_w": 3, "stride_h": 1, "stride_w": 2, "dilation_h": 2, "dilation_w": 1},
        ),
        ((3, 3), {"kernel": 3, "pad_t": 0, "pad_l": 1, "pad_b": 2, "pad_r": 3}),
        ((3, 3), {"kernel": 3, "pad_t": 1, "stride_h": 2}),
        ((3, 2), {"kernels": [3, 2], "strides": [2, 1], "pads": [1, 0, 2, 1], "dilations": [1, 2]}),
        ((3, 3), {"kernel": 3, "stride": 2, "legacy_pad": 1}),
        ((3, 3), {"kernel": 3, "stride": 2, "legacy_pad": 2}),
        ((2, 2), {"kernel": 2, "legacy_pad": 2}),
        ((1, 1), {"kernel": 1, "stride": 2, "legacy_pad": 2}),
        ((3, 3), {"kernel": 3, "group": 2}),
        ((3, 3), {"kernel": 3, "group": 4, "pad": 1}),
        ((3,), {"kernels": [3], "strides": [2], "pads": [1, 2]}),
        ((2, 3, 2), {"kernels": [2, 3, 2], "pads": [1, 0, 1, 0, 1, 1]}),
    ]
    for order, (kernel, arguments) in product(ORDERS, windows):
        x = in_order(order, N, 4, *(S, 8, 4)[: len(kernel)])
        w = weight(in_order(order, 8, 4 // arguments.get("group", 1), *kernel))
        yield case("Conv", x, w, weight(normal(8)), order=order, **arguments)
    for order in ORDERS:
        yield case("Conv", in_order(order, N, 2, 5, 5), in_order(order, 3, 2, 3, 3), kernel=3, order=order)


def pools() -> Iterator[Case]:
    windows: list[dict[str, Any]] = [
        {"kernel": 2, "stride": 2},
        {"kernel": 3, "stride": 2, "pad": 1},
        {"kernel_h": 2, "kernel_w": 3, "pad_t": 1, "pad_l": 0, "pad_b": 0, "pad_r": 2},
        {"kernel": 3, "stride": 2, "legacy_pad": 1},
        {"kernel": 3, "stride": 2, "legacy_pad": 2},
        {"kernel": 3, "stride": 2, "legacy_pad": 3},
        {"kernel": 3, "stride": 2, "legacy_pad": 3, "pad": 1},
        {"kernel": 2, "stride": 2, "legacy_pad": 3, "pad": 1},
        {"kernel": 2, "stride": 4, "legacy_pad": 3, "pad": 1},
        {"kernels": [3], "strides": [2], "pads": [1, 2]},
        {"kernels": [2, 3, 2], "strides": [1, 2, 2], "pads": [1, 0, 1, 0, 1, 1]},
        {"global_pooling": 1},
        {"global_pooling": 1, "kernel": 3, "stride": 1},
    ]
    for order, arguments in product(ORDERS, windows):
        x = in_order(order, N, 3, *(S, 8, 4)[: len(arguments.get("kernels", "HW"))])
        yield case("MaxPool", x, order=order, **arguments)
        yield case("AveragePool", x, order=order, **arguments)
        if order == "NCHW":
            yield case("AveragePool", x, count_include_pad=1, **arguments)


def normalizations() -> Iterator[Case]:
    statistics = [weight(normal(5))] * 3 + [weight(positive(5))]
    for order in ORDERS:
        x = in_order(order, N, 5, S, 2)
        yield case("LRN", x, size=3, alpha=0.5, beta=0.75, order=order).outputs(2, read=1)
        yield case("LRN", x, size=5, alpha=0.3, beta=0.6, bias=2.0, order=order).outputs(2)
        yield case("SpatialBN", x, *statistics, is_test=1, epsilon=0.1, momentum=0.5, order=order)
        for spatial in [(), (4,), (2, 3, 2)]:
            yield case("SpatialBN", in_order(order, N, 5, *spatial), *statistics, is_test=1, order=order)
    yield case("SpatialBN", normal(N, 5, 2, 2), *[positive(5, 1, 1)] * 4, is_test=1)
    for op, x in product(
        ["NCHW2NHWC", "NHWC2NCHW"], [normal(N, 2, 4), normal(N, 2, S, 5), normal(1, 2, 3, 4, 5)]
    ):
        yield case(op, x)


def reshapes() -> Iterator[Case]:
    x = normal(N, 4, 6)
    for shape in [[-1], [-1, 24], [0, 24], [-1, 2, 3]]:
        yield case("Reshape", x, shape=shape).outputs(2)
    yield case("Reshape", normal(1, 1), shape=[]).outputs(2)
    yield case("Reshape", normal(2, 4, 6), shape=[0, 0, -1, 2]).outputs(2, read=1)
    yield case("Reshape", normal(0, 4, 6), shape=[0, -1]).outputs(2)
    yield case("Reshape", normal(0, 4), shape=[3, 0]).outputs(2)
    for dtype in ["int32", "int64"]:
        yield case("Reshape", x, weight(given([-1, 8], dtype))).outputs(2)
        yield case("Reshape", normal(2, 4, 6), given([0, -1, 8], dtype)).outputs(2)
    yield case("Flatten", x)
    for axis in [0, 2, 3]:
        yield case("Flatten", normal(N, S, 2), axis=axis)
    for dims in [[1], [3, 1], [1, 1, 3]]:
        yield case("Squeeze", normal(N, 1, 4, 1), dims=dims)
        yield case("ExpandDims", normal(N, 4), dims=dims)
    yield case("Transpose", x)
    yield case("Transpose", integers(N, 4, 6, high=99), axes=[1, 2, 0])
    yield case("Shape", x)
    yield case("Shape", normal())
    yield case("Shape", x, axes=[2, 0, 0])


def joins_and_cuts() -> Iterator[Case]:
    yield case("Concat", normal(N, 2), normal(N, 0), normal(N, S)).outputs(2)
    yield case("Concat", normal(N, 2), weight(normal(4, 2)), axis=0).outputs(2)
    yield case("Concat", normal(N, 2, 3), normal(N, 2, 4), axis=-1).outputs(2, read=1)
    yield case("Concat", normal(N, 2, 2, 3), normal(N, 2, 2, 4), order="NHWC").outputs(2)
    yield case("Concat", normal(N, 2), normal(N, 2), add_axis=1).outputs(2)
    yield case("Concat", normal(N, 2)).outputs(2)
    for axis in [0, 1, 2, -1]:
        yield case("Concat", *[normal(N, 4)] * 3, axis=axis, add_axis=1).outputs(2)

    x = normal(N, 6, 2, 4)
    yield case("Split", x).outputs(3)
    yield case("Split", x).outputs(3, read=1)
    yield case("Split", x, order="NHWC").outputs(2)
    yield case("Split", x, axis=-3, split=[1, 0, 5]).outputs(3)
    yield case("Split", x, weight(given([4, 2], "int32")), axis=1).outputs(2)
    yield case("Split", x, given([4, 2], "int32"), axis=1).outputs(2)
    yield case("Split", x, axis=2, add_axis=1).outputs(2)

    for starts, ends in [
        ([0, 0], [-1, -1]),
        ([0, 1], [-1, 4]),
        ([0, -3], [-1, -2]),
        ([0, -1], [-1, -1]),
        ([0, 2, 0], [-1, 99, -1]),
        ([1], [-1]),
    ]:
        yield case("Slice", x, starts=starts, ends=ends)
        yield case("Slice", x, given(starts, "int32"), given(ends, "int32"))
    yield case("Slice", x, weight(given([0, 2])), weight(given([-1, -2])))


def lookups() -> Iterator[Case]:
    table = weight(normal(10, 4))
    for dtype in ["int32", "int64"]:
        yield case("Gather", table, integers(N, 2, low=-10, high=10, dtype=dtype))
        yield case("BatchGather", normal(N, 6, 2), weight(integers(4, high=6, dtype=dtype)))
    yield case("Gather", normal(N, 5, 3), integers(2, 2, high=5), axis=1)
    yield case("Gather", normal(N, 5), integers(4, low=-5, high=5), axis=-1, wrap_indices=1)
    yield case("Gather", table, integers(high=10), match_outer=0)
    yield case("BatchGather", normal(N, 6), integers(2, 3, high=6))

    one_each = integers(N, low=1, high=2)
    ragged = given([2, 0, 4, 1], "int32")
    counts: list[int | str] = [N, S, 0]
    for data, dtype in [
        (table, "int32"),
        (table, "int64"),
        (normal(10), "int32"),
        (normal(10, 2, 3), "int64"),
        (normal(10, 4, dtype="float16"), "int32"),
    ]:
        for count, lengths in zip(counts, [one_each, ragged, given([0, 0], "int32")]):
            indices = integers(count, high=10, dtype=dtype)
            yield case("SparseLengthsSum", data, indices, lengths)
            yield case("SparseLengthsWeightedSum", data, normal(count), indices, lengths)


def fills() -> Iterator[Case]:
    yield case("GivenTensorFill", shape=[2, 2], values=[1.5, -2.0, 0.0, 1e9])
    yield case("GivenTensorFill", shape=[], values=[1.5])
    yield case("GivenTensorFill", shape=[0, 3], values=[])
    yield case("GivenTensorFill", shape=[2], values=[3, -4], dtype=9)
    yield case("GivenTensorFill", shape=[2], values=[0.1, 4.0], dtype="double")
    yield case("GivenTensorFill", normal(1, 2), values=[1.0, 2.0])
    yield case("GivenTensorIntFill", shape=[3], values=[2**31 - 1, -(2**31), 0])
    yield case("GivenTensorInt64Fill", shape=[1, 2], values=[2**62 + 1, -5])
    yield case("GivenTensorDoubleFill", shape=[2], values=[0.1, -7.0])
    yield case("GivenTensorBoolFill", shape=[3], values=[True, False, True])
    yield case("ConstantFill")
    yield case("ConstantFill", shape=[2, 0])
    yield case("ConstantFill", shape=[2, 3], value=1.5)
    yield case("ConstantFill", shape=[2], value=2**60 + 1)
    for dtype in [2, 5, 6, 7, 8, 9, 10]:
        yield case("ConstantFill", shape=[2], value=1, dtype=dtype)
    yield case("ConstantFill", shape=[2], value=0.1, dtype=13)
    yield case("ConstantFill", normal(N, 2), value=2.0)
    yield case("ConstantFill", normal(N), extra_shape=[2, 3], value=2.0)
    yield case("ConstantFill", given([2, 3]), input_as_shape=1, extra_shape=[4], value=2.0)
    yield case("ConstantFill", normal(N, 2), normal(1))


CASES = [
    *unary(),
    *casts(),
    *binary(),
    *fully_connected(),
    *products(),
    *convolutions(),
    *pools(),
    *normalizations(),
    *reshapes(),
    *joins_and_cuts(),
    *lookups(),
    *fills(),
]
