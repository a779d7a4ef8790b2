"""Triton's disk cache and its settings."""

import errno
import os
import subprocess
import sys

import anytile
import pytest
import torch
import triton
import triton.language as tl
from anytile import _native, cache
from commands import environment_of


def double(x, n, BLOCK: tl.constexpr):
    at = x + tl.program_id(0) * n + tl.arange(0, BLOCK)
    mask = tl.arange(0, BLOCK) < n
    tl.store(at, tl.load(at, mask) * 2, mask)


def launch(factor=2):
    """As a new process would: only the disk remembers the kernel. It also gets a version for its true length."""
    x = torch.ones(200, 80)
    kernel = triton.jit(double)[(200,)](x, 80, 128)
    assert (x == factor).all()
    return kernel


@pytest.fixture
def folder(cpu, tmp_path, monkeypatch):
    monkeypatch.setenv("TRITON_CACHE_DIR", str(tmp_path / "cache"))
    return tmp_path / "cache"


@pytest.fixture
def compiled(monkeypatch):
    calls, compile_cpu = [], _native.compile_cpu
    monkeypatch.setattr(_native, "compile_cpu", lambda *args: calls.append(args) or compile_cpu(*args))
    return calls


DAMAGE = {
    "emptied": lambda data: b"",
    "halved": lambda data: data[: len(data) // 2],
    "one bit": lambda data: data[:150] + bytes([data[150] ^ 1]) + data[151:],
    "other JSON": lambda data: b'{"child_paths": 3}',
    "deleted": None,
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_a_damaged_file_is_compiled_again(folder, compiled, damage):
    launch()
    files = [path for path in folder.rglob("*") if path.is_file()]
    assert sum(path.suffix == ".o" for path in files) == len(compiled) == 2
    for path in files:
        compiled.clear()
        if DAMAGE[damage]:
            path.write_bytes(DAMAGE[damage](path.read_bytes()))
        else:
            path.unlink()
        launch()
        launch()
        assert len(compiled) == 1, path.name


def test_without_the_hooks_damaged_code_is_refused(folder):
    anytile.disable()
    triton.runtime.driver.set_active(anytile.cpu.driver.CpuDriver())
    try:
        launch()
        (path,) = folder.rglob("double.o")
        path.write_bytes(DAMAGE["one bit"](path.read_bytes()))
        with pytest.raises(anytile.CacheError, match="damaged copy of double"):
            launch()
    finally:
        triton.runtime.driver.set_active(None)


def refuse(monkeypatch, name, code, under):
    stock = getattr(os, name)

    def refusing(path, *args, **options):
        if str(path).startswith(str(under)):
            raise OSError(code, os.strerror(code), path)
        return stock(path, *args, **options)

    monkeypatch.setattr(os, name, refusing)


@pytest.mark.parametrize(("call", "code"), [("replace", errno.ENOSPC), ("mkdir", errno.EROFS)])
def test_a_full_or_read_only_cache_gives_one_warning(folder, monkeypatch, call, code):
    refuse(monkeypatch, call, code, folder)
    with pytest.warns(UserWarning, match=f"cannot be written .{os.strerror(code)}") as warnings:
        launch()
        launch()
    assert len(warnings) == 1


def test_a_read_only_cache_is_still_read(folder, monkeypatch, compiled):
    launch()
    refuse(monkeypatch, "replace", errno.EROFS, folder)
    launch()
    assert len(compiled) == 2


def test_a_file_where_the_cache_should_be(folder):
    folder.write_text("in the way")
    with pytest.warns(UserWarning, match="Not a directory"):
        launch()


def test_with_no_room_anywhere_the_error_says_what_to_set(folder, monkeypatch):
    with monkeypatch.context() as patch, pytest.raises(anytile.CacheError, match="set TRITON_CACHE_DIR"):
        refuse(patch, "replace", errno.ENOSPC, "/")
        launch()
    launch()


def test_only_what_was_sealed_unseals():
    assert cache.unseal(cache.seal(b"")) == b""
    assert cache.unseal(b"") is None


def test_always_compile(folder, monkeypatch, compiled):
    monkeypatch.setenv("TRITON_ALWAYS_COMPILE", "1")
    launch()
    launch()
    assert len(compiled) == 4


def test_store_binary_only(folder, monkeypatch):
    monkeypatch.setenv("TRITON_STORE_BINARY_ONLY", "1")
    assert "ttir" not in launch().asm


def test_a_dump_can_be_edited_and_used_as_an_override(folder, monkeypatch, tmp_path):
    monkeypatch.setenv("TRITON_ALWAYS_COMPILE", "1")
    monkeypatch.setenv("TRITON_KERNEL_DUMP", "1")
    monkeypatch.setenv("TRITON_DUMP_DIR", str(tmp_path / "dump"))
    launch()
    (dump,) = (tmp_path / "dump").rglob("double.ttir")
    dump.write_text(dump.read_text().replace("2.000000e+00", "3.000000e+00"))
    dump.with_suffix(".o").unlink()
    monkeypatch.delenv("TRITON_KERNEL_DUMP")
    monkeypatch.setenv("TRITON_KERNEL_OVERRIDE", "1")
    monkeypatch.setenv("TRITON_OVERRIDE_DIR", str(tmp_path / "dump"))
    launch(factor=3)


def test_do_bench_and_a_tuning_that_is_kept(folder):
    x = torch.zeros(64, 80)
    configs = [triton.Config({"BLOCK": block}) for block in (80, 96)]
    for _ in range(2):
        tuned = triton.autotune(configs, key=["n"], cache_results=True)(triton.jit(double))
        median, low, high = triton.testing.do_bench(lambda it=tuned: it[(64,)](x, 80), 1, 5, quantiles=[0.5, 0.2, 0.8])
        assert 0 < low <= median <= high < 100
    assert not hasattr(tuned, "bench_time")


@pytest.mark.slow
def test_two_torchrun_ranks_share_one_cache(tmp_path):
    (tmp_path / "rank.py").write_text(
        """
import anytile, torch
from examples.kernels import softmax
anytile.enable("cpu")
torch.distributed.init_process_group("gloo")
for width in range(3, 23):
    x, out = torch.randn(4, width), torch.empty(4, width)
    torch.distributed.barrier()
    softmax[(4,)](x, out, width)
    torch.testing.assert_close(out, x.softmax(1))
torch.distributed.destroy_process_group()
"""
    )
    words = [sys.executable, "-m", "torch.distributed.run", "--standalone", "--local-addr=127.0.0.1"]
    environment = environment_of(tmp_path, GLOO_SOCKET_IFNAME="lo")
    done = subprocess.run([*words, "--nproc-per-node=2", tmp_path / "rank.py"], env=environment, capture_output=True)
    assert done.returncode == 0, done.stderr.decode()
    assert len(list((tmp_path / "cache").rglob("softmax.o"))) == 20
