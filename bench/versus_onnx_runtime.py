"""Times nettransform against ONNX Runtime on the same models and inputs, once their answers agree."""

from __future__ import annotations

import argparse
import multiprocessing
import os
import platform
import statistics
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import onnx
import onnxruntime

import harness
from models import light, minilm, onnx_runtime

MODELS = (*light.NAMES, "minilm")
MINILM_TOKENS = 128
WARM_UP_RUNS = 3
ROW = "{:<14}{:>8}{:>18}{:>18}{:>8}{:>14}"


@dataclass
class Workload:
    name: str
    model: Path
    inputs: dict[str, harness.Array]
    input_flags: list[str]


def prepare(name: str, folder: Path) -> Workload:
    folder.mkdir(parents=True, exist_ok=True)
    if name == "minilm":
        model, inputs = minilm.download(), minilm.draw_inputs(1, MINILM_TOKENS)
    else:
        model, inputs = folder / "model.onnx", light.draw_inputs(name)
        onnx.save(light.redraw(name), model)
    return Workload(name, model, inputs, harness.write_inputs(folder, inputs))


def time_ours(work: Workload, flags: list[str], runs: int) -> float:
    timings = harness.nettransform_json("bench", work.model, *work.input_flags, *flags, "--runs", runs)
    return float(timings["median_ms"])


def time_session(work: Workload, threads: int, runs: int) -> float:
    session = onnx_runtime.open_session(work.model, optimize=True, threads=threads)
    milliseconds = []
    for _ in range(WARM_UP_RUNS + runs):
        start = time.perf_counter()
        session.run(None, work.inputs)
        milliseconds.append((time.perf_counter() - start) * 1000)
    return statistics.median(milliseconds[WARM_UP_RUNS:])


def time_theirs(work: Workload, threads: int, runs: int) -> float:
    """ONNX Runtime's threads spin between runs, so it gets a process that is gone before our turn."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
        return process.submit(time_session, work, threads, runs).result()


def compare(work: Workload, threads: int, settings: argparse.Namespace) -> str:
    """One row of the table. Taking turns spreads any drift in the machine's speed over both sides."""
    flags = ["--threads", str(threads)]
    for option in settings.option:
        flags += ["--option", option]
    expected = onnx_runtime.run(work.model, work.inputs)
    harness.assert_all_close(harness.run(work.model, work.inputs, *flags), expected)

    rounds = [
        (time_ours(work, flags, settings.runs), time_theirs(work, threads, settings.runs))
        for _ in range(settings.rounds)
    ]
    ours, theirs = (statistics.median(side) for side in zip(*rounds))
    ratios = [their_ms / our_ms for our_ms, their_ms in rounds]
    spread = f"{min(ratios):.2f}-{max(ratios):.2f}"
    return ROW.format(work.name, threads, f"{ours:.2f}", f"{theirs:.2f}", f"{theirs / ours:.2f}x", spread)


def cpu_name() -> str:
    for line in Path("/proc/cpuinfo").read_text().splitlines():
        if line.startswith("model name"):
            return line.partition(":")[2].strip()
    return platform.machine()


def print_heading(settings: argparse.Namespace) -> None:
    print(f"{cpu_name()}, {len(os.sched_getaffinity(0))} CPUs available")
    print(
        f"{harness.nettransform('--version').strip()}, ONNX Runtime {onnxruntime.__version__} fully optimised"
    )
    print(
        f"Batch 1 ({MINILM_TOKENS} tokens for minilm); medians of {settings.rounds} alternating rounds of "
        f"{settings.runs} runs; a speed above 1 means that nettransform is faster\n"
    )
    print(
        ROW.format("model", "threads", "nettransform ms", "ONNX Runtime ms", "speed", "by round"), flush=True
    )


def positive(text: str) -> int:
    if int(text) < 1:
        raise argparse.ArgumentTypeError(f"{text} is not positive")
    return int(text)


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="./dev bench", description=__doc__)
    add = parser.add_argument
    add("models", nargs="*", default=["resnet50"], metavar="MODEL", help=f"{', '.join(MODELS)} (resnet50)")
    add("--all", action="store_true", help="every model")
    add("--threads", type=positive, action="append", metavar="N", help="repeatable (1 and 2)")
    add("--rounds", type=positive, default=7, metavar="N", help="turns that each side gets (7)")
    add("--runs", type=positive, default=20, metavar="N", help="timed runs in each turn (20)")
    add("--option", action="append", default=[], metavar="KEY=VALUE", help="for nettransform; repeatable")
    add("--keep", type=Path, metavar="DIR", help="leave the models and inputs in DIR, for a profiler")
    settings = parser.parse_args()
    for name in settings.models:
        if name not in MODELS:
            parser.error(f"there is no model '{name}'; choose from {', '.join(MODELS)}")
    return settings


def main() -> None:
    settings = parse_arguments()
    print_heading(settings)
    for name in MODELS if settings.all else settings.models:
        with tempfile.TemporaryDirectory() as scratch:
            work = prepare(name, (settings.keep or Path(scratch)) / name)
            for threads in settings.threads or (1, 2):
                try:
                    print(compare(work, threads, settings), flush=True)
                except (AssertionError, harness.CommandError) as error:
                    sys.exit(f"{name} did not give ONNX Runtime's answer, so it is not timed: {error}")


if __name__ == "__main__":
    main()
