"""Caffe2's operators for sparse features, with lengths that add up to the number of ids."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import product

import numpy as np
from caffe2.python import core, workspace

from caffe2_case import Case, N, case
from harness import Array
from operands import Operand, given, integers, normal, positive, weight

IDS = "ids"
ROWS = 9
INDEX_TYPES = ("int32", "int64")
MAPPING = [3, -1, 0, 8, -1, -1, 5, 1, 2, -1, 7, 7]


def lengths(total: int, dtype: str = "int32") -> Operand:
    """Where there are several segments, the first, the last and one between are empty."""

    def draw(generator: np.random.Generator, shape: tuple[int, ...]) -> Array:
        shares = np.array([0, 1, 0, 1, 1, 0] if shape == (6,) else np.ones(shape))
        return generator.multinomial(total, shares / shares.sum()) if shares.size else shares

    return Operand((N,), dtype, draw)


def fused_table(bits: int, width: int) -> Operand:
    """Quantized by Caffe2 itself."""

    def draw(generator: np.random.Generator, _shape: tuple[int, ...]) -> Array:
        workspace.FeedBlob("plain", generator.standard_normal((ROWS, width), np.float32))
        op = core.CreateOperator(f"FloatToFused{bits}BitRowwiseQuantized", ["plain"], ["fused"])
        workspace.RunOperatorOnce(op)
        return np.asarray(workspace.FetchBlob("fused"))

    return Operand((ROWS, width * bits // 8 + (8 if bits == 8 else 4)), "uint8", draw)


def bags(kind: str, total: int, dtype: str, high: int = ROWS) -> list[Operand]:
    weights = [normal(IDS)] if kind == "WeightedSum" else []
    return [*weights, integers(IDS, high=high, dtype=dtype), lengths(total)]


def lookups(total: int) -> Iterator[Case]:
    """The ops whose shapes follow from those of their inputs."""
    for dtype, kind in product(INDEX_TYPES, ["Sum", "WeightedSum", "Mean"]):
        operands = bags(kind, total, dtype)
        for table in [normal(ROWS), normal(ROWS, 2, 3)] if dtype == "int32" else [weight(normal(ROWS, 17))]:
            yield case(f"SparseLengths{kind}", table, *operands)
        yield case(f"SparseLengths{kind}", normal(ROWS, 8, dtype="float16"), *operands)
        for bits in [8] if kind == "Mean" else [8, 4, 2]:
            width = 8 // bits * (1 if dtype == "int32" else 19)
            yield case(f"SparseLengths{kind}Fused{bits}BitRowwise", fused_table(bits, width), *operands)
        if kind != "Mean":
            codes = integers(ROWS, *([5] if dtype == "int32" else [2, 3]), high=256, dtype="uint8")
            yield case(f"SparseLengths{kind}8BitsRowwise", codes, *operands, normal(ROWS, 2))
    for row in [(), (4,), (2, 3)]:
        yield case("LengthsSum", normal(IDS, *row), lengths(total))


def pruned_lookups(total: int) -> Iterator[Case]:
    for kind, bits in product(["Sum", "WeightedSum"], [8, 4, 2]):
        op, table = f"SparseLengths{kind}{bits}BitRowwiseSparse", fused_table(bits, 12)
        for dtype, mapping in zip(INDEX_TYPES, [given(MAPPING, "int32"), weight(given(MAPPING, "int32"))]):
            yield case(op, table, *bags(kind, total, dtype, len(MAPPING)), mapping)
        for dtype, mapping in zip(INDEX_TYPES, [weight(given([0], "int32")), given([0], "int32")]):
            yield case(op, table, *bags(kind, total, dtype), mapping)
    op, table = "SparseLengthsSum4BitRowwiseSparse", fused_table(4, 2)
    for mapping_of_id_0 in [[-1], [2], [0, 0]]:
        yield case(op, table, *bags("Sum", total, "int64", 1), weight(given(mapping_of_id_0, "int32")))


def shaped_by_data(total: int) -> Iterator[Case]:
    for dtype, mapping in product(INDEX_TYPES, [MAPPING, [-1, -1], [0]]):
        operands = [*bags("Sum", total, dtype, len(mapping)), given(mapping, "int32")]
        yield case("SparseLengthsSumSparseLookup", *operands).outputs(2)
        yield case("SparseLengthsSumSparseLookup", *operands, normal(IDS)).outputs(3)
    yield case("LengthsRangeFill", lengths(total))
    for dtype, data in zip(INDEX_TYPES * 2, ["float32", "int64", "float16", "uint8"]):
        ranges = integers(N, 1 if data == "int64" else 3, 2, high=5, dtype=dtype)
        yield case("GatherRanges", integers(8, high=99, dtype=data), ranges).outputs(2)
    empty_outside = given([[[50, 0], [1, 2], [-3, 0]]], "int32")
    yield case("GatherRanges", normal(4), empty_outside).outputs(2, read=1)
    for dtype in INDEX_TYPES:
        yield case("SparseToDense", integers(IDS, high=6, dtype=dtype), normal(IDS, 2))


def dense_features() -> Iterator[Case]:
    for count in [0, 1, 2, 3, 4, 7, 8, 100]:
        boundaries = np.linspace(-2, 2, count).tolist()
        yield case("Bucketize", normal(N, 20), **({"boundaries": boundaries} if count else {}))
    on_edges = given([-np.inf, -1, 0, -0.0, 0.5, 1, 2, np.inf, np.nan], "float32")
    yield case("Bucketize", on_edges, boundaries=[-1.0, 0.0, 1.0, 1.0])
    yield case("Bucketize", on_edges, boundaries=[-np.inf, 0.0, np.inf])
    for dtype in ["float32", "float64"]:
        for powers in [[0, 0, 0, 0], [0.5, 2, 1, 0.25], [0.5, 0, -0.1, 0]]:
            shifts = given([0, 1, -0.5, 3], dtype)
            yield case("BatchBoxCox", normal(N, 4, dtype=dtype), given(powers, dtype), shifts)
    yield case("BatchBoxCox", normal(N, 2, 3), weight(positive(6)), weight(normal(6)), min_block_size=4)
    for dtype in INDEX_TYPES:
        counts, values = given([2, 0, 3, 1], "int32"), given([0, 2, 1, 1, -1, 2], dtype)
        x = integers(N, 4, low=-1, high=3, dtype=dtype)
        yield case("BatchOneHot", x, counts, values)
        yield case("BatchOneHot", x, weight(counts), weight(values))


def made_dense(total: int) -> Iterator[Case]:
    """There are more ids than places, so some are repeated."""
    yield case("LengthsToRanges", lengths(total))
    for dtype in INDEX_TYPES:
        ids = integers(IDS, high=4, dtype=dtype)
        for counts in INDEX_TYPES:
            yield case("BatchSparseToDense", lengths(total, counts), ids, normal(IDS), dense_last_dim=5)
        operands = [lengths(total), ids, normal(IDS)]
        yield case("BatchSparseToDense", *operands, normal(N, 4), default_value=-1.5)
        yield case("BatchSparseToDense", *operands, normal(2, "seq"), dense_last_dim=7)
        for values in [normal(IDS), normal(IDS, 2, 3), integers(IDS, 2, high=99, dtype=dtype)]:
            yield case("SparseToDense", ids, values, output_first_dim=6)
        yield case("SparseToDense", ids, normal(IDS, 2), normal("seq", 3))


def masked(total: int) -> Iterator[Case]:
    for dtype, mask in product(INDEX_TYPES, [[2], [5, 0, 3], [4, 2**40, 1, 0], [7, 6, 5, 4, 3, 2, 1, 0, 9]]):
        ids = integers(IDS, low=-1, high=8, dtype=dtype)
        row = () if dtype == "int32" else (2, 3)
        operands = [ids, normal(IDS, *row), normal(*row)]
        yield case("SparseToDenseMask", *operands, lengths(total), mask=mask, return_presence_mask=1).outputs(
            2
        )
        yield case("SparseToDenseMask", *operands, mask=mask)
    ids = given([2**40, 2**63 - 1, 3, 2**40 + 1])
    operands = [ids, given([1, 2, 3, 4]), given(-7)]
    yield case("SparseToDenseMask", *operands, mask=[2**40, 2**63 - 2, 3], return_presence_mask=1).outputs(2)
    yield case("SparseToDenseMask", *operands, given([2, 2], "int32"), mask=[3], max_skipped_indices=2)
    yield case("SparseToDenseMask", ids, normal(4, dtype="float16"), normal(dtype="float16"), mask=[3, 1])


def offerable(total: int) -> list[Case]:
    return [*lookups(total), *dense_features(), *made_dense(total), *masked(total)]


def every_case(total: int) -> list[Case]:
    return [*offerable(total), *pruned_lookups(total), *shaped_by_data(total)]
