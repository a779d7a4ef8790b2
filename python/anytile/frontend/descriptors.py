"""Descriptors that the hardware cannot take: those with short rows, and those whose last stride is not 1."""

import ast
import copy
from typing import Any, NamedTuple

from triton.language import core

from anytile.cuda import stock as cuda
from anytile.frontend import Stock, scalars, slicing, syntax
from anytile.frontend.values import as_list, unwrap, with_items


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


class _Parts(NamedTuple):
    """A descriptor from the host, as plain arguments. The kernel makes a descriptor of them as it starts."""

    anytile_base: Any
    shape: Any
    strides: Any
    block_shape: Any
    padding: Any


class StridedDescriptor:
    """What a `TensorDescriptor` becomes if its last stride is not 1. A launch converts it, as it does an array."""

    base: Any
    shape: Any
    strides: Any
    block_shape: Any
    padding: str

    def as_kernel_argument(self) -> _Parts:
        block_shape = tuple(map(core.constexpr, self.block_shape))
        return _Parts(self.base, tuple(self.shape), tuple(self.strides), block_shape, core.constexpr(self.padding))


def check_on_host(stock: Stock, descriptor: Any) -> None:
    if not len(descriptor.strides) or descriptor.strides[-1] == 1 or getattr(descriptor, "round_f32_to_tf32", False):
        stock(descriptor)
        return
    contiguous = copy.copy(descriptor)
    contiguous.strides = [*[0] * (len(descriptor.strides) - 1), 1]
    stock(contiguous)
    descriptor.__class__ = StridedDescriptor


def _has_parts(value_type: Any) -> bool:
    if not isinstance(value_type, core.tuple_type):
        return False
    return tuple(value_type.fields or ()) == _Parts._fields or any(map(_has_parts, value_type.types))


def _assemble(semantic: Any, value: Any) -> Any:
    if not _has_parts(getattr(value, "type", None)):
        return value
    if tuple(value.type.fields or ()) == _Parts._fields:
        return semantic.make_tensor_descriptor(*as_list(value))
    return with_items(value, [_assemble(semantic, item) for item in value])


def visit_function(stock: Stock, generator: Any, node: ast.FunctionDef) -> Any:
    def assemble_arguments() -> None:
        for name, value in list(generator.lscope.items()):
            generator.set_value(name, _assemble(generator.semantic, value))

    has_parts = any(map(_has_parts, generator.prototype.arg_types))
    return stock(generator, syntax.starting_with(assemble_arguments, node) if has_parts else node)
