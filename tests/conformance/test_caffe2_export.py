"""Caffe2 nets exported to ONNX pass the checker, and give Caffe2's answers in ONNX Runtime."""

from __future__ import annotations

import re
from dataclasses import replace

import numpy as np
import pytest
from caffe2.proto import caffe2_pb2
from caffe2.python import core, workspace

import harness
import onnx_judge
import test_caffe2_int8 as int8
from caffe2_case import S
from caffe2_op_cases import CASES
from caffe2_sparse_cases import IDS, every_case
from cuts import SEVERAL, Case, check_one_predictor, draw_blocklist
from models import caffe2_int8, caffe2_nets
from models.caffe2_int8 import Quantized
from models.caffe2_nets import Net
from operands import EMPTY_BATCH, SIZES, has_batch, weight
from test_caffe2_ops import SingleOp
from test_caffe2_sparse import LAYOUTS, varies

DLRM_HINTS = ["--max-batch", 32, "--max-seq", caffe2_nets.MAX_IDS_PER_SAMPLE, "--shape", "dense:32,13"]
USE_ONNX = ["--option", "use_onnx=1"]
op = core.CreateOperator


def export(model, *flags):
    exported = model.with_suffix(".onnx")
    assert harness.transform(model, *flags, "--export-onnx", exported)["onnx_file"] == str(exported)
    return exported


def export_net(net, folder, *flags):
    model, init = net.save(folder)
    return export(model, "--init", init, *flags)


def check(exported, net, all_inputs):
    for outputs, inputs in zip(onnx_judge.run(exported, all_inputs), all_inputs):
        harness.assert_all_close(outputs, net.run(inputs))


def may_wait_for_a_run(what):
    """Whether the op's lowering can need a size or an operand that only a run gives."""
    return what.needs_a_run or what.op.endswith("RowwiseSparse") or "dense_last_dim" in what.arguments


def follow_advice(what, message):
    """The case with the weight or the fixed sizes that a refusal asks for."""
    operands = list(what.operands)
    asked = re.search(r"data of input (\d+) .* must be a weight", message)
    if asked:
        operands[int(asked[1])] = weight(operands[int(asked[1])])
    else:
        assert "fixed sizes" in message
        operands = [replace(x, dims=tuple(SIZES[S] if d == S else d for d in x.dims)) for x in operands]
    assert operands != list(what.operands)
    return replace(what, operands=tuple(operands))


def check_single_op(cases, all_sizes, folder):
    """The cases differ only in their inputs, so one export serves them all."""
    first = SingleOp(cases[0], all_sizes[0], folder)
    try:
        exported = export(first.model, *first.flags, *first.symbolic())
    except harness.CommandError as refusal:
        if not may_wait_for_a_run(cases[0]):
            raise
        check_single_op([follow_advice(what, refusal.message) for what in cases], all_sizes, folder)
        return
    nets = [SingleOp(what, sizes, folder) for what, sizes in zip(cases, all_sizes)]
    for outputs, net in zip(onnx_judge.run(exported, [net.inputs for net in nets]), nets):
        harness.assert_all_close(outputs, net.caffe2())


@pytest.mark.parametrize("what", CASES, ids=str)
def test_single_op(what, tmp_path):
    all_sizes = [SIZES, {**SIZES, "batch": 1}, EMPTY_BATCH] if has_batch(what.operands) else [SIZES]
    if not what.runs_empty_in_caffe2:
        all_sizes = all_sizes[:2]
    check_single_op([what] * len(all_sizes), all_sizes, tmp_path)


SPARSE_CASES = list(zip(*(every_case(sizes[IDS]) for sizes in LAYOUTS.values())))


@pytest.mark.parametrize("by_layout", SPARSE_CASES, ids=lambda by_layout: str(by_layout[0]))
def test_sparse_op(by_layout, tmp_path):
    check_single_op(by_layout if varies(by_layout[0]) else by_layout[:1], list(LAYOUTS.values()), tmp_path)


@pytest.mark.parametrize(("bits", "dtype"), [(8, np.float32), (4, np.float16)])
def test_any_scale_of_a_fused_row_is_decoded_exactly(bits, dtype, tmp_path):
    """Each row is the code 1, a scale and a bias of 0, so its sum is the scale."""
    limits = np.finfo(dtype)
    special = [
        0,
        limits.tiny,
        limits.tiny / 8,
        limits.max,
        -limits.max,
        1 + limits.eps,
        np.inf,
        -np.inf,
        np.nan,
    ]
    drawn = np.random.default_rng(bits).integers(0, 256, 2000, np.uint8).view(dtype)
    scales = np.concatenate([np.array(special, dtype), drawn[np.isfinite(drawn)]])
    tails = np.stack([scales, np.zeros_like(scales)], axis=1).view(np.uint8)
    table = np.hstack([np.ones((len(scales), 1), np.uint8), tails])
    inputs = {"table": table, "ids": np.arange(len(scales)), "lengths": np.ones(len(scales), np.int32)}
    net = Net([op(f"SparseLengthsSumFused{bits}BitRowwise", list(inputs), "y")], {}, list(inputs), ["y"])
    hints = [f"table:n,{table.shape[1]},uint8", "ids:n,int64", "lengths:n,int32"]
    exported = export_net(net, tmp_path, *(word for hint in hints for word in ("--shape", hint)))
    ((sums,),) = onnx_judge.run(exported, [inputs])
    np.testing.assert_array_equal(sums[:, 0], scales.astype(np.float32))


@pytest.mark.parametrize(
    ("float_op", "what"), [*((None, what) for what in int8.CASES), *int8.FLOAT_CASES], ids=str
)
@pytest.mark.parametrize("optimize", [False, True])
def test_int8_op(float_op, what, optimize, tmp_path):
    net, inputs = what.draw()
    levels = {name: int8.levels_of(value) for name, value in inputs.items()}
    flags = []
    for name, value in inputs.items():
        sizes = [f"rows_of_{name}", *map(str, levels[name].shape[1:])]
        flags += ["--shape", f"{name}:{','.join(sizes)},{levels[name].dtype}"]
        if isinstance(value, Quantized):
            flags += ["--quantize", f"{name}:{value.scale},{value.zero_point}"]
    expected = int8.in_float_arithmetic(float_op, what) if float_op else net.run(inputs)
    # Optimized, ONNX Runtime fuses these nodes into quantized kernels of its own.
    (outputs,) = onnx_judge.run(export_net(net, tmp_path, *flags), [levels], optimize)
    assert len(outputs) == len(expected)
    for actual, wanted in zip(outputs, expected):
        (int8.assert_within_a_step if isinstance(wanted, Quantized) else harness.assert_close)(actual, wanted)


def test_int8_conv_net_whole_and_embedded(tmp_path):
    net = caffe2_int8.conv_net()
    flags = ["--shape", f"data:batch,{','.join(map(str, caffe2_int8.IMAGE_SHAPE))}", *USE_ONNX]
    exported = export_net(net, tmp_path, *flags, "-o", tmp_path / "cut.pb")
    (fused,) = caffe2_pb2.NetDef.FromString((tmp_path / "cut.pb").read_bytes()).op
    embedded = tmp_path / "embedded.onnx"
    embedded.write_bytes(next(argument.s for argument in fused.arg if argument.name == "onnx_model"))
    weights = {name: value.levels for name, value in net.weights.items()}
    for images in map(caffe2_int8.draw_images, (1, 8)):
        (whole,) = onnx_judge.run(exported, [images])
        int8.assert_within_a_step(whole[1], net.run(images)[1])
        (parts,) = onnx_judge.run(embedded, [{**images, **weights}])
        harness.assert_all_close([parts[list(fused.output).index(name)] for name in net.outputs], whole)


def run_cut(cut, net, inputs):
    """Runs each Onnxifi op's embedded model in ONNX Runtime, and the other ops in Caffe2."""
    workspace.ResetWorkspace()
    for name, value in {**net.weights, **inputs}.items():
        workspace.FeedBlob(name, value)
    for each in caffe2_pb2.NetDef.FromString(cut.read_bytes()).op:
        if each.type != "Onnxifi":
            workspace.RunOperatorOnce(each)
            continue
        arguments = {argument.name: argument for argument in each.arg}
        assert arguments["use_onnx"].i == 1
        embedded = cut.with_suffix(".onnx")
        embedded.write_bytes(arguments["onnx_model"].s)
        names = [*each.input, *(name.decode() for name in arguments["initializers"].strings)]
        ports = onnx_judge.describe(embedded)
        assert (list(ports["inputs"]), list(ports["outputs"])) == (names, each.output)
        assert not set(ports["initializers"]) & set(net.weights)
        (outputs,) = onnx_judge.run(embedded, [{name: workspace.FetchBlob(name) for name in names}])
        for name, value in zip(each.output, outputs):
            workspace.FeedBlob(name, value)
    return [workspace.FetchBlob(name) for name in net.outputs]


def check_cut(net, folder, all_inputs, *flags):
    """A cut with use_onnx=1 gives Caffe2's answers through its embedded models. Returns the report."""
    model, init = net.save(folder)
    report = harness.transform(model, "--init", init, *flags, *USE_ONNX, "-o", folder / "cut.pb")
    for inputs in all_inputs:
        harness.assert_all_close(run_cut(folder / "cut.pb", net, inputs), net.run(inputs))
    return report


def test_resnet50(tmp_path):
    net = caffe2_nets.resnet50()
    images = [caffe2_nets.draw_images(batch) for batch in (1, 2)]
    flags = ["--shape", "data:batch,3,224,224", "--block", "40,100", "--export-onnx", tmp_path / "net.onnx"]
    assert len(check_cut(net, tmp_path, images[1:], *flags)["partitions"]) == SEVERAL
    check(tmp_path / "net.onnx", net, images)


def test_dlrm(tmp_path):
    net = caffe2_nets.dlrm()
    exported = export_net(net, tmp_path, *DLRM_HINTS)
    check(exported, net, [caffe2_nets.draw_dlrm_inputs(batch) for batch in (7, 1, 32, 100)])
    ports = onnx_judge.describe(exported)
    assert list(ports["inputs"]) == net.inputs
    assert ports["inputs"]["dense"] == ["batch", 13]
    assert list(ports["outputs"].items()) == [("probability", ["batch", 1]), ("logit", ["batch", 1])]


def test_a_saved_cut_exports_as_its_net_does(tmp_path):
    model, init = caffe2_nets.dlrm().save(tmp_path)
    whole = export(model, "--init", init, *DLRM_HINTS, "-o", tmp_path / "cut.pb").read_bytes()
    assert export(model, "--init", init, *DLRM_HINTS).read_bytes() == whole
    assert export(tmp_path / "cut.pb", "--init", init).read_bytes() == whole


@pytest.mark.parametrize(
    ("ids", "lengths"), [([0, -1], [2]), ([0, 3], [2]), ([0, 1], [1]), ([0, 1], [3]), ([0, 1], [2, -1, 1])]
)
def test_bad_sparse_data_fails_the_run(ids, lengths, tmp_path):
    lookup = op("SparseLengthsSum", ["table", "ids", "lengths"], "y")
    net = Net([lookup], {"table": np.eye(3, dtype=np.float32)}, ["ids", "lengths"], ["y"])
    exported = export_net(net, tmp_path, "--shape", "ids:n,int64", "--shape", "lengths:batch,int32")
    check(exported, net, [{"ids": np.array([0, 2]), "lengths": np.array([0, 2, 0], np.int32)}])
    with pytest.raises(onnx_judge.RejectedError, match="Gather"):
        onnx_judge.run(exported, [{"ids": np.array(ids), "lengths": np.array(lengths, np.int32)}])


def test_made_up_names_avoid_the_nets(tmp_path):
    names = [f"{stem}_{number}" for stem in ("constant", "Mul") for number in range(6)]
    ops = [op("Scale", source, target, scale=1.5) for source, target in zip(names, names[1:])]
    net = Net(ops, {}, names[:1], names[-1:])
    exported = export_net(net, tmp_path, "--shape", "constant_0:batch")
    check(exported, net, [{"constant_0": np.arange(3, dtype=np.float32)}])


def test_outputs_that_are_inputs_weights_or_written_twice(tmp_path):
    ops = [op("Relu", "x", "x"), op("Copy", "w", "copy"), op("Add", ["x", "z"], "y"), op("Tanh", "y", "y")]
    net = Net(ops, {"w": np.arange(4, dtype=np.float32)}, ["x", "z"], ["y", "x", "z", "w", "copy"])
    exported = export_net(net, tmp_path, "--shape", "x:batch", "--shape", "z:batch")
    check(exported, net, [{"x": np.float32([-1, 2]), "z": np.float32([0.5, -3])}])


def test_what_no_output_needs_is_dropped(tmp_path):
    ops = [op("Mystery", ["x", "unhinted"], "a"), op("Mul", ["x", "w"], "b"), op("Relu", "x", "y")]
    net = Net(ops, {"w": np.ones(2, np.float32)}, ["x", "unhinted"], ["y"])
    ports = onnx_judge.describe(export_net(net, tmp_path, "--shape", "x:2"))
    assert ports == {"inputs": {"x": [2]}, "outputs": {"y": [2]}, "initializers": {}}


@pytest.mark.parametrize(
    ("first", "hints", "words"),
    [
        (op("Mystery", "x", "a"), ["--shape", "x:2"], ["op 0 (Mystery)"]),
        (op("Relu", "x", "a", gain=2), ["--shape", "x:2"], ["op 0 (Relu)", "gain"]),
        (op("Relu", "x", "a"), [], ["op 0 (Relu)", "'x'", "shape hint"]),
    ],
)
def test_a_refusal_names_the_first_cause_and_keeps_the_old_file(first, hints, words, tmp_path):
    old = tmp_path / "predict_net.onnx"
    old.write_text("old")
    with pytest.raises(harness.CommandError) as refusal:
        export_net(Net([first, op("Tanh", "a", "y")], {}, ["x"], ["y"]), tmp_path, *hints)
    assert refusal.value.status == 1
    assert [word for word in words if word not in refusal.value.message] == []
    assert old.read_text() == "old"
    assert len(list(tmp_path.iterdir())) == 3


@pytest.mark.parametrize("target", ["predict_net.pb", "init_net.pb", "cut.pb"])
def test_the_export_replaces_no_other_file_of_the_command(target, tmp_path):
    model, init = Net([op("Relu", "x", "y")], {}, ["x"], ["y"]).save(tmp_path)
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    flags = ["--init", init, "--shape", "x:2", "-o", tmp_path / "cut.pb"]
    with pytest.raises(harness.CommandError, match=r"would lose|both"):
        harness.transform(model, *flags, "--export-onnx", tmp_path / target)
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


@pytest.mark.parametrize("share", [0, 0.3])
def test_embedded_models_of_the_dlrm(share, tmp_path):
    net = caffe2_nets.dlrm()
    blocklist = draw_blocklist(len(net.ops), share, seed=1) if share else []
    report = check_cut(net, tmp_path, map(caffe2_nets.draw_dlrm_inputs, (1, 7, 32)), *DLRM_HINTS, *blocklist)
    assert len(report["partitions"]) >= SEVERAL if share else report["host_ops"] == []


def test_a_cut_that_embeds_onnx_loads_runs_and_is_cut_again(tmp_path):
    net = caffe2_nets.dlrm()
    model, init = net.save(tmp_path)

    def cut(source, name, *flags):
        harness.transform(source, "--init", init, "--block-op", "Flatten", *flags, "-o", tmp_path / name)
        return (tmp_path / name).read_bytes()

    as_onnx = cut(model, "onnx.pb", *DLRM_HINTS, *USE_ONNX)
    inputs = caffe2_nets.draw_dlrm_inputs(5)
    cases = [Case(inputs, net.run(inputs))]
    assert check_one_predictor(tmp_path / "onnx.pb", cases, "--init", init, "--as-saved") == 2
    assert cut(model, "same.pb", *DLRM_HINTS, *USE_ONNX) == as_onnx
    cut(model, "netdef.pb", *DLRM_HINTS)
    assert cut(tmp_path / "onnx.pb", "again.pb") == cut(tmp_path / "netdef.pb", "again.pb")


def test_what_follows_from_weights_is_computed_from_the_inputs_of_the_model(tmp_path):
    """An NHWC filter is transposed inside the partition, and the Scale is folded outside it."""
    ops = [op("Scale", "b", "bias", scale=3.0), op("Conv", ["x", "w", "bias"], "y", kernel=2, order="NHWC")]
    draw = np.random.default_rng(0).standard_normal
    net = Net(ops, {"w": draw((4, 2, 2, 3), np.float32), "b": draw(4, np.float32)}, ["x"], ["y"])
    inputs = {"x": draw((2, 5, 5, 3), np.float32)}
    check_cut(net, tmp_path, [inputs], "--shape", "x:batch,5,5,3")
    net.weights["w"] += 1
    harness.assert_all_close(run_cut(tmp_path / "cut.pb", net, inputs), net.run(inputs))


def test_made_up_constants_are_embedded_with_their_own_types(tmp_path):
    net = Net([op("Reshape", "x", ["y", "old"], shape=[-1, 2])], {}, ["x"], ["y"])
    check_cut(net, tmp_path, [{"x": np.eye(4, dtype=np.float32)}], "--shape", "x:batch,4")
    assert set(onnx_judge.describe(tmp_path / "cut.onnx")["initializers"].values()) == {"INT64"}


def test_merged_fp16_inputs_leave_one_partition(tmp_path):
    ops = [op("Relu", "a", "c"), op("Tanh", "b", "d"), op("Add", ["c", "d"], "y")]
    halves = np.arange(-4, 4, dtype=np.float32).reshape(2, 4) / 2  # which float16 holds exactly
    flags = ["--shape", "a:8,4", "--shape", "b:8,4", "--max-batch", 8]
    flags += ["--option", "merge_fp32_inputs_into_fp16=1"]
    report = check_cut(Net(ops, {}, ["a", "b"], ["y"]), tmp_path, [{"a": halves, "b": -halves}], *flags)
    assert len(report["partitions"]) == 1


def test_an_input_with_no_shape_keeps_only_its_readers_on_the_host(tmp_path):
    net = Net([op("Relu", "a", "c"), op("Tanh", "b", "d")], {}, ["a", "b"], ["c", "d"])
    inputs = {"a": np.float32([-1, 2]), "b": np.float32([0.5])}
    report = check_cut(net, tmp_path, [inputs], "--shape", "a:batch")
    assert [each["type"] for each in report["host_ops"]] == ["Tanh"]
