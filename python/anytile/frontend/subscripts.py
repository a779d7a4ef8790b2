"""Hooks for reading `x[key]` and for assigning to it."""

import ast
import copy
from typing import Any

from triton.language import core

from anytile.frontend import Stock, picking, slicing, syntax


def get_item(stock: Stock, tile: Any, key: Any, _semantic: Any = None) -> Any:
    if picking.has_lists(key):
        return picking.get_item(_semantic, tile, key)
    if slicing.only_adds_axes(key):
        return stock(tile, key, _semantic=_semantic)
    return slicing.get_item(_semantic, tile, key)


def _with_known_keys(generator: Any, target: Any) -> Any:
    """`x[f()][g()]` with `f()` and `g()` evaluated, so that it can be read and written without calling them again."""
    if not isinstance(target, ast.Subscript):
        return target
    target = copy.copy(target)
    target.value = _with_known_keys(generator, target.value)
    target.slice = syntax.known(generator.visit(target.slice), target.slice)
    return target


def store(stock: Stock, generator: Any, node: ast.Subscript, value: Any) -> Any:
    """`x[key] = value` is `x = set_item(x, key, value)`, and `x` may be a subscript itself."""
    node = _with_known_keys(generator, node)
    tile, key = generator.visit(node.value), generator.visit(node.slice)
    if not isinstance(tile, core.tensor):
        return stock(generator, node, value)
    if not tile.type.is_block():
        raise TypeError("a scalar has no elements to assign to")
    target: Any = copy.copy(node.value)
    if not isinstance(target, ast.Name | ast.Subscript):
        raise TypeError("only a tile that has a name can be assigned to")
    if isinstance(target, ast.Subscript) and picking.has_lists(generator.visit(target.slice)):
        raise TypeError("a list of indices gives a copy, so assigning to a part of it has no effect: use one subscript")
    target.ctx = ast.Store()
    set_item = picking.set_item if picking.has_lists(key) else slicing.set_item
    return generator.assignTarget(target, set_item(generator.semantic, tile, key, value))


def augment(stock: Stock, generator: Any, node: ast.AugAssign) -> Any:
    """Triton would evaluate the index of `x[f()] += 1` three times."""
    if not isinstance(node.target, ast.Subscript):
        return stock(generator, node)
    node = copy.copy(node)
    node.target = _with_known_keys(generator, node.target)
    return stock(generator, node)


def assign(stock: Stock, generator: Any, node: Any) -> Any:
    """Keeps a constant as it is until the type of the slice is known: Triton would round it to f32."""
    if not isinstance(node, ast.Assign) or len(node.targets) != 1 or not _has_subscript(node.targets[0]):
        return stock(generator, node)
    return _assign_to(stock, generator, node.targets[0], generator.visit(node.value))


def assign_annotated(stock: Stock, generator: Any, node: ast.AnnAssign) -> Any:
    """As in Python, an annotation on `x[key]` means nothing."""
    if isinstance(node.target, ast.Subscript) and node.value:
        return generator.assignTarget(node.target, generator.visit(node.value))
    return stock(generator, node)


def _has_subscript(target: ast.expr) -> bool:
    return any(isinstance(part, ast.Subscript) for part in ast.walk(target))


def _assign_to(stock: Stock, generator: Any, target: ast.expr, value: Any) -> None:
    if isinstance(target, ast.Subscript):
        generator.assignTarget(target, value)
    elif isinstance(target, ast.Tuple | ast.List):
        values = value.value if isinstance(value, core.constexpr) else value
        if not isinstance(values, core.tuple | tuple | list):
            raise TypeError("only a tuple or a list can be unpacked")
        if len(values) != len(target.elts):
            raise ValueError(f"cannot unpack {len(values)} values into {len(target.elts)} targets")
        for inner, item in zip(target.elts, values, strict=True):
            _assign_to(stock, generator, inner, item)
    elif isinstance(target, ast.Starred):
        raise NotImplementedError("a target cannot be starred")
    else:
        stock(generator, ast.copy_location(ast.Assign([target], syntax.known(value, target)), target))
