"""ResNet-50, a DLRM and the fp16 input merge against the real Caffe2."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytest
from caffe2.proto import caffe2_pb2
from caffe2.python import core

import fp16_merge
import harness
from cuts import SEVERAL, Case, check_one_predictor, draw_blocklist
from models import caffe2_nets

DLRM_MAX_BATCH = 32


@dataclass
class Model:
    net: caffe2_nets.Net
    path: Path
    init: list  # the flag that names the init net
    hints: list  # the flags that give shapes and bounds
    cases: list

    def check(self, *flags):
        return check_one_predictor(self.path, self.cases, *self.init, *self.hints, *flags)

    def check_saved_cut(self, saved, *flags):
        """Caffe2 can parse the saved cut, and we get the answers from it. Returns the report."""
        report = harness.transform(self.path, *self.init, *self.hints, *flags, "-o", saved)
        types = [op.type for op in caffe2_pb2.NetDef.FromString(saved.read_bytes()).op]
        assert types.count("Onnxifi") == len(report["partitions"])
        assert check_one_predictor(saved, self.cases, *self.init, "--as-saved") == len(report["partitions"])
        return report


def make_model(net, folder, hints, all_inputs):
    path, init = net.save(folder)
    return Model(net, path, ["--init", init], hints, [Case(inputs, net.run(inputs)) for inputs in all_inputs])


@pytest.fixture(scope="module")
def resnet50(tmp_path_factory):
    hints = ["--option", "max_batch_size=2", "--shape", "data:2,3,224,224"]
    images = map(caffe2_nets.draw_images, (1, 2))
    return make_model(caffe2_nets.resnet50(), tmp_path_factory.mktemp("resnet50"), hints, images)


@pytest.fixture(scope="module")
def dlrm(tmp_path_factory):
    """Only the dense input has a hint. As in Caffe2, the two bounds give the shapes of the sparse ones."""
    hints = ["--option", f"max_batch_size={DLRM_MAX_BATCH}"]
    hints += ["--option", f"max_seq_size={caffe2_nets.MAX_IDS_PER_SAMPLE}"]
    hints += ["--shape", f"dense:{DLRM_MAX_BATCH},{caffe2_nets.DENSE_FEATURES}"]
    all_inputs = map(caffe2_nets.draw_dlrm_inputs, (7, DLRM_MAX_BATCH, 1, 20, 2, 7))
    return make_model(caffe2_nets.dlrm(), tmp_path_factory.mktemp("dlrm"), hints, all_inputs)


@pytest.fixture(params=["resnet50", "dlrm"])
def model(request):
    return request.getfixturevalue(request.param)


def test_a_wrong_resnet50_would_show(resnet50):
    case = resnet50.cases[0]
    softmax, logits = case.expected
    assert 10 / softmax.size < softmax.max() < 0.9
    _, transposed = resnet50.net.run({"data": case.inputs["data"].swapaxes(2, 3).copy()})
    with pytest.raises(AssertionError):
        harness.assert_close(transposed, logits, tolerance=100 * harness.TOLERANCE)


@pytest.mark.parametrize("table", range(len(caffe2_nets.TABLE_ROWS)))
def test_a_wrong_dlrm_would_show(dlrm, table):
    case = dlrm.cases[1]
    lengths = case.inputs[f"lengths_{table}"]
    assert (lengths.min(), lengths.max()) == (0, caffe2_nets.MAX_IDS_PER_SAMPLE)
    shifted, _ = dlrm.net.run({**case.inputs, f"lengths_{table}": np.roll(lengths, 1)})
    with pytest.raises(AssertionError):
        harness.assert_close(shifted, case.expected[0], tolerance=100 * harness.TOLERANCE)


def test_whole(model):
    assert harness.transform(model.path, *model.init, *model.hints)["host_ops"] == []
    assert model.check() == 1


@pytest.mark.parametrize("seed", [0, 2])
def test_cut_apart(model, seed):
    assert model.check(*draw_blocklist(len(model.net.ops), 0.3, seed)) >= SEVERAL


def test_saved_cut(model, tmp_path):
    report = model.check_saved_cut(tmp_path / "cut.pb", *draw_blocklist(len(model.net.ops), 0.3, seed=1))
    assert len(report["partitions"]) >= SEVERAL


def test_the_command_needs_no_hints(model):
    case = model.cases[0]
    harness.assert_all_close(harness.run(model.path, case.inputs, *model.init), case.expected)


@pytest.mark.parametrize(
    "flags", [[], ["--block-op", "SparseLengthsSum,BatchMatMul"], ["--reference"]], ids=str
)
def test_the_command_under_a_larger_batch(dlrm, flags):
    for case in dlrm.cases:
        outputs = harness.run(dlrm.path, case.inputs, *dlrm.init, "--max-batch", DLRM_MAX_BATCH, *flags)
        harness.assert_all_close(outputs, case.expected)


def test_a_batch_over_the_bound_is_refused(dlrm):
    inputs = caffe2_nets.draw_dlrm_inputs(DLRM_MAX_BATCH + 1)
    with pytest.raises(harness.CommandError) as refusal:
        check_one_predictor(dlrm.path, [Case(inputs, [])], *dlrm.init, *dlrm.hints)
    assert refusal.value.status == 1
    assert "dense" in refusal.value.message


@pytest.fixture
def merged(tmp_path):
    ops = [
        core.CreateOperator("Sin", "narrow", "wave"),
        core.CreateOperator("Relu", "wide", "positive"),
        core.CreateOperator("FC", ["positive", "matrix", "bias"], "product"),
        core.CreateOperator("Sin", "cube", "exact"),
    ]
    weights = {"matrix": fp16_merge.MATRIX, "bias": np.ones(4, np.float32)}
    net = caffe2_nets.Net(ops, weights, list(fp16_merge.ROW_SHAPES), ["wave", "product", "exact"])
    hints = list(fp16_merge.FLAGS)
    for name, row in fp16_merge.ROW_SHAPES.items():
        hints += ["--shape", f"{name}:{','.join(map(str, (fp16_merge.MAX_BATCH, *row)))}"]
    path, init = net.save(tmp_path)
    return Model(net, path, ["--init", init], hints, fp16_merge.make_cases(net.run))


def test_fp16_merge(merged):
    assert merged.check() == 1


def test_fp16_merge_saved_cut_gets_one_tensor_for_both_inputs(merged, tmp_path):
    report = merged.check_saved_cut(tmp_path / "cut.pb")
    (partition,) = report["partitions"]
    assert len(partition["inputs"]) == 2
    assert [op["type"] for op in report["host_ops"]] == ["Concat", "FloatToHalf"]
