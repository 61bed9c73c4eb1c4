"""A trained transformer with free batch and sequence sizes, against ONNX Runtime."""

import onnx
import pytest

import harness
from cuts import SEVERAL, Case, check_one_predictor, draw_blocklist
from models import minilm, onnx_runtime
from saved_onnx import check_saved_cut

# Sizes grow, shrink and come back, so that a plan or buffer left by one run meets another.
SIZES = [(1, 7), (4, 33), (1, 1), (2, 128), (7, 1), (3, 12), (4, 33), (1, 7)]


@pytest.fixture(scope="module")
def path():
    return minilm.download()


@pytest.fixture(scope="module")
def op_count(path):
    return len(onnx.load(path).graph.node)


@pytest.fixture(scope="module")
def cases(path):
    session = onnx_runtime.open_session(path)
    return [
        Case(inputs, session.run(None, inputs)) for inputs in (minilm.draw_inputs(*size) for size in SIZES)
    ]


def test_whole(path, cases):
    assert check_one_predictor(path, cases) == 1


def test_whole_under_bounds(path, cases):
    bounds = ["--option", "max_batch_size=7", "--option", "max_seq_size=128"]
    assert check_one_predictor(path, cases, *bounds) == 1


@pytest.mark.parametrize("share", [0.05, 0.5])
def test_cut_apart(path, op_count, cases, share):
    assert check_one_predictor(path, cases, *draw_blocklist(op_count, share)) >= SEVERAL


def test_saved_cut(path, op_count, cases):
    assert len(check_saved_cut(path, cases, *draw_blocklist(op_count, 0.1, seed=1))["partitions"]) >= SEVERAL


@pytest.mark.parametrize("flags", [[], ["--block-op", "Softmax,Erf"], ["--reference"]], ids=str)
def test_the_command(path, cases, flags):
    harness.assert_all_close(harness.run(path, cases[0].inputs, *flags), cases[0].expected)
