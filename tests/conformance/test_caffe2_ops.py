"""Each Caffe2 operator that we run gives the real Caffe2's answers."""

from __future__ import annotations

from pathlib import Path

import numpy as np
import pytest
from caffe2.proto import caffe2_pb2
from caffe2.python import core, workspace

import harness
from caffe2_op_cases import CASES, Case, N, S, case, fills
from operands import EMPTY_BATCH, SIZES, has_batch, normal

FILL_FOR_TYPE = {"float32": "GivenTensorFill", "int32": "GivenTensorIntFill", "int64": "GivenTensorInt64Fill"}


def save_net(path: Path, ops, inputs=(), outputs=()) -> Path:
    net = caffe2_pb2.NetDef(name=path.stem, op=ops, external_input=inputs, external_output=outputs)
    path.write_bytes(net.SerializeToString())
    return path


class SingleOp:
    """A net of one op, with its operands drawn for the given sizes."""

    def __init__(self, what: Case, sizes, folder: Path) -> None:
        self.operands = {f"x{index}": operand for index, operand in enumerate(what.operands)}
        self.values = {name: operand.make(sizes, f"{what}{name}") for name, operand in self.operands.items()}
        self.inputs = {
            name: value for name, value in self.values.items() if not self.operands[name].is_weight
        }
        outputs = [f"y{index}" for index in range(what.n_outputs)]
        self.outputs = outputs[: what.n_read]
        self.op = core.CreateOperator(what.op, list(self.operands), outputs, **what.arguments)
        self.model = save_net(folder / "net.pb", [self.op], list(self.operands), self.outputs)

        weights = [
            core.CreateOperator(FILL_FOR_TYPE[value.dtype.name], [], [name], shape=value.shape, values=value)
            for name, value in self.values.items()
            if name not in self.inputs
        ]
        self.flags = ["--init", save_net(folder / "init.pb", weights)] if weights else []

    def caffe2(self):
        workspace.ResetWorkspace()
        for name, value in self.values.items():
            workspace.FeedBlob(name, value)
        workspace.RunOperatorOnce(self.op)
        return [workspace.FetchBlob(name) for name in self.outputs]

    def symbolic(self):
        hints = [word for name in self.inputs for word in ("--shape", self.operands[name].hint(name))]
        return [*hints, "--max-batch", 16]

    def check(self, expected, *flags) -> None:
        harness.assert_all_close(harness.run(self.model, self.inputs, *self.flags, *flags), expected)

    def check_every_way(self, expected) -> None:
        for shapes in [[], self.symbolic()] if self.inputs else [[]]:
            self.check(expected, *shapes)
            self.check(expected, *shapes, "--reference")


@pytest.mark.parametrize("what", CASES, ids=str)
def test_matches_caffe2(what, tmp_path):
    net = SingleOp(what, SIZES, tmp_path)
    net.check_every_way(net.caffe2())


@pytest.mark.parametrize("what", [what for what in CASES if has_batch(what.operands)], ids=str)
def test_empty_batch_matches_caffe2(what, tmp_path):
    net = SingleOp(what, EMPTY_BATCH, tmp_path)
    net.check_every_way(net.caffe2())


@pytest.mark.parametrize(
    ("shape", "when_empty"),
    [([0, -1], (0, 42)), ([0, -1, 3], (0, 14, 3)), ([0, 0, -1], (0, 7, 6)), ([0, 0, 2, 3], (0, 7, 2, 3))],
)
def test_reshape_keeps_its_meaning_when_a_symbolic_batch_is_empty(shape, when_empty, tmp_path):
    """Caffe2 itself turns every 0 and -1 into a size of 0 then, which the next op can't use."""
    what = case("Reshape", normal(N, S, 6), shape=shape).outputs(2, read=1)
    full = SingleOp(what, SIZES, tmp_path)
    full.check_every_way(full.caffe2())
    empty = SingleOp(what, EMPTY_BATCH, tmp_path)
    empty.check([np.zeros(when_empty, np.float32)], *empty.symbolic())


def test_dropout_mask_keeps_everything(tmp_path):
    """Caffe2 leaves the mask unwritten at inference."""
    net = SingleOp(case("Dropout", normal(N, 4), is_test=1).outputs(2), SIZES, tmp_path)
    net.check_every_way([net.inputs["x0"], np.ones((3, 4), bool)])


@pytest.mark.parametrize("op", ["MaxPool", "AveragePool"])
@pytest.mark.parametrize(("kernel", "stride", "pad"), [(3, 2, 0), (3, 3, 1), (2, 3, 1), (4, 3, 2), (4, 4, 3)])
def test_caffe_pooling_at_every_size(op, kernel, stride, pad, tmp_path):
    what = case(op, normal(1, 2, S, 5), kernel=kernel, stride=stride, pad=pad, legacy_pad=3)
    for size in range(kernel, kernel + stride):
        net = SingleOp(what, {S: size}, tmp_path)
        net.check(net.caffe2(), *net.symbolic())


def run_init_net(ops, folder: Path):
    """What each op of an init net makes, here and in Caffe2."""
    names = [op.output[0] for op in ops]
    copies = [core.CreateOperator("Copy", [name], [f"{name}_copy"]) for name in names]
    model = save_net(folder / "net.pb", copies, names, [op.output[0] for op in copies])
    workspace.ResetWorkspace()
    workspace.RunOperatorsOnce(ops)
    ours = harness.run(model, {}, "--init", save_net(folder / "init.pb", ops))
    return ours, [workspace.FetchBlob(name) for name in names]


def test_fills_in_an_init_net(tmp_path):
    generator = np.random.default_rng(1)
    long_lists = [
        case("GivenTensorFill", shape=[300, 50], values=generator.standard_normal(15000, np.float32)),
        case("GivenTensorIntFill", shape=[100, 50], values=generator.integers(-999, 999, 5000, np.int32)),
        case("GivenTensorInt64Fill", shape=[5000], values=generator.integers(-(2**60), 2**60, 5000)),
    ]
    cases = [what for what in [*fills(), *long_lists] if not what.operands]
    ops = [core.CreateOperator(what.op, [], [f"w{i}"], **what.arguments) for i, what in enumerate(cases)]
    ours, theirs = run_init_net(ops, tmp_path)
    harness.assert_all_close(ours, theirs, tolerance=0)


@pytest.mark.parametrize(
    "what",
    [
        case("GaussianFill"),
        case("GaussianFill", mean=3.0, std=0.25),
        case("UniformFill"),
        case("UniformFill", min=-4.0, max=-1.0),
        case("XavierFill"),
        case("MSRAFill"),
    ],
    ids=str,
)
def test_random_fill_has_caffe2s_distribution(what, tmp_path):
    seeded = caffe2_pb2.DeviceOption(random_seed=1)
    ops = [
        core.CreateOperator(
            what.op, [], [name], shape=[201, 51, 3, 3], device_option=seeded, **what.arguments
        )
        for name in ["first", "second"]
    ]
    (first, second), (theirs, _) = run_init_net(ops, tmp_path)
    assert (first.dtype, first.shape) == (theirs.dtype, theirs.shape)

    # Kolmogorov and Smirnov's test: equal distributions are this far apart once in a million times.
    pooled = np.concatenate([first.ravel(), theirs.ravel()])
    ranks = [np.searchsorted(np.sort(sample.ravel()), pooled) / sample.size for sample in (first, theirs)]
    assert np.abs(ranks[0] - ranks[1]).max() < np.sqrt(np.log(2e6) / first.size)
    assert abs(np.corrcoef(first.ravel(), second.ravel())[0, 1]) < 0.02

    (second_again, first_again), _ = run_init_net(ops[::-1], tmp_path)
    harness.assert_all_close([first_again, second_again], [first, second], tolerance=0)
