"""Making one tile of many, and many of one: `tl.cat`, `tl.stack`, `tl.split`, and lists as tiles."""

import functools
import math
from collections.abc import Sequence
from typing import Any

from triton.language import core

from anytile.frontend import constants, empty, scalars, slicing
from anytile.frontend.empty import EmptyTile
from anytile.frontend.slicing import Window
from anytile.frontend.values import as_list, describe, is_number, is_sequence, leaves_of, make_tuple, shape_of, unwrap


def _type_of_numbers(numbers: Sequence[int | float]) -> Any:
    if any(isinstance(number, float) for number in numbers):
        return core.float32
    if numbers and all(isinstance(number, bool) for number in numbers):
        return core.int1
    for dtype in (core.int32, core.int64, core.uint64):
        if all(dtype.get_int_min_value() <= number <= dtype.get_int_max_value() for number in numbers):
            return dtype
    raise ValueError("these integers do not all fit one type of 64 bits")


def common_type(semantic: Any, value: Any) -> Any:
    """The type that Triton's arithmetic gives to all that is in `value`."""
    leaves = list(leaves_of(value))
    for leaf in leaves:
        if not (is_number(leaf) or empty.is_array(leaf)):
            raise TypeError(f"a tile can be made of tiles, scalars and numbers, and not of {describe(leaf)}")
    types = [leaf.dtype for leaf in leaves if empty.is_array(leaf)]
    numbers = [leaf for leaf in leaves if is_number(leaf)]
    if not types or (numbers and not any(dtype.is_floating() for dtype in types)):
        types.append(_type_of_numbers(numbers))

    def promote(x: Any, y: Any) -> Any:
        if x != y and (x.is_ptr() or y.is_ptr()):
            raise TypeError(f"one tile cannot hold both {x} and {y}\nnote: convert one of them with `.to`")
        return x if x == y else semantic.computation_type_impl(x, False, y, False, False)

    return functools.reduce(promote, types)


def as_array(semantic: Any, value: Any, dtype: Any) -> Any:
    """A number, a scalar, a tile or a list of those, as a scalar or a tile of `dtype`."""
    if is_sequence(value):
        rows = [as_array(semantic, item, dtype) for item in as_list(value)]
        return _stack(semantic, rows, 0) if rows else EmptyTile([0], dtype)
    value = unwrap(value)
    if isinstance(value, EmptyTile):
        return EmptyTile(shape_of(value), dtype)
    if is_number(value):
        value = constants.convert(semantic, value, dtype)
    elif not isinstance(value, core.tensor):
        raise TypeError(f"a tile can hold numbers and pointers, and not {describe(value)}")
    return semantic.cast(value, dtype)


def _concatenate(semantic: Any, parts: Sequence[Any], dim: Any) -> Any:
    axis, shape = slicing.axis_of(parts[0], dim), shape_of(parts[0])
    for other in map(shape_of, parts):
        if len(shape) != len(other) or shape[:axis] + shape[axis + 1 :] != other[:axis] + other[axis + 1 :]:
            raise ValueError(f"cannot concatenate shapes {tuple(shape)} and {tuple(other)} along axis {axis}")
    shape[axis] = sum(shape_of(part)[axis] for part in parts)
    if 0 in shape:
        return EmptyTile(shape, parts[0].dtype)
    parts = [part for part in parts if not isinstance(part, EmptyTile)]
    if len(parts) == 1:
        return parts[0]
    whole, offset = slicing.zeros(semantic, shape, parts[0].dtype), 0
    for part in parts:
        window = Window(offset, shape_of(part)[axis])
        whole = slicing.insert(semantic, whole, part, slicing.along(part, axis, window))
        offset += window.size
    return whole


def _stack(semantic: Any, parts: Sequence[Any], dim: int) -> Any:
    shape = shape_of(parts[0])
    for other in map(shape_of, parts):
        if other != shape:
            raise ValueError(
                f"the items of this list must have one length, not shapes {tuple(shape)} and {tuple(other)}"
            )
    if not -len(shape) - 1 <= dim <= len(shape):
        raise ValueError(f"a stack of tiles of shape {tuple(shape)} has no axis {dim}")
    axis = dim % (len(shape) + 1)
    shape.insert(axis, 1)
    return _concatenate(semantic, [slicing.reshape(semantic, part, shape) for part in parts], axis)


def _parts_of(semantic: Any, tiles: Any, name: str) -> list[Any]:
    if not is_sequence(tiles) or not as_list(tiles):
        raise TypeError(
            f"{name} takes a list of one or more tiles, not {describe(tiles)}\nnote: write {name}([a, b, c])"
        )
    dtype = common_type(semantic, tiles)
    return [as_array(semantic, tile, dtype) for tile in as_list(tiles)]


@core.builtin
def concatenate(tiles: Any, dim: Any = 0, _semantic: Any = None) -> Any:
    parts = _parts_of(_semantic, tiles, "tl.cat")
    if not all(map(shape_of, parts)):
        raise TypeError("a scalar has no axis to concatenate along\nnote: use `s[None]`, or tl.stack")
    return _concatenate(_semantic, parts, dim)


@core.builtin
def stack(tiles: Any, dim: Any = 0, _semantic: Any = None) -> Any:
    """Joins a list of tiles of one shape, or of scalars, along a new axis `dim`."""
    dim = scalars.require_constant(_semantic, dim, "the axis of tl.stack")
    return _stack(_semantic, _parts_of(_semantic, tiles, "tl.stack"), dim)


def unstack(semantic: Any, tile: Any, axis: int) -> list[Any]:
    shape = shape_of(tile)
    windows = [slicing.along(tile, axis, Window(at, 1)) for at in range(shape.pop(axis))]
    return [slicing.reshape(semantic, slicing.extract(semantic, tile, window), shape) for window in windows]


@core.builtin
def split(a: Any, *sections: Any, _semantic: Any = None, _generator: Any = None) -> Any:
    if sections:
        raise TypeError(
            "tl.split takes one tile, and gives a part for each element of its last axis\n"
            "note: for halves, write `a, b = x.reshape(2, -1)`, or take slices"
        )
    if not (empty.is_array(a) and shape_of(a)):
        raise TypeError(f"tl.split takes a tile, not {describe(a)}")
    if isinstance(a, core.tensor) and shape_of(a)[-1] == 2:
        return core.split(a, _semantic=_semantic, _generator=_generator)
    parts = make_tuple(unstack(_semantic, a, len(a.shape) - 1))
    parts.type.anytile_unpacks_whole = True  # Triton 3.6 would let `a, b = parts` drop a third.
    return parts


def resolve_shape(tile: Any, shape: list[int]) -> list[int]:
    """The shape that a reshape gives, where one extent may be -1."""
    count, known = math.prod(shape_of(tile)), math.prod(extent for extent in shape if extent != -1)
    if shape.count(-1) > 1 or any(extent < -1 for extent in shape):
        raise ValueError(f"a shape may have one -1 and no other negative extent, and this is {tuple(shape)}")
    resolved = [count // known if extent == -1 and known else extent for extent in shape]
    if math.prod(resolved) != count or -1 in resolved:
        raise ValueError(
            f"reshape cannot change total number of elements: a tile of shape {tuple(shape_of(tile))} has {count}, "
            f"which do not fill {tuple(shape)}"
        )
    return resolved
