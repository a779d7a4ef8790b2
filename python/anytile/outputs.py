"""What a command may write, and where."""

import os
import stat
import sys
from collections.abc import Iterable, Sequence
from pathlib import Path

from anytile.source import STDIN

_SYNONYMS = {"ll": "llir", "obj": "o"}
# The formats that anytile writes, and those that could be taken for them.
_FORMATS = frozenset(
    {"o", "llir", "cubin", "ptx", "ttgir", "ttir", "mlir", "spv", "svg", "json"}
    | {"a", "so", "s", "asm", "bc", "mlirbc", "sass", "fatbin", "amdgcn", "hsaco", "spvasm", "c", "cpp", "cu", "py"}
    | {"png", "jpg", "jpeg", "gif", "pdf", "html", "svgz", "npy"}
)


def choose_format(output: Path, formats: Sequence[str], writer: str) -> str:
    """The one of `formats` that the output's suffix names. A suffix that names no format gets the first."""
    suffix = output.suffix[1:].lower()
    suffix = _SYNONYMS.get(suffix, suffix)
    if suffix in formats:
        return suffix
    if suffix in _FORMATS:
        choices = ", ".join(".ll" if name == "llir" else f".{name}" for name in formats)
        raise ValueError(f"{output} has the suffix of another format: {writer} writes {choices}")
    return formats[0]


def _would_overwrite(output: Path, source: Path) -> bool:
    """Sees through links, and through standard input that comes from a file."""
    try:
        read = os.fstat(sys.stdin.fileno()) if source == STDIN else source.stat()
        return stat.S_ISREG(read.st_mode) and os.path.samestat(read, os.stat(output))
    except OSError:  # A new output is safe, and reading reports a missing input.
        return False


def spare_inputs(output: Path, inputs: Iterable[Path]) -> None:
    for source in inputs:
        if _would_overwrite(output, source):
            raise ValueError(f"the output would overwrite the input, {output if source == STDIN else source}")
