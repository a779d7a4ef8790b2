"""Gives an interpreted kernel's variables the values that a compiled one's have. A rewritten kernel calls these."""

import functools
from collections.abc import Callable, Iterator
from typing import Any

from triton.language import core
from triton.runtime import interpreter

from anytile.frontend.values import is_number, is_scalar, map_leaves


def _copy(change: Callable[[Any], Any], value: Any) -> Any:
    """Keeps Python's own lists and tuples, which a debugger can show."""
    if isinstance(value, core.tuple):
        return map_leaves(change, value)
    if type(value) in (list, tuple) or hasattr(value, "_make"):
        return getattr(value, "_make", type(value))(_copy(change, item) for item in value)
    return change(value)


def passed(value: Any) -> Any:
    """A list is a value, so a function gets its own."""
    return _copy(lambda leaf: leaf, value)


def assigned(value: Any) -> Any:
    """So does a name, and numbers become scalars."""
    return _copy(lambda leaf: interpreter.interpreter_semantic.to_tensor(leaf) if is_number(leaf) else leaf, value)


def carried(value: Any) -> Any:
    """What a loop changes is not a constant. Nothing is known of a scalar that has a new handle."""
    return _copy(lambda leaf: core.tensor(leaf.handle.clone(), leaf.type) if is_scalar(leaf) else leaf, value)


class Counters:
    """A run-time loop's range, which gives scalars of the type that its bounds have."""

    def __init__(self, make_range: Callable[..., range], /, *bounds: Any, **options: Any) -> None:
        self._range = make_range(*bounds, **options)
        semantic = interpreter.interpreter_semantic
        given = [*bounds[:3], *(options[name] for name in ("arg1", "arg2", "step") if name in options)]
        types = [semantic.to_tensor(bound).dtype for bound in given if bound is not None]
        self._type = functools.reduce(semantic.integer_promote_impl, types, core.int32)

    def _scalar(self, number: int) -> Any:
        return carried(interpreter.interpreter_semantic.scalar_constant(number, self._type))

    def start(self) -> Any:
        return self._scalar(self._range.start)

    def __iter__(self) -> Iterator[Any]:
        return map(self._scalar, self._range)
