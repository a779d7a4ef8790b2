"""The generator takes programs of few rows, by merging them or padding them, and merges those of 64 rows in pairs."""

import anytile
import pytest
import torch
import triton
import triton.language as tl
from gpu import assert_same_numbers
from native import assert_attention, attend, launch, peaked
from paged_batch import SPOILED_TOKENS, Batch, assert_only_its_loaders_are_spoiled, mixed_batch
from small_programs import add_product, attend_to, two_stages

from examples.padded import padded_attention

MERGED, PADDED = "4 programs along axis 0 are merged", "dots of 16 rows are padded to 64"


def notes_of(kernel):
    assert anytile.explain(kernel).route == "native" and "C75" not in kernel.metadata.anytile_ptxas
    return "\n".join(anytile.explain(kernel).notes)


@pytest.mark.parametrize("merges", [True, False])
@pytest.mark.parametrize(("head", "window"), [(32, 0), (48, 0), (32, 90)])
def test_paged_attention_with_16_rows(gpu, head, window, merges):
    batch = mixed_batch(gpu, head=head, heads=2)
    out, kernel = batch.run(window, anytile_native=True, anytile_merge=merges)
    assert (MERGED if merges else PADDED) in notes_of(kernel)
    assert_attention(out, batch.expect(window))


@pytest.mark.parametrize("schedule", ["persist=1", "rotate=0,longest_first=0", "blocks=1,slots=2"])
def test_a_merged_kernel_under_other_schedules(gpu, schedule):
    batch = mixed_batch(gpu)
    out, kernel = batch.run(anytile_native=True, anytile_merge=True, anytile_schedule=schedule)
    assert MERGED in notes_of(kernel)
    assert_attention(out, batch.expect())


@pytest.mark.parametrize(("window", "token", "clean"), SPOILED_TOKENS)
def test_a_value_that_only_a_neighbour_loads_spoils_nothing(gpu, window, token, clean):
    kernel = assert_only_its_loaders_are_spoiled(gpu, window, token, clean, anytile_native=True, anytile_merge=True)
    assert MERGED in notes_of(kernel)


@pytest.mark.parametrize(
    ("sequences", "new", "head", "outcome"),
    [
        (3, 1, 64, PADDED),
        (130, 1, 64, "so many programs of few rows are not known to gain"),
        (130, 1, 80, PADDED),
        (20, 128, 80, "so many programs of few rows are not known to gain"),
        (5, 256, 64, MERGED),
    ],
)
def test_what_a_launch_gets_by_default(idle_gpu, sequences, new, head, outcome):
    """Short sequences in a large launch are faster through Triton."""
    batch = Batch(idle_gpu, [new] * sequences, [max(new, 64)] * sequences, head=head, heads=8)
    report = anytile.explain(batch.run(anytile_native=None)[1])
    assert (report.route == "native") == (outcome in (PADDED, MERGED))
    assert any(outcome in note for note in report.notes)


@pytest.mark.parametrize(("keys", "merges"), [(64, False), (128, True)])
def test_pairs_are_merged_by_default_only_with_large_tiles(idle_gpu, keys, merges):
    q, k, v, out = (idle_gpu.floats(17, 2048, 128, dtype=torch.half) for _ in range(4))
    sizes = 2048, 128, 0.1, 128, 128, 64, keys, False
    kernel = idle_gpu.launch(padded_attention, (32, 17), q, k, v, out, None, *sizes, anytile_native=None)
    assert ("2 programs along axis 0 are merged" in notes_of(kernel)) == merges


@pytest.mark.parametrize("merges", [True, False])
@pytest.mark.parametrize("rows", [16, 32, 64])
def test_dense_attention_with_a_loop_for_the_diagonal(gpu, rows, merges):
    q, k, v = (gpu.put(torch.randn(2, 150, 32), torch.half) for _ in range(3))
    out, sums = gpu.floats(2, 150, 32, dtype=torch.half), gpu.floats(2, 150)
    grid = 2, triton.cdiv(150, rows)
    kernel = launch(gpu, two_stages, grid, q, k, v, out, sums, 150, rows, anytile_merge=merges)
    assert ("programs along axis 1 are merged" in notes_of(kernel)) == merges
    scores = q.cpu().double() @ k.cpu().double().mT / 4 + torch.full((150, 150), -torch.inf).triu(1)
    assert_attention(out, scores.softmax(-1) @ v.cpu().double())
    assert_attention(sums, scores.logsumexp(-1))


@triton.jit
def block_sparse(q, k, v, out, counts, blocks, tokens, SHARE: tl.constexpr):
    """Each `SHARE` programs have one list of up to 4 blocks of keys. The queries have no mask."""
    row, d = tl.program_id(0) // SHARE, tl.arange(0, 64)[None, :]
    m = tl.program_id(0) * 64 + tl.arange(0, 64)
    base = tl.program_id(1) * tokens
    query = tl.load(q + (base + m[:, None]) * 64 + d)
    top, weight = tl.full((64,), -1.0e30, tl.float32), tl.zeros((64,), tl.float32)
    total = tl.zeros((64, 64), tl.float32)
    for entry in range(tl.load(counts + row)):
        at = (base + tl.load(blocks + row * 4 + entry) * 64 + tl.arange(0, 64)[:, None]) * 64 + d
        top, weight, total = attend_to(query, tl.load(k + at), tl.load(v + at), True, top, weight, total)
    tl.store(out + (base + m[:, None]) * 64 + d, total / weight[:, None])


@pytest.mark.parametrize(("programs", "share"), [(4, 2), (5, 2), (5, 4), (5, 3)])
def test_pairs_that_share_a_list_of_blocks(gpu, programs, share):
    """With an odd grid, the last program's neighbour would lie past the tensors."""
    q, k, v = peaked(gpu, *[(2, programs * 64, 64)] * 3)
    out, lists = gpu.floats(*q.shape, dtype=torch.half), [[2, 0, 1], [3], [1, 3]]
    counts, blocks = gpu.put([len(it) for it in lists]), gpu.put([it + [0] * (4 - len(it)) for it in lists])
    kernel = launch(
        gpu, block_sparse, (programs, 2), q, k, v, out, counts, blocks, q.shape[1], share, anytile_merge=True
    )
    assert "2 programs along axis 0 are merged, so that a dot of 64 rows has 128" in notes_of(kernel)
    for program in range(programs):
        rows = slice(program * 64, program * 64 + 64)
        keys = torch.cat([torch.arange(64) + 64 * block for block in lists[program // share]])
        assert_attention(out[:, rows], attend(q[:, rows], k.cpu()[:, keys], v.cpu()[:, keys], 0.25))


@pytest.mark.parametrize("merges", [True, False])
def test_each_program_of_a_matmul_runs_once_whatever_the_grid(gpu, merges):
    for rows in (2, 17, 63, 65, 129):
        a, b = gpu.whole_numbers(rows, 64, dtype=torch.half), gpu.whole_numbers(64, 32, dtype=torch.half)
        out = gpu.whole_numbers(rows, 32)
        expected = out + a.float() @ b.float()
        launch(gpu, add_product, (triton.cdiv(rows, 16), 2), a, b, out, rows, 64, anytile_merge=merges)
        assert_same_numbers(out, expected)


def test_a_while_that_could_wait_for_another_program_is_refused(gpu):
    a, out = gpu.whole_numbers(64, 64, dtype=torch.half), gpu.floats(64, 32)
    with pytest.raises(anytile.Error, match=r"small_programs.py:\d+:\d+: error: a while must not load what the kernel"):
        launch(gpu, add_product, (4, 1), a, a, out, 64, 64, "waits")
