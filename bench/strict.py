"""What strict mode costs on the kernels of `bench.cpu`: `python -m bench.strict [word...]`.

With `TRITON_INTERPRET=1` it takes the CPU time of Triton's own interpreter instead, once for each kernel.
"""

import argparse
import statistics
import time
from typing import Any

import anytile
import torch
import triton
from anytile.settings import Checked

from bench.cpu import keep_freed_memory
from bench.suite import CASES, Case

RUNS = 15


def _time(case: Case) -> tuple[float, Any]:
    start = time.perf_counter()
    result = case.ours(*case.inputs)
    return time.perf_counter() - start, result


def seconds(case: Case, checked: Checked) -> tuple[float, Any]:
    """The median after a first launch, and the result."""
    anytile.enable("cpu", checked=checked)
    result = _time(case)[1]
    return statistics.median(_time(case)[0] for _ in range(RUNS)), result


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("words", nargs="*", help="run only the kernels whose titles have one of these")
    words = parser.parse_args().words
    keep_freed_memory()
    torch.manual_seed(0)
    rows = []
    for title in (title for title in CASES if not words or any(word in title for word in words)):
        case = CASES[title]()
        if triton.knobs.runtime.interpret:
            start = time.process_time()
            case.ours(*case.inputs)
            times = {"interpreted": time.process_time() - start}
        else:
            (plain, expected), (strict, result) = seconds(case, False), seconds(case, "strict")
            torch.testing.assert_close(result, expected, atol=1e-3, rtol=1e-2)
            times = {"plain": plain, "strict": strict}
        rows.append(times)
        print(f"{title}:", ", ".join(f"{name} {taken * 1000:.1f} ms" for name, taken in times.items()), flush=True)
    for name in rows[0]:
        print(f"Geometric mean, {name}: {statistics.geometric_mean(row[name] for row in rows) * 1000:.1f} ms")


if __name__ == "__main__":
    main()
