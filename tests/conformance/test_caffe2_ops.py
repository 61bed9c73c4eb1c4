"""Each Caffe2 operator that we run gives the real Caffe2's answers."""

from __future__ import annotations

import re
from pathlib import Path

import numpy as np
import pytest
from caffe2.proto import caffe2_pb2
from caffe2.python import core, workspace

import harness
from caffe2_case import Case, N, S, case
from caffe2_op_cases import CASES, fills
from operands import EMPTY_BATCH, SIZES, given, has_batch, normal

FILL_FOR_TYPE = {"float32": "GivenTensorFill", "int32": "GivenTensorIntFill", "int64": "GivenTensorInt64Fill"}
FAMILIES = ["activation", "dense", "fill", "image", "math", "norm", "pixels", "reduce", "shape"]
RANDOM_FILLS = [
    case("GaussianFill"),
    case("GaussianFill", mean=3.0, std=0.25),
    case("UniformFill"),
    case("UniformFill", min=-4.0, max=-1.0),
    case("XavierFill"),
    case("MSRAFill"),
]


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
    if what.runs_empty_in_caffe2:
        net.check_every_way(net.caffe2())
    else:
        net.check_every_way([output[:0] for output in SingleOp(what, SIZES, tmp_path).caffe2()])


def test_every_lowering_of_these_families_has_a_case():
    lowerings = Path(__file__).parents[2] / "lib" / "lower"
    tested = {what.op for what in [*CASES, *RANDOM_FILLS]}
    for family in FAMILIES:
        table = (lowerings / f"caffe2_{family}.c").read_text().partition("lowerings[] = {")[2]
        claimed = set(re.findall(r'{ "(\w+)", \w*lower', table))
        assert claimed
        assert claimed - tested == set()


@pytest.mark.parametrize(
    "what",
    [
        case("ReduceBackSum", normal(2, 3), given([1, 4], "int32")),
        case("ReduceFrontMax", normal(3, 2), given([-1, 2], "int32")),
        case("BatchGather", normal(2, 3), given([[0], [3]]), match_outer=1),
    ],
    ids=str,
)
def test_data_that_points_outside_the_input_fails_the_run(what, tmp_path):
    """Caffe2 doesn't check these, and reads whatever lies there."""
    net = SingleOp(what, SIZES, tmp_path)
    for flags in [[], ["--reference"]]:
        with pytest.raises(harness.CommandError, match="out of range"):
            harness.run(net.model, net.inputs, *flags)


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


@pytest.mark.parametrize("what", RANDOM_FILLS, ids=str)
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


@pytest.mark.parametrize(("least", "most"), [(-4.0, -1.0), (2.5, 2.5)])
def test_uniform_fill_takes_its_bounds_as_inputs(least, most, tmp_path):
    ops = [
        core.CreateOperator("GivenTensorInt64Fill", [], ["shape"], shape=[2], values=[300, 100]),
        core.CreateOperator("ConstantFill", [], ["least"], value=least),
        core.CreateOperator("ConstantFill", [], ["most"], shape=[1], value=most),
        core.CreateOperator(
            "UniformFill",
            ["shape", "least", "most"],
            ["drawn"],
            input_as_shape=1,
            device_option=caffe2_pb2.DeviceOption(random_seed=1),
        ),
    ]
    ours, theirs = run_init_net(ops, tmp_path)
    assert ours[-1].shape == theirs[-1].shape
    np.testing.assert_allclose(*(np.quantile(run[-1], [0, 0.5, 1]) for run in (ours, theirs)), atol=0.05)
