"""Times `nettransform serve` on DLRMs with and without batching, and checks every answer."""

from __future__ import annotations

import argparse
import os
import statistics
import sys
import tempfile
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path

import onnx

import served
from cuts import Case
from harness import Argument
from models import onnx_runtime
from versus import dlrm, dlrm_onnx, report

MODELS = {"26 tables, 2.4 M dense weights": dlrm.TERABYTE, "8 tables, 0.3 M dense weights": dlrm.SMALL}
CASES = 1000


def write_files(folder: Path, sizes: dlrm.Sizes, with_ids: bool) -> tuple[Path, Path]:
    """The model, and requests of one row each with ONNX Runtime's answers."""
    path = folder / "dlrm.onnx"
    onnx.save(dlrm_onnx.build(False, sizes), path)
    inputs = sizes.onnx_inputs(CASES)
    (expected,) = onnx_runtime.run(path, inputs)
    cases = [
        Case({name: value[row : row + 1] for name, value in inputs.items()}, [expected[row]])
        for row in range(CASES)
    ]
    return path, served.write_cases(folder / "cases", "dlrm", cases, with_ids=with_ids)


def ways_to_use_the_cores() -> list[list[Argument]]:
    cores = len(os.sched_getaffinity(0))
    ways = dict.fromkeys([(1, cores), (1, 1), (cores, 1)])  # the default comes first
    return [["--runners", runners, "--threads", threads] for runners, threads in ways]


def print_side(
    title: str, flags: Sequence[Argument], server: served.Server, turns: list[dict[str, float]]
) -> None:
    report.print_cells(
        title,
        " ".join(map(str, flags)),
        f"{statistics.median(turn['rate'] for turn in turns):,.0f}",
        f"{server.metric('nettransform_run_requests_total') / server.metric('nettransform_runs_total'):.1f}",
        *(report.duration(statistics.median(turn[key] for turn in turns)) for key in ("median_ms", "p99_ms")),
    )


def gain(plain: list[dict[str, float]], batched: list[dict[str, float]]) -> str:
    gains = [after["rate"] / before["rate"] for before, after in zip(plain, batched)]
    return f"{statistics.median(gains):.2f} ({min(gains):.2f} to {max(gains):.2f})"


def compare(title: str, sizes: dlrm.Sizes, settings: argparse.Namespace) -> str:
    """All set-ups take turns, so that any drift in the machine's speed reaches them alike."""
    with ExitStack() as stack:
        path, cases = write_files(
            Path(stack.enter_context(tempfile.TemporaryDirectory())), sizes, settings.ids
        )
        setups = [["--batch-rows", rows, *way] for rows in (1, 64) for way in ways_to_use_the_cores()]
        servers = [stack.enter_context(served.serve(path, *flags)) for flags in setups]
        turns: list[list[dict[str, float]]] = [[] for _ in servers]
        for _ in range(settings.rounds):
            for server, own in zip(servers, turns):
                turn = server.load(cases, settings.connections, settings.seconds)
                if turn["wrong"] or turn["errors"]:
                    sys.exit(f"{title}: {turn}")
                own.append({**turn, "rate": turn["right"] / turn["seconds"]})
        for flags, server, own in zip(setups, servers, turns):
            print_side(title, flags, server, own)

    plain, batched = turns[: len(turns) // 2], turns[len(turns) // 2 :]
    fastest = [
        max(side, key=lambda own: statistics.median(turn["rate"] for turn in own))
        for side in (plain, batched)
    ]
    return f"- {title}: {gain(plain[0], batched[0])} by default; {gain(*fastest)} with each side's best flags"


def main() -> None:
    parser = argparse.ArgumentParser(prog="./dev bench-serve", description=__doc__)
    parser.add_argument("--connections", type=int, default=64, metavar="N", help="(64)")
    parser.add_argument("--rounds", type=int, default=9, metavar="N", help="turns that each set-up gets (9)")
    parser.add_argument("--seconds", type=float, default=1, metavar="S", help="the length of a turn (1)")
    parser.add_argument(
        "--ids", action="store_true", help="give each request an id, so that no header recurs"
    )
    settings = parser.parse_args()
    print(f"{report.cpu_name()}, with {len(os.sched_getaffinity(0))} CPUs for the server and its clients.")
    report.print_titles("DLRM", "Flags", "Requests/s", "In a run", "Median", "99th percentile")
    verdicts = [compare(title, sizes, settings) for title, sizes in MODELS.items()]
    print(
        "",
        "Requests/s with batching, over those without, as a median and range of the rounds:",
        *verdicts,
        sep="\n",
    )


if __name__ == "__main__":
    main()
