"""What surrounds the Hopper generator: the choice of route, its stages, its launch and its errors.

The generator is replaced by one that makes an empty kernel, and the driver's launcher by one that records its calls.
"""

import dataclasses
import json

import anytile
import gpu
import pytest
import torch
import triton
from anytile import _native
from anytile.cuda import hopper
from anytile.cuda.rewriting import Settings, rewrite
from gpu import standing_in, uses_tma
from triton.backends.compiler import GPUTarget
from triton.compiler import ASTSource, code_generator

from examples.padded import grouped_matmul

TILE = (64, 64, 32)
EMPTY = ".version 8.0\n.target sm_90a\n.address_size 64\n.visible .entry grouped_matmul() { ret; }\n"


class Generator:
    """It describes the tensors that the route through Triton would."""

    def __init__(self):
        self.ptx, self.refusal, self.changes, self.calls = EMPTY, "", {}, []

    def __call__(self, text, name, settings):
        self.calls.append(json.loads(settings))
        if self.refusal:
            raise _native.Error(f"{__file__}:1:1: error: {self.refusal}")
        facts = rewrite(text, name, dataclasses.replace(hopper.leaving(Settings.from_json(settings)), tma=None))[1]
        for descriptor in facts["host"]["descriptors"]:
            descriptor.update(box=[16, 32], swizzle=64, element_bytes=2)
        loads = anytile.report.explain_text(text, name, "cuda", None, (0, False)).accesses[:2]
        facts.update(name="grouped_matmul", warps=12, shared=4096, blocks=2, is_persistent=False)
        facts.update(notes=["two consumers"], copied=[f"{load.location}:1" for load in loads])
        return text, "tiles", "threads", "llvm", self.ptx, json.dumps(facts | self.changes)


@pytest.fixture
def generator(monkeypatch, tmp_path):
    monkeypatch.setenv("TRITON_CACHE_DIR", str(tmp_path))
    monkeypatch.setattr(_native, "generate_hopper", Generator())
    hopper.generate.cache_clear()
    yield _native.generate_hopper
    hopper.generate.cache_clear()


@pytest.fixture
def launches(reference, generator, monkeypatch):
    calls = []

    def make_launcher(source, metadata):
        def launch(x, y, z, stream, function, packed, described, enter, exit, *arguments):
            calls.append(((x, y, z), packed, dict(zip(source.signature, arguments, strict=True))))

        return launch

    monkeypatch.setattr(gpu, "Launcher", make_launcher)
    monkeypatch.setattr(gpu.StandIn, "fill_tma_descriptor", lambda self, *given: given)
    monkeypatch.setattr(gpu.StandIn, "multiprocessors", 132)
    with standing_in():
        yield calls


def problem(k=40):
    a, b = torch.zeros(100, k, dtype=torch.half), torch.zeros(k, 64, dtype=torch.half)
    return a, b, torch.zeros(100, 64), 100, 64, k, k, 1, 64, 1, 64, 1


def multiply(k=40, grid=(2,), **options):
    return triton.jit(grouped_matmul.fn)[grid](*problem(k), *TILE, **options)


def why_not_native(kernel):
    report = anytile.explain(kernel)
    assert report.route == "triton"
    return next(note for note in report.notes if note.startswith("not native: "))


def test_a_native_variant_has_its_own_stages_and_tensor_maps(launches, generator):
    arguments = problem()
    kernel = triton.jit(grouped_matmul.fn)[(2,)](*arguments, *TILE, anytile_schedule="rotate=0", enable_fp_fusion=False)
    assert [kernel.asm[name] for name in ("ttgir", "threads", "llir", "ptx")] == ["tiles", "threads", "llvm", EMPTY]
    assert kernel.asm["ttir"] == kernel.asm["source"] and kernel.asm["cubin"].startswith(b"\x7fELF")
    assert "0 bytes spill stores" in kernel.metadata.anytile_ptxas
    [given] = generator.calls
    assert (given["native"], given["schedule"], given["contract"], given["device"]) == (None, "rotate=0", False, "sm90")
    assert given["libdevice"].endswith(".bc")
    [(grid, packed, passed)] = launches
    assert (grid, packed) == ((2, 1, 1), (12, 1, 4096))
    assert list(passed)[-2:] == ["anytile.map0", "anytile.map1"]
    assert passed["anytile.map0"] == (arguments[0].data_ptr(), 2, 2, 1, (16, 32), (100, 40), (40, 1), False)
    report = anytile.explain(kernel)
    assert (report.route, report.notes[0]) == ("native", "two consumers")
    assert [access.lowering for access in report.accesses] == ["tma", "tma", "vector"]


def test_a_load_that_the_generator_does_not_copy_is_not_reported_as_tma(launches, generator):
    generator.changes = {"copied": []}
    assert [access.lowering for access in anytile.explain(multiply()).accesses] == ["vector"] * 3


@pytest.mark.parametrize("grid,blocks", [((2, 3, 5), 30), ((2, 100, 7), 2 * 132), ((2, 0, 1), 0)])
def test_a_persistent_variant_is_given_the_true_grid(launches, generator, grid, blocks):
    generator.changes = {"is_persistent": True}
    multiply(grid=grid)
    [(launched, _, passed)] = launches
    assert (launched, tuple(passed.values())[-3:]) == ((blocks, 1, 1), grid)


def test_a_cached_variant_needs_neither_front_end_nor_generator(launches, generator, monkeypatch):
    multiply()
    hopper.generate.cache_clear()
    monkeypatch.delattr(code_generator, "ast_to_ttir")
    assert anytile.explain(multiply()).route == "native"
    assert len(generator.calls) == 1


def test_a_kernel_from_triton_compile_launches_its_native_variant(launches):
    seen = multiply().src
    signature = {name: kind for name, kind in seen.signature.items() if name in grouped_matmul.arg_names}
    triton.compile(ASTSource(grouped_matmul, signature, seen.constants, seen.attrs))[(2, 1, 1)](*problem(), *TILE)
    assert launches[1][1] == (12, 1, 4096)


@pytest.mark.parametrize(
    "options,reason",
    [
        ({"anytile_native": False}, "anytile_native is False"),
        ({"anytile_tma": False}, "anytile_tma is False"),
        ({"anytile_policy": "pad"}, "it has a policy"),
        ({"maxnreg": 128}, "it sets maxnreg"),
        ({"launch_pdl": True}, "it sets launch_pdl"),
    ],
)
def test_some_options_keep_a_kernel_on_triton_s_route(launches, generator, options, reason):
    assert why_not_native(multiply(**options)) == f"not native: {reason}"
    assert not generator.calls


def test_the_generator_s_refusal_is_a_reason_or_an_error(launches, generator):
    generator.refusal = "this op is not supported"
    kernel = multiply()
    assert uses_tma(kernel)
    assert why_not_native(kernel) == f"not native: {__file__}:1:1: this op is not supported"
    with pytest.raises(anytile.CompileError, match=r":1:1: error: this op is not supported\n.*What surrounds"):
        multiply(anytile_native=True)


def test_a_refusal_of_the_arguments_is_a_reason_or_an_error(launches):
    kernel = multiply(k=36)
    assert "it cannot take these arguments: a stride is not" in why_not_native(kernel)
    assert anytile.explain(kernel).notes[-1].startswith("no TMA for these arguments")
    with pytest.raises(anytile.Error, match=r"padded.py:\d+:\d+: error: anytile_native=True, but it cannot take these"):
        multiply(k=36, anytile_native=True)


def test_a_refusal_by_ptxas_is_a_reason_or_an_error(launches, generator):
    generator.ptx = EMPTY.replace("ret;", "setmaxnreg.dec.sync.aligned.u32 24; ret;")
    assert "C7508" in why_not_native(multiply())
    generator.ptx = "nonsense"
    with pytest.raises(anytile.CompileError, match=r"padded.py:\d+:\d+: error: anytile_native=True, but ptxas fails"):
        multiply(anytile_native=True)


@pytest.mark.parametrize("spilled,complaint", [(64, ""), (68, "it spills 68 bytes of registers")])
def test_a_few_spills_are_allowed(spilled, complaint):
    assert (
        hopper._complaint(f"    8 bytes stack frame, {spilled} bytes spill stores, 99 bytes spill loads") == complaint
    )


def test_a_variant_that_does_not_fit_gives_way(launches, generator):
    generator.changes = {"shared": 300_000}
    assert "more shared memory" in why_not_native(multiply())


def test_only_ptx_can_be_overridden(launches, tmp_path):
    (tmp_path / "mine.ptx").write_text(EMPTY.replace("grouped_matmul", "mine"))
    assert "'mine'" in multiply(anytile_native=True, ir_override=str(tmp_path / "mine.ptx")).metadata.anytile_ptxas
    (tmp_path / "mine.llir").write_text("other")
    with pytest.raises(anytile.CompileError, match="only PTX can be overridden"):
        multiply(anytile_native=True, ir_override=str(tmp_path / "mine.llir"))


def test_it_cannot_be_forced_on_another_gpu(launches):
    with standing_in(GPUTarget("cuda", 80, 32)), pytest.raises(anytile.CompileError, match="compiled for sm80"):
        multiply(anytile_native=True)


def test_ir_takes_the_route_with_anytile_disabled_and_launches(launches, generator):
    generator.changes = {"is_persistent": True}
    text = multiply().asm["source"]
    anytile.disable()
    kernel = anytile.compile(text, "cuda", anytile_native=True)
    assert (kernel.name, kernel.asm["ptx"], anytile.explain(kernel).route) == ("grouped_matmul", EMPTY, "native")
    kernel[(2, 3)](*[value for value in problem() if not (isinstance(value, int) and value == 1)])
    grid, packed, passed = launches[1]
    assert (grid, packed, tuple(passed.values())[-3:]) == ((6, 1, 1), (12, 1, 4096), (2, 3, 1))
    with pytest.raises(anytile.CompileError, match="compiled for sm80"):
        anytile.compile(text, "cuda", arch=80, anytile_native=True)
