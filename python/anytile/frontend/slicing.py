"""Indexing, slicing and joining tiles. Each reaches the importer as a marker: see `lib/Import/Translate.cpp`."""

import dataclasses
from collections.abc import Sequence
from typing import Any

from triton.language import core

from anytile.frontend import constants

MARKER_LIBRARY = "anytile"

unwrap = core._unwrap_if_constexpr


@dataclasses.dataclass(frozen=True)
class Window:
    """The elements `offset + step * i`, for `i` below `size`, of one axis. The offset may be a run-time scalar."""

    offset: Any
    size: int
    step: int = 1


def as_list(values: Any) -> list[Any]:
    if isinstance(values, core.constexpr):
        values = values.value
    return [unwrap(value) for value in values] if isinstance(values, core.tuple | tuple | list) else [values]


def shape_of(tile: Any) -> list[int]:
    return as_list(tile.shape)


def is_slice(index: Any) -> bool:
    return isinstance(index, slice | core.slice)


def marker(semantic: Any, name: str, operands: Sequence[Any], shape: list[int], steps: Sequence[int] = ()) -> Any:
    result = core.block_type(operands[0].dtype, shape)
    builder = semantic.builder
    handles = [operand.handle for operand in operands]
    path = ",".join(map(str, steps))
    return core.tensor(
        builder.create_extern_elementwise(MARKER_LIBRARY, path, name, handles, result.to_ir(builder), True), result
    )


def reshape(semantic: Any, tile: Any, shape: list[int]) -> Any:
    if shape_of(tile) == shape:
        return tile
    if not shape:
        return semantic.unsplat(tile)
    return semantic.reshape(tile, shape, False) if tile.type.is_block() else semantic.splat(tile, shape)


def zeros(semantic: Any, shape: list[int], dtype: Any) -> Any:
    return semantic.cast(semantic.full(shape, 0, core.int64 if dtype.is_ptr() else dtype), dtype)


def as_tile(semantic: Any, value: Any, dtype: Any) -> Any:
    """A tile or a scalar that is to be written into a tile of `dtype`."""
    value = unwrap(value)
    return constants.convert(semantic, value, dtype) if isinstance(value, int | float) else semantic.to_tensor(value)


def broadcast(semantic: Any, value: Any, shape: list[int]) -> Any:
    """The right side of an assignment to a slice of `shape`. As in NumPy, it may have extra leading axes of 1."""
    given = shape_of(value)
    while len(given) > len(shape) and given[0] == 1:
        del given[0]
    given = [1] * (len(shape) - len(given)) + given
    if len(given) != len(shape) or any(have not in (1, want) for have, want in zip(given, shape, strict=True)):
        raise ValueError(f"cannot assign a tile of shape {tuple(shape_of(value))} to a slice of shape {tuple(shape)}")
    value = reshape(semantic, value, given)
    return semantic.broadcast_impl_shape(value, shape) if shape else value


def _offset(semantic: Any, offset: Any) -> Any:
    if not isinstance(offset, core.tensor):
        return semantic.scalar_constant(offset, core.int64)
    if offset.type.is_block() or not offset.dtype.is_int():
        raise TypeError(f"an index must be one integer, not {offset.type}; for a tile of indices, use tl.gather")
    if offset.dtype == core.uint64:
        offset = semantic.minimum(offset, semantic.scalar_constant(2**62, core.uint64), core.PropagateNan.NONE)
    return semantic.cast(offset, core.int64)


def extract(semantic: Any, tile: Any, windows: Sequence[Window]) -> Any:
    sizes = [window.size for window in windows]
    takes_everything = sizes == shape_of(tile) and all(window.step == 1 for window in windows)
    # Checked mode must still see an offset that is known only at run time.
    if takes_everything and not any(isinstance(window.offset, core.tensor) for window in windows):
        return tile
    offsets = [_offset(semantic, window.offset) for window in windows]
    return marker(semantic, "slice", [tile, *offsets], sizes, [window.step for window in windows])


def insert(semantic: Any, tile: Any, part: Any, windows: Sequence[Window]) -> Any:
    part = reshape(semantic, semantic.cast(part, tile.dtype), [window.size for window in windows])
    offsets = [_offset(semantic, window.offset) for window in windows]
    return marker(semantic, "insert", [part, tile, *offsets], shape_of(tile), [window.step for window in windows])


def windows_at(tile: Any, offsets: Any, sizes: Any) -> list[Window]:
    shape, offsets, sizes = shape_of(tile), as_list(offsets), as_list(sizes)
    if not len(offsets) == len(sizes) == len(shape) > 0:
        raise ValueError(
            f"a tile of shape {tuple(shape)} needs {len(shape)} offsets and sizes, not {len(offsets)} and {len(sizes)}"
        )
    for offset, size, extent in zip(offsets, sizes, shape, strict=True):
        if not isinstance(size, int):
            raise TypeError("the size of a slice must be a constant")
        if not isinstance(offset, int | core.tensor):
            raise TypeError(f"an offset must be an integer, not {offset!r}")
        if not 0 < size <= extent:
            raise ValueError(f"a slice of {size} does not fit an axis of {extent}")
        if isinstance(offset, int) and not 0 <= offset <= extent - size:
            raise IndexError(f"a slice of {size} at offset {offset} does not fit an axis of {extent}")
    return [Window(offset, size) for offset, size in zip(offsets, sizes, strict=True)]


def _range_window(index: Any, extent: int) -> Window:
    bounds = [unwrap(bound) for bound in (index.start, index.stop, index.step)]
    if any(isinstance(bound, core.tensor) for bound in bounds):
        raise ValueError(
            "this slice's bounds are known only at run time\n"
            "note: use al.extract_slice(x, offsets, sizes) or al.insert_slice(x, tile, offsets)"
        )
    positions = range(extent)[slice(*bounds)]
    if not positions:
        raise IndexError(f"this slice of an axis of {extent} is empty, and a tile cannot be")
    return Window(positions.start, len(positions), positions.step if len(positions) > 1 else 1)


def _element_window(semantic: Any, index: Any, extent: int) -> Window:
    if isinstance(index, core.tensor):
        offset = _offset(semantic, index)
        zero, whole = (semantic.scalar_constant(value, core.int64) for value in (0, extent))
        return Window(semantic.where(semantic.less_than(offset, zero), semantic.add(offset, whole, False), offset), 1)
    if not isinstance(index, int) or isinstance(index, bool):
        raise TypeError(f"an index must be an integer, a list of them, a slice, None or an ellipsis, not {index!r}")
    if not -extent <= index < extent:
        raise IndexError(f"index {index} is out of range for an axis of {extent}")
    return Window(index % extent, 1)


def spare_axes(tile: Any, indices: Sequence[Any]) -> int:
    """How many axes these indices leave for an ellipsis."""
    return len(tile.shape) - sum(index is not None and index is not Ellipsis for index in indices)


def resolve(semantic: Any, tile: Any, key: Any) -> tuple[list[Window], list[int]]:
    """A window for each axis of the tile, and the shape that NumPy would give the result."""
    indices, extents = as_list(key), shape_of(tile)
    ellipses = [at for at, index in enumerate(indices) if index is Ellipsis]
    spare = spare_axes(tile, indices)
    if len(ellipses) > 1:
        raise IndexError("an index can have only one ellipsis")
    if spare < 0:
        raise IndexError(f"too many indices for a tile of shape {tuple(extents)}")
    at = ellipses[0] if ellipses else len(indices)
    indices[at : at + 1] = [slice(None)] * spare
    windows: list[Window] = []
    shape = []
    for index in indices:
        if index is None:
            shape.append(1)
        elif is_slice(index):
            windows.append(_range_window(index, extents[len(windows)]))
            shape.append(windows[-1].size)
        else:
            windows.append(_element_window(semantic, index, extents[len(windows)]))
    return windows, shape


def only_adds_axes(key: Any) -> bool:
    """Whether stock Triton understands this index."""

    def is_whole(index: Any) -> bool:
        return is_slice(index) and all(unwrap(bound) is None for bound in (index.start, index.stop, index.step))

    return all(index is None or is_whole(index) for index in as_list(key))


def get_item(semantic: Any, tile: Any, key: Any) -> Any:
    windows, shape = resolve(semantic, tile, key)
    return reshape(semantic, extract(semantic, tile, windows), shape)


def set_item(semantic: Any, tile: Any, key: Any, value: Any) -> Any:
    """The tile that `tile[key] = value` leaves."""
    windows, shape = resolve(semantic, tile, key)
    return insert(semantic, tile, broadcast(semantic, as_tile(semantic, value, tile.dtype), shape), windows)


def axis_of(tile: Any, dim: Any) -> int:
    """`dim` counted from the front. None is the last axis."""
    rank, dim = len(tile.shape), unwrap(dim)
    dim = -1 if dim is None else dim
    if not -rank <= dim < rank:
        raise ValueError(f"a tile of shape {tuple(shape_of(tile))} has no axis {dim}")
    return int(dim % rank)


def along(tile: Any, axis: int, window: Window) -> list[Window]:
    """Windows that take all of every other axis."""
    return [window if at == axis else Window(0, extent) for at, extent in enumerate(shape_of(tile))]


def concatenate(semantic: Any, first: Any, second: Any, dim: Any) -> Any:
    axis, shape, other = axis_of(first, dim), shape_of(first), shape_of(second)
    if first.dtype != second.dtype:
        raise TypeError(f"cannot concatenate {first.dtype} with {second.dtype}")
    if len(shape) != len(other) or shape[:axis] + shape[axis + 1 :] != other[:axis] + other[axis + 1 :]:
        raise ValueError(f"cannot concatenate shapes {tuple(shape)} and {tuple(other)} along axis {axis}")
    boundary = shape[axis]
    shape[axis] += other[axis]
    whole = zeros(semantic, shape, first.dtype)
    whole = insert(semantic, whole, first, along(first, axis, Window(0, boundary)))
    return insert(semantic, whole, second, along(first, axis, Window(boundary, other[axis])))
