"""Lets strict mode find a hint such as `tl.multiple_of`, and name its line."""

from collections.abc import Callable
from typing import Any

from triton.language import core

from anytile.settings import STRICT


def keep_hint(stock: Callable[..., Any], semantic: Any, value: Any, numbers: Any) -> Any:
    """Triton puts a hint on the op that made the value, and drops one on an argument. This puts it on a copy."""
    builder = semantic.builder
    if getattr(builder.options, "anytile_checked", False) != STRICT or not isinstance(value, core.tensor):
        return stock(semantic, value, numbers)
    copy = builder.create_select(builder.get_int1(True), value.handle, value.handle)
    stock(semantic, core.tensor(copy, value.type), numbers)
    return value
