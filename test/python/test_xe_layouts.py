"""What encodings mean. The expected bases are the figures in the unit tests of Intel's Triton, version 3.6."""

from xml.etree import ElementTree

import anytile
import pytest
from anytile.layout import describe
from commands import command
from xe_layouts import blocked, dpas, in_role, tensor

pytestmark = pytest.mark.one_release


def bases(words):
    """`r4` is four rows down, `c2` two columns along, and `0` a copy."""
    return [[int(word[1:]) * (word[0] == axis) for axis in "rc"] if word != "0" else [0, 0] for word in words.split()]


COLUMNS = "c1 c2 c4 c8"
# The role, shape, warps, cluster, operands for each channel and lanes; then the bases of register, lane and warp.
DPAS = [
    ("C", (8, 16), (1, 1), (1, 1), 2, 32, "r2 r4", f"{COLUMNS} r1", ""),
    ("C", (8, 16), (1, 1), (1, 1), 1, 16, "r1 r2 r4", COLUMNS, ""),
    ("A", (8, 32), (1, 1), (1, 1), 4, 32, "c1 r2 r4", "c2 c4 c8 c16 r1", ""),
    ("A", (8, 16), (1, 1), (1, 1), 2, 32, "r2 r4", f"{COLUMNS} r1", ""),
    ("A", (8, 8), (1, 1), (1, 1), 1, 32, "r4", "c1 c2 c4 r1 r2", ""),
    ("B", (32, 16), (1, 1), (1, 1), 4, 32, "r1 r2 r8 r16", f"{COLUMNS} r4", ""),
    ("B", (16, 16), (1, 1), (1, 1), 2, 32, "r1 r4 r8", f"{COLUMNS} r2", ""),
    ("B", (8, 16), (1, 1), (1, 1), 1, 32, "r2 r4", f"{COLUMNS} r1", ""),
    ("C", (32, 32), (1, 1), (4, 2), 2, 16, "r1 r2 r4 c16 r8 r16", COLUMNS, ""),
    ("A", (32, 16), (1, 1), (4, 2), 2, 32, "r2 r4 r8 r16", f"{COLUMNS} r1", ""),
    ("B", (16, 32), (1, 1), (4, 2), 2, 32, "r1 r4 r8 c16", f"{COLUMNS} r2", ""),
    ("C", (32, 32), (1, 1), (4, 2), 1, 16, "r1 r2 r4 c16 r8 r16", COLUMNS, ""),
    ("C", (32, 32), (4, 1), (1, 2), 2, 16, "r1 r2 r4 c16", COLUMNS, "r8 r16"),
    ("C", (64, 64), (2, 2), (4, 2), 1, 32, "r2 r4 c16 r8 r16", f"{COLUMNS} r1", "c32 r32"),
    ("A", (64, 64), (2, 2), (4, 2), 2, 32, "r2 r4 r8 r16 c16 c32", f"{COLUMNS} r1", "0 r32"),
    ("B", (64, 64), (2, 2), (4, 2), 2, 32, "r1 r4 r8 c16 r16 r32", f"{COLUMNS} r2", "c32 0"),
    ("C", (64, 64), (2, 1), (4, 2), 2, 32, "r2 r4 c16 r8 r16 c32", f"{COLUMNS} r1", "r32"),
    ("C", (128, 128), (2, 2), (2, 2), 2, 32, "r2 r4 c16 r8 c64 r32 r64", f"{COLUMNS} r1", "c32 r16"),
]


@pytest.mark.parametrize("dialect", ["ttig", "triton_intel_gpu"])
@pytest.mark.parametrize("role,shape,warps,cluster,packed,lanes,register,lane,warp", DPAS)
def test_dpas_bases(dialect, role, shape, warps, cluster, packed, lanes, register, lane, warp):
    found = describe(tensor(shape, "f16", in_role(role, dpas(warps, cluster, packed, lanes, dialect))))
    assert found.bases == {"register": bases(register), "lane": bases(lane), "warp": bases(warp)}


ROWS = "r1 r2 r4 r8 r16"
ACROSS_A = "0 0 r32 r64 r128"
# The tile, the message that Intel's layout is for, and the bases of register, lane and warp.
BLOCK_LOADS = [
    (
        (256, 32),
        "f32",
        in_role("A", dpas((8, 4), (4, 1), 1)),
        "load 32-bit 32x8x2",
        "r2 r4 r8 r16 c8 c16",
        "c1 c2 c4 r1",
        ACROSS_A,
    ),
    (
        (32, 128),
        "f32",
        in_role("B", dpas((8, 4), (4, 1), 1)),
        "load 32-bit 32x16x1",
        f"{ROWS} c64",
        COLUMNS,
        "c16 c32 0 0 0",
    ),
    (
        (256, 32),
        "f16",
        blocked((32, 2), (1, 16), (8, 4), (1, 0)),
        "load 32-bit 32x16x1",
        f"c1 {ROWS}",
        "c2 c4 c8 c16",
        ACROSS_A,
    ),
    ((256, 32), "f16", in_role("A", dpas((8, 4), (4, 2), 2)), "load 16-bit 32x16x2", f"{ROWS} c16", COLUMNS, ACROSS_A),
    (
        (32, 256),
        "f16",
        in_role("B", dpas((8, 4), (4, 2), 2)),
        "vnni 16-bit 32x16x2",
        f"{ROWS} c16 c128",
        COLUMNS,
        "c32 c64 0 0 0",
    ),
    (
        (16, 256),
        "f16",
        in_role("B", dpas((8, 4), (4, 2), 2)),
        "vnni 16-bit 16x16x2",
        "r1 r2 r4 r8 c16 c128",
        COLUMNS,
        "c32 c64 0 0 0",
    ),
    (
        (64, 32),
        "i8",
        in_role("A", dpas((4, 8), (2, 1), 4)),
        "load 8-bit 16x32x1",
        "c1 r1 r2 r4 r8",
        "c2 c4 c8 c16",
        "0 0 0 r16 r32",
    ),
    ((32, 128), "i8", in_role("B", dpas((4, 8), (2, 1), 4)), "vnni 8-bit 32x16x1", ROWS, COLUMNS, "c16 c32 c64 0 0"),
]


@pytest.mark.parametrize("shape,lane_type,encoding,message,register,lane,warp", BLOCK_LOADS)
def test_block_load_bases(shape, lane_type, encoding, message, register, lane, warp):
    """Intel's sixth has 32 rows in messages of 16, which is not the fewest, so it is cut to one row of messages."""
    found = describe(tensor(shape, lane_type, encoding))
    assert found.message == message
    assert found.blocks["offset"] + found.blocks["iteration"] + found.blocks["load"] == bases(register)
    assert (found.blocks["lane"], found.blocks["warp"]) == (bases(lane), bases(warp))


def test_blocked_and_slice_bases():
    parent = blocked((1, 4), (4, 4), (2, 2), (1, 0))
    expected = {"register": bases("c1 c2 r8"), "lane": bases("c4 c8 r1 r2"), "warp": bases("0 r4")}
    assert describe(tensor((16, 16), "f32", parent)).bases == expected
    rows = describe(tensor((16,), "f32", f"#ttg.slice<{{dim = 1, parent = {parent}}}>"))
    assert rows.bases == {"register": [[8]], "lane": [[0], [0], [1], [2]], "warp": [[0], [4]]}


@pytest.mark.parametrize(
    "tile,error",
    [
        ("tensor<16x16xf16>", "with a layout"),
        (tensor((16, 24), "f16", dpas((1, 1), (1, 1), 2)), "powers of two"),
        (tensor((16, 16), "f16", dpas((3, 1), (1, 1), 2)), "warpsPerCTA"),
        (tensor((16,), "f16", dpas((1, 1), (1, 1), 2)), "two axes"),
        (tensor((16, 16), "f16", blocked((1, 1), (4, 4), (1, 1), (1, 1))), "each axis once"),
        (tensor((16, 16), "f16", "#ttg.slice<{dim = 9}>"), "dim"),
        (tensor((16, 16), "f16", "#ttg.nvidia_mma<{versionMajor = 2}>"), "nvidia_mma"),
        ("tensor<16x16xf16, #absent>", "absent"),
    ],
)
def test_a_bad_layout_is_an_error(tile, error):
    with pytest.raises(anytile.CompileError, match=error):
        describe(tile)


def test_the_command_prints_and_draws(tmp_path):
    ir, picture = tmp_path / "k.ttgir", tmp_path / "k.svg"
    ir.write_text(f"#mma = {dpas((2, 1), (1, 1), 2)}\nmodule {{}}\n")
    printed = command("layout", "tensor<16x64xf16, #mma>", "--ir", ir, "--svg", picture)
    assert "lane: (0,1) (0,2) (0,4) (0,8)\nwarp: (8,0)\n" in printed
    assert "2 x load 16-bit 8x16x2" in printed
    titles = [it.text for it in ElementTree.parse(picture).iter("{http://www.w3.org/2000/svg}title")]
    assert len(titles) == 16 * 64
    assert "(11, 53): iteration 1, lane 5, load 1, offset 3, warp 1" in titles
