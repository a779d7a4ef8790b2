"""Rewrites a kernel's syntax tree to call `operations` and `variables`.

Statements keep their lines, and variables their names.

y = x[1:] @ w    y = _anytile.binary("MatMult", _anytile.get_item(x, _anytile.KEY[1:]), w)
x[i][0] += 1     x: None = _anytile.set_item(owner=x, keys=[..., ...], operation="Add", value=1)
tl.sort(x)       _anytile.callee(_anytile.attribute(tl, "sort"))(x)

An annotation keeps Triton's own rewrite from making a scalar of the value.
"""

import ast
import itertools
from collections.abc import Iterable
from typing import Any

MODULE_NAME, VARIABLES_NAME = "_anytile", "_anytile_variables"
_COMPARISONS = (ast.Eq, ast.NotEq, ast.Lt, ast.LtE, ast.Gt, ast.GtE)


def _ours(name: str, module: str = MODULE_NAME) -> ast.expr:
    return ast.Attribute(ast.Name(module, ast.Load()), name, ast.Load())


def _call(name: str, place: ast.AST, *args: ast.expr) -> ast.expr:
    return ast.copy_location(ast.Call(_ours(name), list(args), []), place)


def _name_of(operator: ast.AST | None) -> ast.expr:
    return ast.Constant(type(operator).__name__ if operator else None)


def _bind(name: str, value: ast.expr, place: ast.AST) -> ast.stmt:
    return ast.copy_location(ast.AnnAssign(ast.Name(name, ast.Store()), ast.Constant(None), value, 1), place)


def _statements(source: str, place: ast.stmt) -> list[ast.stmt]:
    """They all count as the first line of `place`, so a debugger does not stop for them."""
    statements = ast.parse(source).body
    for node in (node for statement in statements for node in ast.walk(statement)):
        vars(node).update(lineno=place.lineno, end_lineno=place.lineno, col_offset=0, end_col_offset=0)
    return statements


def _stored_names(nodes: Iterable[ast.AST]) -> set[str]:
    inner = (it for node in nodes for it in ast.walk(node))
    return {node.id for node in inner if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store)}


class Rewriter(ast.NodeTransformer):
    def __init__(self, tree: ast.AST) -> None:
        nodes = list(ast.walk(tree))
        self._locals = {node.arg for node in nodes if isinstance(node, ast.arg)}
        self._locals |= _stored_names([tree])
        self._locals -= {name for node in nodes if isinstance(node, ast.Global | ast.Nonlocal) for name in node.names}
        self._temporaries = (f"{MODULE_NAME}_{number}" for number in itertools.count())

    def visit_FunctionDef(self, node: ast.FunctionDef) -> Any:
        """Triton reads the annotations of the parameters, so only the body changes."""
        node.body = self.generic_visit(ast.Module(node.body, [])).body  # type: ignore[attr-defined]
        return node

    def visit_match_case(self, node: ast.match_case) -> Any:
        """A pattern is no expression."""
        node.body = self.generic_visit(ast.Module(node.body, [])).body  # type: ignore[attr-defined]
        return node

    def _key(self, node: ast.Subscript) -> ast.expr:
        return ast.Subscript(_ours("KEY"), self.visit(node.slice), ast.Load())

    def visit_Subscript(self, node: ast.Subscript) -> Any:
        if not isinstance(node.ctx, ast.Load):
            return self.generic_visit(node)
        return _call("get_item", node, self.visit(node.value), self._key(node))

    def visit_Attribute(self, node: ast.Attribute) -> Any:
        if not isinstance(node.ctx, ast.Load):
            return self.generic_visit(node)
        return _call("attribute", node, self.visit(node.value), ast.Constant(node.attr))

    def visit_Call(self, node: ast.Call) -> Any:
        """The call itself stays in the kernel's frame, which is where `breakpoint()` stops."""
        self.generic_visit(node)
        node.func = _call("callee", node, node.func)
        return node

    def visit_BinOp(self, node: ast.BinOp) -> Any:
        return _call("binary", node, _name_of(node.op), self.visit(node.left), self.visit(node.right))

    def visit_Compare(self, node: ast.Compare) -> Any:
        if len(node.ops) > 1 or not isinstance(node.ops[0], _COMPARISONS):
            return self.generic_visit(node)
        return _call("binary", node, _name_of(node.ops[0]), self.visit(node.left), self.visit(node.comparators[0]))

    def visit_UnaryOp(self, node: ast.UnaryOp) -> Any:
        if isinstance(node.op, ast.Not):
            return self.generic_visit(node)
        return _call("unary", node, _name_of(node.op), self.visit(node.operand))

    def _variable_of(self, target: ast.expr) -> str | None:
        """The local that a subscript is a part of."""
        whole = target
        while isinstance(whole, ast.Subscript):
            whole = whole.value
        return whole.id if whole is not target and isinstance(whole, ast.Name) and whole.id in self._locals else None

    def _set_item(self, variable: str, target: ast.expr, value: ast.expr, operator: ast.AST | None = None) -> ast.stmt:
        keys: list[ast.expr] = []
        whole = target
        while isinstance(whole, ast.Subscript):
            keys.insert(0, self._key(whole))
            whole = whole.value
        given = {"owner": whole, "keys": ast.List(keys, ast.Load()), "operation": _name_of(operator)}
        # Python evaluates the right side of `=` first, and that of `+=` last.
        given = {**given, "value": value} if operator else {"value": value, **given}
        changed = ast.Call(_ours("set_item"), [], [ast.keyword(*pair) for pair in given.items()])
        return _bind(variable, changed, target)

    def _assign(self, target: ast.expr, value: ast.expr) -> list[ast.stmt]:
        if variable := self._variable_of(target):
            return [self._set_item(variable, target, value)]
        later: list[ast.stmt] = []
        if isinstance(target, ast.Tuple | ast.List) and any(map(self._variable_of, ast.walk(target))):  # type: ignore[arg-type]
            for at, part in enumerate(target.elts):
                if not isinstance(part, ast.Starred):
                    temporary = next(self._temporaries)
                    target.elts[at] = ast.Name(temporary, ast.Store())
                    later += self._assign(part, ast.Name(temporary, ast.Load()))
        elif isinstance(target, ast.Name | ast.Tuple | ast.List):
            value = ast.Call(_ours("assigned", VARIABLES_NAME), [value], [])
        return [ast.copy_location(ast.Assign([self.visit(target)], value), target), *later]

    def visit_Assign(self, node: ast.Assign) -> Any:
        value = self.visit(node.value)
        if len(node.targets) == 1:
            return self._assign(node.targets[0], value)
        temporary = next(self._temporaries)
        statements = [_bind(temporary, value, node)]
        for target in node.targets:
            statements += self._assign(target, ast.Name(temporary, ast.Load()))
        return statements

    def visit_AnnAssign(self, node: ast.AnnAssign) -> Any:
        node.value = node.value and self.visit(node.value)
        variable = self._variable_of(node.target)
        return self._set_item(variable, node.target, node.value) if variable and node.value else node

    def visit_AugAssign(self, node: ast.AugAssign) -> Any:
        if variable := self._variable_of(node.target):
            return self._set_item(variable, node.target, self.visit(node.value), node.op)
        if not isinstance(node.target, ast.Name) or node.target.id not in self._locals:
            return self.generic_visit(node)
        old = ast.Name(node.target.id, ast.Load())
        return _bind(old.id, _call("update", node, _name_of(node.op), old, self.visit(node.value)), node)

    def _visit_loop(self, node: ast.For | ast.While) -> None:
        """A variable that the loop changes may have no value yet."""
        changed = sorted(_stored_names(node.body) & self._locals)
        self.generic_visit(node)
        carry = "try: {0}: None = {1}.carried({0})\nexcept NameError: pass\n"
        node.body[:0] = _statements("".join(carry.format(name, VARIABLES_NAME) for name in changed), node)

    def visit_While(self, node: ast.While) -> Any:
        self._visit_loop(node)
        return node

    def visit_For(self, node: ast.For) -> Any:
        """Triton makes `tl.range` and `tl.static_range` one function, so only their names tell them apart."""
        match node.target, node.iter:
            case ast.Name(id=counter), ast.Call(func=ast.Name(id="range") | ast.Attribute(attr="range")) as call:
                call.func, call.args = _ours("Counters", VARIABLES_NAME), [call.func, *call.args]
            case _:
                return self.generic_visit(node)
        self._visit_loop(node)
        counters = next(self._temporaries)
        start = _statements(f"try: {counter}\nexcept NameError: {counter}: None = {counters}.start()", node)
        made, node.iter = _bind(counters, node.iter, node.iter), ast.Name(counters, ast.Load())
        return [made, *start, node]
