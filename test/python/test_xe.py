"""Whole kernels on Xe. Most other tests run there too, through the `mem` fixture."""

import itertools
import re
from pathlib import Path

import anytile
import pytest
import torch
import triton
import triton.language as tl
from commands import command
from fuzz.tester import validate_spirv
from tiles import get, put
from torch.testing import assert_close
from xe_layouts import blocked, dpas, in_role, tensor

from examples.kernels import matmul

ATTENTION = Path(__file__).with_name("attention.ttgir")


@pytest.mark.parametrize("dialect", ["triton_intel_gpu.", "ttig."])
@pytest.mark.parametrize("target,skew", [("reference", 0), ("cpu", 0), ("xe", 0), ("xe", 8), ("xe", 1)])
def test_attention_with_a_bias_in_the_accumulator_s_layout(dialect, target, skew):
    torch.manual_seed(0)
    q, k, v = (torch.randn(rows, 32).half() / 2 for rows in (32, 96, 96))
    bias, out = torch.randn(32 * 96 + skew).half()[skew:].view(32, 96), torch.zeros(32, 32)
    kernel = anytile.compile(ATTENTION.read_text().replace("triton_intel_gpu.", dialect), target)
    kernel[(1,)](q, k, v, bias, out, 96)
    assert_close(out, (q.float() @ k.float().T + bias).softmax(1) @ v.float(), atol=1e-3, rtol=1e-2)
    if target == "xe":
        # A bias that starts off a 4-byte boundary goes lane by lane.
        assert kernel.counts["block_loads"] == 4 * (1 + 3 * (2 + 1 + (skew != 1)))
        assert kernel.counts["dpas"] == 4 * 3 * 2 * 4


def test_explain_counts_the_messages_of_a_sub_group():
    accesses = anytile.explain(anytile.compile(ATTENTION, "xe")).accesses
    assert [(it.lowering, it.transfers) for it in accesses] == [
        *(("block_2d", n) for n in (1, 2, 1, 1)),
        ("scatter", 16),
    ]


def test_the_command_writes_spirv(tmp_path):
    command("compile", ATTENTION, "--target", "xe", "-o", tmp_path / "k.spv")
    binary = (tmp_path / "k.spv").read_bytes()
    validate_spirv(binary)
    for name in ("read_transpose_32b_16r8x1c", "read_transform_16b_32r16x1c", "f16_f16_matrix_mad_k16"):
        assert name.encode() in binary


def test_ttgir_also_compiles_for_an_nvidia_gpu():
    assert anytile.compile(ATTENTION, "cuda", arch=90).asm["cubin"].startswith(b"\x7fELF")


def test_a_matmul_with_odd_tiles_uses_only_block_messages(xe):
    a, b, out = (
        xe.whole_numbers(96, 160, dtype=torch.half),
        xe.whole_numbers(160, 192, dtype=torch.half),
        xe.floats(96, 192),
    )
    launched = matmul[(2, 2)](a, b, out, 96, 192, 160, 48, 96, 80)
    assert torch.equal(out, a.float() @ b.float())
    assert [it.lowering for it in anytile.explain(launched).accesses] == ["block_2d"] * 3


@pytest.mark.parametrize(
    "dtype,name", [(torch.int8, "i8_i8"), (torch.bfloat16, "bf16_bf16"), (torch.float32, "tf32_tf32")]
)
@pytest.mark.parametrize("shape", [(1, 32, 5), (2, 24, 64, 40)])
def test_each_type_of_dpas(xe, dtype, name, shape):
    @triton.jit
    def kernel(a, b, out, LEFT: tl.constexpr, RIGHT: tl.constexpr):
        put(out, tl.dot(get(a, LEFT), get(b, RIGHT), input_precision="tf32"))

    *batch, m, k, n = shape
    a, b = xe.whole_numbers(*batch, m, k, dtype=dtype), xe.whole_numbers(*batch, k, n, dtype=dtype)
    out = xe.ints(*batch, m, n) if dtype == torch.int8 else xe.floats(*batch, m, n)
    launched = kernel[(1,)](a, b, out, tuple(a.shape), tuple(b.shape))
    assert torch.equal(out.float(), a.float() @ b.float())
    assert f"intel_sub_group_{name}_matrix_mad".encode() in anytile.compile(launched.asm["source"], "xe").asm["spv"]


def test_planes_that_are_masked_off_are_not_touched(xe):
    @triton.jit
    def kernel(source, out, planes, rows):
        i, j, k = tl.arange(0, 4)[:, None, None], tl.arange(0, 8)[None, :, None], tl.arange(0, 32)[None, None, :]
        at, mask = (i * 8 + j) * 32 + k, (i < planes) & (j >= rows)
        tl.store(out + at, tl.load(source + at, mask) + 1, mask)

    source, out = xe.whole_numbers(3, 8, 32), xe.floats(3, 8, 32)
    launched = kernel[(1,)](source, out, 3, 2, num_warps=2)
    assert torch.equal(out[:, 2:], source[:, 2:] + 1)
    assert (out[:, :2] == -7).all()
    assert [it.lowering for it in anytile.explain(launched).accesses] == ["block_2d"] * 2


def conversion(shape, first, second):
    lines = ["tt.func public @convert(%in: !tt.ptr<f32>, %out: !tt.ptr<f32>) {\n%zero = arith.constant 0 : i32"]
    lines.append(f"%one = arith.constant 1 : i64\n%pitch = arith.constant {shape[1]} : i64")
    tiles = [tensor(shape, "f32", encoding) for encoding in (first, second)]
    for name, tile in zip(("in", "out"), tiles, strict=True):
        operands = f"%{name}, [%one, %one], [%pitch, %one], [%zero, %zero]"
        lines.append(f"%{name}_block = tt.make_tensor_ptr {operands} {{order = array<i32: 1, 0>}} : <{tile}>")
    lines.append(f"%x = tt.load %in_block : !tt.ptr<{tiles[0]}>\n%y = ttg.convert_layout %x : {tiles[0]} -> {tiles[1]}")
    return "\n".join([*lines, f"tt.store %out_block, %y : !tt.ptr<{tiles[1]}>\ntt.return\n}}"])


LAYOUTS = [
    *(in_role(role, dpas((4, 1), (1, 1), packed)) for role, packed in (("A", 1), ("A", 4), ("B", 2), ("C", 2))),
    dpas((2, 2), (2, 1), 2),
    blocked((1, 4), (4, 4), (4, 1), (1, 0)),
    blocked((2, 1), (16, 1), (1, 4), (0, 1)),
    "#ttg.linear<{register = [[0, 1]], lane = [[1, 0], [0, 0], [0, 4], [0, 2]], warp = [[2, 0], [4, 0]], block = []}>",
]


@pytest.mark.parametrize("shape", [(2, 8), (32, 64), (256, 128)])
def test_conversions_between_layouts(shape):
    """The largest tile goes through shared memory in two rounds."""
    for first, second in itertools.product(LAYOUTS[4:7] if shape[0] > 32 else LAYOUTS, repeat=2):
        source, out = torch.randn(shape), torch.zeros(shape)
        anytile.compile(conversion(shape, first, second), "xe")[(1,)](source, out)
        assert torch.equal(source, out), (first, second)


@pytest.mark.parametrize(
    "second,error",
    [(dpas((8, 1), (1, 1), 2), "sub-groups of 16 lanes, and the kernel has"), ("#ttg.nvidia_mma<{}>", "not supported")],
)
def test_layouts_that_xe_cannot_follow_are_errors(second, error):
    text = conversion((32, 32), LAYOUTS[0], second)
    with pytest.raises(anytile.CompileError, match=rf"<text>:\d+:\d+: error: .*{error}"):
        anytile.compile(text, "xe")
    assert anytile.compile(text, "cpu").name == "convert"


@triton.jit
def twice(x, VOLATILE: tl.constexpr):
    tl.store(x, tl.load(x, volatile=VOLATILE) + tl.load(x, volatile=VOLATILE))


@pytest.mark.parametrize("volatile,loads", [(False, ["load"]), (True, ["load volatile"] * 2)])
def test_only_a_volatile_load_is_volatile_and_repeated(cpu, volatile, loads):
    source = twice.warmup(cpu.floats(1), volatile, grid=(1,)).asm["source"]
    code = anytile.compile(source, "xe").asm["llir"]
    assert re.findall(r"= (load(?: volatile)?) float, ptr addrspace\(1\)", code) == loads


@pytest.mark.parametrize("batch,m,k,n,warps", [(1, 16, 1024, 32, 4), (2, 64, 256, 8, 32), (1, 2, 8192, 1, 8)])
def test_a_deep_dot_without_dpas_passes_through_shared_memory_in_stretches(xe, batch, m, k, n, warps):
    @triton.jit
    def kernel(a, b, out, LEFT: tl.constexpr, RIGHT: tl.constexpr):
        put(out, tl.dot(get(a, LEFT), get(b, RIGHT), input_precision="ieee"))

    a, b, out = xe.whole_numbers(batch, m, k), xe.whole_numbers(batch, k, n), xe.floats(batch, m, n)
    launched = kernel[(1,)](a, b, out, tuple(a.shape), tuple(b.shape), num_warps=warps)
    assert torch.equal(out, a @ b)
    assert anytile.compile(launched.asm["source"], "xe", num_warps=warps).asm["mlir"].count("scf.for") > 1
