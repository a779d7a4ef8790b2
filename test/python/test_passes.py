"""Every pass has a lit file and a place in the design page, and every dump replays pass by pass."""

import itertools
import re
import shlex
import subprocess
import sys

import anytile
import pytest
from anytile import _native
from commands import ROOT

LIT = ROOT / "test/lit"
ATTENTION = LIT / "Target/Hopper/Inputs/attention.ttir"
SOFTMAX = LIT / "Driver/Inputs/softmax.ttir"

# LLVM parses a command line only once in a process. This runs `anytile-opt` on the library alone, which starts several
# times faster than the command, and prints IR as a dump spells it whichever Triton is installed.
OPT = """
import importlib.util, os, sys
native = importlib.util.module_from_spec(importlib.util.spec_from_file_location("_native", sys.argv[1]))
sys.exit(native.opt_main(b"\\0".join(map(os.fsencode, sys.argv[2:])), str))
"""


def run(*words):
    done = subprocess.run([sys.executable, "-S", "-c", OPT, _native.__file__, *words], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


def without_locations(text):
    """MLIR prints none for the arguments of a loop, so a replay gives those the dump's own lines."""
    return re.sub(r'(?m)^#loc.*\n| loc\((#loc\d*|unknown|"[^"]*"[:\d]*)\)', "", text).strip()


@pytest.fixture(scope="module")
def names():
    """Of the passes and the pipelines, without their prefix."""
    found = set(re.findall(r"(?m)^ +--anytile-([a-z-]+)", run("anytile-opt", "--help")))
    assert {"inline", "cpu-pipeline"} <= found
    return found


def test_every_pass_has_a_lit_file_that_checks_its_result(names):
    files = [path for path in LIT.rglob("*.mlir") if not path.stem.endswith("errors")]
    commands = "\n".join(line for path in files for line in path.read_text().splitlines() if line.startswith("// RUN:"))
    assert names - set(re.findall(r"--anytile-([a-z-]+)", commands)) == set()


def test_the_design_page_names_every_pass(names):
    named = set(re.findall(r"`(?:--anytile-)?([a-z-]+)`", (ROOT / "docs/design.md").read_text()))
    assert {name for name in names if name.removesuffix("-pipeline") not in named} == set()


@pytest.mark.parametrize(
    ("pipeline", "source", "target", "options", "suffix"),
    [
        ("cpu", SOFTMAX, "cpu", {"checked": True}, ".ll"),
        ("triton", SOFTMAX, "cuda", {"policy": "split", "arch": 80}, ".mlir"),
        (
            "hopper",
            ATTENTION,
            "cuda",
            {"anytile_native": True, "arch": 90, "anytile_schedule": "rotate=1,slots=2"},
            ".ptx",
        ),
        ("xe", SOFTMAX, "xe", {"num_warps": 2}, ".ll"),
        ("linalg", SOFTMAX, "linalg", {}, ".mlir"),
        ("reference", SOFTMAX, "reference", {"policy": "pad"}, ".mlir"),
    ],
    ids=["cpu", "triton", "hopper", "xe", "linalg", "reference"],
)
def test_a_dump_replays_pass_by_pass(pipeline, source, target, options, suffix, tmp_path, monkeypatch):
    monkeypatch.setenv("TRITON_CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.setenv("ANYTILE_DUMP", str(tmp_path / "dump"))
    # A copy has a name of its own, so no earlier compilation stands in for this one.
    (copy := tmp_path / source.name).write_text(source.read_text())
    kernel = anytile.compile(copy, target, **options)
    if target == "xe":
        assert kernel.asm["spv"]  # Only now is the thread code translated.
    monkeypatch.delenv("ANYTILE_DUMP")

    (result,) = (tmp_path / "dump").glob(f"*-{pipeline}-*/*-result{suffix}")
    files = sorted(result.parent.iterdir())
    assert len(files) > 2 and files[-1] == result
    for given, made in itertools.pairwise(files):
        command = shlex.split(given.read_text().partition("\n")[0].removeprefix("// "))
        expected = made.read_text() if made == result else made.read_text().partition("\n")[2]
        assert without_locations(run(*command, given)) == without_locations(expected), f"{shlex.join(command)} {given}"


def test_a_dump_is_named_for_its_kernel_and_pipeline(tmp_path, monkeypatch):
    monkeypatch.setenv("ANYTILE_DUMP", str(tmp_path))
    anytile.compile(SOFTMAX, "reference")
    (folder,) = tmp_path.iterdir()
    assert folder.name.startswith("softmax-reference-") and (folder / "00-inline.mlir").exists()


def test_a_dump_that_cannot_be_written_is_an_error(tmp_path, monkeypatch):
    (tmp_path / "file").touch()
    monkeypatch.setenv("ANYTILE_DUMP", str(tmp_path / "file/dump"))
    with pytest.raises(anytile.CompileError, match="ANYTILE_DUMP: cannot write in"):
        anytile.compile(SOFTMAX, "reference")
