"""PyTorch's ops on 16-bit floats that a GPU computes in float32 and rounds once.

The CPU's own kernels for these round on the way, or are far slower on a processor with no 16-bit arithmetic. Ours are
below autograd, autocast and dispatch modes, so those see the ops that they would see with CUDA.
"""

import functools
from typing import Any

import torch

_NAMES = """
    _log_softmax _log_softmax_backward_data addbmm addmm addmv baddbmm bmm convolution convolution_backward mm mv
"""
_NARROW = (torch.float16, torch.bfloat16)
_LAST_KEY = torch._C.DispatchKey.BackendSelect
"""The dispatcher passes it just before the device's kernel, and these ops have nothing there."""


def _widen(value: Any) -> Any:
    if isinstance(value, torch.Tensor):
        return value.float()
    return torch.float32 if isinstance(value, torch.dtype) else value


def _compute(plain: Any, op: Any, keys: Any, /, *args: Any, **kwargs: Any) -> Any:
    """`op` is `plain`, or a form of it that is in place, has `out`, or has the result's type as its last argument."""
    with torch._C.DisableTorchFunction(), torch._C._DisableAutocast():
        has_type = op._overloadname.startswith("dtype")
        # With a type for the result, what `addmm` adds may have that type too.
        types = {it.dtype for it in (args[-3:] if has_type else args) if isinstance(it, torch.Tensor)}
        is_narrow = len(types) == 1 and (has_type or types <= set(_NARROW))
        if not is_narrow or keys.remove(_LAST_KEY).highestPriorityTypeId() != torch._C.DispatchKey.CPU:
            return op.redispatch(keys.remove(_LAST_KEY), *args, **kwargs)
        dtype = args[-1] if has_type else types.pop()
        out = args[0] if op._opname.endswith("_") else kwargs.pop("out", None)
        if out is not None and out.dtype != dtype:
            raise RuntimeError(f"Expected out tensor to have dtype {dtype}, but got {out.dtype} instead")
        result = plain(*map(_widen, args[:-1] if has_type else args), **kwargs)
        if isinstance(result, tuple):
            return tuple(None if part is None else part.to(dtype) for part in result)
        return result.to(dtype) if out is None else out.resize_(result.shape).copy_(result)


library = None
"""It holds the kernels. PyTorch takes them off when it is dropped."""


def register(old: None) -> Any:
    kernels = torch.library.Library("aten", "IMPL")
    for name in _NAMES.split():
        forms = getattr(torch.ops.aten, name)
        ops = [getattr(forms, form, None) for form in ("default", "dtype", "dtype_out")]
        if name.endswith(("mm", "mv")):
            ops += [forms.out, getattr(getattr(torch.ops.aten, f"{name}_", None), "default", None)]
        for op in filter(None, ops):
            kernels.impl(op, functools.partial(_compute, forms.default, op), _LAST_KEY.name, with_keyset=True)
    return kernels
