"""Prints the man page, which it makes from the command's own help: make_man_page.py COMMAND"""

from __future__ import annotations

import re
import subprocess
import sys
from collections.abc import Iterator

HELP_COLUMN = 28

CLOSING = r""".SH ENVIRONMENT
.TP
.B NETTRANSFORM_PLUGIN_PATH
Folders to look for plug-ins in, with colons between them, ahead of the installed ones.
.SH SEE ALSO
The pages in
.I docs/
of the source, and the headers in
.IR include/nettransform ."""


def escaped(text: str) -> str:
    plain = text.replace("\\", "\\e").replace("-", "\\-").replace("'", "\\(aq")
    return f"\\&{plain}" if plain.startswith(".") else plain


def help_blocks(command: str, *topic: str) -> list[list[str]]:
    text = subprocess.run([command, *topic, "--help"], check=True, capture_output=True, text=True).stdout
    return [block.splitlines() for block in text.split("\n\n")]


def verbatim(lines: list[str]) -> list[str]:
    return [".nf", *(escaped(line.removeprefix("Usage:").strip()) for line in lines), ".fi"]


def entries(lines: list[str]) -> Iterator[str]:
    """A term is indented by two, and its help by HELP_COLUMN."""
    for line in lines:
        if not line.startswith(" " * HELP_COLUMN):
            term, _, line = line.strip().partition("  ")
            yield from (".TP", f"\\fB{escaped(term)}\\fR")
        if line.strip():
            yield escaped(line.strip())


def page(command: str) -> Iterator[str]:
    usage, description, commands, examples, *rest, status = help_blocks(command)
    yield ".\\\" Made by ./dev docs from the command's help."
    yield '.TH NETTRANSFORM 1 2026-12-31 libnettransform "User Commands"'
    yield from (
        ".SH NAME",
        "nettransform \\- cut ONNX and Caffe2 nets for accelerators, and run or serve them",
    )
    yield from (
        ".SH SYNOPSIS",
        *verbatim(usage),
        ".SH DESCRIPTION",
        *map(escaped, description),
        ".SH COMMANDS",
    )
    for name in (line.split()[0] for line in commands[1:]):
        _, own_description, own_examples, *_ = help_blocks(command, name)
        yield from (
            f".SS {escaped(name)}",
            *map(escaped, own_description),
            ".PP",
            *verbatim(own_examples[1:]),
        )
    yield ".SH OPTIONS"
    for title, *lines in rest:
        yield from (f".SS {escaped(title.rstrip(':'))}", *entries(lines)) if lines else [escaped(title)]
    yield from (".SH EXIT STATUS", escaped(re.sub("^Exit status: ", "", status[0])))
    yield from (".SH EXAMPLES", *verbatim(examples[1:]), CLOSING)


if __name__ == "__main__":
    print(*page(sys.argv[1]), sep="\n")
