"""Tells strict mode of each array that is made with no values. See `lib/Checking/Unwritten.h`."""

import contextlib
import weakref
from collections.abc import Callable
from typing import Any

import numpy as np

from anytile import _native
from anytile.arrays import span_of

_TORCH_FUNCTIONS = ("empty", "empty_like", "empty_permuted", "empty_strided")
_TORCH_METHODS = ("new_empty", "new_empty_strided")


def _track(owner: Any, begin: int, end: int) -> None:
    if begin < end:
        _native.track_allocation(begin, end)
        weakref.finalize(owner, _native.forget_allocation, begin).atexit = False


def numpy_empty(stock: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
    array = stock(*args, **kwargs)
    if type(array) is np.ndarray and array.dtype.kind in "biuf":
        _track(array, *span_of(array))
    return array


def torch_mode() -> Any:
    import torch

    empties = {getattr(torch, name) for name in _TORCH_FUNCTIONS}
    empties |= {getattr(torch.Tensor, name) for name in _TORCH_METHODS}

    class TrackEmpties(torch.overrides.TorchFunctionMode):
        def __torch_function__(self, function: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
            result = function(*args, **(kwargs or {}))
            if torch.compiler.is_compiling() or function not in empties or "out" in (kwargs or {}):
                return result
            if type(result) is torch.Tensor and result.is_cpu:
                with contextlib.suppress(RuntimeError):  # Sparse and batched tensors have no memory of their own.
                    storage = result.untyped_storage()
                    _track(storage, storage.data_ptr(), storage.data_ptr() + storage.nbytes())
            return result

    return TrackEmpties()
