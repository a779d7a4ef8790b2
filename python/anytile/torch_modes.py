"""Keeps our `TorchFunctionMode`s on wherever a user's code runs.

PyTorch has a mode on in one thread, and takes it off while it handles a call. But `backward` and a custom op call the
user's code again, so those, and each new thread, put the modes back.
"""

import contextlib
import functools
from collections.abc import Callable
from typing import Any

_KERNEL_KEYS = ("", "CPU", "CUDA", "CompositeExplicitAutograd", "CompositeImplicitAutograd")
_modes: list[Any] = []


def _restack(change: Callable[[list[Any]], list[Any]]) -> None:
    from torch import _C

    stack = [_C._pop_torch_function_stack() for _ in range(_C._len_torch_function_stack())]
    for mode in change(stack[::-1]):
        _C._push_on_torch_function_stack(mode)


def _enter() -> list[Any]:
    """Returns the modes that were not on yet."""
    from torch.overrides import _get_current_function_mode_stack
    from torch.utils._device import DeviceContext

    def add(stack: list[Any]) -> list[Any]:
        """The user's own modes end before ours, and the default device's must be the lowest."""
        lowest = 1 if stack and isinstance(stack[0], DeviceContext) else 0
        return [*stack[:lowest], *absent, *stack[lowest:]]

    absent = [mode for mode in _modes if mode not in _get_current_function_mode_stack()]
    _restack(add)
    return absent


def _leave(modes: list[Any]) -> None:
    _restack(lambda stack: [mode for mode in stack if mode not in modes])


def install(modes: list[Any], undo: contextlib.ExitStack) -> None:
    """The last of `modes` sees a call first."""
    _modes[:] = modes
    undo.callback(_modes.clear)
    undo.callback(_leave, _enter())


def call(function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    """Calls a function with the modes on. As a hook, it replaces whatever starts a thread or a backward pass."""
    entered = _enter()
    try:
        return function(*args, **kwargs)
    finally:
        _leave(entered)


def register_kernel(stock: Callable[..., Any], library: Any, op_name: Any, fn: Any, *rest: Any, **options: Any) -> Any:
    """Replaces `torch.library.Library.impl`."""
    from torch.library import fallthrough_kernel

    key = (rest[0] if rest else options.get("dispatch_key")) or library.dispatch_key
    if key in _KERNEL_KEYS and library.ns not in ("aten", "prims") and callable(fn) and fn is not fallthrough_kernel:
        fn = functools.partial(call, fn)
    return stock(library, op_name, fn, *rest, **options)
