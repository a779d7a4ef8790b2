"""NumPy arrays and PyTorch tensors as kernel arguments."""

import contextlib
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import numpy as np


class Pointer:
    """An array as Triton sees a tensor: its type and its address. Other attributes are the array's own."""

    def __init__(self, array: Any, address: int) -> None:
        if not array.dtype.isnative or array.dtype.kind in "OSUMmc" or array.dtype.names:
            raise TypeError(f"a kernel cannot take an array of {array.dtype}")
        self.array = array
        self.dtype = array.dtype
        self.address = address

    def data_ptr(self) -> int:
        return self.address

    def __getattr__(self, name: str) -> Any:
        return getattr(self.array, name)


def address_of(array: Any) -> int:
    return int(array.__array_interface__["data"][0] if isinstance(array, np.ndarray) else array.data_ptr())


def span_of(array: Any) -> tuple[int, int]:
    """The first byte of an array or a tensor, and the one after its last."""
    if isinstance(array, np.ndarray | Pointer):
        size, strides = array.itemsize, array.strides
    elif hasattr(array, "stride"):
        size = array.element_size()
        strides = tuple(stride * size for stride in array.stride())
    else:
        return span_of(array.base)  # What `triton.reinterpret` returns.
    first = address_of(array)
    if 0 in array.shape:
        return first, first
    reaches = [(extent - 1) * stride for extent, stride in zip(array.shape, strides, strict=True)]
    return first + sum(min(reach, 0) for reach in reaches), first + sum(max(reach, 0) for reach in reaches) + size


def ranges_of(arrays: Iterable[Any]) -> list[list[int]]:
    """The spans of some arrays in order, with those that overlap joined."""
    ranges: list[list[int]] = []
    for begin, end in sorted(map(span_of, arrays)):
        if ranges and begin <= ranges[-1][1]:
            ranges[-1][1] = max(ranges[-1][1], end)
        else:
            ranges.append([begin, end])
    return ranges


def _convert(value: Any, wrap: Callable[[Any], Any]) -> Any:
    if isinstance(value, np.ndarray):
        return wrap(value)
    if isinstance(value, np.generic):
        return value.item()
    if isinstance(value, dict):
        return {key: _convert(item, wrap) for key, item in value.items()}
    if isinstance(value, tuple):
        return getattr(type(value), "_make", tuple)(_convert(item, wrap) for item in value)
    return value


def has_numpy(value: Any) -> bool:
    if isinstance(value, tuple | dict):
        return any(map(has_numpy, value.values() if isinstance(value, dict) else value))
    return isinstance(value, np.ndarray | np.generic)


def on_host(arguments: Any) -> Any:
    """The same arguments, with NumPy's values in a form that Triton takes."""
    return _convert(arguments, lambda array: Pointer(array, address_of(array)))


@contextlib.contextmanager
def on_gpu(arguments: Any) -> Iterator[Any]:
    """Copies the NumPy arrays among the arguments to the GPU, and back afterwards. Arrays that overlap still do."""
    import ctypes

    import torch

    arrays: list[Any] = []
    _convert(arguments, arrays.append)
    copies = []
    for begin, end in ranges_of(arrays):
        host = torch.from_numpy(np.ctypeslib.as_array((ctypes.c_uint8 * (end - begin)).from_address(begin)))
        copies.append((begin, host, host.cuda()))

    def wrap(array: Any) -> Pointer:
        begin, _, copy = next(entry for entry in reversed(copies) if entry[0] <= address_of(array))
        return Pointer(array, copy.data_ptr() + address_of(array) - begin)

    yield _convert(arguments, wrap)
    for _, host, copy in copies:
        if not torch.equal(result := copy.cpu(), host):  # A read-only array must not be written.
            host.copy_(result)
