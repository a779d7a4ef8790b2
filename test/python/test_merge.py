"""Small neighbouring programs run as one, and give what they gave apart."""

import contextlib
from pathlib import Path

import anytile
import libcuda
import pytest
import torch
import triton
from anytile.cuda import dispatch, stock
from gpu import assert_same_numbers
from native import assert_attention
from paged_batch import SPOILED_TOKENS, Batch, assert_only_its_loaders_are_spoiled, mixed_batch
from small_programs import add_product, two_stages


def notes_of(kernel):
    return "\n".join(anytile.explain(kernel).notes)


def is_merged(kernel):
    merged = " are merged, so that " in notes_of(kernel)
    assert merged == ("wgmma" in kernel.asm["ptx"])
    return merged


@pytest.mark.parametrize(("head", "window"), [(32, 0), (48, 0), (32, 90)])
def test_paged_attention_is_merged(gpu, head, window):
    batch = mixed_batch(gpu, head=head)
    out, kernel = batch.run(window, anytile_merge=True)
    assert is_merged(kernel)
    assert "4 programs along axis 0 are merged, so that a dot of 16 rows has 64" in notes_of(kernel)
    assert ("an axis of 64 is trimmed to 48" in notes_of(kernel)) == (head == 48)
    assert_attention(out, batch.expect(window))


@pytest.mark.parametrize(("window", "token", "clean"), SPOILED_TOKENS)
def test_a_value_that_only_a_neighbour_loads_spoils_nothing(gpu, window, token, clean):
    kernel = assert_only_its_loaders_are_spoiled(gpu, window, token, clean, anytile_merge=True)
    assert is_merged(kernel)


@pytest.mark.parametrize("rows", [16, 32])
def test_dense_attention_is_merged_along_its_second_axis(gpu, rows):
    q, k, v = (gpu.put(torch.randn(2, 150, 32), torch.half) for _ in range(3))
    out, sums = gpu.floats(2, 150, 32, dtype=torch.half), gpu.floats(2, 150)
    kernel = gpu.launch(two_stages, (2, triton.cdiv(150, rows)), q, k, v, out, sums, 150, rows, anytile_merge=True)
    assert is_merged(kernel) and f"{64 // rows} programs along axis 1" in notes_of(kernel)
    scores = q.cpu().double() @ k.cpu().double().mT / 4 + torch.full((150, 150), -torch.inf).triu(1)
    assert_attention(out, scores.softmax(-1) @ v.cpu().double())
    assert_attention(sums, scores.logsumexp(-1))


def multiply(gpu, rows, depth=32, idle=0, how="", function=add_product, **options):
    a, b = gpu.whole_numbers(rows, depth, dtype=torch.half), gpu.whole_numbers(depth, 32, dtype=torch.half)
    out = gpu.whole_numbers(rows, 32)
    expected = out + a.float() @ b.float()
    kernel = gpu.launch(function, (triton.cdiv(rows, 16), 1 + idle), a, b, out, rows, depth, how, **options)
    assert_same_numbers(out, expected)
    return kernel


def test_each_program_runs_once_whatever_the_grid(gpu):
    assert all(is_merged(multiply(gpu, rows, anytile_merge=True)) for rows in (2, 17, 63, 65, 81, 127, 129))


@pytest.mark.parametrize(
    ("how", "reason"),
    [
        ("atomic", "this atomic_rmw must run once in each program"),
        ("volatile", "this load is volatile"),
        ("waits", "it may store into an array that steers its programs"),
    ],
)
def test_programs_that_could_wait_for_each_other_are_not_merged(gpu, how, reason):
    kernel = multiply(gpu, 70, how=how, anytile_merge=True)
    assert not is_merged(kernel) and f"programs are not merged: {reason}" in notes_of(kernel)


def test_an_output_that_may_overlap_a_table_is_not_merged(gpu):
    batch = mixed_batch(gpu)
    whole = gpu.ints(batch.q.numel() // 2 + 4)
    batch.tables[2] = whole[-4:].copy_(batch.tables[2])
    out, kernel = batch.run(out=whole[:-4].view(torch.half).view(batch.q.shape), anytile_merge=True)
    assert not is_merged(kernel) and "no merging for these arguments: it may store into an array" in notes_of(kernel)
    assert_attention(out, batch.expect())


def test_the_output_may_be_the_queries(gpu):
    batch = mixed_batch(gpu)
    expected = batch.expect()
    out, kernel = batch.run(out=batch.q, anytile_merge=True)
    assert is_merged(kernel)
    assert_attention(out, expected)


def test_an_array_ends_where_its_allocation_does():
    whole = torch.zeros(100)
    for array in (whole, whole[10:20:2], triton.reinterpret(whole[:4], triton.language.int32)):
        assert dispatch._last_byte_of(array) == whole.data_ptr() + 399
    assert dispatch._last_byte_of(whole.data_ptr()) == 2**63 - 1


# By default


def test_a_large_launch_is_merged_and_a_small_or_short_one_is_not(gpu):
    assert is_merged(multiply(gpu, 270, depth=256, idle=63))
    for rows, depth, idle, reason in (
        (270, 256, 0, "too few programs would be left to fill the GPU"),
        (70, 256, 255, "too few neighbours share their tiles"),
        (270, 32, 63, "its loops are short"),
    ):
        kernel = multiply(gpu, rows, depth, idle)
        assert not is_merged(kernel) and f"no merging for these arguments: {reason}" in notes_of(kernel)


@pytest.mark.parametrize("options", [{"anytile_merge": False}, {"num_warps": 2}, {"maxnreg": 128}])
def test_merging_gives_way_to_options(gpu, options):
    assert not is_merged(multiply(gpu, 270, depth=256, idle=63, **options))


def test_prefill_is_merged_and_decode_is_as_it_was(idle_gpu):
    prefill, decode = Batch(idle_gpu, [2048] * 2, [2048] * 2, heads=8), Batch(idle_gpu, [1] * 130, [64] * 130, heads=8)
    kernel = prefill.run()[1]
    assert is_merged(kernel) and stock.spills_of(kernel) == 0
    kernel = decode.run()[1]
    assert not is_merged(kernel) and kernel.asm["ptx"] == decode.run(anytile_merge=False)[1].asm["ptx"]


def test_a_merged_kernel_that_spills_gives_way(gpu, monkeypatch):
    monkeypatch.setattr(stock, "spills_of", lambda kernel: 8)
    kernel = multiply(gpu, 270, depth=256, idle=63, function=triton.jit(add_product.fn))
    assert not is_merged(kernel) and "with merging the kernel spills registers" in notes_of(kernel)


def test_once_frozen_a_launch_is_merged_only_if_that_suits_it(gpu, monkeypatch):
    function = triton.jit(add_product.fn)
    with gpu.active():
        monkeypatch.setattr(gpu, "active", contextlib.nullcontext)
        multiply(gpu, 270, depth=256, idle=63, function=function)
        anytile.freeze()
        monkeypatch.delattr(triton, "compile")
        assert not is_merged(multiply(gpu, 70, function=function))
        assert is_merged(multiply(gpu, 300, depth=272, idle=63, function=function))


def test_other_devices_take_the_option(host):
    a, b = host.whole_numbers(20, 16, dtype=torch.half), host.whole_numbers(16, 32, dtype=torch.half)
    out = host.floats(20, 32)
    add_product[(2,)](a, b, out, 20, 16, anytile_merge=True)
    assert_same_numbers(out, a.float() @ b.float() - 7)


@pytest.mark.releases
def test_triton_s_own_launcher_gets_fewer_blocks_and_the_true_grid(tmp_path, without_torch):
    script = f"""
        import sys
        sys.path.append({str(Path(__file__).parent)!r})
        from small_programs import add_product

        half, single = triton.language.float16, triton.language.float32
        arguments = array(0x1000, half), array(0x2000, half), array(0x3000, single), 100, 32
        for grid in (7,), (8, 3, 2), (0, 5), (2**31 - 1,):
            kernel = add_product[grid](*arguments, anytile_merge=True)
        kernel[(9, 1, 1)](*arguments, "")
    """
    assert libcuda.run(tmp_path, script, FIRST_INTEGER="5") == [
        "2x1x1 blocks: 7, 1, 1",
        "2x3x2 blocks: 8, 3, 2",
        f"{2**29}x1x1 blocks: {2**31 - 1}, 1, 1",
        "3x1x1 blocks: 9, 1, 1",
    ]
