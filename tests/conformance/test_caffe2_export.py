"""Caffe2 nets exported to ONNX pass the checker, and give Caffe2's answers in ONNX Runtime."""

from __future__ import annotations

import numpy as np
import pytest
from caffe2.python import core

import harness
import onnx_judge
from caffe2_op_cases import CASES
from models import caffe2_nets
from models.caffe2_nets import Net
from operands import EMPTY_BATCH, SIZES, has_batch
from test_caffe2_ops import SingleOp

DLRM_HINTS = ["--max-batch", 32, "--max-seq", caffe2_nets.MAX_IDS_PER_SAMPLE, "--shape", "dense:32,13"]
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


@pytest.mark.parametrize("what", CASES, ids=str)
def test_single_op(what, tmp_path):
    all_sizes = [SIZES, {**SIZES, "batch": 1}, EMPTY_BATCH] if has_batch(what.operands) else [SIZES]
    nets = [SingleOp(what, sizes, tmp_path) for sizes in all_sizes]
    exported = export(nets[0].model, *nets[0].flags, *nets[0].symbolic())
    for outputs, net in zip(onnx_judge.run(exported, [net.inputs for net in nets]), nets):
        harness.assert_all_close(outputs, net.caffe2())


def test_resnet50(tmp_path):
    net = caffe2_nets.resnet50()
    exported = export_net(net, tmp_path, "--shape", "data:batch,3,224,224")
    check(exported, net, [caffe2_nets.draw_images(batch) for batch in (1, 2)])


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
