"""What differs between Triton's releases. `make test` runs this under the oldest and the newest."""

import re
import subprocess
import sys
import warnings
from pathlib import Path

import anytile
import numpy as np
import pytest
import torch
import triton
import triton.language as tl
from anytile import _native, checkup, versions
from anytile.cuda.rewriting import Settings, rewrite, scan
from commands import command, python
from triton._C.libtriton import ir
from triton.language import load, make_block_ptr
from triton.tools.tensor_descriptor import TensorDescriptor

# One kernel as each release prints it: at a legal shape in custom form, and at an odd one in generic form.
FIXTURES = sorted(Path(__file__).with_name("ir").glob("triton-*.ttir"))
each_fixture = pytest.mark.parametrize("path", FIXTURES, ids=lambda path: path.stem)


def test_there_is_a_fixture_for_each_release():
    minors = range(versions.OLDEST[1], versions.NEWEST[1] + 1)
    assert {path.name.split("-")[1] for path in FIXTURES} == {f"3.{minor}" for minor in minors}


@each_fixture
def test_ir_of_any_release_runs(host, path):
    x = host.whole_numbers(2, 4 if "custom" in path.name else 12)
    host.compile(path.read_text())[(1,)](x, out := host.floats(*x.shape))
    assert torch.equal(out, x * 2)


@each_fixture
def test_ir_of_any_release_reaches_this_one_with_its_hints(path):
    ptx = anytile.compile(path, "cuda", arch=80).asm["ptx"]
    assert "st.global.cs" in ptx
    assert "evict_last" in ptx


def test_hints_that_ptxas_refuses_are_a_compile_error():
    text = FIXTURES[0].read_text().replace("evictionPolicy", "cacheModifier = cg evictionPolicy")
    with pytest.raises(anytile.CompileError, match="cannot be combined"):
        anytile.compile(text, "cuda", arch=80)


def test_anytile_opt_prints_what_this_release_reads(tmp_path):
    opt = Path(sys.executable).with_name("anytile-opt")
    subprocess.run([opt, FIXTURES[0], "--anytile-legalize-shapes", "-o", tmp_path / "out.ttir"], check=True)
    ir.load_dialects(context := ir.context())
    assert "evict_last" in str(ir.parse_mlir_module(str(tmp_path / "out.ttir"), context))


def test_strings_are_not_respelled():
    text = 'tt.print "gpu.barrier \\" !tt.tensordesc<tensor<4xf32>> cacheModifier = cg"'
    assert versions.respell(text) == text


@pytest.mark.parametrize(
    "old,new",
    [
        ("gpu.barrier loc(#loc1)", "ttg.barrier all loc(#loc1)"),
        ("%d: !tt.tensordesc<tensor<4x8xf32>>,", "%d: !tt.tensordesc<4x8xf32>,"),
        (
            "tt.make_tensor_descriptor : <f32>, <tensor<4xf32>> !tt.tensordesc",
            "tt.make_tensor_descriptor : <f32>, <4xf32> !tt.tensordesc",
        ),
        ("!tt.ptr<tensor<4xf32>> !tt.tensordesc", "!tt.ptr<tensor<4xf32>> !tt.tensordesc"),
        (
            "%p cacheModifier = cg :",
            "%p {cachePolicy = #tt.cache_policy<cache_modifier = cg, eviction_policy = evict_normal>} :",
        ),
        (
            "%p evictionPolicy = evict_last {isVolatile}",
            "%p {cachePolicy = #tt.cache_policy<cache_modifier = none, eviction_policy = evict_last>, isVolatile}",
        ),
    ],
)
def test_each_newer_spelling(old, new):
    assert _native.respell(old, False, True, True) == new
    assert _native.respell(old, True, False, False) == old


@each_fixture
def test_a_scan_finds_the_odd_shapes_of_any_release(path):
    assert scan(path.read_text()).needs_legalizing == ("generic" in path.name)


@pytest.mark.parametrize(
    "text,expected",
    [
        ("%x = future.op : tensor<4x8x!tt.ptr<f32>>", set()),
        ("%x = future.op : tensor<4x6x!tt.ptr<f32>>", {"needs_legalizing"}),
        ('tt.print "tensor<3xf32> tt.dot tt.atomic_load "', set()),
        ("tt.dot %a, %b, %c : tensor<8x16xbf16> * tensor<16x8xbf16>", {"has_dot"}),
        ("tt.dot %a, %b, %c : tensor<16x8xf32> * tensor<8x16xf32>", {"has_dot", "needs_legalizing"}),
        ('"tt.dot"(%a, %b, %c) <{x = 0 : i32}> : (tensor<16x16xf8E5M2>', {"has_dot", "needs_legalizing"}),
        ("%d: !tt.tensordesc<tensor<8x4xf32>>", set()),
        ("%d: !tt.tensordesc<8x4xsi16>", {"needs_legalizing"}),
        ("tt.dot %a, %b, %c : tensor<16x16xi32> * tensor<16x16xi32>", {"has_dot", "needs_legalizing"}),
        ("tt.histogram %a : tensor<16xi8> -> tensor<4xi32>", {"needs_legalizing"}),
        ("tt.histogram %a : tensor<16xi32> -> tensor<4xi32>", set()),
        ("tt.gather %a[%b] {axis = 0 : i32} : (tensor<4xf32>, tensor<8xi32>)", {"may_crash_triton"}),
        ('tt.extern_elementwise %x {libname = "anytile"}', {"needs_legalizing"}),
        ("%x = tt.atomic_load acquire, gpu, %p", {"loses_by_import"}),
    ],
)
def test_a_scan_accepts_ops_that_it_does_not_know(text, expected):
    assert {name for name, is_found in scan(text)._asdict().items() if is_found} == expected


def test_builtins_that_were_imported_by_name(mem):
    @triton.jit
    def kernel(x, out):
        block = make_block_ptr(x, (5,), (1,), (0,), (6,), (0,))
        tl.store(out + tl.arange(0, 6), load(block, boundary_check=(0,)) + block.advance((2,)).load(None, None, (0,)))

    kernel[(1,)](mem.put([1, 2, 3, 4, 5]), out := mem.ints(6))
    assert out.tolist() == [4, 6, 8, 4, 5, 0]


@triton.jit
def copy_described(source, out):
    tl.store(out + tl.arange(0, 12), source.load([0]))


def test_a_descriptor_that_becomes_pointers_takes_what_this_release_passes(cpu):
    x = cpu.put(torch.tensor([1 + 2**-11, 1 + 3 * 2**-11, 1 + 2**-11 + 2**-20, float("inf")] * 3))
    out, flags = cpu.floats(12), [True] * versions.features().rounding_flag
    text = copy_described[(1,)](TensorDescriptor.from_tensor(x, [12]), out).asm["source"]
    anytile.compile(rewrite(text, "k", Settings())[0], "reference")[(1,)](x, 12, 1, False, *flags, 12, 1, out)
    assert out.tolist() == ([1, 1 + 2**-9, 1 + 2**-10, float("inf")] * 3 if flags else x.tolist())
    if flags:
        with pytest.raises(ValueError, match="round_f32_to_tf32 needs"):
            copy_described[(1,)](TensorDescriptor.from_tensor(x, [12], round_f32_to_tf32=True), out)


def test_atomic_loads_stores_and_polls(host):
    text = """tt.func public @k(%p: !tt.ptr<i32>, %q: !tt.ptr<f32>) {
      %seven = arith.constant 7 : i32
      %soon = arith.constant 1000 : i64
      %early = tt.atomic_poll acquire, gpu, %p, %seven timeout %soon : !tt.ptr<i32>, i32 -> i1
      tt.atomic_store release, gpu, %p, %seven : !tt.ptr<i32>
      %late = tt.atomic_poll relaxed, gpu, %p, %seven : !tt.ptr<i32>, i32 -> i1
      %x = tt.atomic_load acquire, gpu, %q : (!tt.ptr<f32>) -> f32
      %twice = arith.addf %x, %x : f32
      %changed = arith.xori %early, %late : i1
      tt.atomic_store relaxed, gpu, %q, %twice, %changed : !tt.ptr<f32>
      tt.return
    }"""
    host.compile(text)[(1,)](p := np.zeros(1, "i4"), q := np.full(1, 1.5, "f4"))
    assert (p[0], q[0]) == (7, 3)


def test_narrow_rows_and_atomics_are_read_whichever_release_is_installed(host):
    text = """tt.func public @k(%p: !tt.ptr<f32>, %row: !tt.ptr<i16>) {
      %zero = arith.constant 0 : i32
      %three = arith.constant 3 : i32
      %one = arith.constant 1 : i64
      %pitch = arith.constant 3 : i64
      %last = arith.constant 2 : i16
      %first = tt.atomic_load acquire, gpu, %row : (!tt.ptr<i16>) -> i16
      tt.atomic_store release, gpu, %row, %last : !tt.ptr<i16>
      %from = tt.splat %first : i16 -> tensor<1xi16>
      %to = tt.splat %last : i16 -> tensor<1xi16>
      %d = tt.make_tensor_descriptor %p, [%three, %three], [%pitch, %one] : <f32>, <1x3xf32>
      %x = tt.descriptor_gather %d[%from, %zero] : (!tt.tensordesc<1x3xf32>, tensor<1xi16>, i32) -> tensor<1x3xf32>
      tt.descriptor_scatter %d[%to, %zero], %x : !tt.tensordesc<1x3xf32>, tensor<1xi16>, i32, tensor<1x3xf32>
      tt.return
    }"""
    host.compile(text)[(1,)](p := np.arange(9, dtype="f4"), row := np.ones(1, "i2"))
    assert (p.tolist(), row[0]) == ([0, 1, 2, 3, 4, 5, 3, 4, 5], 2)


def test_an_untested_release_gets_one_warning(monkeypatch):
    monkeypatch.setattr(triton, "__version__", "3.27.0+git1234")
    versions.warn_if_untested.cache_clear()
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        for _ in range(2):
            anytile.enable("cpu")
            anytile.disable()
    assert [(str(it.message), it.filename) for it in caught] == [
        ("anytile is tested with Triton 3.6 to 3.9, and this is 3.27.0+git1234", __file__)
    ]
    monkeypatch.delattr(triton.compiler.code_generator.CodeGenerator, "call_Function")
    with pytest.raises(anytile.Error, match="hooks do not fit"):
        anytile.enable("cpu")


def test_the_doctor_checks_and_times_kernels(without_torch):
    lines = [line for line in command("doctor", "--try", "cpu").splitlines() if line.startswith("cpu: ")]
    assert len(lines) == 7 and all(re.search(r"right to \S+, [\d,]+ us$", line) for line in lines)


def test_the_doctor_sees_wrong_values(monkeypatch):
    monkeypatch.setattr(checkup, "_swap_halves", {(1,): lambda out, source: np.copyto(out, source)})
    with pytest.raises(anytile.Error, match="differ from NumPy's"):
        checkup.checks_on("reference")["reference: slices"]()


def test_the_doctor(monkeypatch, tmp_path):
    report = command("doctor")
    assert re.search(rf"Triton +{re.escape(triton.__version__)}\n", report)
    assert re.search(r"cpu +\S+, \d+ threads\n", report)
    assert report.endswith("No problems found.\n")
    (tmp_path / "file").touch()
    monkeypatch.setenv("TRITON_CACHE_DIR", str(tmp_path / "file"))
    monkeypatch.setenv("ANYTILE_CPU", "z80")
    report = command("doctor", status=1)
    assert re.search(r"cache +problem: .*cannot be written", report)
    assert re.search(r"cpu +problem: .*z80 is not a 64-bit processor", report)


@pytest.mark.parametrize("has_gpu", [False, True])
def test_installing_takes_over_only_where_there_is_no_gpu(tmp_path, has_gpu):
    script = f"""
        import anytile.cpu.driver, triton
        triton.backends.backends["nvidia"].driver.is_active = staticmethod(lambda: {has_gpu})
        print(*[name for name, entry in triton.backends.backends.items() if entry.driver.is_active()])
        print(triton._utils.is_power_of_two(80))
    """
    assert python(tmp_path, script).split() == ["nvidia" if has_gpu else "cpu", "False"]
