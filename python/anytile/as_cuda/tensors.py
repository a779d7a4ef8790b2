"""The mode that runs each PyTorch call on the CPU, and says that its result is where CUDA would have put it."""

from collections.abc import Callable, Iterable
from typing import Any

import torch
from torch import Tensor, empty_like
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.utils import _device as default_device

from anytile.as_cuda import autocast, gpu, places
from anytile.as_cuda.places import GPU, HOST


def _tensors_in(values: Iterable[Any]) -> list[Any]:
    found = []
    for value in values:
        if isinstance(value, Tensor):
            found.append(value)
        elif isinstance(value, tuple | list) and value and not isinstance(value[0], int | float):
            found += _tensors_in(value)
    return found


def _place_results(result: Any, inputs: Iterable[Any], place: Any = None) -> Any:
    """With no `place`, that is the GPU if an input is there. A view of an input stays where the input is."""
    if outputs := _tensors_in([result]):
        holders = [places.holder_of(tensor) for tensor in _tensors_in(inputs)]
        place = place or (GPU if any(map(places.is_marked_gpu, holders)) else HOST)
        for holder in map(places.holder_of, outputs):
            if not any(holder is it for it in holders):
                places.mark(holder, place)
    return result


def _place_of(tensor: Any) -> Any:
    return GPU if places.is_on_gpu(tensor) else places.resolve(tensor.device)


def _move(tensor: Any, place: Any, *args: Any, **kwargs: Any) -> Any:
    """As between real devices, a tensor that moves is copied."""
    result = tensor.to(HOST if place is GPU else place, *args, **kwargs)
    if result is tensor and place is not _place_of(tensor):
        # Strict mode follows this copy, so it still knows which elements were never written.
        result = empty_like(tensor).copy_(tensor) if tensor.layout == torch.strided else tensor.clone()
    return _place_results(result, [tensor], place)


def _to(function: Any, tensor: Any, *args: Any, **kwargs: Any) -> Any:
    first = args[0] if args else kwargs.pop("other", None)
    if isinstance(first, Tensor):
        return _move(tensor, _place_of(first), first.dtype, *args[1:], **kwargs)
    if args and not isinstance(first, torch.dtype):
        device, args = first, args[1:]
    else:
        device = kwargs.pop("device", None)
    return _move(tensor, _place_of(tensor) if device is None else places.resolve(device), *args, **kwargs)


def _cuda(function: Any, tensor: Any, device: Any = None, non_blocking: bool = False, **kwargs: Any) -> Any:
    if device is not None and places.resolve(device) is not GPU:
        raise RuntimeError(f"Invalid device, must be cuda device: {device}")
    return _move(tensor, GPU, **kwargs)


def _type(function: Any, tensor: Any, dtype: Any = None, *args: Any, **kwargs: Any) -> Any:
    """For the legacy types, such as `torch.cuda.HalfTensor`, and their names."""
    if dtype is None:
        name = function(tensor)
        return name.replace("torch.", "torch.cuda.") if places.is_on_gpu(tensor) else name
    if isinstance(dtype, torch.dtype):
        return _move(tensor, _place_of(tensor), dtype)
    name = dtype if isinstance(dtype, str) else f"{dtype.__module__}.{dtype.__name__}"
    converted = function(tensor.new_empty(0), name.replace("torch.cuda.", "torch."))
    return _move(tensor, GPU if name.startswith("torch.cuda.") else HOST, converted.dtype)


def _as_tensor(function: Any, *args: Any, **kwargs: Any) -> Any:
    """These share the memory of what they are given, if it is on the right device."""
    device = kwargs.pop("device", None)
    if len(args) > 2:
        device, args = args[-1], args[:2]
    device = default_device.CURRENT_DEVICE if device is None else device
    if device is None:
        return _place_results(function(*args, **kwargs), [args, *kwargs.values()])
    result = _place_results(function(*args, device=HOST, **kwargs), [args, *kwargs.values()])
    if result.is_leaf and result.requires_grad and not _tensors_in(args):
        return _move(result.detach(), places.resolve(device)).requires_grad_()
    return _move(result, places.resolve(device))


def _answer(on_gpu: Any) -> Callable[..., Any]:
    return lambda function, tensor: on_gpu if places.is_on_gpu(tensor) else function(tensor)


def _pin(function: Any, tensor: Any, device: Any = None) -> Any:
    if not _is_pinned(function, tensor):
        tensor = _place_results(tensor.clone(), [], HOST)
        places.holder_of(tensor).anytile_is_pinned = True
    return tensor


def _is_pinned(function: Any, tensor: Any, device: Any = None) -> bool:
    return hasattr(places.holder_of(tensor), "anytile_is_pinned")


def _attention(function: Any, *args: Any, **kwargs: Any) -> Any:
    """The script may have asked for a back end that only CUDA has."""
    with sdpa_kernel([SDPBackend.FLASH_ATTENTION, SDPBackend.MATH]):
        return _place_results(function(*args, **kwargs), [*args, *kwargs.values()])


def _count_in_bins(function: Any, input: Any, *args: Any, **kwargs: Any) -> Any:
    """Only CUDA's `histc` takes integers."""
    if input.is_floating_point() or "out" in kwargs or not places.is_on_gpu(input):
        return _place_results(function(input, *args, **kwargs), [input, *kwargs.values()])
    return _place_results(function(input.double(), *args, **kwargs).to(input.dtype), [input])


def _unchanged(function: Any, *args: Any, **kwargs: Any) -> Any:
    return function(*args, **kwargs)


_SPECIAL: dict[Any, Callable[..., Any]] = {
    Tensor.device.__get__: _answer(GPU),
    Tensor.is_cuda.__get__: _answer(True),
    Tensor.is_cpu.__get__: _answer(False),
    Tensor.get_device: _answer(0),
    Tensor.to: _to,
    Tensor.type_as: _to,
    Tensor.type: _type,
    Tensor.cuda: _cuda,
    Tensor.cpu: lambda function, tensor, **kwargs: _move(tensor, HOST, **kwargs),
    Tensor.pin_memory: _pin,
    Tensor.is_pinned: _is_pinned,
    torch.as_tensor: _as_tensor,
    torch.asarray: _as_tensor,
    torch.nn.functional.scaled_dot_product_attention: _attention,
    torch.histc: _count_in_bins,
    Tensor.histc: _count_in_bins,
    torch.device: _unchanged,
    torch._C._nn._parse_to: _unchanged,
}


class AsCuda(torch.overrides.TorchFunctionMode):
    def __torch_function__(self, function: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = dict(kwargs or {})
        if special := _SPECIAL.get(function):
            return special(function, *args, **kwargs)
        device = kwargs.get("device")
        if device is None and default_device.CURRENT_DEVICE and function in default_device._device_constructors():
            device = default_device.CURRENT_DEVICE
        place = None if device is None else places.resolve(device)
        if place is GPU:
            kwargs["device"] = HOST
        is_pinned = kwargs.pop("pin_memory", False)
        if function in autocast.IN_FLOAT32 and torch.is_autocast_enabled("cuda"):
            args, kwargs = autocast.widen(args, kwargs)
        try:
            result = function(*args, **kwargs)
        except NotImplementedError as error:
            if "with arguments from the 'CPU' backend" in str(error) and "CUDA" in str(error):
                gpu.refuse(f"the op {getattr(function, '__name__', function)}, which is compiled for CUDA alone,")
            raise
        if is_pinned:
            places.holder_of(result).anytile_is_pinned = True
        return _place_results(result, [*args, *kwargs.values()], place)


def without_modes(stock: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
    """Replaces a function that must see where the tensors really are."""
    with torch._C.DisableTorchFunction():
        return stock(*args, **kwargs)
