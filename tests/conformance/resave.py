"""Drives tests/formats/resave.c, which loads files and saves them again."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path

import numpy as np

import harness
from harness import Argument, Array


def _execute(*arguments: Argument) -> None:
    harness.execute(harness.program("NETTRANSFORM_RESAVE"), *arguments)


def tensor(source: Path, target: Path) -> Path:
    _execute("tensor", source, target)
    return target


def net(
    model: Path,
    folder: Path,
    init: Path | None = None,
    weights: Mapping[str, Array] | None = None,
    *,
    rebuild: bool = False,
) -> tuple[Path, Path]:
    """Returns the paths of the saved net and init net; the second exists only if `init` was given.

    `weights` go into the workspace before saving. With `rebuild`, the net is first copied op by op.
    """
    saved, saved_init = folder / "saved", folder / "saved_init"
    settings: list[Argument] = []
    for index, (name, value) in enumerate((weights or {}).items()):
        np.save(folder / f"weight_{index}.npy", value)
        settings += [name, folder / f"weight_{index}.npy"]
    _execute("rebuild" if rebuild else "net", model, init or "", saved, saved_init if init else "", *settings)
    return saved, saved_init
