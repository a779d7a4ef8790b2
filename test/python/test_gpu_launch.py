"""The launcher that picks among variants. These need a GPU."""

import pytest
import torch
import triton
from gpu import assert_same_numbers, settings_of, uses_tma

from examples.padded import grouped_matmul

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs an NVIDIA GPU")


def problem(gpu, k):
    a, b, out = (
        gpu.whole_numbers(100, k, dtype=torch.half),
        gpu.whole_numbers(k, 64, dtype=torch.half),
        gpu.floats(100, 64),
    )
    return a, b, out, 100, 64, k, k, 1, 64, 1, 64, 1


def check(arguments):
    assert_same_numbers(arguments[2], arguments[0].float() @ arguments[1].float())


def test_a_kept_kernel_is_right_for_other_arguments(gpu):
    kernel = grouped_matmul[(2,)](*problem(gpu, 40), 64, 64, 32)
    assert uses_tma(kernel)
    for k in (40, 56, 33, 36, 40):
        arguments = problem(gpu, k)
        kernel[(2, 1, 1)](*arguments, 64, 64, 32)
        check(arguments)


def test_a_launch_with_descriptors_can_be_captured_in_a_graph(gpu):
    grouped_matmul[(2,)](*problem(gpu, 40), 64, 64, 32)
    arguments, graph = problem(gpu, 56), torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        assert uses_tma(grouped_matmul[(2,)](*arguments, 64, 64, 32))
    arguments[0].neg_()
    graph.replay()
    check(arguments)


def test_the_autotuner_searches_anytile_s_choices(gpu):
    tile = {"ROWS": 64, "COLUMNS": 96, "DEPTH": 32}
    choices = [{"anytile_tma": False, "anytile_policy": "pad"}, {"anytile_tma": True, "anytile_policy": "split"}]
    tuned = triton.autotune([triton.Config(tile | choice) for choice in choices], key=[])(grouped_matmul)
    arguments = problem(gpu, 48)
    kernel = tuned[(2,)](*arguments)
    check(arguments)
    best = tuned.best_config.kwargs
    assert (uses_tma(kernel), settings_of(kernel).policy) == (best["anytile_tma"], best["anytile_policy"])
