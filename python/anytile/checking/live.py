"""Finds the live array that an address is in, for a pointer that a kernel has loaded or cast from an integer."""

import bisect
import contextlib
import ctypes
import gc
import sys
import weakref
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from anytile.arrays import span_of

NOWHERE = (0, 0)

_Entry = tuple[int, int, "weakref.ref[Any]"]
_known: list[_Entry] = []
"""What the last search found, in order. None lies inside another."""


def find(address: int) -> tuple[int, int]:
    """The first byte of the array's memory, and the one after its last."""
    global _known
    # A search for tensors takes a fraction of the time of one for everything.
    for search in (None, _tensors, _all_arrays):
        if search:
            _known = _index(search())
        known = _known
        if at := bisect.bisect_right(known, address, key=lambda entry: entry[0]):
            begin, end, reference = known[at - 1]
            if address < end and (owner := reference()) is not None and _span(owner) == (begin, end):
                return begin, end
    return NOWHERE


def _span(owner: Any) -> tuple[int, int]:
    if isinstance(owner, np.ndarray):
        return span_of(owner)
    if isinstance(owner, ctypes.Array):
        return ctypes.addressof(owner), ctypes.addressof(owner) + ctypes.sizeof(owner)
    return owner.data_ptr(), owner.data_ptr() + owner.nbytes()


def _index(owners: Iterable[Any]) -> list[_Entry]:
    entries: list[_Entry] = []
    for entry in sorted(((*_span(owner), weakref.ref(owner)) for owner in owners), key=lambda it: (it[0], -it[1])):
        if entry[0] < entry[1] and (not entries or entry[1] > entries[-1][1]):
            entries.append(entry)
    return entries


def _of_type(kinds: Any, objects: list[Any]) -> list[Any]:
    """`isinstance` would run the code of each lazy proxy in the process."""
    wanted = {kind for kind in set(map(type, objects)) if issubclass(kind, kinds)}
    return [it for it in objects if type(it) in wanted]


def _tensors() -> Iterator[Any]:
    """The storage of each tensor."""
    if (torch := sys.modules.get("torch")) is None:
        return
    for tensor in _of_type(torch.Tensor, gc.get_objects()):
        with contextlib.suppress(RuntimeError):  # Sparse, fake and batched tensors have no memory of their own.
            storage = tensor.untyped_storage()
            if storage.device.type == "cpu" and storage.data_ptr():
                yield storage


def _all_arrays() -> Iterator[Any]:
    yield from _tensors()
    # The collector lists no NumPy array, nor a running function's locals, nor a tuple or a dict of arrays alone.
    holders = gc.get_objects()
    yield from _of_type(ctypes.Array, holders)
    frames = list(sys._current_frames().values())
    for frame in frames:
        holders.append(list(frame.f_locals.values()))
        if frame.f_back:
            frames.append(frame.f_back)
    while holders:
        held = gc.get_referents(*holders)
        for array in _of_type(np.ndarray, held):
            while isinstance(array.base, np.ndarray):
                array = array.base
            yield array
        holders = [it for it in _of_type((tuple, dict), held) if not gc.is_tracked(it)]
