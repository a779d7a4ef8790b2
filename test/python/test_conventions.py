"""What Triton's users expect of any back end."""

import dataclasses
import inspect
import sys

import anytile
import numpy as np
import pytest
import triton
import triton.language as tl
from anytile import _native
from anytile.cpu import compiler
from anytile.cpu.driver import CpuDriver
from triton.backends import backends

pytestmark = pytest.mark.releases


@pytest.fixture
def multiply_add(cpu):
    """A new function each time, so that Triton remembers nothing of it."""

    @triton.jit
    def kernel(p):
        tl.store(p + 3, tl.load(p) * tl.load(p + 1) + tl.load(p + 2))

    return kernel


def result_of(kernel, **options):
    x = np.array([1 + 2**-12, 1 + 2**-12, -1, 0], "f4")
    kernel[(1,)](x, **options)
    return x[3]


FUSED, UNFUSED = 2**-11 + 2**-24, 2**-11


@pytest.mark.parametrize(("option", "fuses"), [(None, False), (True, True)])
def test_the_default_for_fused_multiply_add_is_triton_s(multiply_add, monkeypatch, option, fuses):
    text = multiply_add.warmup(np.zeros(4, "f4"), grid=(1,)).asm["source"]
    expected = result_of(anytile.compile(text)) if fuses else UNFUSED
    assert expected in (FUSED, UNFUSED)  # A processor may lack the instruction.
    monkeypatch.setenv("TRITON_DEFAULT_FP_FUSION", "0")
    assert result_of(multiply_add, enable_fp_fusion=option) == expected
    assert result_of(anytile.compile(text, enable_fp_fusion=option)) == expected
    assert ("fma." in anytile.compile(text, "cuda", enable_fp_fusion=option).asm["ptx"]) == fuses


def test_the_stages_hook_can_change_a_stage(multiply_add, monkeypatch):
    seen = []

    def hook(backend=None, stages=None, options=None, language=None, capability=None):
        if stages:
            stages["ttir"] = lambda module, metadata: seen.append(str(module)) or module
        return "key", "0"

    monkeypatch.setattr(triton.knobs.runtime, "add_stages_inspection_hook", hook)
    monkeypatch.setenv("TRITON_ALWAYS_COMPILE", "1")
    assert result_of(multiply_add) in (FUSED, UNFUSED)
    assert len(seen) == 1 and "arith.mulf" in seen[0]


def test_triton_default_backend_picks_the_cpu_beside_a_gpu(monkeypatch):
    drivers = sys.modules["triton.runtime.driver"]
    monkeypatch.setattr(backends["nvidia"].driver, "is_active", staticmethod(lambda: True))
    assert not CpuDriver.is_active()
    monkeypatch.setenv("TRITON_DEFAULT_BACKEND", "cpu")
    if "TRITON_DEFAULT_BACKEND" in inspect.getsource(drivers):
        assert isinstance(drivers._create_driver(), CpuDriver)
    else:
        assert not CpuDriver.is_active()  # This release would refuse a second active driver.


def test_the_options_of_every_vendor_and_release_are_accepted(multiply_add, monkeypatch):
    newer = dataclasses.make_dataclass("NewerOptions", ["next_year"])
    monkeypatch.setattr(sys.modules[backends["amd"].compiler.__module__], "NewerOptions", newer, raising=False)
    monkeypatch.setattr(compiler, "option_names", compiler.option_names.__wrapped__)
    options = {"next_year": 3, "llvm_fn_attrs": "", "wgp_cu_mode": "cu", "clc": True, "grf_mode": "256"}
    assert result_of(multiply_add, **options) in (FUSED, UNFUSED)
    with pytest.raises(KeyError, match="num_wraps"):
        result_of(multiply_add, num_wraps=4)


@tl.core.builtin
def option(name, _semantic=None):
    return tl.constexpr(getattr(_semantic.builder.options, name.value))


def test_an_option_that_a_kernel_reads_is_in_the_cache_s_key(host):
    @triton.jit
    def kernel(out):
        tl.store(out, tl.extra.cuda.num_warps() * 10 + option("num_stages"))

    for warps, stages in ((2, 1), (8, 1), (8, 5)):
        kernel[(1,)](out := np.zeros(1, "i4"), num_warps=warps, num_stages=stages)
        assert out[0] == warps * 10 + stages


def test_options_that_leave_the_ir_alone_share_one_compilation(multiply_add, monkeypatch, tmp_path):
    monkeypatch.setenv("TRITON_CACHE_DIR", str(tmp_path))
    calls, compile_cpu = [], _native.compile_cpu
    monkeypatch.setattr(_native, "compile_cpu", lambda *args: calls.append(args) or compile_cpu(*args))
    assert len({result_of(multiply_add, num_stages=stages) for stages in (7, 8, 9)}) == 1
    assert len(calls) <= 1
