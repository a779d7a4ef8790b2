"""`tl.sort`, `tl.topk`, `tl.argsort`, `tl.argmax` and `tl.flip` at any size, with one place for NaN.

Whatever is sorted becomes signed integers in the same order, its keys.
"""

import math
from collections.abc import Callable
from typing import Any

from triton.language import core, standard

from anytile.frontend import scalars, slicing
from anytile.frontend.slicing import Window
from anytile.frontend.values import describe, is_tile, shape_of, unwrap


def is_power_of_two(number: int) -> bool:
    return number & (number - 1) == 0


def _constant(semantic: Any, like: Any, value: int) -> Any:
    return semantic.full(shape_of(like), value, like.dtype)


def _reorder(semantic: Any, bits: Any, dtype: Any) -> Any:
    """Maps the bits of values to signed integers in the same order, and back again."""
    lowest = -(1 << (dtype.primitive_bitwidth - 1))
    if dtype.is_floating():
        is_negative = semantic.less_than(bits, _constant(semantic, bits, 0))
        return semantic.where(is_negative, semantic.xor_(bits, _constant(semantic, bits, ~lowest)), bits)
    return bits if dtype.is_int_signed() else semantic.xor_(bits, _constant(semantic, bits, lowest))


def _is_nan(semantic: Any, x: Any) -> Any:
    wide = semantic.cast(x, core.float16) if x.dtype.is_fp8() else x
    return semantic.not_equal(wide, wide)


def _to_keys(semantic: Any, x: Any) -> Any:
    """They have the width of `x`. As in NumPy and PyTorch, NaN counts as larger than any number."""
    width = x.dtype.primitive_bitwidth
    keys = _reorder(semantic, semantic.bitcast(x, core.get_int_dtype(width, signed=True)), x.dtype)
    if not x.dtype.is_floating():
        return keys
    return semantic.where(_is_nan(semantic, x), _constant(semantic, keys, (1 << (width - 1)) - 1), keys)


def _from_keys(semantic: Any, keys: Any, dtype: Any) -> Any:
    signed = core.get_int_dtype(dtype.primitive_bitwidth, signed=True)
    return semantic.bitcast(_reorder(semantic, semantic.cast(keys, signed), dtype), dtype)


def _along_last_axis(semantic: Any, x: Any, dim: Any, compute: Callable[[Any], Any]) -> Any:
    if not is_tile(x) or x.dtype.is_ptr():
        raise TypeError(f"only a tile of numbers can be sorted, and not pointers or scalars: this is {describe(x)}")
    axis, last = slicing.axis_of(x, dim), len(x.shape) - 1
    result = compute(slicing.move_axis(semantic, semantic.cast(x, core.int8) if x.dtype.is_bool() else x, axis, last))
    return slicing.move_axis(semantic, result, last, axis)


def sort(semantic: Any, x: Any, k: Any = None, dim: Any = None, descending: Any = False) -> Any:
    """The first `k` elements in order."""
    k = unwrap(k)

    def sort_rows(rows: Any) -> Any:
        shape = shape_of(rows)
        if k is not None and not (isinstance(k, int) and 0 < k <= shape[-1]):
            raise ValueError(f"k must be a constant from 1 to {shape[-1]}, the length of the axis")
        keys = semantic.cast(
            _to_keys(semantic, rows), core.int64 if rows.dtype.primitive_bitwidth == 64 else core.int32
        )
        flip_order = semantic.invert if unwrap(descending) else lambda tile: tile
        keys = flip_order(slicing.marker(semantic, "sort", [flip_order(keys)], shape))
        keys = slicing.extract(semantic, keys, slicing.along(keys, len(shape) - 1, Window(0, k or shape[-1])))
        return _from_keys(semantic, keys, rows.dtype)

    return semantic.cast(_along_last_axis(semantic, x, dim, sort_rows), x.dtype)


def sort_by_network(generator: Any, x: Any, k: int | None, descending: Any, network: Callable[[Any], Any]) -> Any:
    """Sorts with Triton's own network, which misplaces NaN, and crashes if it is to give only one element."""
    semantic = generator.semantic
    keys = _to_keys(semantic, x) if x.dtype.is_floating() else x
    if k == 1 and x.numel.value == shape_of(x)[-1] > 1:
        extreme = standard.max if unwrap(descending) else standard.min
        found = generator.call_JitFunction(extreme, [keys, core.constexpr(-1)], {"keep_dims": core.constexpr(True)})
    else:
        found = network(keys)
    if not x.dtype.is_floating():
        return found
    # Where it drops elements, Triton gives a type of 32 bits.
    return semantic.cast(_from_keys(semantic, found, x.dtype), x.dtype if found.dtype == keys.dtype else core.float32)


def _stable_order(semantic: Any, keys: Any) -> Any:
    """Sorts keys of 32 bits with each one's position below it, and keeps the positions."""
    shape = shape_of(keys)
    positions = slicing.spread(semantic, semantic.arange(0, shape[-1]), len(shape) - 1, shape)
    pairs = semantic.add(semantic.mul(semantic.cast(keys, core.int64), 2**32, False), positions, False)
    return semantic.cast(slicing.marker(semantic, "sort", [pairs], shape), core.int32)


@core.builtin
def argsort(x: Any, dim: Any = None, descending: Any = False, _semantic: Any = None) -> Any:
    """The positions that would sort `x` along `dim`, by default its last axis. Equal elements keep their order."""
    semantic = _semantic
    is_descending = scalars.require_constant(semantic, descending, "`descending`")

    def order_rows(rows: Any) -> Any:
        keys = _to_keys(semantic, rows)
        if rows.dtype.is_floating():  # The key of -0.0 is -1, and it is equal to 0.0.
            keys = semantic.where(semantic.equal(keys, _constant(semantic, keys, -1)), 0, keys)
        keys = semantic.invert(keys) if is_descending else keys
        if keys.dtype != core.int64:
            return _stable_order(semantic, keys)
        # A radix sort with two digits.
        last = len(rows.shape) - 1
        by_low = _stable_order(semantic, _to_keys(semantic, semantic.cast(keys, core.uint32)))
        high = semantic.gather(semantic.ashr(keys, _constant(semantic, keys, 32)), by_low, last)
        return semantic.gather(by_low, _stable_order(semantic, high), last)

    return _along_last_axis(semantic, x, dim, order_rows)


@core.builtin
def reduce_with_indices(
    input: Any, axis: Any, combine_fn: Any, keep_dims: Any = False, _semantic: Any = None, _generator: Any = None
) -> Any:
    """For `tl.argmax` and `tl.argmin`. Like `tl.max`, they pass over NaN, unless there is nothing else.

    A NaN becomes the infinity that loses, and gets an index past the end, which loses a tie.
    """
    semantic, context = _semantic, {"_semantic": _semantic, "_generator": _generator}
    if unwrap(axis) is None:
        flat = slicing.reshape(semantic, input, [input.numel.value])
        found = reduce_with_indices(flat, 0, combine_fn, **context)
        return tuple(slicing.reshape(semantic, it, [1] * len(input.shape) if unwrap(keep_dims) else []) for it in found)
    name = getattr(unwrap(combine_fn), "__name__", "")
    if not input.dtype.is_floating() or not name.startswith(("_argmax_combine", "_argmin_combine")):
        return core._reduce_with_indices(input, axis, combine_fn, keep_dims, **context)

    shape, axis = shape_of(input), slicing.axis_of(input, axis)
    values = semantic.cast(input, core.float16) if input.dtype.is_fp8() else input
    is_nan, is_max = _is_nan(semantic, values), name.startswith("_argmax")
    indices = slicing.spread(semantic, semantic.arange(0, shape[axis]), axis, shape)
    indices = semantic.where(is_nan, semantic.add(indices, shape[axis], False), indices)
    values = semantic.where(is_nan, -math.inf if is_max else math.inf, values)
    combine = standard._argmax_combine_tie_break_left if is_max else standard._argmin_combine_tie_break_left
    value, index = core.reduce((values, indices), axis, combine, keep_dims=keep_dims, **context)
    is_number = semantic.less_than(index, semantic.to_tensor(shape[axis]))
    return semantic.cast(semantic.where(is_number, value, math.nan), input.dtype), semantic.where(is_number, index, 0)


def flip(semantic: Any, x: Any, dim: Any = None) -> Any:
    axis = slicing.axis_of(x, dim)
    extent = shape_of(x)[axis]
    return slicing.extract(semantic, x, slicing.along(x, axis, Window(extent - 1, extent, -1)))
