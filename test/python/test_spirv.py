"""The Xe target's binary is valid, and says all that the kernel means."""

import itertools
import re
import subprocess

import anytile
import numpy as np
import pytest
from fuzz.tester import validate_spirv

pytestmark = pytest.mark.one_release

WIDTHS = (1, 8, 16, 32, 64)


def kernel_of(arguments, lines):
    return "\n".join([f"tt.func public @kernel({arguments}) {{", *lines, "tt.return", "}"])


def disassembly(text, **options):
    binary = anytile.compile(text, "xe", **options).asm["spv"]
    validate_spirv(binary)
    return subprocess.run(["spirv-dis", "-"], input=binary, capture_output=True, check=True).stdout.decode()


def chains_of_casts(width):
    """Stores the result of every chain of up to three truncations and extensions. Also gives their number."""
    lines, ends, stored = [], [("%x", width)], 0
    for _ in range(3):
        starts, ends = ends, []
        for (value, source), to in itertools.product(starts, WIDTHS):
            for op in ["trunci"] if to < source else ["extui", "extsi"] if to > source else []:
                name = f"%v{stored}"
                lines += [
                    f"{name} = arith.{op} {value} : i{source} to i{to}",
                    f"{name}_at = arith.constant {stored} : i32",
                    f"{name}_word = tt.addptr %out, {name}_at : !tt.ptr<i64>, i32",
                    f"{name}_to = tt.bitcast {name}_word : !tt.ptr<i64> -> !tt.ptr<i{to}>",
                    f"tt.store {name}_to, {name} : !tt.ptr<i{to}>",
                ]
                ends.append((name, to))
                stored += 1
    return kernel_of(f"%x: i{width}, %out: !tt.ptr<i64>", lines), stored


@pytest.mark.parametrize("width", WIDTHS)
def test_every_chain_of_casts_is_valid(width):
    assert "OpBitwiseAnd" in disassembly(chains_of_casts(width)[0], num_warps=1)


@pytest.mark.slow
@pytest.mark.parametrize("width", WIDTHS)
def test_every_chain_of_casts_is_right(opencl, width):
    text, count = chains_of_casts(width)
    kernels = [anytile.compile(text, target, num_warps=1) for target in ("opencl", "reference")]
    for bits in (0x0123_4567_89AB_CDEF, 0xFEDC_BA98_7654_3210, 0x8000_8081_8000_8081):
        outs = np.zeros((2, count), np.int64)
        for kernel, out in zip(kernels, outs, strict=True):
            kernel[(1,)](bits % 2**width, out)
        assert (outs[0] == outs[1]).all()


def test_no_op_can_give_poison():
    lines = [
        "%sum = arith.addi %n, %n overflow<nsw, nuw> : i32",
        "%product = arith.mulf %x, %x fastmath<nnan,ninf> : f32",
        "%whole = arith.fptosi %product : f32 to i32",
        "%both = arith.xori %sum, %whole : i32",
        "tt.store %out, %both : !tt.ptr<i32>",
    ]
    text = kernel_of("%n: i32, %x: f32, %out: !tt.ptr<i32>", lines)
    assert not re.search(r"\b(nsw|nuw|nnan|ninf|poison)\b", anytile.compile(text, "xe").asm["llir"])
    code = disassembly(text)
    operand = re.search(r"OpConvertFToS %uint (%\w+)", code)[1]
    assert re.search(rf"{operand} = OpSelect %float .* %float_0\n", code)


@pytest.mark.parametrize("fuses", [False, True])
def test_fusion_follows_its_option(fuses):
    lines = ["%y = arith.mulf %x, %x : f32", "%z = arith.addf %y, %x : f32", "tt.store %out, %z : !tt.ptr<f32>"]
    code = disassembly(kernel_of("%x: f32, %out: !tt.ptr<f32>", lines), enable_fp_fusion=fuses)
    assert ("ContractionOff" not in code) == fuses


ATOMICS = [
    *((kind, "i32") for kind in ("and", "or", "xor", "add", "max", "min", "umax", "umin", "exch")),
    *[("add", "i64"), ("fadd", "f32"), ("fadd", "f64"), ("fadd", "f16")],
]


@pytest.mark.parametrize(
    "order,semantics,on_failure",
    [("relaxed", 0, 0), ("acquire", 0x202, 0x202), ("release", 0x204, 0), ("acq_rel", 0x208, 0x202)],
)
def test_an_atomic_orders_global_memory(order, semantics, on_failure):
    types = sorted({kind for _, kind in ATOMICS})
    lines = [
        f"%old{at} = tt.atomic_rmw {op}, {order}, gpu, %to_{kind}, %{kind} : (!tt.ptr<{kind}>, {kind}) -> {kind}"
        for at, (op, kind) in enumerate(ATOMICS)
    ]
    lines.append(f"%old = tt.atomic_cas {order}, gpu, %to_i32, %i32, %i32 : (!tt.ptr<i32>, i32, i32) -> i32")
    code = disassembly(kernel_of(", ".join(f"%to_{it}: !tt.ptr<{it}>, %{it}: {it}" for it in types), lines))
    found = re.findall(r"OpAtomic\w+ \S+ \S+ \S+ %uint_(\d+)", code)
    assert found == [str(semantics)] * len(lines)
    assert re.findall(r"OpAtomicCompareExchange \S+ \S+ \S+ \S+ %uint_(\d+)", code) == [str(on_failure)] * 2
