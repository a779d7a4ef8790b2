"""Inline PTX on the host. The expected values follow the PTX manual, and are computed with NumPy or PyTorch."""

import anytile
import numpy as np
import pytest
import torch
import triton
import triton.language as tl
from numpy.testing import assert_allclose, assert_array_equal

pytestmark = pytest.mark.one_release
COUNT = 48
RNG = np.random.default_rng(0)
EDGES = [0, 1, 31, 32, 33, 0x7FFFFFFF, 0x80000000, 0xFFFFFFFF]
A, B, C = (RNG.permutation([*EDGES, *RNG.integers(1 << 32, size=COUNT - 8)]).astype(np.uint32) for _ in range(3))
SA, SB = A.view(np.int32).astype(np.int64), B.view(np.int32).astype(np.int64)
WA, WB = A.astype(np.uint64), B.astype(np.uint64)
X, Y, Z = (RNG.normal(size=COUNT).astype(np.float32) * 3 for _ in range(3))
X[:6] = [0.5, 1.5, -2.5, 0.25, 500, -0.75]


@pytest.fixture(params=["cpu", "reference"])
def target(request):
    return request.param


def run(target, lines, *inputs):
    """Each line is run on the 32-bit registers $1, $2 and $3, and gives one row of the result."""
    words = f"tensor<{COUNT}xi32>"
    pointers = f"tensor<{COUNT}x!tt.ptr<i32>>"
    text = "tt.func public @kernel(%a: !tt.ptr<i32>, %out: !tt.ptr<i32>) {\n"

    def row(name, base, number):
        return f"""
            %r{name} = tt.make_range {{start = {number * COUNT} : i32, end = {(number + 1) * COUNT} : i32}} : {words}
            %s{name} = tt.splat {base} : !tt.ptr<i32> -> {pointers}
            %p{name} = tt.addptr %s{name}, %r{name} : {pointers}, {words}
        """

    for number in range(3):
        text += row(f"in{number}", "%a", number) + f"%x{number} = tt.load %pin{number} : {pointers}\n"
    for number, line in enumerate(lines):
        text += row(number, "%out", number)
        text += f"""%y{number} = tt.elementwise_inline_asm "{line}"
            {{constraints = "=r,r,r,r", packed_element = 1 : i32, pure = true}}
            %x0, %x1, %x2 : {words}, {words}, {words} -> {words}
            tt.store %p{number}, %y{number} : {pointers}\n"""
    out = np.zeros((len(lines), COUNT), np.int32)
    anytile.compile(text + "tt.return }", target)[1](np.stack([it.view(np.int32) for it in inputs]), out)
    return out


def each(function, *arrays):
    return np.array([function(*map(int, items)) for items in zip(*arrays, strict=True)], dtype=object)


def permute(a, b, picks):
    source = (b << 32 | a).to_bytes(8, "little")
    nibbles = [picks >> 4 * place & 15 for place in range(4)]
    return int.from_bytes(bytes(255 * (source[n & 7] >> 7) if n & 8 else source[n & 7] for n in nibbles), "little")


def signed_field(a, start, length):
    bits = [a >> min(start + min(place, length - 1), 31) & 1 if length else 0 for place in range(32)]
    return sum(bit << place for place, bit in enumerate(bits))


SMALL = "{ .reg .b32 s, n; and.b32 s, $2, 63; and.b32 n, $3, 63; "
INTEGERS = {
    "sub.s32 $0, $1, -5;": SA + 5,
    "add.sat.s32 $0, $1, $2;": np.clip(SA + SB, -(2**31), 2**31 - 1),
    "mad.lo.u32 $0, $1, $2, $3;": A * B + C,
    "mul.hi.s32 $0, $1, $2;": SA * SB >> 32,
    "{ .reg .u64 w; mul.wide.u32 w, $1, $2; mov.b64 {_, $0}, w; }": WA * WB >> 32,
    "{ .reg .b64 w<2>; mov.b64 w0, {$1, $2}; mul.hi.s64 w1, w0, w0; cvt.u32.u64 $0, w1; }": each(
        lambda a, b: (b << 32 | a) ** 2 >> 64, A, SB
    ),
    "div.s32 $0, $1, 7;": np.trunc(SA / 7).astype(np.int64),
    "rem.u32 $0, $1, 7U;": A % 7,
    "min.s32 $0, $1, $2; neg.s32 $0, $0;": -np.minimum(SA, SB),
    "max.u32 $0, $1, $2; /* so */ abs.s32 $0, $0; // it goes": abs(np.maximum(A, B).view(np.int32).astype(np.int64)),
    "lop3.b32 $0, $1, $2, $3, 0xCA;": A & B | ~A & C,
    "xor.b32 $0, $1, $2; not.b32 ${0}, $0": ~(A ^ B),
    "cnot.b32 $0, $1;": A == 0,
    SMALL + "shl.b32 $0, $1, s; }": WA << (WB & 63),
    SMALL + "shr.s32 $0, $1, s; }": SA >> (SB & 63),
    "shr.u32 $0, $1, $2;": each(lambda a, b: a >> min(b, 40), A, B),
    "shf.l.wrap.b32 $0, $1, $2, $3;": each(lambda a, b, c: (b << 32 | a) << c % 32 >> 32, A, B, C),
    "shf.r.clamp.b32 $0, $1, $2, $3;": each(lambda a, b, c: (b << 32 | a) >> min(c, 32), A, B, C),
    "prmt.b32 $0, $1, $2, $3;": each(permute, A, B, C),
    SMALL + "bfe.u32 $0, $1, s, n; }": each(lambda a, s, n: a >> s & (1 << n) - 1, A, B & 63, C & 63),
    SMALL + "bfe.s32 $0, $1, s, n; }": each(signed_field, A, B & 63, C & 63),
    "bfi.b32 $0, $1, $2, 28, 8;": B & 0x0FFFFFFF | A << 28,
    "popc.b32 $0, $1;": each(int.bit_count, A),
    "clz.b32 $0, $1;": 32 - each(int.bit_length, A),
    "brev.b32 $0, $1;": each(lambda a: int(f"{a:032b}"[::-1], 2), A),
    "dp4a.u32.s32 $0, $1, $2, $3;": (A.view(np.uint8).astype(int) * B.view(np.int8)).reshape(-1, 4).sum(1) + C,
    "{ .reg .pred p, q; setp.lt.s32 p|q, $1, $2; selp.b32 $0, $1, $3, q; }": np.where(SA >= SB, A, C),
    "{ .reg .pred p; setp.hi.u32 p, $1, $2; setp.ne.and.u32 p, $3, 0, !p; mov.b32 $0, 4; @p mov.b32 $0, 5; }": (
        4 + ((A <= B) & (C != 0))
    ),
    "set.le.u32.s32 $0, $1, $2;": -(SA <= SB).astype(int),
    "{ .reg .b8 b<4>; mov.b32 {b0, b1, b2, b3}, $1; mov.b32 $0, {b3, b2, b1, b0}; }": A.byteswap(),
    "cvt.s32.s8 $0, $1;": A.astype(np.int8),
    "cvt.sat.u8.s32 $0, $1;": np.clip(SA, 0, 255),
    "cvt.sat.s16.u32 $0, $1;": np.minimum(A, 32767),
    "griddepcontrol.wait; nanosleep.u32 20; mov.b32 $0, 0f3F800000;": np.full(COUNT, 0x3F800000),
}


def test_integers(target):
    for (line, expected), got in zip(INTEGERS.items(), run(target, INTEGERS, A, B, C), strict=True):
        assert got.view(np.uint32).tolist() == [int(it) % 2**32 for it in expected], line


def through(dtype, values):
    return torch.from_numpy(values).to(dtype).float().numpy()


def toward_zero(exact):
    nearest = exact.astype(np.float32)
    return np.where(abs(nearest) > abs(exact), np.nextafter(nearest, np.float32(0)), nearest)


def four_bits(values):
    """The even codes come first, so a tie goes to one of them."""
    sizes = np.array([0, 1, 2, 4, 0.5, 1.5, 3, 6])
    return np.copysign(sizes[abs(abs(values)[:, None] - sizes).argmin(1)], values)


def low_half(name):
    return f" mov.b32 {{h, _}}, $0; cvt.f32.{name} $0, h; }}"


HALVES = "{ .reg .b16 h; "
DX, DY, HX, HY = X.astype(float), Y.astype(float), X.astype(np.float16), Y.astype(np.float16)
EXACT = {
    "fma.rn.f32 $0, $1, $2, $3;": DX * DY + Z,
    "mul.rn.f32 $0, $1, $2; add.rn.f32 $0, $0, $3;": X * Y + Z,
    "mul.rz.f32 $0, $1, $2;": toward_zero(DX * DY),
    "sub.sat.f32 $0, $1, 1e-1;": np.clip(X - np.float32(0.1), 0, 1),
    "mul.ftz.f32 $0, $1, 2e-38;": np.where(abs(X * np.float32(2e-38)) < 2.0**-126, 0, X * np.float32(2e-38)),
    "div.full.f32 $0, $1, $2;": X / Y,
    "abs.f32 $0, $1; sqrt.rn.f32 $0, $0; neg.f32 $0, $0;": -np.sqrt(abs(X)),
    "max.f32 $0, $1, 0f7FC00000; min.f32 $0, $0, $2;": np.minimum(X, Y),
    "max.NaN.f32 $0, $1, 0f7FC00000;": np.full(COUNT, np.nan),
    "copysign.f32 $0, $1, $2;": np.copysign(Y, X),
    "set.gtu.f32.f32 $0, $1, $2;": X > Y,
    "cvt.rni.f32.f32 $0, $1;": np.rint(X),
    "cvt.rmi.s32.f32 $0, $1; cvt.rn.f32.s32 $0, $0;": np.floor(X),
    "cvt.rpi.sat.s8.f32 $0, $1; cvt.rz.f32.s32 $0, $0;": np.clip(np.ceil(X), -128, 127),
    "cvt.rna.tf32.f32 $0, $1;": (X.view(np.uint32) + 0x1000 & 0xFFFFE000).view(np.float32),
    "{ .reg .f64 d; cvt.f64.f32 d, $1; mul.f64 d, d, 0.1; cvt.rn.f32.f64 $0, d; }": DX * 0.1,
    HALVES + "cvt.rn.relu.bf16x2.f32 $0, $2, $1;" + low_half("bf16"): through(torch.bfloat16, np.maximum(X, 0)),
    HALVES + "cvt.rz.bf16.f32 h, $1; cvt.f32.bf16 $0, h; }": (X.view(np.uint32) & 0xFFFF0000).view(np.float32),
    HALVES
    + ".reg .b32 y; cvt.rn.f16x2.f32 $0, $3, $1; cvt.rn.f16x2.f32 y, $3, $2; mul.f16x2 $0, $0, y;"
    + low_half("f16"): HX * HY,
    HALVES + "cvt.rn.satfinite.e4m3x2.f32 h, $2, $1; cvt.rn.f16x2.e4m3x2 $0, h;" + low_half("f16"): through(
        torch.float8_e4m3fn, np.clip(X, -448, 448)
    ),
    HALVES
    + ".reg .b8 c; cvt.rn.satfinite.e2m1x2.f32 c, $2, $1; cvt.rn.f16x2.e2m1x2 $0, c;"
    + low_half("f16"): four_bits(X),
}
APPROXIMATE = {
    "tanh.approx.f32 $0, $2;": np.tanh(DY),
    "ex2.approx.ftz.f32 $0, $2;": np.exp2(DY),
    "abs.f32 $0, $2; lg2.approx.f32 $0, $0;": np.log2(abs(DY)),
    "abs.f32 $0, $2; rsqrt.approx.f32 $0, $0;": abs(DY) ** -0.5,
    "rcp.approx.ftz.f32 $0, $2;": 1 / DY,
    "sin.approx.f32 $0, $2; cos.approx.f32 $0, $0;": np.cos(np.sin(DY)),
}


def test_floats(target):
    cases = EXACT | APPROXIMATE
    for (line, expected), got in zip(cases.items(), run(target, cases, X, Y, Z).view(np.float32), strict=True):
        assert_allclose(got, expected.astype(np.float32), rtol=0 if line in EXACT else 2e-6, err_msg=line)


def test_packed_operands_and_several_results(host):
    @triton.jit
    def kernel(small, halves, wide, doubled):
        at = tl.arange(0, 3)[:, None] * 6 + tl.arange(0, 6)[None, :]
        first, second = tl.inline_asm_elementwise(
            """{
                bfe.s32 $0, $6, 0, 8;  bfe.s32 $1, $6, 8, 8;  bfe.s32 $2, $6, 16, 8;  bfe.s32 $3, $6, 24, 8;
                add.f16x2 $4, $7, $7;  add.f16x2 $5, $8, $8;
            }""",
            "=r,=r,=r,=r,=r,=r,r,r,r",
            [tl.load(small + at), tl.load(halves + at)],
            (tl.int32, tl.float16),
            True,
            4,
        )
        tl.store(wide + at, first)
        tl.store(doubled + at, second)

    small, halves = A.astype(np.int8)[:18].copy(), HX[:18].copy()
    kernel[(1,)](small, halves, wide := np.zeros(18, np.int32), doubled := np.zeros(18, np.float16))
    assert_array_equal(wide, small)
    assert_array_equal(doubled, 2 * halves)


def test_scalars_tied_operands_and_dependent_launches(host):
    @triton.jit
    def kernel(out):
        tl.extra.cuda.gdc_wait()
        tl.store(out, tl.inline_asm_elementwise("add.s64 $0, $0, $2;", "=l,0,l", [tl.load(out)] * 2, tl.int64, True, 1))
        tl.extra.cuda.gdc_launch_dependents()

    kernel[(1,)](out := np.array([3 << 40]), launch_pdl=True)
    assert out[0] == 6 << 40


def test_any_other_instruction_is_refused_by_name(cpu):
    @triton.jit
    def kernel(out):
        lane = tl.inline_asm_elementwise("shfl.sync.bfly.b32 $0, $1, 1, 31, -1;", "=r,r", [1], tl.int32, True, 1)
        tl.store(out, lane)

    with pytest.raises(anytile.CompileError, match=r"test_ptx.py:\d+:\d+: error: .*'shfl.sync.bfly.b32'.*\n +lane ="):
        kernel[(1,)](np.zeros(1, np.int32))


def test_damaged_ptx_never_crashes():
    words = " ".join([*INTEGERS, *EXACT]).replace(".", " .").split()
    refused = 0
    for line in [*INTEGERS, *EXACT] * 12:
        parts = line.replace(".", " .").split()
        parts[RNG.integers(len(parts))] = RNG.choice(words)
        try:
            run("reference", [" ".join(parts).replace(" .", ".")], A, B, C)
        except anytile.CompileError as error:
            assert "PTX" in str(error), parts
            refused += 1
        except anytile.KernelError as error:
            assert "division by zero" in str(error), parts
    assert refused > 100
