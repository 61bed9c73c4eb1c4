"""The table for a backend other than cpu. Its rivals are cpu, and PyTorch on the same device."""

from __future__ import annotations

import subprocess
from collections.abc import Sequence

import harness
from versus import report
from versus.commands import OUR_CPU, OURS, PYTORCH, Race, Torch
from versus.measure import Result

IN_TORCH = ("resnet50", "resnet18", "mobilenetv2", "mobilenetv2-1.4", "efficientnet-b0", "vit")


def describe_torch(torch: Torch) -> tuple[bool, str]:
    """Whether it can use its device; and its name, or why not."""
    try:
        result = subprocess.run(list(map(str, torch.command())), capture_output=True, text=True, check=False)
    except OSError as error:
        return False, str(error)
    text = result.stdout if result.returncode == 0 else result.stderr
    return result.returncode == 0, text.strip().rpartition("\n")[2]


def print_heading(backends: Sequence[str], flags: Sequence[str], torch: Torch) -> bool:
    """Returns whether PyTorch takes part."""
    print(f"{harness.nettransform('--version').strip()} on {report.cpu_name()}.")
    for backend in harness.nettransform_json("backends", *flags)["backends"]:
        for option in backend["options"]:
            if option["key"] == "device_name":
                print(f"{backend['name']} is on {option['value'] or 'no device'}.")
    has_torch, words = describe_torch(torch)
    print(
        f"{words}."
        if has_torch
        else f"PyTorch is left out, as {torch.python} can't use {torch.device}: {words}"
    )
    print("Times include the transfers. A speed above 1 means that the backend is faster.")
    report.print_titles(
        "Work", "Threads", ", ".join(backends), "Offloaded", OUR_CPU, "Speed", PYTORCH, "Speed"
    )
    return has_torch


def offloaded_share(race: Race) -> str:
    """Of the FLOPs, so that a backend which was given little doesn't pass for a fast one."""
    steps = harness.nettransform_json("bench", *race.our_arguments(), "--runs", 1, "--profile")["profile"][
        "steps"
    ]
    offloaded = sum(step["flops"] for step in steps if step["backend"] != OUR_CPU)
    return f"{offloaded / max(sum(step['flops'] for step in steps), 1):.0%}"


def print_row(race: Race, result: Result) -> None:
    cells = [report.time_cell(result, OURS), offloaded_share(race) if OURS in result.times else ""]
    for rival in (OUR_CPU, PYTORCH):
        took_part = rival in result.times or rival in result.faults
        cells += (
            [report.time_cell(result, rival), report.speed_cell(result, rival)] if took_part else ["", ""]
        )
    report.print_cells(race.files.work.title, race.threads, *cells)
