"""Keeps a kernel that runs on the host from writing a read-only array.

An array that no store can reach is passed as it is. One that a store may reach, perhaps under a condition that never
holds, is replaced by a copy, and the launch fails if the copy changes.
"""

import contextlib
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from anytile.arrays import EVERYWHERE, address_of, bytes_between, is_read_only, span_of
from anytile.errors import KernelError, quote_source

_ALIGNMENT = 64
"""The most that a kernel is compiled to assume of an address."""


class _Copy:
    def __init__(self, original: Any) -> None:
        begin, end = span_of(original)
        self._original_bytes = bytes_between(begin, end)
        room = np.empty(end - begin + _ALIGNMENT, np.uint8)
        self._bytes = room[(begin - address_of(room)) % _ALIGNMENT :][: end - begin]
        self._bytes[:] = self._original_bytes
        offset = address_of(original) - begin
        self.array = np.ndarray(original.shape, f"V{original.itemsize}", self._bytes, offset, original.strides)

    def has_changed(self) -> bool:
        return not np.array_equal(self._bytes, self._original_bytes)


def _overlap(first: Any, second: Any) -> bool:
    (begin, end), (other_begin, other_end) = span_of(first), span_of(second)
    return (other_begin, other_end) != EVERYWHERE and max(begin, other_begin) < min(end, other_end)


def _error(place: str, problem: str) -> KernelError:
    return KernelError(quote_source(f"{place}: error: {problem}"))


@contextlib.contextmanager
def protected(values: Sequence[Any], writes: dict[int, str]) -> Iterator[list[Any]]:
    """The values to launch with. `writes` has the location of a store for each argument that one may reach."""
    outputs = [values[number] for number in writes if not is_read_only(values[number])]
    copies = {}
    for number in writes:
        if not is_read_only(values[number]):
            continue
        # A copy would not see what is written through the other argument.
        if any(_overlap(values[number], output) for output in outputs):
            raise _error(writes[number], f"this may write argument {number}, which is read-only")
        copies[number] = _Copy(values[number])
    yield [copies[number].array if number in copies else value for number, value in enumerate(values)]
    for number, copy in copies.items():
        if copy.has_changed():
            raise _error(writes[number], f"argument {number} is read-only, and is written here or by a later store")
