"""Checks that each layer includes only the layers before it. docs/architecture.md describes them."""

from __future__ import annotations

import re
import sys
from collections.abc import Iterator
from pathlib import Path

PUBLIC = "include"
LAYERS = (
    PUBLIC,
    "lib/base",
    "lib/ir",
    "lib/ops",
    "lib/lower",
    "lib/eval",
    "lib/formats",
    "lib/backend",
    "passes",
    "lib/runtime",
    "lib/api",
    "lib/check",
    "lib/verify",
)
CLIENTS = ("backends", "tools", "python", "examples")  # they see the library as its users do
EXCEPTIONS = {("lib/api", "backends/cpu/cpu.h")}  # so that the built-in backend can be registered

SOURCE_FOLDERS = (PUBLIC, "lib", "passes", *CLIENTS)
SEARCH_PATH = (PUBLIC, ".", "lib", "tools")
INCLUDE = re.compile(r'\s*#\s*include\s*([<"])([^>"]+)[>"]')


def component(path: Path) -> str:
    """The layer, backend or other folder that a file belongs to."""
    depth = 2 if path.parts[0] in ("lib", "backends") else 1
    return "/".join(path.parts[:depth])


def may_include(source: Path, header: Path) -> bool:
    user, owner = component(source), component(header)
    if owner in (user, PUBLIC) or (user, header.as_posix()) in EXCEPTIONS:
        return True
    return user in LAYERS and owner in LAYERS[: LAYERS.index(user)]


def resolve(root: Path, source: Path, name: str, quoted: bool) -> Path | None:
    """The file of ours that an #include names, if any."""
    for folder in (source.parent, *SEARCH_PATH) if quoted else SEARCH_PATH:
        path = (root / folder / name).resolve()
        if name.endswith(".pb-c.h"):  # generated from the .proto file in its place
            path = path.with_name(path.name.replace(".pb-c.h", ".proto"))
        if path.is_file() and path.is_relative_to(root):
            return path.relative_to(root)
    return None


def check_file(root: Path, source: Path) -> Iterator[str]:
    if component(source) not in LAYERS and source.parts[0] not in CLIENTS:
        yield f"{source}: {component(source)} is not a known layer"
        return
    for number, line in enumerate((root / source).read_text(encoding="utf-8").splitlines(), 1):
        match = INCLUDE.match(line)
        header = resolve(root, source, match[2], quoted=match[1] == '"') if match else None
        if header and not may_include(source, header):
            yield f"{source}:{number}: {component(source)} may not include {header}"


def check_tree(root: Path) -> list[str]:
    root = root.resolve()
    sources = sorted(path for folder in SOURCE_FOLDERS for path in (root / folder).rglob("*.[ch]"))
    return [fault for path in sources for fault in check_file(root, path.relative_to(root))]


if __name__ == "__main__":
    sys.exit("\n".join(check_tree(Path(__file__).parent.parent)) or None)
