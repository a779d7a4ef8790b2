"""Attention with a head size of 80 and a softmax of width 1152, checked against NumPy and timed."""

import time
from collections.abc import Callable
from typing import Any

import anytile
import numpy as np
import triton

from examples.kernels import LOG2_E, attention, softmax


def numpy_softmax(x: Any) -> Any:
    e = np.exp(x - x.max(-1, keepdims=True))
    return e / e.sum(-1, keepdims=True)


def show(title: str, launch: Callable[..., Any], inputs: list[Any], reference: Callable[[], Any], on_gpu: bool) -> None:
    """`launch` takes the inputs, then the output."""
    reference()
    start = time.perf_counter()
    expected = reference()
    numpy_ms = (time.perf_counter() - start) * 1000

    arrays = [*inputs, np.zeros_like(inputs[0])]
    kernel = launch(*arrays)
    error = np.abs(arrays[-1] - expected).max() / np.abs(expected).max()
    if not error < (1e-2 if on_gpu else 1e-5):  # A GPU multiplies f32 with 10 bits of fraction.
        raise SystemExit(f"{title}: wrong by {error:.1e}")
    if on_gpu:  # NumPy arrays work there too, but copying them would be most of the time.
        import torch

        arrays = [torch.from_numpy(array).cuda() for array in arrays]
    ms = triton.testing.do_bench(lambda: launch(*arrays), return_mode="median")
    print(f"\n{title}\n  matches NumPy to {error:.0e}; anytile {ms:.3f} ms, NumPy {numpy_ms:.3f} ms\n")
    print(anytile.explain(kernel))


def main() -> None:
    anytile.enable()
    target = triton.runtime.driver.active.get_current_target()
    on_gpu = target.backend != "cpu"
    print(f"Running on {target.backend} ({target.arch})")
    random = np.random.default_rng(0)

    heads, tokens, head = 8, 1024, 80
    q, k, v = (random.standard_normal((heads, tokens, head), np.float32) for _ in range(3))
    show(
        f"Attention, {heads} heads of size {head}, {tokens} tokens",
        lambda *arrays: attention[(tokens // 64, heads)](*arrays, tokens, head**-0.5 * LOG2_E, head, 64, 64),
        [q, k, v],
        lambda: numpy_softmax(q @ k.swapaxes(1, 2) * head**-0.5) @ v,
        on_gpu,
    )

    rows, width = 2048, 1152
    x = random.standard_normal((rows, width), np.float32)
    show(
        f"Softmax, {rows} rows of {width}",
        lambda *arrays: softmax[(rows,)](*arrays, width),
        [x],
        lambda: numpy_softmax(x),
        on_gpu,
    )


if __name__ == "__main__":
    main()
