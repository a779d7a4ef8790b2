"""Every place where anytile attaches to Triton. Each hook takes what it replaces as its first argument, `stock`."""

import ast
import contextlib
import copy
import functools
import inspect
from collections.abc import Callable
from typing import Any

import triton
from triton import _utils
from triton._C.libtriton import ir
from triton.backends import Backend, backends
from triton.compiler import compiler
from triton.compiler.code_generator import CodeGenerator
from triton.compiler.errors import CompilationError
from triton.language import core, standard
from triton.language.semantic import TritonSemantic
from triton.runtime.cache import FileCacheManager
from triton.runtime.jit import JITFunction

from anytile import arrays, cache, versions
from anytile.cpu.compiler import CpuBackend
from anytile.cpu.driver import CpuDriver
from anytile.cuda import dispatch
from anytile.cuda import stock as cuda
from anytile.frontend import blocks, inductor, ordering, slicing
from anytile.frontend.slicing import unwrap
from anytile.settings import build_key

has_gpu = cuda.has_gpu
Stock = Callable[..., Any]

# Shapes


def _is_positive(stock: Stock, extent: int) -> bool:
    if extent <= 0:
        raise ValueError(f"a tile's extents must be positive, not {extent}")
    return True


def _arange(stock: Stock, semantic: Any, start: Any, end: Any, **options: Any) -> Any:
    if not isinstance(start, int) or not isinstance(end, int) or options.get("ret_ty") is not None:
        return stock(semantic, start, end, **options)
    if not -(2**31) <= start < end < 2**31:
        raise ValueError(f"arange needs a start below its end, both in int32, not {start} and {end}")
    lanes = core.block_type(core.int32, [end - start])
    if start < 0:
        return semantic.add(_arange(stock, semantic, 0, end - start), semantic.to_tensor(start), False)
    return core.tensor(semantic.builder.create_make_range(lanes.to_ir(semantic.builder), start, end), lanes)


def _verify_module(stock: Stock, module: Any) -> Any:
    """Our importer checks what Triton's verifier would refuse. Gluon, whose IR has a target, gets no odd shapes."""
    text = str(module)
    return ("ttg.target" not in text and cuda.needs_legalizing(text)) or stock(module)


def _make_descriptor(
    stock: Stock, semantic: Any, base: Any, shape: Any, strides: Any, block_shape: Any, *rest: Any
) -> Any:
    """Lifts the rule that a row has 16 bytes, which only the hardware's own descriptors need."""
    block = slicing.as_list(block_shape)
    if block[-1] * base.dtype.element_ty.primitive_bitwidth >= cuda.LEAST_DESCRIPTOR_BITS:
        return stock(semantic, base, shape, strides, block_shape, *rest)
    wide = stock(semantic, base, shape, strides, [*block[:-1], 16], *rest)
    handle = semantic.builder.create_make_tensor_descriptor(
        base.handle,
        [extent.handle for extent in wide.shape],
        [stride.handle for stride in wide.strides],
        block,
        wide.dtype.is_int_signed(),
        semantic._str_to_padding_option(rest[0] if rest else "zero"),
    )
    return core.tensor_descriptor(handle, list(wide.shape), list(wide.strides), core.block_type(wide.dtype, block))


# Slices


def _get_item(stock: Stock, tile: Any, key: Any, _semantic: Any = None) -> Any:
    if slicing.only_adds_axes(key):
        return stock(tile, key, _semantic=_semantic)
    return slicing.get_item(_semantic, tile, key)


def _store_subscript(stock: Stock, generator: Any, node: ast.Subscript, value: Any) -> Any:
    """`x[key] = value` is `x = set_item(x, key, value)`, and `x` may be a subscript itself."""
    tile = generator.visit(node.value)
    if not isinstance(tile, core.tensor):
        return stock(generator, node, value)
    target: Any = copy.copy(node.value)
    if not isinstance(target, ast.Name | ast.Subscript):
        raise TypeError("only a tile that has a name can be assigned to")
    target.ctx = ast.Store()
    return generator.assignTarget(
        target, slicing.set_item(generator.semantic, tile, generator.visit(node.slice), value)
    )


def _assign(stock: Stock, generator: Any, node: Any) -> Any:
    """Keeps a constant as it is until the type of the slice is known: Triton would round it to f32."""
    target = node.targets[0] if isinstance(node, ast.Assign) else None
    if not isinstance(target, ast.Subscript):
        return stock(generator, node)
    return generator.assignTarget(target, generator.visit(node.value))


@core.builtin
def _cat(input: Any, other: Any, can_reorder: Any = False, dim: Any = 0, _semantic: Any = None) -> Any:
    shape = slicing.shape_of(input)
    suits_stock = len(shape) == 1 and shape == slicing.shape_of(other) and ordering.is_power_of_two(shape[0])
    if unwrap(can_reorder) and suits_stock:
        return core.cat(input, other, can_reorder, _semantic=_semantic)
    return slicing.concatenate(_semantic, input, other, dim)


def _call(stock: Stock, generator: Any, function: Any, args: Any, kwargs: Any, *rest: Any, **more: Any) -> Any:
    """Replaces the library functions that count on powers of two. A GPU keeps them where they work."""
    if function not in (standard.sort_impl, standard.flip, standard.bitonic_merge):
        return stock(generator, function, args, kwargs, *rest, **more)
    given = inspect.signature(function.fn).bind(*args, **kwargs).arguments
    tile, dim = given["x"], unwrap(given.get("dim"))
    sizes = [*slicing.shape_of(tile), unwrap(given.get("k")) or 1]
    is_flip = function is standard.flip
    has_stock_axis = dim is not None if is_flip else dim in (None, len(tile.shape) - 1)
    on_gpu = generator.builder.options.backend_name != "cpu"
    if all(map(ordering.is_power_of_two, sizes)) and has_stock_axis and (on_gpu or function is standard.bitonic_merge):
        return stock(generator, function, args, kwargs, *rest, **more)
    return (ordering.flip if is_flip else ordering.sort)(generator.semantic, **given)


# Block pointers


def _call_builtin(stock: Stock, generator: Any, node: Any, function: Any, args: Any, kwargs: Any) -> Any:
    """Replacing a builtin where it is called works under whichever name it was imported, and whenever."""
    replacements = [(core.cat, _cat), (core.make_block_ptr, blocks.make), (core.advance, blocks.advance)]
    if isinstance(args[0] if args else kwargs.get("pointer"), blocks.BlockPointer):
        replacements += [(core.load, blocks.load), (core.store, blocks.store)]
    return stock(generator, node, next((new for old, new in replacements if old is function), function), args, kwargs)


def _apply_operator(stock: Stock, generator: Any, node: Any, operator: Any, lhs: Any, rhs: Any) -> Any:
    name = versions.method_of(operator)
    if name == "__add__" and isinstance(rhs, blocks.BlockPointer):
        lhs, rhs = rhs, lhs
    if not isinstance(lhs, blocks.BlockPointer):
        return stock(generator, node, operator, lhs, rhs)
    if name not in ("__add__", "__sub__"):
        raise TypeError("a block pointer can only be advanced, with +, - or tl.advance")
    return getattr(lhs, name)(rhs, _semantic=generator.semantic)


def _check_carried(stock: Stock, generator: Any, name: str, inside: Any, before: Any) -> None:
    stock(generator, name, inside, before)
    if isinstance(before, blocks.BlockPointer) and before.type != inside.type:
        raise TypeError(f"the block pointer {name} changes its type or its block's shape in this loop")


# Errors


def _visit_function(stock: Stock, generator: Any, node: Any) -> Any:
    """Triton's errors count lines from the start of the kernel, and name no file."""
    try:
        return stock(generator, node)
    except CompilationError as error:
        if hasattr(error.node, "lineno") and not hasattr(error, "location"):
            error.location = f"{generator.file_name}:{generator.begin_line + error.node.lineno}:{error.node.col_offset}"
            error.message = f"{error.location}: error: {error.message}"
        raise


# Compiling and launching


def _lift_dot_minimum(stock: Stock, backend: Any, options: Any) -> Any:
    return {**stock(backend, options), "min_dot_size": lambda lhs, rhs: (1, 1, 1)}


def _parse_options(policy: str | None, stock: Stock, backend: Any, given: dict[str, Any]) -> Any:
    ours = {name: value for name in cuda.Options.__annotations__ if (value := given.get(name)) is not None}
    fields: dict[str, Any] = {"anytile_policy": policy, **vars(stock(backend, given)), **ours}
    return cuda.Options(**fields)


def _add_stages(stock: Stock, backend: Any, stages: dict[str, Any], options: Any, *rest: Any) -> None:
    stock(backend, stages, options, *rest)
    if first := stages.get("ttir"):
        stages["ttir"] = lambda module, metadata: first(cuda.rewritten(module, options, metadata), metadata)
        cuda.mend_ptx(stages, is_changed=False)


class _Signature(dict[str, Any]):
    """Carries a launch's arguments to the compilation that it causes."""

    arguments: list[Any]


def _compile(source: Any, target: Any = None, options: Any = None, **rest: Any) -> Any:
    arguments = getattr(source.signature, "arguments", None)
    if arguments is None:
        return triton.compile(source, target=target, options=options, **rest)
    source.signature = dict(source.signature)
    return dispatch.compile_variant(source, target, options, arguments)


def _pack_args(stock: Stock, function: Any, backend: Any, kwargs: Any, bound: Any, *rest: Any) -> Any:
    options, signature, *others = stock(function, backend, kwargs, bound, *rest)
    if isinstance(options, cuda.Options) and not function.is_gluon():
        signature, function.compile = _Signature(signature), _compile
        signature.arguments = list(bound.values())
    return options, signature, *others


def _disk_key(suffix: str, stock: Stock, source: Any, *rest: Any, **options: Any) -> str:
    """Triton's key leaves out the kernel's file, which errors and reports name."""
    code = getattr(getattr(getattr(source, "fn", None), "fn", None), "__code__", None)
    return f"{stock(source, *rest, **options)}-{build_key()}{suffix}-{code and code.co_filename}"


def _run(stock: Stock, on_gpu: bool) -> Stock:
    def run(function: Any, *args: Any, **kwargs: Any) -> Any:
        """NumPy's values are looked for only once Triton has refused an argument, so other launches pay nothing."""
        if not (function.pre_run_hooks and arrays.has_numpy((args, kwargs))):
            try:
                kernel = stock(function, *args, **kwargs)
                return kernel.dispatcher.last if type(kernel) is dispatch.Variant and not kwargs["warmup"] else kernel
            except TypeError:
                if not arrays.has_numpy((args, kwargs)):
                    raise
        staged = arrays.on_gpu((args, kwargs)) if on_gpu else contextlib.nullcontext(arrays.on_host((args, kwargs)))
        with staged as (args, kwargs):
            return run(function, *args, **kwargs)

    return run


def install(undo: contextlib.ExitStack, device: str, policy: str | None, checked: bool) -> None:
    """Attaches every hook, and leaves on `undo` what takes them off."""

    def replace(owner: Any, name: str, replacement: Callable[..., Any]) -> None:
        functools.update_wrapper(replacement, getattr(owner, name))
        undo.callback(setattr, owner, name, inspect.getattr_static(owner, name))
        setattr(owner, name, replacement)

    def attach(owner: Any, name: str, hook: Callable[..., Any], *settings: Any) -> None:
        bound = functools.partial(hook, *settings, getattr(owner, name))
        replace(owner, name, lambda *args, **kwargs: bound(*args, **kwargs))

    attach(_utils, "is_power_of_two", _is_positive)
    attach(TritonSemantic, "arange", _arange)
    attach(TritonSemantic, "make_tensor_descriptor", _make_descriptor)
    attach(ir.OpState, "verify", lambda stock, op: True)
    attach(ir.module, "verify", _verify_module)

    attach(core.tensor, "__getitem__", _get_item)
    attach(CodeGenerator, "visit_Subscript_Store", _store_subscript)
    attach(CodeGenerator, "visit_Assign", _assign)
    attach(CodeGenerator, "call_JitFunction", _call)

    attach(CodeGenerator, "call_Function", _call_builtin)
    if not hasattr(triton.language, "advance"):
        undo.callback(delattr, triton.language, "advance")
        triton.language.advance = core.advance
    attach(CodeGenerator, "_apply_binary_method", _apply_operator)
    attach(CodeGenerator, "_verify_loop_carried_variable", _check_carried)
    attach(CodeGenerator, "visit_FunctionDef", _visit_function)

    for name, hook in (
        ("__init__", cache.init),
        ("put", cache.put),
        ("put_group", cache.put_group),
        ("get_group", cache.get_group),
    ):
        attach(FileCacheManager, name, hook)
    inductor.when_imported(
        undo, "torch._inductor.async_compile", lambda it: attach(it.AsyncCompile, "triton", inductor.compile_here)
    )
    inductor.when_imported(
        undo,
        "torch._inductor.codegen.wrapper",
        lambda it: attach(it, "user_defined_triton_kernel_transitive_closure_source_code", inductor.copy_source),
    )

    suffix = f"-anytile-{policy}-{checked}"
    undo.callback(setattr, CpuBackend, "checked", None)
    CpuBackend.checked = checked
    attach(backends["nvidia"].compiler, "get_codegen_implementation", _lift_dot_minimum)
    attach(backends["nvidia"].compiler, "parse_options", _parse_options, policy)
    attach(backends["nvidia"].compiler, "add_stages", _add_stages)
    attach(compiler, "get_cache_key", _disk_key, suffix)
    attach(JITFunction, "_pack_args", _pack_args)
    # These two are on the path of every launch, so they take no more calls than they must.
    jit: Any = inspect.getmodule(JITFunction)
    key, suffixed = jit.compute_cache_key, functools.cache(lambda key: key + suffix)
    replace(jit, "compute_cache_key", lambda keys, specialised, options: suffixed(key(keys, specialised, options)))
    replace(JITFunction, "run", _run(JITFunction.run, device == "cuda"))

    # The entry point registers this too, but only in an installed package.
    backends.setdefault("cpu", Backend(CpuBackend, CpuDriver))
    drivers = triton.runtime.driver
    undo.callback(drivers.set_active, drivers._active)
    drivers.set_active(drivers.default if device == "cuda" else CpuDriver(device, policy))
