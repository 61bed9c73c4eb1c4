"""What bench/turns.c does, for a contender in Python."""

from __future__ import annotations

import statistics
import sys
import time
from collections.abc import Callable


def now_ms() -> float:
    return time.perf_counter() * 1000


def take_turns(call: Callable[[], object], start_ms: float, calls_per_timing: int = 1) -> None:
    call()
    print(now_ms() - start_ms, flush=True)
    for line in sys.stdin:
        times: list[float] = []
        end_ms = now_ms() + float(line)
        while not times or now_ms() < end_ms:
            before_ms = now_ms()
            call()
            times.append(now_ms() - before_ms)
        print(statistics.median(times) / calls_per_timing, flush=True)
