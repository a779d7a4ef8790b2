"""Questions about the values that Triton's code generator handles: tiles, scalars, constants, tuples and lists.

Triton has one class for tuples and lists, but `x[[4, 1]]` is not `x[4, 1]`. So a list has a mark on its type, which
Triton keeps across loops, branches and calls.
"""

from collections.abc import Callable, Iterable, Iterator
from typing import Any

from triton.language import core


def unwrap(value: Any) -> Any:
    """What a constexpr holds. Unlike Triton's function for that, it leaves the items of a tuple alone."""
    return value.value if isinstance(value, core.constexpr) else value


def is_sequence(value: Any) -> bool:
    return isinstance(unwrap(value), core.tuple | tuple | list)


def is_list(value: Any) -> bool:
    value = unwrap(value)
    return hasattr(value.type, "anytile_is_list") if isinstance(value, core.tuple) else isinstance(value, list)


def is_number(value: Any) -> bool:
    """Whether it is one of Python's numbers, and so has no type of Triton's yet."""
    return isinstance(unwrap(value), int | float)


def is_tile(value: Any) -> bool:
    return isinstance(value, core.tensor) and bool(value.type.is_block())


def is_scalar(value: Any) -> bool:
    return isinstance(value, core.tensor) and not value.type.is_block()


def as_list(values: Any) -> list[Any]:
    """The items of a sequence, or else the one value, without Triton's wrappers for constants."""
    return [unwrap(item) for item in unwrap(values)] if is_sequence(values) else [unwrap(values)]


def shape_of(tile: Any) -> list[int]:
    return as_list(tile.shape)


def as_value(item: Any) -> Any:
    """Wraps one of Python's values for Triton."""
    if isinstance(item, list):
        return make_list(item)
    if isinstance(item, tuple):
        return make_tuple(item)
    return item if isinstance(item, core.base_value) else core.constexpr(item)


def make_tuple(items: Iterable[Any]) -> Any:
    return core.tuple([as_value(item) for item in items])


def mark_as_list(value: Any) -> Any:
    if isinstance(value, core.tuple):
        value.type.anytile_is_list = True
    return value


def make_list(items: Iterable[Any]) -> Any:
    return mark_as_list(make_tuple(items))


def with_items(sequence: Any, items: Iterable[Any]) -> Any:
    """A list, a tuple or a named tuple like `sequence`, with as many other items."""
    if is_list(sequence):
        return make_list(items)
    values = [as_value(item) for item in items]
    fields = sequence.type.fields if isinstance(sequence, core.tuple) else None
    return core.tuple(values, core.tuple_type([value.type for value in values], fields))


def leaves_of(value: Any) -> Iterator[Any]:
    """Everything in a sequence and in those within it."""
    if is_sequence(value):
        for item in unwrap(value):
            yield from leaves_of(item)
    else:
        yield unwrap(value)


def map_leaves(function: Callable[[Any], Any], value: Any) -> Any:
    if is_sequence(value):
        return with_items(value, [map_leaves(function, item) for item in unwrap(value)])
    return function(value)


def at_run_time(semantic: Any, value: Any) -> Any:
    """`value` with scalars in place of its numbers."""
    return map_leaves(lambda leaf: semantic.to_tensor(leaf) if is_number(leaf) else leaf, value)


def handles_of(value: Any) -> list[Any]:
    """The values of the IR that it is made of."""
    handles: list[Any] = []
    if isinstance(value, core.base_value):
        value._flatten_ir(handles)
    return handles


def describe(value: Any) -> str:
    """For messages, as in "a tile of fp32 with shape (3, 5)"."""
    if is_sequence(value):
        items = ", ".join(map(describe, as_list(value)[:3])) + (", ..." if len(as_list(value)) > 3 else "")
        return f"a {'list' if is_list(value) else 'tuple'} of {len(as_list(value))}" + (f" ({items})" if items else "")
    value = unwrap(value)
    if is_scalar(value):
        return f"a scalar of {value.dtype}"
    if isinstance(value, core.tensor):
        return f"a tile of {value.dtype} with shape {tuple(shape_of(value))}"
    if isinstance(value, core.tensor_descriptor_base):
        return f"a descriptor of {value.dtype} with blocks of shape {tuple(as_list(value.block_shape))}"
    if isinstance(value, int | float | str):
        return f"the constant {value!r}"
    if value is None or isinstance(value, core.dtype):
        return str(value)
    return str(getattr(value, "description", f"a {type(value).__name__}"))
