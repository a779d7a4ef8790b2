"""The hooks for `torch.compile`, which has its own workers, caches and launcher. `stock` is what each replaces."""

import contextvars
import copy
import sys
from collections.abc import Callable, Iterator
from types import ModuleType
from typing import Any

import triton
from triton.runtime.jit import JITFunction

from anytile.settings import build_key

Stock = Callable[..., Any]

_OPTION_PREFIX = "anytile_"
_stays_here = contextvars.ContextVar("stays_here", default=False)


def wrap_use_process_pool(stock: Stock) -> Any:
    return staticmethod(lambda: not _stays_here.get() and stock())


def without_workers(stock: Stock, *args: Any, **options: Any) -> Any:
    token = _stays_here.set(True)
    try:
        return stock(*args, **options)
    finally:
        _stays_here.reset(token)


def compile_here(stock: Stock, compiler: Any, name: str, source: str, *rest: Any, **options: Any) -> Any:
    """The workers have no hooks. They still compile those of Inductor's own kernels that have no dot."""
    if "user_autotune" in source or "tl.dot" in source:
        return without_workers(stock, compiler, name, source, *rest, **options)
    return stock(compiler, name, source, *rest, **options)


def wrap_static_launch(stock: Stock) -> Any:
    """That launcher takes the bare cubin, and so never a variant. It is quicker, so small kernels keep it."""

    def launcher_for(kernel: Any, *rest: Any, **options: Any) -> Any:
        return None if getattr(kernel.metadata, "anytile_multiplies", False) else stock(kernel, *rest, **options)

    return staticmethod(launcher_for)


def hash_graph(key_suffix: str, stock: Stock, details: Any, *rest: Any, **options: Any) -> None:
    stock(details, *rest, **options)
    details.anytile = build_key() + key_suffix


def hash_back_end(key_suffix: str, stock: Stock) -> str:
    """It stands in the source of every kernel, which keys Inductor's other caches."""
    return f"{stock()}{build_key()}{key_suffix}"


def call_kernel(stock: Stock, tracer: Any, variable: Any, args: Any, kwargs: dict[str, Any], *rest: Any) -> Any:
    """A launch's unknown options would be dropped, so ours join each of the kernel's configurations."""
    kernel = variable.kernel
    names = [name for name in kwargs if name.startswith(_OPTION_PREFIX)]
    if not names or not isinstance(kernel, JITFunction | triton.runtime.Autotuner):
        return stock(tracer, variable, args, kwargs, *rest)
    ours = {name: tracer.get_value(kwargs.pop(name)) for name in names}
    if isinstance(kernel, JITFunction):
        kernel = triton.autotune([triton.Config(ours)], key=[])(kernel)
    else:
        kernel = copy.copy(kernel)
        kernel.configs = copy.deepcopy(kernel.configs)
        for config in kernel.configs:
            config.kwargs.update(ours)
    return stock(tracer, type(variable)(kernel, None, variable.grid), args, kwargs, *rest)


def describe_compilation(stock: Stock, tuner: Any, config: Any) -> Any:
    """Inductor takes all of a configuration's keywords to be the kernel's arguments."""
    meta = stock(tuner, config)
    for name in _options_of(tuner, config):
        del meta["constants"][name]
    return meta


def choose_options(stock: Stock, tuner: Any, config: Any, *rest: Any) -> Any:
    return stock(tuner, config, *rest) | _options_of(tuner, config)


def _options_of(tuner: Any, config: Any) -> dict[str, Any]:
    return {
        name: value
        for name, value in config.kwargs.items()
        if name.startswith(_OPTION_PREFIX) and name not in tuner.fn.arg_names
    }


def _imports(kernel: Any, seen: set[Any]) -> Iterator[str]:
    seen.add(kernel.fn)
    for name in kernel.fn.__code__.co_names:
        value = kernel.fn.__globals__.get(name)
        if isinstance(value, JITFunction):
            if value.fn not in seen:
                yield from _imports(value, seen)
        elif value is sys.modules["anytile"]:
            yield f"import anytile.language; {name} = anytile\n"
        elif isinstance(value, ModuleType) and value.__name__ == "anytile.language":
            yield f"import anytile.language as {name}\n"
        elif value is not None and getattr(value, "__module__", None) == "anytile.language":
            yield f"from anytile.language import {value.__name__} as {name}\n"


def copy_source(stock: Callable[..., str], kernel: Any, *rest: Any, **options: Any) -> str:
    """Inductor brings along only what a kernel imports from Triton."""
    return stock(kernel, *rest, **options) + "".join(dict.fromkeys(_imports(kernel, set())))
