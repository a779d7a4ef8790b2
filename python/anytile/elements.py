"""Which arrays a pointer in the IR may be given."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from anytile.arrays import Pointer

# For each type of the IR, its names in NumPy, PyTorch and Triton. The IR's integers have no sign.
_NAMES = {
    "i1": ("bool", "int1"),
    "i8": ("int8", "uint8"),
    "i16": ("int16", "uint16"),
    "i32": ("int32", "uint32"),
    "i64": ("int64", "uint64"),
    "f16": ("float16", "fp16"),
    "f32": ("float32", "fp32"),
    "f64": ("float64", "fp64"),
    "bf16": ("bfloat16", "bf16"),
    "f8E4M3FN": ("float8_e4m3fn", "fp8e4nv"),
    "f8E5M2": ("float8_e5m2", "fp8e5"),
    "f8E4M3FNUZ": ("float8_e4m3fnuz", "fp8e4b8"),
    "f8E5M2FNUZ": ("float8_e5m2fnuz", "fp8e5b16"),
}
_TYPE_BY_NAME = {name: element for element, names in _NAMES.items() for name in names}
# NumPy lacks these, so its arrays hold their bits.
_BITS_IN_NUMPY = {"bf16": "uint16", **{name: "uint8" for name in _NAMES if name.startswith("f8")}}


def _stored_type(pointee: str) -> str:
    return pointee if pointee in _NAMES else "i64"  # A pointer, or an index.


def numpy_type(pointee: str) -> Any:
    """The type of a NumPy array that suits a pointer."""
    return np.dtype(_BITS_IN_NUMPY.get(pointee) or _NAMES[_stored_type(pointee)][0])


def _suits(pointee: str, array: Any) -> bool:
    name = str(array.dtype).removeprefix("torch.")
    if isinstance(array, np.ndarray | Pointer) and name == _BITS_IN_NUMPY.get(pointee):
        return True
    if name not in _TYPE_BY_NAME:  # Packed fp4, its scales and the like are bytes in the IR.
        return pointee == "i8" and "float" in name and getattr(array.dtype, "itemsize", 1) == 1
    return _TYPE_BY_NAME[name] == _stored_type(pointee)


class ElementChecker:
    """Refuses an array whose elements are not those that its argument points to."""

    def __init__(self, argument_types: Sequence[str]) -> None:
        self._pointees = {number: kind[1:] for number, kind in enumerate(argument_types) if kind.startswith("*")}
        # Naming a type of NumPy's takes microseconds, so what has passed is remembered.
        self._passed: set[tuple[str, Any]] = set()

    def __call__(self, values: Sequence[Any]) -> None:
        for number, array in enumerate(values):
            pointee = self._pointees.get(number)
            if pointee is None or not hasattr(array, "dtype") or (pointee, array.dtype) in self._passed:
                continue
            if not _suits(pointee, array):
                raise TypeError(f"argument {number} points to {pointee}, but was given {array.dtype}")
            self._passed.add((pointee, array.dtype))
