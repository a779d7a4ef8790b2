"""Batches of sequences for the paged attention of `small_programs`."""

import itertools

import torch
import triton
from native import assert_attention
from small_programs import paged


class Batch:
    """The arguments of `paged`. Each sequence has one program more than it needs."""

    def __init__(self, gpu, new, lengths, head=32, heads=1):
        self.gpu, self.new, self.lengths, self.head = gpu, new, lengths, head
        first_programs = [0, *itertools.accumulate(triton.cdiv(count, 16) + 1 for count in new)]
        self.grid, self.starts = (first_programs[-1], heads), [0, *itertools.accumulate(new)]
        used = triton.cdiv(max(lengths), 32) * 2
        self.pages = torch.zeros(len(new), 256, dtype=torch.int32)
        self.pages[:, :used] = torch.randperm(len(new) * used).view(-1, used)
        self.q = gpu.put(torch.randn(sum(new), heads, head), torch.half)
        self.k, self.v = (gpu.put(torch.randn(len(new) * used * 16, heads, head), torch.half) for _ in range(2))
        self.tables = [gpu.put(table) for table in (first_programs, self.starts, lengths, self.pages)]

    def slots(self, sequence):
        tokens = torch.arange(self.lengths[sequence])
        return self.pages[sequence, tokens // 16] * 16 + tokens % 16

    def run(self, window=0, out=None, function=paged, **options):
        out = self.gpu.floats(*self.q.shape, dtype=torch.half) if out is None else out
        arguments = self.q, self.k, self.v, out, *self.tables, len(self.new), self.head, window
        return out, self.gpu.launch(function, self.grid, *arguments, **options)

    def expect(self, window=0):
        outs = []
        for sequence, (new, length) in enumerate(zip(self.new, self.lengths, strict=True)):
            q = self.q[self.starts[sequence] :][:new]
            k, v = (cache.cpu()[self.slots(sequence)] for cache in (self.k, self.v))
            age = torch.arange(length - new, length)[:, None] - torch.arange(length)
            visible = (age >= 0) & (age < (window or length))
            heads_first = (tensor.cpu().double().transpose(0, 1) for tensor in (q, k, v))
            outs.append(torch.nn.functional.scaled_dot_product_attention(*heads_first, visible, scale=0.25))
        return torch.cat(outs, 1).transpose(0, 1)


def mixed_batch(gpu, **shape):
    """Groups of four straddle sequences, two of which have one new token. The grid does not divide."""
    return Batch(gpu, [100, 1, 1, 70], [130, 50, 33, 171], **shape)


SPOILED_TOKENS = [(0, 85, slice(0, 48)), (90, 5, slice(80, 100))]
"""A window, a token of the first sequence, and the rows of the programs that do not load it."""


def assert_only_its_loaders_are_spoiled(gpu, window, token, clean, **options):
    """In a program that loads an infinity, it spoils even the rows that cannot see it, since 0 * inf is NaN."""
    batch = mixed_batch(gpu)
    expected = batch.expect(window)
    batch.v[batch.slots(0)[token]] = torch.inf
    batch.v[batch.slots(0)[token] - 1] = torch.nan
    out, kernel = batch.run(window, **options)
    assert_attention(out[clean], expected[clean])
    assert out[:100].isfinite().any(-1).sum() == clean.stop - clean.start
    return kernel
