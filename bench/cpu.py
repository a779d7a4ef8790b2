"""anytile against PyTorch on the CPU, in f32 with the same threads: `python -m bench.cpu`."""

import os
import tempfile
import time
from collections.abc import Callable
from typing import Any

import anytile
import torch
import triton

from bench.timing import race
from examples.kernels import LOG2_E, attention, matmul, rms_norm, softmax


def compare(title: str, launch: Callable[[], Any], out: Any, reference: Callable[[], Any]) -> None:
    out.fill_(float("nan"))
    start = time.perf_counter()
    launch()
    first = time.perf_counter() - start
    torch.testing.assert_close(out, reference(), atol=2e-4, rtol=1e-4)
    times = race({"ours": launch, "torch": reference})
    ours, theirs = times["ours"] * 1000, times["torch"] * 1000
    print(f"{title:<26}{ours:>10.3f}{theirs:>12.3f}{theirs / ours:>9.2f}x{first:>12.2f}")


def main() -> None:
    anytile.enable("cpu")
    driver = triton.runtime.driver.active
    threads = driver.get_device_properties(None)["multiprocessor_count"]
    torch.set_num_threads(threads)
    torch.manual_seed(0)
    # Triton hashes its own library once in each process, which is no part of compiling a kernel.
    triton.runtime.cache.triton_key()
    print(f"{driver.get_current_target().arch}, {threads} threads, PyTorch {torch.__version__}")
    print(f"{'':<26}{'anytile ms':>10}{'PyTorch ms':>12}{'speed':>10}{'compile s':>12}")

    x = torch.randn(2048, 1152)
    y, spare = torch.empty_like(x), torch.empty_like(x)
    compare("softmax 2048x1152", lambda: softmax[(2048,)](x, y, 1152), y, lambda: torch.softmax(x, 1, out=spare))

    x, weight = torch.randn(1024, 5120), torch.randn(5120)
    y = torch.empty_like(x)
    compare(
        "RMSNorm 1024x5120",
        lambda: rms_norm[(1024,)](x, weight, y, 1e-6, 5120),
        y,
        lambda: torch.nn.functional.rms_norm(x, (5120,), weight, 1e-6),
    )

    n = 1152
    a, b, y, spare = (torch.randn(n, n) for _ in range(4))
    compare(
        "matmul 1152^3",
        lambda: matmul[(n // 192, n // 192)](a, b, y, n, n, n, 192, 192, 96),
        y,
        lambda: torch.mm(a, b, out=spare),
    )

    q, k, v, y = (torch.randn(1, 8, 1024, 80) for _ in range(4))
    compare(
        "attention 8x1024, head 80",
        lambda: attention[(8, 8)](q, k, v, y, 1024, 80**-0.5 * LOG2_E, 80, 128, 64),
        y,
        lambda: torch.nn.functional.scaled_dot_product_attention(q, k, v),
    )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as cache:
        os.environ["TRITON_CACHE_DIR"] = cache
        main()
