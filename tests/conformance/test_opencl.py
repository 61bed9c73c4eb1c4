"""Whole models on the OpenCL backend, against ONNX Runtime. `./dev opencl` runs this."""

from collections import Counter
from dataclasses import dataclass
from pathlib import Path

import onnx
import pytest

import harness
from cuts import SEVERAL, Case, check_one_predictor, draw_blocklist
from models import light, minilm, mobilenet, onnx_runtime

OPENCL = ["--backend", "opencl", "--option", "strict_compile=1", "--option", "use_costs=0"]


@dataclass
class Model:
    path: Path
    graph: onnx.GraphProto
    cases: list


def make_model(path, all_inputs):
    session = onnx_runtime.open_session(path)
    return Model(
        path, onnx.load(path).graph, [Case(inputs, session.run(None, inputs)) for inputs in all_inputs]
    )


@pytest.fixture(scope="module")
def resnet50(tmp_path_factory):
    path = tmp_path_factory.mktemp("resnet50") / "model.onnx"
    onnx.save(light.redraw("resnet50"), path)
    return make_model(path, [light.draw_inputs("resnet50")])


@pytest.fixture(scope="module")
def mobilenetv2(tmp_path_factory):
    path = tmp_path_factory.mktemp("mobilenetv2") / "model.onnx"
    onnx.save(mobilenet.build(), path)
    return make_model(path, map(mobilenet.draw_inputs, (1, 3, 1)))


@pytest.fixture(scope="module")
def encoder():
    return make_model(
        minilm.download(), [minilm.draw_inputs(*size) for size in [(1, 7), (4, 33), (1, 1), (1, 7)]]
    )


@pytest.fixture(params=["resnet50", "mobilenetv2", "encoder"])
def model(request):
    return request.getfixturevalue(request.param)


def test_a_wrong_mobilenet_would_show(mobilenetv2):
    case = mobilenetv2.cases[0]
    transposed = onnx_runtime.run(mobilenetv2.path, {"image": case.inputs["image"].swapaxes(2, 3).copy()})
    with pytest.raises(AssertionError):
        harness.assert_all_close(transposed, case.expected, tolerance=100 * harness.TOLERANCE)


def test_whole(model):
    report = harness.transform(model.path, *OPENCL)
    assert [partition["backend"] for partition in report["partitions"]] == ["opencl"]
    assert [op for op in report["host_ops"] if op["reason"] != "folded"] == []
    assert check_one_predictor(model.path, model.cases, *OPENCL) == 1


@pytest.mark.parametrize("share", [0.05, 0.3])
def test_split_with_cpu(model, share):
    blocked = draw_blocklist(len(model.graph.node), share)
    assert check_one_predictor(model.path, model.cases, *OPENCL, *blocked) >= SEVERAL


def needed_transfers(graph, offloaded):
    """A value crosses once if it is read on the side that didn't write it. The caller is on the host."""
    weights = {tensor.name for tensor in graph.initializer}
    on_device = {name for position in offloaded for name in graph.node[position].output}
    reads = {(name, position in offloaded) for position, node in enumerate(graph.node) for name in node.input}
    reads |= {(port.name, False) for port in graph.output}
    return Counter(
        ("upload" if by_device else "download", name)
        for name, by_device in reads
        if name not in weights and by_device != (name in on_device)
    )


@pytest.mark.parametrize(
    "flags", [["--block-op", "MaxPool,Sum"], draw_blocklist(170, 0.1)], ids=["types", "random"]
)
def test_a_split_resnet_has_no_needless_transfer(resnet50, flags):
    partitions = harness.transform(resnet50.path, *OPENCL, *flags)["partitions"]
    assert len(partitions) >= 10
    offloaded = {position for partition in partitions for position in partition["ops"]}
    profile = harness.nettransform_json("bench", resnet50.path, *OPENCL, *flags, "--runs", 1, "--profile")[
        "profile"
    ]
    moved = Counter()
    for transfer in profile["transfers"]:
        moved[transfer["kind"], transfer["tensor"]["name"]] += transfer["calls"]
    assert moved == needed_transfers(resnet50.graph, offloaded)
