"""Random graphs under random blocklists: stock ONNX Runtime gets the uncut answers from the saved cut."""

import onnx
import pytest

import harness
from cuts import SEVERAL, Case, check_one_predictor, draw_blocklist
from models import onnx_runtime, random_dag
from saved_onnx import check_saved_cut

SEEDS = range(200)
SHARES = [0.1, 0.3, 0.5]


def make(seed, folder):
    """A model's path, and a blocklist for it."""
    model = random_dag.make(seed)
    path = folder / "model.onnx"
    onnx.save(model, path)
    return path, draw_blocklist(len(model.graph.node), SHARES[seed % len(SHARES)], seed)


@pytest.mark.parametrize("seed", SEEDS)
def test_random_cut(seed, tmp_path):
    path, blocklist = make(seed, tmp_path)
    session = onnx_runtime.open_session(path)
    cases = [Case(inputs, session.run(None, inputs)) for inputs in map(random_dag.draw_inputs, (3, 1, 8))]

    report = check_saved_cut(path, cases, *blocklist)
    assert check_one_predictor(path, cases, *blocklist) == len(report["partitions"])

    placed = [position for partition in report["partitions"] for position in partition["ops"]]
    assert len(placed) == len(set(placed))
    assert set(placed).isdisjoint(map(int, blocklist[1].split(",")))


def test_many_of_the_graphs_are_really_cut_apart(tmp_path):
    counts = []
    for seed in SEEDS:
        path, blocklist = make(seed, tmp_path)
        counts.append(len(harness.transform(path, *blocklist)["partitions"]))
    assert sum(count >= SEVERAL for count in counts) > len(SEEDS) / 3
