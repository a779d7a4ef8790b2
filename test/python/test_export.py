"""`anytile export`: C programs link its objects, with only the C and maths libraries, natively and under qemu."""

import ctypes
import re
import shlex
import subprocess
import sys
import textwrap
from pathlib import Path
from typing import NamedTuple

import anytile
import numpy as np
import pytest
import torch
import triton
import triton.language as tl
from anytile import cli
from commands import ROOT
from fuzz.stock import tool
from triton.language.extra import libdevice

HERE = Path(__file__)


class Processor(NamedTuple):
    flags: tuple
    triple: str
    emulator: tuple


HOST = Processor((), "x86_64-linux-gnu", ())
ARM = Processor(("--arch", "neoverse-n1"), "aarch64-linux-gnu", ("qemu-aarch64", "-L", "/usr/aarch64-linux-gnu"))
on_both = pytest.mark.parametrize("processor", [HOST, ARM], ids=["host", "arm"])


@pytest.fixture
def export(monkeypatch, tmp_path):
    """Runs the command in this process, from a folder of its own."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", sys.path.copy())

    def run(*words):
        monkeypatch.setattr(sys, "argv", ["anytile", "export", *map(str, words)])
        cli.main()

    yield run
    anytile.disable()


def link_and_run(processor, source):
    """With every object in the folder. `-nodefaultlibs` leaves out the compiler's own libraries."""
    flags = [f"--target={processor.triple}", "-fuse-ld=lld", "-Wall", "-Wextra", "-Werror", "-I.", "-nodefaultlibs"]
    tool("clang", *flags, source, *Path().glob("*.o"), "-lm", "-lc", "-o", "program")
    return subprocess.run([*processor.emulator, "./program"], capture_output=True, text=True, check=True, timeout=120)


def run_c(processor, body):
    includes = "".join(f'#include "{header}"\n' for header in Path().glob("*.h"))
    Path("main.c").write_text(f"{includes}#include <stdio.h>\nint main(void) {{{textwrap.dedent(body)}}}\n")
    return link_and_run(processor, "main.c").stdout


@on_both
def test_the_example_gets_numpy_s_values_by_the_manual_s_commands(export, processor):
    manual = (ROOT / "docs" / "export.md").read_text().replace("\\\n", "")
    commands = re.findall(r"(?m)^anytile export examples/(.*)", manual)
    assert len(commands) == 2
    for file, *words in map(shlex.split, commands):
        export(ROOT / "examples" / file, *words, *processor.flags)
    printed = link_and_run(processor, ROOT / "examples" / "exported.c").stdout
    powers = np.exp(np.sin(np.arange(50 * 37)).reshape(50, 37) @ np.cos(np.arange(37 * 80)).reshape(37, 80))
    np.testing.assert_allclose(np.loadtxt(printed.splitlines()), powers / powers.sum(1, keepdims=True), rtol=1e-5)


@triton.jit
def scalars(out, flag, byte, short, unsigned, long, half, single, double):
    for at, value in enumerate((flag, byte, short, unsigned, long, half, single, double)):
        tl.store(out + at, value.to(tl.float64))


@on_both
def test_each_type_of_scalar_arrives(export, processor):
    signature = "*fp64, i1, i8, i16, u32, i64, fp16, fp32, fp64"
    export(HERE, "--kernel", "scalars", "--signature", signature, "-o", "scalars.o", *processor.flags)
    body = """
        double out[8];
        scalars(NULL, 1, 1, 1, out, true, -3, -300, 4000000000u, -5000000000, 0x3E00, 0.25f, 1e100);
        for (int at = 0; at < 8; ++at) printf("%.17g ", out[at]);
    """
    assert list(map(float, run_c(processor, body).split())) == [1, -3, -300, 4e9, -5e9, 1.5, 0.25, 1e100]


@triton.jit
def uses_the_runtime(source):
    x = tl.load(source + tl.arange(0, 3))
    tl.device_print("sorted", tl.sort(x))
    tl.device_print("erfinv", libdevice.erfinv(x))
    third = tl.full((), 1.0, tl.float32), x.sum() * 0 + 3
    tl.device_print("apart", (libdevice.div_ru(*third) - libdevice.div_rd(*third)) * 2**25)


@on_both
def test_sorting_printing_and_libdevice_come_along(export, processor):
    export(HERE, "--kernel", "uses_the_runtime", "--signature", "*fp32", "--name", "f", "-o", "f.o", *processor.flags)
    printed = run_c(processor, "float x[] = {0.5f, -0.5f, 0}; f(NULL, 1, 1, 1, x);")
    values = [float(line.split()[-1]) for line in printed.splitlines()]
    assert values == [-0.5, 0, 0.5, 0.476936, -0.476936, 0, 1] and printed.startswith("pid (0, 0, 0) idx (0) sorted")


@triton.jit
def meet(arrived, out):
    tl.atomic_add(arrived, 1)
    while tl.atomic_add(arrived, 0) < tl.num_programs(0):
        pass
    tl.store(out + tl.program_id(0), tl.load(arrived))


@on_both
def test_more_programs_than_threads_may_wait_for_each_other(export, processor):
    export(HERE, "--kernel", "meet", "--signature", "*i32,*i32", "-o", "meet.o", *processor.flags)
    body = """
        int32_t arrived = 0, out[40];
        meet(&(anytile_threads){.count = 1}, 40, 1, 1, &arrived, out);
        for (int at = 0; at < 40; ++at) printf("%d ", out[at]);
    """
    assert run_c(processor, body).split() == ["40"] * 40


@triton.autotune([triton.Config({"WORK": 8})], key=[])
@triton.jit
def count_runs(runs, limit, WORK: tl.constexpr = 1 << 16):
    at = (tl.program_id(2) * tl.num_programs(1) + tl.program_id(1)) * tl.num_programs(0) + tl.program_id(0)
    tl.device_assert(at < limit, "too many")
    tl.atomic_add(runs + at, tl.sum(tl.arange(0, WORK) == at))


class Threads(ctypes.Structure):
    TASK = ctypes.CFUNCTYPE(None, ctypes.c_void_p)
    RUN = ctypes.CFUNCTYPE(None, ctypes.c_void_p, ctypes.c_int32, TASK, ctypes.c_void_p)
    _fields_ = (("count", ctypes.c_int32), ("run", RUN), ("pool", ctypes.c_void_p))


def load(name):
    subprocess.run(["cc", "-shared", f"{name}.o", "-o", f"{name}.so"], check=True)
    function = ctypes.CDLL(Path(f"{name}.so").absolute())[name]
    function.restype = ctypes.c_char_p
    return function


def test_every_program_runs_once_on_any_threads(export):
    export(HERE, "--kernel", "count_runs", "--signature", "*i32,i32", "--debug", "-o", "count_runs.o")
    launch, asked = load("count_runs"), []

    def pool(_, count, task, argument):
        asked.append(count)
        for _ in range(count):
            task(argument)

    lazy_pool = Threads.RUN(lambda *_: None)
    for threads in (None, Threads(1), Threads(7), Threads(3, Threads.RUN(pool)), Threads(3, lazy_pool)):
        runs = np.zeros(5 * 7 * 9, np.int32)
        assert launch(threads and ctypes.byref(threads), 5, 7, 9, runs.ctypes, runs.size) is None
        assert (runs == 1).all()
    assert asked == [3]
    assert launch(None, 5, 0, 9, None, 0) is None
    assert b"cannot be negative" in launch(None, 5, -1, 9, None, 0)
    assert b"more than 2^62" in launch(None, *[2**31 - 1] * 3, None, 0)
    assert re.search(
        rb"test_export.py:\d+:\d+: error: assertion failed: too many", launch(None, 5, 7, 9, runs.ctypes, 9)
    )


@triton.jit
def fill(out, source, value):
    tl.store(out + tl.arange(0, 3), tl.load(source) + value)


@pytest.fixture
def fill_ir(cpu, tmp_path):
    path = tmp_path / "fill.ttir"
    path.write_text(fill.warmup(cpu.ints(3), cpu.floats(1, dtype=torch.bfloat16), 32, grid=(1,)).asm["source"])
    return path


def test_ir_needs_no_signature_and_its_promises_are_checked(export, fill_ir):
    export(fill_ir, "-o", "fill.o")
    header = Path("fill.h").read_text()
    assert "int32_t * /* out */" in header and "const uint16_t * /* source, as the bits of bf16 */" in header
    tool("clang++", "-fsyntax-only", "-Wall", "-Werror", "-x", "c++", "fill.h")
    out, one = np.zeros(3, np.int32), np.array([0x3F80], np.uint16)
    launch = load("fill")
    assert launch(None, 1, 1, 1, out.ctypes, one.ctypes, 48) is None and out.tolist() == [49] * 3
    assert b"argument 2 is not a multiple of 16" in launch(None, 1, 1, 1, out.ctypes, one.ctypes, 5)


def test_an_object_defines_one_symbol(export, fill_ir):
    export(fill_ir, "--name", "part", "-o", "fill.o")
    assert tool("llvm-nm", "--extern-only", "--defined-only", "--just-symbol-name", "fill.o").split() == ["part"]


def test_compiled_objects_link_together_and_keep_their_plain_names(cpu, tmp_path):
    for name, kernel in (("a.o", meet), ("b.o", fill)):
        arguments = [cpu.ints(3), cpu.ints(3), 5][: len(kernel.arg_names)]
        (tmp_path / name).write_bytes(anytile.compile(kernel.warmup(*arguments, grid=(1,)).asm["source"]).asm["o"])
    subprocess.run(["cc", "-shared", "a.o", "b.o", "-o", "both.so"], cwd=tmp_path, check=True)
    symbols = tool("llvm-nm", "--defined-only", "--just-symbol-name", tmp_path / "both.so").split()
    assert {"anytile_program", "anytile_program_meet", "anytile_program_fill", "anytile_sizes_fill"} <= set(symbols)


SOURCE = """\
import triton
import triton.language as tl

@triton.jit
def scale(x, n: tl.int64, BLOCK: tl.constexpr):
    at = tl.arange(0, BLOCK)
    tl.store(x + at, tl.load(x + at, at < n) * 2, at < n)
"""
GOOD = "--signature *fp32,i64 --constant BLOCK=8"


@pytest.mark.parametrize(
    "words,message",
    [
        ("--signature *fp32 --constant BLOCK=8", r"kernel.py:\d:1: error: --signature has 1 types, .* 2, for: x, n"),
        ("--signature *float,i64 --constant BLOCK=8", r"kernel.py:\d:1: error: x has the unknown type '\*float'"),
        ("--signature *fp32,i32 --constant BLOCK=8", "n is annotated as i64, and not i32"),
        ("--signature fp32,i64 --constant BLOCK=8", r"kernel.py:7:\d+: error: "),
        ("--signature *fp32,i64", "BLOCK is a constant, so it needs --constant BLOCK=VALUE"),
        ("--signature *fp32,i64 --constant BLOCK=big", "the constant BLOCK is 'big', which is not a literal"),
        ("--signature *fp32,i64 --constant BLOCK=2.5", r"kernel.py:6:\d+: error: "),
        ("--signature *fp32,i64 --constant BLOCK", "given as NAME=VALUE"),
        (f"{GOOD} --constant BLOCK=9", "BLOCK is given twice"),
        (f"{GOOD} --constant SIZE=8", "scale has no parameter 'SIZE', only x, n, BLOCK"),
        (f"{GOOD} --kernel other", "no kernel named 'other': give --kernel one of scale"),
        (f"{GOOD} --name select", "the C library has its own 'select'"),
        (f"{GOOD} --name 2x", "cannot be named '2x'"),
        (f"{GOOD} --name switch", "cannot be named 'switch'"),
        (f"{GOOD} --arch pentium", "pentium is not a 64-bit processor"),
        (f"{GOOD} -o kernel.py", "has the suffix of another format"),
        (f"{GOOD} -o out.h", "end it in .o"),
    ],
)
def test_a_wrong_request_is_explained_and_writes_nothing(export, words, message):
    Path("kernel.py").write_text(SOURCE)
    with pytest.raises(SystemExit, match=message):
        export("kernel.py", "-o", "out.o", *words.split())
    assert not list(Path().glob("out.*")) and Path("kernel.py").read_text() == SOURCE


def test_ir_takes_no_signature(export, fill_ir):
    with pytest.raises(SystemExit, match=r"are for a \.py file"):
        export(fill_ir, "--signature", "*i32", "-o", "fill.o")
