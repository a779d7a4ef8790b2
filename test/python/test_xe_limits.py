"""Huge tiles on Xe are compiled in linear time, or refused quickly."""

import os
import select
import signal
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import anytile
import pytest
import triton
import triton.language as tl
from tiles import get, put


@triton.jit
def unrolled(x, size: tl.constexpr, WHAT: tl.constexpr):
    tile = get(x, (size,))
    if WHAT == "scan":
        tile = tl.cumsum(tile)
    elif WHAT == "gather":
        for _ in tl.static_range(8):
            tile = tl.gather(tile, tile.to(tl.int32), 0)
    elif WHAT == "loop":
        ring = (tile,)
        for step in tl.static_range(19):
            ring += (tile + step,)
        for _ in range(tl.num_programs(0)):
            ring = ring[1:] + ring[:1]
        tile = ring[0]
    else:
        for _ in tl.static_range(1000):
            tile = tile * tile + tile
    put(x, tile)


@pytest.mark.parametrize("what", ["scan", "gather", "loop", "chain"])
def test_code_that_would_be_too_long_is_refused_quickly(cpu, what):
    small, huge = (unrolled.warmup(cpu.floats(1), size, what, grid=(1,)).asm["source"] for size in (256, 2**20))
    assert anytile.compile(small, "xe").name == "unrolled"
    start = time.process_time()
    with pytest.raises(anytile.CompileError, match=r"\.py:\d+:\d+: error: the code for one thread is too long"):
        anytile.compile(huge, "xe")
    assert time.process_time() - start < 10


@triton.jit
def masked_copies(x, length, size: tl.constexpr):
    at = tl.arange(0, size)
    for step in tl.static_range(3):
        tl.store(x + at * 3, tl.load(x + at * 5 + step, at < length), at < length)


def growth(kernel, *arguments):
    """How many times longer a tile of eight times the size takes to compile."""

    def seconds(size):
        source = kernel.warmup(*arguments, size, grid=(1,)).asm["source"]
        start = time.process_time()
        assert anytile.compile(source, "xe").asm["spv"]
        return time.process_time() - start

    return seconds(2**19) / seconds(2**16)


def test_compile_time_is_linear_in_masked_accesses(cpu):
    assert growth(masked_copies, cpu.floats(1), 7) < 24


@triton.jit
def reloaded(x, size: tl.constexpr):
    tile = get(x, (size,))
    for _ in tl.static_range(16):
        tile = tile * tile + tile
    put(x, tile)
    put(x, get(x, (size,)) * tile)


def test_compile_time_is_linear_in_repeated_loads(cpu):
    assert growth(reloaded, cpu.floats(1)) < 24


@triton.jit
def every_third(x, size: tl.constexpr):
    at = tl.arange(0, size)
    tl.store(x + at * 3, tl.exp(tl.load(x + at * 3)))


def test_an_error_about_a_shared_constant_names_a_line_that_uses_it(cpu):
    source = every_third.warmup(cpu.floats(1), 2**20, grid=(1,)).asm["source"]
    with pytest.raises(anytile.CompileError, match=r"test_xe_limits\.py:\d+:\d+: error: this tile needs more than"):
        anytile.compile(source, "xe", num_warps=1)


def processes_that_read(path):
    found = []
    for line in Path("/proc").glob("[0-9]*/cmdline"):
        with suppress(OSError):
            if bytes(path) in line.read_bytes():
                found.append(int(line.parent.name))
    return found


def test_a_killed_compiler_leaves_no_process(cpu, tmp_path):
    path = tmp_path / "copies.ttir"
    path.write_text(masked_copies.warmup(cpu.floats(1), 7, 2**18, grid=(1,)).asm["source"])
    line = [sys.executable, "-m", "anytile", "compile", path, "--target", "xe", "-o", tmp_path / "copies.spv"]
    with subprocess.Popen(line, stdout=subprocess.PIPE) as compiler:
        while len(processes_that_read(path)) < 2:
            assert compiler.poll() is None
            time.sleep(0.01)
        compiler.kill()
        # The output ends once every process that shares it has.
        select.select([compiler.stdout], [], [], 30)
    left = processes_that_read(path)
    for process in left:
        os.kill(process, signal.SIGKILL)
    assert not left
