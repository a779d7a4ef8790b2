"""The form of the export, and the copies that it makes when stock LLVM runs it. `mem` tests its values."""

import ctypes
import re
import signal
import subprocess
import sys
from pathlib import Path

import anytile
import numpy as np
import pytest
import torch
import triton
import triton.language as tl
from commands import command
from fuzz import stock

from examples.kernels import matmul, softmax

pytestmark = pytest.mark.one_release

ROWS, COLUMNS, PITCH = 5, 24, 40
COUNTER = """
  memref.global @counts : memref<2xi64> = dense<0>
  func.func @count(%which: index, %by: index) {
    %counts = memref.get_global @counts : memref<2xi64>
    %step = arith.index_cast %by : index to i64
    %old = memref.atomic_rmw addi %step, %counts[%which] : (i64, memref<2xi64>) -> i64
    return
  }
"""
COPY = r"memref\.copy|bufferization\.materialize_in_destination"


def counting(exported):
    """Counts, at run time, the copies and the elements that are filled in buffers."""
    names = iter(range(10**6))

    def tally(which, buffer=None, kind=None):
        name = f"%count{next(names)}"
        lines = [f"{name}_which = arith.constant {which} : index", f"{name}_0 = arith.constant 1 : index"]
        rank = kind.split(",")[0].count("x") if buffer else 0
        for axis in range(rank):
            lines += [
                f"{name}_axis{axis} = arith.constant {axis} : index",
                f"{name}_size{axis} = memref.dim {buffer}, {name}_axis{axis} : memref<{kind}>",
                f"{name}_{axis + 1} = arith.muli {name}_{axis}, {name}_size{axis} : index",
            ]
        return "\n".join(["", *lines, f"func.call @count({name}_which, {name}_{rank}) : (index, index) -> ()"])

    exported = re.sub(rf"(?:{COPY}).*", lambda it: it[0] + tally(0), exported)
    exported = re.sub(
        r"linalg\.fill.*outs\((%\w+) : memref<(.*)>\)", lambda it: it[0] + tally(1, *it.groups()), exported
    )
    return exported.replace("module {", "module {" + COUNTER)


@triton.jit
def access(memory, tile, table, top, left, height, width, KIND: tl.constexpr, STORES: tl.constexpr):
    i, j = tl.arange(0, 5)[:, None], tl.arange(0, 24)[None, :]
    rows, columns, mask = top + i, left + j, None
    if KIND == "masked":
        mask = (rows < height) & (columns < width) & (j >= 2)
    if KIND == "side by side" or KIND == "both":
        columns %= width
    if KIND == "stacked" or KIND == "both":
        rows %= height
    if KIND == "rows" or KIND == "some rows":
        rows = tl.load(table + i)
    if KIND == "some rows":
        mask = (rows < height) & (columns < width)
    if KIND == "unfolded":
        columns = j // 8 * 10 + j % 8
    if KIND == "strided":
        columns = 30 - j
    if KIND == "gather":
        rows, columns = i * i % 7, j * j % 37
    if KIND == "holes":
        mask = i < j
    if STORES:
        tl.store(memory + rows * 40 + columns, tl.load(tile + i * 24 + j), mask)
    else:
        tl.store(tile + i * 24 + j, tl.load(memory + rows * 40 + columns, mask))


def arrays():
    memory, tile = np.arange(16 * PITCH, dtype="f4"), -np.arange(ROWS * COLUMNS, dtype="f4")
    return memory, tile, np.array([7, 2, 9, 0, 4], "i4")


def source_of(function, *arguments):
    return function.warmup(*arguments, grid=(1,)).asm["source"]


@pytest.mark.costly
@pytest.mark.parametrize("stores", [False, True])
@pytest.mark.parametrize(
    "kind,scalars,written,made,filled",
    [
        ("block", (2, 3, 9, 30), 1, 1, 0),
        ("strided", (2, 3, 9, 30), 1, 1, 0),
        ("unfolded", (2, 3, 9, 30), 1, 1, 0),
        ("masked", (2, 3, 5, 20), 1, 1, ROWS * COLUMNS - 3 * 15),
        ("masked", (9, 3, 5, 20), 1, 0, ROWS * COLUMNS),
        ("side by side", (2, 3, 9, 30), 1, 1, 0),
        ("side by side", (2, 20, 9, 30), 1, 2, 0),
        ("stacked", (6, 3, 9, 30), 1, 2, 0),
        ("both", (6, 20, 9, 30), 1, 4, 0),
        ("side by side", (2, 3, 9, 7), 1, 4, 0),
        ("side by side", (2, -3, 9, 30), 1, 0, 0),  # The guard fails.
        ("rows", (2, 3, 9, 30), 1, ROWS, 0),
        ("some rows", (2, 3, 5, 20), 1, 3, ROWS * COLUMNS),
        ("gather", (2, 3, 9, 30), 0, 0, 0),
        ("holes", (2, 3, 9, 30), 0, 0, 0),
    ],
)
def test_copies(reference, kind, scalars, written, made, filled, stores):
    expected, found = arrays(), arrays()
    source = access[(1,)](*expected, *scalars, kind, stores).asm["source"]
    kernel = stock.Kernel(source, edit=counting)
    kernel[(1,)](*found, *scalars)
    assert all(map(np.array_equal, expected, found))

    others = 2 if "rows" in kind else 1  # The tile's block, and the table's.
    counts = (ctypes.c_int64 * 2).in_dll(kernel.library, "counts")
    assert len(re.findall(COPY, kernel.exported)) == written + others
    assert list(counts) == [made + others, 0 if stores else filled]


def test_a_proved_block_is_one_cast_and_one_copy(reference):
    @triton.jit
    def kernel(source, out):
        at = tl.arange(0, 5)[:, None] * 40 + tl.arange(0, 24)
        tl.store(out + at, tl.load(source + at))

    exported = anytile.compile(source_of(kernel, reference.floats(1), reference.floats(1)), "linalg").asm["mlir"]
    assert re.findall(r"\b(?:memref|bufferization|linalg|scf|tensor)\.\w+", exported) == [
        "memref.alloc",
        "memref.reinterpret_cast",
        "memref.copy",
        "bufferization.to_tensor",
        "memref.reinterpret_cast",
        "bufferization.materialize_in_destination",
    ]
    assert exported.count("sizes: [5, 24], strides: [40, 1]") == 2


def test_compute_is_linalg_at_true_shapes(reference):
    @triton.jit
    def outer(source, out):
        i, j = tl.arange(0, 5), tl.arange(0, 3)
        product = tl.load(source + i)[:, None] * tl.load(source + j)[None, :]
        tl.store(out + j[:, None] * 5 + i, tl.cumsum(product, 0).T)

    def export(*arguments):
        return anytile.compile(source_of(*arguments), "linalg").asm["mlir"]

    half, single = reference.floats(1, dtype=torch.half), reference.floats(1)
    product = export(matmul, half, half, single, 100, 70, 130, 48, 96, 24)
    assert re.search(r"linalg.matmul ins\(.*: tensor<48x24xf16>, tensor<24x96xf16>\).*tensor<48x96xf32>", product)
    assert len(re.findall(r"linalg.reduce .*tensor<127xf32>", export(softmax, single, single, 127))) == 2
    shapes = export(outer, single, single)
    assert re.search(r"linalg.broadcast .*tensor<5xf32>.*tensor<5x3xf32>", shapes)
    assert re.search(r"linalg.transpose .*tensor<5x3xf32>.*tensor<3x5xf32>", shapes)


def kernel_of(body, arguments="%p: !tt.ptr<f32>, %x: f32"):
    return f"tt.func public @f({arguments}) {{\n{body}\ntt.return\n}}"


def test_the_command_writes_what_stock_mlir_opt_verifies(tmp_path):
    (tmp_path / "f.ttir").write_text(kernel_of("tt.store %p, %x : !tt.ptr<f32>"))
    command("compile", tmp_path / "f.ttir", "--target", "linalg", "-o", tmp_path / "f.mlir")
    signature = re.search(r"func.func @f\((.*)\)", stock.tool("mlir-opt", tmp_path / "f.mlir"))[1]
    assert re.findall(r": ([^,]+)", signature) == ["memref<*xf32>", "f32", *["i32"] * 6]


@pytest.mark.parametrize(
    "body,reason",
    [
        (
            '%y = tt.elementwise_inline_asm "mov.b32 $0, $1;" {constraints = "=r,r", packed_element = 1 : i32, '
            "pure = false} %x : f32 -> f32",
            "inline assembly",
        ),
        (
            '%y = tt.extern_elementwise %x {libname = "", libpath = "", symbol = "f", pure = false} : (f32) -> f32',
            "the name f stands for two functions",
        ),
        (
            "%y = arith.truncf %x upward : f32 to f16 %z = arith.extf %y : f16 to f32 tt.store %p, %z : !tt.ptr<f32>",
            "with a rounding mode",
        ),
        (
            "%y, %z = math.sincos %x : f32 tt.store %p, %z : !tt.ptr<f32>",
            "math.sincos cannot be exported",
        ),
        (
            "%q = tt.bitcast %p : !tt.ptr<f32> -> !tt.ptr<f8E5M2> %y = arith.constant 1.0 : f8E5M2 "
            "%z = tt.atomic_rmw exch, relaxed, gpu, %q, %y : (!tt.ptr<f8E5M2>, f8E5M2) -> f8E5M2",
            "an atomic on 8-bit floats",
        ),
    ],
)
def test_refusals_name_their_line(body, reason):
    with pytest.raises(anytile.CompileError, match=rf"<text>:2:\d+: error: .*{reason}"):
        anytile.compile(kernel_of(body), "linalg")


@pytest.mark.parametrize("bits", [32, 64])
@pytest.mark.parametrize("step,count", [(4, 3), (0, 0), (-1, 0)])
def test_a_loop_ends_at_the_top_of_its_type(bits, step, count):
    body = f"""%one = arith.constant 1 : i32
    scf.for %i = %from to %to step %by : i{bits} {{
      %old = tt.atomic_rmw add, relaxed, gpu, %p, %one : (!tt.ptr<i32>, i32) -> i32
    }}"""
    out, top = np.zeros(1, "i4"), 2 ** (bits - 1) - 1
    arguments = f"%p: !tt.ptr<i32>, %from: i{bits}, %to: i{bits}, %by: i{bits}"
    stock.Kernel(kernel_of(body, arguments))[(1,)](out, top - 9, top, step)
    assert out.tolist() == [count]


def test_a_view_may_start_below_its_argument():
    body = """%back = arith.constant -2 : i32
    %q = tt.addptr %p, %back : !tt.ptr<f32>, i32
    tt.store %q, %x : !tt.ptr<f32>"""
    out = np.zeros(4, "f4")
    stock.Kernel(kernel_of(body))[(1,)](out[3:], 5.0)
    assert out.tolist() == [0, 5, 0, 0]


def test_an_export_is_not_launched():
    with pytest.raises(ValueError, match="cannot be launched"):
        anytile.compile(kernel_of(""), "linalg")[(1,)](None, 0.0)


def test_a_failed_assertion_stops_the_program():
    text = kernel_of('tt.assert %ok, "too far" : i1', "%ok: i1")
    script = f"from fuzz import stock; run = stock.Kernel({text!r})[(1,)]; run(1); print('passed'); run(0)"
    done = subprocess.run(
        [sys.executable, "-u", "-c", script], cwd=Path(__file__).parents[1], capture_output=True, text=True
    )
    assert done.returncode == -signal.SIGABRT
    assert re.match(r"passed\n<text>:2:1: error: assertion failed: too far", done.stdout)
