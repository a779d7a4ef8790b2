"""The legacy types of tensor, such as `torch.cuda.HalfTensor`."""

from collections.abc import Callable
from typing import Any

import torch

from anytile.as_cuda import places

_KINDS = ("BFloat16", "Bool", "Byte", "Char", "Double", "Float", "Half", "Int", "Long", "Short")


class _TensorType(type):
    on_host: Any

    def __call__(cls, *args: Any, **kwargs: Any) -> Any:
        kwargs.pop("device", None)
        return cls.on_host(*args, **kwargs).cuda()

    def __instancecheck__(cls, instance: Any) -> bool:
        return isinstance(instance, cls.on_host) and places.is_on_gpu(instance)


def _type_like(on_host: Any) -> _TensorType:
    members = {"__module__": "torch.cuda", "on_host": on_host, "dtype": on_host.dtype, "is_cuda": True}
    return _TensorType(on_host.__name__, (), members)


TYPES = {f"{kind}Tensor": _type_like(getattr(torch, f"{kind}Tensor")) for kind in _KINDS}


def set_default_type(stock: Callable[..., Any], wanted: Any) -> None:
    """Replaces `torch.set_default_tensor_type`, which also chooses the default device."""
    if isinstance(wanted, str):
        wanted = TYPES.get(wanted.removeprefix("torch.cuda."), wanted)
    is_on_gpu = isinstance(wanted, _TensorType)
    stock(wanted.on_host if is_on_gpu else wanted)
    torch.set_default_device("cuda" if is_on_gpu else None)
