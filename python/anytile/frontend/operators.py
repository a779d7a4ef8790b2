"""Hooks for the operators that tiles lack in Triton, and for those of block pointers and empty tiles."""

import ast
from typing import Any

from triton.language import core

from anytile import versions
from anytile.frontend import Stock, blocks, dots, empty, functions, joining, syntax
from anytile.frontend.values import describe, is_number, is_sequence, is_tile, unwrap


def add_matmul(methods: dict[Any, str] | None) -> dict[Any, str]:
    """For Triton's table of operators. Older releases list one method for each."""
    return {ast.MatMult: "__matmul__", **(methods or {})}


def add_matmul_and_reflection(methods: dict[Any, tuple[str, ...]] | None) -> dict[Any, tuple[str, ...]]:
    return {ast.MatMult: ("__matmul__", "__rmatmul__", "@"), **(methods or {})}


def _beside_tile(semantic: Any, *operands: Any) -> list[Any]:
    """A list or a tuple that meets a tile becomes one, as in `x * [1, 2, 3]`."""
    if not any(is_tile(it) or isinstance(it, empty.EmptyTile) for it in operands):
        return list(operands)
    return [
        joining.as_array(semantic, it, joining.common_type(semantic, it)) if is_sequence(it) else it for it in operands
    ]


def apply_binary(stock: Stock, generator: Any, node: Any, operator: Any, lhs: Any, rhs: Any) -> Any:
    name = versions.method_of(operator)
    if name == "__add__" and isinstance(rhs, blocks.BlockPointer):
        lhs, rhs = rhs, lhs
    if isinstance(lhs, blocks.BlockPointer):
        if name not in ("__add__", "__sub__"):
            raise TypeError("a block pointer can only be advanced, with +, - or tl.advance")
        return getattr(lhs, name)(rhs, _semantic=generator.semantic)
    lhs, rhs = _beside_tile(generator.semantic, lhs, rhs)
    operands = [unwrap(lhs), unwrap(rhs)]
    is_ours = not generator.is_gluon and all(empty.is_array(it) or is_number(it) for it in operands)
    if is_ours and name == "__matmul__":
        return dots.matmul(generator, *operands)

    def compute(left: Any, right: Any) -> Any:
        if is_ours and name == "__pow__" and not all(map(is_number, operands)):
            return functions.power(generator.semantic, left, right)
        return stock(generator, node, operator, left, right)

    if any(isinstance(it, empty.EmptyTile) for it in operands):
        return empty.apply(generator, "this operator", [lhs, rhs], compute)
    try:
        return compute(lhs, rhs)
    except AttributeError:
        raise TypeError(f"this operator cannot take {describe(lhs)} and {describe(rhs)}") from None


def visit_unary(stock: Stock, generator: Any, node: ast.UnaryOp) -> Any:
    def apply(operand: Any) -> Any:
        if isinstance(node.op, ast.UAdd) and isinstance(operand, core.tensor):
            return operand
        return stock(generator, ast.copy_location(ast.UnaryOp(node.op, syntax.known(operand, node.operand)), node))

    value = generator.visit(node.operand)
    return (
        empty.apply(generator, "this operator", [value], apply) if isinstance(value, empty.EmptyTile) else apply(value)
    )
