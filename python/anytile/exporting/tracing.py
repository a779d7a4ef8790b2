"""Gets the IR of a kernel in a Python file, from a signature and constants that are given as text."""

import ast
import importlib.util
import inspect
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import triton
import triton.language as tl
from triton.compiler import ASTSource, make_backend

import anytile
from anytile.cuda.stock import front_end
from anytile.errors import CompileError, quote_source
from anytile.exporting.header import C_TYPES


class Traced(NamedTuple):
    text: str
    types: list[str]
    """Of its arguments, as Triton spells them. The IR does not tell which are unsigned."""


def _error(kernel: Any, problem: str) -> CompileError:
    code = kernel.fn.__code__
    return CompileError(quote_source(f"{code.co_filename}:{kernel.starting_line_number}:1: error: {problem}"))


def _run_file(path: Path) -> dict[str, Any]:
    """It is imported, so what it keeps for `__main__` does not run."""
    spec = importlib.util.spec_from_file_location(f"exported_{path.stem}", path)
    assert spec and spec.loader, "a file named *.py has a loader"
    sys.path[:0] = [str(path.absolute().parent), str(Path.cwd())]
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return vars(module)


def _unwrapped(value: Any) -> Any:
    """The kernel under `triton.autotune` and `triton.heuristics`."""
    while isinstance(value, triton.runtime.Autotuner | triton.runtime.Heuristics):
        value = value.fn
    return value


def _find_kernel(path: Path, name: str | None) -> Any:
    members = {key: _unwrapped(value) for key, value in _run_file(path).items()}
    kernels = {key: value for key, value in members.items() if isinstance(value, triton.JITFunction)}
    if name is None and len(kernels) == 1:
        (name,) = kernels
    if not kernels:
        raise CompileError(f"{path}:1:1: error: this file has no `triton.jit` function")
    if name not in kernels:
        problem = f"has no kernel named {name!r}" if name else "has several kernels"
        raise CompileError(f"{path}:1:1: error: this file {problem}: give --kernel one of {', '.join(kernels)}")
    return kernels[name]


def _constant(kernel: Any, name: str, text: str) -> Any:
    dtype = getattr(tl, text.removeprefix("tl."), None) if text.startswith("tl.") else None
    if isinstance(dtype, tl.dtype):
        return dtype
    try:
        return ast.literal_eval(text)
    except (ValueError, SyntaxError):
        forms = "a literal of Python's, such as 128, True or 'relu' with its quotes, or a type such as tl.float16"
        raise _error(kernel, f"the constant {name} is {text!r}, which is not {forms}") from None


def _constants(kernel: Any, assignments: Sequence[str]) -> dict[str, Any]:
    constants = {}
    for assignment in assignments:
        name, equals, text = map(str.strip, assignment.partition("="))
        if not equals:
            raise _error(kernel, f"a constant is given as NAME=VALUE, not {assignment!r}")
        if name not in kernel.arg_names:
            raise _error(kernel, f"{kernel.__name__} has no parameter {name!r}, only {', '.join(kernel.arg_names)}")
        if name in constants:
            raise _error(kernel, f"the constant {name} is given twice")
        constants[name] = _constant(kernel, name, text)
    for parameter in kernel.params:
        if parameter.is_constexpr and parameter.name not in constants:
            if parameter.default is inspect.Parameter.empty:
                raise _error(kernel, f"{parameter.name} is a constant, so it needs --constant {parameter.name}=VALUE")
            constants[parameter.name] = parameter.default
    return constants


def _types(kernel: Any, signature: str, constants: dict[str, Any]) -> dict[str, str]:
    """By name, for the parameters that are not constants."""
    parameters = [parameter for parameter in kernel.params if parameter.name not in constants]
    types = [word.replace(" ", "") for word in signature.split(",")] if signature.strip() else []
    if len(types) != len(parameters):
        names = ", ".join(parameter.name for parameter in parameters)
        raise _error(kernel, f"--signature has {len(types)} types, and must have {len(parameters)}, for: {names}")
    for parameter, kind in zip(parameters, types, strict=True):
        if kind.removeprefix("*") not in C_TYPES:
            choices = f"{', '.join(C_TYPES)}, each also after a *"
            raise _error(kernel, f"{parameter.name} has the unknown type {kind!r}: use one of {choices}")
        if parameter.annotation_type not in ("", kind):
            raise _error(kernel, f"{parameter.name} is annotated as {parameter.annotation_type}, and not {kind}")
    return {parameter.name: kind for parameter, kind in zip(parameters, types, strict=True)}


def trace(path: Path, name: str | None, signature: str, assignments: Sequence[str], has_asserts: bool) -> Traced:
    anytile.enable("cpu", checked=False, as_cuda=False)
    kernel = _find_kernel(path, name)
    anytile.enable("cpu", checked=False, as_cuda=False)  # The file may have chosen another device.
    constants = _constants(kernel, assignments)
    types = _types(kernel, signature, constants)
    source = ASTSource(kernel, {name: types.get(name, "constexpr") for name in kernel.arg_names}, constants)
    backend = make_backend(triton.runtime.driver.active.get_current_target())
    options = backend.parse_options({"debug": has_asserts or bool(kernel.debug), "sanitize_overflow": False})
    return Traced(str(front_end(source, backend, options)), list(types.values()))
