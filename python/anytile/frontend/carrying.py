"""Hooks for the variables that a run-time loop or branch changes.

Triton makes a constant of a kernel's argument that is 1, and of a literal that is passed to a function. Such a
parameter becomes a scalar again where a loop or a branch changes it.
"""

import ast
from typing import Any

from triton.language import core

from anytile.frontend import Stock, blocks, branches, loops, regions
from anytile.frontend.values import at_run_time, describe, handles_of, is_number, leaves_of


class _ParameterChanges(Exception):
    """Stops Triton as it examines a loop, so that it can start again."""


def _is_specialised(generator: Any, name: str, value: Any) -> bool:
    """Whether `name` is a parameter that holds a constant without having asked for one."""
    is_plain = any(parameter.name == name and not parameter.is_constexpr for parameter in generator.jit_fn.params)
    return is_plain and not generator.is_gluon and any(map(is_number, leaves_of(value)))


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
    """Triton tries one round, and carries the variables that it changes. `before` is the scope around the loop.

    The first round could mislead it: `previous = x` changes nothing if both start as one value, and neither does
    `y = x ** k` while `k` is known to be 1. So the round gets new values for whatever the loop may assign.
    """
    if generator.is_gluon:
        return stock(generator, node, before, **options)
    assigned, parameter = loops.function_of(generator).assigned_within(node), None
    with regions.trial(generator):
        renewed = dict(before)
        for name, value in before.items():
            if (name in assigned or loops.is_hidden(name)) and handles_of(value):
                handles = [generator.builder.create_poison(handle.get_type()) for handle in handles_of(value)]
                # Two copies, since Triton 3.6 lets a builtin change an aggregate in place.
                for scope in (renewed, generator.lscope):
                    scope[name] = value.type._unflatten_ir(handles, 0)[0]
        try:
            names, _, types = stock(generator, node, renewed, **options)
        except _ParameterChanges as change:
            (parameter,) = change.args
    if parameter:
        before[parameter] = generator.lscope[parameter] = at_run_time(generator.semantic, before[parameter])
        return find_carried(stock, generator, node, before, **options)
    generator.lscope, generator.local_defs = dict(before), {}
    return names, [handle for name in names for handle in handles_of(before[name])], types


def _specialised_targets(generator: Any, node: ast.If) -> list[str]:
    assigned = sorted(loops.function_of(generator).assigned_within(node))
    return [name for name in assigned if _is_specialised(generator, name, generator.lscope.get(name))]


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
        generator.set_value(name, at_run_time(generator.semantic, generator.lscope[name]))
    stock(generator, condition, node)
