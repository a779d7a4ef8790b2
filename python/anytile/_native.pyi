from collections.abc import Callable, Sequence
from typing import Any

class Error(Exception): ...
class Executable: ...
class LengthChooser: ...

class Run:
    """Calls `JITFunction.run`. A subclass has `stock`, `variant`, and the methods `has_numpy` and `stage`."""

    def __call__(self, *args: Any, **kwargs: Any) -> Any: ...

class Dispatcher:
    """A launcher for Triton that picks a variant at each launch. A subclass has the methods `describe` and `load`."""

    def __init__(
        self, survey: str, max_sets: int, leaves: list[Any], first_end: int, argument_count: int, /
    ) -> None: ...
    def __call__(self, *arguments: Any) -> None: ...
    def assume(self, *arguments: Any) -> str:
        """The assumptions, in JSON, of the variant that such a launch would run. Null pointers count as aligned."""

    def last_kernel(self) -> Any:
        """The variant that this thread has just launched, or None."""

    def is_watching(self) -> bool:
        """Whether a choice may depend on the arguments."""

# An interface is a kernel's name, and its argument types joined by semicolons.

def export_cpu(
    text: str, file: str, contract: bool, arch: str, name: str
) -> tuple[tuple[str, str], str, str, bytes]: ...
def compile_cpu(
    text: str,
    name: str,
    contract: bool,
    values: bytes = b"",
    arch: str = "",
    checked: bool = False,
    strict: bool = False,
    trims: bool = True,
    /,
) -> tuple[tuple[str, str], bytes, str, str]:
    """The interface, an object file, the LLVM IR that it came from, and each bound as `argument:longest`.

    `values` has pairs of i64: the number of an argument, and the value to assume for it.
    A checked kernel takes two more arguments for each pointer: the first address and the size of its array.
    """

def interpret(text: str, name: str, policy: str | None, /) -> tuple[tuple[str, str], Executable]: ...
def emulate_hopper(thread_code: str, name: str, seed: int, /) -> tuple[tuple[str, str], Executable]:
    """`seed` decides the order of the warps. A tensor map is passed as in `lib/Emulator/Hopper/TensorMap.h`."""

def survey_cuda(text: str, name: str, settings: str, /) -> str: ...
def rewrite_cuda(text: str, name: str, settings: str, /) -> tuple[str, str]:
    """The new text, and what the launcher must know of it, in JSON."""

def scan(text: str, /) -> tuple[bool, bool, bool, bool]:
    """The fields of `cuda.rewriting.Scan`."""

def respell(text: str, gpu_barrier: bool, flat_descriptors: bool, cache_policies: bool, /) -> str: ...
def length_chooser(bounds: list[Sequence[int]], max_sets: int, least_elements: int, /) -> LengthChooser:
    """Each bound is the number of an argument, and the longest length at which trimming pays."""

def choose_lengths(chooser: LengthChooser, programs: int, values: Sequence[Any], /) -> tuple[int, ...]:
    """The number of each argument whose value is to be assumed, followed by that value."""

def generate_hopper(text: str, name: str, settings: str, /) -> tuple[str, str, str, str, str, str]:
    """The fields of `cuda.hopper.Generated`, with the facts in JSON."""

def explain_cuda(text: str, name: str, settings: str, /) -> str: ...
def explain_cpu(text: str, name: str, values: bytes, /) -> str: ...
def explain_xe(text: str, name: str, policy: str | None, xe: tuple[Any, ...], /) -> str: ...
def emulate(text: str, name: str, policy: str | None, xe: tuple[Any, ...], /) -> tuple[tuple[str, str], Executable]: ...
def compile_xe(
    text: str, name: str, policy: str | None, xe: tuple[Any, ...], /
) -> tuple[str, str, bytes, tuple[str, str], list[str]]:
    """The code of a work-item in MLIR, in LLVM IR and in SPIR-V; the interface; and each recorded assertion."""

def opencl_devices() -> str:
    """In JSON, the fields of each `opencl.Device` but its number."""

def build_opencl(device: int, spirv: bytes, options: str, /) -> bytes:
    """The driver's own binary."""

def load_opencl(
    device: int, binary: bytes, options: str, signature: tuple[str, list[tuple[int, bool]], list[str]], copies: bool, /
) -> Executable:
    """`signature` is that of `lib/Runtime/OpenCl/Kernel.h`."""

def stray_access(text: str, name: str, /) -> str:
    """The location of the first access whose address may come from no pointer argument, or an empty string."""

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
    find: Callable[[int], tuple[int, int]] | None = None,
    layouts: bytes = b"",
    /,
) -> dict[str, int]:
    """`arguments` has 8 bytes for each, and `memory` a pair of addresses for each range that may be touched.

    `find` gives the live array that an address is in. For a strict kernel, `layouts` describes each pointer's array.
    Returns what the Xe emulator counted.
    """

def host_cpu() -> tuple[str, str]:
    """The processor's name and features."""

def opt_main(argv: bytes, respell: Callable[[str], str], read: Callable[[str], tuple[str, str]], /) -> int:
    """Takes the words of the command line joined by zero bytes, a filter for the printed IR, and a reader of files."""

def track_allocation(begin: int, end: int, /) -> None:
    """Fills new memory with a pattern, and has strict mode take it as unwritten."""

def forget_allocation(begin: int, /) -> None: ...
def thread_count() -> int: ...
def written_arguments(text: str, name: str, /) -> list[str]:
    """For each argument, the location of the first store or atomic that may reach it, or an empty string."""
