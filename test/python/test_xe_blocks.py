"""Block loads and stores in the emulator, over many layouts, types, orders, shapes, masks and alignments."""

import dataclasses
import random

import anytile
import numpy as np
import pytest
from anytile.elements import numpy_type
from anytile.layout import describe
from xe_layouts import BITS, LOADS, STORES, blocked, dpas, fewest_messages, held_by_first_sub_group, in_role, tensor

pytestmark = pytest.mark.one_release


@dataclasses.dataclass
class Copy:
    """Copies a tile from one matrix to another, each with `pitch` elements between lines."""

    encoding: str
    lane: str = "f16"
    shape: tuple = (32, 64)
    column_major: bool = False
    through: str = "pointers"
    limits: tuple | None = None
    pitch: int = 256
    skew: int = 0
    other: int = 0

    def text(self):
        rows, columns = self.shape
        strides = ("%one", "%pitch") if self.column_major else ("%pitch", "%one")
        tile = tensor(self.shape, self.lane, "#layout")
        lines = [
            f"#layout = {self.encoding}",
            f"tt.func public @copy(%in: !tt.ptr<{self.lane}>, %out: !tt.ptr<{self.lane}>,",
            "%pitch: i64, %m: i32, %n: i32) {",
            "%one = arith.constant 1 : i64\n%zero = arith.constant 0 : i32",
            "%wide_m = arith.extsi %m : i32 to i64\n%wide_n = arith.extsi %n : i32 to i64",
        ]
        if self.through == "pointers":
            lines += self._by_pointers(strides)
        for name in ("in", "out") if self.through == "block" else ():
            lines.append(
                f"%{name}_block = tt.make_tensor_ptr %{name}, [%wide_m, %wide_n], [{', '.join(strides)}], "
                f"[%zero, %zero] {{order = array<i32: 1, 0>}} : <{tile}>"
            )
        if self.through == "block":
            # The hint is wrong half of the time.
            options = '{ttig.block_io = "row_major"' + (", boundaryCheck = array<i32: 0, 1>}" if self.limits else "}")
            lines.append(f"%x = tt.load %in_block {options} : !tt.ptr<{tile}>")
            lines.append(f"tt.store %out_block, %x {options} : !tt.ptr<{tile}>")
        block = f"tensor<{rows}x{columns}x{self.lane}>"
        for name in ("in", "out") if self.through == "descriptor" else ():
            lines.append(
                f"%{name}_block = tt.make_tensor_descriptor %{name}, [%m, %n], [{', '.join(strides)}] "
                f": <{self.lane}>, <{block}>"
            )
        if self.through == "descriptor":
            lines.append(f"%x = tt.descriptor_load %in_block[%zero, %zero] : !tt.tensordesc<{block}> -> {tile}")
            lines.append(f"tt.descriptor_store %out_block[%zero, %zero], %x : !tt.tensordesc<{block}>, {tile}")
        return "\n".join([*lines, "tt.return\n}"])

    def _by_pointers(self, strides):
        def whole(lane):
            return tensor(self.shape, lane, "#layout")

        pointers = whole(f"!tt.ptr<{self.lane}>")
        for axis, (extent, stride, limit) in enumerate(zip(self.shape, strides, ("%m", "%n"), strict=True)):
            line = tensor((extent,), "i32", f"#ttg.slice<{{dim = {1 - axis}, parent = #layout}}>")
            thin = tensor((extent, 1) if axis == 0 else (1, extent), "i32", "#layout")
            yield f"""
                %r{axis} = tt.make_range {{start = 0 : i32, end = {extent} : i32}} : {line}
                %e{axis} = tt.expand_dims %r{axis} {{axis = {1 - axis} : i32}} : {line} -> {thin}
                %b{axis} = tt.broadcast %e{axis} : {thin} -> {whole("i32")}
                %w{axis} = arith.extsi %b{axis} : {whole("i32")} to {whole("i64")}
                %s{axis} = tt.splat {stride} : i64 -> {whole("i64")}
                %o{axis} = arith.muli %w{axis}, %s{axis} : {whole("i64")}
                %l{axis} = tt.splat {limit} : i32 -> {whole("i32")}
                %m{axis} = arith.cmpi slt, %b{axis}, %l{axis} : {whole("i32")}"""
        yield f"%at = arith.addi %o0, %o1 : {whole('i64')}\n%mask = arith.andi %m0, %m1 : {whole('i1')}"
        yield f"%other = arith.constant dense<{self.other}{'' if self.lane == 'i8' else '.0'}> : {whole(self.lane)}"
        for name in ("in", "out"):
            yield f"%{name}_base = tt.splat %{name} : !tt.ptr<{self.lane}> -> {pointers}"
            yield f"%{name}_at = tt.addptr %{name}_base, %at : {pointers}, {whole('i64')}"
        yield f"%x = tt.load %in_at{', %mask, %other' if self.limits else ''} : {pointers}"
        yield f"tt.store %out_at, %x{', %mask' if self.limits and not self.other else ''} : {pointers}"

    def run(self, target, **options):
        """The kernel, and its output. The input ends with the last element that may be read."""
        size, limits = BITS[self.lane] // 8, self.limits or self.shape
        lines, length = limits[::-1] if self.column_major else limits
        arrays = []
        for count in (max((lines - 1) * self.pitch + length, 1), max(self.shape) * (self.pitch + 1)):
            raw = np.random.default_rng(count).integers(1, 60, count * size + 128, "u1")
            start = -raw.ctypes.data % 64 + self.skew * size
            raw[start : start + count * size] = raw[: count * size].copy()
            arrays.append(raw[start : start + count * size].view(numpy_type(self.lane)))
        kernel = anytile.compile(self.text(), target, **options)
        kernel[(1,)](*arrays, self.pitch, *limits)
        return kernel, arrays[1]

    def check(self, **options):
        kernel, out = self.run("xe", **options)
        assert out.tobytes() == self.run("reference")[1].tobytes()
        return kernel


def random_copy(seed):
    rng = random.Random(seed)
    lane, role = rng.choice(("i8", "f16", "bf16", "f32")), rng.choice("AABBCCD")
    warps = rng.choice(((1, 1), (2, 1), (1, 2), (2, 2), (4, 1)))
    if role == "D":
        each, lanes = rng.choice(((1, 1), (4, 1), (8, 2), (2, 4), (1, 8))), rng.choice(((1, 16), (2, 8), (16, 1)))
        encoding = blocked(each, lanes, warps, rng.choice(((1, 0), (0, 1))))
    else:
        encoding = in_role(role, dpas(warps, rng.choice(((1, 1), (2, 1), (2, 2), (4, 2), (1, 4))), 32 // BITS[lane]))
    shape = (rng.choice((16, 32, 64)), rng.choice((16, 32, 64)))
    case = Copy(encoding, lane, shape, rng.random() < 0.35, rng.choice(("pointers", "pointers", "block", "descriptor")))
    if rng.random() < 0.5:
        case.limits = tuple(extent - rng.choice((0, 4, 8, 12, 1)) for extent in shape)
        case.other = rng.choice((0, 0, 3)) * (case.through == "pointers")
    case.skew = rng.choice((0, 0, 4, 8, 12, 1))
    case.pitch = rng.choice((256, 256, 256, 208, 250))
    return case


@pytest.mark.slow
@pytest.mark.parametrize("first", range(0, 800, 50))
def test_a_sweep_gives_the_right_values_in_the_fewest_messages(first):
    by_blocks = 0
    for seed in range(first, first + 50):
        case = random_copy(seed)
        kernel, size = case.check(), BITS[case.lane] // 8
        bases = describe(tensor(case.shape, case.lane, case.encoding)).bases
        cells = held_by_first_sub_group(bases)
        cells = {(lane, x, y) for lane, y, x in cells} if case.column_major else cells
        width = (case.limits or case.shape)[not case.column_major]
        report = anytile.explain(kernel).accesses
        for shapes, access, name in zip((LOADS, STORES), report, ("block_loads", "block_stores"), strict=True):
            fewest = fewest_messages(cells, shapes, 8 * size)
            assert (access.transfers if access.lowering == "block_2d" else 0) == fewest, (seed, access)
            is_clipped = shapes is LOADS or not case.other
            is_legal = case.skew * size % 4 == case.pitch * size % 16 == is_clipped * width * size % 4 == 0
            senders = 2 ** sum(shapes is LOADS or any(basis) for basis in bases["warp"])
            assert kernel.counts[name] == is_legal * fewest * senders, (seed, case)
        by_blocks += kernel.counts["block_loads"] > 0
    assert by_blocks > 10


OPERAND_A, OPERAND_B = (in_role(role, dpas((1, 1), (2, 2), 2)) for role in "AB")


def test_the_wide_transpose_halves_the_loads():
    case = Copy(OPERAND_B, column_major=True)
    assert [case.check(wide_transpose=wide).counts["block_loads"] for wide in (False, True)] == [8, 4]


def with_constant_pitch(case, monkeypatch):
    text = (
        case.text()
        .replace("%pitch: i64", "%unused: i64")
        .replace("%one =", f"%pitch = arith.constant {case.pitch} : i64\n%one =")
    )
    monkeypatch.setattr(case, "text", lambda: text)
    return case


@pytest.mark.parametrize(
    "encoding,shape,limits,skew,loads",
    [
        (OPERAND_A, (16, 16), None, 0, 1),
        (OPERAND_B, (64, 16), None, 0, 1),
        (OPERAND_B, (64, 16), (38, 16), 0, 1),
        (OPERAND_B, (64, 16), (37, 16), 0, 0),
        (OPERAND_B, (64, 16), (64, 8), 0, 0),
        (OPERAND_A, (16, 16), None, 16, 0),
    ],
)
def test_two_narrow_rows_are_read_as_one(monkeypatch, encoding, shape, limits, skew, loads):
    case = with_constant_pitch(Copy(encoding, shape=shape, limits=limits, pitch=16, skew=skew), monkeypatch)
    assert case.check().counts["block_loads"] == loads


@pytest.mark.parametrize(
    "case,reason",
    [
        (Copy(OPERAND_A, pitch=100), "multiple of 16 bytes"),
        (Copy(OPERAND_A, shape=(32, 16), pitch=24), "under 64 bytes"),
        (Copy(OPERAND_B, shape=(16, 64), pitch=16, column_major=True), "under 64 bytes"),
        (Copy(blocked((1, 8), (8, 2), (1, 1), (1, 0))), "no legal block"),
        (Copy(dpas((1, 1), (1, 1), 2, lanes=32)), "16 lanes"),
    ],
)
def test_explain_names_the_rule_that_stops_a_block_load(monkeypatch, case, reason):
    kernel = with_constant_pitch(case, monkeypatch).check()
    load = anytile.explain(kernel).accesses[0]
    assert (load.lowering, kernel.counts["block_loads"]) == ("gather", 0)
    assert reason in load.reason


@pytest.mark.parametrize("pitch,skew,limits", [(64, 8, None), (256, 0, (0, 64)), (256, 0, (32, -5)), (0, 0, (1, 64))])
def test_a_surface_that_would_be_illegal_is_not_used(pitch, skew, limits):
    assert Copy(OPERAND_A, pitch=pitch, skew=skew, limits=limits).check().counts["block_loads"] == 0
