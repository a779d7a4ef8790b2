"""What the key of `x[key]` selects, by NumPy's rules.

An integer or a slice becomes a window of its axis. A list or a tile of indices leaves the window whole, and picks
from it. For `x` of shape (5, 6, 7), `x[rows, 1:4, 2]` has the windows 0:5, 1:4 and 2:3, picks from axis 0, and has
the shape `(*rows.shape, 3)`.
"""

import dataclasses
from typing import Any

import numpy as np
from triton.language import core

from anytile.frontend import empty, joining, scalars, slicing
from anytile.frontend.slicing import Window
from anytile.frontend.values import (
    as_list,
    describe,
    is_list,
    is_number,
    is_scalar,
    is_sequence,
    is_tile,
    leaves_of,
    shape_of,
    unwrap,
)


@dataclasses.dataclass
class Selection:
    windows: list[Window] = dataclasses.field(default_factory=list)
    """One for each axis of the tile."""
    indices: dict[int, Any] = dataclasses.field(default_factory=dict)
    """For each axis that is picked from, a tile of indices. They are broadcast together, and taken in step."""
    mask: Any = None
    mask_axis: int = 0
    """The first of the axes that the mask covers."""
    sliced_shape: list[int] = dataclasses.field(default_factory=list)
    """The result's axes that come from slices and from None."""
    picked_shape: list[int] = dataclasses.field(default_factory=list)
    """Those that come from the indices. A mask has one, of unknown extent, for which this has a 1."""
    place: int = 0
    """Where the picked axes stand among the sliced ones."""
    picks_lead: bool = False
    """The indices are not written side by side, which puts the picked axes first."""

    @property
    def shape(self) -> list[int]:
        return [*self.sliced_shape[: self.place], *self.picked_shape, *self.sliced_shape[self.place :]]


def is_slice(index: Any) -> bool:
    return isinstance(index, slice | core.slice)


def _items(key: Any) -> list[Any]:
    """Within a key of several items, a tuple counts as a list."""
    return [key] if is_list(key) else as_list(key)


def _picks(index: Any) -> bool:
    return is_sequence(index) or is_tile(index) or isinstance(index, empty.EmptyTile)


def picks(key: Any) -> bool:
    """Whether the key has a list, a tile of indices or a mask."""
    return any(map(_picks, _items(key)))


def has_mask(semantic: Any, key: Any) -> bool:
    """Whether the key has a mask whose elements are known only at run time."""

    def is_mask(index: Any) -> bool:
        leaves = list(leaves_of(index))
        is_truth = [isinstance(leaf, bool) or (empty.is_array(leaf) and leaf.dtype.is_bool()) for leaf in leaves]
        return _picks(index) and all(is_truth) and any(scalars.constant(semantic, leaf) is None for leaf in leaves)

    return any(map(is_mask, _items(key)))


def only_adds_axes(key: Any) -> bool:
    """Whether stock Triton understands this key."""

    def is_whole(index: Any) -> bool:
        return is_slice(index) and all(unwrap(bound) is None for bound in (index.start, index.stop, index.step))

    return all(index is None or is_whole(index) for index in _items(key))


def _range_window(semantic: Any, index: Any, extent: int) -> Window:
    start, stop, step = (unwrap(scalars.folded(semantic, bound)) for bound in (index.start, index.stop, index.step))
    step = 1 if step is None else scalars.require_constant(semantic, step, "the step of a slice")
    for bound in (start, stop):
        if not (bound is None or isinstance(bound, int) or (is_scalar(bound) and bound.dtype.is_int())):
            raise TypeError(f"a slice's bound must be an integer, not {describe(bound)}")
    if step == 0:
        raise ValueError("the step of a slice cannot be zero")
    if not is_scalar(start) and not is_scalar(stop):
        positions = range(extent)[start:stop:step]
        return Window(positions.start, len(positions), step if len(positions) > 1 else 1)
    distance = None if start is None or stop is None else scalars.distance(semantic, start, stop)
    if distance is None:
        raise ValueError(
            "this slice's length is known only at run time\n"
            "note: give it a constant width, as in `x[start : start + 4]`, or keep the whole axis and mask it, as in "
            "`tl.where(tl.arange(0, N) < stop, x, 0)`"
        )
    size = len(range(0, distance, step))
    if (size - 1) * abs(step) >= extent:
        raise IndexError(f"a slice of {size} with step {step} does not fit an axis of {extent}")
    return Window(_run_time_offset(semantic, start, extent), size, step if size > 1 else 1)


def _run_time_offset(semantic: Any, index: Any, extent: int) -> Any:
    return slicing.from_front(semantic, slicing.wide_offset(semantic, index), extent)


def _require_in_range(index: int, extent: int) -> None:
    if not -extent <= index < extent:
        raise IndexError(f"index {index} is out of range for an axis of {extent}")


def _element_window(semantic: Any, index: Any, extent: int) -> Window:
    if is_scalar(index):
        if extent == 0:
            raise IndexError("every index is out of range for an axis of 0")
        return Window(_run_time_offset(semantic, index, extent), 1)
    if not isinstance(index, int) or isinstance(index, bool):
        raise TypeError(
            f"an index must be an integer, a slice, a list or a tile of integers, a mask, None or `...`, "
            f"not {describe(index)}"
        )
    _require_in_range(index, extent)
    return Window(index % extent, 1)


def _constant_mask(semantic: Any, index: Any) -> Any:
    """A list of truth values that are known at compile time, as an array. None for anything else."""
    if not is_sequence(index):
        return None
    truths: list[Any] = [scalars.constant(semantic, leaf) for leaf in leaves_of(index)]
    if not truths or not all(isinstance(truth, bool) for truth in truths):
        return None
    return np.reshape(truths, shape_of(joining.as_array(semantic, index, core.int1)))


def _as_tile(semantic: Any, index: Any) -> Any:
    """A list as a tile."""
    if not is_sequence(index):
        return index
    leaves = list(leaves_of(index))
    for leaf in leaves:
        if not (isinstance(leaf, int) or (empty.is_array(leaf) and leaf.dtype.is_int())):
            raise TypeError(f"a list of indices must hold only integers, not {describe(leaf)}")
    dtype = joining.common_type(semantic, index)
    # Beside an unsigned index, a negative one must stay negative.
    is_mixed = dtype.is_int_unsigned() and not dtype.is_bool() and any(map(_may_be_negative, leaves))
    return joining.as_array(semantic, index, core.int64 if is_mixed else dtype)


def _may_be_negative(leaf: Any) -> bool:
    return bool(leaf < 0 if is_number(leaf) else leaf.dtype.is_int_signed())


class _Resolver:
    def __init__(self, semantic: Any, tile: Any) -> None:
        self.semantic, self.extents, self.selection = semantic, shape_of(tile), Selection()

    def resolve(self, key: Any) -> Selection:
        written = _items(key)
        items = [self._convert(index) for index in written]
        if sum(index is Ellipsis for index in items) > 1:
            raise IndexError("an index can have only one ellipsis")
        spare = len(self.extents) - sum(map(self._count_axes, items))
        if spare < 0 and not self.extents:
            raise IndexError("a scalar has no elements\nnote: to read memory, write `tl.load(pointer + index)`")
        if spare < 0:
            raise IndexError(f"too many indices for a tile of shape {tuple(self.extents)}")

        # Beside a list or a tile, an integer counts as one too.
        picking = [at for at, it in enumerate(written) if not (it is None or it is Ellipsis or is_slice(it))]
        selection = self.selection
        selection.picks_lead = bool(picking) and picking[-1] - picking[0] >= len(picking)
        for at, index in enumerate(items):
            if picking and at == picking[0] and not selection.picks_lead:
                selection.place = len(selection.sliced_shape)
            for single in [slice(None)] * spare if index is Ellipsis else [index]:
                self._add(single, written[at])
        while len(selection.windows) < len(self.extents):
            self._add(slice(None), None)
        self._broadcast_indices()
        return selection

    def _convert(self, index: Any) -> Any:
        mask = _constant_mask(self.semantic, index)
        return _as_tile(self.semantic, index) if mask is None else mask

    @staticmethod
    def _is_mask(index: Any) -> bool:
        return isinstance(index, np.ndarray) or (_picks(index) and index.dtype.is_bool())

    def _count_axes(self, index: Any) -> int:
        if index is None or index is Ellipsis:
            return 0
        return len(index.shape) if self._is_mask(index) else 1

    def _add(self, index: Any, written: Any) -> None:
        selection, axis = self.selection, len(self.selection.windows)
        if index is None:
            selection.sliced_shape.append(1)
        elif is_slice(index):
            selection.windows.append(_range_window(self.semantic, index, self.extents[axis]))
            selection.sliced_shape.append(selection.windows[-1].size)
        elif self._is_mask(index):
            self._add_mask(index)
        elif _picks(index):
            if not index.dtype.is_int():
                raise TypeError(f"indices must be integers, not {describe(index)}\nnote: use `.to(tl.int32)`")
            for number in filter(is_number, leaves_of(written)):
                _require_in_range(number, self.extents[axis])
            selection.indices[axis] = index
            selection.windows.append(Window(0, self.extents[axis]))
        else:
            selection.windows.append(_element_window(self.semantic, index, self.extents[axis]))

    def _add_mask(self, mask: Any) -> None:
        selection, axis = self.selection, len(self.selection.windows)
        covered = self.extents[axis : axis + len(mask.shape)]
        if shape_of(mask) != covered:
            raise IndexError(
                f"a mask of shape {tuple(shape_of(mask))} does not match axes of shape {tuple(covered)}\n"
                "note: a mask is not broadcast; use tl.broadcast_to, or tl.where"
            )
        selection.windows += [Window(0, extent) for extent in covered]
        if isinstance(mask, np.ndarray):
            for offset, positions in enumerate(mask.nonzero()):
                selection.indices[axis + offset] = joining.as_array(self.semantic, positions.tolist(), core.int32)
        elif selection.mask is None:
            selection.mask, selection.mask_axis = mask, axis
        else:
            raise IndexError("a key can have only one mask\nnote: join them, as in `x[rows[:, None] & columns]`")

    def _broadcast_indices(self) -> None:
        selection = self.selection
        if selection.mask is not None and selection.indices:
            raise IndexError(
                "a key cannot have both a mask and a list or a tile of indices\n"
                "note: use tl.where, as in `x[:, i] = tl.where(mask[:, None], value, x[:, i])`"
            )
        shapes = [tuple(shape_of(index)) for index in selection.indices.values()]
        try:
            selection.picked_shape = list(np.broadcast_shapes(*shapes)) if selection.mask is None else [1]
        except ValueError:
            raise IndexError(
                f"indices of shapes {' and '.join(map(str, shapes))} cannot be broadcast together\n"
                "note: for every pair of a row and a column, write `x[rows[:, None], columns]`"
            ) from None
        if 0 not in selection.picked_shape and any(self.extents[axis] == 0 for axis in selection.indices):
            raise IndexError("every index is out of range for an axis of 0")


def resolve(semantic: Any, tile: Any, key: Any) -> Selection:
    return _Resolver(semantic, tile).resolve(key)
