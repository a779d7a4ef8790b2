"""Hooks for reading `x[key]`."""

import ast
from typing import Any

from anytile.frontend import Stock, empty, keys, lists, picking, syntax
from anytile.frontend.values import as_list, describe, is_list, is_number, is_sequence, make_list, make_tuple


def get_item(stock: Stock, tile: Any, key: Any, _semantic: Any = None) -> Any:
    if keys.only_adds_axes(key):
        return stock(tile, key, _semantic=_semantic)
    return picking.get_item(_semantic, tile, key)


def visit_subscript(stock: Stock, generator: Any, node: ast.Subscript) -> Any:
    """For what is not a tile."""
    semantic, owner, key = generator.semantic, generator.visit(node.value), generator.visit(node.slice)
    if isinstance(owner, empty.EmptyTile):
        return picking.get_item(semantic, owner, key)
    if is_number(owner):
        raise TypeError(f"{describe(owner)} has no items")
    if is_sequence(owner):
        key = lists.fold_key(semantic, owner, key)
        if isinstance(key, slice):
            return (make_list if is_list(owner) else make_tuple)(as_list(owner)[key])
        if empty.is_array(key):
            return lists.look_up(semantic, owner, key)
    known = ast.Subscript(syntax.known(owner, node.value), syntax.known(key, node.slice), node.ctx)
    return stock(generator, ast.copy_location(known, node))
