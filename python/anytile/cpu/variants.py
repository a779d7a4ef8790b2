"""Versions of a hand-padded kernel, each compiled for the true lengths that its launches give."""

from __future__ import annotations

import struct
from collections.abc import Sequence
from typing import Any

from anytile import _native, cache
from anytile.errors import compiling

MAX_VARIANTS = 8
LEAST_LANES = 2**13
"""A launch with fewer lanes than this on its padded axis would never repay a compilation."""


def _pairs(known: tuple[int, ...]) -> bytes:
    return struct.pack(f"{len(known)}q", *known)


class Variants:
    def __init__(self, metadata: Any) -> None:
        self._metadata = metadata
        self._executables: dict[tuple[int, ...], _native.Executable] = {}
        self.least_programs = LEAST_LANES / max(longest for _, longest in metadata.bounds)
        self._known: tuple[int, ...] = ()

    @property
    def last(self) -> bytes:
        """What the version that was last chosen assumes."""
        return _pairs(self._known if self._known in self._executables else ())

    def choose(self, general: _native.Executable, programs: int, values: Sequence[Any]) -> _native.Executable:
        known: tuple[int, ...] = ()
        for number, longest in self._metadata.bounds:
            if programs * longest >= LEAST_LANES and 0 < values[number] <= longest:
                known += (number, int(values[number]))
        if known and known not in self._executables and len(self._executables) < MAX_VARIANTS:
            self._executables[known] = self._load(known)
        self._known = known
        return self._executables.get(known, general)

    def _load(self, known: tuple[int, ...]) -> _native.Executable:
        metadata, name = self._metadata, "-".join(map(str, known)) + ".o"

        def compile() -> bytes:
            return _native.compile_cpu(metadata.text, "<ttir>", metadata.enable_fp_fusion, _pairs(known))[1]

        with compiling("<ttir>", metadata.text):
            return _native.load(cache.remembered(metadata.hash, name, compile))
