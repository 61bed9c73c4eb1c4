"""Cases of Caffe2's dense layers and operators on images."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import product
from typing import Any

from caffe2_case import ORDERS, Case, N, S, case, in_order
from operands import given, normal, positive, weight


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
        ((3, 3), {"kernel": 3, "stride": 2, "legacy_pad": 3}),
        ((3, 3), {"kernel": 3, "stride": 3, "legacy_pad": 3, "pad": 1}),
        ((2, 2), {"kernel": 2, "stride": 4, "legacy_pad": 3}),
        ((1, 1), {"kernel": 1, "stride": 5, "legacy_pad": 3, "pad": 1}),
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


def windows_that_need_sizes() -> Iterator[Case]:
    for order in ORDERS:
        x = in_order(order, N, 4, S, 8)
        point, whole = weight(in_order(order, 2, 4, 1, 1)), weight(in_order(order, 2, 4, 7, 8))
        yield case("Conv", x, point, kernel=1, stride=4, legacy_pad=2, order=order).lowered_in_a_run()
        yield case("Conv", x, whole, kernels=[7, 8], global_pooling=1, order=order).lowered_in_a_run()
        for op, (stride, legacy_pad) in product(["MaxPool", "AveragePool"], [(4, 2), (3, 3)]):
            yield case(op, x, kernel=2, stride=stride, legacy_pad=legacy_pad, order=order).lowered_in_a_run()
    yield case("AveragePool", normal(N, 2, 7, 8), kernel=2, stride=4, legacy_pad=2, count_include_pad=1)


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


def transposed_convolutions() -> Iterator[Case]:
    windows: list[tuple[tuple[int, ...], dict[str, Any]]] = [
        ((1, 1), {"kernel": 1}),
        ((2, 2), {"kernel": 2, "stride": 3}),
        ((3, 3), {"kernel": 3, "stride": 2, "pad": 1, "adj": 1}),
        ((2, 3), {"kernel_h": 2, "kernel_w": 3, "stride_h": 3, "stride_w": 2, "adj_h": 2, "adj_w": 0}),
        ((3, 3), {"kernel": 3, "pad_t": 0, "pad_l": 1, "pad_b": 2, "pad_r": 3}),
        ((3, 2), {"kernels": [3, 2], "strides": [2, 3], "pads": [1, 0, 2, 1], "adjs": [0, 1]}),
        ((3, 3), {"kernel": 3, "stride": 2, "legacy_pad": 1}),
        ((3, 3), {"kernel": 3, "stride": 2, "legacy_pad": 2}),
        ((3, 3), {"kernel": 3, "stride": 2, "group": 2}),
    ]
    for order, (kernel, arguments) in product(ORDERS, windows):
        w = weight(in_order(order, 4, 6 // arguments.get("group", 1), *kernel))
        yield case(
            "ConvTranspose", in_order(order, N, 4, S, 5), w, weight(normal(6)), order=order, **arguments
        )
    yield case("ConvTranspose", normal(N, 2, 1, 1), normal(2, 3, 4, 4), kernel=4, no_bias=1)


def per_channel() -> Iterator[Case]:
    six = weight(normal(6))
    for order, spatial in product(ORDERS, [(5,), (S, 2), (2, 3, 2)]):
        x = in_order(order, N, 6, *spatial)
        yield case("AffineChannel", x, six, six, order=order).empty_only_here()
        yield case("PRelu", x, six, order=order)
        yield case("InstanceNorm", x, six, six, order=order).empty_only_here()
        yield case("GroupNorm", x, six, six, group=2, order=order)
    for order in ORDERS:
        x = in_order(order, N, 6, S, 2)
        yield case("PRelu", x, normal(1), order=order)
        yield (
            case("InstanceNorm", x, normal(6), normal(6), epsilon=0.5, order=order)
            .outputs(3)
            .empty_only_here()
        )
        yield (
            case("GroupNorm", x, six, six, group=3, epsilon=0.5, is_test=0, order=order)
            .outputs(3)
            .empty_only_here()
        )
    yield case("AffineChannel", normal(2, 6), normal(6, 1, 1), normal(1, 6), is_learnable=1)
    yield case("PRelu", normal(N, 6), six)
    yield case("PRelu", normal(2, S, 3), normal(S)).lowered_in_a_run()
    yield case("GroupNorm", normal(N, 64, 3), normal(64), normal(64))
    yield case("GroupNorm", normal(2, S, 3), normal(S), normal(S), group=7).lowered_in_a_run()

    yield case("ElementwiseLinear", normal(N, 6), six, six)
    yield case("ElementwiseLinear", normal(N, 2, 3), six, normal(6))
    yield case("ElementwiseLinear", normal(N, S, 6), six, six, axis=-1)
    yield case("ElementwiseLinear", normal(3, 2), six, six, axis=0)

    yield case("LayerNorm", normal(N, S, 6)).outputs(3)
    yield case("LayerNorm", normal(2, 6), axis=0).outputs(3)
    yield case("LayerNorm", normal(N, S, 6), axis=-1, epsilon=0.5).outputs(3, read=1)
    yield case("LayerNorm", normal(N, 6, dtype="float64")).outputs(3)
    yield case("LayerNorm", normal(N, S, 6), six, six, axis=2, elementwise_affine=1).outputs(3, read=1)
    yield case("LayerNorm", normal(N, 2, 3), six, normal(2, 3), elementwise_affine=1).outputs(3)
    yield case("LayerNorm", normal(N, 6), six, six).outputs(3, read=1)


def pixels() -> Iterator[Case]:
    for order in ORDERS:
        x = in_order(order, N, 6, S, 5)
        for arguments in [{}, {"group": 2}, {"group": 3, "kernel": 1}]:
            yield case("ChannelShuffle", x, order=order, **arguments)
        for height, width in [(2.0, 2.0), (1.0, 3.0), (1.5, 0.7), (0.3, 2.2)]:
            yield case("ResizeNearest", x, height_scale=height, width_scale=width, order=order)
        yield case(
            "ResizeNearest", x, given([1.5, 2], "float32"), width_scale=4.0, order=order
        ).lowered_in_a_run()
        for mode in ["constant", "reflect", "edge"]:
            yield case("PadImage", x, pad_t=1, pad_l=4, pad_b=2, pad_r=0, mode=mode, value=1.5, order=order)
    x = normal(N, 2, S, 5)
    yield case("ResizeNearest", x)
    yield case("ResizeNearest", x, weight(given([3, 0.5], "float32")))
    yield case("PadImage", x)
    yield case("PadImage", x, pad=2)
    yield case("PadImage", x, pads=[0, 1, 2, 3], mode="edge")


CASES = [
    *fully_connected(),
    *products(),
    *convolutions(),
    *pools(),
    *windows_that_need_sizes(),
    *normalizations(),
    *transposed_convolutions(),
    *per_channel(),
    *pixels(),
]
