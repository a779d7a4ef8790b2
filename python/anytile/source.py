"""Reading IR, for `anytile.compile` and every command."""

import os
import sys
from pathlib import Path

from anytile.errors import CompileError

STDIN = Path("-")
IR_SUFFIXES = (".ttir", ".ttgir", ".mlir", ".source")
MAX_FILE_BYTES = 1 << 30
"""A file may hold many dumps of a kernel. The importer has a lower limit for the one that it reads."""


def _is_text(source: str) -> bool:
    """IR on one line has a brace, but so may a path."""
    if not source or "\n" in source:
        return True
    return "{" in source and not source.endswith(IR_SUFFIXES) and not os.path.exists(source)


def read_file(path: Path) -> tuple[str, str]:
    """The text of a file or of standard input, and the name that errors give it."""
    is_piped = path == STDIN
    with open(sys.stdin.fileno() if is_piped else path, "rb", closefd=not is_piped) as file:
        is_huge = os.fstat(file.fileno()).st_size > MAX_FILE_BYTES
        content = b"" if is_huge else file.read(MAX_FILE_BYTES + 1)
    name = "<stdin>" if is_piped else os.fsencode(path).decode(errors="replace")
    if is_huge or len(content) > MAX_FILE_BYTES:
        raise CompileError(f"{name}:1:1: error: the file is larger than {MAX_FILE_BYTES >> 30} GiB")
    if content.startswith(b"ML\xefR"):
        raise CompileError(f"{name}:1:1: error: this is MLIR's bytecode, and only text is supported")
    try:
        text = content.decode("utf-16" if content[:2] in (b"\xff\xfe", b"\xfe\xff") else "utf-8-sig")
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        raise CompileError(f"{name}:{line}:1: error: this is not text in UTF-8") from None
    return text.replace("\r\n", "\n").replace("\r", "\n"), name


def read_source(source: str | os.PathLike[str]) -> tuple[str, str]:
    """Like `read_file`, but a string may be the IR itself."""
    if isinstance(source, str) and _is_text(source):
        return source, "<text>"
    return read_file(Path(source))
