"""Launching a kernel in this process, as compiled code, in the reference interpreter or in the Xe emulator."""

from __future__ import annotations

import functools
import math
import operator
import struct
import sys
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from anytile import _native, readonly
from anytile.arrays import EVERYWHERE, Pointer, address_of, is_read_only, span_of, underlying
from anytile.checking import layouts, live
from anytile.errors import KernelError, compiling, quote_source
from anytile.settings import STRICT, Checked

Trace = Callable[[str, str, tuple[int, int, int], bytes], None]

_USUAL_KINDS = {"*": ord("p"), "i32": ord("i"), "i64": ord("l"), "f32": ord("f")}
"""The letters by which `_native.pack` knows the types that it handles."""


def _pointer(value: Any) -> int:
    if value is None or isinstance(value, int):
        return value or 0
    if isinstance(value, np.ndarray | Pointer):
        return address_of(value)
    if not hasattr(value, "data_ptr"):
        raise TypeError(f"expected an array or a tensor, not {type(value).__name__}")
    if not getattr(underlying(value), "is_cpu", True):
        raise TypeError(f"a tensor on {underlying(value).device} cannot be passed to a kernel that runs on the CPU")
    return address_of(value)


def _integer(bits: int) -> Callable[[Any], int]:
    def convert(value: Any) -> int:
        number = int(value) if isinstance(value, np.bool_) else operator.index(value)
        if not -(1 << (bits - 1)) <= number < 1 << bits:
            raise OverflowError(f"{number} does not fit an argument of {bits} bits")
        return number & ((1 << bits) - 1)

    return convert


def _real(dtype: Any) -> Callable[[Any], int]:
    def convert(value: Any) -> int:
        with np.errstate(over="ignore"):
            return int.from_bytes(dtype(float(value)).tobytes(), "little")

    return convert


def _single(value: Any) -> int:
    try:
        return int.from_bytes(struct.pack("<f", value), "little")
    except (OverflowError, struct.error):
        return _real(np.float32)(value)


def _brain_float(value: Any) -> int:
    bits = _single(value)
    if math.isnan(value):
        return 0x7FC0
    is_odd = (bits >> 16) & 1
    return (bits + 0x7FFF + is_odd) >> 16  # To the nearest, and a tie to the even one.


def _converter(kind: str) -> Callable[[Any], int]:
    if kind.startswith("*"):
        return _pointer
    if kind.startswith("i"):
        return _integer(64 if kind == "index" else int(kind[1:]))
    converters = {"f16": _real(np.float16), "bf16": _brain_float, "f32": _single, "f64": _real(np.float64)}
    if kind not in converters:
        raise TypeError(f"a kernel cannot be launched with an argument of type {kind}")
    return converters[kind]


def flatten(value: Any) -> Iterator[Any]:
    """The scalars and pointers that stand for one argument."""
    if hasattr(value, "block_shape"):  # A tensor descriptor: see `expandHandles`.
        if getattr(value, "round_f32_to_tf32", False):
            raise ValueError("a descriptor with round_f32_to_tf32 needs an NVIDIA GPU")
        yield from (value.base, *value.shape, *value.strides, value.padding == "nan", *value.shape, *value.strides)
    else:
        yield value


def _is_array(value: Any) -> bool:
    return isinstance(value, np.ndarray) or hasattr(value, "data_ptr")


def _bounds(value: Any) -> bytes:
    """The first address and the size of what a pointer argument may reach. A bare address may reach anything."""
    if _is_array(value):
        begin, end = span_of(value)
    else:
        begin, end = EVERYWHERE if value else (0, 0)
    return struct.pack("<2Q", begin, end - begin)


def _layout(value: Any) -> bytes:
    return layouts.describe(value) if _is_array(value) else layouts.describe_address(value or 0)


class HostLauncher:
    """Packs arguments of the given types, and runs a grid. `text` is the kernel's IR, and `file` its name.

    A profiler knows a launch by `name`.
    """

    def __init__(
        self,
        argument_types: str,
        *,
        checks_bounds: bool,
        is_checked: Checked = False,
        text: str = "",
        file: str = "",
        name: str = "kernel",
    ) -> None:
        self.types = argument_types.split(";") if argument_types else []
        self._converters = [_converter(kind) for kind in self.types]
        self._kinds = bytes(_USUAL_KINDS.get("*" if kind[0] == "*" else kind, 0) for kind in self.types)
        self._pointers = [number for number, kind in enumerate(self.types) if kind[0] == "*"]
        self._pack = struct.Struct(f"<{len(self.types)}Q").pack
        self._checks_bounds = checks_bounds
        self._is_checked = is_checked
        self._text, self._file, self._name = text, file, name

    @functools.cached_property
    def _writes(self) -> dict[int, str]:
        """The pointers that a store may reach, and where. Only a launch with a read-only array asks."""
        with compiling(self._file, self._text):
            places = _native.written_arguments(self._text, self._file)
        return {number: places[number] for number in self._pointers if places[number]}

    def pack(self, values: Sequence[Any]) -> bytes:
        if len(values) != len(self.types):
            raise TypeError(
                f"the kernel takes {len(self.types)} arguments ({', '.join(self.types)}), not {len(values)}"
            )
        return self._pack(*[convert(value) for convert, value in zip(self._converters, values, strict=True)])

    def _reachable(self, values: Sequence[Any]) -> bytes:
        """The span of each array, and of the live array that each bare address is in."""
        spans = [span_of(array) for array in filter(_is_array, values)]
        spans += [live.find(values[at]) for at in self._pointers if isinstance(values[at], int) and values[at]]
        return b"".join(struct.pack("<2Q", *span) for span in spans)

    def __call__(
        self, executable: _native.Executable, grid: Sequence[int], values: Sequence[Any], trace: Trace | None = None
    ) -> dict[str, int]:
        arguments = _native.pack(self._kinds, tuple(values))  # It takes no read-only array.
        if arguments is None:
            arguments = self.pack(values)
            for number in self._pointers:
                if is_read_only(values[number]) and number in self._writes:
                    with readonly.protected(values, self._writes) as safe:
                        return self(executable, grid, safe, trace)
        checks: tuple[Any, ...] = (b"", trace)
        if self._checks_bounds:
            checks = self._reachable(values), trace, live.find
        elif self._is_checked:
            pointers = [values[number] for number in self._pointers]
            arguments += b"".join(map(_bounds, pointers))
            checks = b"", trace, live.find, b"".join(map(_layout, pointers)) if self._is_checked == STRICT else b""
        try:
            profiler = sys.modules.get("torch.autograd.profiler")
            if profiler and getattr(profiler, "_is_profiler_enabled", False):
                with profiler.record_function(self._name):
                    return _native.launch(executable, grid[0], grid[1], grid[2], arguments, *checks)
            return _native.launch(executable, grid[0], grid[1], grid[2], arguments, *checks)
        except _native.Error as error:
            raise KernelError(quote_source(str(error))) from None
