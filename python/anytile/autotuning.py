"""Lets the autotuner's `reset_to_zero` and `restore_value` take any array that a launch takes."""

from collections.abc import Callable
from typing import Any

from anytile import arrays


class _HostArray:
    """Gives a NumPy array the three methods of a tensor that the autotuner calls."""

    def __init__(self, array: Any) -> None:
        self._array = array

    def zero_(self) -> None:
        self._array[...] = 0

    def clone(self) -> Any:
        return self._array.copy()

    def copy_(self, saved: Any) -> None:
        if self._array.flags.writeable:  # If it is not, it has not changed.
            self._array[...] = saved


def _as_tensor(value: Any) -> Any:
    if not arrays.is_foreign(value):
        return value
    adopted = arrays.adopt(value)
    return _HostArray(adopted.array) if isinstance(adopted, arrays.Pointer) else adopted


class _TakingAnyArray:
    """Wraps one of the hooks that Triton makes for those two options."""

    def __init__(self, hook: Callable[..., Any], names: list[str]) -> None:
        self._hook = hook
        self._names = names

    def __call__(self, arguments: dict[str, Any], *rest: Any, **options: Any) -> Any:
        tensors = {name: _as_tensor(arguments[name]) for name in self._names if name in arguments}
        return self._hook(arguments | tensors, *rest, **options)


def bench(stock: Callable[..., Any], tuner: Any, *args: Any, **kwargs: Any) -> Any:
    """Replaces `Autotuner._bench`, which runs only while tuning. A user's own hooks get the arrays as they are."""
    names = [*tuner.reset_to_zero, *tuner.restore_value]
    if names and arrays.has_numpy((args, kwargs)):
        if not tuner.user_defined_pre_hook and not isinstance(tuner.pre_hook, _TakingAnyArray):
            tuner.pre_hook = _TakingAnyArray(tuner.pre_hook, names)
        if not tuner.user_defined_post_hook and not isinstance(tuner.post_hook, _TakingAnyArray):
            tuner.post_hook = _TakingAnyArray(tuner.post_hook, names)
    return stock(tuner, *args, **kwargs)
