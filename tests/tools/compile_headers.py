"""Compiles each public header alone, twice over, to show that it is self-contained and guarded.

Usage: compile_headers.py COMPILER [FLAG ...], with flags that choose the language.
"""

import subprocess
import sys
from pathlib import Path

INCLUDE = Path(__file__).resolve().parents[2] / "include"
FLAGS = ["-Wall", "-Wextra", "-Wpedantic", "-Wshadow", "-Werror", "-fsyntax-only", f"-I{INCLUDE}", "-"]


def compiles(header: Path) -> bool:
    source = f"#include <{header.relative_to(INCLUDE)}>\n" * 2
    return subprocess.run([*sys.argv[1:], *FLAGS], input=source.encode(), check=False).returncode == 0


def main() -> None:
    headers = sorted(INCLUDE.rglob("*.h"))
    if not headers:
        sys.exit(f"there are no headers in {INCLUDE}")
    broken = [header.name for header in headers if not compiles(header)]
    if broken:
        sys.exit(f"these do not compile alone: {', '.join(broken)}")


if __name__ == "__main__":
    main()
