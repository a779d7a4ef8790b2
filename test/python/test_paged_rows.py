"""Rows that a CPU loop looks up, masks one by one, or clamps."""

import ctypes
import mmap

import pytest
import torch
import triton
import triton.language as tl
from test_deferred_dots import whole_numbers

pytestmark = pytest.mark.one_release


def before_a_hole(values):
    """A copy whose next byte cannot be read."""
    pages = triton.cdiv(values.nbytes, mmap.PAGESIZE) + 1
    whole = torch.frombuffer(mmap.mmap(-1, pages * mmap.PAGESIZE), dtype=torch.uint8)
    assert ctypes.CDLL(None).mprotect(ctypes.c_void_p(whole[-mmap.PAGESIZE :].data_ptr()), mmap.PAGESIZE, 0) == 0
    return whole[-mmap.PAGESIZE - values.nbytes : -mmap.PAGESIZE].view(values.dtype).view(values.shape).copy_(values)


@triton.jit
def paged(x, cache, table, out, tokens, WIDTH: tl.constexpr, HOW: tl.constexpr):
    """`x` times the sum of `rows.T @ rows`, for each 16 rows of pages of 8."""
    at = tl.arange(0, 4)[:, None] * WIDTH + tl.arange(0, WIDTH)[None, :]
    query, total = tl.load(x + at), tl.zeros((4, WIDTH), tl.float32)
    entries = table + tl.arange(0, 16) // 8
    for first in range(0, tokens, 16):
        keys = first + tl.arange(0, 16)
        page = tl.load(entries if HOW == "carried" else table + keys // 8)
        entries += 2
        rows = tl.load(cache + (page * 8 + keys % 8)[:, None] * WIDTH + tl.arange(0, WIDTH)[None, :])
        if HOW == "sum":
            total += tl.sum(rows.to(tl.float32), 0)[None, :]
        else:
            total += tl.dot(tl.dot(query, rows.T), rows.to(tl.float32))
    tl.store(out + at, total)


@pytest.mark.parametrize("how", ["counted", "carried", "sum"])
@pytest.mark.parametrize("width,dtype", [(64, torch.float32), (80, torch.bfloat16)])
def test_the_table_is_not_read_past_the_last_round(cpu, how, width, dtype):
    x, cache = whole_numbers(4, width).to(dtype), before_a_hole(whole_numbers(12, 8, width).to(dtype))
    for pages in (2, 4, 12):
        table = before_a_hole(torch.randperm(12)[:pages].int())
        paged[(1,)](x, cache, table, out := torch.empty(4, width), pages * 8, width, how)
        rows = cache[table].flatten(0, 1).float()
        assert torch.equal(out, rows.sum(0).expand(4, -1) if how == "sum" else x.float() @ rows.T @ rows)


@pytest.mark.parametrize("dtype", [torch.int8, torch.bfloat16, torch.float32])
def test_holes_may_take_whole_rows_or_single_elements(cpu, dtype):
    @triton.jit
    def kernel(source, flags, out):
        at = tl.arange(0, 6)[:, None] * 43 + tl.arange(0, 43)[None, :]
        tl.store(out + at, tl.load(source + at, tl.load(flags + at), 9))

    flags = torch.rand(6, 43) < torch.tensor([1, 0, 0.5, 0.9, 1, 0])[:, None]
    source = before_a_hole(whole_numbers(5, 43).to(dtype))
    kernel[(1,)](source, flags, out := torch.empty(6, 43, dtype=dtype))
    assert torch.equal(out[:5], torch.where(flags[:5], source, 9)) and (out[5] == 9).all()


@pytest.mark.parametrize("rows,columns", [(3, 43), (8, 20), (3, 20), (8, 43)])
def test_clamped_rows_and_columns(cpu, rows, columns):
    @triton.jit
    def kernel(source, out, rows, columns):
        m, n = tl.arange(0, 8)[:, None], tl.arange(0, 43)[None, :]
        at = tl.where(m < rows, m, 0) * columns + tl.where(n < columns, n, 0)
        tl.store(out + m * 43 + n, tl.load(source + at, n < 38, -1.0))

    source, m, n = before_a_hole(torch.randn(rows, columns)), torch.arange(8)[:, None], torch.arange(43)
    kernel[(1,)](source, out := torch.empty(8, 43), rows, columns)
    assert torch.equal(out, torch.where(n < 38, source[m * (m < rows), n * (n < columns)], -1))
