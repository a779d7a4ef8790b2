"""Each kernel that some ops of `liger-kernel` and `fla-core` launch, with and without anytile, on an NVIDIA GPU.

`python -m bench.libraries`. An op runs once under stock Triton, forward and backward, and each launch is then
replayed on both sides from the same memory. Both take the middle one of an autotuner's configurations.
"""

import importlib
import multiprocessing
import statistics
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from typing import Any
from unittest import mock

import torch
import triton
from triton.runtime.autotuner import Autotuner
from triton.runtime.jit import JITFunction

from bench.gpu import take_side, take_turns
from bench.problems import STOCK, UNEDITED

ROUNDS = 9


def _random(*shape: int) -> Any:
    return torch.randn(shape, device="cuda", dtype=torch.bfloat16).requires_grad_()


def _heads(size: int, count: int) -> list[Any]:
    return [_random(4, 2048, 16, size) for _ in range(count)]


def _decay(*shape: int) -> Any:
    return torch.nn.functional.logsigmoid(_random(4, 2048, *shape).float() + 3)


LIGER = "liger_kernel.transformers.functional:liger_"
OPS: dict[str, Callable[[], list[Any]]] = {
    LIGER + "rms_norm": lambda: [_random(8192, 5120), _random(5120), 1e-6],
    LIGER + "layer_norm": lambda: [_random(8192, 1000), _random(1000), _random(1000), 1e-6],
    LIGER + "swiglu": lambda: [_random(4096, 11008), _random(4096, 11008)],
    LIGER + "geglu": lambda: [_random(4096, 3080), _random(4096, 3080)],
    LIGER + "softmax": lambda: [_random(8192, 1500)],
    LIGER + "cross_entropy": lambda: [_random(2048, 50264), torch.randint(50264, (2048,), device="cuda")],
    LIGER + "rope": lambda: [*(x.transpose(1, 2) for x in _heads(80, 2)), *_random(2, 1, 2048, 80).detach()],
    "fla.ops.attn:parallel_attn": lambda: _heads(80, 3),
    "fla.ops.gla:chunk_gla": lambda: [*_heads(128, 3), _decay(16, 128)],
    "fla.ops.delta_rule:chunk_delta_rule": lambda: [*(x / 12 for x in _heads(80, 3)), _random(4, 2048, 16).sigmoid()],
    "fla.ops.hgrn:chunk_hgrn": lambda: [_random(4, 2048, 1000), _decay(1000)],
}


def _opcodes(ptx: str) -> list[str]:
    """The name of each instruction, without its predicate or its operands."""
    opcodes = []
    for line in ptx.splitlines():
        words = [word for word in line.split() if not word.startswith("@")]
        if words and line[0].isspace() and words[0][0].islower():
            opcodes.append(words[0])
    return opcodes


class Launch:
    """One launch, with a copy of the memory that it started from."""

    def __init__(self, function: Any, args: Any, kwargs: Any) -> None:
        self.function, self.args, self.kwargs = function, args, kwargs
        self.tensors = [value.detach() for value in (*args, *kwargs.values()) if isinstance(value, torch.Tensor)]
        self.memory = [tensor.untyped_storage().clone() for tensor in self.tensors]

    def __call__(self) -> Any:
        return self.function.run(*self.args, **self.kwargs)

    def restore(self, side: str) -> None:
        take_side(side)
        for tensor, memory in zip(self.tensors, self.memory, strict=True):
            tensor.untyped_storage().copy_(memory)

    def check(self) -> bool:
        """Whether anytile changed the code."""
        results, code = [], []
        for side in (STOCK, UNEDITED):
            self.restore(side)
            code.append(_opcodes(self().asm["ptx"]))
            results.append([tensor.double().nan_to_num(0, 0, 0).clamp(-1e9, 1e9) for tensor in self.tensors])
        if not all((x - y).norm() <= 5e-3 * x.norm() for x, y in zip(*results, strict=True)):
            raise ValueError(f"{self.function.__name__} gives other values")
        return code[0] != code[1]

    def time(self, side: str) -> float:
        self.restore(side)
        return float(triton.testing.do_bench(self, warmup=5, rep=20, return_mode="median")) * 1000


def record(op: str) -> list[Launch]:
    module, name = op.split(":")
    launches: dict[Any, Launch] = {}
    take_side(STOCK)
    run, tune = JITFunction.run, Autotuner.run

    def recording(function: Any, *args: Any, **kwargs: Any) -> Any:
        if function not in launches:
            launches[function] = Launch(function, args, kwargs)
        return run(function, *args, **kwargs)

    def choosing(tuner: Any, *args: Any, **kwargs: Any) -> Any:
        tuner.configs = [tuner.configs[len(tuner.configs) // 2]]
        return tune(tuner, *args, **kwargs)

    with mock.patch.object(JITFunction, "run", recording), mock.patch.object(Autotuner, "run", choosing):
        result = getattr(importlib.import_module(module), name)(*OPS[op]())
        out = result[0] if isinstance(result, tuple) else result
        out.backward(torch.randn_like(out))
    return list(launches.values())


def precompile(op: str) -> None:
    for launch in record(op):
        launch.check()


def main() -> None:
    with ProcessPoolExecutor(len(OPS), multiprocessing.get_context("spawn")) as pool:
        compilations = {op: pool.submit(precompile, op) for op in OPS}
    speeds = []
    for op, compilation in compilations.items():
        if compilation.exception():
            continue
        for launch in record(op):
            remark = "changed" if launch.check() else ""
            stock, ours = take_turns((STOCK, UNEDITED), ROUNDS, launch.time).values()
            speeds.append(stock / ours)
            name = f"{op.partition(':')[2]}: {launch.function.__name__}"
            print(f"{name:<75}{stock:>8.1f} us{stock / ours:>7.2f}x  {remark}", flush=True)
    print(f"{len(speeds)} kernels: least {min(speeds):.3f}x, geometric mean {statistics.geometric_mean(speeds):.3f}x")
    if errors := [f"{op}: {error!r}" for op, done in compilations.items() if (error := done.exception())]:
        raise SystemExit("\n".join(errors))


if __name__ == "__main__":
    main()
