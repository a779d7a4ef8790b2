"""Iterating at compile time, over a list, a tuple, the rows of a tile or a range of constants."""

import ast
from typing import Any

from triton.language import core

from anytile.frontend import Stock, lists, scalars
from anytile.frontend.values import as_list, make_list, make_tuple, unwrap

_ADAPTERS: dict[str, Any] = {"enumerate": enumerate, "zip": zip, "reversed": reversed}


def builtin_name(generator: Any, node: ast.expr) -> str | None:
    """The name of a function of Python's that `node` calls, unless the program has its own of that name."""
    match node:
        case ast.Call(func=ast.Name(id=name)) if name not in generator.lscope and name not in generator.gscope:
            return name
    return None


def range_kind(generator: Any, node: ast.expr) -> Any:
    """`range`, `tl.range` or `tl.static_range`, if `node` calls one of them."""
    if not isinstance(node, ast.Call) or builtin_name(generator, node) in (*_ADAPTERS, "list", "tuple"):
        return None
    owner = node.func
    while isinstance(owner, ast.Attribute):
        owner = owner.value
    if owner is not node.func and not isinstance(owner, ast.Name):
        return None  # A method, as in `tl.load(p).split()`, whose owner must be evaluated only once.
    function = unwrap(generator.visit(node.func))
    return next((kind for kind in (range, core.range, core.static_range) if function is kind), None)


def constant_range(generator: Any, call: ast.Call) -> range:
    args, keywords = map(generator.visit, call.args), dict(map(generator.visit, call.keywords))
    bounds = core.range(*args, **keywords)
    what = "a bound of a loop that is unrolled"
    return range(
        *(scalars.require_constant(generator.semantic, it, what) for it in (bounds.start, bounds.end, bounds.step))
    )


def items_of(generator: Any, node: Any) -> list[Any]:
    """What iterating over the expression `node` gives."""
    name = builtin_name(generator, node)
    if name in _ADAPTERS:
        sequences = node.args[:1] if name == "enumerate" else node.args
        args: list[Any] = [items_of(generator, arg) for arg in sequences]
        args += [_option(generator, arg) for arg in node.args[len(sequences) :]]
        options = {keyword.arg: _option(generator, keyword.value) for keyword in node.keywords}
        return list(make_tuple(_ADAPTERS[name](*args, **options)))
    if range_kind(generator, node):
        return list(make_tuple(constant_range(generator, node)))
    if isinstance(node, ast.GeneratorExp):
        return _comprehend(generator, node.elt, node.generators)
    return list(lists.items_of(generator.semantic, generator.visit(node)))


def _option(generator: Any, node: ast.expr) -> int:
    return scalars.require_constant(generator.semantic, generator.visit(node), "this argument")


def unpack(semantic: Any, targets: list[ast.expr], value: Any) -> list[tuple[ast.expr, Any]]:
    """Pairs each of the targets of `a, b, *rest = value` with its part."""
    items = list(lists.items_of(semantic, value))
    star = next((at for at, target in enumerate(targets) if isinstance(target, ast.Starred)), None)
    if star is not None and len(items) >= len(targets) - 1:
        end = len(items) - (len(targets) - star - 1)
        items[star:end] = [make_list(items[star:end])]
    if len(items) != len(targets):
        raise ValueError(
            f"cannot unpack {len(items)} values into {len(targets)} targets\n"
            "note: a tile is unpacked along its first axis, and tl.split takes its last"
        )
    bare = [target.value if isinstance(target, ast.Starred) else target for target in targets]
    return list(zip(bare, items, strict=True))


def bind(generator: Any, target: ast.expr, item: Any) -> None:
    """Gives an unrolled loop's target its value. A constant stays one, as the counter of a `tl.static_range` does."""
    if isinstance(target, ast.Name):
        generator.lscope[target.id] = item
        generator.local_defs.pop(target.id, None)
    elif isinstance(target, ast.Tuple | ast.List):
        for inner, part in unpack(generator.semantic, target.elts, item):
            bind(generator, inner, part)
    else:
        raise TypeError("a loop's target must be a name, or a tuple of names")


def _comprehend(generator: Any, element: ast.expr, clauses: list[ast.comprehension]) -> list[Any]:
    if not clauses:
        return [generator.visit(element)]
    first, results = clauses[0], []
    scope, defined = dict(generator.lscope), dict(generator.local_defs)
    for item in items_of(generator, first.iter):
        bind(generator, first.target, item)
        if all(_holds(generator, test) for test in first.ifs):
            results += _comprehend(generator, element, clauses[1:])
    for name in ast.walk(first.target):
        if isinstance(name, ast.Name):
            for current, before in ((generator.lscope, scope), (generator.local_defs, defined)):
                current.pop(name.id, None)
                current.update({name.id: before[name.id]} if name.id in before else {})
    return results


def _holds(generator: Any, test: ast.expr) -> bool:
    (truth,) = as_list(scalars.folded(generator.semantic, generator.visit(test)))
    if isinstance(truth, core.tensor):
        raise TypeError("a comprehension's condition must be a constant, since it decides the list's length")
    return bool(truth)


def visit_comprehension(stock: Stock, generator: Any, node: ast.ListComp) -> Any:
    return make_list(_comprehend(generator, node.elt, node.generators))
