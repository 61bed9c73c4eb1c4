"""Indexing, rearranging and reducing operators, with symbolic sizes, constants, older opsets and edge shapes.

ONNX Runtime judges them, or NumPy where it lacks a form or a type.
"""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np
import onnx
import pytest

import harness
from operands import EMPTY_BATCH, SIZES, given, has_batch, integers, normal, positive, weight
from test_onnx_opsets import Case, N, S, case, check, make_model

INF, NAN = np.inf, np.nan


def einsum(equation: str, *operands) -> Case:
    return case("Einsum", 12, *operands, equation=equation).means(lambda *x: np.einsum(equation, *x))


def einsums() -> Iterator[Case]:
    yield einsum("bqhd,bkhd->bhqk", normal(N, S, 2, 4), normal(N, S, 2, 4))
    yield einsum("bsh, hnd -> bnsd", normal(N, S, 4), weight(normal(4, 2, 3)))
    yield einsum("bsh,bsh", normal(N, S, 4), normal(N, S, 4))
    yield einsum("zA,Ab,bC", normal(N, 4), normal(4, 5), normal(5, S))
    yield einsum("...ij,...jk", normal(N, 1, 2, 3), normal(S, 3, 4))
    yield einsum("i...i->...i", normal(N, 2, S, N))
    yield einsum("iji,jkj->ki", normal(N, 2, N), normal(2, S, 2))
    yield einsum("iii", normal(S, S, S))
    yield einsum("ij,jk->ik", normal(N, 1), normal(4, 5))
    yield einsum("abc,d,->db", normal(2, N, 3), normal(S), normal())
    yield einsum("ij,jk", *(integers(*dims, high=100, dtype="int8") for dims in [(N, 4), (4, 2)]))


def reductions() -> Iterator[Case]:
    x = positive(N, 4, S)
    for op in ["ReduceL1", "ReduceL2", "ReduceLogSum", "ReduceLogSumExp", "ReduceSumSquare"]:
        yield case(op, 11, x, axes=[2, 1], keepdims=0)
        yield case(op, 18, x, weight(given([1])))
    yield case("ReduceL1", 18, normal(N, 4), noop_with_empty_axes=1).means(np.abs)
    yield case("ReduceL2", 13, given([3, -4, 1], "int32"))
    yield case("ReduceL2", 13, given([300, 400], "float16")).means(lambda _: np.float16([500]))
    extremes = given([[1000, 999], [-INF, -INF], [INF, 1], [-1000, -INF]], "float32")
    yield case("ReduceLogSumExp", 13, extremes, axes=[-1], keepdims=0).means(lambda x: np.logaddexp(*x.T))
    yield case("CumProd", 26, positive(N, S), weight(given(-1))).means(lambda x, _: x.cumprod(1))
    yield case("Det", 11, normal(N, 5, 5)).means(np.linalg.det)
    yield case("Det", 11, given([[[0, 1], [1, 0]], [[0, 1], [0, 2]]], "float64")).means(np.linalg.det)
    yield case("Det", 11, normal(2, 0, 0)).means(np.linalg.det)
    scores, labels = normal(3, 4, S), integers(3, S, high=4, dtype="int64")
    yield case("NegativeLogLikelihoodLoss", 13, scores, labels, weight(positive(4)), ignore_index=2)
    yield case("SoftmaxCrossEntropyLoss", 13, scores, labels, reduction="none", ignore_index=0).outputs(2)


def indexing() -> Iterator[Case]:
    x, places = normal(N, 4, S), integers(N, 6, 2, low=-4, high=4)
    yield case("GatherElements", 11, x, places, axis=-2)
    for reduction in ["add", "mul", "max", "min"]:
        yield case("ScatterElements", 18, x, places, normal(N, 6, 2), axis=1, reduction=reduction)
    yield case("Scatter", 9, normal(2, 4), weight(given([[3], [1]])), normal(2, 1), axis=1)
    for upper, k in [(0, -1), (1, 2), (0, 2**62), (1, -9)]:
        yield case("Trilu", 14, x, weight(given(k)), upper=upper)
    yield case("NonZero", 13, integers(N, 2, S, high=2))
    yield case("NonZero", 9, weight(given([0, NAN, -0.0, 2], "float32")))
    depth, values = weight(given(4)), weight(given([2, 5], "float32"))
    yield case("OneHot", 11, integers(3, S, low=-6, high=6, dtype="int64"), depth, values, axis=1)
    yield case("OneHot", 9, given([-1, 3]), depth, values).means(
        lambda i, _, v: v[1 * (i[:, None] == range(4))]
    )
    yield case("EyeLike", 9, normal(N, S), k=2, dtype=onnx.TensorProto.INT64)
    for opset in [11, 13]:
        yield case("Hardmax", opset, x, axis=1)
    few = integers(2, 30, 1, high=2, dtype="float32")
    for attributes in [{}, {"sorted": 0}, {"axis": 1}, {"axis": -2, "sorted": 0}]:
        yield case("Unique", 11, few, **attributes).outputs(4)
    yield case("Unique", 11, given([NAN, 1, NAN, 0], "float32")).means(np.unique)
    yield case("Unique", 11, normal(N)).means(np.unique)


def rearranging() -> Iterator[Case]:
    for mode in ["DCR", "CRD"]:
        yield case("DepthToSpace", 13, normal(N, 18, S, 2), blocksize=3, mode=mode)
    yield case("SpaceToDepth", 6, normal(N, 2, S, 14), blocksize=7)
    yield case("CenterCropPad", 18, normal(3, S, 2), weight(given([5, 4])), axes=[-1, 1])
    lengths = integers(N, low=1, high=8, dtype="int64")
    yield case("ReverseSequence", 10, normal(S, N, 2), lengths)
    yield case("ReverseSequence", 10, normal(N, S, 2), lengths, batch_axis=0, time_axis=1)


def elementwise() -> Iterator[Case]:
    x = normal(N, S, scale=3)
    yield case("Celu", 12, x, alpha=2.0)
    yield case("Swish", 24, x, alpha=0.5).means(lambda x: x / (1 + np.exp(-x / 2)))
    yield case("Shrink", 9, integers(N, S, low=-9, high=9), lambd=2.5, bias=1.5)
    yield case("BitShift", 11, given([255], "uint8"), given([1, 8, 200], "uint8"), direction="LEFT").means(
        np.left_shift
    )
    yield case("BitwiseXor", 18, integers(N, 1, low=-99, high=99, dtype="int8"), given([-1, 5], "int8"))


CASES = [*einsums(), *reductions(), *indexing(), *rearranging(), *elementwise()]


@pytest.mark.parametrize("what", CASES, ids=str)
def test_matches_its_oracle(what, tmp_path):
    check(what, SIZES, tmp_path)
    if has_batch(what.operands):
        check(what, EMPTY_BATCH, tmp_path)


REFUSALS = [
    (case("Einsum", 12, normal(2, 3), equation="i"), "names 1 axes of input 0"),
    (case("Einsum", 12, normal(2), equation="i,j"), "not an equation for 1 inputs"),
    (case("Einsum", 12, normal(2), normal(2), equation="i"), "not an equation for 2 inputs"),
    (case("Einsum", 12, normal(2), equation="i->ii"), "'i' twice"),
    (case("Einsum", 12, normal(2), equation="i->j"), "'j' but no input does"),
    (case("Einsum", 12, normal(2), normal(3), equation="i,i"), "'i' is both 2 and 3 long"),
    (case("Einsum", 12, normal(N, S), normal(S, N), equation="ij,ij"), "Einsum"),
    (case("Einsum", 12, normal(N, S), equation="ii"), "Einsum"),
    (case("GatherElements", 13, normal(3), given([3])), "index 3, at element 0, is out of range"),
    (case("GatherElements", 13, normal(2, N), integers(1, S, high=2)), "reach beyond the data"),
    (case("ScatterElements", 18, normal(3), given([-4]), normal(1)), "index -4"),
    (case("OneHot", 11, given([1]), given(-2), normal(2)), "depth is -2"),
    (case("ReverseSequence", 10, normal(2, 1), given([3])), "length 3"),
    (case("TensorScatter", 24, normal(1, 4, 1), normal(1, 2, 1), given([3])), "don't fit a cache of 4"),
    (case("NegativeLogLikelihoodLoss", 13, normal(1, 4), given([-1])), "label -1"),
    (case("DepthToSpace", 13, normal(1, 6, 1, 1), blocksize=2), "a multiple of 4"),
    (case("SpaceToDepth", 13, normal(1, 1, S, 2), blocksize=2), "SpaceToDepth"),
    (case("CenterCropPad", 18, normal(2, 2), given([1])), "must list 2 sizes"),
    (case("CenterCropPad", 18, normal(2), given([-1])), "CenterCropPad"),
    (case("Det", 11, normal(N, S)), "square"),
    (case("BitCast", 26, normal(2), to=onnx.TensorProto.INT8), "differ in width"),
    (case("Multinomial", 7, given([[-INF, -INF]], "float32")), "no class that can be drawn"),
    (case("Dropout", 13, normal(2), given(1, "float32"), given(True, "bool")), "ratio is 1"),
]


@pytest.mark.parametrize(("what", "cause"), REFUSALS, ids=str)
def test_a_fault_is_named(what, cause, tmp_path):
    values = {f"x{i}": operand.make(SIZES, "") for i, operand in enumerate(what.operands)}
    onnx.save(make_model(what, values), tmp_path / "model.onnx")
    with pytest.raises(harness.CommandError, match=cause) as caught:
        harness.run(tmp_path / "model.onnx", values)
    assert caught.value.status == 1
    assert what.op in caught.value.message
