"""A language model's products against PyTorch's best call, on the CPU: `python -m bench.inference [word...]`."""

import argparse
import statistics
import time

from bench import ceilings, inference_vllm
from bench.cpu import OURS, start
from bench.inference_cases import CASES, Case, check
from bench.timing import race

HOPELESS = 3
"""A peer that takes this many times as long as another, in one call, is not timed further."""


def _contenders(case: Case) -> list[str]:
    seconds = {}
    for name, peer in case.peers.items():
        begin = time.perf_counter()
        peer()
        seconds[name] = time.perf_counter() - begin
    return [name for name in seconds if seconds[name] < HOPELESS * min(seconds.values())]


def measure(title: str, case: Case, limits: ceilings.Ceilings) -> float:
    """Prints a row, and returns the speed against the best peer."""
    check(case)
    times = race({OURS: case.ours, **{name: case.peers[name] for name in _contenders(case)}})
    ours, peer = times.pop(OURS), min(times, key=times.__getitem__)
    of_copy, of_peak = case.bytes_read / limits.copy / ours, case.flops / limits.flops / ours
    share = f"{of_copy:.0%} of copy" if of_copy > of_peak else f"{of_peak:.0%} of FMA"
    print(f"| {title} | {ours * 1000:.2f} | {times[peer] / ours:.2f}x | `{peer}` | {share} |", flush=True)
    return times[peer] / ours


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("words", nargs="*", help="run only the cases whose titles have one of these")
    parser.add_argument("--vllm", action="store_true", help="run vLLM's kernels, which must be installed")
    arguments = parser.parse_args()
    cases, words = inference_vllm.CASES if arguments.vllm else CASES, arguments.words
    titles = [title for title in cases if not words or any(word in title for word in words)]
    if not titles:
        parser.error("no title has any of those words")
    limits = start()
    print("| Case | anytile, ms | Speed | PyTorch's best call | Share of the machine |")
    print("|---|---|---|---|---|")
    speeds = [measure(title, cases[title](), limits) for title in titles]
    print(f"\nGeometric mean {statistics.geometric_mean(speeds):.2f}x, least {min(speeds):.2f}x")


if __name__ == "__main__":
    main()
