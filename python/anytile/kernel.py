"""Compiling Triton IR directly."""

import collections
import os
import re
import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from anytile import _native, arrays, xe
from anytile.cuda.rewriting import Settings, rewrite
from anytile.errors import CompileError, compiling
from anytile.host import HostLauncher, Trace, flatten
from anytile.settings import choose_checked, choose_policy

TARGETS = ("reference", "cpu", "cuda", "xe", "linalg")
STDIN = Path("-")
MAX_FILE_BYTES = 1 << 30
"""A file may hold many dumps of a kernel. The importer has a lower limit for the one that it reads."""


class Kernel:
    """A compiled kernel. Launch it as `kernel[grid](*arguments)`.

    `asm` holds what the compiler made, by format; `asm["source"]` is what it was given.
    After a launch in the Xe emulator, `counts` holds its messages and bytes.
    """

    name: str

    def __init__(self, text: str, file: str, target: str, policy: str | None) -> None:
        self.asm: dict[str, Any] = {"source": text}
        self.file = file
        self.target = target
        self.policy = policy
        self.xe_options = (0, False)
        self.counts: collections.Counter[str] = collections.Counter()

    def __getitem__(self, grid: int | Sequence[int]) -> Callable[..., "Kernel"]:
        extents = [grid] if isinstance(grid, int) else list(grid)
        if not 1 <= len(extents) <= 3:
            raise ValueError(f"a grid has one to three axes, not {len(extents)}")

        def run(*arguments: Any) -> Kernel:
            self.launch((*extents, 1, 1)[:3], arguments)
            return self

        return run

    def launch(self, grid: Sequence[int], arguments: Sequence[Any]) -> None:
        raise NotImplementedError


class HostKernel(Kernel):
    def __init__(
        self, text: str, file: str, target: str, policy: str | None, options: dict[str, Any], checked: bool = False
    ) -> None:
        super().__init__(text, file, target, policy)
        self._arch = str(options.get("arch") or "") if target == "cpu" else ""
        if target == "cpu":
            contract = options.get("enable_fp_fusion", True)
            (self.name, types), self.asm["o"], self.asm["llir"], _ = _native.compile_cpu(
                text, file, contract, b"", self._arch, checked
            )
            if not self._arch:
                self._executable = _native.load(self.asm["o"])
        elif target == "xe":
            self.xe_options = xe.options_of(options)
            (self.name, types), self._executable = _native.emulate(text, file, policy, self.xe_options)
            self.asm = xe.Assembly(text, file, policy, self.xe_options)
        else:
            (self.name, types), self._executable = _native.interpret(text, file, policy)
        self._launcher = HostLauncher(types, checks_bounds=target != "cpu", is_checked=checked)
        self.argument_types = self._launcher.types

    def launch(self, grid: Sequence[int], arguments: Sequence[Any], trace: Trace | None = None) -> None:
        if self._arch:
            raise ValueError(
                f"a kernel compiled with arch={self._arch!r} is for another machine: leave `arch` out to launch it"
            )
        values = [value for argument in arguments for value in flatten(argument)]
        for position, (kind, value) in enumerate(zip(self.argument_types, values, strict=False)):
            wanted = re.fullmatch(r"\*b?([if])(\d+).*", kind)
            if wanted and hasattr(value, "dtype") and value.dtype.itemsize != (int(wanted[2]) + 7) // 8:
                raise TypeError(f"argument {position} points to {kind[1:]}, but was given {value.dtype}")
        self.counts = collections.Counter(self._launcher(self._executable, grid, values, trace))


class CudaKernel(Kernel):
    def __init__(self, text: str, file: str, policy: str | None, options: dict[str, Any]) -> None:
        from triton import TritonError

        from anytile.cuda import stock

        super().__init__(text, file, "cuda", policy)
        legal = rewrite(text, file, Settings(policy or "auto"))[0]
        try:
            self._compiled = stock.compile_text(legal, options)
        except (RuntimeError, TritonError) as error:
            raise CompileError(f"{file}:1:1: error: Triton's NVIDIA back end failed: {error}") from error
        self.name = self._compiled.name
        self.asm = {**self._compiled.asm, **self.asm}

    def launch(self, grid: Sequence[int], arguments: Sequence[Any]) -> None:
        from anytile.cuda import stock

        with stock.active(), arrays.on_gpu(tuple(arguments)) as staged:
            self._compiled[tuple(grid)](*staged)


class ExportedKernel(Kernel):
    """`asm["mlir"]` is for another back end to compile."""

    def __init__(self, text: str, file: str) -> None:
        super().__init__(text, file, "linalg", None)
        self.name, self.asm["mlir"] = _native.export_linalg(text, file)

    def launch(self, grid: Sequence[int], arguments: Sequence[Any]) -> None:
        raise ValueError('an export cannot be launched: give asm["mlir"] to a back end, or compile for "cpu"')


def read_source(source: str | os.PathLike[str]) -> tuple[str, str]:
    """The text of some IR, and the name of its file."""
    if isinstance(source, str) and (not source or "\n" in source or "{" in source):
        return source, "<text>"
    is_piped = Path(source) == STDIN
    with open(sys.stdin.fileno() if is_piped else source, "rb", closefd=not is_piped) as file:
        is_huge = os.fstat(file.fileno()).st_size > MAX_FILE_BYTES
        content = b"" if is_huge else file.read(MAX_FILE_BYTES + 1)
    source = "<stdin>" if is_piped else source
    if is_huge or len(content) > MAX_FILE_BYTES:
        raise CompileError(f"{source}:1:1: error: the file is larger than {MAX_FILE_BYTES >> 30} GiB")
    if content.startswith(b"ML\xefR"):
        raise CompileError(f"{source}:1:1: error: this is MLIR's bytecode, and only text is supported")
    try:
        text = content.decode("utf-16" if content[:2] in (b"\xff\xfe", b"\xfe\xff") else "utf-8-sig")
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        raise CompileError(f"{source}:{line}:1: error: this is not text in UTF-8") from None
    return text.replace("\r\n", "\n").replace("\r", "\n"), str(source)


def compile(
    source: str | os.PathLike[str],
    target: str = "cpu",
    *,
    policy: str | None = None,
    checked: bool | None = None,
    **options: Any,
) -> Kernel:
    """Compiles Triton IR, given as a path or as text, for "cpu", "cuda", "xe", "linalg" or the "reference" interpreter.

    `policy` and `checked` are as for `enable`. `options` are Triton's, such as `num_warps` and `enable_fp_fusion`.
    For "cuda", `arch` is a compute capability such as 90; the default is this machine's GPU, or 90 without one.
    For "cpu", `arch` is LLVM's name for another processor, such as "neoverse-n1", and the kernel cannot be launched.
    For "xe", `wide_transpose=True` allows the transposing load of 32 rows.
    """
    if target not in TARGETS:
        raise ValueError(f"unknown target {target!r}: use one of {', '.join(TARGETS)}")
    if checked and target != "cpu":
        raise ValueError(f'checked mode needs the target "cpu", not {target!r}')
    text, file = read_source(source)
    policy = choose_policy(policy)
    with compiling(file, text):
        if target == "cuda":
            return CudaKernel(text, file, policy, options)
        if target == "linalg":
            return ExportedKernel(text, file)
        return HostKernel(text, file, target, policy, options, target == "cpu" and choose_checked(checked))
