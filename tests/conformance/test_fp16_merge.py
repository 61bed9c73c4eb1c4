"""The fp16 input merge on ONNX models. Clip and Split, which it adds, change form across these opsets."""

import onnx
import pytest
from onnx import helper, numpy_helper

import fp16_merge
import harness
from cuts import check_one_predictor
from models import onnx_runtime
from saved_onnx import check_saved_cut


def port(name, row):
    return helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, ["batch", *row])


@pytest.fixture(params=[9, 11, 13, 18], ids="opset{}".format)
def path(request, tmp_path):
    graph = helper.make_graph(
        [
            helper.make_node("Sin", ["narrow"], ["wave"]),
            helper.make_node("Relu", ["wide"], ["positive"]),
            helper.make_node("MatMul", ["positive", "matrix"], ["product"]),
            helper.make_node("Sin", ["cube"], ["exact"]),
        ],
        "merge",
        [port(name, row) for name, row in fp16_merge.ROW_SHAPES.items()],
        [port("wave", [3]), port("product", [4]), port("exact", [2, 2])],
        [numpy_helper.from_array(fp16_merge.MATRIX.T.copy(), "matrix")],
    )
    model = helper.make_model_gen_version(graph, opset_imports=[helper.make_opsetid("", request.param)])
    onnx.save(model, tmp_path / "model.onnx")
    return tmp_path / "model.onnx"


@pytest.fixture
def cases(path):
    return fp16_merge.make_cases(lambda inputs: onnx_runtime.run(path, inputs))


def test_answers(path, cases):
    assert check_one_predictor(path, cases, *fp16_merge.FLAGS) == 1


def test_saved_cut_gets_one_tensor_for_both_inputs(path, cases):
    (partition,) = check_saved_cut(path, cases, *fp16_merge.FLAGS)["partitions"]
    assert len(partition["inputs"]) == 2
    assert set(partition["inputs"]) & set(fp16_merge.ROW_SHAPES) == {"cube"}


def test_merging_twice_adds_nothing(path, cases, tmp_path):
    once = harness.transform(path, *fp16_merge.FLAGS, "-o", tmp_path / "once.onnx")
    twice = check_saved_cut(tmp_path / "once.onnx", cases, *fp16_merge.FLAGS)
    assert twice["partitions"] == once["partitions"]
    assert twice["ops"] == once["ops"]
