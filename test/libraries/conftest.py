"""Other people's kernels, on the CPU. The run ends with a count of those that took part in a test that passed."""

import anytile
import pytest
import torch
import triton
from triton.runtime.autotuner import Autotuner

anytile.enable("cpu")  # The packages look for a device while they are imported.


@pytest.fixture(autouse=True)
def launches(monkeypatch, record_property):
    """Each autotuner takes its middle configuration, since there are hundreds."""
    names, tune = set(), Autotuner.run

    def run(tuner, *args, **kwargs):
        tuner.configs = [tuner.configs[len(tuner.configs) // 2]]
        return tune(tuner, *args, **kwargs)

    anytile.enable("cpu")
    monkeypatch.setattr(Autotuner, "run", run)
    monkeypatch.setattr(triton.knobs.runtime, "launch_enter_hook", lambda it: names.add(it.get()["name"]))
    torch.manual_seed(0)
    yield names
    anytile.disable()
    assert names, "no kernel ran"
    record_property("kernels", sorted(names))


def pytest_terminal_summary(terminalreporter):
    stats, kernels = terminalreporter.stats, {}
    passed = {report.nodeid for report in stats.get("passed", [])}
    for report in stats.get("", []):
        if report.nodeid in passed and (names := dict(report.user_properties).get("kernels")):
            kernels.setdefault(report.location[0], set()).update(names)
    for file, names in sorted(kernels.items()):
        terminalreporter.write_line(f"{file}: {len(names)} kernels agree with PyTorch")
