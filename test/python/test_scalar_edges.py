"""One table of edge cases for conversions, division and shifts, run on every target of ours.

The expected values come from exact arithmetic. Every operand and result crosses memory as its bits, in an i64.
"""

import dataclasses
import functools
import itertools
import math
from fractions import Fraction

import numpy as np
import pytest
import torch
import triton
import triton.language as tl

TILE = 17  # Whole vectors and one scalar, on any CPU.


@dataclasses.dataclass(frozen=True)
class Integer:
    bits: int
    signed: bool

    def __str__(self):
        return f"{'i' if self.signed else 'u'}{self.bits}"

    @property
    def ir(self):
        return f"i{self.bits}"

    @property
    def lowest(self):
        return -(2 ** (self.bits - 1)) if self.signed else 0

    def decode(self, code):
        return (code - self.lowest) % 2**self.bits + self.lowest

    def encode(self, number, toward_zero=True):
        """A float saturates, and NaN is zero. An integer wraps."""
        if isinstance(number, float):
            number = 0 if math.isnan(number) else int(min(max(number, self.lowest), self.lowest + 2**self.bits - 1))
        return number % 2**self.bits

    def edges(self):
        centres = {0, 2 ** (self.bits - 1), 448, 464, 57344, 61440, 65504, 65520}
        for to, power in itertools.product(FLOATS, [7, 12, 24, 25, 30, 31, 53, 54, 60, 62, 63]):
            if to.fraction < power < self.bits:  # A tie that goes down, and one that goes up.
                centres |= {2**power + odd * 2 ** (power - to.fraction - 1) for odd in (1, 3)}
        return sorted({self.encode(sign * (x + by)) for x in centres for by in (-1, 0, 1) for sign in (1, -1)})


@dataclasses.dataclass(frozen=True)
class Float:
    ir: str
    bits: int
    fraction: int
    has_infinity: bool = True

    def __str__(self):
        return self.ir

    @property
    def sign(self):
        return 2 ** (self.bits - 1)

    @property
    def least_exponent(self):
        return 2 - 2 ** (self.bits - self.fraction - 2)

    @property
    def top(self):
        """The bits of the largest finite number."""
        return self.sign - (2**self.fraction + 1 if self.has_infinity else 2)

    def decode(self, code):
        magnitude = code % self.sign
        field, digits = divmod(magnitude, 2**self.fraction)
        if magnitude > self.top:
            size = math.inf if self.has_infinity and digits == 0 else math.nan
        elif field == 0:
            size = math.ldexp(digits, self.least_exponent - self.fraction)
        else:
            size = math.ldexp(2**self.fraction + digits, self.least_exponent + field - 1 - self.fraction)
        return -size if code >= self.sign else size

    def encode(self, number, toward_zero=False):
        """Rounds once, a tie to even. The 8-bit types saturate. Every NaN gets the same bits."""
        if math.isnan(number):
            return self.sign - 1
        sign = self.sign if math.copysign(1, number) < 0 else 0
        beyond = self.top if self.bits == 8 else self.top + 1
        if math.isinf(number):
            return sign + beyond
        size = Fraction(abs(number))
        exponent = size.numerator.bit_length() - size.denominator.bit_length() if size else self.least_exponent
        exponent = max(exponent, self.least_exponent)
        units = size / Fraction(2) ** (exponent - self.fraction)
        code = (exponent - self.least_exponent) * 2**self.fraction + (int(units) if toward_zero else round(units))
        return sign + min(code, self.top if toward_zero else beyond)

    def edges(self):
        if self.bits == 8:
            return list(range(256))
        centres = {0.0, 0.5, 1.0, 2.5, math.inf} | {2.0**power for power in (7, 8, 15, 16, 31, 32, 63, 64)}
        for to in FLOATS[:-1]:
            one, normal = to.encode(1), 2**to.fraction
            for code in (0, 1, normal - 1, one, one + 1):
                centres.add((to.decode(code) + to.decode(code + 1)) / 2)
            largest = to.decode(to.top)
            centres |= {largest, largest + (largest - to.decode(to.top - 1)) / 2}
        magnitudes = {(self.encode(x) + by) % self.sign for x in centres for by in (-1, 0, 1)}
        return sorted(magnitude + sign for magnitude in magnitudes for sign in (0, self.sign))


INTEGERS = [Integer(bits, signed) for bits in (1, 8, 16, 32, 64) for signed in (True, False)]
FLOATS = [
    Float("f8E4M3FN", 8, 3, has_infinity=False),
    Float("f8E5M2", 8, 2),
    Float("bf16", 16, 7),
    Float("f16", 16, 10),
    Float("f32", 32, 23),
    Float("f64", 64, 52),
]


def tile(element):
    return f"tensor<{TILE}x{element}>"


def cast(op, value, source, to):
    return f"{op} {value} : {tile(source)} to {tile(to)}"


def resize(value, source, to, signed=False):
    op = "arith.extsi" if signed else "arith.extui"
    if to <= source:
        op = "arith.trunci" if to < source else "arith.bitcast"
    return cast(op, value, f"i{source}", f"i{to}")


def run(mem, source, operands, results, prelude=""):
    """Each row of `operands` gives %x0, %x1 and so on. Each result is a type and the op that makes it."""
    count = len(operands[0])
    length = triton.cdiv(count, TILE) * TILE
    lines = []

    def address(base, row):
        lines.append(f"{base}.by{row} = arith.constant dense<{row * length}> : {tile('i32')}")
        lines.append(f"{base}.{row} = tt.addptr {base}.at, {base}.by{row} : {tile('!tt.ptr<i64>')}, {tile('i32')}")
        return f"{base}.{row}"

    for base in ("%in", "%out"):
        lines.append(f"{base}.all = tt.splat {base} : !tt.ptr<i64> -> {tile('!tt.ptr<i64>')}")
        lines.append(f"{base}.at = tt.addptr {base}.all, %at : {tile('!tt.ptr<i64>')}, {tile('i32')}")
    for row in range(len(operands)):
        lines.append(f"%word{row} = tt.load {address('%in', row)} : {tile('!tt.ptr<i64>')}")
        lines.append(f"%bits{row} = {resize(f'%word{row}', 64, source.bits)}")
        lines.append(f"%x{row} = {cast('arith.bitcast', f'%bits{row}', f'i{source.bits}', source.ir)}")
    lines.append(prelude)
    for row, (to, op) in enumerate(results):
        lines.append(f"%y{row} = {op}")
        lines.append(f"%code{row} = {cast('arith.bitcast', f'%y{row}', to.ir, f'i{to.bits}')}")
        lines.append(f"%wide{row} = {resize(f'%code{row}', to.bits, 64)}")
        lines.append(f"tt.store {address('%out', row)}, %wide{row} : {tile('!tt.ptr<i64>')}")
    body = "\n".join(lines)
    kernel = mem.compile(f"""
    tt.func public @edges(%in: !tt.ptr<i64>, %out: !tt.ptr<i64>) {{
      %program = tt.get_program_id x : i32
      %size = arith.constant {TILE} : i32
      %first = arith.muli %program, %size : i32
      %firsts = tt.splat %first : i32 -> {tile("i32")}
      %range = tt.make_range {{start = 0 : i32, end = {TILE} : i32}} : {tile("i32")}
      %at = arith.addi %firsts, %range : {tile("i32")}
      {body}
      tt.return
    }}""")
    words = np.array([np.resize(np.array(row, np.uint64), length) for row in operands]).view(np.int64)
    out = mem.put(torch.zeros(len(results), length), torch.int64)
    kernel[(length // TILE,)](mem.put(words, torch.int64), out)
    return out.cpu().numpy().view(np.uint64)[:, :count].tolist()


def conversion(source, to, toward_zero):
    if isinstance(source, Integer) and isinstance(to, Integer):
        return resize("%x0", source.bits, to.bits, source.signed)
    if isinstance(source, Integer):
        return cast("arith.sitofp" if source.signed else "arith.uitofp", "%x0", source.ir, to.ir)
    if isinstance(to, Integer):
        return cast("arith.fptosi" if to.signed else "arith.fptoui", "%x0", source.ir, to.ir)
    if not toward_zero and source.bits != to.bits and min(source.bits, to.bits) > 8:
        return cast("arith.truncf" if to.bits < source.bits else "arith.extf", "%x0", source.ir, to.ir)
    rounding = "rtz" if toward_zero else "rtne"
    return f"tt.fp_to_fp %x0, rounding = {rounding} : {tile(source.ir)} -> {tile(to.ir)}"


@functools.cache
def conversions_from(source):
    """The bits of each edge case, and what each conversion must make of them."""
    targets = [(to, False) for to in INTEGERS + FLOATS if to != source]
    if isinstance(source, Float):
        targets += [(to, True) for to in FLOATS if to.bits <= source.bits and to != source]
    codes = source.edges()
    return codes, {(to, rtz): [to.encode(source.decode(code), rtz) for code in codes] for to, rtz in targets}


@pytest.mark.parametrize("source", INTEGERS + FLOATS, ids=str)
def test_conversions(exact, source):
    codes, table = conversions_from(source)
    rows = run(exact, source, [codes], [(to, conversion(source, to, rtz)) for to, rtz in table])
    wrong = [
        f"{source.decode(code)} to {to}{' toward zero' if rtz else ''}: {to.decode(got)}, not {to.decode(wanted)}"
        for ((to, rtz), expected), row in zip(table.items(), rows, strict=True)
        for code, got, wanted in zip(codes, row, expected, strict=True)
        if got != wanted and not (math.isnan(to.decode(got)) and math.isnan(to.decode(wanted)))
    ]
    assert not wrong


@pytest.mark.parametrize("to", FLOATS[3:], ids=str)
def test_the_table_agrees_with_numpy(to):
    for source, dtype in [(FLOATS[-1], np.float64), (Integer(64, True), np.int64), (Integer(64, False), np.uint64)]:
        codes = source.edges()
        with np.errstate(all="ignore"):
            expected = np.array(codes, np.uint64).view(dtype).astype(f"f{to.bits // 8}")
        np.testing.assert_array_equal([to.decode(to.encode(source.decode(code))) for code in codes], expected)


def quotient(x, y):
    return math.trunc(Fraction(x, y))


@pytest.mark.parametrize("kind", INTEGERS, ids=str)
def test_division_and_shifts(exact, kind):
    """The right operand is a tile, and then each of a few constants."""
    half, letter = 2 ** (kind.bits - 1), "s" if kind.signed else "u"
    numbers = {0, 1, 2, 7, -1, -2, -7, kind.bits - 1, kind.bits, kind.bits + 1, 256, 2**32, half - 1, half, half + 1}
    lefts, rights = zip(*itertools.product({kind.encode(number) for number in numbers}, repeat=2), strict=True)
    # A count is unsigned, and the width or more shifts every bit out. Any quotient by zero is dropped.
    ops = {
        f"div{letter}i": lambda x, y: quotient(x, y) if y else 0,
        f"rem{letter}i": lambda x, y: x - y * quotient(x, y) if y else 0,
        "shli": lambda x, y: x << min(kind.encode(y), kind.bits),
        f"shr{letter}i": lambda x, y: x >> min(kind.encode(y), kind.bits),
    }
    constants = sorted({kind.encode(number) for number in (0, -1, 7, kind.bits)})
    operands = {"%x1": rights} | {f"%c{code}": [code] * len(lefts) for code in constants}
    prelude = [f"%c{code} = arith.constant dense<{code}> : {tile(kind.ir)}" for code in constants]
    results, cases = [], list(itertools.product(ops, operands))
    for name, right in cases:
        op = f"arith.{name} %x0, {right} : {tile(kind.ir)}"
        if not name.startswith("sh"):
            prelude.append(f"{right}.{name} = {op}")
            prelude.append(f"{right}.{name}.ok = arith.cmpi ne, {right}, %c0 : {tile(kind.ir)}")
            op = f"arith.select {right}.{name}.ok, {right}.{name}, %c0 : {tile('i1')}, {tile(kind.ir)}"
        results.append((kind, op))
    rows = run(exact, kind, [lefts, rights], results, "\n".join(prelude))
    wrong = [
        f"{name} of {kind.decode(x)} and {right} = {kind.decode(y)} gave {kind.decode(got)}"
        for (name, right), row in zip(cases, rows, strict=True)
        for x, y, got in zip(lefts, operands[right], row, strict=True)
        if got != kind.encode(ops[name](kind.decode(x), kind.decode(y)))
    ]
    assert not wrong


@pytest.mark.parametrize(("dtype", "power"), [(torch.int64, 62), (torch.int32, 30)])
def test_a_kernel_rounds_an_integer_to_bf16_once(exact, dtype, power):
    @triton.jit
    def kernel(source, out):
        x = tl.load(source)
        tl.store(out, x.to(tl.bfloat16).to(tl.float64))
        tl.store(out + 1, x.to(tl.float64).to(tl.bfloat16).to(tl.float64))

    out = exact.floats(2, dtype=torch.float64)
    kernel[(1,)](exact.put([2**power + 2 ** (power - 8) + 1], dtype), out)
    above = 2**power + 2 ** (power - 7)
    assert out.tolist() == [above, above if power < 53 else 2**power]  # An f64 may itself have rounded to the tie.
