"""`tl.sort`, `tl.topk` and `tl.flip` at any size."""

from typing import Any

from triton.language import core

from anytile.frontend import slicing
from anytile.frontend.slicing import Window, unwrap


def is_power_of_two(number: int) -> bool:
    return number & (number - 1) == 0


def _constant(semantic: Any, like: Any, value: int) -> Any:
    return semantic.full(slicing.shape_of(like), value, like.dtype)


def _reorder(semantic: Any, bits: Any, dtype: Any) -> Any:
    """Maps the bits of values to signed integers in the same order, and back again."""
    lowest = -(1 << (dtype.primitive_bitwidth - 1))
    if dtype.is_floating():
        is_negative = semantic.less_than(bits, _constant(semantic, bits, 0))
        return semantic.where(is_negative, semantic.xor_(bits, _constant(semantic, bits, ~lowest)), bits)
    return bits if dtype.is_int_signed() else semantic.xor_(bits, _constant(semantic, bits, lowest))


def sort(semantic: Any, x: Any, k: Any = None, dim: Any = None, descending: Any = False) -> Any:
    """The first `k` elements in order. As in PyTorch, NaN counts as larger than any number."""
    axis, shape, k, dtype = slicing.axis_of(x, dim), slicing.shape_of(x), unwrap(k), x.dtype
    if k is not None and not (isinstance(k, int) and 0 < k <= shape[axis]):
        raise ValueError(f"k must be a constant from 1 to {shape[axis]}, the length of the axis")
    if dtype.is_ptr():
        raise TypeError("pointers cannot be sorted")
    if axis != len(shape) - 1:
        order = list(range(len(shape)))
        order[axis], order[-1] = order[-1], order[axis]
        return semantic.permute(sort(semantic, semantic.permute(x, order), k, None, descending), order)
    if dtype.is_bool():
        return semantic.cast(sort(semantic, semantic.cast(x, core.int8), k, None, descending), dtype)

    width = dtype.primitive_bitwidth
    signed = core.get_int_dtype(width, signed=True)
    keys = _reorder(semantic, semantic.bitcast(x, signed), dtype)
    if dtype.is_floating():
        wide = semantic.cast(x, core.float16) if width == 8 else x
        keys = semantic.where(semantic.not_equal(wide, wide), _constant(semantic, keys, (1 << (width - 1)) - 1), keys)
    keys = semantic.cast(keys, core.int64 if width == 64 else core.int32)
    flip_order = semantic.invert if unwrap(descending) else lambda tile: tile
    keys = flip_order(slicing.marker(semantic, "sort", [flip_order(keys)], shape))
    keys = slicing.extract(semantic, keys, slicing.along(keys, axis, Window(0, k or shape[axis])))
    return semantic.bitcast(_reorder(semantic, semantic.cast(keys, signed), dtype), dtype)


def flip(semantic: Any, x: Any, dim: Any = None) -> Any:
    axis = slicing.axis_of(x, dim)
    extent = slicing.shape_of(x)[axis]
    return slicing.extract(semantic, x, slicing.along(x, axis, Window(extent - 1, extent, -1)))
