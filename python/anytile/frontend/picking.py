"""Lists as indices, by NumPy's rules for advanced indexing.

`x[[4, 1], 1:]` is the two basic subscripts `x[4, 1:]` and `x[1, 1:]`, stacked along a new axis. Several lists are
broadcast together and taken in step, so `x[[4, 1], [0, 2]]` stacks `x[4, 0]` and `x[1, 2]`.
"""

import dataclasses
from typing import Any

import numpy as np
from triton.language import core

from anytile.frontend import lists, slicing


@dataclasses.dataclass(frozen=True)
class _Picks:
    keys: dict[tuple[int, ...], tuple[Any, ...]]
    """A basic subscript for each position along the new axes."""
    shape: tuple[int, ...]
    """The extents of the new axes."""
    axis: int
    """Where the new axes stand in the result."""

    def result_shape(self, part_shape: list[int]) -> list[int]:
        return [*part_shape[: self.axis], *self.shape, *part_shape[self.axis :]]

    def place(self, position: tuple[int, ...]) -> tuple[Any, ...]:
        """The subscript of one part within the result."""
        whole_axes = [slice(None)] * self.axis
        return (*whole_axes, *position)


def _is_sequence(index: Any) -> bool:
    return isinstance(index, core.tuple | tuple | list)


def _indices(key: Any) -> list[Any]:
    return [slicing.as_list(key)] if lists.is_list(key) else slicing.as_list(key)


def has_lists(key: Any) -> bool:
    """Within a subscript of several indices, a tuple counts as a list."""
    return any(map(_is_sequence, _indices(key)))


def _as_array(index: Any) -> Any:
    """An array of objects: constants, and scalars that are known at run time."""
    if not _is_sequence(index):
        is_constant = isinstance(index, int) and not isinstance(index, bool)
        if not (is_constant or (isinstance(index, core.tensor) and not index.dtype.is_bool())):
            raise TypeError(f"a list of indices must hold only integers, not {index}")
        array = np.empty((), object)
        array[()] = index
        return array
    rows = [_as_array(item) for item in slicing.as_list(index)]
    if not rows:
        raise IndexError("this list of indices is empty, and a tile cannot be")
    if any(row.shape != rows[0].shape for row in rows):
        raise IndexError("the lists within a list of indices must have one length")
    return np.stack(rows)


def _resolve(tile: Any, key: Any) -> _Picks:
    indices = _indices(key)
    # Beside a list, an integer counts as one too.
    arrays = {
        at: _as_array(index)
        for at, index in enumerate(indices)
        if not (index is None or index is Ellipsis or slicing.is_slice(index))
    }
    shapes = [array.shape for array in arrays.values()]
    try:
        shape = np.broadcast_shapes(*shapes)
    except ValueError:
        raise IndexError(f"lists of indices of shapes {shapes} cannot be broadcast together") from None
    keys = {
        position: tuple(
            np.broadcast_to(arrays[at], shape)[position] if at in arrays else index for at, index in enumerate(indices)
        )
        for position in np.ndindex(shape)
    }
    # The new axes replace the indexed ones where those are written side by side. Otherwise they come first.
    first, last = min(arrays), max(arrays)
    if last - first >= len(arrays):
        return _Picks(keys, shape, 0)
    spare = slicing.spare_axes(tile, indices)
    return _Picks(keys, shape, sum(spare if index is Ellipsis else 1 for index in indices[:first]))


def get_item(semantic: Any, tile: Any, key: Any) -> Any:
    picks = _resolve(tile, key)
    parts = {position: slicing.get_item(semantic, tile, basic) for position, basic in picks.keys.items()}
    part_shape = slicing.shape_of(next(iter(parts.values())))
    result = slicing.zeros(semantic, picks.result_shape(part_shape), tile.dtype)
    for position, part in parts.items():
        result = slicing.set_item(semantic, result, picks.place(position), part)
    return result


def set_item(semantic: Any, tile: Any, key: Any, value: Any) -> Any:
    """The tile that `tile[key] = value` leaves. Where an index repeats, the last value stays."""
    picks = _resolve(tile, key)
    _, part_shape = slicing.resolve(semantic, tile, next(iter(picks.keys.values())))
    value = slicing.as_tile(semantic, value, tile.dtype)
    if value.type.is_block():
        value = slicing.broadcast(semantic, value, picks.result_shape(part_shape))
    for position, basic in picks.keys.items():
        part = slicing.get_item(semantic, value, picks.place(position)) if value.type.is_block() else value
        tile = slicing.set_item(semantic, tile, basic, part)
    return tile
