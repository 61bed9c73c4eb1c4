"""Cases of Caffe2's reductions."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import product

from caffe2_case import Case, N, S, case
from operands import given, integers, normal, weight


def on_axes() -> Iterator[Case]:
    x = normal(N, S, 4)
    for op in ["ReduceSum", "ReduceMean", "ReduceMax", "ReduceMin", "ReduceL1", "ReduceL2"]:
        yield case(op, x)
        yield case(op, x, keepdims=0)
        yield case(op, x, axes=[-1])
        yield case(op, x, axes=[2, 0], keepdims=0)
        yield case(op, normal(2, 0), axes=[1])
        yield case(op, normal())
    for op in ["ReduceSum", "ReduceMax", "ReduceMin"]:
        yield case(op, integers(N, 4, low=-99, high=99), axes=[0])
    yield case("ReduceMax", normal(N, 4, dtype="float64"), axes=[0])
    for p in [1, 2]:
        yield case("LpNorm", x, p=p)
        yield case("LpNorm", normal(S, 2), p=p, average=1)
    yield case("LpNorm", normal())


def on_ends() -> Iterator[Case]:
    x = normal(N, S, 4)
    for end, what in product(["Front", "Back"], ["Sum", "Mean", "Max"]):
        op = f"Reduce{end}{what}"
        yield case(op, x)
        for count in [0, 2, 3]:
            yield case(op, x, num_reduce_dim=count)
        yield case(op, normal(2, 0) if end == "Back" else normal(0, 2))
        yield case(op, normal(4, 2, 2) if end == "Front" else normal(2, 2, 4), given([4, 0, 1, 3], "int32"))
        yield case(op, normal(S, N) if end == "Front" else normal(N, S), integers(N, low=1, high=8))
    yield case("ReduceFrontSum", integers(N, 4, high=99))
    yield case("ReduceBackSum", integers(2, 4, high=99, dtype="int64"), weight(given([3, 2], "int32")))


def rankings() -> Iterator[Case]:
    x = normal(N, S, 5)
    ties = integers(N, 40, high=4, dtype="float32")
    for op in ["ArgMax", "ArgMin"]:
        yield case(op, x)
        yield case(op, x, axis=1, keepdims=0)
        yield case(op, integers(S, 4, high=3, dtype="int64"), axis=0)
        yield case(op, ties)
    for k, axis in [(1, -1), (3, -1), (5, 2), (7, -1), (4, 1), (9, 1), (2, 0)]:
        yield case("TopK", x, k=k, axis=axis).outputs(3)
    yield case("TopK", ties, k=25).outputs(2)
    yield case("TopK", normal(S), k=2).outputs(2, read=1)
    yield case("TopK", x, given([3])).outputs(3)
    yield case("TopK", x, given([6])).outputs(2)
    yield case("TopK", x, weight(given([2])), axis=1).outputs(2)
    yield case("TopK", x, given([4]), k=2).outputs(2)


CASES = [*on_axes(), *on_ends(), *rankings()]
