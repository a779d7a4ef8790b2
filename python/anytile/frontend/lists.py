"""Telling a list from a tuple. Triton has one class for both, but `x[[4, 1]]` is not `x[4, 1]`.

The mark is on the value's type, which Triton keeps across loops, branches and calls.
"""

from typing import Any

from triton.language import core

from anytile.frontend import Stock


def is_list(value: Any) -> bool:
    if isinstance(value, core.constexpr):
        value = value.value
    if isinstance(value, core.tuple):
        return hasattr(value.type, "anytile_is_list")
    return isinstance(value, list)


def _marked(value: Any) -> Any:
    if isinstance(value, core.tuple):
        value.type.anytile_is_list = True
    return value


def visit_list(stock: Stock, generator: Any, node: Any) -> Any:
    return _marked(stock(generator, node))


def derive(stock: Stock, source: Any, *rest: Any, **options: Any) -> Any:
    """For a function that makes a list of a list, and a tuple of a tuple."""
    result = stock(source, *rest, **options)
    return _marked(result) if is_list(source) else result


def get_item(stock: Stock, source: Any, index: Any) -> Any:
    """A slice of a list is a list. An item is whatever it was."""
    return derive(stock, source, index) if isinstance(index, slice | core.slice) else stock(source, index)


def set_item(stock: Stock, target: Any, index: Any, value: Any) -> None:
    """Triton fills in a function's arguments with this, and it gives `target` a new type."""
    was_list = is_list(target)
    stock(target, index, value)
    if was_list:
        _marked(target)
