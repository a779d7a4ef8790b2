"""AMD's GPUs, with no GPU: Triton's back end compiles each kernel, and the reference runs the IR that it was given."""

import re

import anytile
import anytile.language as al
import numpy as np
import pytest
import torch
import triton
import triton.language as tl
from anytile.cuda import amd
from commands import command
from gpu import settings_of, standing_in
from triton.language.extra import libdevice

from bench.amd import ARCHS, attention, build, count
from examples import kernels, padded

MI300 = amd.target_of("gfx942")


@pytest.fixture
def hip(reference):
    with standing_in(MI300):
        yield reference


@pytest.mark.parametrize("arch", [it if it == "gfx942" else pytest.param(it, marks=pytest.mark.slow) for it in ARCHS])
def test_a_head_of_80_takes_fewer_matrix_instructions_than_its_padded_form(cpu, arch):
    counts = {form: count(kernel) for form, kernel in attention(arch, 80).items()}
    for form in ("trimmed", "true size"):
        assert 0 < counts[form].instructions <= 0.75 * counts["padded"].instructions
        assert 80 / 128 <= counts[form].products / counts["padded"].products <= 0.75
        assert counts[form].stack_bytes <= counts["padded"].stack_bytes


def test_a_rewritten_kernel_keeps_its_wide_buffer_loads(cpu):
    kernel = build(kernels.softmax, ["*fp32", "*fp32"], {"WIDTH": 3072}, "gfx942")
    assert set(re.findall(r"\b(?:buffer|global)_load\w+", kernel.asm["amdgcn"])) == {"buffer_load_dwordx4"}


@triton.jit
def plain(source, out):
    at = tl.arange(0, 64)
    tl.store(out + at, libdevice.erf(tl.load(source + at)))


def test_a_kernel_with_nothing_to_change_gets_stock_s_code(tmp_path, monkeypatch):
    monkeypatch.setenv("TRITON_CACHE_DIR", str(tmp_path))  # Stock's entry may name another checkout's file.

    def code():
        return build(plain, ["*fp32", "*fp32"], {}, "gfx942").asm["amdgcn"]

    anytile.disable()
    stock = code()
    anytile.enable("cpu")
    try:
        assert code() == stock
    finally:
        anytile.disable()


@triton.jit
def activate(source, out):
    at = tl.arange(0, 80)
    x = tl.load(source + at).to(tl.float32)
    tl.store(out + at, tl.tanh(x) + libdevice.erf(x) + x**x)


@pytest.mark.parametrize("element", ["fp32", "bf16", "fp8e4b8", "fp8e5b16"])
def test_odd_tiles_take_amd_s_own_functions_and_floats(cpu, element):
    text = build(activate, [f"*{element}", f"*{element}"], {}, "gfx942").asm["ttir"]
    assert set(re.findall(r'symbol = "(\w+)"', text)) == {"__ocml_tanh_f32", "__ocml_erf_f32", "__ocml_pow_f32"}


@triton.jit
def rotate_rows(source, starts, out):
    offsets = tl.load(starts + tl.arange(0, 5))
    block = tl.make_block_ptr(source, (5, 100), (100, 1), (0, offsets[:, None]), (5, 80), (1, 0))
    x = tl.load(block)
    tl.store(out + tl.arange(0, 400).reshape(5, 80), tl.cat(x[:, 30:], al.extract_slice(x, (0, 0), (5, 30)), dim=1))


def test_a_launch_takes_odd_shapes_slices_and_row_offsets(hip):
    source, starts, out = hip.whole_numbers(5, 100), hip.put([3, 0, 20, 7, 11]), hip.floats(5, 80)
    kernel = rotate_rows[(1,)](source, starts, out, waves_per_eu=2)
    assert out.equal(torch.stack([row[at : at + 80].roll(-30) for row, at in zip(source, starts, strict=True)]))
    assert kernel.asm["hsaco"].startswith(b"\x7fELF") and kernel.metadata.waves_per_eu == 2
    report = anytile.explain(kernel)
    assert [access.kind for access in report.accesses] == ["block", "rows", "block"] and report.route == "triton"


@triton.jit
def gram(source, out, depth, pitch, rounds):
    m, k = tl.arange(0, 64)[:, None], tl.arange(0, 128)[None, :]
    total = tl.zeros((64, 64), tl.float32)
    for step in range(rounds):
        x = tl.load(source + (step * 64 + m) * pitch + k, k < depth, 0.0)
        total = tl.dot(x, x.T, total)
    tl.store(out + m * 64 + tl.arange(0, 64)[None, :], total)


def test_each_launch_gets_a_variant_for_its_own_length_and_alignment(hip):
    source, out = hip.whole_numbers(2, 64, 136, dtype=torch.float16), hip.floats(64, 64)
    for depth, is_trimmed in ((80, True), (128, False), (80, True)):
        kernel = gram[(1,)](source, out, depth, 136, 2)
        x = source[..., :depth].float()
        assert out.equal((x @ x.mT).sum(0))
        assert ("x128x" not in kernel.asm["ttir"]) == is_trimmed
        assert "compiled for when pitch is a multiple of 8" in anytile.explain(kernel).notes
        assert settings_of(kernel).device == "gfx942"


def test_padded_attention_is_right_when_trimmed(hip):
    q, k, v = (hip.put(torch.randn(1, 64, 80), torch.float16) for _ in range(3))
    out = hip.floats(1, 64, 80, dtype=torch.float16)
    kernel = padded.padded_attention[(1, 1)](q, k, v, out, None, 64, 80, 80**-0.5, 80, 128, 64, 32, True)
    expected = torch.nn.functional.scaled_dot_product_attention(q.float(), k.float(), v.float(), is_causal=True)
    torch.testing.assert_close(out.float(), expected, atol=4e-3, rtol=0)
    assert any("is trimmed" in note for note in anytile.explain(kernel).notes)


@triton.jit
def copy_box(descriptor, out):
    tl.store(out + tl.arange(0, 480).reshape(6, 80), descriptor.load([2, 0]))


def test_an_odd_descriptor_from_the_host_is_passed_in_parts(cpu):
    kernel = build(copy_box, ["tensordesc<fp16[6,80]>", "*fp16"], {}, "gfx942")
    assert "tensordesc" not in kernel.asm["ttir"]
    assert {access.lowering for access in anytile.explain(kernel).accesses} == {"vector"}


def test_the_generator_is_refused_by_name(hip):
    with pytest.raises(anytile.CompileError, match=r"test_amd.py:\d+:.*compiled for gfx942"):
        gram[(1,)](hip.floats(64, 128, dtype=torch.float16), hip.floats(64, 64), 80, 128, 2, anytile_native=True)


@pytest.fixture
def softmax_ir(cpu, tmp_path):
    path = tmp_path / "softmax.ttir"
    path.write_text(kernels.softmax.warmup(np.zeros(80, "f4"), np.zeros(80, "f4"), 80, grid=(1,)).asm["source"])
    return path


@pytest.mark.costly
@pytest.mark.parametrize("arch", amd.ARCHS)
def test_ir_compiles_for_each_gpu(softmax_ir, arch):
    if arch == "gfx1030" and triton.__version__ >= "3.9":
        pytest.skip("Triton has dropped it")
    kernel = anytile.compile(softmax_ir, "hip", arch=arch)
    assert re.search(rf"-amd-amdhsa-(unknown)?-{arch}", kernel.asm["amdgcn"])
    assert [axis.extent for axis in anytile.explain(kernel).axes] == [80]


def test_the_commands_know_the_target(softmax_ir, tmp_path, without_torch):
    command("compile", softmax_ir, "--target", "hip", "--arch", "gfx1100", "-o", tmp_path / "kernel.hsaco")
    assert b"gfx1100" in (tmp_path / "kernel.hsaco").read_bytes()
    assert "64 + 16" in command("explain", softmax_ir, "--target", "hip", "--policy", "split")


@pytest.mark.parametrize(
    "options,message",
    [
        ({"arch": "gfx999"}, "arch must be one of gfx908"),
        ({"arch": 90}, "arch must be one of"),
        ({"num_warps": 32}, "num_warps must be one of 1, 2, 4, 8, 16, not 32"),
        ({"matrix_instr_nonkdim": 7}, "matrix_instr_nonkdim must be one of"),
        ({"anytile_native": True}, "generator is for NVIDIA"),
    ],
    ids=str,
)
def test_wrong_options_are_refused(softmax_ir, options, message):
    with pytest.raises(ValueError, match=message):
        anytile.compile(softmax_ir, "hip", **options)


def test_with_no_gpu_a_launch_says_so(softmax_ir):
    with pytest.raises(anytile.Error, match="no AMD GPU"):
        anytile.compile(softmax_ir, "hip")[(1,)](np.zeros(80, "f4"), np.zeros(80, "f4"))
    with pytest.raises(anytile.Error, match="no AMD GPU"):
        anytile.enable("hip")


@triton.jit
def claim(slots, old):
    at = tl.arange(0, 3)[:, None] * 200 + tl.arange(0, 200)[None, :]
    tl.store(old + at, tl.atomic_cas(slots + at, at % 2, at + 5))


@pytest.mark.parametrize("arch", ["gfx942", "gfx1100"])
def test_a_tile_with_more_elements_than_threads_is_swapped(reference, arch):
    before = np.arange(600, dtype=np.int32) % 3
    slots, old = before.copy(), np.zeros(600, np.int32)
    anytile.compile(build(claim, ["*i32", "*i32"], {}, arch).asm["ttir"], "reference")[(1,)](slots, old)
    assert (old == before).all()
    assert (slots == np.where(before == np.arange(600) % 2, np.arange(600) + 5, before)).all()
