"""The errors that anytile raises. One about a kernel starts with `file:line:column`, and quotes that line."""

import contextlib
import linecache
import re
from collections.abc import Iterator

from anytile import _native


class Error(RuntimeError):
    """The base of anytile's errors."""


class CompileError(Error):
    """A kernel cannot be compiled."""


class KernelError(Error):
    """A running kernel failed an assertion or, in checked mode or the interpreter, did something undefined."""


class CacheError(Error):
    """The compile cache cannot be used, and nothing can stand in for it."""


def quote_source(message: str, name: str = "", text: str = "") -> str:
    """Adds the line that a message points to, and that of each note. `text` is the content of the file `name`."""
    return "\n".join(_quote(part, name, text) for part in re.split(r"\n(?=.*:\d+:\d+: note: )", message))


def _quote(message: str, name: str, text: str) -> str:
    place = re.match(r"(.*?):(\d+):(\d+): ", message)
    if not place:
        return message
    file, number, column = place[1], int(place[2]), int(place[3])
    lines = text.split("\n") if file == name else linecache.getlines(file)
    if not 0 < number <= len(lines):
        return message
    line = lines[number - 1].rstrip()
    if file != name:  # Triton counts columns after removing the kernel's indent, so a caret would mislead.
        return f"{message}\n    {line.strip()}"
    skipped = max(0, column - 100)
    return f"{message}\n{line[skipped : column + 100]}\n{'^':>{column - skipped}}"


@contextlib.contextmanager
def compiling(name: str = "", text: str = "") -> Iterator[None]:
    """Turns the native compiler's errors into `CompileError`."""
    try:
        yield
    except _native.Error as error:
        raise CompileError(quote_source(str(error), name, text)) from None
