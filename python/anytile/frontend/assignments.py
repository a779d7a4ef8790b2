"""Hooks for assigning to `x[key]`, and to several targets at once."""

import ast
import copy
from typing import Any

from triton.language import core

from anytile.frontend import Stock, empty, keys, lists, picking, syntax, unrolling
from anytile.frontend.values import describe, is_scalar, is_sequence


def with_known_keys(generator: Any, target: Any) -> Any:
    """`x[f()][g()]` with `f()` and `g()` evaluated, so that it can be read and written without calling them again."""
    if not isinstance(target, ast.Subscript):
        return target
    target = copy.copy(target)
    target.value = with_known_keys(generator, target.value)
    target.slice = syntax.known(generator.visit(target.slice), target.slice)
    return target


def rebind(generator: Any, owner: Any, value: Any) -> None:
    """Gives a new value to the variable, or the part of one, that the expression `owner` reads."""
    if not isinstance(owner, ast.Name | ast.Subscript):
        raise TypeError("only a tile or a list that has a name can be changed\nnote: assign it to a variable first")
    if isinstance(owner, ast.Subscript) and keys.picks(generator.visit(owner.slice)):
        raise TypeError("a list of indices gives a copy, so assigning to a part of it has no effect: use one subscript")
    target = copy.copy(owner)
    target.ctx = ast.Store()
    generator.assignTarget(target, value)


def store(stock: Stock, generator: Any, node: ast.Subscript, value: Any) -> Any:
    """`x[key] = value` is `x = set_item(x, key, value)`, and `x` may be a subscript itself."""
    node = with_known_keys(generator, node)
    owner, key = generator.visit(node.value), generator.visit(node.slice)
    if is_sequence(owner):
        return rebind(generator, node.value, lists.set_item(generator.semantic, owner, key, value))
    if is_scalar(owner):
        raise TypeError("a scalar has no elements to assign to\nnote: to write to memory, use tl.store")
    if not empty.is_array(owner):
        raise TypeError(f"only a tile or a list has items to assign to, and this is {describe(owner)}")
    return rebind(generator, node.value, picking.set_item(generator.semantic, owner, key, value))


def augment(stock: Stock, generator: Any, node: ast.AugAssign) -> Any:
    """Triton would evaluate the index of `x[f()] += 1` three times."""
    if not isinstance(node.target, ast.Subscript):
        return stock(generator, node)
    node = copy.copy(node)
    node.target = target = with_known_keys(generator, node.target)
    if not keys.has_mask(generator.semantic, generator.visit(target.slice)):
        return stock(generator, node)

    def combine(old: Any, operand: Any) -> Any:
        operation = ast.BinOp(syntax.known(old, target), node.op, syntax.known(operand, node.value))
        return generator.visit(ast.copy_location(operation, node))

    return generator.assignTarget(target, picking.Update(generator.visit(node.value), combine))


def assign(stock: Stock, generator: Any, node: Any) -> Any:
    """Keeps a constant as it is until the type of the slice is known: Triton would round it to f32."""
    if not isinstance(node, ast.Assign) or (len(node.targets) == 1 and isinstance(node.targets[0], ast.Name)):
        return stock(generator, node)
    value = generator.visit(node.value)
    for target in node.targets:
        _assign_to(stock, generator, target, value)
    return None


def assign_annotated(stock: Stock, generator: Any, node: ast.AnnAssign) -> Any:
    """As in Python, an annotation on `x[key]` means nothing."""
    if isinstance(node.target, ast.Subscript) and node.value:
        return generator.assignTarget(node.target, generator.visit(node.value))
    return stock(generator, node)


def _suits_stock(target: ast.expr, value: Any) -> bool:
    """Some releases let a tuple have more items than there are names."""
    if not isinstance(target, ast.Tuple):
        return not isinstance(target, ast.Subscript | ast.List | ast.Starred)
    if not isinstance(value, core.tuple) or hasattr(value.type, "anytile_unpacks_whole"):
        return False
    return len(value) >= len(target.elts) and all(map(_suits_stock, target.elts, value))


def _assign_to(stock: Stock, generator: Any, target: ast.expr, value: Any) -> None:
    if _suits_stock(target, value):
        stock(generator, ast.copy_location(ast.Assign([target], syntax.known(value, target)), target))
    elif isinstance(target, ast.Tuple | ast.List):
        for inner, item in unrolling.unpack(generator.semantic, target.elts, value):
            _assign_to(stock, generator, inner, item)
    else:
        generator.assignTarget(target, value)


# Hooks on the pass that finds a kernel's globals, which runs before the code generator and knows only plain targets.


def find_in_assignment(stock: Stock, finder: Any, node: ast.Assign) -> None:
    for target in node.targets:
        stock(finder, ast.Assign([target], node.value))


def find_in_target(stock: Stock, finder: Any, target: ast.expr) -> None:
    if isinstance(target, ast.Tuple | ast.List):
        for inner in target.elts:
            find_in_target(stock, finder, inner)
    else:
        stock(finder, target.value if isinstance(target, ast.Starred) else target)
