"""The CPU as a stand-in for a CUDA GPU, and the pytest plugin."""

import copy
import io
import subprocess
import sys
import textwrap
from concurrent.futures import ThreadPoolExecutor

import anytile
import numpy as np
import pytest
import torch
import triton
import triton.language as tl
from commands import command, environment_of, python
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.testing import assert_close
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils.checkpoint import checkpoint
from triton.language import target_info

GPU = torch.device("cuda:0")


@pytest.fixture
def as_cuda():
    anytile.enable(as_cuda=True)
    yield
    anytile.disable()


@triton.jit
def scale(source, out, N: tl.constexpr):
    factor = 2 if target_info.is_cuda() else 3
    tl.store(out + tl.arange(0, N), tl.load(source + tl.arange(0, N)) * factor)


def doubled(x):
    assert x.is_cuda and x.device == GPU
    out = torch.empty(x.shape, device=x.device)
    with torch.cuda.device(x.device):
        scale[(1,)](x.contiguous(), out, x.numel())
    return out


def test_a_tensor_is_where_cuda_would_put_it(as_cuda):
    host, there = torch.ones(2, 2), torch.ones(2, 2, device="cuda")
    saved = io.BytesIO()
    torch.save([host, there], saved)
    with torch.device("cuda"):
        by_default, named = torch.ones(1), torch.ones(1, device="cpu")
    on_gpu = [
        *(host.cuda(), host.to("cuda", torch.half), host.to(device=0), host.to(there), host.type_as(there)),
        *(there.T, there.data, there.half(), there.to(torch.half), there.new_zeros(1), *there.max(0), there[there > 0]),
        *(torch.cat([there, there]), there * torch.tensor(2), torch.zeros_like(host, device=GPU), by_default),
        *(torch.tensor([1], device="cuda"), torch.as_tensor(np.ones(1), device="cuda"), copy.deepcopy(there)),
        *(torch.nn.Linear(2, 2).cuda().weight, torch.nn.Linear(2, 2).to("cuda").bias, there.to_sparse()),
        *(host.type(torch.cuda.HalfTensor), torch.load(io.BytesIO(saved.getvalue()))[1]),
    ]
    on_host = [
        *(host, host + 1, there.cpu(), there.to("cpu"), there.to(host), named, torch.from_numpy(np.ones(1))),
        *(torch.empty(2, 2).copy_(there), host.pin_memory(), torch.ones(1, pin_memory=True)),
        *(torch.load(io.BytesIO(saved.getvalue()))[0], torch.load(io.BytesIO(saved.getvalue()), "cpu")[1]),
    ]
    assert [(it.device, it.is_cuda, it.is_cpu, it.get_device()) for it in on_gpu] == [(GPU, 1, 0, 0)] * len(on_gpu)
    assert [(it.device.type, it.is_cuda, it.is_cpu) for it in on_host] == [("cpu", 0, 1)] * len(on_host)
    assert there.to("meta").device.type == torch.ones_like(there, device="meta").device.type == "meta"


def test_a_move_copies_and_staying_does_not(as_cuda):
    array = np.zeros(2)
    host = torch.from_numpy(array)
    there = host.cuda()
    for moved in (there, host.to(GPU), torch.as_tensor(array, device="cuda"), there.cpu()):
        moved += 1
    assert array.tolist() == [0, 0] and there.tolist() == [1, 1]
    assert there.cuda() is there and there.to("cuda") is there and host.cpu() is host


@pytest.mark.filterwarnings("ignore:torch.set_default_tensor_type")
def test_the_legacy_types(as_cuda):
    x = torch.cuda.HalfTensor([1, 2])
    assert (x.device, x.dtype, x.tolist()) == (GPU, torch.half, [1, 2])
    assert isinstance(x, torch.cuda.HalfTensor) and not isinstance(x.cpu(), torch.cuda.HalfTensor)
    for wanted in (torch.cuda.DoubleTensor, "torch.cuda.DoubleTensor"):
        torch.set_default_tensor_type(wanted)
        made = torch.ones(1)
        torch.set_default_tensor_type(torch.FloatTensor)
        assert made.type() == "torch.cuda.DoubleTensor" and torch.ones(1).type() == "torch.FloatTensor"


def test_integers_are_counted_in_bins(as_cuda):
    counts = torch.tensor([3, 0, 3], device="cuda").histc(4, 0, 3)
    assert (counts.device, counts.dtype, counts.tolist()) == (GPU, torch.int64, [1, 0, 0, 2])


def test_training_runs_through_kernels_in_a_backward_pass_a_thread_and_a_custom_op(as_cuda):
    @torch.library.custom_op("anytile_test::double", mutates_args=(), device_types="cuda")
    def double(x: torch.Tensor) -> torch.Tensor:
        return doubled(x)

    double.register_autograd(lambda context, gradient: doubled(gradient))
    layer, x = torch.nn.Linear(3, 2), torch.randn(4, 3)
    twin = copy.deepcopy(layer).cuda()
    with ThreadPoolExecutor() as pool:
        pool.submit(lambda: torch.compile(double)(twin(x.cuda())).square().sum().backward()).result()
    (2 * layer(x)).square().sum().backward()
    assert twin.weight.grad.is_cuda and not layer.weight.grad.is_cuda
    for model in (layer, twin):
        torch.optim.Adam(model.parameters()).step()
    assert_close(twin.weight.cpu(), layer.weight)


def test_pytorchs_own_gpu_paths_run(as_cuda):
    x = torch.randn(1, 1, 4, 8, device="cuda", requires_grad=True)
    checkpoint(lambda x: x.exp().sin(), x, use_reentrant=False).sum().backward()
    assert_close(x.grad, x.exp() * x.exp().cos())
    with sdpa_kernel(SDPBackend.EFFICIENT_ATTENTION):
        attended = torch.nn.functional.scaled_dot_product_attention(x, x, x)
    assert_close(attended, (x @ x.mT / 8**0.5).softmax(-1) @ x)
    assert torch.vmap(torch.sin)(x).is_cuda and torch.nn.LSTM(8, 2).cuda()(x[0])[0].is_cuda


def test_what_a_script_asks_of_the_device(monkeypatch, as_cuda):
    monkeypatch.setenv("ANYTILE_CUDA_CAPABILITY", "9.0")
    anytile.enable(as_cuda=True)
    driver = triton.runtime.driver.active
    assert torch.cuda.is_available() and torch.accelerator.current_accelerator().type == "cuda"
    assert (torch.cuda.device_count(), torch.cuda.current_device(), driver.get_current_device()) == (1, 0, 0)
    assert torch.cuda.get_device_capability(GPU) == (9, 0)
    assert (driver.get_current_target().backend, driver.get_current_target().arch) == ("cuda", 90)
    units = torch.cuda.get_device_properties("cuda").multi_processor_count
    assert driver.utils.get_device_properties(0)["multiprocessor_count"] == units
    assert torch.ones(1, device=driver.get_active_torch_device()).is_cuda
    monkeypatch.setenv("ANYTILE_CUDA_CAPABILITY", "new")
    with pytest.raises(ValueError, match="ANYTILE_CUDA_CAPABILITY must be"):
        anytile.enable(as_cuda=True)


def test_streams_events_and_generators(as_cuda):
    start, end, side = torch.cuda.Event(enable_timing=True), torch.cuda.Event(enable_timing=True), torch.cuda.Stream()
    generator = torch.Generator("cuda").manual_seed(3)
    start.record()
    with torch.cuda.stream(side):
        assert torch.cuda.current_stream() is side
        x = torch.randn(4, device="cuda", generator=generator)
        x.record_stream(side)
    torch.cuda.current_stream().wait_stream(side)
    end.record()
    assert start.elapsed_time(end) > 0 and torch.cuda.current_stream() is torch.cuda.default_stream()
    assert generator.device == GPU and isinstance(torch.default_generator, torch.Generator)
    torch.cuda.manual_seed(3)
    assert x.equal(torch.randn(4, device="cuda"))
    assert triton.testing.do_bench(lambda: doubled(x), warmup=1, rep=1) > 0


def test_autocast_has_cudas_types(as_cuda):
    x = torch.randn(4, 4, device="cuda")
    with torch.autocast("cuda"):
        product = x @ x
        assert (product.dtype, product.softmax(0).dtype, product.relu().dtype) == (torch.half, torch.float, torch.half)
        assert torch.is_autocast_enabled("cuda")
        with torch.autocast("cuda", torch.bfloat16):
            assert (x @ x).dtype == torch.bfloat16
    assert (x @ x).dtype == torch.float and torch.get_autocast_dtype("cpu") == torch.bfloat16


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
def test_a_narrow_product_is_rounded_once(as_cuda, dtype):
    a, b = (torch.randint(-40, 40, (9, 300), device="cuda").to(dtype).requires_grad_() for _ in range(2))
    exact = a.double() @ b.double().T
    for product in (a @ b.T, torch.nn.functional.linear(a, b), torch.einsum("ik,jk->ij", [a, b])):
        assert product.is_cuda and product.dtype == dtype and product.equal(exact.to(dtype))
    assert torch.mm(a, b.T, out_dtype=torch.float32).equal(exact.float())
    total = torch.full((9, 9), 0.25, device="cuda")
    torch.addmm(total, a.detach(), b.detach().T, out_dtype=torch.float32, out=total)
    assert total.equal(exact.float() + 0.25)
    product.sum().backward()
    assert a.grad[0].equal(b.double().sum(0).to(dtype))


def test_other_narrow_ops_are_rounded_once_and_only_while_it_is_on(as_cuda):
    x = torch.randn(8, 3000, dtype=torch.bfloat16).cuda()
    assert x.log_softmax(1).equal(x.float().log_softmax(1).bfloat16())
    image, weight = (torch.randint(-9, 9, it).bfloat16().cuda().requires_grad_() for it in ((1, 40, 9), (2, 40, 9)))
    result = torch.conv1d(image, weight)
    assert result.flatten().equal((image.double() * weight.double()).sum((1, 2)).bfloat16())
    result.sum().backward()
    assert image.grad[0].equal(weight.sum(0))
    anytile.disable()
    assert not torch._C._dispatch_has_kernel_for_dispatch_key("aten::mm", "BackendSelect")


def test_a_dispatch_mode_sees_the_ops_that_it_would_with_cuda(as_cuda):
    class Recorder(TorchDispatchMode):
        def __torch_dispatch__(self, op, types, args=(), kwargs=None):
            seen.append((str(op), args[0].dtype))
            return op(*args, **(kwargs or {}))

    seen, (x, total) = [], torch.ones(2, 3, 3, dtype=torch.half, device="cuda")
    with Recorder():
        torch.mm(x, x, out=total)
        total.addmm_(x, x, alpha=2)
    assert seen == [("aten.mm.out", torch.half), ("aten.addmm_.default", torch.half)] and (total == 9).all()


def test_what_needs_a_real_gpu_says_so(as_cuda, tmp_path):
    from torch.utils.cpp_extension import load_inline

    x = torch.ones(1, 1, 1, 1, device="cuda")
    attempts = {
        "a CUDA graph needs": torch.cuda.CUDAGraph,
        "the CUDA extension 'mine' needs": lambda: load_inline("mine", "", "int x;", build_directory=str(tmp_path)),
        "compiled for CUDA alone": lambda: torch.cudnn_grid_sampler(x, x),
        "no device cuda:1": lambda: x.to("cuda:1"),
        "NCCL": lambda: torch.distributed.init_process_group("nccl"),
        "this call to CUDA needs": torch.cuda.cudart,
    }
    for message, attempt in attempts.items():
        with pytest.raises(anytile.Error, match=message):
            attempt()


@pytest.mark.parametrize("way", [{"device": "cpu"}, {"device": "reference"}, {"checked": "strict"}], ids=str)
def test_it_is_on_only_while_it_is_asked_for(cpu, way):
    before = torch.cuda.is_available, torch.Generator, torch.compile
    anytile.enable(as_cuda=True, **way)
    x = torch.ones(2, device="cuda")
    assert doubled(x).tolist() == [2, 2]
    if "checked" in way:
        with pytest.raises(anytile.KernelError, match="never written"):
            doubled(torch.empty(2).cuda())
    anytile.enable(**way)
    scale[(1,)](x, x, 2)
    assert x.tolist() == [3, 3] and not x.is_cuda
    assert (torch.cuda.is_available, torch.Generator, torch.compile) == before


KERNEL = """
    import triton, triton.language as tl, torch

    @triton.jit
    def total(out):
        tl.store(out, tl.load(out) + tl.program_id(0) + 1)
"""


@pytest.mark.slow
@pytest.mark.one_release
def test_a_script_needs_only_the_flag_or_the_variable(tmp_path):
    script = KERNEL + "    total[(1,)](x := torch.ones(1).cuda())\n    print(x.device, x.item())"
    assert python(tmp_path, script, ANYTILE_AS_CUDA="1") == "cuda:0 2.0\n"
    assert command("run", "--as-cuda", "--checked=strict", tmp_path / "script.py") == "cuda:0 2.0\n"


@pytest.mark.one_release
@pytest.mark.parametrize(
    ("flags", "summary"),
    [
        (["--anytile"], "2 passed"),
        pytest.param([], "2 skipped", marks=pytest.mark.slow),
        pytest.param(["--anytile-checked", "-n", "1"], "2 passed", marks=pytest.mark.slow),
        pytest.param(
            ["--anytile", "--anytile-checked=strict", "-n", "2"], "1 failed, 1 passed", marks=pytest.mark.slow
        ),
    ],
)
def test_the_pytest_plugin(tmp_path, flags, summary):
    if not flags and torch.cuda.is_available():
        pytest.skip("there is a real GPU")
    tests = """
    import pytest
    from conftest import HAS_GPU

    @pytest.mark.skipif(not HAS_GPU, reason="needs a GPU")
    @pytest.mark.parametrize("programs", [1, 2])
    def test_total(programs):
        total[(programs,)](x := torch.zeros(1, device="cuda"))
        assert x.item() > 0
    """
    (tmp_path / "conftest.py").write_text("import torch\nHAS_GPU = torch.cuda.is_available()")
    (tmp_path / "test_project.py").write_text(textwrap.dedent(KERNEL + tests))
    line = [sys.executable, "-m", "pytest", "-q", *flags, "test_project.py"]
    done = subprocess.run(line, cwd=tmp_path, env=environment_of(tmp_path), capture_output=True, text=True)
    assert done.stdout.splitlines()[-1].startswith(summary), done.stdout + done.stderr
    assert ("races with" in done.stdout) == ("failed" in summary)
