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
def _compiled(source, triple):
    with tempfile.TemporaryDirectory() as folder:
        tool("clang", f"--target={triple}", "-O1", "-c", Path(__file__).with_name(source), "-o", f"{folder}/o")
        return Path(folder, "o").read_bytes()


class Foreign:
    """The arrays are copied to another process and back. Each keeps its place within a page."""

    target = "foreign"
    SOURCES = ("runner.c",)

    def __init__(self, text, contract=False):
        self.kernel = anytile.compile(text, "cpu", arch=self.ARCH, enable_fp_fusion=contract)

    def _run(self, given):
        with tempfile.TemporaryDirectory() as folder:
            objects, program = [Path(folder, "kernel.o")], Path(folder, "program")
            self.write_object(objects[0])
            for source in self.SOURCES:
                objects.append(Path(folder, f"{source}.o"))
                objects[-1].write_bytes(_compiled(source, self.TRIPLE))
            tool("clang", f"--target={self.TRIPLE}", "-fuse-ld=lld", "-static", *objects, "-lm", "-o", program)
            done = subprocess.run([*self.EMULATOR, program], input=given, capture_output=True)
        if done.returncode:
            raise anytile.KernelError(f"exit status {done.returncode}: {done.stderr.decode()}")
        return done.stdout

    def write_object(self, path):
        path.write_bytes(self.kernel.asm["o"])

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


class ArmMatrix(Neon):
    """It also has i8mm and bf16."""

    ARCH = "neoverse-v1"


class Sse(Foreign):
    """The object file itself, on this processor."""

    ARCH, TRIPLE, EMULATOR = "x86-64-v2", "x86_64-linux-gnu", ()


class Avx2(Sse):
    ARCH, EMULATOR = "x86-64-v3", ("qemu-x86_64", "-cpu", "max")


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
define private V @permvar(V %table, <16 x i32> %indices) {
  %memory = alloca V
  store V %table, ptr %memory
  %low = and <16 x i32> %indices, splat (i32 15)
  %addresses = getelementptr float, ptr %memory, <16 x i32> %low
  %y = call V @llvm.masked.gather.v16f32.v16p0(<16 x ptr> align 4 %addresses, <16 x i1> splat (i1 true), V poison)
  ret V %y
}
""".replace("V", "<16 x float>")


def _integer_products(name, lanes, bits, first):
    """Stands in for an instruction that adds up the products in each lane. `first` widens the first factor."""
    group = 32 // bits
    narrow, wide, sums = f"<{lanes * group} x i{bits}>", f"<{lanes * group} x i32>", f"<{lanes} x i32>"
    addend = f"{sums} %s0, " if bits == 8 else ""
    lines = [f"define private {sums} @{name}({addend}{narrow} %x, {narrow} %y) {{"]
    if not addend:
        lines.append(f"%s0 = freeze {sums} zeroinitializer")
    lines += [f"%a = {first} {narrow} %x to {wide}", f"%b = sext {narrow} %y to {wide}", f"%all = mul {wide} %a, %b"]
    for place in range(group):
        picked = ", ".join(f"i32 {lane * group + place}" for lane in range(lanes))
        lines.append(f"%p{place} = shufflevector {wide} %all, {wide} poison, {sums} <{picked}>")
        lines.append(f"%s{place + 1} = add {sums} %s{place}, %p{place}")
    return "\n".join([*lines, f"ret {sums} %s{group}", "}", ""])


AVX512 += _integer_products("pmaddw", 16, 16, "sext")
AVX512 += _integer_products("vpdpbusd", 16, 8, "zext") + _integer_products("vpdpbusd256", 8, 8, "zext")


class Avx512(Foreign):
    """qemu has no AVX-512, so the LLVM IR that was made for it is compiled again for this processor."""

    ARCH, TRIPLE, EMULATOR = "skylake-avx512", "x86_64-linux-gnu", ()

    def write_object(self, path):
        code = re.sub(r"declare .*@llvm\.x86\.avx512.*", "", self.kernel.asm["llir"])
        code = re.sub(r"@llvm\.x86\.avx512(?:\.mask|bf16)?\.(\w+)(?:\.ps|\.sf|\.d)?\.512", r"@\1", code)
        code = code.replace("@llvm.x86.avx512.vpdpbusd.256", "@vpdpbusd256")
        code = re.sub(r"@llvm\.x86\.(ldtilecfg|tile|tdp)", r"@\1", code).replace("i8 immarg", "i8 zeroext")
        tool("llc", "-O1", "-mcpu=native", "--relocation-model=pic", "--filetype=obj", "-o", path, text=code + AVX512)


class Zen4(Avx512):
    """It also multiplies pairs of bf16, and flushes subnormals as it does so."""

    ARCH = "znver4"


class AvxVnni(Avx512):
    """It has VNNI for AVX2's vectors."""

    ARCH = "alderlake"


class Amx(Avx512):
    ARCH, SOURCES = "sapphirerapids", ("runner.c", "amx.c")


def launch(processor, function, grid, *args):
    """Runs a `triton.jit` function."""
    compiled = function.warmup(*args, grid=grid)
    passed = [it for it, kind in zip(args, compiled.src.signature.values(), strict=True) if kind != "constexpr"]
    processor(compiled.asm["source"], contract=True)[grid](*passed)
