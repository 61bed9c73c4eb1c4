"""If and While give the real Caffe2's answers, and so does the SSA form of them that we save."""

import numpy as np
import pytest
from caffe2.proto import caffe2_pb2
from caffe2.python import core

import harness
from cuts import Case, check_one_predictor
from models.caffe2_nets import Net

op = core.CreateOperator
BLOBS = ["a", "b", "c", "a_1"]  # the last is a name that SSA would like to make
WEIGHTS = {"w": np.float32([0.5, -1.5]), "zero": np.float32([0]), "one": np.float32([1])}


def body(*ops):
    return caffe2_pb2.NetDef(name="body", op=ops)


def control(kind, condition, **bodies):
    return op(kind, [condition], [], **bodies)


def run_in_caffe2(net, inputs, ops=None):
    return Net(ops or net.ops, net.weights, net.inputs, net.outputs).run(inputs)


def check(net, all_inputs, folder, *hints):
    path, init = net.save(folder)
    cases = [Case(inputs, net.run(inputs)) for inputs in all_inputs]
    check_one_predictor(path, cases, "--init", init)
    check_one_predictor(path, cases, "--init", init, *hints)

    saved, again = folder / "saved.pb", folder / "again.pb"
    flags = ["--init", init, *hints, "--block", "0-999"]
    harness.transform(path, *flags, "-o", saved)
    check_one_predictor(saved, cases, "--init", init, "--as-saved")
    ssa = caffe2_pb2.NetDef.FromString(saved.read_bytes())
    for case in cases:
        harness.assert_all_close(run_in_caffe2(net, case.inputs, ssa.op), case.expected, tolerance=0)
    harness.transform(saved, *flags, "-o", again)
    assert again.read_bytes() == saved.read_bytes()


class RandomProgram:
    """Any blob may be read or overwritten anywhere, at any depth."""

    def __init__(self, seed):
        self.rng = np.random.default_rng(seed)
        self.count = 0

    def blob(self):
        return str(self.rng.choice(BLOBS))

    def fresh(self, stem):
        self.count += 1
        return f"{stem}{self.count}"

    def plain(self):
        kind = self.rng.choice(["Add", "Sub", "Relu", "Negative"])
        second = [str(self.rng.choice([*BLOBS, "w"]))] if kind in ("Add", "Sub") else []
        return [op(kind, [self.blob(), *second], [self.blob()])]

    def branch(self, depth):
        bodies = {"then_net": body(*self.block(depth + 1))}
        if self.rng.random() < 0.6:
            bodies["else_net"] = body(*self.block(depth + 1))
        return [control("If", str(self.rng.choice(["p", "q"])), **bodies)]

    def loop(self, depth):
        index, going = self.fresh("index"), self.fresh("going")
        test = op("LT", [index, "n"], [going])
        step = [*self.block(depth + 1), op("Add", [index, "one"], [index])]
        start = [op("Copy", ["zero"], [index]), test]
        if self.rng.random() < 0.5:
            return [*start, control("While", going, loop_net=body(*step, test))]
        return [*start, control("While", going, loop_net=body(*step), cond_net=body(test))]

    def block(self, depth):
        ops = []
        for _ in range(self.rng.integers(1, 4) + (depth == 0)):
            draw = self.rng.random() if depth < 3 else 1
            ops += self.branch(depth) if draw < 0.3 else self.loop(depth) if draw < 0.5 else self.plain()
        return ops


@pytest.mark.parametrize("seed", range(24))
def test_random_programs(seed, tmp_path):
    ops = RandomProgram(seed).block(0)
    net = Net(
        [op("Relu", ["a"], ["a"]), *ops, op("Add", ["b", "c"], ["y"])],
        WEIGHTS,
        [*BLOBS, *"pqn"],
        ["y", *BLOBS],
    )
    rng = np.random.default_rng(seed)
    all_inputs = [
        {name: rng.standard_normal((rows, 2), np.float32) for name in BLOBS}
        | {"p": np.array([p]), "q": np.array([q]), "n": np.float32([n])}
        for rows, p, q, n in [
            (1, True, False, 2),
            (3, False, True, 0),
            (2, True, True, 3),
            (2, False, False, 1),
        ]
    ]
    hints = [f"{name}:rows,2" for name in BLOBS] + ["p:1,bool", "q:1,bool", "n:1"]
    check(net, all_inputs, tmp_path, *(word for hint in hints for word in ("--shape", hint)))


def test_a_blob_may_grow_in_a_loop(tmp_path):
    test = op("LT", ["index", "n"], ["going"])
    step = body(
        op("Concat", ["y", "x"], ["longer", "sizes"], axis=0),
        op("Copy", ["longer"], ["y"]),
        op("Add", ["index", "one"], ["index"]),
        test,
    )
    ops = [
        op("Copy", ["zero"], ["index"]),
        op("Relu", ["x"], ["y"]),
        test,
        control("While", "going", loop_net=step),
    ]
    net = Net([*ops, op("Tanh", ["y"], ["y"])], WEIGHTS, ["x", "n"], ["y"])
    x = np.float32([[1, -2]])
    check(
        net,
        [{"x": x, "n": np.float32([n])} for n in (0, 3, 1)],
        tmp_path,
        "--shape",
        "x:1,2",
        "--shape",
        "n:1",
    )


def test_what_follows_a_branch_is_offloaded(tmp_path):
    branch = control(
        "If", "p", then_net=body(op("Relu", ["x"], ["t"])), else_net=body(op("Tanh", ["x"], ["t"]))
    )
    path, _ = Net([branch, op("Sigmoid", ["t"], ["y"])], {}, ["x", "p"], ["y"]).save(tmp_path)
    report = harness.transform(path, "--shape", "x:n,2", "--shape", "p:1,bool")
    assert [partition["ops"] for partition in report["partitions"]] == [[1]]


def test_a_blob_that_no_branch_wrote_is_an_error(tmp_path):
    branch = control("If", "p", then_net=body(op("Relu", ["x"], ["t"])))
    path, _ = Net([branch, op("Sigmoid", ["t"], ["y"])], {}, ["x", "p"], ["y"]).save(tmp_path)
    x = np.float32([0, -1])
    harness.assert_all_close(harness.run(path, {"x": x, "p": np.array([True])}), [np.float32([0.5, 0.5])])
    with pytest.raises(harness.CommandError, match="'t' has no value"):
        harness.run(path, {"x": x, "p": np.array([False])})


def test_a_loop_that_never_ends_stops_at_the_timeout(tmp_path):
    loop = control("While", "p", loop_net=body(op("Tanh", ["x"], ["x"])))
    path, _ = Net([loop], {}, ["x", "p"], ["x"]).save(tmp_path)
    with pytest.raises(harness.CommandError, match="timeout"):
        harness.run(path, {"x": np.float32([1]), "p": np.array([True])}, "--option", "timeout=20")


def test_other_ops_with_nets_are_refused_by_name(tmp_path):
    path, _ = Net([op("Do", ["x"], ["y"], net=body(op("Relu", ["x"], ["y"])))], {}, ["x"], ["y"]).save(
        tmp_path
    )
    with pytest.raises(harness.CommandError, match=r"\(Do\)"):
        harness.transform(path)
