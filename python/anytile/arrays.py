"""NumPy arrays, PyTorch tensors and whatever else has DLPack, as kernel arguments."""

import contextlib
from collections.abc import Callable, Iterable, Iterator
from types import SimpleNamespace
from typing import Any

import numpy as np

from anytile import dlpack
from anytile.errors import KernelError

EVERYWHERE = (0, 2**64 - 1)
"""The span of a pointer whose extent is not known."""


class Pointer:
    """An array as Triton sees a tensor: its type and its address. Other attributes are the array's own."""

    def __init__(self, array: Any, address: int, dtype: Any = None) -> None:
        if not array.dtype.isnative or array.dtype.kind in "OSUMmc" or array.dtype.names:
            raise TypeError(f"a kernel cannot take an array of {array.dtype}")
        self.array = array
        self.dtype = array.dtype if dtype is None else dtype
        self.address = address
        self.flags = array.flags
        # `_native.pack` takes whatever has this as a tensor that may be written, and leaves the rest to Python.
        self.is_cpu = array.flags.writeable

    def data_ptr(self) -> int:
        return self.address

    def __getattr__(self, name: str) -> Any:
        return getattr(self.array, name)


_NUMPY_LIKE = (np.ndarray, Pointer)
_PLAIN_TYPES = frozenset({int, float, bool, str, type(None)})


def is_foreign(value: Any) -> bool:
    """Whether this is an array that Triton does not take. NumPy's is one."""
    return hasattr(value, "__dlpack__") and not hasattr(value, "data_ptr")


def is_read_only(value: Any) -> bool:
    return isinstance(value, _NUMPY_LIKE) and not value.flags.writeable


def underlying(array: Any) -> Any:
    """The tensor inside what `triton.reinterpret` returns, or else the array itself."""
    return array if isinstance(array, _NUMPY_LIKE) else getattr(array, "base", array)


def address_of(array: Any) -> int:
    return int(array.__array_interface__["data"][0] if isinstance(array, np.ndarray) else array.data_ptr())


def steps_of(array: Any) -> tuple[int, list[tuple[int, int]]]:
    """The bytes of an element, and the extent and the stride in bytes of each axis."""
    array = underlying(array)
    if isinstance(array, _NUMPY_LIKE):
        return array.itemsize, list(zip(array.shape, array.strides, strict=True))
    size = array.element_size()
    return size, [(extent, stride * size) for extent, stride in zip(array.shape, array.stride(), strict=True)]


def span_of(array: Any) -> tuple[int, int]:
    """The first byte of an array or a tensor, and the one after its last."""
    array = underlying(array)
    if not isinstance(array, _NUMPY_LIKE) and not hasattr(array, "stride"):
        return EVERYWHERE
    size, steps = steps_of(array)
    first = address_of(array)
    if 0 in array.shape:
        return first, first
    reaches = [(extent - 1) * stride for extent, stride in steps]
    begin = first + sum(min(reach, 0) for reach in reaches)
    end = first + sum(max(reach, 0) for reach in reaches) + size
    if hasattr(array, "untyped_storage"):  # A tensor keeps its shape when its storage is shrunk or freed.
        storage = array.untyped_storage()
        end = max(begin, min(end, storage.data_ptr() + storage.nbytes()))
    return begin, end


def ranges_of(arrays: Iterable[Any]) -> list[list[int]]:
    """The spans of some arrays in order, with those that overlap joined."""
    ranges: list[list[int]] = []
    for begin, end in sorted(map(span_of, arrays)):
        if ranges and begin <= ranges[-1][1]:
            ranges[-1][1] = max(ranges[-1][1], end)
        else:
            ranges.append([begin, end])
    return ranges


def bytes_between(begin: int, end: int) -> Any:
    """The host's memory, as an array of bytes."""
    interface = {"version": 3, "data": (begin, False), "typestr": "|u1", "shape": (end - begin,)}
    return np.asarray(SimpleNamespace(__array_interface__=interface))


def pointer_to(array: Any) -> Pointer:
    """Takes a foreign array in the host's memory."""
    if isinstance(array, np.ndarray):
        return Pointer(array, address_of(array))
    view, dtype = dlpack.view(array)
    return Pointer(view, address_of(view), dtype)


def adopt(array: Any) -> Any:
    """Takes a foreign array wherever it is: a `Pointer` in the host's memory, and PyTorch's tensor on a device."""
    if isinstance(array, np.ndarray) or dlpack.is_on_host(array):
        return pointer_to(array)
    import torch

    return torch.from_dlpack(array)


def _convert(value: Any, wrap: Callable[[Any], Any]) -> Any:
    if type(value) in _PLAIN_TYPES:
        return value
    if is_foreign(value):
        return wrap(value)
    if isinstance(value, np.generic):
        return value.item()
    if hasattr(value, "as_kernel_argument"):
        return _convert(value.as_kernel_argument(), wrap)
    if isinstance(value, dict):
        return {key: _convert(item, wrap) for key, item in value.items()}
    if isinstance(value, tuple):
        return getattr(type(value), "_make", tuple)(_convert(item, wrap) for item in value)
    return value


def has_numpy(value: Any) -> bool:
    """Whether some arguments hold a foreign array, one of NumPy's scalars, or a strided descriptor."""
    if isinstance(value, tuple | dict):
        return any(map(has_numpy, value.values() if isinstance(value, dict) else value))
    return is_foreign(value) or isinstance(value, np.generic) or hasattr(value, "as_kernel_argument")


def on_host(arguments: Any) -> Any:
    """The same arguments, with foreign arrays and NumPy's scalars in a form that Triton takes."""
    return _convert(arguments, pointer_to)


@contextlib.contextmanager
def on_gpu(arguments: Any) -> Iterator[Any]:
    """Like `on_host`, but arrays in the host's memory are copied to the GPU, and back afterwards.

    Arrays that overlap still do.
    """
    import torch

    pointers: list[Pointer] = []

    def wrap(array: Any) -> Any:
        adopted = adopt(array)
        if isinstance(adopted, Pointer):
            pointers.append(adopted)
        return adopted

    staged = _convert(arguments, wrap)
    writable = ranges_of(pointer.array for pointer in pointers if not is_read_only(pointer))
    copies = [(begin, end, torch.from_numpy(bytes_between(begin, end)).cuda()) for begin, end in ranges_of(pointers)]
    for pointer in pointers:
        begin, _, copy = next(entry for entry in reversed(copies) if entry[0] <= pointer.address)
        pointer.address += copy.data_ptr() - begin
        pointer.is_cpu = False

    yield staged

    is_intact = True
    for begin, end, copy in copies:
        host, result = bytes_between(begin, end), copy.cpu().numpy()
        if np.array_equal(host, result):
            continue
        for first, last in writable:
            if begin <= first and last <= end:
                host[first - begin : last - begin] = result[first - begin : last - begin]
        is_intact &= np.array_equal(host, result)
    if not is_intact:
        raise KernelError("error: the kernel wrote to an array that is read-only\nnote: the array is unchanged")
