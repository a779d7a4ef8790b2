"""Lists, and tuples indexed at run time.

A list is a value, like a tile: `kept.append(x)` makes a longer list, and binds the name `kept` to that.
"""

import ast
from typing import Any

from triton.language import core

from anytile.frontend import Stock, empty, joining, keys, picking, scalars, slicing
from anytile.frontend.values import (
    as_list,
    at_run_time,
    describe,
    handles_of,
    is_list,
    is_number,
    is_scalar,
    is_sequence,
    leaves_of,
    make_list,
    make_tuple,
    mark_as_list,
    shape_of,
    unwrap,
)

METHODS = ("append", "extend", "insert", "pop")


def _position(sequence: Any, index: int) -> int:
    length = len(as_list(sequence))
    if not -length <= index < length:
        raise IndexError(f"index {index} is out of range for {describe(sequence)}")
    return index % length


def _constant_slice(semantic: Any, key: Any) -> slice:
    bounds = [unwrap(bound) for bound in (key.start, key.stop, key.step)]
    what = "a bound of a slice of a list or a tuple"
    return slice(*(None if bound is None else scalars.require_constant(semantic, bound, what) for bound in bounds))


def _require_one_type(items: list[Any]) -> None:
    for item in items:
        if not isinstance(item, core.base_value) or item.type != items[0].type:
            raise TypeError(
                f"an index that is known only at run time needs items of one type, not {describe(items[0])} and "
                f"{describe(item)}\nnote: convert them with `.to`, or loop with `tl.static_range`"
            )


def _select(semantic: Any, condition: Any, chosen: Any, other: Any) -> Any:
    """One of two values of any one type."""
    pairs = zip(handles_of(chosen), handles_of(other), strict=True)
    handles = [semantic.builder.create_select(condition.handle, *pair) for pair in pairs]
    return other.type._unflatten_ir(handles, 0)[0]


def _conditions(semantic: Any, sequence: Any, index: Any) -> list[Any]:
    """For each item, whether a run-time index names it."""
    length = len(as_list(sequence))
    position = slicing.clamped(semantic, index, length)
    return [semantic.equal(position, semantic.to_tensor(at)) for at in range(length)]


def look_up(semantic: Any, sequence: Any, index: Any) -> Any:
    """The item at a run-time index. A table of numbers becomes a tile, as does all that a tile picks from."""
    items = as_list(sequence)
    if not items:
        raise IndexError(f"every index is out of range for {describe(sequence)}")
    has_numbers = any(is_number(leaf) for leaf in leaves_of(sequence))
    is_flat_table = all(is_number(item) or (is_scalar(item) and not item.dtype.is_ptr()) for item in items)
    if has_numbers or is_flat_table or not is_scalar(index):
        table = joining.as_array(semantic, sequence, joining.common_type(semantic, sequence))
        return picking.get_item(semantic, table, index)
    _require_one_type(items)
    chosen = items[0]
    for condition, item in zip(_conditions(semantic, sequence, index)[1:], items[1:], strict=True):
        chosen = _select(semantic, condition, item, chosen)
    return chosen


def fold_key(semantic: Any, sequence: Any, key: Any) -> Any:
    """The key as Triton takes it, with what is known in place of scalars. Any other scalar or tile stays."""
    if keys.is_slice(key):
        return _constant_slice(semantic, key)
    if (index := scalars.constant(semantic, key)) is not None:
        _position(sequence, index)
        return core.constexpr(index)
    if not empty.is_array(unwrap(key)):
        raise TypeError(
            f"the index of a list or a tuple must be an integer, a tile of them or a slice, not {describe(key)}\n"
            "note: for several axes, make it a tile with tl.stack"
        )
    return unwrap(key)


def set_item(semantic: Any, sequence: Any, key: Any, value: Any) -> Any:
    """The list that `sequence[key] = value` leaves."""
    if not is_list(sequence):
        raise TypeError("a tuple's items cannot be assigned to\nnote: make it a list, with `[a, b]` or `list(t)`")
    items, key = as_list(sequence), fold_key(semantic, sequence, key)
    if isinstance(key, slice):
        items[key] = at_run_time(semantic, items_of(semantic, value)).values
    elif isinstance(key, core.constexpr):
        items[key.value] = at_run_time(semantic, value)
    elif is_scalar(key) and items:
        items = at_run_time(semantic, sequence).values
        if is_number(value) and isinstance(items[0], core.tensor):
            value = slicing.broadcast(semantic, joining.as_array(semantic, value, items[0].dtype), shape_of(items[0]))
        value = at_run_time(semantic, value)
        _require_one_type([*items, value])
        conditions = _conditions(semantic, sequence, key)
        items = [_select(semantic, condition, value, item) for condition, item in zip(conditions, items, strict=True)]
    else:
        raise IndexError(f"cannot assign to {describe(sequence)} through {describe(key)}\nnote: use tl.stack first")
    return make_list(items)


def items_of(semantic: Any, value: Any) -> Any:
    """What iterating over a value gives, as a tuple. A tile gives its rows."""
    if is_sequence(value):
        return make_tuple(as_list(value))
    if not (empty.is_array(unwrap(value)) and shape_of(unwrap(value))):
        raise TypeError(f"only a tuple, a list or a tile has items, and this is {describe(value)}")
    return make_tuple(joining.unstack(semantic, unwrap(value), 0))


def call_method(semantic: Any, sequence: Any, name: str, args: list[Any]) -> tuple[Any, Any]:
    """The list that one of `METHODS` leaves, and the method's result."""
    if not is_list(sequence):
        raise TypeError(f"a tuple has no {name}\nnote: make it a list, with `[a, b]` or `list(t)`")
    items, result = as_list(sequence), None
    match name, args:
        case "append", [item]:
            items.append(at_run_time(semantic, item))
        case "extend", [more]:
            items += at_run_time(semantic, items_of(semantic, more)).values
        case "insert", [index, item]:
            items.insert(scalars.require_constant(semantic, index, "this index"), at_run_time(semantic, item))
        case "pop", [] | [_]:
            index = scalars.require_constant(semantic, args[0], "this index") if args else -1
            result = items.pop(_position(sequence, index))
        case _:
            raise TypeError(f"a list's {name} does not take {len(args)} arguments")
    return make_list(items), result


def visit_items(stock: Stock, generator: Any, node: ast.List | ast.Tuple) -> Any:
    """As in Python, `*parts` stands for each of its items."""
    if not any(isinstance(part, ast.Starred) for part in node.elts):
        return stock(generator, node)
    items = []
    for part in node.elts:
        if isinstance(part, ast.Starred):
            items += items_of(generator.semantic, generator.visit(part.value)).values
        else:
            items.append(generator.visit(part))
    return make_tuple(items)


# Hooks that keep a list's mark.


def visit_list(stock: Stock, generator: Any, node: ast.List) -> Any:
    return mark_as_list(visit_items(stock, generator, node))


def derive(stock: Stock, source: Any, *rest: Any, **options: Any) -> Any:
    """For a function that makes a list of a list, and a tuple of a tuple."""
    result = stock(source, *rest, **options)
    return mark_as_list(result) if is_list(source) else result


def fill_argument(stock: Stock, target: Any, index: Any, value: Any) -> None:
    """Triton fills in a function's arguments with this, and it gives `target` a new type."""
    was_list = is_list(target)
    stock(target, index, value)
    if was_list:
        mark_as_list(target)
