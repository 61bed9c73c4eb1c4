"""Runs the contenders in turns, and checks their answers."""

from __future__ import annotations

import statistics
import tempfile
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import astuple, dataclass, field
from pathlib import Path

import numpy as np

import harness
from versus import commands, contender
from versus.commands import ONNX_RUNTIME, OURS, Race
from versus.contender import Contender, ContenderError
from versus.workloads import Files

PEAK_CALL_GFLOP = 0.01  # as in time_peak.c
PEAK_TURN_MS = 20


@dataclass(frozen=True)
class Budget:
    rounds: int
    turn_ms: float


@dataclass
class Result:
    """`times` has the rounds of the contenders whose answer was right, and `faults` has the others."""

    times: dict[str, list[float]] = field(default_factory=dict)
    faults: dict[str, str] = field(default_factory=dict)
    peak_gflops: list[float] = field(default_factory=list)

    def median(self, name: str) -> float:
        return statistics.median(self.times[name])

    def speeds(self, rival: str) -> list[float]:
        """By round. The machine's own speed drifts, so only turns that are close in time compare well."""
        rounds = zip(self.times.get(OURS, []), self.times.get(rival, []))
        return [theirs / ours for ours, theirs in rounds]

    def speed(self, rival: str) -> float | None:
        speeds = self.speeds(rival)
        return statistics.median(speeds) if speeds else None


@dataclass(frozen=True)
class Profile:
    gflop: float
    unaccelerated: list[str]  # types of the ops that ran on a reference kernel


@dataclass(frozen=True)
class Start:
    first_answer_ms: float
    resident_mib: float
    peak_mib: float


def check_answer(files: Files, folder: Path) -> None:
    """Rounding moves an int8 model's levels, so its answer need only be nearer than the float model's."""
    actual, expected = harness.read_outputs(folder), harness.read_outputs(files.case / "expected")
    if not files.work.float_model:
        harness.assert_all_close(actual, expected)
        return
    (got,), (wanted,), (unquantized,) = actual, expected, harness.read_outputs(files.case / "unquantized")
    if got.shape != wanted.shape or not np.linalg.norm(got - wanted) < np.linalg.norm(unquantized - wanted):
        raise AssertionError("the answer is further off than the float model's")


def start_cores(stack: ExitStack, count: int) -> list[Contender]:
    cores = [stack.enter_context(contender.start([commands.program("time_peak")])) for _ in range(count)]
    for core in cores:
        core.reply()
    return cores


def peak_gflops(cores: Sequence[Contender]) -> float:
    """They work at the same time, since virtual cores may share their multipliers."""
    for core in cores:
        core.begin_turn(PEAK_TURN_MS)
    return sum(PEAK_CALL_GFLOP * 1000 / core.reply() for core in cores)


def time_in_turns(race: Race, names: Sequence[str], budget: Budget) -> Result:
    """Taking turns spreads any drift in the machine's speed over all sides."""
    result = Result()
    with ExitStack() as stack:
        folders = {name: Path(stack.enter_context(tempfile.TemporaryDirectory())) for name in names}
        running = {
            name: stack.enter_context(contender.start(race.command(name, folders[name]))) for name in names
        }
        for name in names:
            try:
                running[name].reply()
                result.times[name] = []
            except ContenderError as error:
                result.faults[name] = str(error)

        cores = start_cores(stack, race.threads)
        for _ in range(budget.rounds):
            result.peak_gflops.append(peak_gflops(cores))
            for name, times in result.times.items():
                times.append(running[name].turn(budget.turn_ms))

        for name in list(result.times):
            try:
                running[name].finish()
                check_answer(race.files, folders[name])
            except (AssertionError, ContenderError) as error:
                result.faults[name] = str(error)
                del result.times[name]
    return result


def profile(race: Race) -> Profile:
    report = harness.nettransform_json("bench", *race.our_arguments(), "--runs", 1, "--profile")
    steps = report["profile"]["steps"]
    slow = {node for step in steps if step["kernel"] == "reference" for node in step["nodes"]}
    return Profile(sum(step["flops"] for step in steps) / 1e9, sorted(slow))


def start_once(race: Race, name: str) -> Start:
    with (
        tempfile.TemporaryDirectory() as folder,
        contender.start(race.command(name, Path(folder))) as running,
    ):
        return Start(running.reply(), running.memory_mib("VmRSS"), running.memory_mib("VmHWM"))


def time_starts(race: Race, rounds: int) -> dict[str, Start]:
    """Medians over fresh processes, for us and ONNX Runtime."""
    starts = [{name: start_once(race, name) for name in (OURS, ONNX_RUNTIME)} for _ in range(rounds)]
    return {
        name: Start(*map(statistics.median, zip(*(astuple(start[name]) for start in starts))))
        for name in starts[0]
    }
