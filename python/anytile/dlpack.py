"""Reads an array of any library through DLPack.

`numpy.from_dlpack` refuses bf16 and fp8, and takes every array of an older producer to be read-only, so this reads the
capsule itself.
"""

import ctypes
from typing import Any

import numpy as np

_HOST_DEVICES = (1, 3, 11)  # kDLCPU, and the pinned memory of CUDA and of ROCm.
_READ_ONLY = 1
_FAMILIES = {0: "int", 1: "uint", 2: "float", 4: "bfloat", 5: "complex"}
_ONE_BYTE_TYPES = {6: "bool", 10: "float8_e4m3fn", 11: "float8_e4m3fnuz", 12: "float8_e5m2", 13: "float8_e5m2fnuz"}


class _Tensor(ctypes.Structure):
    """`DLTensor`, which is also how an unversioned capsule starts."""

    _fields_ = (
        ("data", ctypes.c_void_p),
        ("device_type", ctypes.c_int32),
        ("device_id", ctypes.c_int32),
        ("rank", ctypes.c_int32),
        ("code", ctypes.c_uint8),
        ("bits", ctypes.c_uint8),
        ("lanes", ctypes.c_uint16),
        ("shape", ctypes.POINTER(ctypes.c_int64)),
        ("strides", ctypes.POINTER(ctypes.c_int64)),
        ("byte_offset", ctypes.c_uint64),
    )


class _VersionedTensor(ctypes.Structure):
    """`DLManagedTensorVersioned`."""

    _fields_ = (
        ("major", ctypes.c_uint32),
        ("minor", ctypes.c_uint32),
        ("context", ctypes.c_void_p),
        ("deleter", ctypes.c_void_p),
        ("flags", ctypes.c_uint64),
        ("tensor", _Tensor),
    )


_capsule_name = ctypes.PYFUNCTYPE(ctypes.c_char_p, ctypes.py_object)(("PyCapsule_GetName", ctypes.pythonapi))
_capsule_pointer = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


class _Exported:
    """Shows NumPy a producer's memory, which stays valid for as long as the capsule lives."""

    def __init__(self, capsule: object, interface: dict[str, Any]) -> None:
        self.capsule = capsule
        self.__array_interface__ = interface


def is_on_host(array: Any) -> bool:
    return array.__dlpack_device__()[0] in _HOST_DEVICES


def _export(array: Any) -> tuple[object, _Tensor, bool]:
    """The capsule, what it describes, and whether that is read-only."""
    try:
        capsule = array.__dlpack__(max_version=(1, 0))
    except TypeError:  # This is how the protocol tells of a producer from before version 1.0.
        capsule = array.__dlpack__()
    name = _capsule_name(capsule)
    address = _capsule_pointer(capsule, name)
    if name == b"dltensor":
        return capsule, _Tensor.from_address(address), False
    if name != b"dltensor_versioned" or (managed := _VersionedTensor.from_address(address)).major != 1:
        raise TypeError(f"this {type(array).__name__} does not export version 0 or 1 of DLPack")
    return capsule, managed.tensor, bool(managed.flags & _READ_ONLY)


def _type_name(tensor: _Tensor) -> str:
    if tensor.lanes == 1 and tensor.code in _ONE_BYTE_TYPES and tensor.bits == 8:
        return _ONE_BYTE_TYPES[tensor.code]
    if tensor.lanes == 1 and tensor.code in _FAMILIES and tensor.bits in (8, 16, 32, 64):
        return f"{_FAMILIES[tensor.code]}{tensor.bits}"
    raise TypeError(f"a kernel cannot take DLPack's type {tensor.code} of {tensor.lanes} x {tensor.bits} bits")


def view(array: Any) -> tuple[Any, Any]:
    """A NumPy array on the same memory, and the type of its elements.

    Where NumPy lacks that type, the array holds the bits as unsigned integers, and the type is a name.
    """
    if not is_on_host(array):
        raise TypeError(f"this {type(array).__name__} is not in the CPU's memory, where the kernel runs")
    capsule, tensor, is_read_only = _export(array)
    name, size = _type_name(tensor), tensor.bits // 8
    is_in_numpy = not name.startswith(("bfloat", "float8"))
    dtype = np.dtype(name if is_in_numpy else f"u{size}")
    interface: dict[str, Any] = {
        "version": 3,
        "data": ((tensor.data or 0) + tensor.byte_offset, is_read_only),
        "typestr": dtype.str,
        "shape": tuple(tensor.shape[: tensor.rank]),
        "strides": tuple(stride * size for stride in tensor.strides[: tensor.rank]) if tensor.strides else None,
    }
    # An empty array may have a null address, which NumPy refuses.
    found = np.asarray(_Exported(capsule, interface)) if tensor.data else np.empty(interface["shape"], dtype)
    return found, dtype if is_in_numpy else name
