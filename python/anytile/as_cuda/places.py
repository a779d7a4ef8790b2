"""Where a script thinks that each tensor is. The mark is on its storage, so that all views of it agree."""

from typing import Any

import torch

from anytile.as_cuda import gpu

GPU, HOST = torch.device("cuda", 0), torch.device("cpu")
_MARK = "_anytile_device"
_LOCATION_PRIORITY = 5
"""Ahead of PyTorch's own rules for `torch.save` and `torch.load`."""


def resolve(device: Any) -> Any:
    """`GPU`, `HOST` or a device of another type, from anything that PyTorch takes as a device."""
    device = torch.device("cuda", device) if isinstance(device, int) else torch.device(device)
    if device.type == "cuda":
        gpu.check_index(device.index)
        return GPU
    return HOST if device.type == "cpu" else device


def holder_of(tensor: Any) -> Any:
    while torch._C._functorch.is_functorch_wrapped_tensor(tensor):
        tensor = torch._C._functorch.get_unwrapped(tensor)
    try:
        return tensor.untyped_storage()
    except RuntimeError:  # A sparse tensor has none.
        return tensor


def mark(holder: Any, place: Any) -> None:
    setattr(holder, _MARK, place.type)


def is_marked_gpu(holder: Any) -> bool:
    """Autograd makes gradients where no mode sees it. So within a backward pass, no mark means the GPU."""
    found = getattr(holder, _MARK, None)
    return bool(found == "cuda" if found else torch._C._current_graph_task_id() != -1)


def is_on_gpu(tensor: Any) -> bool:
    holder = holder_of(tensor)
    return is_marked_gpu(holder) and holder.device.type == "cpu"


def _tag(storage: Any) -> str | None:
    return str(GPU) if getattr(storage, _MARK, None) == "cuda" else None


def _restore(storage: Any, location: str) -> Any:
    if not location.startswith("cuda"):
        return None
    mark(getattr(storage, "_untyped_storage", storage), resolve(location))
    return storage


def with_locations(registry: list[Any]) -> list[Any]:
    """Replaces the list that `torch.serialization.register_package` adds to, from which nothing can be removed."""
    return [(_LOCATION_PRIORITY, _tag, _restore), *registry]
