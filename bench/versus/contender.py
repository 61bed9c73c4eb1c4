"""Starts a contender's process and gives it turns. bench/turns.h describes the talk."""

from __future__ import annotations

import os
import re
import signal
import subprocess
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from harness import Argument


class ContenderError(Exception):
    pass


class Contender:
    """Between turns the process is stopped, so that its spinning threads can't slow the others."""

    def __init__(self, process: subprocess.Popen[str], log: IO[str]) -> None:
        self.process, self.log = process, log

    def begin_turn(self, milliseconds: float) -> None:
        assert self.process.stdin
        self.process.send_signal(signal.SIGCONT)
        os.write(self.process.stdin.fileno(), f"{milliseconds}\n".encode())

    def reply(self) -> float:
        assert self.process.stdout
        line = self.process.stdout.readline()
        if not line:
            raise self.failure()
        self.process.send_signal(signal.SIGSTOP)
        return float(line)

    def turn(self, milliseconds: float) -> float:
        self.begin_turn(milliseconds)
        return self.reply()

    def memory_mib(self, field: str) -> float:
        (kib,) = re.findall(rf"{field}:\s*(\d+)", Path(f"/proc/{self.process.pid}/status").read_text())
        return int(kib) / 1024

    def finish(self) -> None:
        """Has it save its answer and end."""
        self.process.send_signal(signal.SIGCONT)
        self.process.communicate()
        if self.process.returncode != 0:
            raise self.failure()

    def failure(self) -> ContenderError:
        status = self.process.wait()
        self.log.seek(0)
        return ContenderError(f"it exited with status {status}: {self.log.read().strip()}")


@contextmanager
def start(command: Sequence[Argument]) -> Iterator[Contender]:
    """Its first reply is the time to its first answer."""
    with tempfile.TemporaryFile("w+") as log:
        pipe = subprocess.PIPE
        with subprocess.Popen(
            list(map(str, command)), stdin=pipe, stdout=pipe, stderr=log, text=True
        ) as process:
            try:
                yield Contender(process, log)
            finally:
                process.kill()
