"""A CPU dot leaves out the rows that no write takes, however the kernel comes by its mask."""

import functools
import re
import subprocess
import sys
from pathlib import Path

import anytile
import pytest
import torch
import triton
import triton.language as tl
from test_deferred_dots import product, whole_numbers

from examples import inference

pytestmark = pytest.mark.one_release


@pytest.fixture
def plans(tmp_path, monkeypatch):
    """Runs a launch, and gives the plan of each dot in the last version that it compiled."""

    def run(launch):
        monkeypatch.setenv("ANYTILE_DUMP", str(tmp_path))
        monkeypatch.setenv("TRITON_CACHE_DIR", str(tmp_path / "cache"))
        launch()
        last = max(tmp_path.glob("*/*-cpu-emit.mlir"), key=lambda path: path.stat().st_mtime_ns)
        opt = Path(sys.executable).with_name("anytile-opt")
        planned = subprocess.check_output([opt, last, "--anytile-cpu-plan=device=icelake-server"], text=True)
        return re.findall(r", by (.*?)\"", planned)

    return run


@pytest.mark.parametrize("rows", [1, 2, 7, 15, 17])
def test_only_live_rows_are_multiplied_under_a_grouped_order(cpu, plans, rows):
    inference.linear.device_caches.clear()
    x, w, out = whole_numbers(rows, 200), whole_numbers(100, 200), torch.empty(rows, 100)
    grid = (triton.cdiv(rows, 16) * 2,)
    launch = functools.partial(inference.linear[grid], x, w, None, out, rows, 100, 200, 16, 64, 64)
    found = plans(launch)
    assert torch.equal(out, x @ w.T)
    assert f"inner products of {min(rows, 8)}x" in found[0]
    assert (f"an axis of 16 is trimmed to {rows}" in str(anytile.explain(launch()))) == (rows < 16)


def test_a_program_whose_rows_are_not_few_takes_the_general_version(cpu):
    @triton.jit
    def kernel(x, w, out, starts, K):
        rows = tl.arange(0, 16)[:, None]
        at = out + tl.program_id(0) * 512 + rows * 32 + tl.arange(0, 32)[None, :]
        tl.store(at, product(x, w, K, 16), tl.load(starts + tl.program_id(0)) + rows < 2)

    x, w, starts = whole_numbers(16, 64), whole_numbers(64, 32), torch.tensor([0, 1, 5, -3, -100], dtype=torch.int32)
    expected = torch.where((starts[:, None] + torch.arange(16) < 2)[:, :, None], x @ w, 0)
    kernel[(5,)](x, w, out := torch.zeros(5, 16, 32), starts, 64)
    assert torch.equal(out, expected)


@triton.jit
def gathered(x, w, out, tokens, count, K, ROWS: tl.constexpr, SCALE: tl.constexpr):
    """As an expert's layer is: a token of `count` or more is padding."""
    token = tl.load(tokens + tl.program_id(0) * ROWS + tl.arange(0, ROWS))[:, None]
    n, k = tl.arange(0, 32)[None, :], tl.arange(0, 64)
    total = tl.zeros((ROWS, 32), tl.float32)
    for first in range(0, K, 64):
        left = tl.load(x + token * K + first + k[None, :], token < count, 0.0)
        part = tl.dot(left, tl.load(w + n * K + first + k[:, None]))
        total += part if SCALE is None else part * SCALE
    tl.store(out + token * 32 + n, total, token < count)


@pytest.mark.parametrize(
    "rows,dtype,scale", [(16, torch.float32, None), (64, torch.bfloat16, None), (50, torch.half, 2)]
)
def test_every_number_of_gathered_rows(cpu, rows, dtype, scale):
    """Program `i` has no token from row `i` on, and holes before."""
    is_live = (torch.arange(rows) < torch.arange(rows + 1)[:, None]) & (torch.rand(rows + 1, rows) < 0.8)
    is_live[1:].diagonal().fill_(True)
    count = int(is_live.sum())
    tokens = torch.full(is_live.shape, count).masked_scatter(is_live, torch.randperm(count))
    x, w = cpu.whole_numbers(count, 192, dtype=dtype), cpu.whole_numbers(32, 192, dtype=dtype)
    gathered[(rows + 1,)](x, w, out := cpu.floats(count, 32), cpu.put(tokens), count, 192, rows, scale)
    assert torch.equal(out, x.float() @ w.float().T * (scale or 1))


def test_gathered_rows_get_a_version_for_each_of_a_few_counts(cpu, plans):
    gathered.device_caches.clear()
    x, w, tokens = whole_numbers(3, 64), whole_numbers(32, 64), torch.arange(16).int()
    found = plans(lambda: gathered[(1,)](x, w, torch.empty(3, 32), tokens, 3, 64, 16, None))
    assert [re.search(r"of (\d+)x", plan)[1] for plan in found[:3]] == ["1", "4", "8"]


@pytest.mark.parametrize("group", [1, 3, 4])
def test_a_sequence_s_length_may_be_loaded(cpu, plans, group):
    @triton.jit
    def kernel(x, w, out, lengths, K, GROUP: tl.constexpr):
        rows = tl.arange(0, 16)[:, None]
        is_live = tl.where(rows // GROUP < tl.load(lengths + tl.program_id(0)), 1, 0).to(tl.int1)
        total = product(x, w, K, 16)
        total -= tl.max(total, 1)[:, None]
        tl.store(out + tl.program_id(0) * 512 + rows * 32 + tl.arange(0, 32)[None, :], total, is_live)

    x, w, lengths, out = whole_numbers(16, 64), whole_numbers(64, 32), torch.arange(-1, 18), torch.ones(19, 16, 32)
    assert len(plans(lambda: kernel[(19,)](x, w, out, lengths.int(), 64, group))) == 4
    is_live = torch.arange(16) // group < lengths[:, None]
    assert torch.equal(out, torch.where(is_live[:, :, None], x @ w - (x @ w).amax(1, True), 1))


@triton.jit
def persistent(x, w, out, M, K, across):
    """Rows past the end are clamped, and the store finds its tile for itself."""
    stored = tl.program_id(0) - tl.num_programs(0)
    for tile in range(tl.program_id(0), tl.cdiv(M, 64) * across, tl.num_programs(0)):
        m, n = tile // across * 64 + tl.arange(0, 64), tile % across * 32 + tl.arange(0, 32)
        m = tl.where(m < M, m, 0)
        total = tl.zeros((64, 32), tl.float32)
        for first in range(0, K, 32):
            k = first + tl.arange(0, 32)
            total += tl.dot(tl.load(x + m[:, None] * K + k[None, :]), tl.load(w + n[None, :] * K + k[:, None]))
        stored += tl.num_programs(0)
        m, n = stored // across * 64 + tl.arange(0, 64), stored % across * 32 + tl.arange(0, 32)
        tl.store(out + m[:, None] * across * 32 + n[None, :], total, m[:, None] < M)


@pytest.mark.parametrize("rows", [1, 5, 17, 60, 61, 64, 65, 153])
def test_a_persistent_loop_stops_at_its_last_row(cpu, rows):
    x, w, out = cpu.whole_numbers(rows, 96), cpu.whole_numbers(96, 96), cpu.floats(rows, 96)
    kernel = persistent[(2,)](x, w, out, rows, 96, 3)
    assert torch.equal(out, x @ w.T)
    assert (f"an axis of 64 is trimmed to {rows}" in str(anytile.explain(kernel))) == (rows <= 16)


def test_a_row_s_sums_are_the_same_in_any_batch_if_nothing_is_trimmed(cpu):
    x, w, out = torch.randn(70, 256), torch.randn(96, 256), torch.empty(70, 96)
    persistent[(2,)](x, w, out, 70, 256, 3, anytile_trim=False)
    for rows in (1, 5, 20):
        kernel = persistent[(2,)](x, w, part := torch.empty(rows, 96), rows, 256, 3, anytile_trim=False)
        assert torch.equal(part, out[:rows]) and anytile.explain(kernel).notes == []
    single = persistent.warmup(x, w, out, 1, 256, 3, grid=(2,)).asm["source"]
    padded, trimmed = (anytile.compile(single, "cpu", anytile_trim=trims) for trims in (False, True))
    assert len(padded.asm["llir"]) < len(trimmed.asm["llir"])
    assert not anytile.explain(padded).notes and anytile.explain(trimmed).notes


@triton.jit
def uses_dead_rows(x, w, out, table, K, count, HOW: tl.constexpr):
    rows, columns = tl.arange(0, 32)[:, None], tl.arange(0, 32)[None, :]
    total = product(x, w, K, 32)
    if HOW == "sum":
        total += tl.sum(total, 0)[None, :]
    elif HOW == "turn":
        total += total.T
    elif HOW == "depth":
        total = tl.dot(tl.load(x + rows * K + columns), total)
    elif HOW == "address":
        total = tl.load(table + (total.to(tl.int64) - K) * 2**40 + rows)
    tl.store(out + rows * 32 + columns, total, rows < count)


@pytest.mark.parametrize("how", ["sum", "turn", "depth", "address"])
def test_rows_that_are_not_stored_may_still_be_needed(cpu, how):
    x, w, table, out = whole_numbers(32, 64), whole_numbers(64, 32), torch.arange(32.0), torch.zeros(32, 32)
    if how == "address":
        x, w = torch.ones_like(x), torch.ones_like(w)
    total = x @ w
    expected = {"sum": total + total.sum(0), "turn": total + total.T, "depth": x[:, :32] @ total}
    uses_dead_rows[(1,)](x, w, out, table, 64, 18, how)
    assert torch.equal(out[:18], expected.get(how, table[:, None].expand(32, 32))[:18]) and not out[18:].any()


def test_a_second_dot_may_take_the_rows_as_its_columns(cpu):
    @triton.jit
    def kernel(x, w, y, out, K, count):
        rows, columns = tl.arange(0, 32)[:, None], tl.arange(0, 32)[None, :]
        total = tl.dot(tl.load(y + rows * 32 + columns), product(x, w, K, 32).T)
        tl.store(out + rows * 32 + columns, total, tl.program_id(0) + columns < count)

    x, w, y, out = whole_numbers(32, 64), whole_numbers(64, 32), whole_numbers(32, 32), torch.zeros(32, 32)
    kernel[(1,)](x, w, y, out, 64, 18)
    assert torch.equal(out, torch.where(torch.arange(32) < 18, y @ (x @ w).T, 0))


def test_a_mask_is_not_read_before_the_store_that_sets_it(cpu):
    @triton.jit
    def kernel(x, w, out, count, K):
        total, rows = product(x, w, K, 32), tl.arange(0, 32)[:, None]
        tl.store(count, 30)
        tl.debug_barrier()
        tl.store(out + rows * 32 + tl.arange(0, 32)[None, :], total, rows < tl.load(count))

    x, w, out = whole_numbers(32, 64), whole_numbers(64, 32), torch.zeros(32, 32)
    kernel[(1,)](x, w, out, torch.ones(1).int(), 64)
    assert torch.equal(out[:30], (x @ w)[:30]) and not out[30:].any()


@pytest.mark.parametrize("low", [1, 20])
def test_a_mask_that_depends_on_rounding_stores_whole_products(cpu, low):
    @triton.jit
    def kernel(x, w, a, b, c, out, K):
        rows = tl.arange(0, 64)[:, None]
        scale = tl.load(a + rows) * tl.load(b + rows)
        is_live = (scale + tl.load(c + rows) > -1e-20) & (rows < K)
        tl.store(out + rows * 32 + tl.arange(0, 32)[None, :], product(x, w, K, 64) + 0 * scale, is_live)

    a, b = torch.rand(2, 4096) + 1
    rounds_up = (a * b).double() > a.double() * b.double()
    a, b = (torch.cat([factor[~rounds_up][:low], factor[rounds_up][: 64 - low]]) for factor in (a, b))
    kernel[(1,)](torch.ones(64, 64), torch.ones(64, 32), a, b, -a * b, out := torch.full((64, 32), -1.0), 64)
    assert (out[:low] == 64).all() and out[low:].unique().tolist() in ([-1], [64])
