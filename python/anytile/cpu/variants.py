"""Versions of a hand-padded kernel, each compiled for the true lengths that its launches give."""

from __future__ import annotations

import struct
import threading
from collections.abc import Sequence
from typing import Any

from anytile import _native, cache, freezing
from anytile.errors import compiling

MAX_VARIANTS = 8
LEAST_ELEMENTS = 2**13
"""A launch with fewer elements than this on its padded axis would never repay a compilation."""
MAX_ROW_VARIANTS = 16
"""A dot of few rows is so much faster that any launch gets a version for them, whatever its other lengths."""


def _pairs(known: tuple[int, ...]) -> bytes:
    return struct.pack(f"{len(known)}q", *known)


class Variants:
    def __init__(self, metadata: Any) -> None:
        self._metadata = metadata
        self._chooser = _native.length_chooser(metadata.bounds, MAX_VARIANTS, LEAST_ELEMENTS)
        self._row_chooser = _native.length_chooser(metadata.row_bounds, MAX_ROW_VARIANTS, 0)
        self._executables: dict[tuple[int, ...], _native.Executable] = {}
        self._this_thread = threading.local()
        longest = max((length for _, length in metadata.bounds), default=1)
        self.least_programs = 0 if metadata.row_bounds else LEAST_ELEMENTS / longest

    @property
    def last(self) -> bytes:
        """What the version that this thread last chose assumes."""
        return _pairs(getattr(self._this_thread, "known", ()))

    def choose(self, general: _native.Executable, programs: int, values: Sequence[Any]) -> _native.Executable:
        known = _native.choose_lengths(self._chooser, programs, values)
        if self._metadata.row_bounds:
            known += _native.choose_lengths(self._row_chooser, programs, values)
        if known and freezing.is_frozen() and known not in self._executables:
            known = ()
        self._this_thread.known = known
        if not known:
            return general
        return self._executables.get(known) or self._executables.setdefault(known, self._load(known))

    def _load(self, known: tuple[int, ...]) -> _native.Executable:
        metadata, name = self._metadata, "-".join(map(str, known)) + ".o"

        def compile() -> bytes:
            return _native.compile_cpu(metadata.text, "<ttir>", metadata.enable_fp_fusion, _pairs(known))[1]

        with compiling("<ttir>", metadata.text):
            return _native.load(cache.remembered(metadata.hash, name, compile))
