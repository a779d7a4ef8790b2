"""Hooks for the variables that a run-time loop or branch changes.

Triton makes a constant of a kernel's argument that is 1, and of a literal that is passed to a function. Such a
parameter becomes a scalar again where a loop or a branch changes it.
"""

import ast
from typing import Any

from triton.language import core

from anytile.frontend import Stock, blocks, branches, liveness, loops
from anytile.frontend.values import at_run_time, describe, handles_of, is_number, leaves_of


class _ParameterChanges(Exception):
    """Stops Triton as it examines a loop, so that it can start again."""


def _is_specialised(generator: Any, name: str, value: Any) -> bool:
    """Whether `name` is a parameter that holds a constant without having asked for one."""
    is_plain = any(parameter.name == name and not parameter.is_constexpr for parameter in generator.jit_fn.params)
    return is_plain and not generator.is_gluon and any(map(is_number, leaves_of(value)))


def _unspecialise(generator: Any, name: str) -> None:
    generator.set_value(name, at_run_time(generator.semantic, generator.lscope[name]))


def _ir_types(generator: Any, value: Any) -> list[str]:
    """Its handles cannot be asked, since Triton has erased the round that made them."""
    types: list[Any] = []
    value.type._flatten_ir_types(generator.builder, types)
    return list(map(str, types))


def check_carried(stock: Stock, generator: Any, name: str, inside: Any, before: Any) -> None:
    if isinstance(inside, core.tensor) and isinstance(before, core.tensor):
        stock(generator, name, inside, before)
        return
    if _is_specialised(generator, name, before) and len(handles_of(inside)) > len(handles_of(before)):
        raise _ParameterChanges(name)
    if isinstance(before, blocks.BlockPointer) and before.type != getattr(inside, "type", None):
        raise TypeError(f"the block pointer {name} changes its type or its block's shape in this loop")
    if type(inside) is not type(before) or (
        isinstance(before, core.tuple) and _ir_types(generator, inside) != _ir_types(generator, before)
    ):
        advice = "use a plain variable" if is_number(before) else "give it a first value of the same type"
        raise TypeError(
            f"Loop carried variable {name} changed type: it is {describe(before)} before this loop, and "
            f"{describe(inside)} after a round\nnote: {advice}, or unroll the loop with `tl.static_range`"
        )
    stock(generator, name, inside, before)


def find_carried(stock: Stock, generator: Any, node: Any, before: dict[str, Any], **options: Any) -> Any:
    """Triton carries what the first round changes. That misses `previous = x` if both start as one value."""
    names, handles, types = stock(generator, node, before, **options)
    carried = set(map(id, handles))
    for name, value in before.items():
        own = handles_of(value)
        is_candidate = name not in (*names, *options.get("ignore", ())) and not carried.isdisjoint(map(id, own))
        if is_candidate and name in liveness.writes_within(loops.function_of(generator).node, node):
            names.append(name)
            handles.extend(own)
            types.append(value.type)
    return names, handles, types


def visit_loop(stock: Stock, generator: Any, node: ast.For | ast.While) -> Any:
    location = generator.builder.get_loc()
    while True:
        try:
            return stock(generator, node)
        except _ParameterChanges as change:
            generator.builder.set_loc(location)
            _unspecialise(generator, *change.args)


def _specialised_targets(generator: Any, node: ast.If) -> list[str]:
    return [
        name for name in sorted(liveness.writes(node)) if _is_specialised(generator, name, generator.lscope.get(name))
    ]


def visit_arms(stock: Stock, generator: Any, *args: Any) -> Any:
    """Lets `visit_branch` see what each arm assigns."""
    generator.anytile_last_branch = stock(generator, *args)
    return generator.anytile_last_branch


def visit_branch(stock: Stock, generator: Any, condition: Any, node: ast.If) -> None:
    """For an `if` with no `return` in it."""
    if not _specialised_targets(generator, node):
        stock(generator, condition, node)
        first, second, _, _, names = generator.anytile_last_branch
        for name in names:
            branches.note_choice(generator.semantic, condition, generator.lscope[name], first[name], second[name])
        return
    then = branches.trace(generator, lambda: generator.visit_compound_statement(node.body))
    otherwise = branches.trace(generator, lambda: generator.visit_compound_statement(node.orelse))
    branches.merge_scopes(branches.Choice(generator, condition, then, otherwise))


def visit_returning_branch(stock: Stock, generator: Any, condition: Any, node: ast.If) -> None:
    for name in _specialised_targets(generator, node):
        _unspecialise(generator, name)
    stock(generator, condition, node)
