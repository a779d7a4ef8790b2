"""`pytest --anytile` runs a GPU project's tests on the CPU."""

from __future__ import annotations

import argparse
import contextlib
import os

import pytest

_SUMMARY = pytest.StashKey[str]()


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("anytile")
    group.addoption("--anytile", action="store_true", help="run on the CPU, which stands in for a CUDA GPU")
    # An optional value would swallow the path that follows it, so each spelling is an option of its own.
    for flag, value, what in (
        ("--anytile-checked", "1", "the same, in checked mode"),
        ("--anytile-checked=strict", "strict", "the same, in strict mode"),
    ):
        group.addoption(flag, dest="anytile_checked", action="store_const", const=value, help=what)


def _start(config: pytest.Config, options: argparse.Namespace) -> None:
    if _SUMMARY in config.stash or not (options.anytile or options.anytile_checked):
        return
    from unittest import mock

    import anytile
    from anytile import cli
    from anytile.settings import choose_checked

    undo = contextlib.ExitStack()
    config.add_cleanup(undo.close)
    undo.enter_context(mock.patch.dict(os.environ))
    try:
        checked = choose_checked(options.anytile_checked)
        anytile.enable(checked=checked, as_cuda=True)
    except (anytile.Error, ValueError) as error:
        raise pytest.UsageError(f"--anytile: {error}") from error
    undo.callback(anytile.disable)
    cli.pass_to_workers(device="cpu", policy=None, checked=checked, as_cuda=True)
    mode = {False: "", True: ", in checked mode", "strict": ", in strict mode"}[checked]
    config.stash[_SUMMARY] = f"anytile: the CPU stands in for a CUDA GPU{mode}"


@pytest.hookimpl(tryfirst=True)
def pytest_load_initial_conftests(early_config: pytest.Config) -> None:
    """A project looks for its device as it is imported, which its `conftest.py` may do."""
    _start(early_config, early_config.known_args_namespace)


@pytest.hookimpl(tryfirst=True)
def pytest_configure(config: pytest.Config) -> None:
    """A worker of xdist may get its options only now."""
    _start(config, config.option)


def pytest_report_header(config: pytest.Config) -> str | None:
    return config.stash.get(_SUMMARY, None)
