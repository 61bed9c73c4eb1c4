"""Times the whole `transform` command against Caffe2's transform call alone, and on ever larger nets."""

from __future__ import annotations

import argparse
import json
import os
import random
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from caffe2.proto import caffe2_pb2
from caffe2.python import workspace

import harness
import real_transform

BATCH, WIDTH = 8, 16
BLOCKED = "Sigmoid"
BLOCKED_SHARE = 0.05
RUNS_IN_A_TURN = 7

Op = tuple[str, list[str]]


def layers(count: int) -> Iterator[Op]:
    """A chain of FC and activation. Op i writes v(i + 1)."""
    draw = random.Random(0)
    for i in range(count):
        if i % 2 == 0:
            yield "FC", [f"v{i}", "w", "b"]
        else:
            yield BLOCKED if draw.random() < 2 * BLOCKED_SHARE else "Relu", [f"v{i}"]


def tangle(count: int) -> Iterator[Op]:
    """Each op reads values drawn from the last hundred, which gives the search for least traffic work."""
    draw = random.Random(0)
    for i in range(count):
        first, second = (f"v{draw.randint(max(0, i - 100), i)}" for _ in range(2))
        if draw.random() < BLOCKED_SHARE:
            yield BLOCKED, [first]
        else:
            yield draw.choice([("Add", [first, second]), ("Mul", [first, second]), ("Relu", [first])])


KINDS: dict[str, Callable[[int], Iterator[Op]]] = {"layers": layers, "tangle": tangle}


@dataclass
class Net:
    path: Path
    init_path: Path
    blocked: list[int]


def write_net(kind: str, count: int, folder: Path) -> Net:
    """Op by op, since a message of a million ops is slow to build in Python."""
    net = Net(folder / f"{kind}{count}.pb", folder / "init.pb", [])
    unread: set[str] = set()
    with net.path.open("wb") as file:
        file.write(caffe2_pb2.NetDef(name=kind, external_input=["v0", "w", "b"]).SerializeToString())
        for i, (op_type, inputs) in enumerate(KINDS[kind](count)):
            op = caffe2_pb2.OperatorDef(type=op_type, input=inputs, output=[f"v{i + 1}"])
            file.write(caffe2_pb2.NetDef(op=[op]).SerializeToString())
            unread.difference_update(inputs)
            unread.add(op.output[0])
            if op_type == BLOCKED:
                net.blocked.append(i)
        file.write(caffe2_pb2.NetDef(external_output=sorted(unread)).SerializeToString())
    init = caffe2_pb2.NetDef()
    for name, dims in (("w", [WIDTH, WIDTH]), ("b", [WIDTH])):
        fill = init.op.add(type="GivenTensorFill", output=[name])
        fill.arg.add(name="shape", ints=dims)
        fill.arg.add(name="values", floats=np.ones(dims).ravel().tolist())
    net.init_path.write_bytes(init.SerializeToString())
    return net


def command(net: Net) -> list[str]:
    return [
        str(harness.program("NETTRANSFORM")),
        *("transform", str(net.path), "--init", str(net.init_path)),
        *("--shape", f"v0:{BATCH},{WIDTH}", "--max-batch", str(BATCH), "--block-op", BLOCKED),
    ]


def time_ours(net: Net, saves: bool = True) -> tuple[float, float]:
    """Seconds from the process's start to its end, and its peak memory in MiB."""
    output = ["-o", str(net.path.with_suffix(".cut"))] if saves else []
    start = time.perf_counter()
    with subprocess.Popen(command(net) + output, stdout=subprocess.DEVNULL) as process:
        _, status, usage = os.wait4(process.pid, 0)
    if status != 0:
        raise SystemExit(f"the transform of {net.path.name} failed")
    return time.perf_counter() - start, usage.ru_maxrss / 1024


def time_caffe2(net: Net) -> tuple[float, Any]:
    """The backend takes every op, without a look at it."""
    real_transform.probe()
    workspace.ResetWorkspace()
    workspace.RunNetOnce(net.init_path.read_bytes())
    hints = real_transform.bound_shapes({"v0": [BATCH, WIDTH]}, BATCH).SerializeToString()
    arguments = (net.path.read_bytes(), hints, net.blocked, ["w", "b"], BATCH, 1, 0, True, *[False] * 4)
    start = time.perf_counter()
    result = workspace.C.onnxifi(*arguments)
    return time.perf_counter() - start, result


def our_turn(net: Net, saves: bool) -> float:
    return statistics.median(time_ours(net, saves)[0] for _ in range(RUNS_IN_A_TURN))


def compare_with_caffe2(kind: str, folder: Path, rounds: int) -> None:
    net = write_net(kind, 10_000, folder)
    turns = [(our_turn(net, False), our_turn(net, True), *time_caffe2(net)) for _ in range(rounds)]
    unsaved, saved, theirs = (statistics.median(turn[side] for turn in turns) for side in range(3))
    our_count = len(json.loads(subprocess.check_output([*command(net), "--json"]))["partitions"])
    their_count = sum(op.type == "Onnxifi" for op in caffe2_pb2.NetDef.FromString(turns[0][3]).op)
    print(
        f"{kind}, 10,000 ops: Caffe2 {theirs * 1000:.0f} ms, {their_count} partitions; "
        f"we {unsaved * 1000:.0f} ms ({theirs / unsaved:.1f}x), "
        f"with -o {saved * 1000:.0f} ms ({theirs / saved:.1f}x), {our_count} partitions",
        flush=True,
    )


def compare_sizes(kind: str, folder: Path, rounds: int) -> None:
    nets = [write_net(kind, count, folder) for count in (100_000, 1_000_000)]
    turns = [[time_ours(net) for net in nets] for _ in range(rounds)]
    small, large = (statistics.median(turn[size][0] for turn in turns) for size in (0, 1))
    print(
        f"{kind}, 100,000 ops: {small:.2f} s; 1,000,000 ops: {large:.2f} s in {turns[0][1][1]:.0f} MiB; "
        f"{large / small:.1f}x the time",
        flush=True,
    )


def main() -> None:
    parser = argparse.ArgumentParser(prog="./dev bench-transform", description=__doc__)
    parser.add_argument("--rounds", type=int, default=5, metavar="N", help="turns that each side gets (5)")
    parser.add_argument("--keep", type=Path, metavar="DIR", help="leave the nets in DIR, for a profiler")
    settings = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        folder = settings.keep or Path(scratch)
        folder.mkdir(parents=True, exist_ok=True)
        for compare in (compare_with_caffe2, compare_sizes):
            for kind in KINDS:
                compare(kind, folder, max(settings.rounds, 1))


if __name__ == "__main__":
    main()
