"""Caffe2 nets and their cuts, loaded and saved, as judged by Caffe2."""

import numpy as np
import pytest
from caffe2.proto import caffe2_pb2
from caffe2.python import core, workspace

import harness
import resave
from models import caffe2_nets

CONSTANT, BATCH, BATCH_OF_FEATURE_MAX_DEFAULT = 1, 2, 4


def read(path):
    return caffe2_pb2.NetDef.FromString(path.read_bytes())


def arguments_of(message):
    return {argument.name: argument for argument in message.arg}


def run_in_caffe2(path, init, inputs):
    workspace.ResetWorkspace()
    workspace.RunNetOnce(read(init))
    for name, value in inputs.items():
        workspace.FeedBlob(name, value)
    workspace.RunNetOnce(read(path))
    return [workspace.FetchBlob(name) for name in read(path).external_output]


@pytest.fixture
def dlrm(tmp_path):
    net = caffe2_nets.dlrm()
    return (net, *net.save(tmp_path))


def test_a_pair_loses_nothing(dlrm, tmp_path):
    _, path, init = dlrm
    saved, saved_init = resave.net(path, tmp_path, init)
    assert saved.read_bytes() == path.read_bytes()
    assert saved_init.read_bytes() == init.read_bytes()


def fill_in(message, depth):
    """Gives every field in Caffe2's descriptors a value, and adds one that they lack."""
    message.MergeFromString(b"\xfa\x7f\x03a\0b")
    for field in message.DESCRIPTOR.fields:
        is_list = field.label == field.LABEL_REPEATED
        scalar = {field.TYPE_STRING: field.name, field.TYPE_BYTES: b"\0bytes"}.get(field.type, 1)
        if field.message_type is not None and depth > 0:
            fill_in(
                getattr(message, field.name).add() if is_list else getattr(message, field.name), depth - 1
            )
        elif field.message_type is None and is_list:
            getattr(message, field.name).extend([scalar] * 2)
        elif field.message_type is None:
            setattr(message, field.name, scalar)


def test_every_field_and_unknown_fields_survive(tmp_path):
    net = caffe2_pb2.NetDef()
    fill_in(net, depth=5)
    (tmp_path / "net").write_bytes(net.SerializeToString())
    assert resave.net(tmp_path / "net", tmp_path)[0].read_bytes() == net.SerializeToString()


def test_a_net_built_op_by_op_runs(dlrm, tmp_path):
    net, path, init = dlrm
    inputs = caffe2_nets.draw_dlrm_inputs(3)
    saved = resave.net(path, tmp_path, init, rebuild=True)
    harness.assert_all_close(run_in_caffe2(*saved, inputs), net.run(inputs), tolerance=0)


@pytest.mark.parametrize("shape", [(), (0, 2), (30, 20)])
@pytest.mark.parametrize("dtype", ["b1", "i1", "i2", "i4", "i8", "u1", "u2", "f2", "f4", "f8"])
def test_a_replaced_weight_gets_a_fill(dtype, shape, tmp_path):
    path, init = caffe2_nets.Net([], {"w": np.float32([1])}, [], ["w"]).save(tmp_path)
    weight = np.asarray(np.random.default_rng(0).integers(-300, 300, shape)).astype(dtype)
    saved, saved_init = resave.net(path, tmp_path, init, {"w": weight})
    harness.assert_all_close(run_in_caffe2(saved, saved_init, {}), [weight], tolerance=0)

    filled = saved_init.read_bytes()  # we read the fill as that same tensor, or it would be replaced
    assert resave.net(saved, tmp_path, saved_init, {"w": weight})[1].read_bytes() == filled


def test_an_output_that_overwrites_an_input(tmp_path):
    ops = [core.CreateOperator("Relu", ["x"], ["x"]), core.CreateOperator("Tanh", ["x"], ["y"])]
    net = caffe2_nets.Net(ops, {}, ["x"], ["x", "y"])
    path, init = net.save(tmp_path)
    cut, again = tmp_path / "cut", tmp_path / "again"
    flags = ["--shape", "x:3", "--block", "0-1"]
    harness.transform(path, *flags, "-o", cut)
    inputs = {"x": np.float32([-1, 2, -3])}
    harness.assert_all_close(run_in_caffe2(cut, init, inputs), net.run(inputs), tolerance=0)
    harness.transform(cut, *flags, "-o", again)
    assert again.read_bytes() == cut.read_bytes()


def cut_dlrm(path, init, cut, *flags):
    hints = ["--max-batch", 8, "--max-seq", 6, "--shape", f"dense:8,{caffe2_nets.DENSE_FEATURES}"]
    harness.transform(path, "--init", init, *hints, "--block-op", "BatchMatMul", *flags, "-o", cut)
    return read(cut)


@pytest.mark.parametrize("merge", [0, 1])
def test_a_cut_is_stable(dlrm, merge, tmp_path):
    _, path, init = dlrm
    cut, again = tmp_path / "cut", tmp_path / "again"
    flags = ["--option", f"merge_fp32_inputs_into_fp16={merge}"]
    cut_dlrm(path, init, cut, *flags)
    saved, saved_init = resave.net(cut, tmp_path, init)
    assert saved.read_bytes() == cut.read_bytes()
    assert saved_init.read_bytes() == init.read_bytes()
    cut_dlrm(cut, init, again, *flags)
    assert again.read_bytes() == cut.read_bytes()


def shapes_of(argument):
    return {shape.name: (list(shape.dims), list(shape.int32_data)) for shape in argument.tensors}


def test_a_cut_has_the_arguments_of_caffe2(dlrm, tmp_path):
    net, path, init = dlrm
    cut = cut_dlrm(path, init, tmp_path / "cut")
    partitions = [op for op in cut.op if op.type == "Onnxifi"]
    assert len(partitions) == 2
    inlined, shapes = [], {}
    for op in cut.op:
        if op.type != "Onnxifi":
            inlined.append(op)
            continue
        given = arguments_of(op)
        body = caffe2_pb2.NetDef.FromString(given["onnx_model"].s)
        weights = [name.decode() for name in given["initializers"].strings]
        assert set(weights) == {name for inner in body.op for name in inner.input} & set(net.weights)
        assert body.external_input == [*op.input, *weights]
        assert given["input_names"].strings == [name.encode() for name in op.input]
        assert given["output_names"].strings == [name.encode() for name in op.output]
        assert given["net_pos"].s == str(partitions.index(op)).encode()
        assert [given[name].i for name in ("use_onnx", "max_batch_size", "max_seq_size")] == [0, 8, 6]
        assert given["backend"].s == b"cpu"
        assert list(shapes_of(given["output_shape_info"])) == op.output
        shapes.update(shapes_of(arguments_of(body)["input_shape_info"]))
        assert shapes[op.input[given["nominal_batch_idx"].i]][1][0] == BATCH
        inlined += body.op

    assert shapes["dense"] == ([8, caffe2_nets.DENSE_FEATURES], [BATCH, CONSTANT])
    assert ([8 * 6], [BATCH_OF_FEATURE_MAX_DEFAULT]) in shapes.values()
    assert sorted(arguments_of(op)["net_pos"].i for op in inlined) == list(range(len(net.ops)))
    inputs = caffe2_nets.draw_dlrm_inputs(3)
    unfused = caffe2_nets.Net(inlined, net.weights, net.inputs, net.outputs)
    harness.assert_all_close(unfused.run(inputs), net.run(inputs), tolerance=0)


def test_the_model_id_is_given_or_follows_the_weights(dlrm, tmp_path):
    net, path, init = dlrm

    def model_id():
        cut = cut_dlrm(path, init, tmp_path / "cut")
        (only,) = {arguments_of(op)["model_id"].s for op in cut.op if op.type == "Onnxifi"}
        return only

    before = model_id()
    next(weight for weight in net.weights.values() if weight.dtype == np.float32).flat[-1] += 1
    net.save(tmp_path)
    assert model_id() != before

    named = net.proto()
    named.arg.add(name="model_id", i=42)
    path.write_bytes(named.SerializeToString())
    assert model_id() == b"42"
