"""Prints 'N passed, N failed' for a meson test log, counting each test inside a program that uses check."""

from __future__ import annotations

import json
import re
import sys
from pathlib import Path

CHECK_SUMMARY = re.compile(r"^\d+%: Checks: (\d+), Failures: (\d+), Errors: (\d+)$", re.MULTILINE)


def count(result: str, output: str) -> tuple[int, int]:
    """How many tests of one program passed and failed."""
    summaries = [[int(number) for number in match] for match in CHECK_SUMMARY.findall(output)]
    failed = sum(failures + errors for _, failures, errors in summaries)
    passed = sum(checks for checks, _, _ in summaries) - failed
    if result == "OK":
        return (passed if summaries else 1), failed
    return passed, max(failed, 1)  # it may have crashed, hung or leaked outside any test


def main(log: Path) -> None:
    if not log.exists():
        sys.exit("no tests were run")
    programs = [json.loads(line) for line in log.read_text(encoding="utf-8").splitlines()]
    counts = [count(each["result"], each["stdout"]) for each in programs if each["result"] != "SKIP"]
    skipped = len(programs) - len(counts)
    line = f"{sum(passed for passed, _ in counts)} passed, {sum(failed for _, failed in counts)} failed"
    print(f"{line}, {skipped} skipped" if skipped else line)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
