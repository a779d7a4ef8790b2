"""Timing on a GPU, in microseconds.

Fast kernels reach the card's power limit, so their speed depends on what ran just before. These are the two extremes.
"""

import functools
import statistics
import time
from collections.abc import Callable
from typing import Any

import torch

BURST, REST = 5, 2.5
"""The launches of a burst, and the pause after it as a multiple of its length."""
SUSTAINED_MICROSECONDS, MOST_LAUNCHES = 400_000, 2000
HEAD_START_CYCLES = 2_000_000


@functools.cache
def _cache_sweep() -> Any:
    return torch.empty(128 << 20, dtype=torch.uint8, device="cuda")


def _time_each(call: Callable[[], Any], count: int) -> list[float]:
    """Each call starts with nothing of its own in the L2 cache."""
    pairs = [(torch.cuda.Event(enable_timing=True), torch.cuda.Event(enable_timing=True)) for _ in range(count)]
    for before, after in pairs:
        _cache_sweep().zero_()
        before.record()
        call()
        after.record()
    torch.cuda.synchronize()
    return [1000 * before.elapsed_time(after) for before, after in pairs]


def rested(call: Callable[[], Any]) -> float:
    """The median of a burst that is too short to lower the clock."""
    call()
    torch.cuda._sleep(HEAD_START_CYCLES)  # The host queues the whole burst meanwhile.
    times = _time_each(call, BURST)
    time.sleep(REST * sum(times) / 1e6)
    return statistics.median(times[1:])


def sustained(call: Callable[[], Any]) -> float:
    """The mean over the second half of a long run with no pause."""
    once = min(_time_each(call, 2))
    times = _time_each(call, max(2, min(MOST_LAUNCHES, int(SUSTAINED_MICROSECONDS / once))))
    time.sleep(sum(times) / 1e6 / 2)
    return statistics.mean(times[len(times) // 2 :])
