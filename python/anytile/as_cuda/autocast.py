"""CUDA's autocast, as the CPU's. The two narrow the same ops, but CUDA's also runs some in float32."""

from collections.abc import Callable
from typing import Any

import torch
from torch.nn import functional

from anytile.as_cuda import places

_NAMES = """
    __pow__ __rpow__ __rtruediv__ acos asin binary_cross_entropy_with_logits cdist cosh cosine_embedding_loss
    cosine_similarity cross_entropy cumprod cumsum dist erfinv exp expm1 group_norm hinge_embedding_loss huber_loss
    kl_div l1_loss layer_norm log log10 log1p log2 log_softmax logsumexp margin_ranking_loss mse_loss
    multi_margin_loss multilabel_margin_loss nll_loss norm normalize pdist poisson_nll_loss pow prod reciprocal renorm
    rsqrt sinh smooth_l1_loss soft_margin_loss softmax softmin softplus sum tan triplet_margin_loss
"""
IN_FLOAT32 = frozenset(
    getattr(owner, name)
    for owner in (torch, torch.Tensor, functional)
    for name in _NAMES.split()
    if hasattr(owner, name)
)


def widen(args: Any, kwargs: dict[str, Any]) -> tuple[Any, dict[str, Any]]:
    def widened(value: Any) -> Any:
        is_narrow = isinstance(value, torch.Tensor) and value.dtype in (torch.float16, torch.bfloat16)
        if not is_narrow or not places.is_on_gpu(value):
            return value
        value = value.float()
        places.mark(places.holder_of(value), places.GPU)
        return value

    if "out" in kwargs:
        return args, kwargs
    return tuple(map(widened, args)), {name: widened(value) for name, value in kwargs.items()}


def _set_cpu_state(is_enabled: bool, dtype: Any) -> None:
    torch.set_autocast_enabled("cpu", is_enabled)
    torch.set_autocast_dtype("cpu", dtype)


# Hooks on `torch.autocast`.


def enter(stock: Callable[..., Any], region: Any) -> Any:
    result = stock(region)
    if region.device == "cuda":
        before = torch.is_autocast_enabled("cpu"), torch.get_autocast_dtype("cpu")
        vars(region).setdefault("anytile_outer_states", []).append(before)
        _set_cpu_state(torch.is_autocast_enabled("cuda"), torch.get_autocast_dtype("cuda"))
    return result


def leave(stock: Callable[..., Any], region: Any, *exception: Any) -> Any:
    if states := vars(region).get("anytile_outer_states"):
        _set_cpu_state(*states.pop())
    return stock(region, *exception)
