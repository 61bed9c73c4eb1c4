"""The operators for sparse features give the real Caffe2's answers, and bad data is an error."""

from __future__ import annotations

import numpy as np
import pytest
from caffe2.proto import caffe2_pb2
from caffe2.python import workspace

import harness
import onnx_judge
from caffe2_case import N, case
from caffe2_sparse_cases import (
    IDS,
    MAPPING,
    ROWS,
    bags,
    every_case,
    fused_table,
    offerable,
    pruned_lookups,
    shaped_by_data,
)
from cuts import Case, check_one_predictor
from operands import given, integers, normal, weight
from test_caffe2_ops import SingleOp

FULL = {N: 6, IDS: 14, "seq": 7}
LAYOUTS = {"full": FULL, "no_ids": {**FULL, N: 3, IDS: 0}, "no_batch": {**FULL, N: 0, IDS: 0}}


def varies(what) -> bool:
    return any(dim in (N, IDS) for operand in what.operands for dim in operand.dims)


@pytest.mark.parametrize(
    ("layout", "what"),
    [
        (layout, what)
        for layout, sizes in LAYOUTS.items()
        for what in every_case(sizes[IDS])
        if layout == "full" or varies(what)
    ],
    ids=str,
)
def test_matches_caffe2(layout, what, tmp_path):
    net = SingleOp(what, LAYOUTS[layout], tmp_path)
    expected = net.caffe2()
    net.check(expected, *net.symbolic())
    net.check(expected, "--reference")


@pytest.mark.parametrize("what", [what for what in offerable(FULL[IDS]) if varies(what)], ids=str)
def test_is_offered_with_symbolic_shapes(what, tmp_path):
    net = SingleOp(what, FULL, tmp_path)
    host_ops = harness.transform(net.model, *net.flags, *net.symbolic())["host_ops"]
    waits_to_compare_widths = "dense_last_dim" in what.arguments and len(what.operands) == 4
    assert len(host_ops) == waits_to_compare_widths


PRUNED = [what for what in pruned_lookups(FULL[IDS]) if what.operands[-1].is_weight]


@pytest.mark.parametrize("what", PRUNED, ids=str)
def test_pruned_lookup_is_split_or_blocked_whole(what, tmp_path):
    net = SingleOp(what, FULL, tmp_path)
    expected = net.caffe2()
    net.check(expected, "--block-op", what.op)

    report = harness.transform(net.model, *net.flags, *net.symbolic())
    is_pruned = list(net.values.values())[-1].tolist() != [0]
    assert [partition["ops"] for partition in report["partitions"]] == [[0]]
    host_ops = [(op["net_pos"], op["type"]) for op in report["host_ops"]]
    assert host_ops == [(1, "SparseLengthsSumSparseLookup")] * is_pruned


@pytest.mark.parametrize("what", PRUNED, ids=str)
def test_caffe2_runs_the_split_net(what, tmp_path):
    net = SingleOp(what, FULL, tmp_path)
    expected = net.caffe2()
    harness.transform(net.model, *net.flags, "--block", 0, "-o", tmp_path / "split.pb")
    split = caffe2_pb2.NetDef.FromString((tmp_path / "split.pb").read_bytes())
    assert "Fused" in split.op[-1].type
    workspace.FeedBlob("y0", np.zeros(0))
    workspace.RunNetOnce(split)
    harness.assert_all_close([workspace.FetchBlob("y0")], expected)


@pytest.mark.parametrize("what", [*filter(varies, shaped_by_data(FULL[IDS])), PRUNED[0]], ids=str)
def test_one_predictor_follows_sizes_that_data_decides(what, tmp_path):
    net = SingleOp(what, FULL, tmp_path)
    cases = []
    for seed in "abca":
        net.inputs = {name: net.operands[name].make(FULL, seed + name) for name in net.inputs}
        net.values.update(net.inputs)
        cases.append(Case(net.inputs, net.caffe2()))
    hints = [word for name in net.inputs for word in ("--shape", net.operands[name].hint(name))]
    check_one_predictor(net.model, cases, *net.flags, *hints)


def test_a_split_lookup_keeps_its_bounds(tmp_path):
    mapping = weight(given(MAPPING, "int32"))
    what = case("SparseLengthsSum8BitRowwiseSparse", fused_table(8, 4), *bags("Sum", 14, "int64"), mapping)
    net = SingleOp(what, FULL, tmp_path)
    flags = ["--shape", net.operands["x0"].hint("x0"), "--max-batch", 8, "--max-seq", 2]
    assert len(harness.transform(net.model, *net.flags, *flags)["partitions"]) == 1
    net.check(net.caffe2(), *flags)


def int32(*items):
    return given(items, "int32")


def takers_of_ids(ids, counts):
    """Ops that take ids from 0 to ROWS - 1 in segments."""
    mapping = weight(int32(*range(ROWS)))
    values = normal(*ids.dims)
    yield case("SparseLengthsMean", normal(ROWS, 2), ids, counts)
    yield case("SparseLengthsSumFused8BitRowwise", fused_table(8, 4), ids, counts)
    yield case("SparseLengthsWeightedSumFused2BitRowwise", fused_table(2, 4), values, ids, counts)
    yield case("SparseLengthsSum4BitRowwiseSparse", fused_table(4, 4), ids, counts, mapping)
    yield case("SparseLengthsSumSparseLookup", ids, counts, mapping).outputs(2)
    codes = integers(ROWS, 2, high=256, dtype="uint8")
    yield case("SparseLengthsSum8BitsRowwise", codes, ids, counts, normal(ROWS, 2))
    yield case("BatchSparseToDense", counts, ids, values, dense_last_dim=ROWS)


def bad_indices():
    for bad in [-1, ROWS, 2**40]:
        ids = given([1, bad])
        for what in takers_of_ids(ids, int32(2)):
            yield what, f"index {bad}"
        yield case("SparseToDense", ids, normal(2), output_first_dim=ROWS), f"index {bad}"
        yield case("GatherRanges", normal(ROWS), given([[[bad, 1]]])).outputs(2), f"index {bad}"
    yield case("SparseToDense", given([-2]), normal(1)), "index -2"
    for bad in [-2, ROWS]:
        operands = [fused_table(8, 4), given([1]), int32(1), weight(int32(0, bad))]
        yield case("SparseLengthsSum8BitRowwiseSparse", *operands), f"index {bad}"
    operands = [given([-1, 1, -5]), normal(3), normal(), int32(2, 1)]
    yield case("SparseToDenseMask", *operands, mask=[1], max_skipped_indices=2), "max_skipped_indices"


def bad_lengths():
    for n_ids, items, message in [
        (2, [1], "add up to 1"),
        (2, [2, 1], "add up to 3"),
        (2, [3, -1], "negative"),
        (0, [1], "add up to 1"),
        (2, [], "add up to 0"),
        (2, [2**31 - 1, 2**31 - 1, 4], "add up to"),
    ]:
        ids, counts = given([1] * n_ids), int32(*items)
        for what in takers_of_ids(ids, counts):
            yield what, message
        yield case("LengthsSum", normal(n_ids, 3), counts), message
        yield case("SparseToDenseMask", ids, normal(n_ids), normal(), counts, mask=[1]), message
        yield case("BatchOneHot", integers(2, len(items), high=2, dtype="int64"), counts, ids), message
    for items in [(3, -1), (-2,)]:
        yield case("LengthsRangeFill", int32(*items)), "negative"
        yield case("GatherRanges", normal(5), given([[[0, item] for item in items]])).outputs(2), "negative"


def bad_nets():
    ids, counts = given([0, 1]), int32(2)
    no_codes = integers(3, 8, high=9, dtype="uint8")
    yield case("SparseLengthsSumFused8BitRowwise", no_codes, ids, counts), "scale and bias"
    yield case("SparseLengthsSum8BitsRowwise", no_codes, ids, counts, normal(2, 2)), "scale and a bias"
    yield case("SparseLengthsSumSparseLookup", ids, counts, int32(0, 1), normal(3)).outputs(3), "[3]"
    yield case("LengthsSum", normal(), counts), "scalar"
    yield case("LengthsToRanges", given([[1]], "int32")), "rank"
    yield case("GatherRanges", normal(5), given([[[0, 1, 1]]])).outputs(2), "a start and a length"
    yield case("Bucketize", normal(2), boundaries=[1.0, 0.0]), "must rise"
    yield case("BatchBoxCox", normal(2, 3), normal(1), normal(3)), "[1]"
    yield case("BatchSparseToDense", counts, ids, normal(2)), "dense_last_dim"
    yield case("BatchSparseToDense", counts, ids, normal(2), normal(1, 3), dense_last_dim=2), "dense_last_dim"
    yield case("BatchSparseToDense", counts, ids, normal(3), dense_last_dim=2), "disagree"
    yield case("SparseToDense", ids, normal(3)), "disagree"
    yield case("SparseToDenseMask", ids, normal(2), normal()), "mask"
    for mask in [[1, 2, 1], [-1]]:
        yield case("SparseToDenseMask", ids, normal(2), normal(), mask=mask), "negative or repeated"


@pytest.mark.parametrize(("what", "message"), [*bad_indices(), *bad_lengths(), *bad_nets()], ids=str)
def test_is_an_error(what, message, tmp_path):
    net = SingleOp(what, FULL, tmp_path)
    for flags in [[], ["--reference"]]:
        with pytest.raises(harness.CommandError) as failure:
            harness.run(net.model, net.inputs, *net.flags, *flags)
        assert failure.value.status == 1
        assert message in failure.value.message


@pytest.mark.parametrize("what", [what for what, _ in [*bad_indices(), *bad_lengths()]], ids=str)
def test_bad_data_fails_an_export_too(what, tmp_path):
    net = SingleOp(what, FULL, tmp_path)
    exported = tmp_path / "net.onnx"
    harness.transform(net.model, *net.flags, *net.symbolic(), "--export-onnx", exported)
    onnx_judge.describe(exported)
    with pytest.raises(onnx_judge.RejectedError):
        onnx_judge.run(exported, [net.inputs])


@pytest.mark.parametrize(
    "what", {what.op: what for what in every_case(FULL[IDS]) if IDS in str(what)}.values(), ids=str
)
def test_bench_makes_up_valid_lengths(what, tmp_path):
    net = SingleOp(what, FULL, tmp_path)
    flags = [*net.flags, *net.symbolic(), "--bound", f"{IDS}=21", "--max-seq", FULL["seq"], "--runs", 1]
    assert harness.nettransform_json("bench", net.model, *flags)["min_ms"] >= 0
