"""Reading and replacing what a key selects.

The axes that indices pick from are merged into one, and the indices into one list of positions on it. Reading is
then one gather. `scattering` does the writing.
"""

import dataclasses
import math
from collections.abc import Callable
from typing import Any

from triton.language import core

from anytile.frontend import joining, keys, regions, scattering, slicing
from anytile.frontend.empty import EmptyTile
from anytile.frontend.keys import Selection
from anytile.frontend.slicing import Window
from anytile.frontend.values import is_number, is_sequence, is_tile, shape_of


@dataclasses.dataclass(frozen=True)
class Update:
    """The right side of `x[mask] += operand`, which needs no reading through the mask."""

    operand: Any
    combine: Callable[[Any, Any], Any]


def _positions(semantic: Any, selection: Selection) -> dict[int, Any]:
    """For each axis that is picked from, the position of each pick, in a tile of one axis."""
    count = math.prod(selection.picked_shape)
    positions = {}
    for axis, index in selection.indices.items():
        index = slicing.clamped(semantic, index, selection.windows[axis].size)
        positions[axis] = slicing.reshape(semantic, slicing.broadcast(semantic, index, selection.picked_shape), [count])
    return positions


class _Merged:
    """The windows of a tile, with the axes that are picked from merged into one, `axis`."""

    def __init__(self, semantic: Any, tile: Any, selection: Selection) -> None:
        self.semantic = semantic
        picked, sizes = list(selection.indices), [window.size for window in selection.windows]
        others = [axis for axis in range(len(sizes)) if axis not in picked]
        self.axis = picked[0]
        self.order = [*others[: self.axis], *picked, *others[self.axis :]]
        self.ordered_shape = [sizes[axis] for axis in self.order]
        shape = [sizes[axis] for axis in others]
        shape.insert(self.axis, math.prod(sizes[axis] for axis in picked))
        view = self._permute(slicing.extract(semantic, tile, selection.windows), self.order)
        self.tile = slicing.reshape(semantic, view, shape)

        self.positions, *inner = _positions(semantic, selection).values()
        for axis, positions in zip(picked[1:], inner, strict=True):
            self.positions = semantic.add(semantic.mul(self.positions, sizes[axis], False), positions, False)

    def _permute(self, tile: Any, order: list[int]) -> Any:
        return tile if order == sorted(order) else self.semantic.permute(tile, order)

    def unmerge(self, tile: Any) -> Any:
        inverse = [self.order.index(axis) for axis in range(len(self.order))]
        return self._permute(slicing.reshape(self.semantic, tile, self.ordered_shape), inverse)


def get_item(semantic: Any, tile: Any, key: Any) -> Any:
    selection = keys.resolve(semantic, tile, key)
    if selection.mask is not None:
        raise IndexError(
            "reading through a mask gives a tile whose shape is known only at run time\n"
            "note: keep the shape and replace the other elements, as in `tl.where(mask, x, 0)`"
        )
    if 0 in selection.shape:
        return EmptyTile(selection.shape, tile.dtype)
    if not selection.indices:
        return slicing.reshape(semantic, slicing.extract(semantic, tile, selection.windows), selection.shape)
    merged = _Merged(semantic, tile, selection)
    taken = slicing.take(semantic, merged.tile, merged.positions, merged.axis)
    if selection.picks_lead:
        taken = slicing.move_axis(semantic, taken, merged.axis, 0)
    return slicing.reshape(semantic, taken, selection.shape)


def _replace_windows(semantic: Any, tile: Any, view: Any, windows: list[Window]) -> Any:
    is_whole = [window.size for window in windows] == shape_of(tile) and all(
        window.step == 1 and isinstance(window.offset, int) for window in windows
    )
    return view if is_whole else slicing.insert(semantic, tile, view, windows)


def _for_each_selected(semantic: Any, selection: Selection, value: Any) -> Any:
    """Broadcasts a value, which must be the same for each element that a mask selects."""
    given = shape_of(value)
    counted = len(given) - len(selection.shape) + selection.place
    if counted >= 0 and given[counted] != 1:
        raise ValueError(
            f"cannot assign a tile of shape {tuple(given)} through a mask, which selects a number of elements "
            "that is known only at run time\nnote: use `x = tl.where(mask, value, x)`"
        )
    return slicing.broadcast(semantic, value, selection.shape)


def _set_masked(semantic: Any, tile: Any, selection: Selection, value: Any) -> Any:
    view = slicing.extract(semantic, tile, selection.windows)
    first, rank = selection.mask_axis, len(selection.mask.shape)
    sizes = shape_of(view)

    def beside_view(operand: Any) -> Any:
        operand = _for_each_selected(semantic, selection, operand)
        return slicing.reshape(semantic, operand, [*sizes[:first], *[1] * rank, *sizes[first + rank :]])

    if isinstance(value, Update):
        operand = value.operand
        if is_sequence(operand):
            operand = joining.as_array(semantic, operand, joining.common_type(semantic, operand))
        new = value.combine(view, operand if is_number(operand) or not is_tile(operand) else beside_view(operand))
        new = semantic.cast(new, tile.dtype)
    else:
        new = semantic.broadcast_impl_shape(beside_view(joining.as_array(semantic, value, tile.dtype)), sizes)
    mask = slicing.reshape(
        semantic, selection.mask, [*[1] * first, *shape_of(selection.mask), *[1] * (len(sizes) - first - rank)]
    )
    chosen = scattering.select(semantic, semantic.broadcast_impl_shape(mask, sizes), new, view)
    return _replace_windows(semantic, tile, chosen, selection.windows)


def _set_in_turn(semantic: Any, tile: Any, selection: Selection, value: Any) -> Any:
    """Writes one pick after another, which costs a CPU only the parts that it writes."""
    positions, count = _positions(semantic, selection), math.prod(selection.picked_shape)
    sliced, place = selection.sliced_shape, selection.place
    if is_tile(value):
        value = slicing.reshape(semantic, value, [*sliced[:place], count, *sliced[place:]])

    def write(pick: Any, current: Any) -> list[Any]:
        def part_of(whole: Any, axis: int) -> Any:
            return slicing.extract(semantic, whole, slicing.along(whole, axis, Window(pick, 1)))

        windows = list(selection.windows)
        for axis, all_positions in positions.items():
            windows[axis] = Window(slicing.reshape(semantic, part_of(all_positions, 0), []), 1)
        return [slicing.insert(semantic, current, part_of(value, place) if is_tile(value) else value, windows)]

    return regions.repeat(semantic, count, [tile], write)[0]


def _set_at_once(semantic: Any, tile: Any, selection: Selection, value: Any) -> Any:
    merged = _Merged(semantic, tile, selection)
    if is_tile(value):
        shape = shape_of(merged.tile)
        del shape[merged.axis]
        source = 0 if selection.picks_lead else merged.axis
        shape.insert(source, math.prod(selection.picked_shape))
        value = slicing.move_axis(semantic, slicing.reshape(semantic, value, shape), source, merged.axis)
    written = scattering.scatter(semantic, merged.tile, merged.positions, value, merged.axis)
    return _replace_windows(semantic, tile, merged.unmerge(written), selection.windows)


def _is_for_gpu(semantic: Any) -> bool:
    """The interpreter, given a policy, runs what a GPU would."""
    options = semantic.builder.options
    return options.backend_name != "cpu" or options.arch.startswith(("xe", "opencl")) or "+" in options.arch


def set_item(semantic: Any, tile: Any, key: Any, value: Any) -> Any:
    """The tile that `tile[key] = value` leaves. Where an index repeats, the last value stays."""
    selection = keys.resolve(semantic, tile, key)
    is_empty = any(window.size == 0 for window in selection.windows) or 0 in selection.shape
    if selection.mask is not None:
        if is_empty and not isinstance(value, Update):
            _for_each_selected(semantic, selection, joining.as_array(semantic, value, tile.dtype))
        return tile if is_empty else _set_masked(semantic, tile, selection, value)
    value = joining.as_array(semantic, value, tile.dtype)
    if not (selection.indices and isinstance(value, core.tensor) and not is_tile(value)):
        value = slicing.broadcast(semantic, value, selection.shape)
    if is_empty:
        return tile
    if not selection.indices:
        return slicing.insert(semantic, tile, value, selection.windows)
    return (_set_at_once if _is_for_gpu(semantic) else _set_in_turn)(semantic, tile, selection, value)
