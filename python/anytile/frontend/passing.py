"""Carrying what is known of scalars into a `@triton.jit` function, and out of it.

Triton compiles a function once for each set of argument types, under a name made of those types. A call with known
scalars adds their values to that name, as a call with constexprs does.
"""

import ast
import dataclasses
import inspect
from typing import Any

from triton.language import standard

from anytile.frontend import Stock, scalars, syntax
from anytile.frontend.values import is_list, is_scalar, leaves_of

Numbers = list[int | None]
"""For each leaf of a value, the constant that it is known to be."""


@dataclasses.dataclass
class _Call:
    """What Triton calls a caller's context. The generator of the callee gets it."""

    arguments: dict[str, Numbers] = dataclasses.field(default_factory=dict)
    lists: list[str] = dataclasses.field(default_factory=list)
    """The parameters that are lists, whose types Triton names as it does those of tuples."""
    callee: str = ""

    def mangle(self) -> str:
        known = [f"_{name}_{number}" for name, numbers in self.arguments.items() for number in numbers]
        return "".join([*known, *(f"_list_{name}" for name in self.lists)]).replace("-", "m")

    def initialize_callee(self, function: Any, builder: Any) -> None:
        """The parameters have no names yet, so `visit_function` does the work."""


def _returned(generator: Any) -> dict[str, Numbers]:
    """By the function's name. Its generators share one table of return types, in which this has a place."""
    table: dict[str, Numbers] = generator.function_ret_types.setdefault("anytile.returned", {})
    return table


def _assume(semantic: Any, value: Any, numbers: Numbers) -> None:
    for leaf, number in zip(leaves_of(value), numbers, strict=False):
        scalars.assume_equal(semantic, leaf, number)


def _describe_call(generator: Any, function: Any, args: Any, kwargs: Any) -> _Call:
    call = _Call()
    if function.noinline or (function.fn.__module__.startswith("triton.") and function is not standard.cdiv):
        return call
    for name, value in inspect.signature(function.fn).bind(*args, **kwargs).arguments.items():
        numbers = [scalars.constant(generator.semantic, leaf) if is_scalar(leaf) else None for leaf in leaves_of(value)]
        if any(number is not None for number in numbers):
            call.arguments[name] = numbers
        if is_list(value):
            call.lists.append(name)
    return call


def call_function(stock: Stock, generator: Any, function: Any, args: Any, kwargs: Any, **options: Any) -> Any:
    if generator.is_gluon or options:
        return stock(generator, function, args, kwargs, **options)
    call = _describe_call(generator, function, args, kwargs)
    result = stock(generator, function, args, kwargs, caller_context=call)
    _assume(generator.semantic, result, _returned(generator).get(call.callee, []))
    return result


def name_callee(stock: Stock, *args: Any) -> str:
    name: str = stock(*args)
    if isinstance(args[-1], _Call):
        args[-1].callee = name
    return name


def visit_function(stock: Stock, generator: Any, node: ast.FunctionDef) -> Any:
    generator.semantic.anytile_formulas = scalars.Formulas()
    call = generator.caller_context
    if not isinstance(call, _Call) or not call.arguments:
        return stock(generator, node)

    def assume_arguments() -> None:
        for name, numbers in call.arguments.items():
            _assume(generator.semantic, generator.lscope.get(name), numbers)

    return stock(generator, syntax.starting_with(assume_arguments, node))


def visit_return(stock: Stock, generator: Any, node: ast.Return) -> Any:
    """A result is known if every `return` gives the same."""
    if node.value is None:
        return stock(generator, node)
    value = generator.visit(node.value)
    numbers = [scalars.constant(generator.semantic, leaf) for leaf in leaves_of(value)]
    earlier = _returned(generator).get(generator.function_name, numbers)
    agreed = [new if new == old else None for new, old in zip(numbers, earlier, strict=False)]
    _returned(generator)[generator.function_name] = agreed
    return stock(generator, ast.copy_location(ast.Return(syntax.known(value, node.value)), node))
