"""Hooks that let an error say where in the user's program it is, and what is wrong in the user's terms."""

import ast
import difflib
import re
import traceback
from types import ModuleType
from typing import Any

from triton.compiler.errors import CompilationError
from triton.language import core

from anytile.frontend import Stock
from anytile.frontend.values import describe

_TRITON_NAMES = {
    "array": "stack",
    "astype": "to",
    "clip": "clamp",
    "concat": "cat",
    "concatenate": "cat",
    "flatten": "ravel",
    "matmul": "dot",
    "size": "numel",
    "take_along_axis": "gather",
    "transpose": "trans",
}
"""For those of NumPy."""


def no_attribute(owner: Any, name: str) -> TypeError:
    owner = owner.value if isinstance(owner, core.constexpr) else owner
    public = [it for it in dir(owner) if not it.startswith("_")]
    similar = [it for it in [_TRITON_NAMES.get(name)] if it in public] or difflib.get_close_matches(name, public, 1)
    what = f"the module {owner.__name__}" if isinstance(owner, ModuleType) else describe(owner)
    return TypeError(f"{what} has no attribute '{name}'" + (f"\nnote: did you mean `{similar[0]}`?" if similar else ""))


def _failed_check(error: BaseException) -> str:
    """For one of Triton's assertions that has no message."""
    frames = traceback.extract_tb(error.__traceback__)
    check = (frames[-1].line or "").removeprefix("assert ") if frames else ""
    return f"Triton's {frames[-1].name} does not take this: it requires `{check}`" if check else "Triton refuses this"


def _reason_of(error: CompilationError) -> str:
    """Triton gives the `repr` of an exception, or nothing if the error is in a function that the kernel calls."""
    cause, reason = error.__cause__ or error.__context__, error.error_message or ""
    if isinstance(cause, CompilationError) and (not reason or reason == str(cause)):
        inner = _reason_of(cause)
        place = getattr(cause, "location", "")
        return inner if not place or re.search(r"/triton/language/\w+\.py:", place) else f"{inner}\nnote: in {place}"
    if cause is not None and reason in ("", repr(cause)):
        is_bare = isinstance(cause, KeyError) or not str(cause)
        reason = (
            _failed_check(cause) if isinstance(cause, AssertionError) and is_bare else reason if is_bare else str(cause)
        )
    reason = re.sub(r"'?constexpr\[([^][]*)\]'?", r"\1", reason)
    return re.sub(r"<class '(?:\w+\.)*(\w+)'>", r"\1", reason) or "this assertion does not hold"


def locate_errors(stock: Stock, generator: Any, node: Any) -> Any:
    """Triton's errors count lines from the start of the kernel, and name no file."""
    try:
        return stock(generator, node)
    except CompilationError as error:
        if hasattr(error.node, "lineno") and not hasattr(error, "location"):
            error.location = f"{generator.file_name}:{generator.begin_line + error.node.lineno}:{error.node.col_offset}"
            excerpt = error.message.removesuffix(f"\n{error.error_message}")
            error.message = f"{error.location}: error: {excerpt}\n{_reason_of(error)}"
        raise


def find_attribute(stock: Stock, finder: Any, node: ast.Attribute) -> Any:
    """The pass that finds a kernel's globals knows no lines, so a missing name is left to the code generator."""
    try:
        return stock(finder, node)
    except AttributeError:
        return None


def gather(stock: Stock, semantic: Any, source: Any, index: Any, axis: int) -> Any:
    """The IR reads a narrow index as unsigned, so checked mode could not see that one is negative."""
    if getattr(semantic.builder.options, "anytile_checked", False) and index.dtype in (core.int8, core.int16):
        index = semantic.cast(index, core.int32)
    return stock(semantic, source, index, axis)
