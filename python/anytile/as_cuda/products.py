"""PyTorch's products of 16-bit floats, computed in float32 and rounded once.

That is what a GPU does. Most processors have no 16-bit arithmetic, and there PyTorch's own code is far slower.
"""

from typing import Any

import torch
from torch.nn import functional
from torch.utils import _pytree

from anytile.as_cuda import places

_NAMES = """
    __matmul__ __rmatmul__ addbmm addmm baddbmm bmm conv1d conv2d conv3d conv_transpose1d conv_transpose2d
    conv_transpose3d einsum linear matmul mm mv tensordot
"""
FUNCTIONS = frozenset(
    getattr(owner, name)
    for owner in (torch, torch.Tensor, functional)
    for name in _NAMES.split()
    if hasattr(owner, name)
)
_NARROW = (torch.float16, torch.bfloat16)


def compute(function: Any, /, *args: Any, **kwargs: Any) -> Any:
    operands = _pytree.tree_leaves((args, {name: value for name, value in kwargs.items() if name != "out"}))
    tensors = [it for it in operands if isinstance(it, torch.Tensor)]
    dtypes = {tensor.dtype for tensor in tensors}
    if kwargs.get("out_dtype") and len(dtypes) > 1:  # What `addmm` adds may have the result's type.
        dtypes -= {kwargs["out_dtype"]}
    elif torch.is_autocast_enabled("cuda") and kwargs.get("out") is None and dtypes <= {torch.float32, *_NARROW}:
        dtypes = {torch.get_autocast_dtype("cuda")}
    is_narrow = len(dtypes) == 1 and dtypes <= set(_NARROW)
    if not is_narrow or not any(map(places.is_on_gpu, tensors)):
        return function(*args, **kwargs)
    (narrow,) = dtypes
    out, result_type = kwargs.pop("out", None), kwargs.pop("out_dtype", None) or narrow

    def widen(tensor: Any) -> Any:
        return (tensor if tensor.dtype == result_type else tensor.to(narrow)).float()

    args, kwargs = _pytree.tree_map_only(torch.Tensor, widen, (args, kwargs))
    with torch.autocast("cpu", enabled=False):
        result = function(*args, **kwargs)
    return result.to(result_type) if out is None else out.resize_(result.shape).copy_(result)
