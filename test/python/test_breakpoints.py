"""anytile's language under `TRITON_INTERPRET=1`. Triton reads that as it is imported, so each test is a process."""

import subprocess
import sys
import textwrap

import pytest
from commands import ROOT, environment_of, python

pytestmark = pytest.mark.releases

PREAMBLE = """
    import anytile, anytile.language as al, numpy as np, triton, triton.language as tl
    anytile.enable()
"""


def test_the_language_means_what_it_does_in_numpy(tmp_path, without_torch):
    script = """
    @triton.jit
    def larger(a, b):
        pair = tl.join(a, b)
        return tl.maximum(pair[0], pair[1])

    @triton.jit
    def kernel(source, out, row, N: tl.constexpr):
        i, j = tl.arange(0, 5)[:, None], tl.arange(0, N)[None, :]
        block = tl.make_block_ptr(source, (5, N), (N, 1), (0, i), (5, N), (1, 0))
        x, shifted = tl.load(source + i * N + j), tl.load(block - 1, boundary_check=(1,))
        kept = x
        x[row, 1:4] = x[-1, ::-2]
        x[0][2] += 0.5
        x[1], x[3] = x[3], x[1]
        for step in range(row):
            x[step] *= 2
        results = (
            x,
            kept[[4, 1, 1, 0, 2]],
            shifted,
            tl.cat(kept[:, 4:], kept[:, :4], 1),
            tl.sort(kept, descending=True),
            tl.flip(kept, 0),
            al.insert_slice(kept, al.extract_slice(kept, (row + 9, 0), (2, 3)), (0, row)),
            tl.dot(tl.dot(kept, tl.trans(kept)), kept),
            tl.reduce(kept, 0, larger)[None, :] + kept,
        )
        for number in tl.static_range(len(results)):
            tl.store(out + (number * 5 + i) * N + j, results[number])

    a = np.random.default_rng(0).integers(-9, 9, (5, 6)).astype(np.float32)
    a.flags.writeable = False
    kernel[(1,)](a, out := np.zeros((9, 5, 6), np.float32), np.int64(2), 6)

    x, inserted, padded = a.copy(), a.copy(), np.pad(a, ((0, 0), (1, 4)))
    x[2, 1:4] = x[-1, ::-2]
    x[0][2] += 0.5
    x[[1, 3]] = x[[3, 1]]
    x[:2] *= 2
    inserted[:2, 2:5] = a[3:, :3]
    shifted = [padded[at, at : at + 6] for at in range(5)]
    expected = [x, a[[4, 1, 1, 0, 2]], shifted, np.roll(a, 2, 1), -np.sort(-a), a[::-1], inserted, a @ a.T @ a]
    np.testing.assert_array_equal(out, [*expected, a.max(0) + a])

    try:
        kernel[(1,)](out, np.broadcast_to(np.zeros(270, np.float32), 270), 2, 6)
    except anytile.KernelError as error:
        print("read-only" in str(error))
    """
    assert python(tmp_path, PREAMBLE + script, TRITON_INTERPRET="1") == "True\n"


@pytest.mark.parametrize("interpreted", ["0", "1"])
def test_variables_are_those_of_a_compiled_kernel(tmp_path, without_torch, interpreted):
    script = """
    @triton.jit
    def grown(kept):
        kept.append(5)
        return len(kept)

    @triton.jit
    def kernel(out, n):
        x, start, low = tl.arange(0, 6), -2, -7
        for i in range(n):
            x[start : start + 2] += 10  # A window, though it is -2:0 in the first round.
            x[i + 4 : i + 6] *= 2
            start += 4
        for never in tl.range(7, n):
            pass
        first = [x[0], x[i + 9]]
        second = first
        second.append(low // 2)
        results = list(x) + [(i - 4) // 2, never, grown(first), len(first), second[n + 9], (0.5, 3)[i] / 2 * 4]
        results.append(tl.sum(min(x, 5, x[::-1])) + tl.sum(x[:0]))
        tl.store(out + tl.arange(0, len(results)), tl.stack(results))

    kernel[(1,)](out := np.zeros(13, np.int32), 2)
    print(out.tolist())
    """
    printed = python(tmp_path, PREAMBLE + script, TRITON_INTERPRET=interpreted)
    assert printed == "[0, 1, 12, 13, 56, 60, -1, 7, 3, 2, -3, 6, 12]\n"


@pytest.mark.slow
def test_the_tests_of_the_language_pass(tmp_path):
    """Apart from those that need a compiled kernel, or an op that Triton's interpreter lacks."""
    topics = ("assignment", "blocks", "docs", "functions", "indexing", "jumps", "lists", "loops", "shapes")
    left_out = "checked_mode costs all_of_f32 scaled_dot older_ir on_the_host tma constants_in_ir".split()
    chosen = "cpu and (not test_docs or language.md)"
    chosen += "".join(f" and not {word}" for word in left_out)
    line = [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider", "-k", chosen]
    done = subprocess.run(
        [*line, *(f"test/python/test_{topic}.py" for topic in topics)],
        cwd=ROOT,
        env=environment_of(tmp_path, TRITON_INTERPRET="1"),
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stdout[-5000:]
    assert int(done.stdout.splitlines()[-1].split()[0]) > 120


def test_pdb_stops_on_a_kernels_lines_and_python_is_still_python(tmp_path, without_torch):
    script = """
    SEEN = {"programs": []}

    @triton.jit
    def kernel(out):
        x = tl.arange(0, 6)
        SEEN["last"] = str(len([it for it in range(3)]))
        SEEN["programs"] += ["one more"]
        breakpoint()
        x[:2] = 9
        print("after", x[1:3])

    kernel[(1,)](np.zeros(1))
    print(SEEN["programs"], SEEN["last"])
    """
    (tmp_path / "script.py").write_text(textwrap.dedent(PREAMBLE + script))
    done = subprocess.run(
        [sys.executable, tmp_path / "script.py"],
        input="p x[4:]\nnext\np tl.sum(x)\ncontinue\n",
        env=environment_of(tmp_path, TRITON_INTERPRET="1"),
        capture_output=True,
        text=True,
    )
    for wanted in ("-> x[:2] = 9", "[4, 5]", '-> print("after"', "[32]", "after [9 2]", "['one more'] 3"):
        assert wanted in done.stdout, done.stdout + done.stderr
