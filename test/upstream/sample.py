"""A pytest plugin that runs a seeded sample of a large suite, with a limit on each test's CPU time.

It changes nothing that a test can see. See `docs/without-a-gpu.md`.
"""

import itertools
import random
import signal

import pytest


def pytest_addoption(parser):
    parser.addoption("--sample", type=int, required=True, help="how many cases to run")
    parser.addoption("--sample-seed", type=int, default=0)
    parser.addoption("--cpu-seconds", type=float, default=20)


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(config, items):
    """Test functions take turns, so that one with thousands of cases does not fill the sample."""
    shuffled = sorted(items, key=lambda item: item.nodeid)
    random.Random(config.getoption("sample_seed")).shuffle(shuffled)
    by_function = {}
    for item in shuffled:
        by_function.setdefault(item.nodeid.partition("[")[0], []).append(item)
    functions = sorted(by_function)
    random.Random(config.getoption("sample_seed")).shuffle(functions)
    turns = [item for turn in itertools.zip_longest(*map(by_function.get, functions)) for item in turn if item]
    chosen = set(turns[: config.getoption("sample")])
    config.hook.pytest_deselected(items=[item for item in items if item not in chosen])
    items[:] = [item for item in items if item in chosen]


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call(item):
    signal.signal(signal.SIGPROF, lambda *_: pytest.fail("over the time limit", pytrace=False))
    signal.setitimer(signal.ITIMER_PROF, item.config.getoption("cpu_seconds"))
    try:
        return (yield)
    finally:
        signal.setitimer(signal.ITIMER_PROF, 0)
