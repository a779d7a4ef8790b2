"""Switching on and off, and Triton's own ways of launching."""

import os
import subprocess
import sys
import textwrap

import anytile
import numpy as np
import pytest
import torch
import triton
import triton.language as tl
from commands import ROOT, python
from triton.backends.compiler import GPUTarget
from triton.compiler import ASTSource
from triton.compiler.errors import CompilationError


@triton.jit
def scale(x, factor, n, BLOCK: tl.constexpr):
    at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(x + at, tl.load(x + at, at < n) * factor, at < n)


def test_disable_brings_back_the_rule_of_powers_of_two():
    def build():
        signature = {"x": "*fp32", "factor": "fp32", "n": "i32", "BLOCK": "constexpr"}
        return triton.compile(ASTSource(scale, signature, {"BLOCK": 80}), target=GPUTarget("cuda", 90, 32))

    anytile.enable("cpu")
    anytile.enable("cpu")
    assert build().asm["cubin"]
    anytile.disable()
    with pytest.raises(CompilationError, match="power of 2"):
        build()


@pytest.mark.parametrize("settings", [{"device": "tpu"}, {"policy": "squash"}])
def test_an_unknown_setting_lists_the_choices(settings):
    with pytest.raises(ValueError, match="use one of"):
        anytile.enable(**settings)


@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.float64, np.int8, np.uint32, np.int64])
def test_numpy_arrays_and_scalars(mem, dtype):
    x = np.arange(30, dtype=dtype)
    scale[(2,)](x[3:], np.int32(2), 20, 12)
    assert x.tolist() == [2 * at if 3 <= at < 23 else at for at in range(30)]


def test_autotune_and_heuristics_choose_among_odd_tiles(cpu):
    configs = [triton.Config({"BLOCK": block}, num_warps=8) for block in (48, 100)]
    tuned = triton.autotune(configs, key=["n"], restore_value=["x"])(scale)
    tuned = triton.heuristics({"factor": lambda arguments: 3.0})(tuned)
    x = torch.arange(1000.0)
    tuned[lambda meta: (triton.cdiv(1000, meta["BLOCK"]),)](x, n=1000)
    assert torch.equal(x, torch.arange(1000.0) * 3)


def test_every_program_of_a_grid_runs_once(host):
    @triton.jit
    def kernel(out):
        at = (tl.program_id(2) * tl.num_programs(1) + tl.program_id(1)) * tl.num_programs(0) + tl.program_id(0)
        tl.atomic_add(out + at, at + 7)

    out = host.ints(5 * 3 * 67)
    kernel[(67, 3, 5)](out)
    kernel[(0, 3)](out)
    assert out.tolist() == list(range(5 * 3 * 67))


SOFTMAX = """
    import sys
    import anytile, numpy as np
    from anytile import _native
    from examples.kernels import softmax
    compile_cpu, calls = _native.compile_cpu, []
    _native.compile_cpu = lambda *args: calls.append(1) or compile_cpu(*args)
    anytile.enable("cpu")
    out = np.zeros((2, 5), "f4")
    softmax[(2,)](np.ones((2, 5), "f4"), out, 5)
    print(len(calls), out.sum().round(3), _native.thread_count())
"""


@pytest.mark.usefixtures("without_torch")
def test_a_second_process_takes_the_kernel_from_the_disk_cache(tmp_path):
    assert python(tmp_path, SOFTMAX, ANYTILE_NUM_THREADS="3").split() == ["1", "2.0", "3"]
    assert python(tmp_path, SOFTMAX, ANYTILE_NUM_THREADS="1").split() == ["0", "2.0", "1"]


def test_torch_is_not_needed(tmp_path):
    (tmp_path / "torch.py").write_text("raise ModuleNotFoundError(name='torch')")
    script = textwrap.dedent(SOFTMAX).replace('"cpu"', "") + "import sys; assert 'torch' not in sys.modules"
    assert python(tmp_path, script).split()[:2] == ["1", "2.0"]


@pytest.mark.slow
@pytest.mark.one_release
@pytest.mark.skipif(os.uname().machine != "x86_64", reason="these are x86 processors")
@pytest.mark.parametrize("processor", ["x86-64-v2", "x86-64-v3"])
def test_code_for_a_narrower_processor_agrees(processor):
    environment = {**os.environ, "ANYTILE_CPU": processor, "PYTHONPATH": str(ROOT / "test")}
    for family in ("ops", "addresses"):
        command = [sys.executable, "-m", "fuzz", family, "--count", "100", "--ways", "cpu", "--jobs", "1"]
        done = subprocess.run(command, env=environment, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr


def test_code_size_does_not_grow_with_the_tile(cpu):
    x = cpu.floats(1)
    small, large = (len(scale.warmup(x, 2.0, 5, block, grid=(1,)).asm["o"]) for block in (1000, 64_008))
    assert large < 1.5 * small


def test_a_launch_s_ir_compiles_for_every_target(cpu, tmp_path):
    path = tmp_path / "scale.ttir"
    path.write_text(scale.warmup(cpu.floats(1), 2.0, 5, 6, grid=(1,)).asm["source"])
    for target in ("cpu", "reference"):
        x = np.arange(8, dtype=np.float32)
        anytile.compile(path, target)[(2,)](x, 0.5, 7)
        assert x.tolist() == [0, 0.5, 1, 1.5, 2, 2.5, 3, 7]
    assert "sm_90" in anytile.compile(path, "cuda", arch=90).asm["ptx"]
