"""Timing on the CPU."""

import os
import statistics
import time
from collections.abc import Callable, Mapping
from typing import Any

ROUNDS, SECONDS_PER_ROUND = int(os.environ.get("BENCH_ROUNDS", "15")), 0.04
# Longer than the thread pools keep spinning, so that one contender's threads do not slow the next.
SETTLE_SECONDS, OPENBLAS_SETTLE_SECONDS = 0.03, 0.15


def race(
    contenders: Mapping[Any, Callable[[], object]],
    settle: float = SETTLE_SECONDS,
    summarise: Callable[[list[float]], float] = statistics.median,
) -> dict[Any, float]:
    """The seconds for one call of each. They take turns, so that noise falls on all alike."""
    samples: dict[Any, list[float]] = {name: [] for name in contenders}
    for _ in range(ROUNDS):
        for name, call in contenders.items():
            time.sleep(settle)
            call()
            deadline = time.perf_counter() + SECONDS_PER_ROUND
            while (start := time.perf_counter()) < deadline:
                call()
                samples[name].append(time.perf_counter() - start)
    return {name: summarise(times) for name, times in samples.items()}
