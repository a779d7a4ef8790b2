"""Tiles with no elements, such as `x[:0]`. They exist only in the front end.

To learn what an op gives, Triton tries it on stand-ins whose empty axes have an extent that no other axis shares.
For `e` of shape (0, 6) that is 5: `e * 2.0` comes out as (5, 6), and so is empty, while `tl.sum(e, 0)` comes out as
(6,), and so is a tile of the sum's identity.
"""

import dataclasses
import itertools
import math
from collections.abc import Callable, Sequence
from typing import Any

from triton.compiler.errors import CompilationError
from triton.language import core

from anytile.frontend import regions
from anytile.frontend.values import describe, leaves_of, make_tuple, map_leaves, shape_of

_IDENTITIES = {"all": 1, "mean": math.nan} | dict.fromkeys(
    ["sum", "xor_sum", "reduce_or", "any", "dot", "histogram"], 0
)


@dataclasses.dataclass(frozen=True)
class EmptyType(core.base_type):
    shape: tuple[int, ...]
    element_ty: Any

    def _flatten_ir_types(self, builder: Any, out: list[Any]) -> None:
        """It has no part in the IR."""

    def _unflatten_ir(self, handles: list[Any], cursor: int) -> tuple["EmptyTile", int]:
        return EmptyTile(self.shape, self.element_ty), cursor

    def mangle(self) -> str:
        return f"E{self.element_ty.mangle()}_{'_'.join(map(str, self.shape))}E"


class EmptyTile(core.base_value):
    def __init__(self, shape: Sequence[int], dtype: Any) -> None:
        self.type = EmptyType(tuple(shape), dtype)
        self.shape, self.dtype, self.numel = make_tuple(shape), dtype, core.constexpr(0)
        self.description = f"an empty tile of {dtype} with shape {tuple(shape)}"

    def _flatten_ir(self, handles: list[Any]) -> None:
        """It has no part in the IR."""

    def _set_name(self, builder: Any, name: str) -> None:
        """There is nothing to name."""


def is_array(value: Any) -> bool:
    """Whether it has a shape and a type of element: a scalar, or a tile that may be empty."""
    return isinstance(value, core.tensor | EmptyTile)


def is_among(*values: Any) -> bool:
    return any(isinstance(leaf, EmptyTile) for leaf in leaves_of(values))


def _unshared_extent(operands: Sequence[Any]) -> int:
    """The least odd prime that divides no extent of the operands."""
    extents = [extent for leaf in leaves_of(operands) if is_array(leaf) for extent in shape_of(leaf) if extent]
    extents += [leaf for leaf in leaves_of(operands) if isinstance(leaf, int) and leaf]
    primes = (odd for odd in itertools.count(3, 2) if all(odd % factor for factor in range(3, odd, 2)))
    return next(prime for prime in primes if all(extent % prime for extent in extents))


def apply(generator: Any, name: str, operands: Sequence[Any], compute: Callable[..., Any]) -> Any:
    """`compute(*operands)`, where some are empty. `name` is that of the function."""
    marked = _unshared_extent(operands)

    def stand_in(leaf: Any) -> Any:
        if not isinstance(leaf, EmptyTile):
            return leaf
        shape = [extent or marked for extent in shape_of(leaf)]
        return regions.undefined(generator.builder, core.block_type(leaf.dtype, shape))

    def outcome(leaf: Any) -> Any:
        if not isinstance(leaf, core.tensor):
            return leaf
        if leaf.dtype == core.void:
            return None
        shape = [extent if extent % marked else 0 for extent in shape_of(leaf)]
        if 0 in shape:
            return EmptyTile(shape, leaf.dtype)
        if name not in _IDENTITIES:
            raise ValueError(f"{name} has no value for an empty tile\nnote: test the length first, as in `if i > 0:`")
        return generator.semantic.full(shape, _IDENTITIES[name], leaf.dtype)

    try:
        with regions.trial(generator):
            result = compute(*(map_leaves(stand_in, it) if is_among(it) else it for it in operands))
    except (CompilationError, ValueError):  # Its message would have the stand-ins' shapes.
        arrays = " and ".join(describe(leaf) for leaf in leaves_of(operands) if is_array(leaf))
        raise ValueError(f"{name} cannot take {arrays}") from None
    return map_leaves(outcome, result)
