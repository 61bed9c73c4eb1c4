"""Pretrained models as today's PyTorch exports them, against ONNX Runtime. `./dev models` runs these."""

import onnx
import pytest

import harness
from cuts import SEVERAL, check_one_predictor, draw_blocklist
from models import pretrained
from saved_onnx import check_saved_cut

EXPORTS = [
    (name, exporter) for name in pretrained.MODELS for exporter in ("default", "opset23", "torchscript")
]


@pytest.fixture(scope="module", params=EXPORTS, ids="-".join)
def export(request):
    return request.param


@pytest.fixture(scope="module")
def path(export):
    return pretrained.path(*export)


@pytest.fixture(scope="module")
def cases(export):
    return pretrained.cases(*export)


@pytest.fixture(scope="module")
def op_count(path):
    return len(onnx.load(path, load_external_data=False).graph.node)


def test_no_op_stays_on_the_host(path):
    assert [op for op in harness.transform(path)["host_ops"] if op["reason"] != "folded"] == []


def test_whole(path, cases):
    assert check_one_predictor(path, cases) == 1


def test_cut_apart(path, op_count, cases):
    assert check_one_predictor(path, cases, *draw_blocklist(op_count, 0.4)) >= SEVERAL


def test_saved_cut(path, op_count, cases):
    assert len(check_saved_cut(path, cases, *draw_blocklist(op_count, 0.1, seed=1))["partitions"]) >= SEVERAL


# For a query that sees no key, ONNX Runtime's Attention gives the mean of the values. Ours gives PyTorch's
# zeros, which the TorchScript export spells out.
@pytest.mark.parametrize(
    ("exporter", "judge"),
    [("default", "default"), ("torchscript", "torchscript"), ("opset23", "torchscript")],
)
def test_distilgpt2_padded_on_the_left(exporter, judge):
    cases = pretrained.left_padded_distilgpt2(judge)
    assert check_one_predictor(pretrained.path("distilgpt2", exporter), cases) == 1
