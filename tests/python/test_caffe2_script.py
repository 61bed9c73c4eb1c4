"""A script for Caffe2's onnxifi module, with only its import changed. The real Caffe2 runs the cut."""

import ctypes
import inspect

import numpy as np
import pytest
from caffe2.proto import caffe2_pb2
from caffe2.python import core, workspace
from caffe2.python.onnx import onnxifi as original

import nettransform as nt
from nettransform.onnxifi import library_path, onnxifi_caffe2_net, onnxifi_get_option, onnxifi_set_option

LIBRARY = ctypes.CDLL(library_path())
RNG = np.random.default_rng(0)
WEIGHTS = {"w": RNG.standard_normal((3, 5), np.float32), "b": RNG.standard_normal(3, np.float32)}
X = RNG.standard_normal((4, 5), np.float32)


@pytest.fixture
def net():
    workspace.ResetWorkspace()
    for name, value in {**WEIGHTS, "x": X}.items():
        workspace.FeedBlob(name, value)
    ops = [core.CreateOperator("FC", ["x", "w", "b"], "h"), core.CreateOperator("Tanh", "h", "t")]
    ops.append(core.CreateOperator("Relu", "t", "y"))
    return caffe2_pb2.NetDef(name="net", op=ops, external_input=["x", "w", "b"], external_output=["y"])


def run_in_caffe2(net, x):
    workspace.FeedBlob("x", x)
    workspace.RunNetOnce(net)
    return workspace.FetchBlob("y")


def test_the_keywords_and_defaults_are_caffe2s():
    for ours in onnxifi_caffe2_net, onnxifi_set_option, onnxifi_get_option:
        theirs = inspect.signature(getattr(original, ours.__name__)).parameters.values()
        own = [item for item in inspect.signature(ours).parameters.values() if item.kind != item.KEYWORD_ONLY]
        assert [(item.name, item.default) for item in own] == [(item.name, item.default) for item in theirs]


@pytest.mark.parametrize(("use_onnx", "batch"), [(False, 4), (False, 2), (True, 4)])
def test_both_caffe2_and_we_run_the_cut(net, use_onnx, batch):
    cut = onnxifi_caffe2_net(net, {"x": X.shape}, max_batch_size=4, use_onnx=use_onnx, block_list=[1])
    assert [op.type for op in cut.op] == ["Onnxifi", "Tanh", "Onnxifi"]
    expected = run_in_caffe2(net, X[:batch])
    workspace.FeedBlob("y", np.zeros(1, np.float32))
    np.testing.assert_allclose(run_in_caffe2(cut, X[:batch]), expected, atol=1e-6)
    np.testing.assert_allclose(
        nt.Predictor(nt.load(cut, weights=WEIGHTS)).run([X[:batch]])["y"], expected, atol=1e-6
    )


def test_a_message_of_hints_and_named_weights(net):
    hints = caffe2_pb2.TensorBoundShapes(max_batch_size=4)
    shape = hints.shapes.add(
        name="x", dim_type=[caffe2_pb2.TensorBoundShape.BATCH, caffe2_pb2.TensorBoundShape.CONSTANT]
    )
    shape.shape.dims.extend(X.shape)
    cut = onnxifi_caffe2_net(net, hints, 4, use_onnx=False, weight_names=["w", "b"])
    assert [(op.type, list(op.input)) for op in cut.op] == [("Onnxifi", ["x"])]
    with pytest.raises(nt.NotFoundError, match="'v'"):
        onnxifi_caffe2_net(net, hints, 4, weight_names=["v"])


def test_bytes_and_weights_need_no_caffe2(net):
    workspace.ResetWorkspace()
    cut = onnxifi_caffe2_net(net.SerializeToString(), {"x": X.shape}, 4, weights=WEIGHTS)
    assert [op.type for op in caffe2_pb2.NetDef.FromString(cut).op] == ["Onnxifi"]


def test_quantized_blobs_are_weights_too():
    workspace.ResetWorkspace()
    fill = core.CreateOperator(
        "Int8GivenTensorFill", [], "q", shape=[1, 2], values=b"\x02\x08", Y_scale=0.5, Y_zero_point=4
    )
    workspace.RunOperatorOnce(fill)
    ops = [core.CreateOperator("Int8Dequantize", "q", "w"), core.CreateOperator("Add", ["x", "w"], "y")]
    net = caffe2_pb2.NetDef(name="net", op=ops, external_input=["x", "q"], external_output=["y"])
    cut = onnxifi_caffe2_net(net, {"x": (1, 2)}, use_onnx=False)
    assert [(op.type, list(op.input)) for op in cut.op] == [("Onnxifi", ["x"])]
    weights = {"q": nt.Quantized(np.uint8([[2, 8]]), 0.5, 4)}
    assert nt.Predictor(nt.load(cut, weights=weights)).run([np.float32([[10, 20]])])["y"].tolist() == [
        [9, 22]
    ]


def test_options():
    assert onnxifi_set_option("threads", 3)
    assert onnxifi_get_option("threads") == "3"
    assert not onnxifi_set_option("glow_num_devices", 2)
    assert onnxifi_get_option("glow_num_devices") == ""
