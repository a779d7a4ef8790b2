"""Hooks that let an error say where in the user's program it is, and what is wrong in the user's terms."""

import ast
import difflib
import re
import traceback
from types import ModuleType
from typing import Any

from triton.compiler.errors import CompilationError
from triton.language import core

from anytile.frontend import Stock, liveness
from anytile.frontend.values import describe, is_sequence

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

_ADVICE = {
    "redefines it as|Mismatched type for": "give it one type and shape in both branches, or use two names",
    "is re-assigned to": "give it a first value of that type and shape, or unroll the loop with `tl.static_range`",
    "more than one value is ambiguous": "reduce it with tl.any or tl.all, or choose for each element with tl.where",
    "simultaneous multiple comparison": "write `(a < b) & (b < c)`",
    "of type .*tuple.* to tensor": "make it a tile with tl.stack",
    "incompatible dimensions at index": "shapes are broadcast as in NumPy, and `x[:, None]` adds an axis",
}
"""For Triton's own messages."""


def no_attribute(owner: Any, name: str) -> TypeError:
    owner = owner.value if isinstance(owner, core.constexpr) else owner
    if is_sequence(owner) and name in ("dtype", "shape"):
        return TypeError(f"{describe(owner)} has no {name}\nnote: make it a tile with tl.stack")
    public = [it for it in dir(owner) if not it.startswith("_")]
    similar = [it for it in [_TRITON_NAMES.get(name)] if it in public] or difflib.get_close_matches(name, public, 1)
    what = f"the module {owner.__name__}" if isinstance(owner, ModuleType) else describe(owner)
    return TypeError(f"{what} has no attribute '{name}'" + (f"\nnote: did you mean `{similar[0]}`?" if similar else ""))


def _message_of(error: BaseException) -> str:
    """Many of Triton's assertions have none, and its `AttributeError`s speak of its own objects."""
    if str(error) and not isinstance(error, AttributeError | KeyError):
        return str(error)
    frame = traceback.extract_tb(error.__traceback__)[-1]
    if isinstance(error, AssertionError) and frame.line:
        return f"Triton's {frame.name} requires `{frame.line.removeprefix('assert ')}`, which does not hold here"
    culprit = getattr(error, "obj", None)
    if isinstance(culprit, core.tuple | core.tuple_type):
        return "a list or a tuple cannot be used here\nnote: make it a tile with tl.stack"
    if isinstance(error, AttributeError) and (culprit is not None or "NoneType" in str(error)):
        return f"{describe(culprit)} cannot be used here\nnote: check the order and the kinds of the arguments"
    return f"Triton's {frame.name} cannot take this: {error}"


def _reason_of(error: CompilationError) -> str:
    """Triton gives the `repr` of an exception, or nothing if the error is in a function that the kernel calls."""
    cause, reason = error.__cause__ or error.__context__, error.error_message or ""
    if isinstance(cause, CompilationError) and reason in ("", str(cause)):
        place, inner = getattr(cause, "location", ""), getattr(cause, "reason", None) or _reason_of(cause)
        return inner if not place or re.search(r"/triton/language/\w+\.py:", place) else f"{inner}\nnote: in {place}"
    if cause is not None and reason in ("", str(cause), repr(cause)):
        reason = _message_of(cause)
    reason = re.sub(r"constexpr\[([^][]*)\]", r"\1", reason)
    return re.sub(r"<class '(?:\w+\.)*(\w+)'>", r"\1", reason) or "this assertion does not hold"


def _with_advice(reason: str, function: ast.FunctionDef) -> str:
    advice = [note for words, note in _ADVICE.items() if re.search(words, reason)]
    if reason.removesuffix(" is not defined") in liveness.writes(function):
        advice.append("what a run-time loop or branch assigns first ends with it, so give it a value beforehand")
    return f"{reason}\nnote: {advice[0]}" if advice and "\nnote: " not in reason else reason


def locate_errors(stock: Stock, generator: Any, node: Any) -> Any:
    """Triton's errors count lines from the start of the kernel, and name no file."""
    try:
        return stock(generator, node)
    except CompilationError as error:
        if hasattr(error.node, "lineno") and not hasattr(error, "location"):
            error.location = f"{generator.file_name}:{generator.begin_line + error.node.lineno}:{error.node.col_offset}"
            error.reason = _with_advice(_reason_of(error), node)
            excerpt = error.message.removesuffix(f"\n{error.error_message}")
            error.message = f"{error.location}: error: {excerpt}\n{error.reason}"
        raise


def find_attribute(stock: Stock, finder: Any, node: ast.Attribute) -> Any:
    """The pass that finds a kernel's globals knows no lines, so a missing name is left to the code generator."""
    try:
        return stock(finder, node)
    except AttributeError:
        return None


def note_origin(stock: Stock, function: Any) -> Any:
    tree = stock(function)
    tree.body[0].anytile_origin = function
    return tree


def find_in_function(stock: Stock, finder: Any, node: Any) -> Any:
    """Triton refuses a function that is not a kernel's, such as `np.sum`, without saying where it is."""
    try:
        return stock(finder, node)
    except RuntimeError as error:
        if not str(error).startswith("Unsupported function referenced") or not hasattr(node, "anytile_origin"):
            raise
        visited = [frame.f_locals.get("node") for frame, _ in traceback.walk_tb(error.__traceback__)]
        culprit = [it for it in visited if isinstance(it, ast.expr)][-1]
        function = node.anytile_origin
        decorators = next(at for at, line in enumerate(function.raw_src) if line.strip().startswith("def "))
        line = function.starting_line_number + decorators + culprit.lineno - 1
        raise RuntimeError(
            f"{function.fn.__code__.co_filename}:{line}:{culprit.col_offset}: error: "
            f"Unsupported function referenced: {ast.unparse(culprit)}\n"
            "note: a kernel can call the functions of `triton.language`, and those marked `@triton.jit`"
        ) from None


def gather(stock: Stock, semantic: Any, source: Any, index: Any, axis: int) -> Any:
    """The IR reads a narrow index as unsigned, so checked mode could not see that one is negative."""
    if getattr(semantic.builder.options, "anytile_checked", False) and index.dtype in (core.int8, core.int16):
        index = semantic.cast(index, core.int32)
    return stock(semantic, source, index, axis)
