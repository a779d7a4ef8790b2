"""Faults that are planted in generated code must be caught, and those of `ptxas` avoided."""

import re
import subprocess

import anytile
import gpu as stand_in
import pytest
import torch
import triton
import triton.language as tl
from fuzz import native
from native import HAS_GPU, launch, peaked

from examples.models import ragged_attention

pytestmark = pytest.mark.one_release


def drop(instruction, only=None):
    """Takes out each instruction of a kind that gives nothing, or only the n-th."""

    def plant(code):
        lines = re.findall(rf".*sm90.instruction +{instruction}\b.*\n", code)
        assert lines
        for line in lines if only is None else [lines[only]]:
            code = code.replace(line, "")
        return code

    return plant


def release_early(code):
    """Every product's wait leaves one more product running."""
    return re.sub(r"wgmma_wait\[(\d)\]", lambda wait: f"wgmma_wait[{int(wait[1]) + 1}]", code)


FAULTS = {
    "a slot is never released": (drop("mbarrier_arrive"), "deadlock"),
    "a slot is refilled without a wait": (drop("mbarrier_wait", only=3), "refills a slot"),
    "a slot is read without a wait": (drop("mbarrier_wait", only=-1), "race|mbarrier|deadlock|refills a slot"),
    "a product is not awaited": (release_early, "in flight|race"),
    "the zeros are not fenced": (drop("fence_proxy"), "proxy fence is missing"),
    "the mbarriers are not shown to the block": (drop("barrier_sync", only=0), "mbarrier"),
    "a byte count is wrong": (lambda code: re.sub(r"expect\[(\d+)\]", r"expect[1\1]", code, count=1), "bytes"),
}


@pytest.mark.skipif(HAS_GPU, reason="it plants the faults for the emulator")
@pytest.mark.parametrize("fault", FAULTS)
def test_the_emulator_catches_a_fault_in_generated_code(gpu, monkeypatch, fault):
    (plant, report), emulate = FAULTS[fault], stand_in.emulate
    monkeypatch.setattr(stand_in, "emulate", lambda code, *rest: emulate(plant(code), *rest))
    q, k, v, out = peaked(gpu, *[(1, 200, 24)] * 4)
    with pytest.raises(anytile.KernelError, match=rf"(?s)models.py:\d+.*({report})"):
        launch(gpu, ragged_attention, (1, 1), q, k, v, out, 200, 0.2, 24, 32, 128, 32, schedule="slots=2")


@triton.jit
def magnitudes(q, k, v, out, tokens):
    m, d, n = tl.arange(0, 64)[:, None], tl.arange(0, 128)[None, :], tl.arange(0, 32)[:, None]
    query, total = tl.load(q + m * 128 + d), tl.zeros((64, 128), tl.float32)
    for first in range(0, tokens, 32):
        score = tl.dot(query, tl.load(k + (first + n) * 128 + d).T)
        fade = 1.0 - 2.0 * (tl.sum(score, 1).to(tl.int32) & 1)
        total = tl.dot(score.to(tl.float16), tl.load(v + (first + n) * 128 + d), total * fade[:, None])
    tl.store(out + m * 128 + d, tl.abs(total))


@pytest.mark.parametrize("schedule", ["", "prepare_early=0", "rotate=0"])
def test_ptxas_keeps_products_whose_sums_start_as_a_constant(gpu, tmp_path, schedule):
    """It would take `abs`, which is done on the bits, to be that of the zeros, and drop the products."""
    q, k, v = (gpu.put(torch.randint(-1, 2, (64, 128)), torch.half) for _ in range(3))
    out = gpu.floats(64, 128)
    kernel = launch(gpu, magnitudes, (1,), q, k, v, out, 32, schedule=schedule)
    stand_in.assert_same_numbers(out, (q.float() @ k[:32].float().T @ v[:32].float()).abs())
    (tmp_path / "kernel.cubin").write_bytes(kernel.asm["cubin"])
    command = [triton.knobs.nvidia.cuobjdump.path, "-sass", tmp_path / "kernel.cubin"]
    assembly = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    assert assembly.count("HGMMA.64x128x16") == kernel.asm["ptx"].count("m64n128k16")
    assert "UTMALDG" in assembly and "USETMAXREG" in assembly


MORE_SEEDS = [pytest.param(range(first, first + 25), marks=pytest.mark.slow) for first in range(6, 206, 25)]


@pytest.mark.parametrize("seeds", [range(6), *MORE_SEEDS], ids=str)
def test_random_kernels_take_the_native_route_and_agree(seeds, monkeypatch):
    monkeypatch.setenv("ANYTILE_BOUND_WAITS", "1")
    try:
        verdicts = {seed: native.check(seed, HAS_GPU, assembles=True, has_few_rows=seed % 3 == 0) for seed in seeds}
    finally:
        anytile.disable()
    others = {seed: verdict for seed, verdict in verdicts.items() if verdict != native.AGREES}
    assert all(verdict.startswith(native.REFUSED) for verdict in others.values()), others
    assert len(others) <= 2 + 0.2 * len(seeds), others
