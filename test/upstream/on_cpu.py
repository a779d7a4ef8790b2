"""A pytest plugin that runs Triton's own tests on the CPU, and counts the outcomes by reason.

Run as a script, it runs one of Triton's tutorials without its benchmark. See `docs/compatibility.md`.
"""

import collections
import contextlib
import re
import runpy
import sys

import anytile
import pytest
import torch
import triton
import triton.testing

GPU_ONLY = {
    r"Unknown key: '(ttgir|ptx|llir)'": "inspects a GPU's IR or PTX",
    r"type fp8e4b15 not supported": "uses the fp8 format e4b15",
    r"Found no NVIDIA driver": "calls torch.cuda, whatever the device",
}
# Their kernels store past the end of a tensor, which on the CPU would corrupt the heap.
OUT_OF_BOUNDS = ("test_index1d",)


def use_cpu():
    anytile.enable("cpu")
    torch.cuda.synchronize = lambda *_: None
    torch.cuda.device = type("device", (contextlib.nullcontext,), {})


def pytest_configure():
    use_cpu()


@pytest.fixture(autouse=True)
def _bounds(request):
    if is_unsafe := request.node.originalname in OUT_OF_BOUNDS:
        anytile.enable("cpu", checked=True)
    yield
    if is_unsafe:
        anytile.enable("cpu")


def outcome_of(report):
    if report.passed:
        return "passed", ""
    if report.skipped:
        return "excluded", "skips itself: " + re.sub(r"^Skipped(: )?", "", str(report.longrepr[2]))
    errors = "\n".join(line for line in report.longreprtext.splitlines() if line.startswith("E "))
    reason = next((reason for pattern, reason in GPU_ONLY.items() if re.search(pattern, errors)), None)
    return ("excluded", reason) if reason else ("failed", report.nodeid.split("[")[0])


def pytest_terminal_summary(terminalreporter):
    reports = [it for kind in ("passed", "failed", "skipped", "error") for it in terminalreporter.stats.get(kind, [])]
    counts = collections.Counter(map(outcome_of, reports))
    for (outcome, reason), count in sorted(counts.items()):
        terminalreporter.write_line(f"{count:6} {outcome} {reason}")


if __name__ == "__main__":
    use_cpu()
    triton.testing.Mark.run = lambda *args, **options: None
    torch.Tensor.is_cuda = True
    runpy.run_path(sys.argv[1], run_name="__main__")
