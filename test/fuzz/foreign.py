"""Runs code that was made for processors that this machine may not be."""

import ctypes
import functools
import re
import struct
import subprocess
import tempfile
from pathlib import Path

import anytile
from anytile.arrays import address_of, ranges_of
from anytile.host import HostLauncher

from fuzz.stock import tool

BASE, PAGE = 2**36, 4096


@functools.cache
def _runner(triple):
    with tempfile.TemporaryDirectory() as folder:
        tool("clang", f"--target={triple}", "-O1", "-c", Path(__file__).with_name("runner.c"), "-o", f"{folder}/o")
        return Path(folder, "o").read_bytes()


class Foreign:
    """The arrays are copied to another process and back. Each keeps its place within a page."""

    target = "foreign"

    def __init__(self, text, contract=False):
        self.kernel = anytile.compile(text, "cpu", arch=self.ARCH, enable_fp_fusion=contract)

    def _run(self, given):
        with tempfile.TemporaryDirectory() as folder:
            runner, kernel, program = (Path(folder, name) for name in ("runner.o", "kernel.o", "program"))
            runner.write_bytes(_runner(self.TRIPLE))
            self.write_object(kernel)
            tool("clang", f"--target={self.TRIPLE}", "-fuse-ld=lld", "-static", runner, kernel, "-lm", "-o", program)
            done = subprocess.run([*self.EMULATOR, program], input=given, capture_output=True)
        if done.returncode:
            raise anytile.KernelError(f"exit status {done.returncode}: {done.stderr.decode()}")
        return done.stdout

    def launch(self, grid, *values):
        types, memory, places = self.kernel.argument_types, bytearray(1), []
        for begin, end in ranges_of(value for value, kind in zip(values, types, strict=True) if kind[0] == "*"):
            memory += bytes((begin - len(memory)) % PAGE)
            places.append((begin, end, len(memory)))
            memory += ctypes.string_at(begin, end - begin)

        def moved(address):
            return next(BASE + at + address - begin for begin, _, at in reversed(places) if begin <= address)

        values = [moved(address_of(it)) if kind[0] == "*" else it for it, kind in zip(values, types, strict=True)]
        arguments = HostLauncher(";".join(types), checks_bounds=False).pack(values)
        after = self._run(struct.pack("<4i2Q512s", *(*grid, 1, 1, 1)[:4], BASE, len(memory), arguments) + memory)
        for begin, end, at in places:
            ctypes.memmove(begin, after[at : at + end - begin], end - begin)

    def __getitem__(self, grid):
        return functools.partial(self.launch, grid)


class Neon(Foreign):
    """The object file itself, under qemu."""

    ARCH, TRIPLE, EMULATOR = "neoverse-n1", "aarch64-linux-gnu", ("qemu-aarch64",)

    def write_object(self, path):
        path.write_bytes(self.kernel.asm["o"])


# Stand-ins for the AVX-512 instructions that anytile names. `V` is the vector type.
AVX512 = """
define private V @scalef(V %x, V %n, V %rest, i16 %mask, i32 %rounding) {
  %whole = call <16 x i32> @llvm.fptosi.sat(V %n)
  %y = call V @llvm.ldexp(V %x, <16 x i32> %whole)
  ret V %y
}
define private V @range(V %x, V %y, i32 %control, V %rest, i16 %mask, i32 %rounding) {
  %least = call V @llvm.minimumnum(V %x, V %y)
  %most = call V @llvm.maximumnum(V %x, V %y)
  %larger = icmp eq i32 %control, 5
  %z = select i1 %larger, V %most, V %least
  ret V %z
}
define private V @flush(V %x) {
  %tiny = call <16 x i1> @llvm.is.fpclass(V %x, i32 144)
  %zero = call V @llvm.copysign(V zeroinitializer, V %x)
  %y = select <16 x i1> %tiny, V %zero, V %x
  ret V %y
}
define private V @half(<32 x bfloat> %x, <16 x i32> %shift) {
  %pairs = bitcast <32 x bfloat> %x to <16 x i32>
  %moved = shl <16 x i32> %pairs, %shift
  %top = and <16 x i32> %moved, splat (i32 -65536)
  %wide = bitcast <16 x i32> %top to V
  %y = call V @flush(V %wide)
  ret V %y
}
define private V @step(V %sum, <32 x bfloat> %x, <32 x bfloat> %y, <16 x i32> %shift) {
  %a = call V @half(<32 x bfloat> %x, <16 x i32> %shift)
  %b = call V @half(<32 x bfloat> %y, <16 x i32> %shift)
  %c = call V @flush(V %sum)
  %d = call V @llvm.fma(V %a, V %b, V %c)
  %z = call V @flush(V %d)
  ret V %z
}
define private V @dpbf16ps(V %sum, <32 x bfloat> %x, <32 x bfloat> %y) {
  %odd = call V @step(V %sum, <32 x bfloat> %x, <32 x bfloat> %y, <16 x i32> zeroinitializer)
  %z = call V @step(V %odd, <32 x bfloat> %x, <32 x bfloat> %y, <16 x i32> splat (i32 16))
  ret V %z
}
""".replace("V", "<16 x float>")


class Avx512(Foreign):
    """qemu has no AVX-512, so the LLVM IR that was made for it is compiled again for this processor."""

    ARCH, TRIPLE, EMULATOR = "skylake-avx512", "x86_64-linux-gnu", ()

    def write_object(self, path):
        code = re.sub(r"declare .*@llvm\.x86\.avx512.*", "", self.kernel.asm["llir"])
        code = re.sub(r"@llvm\.x86\.avx512(?:\.mask|bf16)\.(\w+)(?:\.ps)?\.512", r"@\1", code)
        tool("llc", "-O1", "-mcpu=native", "--relocation-model=pic", "--filetype=obj", "-o", path, text=code + AVX512)


class Zen4(Avx512):
    """It also multiplies pairs of bf16, and flushes subnormals as it does so."""

    ARCH = "znver4"


def launch(processor, function, grid, *args):
    """Runs a `triton.jit` function."""
    compiled = function.warmup(*args, grid=grid)
    passed = [it for it, kind in zip(args, compiled.src.signature.values(), strict=True) if kind != "constexpr"]
    processor(compiled.asm["source"], contract=True)[grid](*passed)
