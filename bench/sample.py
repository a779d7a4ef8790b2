"""A pytest plugin that runs a sample of a huge suite: `pytest --anytile -p bench.sample --sample 200`.

It only chooses tests and limits them. The order is that of a hash of each name, and every test function has a turn
before any has its second. Each test runs in a process of its own, and one that passes a limit is counted as skipped.
"""

import collections
import errno
import hashlib
import importlib
import os
import pickle
import re
import resource
import signal
import tempfile
from pathlib import Path
from typing import Any, BinaryIO, Literal, NoReturn

import pytest
from _pytest.runner import runtestprotocol
from triton.runtime.cache import triton_key

_OUT_OF_MEMORY = re.compile(r"MemoryError|can't allocate memory|bad_alloc|Cannot allocate memory")
TOO_LONG, TOO_LARGE = "left out: too long", "left out: too large"


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.addoption("--sample", type=int, default=200, help="how many tests to run")
    parser.addoption("--sample-seed", default="0", help="another seed gives another sample")
    parser.addoption("--sample-seconds", type=int, default=10, help="the CPU time that a test may take")
    parser.addoption("--sample-megabytes", type=int, default=1024, help="the memory that a test may add")


@pytest.hookimpl(tryfirst=True)  # Before `-k`, which then picks from the sample.
def pytest_collection_modifyitems(config: pytest.Config, items: list[pytest.Item]) -> None:
    def digest(name: str) -> bytes:
        return hashlib.sha256(f"{config.option.sample_seed} {name}".encode()).digest()

    turns: collections.Counter[str] = collections.Counter()
    places = {}
    for item in sorted(items, key=lambda item: digest(item.nodeid)):
        function = item.nodeid.partition("[")[0]
        places[item] = turns[function], digest(function)
        turns[function] += 1
    items.sort(key=places.__getitem__)
    config.hook.pytest_deselected(items=items[config.option.sample :])
    del items[config.option.sample :]


def _run_limited(item: pytest.Item, out: BinaryIO) -> NoReturn:
    try:
        option = item.config.option
        data_bytes = int(Path("/proc/self/statm").read_text().split()[5]) * resource.getpagesize()
        resource.setrlimit(resource.RLIMIT_DATA, (data_bytes + (option.sample_megabytes << 20), -1))
        signal.setitimer(signal.ITIMER_PROF, option.sample_seconds)
        reports = runtestprotocol(item, log=False)
        pickle.dump([item.ihook.pytest_report_to_serializable(config=item.config, report=it) for it in reports], out)
        out.flush()
    except MemoryError:  # pytest has had none left for its report.
        os._exit(errno.ENOMEM)
    finally:
        os._exit(0)


def _report(item: pytest.Item, outcome: Literal["skipped", "failed"], reason: str) -> pytest.TestReport:
    described: Any = ("sample", 0, reason) if outcome == "skipped" else reason
    return pytest.TestReport(item.nodeid, item.location, {}, outcome, described, "call")


def _reports_of(item: pytest.Item) -> list[pytest.TestReport]:
    with tempfile.TemporaryFile() as out:
        if not (child := os.fork()):
            _run_limited(item, out)
        status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
        if status == -signal.SIGPROF:
            return [_report(item, "skipped", TOO_LONG)]
        if status == errno.ENOMEM:
            return [_report(item, "skipped", TOO_LARGE)]
        if status or not out.tell():
            return [_report(item, "failed", f"the test's process ended with status {status}")]
        out.seek(0)
        reports = [item.ihook.pytest_report_from_serializable(config=item.config, data=it) for it in pickle.load(out)]
    is_too_large = any(report.failed and _OUT_OF_MEMORY.search(report.longreprtext) for report in reports)
    return [_report(item, "skipped", TOO_LARGE)] if is_too_large else reports


def pytest_collection_finish() -> None:
    """Each of these takes a second, which every test's process would spend again."""
    importlib.import_module("torch._dynamo")
    triton_key()


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_protocol(item: pytest.Item) -> bool:
    item.ihook.pytest_runtest_logstart(nodeid=item.nodeid, location=item.location)
    for report in _reports_of(item):
        item.ihook.pytest_runtest_logreport(report=report)
    item.ihook.pytest_runtest_logfinish(nodeid=item.nodeid, location=item.location)
    return True
