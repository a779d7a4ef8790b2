"""Divides the tests between `make test` and `make test-rest`. Plain `pytest` runs them all. See docs/testing.md."""

import collections
import os
import time
import zlib

import pytest

COSTLY_DEVICES = ("cubin", "cuda", "xe", "linalg")
"""Each of these ways runs another compiler, and takes several times as long as the CPU or the interpreter."""
ONE_IN_COSTLY, ONE_IN_SECOND_TRITON = 3, 5
START = time.monotonic()


def pytest_addoption(parser):
    group = parser.getgroup("anytile")
    group.addoption("--part", choices=("quick", "rest"), help="run what `make test` runs, or all the others")
    group.addoption("--second-triton", action="store_true", help="run only what may depend on Triton's release")
    group.addoption("--time-limit", type=float, metavar="SECONDS", help="skip each test that would start later")
    group.addoption("--rotate", metavar="WORD", help="start at a test that this word picks, and go round")


def pytest_configure(config):
    # Stock Triton's keys leave out a kernel's file, so a shared cache would give code that names another checkout.
    os.environ.setdefault("TRITON_CACHE_DIR", str(config.rootpath / "build" / "test-cache"))


def _hash(text):
    return zlib.crc32(text.encode())


def _way_of(item):
    parameters = item.callspec.params if hasattr(item, "callspec") else {}
    return next(
        (parameters[name] for name in ("mem", "host", "exact", "reference", "xe", "opencl") if name in parameters), ""
    )


def _is_costly(item):
    is_costly_way = _way_of(item).startswith(COSTLY_DEVICES)
    return is_costly_way or "gpu" in item.fixturenames or bool(item.get_closest_marker("costly"))


def _depends_on_release(item):
    """Triton's part is its front end and its NVIDIA back end, which the other ways would only run again."""
    if item.get_closest_marker("releases"):
        return True
    return not item.get_closest_marker("one_release") and not _way_of(item).startswith(
        ("reference", "xe", "opencl", "linalg")
    )


def _share(cases, one_in):
    """One in so many of a function's cases, the same in every run. Each set of parameters gets another way."""
    by_way = collections.defaultdict(list)
    for case in cases:
        by_way[_way_of(case)].append(case)
    chosen = []
    for way_number, same_way in enumerate(by_way.values()):
        for number, case in enumerate(same_way):
            drift = number // one_in  # Without it, a parameter with `one_in` values would always have the same one.
            if (_hash(case.originalname) + way_number + number + drift) % one_in == 0:
                chosen.append(case)
    return chosen


def _quick_cases(cases, is_second_triton):
    """Those that `make test` runs, of one function's cases."""
    cases = [case for case in cases if not case.get_closest_marker("slow")]
    if is_second_triton and not any(case.get_closest_marker("releases") for case in cases):
        return _share(cases, ONE_IN_SECOND_TRITON)
    cheap = [case for case in cases if not _is_costly(case)]
    costly = [case for case in cases if _is_costly(case)]
    return cheap + _share(costly, ONE_IN_COSTLY) or cases[:1]


@pytest.hookimpl(tryfirst=True)  # Before `-k`, which must not move a test to the other part.
def pytest_collection_modifyitems(config, items):
    part, is_second_triton = config.getoption("part"), config.getoption("second_triton")
    kept = [item for item in items if not is_second_triton or _depends_on_release(item)]
    if part:
        by_function = collections.defaultdict(list)
        for item in kept:
            by_function[item.path, item.originalname].append(item)
        quick = {case for cases in by_function.values() for case in _quick_cases(cases, is_second_triton)}
        kept = [item for item in kept if (item in quick) == (part == "quick")]
    if kept and (word := config.getoption("rotate")):
        first = _hash(word) % len(kept)
        kept = kept[first:] + kept[:first]
    config.hook.pytest_deselected(items=list(set(items) - set(kept)))
    items[:] = kept


def pytest_runtest_setup(item):
    limit = item.config.getoption("time_limit")
    if limit is not None and time.monotonic() - START > limit:
        pytest.skip("past the time limit")
