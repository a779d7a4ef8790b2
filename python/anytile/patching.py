"""Replacing attributes of other people's modules and classes, and putting them back. `patches` has the list."""

import contextlib
import dataclasses
import enum
import functools
import importlib.abc
import importlib.machinery
import sys
import warnings
from collections.abc import Callable, Sequence
from types import ModuleType
from typing import Any


class Lifetime(enum.Enum):
    ENABLED = "from `enable` to `disable`"
    PROCESS = "from when it is first needed; it outlasts `disable`"
    CALL = "during one call"


@dataclasses.dataclass(frozen=True)
class Patch:
    owner: Any
    """An object, or "module:name" for one that is patched only once its module is imported."""
    attribute: str
    replacement: Callable[..., Any]
    """Makes the new value from the old. For a patch that `enable` does not apply, the function that does."""
    reason: str
    lifetime: Lifetime = Lifetime.ENABLED
    may_be_absent: bool = False


def hook(function: Callable[..., Any], *settings: Any) -> Callable[[Any], Any]:
    """A replacement that calls `function(*settings, stock, ...)`, where `stock` is the function that it replaces."""

    def wrap(stock: Callable[..., Any]) -> Callable[..., Any]:
        @functools.wraps(stock)
        def replacement(*args: Any, **kwargs: Any) -> Any:
            return function(*settings, stock, *args, **kwargs)

        return replacement

    return wrap


def wrapper(wrap: Callable[..., Any], *settings: Any) -> Callable[[Any], Any]:
    """The replacement `wrap(stock, *settings)`. It costs a call less than a hook, which counts in a launch."""
    return lambda stock: functools.update_wrapper(wrap(stock, *settings), stock)


def value(new: Any) -> Callable[[Any], Any]:
    """A replacement that does not depend on the old value."""
    return lambda stock: new


def default(new: Any) -> Callable[[Any], Any]:
    """A value for an attribute that is absent. One that is there stays."""
    return lambda stock: new if stock is None else stock


def missing(patches: Sequence[Patch]) -> list[str]:
    """The attributes that should be there to be replaced, and are not."""
    return [
        f"{getattr(patch.owner, '__name__', type(patch.owner).__name__)}.{patch.attribute}"
        for patch in patches
        if not (isinstance(patch.owner, str) or patch.may_be_absent or hasattr(patch.owner, patch.attribute))
    ]


def apply(patches: Sequence[Patch]) -> contextlib.ExitStack:
    """Applies all of the patches or, if one fails, none. Closing the result takes them off."""
    undo = contextlib.ExitStack()
    waiting: dict[str, list[Patch]] = {}
    try:
        for patch in patches:
            if patch.lifetime is not Lifetime.ENABLED:
                continue
            if isinstance(patch.owner, str):
                waiting.setdefault(patch.owner.partition(":")[0], []).append(patch)
            else:
                _replace(patch.owner, patch, undo)
        for module, its_patches in waiting.items():
            _when_imported(module, functools.partial(_patch_module, its_patches, undo), undo)
    except BaseException:
        undo.close()
        raise
    return undo


def _replace(owner: Any, patch: Patch, undo: contextlib.ExitStack) -> None:
    name, before = patch.attribute, dict(vars(owner))
    setattr(owner, name, patch.replacement(getattr(owner, name, None)))
    if name in before:
        undo.callback(setattr, owner, name, before[name])
    else:
        undo.callback(delattr, owner, name)


def _patch_module(patches: Sequence[Patch], undo: contextlib.ExitStack, module: ModuleType) -> None:
    """This runs inside someone else's `import`, which must not fail on our account."""
    for patch in patches:
        name = patch.owner.partition(":")[2]
        owner = getattr(module, name, None) if name else module
        if hasattr(owner, patch.attribute):
            _replace(owner, patch, undo)
        else:
            warnings.warn(f"anytile cannot attach to {patch.owner}, which has no {patch.attribute}", stacklevel=1)


class _ImportWatcher(importlib.abc.MetaPathFinder):
    def __init__(self, name: str, action: Callable[[ModuleType], None]) -> None:
        self._name, self._action = name, action

    def find_spec(self, name: str, path: Any, target: Any = None) -> Any:
        spec: Any = importlib.machinery.PathFinder.find_spec(name, path) if name == self._name else None
        if spec:
            execute = spec.loader.exec_module

            def execute_and_act(module: ModuleType) -> None:
                execute(module)
                self._action(module)

            spec.loader.exec_module = execute_and_act  # This loader serves only this one import.
        return spec


def _when_imported(name: str, action: Callable[[ModuleType], None], undo: contextlib.ExitStack) -> None:
    if module := sys.modules.get(name):
        action(module)
    else:
        watcher = _ImportWatcher(name, action)
        sys.meta_path.insert(0, watcher)
        undo.callback(sys.meta_path.remove, watcher)
