"""Whatever goes wrong around a launch ends in the right result or a clear exception, and the process goes on."""

import os
import signal
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import anytile
import pytest
import torch
import triton
import triton.language as tl
from commands import python


@triton.jit
def add_one(x, n, BLOCK: tl.constexpr):
    at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(x + at, tl.load(x + at, at < n) + 1, at < n)


def still_works():
    x = torch.zeros(1000)
    add_one[(100,)](x, 1000, 10)
    return bool((x == 1).all())


@pytest.mark.parametrize(
    ("arguments", "error", "words"),
    [
        (([1.0, 2.0], 2), TypeError, "list"),
        (("text", 2), Exception, "str"),
        ((torch.zeros(2, device="meta"), 2), TypeError, "a tensor on meta"),
        ((torch.zeros(2, dtype=torch.complex64), 2), Exception, "complex64"),
        ((torch.zeros(2), 2**70), OverflowError, "too large"),
        ((torch.zeros(2), None), Exception, "at < n"),
        ((3.0, 2), Exception, "tl.load"),
    ],
)
def test_a_wrong_argument(cpu, arguments, error, words):
    with pytest.raises(error, match=words):
        add_one[(1,)](*arguments, 10)
    assert still_works()


@pytest.mark.parametrize("grid", [(0,), (5, 0), (2**31 - 1, 2**31 - 1, 0)])
def test_an_empty_grid_does_nothing(host, grid):
    x = torch.zeros(10)
    add_one[grid](x, 10, 10)
    assert not x.any()


@pytest.mark.parametrize(
    ("grid", "error", "words"),
    [
        ((-1,), ValueError, "each axis of a grid"),
        ((2**31,), ValueError, "each axis of a grid"),
        ((2**70,), ValueError, "each axis of a grid"),
        ((2**31 - 1,) * 3, anytile.KernelError, "more than 2.63 programs"),
        ((1.5,), TypeError, "float"),
    ],
)
def test_a_grid_that_cannot_be(cpu, grid, error, words):
    with pytest.raises(error, match=words):
        add_one[grid](torch.zeros(10), 10, 10)
    assert still_works()


def test_a_failed_assert_names_its_element_and_stops_a_huge_grid(host):
    @triton.jit(debug=True)
    def kernel(limit):
        tl.device_assert((tl.program_id(0) < 3) | (tl.arange(0, 4) != limit), "too far")

    with pytest.raises(anytile.KernelError, match=r"too far.*in element \[2\], in program"):
        kernel[(2**31 - 1, 1000)](2)
    assert still_works()


@triton.jit
def wait_for(flag):
    while tl.load(flag, volatile=True) == 0:
        pass


@pytest.fixture
def interruptible():
    """A script's background job starts with Ctrl-C ignored."""
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, before)


@pytest.mark.usefixtures("interruptible")
@pytest.mark.parametrize("device", ["cpu", "reference", "xe"])
@pytest.mark.parametrize(("value", "grid"), [(0, (1,)), (0, (64,)), (1, (2**31 - 1, 2**20))])
def test_ctrl_c_stops_an_endless_loop_or_grid(device, value, grid):
    anytile.enable(device)
    wait_for[(1,)](torch.ones(1))
    threading.Timer(0.1, os.kill, (os.getpid(), signal.SIGINT)).start()
    start = time.monotonic()
    with pytest.raises(KeyboardInterrupt):
        wait_for[grid](torch.full((1,), float(value)))
    assert time.monotonic() - start < 5
    assert still_works()
    anytile.disable()


def test_threads_compile_and_launch_at_once(cpu):
    def work(block):
        x = torch.zeros(5000)
        for _ in range(200):
            add_one[(triton.cdiv(5000, block),)](x, 5000, block)
        return bool((x == 200).all())

    with ThreadPoolExecutor(8) as pool:
        assert all(pool.map(work, [21, 21, 21, 22, 22, 23, 24, 25]))


def test_a_launch_does_not_wait_for_another_thread_s(cpu):
    flag = torch.zeros(10)
    waiting = threading.Thread(target=lambda: wait_for[(8,)](flag))
    waiting.start()
    time.sleep(0.3)
    add_one[(5,)](flag, 10, 2)
    waiting.join(20)
    assert not waiting.is_alive()


@pytest.mark.usefixtures("without_torch")
def test_a_child_forked_while_other_threads_compile_and_launch(tmp_path):
    script = """
        import itertools, os, signal, threading
        import anytile, numpy as np
        from examples.kernels import softmax

        def works(width):
            out = np.zeros((64, width), "f4")
            softmax[(64,)](np.ones((64, width), "f4"), out, width)
            return np.allclose(out, 1 / width)

        anytile.enable("cpu")
        assert works(5)
        done = threading.Event()
        def busy():
            for width in itertools.count(100):
                if done.is_set() or not works(width):
                    return
        thread = threading.Thread(target=busy)
        thread.start()
        for width in range(6, 16):
            if not (child := os.fork()):
                signal.alarm(60)
                os._exit(0 if works(5) and works(width) else 1)
            print(os.waitpid(child, 0)[1])
        done.set()
        thread.join()
    """
    assert python(tmp_path, script).split() == ["0"] * 10
