"""Runs an export with stock LLVM alone: `mlir-opt`, `mlir-translate`, `llc` and `ld.lld`."""

import collections
import ctypes
import functools
import itertools
import os
import re
import struct
import subprocess
import tempfile
from pathlib import Path

import anytile
from anytile import _native
from anytile.host import HostLauncher, flatten

LLVM = Path(os.environ.get("LLVM", "/usr/lib/llvm-22"))
MANUAL = Path(__file__).parents[2] / "docs" / "linalg.md"
# The pipeline under test is the one that the manual gives.
PASSES = re.findall(r"--[\w=-]+", re.search(r"(?s)\nmlir-opt (.*?) -o ", MANUAL.read_text())[1])
INTERPRET = _native.interpret


def tool(name, *words, text=None):
    done = subprocess.run([LLVM / "bin" / name, *words], input=text, capture_output=True, text=True)
    if done.returncode:
        raise RuntimeError(f"{name} failed: {done.stderr[:600]}")
    return done.stdout


def to_llvm(exported):
    return tool("mlir-translate", "--mlir-to-llvmir", text=tool("mlir-opt", *PASSES, text=exported))


def build(exported, optimise=False):
    """A shared library. It needs `memrefCopy` from MLIR's runtime, and conversions of halves from compiler-rt."""
    code = to_llvm(exported)
    if optimise:
        code = tool("opt", "-O2", "-S", text=code)
    (builtins,) = LLVM.glob("lib/clang/*/lib/*/libclang_rt.builtins-x86_64.a")
    ctypes.CDLL(str(LLVM / "lib" / "libmlir_c_runner_utils.so"), ctypes.RTLD_GLOBAL)
    with tempfile.TemporaryDirectory() as folder:
        obj, library = f"{folder}/kernel.o", f"{folder}/kernel.so"
        tool("llc", "-O2" if optimise else "-O0", "--relocation-model=pic", "--filetype=obj", "-o", obj, text=code)
        tool("ld.lld", "-shared", "-Bsymbolic", obj, builtins, "-o", library)
        return ctypes.CDLL(library)


def run_grid(function, types, grid, packed):
    """`packed` has 8 bytes for each argument. On x86-64, a narrow value is the low bits of its register."""
    arguments = []
    for kind, (word,) in zip(types, struct.iter_unpack("8s", packed), strict=True):
        if kind.startswith("*"):  # An unranked memref: its rank, and the address of its descriptor.
            arguments += [ctypes.c_int64(0), ctypes.create_string_buffer(word + word + bytes(8))]
        else:
            arguments.append((ctypes.c_int64 if kind.startswith("i") else ctypes.c_double).from_buffer_copy(word))
    for program in itertools.product(*map(range, reversed(grid))):
        function(*arguments, *grid, *reversed(program))
    ctypes.CDLL(None).fflush(None)


class Executable:
    """Stands where the reference interpreter would. `edit` may change the export before it is built."""

    def __init__(self, text, optimise=False, edit=str):
        (self.name, self.signature), _ = INTERPRET(text, "<text>", None)
        self.exported = anytile.compile(text, "linalg").asm["mlir"]
        self._build = lambda: build(edit(self.exported), optimise)

    @functools.cached_property
    def library(self):
        return self._build()

    def run(self, grid, packed):
        run_grid(self.library[self.name], self.signature.split(";") if self.signature else [], grid, packed)
        return collections.Counter()


class Kernel(Executable):
    target = "linalg"

    def __getitem__(self, grid):
        launcher = HostLauncher(self.signature, checks_bounds=False)
        return lambda *values: self.run((*grid, 1, 1)[:3], launcher.pack([it for v in values for it in flatten(v)]))
