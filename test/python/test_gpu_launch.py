"""The launcher that picks among variants. With no GPU, most of these launch through a stand-in for the driver."""

import gc
import weakref
from concurrent.futures import ThreadPoolExecutor
from threading import Barrier

import anytile
import libcuda
import pytest
import torch
import triton
import triton.language as tl
from anytile.cuda import dispatch, stock
from gpu import assert_same_numbers, settings_of, standing_in, uses_tma
from triton.backends.compiler import GPUTarget
from triton.backends.nvidia.compiler import CUDABackend
from triton.compiler import ASTSource, code_generator
from triton.runtime.errors import PTXASError

from examples.padded import grouped_matmul, padded_softmax

needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs an NVIDIA GPU")
TILE = (64, 64, 32)
on_both_routes = pytest.mark.parametrize("native", [False, True], ids=["triton", "native"])


@pytest.fixture
def gpu(gpu):
    with gpu.active():
        yield gpu


@pytest.fixture
def matmul():
    """One that has no kernels in memory."""
    return triton.jit(grouped_matmul.fn)


@pytest.fixture
def empty_cache(monkeypatch, tmp_path):
    monkeypatch.setenv("TRITON_CACHE_DIR", str(tmp_path))


def problem(gpu, k, m=100):
    a, b, out = (
        gpu.whole_numbers(m, k, dtype=torch.half),
        gpu.whole_numbers(k, 64, dtype=torch.half),
        gpu.floats(m, 64),
    )
    return a, b, out, m, 64, k, k, 1, 64, 1, 64, 1


def check(arguments):
    assert_same_numbers(arguments[2], arguments[0].float() @ arguments[1].float())


def launch_kept(gpu, kernel, k):
    arguments = problem(gpu, k)
    kernel[(2, 1, 1)](*arguments, *TILE)
    check(arguments)
    return kernel.run.last_kernel()


def compile_directly(gpu, matmul, **options):
    """As Inductor does."""
    seen = matmul.warmup(*problem(gpu, 40), *TILE, grid=(2,), anytile_tma=False).src
    return triton.compile(ASTSource(matmul, seen.signature, seen.constants, seen.attrs), options=options)


def test_a_kept_kernel_is_right_for_other_arguments(gpu):
    kernel = grouped_matmul[(2,)](*problem(gpu, 40), *TILE)
    assert uses_tma(kernel)
    assert [uses_tma(launch_kept(gpu, kernel, k)) for k in (40, 56, 33, 36, 40)] == [True, True, False, False, True]


def test_a_kernel_from_triton_compile_gets_variants(gpu, matmul):
    kernel = compile_directly(gpu, matmul)
    assert not uses_tma(kernel)
    assert uses_tma(launch_kept(gpu, kernel, 40))
    assert settings_of(launch_kept(gpu, kernel, 36)).divisors == ((5, 4), (6, 4))
    assert launch_kept(gpu, kernel, 33) is None, "nothing can be assumed, so the kernel itself runs"
    assert kernel.run.global_scratch_size == 0


def test_kernels_outlive_disable(gpu, matmul):
    direct = compile_directly(gpu, matmul)
    warmed = matmul.warmup(*problem(gpu, 40), *TILE, grid=(2,))
    direct._init_handles()
    driver = triton.runtime.driver.active
    anytile.disable()
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(triton.runtime.driver, "_active", driver)
        assert launch_kept(gpu, direct, 40) is None
        assert uses_tma(launch_kept(gpu, warmed, 56))
        with pytest.raises(anytile.Error, match="need a new variant"):
            launch_kept(gpu, warmed, 36)


def test_a_warm_up_with_no_arrays_compiles_what_a_launch_runs(gpu, matmul):
    arguments = problem(gpu, 40)
    warmed = matmul.warmup(torch.half, torch.half, torch.float32, *arguments[3:], *TILE, grid=(2,))
    assert uses_tma(warmed) and warmed.module is None
    assert matmul[(2,)](*arguments, *TILE) is warmed


def test_an_empty_array_gets_no_tensor_map(gpu):
    a, b, out, *rest = problem(gpu, 40)
    kernel = grouped_matmul[(2,)](a, b, out, *rest, *TILE)
    kernel[(0, 1, 1)](a[:0], b, out, *rest, *TILE)
    assert "a pointer is null" in settings_of(kernel.run.last_kernel()).note


def test_a_new_size_runs_no_python_of_ours(gpu, matmul, monkeypatch):
    for k in (40, 36):
        matmul[(2,)](*problem(gpu, k), *TILE)
    for method in ("describe", "load"):
        monkeypatch.delattr(dispatch.Dispatcher, method)
    for m, k in ((70, 24), (90, 56), (5, 20)):
        arguments = problem(gpu, k, m)
        matmul[(triton.cdiv(m, 64),)](*arguments, *TILE)
        check(arguments)


def test_a_cached_kernel_needs_no_front_end(gpu, matmul, monkeypatch):
    grouped_matmul[(2,)](*problem(gpu, 40), *TILE)
    compile_directly(gpu, grouped_matmul)
    monkeypatch.delattr(code_generator, "ast_to_ttir")
    assert uses_tma(matmul[(2,)](*problem(gpu, 40), *TILE))
    assert settings_of(launch_kept(gpu, compile_directly(gpu, matmul), 34)).divisors == ((5, 2), (6, 2))


def test_wrong_arguments_to_a_kept_kernel_are_type_errors(gpu):
    arguments = problem(gpu, 40)
    launch = grouped_matmul[(2,)](*arguments, *TILE)[(2, 1, 1)]
    for wrong in (arguments[:3], ("a", *arguments[1:], *TILE), (*arguments[:5], 0.5, *arguments[6:], *TILE)):
        with pytest.raises(TypeError):
            launch(*wrong)


def test_variants_die_with_their_kernel(gpu, matmul):
    variant = weakref.ref(matmul[(2,)](*problem(gpu, 40), *TILE))
    matmul.device_caches.clear()
    gc.collect()
    assert variant() is None


@triton.jit
def copy_nested(arrays, sizes):
    i, j = tl.arange(0, 4)[:, None], tl.arange(0, 64)[None, :]
    tl.store(arrays[1] + i * 64 + j, tl.load(arrays[0] + i * sizes[1][1] + j))


def test_arguments_may_be_in_tuples(gpu):
    source, out = gpu.whole_numbers(4, 72, dtype=torch.half), gpu.floats(4, 64, dtype=torch.half)
    kernel = copy_nested[(1,)]((source, out), (1, (3, 72)))
    assert_same_numbers(out, source[:, :64])
    assert "compiled for when sizes[1][1] is a multiple of 8" in anytile.explain(kernel).notes


# Threads


@pytest.mark.parametrize(("columns", "route"), [(64, "triton"), (256, "native")])
def test_threads_that_launch_at_different_sizes_each_get_their_own_variant(gpu, matmul, columns, route):
    depths = (40, 36, 56, 33, 24, 20, 72, 35)
    rounds = 200 if gpu.is_gpu else 2
    problems = [problem(gpu, k, 65 + at) for at, k in enumerate(depths)]
    assert anytile.explain(matmul[(1,)](*problem(gpu, 40), 128, columns, 32)).route == route
    start = Barrier(len(depths))

    def work(arguments):
        start.wait()
        return {uses_tma(matmul[(1,)](*arguments, 128, columns, 32)) for _ in range(rounds)}

    with ThreadPoolExecutor(len(depths)) as pool:
        assert list(pool.map(work, problems)) == [{k % 8 == 0} for k in depths]
    for arguments in problems:
        check(arguments)


@on_both_routes
def test_a_tma_kernel_may_be_the_first_cuda_call_of_a_thread(gpu, native):
    grouped_matmul[(2,)](*problem(gpu, 40), *TILE, anytile_native=native)
    arguments = problem(gpu, 56)
    with ThreadPoolExecutor(1) as pool:
        assert uses_tma(pool.submit(grouped_matmul[(2,)], *arguments, *TILE, anytile_native=native).result())
    check(arguments)


@on_both_routes
def test_triton_s_own_launcher_hands_tensor_maps_to_the_cuda_library(tmp_path, native):
    """From a new thread, to a library that stands in for it and prints what it is asked to do."""
    script = f"""
        import threading
        from examples.padded import grouped_matmul

        def launch(m, k):
            arrays = array(0x1000, triton.language.bfloat16), array(0x2000, triton.language.bfloat16)
            out = array(0x3000, triton.language.float32)
            grouped_matmul[(2,)](*arrays, out, m, 64, k, k, 1, 64, 1, 64, 1, 64, 64, 32, anytile_native={native})

        launch(100, 40)
        thread = threading.Thread(target=launch, args=(70, 56))
        thread.start()
        thread.join()
        launch(90, 24)  # Its maps are written over the last ones.
    """
    threads, kind = (128, 9) if native is False else (256, 1)
    assert libcuda.run(tmp_path, script) == [
        f"2 blocks of {threads}: map of type {kind} at 0x1000, 100x40 with pitch 80, box 64x32, swizzle 2; "
        f"map of type {kind} at 0x2000, 40x64 with pitch 128, box 32x64, swizzle 3",
        f"2 blocks of {threads}: map of type {kind} at 0x1000, 70x56 with pitch 112, box 64x32, swizzle 2; "
        f"map of type {kind} at 0x2000, 56x64 with pitch 128, box 32x64, swizzle 3",
        f"2 blocks of {threads}: map of type {kind} at 0x1000, 90x24 with pitch 48, box 64x32, swizzle 2; "
        f"map of type {kind} at 0x2000, 24x64 with pitch 128, box 32x64, swizzle 3",
    ]


def test_on_the_cpu_a_thread_is_told_of_its_own_version(cpu):
    def launch(width):
        x = torch.ones(64, width)
        return padded_softmax[(64,)](x, torch.empty_like(x), width, 256)

    kernel = launch(130)
    before = str(anytile.explain(kernel))
    with ThreadPoolExecutor(1) as pool:
        assert "150" in pool.submit(lambda: str(anytile.explain(launch(150)))).result()
    assert "130" in before
    assert str(anytile.explain(kernel)) == before


# Compiling


@pytest.mark.parametrize("asked,expected", [(None, False), (True, True)])
def test_after_sm_90_tma_must_be_asked_for(reference, matmul, asked, expected):
    with standing_in(GPUTarget("cuda", 120, 32)):
        kernel = matmul.warmup(*problem(reference, 40), *TILE, grid=(2,), anytile_tma=asked)
    assert uses_tma(kernel) == expected


def fail_in_ptxas(monkeypatch, is_affected):
    assemble = CUDABackend.make_cubin

    def make_cubin(backend, ptx, *rest):
        if is_affected(ptx):
            raise PTXASError("out of luck")
        return assemble(backend, ptx, *rest)

    monkeypatch.setattr(CUDABackend, "make_cubin", make_cubin)


def test_a_variant_that_triton_cannot_compile_gives_way(gpu, matmul, monkeypatch, empty_cache):
    fail_in_ptxas(monkeypatch, lambda ptx: "cp.async.bulk.tensor" in ptx)
    arguments = problem(gpu, 40)
    kernel = matmul[(2,)](*arguments, *TILE, anytile_native=False)
    check(arguments)
    assert "with TMA the kernel does not compile (PTXAS error: out of luck)" in anytile.explain(kernel).notes[-1]


def test_if_no_variant_compiles_the_error_is_triton_s_own(gpu, monkeypatch, empty_cache):
    fail_in_ptxas(monkeypatch, lambda ptx: True)
    x = gpu.floats(4, 72, dtype=torch.half)
    with pytest.raises(PTXASError):
        triton.jit(copy_nested.fn)[(1,)]((x, x), (1, (3, 72)))


def test_a_bug_of_ours_does_not_become_a_slower_kernel(gpu, monkeypatch, empty_cache):
    def rewrite(text, name, settings):
        raise KeyError("a bug")

    monkeypatch.setattr(stock, "rewrite", rewrite)
    x = gpu.floats(4, 72, dtype=torch.half)
    with pytest.raises(KeyError, match="a bug"):
        triton.jit(copy_nested.fn)[(1,)]((x, x), (1, (3, 72)))


def test_a_user_s_stages_hook_is_called(gpu, monkeypatch, empty_cache):
    def hook(backend=None, stages=None, *rest):
        if stages:
            to_ptx = stages["ptx"]
            stages["ptx"] = lambda *given: to_ptx(*given) + "// hooked\n"
        return "key", "0"

    monkeypatch.setattr(triton.knobs.runtime, "add_stages_inspection_hook", hook)
    x = gpu.floats(4, 72, dtype=torch.half)
    kernel = triton.jit(copy_nested.fn)[(1,)]((x, x), (1, (3, 72)))
    assert kernel.asm["ptx"].endswith("// hooked\n")
    assert anytile.compile(kernel.asm["source"], "cuda").asm["ptx"].endswith("// hooked\n")
    assert triton.knobs.runtime.add_stages_inspection_hook is hook


def test_the_options_of_newer_releases_are_accepted(gpu):
    source, out = gpu.whole_numbers(4, 72, dtype=torch.half), gpu.floats(4, 64, dtype=torch.half)
    copy_nested[(1,)]((source, out), (1, (3, 72)), sched4reg=False, clc=False, min_shared_mem=0)
    assert_same_numbers(out, source[:, :64])


# With PyTorch's own machinery


@needs_gpu
def test_a_launch_with_descriptors_can_be_captured_in_a_graph(gpu):
    grouped_matmul[(2,)](*problem(gpu, 40), *TILE)
    first, second, graph = problem(gpu, 56), problem(gpu, 24), torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        assert uses_tma(grouped_matmul[(2,)](*first, *TILE))
        assert uses_tma(grouped_matmul[(2,)](*second, *TILE))
    grouped_matmul[(2,)](*problem(gpu, 72), *TILE)
    first[0].neg_()
    graph.replay()
    check(first)
    check(second)


@needs_gpu
def test_a_kernel_is_right_under_torch_compile(gpu):
    def multiply(a, b, out, m, n, k, *strides):
        grouped_matmul[(2,)](a, b, out, m, n, k, *strides, *TILE)

    arguments = problem(gpu, 40)
    torch.compile(multiply, fullgraph=True)(*arguments)
    check(arguments)


@needs_gpu
def test_the_autotuner_searches_anytile_s_choices(gpu):
    tile = {"ROWS": 64, "COLUMNS": 96, "DEPTH": 32}
    choices = [{"anytile_tma": False, "anytile_policy": "pad"}, {"anytile_tma": True, "anytile_policy": "split"}]
    tuned = triton.autotune([triton.Config(tile | choice) for choice in choices], key=[])(grouped_matmul)
    arguments = problem(gpu, 48)
    kernel = tuned[(2,)](*arguments)
    check(arguments)
    best = tuned.best_config.kwargs
    assert (uses_tma(kernel), settings_of(kernel).policy) == (best["anytile_tma"], best["anytile_policy"])
