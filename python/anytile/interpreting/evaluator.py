"""Applies Triton's code generator, and so every hook of ours on it, to values that the interpreter has computed."""

import ast
import functools
from types import SimpleNamespace
from typing import Any

from triton.compiler.code_generator import BoundJITMethod, CodeGenerator
from triton.compiler.errors import CompilationError
from triton.language import core
from triton.runtime import interpreter
from triton.runtime.jit import JITFunction

from anytile.frontend import calls, syntax
from anytile.frontend.values import as_value, is_list, make_list, unwrap

_PLACE = ast.Pass(lineno=1, col_offset=0, end_lineno=1, end_col_offset=0)


class _AsCompiled(JITFunction):
    """One of the functions of Triton's library, in the form that the hooks expect."""

    def __init__(self, interpreted: Any) -> None:
        super().__init__(interpreted.fn)
        self.interpreted = interpreted

    def __eq__(self, other: object) -> bool:
        return other is self or other is self.interpreted

    def __hash__(self) -> int:
        return hash(self.interpreted)


_as_compiled = functools.cache(_AsCompiled)


def to_triton(value: Any) -> Any:
    """As the code generator would hold it."""
    if isinstance(value, list):
        return make_list(map(to_triton, value))
    if isinstance(value, tuple):
        items = [to_triton(item) for item in value]
        return core.tuple(items, core.tuple_type([item.type for item in items], getattr(value, "_fields", None)))
    if isinstance(value, slice):
        bounds = value.start, value.stop, value.step
        return core.slice(*(None if bound is None else to_triton(bound) for bound in bounds))
    return as_value(value)


def to_python(value: Any) -> Any:
    """As the interpreter would hold it."""
    if isinstance(value, core.tuple) and not any(value.type.fields or ()):
        items = [to_python(item) for item in value]
        return items if is_list(value) else tuple(items)
    return unwrap(value)


def known(value: Any) -> Any:
    return syntax.known(to_triton(value), _PLACE)


def _run(generator: Any, function: Any, args: Any, kwargs: Any) -> Any:
    return to_triton(function(*map(to_python, args), **{name: to_python(it) for name, it in kwargs.items()}))


class Evaluator(CodeGenerator):
    is_gluon = False
    jit_fn = SimpleNamespace(src=None)

    def __init__(self, **variables: Any) -> None:
        """It has no module to build, so it sets up only what an expression needs."""
        self.semantic = interpreter.interpreter_semantic
        self.builder = interpreter.interpreter_builder
        self.lscope = {name: to_triton(value) for name, value in variables.items()}
        self.local_defs: dict[str, Any] = {}
        self.gscope: dict[str, Any] = {}
        self.dereference_name = lambda name: self.lscope[name]

    def visit(self, node: Any) -> Any:
        return None if node is None else ast.NodeVisitor.visit(self, node)

    def set_value(self, name: str, value: Any) -> None:
        self.lscope[name] = value

    def call_JitFunction(self, function: Any, args: Any, kwargs: Any, *rest: Any, **options: Any) -> Any:
        return calls.call_library(_run, self, getattr(function, "interpreted", function), args, kwargs)

    def evaluate(self, node: ast.AST) -> Any:
        return to_python(self.visit(ast.fix_missing_locations(ast.copy_location(node, _PLACE))))

    def call(self, function: Any, args: Any, kwargs: dict[str, Any]) -> Any:
        if isinstance(function, interpreter.InterpretedFunction):
            function = _as_compiled(function)
        keywords = {name: to_triton(value) for name, value in kwargs.items()}
        try:
            return to_python(self.call_Function(_PLACE, function, list(map(to_triton, args)), keywords))
        except CompilationError as error:  # It has no source to show, and Python's traceback has.
            raise error.__cause__ or error from None

    def attribute(self, owner: Any, name: str) -> Any:
        """A method may come as a `BoundJITMethod`."""
        return self.get_Attribute(to_triton(owner), name)


def split_method(function: Any) -> tuple[Any, tuple[Any, ...]]:
    """The function, and its first argument if it is bound to one."""
    return (function.__func__, (function.__self__,)) if isinstance(function, BoundJITMethod) else (function, ())
