"""`torch.compile` copies a user's kernel into a module of its own, and compiles that in another process."""

import contextlib
import importlib.abc
import importlib.machinery
import sys
from collections.abc import Callable, Iterator
from types import ModuleType
from typing import Any

from triton.runtime.jit import JITFunction


def compile_here(stock: Callable[..., Any], compiler: Any, name: str, source: str, *rest: Any, **options: Any) -> Any:
    """The other process has no hooks. It still compiles Inductor's own kernels."""
    if "user_autotune" not in source:
        return stock(compiler, name, source, *rest, **options)
    compiler.use_process_pool = lambda: False
    try:
        return stock(compiler, name, source, *rest, **options)
    finally:
        del compiler.use_process_pool


def _imports(kernel: Any, seen: set[Any]) -> Iterator[str]:
    seen.add(kernel.fn)
    for name in kernel.fn.__code__.co_names:
        value = kernel.fn.__globals__.get(name)
        if isinstance(value, JITFunction):
            yield from _imports(value, seen) if value.fn not in seen else ()
        elif value is sys.modules["anytile"]:
            yield f"import anytile.language; {name} = anytile\n"
        elif isinstance(value, ModuleType) and value.__name__ == "anytile.language":
            yield f"import anytile.language as {name}\n"
        elif value is not None and getattr(value, "__module__", None) == "anytile.language":
            yield f"from anytile.language import {value.__name__} as {name}\n"


def copy_source(stock: Callable[..., str], kernel: Any, *rest: Any, **options: Any) -> str:
    """Inductor brings along only what a kernel imports from Triton."""
    return stock(kernel, *rest, **options) + "".join(dict.fromkeys(_imports(kernel, set())))


class _Watcher(importlib.abc.MetaPathFinder):
    def __init__(self, name: str, action: Callable[[Any], None]) -> None:
        self._name, self._action = name, action

    def find_spec(self, name: str, path: Any, target: Any = None) -> Any:
        spec: Any = importlib.machinery.PathFinder.find_spec(name, path) if name == self._name else None
        if spec:
            execute = spec.loader.exec_module

            def execute_and_act(module: ModuleType) -> None:
                execute(module)
                self._action(module)

            spec.loader.exec_module = execute_and_act
        return spec


def when_imported(undo: contextlib.ExitStack, name: str, action: Callable[[Any], None]) -> None:
    """Importing Inductor takes seconds, so that is left to whoever uses it."""
    if module := sys.modules.get(name):
        action(module)
    else:
        sys.meta_path.insert(0, watcher := _Watcher(name, action))
        undo.callback(sys.meta_path.remove, watcher)
