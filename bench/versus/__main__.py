"""Times nettransform in turns with ONNX Runtime, OpenVINO and Caffe2, and checks every answer."""

from __future__ import annotations

import argparse
import itertools
import sys

import harness
from versus import measure, offloaded, prepare, report
from versus.commands import CAFFE2, ONNX_RUNTIME, OPENVINO, OUR_CPU, OURS, PYTORCH, Race, Torch
from versus.workloads import WORKLOADS, Files

TIMED_FROM_FILE = "resnet50"


def positive(text: str) -> int:
    if int(text) < 1:
        raise argparse.ArgumentTypeError(f"{text} is not positive")
    return int(text)


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="./dev bench", description=__doc__)
    add = parser.add_argument
    add("names", nargs="*", metavar="WORK", help=f"{', '.join(WORKLOADS)} (all)")
    add("--threads", type=positive, action="append", metavar="N", help="repeatable (1 and 2)")
    add("--rounds", type=positive, default=15, metavar="N", help="turns that each side gets (15)")
    add(
        "--turn",
        type=positive,
        default=100,
        metavar="MS",
        help="the length of a turn, at least one run (100)",
    )
    add("--quick", action="store_true", help="leave out OpenVINO and Caffe2")
    add(
        "--from-file", action="store_true", help=f"time the start of each work, not only of {TIMED_FROM_FILE}"
    )
    add("--backend", action="append", default=[], metavar="NAME", help="time this against cpu and PyTorch")
    add("--torch-python", default="python3", metavar="PATH", help="one with torch and transformers (python3)")
    add(
        "--torch-device", default="cuda", metavar="NAME", help="the backend's GPU, as PyTorch calls it (cuda)"
    )
    add("--option", action="append", default=[], metavar="KEY=VALUE", help="for nettransform; repeatable")
    settings = parser.parse_args()
    for name in settings.names:
        if name not in WORKLOADS:
            parser.error(f"there is no work '{name}'; choose from {', '.join(WORKLOADS)}")
    settings.threads = settings.threads or [1, 2]
    return settings


def context_flags(settings: argparse.Namespace) -> list[str]:
    flags = [word for name in settings.backend for word in ("--backend", name)]
    return flags + [word for option in settings.option for word in ("--option", option)]


def our_flags(settings: argparse.Namespace) -> list[str]:
    return [*context_flags(settings), "--strict"]  # a fallback would have the wrong thing timed


def time_backend(chosen: list[Files], settings: argparse.Namespace) -> int:
    torch = Torch(settings.torch_python, settings.torch_device)
    has_torch = offloaded.print_heading(settings.backend, context_flags(settings), torch)
    results = []
    for files, threads in itertools.product(chosen, settings.threads):
        race = Race(files, threads, our_flags(settings), torch)
        rivals = [OUR_CPU, PYTORCH] if has_torch and files.work.model in offloaded.IN_TORCH else [OUR_CPU]
        budget = measure.Budget(settings.rounds, settings.turn)
        results.append((race, measure.time_in_turns(race, [OURS, *rivals], budget)))
        offloaded.print_row(*results[-1])
    print()
    for race, result in results:
        report.print_faults(race, result)
    return any(OURS in result.faults for _, result in results)


def time_work(files: Files, settings: argparse.Namespace) -> list[report.Row]:
    contenders = [OURS, ONNX_RUNTIME]
    if not settings.quick:
        contenders += [OPENVINO, CAFFE2] if files.work.is_caffe2 else [OPENVINO]

    rows = []
    profile = None
    for threads in settings.threads:
        race = Race(files, threads, our_flags(settings))
        result = measure.time_in_turns(race, contenders, measure.Budget(settings.rounds, settings.turn))
        profile = (profile or measure.profile(race)) if OURS in result.times else None
        rows.append(report.Row(race, result, profile))
        report.print_row(rows[-1])
    return rows


def main() -> int:
    settings = parse_arguments()
    root = harness.program("NETTRANSFORM_BENCH_FILES")
    chosen = [Files(root, WORKLOADS[name]) for name in settings.names or WORKLOADS]
    for files in chosen:
        prepare.need_files(files)
    if settings.backend:
        return time_backend(chosen, settings)

    report.print_heading()
    rows = [row for files in chosen for row in time_work(files, settings)]
    report.print_means(rows)

    compared = [row.race for row in rows if row.result.speed(ONNX_RUNTIME)]
    restarted = [race for race in compared if settings.from_file or race.files.work.name == TIMED_FROM_FILE]
    if restarted:
        report.print_starts([(race, measure.time_starts(race, settings.rounds)) for race in restarted])
    report.print_notes(rows)
    return any(OURS in row.result.faults for row in rows)


if __name__ == "__main__":
    sys.exit(main())
