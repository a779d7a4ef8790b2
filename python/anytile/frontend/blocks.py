"""Block pointers, as values of the front end that become plain pointers and masks at each access.

Along each axis, element `i` of a block has the index `offset + i + shift`. The offset is a scalar, and the
shift a tile with the block's shape. All of it is 64-bit. A shift that is zero, or the same along a row, costs
nothing once the compiler has seen that.
"""

import dataclasses
import inspect
from collections.abc import Sequence
from typing import Any

from triton.language import core

from anytile.frontend import joining
from anytile.frontend.slicing import reshape
from anytile.frontend.values import as_list, shape_of, unwrap


@dataclasses.dataclass(frozen=True)
class BlockPointerType(core.base_type):
    base: Any
    block_shape: tuple[int, ...]

    @property
    def element_ty(self) -> Any:
        return core.block_type(self.base.element_ty, list(self.block_shape))

    def _part_types(self) -> list[Any]:
        rank = len(self.block_shape)
        return [self.base, *[core.int64] * (3 * rank), *[core.block_type(core.int64, list(self.block_shape))] * rank]

    def _flatten_ir_types(self, builder: Any, out: list[Any]) -> None:
        out.extend(part.to_ir(builder) for part in self._part_types())

    def _unflatten_ir(self, handles: list[Any], cursor: int) -> tuple["BlockPointer", int]:
        base, *rest = (core.tensor(*pair) for pair in zip(handles[cursor:], self._part_types(), strict=False))
        rank = len(self.block_shape)
        groups = [rest[first : first + rank] for first in range(0, len(rest), rank)]
        return BlockPointer(self, base, *groups), cursor + 1 + len(rest)

    def mangle(self) -> str:
        return f"BP{self.base.mangle()}_{'_'.join(map(str, self.block_shape))}BP"


@dataclasses.dataclass(frozen=True, eq=False)
class BlockPointer(core.base_value):
    type: BlockPointerType
    base: Any
    extents: list[Any]
    strides: list[Any]
    offsets: list[Any]
    shifts: list[Any]

    @property
    def dtype(self) -> Any:
        return self.base.dtype

    @property
    def description(self) -> str:
        return f"a block pointer to {self.dtype.element_ty} with blocks of shape {self.type.block_shape}"

    def _flatten_ir(self, handles: list[Any]) -> None:
        handles.extend(part.handle for part in (self.base, *self.extents, *self.strides, *self.offsets, *self.shifts))

    def _set_name(self, builder: Any, name: str) -> None:
        """The parts keep the names of what they were made from."""

    @core.builtin
    def advance(self, offsets: Any, _semantic: Any = None) -> Any:
        return advance(self, offsets, _semantic=_semantic)

    @core.builtin
    def load(self, *args: Any, _semantic: Any = None, **options: Any) -> Any:
        return load(self, *args, _semantic=_semantic, **options)

    @core.builtin
    def store(self, *args: Any, _semantic: Any = None, **options: Any) -> Any:
        return store(self, *args, _semantic=_semantic, **options)

    @core.builtin
    def __add__(self, step: Any, _semantic: Any = None) -> "BlockPointer":
        return _move(_semantic, self, [*[0] * (len(self.offsets) - 1), step])

    @core.builtin
    def __sub__(self, step: Any, _semantic: Any = None) -> "BlockPointer":
        return _move(_semantic, self, [*[0] * (len(self.offsets) - 1), _semantic.minus(_wide(_semantic, step))])


def _wide(semantic: Any, value: Any) -> Any:
    value = semantic.to_tensor(unwrap(value))
    if not value.dtype.is_int():
        raise TypeError(f"a block pointer's shape, strides and offsets must be integers, not {value.dtype}")
    return semantic.cast(value, core.int64)


def _stretch(semantic: Any, tile: Any, shape: Sequence[int], what: str) -> Any:
    """Broadcasts as NumPy does."""
    given = [1] * (len(shape) - len(tile.shape)) + shape_of(tile)
    if len(given) != len(shape) or any(have not in (1, want) for have, want in zip(given, shape, strict=True)):
        raise ValueError(f"{what} of shape {tuple(shape_of(tile))} does not broadcast to the block, {tuple(shape)}")
    if tile.type.is_block():
        for _ in range(len(shape) - len(tile.shape)):
            tile = semantic.expand_dims(tile, 0)
    return semantic.broadcast_impl_shape(tile, list(shape))


@core.builtin
def make(
    base: Any, shape: Any, strides: Any, offsets: Any, block_shape: Any, order: Any, _semantic: Any = None
) -> BlockPointer:
    semantic = _semantic
    if not isinstance(base, core.tensor) or not base.type.is_ptr():
        raise TypeError("the base of a block pointer must be one pointer")
    block = as_list(block_shape)
    rank = len(core.block_type(core.int64, block).shape)  # This also checks the extents.
    if any(len(as_list(values)) != rank for values in (shape, strides, offsets, order)):
        raise ValueError(f"a block of shape {tuple(block)} needs {rank} of each of shape, strides, offsets and order")
    if sorted(as_list(order)) != list(range(rank)):
        raise ValueError(f"order must name each of the axes 0 to {rank - 1} once")
    if base.type.element_ty == core.int1:
        base = semantic.cast(base, core.pointer_type(core.int8, base.type.address_space))

    def scalars(values: Any) -> list[Any]:
        wide = [_wide(semantic, value) for value in as_list(values)]
        if any(value.numel.value != 1 for value in wide):
            raise TypeError("a block pointer's shape and strides must be scalars")
        return [reshape(semantic, value, []) for value in wide]

    zeros = [semantic.full(block, 0, core.int64)] * rank
    origin = BlockPointer(
        BlockPointerType(base.type, tuple(block)), base, scalars(shape), scalars(strides), scalars([0] * rank), zeros
    )
    return _move(semantic, origin, offsets)


@core.must_use_result
@core.builtin
def advance(base: Any, offsets: Any, _semantic: Any = None) -> BlockPointer:
    if not isinstance(base, BlockPointer):
        raise TypeError("tl.advance takes a block pointer")
    return _move(_semantic, base, offsets)


def _move(semantic: Any, pointer: BlockPointer, steps: Any) -> BlockPointer:
    steps, block = as_list(steps), pointer.type.block_shape
    if len(steps) != len(block):
        raise ValueError(f"a block of shape {block} needs {len(block)} offsets, not {len(steps)}")
    offsets, shifts = list(pointer.offsets), list(pointer.shifts)
    for axis, step in enumerate(steps):
        if isinstance(step, int) and step == 0:
            continue
        step = _wide(semantic, step)
        if step.type.is_block():
            shifts[axis] = semantic.add(shifts[axis], _stretch(semantic, step, block, "an offset"), False)
        else:
            offsets[axis] = semantic.add(offsets[axis], step, False)
    return dataclasses.replace(pointer, offsets=offsets, shifts=shifts)


def _locate(semantic: Any, pointer: BlockPointer, boundary_check: Any) -> tuple[Any, Any]:
    """The address of each element, and a mask if any axis is checked."""
    block = list(pointer.type.block_shape)
    checked = [] if unwrap(boundary_check) is None else as_list(boundary_check)
    if any(axis not in range(len(block)) for axis in checked):
        raise ValueError(f"boundary_check names an axis that a block of shape {tuple(block)} does not have")
    addresses, mask = semantic.splat(pointer.base, block), None
    for axis, size in enumerate(block):
        index = semantic.add(semantic.cast(semantic.arange(0, size), core.int64), pointer.offsets[axis], False)
        for other in range(len(block)):
            index = index if other == axis else semantic.expand_dims(index, other)
        index = semantic.add(index, pointer.shifts[axis], False)
        addresses = semantic.add(addresses, semantic.mul(index, pointer.strides[axis], False), False)
        if axis in checked:
            inside = semantic.and_(
                semantic.greater_equal(index, _wide(semantic, 0)), semantic.less_than(index, pointer.extents[axis])
            )
            mask = inside if mask is None else semantic.and_(mask, inside)
    return addresses, mask


@core.builtin
def load(
    pointer: BlockPointer,
    mask: Any = None,
    other: Any = None,
    boundary_check: Any = (),
    padding_option: Any = "",
    cache_modifier: Any = "",
    eviction_policy: Any = "",
    volatile: Any = False,
    _semantic: Any = None,
) -> Any:
    if unwrap(mask) is not None or unwrap(other) is not None:
        raise ValueError("a load through a block pointer takes boundary_check and padding_option, not mask and other")
    element_type, padding = pointer.dtype.element_ty, unwrap(padding_option)
    if padding not in (None, "", "zero", "nan") or (padding == "nan" and not element_type.is_floating()):
        raise ValueError(f"a block of {element_type} cannot be padded with {padding!r}")
    addresses, mask = _locate(_semantic, pointer, boundary_check)
    if mask is not None:
        zero = 0.0 if element_type.is_floating() else 0
        other = float("nan") if padding == "nan" else zero
    hints = {"cache_modifier": cache_modifier, "eviction_policy": eviction_policy, "volatile": volatile}
    return core.load(addresses, mask, other, **hints, _semantic=_semantic)


@core.builtin
def store(
    pointer: BlockPointer,
    value: Any,
    mask: Any = None,
    boundary_check: Any = (),
    cache_modifier: Any = "",
    eviction_policy: Any = "",
    _semantic: Any = None,
) -> Any:
    if unwrap(mask) is not None:
        raise ValueError("a store through a block pointer takes boundary_check, not mask")
    addresses, mask = _locate(_semantic, pointer, boundary_check)
    value = _stretch(_semantic, _semantic.to_tensor(value), pointer.type.block_shape, "a value")
    return core.store(
        addresses, value, mask, cache_modifier=cache_modifier, eviction_policy=eviction_policy, _semantic=_semantic
    )


def _atomic(update: Any, *operand_names: str) -> Any:
    """One of Triton's atomics, through a block pointer."""

    @core.builtin
    def atomic(
        pointer: BlockPointer, *args: Any, boundary_check: Any = (), _semantic: Any = None, **options: Any
    ) -> Any:
        addresses, inside = _locate(_semantic, pointer, boundary_check)
        given = inspect.signature(update).bind(addresses, *args, **options).arguments
        block = pointer.type.block_shape
        for name in operand_names:
            operand = joining.as_array(_semantic, given[name], pointer.dtype.element_ty)
            given[name] = _stretch(_semantic, operand, block, "a value")
        if inside is not None and update is core.atomic_cas:
            raise ValueError("tl.atomic_cas has no mask, and so takes no boundary_check")
        if inside is not None:
            mask = unwrap(given.get("mask"))
            given["mask"] = inside if mask is None else _semantic.and_(inside, _semantic.to_tensor(mask))
        return update(**given, _semantic=_semantic)

    return atomic


ACCESSES = {core.load: load, core.store: store, core.atomic_cas: _atomic(core.atomic_cas, "cmp", "val")} | {
    update: _atomic(update, "val")
    for update in (getattr(core, f"atomic_{kind}") for kind in ("add", "max", "min", "and", "or", "xor", "xchg"))
}
"""What each of Triton's functions becomes if its first argument is a block pointer."""
