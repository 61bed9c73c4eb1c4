"""Cases of Caffe2's operators that reshape, move and look up elements."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import product

from caffe2_case import Case, N, S, case
from operands import given, integers, normal, weight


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


def gathers_by_batch() -> Iterator[Case]:
    yield case("BatchGather", normal(N, 6, 2), integers(N, 4, high=6), match_outer=1)
    yield case("BatchGather", normal(N, 6), integers(N, high=6, dtype="int64"), match_outer=1)
    yield case("Gather", normal(N, S, 5, 2), integers(N, S, 2, 3, high=5), axis=2, match_outer=1)
    yield case(
        "Gather", normal(N, 2, 5), integers(N, 2, 4, low=-5, high=5), axis=-1, match_outer=1, wrap_indices=1
    )


def repeats_and_sizes() -> Iterator[Case]:
    for op, x in product(["FlattenToVec", "Size"], [normal(N), normal(N, S, 2), integers(2, 0, high=9)]):
        yield case(op, x)
    yield case("Size", normal())

    x = normal(N, 2, 3)
    for axis, tiles in [(0, 2), (1, 3), (-1, 2), (1, 1), (1, 0)]:
        yield case("Tile", x, axis=axis, tiles=tiles)
    yield case("Tile", integers(N, 2, high=99, dtype="int64"), axis=1, tiles=2)
    for dtype in ["int32", "int64"]:
        yield case("Tile", x, given([3], dtype), axis=1, tiles=5)
        yield case("Tile", x, given([2], dtype), given([-1], dtype)).lowered_in_a_run()
    yield case("Tile", x, weight(given([2])), weight(given([1])))

    for shape in [[4], [2, 1, 1, 4], [-1, 0, 4]]:
        yield case("Expand", normal(3, 2, 1), given(shape))
        yield case("Expand", integers(S, 2, 1, high=99), weight(given(shape)))
    yield case("Expand", normal(), given([2, 3]), allow_broadcast_fastpath=1)


CASES = [*reshapes(), *joins_and_cuts(), *lookups(), *gathers_by_batch(), *repeats_and_sizes()]
