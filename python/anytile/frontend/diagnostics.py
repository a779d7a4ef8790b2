"""Hooks that let an error say where in the user's program it is."""

from typing import Any

from triton.compiler.errors import CompilationError
from triton.language import core

from anytile.frontend import Stock


def locate_errors(stock: Stock, generator: Any, node: Any) -> Any:
    """Triton's errors count lines from the start of the kernel, and name no file."""
    try:
        return stock(generator, node)
    except CompilationError as error:
        if hasattr(error.node, "lineno") and not hasattr(error, "location"):
            error.location = f"{generator.file_name}:{generator.begin_line + error.node.lineno}:{error.node.col_offset}"
            error.message = f"{error.location}: error: {error.message}"
        raise


def gather(stock: Stock, semantic: Any, source: Any, index: Any, axis: int) -> Any:
    """The IR reads a narrow index as unsigned, so checked mode could not see that one is negative."""
    if getattr(semantic.builder.options, "anytile_checked", False) and index.dtype in (core.int8, core.int16):
        index = semantic.cast(index, core.int32)
    return stock(semantic, source, index, axis)
