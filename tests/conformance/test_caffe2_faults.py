"""Nets that Caffe2's own transform gets wrong. The numbers are those of the table in docs/caffe2.md.

The right answers are those of the uncut net in the real Caffe2.
"""

import numpy as np
import pytest
from caffe2.proto import caffe2_pb2
from caffe2.python import core

import harness
from cuts import Case, check_one_predictor
from models.caffe2_nets import Net

op = core.CreateOperator
X = np.float32([[1, -2], [-3, 4]])
HINT = ("--shape", "x:4,2", "--option", "max_batch_size=4")


def arguments(message):
    return {argument.name: argument for argument in message.arg}


def cut_and_check(net, folder, *flags, inputs=None):
    """The cut gives the right answers, also once it is saved. Returns the saved net and the report."""
    path, init = net.save(folder)
    inputs = inputs or {"x": X}
    cases = [Case(inputs, net.run(inputs))]
    flags = ("--init", init, *(flags or HINT))
    check_one_predictor(path, cases, *flags)
    report = harness.transform(path, *flags, "-o", folder / "cut.pb")
    check_one_predictor(folder / "cut.pb", cases, "--init", init, "--as-saved")
    return caffe2_pb2.NetDef.FromString((folder / "cut.pb").read_bytes()), report


@pytest.mark.parametrize("name", ["y_0", "y_1"])
def test_1_ssa_names_do_not_collide(name, tmp_path):
    net = Net([op("Relu", ["x"], ["y"]), op("Add", ["y", name], ["y"])], {}, ["x", name], ["y"])
    cut_and_check(net, tmp_path, *HINT, "--shape", f"{name}:4,2", inputs={"x": X, name: 10 * X})


def test_2_a_name_that_only_an_else_branch_reads_is_renamed(tmp_path):
    then_net, else_net = (caffe2_pb2.NetDef(op=[op("Copy", [name], ["y"])]) for name in "xt")
    ops = [
        op("Relu", ["x"], ["t"]),
        op("If", ["p"], ["y"], then_net=then_net, else_net=else_net),
        op("Tanh", ["x"], ["t"]),
    ]
    cut_and_check(Net(ops, {}, ["x", "p"], ["y", "t"]), tmp_path, inputs={"x": X, "p": np.array([False])})


def test_3_a_name_may_be_an_input_and_an_output(tmp_path):
    ops = [
        op("Tanh", ["x"], ["a"]),
        op("Sin", ["a"], ["b"]),
        op("Add", ["b", "x"], ["y"]),
        op("Relu", ["x"], ["x"]),
    ]
    cut, _ = cut_and_check(Net(ops, {}, ["x"], ["x", "y"]), tmp_path, *HINT, "--block", 1)
    assert not any(set(each.input) & set(each.output) for each in cut.op)


def test_4_extra_outputs_and_inputs_that_are_outputs_are_kept(tmp_path):
    ops = [
        op("Concat", ["x", "x"], ["a", "sizes"], axis=1),
        op("Reshape", ["a"], ["b", "old"], shape=[0, 2, 2]),
        op("LayerNorm", ["b"], ["c", "mean", "deviation"], axis=1),
        op("Tanh", ["mean"], ["d"]),
    ]
    outputs = ["sizes", "old", "c", "deviation", "d", "x"]
    cut, _ = cut_and_check(Net(ops, {}, ["x"], outputs), tmp_path, *HINT, "--block", 3)
    assert cut.external_output == outputs


def test_5_different_nets_get_different_model_ids(tmp_path):
    cuts = [
        cut_and_check(Net([op(kind, ["x"], ["y"])], {}, ["x"], ["y"]), tmp_path)[0]
        for kind in ("Relu", "Tanh")
    ]
    assert len({arguments(cut.op[0])["model_id"].s for cut in cuts}) == 2


def test_6_a_hint_beats_a_stale_blob_and_must_fit_the_net(tmp_path):
    weights = {
        "x": np.zeros((7, 2), np.float32),
        "w": np.ones((3, 2), np.float32),
        "b": np.ones(3, np.float32),
    }
    net = Net([op("FC", ["x", "w", "b"], ["y"])], weights, [], ["y"])
    cut_and_check(net, tmp_path)
    path, init = net.save(tmp_path)
    with pytest.raises(harness.CommandError, match=r"\(FC\)"):
        harness.transform(path, "--init", init, "--shape", "x:4,5")


def test_7_dim_types_follow_the_data(tmp_path):
    ops = [
        op("Relu", ["w"], ["a"]),
        op("LengthsRangeFill", ["lengths"], ["places"]),
        op("Relu", ["x"], ["b"]),
    ]
    net = Net(ops, {"w": np.ones((4, 2), np.float32)}, ["x", "lengths"], ["a", "places", "b"])
    inputs = {"x": X, "lengths": np.int32([3, 1])}
    cut, _ = cut_and_check(net, tmp_path, *HINT, "--option", "max_seq_size=3", inputs=inputs)
    shapes = {
        each.name: (list(each.dims), list(each.int32_data)) for each in arguments(cut)["shape_info"].tensors
    }
    assert [shapes[name] for name in net.outputs] == [([4, 2], [1, 1]), ([12], [4]), ([4, 2], [2, 1])]


@pytest.mark.parametrize("option", ["merge_fp32_inputs_into_fp16", "enforce_fp32_inputs_into_fp16"])
def test_8_positions_are_never_shared(option, tmp_path):
    path, _ = Net([op("Relu", ["x"], ["a"], net_pos=2), op("Tanh", ["a"], ["y"])], {}, ["x"], ["y"]).save(
        tmp_path
    )
    report = harness.transform(path, *HINT, "--option", f"{option}=1", "--block", 2)
    positions = [at for each in report["partitions"] for at in each["ops"]] + [
        each["net_pos"] for each in report["host_ops"]
    ]
    assert len(set(positions)) == len(positions) > 2
    assert [each["type"] for each in report["host_ops"] if "blocklist" in each["reason"]] == ["Relu"]


def test_12_an_unknown_op_with_no_outputs_is_kept(tmp_path):
    ops = [caffe2_pb2.OperatorDef(type="Mystery", input=["x"]), op("Relu", ["x"], ["y"])]
    path, _ = Net(ops, {}, ["x"], ["y"]).save(tmp_path)
    assert [each["type"] for each in harness.transform(path, *HINT)["host_ops"]] == ["Mystery"]


def test_13_scalars_booleans_and_fixed_shapes_run_below_the_largest_batch(tmp_path):
    ops = [
        op("ReduceSum", ["x"], ["sum"], keepdims=0),
        op("LT", ["x", "x"], ["less"]),
        op("Reshape", ["x"], ["flat", "old"], shape=[-1]),
    ]
    _, report = cut_and_check(Net(ops, {}, ["x"], ["sum", "less", "flat"]), tmp_path)
    assert report["host_ops"] == []


def test_14_a_batch_that_is_too_large_is_refused(tmp_path):
    path, _ = Net([op("Relu", ["x"], ["y"])], {}, ["x"], ["y"]).save(tmp_path)
    with pytest.raises(harness.CommandError, match="at most 4"):
        harness.run(path, {"x": np.zeros((5, 2), np.float32)}, *HINT)


def test_16_quantized_outputs_get_plain_shapes_for_each_batch(tmp_path):
    path, _ = Net([op("Int8Quantize", ["x"], ["y"], Y_scale=0.5, Y_zero_point=7)], {}, ["x"], ["y"]).save(
        tmp_path
    )
    harness.transform(path, *HINT, "-o", tmp_path / "cut.pb")
    given = arguments(caffe2_pb2.NetDef.FromString((tmp_path / "cut.pb").read_bytes()).op[0])
    assert [shape.name for shape in given["output_qshape_info"].qtensors] == ["y"]
    assert given["use_passed_output_shapes"].i == 1
    assert [(shape.name, shape.dims[0]) for shape in given["output_shapes_bs_3"].tensors] == [("y", 3)]
    assert not given["output_qshapes_bs_3"].qtensors


def test_17_and_20_a_cut_is_repeatable_keeps_its_order_and_can_be_cut_again(tmp_path):
    names = ["z", "x", "m"]
    net = Net([op("Sum", names, ["y"]), op("Relu", ["y"], ["b"])], {}, names, ["y", "b"])
    hints = [word for name in names for word in ("--shape", f"{name}:2,2")]
    cut, _ = cut_and_check(net, tmp_path, *hints, inputs=dict.fromkeys(names, X))
    assert (cut.external_input, cut.external_output) == (names, ["y", "b"])
    for source in ("predict_net.pb", "cut.pb"):
        harness.transform(tmp_path / source, *hints, "-o", tmp_path / "again.pb")
        assert (tmp_path / "again.pb").read_bytes() == (tmp_path / "cut.pb").read_bytes()


def test_19_an_op_with_no_inputs_keeps_nothing_on_the_host(tmp_path):
    ops = [
        op("ConstantFill", [], ["c"], shape=[2], value=3.0),
        op("Add", ["x", "c"], ["a"]),
        op("Relu", ["a"], ["y"]),
    ]
    _, report = cut_and_check(Net(ops, {}, ["x"], ["y"]), tmp_path)
    assert [partition["ops"] for partition in report["partitions"]] == [[1, 2]]
