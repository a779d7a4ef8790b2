"""Where variables are assigned, and which `for` loops have a counter that may be read after they end.

A name is live at a point if some path from there reads it before assigning to it. Every branch counts as a path,
even one that a constexpr rules out.
"""

import ast
from collections.abc import Sequence

from anytile.frontend.lists import METHODS as LIST_METHODS


def live_counters(function: ast.FunctionDef) -> set[ast.expr]:
    """The targets of those loops."""
    found: set[ast.expr] = set()
    _live_before(function.body, set(), set(), found)
    return found


def _reads(node: ast.AST) -> set[str]:
    return {name.id for name in ast.walk(node) if isinstance(name, ast.Name) and isinstance(name.ctx, ast.Load)}


def writes(target: ast.AST) -> set[str]:
    return {name.id for name in ast.walk(target) if isinstance(name, ast.Name) and isinstance(name.ctx, ast.Store)}


def assignments(function: ast.FunctionDef) -> list[tuple[int, str]]:
    """The line and the name of each variable that is assigned, in whole or in part, or changed by a list's method."""
    found = []
    for node in ast.walk(function):
        match node:
            case ast.Name(ctx=ast.Store()) | ast.Subscript(ctx=ast.Store()):
                root: ast.expr = node
            case ast.Attribute(value=root, attr=method) if method in LIST_METHODS:
                pass
            case _:
                continue
        while isinstance(root, ast.Subscript):
            root = root.value
        if isinstance(root, ast.Name):
            found.append((root.lineno, root.id))
    return found


def _live_before(statements: Sequence[ast.stmt], live: set[str], at_jump: set[str], found: set[ast.expr]) -> set[str]:
    """The names that are live before `statements`, given those that are after them and after a jump out of them."""
    for statement in reversed(statements):
        match statement:
            case ast.For(target=target, iter=iterator, body=body, orelse=orelse):
                live = live | _live_before(orelse, live, at_jump, found)
                if writes(target) & live:
                    found.add(target)
                # A loop may run again, or not at all.
                live = live | (_live_before(body, set(), set(), found) - writes(target))
                _live_before(body, live, live, found)
                live = live | _reads(iterator)
            case ast.While(test=test, body=body, orelse=orelse):
                live = live | _live_before(orelse, live, at_jump, found)
                live = live | _reads(test) | _live_before(body, set(), set(), found)
                _live_before(body, live, live, found)
            case ast.If(test=test, body=body, orelse=orelse):
                live = _reads(test).union(*(_live_before(arm, live, at_jump, found) for arm in (body, orelse)))
            case ast.With(items=items, body=body):
                live = _live_before(body, live, at_jump, found).union(*map(_reads, items))
            case ast.Break() | ast.Continue():
                live = at_jump
            case ast.Assign(targets=targets):
                live = live.difference(*map(writes, targets)) | _reads(statement)
            case ast.AnnAssign(target=target, value=ast.expr()):
                live = (live - writes(target)) | _reads(statement)
            case ast.AugAssign(target=target):
                live = live | writes(target) | _reads(statement)
            case ast.Return():
                live = _reads(statement)
            case _:
                live = live | _reads(statement)
    return live
