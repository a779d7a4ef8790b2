"""Odd shapes inside PyTorch's own machinery, on the GPU where there is one."""

import anytile
import anytile.language as al
import pytest
import torch
import triton
import triton.language as tl
from commands import python
from torch.testing import assert_close

pytestmark = pytest.mark.one_release

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"


@pytest.fixture(autouse=True)
def enabled(tmp_path, monkeypatch):
    monkeypatch.setenv("TORCHINDUCTOR_CACHE_DIR", str(tmp_path))
    torch.compiler.reset()
    anytile.enable(DEVICE)
    yield
    anytile.disable()


@triton.jit
def _rotated(row, SHIFT: tl.constexpr):
    return tl.cat(row[SHIFT:], al.extract_slice(row, (0,), (SHIFT,)))


@triton.jit
def _rotate(source, out, N: tl.constexpr, SHIFT: tl.constexpr):
    at = tl.program_id(0) * N + tl.arange(0, N)
    tl.store(out + at, _rotated(tl.load(source + at), SHIFT))


def rotate(x, shift):
    out = torch.empty_like(x)
    _rotate[(len(x),)](x, out, x.shape[1], shift)
    return out


class Rotate(torch.autograd.Function):
    @staticmethod
    def forward(context, x):
        return rotate(x, 30)

    @staticmethod
    def backward(context, gradient):
        return rotate(gradient.contiguous(), 50)


@pytest.mark.parametrize("backend", [None, "aot_eager", pytest.param("inductor", marks=pytest.mark.slow)])
def test_an_odd_kernel_in_an_autograd_function(backend):
    def model(x, roll=Rotate.apply):
        return roll(x.sin()) * x

    x = torch.randn(5, 80, device=DEVICE, requires_grad=True)
    ours = torch.compile(model, backend=backend, fullgraph=True)(x) if backend else model(x)
    theirs = model(x, lambda it: it.roll(-30, 1))
    assert_close(ours, theirs)
    assert_close(*(torch.autograd.grad(it.square().sum(), x) for it in (ours, theirs)))


@pytest.mark.slow
def test_an_odd_kernel_is_kept_from_inductor_s_other_processes(tmp_path):
    script = f"""
        import anytile, torch
        anytile.enable("{DEVICE}")
        from torch._inductor.async_compile import AsyncCompile
        from examples.kernels import softmax

        def model(x):
            out = torch.empty_like(x)
            softmax[(3,)](x + 1, out, 5)
            return out * 2

        if __name__ == "__main__":
            AsyncCompile.wait_pool_ready()
            x = torch.randn(3, 5, device="{DEVICE}")
            compiled = torch.compile(model, fullgraph=True, options={{"cpu_backend": "triton"}})
            print(AsyncCompile.use_process_pool(), torch.allclose(compiled(x), x.softmax(1) * 2))
    """
    assert python(tmp_path, script, TORCHINDUCTOR_COMPILE_THREADS="2").split() == ["True", "True"]


@pytest.mark.slow
def test_inductor_s_triton_back_end_trains_a_small_model_on_the_cpu():
    anytile.enable("cpu")
    nn = torch.nn
    layers = nn.Conv2d(3, 6, 3), nn.BatchNorm2d(6), nn.GELU(), nn.MaxPool2d(2), nn.Flatten(), nn.LayerNorm(96)
    model, x = nn.Sequential(*layers, nn.Linear(96, 7), nn.LogSoftmax(1)), torch.randn(4, 3, 10, 10)
    launches = []
    with triton.knobs.runtime.scope():
        triton.knobs.runtime.launch_enter_hook = launches.append
        ours = torch.compile(model, options={"cpu_backend": "triton"})(x)
    assert launches
    theirs = model(x)
    assert_close(ours, theirs)
    gradients = (torch.autograd.grad(it.square().mean(), list(model.parameters())) for it in (ours, theirs))
    assert_close(*gradients, atol=1e-4, rtol=1e-4)


@triton.jit
def shifted(source, out, SHIFT: tl.constexpr):
    at = tl.arange(0, 5)
    tl.store(out + at, tl.load(source + at + SHIFT) + 1)


def compile_launch(kernel, **options):
    def model(x):
        out = torch.empty_like(x)
        kernel[(1,)](x, out, **options)
        return out

    torch.compiler.reset()
    return torch.compile(model, fullgraph=True)(torch.zeros(5))


@pytest.mark.slow
def test_our_options_reach_a_kernel_under_torch_compile():
    anytile.enable("cpu")
    tuned = triton.autotune([triton.Config({"anytile_policy": policy}) for policy in ("pad", "split")], key=[])(shifted)
    assert (compile_launch(tuned, SHIFT=0) == 1).all()
    for kernel in (shifted, tuned):
        with pytest.raises(anytile.KernelError, match="out of the bounds"):
            compile_launch(kernel, SHIFT=1, anytile_checked=True)


@pytest.mark.slow
@pytest.mark.parametrize("device", ["reference", "xe"])
def test_the_interpreters_run_under_torch_compile(device):
    anytile.enable(device)
    assert (compile_launch(shifted, SHIFT=0) == 1).all()


@pytest.mark.slow
def test_inductor_s_caches_tell_our_graphs_from_stock_s():
    from torch._inductor.codecache import compiled_fx_graph_hash

    def keys():
        return compiled_fx_graph_hash(torch.fx.symbolic_trace(torch.nn.ReLU()), [], {}, [])[0]

    ours = keys()
    anytile.disable()
    assert keys() != ours
