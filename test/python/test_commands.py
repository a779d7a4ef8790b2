"""The commands spare their inputs, write what a suffix promises, refuse wrong options and reach workers."""

import os
import subprocess
import sys

import anytile
import numpy as np
import pytest
from anytile import cli
from commands import command

FILL = """tt.func public @fill(%out: !tt.ptr<f32>) {
  %one = arith.constant 1.0 : f32
  tt.store %out, %one : !tt.ptr<f32>
  tt.return
}
"""
TILE = "tensor<16x16xf16,#ttg.blocked<{sizePerThread=[1,1],threadsPerWarp=[1,16],warpsPerCTA=[1,1],order=[1,0]}>>"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "fill.ttir").write_text(FILL)
    (tmp_path / "soft").symlink_to("fill.ttir")
    (tmp_path / "hard").hardlink_to("fill.ttir")
    np.save("out.npy", np.zeros(1, "f4"))
    return tmp_path


@pytest.fixture
def run(monkeypatch):
    """Runs a command in this process, with `fill.ttir` as standard input, and returns its error, if any."""

    def run(line):
        monkeypatch.setattr(sys, "argv", ["anytile", *line.split()])
        with open("fill.ttir") as file:
            monkeypatch.setattr(sys, "stdin", file)
            try:
                return cli.main()
            except SystemExit as stop:
                return stop.code

    return run


def opt(*words, stdin=subprocess.DEVNULL):
    line = [sys.executable, "-c", "from anytile.cli import opt_main; opt_main()", *words]
    return subprocess.run(line, stdin=stdin, capture_output=True, text=True)


@pytest.mark.parametrize(
    "line",
    [
        "compile fill.ttir --target cuda -o fill.ttir",
        "compile fill.ttir -o soft",
        "compile soft -o hard",
        "compile - -o hard",
        "explain fill.ttir --args 1 --svg soft",
        "explain - --args 1 --svg hard",
        "explain fill.ttir --args out.npy --svg out.npy",
        f"layout {TILE} --ir fill.ttir --svg hard",
    ],
)
def test_no_output_overwrites_an_input(run, folder, line):
    assert "would overwrite the input" in run(line)
    assert (folder / "fill.ttir").read_text() == FILL and np.load("out.npy").tolist() == [0]


@pytest.mark.parametrize(
    "words", ["fill.ttir -o fill.ttir", "-o=soft hard", "-o hard", "fill.ttir --mlir-generate-reproducer=soft"]
)
def test_nor_does_one_of_anytile_opt(folder, words):
    with open("fill.ttir") as file:
        done = opt(*words.split(), stdin=file)
    assert done.returncode == 1 and "would overwrite the input" in done.stderr
    assert (folder / "fill.ttir").read_text() == FILL


@pytest.mark.parametrize(
    "line",
    [
        "compile fill.ttir -o new.ptx",
        "compile fill.ttir -o new.S",
        "compile fill.ttir --target cuda -o new.o",
        "compile fill.ttir --target xe -o new.ttgir",
        "compile fill.ttir --target linalg -o new.ll",
        "compile fill.ttir --target reference -o new.o",
        "compile fill.ttir --target reference -o new.ttgir",
        "explain fill.ttir --args 1 --svg new.png",
        f"layout {TILE} --svg new.json",
    ],
)
def test_no_format_is_written_under_another_s_suffix(run, folder, line):
    assert "has the suffix of another format" in run(line)
    assert not list(folder.glob("new.*"))


@pytest.mark.parametrize(
    ("target", "output", "start"),
    [
        ("cpu", "new", b"\x7fELF"),
        ("cpu", "new.v2", b"\x7fELF"),
        ("cpu", "new.LL", b"; ModuleID"),
        ("reference", "new.ttir", b"tt.func"),
    ],
)
def test_a_suffix_picks_its_format_and_any_other_gets_the_first(run, folder, target, output, start):
    assert run(f"compile fill.ttir --target {target} -o {output}") is None
    assert (folder / output).read_bytes().startswith(start)


@pytest.mark.parametrize(
    "options",
    [
        *({"arch": arch} for arch in (9, 0, 9.0, 91, 130, "gfx942", "sm_", True)),
        *({"num_warps": warps} for warps in (0, 3, 64, -4, "4", 4.0)),
        {"num_ctas": 3},
        {"num_stages": -1},
        {"num_stages": 2**31},
        {"maxnreg": 0},
        {"warp_size": 64},
        {"ptx_version": 70, "arch": 90},
    ],
    ids=str,
)
def test_a_wrong_gpu_option_is_an_error_that_names_it(options):
    with pytest.raises(ValueError, match=next(iter(options))):
        anytile.compile(FILL, "cuda", **options)


@pytest.mark.parametrize(("arch", "name"), [("sm_90a", "sm_90"), ("75", "sm_75"), ("sm120", "sm_120")])
def test_the_spellings_of_an_arch(arch, name):
    assert f".target {name}" in anytile.compile(FILL, "cuda", arch=arch).asm["ptx"]


def test_an_option_that_would_be_ignored_is_an_error(run):
    with pytest.raises(TypeError, match="num_wraps"):
        anytile.compile(FILL, "cuda", num_wraps=8)
    assert "arch is for the targets" in run("compile fill.ttir --target xe --arch 90 -o new.spv")
    assert "num_warps must be" in run("compile fill.ttir --target cuda --num-warps 0 -o new.ptx")


@pytest.mark.parametrize("name", ["{run}.ttir", "{0}{", "a {b} c", os.fsdecode(b"caf\xe9.ttir")], ids=ascii)
def test_a_path_may_hold_any_character(folder, name):
    (folder / name).write_text(FILL)
    assert anytile.compile(name).name == "fill"


def test_a_missing_file_with_braces_is_not_taken_for_ir():
    with pytest.raises(FileNotFoundError):
        anytile.compile("{missing}.ttir")


def test_anytile_opt_reads_what_the_other_commands_read(folder):
    (folder / "{wide}.ttir").write_text(FILL.replace("\n", "\r"), encoding="utf-16")
    with open("{wide}.ttir") as file:
        assert "@fill" in opt(stdin=file).stdout
    assert "@fill" in opt("{wide}.ttir").stdout
    done = opt("missing.ttir")
    assert (done.returncode, done.stderr) == (1, "missing.ttir: error: No such file or directory\n")


WORKERS = """
import multiprocessing, subprocess, sys

def work():
    import numpy as np, triton
    from examples.kernels import softmax

    out = np.zeros((3, 5), "f4")
    try:
        softmax[(3,)](np.ones((4, 5), "f4")[:2], out, 5)
    except RuntimeError as error:
        print(type(error).__name__, flush=True)
    else:
        print(out.sum().round(), flush=True)

if __name__ == "__main__" and sys.argv[1:]:
    work()
elif __name__ == "__main__":
    for method in ("spawn", "forkserver"):
        worker = multiprocessing.get_context(method).Process(target=work)
        worker.start()
        worker.join()
    subprocess.run([sys.executable, __file__, "work"])
    other = "import sys, sitecustomize; print(sitecustomize.OWNER, 'triton' in sys.modules)"
    subprocess.run([sys.executable, "-c", other])
"""


@pytest.mark.usefixtures("without_torch")
@pytest.mark.parametrize(("option", "printed"), [("--device=cpu", "3.0"), ("--checked", "KernelError")])
def test_run_reaches_workers_and_leaves_other_processes_alone(folder, monkeypatch, option, printed):
    (folder / "workers.py").write_text(WORKERS)
    (folder / "sitecustomize.py").write_text("OWNER = 'user'")
    monkeypatch.setenv("PYTHONPATH", str(folder), prepend=os.pathsep)
    assert command("run", option, "workers.py").split() == [printed] * 3 + ["user", "False"]
