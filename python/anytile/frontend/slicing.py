"""Reading and replacing a window of a tile. Each reaches the importer as a marker: see `lib/Import/Translate.cpp`."""

import dataclasses
from collections.abc import Sequence
from typing import Any

from triton.language import core

from anytile.frontend import scalars
from anytile.frontend.empty import EmptyTile
from anytile.frontend.values import as_list, describe, is_scalar, shape_of, unwrap

MARKER_LIBRARY = "anytile"


@dataclasses.dataclass(frozen=True)
class Window:
    """The elements `offset + step * i`, for `i` below `size`, of one axis. The offset may be a run-time scalar."""

    offset: Any
    size: int
    step: int = 1


def marker(semantic: Any, name: str, operands: Sequence[Any], shape: list[int], steps: Sequence[int] = ()) -> Any:
    result = core.block_type(operands[0].dtype, shape) if shape else operands[0].dtype
    builder = semantic.builder
    handles = [operand.handle for operand in operands]
    path = ",".join(map(str, steps))
    return core.tensor(
        builder.create_extern_elementwise(MARKER_LIBRARY, path, name, handles, result.to_ir(builder), True), result
    )


def reshape(semantic: Any, tile: Any, shape: list[int]) -> Any:
    if shape_of(tile) == shape:
        return tile
    if 0 in shape:
        return EmptyTile(shape, tile.dtype)
    if not shape:
        return semantic.unsplat(tile)
    return semantic.reshape(tile, shape, False) if tile.type.is_block() else semantic.splat(tile, shape)


def zeros(semantic: Any, shape: list[int], dtype: Any) -> Any:
    return semantic.cast(semantic.full(shape, 0, core.int64 if dtype.is_ptr() else dtype), dtype)


def broadcast(semantic: Any, value: Any, shape: list[int]) -> Any:
    """The right side of an assignment to a slice of `shape`. As in NumPy, it may have extra leading axes of 1."""
    given = shape_of(value)
    while len(given) > len(shape) and given[0] == 1:
        del given[0]
    given = [1] * (len(shape) - len(given)) + given
    if len(given) != len(shape) or any(have not in (1, want) for have, want in zip(given, shape, strict=True)):
        raise ValueError(f"cannot assign a tile of shape {tuple(shape_of(value))} to a slice of shape {tuple(shape)}")
    if 0 in shape:
        return EmptyTile(shape, value.dtype)
    value = reshape(semantic, value, given)
    return semantic.broadcast_impl_shape(value, shape) if shape else value


def wide_offset(semantic: Any, offset: Any) -> Any:
    if not isinstance(offset, core.tensor):
        return semantic.scalar_constant(offset, core.int64)
    if not offset.dtype.is_int():
        raise TypeError(f"an index must be an integer, not {describe(offset)}\nnote: convert it with `.to(tl.int32)`")
    if offset.dtype == core.uint64:
        offset = semantic.minimum(offset, semantic.scalar_constant(2**62, core.uint64), core.PropagateNan.NONE)
    return semantic.cast(offset, core.int64)


def extract(semantic: Any, tile: Any, windows: Sequence[Window]) -> Any:
    sizes = [window.size for window in windows]
    if 0 in sizes:
        return EmptyTile(sizes, tile.dtype)
    takes_everything = sizes == shape_of(tile) and all(window.step == 1 for window in windows)
    # Checked mode must still see an offset that is known only at run time.
    if takes_everything and not any(isinstance(window.offset, core.tensor) for window in windows):
        return tile
    offsets = [wide_offset(semantic, window.offset) for window in windows]
    return marker(semantic, "slice", [tile, *offsets], sizes, [window.step for window in windows])


def insert(semantic: Any, tile: Any, part: Any, windows: Sequence[Window]) -> Any:
    part = reshape(semantic, semantic.cast(part, tile.dtype), [window.size for window in windows])
    offsets = [wide_offset(semantic, window.offset) for window in windows]
    return marker(semantic, "insert", [part, tile, *offsets], shape_of(tile), [window.step for window in windows])


def from_front(semantic: Any, index: Any, extent: int) -> Any:
    """A run-time index, or a tile of them, in which a negative one has counted from the end."""
    zero, whole = (semantic.scalar_constant(value, index.dtype) for value in (0, extent))
    return semantic.where(semantic.less_than(index, zero), semantic.add(index, whole, False), index)


def clamped(semantic: Any, index: Any, extent: int) -> Any:
    """A run-time index, or a tile of them, as a position from 0 to `extent - 1`. Checked mode reports the clamping."""
    fits_int32 = index.dtype.is_int() and index.dtype.get_int_max_value() < 2**31
    index = semantic.cast(index, core.int32) if fits_int32 else wide_offset(semantic, index)
    position = marker(semantic, "index", [from_front(semantic, index, extent)], shape_of(index), [extent])
    return semantic.cast(position, core.int32)


def windows_at(semantic: Any, tile: Any, offsets: Any, sizes: Any, strides: Any = None) -> list[Window]:
    """For `al.extract_slice` and `al.insert_slice`."""
    shape, offsets, sizes = shape_of(tile), as_list(offsets), as_list(sizes)
    strides = [1] * len(shape) if unwrap(strides) is None else as_list(strides)
    if not len(offsets) == len(sizes) == len(shape) > 0:
        raise ValueError(
            f"a tile of shape {tuple(shape)} needs {len(shape)} offsets and sizes, not {len(offsets)} and {len(sizes)}"
        )
    if len(strides) != len(shape):
        raise ValueError(f"a tile of shape {tuple(shape)} needs {len(shape)} strides, not {len(strides)}")
    return [_window_at(semantic, *axis) for axis in zip(offsets, sizes, strides, shape, strict=True)]


def _window_at(semantic: Any, offset: Any, size: Any, stride: Any, extent: int) -> Window:
    size = scalars.require_constant(semantic, size, "the size of a slice")
    stride = scalars.require_constant(semantic, stride, "the stride of a slice")
    if not (isinstance(offset, int) or is_scalar(offset)):
        raise TypeError(f"an offset must be one integer, not {describe(offset)}\nnote: `x[indices]` takes a tile")
    if stride == 0:
        raise ValueError("the stride of a slice cannot be zero")
    reach = (size - 1) * stride
    name = f"a slice of {size}" if stride == 1 else f"a slice of {size} with stride {stride}"
    if size <= 0 or abs(reach) >= extent:
        raise ValueError(f"{name} does not fit an axis of {extent}")
    if isinstance(offset, int) and not (0 <= offset < extent and 0 <= offset + reach < extent):
        raise IndexError(f"{name} at offset {offset} does not fit an axis of {extent}")
    return Window(offset, size, stride if size > 1 else 1)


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


def move_axis(semantic: Any, tile: Any, source: int, target: int) -> Any:
    order = [axis for axis in range(len(tile.shape)) if axis != source]
    order.insert(target, source)
    return tile if source == target else semantic.permute(tile, order)


def spread(semantic: Any, vector: Any, axis: int, shape: list[int]) -> Any:
    """Lays a tile of one axis along an axis of `shape`, repeated on the others."""
    for other in range(len(shape)):
        vector = vector if other == axis else semantic.expand_dims(vector, other)
    return semantic.broadcast_impl_shape(vector, shape)


def take(semantic: Any, tile: Any, positions: Any, axis: int) -> Any:
    """As `np.take`, for positions that have one axis and are in range."""
    shape = shape_of(tile)
    shape[axis] = shape_of(positions)[0]
    return semantic.gather(tile, spread(semantic, positions, axis, shape), axis)
