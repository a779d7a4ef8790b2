"""The hooks that compile and launch for NVIDIA's and AMD's GPUs. Each takes what it replaces as `stock`."""

import contextlib
import functools
from collections.abc import Callable
from typing import Any

import triton

from anytile import _native, arrays
from anytile.cuda import dispatch, hopper
from anytile.cuda import stock as cuda
from anytile.cuda.options import Options, with_ours
from anytile.cuda.variants import Plan

Stock = Callable[..., Any]


def lift_dot_minimum(stock: Stock, backend: Any, options: Any) -> Any:
    return {**stock(backend, options), "min_dot_size": lambda lhs, rhs: (1, 1, 1)}


def parse_options(policy: str | None, stock: Stock, backend: Any, given: dict[str, Any]) -> Any:
    return with_ours(stock(backend, given), given, policy)


def add_stages(stock: Stock, backend: Any, stages: dict[str, Any], options: Any, *rest: Any) -> None:
    is_variant = bool(options.anytile_settings)
    if is_variant and cuda.settings_of(options).is_native:
        stages.update(hopper.stages_of(options))
        if users_hook := triton.knobs.runtime.add_stages_inspection_hook:
            users_hook(backend, stages, options, *rest, hopper.CAPABILITY)
        return
    stock(backend, stages, options, *rest)
    if "ttir" not in stages:
        return
    is_overridden = getattr(options, "ir_override", None) or triton.knobs.compilation.override
    needs_plan = not is_variant and (options.anytile_native or not is_overridden)
    if is_variant:
        stages.update({name: cuda.reporting_failure(stage) for name, stage in stages.items()})
    to_ttir = stages["ttir"]

    def first_stage(module: Any, metadata: dict[str, Any]) -> Any:
        text = str(module)
        if needs_plan and (plan := Plan.of(text, options)):
            metadata["anytile_launch"] = plan.to_json()
            metadata["anytile_multiplies"] = plan.survey["has_dot"]
        return to_ttir(cuda.rewritten(module, text, options, metadata), metadata)

    stages["ttir"] = first_stage
    cuda.mend_ptx(stages, is_changed=False)


def make_launcher(stock: Stock, source: Any, metadata: Any) -> Any:
    return dispatch.launcher_for(source, metadata, stock(source, metadata))


class _Signature(dict[str, Any]):
    """Carries a launch's arguments to the compilation that it causes."""

    arguments: list[Any]


def _compile(source: Any, target: Any = None, options: Any = None, **rest: Any) -> Any:
    arguments = getattr(source.signature, "arguments", None)
    if arguments is None:
        return triton.compile(source, target=target, options=options, **rest)
    source.signature = dict(source.signature)
    return dispatch.compile_variant(source, target, options, arguments)


def pack_args(stock: Stock, function: Any, backend: Any, kwargs: Any, bound: Any, *rest: Any) -> Any:
    options, signature, *others = stock(function, backend, kwargs, bound, *rest)
    if isinstance(options, Options) and not function.is_gluon():
        signature, function.compile = _Signature(signature), _compile
        signature.arguments = list(bound.values())
    return options, signature, *others


class Run(_native.Run):
    """Stands for `JITFunction.run`. It takes NumPy's values, and returns the variant that has run."""

    variant = dispatch.Variant

    def __init__(self, stock: Stock, on_gpu: bool) -> None:
        self.stock, self._on_gpu = stock, on_gpu

    def __get__(self, function: Any, owner: Any = None) -> Stock:
        return self if function is None else functools.partial(self, function)

    def has_numpy(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> bool:
        return arrays.has_numpy((args[1:], kwargs))

    def stage(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        function, given = args[0], (args[1:], kwargs)
        staged = arrays.on_gpu(given) if self._on_gpu else contextlib.nullcontext(arrays.on_host(given))
        with staged as (args, kwargs):
            return self(function, *args, **kwargs)
