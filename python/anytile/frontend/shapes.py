"""Hooks that lift Triton's rules on the shape of a tile."""

from typing import Any

from triton.language import core

from anytile.cuda import stock as cuda
from anytile.frontend import Stock, slicing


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


def make_descriptor(
    stock: Stock, semantic: Any, base: Any, shape: Any, strides: Any, block_shape: Any, *rest: Any
) -> Any:
    """Lifts the rule that a row has 16 bytes, which only the hardware's own descriptors need."""
    block = slicing.as_list(block_shape)
    if block[-1] * base.dtype.element_ty.primitive_bitwidth >= cuda.LEAST_DESCRIPTOR_BITS:
        return stock(semantic, base, shape, strides, block_shape, *rest)
    wide = stock(semantic, base, shape, strides, [*block[:-1], 16], *rest)
    handle = semantic.builder.create_make_tensor_descriptor(
        base.handle,
        [extent.handle for extent in wide.shape],
        [stride.handle for stride in wide.strides],
        block,
        wide.dtype.is_int_signed(),
        semantic._str_to_padding_option(rest[0] if rest else "zero"),
    )
    return core.tensor_descriptor(handle, list(wide.shape), list(wide.strides), core.block_type(wide.dtype, block))
