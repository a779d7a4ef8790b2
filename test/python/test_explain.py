"""`anytile.explain`, and the command line."""

import json
from pathlib import Path
from xml.etree import ElementTree

import anytile
import pytest
import torch
import triton
import triton.language as tl
from commands import command
from tiles import get, put

SVG = "{http://www.w3.org/2000/svg}"


@triton.jit
def kinds(x, table, n):
    rows, columns = tl.arange(0, 3)[:, None], tl.arange(0, 10)[None, :]
    starts = tl.load(table + rows)
    tile = tl.load(x + rows * 24 + (columns + 20) % n)
    tile += tl.load(x + rows * 24 + starts + columns)
    tile += tl.load(x + (rows * columns) % n)
    tile += tl.load(x + rows * 24 + columns * 2)
    tl.store(x + rows * 24 + columns, tile, rows <= columns)
    tl.atomic_add(x + columns, tile[:1, :])


@pytest.fixture
def launched(cpu):
    return kinds[(1,)](cpu.floats(3, 24), cpu.put([2, 0, 7]), 24)


@pytest.fixture
def file(launched, tmp_path):
    path = tmp_path / "kinds.ttir"
    path.write_text(launched.asm["source"])
    return path


def test_each_access_is_explained(launched):
    report = anytile.explain(launched)
    assert [(it.op, it.kind, it.lowering, it.transfers) for it in report.accesses] == [
        ("load", "block", "vector", 1),
        ("load", "wrapped", "vector", 2),
        ("load", "rows", "vector", 3),
        ("load", "gather", "gather", 30),
        ("load", "block", "gather", 30),
        ("store", "block", "vector", 1),
        ("atomic", "block", "scalar", 10),
    ]
    first = kinds.fn.__code__.co_firstlineno + 3
    assert [it.location for it in report.accesses] == [f"{__file__}:{first + at}" for at in range(7)]
    reasons = ["", "axis 1 wraps", f"loaded at {__file__}:{first}", "remsi", "one element", "mask", "atomic"]
    assert all(words in it.reason for words, it in zip(reasons, report.accesses, strict=True))
    assert report.accesses[0].reason == ""
    assert f"test_explain.py:{first + 1}  load    3x10   wrapped" in str(report)


def test_odd_axes_and_slices_are_explained(cpu):
    @triton.jit
    def kernel(x):
        tile = get(x, (64, 72))
        put(x, tl.dot(tile, tl.trans(tile)))
        rest = get(x, (8, 96))
        put(x, rest[:, 64:])
        put(x, rest[1::2, :])

    source = kernel.warmup(cpu.floats(1, dtype=torch.half), grid=(1,)).asm["source"]
    report = anytile.explain(anytile.compile(source, "cuda"))
    pieces = {it.extent: ([(piece.size, piece.used) for piece in it.pieces], it.waste) for it in report.axes}
    assert pieces[72] == ([(64, 64), (16, 8)], pytest.approx(8 / 72))
    assert pieces[96] == ([(64, 64), (32, 32)], 0)
    assert [it.moves_data for it in report.slices] == [False, True]


def test_the_command_prints_the_same_report(launched, file):
    report = anytile.explain(launched)
    assert command("explain", file).rstrip() == str(report)
    assert json.loads(command("explain", file, "--json")) == json.loads(report.to_json())
    assert "16 (10 used)" in command("explain", file, "--target", "cuda")


def test_the_picture_shows_the_memory_that_is_touched(file, tmp_path):
    command("explain", file, "--svg", tmp_path / "k.svg", "--args", "3x24", "[2,0,7]", "24")
    panels = [
        [
            tuple(int(it.get(name)) for name in ("y", "x", "width"))
            for it in group.iter(f"{SVG}rect")
            if it.get("opacity") == "1"
        ]
        for group in ElementTree.parse(tmp_path / "k.svg").iter(f"{SVG}g")
    ]
    assert panels[1] == [(row, *run) for row in range(3) for run in ((0, 6), (20, 4))]
    assert panels[2] == [(0, 2, 10), (1, 0, 10), (2, 7, 10)]
    assert panels[5] == [(0, 0, 10), (1, 1, 9), (2, 2, 8)]


@pytest.mark.usefixtures("without_torch")
@pytest.mark.parametrize(
    "target,output,start", [("cpu", "k.o", b"\x7fELF"), ("cuda", "k.cubin", b"\x7fELF"), ("cuda", "k.ptx", b"//")]
)
def test_compile_writes_the_format_of_the_suffix(file, tmp_path, target, output, start):
    command("compile", file, "--target", target, "-o", tmp_path / output)
    assert (tmp_path / output).read_bytes().startswith(start)


@pytest.mark.usefixtures("without_torch")
def test_errors_exit_1_and_lose_nothing(file, tmp_path):
    bad, output = tmp_path / "bad.ttir", tmp_path / "k.o"
    bad.write_text("module {\n  nonsense\n}")
    output.write_text("kept")
    assert command("compile", bad, "-o", output, status=1).startswith(f"{bad}:2:3: error: ")
    assert output.read_text() == "kept"
    assert "No such file" in command("explain", tmp_path / "absent.ttir", status=1)
    assert "overwrite" in command("compile", file, "-o", file, status=1)
    assert "--args" in command("explain", file, "--svg", tmp_path / "k.svg", status=1)


SCRIPT = """import sys, numpy as np, triton, triton.language as tl
@triton.jit
def fill(out, N: tl.constexpr):
    tl.store(out + tl.arange(0, 3), tl.arange(0, 5)[N:])
out = np.zeros(3, "i4")
fill[(1,)](out, int(sys.argv[1]))
print(out, sys.argv[2:])
"""


@pytest.mark.usefixtures("without_torch")
def test_run_enables_anytile_for_a_script_or_a_module(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("mine.py").write_text(SCRIPT)
    assert command("run", "mine.py", 2, "--flag") == "[2 3 4] ['--flag']\n"
    assert command("run", "--device", "cpu", "-m", "mine", 2, "-x") == "[2 3 4] ['-x']\n"
    error = command("run", "mine.py", 7, status=1)
    assert "mine.py:4:" in error
    assert "Traceback" not in error
