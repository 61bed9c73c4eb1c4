"""The real Caffe2 on our libonnxifi.so. test_caffe2_libonnxifi.py runs this file in a process of its own."""

import ctypes
import os

import numpy as np
import pytest
from caffe2.proto import caffe2_pb2
from caffe2.python import core, workspace

import harness
from models import caffe2_int8, caffe2_nets
from real_transform import bound_shapes
from test_caffe2_int8 import assert_within_a_step

# Caffe2 opens "libonnxifi.so", and gets the library that is already loaded under that name.
LIBRARY = ctypes.CDLL(os.environ["NETTRANSFORM_ONNXIFI"])


class Model:
    """A net, with Caffe2's host answers at the largest batch and below it."""

    def __init__(self, net, draw, batches, max_seq_size=1):
        self.net, self.max_batch_size, self.max_seq_size = net, batches[0], max_seq_size
        self.cases = [(inputs, net.run(inputs)) for inputs in map(draw, batches)]
        first = net.inputs[0]
        self.hints = {first: self.cases[0][0][first].shape}

    def load_weights(self):
        workspace.ResetWorkspace()
        for name, value in self.net.weights.items():
            feed(name, value)

    def caffe2_cut(self, use_onnx=False):
        self.load_weights()
        hints = bound_shapes(self.hints, self.max_batch_size, self.max_seq_size)
        switches = {"adjust_batch": True, "debug": False, "merge_fp16": False, "is_ssa": False}
        cut = workspace.C.onnxifi(
            self.net.proto().SerializeToString(),
            hints.SerializeToString(),
            [],
            list(self.net.weights),
            self.max_batch_size,
            self.max_seq_size,
            60_000,  # a timeout, in milliseconds
            *switches.values(),
            use_onnx,
        )
        return caffe2_pb2.NetDef.FromString(cut)

    def our_cut(self, folder, *flags):
        path, init = folder / "predict_net.pb", folder / "init_net.pb"
        path.write_bytes(self.net.proto().SerializeToString())
        fills = [stand_in(name, value) for name, value in self.net.weights.items()]
        init.write_bytes(caffe2_pb2.NetDef(name="init", op=fills).SerializeToString())
        for name, shape in self.hints.items():
            flags += ("--shape", f"{name}:{','.join(map(str, shape))}")
        flags += ("--option", f"max_batch_size={self.max_batch_size}")
        flags += ("--option", f"max_seq_size={self.max_seq_size}")
        harness.transform(path, "--init", init, *flags, "-o", folder / "cut.pb")
        self.load_weights()
        return caffe2_pb2.NetDef.FromString((folder / "cut.pb").read_bytes())

    def check(self, cut, cases=None):
        for name, value in self.cases[0][0].items():
            feed(name, value)
        workspace.CreateNet(cut)
        for inputs, expected in cases or self.cases:
            for name, value in inputs.items():
                feed(name, value)
            workspace.RunNet(cut.name)
            self.compare(expected)

    def compare(self, expected):
        for name, wanted in zip(self.net.outputs, expected):
            harness.assert_close(workspace.FetchBlob(name), wanted)


class Int8Model(Model):
    def compare(self, expected):
        """As closely as test_caffe2_int8.py holds our own runs to Caffe2's, which rounds otherwise."""
        probabilities, logits = expected
        levels, scale, zero_point = workspace.FetchInt8Blob("logits")
        assert (scale, zero_point) == (logits.scale, logits.zero_point)
        assert_within_a_step(levels, logits)
        actual = workspace.FetchBlob("probabilities")
        assert actual.shape == probabilities.shape
        assert np.abs(actual - probabilities).max() <= logits.scale / 2 + 1 / 256


def stand_in(name, value):
    """A cut names its weights, and Caffe2 then hands over its own. Saving ResNet-50's would be slow."""
    if isinstance(value, np.ndarray) and value.dtype == np.float32:
        return core.CreateOperator("ConstantFill", [], [name], shape=value.shape, value=1.0)
    if isinstance(value, np.ndarray):
        return core.CreateOperator("GivenTensorIntFill", [], [name], shape=value.shape, values=value)
    return value.fill(name)


def feed(name, value):
    if isinstance(value, caffe2_int8.Quantized):
        workspace.RunOperatorOnce(value.fill(name))
    else:
        workspace.FeedBlob(name, value)


def op_types(cut):
    return [op.type for op in cut.op]


@pytest.fixture(scope="module")
def resnet50():
    return Model(caffe2_nets.resnet50(), caffe2_nets.draw_images, (2, 1))


@pytest.fixture(scope="module")
def dlrm():
    return Model(caffe2_nets.dlrm(), caffe2_nets.draw_dlrm_inputs, (32, 7, 1), caffe2_nets.MAX_IDS_PER_SAMPLE)


@pytest.fixture(scope="module")
def int8():
    return Int8Model(caffe2_int8.conv_net(), caffe2_int8.draw_images, (4, 3, 1))


@pytest.fixture(params=["resnet50", "dlrm", "int8"])
def model(request):
    return request.getfixturevalue(request.param)


def test_caffe2s_own_cut(model):
    cut = model.caffe2_cut()
    host_ops = set(op_types(cut)) - {"Onnxifi"}
    # Caffe2 infers no shape for these or their inputs, so it never offers them.
    assert host_ops <= {"Int8Concat", "Int8AveragePool", "Int8Flatten", "Int8Softmax", "Int8Dequantize"}
    model.check(cut)


def test_our_cut(model, tmp_path):
    cut = model.our_cut(tmp_path)
    assert op_types(cut) == ["Onnxifi"]
    model.check(cut)


@pytest.mark.parametrize("name", ["dlrm", "int8"])
@pytest.mark.parametrize("asks_backend", [0, 1])
def test_our_cut_in_several_parts(name, asks_backend, request, tmp_path):
    model = request.getfixturevalue(name)
    cut = model.our_cut(tmp_path, "--block", "2,4,8", "--option", f"use_onnxifi_batch_size={asks_backend}")
    assert op_types(cut).count("Onnxifi") > 1
    model.check(cut)


def test_our_onnx_hand_over(dlrm, tmp_path):
    dlrm.check(dlrm.our_cut(tmp_path, "--option", "use_onnx=1"), dlrm.cases[:1])


def test_an_onnx_model_has_no_scale_for_a_quantized_output(int8, tmp_path):
    with pytest.raises(RuntimeError, match="output 'logits' has 0 scales"):
        int8.check(int8.our_cut(tmp_path, "--option", "use_onnx=1"))


@pytest.mark.parametrize("name", ["resnet50", "dlrm"])
def test_caffe2s_onnx_hand_over(name, request):
    model = request.getfixturevalue(name)
    cut = model.caffe2_cut(use_onnx=True)
    # Caffe2 has no ONNX for these.
    assert set(op_types(cut)) - {"Onnxifi"} <= {"SparseLengthsSum", "BatchMatMul", "BatchGather"}
    model.check(cut, model.cases[:1])


@pytest.mark.parametrize("dtype", [np.int32, np.int64])
def test_indices_of_either_width(dlrm, dtype):
    inputs, expected = dlrm.cases[1]
    indices = [op.input[1] for op in dlrm.net.ops if op.type == "SparseLengthsSum"]
    assert indices
    dlrm.check(
        dlrm.caffe2_cut(), [({**inputs, **{name: inputs[name].astype(dtype) for name in indices}}, expected)]
    )


def test_a_failed_run_gives_its_reason(dlrm):
    inputs, expected = dlrm.cases[1]
    name = next(op.input[1] for op in dlrm.net.ops if op.type == "SparseLengthsSum")
    with pytest.raises(RuntimeError, match="123456"):
        dlrm.check(dlrm.caffe2_cut(), [({**inputs, name: np.full_like(inputs[name], 123456)}, expected)])


def test_options():
    assert workspace.C.onnxifi_set_option("plan_cache_size", "17")
    assert workspace.C.onnxifi_get_option("plan_cache_size") == "17"
    assert not workspace.C.onnxifi_set_option("plan_cache_size", "many")
    assert not workspace.C.onnxifi_set_option("no_such_option", "1")
    assert workspace.C.onnxifi_get_option("plan_cache_size") == "17"
    assert workspace.C.onnxifi_get_option("no_such_option") == ""
