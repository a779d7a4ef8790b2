"""Where the elements of a strided array lie, as `ArrayLayout` in `lib/Runtime/Launch.h` has it."""

import struct
from typing import Any

from anytile.arrays import EVERYWHERE, span_of, steps_of


def describe(array: Any) -> bytes:
    begin, end = span_of(array)
    run = end - begin
    axes: list[tuple[int, int]] = []
    if (begin, end) != EVERYWHERE and begin < end:
        run, axes = _runs(array)
    return struct.pack(f"<{4 + 2 * len(axes)}Q", begin, end, run, len(axes), *(word for axis in axes for word in axis))


def describe_address(address: int) -> bytes:
    """For a pointer that is given as a number. Null leads nowhere."""
    return struct.pack("<4Q", *(EVERYWHERE if address else (0, 0)), 0, 0)


def _runs(array: Any) -> tuple[int, list[tuple[int, int]]]:
    """The bytes of each unbroken run, and the extent and stride of each axis that repeats it, outermost first."""
    size, steps = steps_of(array)
    run = reach = size
    axes: list[tuple[int, int]] = []
    for stride, extent in sorted((abs(stride), extent) for extent, stride in steps if extent > 1):
        if stride == 0:
            continue
        # Where an axis overlaps those inside it, as in a sliding window, all that they cover counts as elements.
        is_unbroken = stride < reach or (stride == reach and not axes)
        reach += (extent - 1) * stride
        if is_unbroken:
            run, axes = reach, []
        else:
            axes.insert(0, (extent, stride))
    return run, axes
