"""MiniLM as ONNX Runtime's dynamic quantizer left it, against ONNX Runtime.

A last-bit difference ahead of a quantizer can move a level, and each later layer amplifies that: ONNX
Runtime's own optimizer can change the answer by a tenth. So the usual tolerance is applied to each stretch
between two quantizers, and the whole is judged against the error of quantizing it.
"""

import numpy as np
import onnx
import pytest

import harness
from cuts import SEVERAL, Case, check_one_predictor, draw_blocklist
from models import minilm, onnx_runtime
from saved_onnx import check_saved_cut

SIZES = [(1, 5), (3, 4)]


@pytest.fixture(scope="module")
def path():
    return minilm.download(quantized=True)


@pytest.fixture(scope="module")
def op_count(path):
    return len(onnx.load(path).graph.node)


@pytest.fixture(scope="module")
def stretches(path, tmp_path_factory):
    """The model, with what each quantizer read as an output and ONNX Runtime's value of it as an input."""
    model = onnx.load(path)
    quantizers = [node for node in model.graph.node if node.op_type == "DynamicQuantizeLinear"]
    assert quantizers

    def port(name):
        return onnx.helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, ["batch_size", None, None])

    model.graph.output.extend(port(node.input[0]) for node in quantizers)
    session = onnx_runtime.open_session(model.SerializeToString())

    given = [f"given_{index}" for index in range(len(quantizers))]
    for node, name in zip(quantizers, given):
        node.input[0] = name
        model.graph.input.append(port(name))
    opened = tmp_path_factory.mktemp("minilm") / "stretches.onnx"
    onnx.save(model, opened)

    cases = []
    for size in SIZES:
        inputs = minilm.draw_inputs(*size)
        expected = session.run(None, inputs)
        cases.append(Case({**inputs, **dict(zip(given, expected[1:]))}, expected))
    return opened, cases


def test_stretches_whole(stretches):
    assert check_one_predictor(*stretches) == 1


def test_stretches_cut_apart(stretches, op_count):
    assert check_one_predictor(*stretches, *draw_blocklist(op_count, 0.4)) >= SEVERAL


def test_stretches_as_a_saved_cut(stretches, op_count):
    assert len(check_saved_cut(*stretches, *draw_blocklist(op_count, 0.1, seed=1))["partitions"]) >= SEVERAL


def test_no_op_stays_on_the_host(path):
    report = harness.transform(path)
    assert len(report["partitions"]) == 1
    assert [op for op in report["host_ops"] if op["reason"] != "folded"] == []


@pytest.mark.parametrize("share", [0, 0.4])
def test_end_to_end_is_closer_than_the_float_model(path, op_count, share):
    inputs = minilm.draw_inputs(1, 16)
    (expected,) = onnx_runtime.run(path, inputs)
    (unquantized,) = onnx_runtime.run(minilm.download(), inputs)
    (actual,) = harness.run(path, inputs, *(draw_blocklist(op_count, share) if share else []))
    assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape)
    assert np.linalg.norm(actual - expected) < np.linalg.norm(unquantized - expected)
