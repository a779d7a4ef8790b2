"""Hooks on Triton's autotuner.

Its `reset_to_zero` and `restore_value` take any array that a launch takes, and on the CPU it times only the
configurations that differ there.
"""

from collections.abc import Callable
from typing import Any

from anytile import arrays, opencl
from anytile.cpu.compiler import option_names

_CPU_OPTIONS = ("enable_fp_fusion", "debug", "ir_override", "anytile_checked", "anytile_policy", "anytile_trim")
"""The options that change what runs there."""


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


def _sources(tuner: Any) -> str:
    """Of the kernel, and of its heuristics, which are given the options too."""
    function, found = tuner.fn, ""
    while hasattr(function, "fn"):
        found += getattr(function, "src", "")
        for rule in getattr(function, "values", {}).values():
            found += str(getattr(getattr(rule, "__code__", None), "co_consts", ""))
        function = function.fn
    return found


def prune(device: str, stock: Callable[..., Any], tuner: Any, kwargs: dict[str, Any]) -> Any:
    """Replaces `Autotuner.prune_configs`, and keeps the first of each set that differs only on a GPU."""
    configs = stock(tuner, kwargs)
    tuner.anytile_has_choice = True
    if device in ("cuda", "hip", "xe") or opencl.is_named(device):
        return configs
    # A kernel may take an option as a parameter, or ask for it.
    source = _sources(tuner).replace("num_threads", "num_warps")
    ignored = {
        name
        for name in option_names().difference(_CPU_OPTIONS, tuner.arg_names)
        if f"{name}()" not in source and repr(name) not in source
    }
    distinct: list[Any] = []
    kept = []
    for config in configs:
        key = {name: value for name, value in config.all_kwargs().items() if name not in ignored}, config.pre_hook
        if key not in distinct:
            distinct.append(key)
            kept.append(config)
    tuner.anytile_has_choice = len(kept) > 1
    return kept


def bench(stock: Callable[..., Any], tuner: Any, *args: Any, **kwargs: Any) -> Any:
    """Replaces `Autotuner._bench`, which runs only while tuning. A user's own hooks get the arrays as they are."""
    names = [*tuner.reset_to_zero, *tuner.restore_value]
    if names and arrays.has_numpy((args, kwargs)):
        if not tuner.user_defined_pre_hook and not isinstance(tuner.pre_hook, _TakingAnyArray):
            tuner.pre_hook = _TakingAnyArray(tuner.pre_hook, names)
        if not tuner.user_defined_post_hook and not isinstance(tuner.post_hook, _TakingAnyArray):
            tuner.post_hook = _TakingAnyArray(tuner.post_hook, names)
    if not getattr(tuner, "anytile_has_choice", True):
        return [0.0, 0.0, 0.0]
    return stock(tuner, *args, **kwargs)
