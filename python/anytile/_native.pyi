from collections.abc import Callable

class Error(Exception): ...
class Executable: ...

# An interface is a kernel's name, and its argument types joined by semicolons.

def compile_cpu(
    text: str, name: str, contract: bool, values: bytes = b"", arch: str = "", checked: bool = False, /
) -> tuple[tuple[str, str], bytes, str, str]:
    """The interface, an object file, the LLVM IR that it came from, and each bound as `argument:longest`.

    `values` has pairs of i64: the number of an argument, and the value to assume for it.
    A checked kernel takes two more arguments for each pointer: the first address and the size of its array.
    """

def interpret(text: str, name: str, policy: str | None, /) -> tuple[tuple[str, str], Executable]: ...
def survey_cuda(text: str, name: str, settings: str, /) -> str: ...
def rewrite_cuda(text: str, name: str, settings: str, /) -> tuple[str, str]:
    """The new text, and what the launcher must know of it, in JSON."""

def explain_cuda(text: str, name: str, settings: str, /) -> str: ...
def explain_cpu(text: str, name: str, values: bytes, /) -> str: ...
def explain_xe(text: str, name: str, policy: str | None, xe: tuple[int, bool], /) -> str: ...
def emulate(
    text: str, name: str, policy: str | None, xe: tuple[int, bool], /
) -> tuple[tuple[str, str], Executable]: ...
def compile_xe(text: str, name: str, policy: str | None, xe: tuple[int, bool], /) -> tuple[str, str, bytes]:
    """The code of a work-item in MLIR, in LLVM IR and in SPIR-V."""

def export_linalg(text: str, name: str, /) -> tuple[str, str]:
    """The name of the first function, and the module in upstream MLIR."""

def layout(text: str, name: str, column_major: bool, store: bool, wide_transpose: bool, /) -> str: ...
def load(object_file: bytes, /) -> Executable: ...
def pack(kinds: bytes, values: tuple[object, ...], /) -> bytes | None:
    """Each kind is `p`, `i`, `l` or `f`: a pointer, i32, i64 or f32. None unless every value is of the usual type."""

def launch(
    executable: Executable,
    x: int,
    y: int,
    z: int,
    arguments: bytes,
    memory: bytes,
    trace: Callable[[str, str, tuple[int, int, int], bytes], None] | None = None,
    /,
) -> dict[str, int]:
    """`arguments` has 8 bytes for each, and `memory` a pair of addresses for each range that may be touched.

    Returns what the Xe emulator counted.
    """

def host_cpu() -> tuple[str, str]:
    """The processor's name and features."""

def opt_main(argv: bytes, respell: Callable[[str], str], /) -> int:
    """Takes the words of the command line, joined by zero bytes, and what is to be done to the printed IR."""

def thread_count() -> int: ...
