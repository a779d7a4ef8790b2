"""IR files as people really have them, and past the limits."""

import re
import time
from pathlib import Path

import anytile
import numpy as np
import pytest
from commands import command

COUNT = """#loc = loc("count.py":3:0)
#named = loc("out"(#loc))
module {
  tt.func public @count(%out: !tt.ptr<i32> loc(#named)) {
    %at = tt.make_range {start = 0 : i32, end = 3 : i32} : tensor<3xi32> loc(#later)
    %base = tt.splat %out : !tt.ptr<i32> -> tensor<3x!tt.ptr<i32>>
    %to = tt.addptr %base, %at : tensor<3x!tt.ptr<i32>>, tensor<3xi32>
    tt.store %to, %at : tensor<3x!tt.ptr<i32>>
    tt.return
  } loc(#loc)
} loc(#loc)
#later = loc(callsite(#loc at fused[#loc, #named]))
"""
BANNER = "// -----// IR Dump Before Canonicalizer (canonicalize) ('builtin.module' operation) //----- //\n"
TRAILER = """
{-#
  external_resources: {
    mlir_reproducer: {
      pipeline: "builtin.module(inline{default-pipeline=canonicalize max-iterations=4 }, triton-combine)",
      disable_threading: false,
      verify_each: true
    }
  }
#-}
"""
FORMS = {
    "CRLF": COUNT.replace("\n", "\r\n").encode(),
    "byte-order mark": COUNT.encode("utf-8-sig"),
    "UTF-16": COUNT.encode("utf-16"),
    "reproducer": (COUNT + TRAILER).encode(),
    "one dump": (BANNER + COUNT).encode(),
    "many dumps": ((BANNER + COUNT + "\n\n") * 3).encode(),
    "all at once": (BANNER + COUNT + TRAILER).replace("\n", "\r\n").encode("utf-8-sig"),
}


@pytest.mark.parametrize("form", FORMS)
def test_a_file_is_read(tmp_path, form):
    (tmp_path / "count.ttir").write_bytes(FORMS[form])
    anytile.compile(tmp_path / "count.ttir")[(1,)](out := np.zeros(3, "i4"))
    assert out.tolist() == [0, 1, 2]


def test_standard_input(tmp_path):
    assert "store" in command("explain", "-", stdin="\ufeff" + COUNT)
    command("compile", "-", "-o", tmp_path / "count.o", stdin=COUNT)
    assert (tmp_path / "count.o").read_bytes().startswith(b"\x7fELF")
    assert "there is no kernel" in command("explain", "-", stdin="", status=1)
    assert command("explain", "-", stdin=COUNT.replace("tt.splat", "tt.spilt"), status=1).startswith("<stdin>:6:")


@pytest.mark.parametrize("form", ["custom", "generic"])
def test_a_file_that_is_cut_anywhere_gets_a_located_error(form):
    text = Path(__file__).with_name("ir").joinpath(f"triton-3.9-{form}.ttir").read_text().rstrip()
    for length in range(0, len(text), 7):
        with pytest.raises(anytile.CompileError, match=r"^<text>:\d+:\d+: error: "):
            anytile.compile("\n" + text[:length], "reference")


def kernel(body):
    return f"tt.func public @k(%p: !tt.ptr<i32>, %c: i1) {{\n{body}\ntt.return\n}}\n"


def doubling_calls(depth):
    calls = (f"tt.call @f{at + 1}() : () -> ()\n" * 2 if at < depth else "gpu.barrier\n" for at in range(depth + 1))
    functions = "".join(f"tt.func private @f{at}() {{\n{body}tt.return\n}}\n" for at, body in enumerate(calls))
    return kernel("tt.call @f0() : () -> ()") + functions


def doubling_aliases(depth):
    return "#a0 = [1]\n" + "".join(f"#a{at + 1} = [#a{at}, #a{at}]\n" for at in range(depth)) + kernel("")


REFUSED = {
    "more than 1048576 elements": lambda: kernel("%x = arith.constant dense<0> : tensor<1025x1024xi8>"),
    "1 to 24 axes": lambda: kernel(f"%x = arith.constant dense<0> : tensor<{'1x' * 25}i8>"),
    "nested more than 200 deep": lambda: kernel("scf.if %c {\n" * 100_000 + "}\n" * 100_000),
    "larger than 64 MiB": lambda: kernel("// " + "x" * 2**26),
    "alias is too large": lambda: doubling_aliases(60),
    "too large once its calls are inlined": lambda: doubling_calls(60),
    "dumps of several kernels": lambda: BANNER + COUNT + BANNER + COUNT.replace("@count", "@other"),
    "so many results": lambda: kernel("tt.store %p, %x#2147483647 : !tt.ptr<i32>"),
    "zero byte": lambda: kernel("\0"),
    "an array cannot hold index": lambda: kernel("gpu.barrier {a = array<index: 1>}"),
}


@pytest.mark.parametrize("words", REFUSED)
def test_what_is_past_a_limit_is_refused_quickly(words):
    text, start = REFUSED[words](), time.process_time()
    with pytest.raises(anytile.CompileError, match=rf"^\S+:\d+:\d+: error: .*{re.escape(words)}"):
        anytile.compile(text)
    assert time.process_time() - start < 10


def test_an_error_about_a_constant_with_no_location_names_its_use():
    tile = "tensor<1025x1024xi8>"
    body = f'%x = arith.constant dense<0> : {tile} loc(unknown)\n%y = arith.addi %x, %x : {tile} loc("sum.py":7:4)'
    with pytest.raises(anytile.CompileError, match=r"^sum\.py:7:4: error: .*more than 1048576 elements"):
        anytile.compile(kernel(body))


def test_nesting_up_to_the_limit_runs():
    body = "%one = arith.constant 1 : i32\n" + "scf.if %c {\n" * 190 + "tt.store %p, %one : !tt.ptr<i32>" + "}" * 190
    anytile.compile(kernel(body))[(1,)](out := np.zeros(1, "i4"), True)
    assert out[0] == 1


def test_files_that_are_not_ir(tmp_path):
    path = tmp_path / "kernel.ttir"
    for content, words in ((b"ML\xefR\x0d", "bytecode"), (b"module {\n\xff", ":2:1: error: this is not text")):
        path.write_bytes(content)
        with pytest.raises(anytile.CompileError, match=words):
            anytile.compile(path)
    with path.open("wb") as file:
        file.truncate(1 << 36)
    with pytest.raises(anytile.CompileError, match="larger than 1 GiB"):
        anytile.compile(path)
    path.unlink()
