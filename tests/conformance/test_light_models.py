"""ONNX's nine light models against ONNX Runtime."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import onnx
import pytest

import harness
from cuts import SEVERAL, Case, check_one_predictor, draw_blocklist
from models import light, onnx_runtime
from saved_onnx import check_saved_cut

SMALL = ["shufflenet", "squeezenet"]  # few enough operations for the plain kernels


@dataclass
class Model:
    path: Path
    op_count: int
    case: Case
    transposed_logits: np.ndarray


def make_model(name, folder):
    path = folder / f"{name}.onnx"
    proto = light.redraw(name)
    onnx.save(proto, path)
    inputs = light.draw_inputs(name)
    session = onnx_runtime.open_session(path)
    transposed = {name: image.swapaxes(2, 3).copy() for name, image in inputs.items()}
    case = Case(inputs, session.run(None, inputs))
    return Model(path, len(proto.graph.node), case, session.run(None, transposed)[-1])


@pytest.fixture(scope="module", params=light.NAMES)
def model(request, tmp_path_factory):
    made = make_model(request.param, tmp_path_factory.mktemp("light"))
    yield made
    made.path.unlink()  # up to 575 MB


def test_a_wrong_answer_would_show(model):
    *probabilities, logits = model.case.expected
    for softmax in probabilities:
        assert 10 / softmax.size < softmax.max() < 0.9
    # The same pixels in other places: a fault of layout in the very first layer still reaches the end.
    with pytest.raises(AssertionError):
        harness.assert_close(model.transposed_logits, logits, tolerance=100 * harness.TOLERANCE)


def test_whole(model):
    report = harness.transform(model.path)
    assert len(report["partitions"]) == 1
    assert [op for op in report["host_ops"] if op["reason"] != "folded"] == []
    harness.assert_all_close(harness.run(model.path, model.case.inputs), model.case.expected)


def test_cut_apart(model):
    assert check_one_predictor(model.path, [model.case], *draw_blocklist(model.op_count, 0.25)) >= SEVERAL


def test_saved_cut(model):
    report = check_saved_cut(model.path, [model.case], *draw_blocklist(model.op_count, 0.2, seed=1))
    assert len(report["partitions"]) >= SEVERAL


@pytest.mark.parametrize("name", SMALL)
@pytest.mark.parametrize(
    "flags", [["--reference"], ["--option", "cpu.isa=baseline"], ["--threads", 3]], ids=str
)
def test_other_ways_to_run(name, flags, tmp_path):
    made = make_model(name, tmp_path)
    harness.assert_all_close(harness.run(made.path, made.case.inputs, *flags), made.case.expected)


@pytest.mark.parametrize("name", ["densenet121", "squeezenet"])
def test_as_shipped_the_weights_are_folded(name):
    path = light.shipped_path(name)
    inputs = light.draw_inputs(name)
    case = Case(inputs, onnx_runtime.run(path, inputs))
    harness.assert_all_close(harness.run(path, inputs), case.expected)

    (partition,) = check_saved_cut(path, [case])["partitions"]
    nodes = onnx.load(path).graph.node
    assert "ConstantOfShape" not in {nodes[position].op_type for position in partition["ops"]}
