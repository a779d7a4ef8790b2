"""Launching a kernel in this process, as compiled code, in the reference interpreter or in the Xe emulator."""

from __future__ import annotations

import operator
import struct
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from anytile import _native
from anytile.arrays import address_of, span_of
from anytile.errors import KernelError, quote_source

Trace = Callable[[str, str, tuple[int, int, int], bytes], None]

_USUAL_KINDS = dict(zip(("*", "i32", "i64", "f32"), b"pilf", strict=True))


def _pointer(value: Any) -> int:
    if value is None or isinstance(value, int):
        return value or 0
    if not getattr(value, "is_cpu", True):
        raise TypeError(f"a tensor on {value.device} cannot be passed to a kernel that runs on the CPU")
    if not hasattr(value, "data_ptr") and not isinstance(value, np.ndarray):
        raise TypeError(f"expected an array or a tensor, not {type(value).__name__}")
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
    return 0x7FC0 if value != value else (bits + 0x7FFF + (bits >> 16 & 1)) >> 16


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
    begin, end = span_of(value) if _is_array(value) else (0, 2**64 - 1 if value else 0)
    return struct.pack("<2Q", begin, end - begin)


class HostLauncher:
    """Packs arguments of the given types, and runs a grid."""

    def __init__(self, argument_types: str, *, checks_bounds: bool, is_checked: bool = False) -> None:
        self.types = argument_types.split(";") if argument_types else []
        self._converters = [_converter(kind) for kind in self.types]
        self._kinds = bytes(_USUAL_KINDS.get("*" if kind[0] == "*" else kind, 0) for kind in self.types)
        self._pack = struct.Struct(f"<{len(self.types)}Q").pack
        self._checks_bounds = checks_bounds
        self._is_checked = is_checked

    def pack(self, values: Sequence[Any]) -> bytes:
        if len(values) != len(self.types):
            raise TypeError(
                f"the kernel takes {len(self.types)} arguments ({', '.join(self.types)}), not {len(values)}"
            )
        return self._pack(*[convert(value) for convert, value in zip(self._converters, values, strict=True)])

    def __call__(
        self, executable: _native.Executable, grid: Sequence[int], values: Sequence[Any], trace: Trace | None = None
    ) -> dict[str, int]:
        arguments = _native.pack(self._kinds, tuple(values)) or self.pack(values)
        memory = b""
        if self._checks_bounds:
            memory = b"".join(struct.pack("<2Q", *span_of(array)) for array in filter(_is_array, values))
        if self._is_checked:
            arguments += b"".join(_bounds(it) for kind, it in zip(self.types, values, strict=True) if kind[0] == "*")
        try:
            return _native.launch(executable, grid[0], grid[1], grid[2], arguments, memory, trace)
        except _native.Error as error:
            raise KernelError(quote_source(str(error))) from None
