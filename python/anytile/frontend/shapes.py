"""Hooks that lift Triton's rules on the shape of a tile."""

from typing import Any

from triton.language import core

from anytile.cuda import stock as cuda
from anytile.frontend import Stock, empty, joining, scalars, slicing
from anytile.frontend.values import as_list, describe, is_sequence, shape_of, unwrap


def accept_extent(stock: Stock, extent: int) -> bool:
    if extent <= 0:
        raise ValueError(f"a tile's extents must be positive, not {extent}")
    return True


def arange(stock: Stock, semantic: Any, start: Any, end: Any, **options: Any) -> Any:
    if not isinstance(start, int) or not isinstance(end, int) or options.get("ret_ty") is not None:
        return stock(semantic, start, end, **options)
    if not -(2**31) <= start < end < 2**31:
        raise ValueError(f"arange needs a start that is not past its end, both in int32, not {start} and {end}")
    tile_type = core.block_type(core.int32, [end - start])
    if start < 0:
        return semantic.add(arange(stock, semantic, 0, end - start), semantic.to_tensor(start), False)
    return core.tensor(semantic.builder.create_make_range(tile_type.to_ir(semantic.builder), start, end), tile_type)


def accept_op(stock: Stock, op: Any) -> bool:
    """Each op is checked later, with its whole module."""
    return True


def verify_module(stock: Stock, module: Any) -> Any:
    """Our importer checks what Triton's verifier would refuse. Gluon, whose IR has a target, gets no odd shapes."""
    text = str(module)
    if "ttg.target" not in text and cuda.needs_legalizing(text):
        return True
    return stock(module)


@core.builtin
def range_or_empty(start: Any, end: Any, _semantic: Any = None) -> Any:
    if isinstance(unwrap(start), int) and isinstance(unwrap(end), int) and unwrap(start) == unwrap(end):
        return empty.EmptyTile([0], core.int32)
    return core.arange(start, end, _semantic=_semantic)


@core.builtin
def full_or_empty(shape: Any, value: Any, dtype: Any, _semantic: Any = None) -> Any:
    extents = as_list(shape)
    if all(isinstance(extent, int) and extent >= 0 for extent in extents) and 0 in extents:
        return empty.EmptyTile(extents, unwrap(dtype))
    return core.full(shape if is_sequence(shape) else extents, value, dtype, _semantic=_semantic)


@core.builtin
def reshape(input: Any, *shape: Any, can_reorder: Any = False, _semantic: Any = None, _generator: Any = None) -> Any:
    if not empty.is_array(input):
        raise TypeError(f"tl.reshape takes a tile, not {describe(input)}")
    given = as_list(shape[0] if len(shape) == 1 and is_sequence(shape[0]) else shape)
    extents = joining.resolve_shape(input, [scalars.require_constant(_semantic, it, "an extent") for it in given])
    if isinstance(input, empty.EmptyTile) or not shape_of(input):
        return slicing.reshape(_semantic, input, extents)
    return core.reshape(input, extents, can_reorder=can_reorder, _semantic=_semantic, _generator=_generator)


def reverse_axes(semantic: Any, tile: Any) -> Any:
    """`tile.T`."""
    if isinstance(tile, empty.EmptyTile):
        return empty.EmptyTile(shape_of(tile)[::-1], tile.dtype)
    return semantic.permute(tile, list(reversed(range(len(tile.shape))))) if len(tile.shape) > 1 else tile


def histogram(stock: Stock, semantic: Any, tile: Any, bins: int, mask: Any, *rest: Any) -> Any:
    """Newer releases count only integers of 32 bits."""
    if rest or len(tile.shape) != 1 or not tile.dtype.is_int() or tile.dtype.int_bitwidth == 32:
        return stock(semantic, tile, bins, mask, *rest)
    if mask is not None and not mask.dtype.is_bool():
        raise ValueError("Mask must have boolean scalar type")
    counted = None if mask is None else semantic.broadcast_impl_shape(mask, tile.shape).handle
    return core.tensor(
        semantic.builder.create_histogram(tile.handle, bins, counted), core.block_type(core.int32, [bins])
    )
