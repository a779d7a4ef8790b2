"""Copies through each kind of address, against a plain block copy of the same bytes: `python -m bench.addresses`.

Each is also timed with a volatile load, which takes the same element-by-element code as a failed guard.
"""

import functools
from typing import Any

import anytile
import numpy as np
import triton
import triton.language as tl
from anytile.arrays import on_host

from bench.timing import race

TILE_ELEMENTS = 8192


@triton.jit
def copy(
    source: tl.tensor, out: tl.tensor, starts: tl.tensor, shift: tl.tensor, width: tl.tensor, pitch: tl.tensor,
    BY_ELEMENT: tl.constexpr, KIND: tl.constexpr, ROWS: tl.constexpr, WIDTH: tl.constexpr,
) -> None:  # fmt: skip
    rows = tl.program_id(0) * ROWS + tl.arange(0, ROWS)
    columns = tl.arange(0, WIDTH)[None, :]
    place = rows[:, None] * WIDTH + columns
    if KIND == "block":
        at = rows[:, None] * pitch + shift + columns
    elif KIND == "wrapped":
        at = rows[:, None] * pitch + (shift + columns) % width
    elif KIND == "rows":
        at = tl.load(starts + rows)[:, None] + columns
    else:
        place = tl.program_id(0) * ROWS * WIDTH + tl.arange(0, ROWS * WIDTH)
        at = place // width * pitch + place % width
    tl.store(out + place, tl.load(source + at, volatile=BY_ELEMENT))


def measure(rows: int, width: int) -> None:
    random = np.random.default_rng(0)
    pitch, shift, tile_rows = width + 48, 37, TILE_ELEMENTS // width
    source = random.standard_normal((rows, pitch), np.float32)
    own = random.integers(0, 48, rows, np.int32)
    starts = own + np.arange(rows, dtype=np.int32) * pitch
    out = np.empty((rows, width), np.float32)
    expected = {
        "block": source[:, shift : shift + width],
        "wrapped": np.roll(source[:, :width], -shift, 1),
        "rows": np.take_along_axis(source, own[:, None] + np.arange(width), 1),
        "div/mod": source[:, :width],
    }
    pointers = on_host((source, out, starts))
    launches: dict[Any, Any] = {}
    for kind, wanted in expected.items():
        for by_element in (False, True):
            launch = functools.partial(
                copy[(rows // tile_rows,)], *pointers, shift, width, pitch, by_element, kind, tile_rows, width
            )
            out.fill(np.nan)
            launch()
            np.testing.assert_array_equal(out, wanted)
            launches[kind, by_element] = launch
    times = race(launches)
    for kind in expected:
        fast = times[kind, False]
        of_block, of_elements = times["block", False] / fast, times[kind, True] / fast
        print(f"{f'{rows}x{width}':<12}{kind:<9}{fast * 1e6:>9.0f}{of_block:>10.2f}x{of_elements:>15.1f}x")


def main() -> None:
    anytile.enable("cpu")
    print(f"{'floats':<12}{'kind':<9}{'us':>9}{'of block':>11}{'of one by one':>16}")
    for rows, width in ((2048, 256), (32768, 256), (8192, 1024)):
        measure(rows, width)


if __name__ == "__main__":
    main()
