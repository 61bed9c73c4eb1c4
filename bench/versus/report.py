"""Prints the results as Markdown, in the form that docs/performance.md has them."""

from __future__ import annotations

import os
import platform
import statistics
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import onnxruntime

import harness
from versus.commands import CAFFE2, ONNX_RUNTIME, OPENVINO, OURS, Race
from versus.measure import Profile, Result, Start

RIVALS = (ONNX_RUNTIME, OPENVINO, CAFFE2)


@dataclass(frozen=True)
class Row:
    race: Race
    result: Result
    profile: Profile | None  # there is none if we failed


def print_cells(*cells: object) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def print_titles(*titles: str) -> None:
    print()
    print_cells(*titles)
    print("|" + "---|" * len(titles), flush=True)


def duration(ms: float) -> str:
    number, unit = (ms, "ms") if ms >= 1 else (ms * 1000, "µs")
    decimals = sum(number < limit for limit in (1, 10, 100))
    return f"{number:,.{decimals}f} {unit}"


def cpu_name() -> str:
    for line in Path("/proc/cpuinfo").read_text().splitlines():
        if line.startswith("model name"):
            return line.partition(":")[2].strip()
    return platform.machine()


def print_heading() -> None:
    print(f"{harness.nettransform('--version').strip()} and ONNX Runtime {onnxruntime.__version__}", end="")
    print(f" on {cpu_name()}, with {len(os.sched_getaffinity(0))} CPUs available.")
    print("A speed above 1 means that nettransform is faster.")
    print_titles(
        "Work",
        "Threads",
        OURS,
        "Of peak",
        ONNX_RUNTIME,
        "Speed",
        "By round",
        "Speed to OpenVINO",
        "To Caffe2",
    )


def time_cell(result: Result, name: str) -> str:
    return duration(result.median(name)) if name in result.times else "failed"


def speed_cell(result: Result, rival: str) -> str:
    speed = result.speed(rival)
    return f"{speed:.{2 if speed >= 0.1 else 3}f}" if speed else "failed" if rival in result.faults else ""


def print_row(row: Row) -> None:
    result, work = row.result, row.race.files.work
    share = ""
    if row.profile and not work.float_model:
        gflops = row.profile.gflop * 1000 / result.median(OURS)
        share = f"{gflops / statistics.median(result.peak_gflops):.0%}"
    speeds = result.speeds(ONNX_RUNTIME)
    print_cells(
        work.title,
        row.race.threads,
        time_cell(result, OURS),
        share,
        time_cell(result, ONNX_RUNTIME),
        speed_cell(result, ONNX_RUNTIME),
        f"{min(speeds):.2f}\N{EN DASH}{max(speeds):.2f}" if speeds else "",
        speed_cell(result, OPENVINO),
        speed_cell(result, CAFFE2),
    )


def print_means(rows: Sequence[Row]) -> None:
    counted = [row for row in rows if row.race.files.work.is_in_mean]
    for threads in sorted({row.race.threads for row in counted}):
        cells = []
        for rival in RIVALS:
            speeds = [row.result.speed(rival) for row in counted if row.race.threads == threads]
            known = [speed for speed in speeds if speed]
            cells.append(f"{statistics.geometric_mean(known):.2f}" if known else "")
        print_cells("Geometric mean in float32", threads, "", "", "", cells[0], "", *cells[1:])


def print_starts(starts: Sequence[tuple[Race, Mapping[str, Start]]]) -> None:
    print_titles("From file", "Threads", OURS, ONNX_RUNTIME, "Ratio")
    for race, by_name in starts:
        ours, theirs, title = by_name[OURS], by_name[ONNX_RUNTIME], race.files.work.title
        times = ours.first_answer_ms, theirs.first_answer_ms
        speed = f"{times[1] / times[0]:.2f} times as fast"
        print_cells(f"{title}: to the first answer", race.threads, *map(duration, times), speed)
        for what, our_mib, their_mib in (
            ("resident memory", ours.resident_mib, theirs.resident_mib),
            ("peak memory", ours.peak_mib, theirs.peak_mib),
        ):
            sizes = f"{our_mib:.0f} MiB", f"{their_mib:.0f} MiB"
            print_cells(f"{title}: {what}", race.threads, *sizes, f"{our_mib / their_mib:.2f} of the size")


def print_notes(rows: Sequence[Row]) -> None:
    print()
    for threads in sorted({row.race.threads for row in rows}):
        peaks = [peak for row in rows if row.race.threads == threads for peak in row.result.peak_gflops]
        print(
            f"- Peak, threads {threads}: {statistics.median(peaks):.0f} GFLOP/s, and at best {max(peaks):.0f}"
        )
    profiles = {row.race.files.work.title: row.profile for row in rows if row.profile}
    slow = {title: profile.unaccelerated for title, profile in profiles.items() if profile.unaccelerated}
    for title, ops in slow.items():
        print(f"- {title}: on a reference kernel: {', '.join(ops)}")
    if profiles and not slow:
        print("- No op fell to a reference kernel.")
    for row in rows:
        print_faults(row.race, row.result)


def print_faults(race: Race, result: Result) -> None:
    for name, fault in result.faults.items():
        print(f"- {race.files.work.title}, threads {race.threads}: {name} failed: {fault}")
