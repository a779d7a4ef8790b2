"""The Hopper generator, on an H100 or in the emulator, against PyTorch."""

import anytile
import pytest
import torch
import triton
import triton.language as tl
from gpu import assert_same_numbers
from native import HAS_GPU, assert_attention, attend, launch, peaked

from examples.models import grouped_query_attention, linear, ragged_attention
from examples.padded import grouped_matmul, padded_attention, padded_attention_backward

on_gpu_only = pytest.mark.skipif(not HAS_GPU, reason="checks what ptxas makes of it")


def check_ragged(gpu, head, tile, schedule="", tokens=300, heads=2):
    q, k, v = peaked(gpu, *[(heads, tokens, head)] * 3)
    out = gpu.floats(heads, tokens, head, dtype=torch.half)
    grid, padded = (triton.cdiv(tokens, tile[0]), heads), triton.next_power_of_2(max(head, 16))
    kernel = launch(
        gpu, ragged_attention, grid, q, k, v, out, tokens, head**-0.5, head, padded, *tile, schedule=schedule
    )
    assert_attention(out, attend(q, k, v, head**-0.5))
    return kernel


@pytest.mark.parametrize("head", [8, 72, 160])
def test_attention_multiplies_at_the_true_head_size(gpu, head):
    kernel = check_ragged(gpu, head, (128, 64), heads=1)
    assert f"m64n{head}k16" in kernel.asm["ptx"] and "setmaxnreg" in kernel.asm["ptx"]


@on_gpu_only
@pytest.mark.parametrize("schedule", ["", "rotate=0"])
@pytest.mark.parametrize("head", range(8, 257, 8))
def test_every_head_size(gpu, head, schedule):
    check_ragged(gpu, head, (128, 128 if head <= 128 else 64), schedule, tokens=1001, heads=40)


@pytest.mark.parametrize(
    ("tile", "schedule"),
    [
        ((64, 32), ""),
        ((192, 48), ""),
        ((256, 32), "warpgroups=4,rotate=0"),
        ((256, 32), "warpgroups=2"),
        ((128, 64), "rotate=0,persist=0,blocks=2"),
        ((128, 64), "rotate=1,blocks=1,take_turns=0,wait_late=1,slots=3,prepare_early=1"),
        ((128, 64), "rotate=1,blocks=1,take_turns=1,prepare_early=1,persist=1"),
    ],
)
def test_every_schedule_of_attention(gpu, tile, schedule):
    check_ragged(gpu, 40, tile, schedule, heads=150 if HAS_GPU else 2)


@pytest.mark.parametrize("schedule", ["", "persist=1,longest_first=1", "longest_first=0"])
def test_causal_attention_with_its_log_sums(gpu, schedule):
    heads, tokens, head = 37 if HAS_GPU else 3, 256, 48
    q, k, v = peaked(gpu, *[(heads, tokens, head)] * 3)
    out, log_sums = gpu.floats(heads, tokens, head, dtype=torch.half), gpu.floats(heads, tokens)
    arguments = q, k, v, out, log_sums, tokens, head, 0.2, head, 64, 64, 32, True
    launch(gpu, padded_attention, (tokens // 64, heads), *arguments, schedule=schedule)
    assert_attention(out, attend(q, k, v, 0.2, causal=True))
    scores = q.cpu().float() @ k.cpu().float().mT * 0.2 + torch.full((tokens, tokens), -torch.inf).triu(1)
    torch.testing.assert_close(log_sums.cpu(), scores.logsumexp(-1) / torch.tensor(2.0).log(), rtol=1e-3, atol=1e-3)


@pytest.mark.parametrize("causal", [False, True])
def test_attention_as_models_have_it(gpu, causal):
    batch, tokens, heads, head = 2, 150, 4, 80
    q, k, v = peaked(gpu, *[(batch, tokens, count, head) for count in (heads, 2, 2)], dtype=torch.bfloat16)
    out = gpu.floats(*q.shape, dtype=torch.bfloat16)
    arguments = *q.stride()[:3], *k.stride()[:3], tokens, 2, 0.1, head, 128, causal, 128, 64
    launch(gpu, grouped_query_attention, (2, heads, batch), q, k, v, out, *arguments)
    by_head = [x.transpose(1, 2).repeat_interleave(heads // x.shape[2], 1) for x in (q, k, v)]
    assert_attention(out, attend(*by_head, 0.1, causal).transpose(1, 2))


@triton.jit
def featured_attention(q, k, v, bias, out, tokens, window, HEAD: tl.constexpr, ROWS: tl.constexpr, KEYS: tl.constexpr):
    """Block pointers, a query that is scaled first, a bias, a soft cap, and a window as an added mask."""
    first_row = tl.program_id(0) * ROWS
    rows = first_row + tl.arange(0, ROWS)
    query = tl.load(
        tl.make_block_ptr(q, (tokens, HEAD), (HEAD, 1), (first_row, 0), (ROWS, HEAD), (1, 0)), boundary_check=(0,)
    )
    query = (query * 0.125).to(query.dtype)
    start = tl.maximum(first_row - window, 0) // KEYS * KEYS
    key_at = tl.make_block_ptr(k, (HEAD, tokens), (1, HEAD), (0, start), (HEAD, KEYS), (0, 1))
    value_at = tl.make_block_ptr(v, (tokens, HEAD), (HEAD, 1), (start, 0), (KEYS, HEAD), (1, 0))
    top, weight = tl.full((ROWS,), -1e4, tl.float32), tl.zeros((ROWS,), tl.float32)
    total = tl.zeros((ROWS, HEAD), tl.float32)
    for first in range(start, first_row + ROWS, KEYS):
        keys = first + tl.arange(0, KEYS)
        score = tl.dot(query, tl.load(key_at, boundary_check=(1,)))
        inside = (rows[:, None] < tokens) & (keys[None, :] < tokens)
        score += tl.load(bias + rows[:, None] * tokens + keys[None, :], inside, 0.0)
        score = 5 * tl.extra.libdevice.tanh(score / 5)
        behind = rows[:, None] - keys[None, :]
        score += tl.where((behind >= 0) & (behind <= window), 0.0, float("-inf"))
        new_top = tl.maximum(top, tl.max(score, 1))
        share, fade = tl.exp(score - new_top[:, None]), tl.exp(top - new_top)
        weight = weight * fade + tl.sum(share, 1)
        total = tl.dot(share.to(tl.float16), tl.load(value_at, boundary_check=(0,)), total * fade[:, None])
        top = new_top
        key_at, value_at = tl.advance(key_at, (0, KEYS)), tl.advance(value_at, (KEYS, 0))
    at = tl.make_block_ptr(out, (tokens, HEAD), (HEAD, 1), (first_row, 0), (ROWS, HEAD), (1, 0))
    tl.store(at, (total / weight[:, None]).to(tl.float16), boundary_check=(0,))


@pytest.mark.parametrize(("schedule", "bias_type"), [("", torch.half), ("rotate=0", torch.float32)])
def test_attention_with_a_bias_a_cap_and_a_window(gpu, schedule, bias_type):
    tokens, head, window = 304, 64, 150
    q, k, v = peaked(gpu, *[(tokens, head)] * 3)
    bias, out = gpu.put(torch.randn(tokens, tokens), bias_type), gpu.floats(tokens, head, dtype=torch.half)
    launch(gpu, featured_attention, (5,), q, k, v, bias, out, tokens, window, head, 64, 64, schedule=schedule)
    far = torch.full((tokens, tokens), -torch.inf).tril(-window - 1)
    assert_attention(out, attend(q, k, v, 0.125, True, lambda score: 5 * ((score + bias.cpu()) / 5).tanh() + far))


@pytest.mark.parametrize(("head", "queries", "doubt"), [(48, 32, "heads over 64"), (80, 64, ""), (192, 64, "")])
def test_the_backward_pass_of_attention(gpu, head, queries, doubt):
    """The two gradients of the widest head do not fit in registers together."""
    tokens, scale = 128, head**-0.5
    q, k, v, d_out = (gpu.put(torch.randn(1, tokens, head), torch.half) for _ in range(4))
    leaves = [x.cpu().double().requires_grad_() for x in (q, k, v)]
    out = attend(*leaves, scale)
    _, d_key, d_value = torch.autograd.grad(out, leaves, d_out.cpu().double())
    log_sums = gpu.put((leaves[0] @ leaves[1].mT * scale).logsumexp(-1).detach() * 1.4426950408889634, torch.float32)
    deltas = gpu.put((out.detach() * d_out.cpu()).sum(-1), torch.float32)
    d_k, d_v = (gpu.floats(1, tokens, head, dtype=torch.half) for _ in range(2))
    arguments = q, k, v, d_out, log_sums, deltas, d_k, d_v, tokens, head, scale, head, triton.next_power_of_2(head)
    assert_default_route(
        gpu.launch(padded_attention_backward, (2, 1), *arguments, queries, 64, anytile_native=None), doubt
    )
    d_k.zero_(), d_v.zero_()
    launch(gpu, padded_attention_backward, (2, 1), *arguments, queries, 64)
    assert_attention(d_k, d_key)
    assert_attention(d_v, d_value)


@pytest.mark.parametrize("tile", [(64, 24, 16), (128, 160, 64), (192, 64, 32), (256, 80, 128)], ids=str)
@pytest.mark.parametrize("layout", ["rows", "columns"])
def test_matmul_in_either_order(gpu, tile, layout):
    m, n, k = (3000, 1000, 1000) if HAS_GPU else (264, 200, 136)
    a, b = gpu.whole_numbers(m, k, dtype=torch.half), gpu.whole_numbers(k, n, dtype=torch.half)
    if layout == "columns":
        a, b = (gpu.put(x.T.contiguous()).T for x in (a, b))
    out = gpu.floats(m, n)
    grid = (triton.cdiv(m, tile[0]) * triton.cdiv(n, tile[1]),)
    launch(gpu, grouped_matmul, grid, a, b, out, m, n, k, *a.stride(), *b.stride(), *out.stride(), *tile)
    assert_same_numbers(out, a.cpu().float() @ b.cpu().float())


def assert_default_route(kernel, doubt):
    report = anytile.explain(kernel)
    assert report.route == ("triton" if doubt else "native")
    assert any(doubt in note for note in report.notes)


@pytest.mark.parametrize(
    ("tile", "doubt"),
    [((128, 128, 32), "tile of this size"), ((128, 128, 64), "so few programs"), ((128, 144, 32), "")],
    ids=str,
)
def test_a_small_matmul_is_native_by_default_only_with_a_large_tile(gpu, tile, doubt):
    a, b = (gpu.whole_numbers(128, 128, dtype=torch.half) for _ in range(2))
    out, strides = gpu.floats(128, 128), (128, 1) * 3
    kernel = gpu.launch(grouped_matmul, (1,), a, b, out, 128, 128, 128, *strides, *tile, anytile_native=None)
    assert_default_route(kernel, doubt)
    assert_same_numbers(out, a.cpu().float() @ b.cpu().float())


def test_a_large_matmul_is_native_by_default_with_a_common_small_tile(idle_gpu):
    a, b, out = (idle_gpu.floats(*shape, dtype=torch.half) for shape in ((2112, 64), (64, 2048), (2112, 2048)))
    sizes = 2112, 2048, 64, *a.stride(), *b.stride(), *out.stride()
    assert_default_route(
        idle_gpu.launch(grouped_matmul, (528,), a, b, out, *sizes, 64, 128, 64, anytile_native=None), ""
    )


@pytest.mark.parametrize(("head", "keys", "doubt"), [(32, 32, "more than 32 keys"), (32, 64, ""), (256, 32, "")])
def test_attention_is_native_by_default_only_with_enough_work_in_a_round(gpu, head, keys, doubt):
    q, k, v, out = peaked(gpu, *[(1, 64, head)] * 4)
    kernel = gpu.launch(ragged_attention, (1, 1), q, k, v, out, 64, 0.1, head, head, 64, keys, anytile_native=None)
    assert_default_route(kernel, doubt)
    assert_attention(out, attend(q, k, v, 0.1))


@pytest.mark.parametrize("n", [120, 101], ids=["wide stores", "odd pitch"])
def test_a_linear_layer(gpu, n):
    m, k = 131, 72
    x, weights, bias = (gpu.whole_numbers(*shape, dtype=torch.bfloat16) for shape in ((m, k), (n, k), (n,)))
    out = gpu.floats(m, n, dtype=torch.bfloat16)
    launch(gpu, linear, (6,), x, weights, bias, out, m, n, k, k, k, n, 128, 56, 32)
    assert_same_numbers(out, (x.cpu().float() @ weights.cpu().float().T + bias.cpu()).bfloat16())


@triton.jit
def fused_matmul(a, b, residual, out, M, N, K, ROWS: tl.constexpr, COLUMNS: tl.constexpr, DEPTH: tl.constexpr):
    """Descriptors, an early return, and an epilogue that reads its own output's place."""
    row, column = tl.program_id(0) * ROWS, tl.program_id(1) * COLUMNS
    if row >= M:
        return
    left = tl.make_tensor_descriptor(a, (M, K), (K, 1), (ROWS, DEPTH))
    right = tl.make_tensor_descriptor(b, (N, K), (K, 1), (COLUMNS, DEPTH))
    total = tl.zeros((ROWS, COLUMNS), tl.float32)
    for first in range(0, K, DEPTH):
        total = tl.dot(left.load((row, first)), right.load((column, first)).T, total)
    total = tl.maximum(total, 0) + tl.make_tensor_descriptor(residual, (M, N), (N, 1), (ROWS, COLUMNS)).load(
        (row, column)
    )
    tl.make_tensor_descriptor(out, (M, N), (N, 1), (ROWS, COLUMNS)).store((row, column), total.to(tl.float16))


def test_a_fused_epilogue_in_place(gpu):
    m, n, k = 200, 96, 160
    a, b, out = (gpu.whole_numbers(*shape, dtype=torch.half) for shape in ((m, k), (n, k), (m, n)))
    expected = (a.cpu().float() @ b.cpu().float().T).relu() + out.cpu()
    launch(gpu, fused_matmul, (3, 2), a, b, out, out, m, n, k, 128, 64, 32)
    assert_same_numbers(out, expected)


@pytest.mark.slow
def test_every_suggested_configuration_of_a_matmul_is_right(gpu):
    a, b = gpu.whole_numbers(200, 72, dtype=torch.half), gpu.whole_numbers(72, 264, dtype=torch.half)
    with gpu.active():
        configs = anytile.configs("matmul", rows="m", columns="n", depth="k")
    assert any(config.kwargs["n"] == 192 for config in configs)
    for config in configs:
        out, tile = gpu.floats(200, 264), [config.kwargs[name] for name in "mnk"]
        grid = (triton.cdiv(200, tile[0]) * triton.cdiv(264, tile[1]),)
        arguments = a, b, out, 200, 264, 72, 72, 1, 264, 1, 264, 1, *tile
        launch(gpu, grouped_matmul, grid, *arguments, schedule=config.kwargs.get("anytile_schedule", ""))
        assert_same_numbers(out, a.cpu().float() @ b.cpu().float())


@pytest.mark.parametrize("head", [72, 128, 192])
def test_autotune_takes_the_suggested_configurations(gpu, head):
    q, k, v = peaked(gpu, *[(1, 100, head)] * 3)
    out, padded = gpu.floats(1, 100, head, dtype=torch.half), triton.next_power_of_2(head)
    rows, columns = ragged_attention.arg_names[-2:]
    with gpu.active():
        configs = anytile.configs("attention", head=head, rows=rows, columns=columns)
        tuned = triton.autotune(configs[:1], key=[])(ragged_attention)
        kernel = tuned[(1, 1)](q, k, v, out, 100, head**-0.5, head, padded)
    assert anytile.explain(kernel).route == "native"
    assert_attention(out, attend(q, k, v, head**-0.5))


@pytest.mark.parametrize(("kind", "message"), [("convolution", "unknown kind"), ("attention", "positive `head`")])
def test_configs_refuses_what_it_does_not_know(kind, message):
    with pytest.raises(ValueError, match=message):
        anytile.configs(kind)
