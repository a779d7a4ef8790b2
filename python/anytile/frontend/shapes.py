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
        raise ValueError(f"arange needs a start below its end, both in int32, not {start} and {end}")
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


def make_descriptor(
    stock: Stock, semantic: Any, base: Any, shape: Any, strides: Any, block_shape: Any, *rest: Any
) -> Any:
    """Lifts the rules that a row is contiguous and has 16 bytes, which only the hardware's own descriptors need."""
    block, strides = as_list(block_shape), as_list(strides)
    row_bits = block[-1] * base.dtype.element_ty.primitive_bitwidth if block else 0
    is_contiguous = not strides or scalars.constant(semantic, strides[-1]) == 1
    if is_contiguous and strides:
        strides[-1] = 1
    if is_contiguous and row_bits >= cuda.LEAST_DESCRIPTOR_BITS:
        return stock(semantic, base, shape, strides, block_shape, *rest)

    # Triton checks and converts the arguments, for a descriptor that it accepts and that nothing uses.
    strides = [semantic.make_scalar(unwrap(stride), core.int64) for stride in strides]
    accepted = stock(semantic, base, shape, [*strides[:-1], 1], [*block[:-1], 16], *rest)
    if not is_contiguous:
        strides[-1] = slicing.marker(semantic, "stride", strides[-1:], [])
    handle = semantic.builder.create_make_tensor_descriptor(
        base.handle,
        [extent.handle for extent in accepted.shape],
        [stride.handle for stride in strides],
        block,
        accepted.dtype.is_int_signed(),
        semantic._str_to_padding_option(rest[0] if rest else "zero"),
    )
    return core.tensor_descriptor(handle, list(accepted.shape), strides, core.block_type(accepted.dtype, block))
