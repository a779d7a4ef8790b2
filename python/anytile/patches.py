"""Every place where anytile changes Triton or PyTorch. The replacements are in their topics' modules.

Standing in for a GPU and `TRITON_INTERPRET=1` have lists of their own, in `as_cuda` and `interpreting`.
"""

import threading
from typing import Any

import numpy as np
import triton
from triton import _utils
from triton._C.libtriton import ir
from triton.backends import backends
from triton.compiler import CompiledKernel, code_generator, compiler
from triton.compiler.code_generator import CodeGenerator
from triton.language import core
from triton.language.semantic import TritonSemantic
from triton.runtime import jit
from triton.runtime.autotuner import Autotuner
from triton.runtime.cache import FileCacheManager
from triton.runtime.jit import JITFunction
from triton.tools.tensor_descriptor import TensorDescriptor

from anytile import autotuning, cache, torch_modes, versions
from anytile.checking import empties, hints
from anytile.cpu.compiler import CpuBackend
from anytile.cuda import hooks as cuda_hooks
from anytile.cuda import stock as cuda
from anytile.frontend import (
    assignments,
    branches,
    calls,
    carrying,
    descriptors,
    diagnostics,
    functions,
    inductor,
    jumps,
    lists,
    loops,
    methods,
    operators,
    parsing,
    passing,
    scalars,
    shapes,
    subscripts,
    syntax,
    unrolling,
)
from anytile.patching import Lifetime, Patch, default, hook, value, wrapper
from anytile.settings import STRICT, Checked

# Importing Inductor takes seconds, so that is left to whoever uses it.
_ASYNC_COMPILE = "torch._inductor.async_compile:AsyncCompile"
_GRAPH_HASH = "torch._inductor.codecache:FxGraphHashDetails"
_SELECTOR = "torch._inductor.select_algorithm:AlgorithmSelectorCache"
_STATIC_RESULT = "torch._inductor.runtime.triton_heuristics:StaticTritonCompileResult"
_TORCH_TRITON = "torch.utils._triton"
_TRACER = "torch._higher_order_ops.triton_kernel_wrap:TritonHOPifier"
_TUNER = "torch._inductor.runtime.triton_heuristics:CachingAutotuner"
_INDUCTOR_WRAPPER = "torch._inductor.codegen.wrapper"


def table(driver: Any, device: str, policy: str | None, checked: Checked) -> list[Patch]:
    """The patches, in the order in which they are applied, for what `enable` was asked for."""
    nvidia, amd = backends["nvidia"], backends["amd"]
    is_gpu = device in cuda.BACK_ENDS
    key_suffix = f"-anytile-{policy}-{checked}"
    if claimed := getattr(driver, "claimed", None):  # It stands in for a GPU, and a kernel can ask for which.
        key_suffix += f"-as-sm{claimed.arch}"
    track_empties = [
        Patch(np, name, hook(empties.numpy_empty), "strict mode follows it") for name in ("empty", "empty_like")
    ]
    choose_variant = Patch(driver, "launcher_cls", hook(cuda_hooks.make_launcher), "a launch chooses its variant")
    return [
        # Shapes
        Patch(_utils, "is_power_of_two", hook(shapes.accept_extent), "a tile may have any positive extent"),
        Patch(TritonSemantic, "arange", hook(shapes.arange), "a range may have any length"),
        Patch(TritonSemantic, "make_tensor_descriptor", hook(descriptors.make_descriptor), "any rows, any strides"),
        Patch(TensorDescriptor, "__post_init__", hook(descriptors.check_on_host), "any last stride on the host too"),
        Patch(CodeGenerator, "visit_FunctionDef", hook(descriptors.visit_function), "such a one comes in parts"),
        Patch(ir.OpState, "verify", hook(shapes.accept_op), "Triton's verifier refuses odd shapes"),
        Patch(ir.module, "verify", hook(shapes.verify_module), "our importer verifies a module with odd shapes"),
        Patch(CodeGenerator, "call_JitFunction", hook(calls.call_library), "sort and flip need powers of two"),
        Patch(TritonSemantic, "histogram", hook(shapes.histogram), "it counts integers of any width"),
        # Constants with plain names
        *(
            Patch(TritonSemantic, method, hook(scalars.record, method), "notes a formula for an integer scalar")
            for method in scalars.RECORDED_METHODS
        ),
        Patch(CodeGenerator, "call_JitFunction", hook(passing.call_function), "a known scalar stays known in a call"),
        Patch(CodeGenerator, "visit_FunctionDef", hook(passing.visit_function), "the callee learns its value"),
        Patch(CodeGenerator, "visit_Return", hook(passing.visit_return), "the caller learns a result's"),
        Patch(code_generator, "mangle_fn", hook(passing.name_callee), "a result is filed under the callee's name"),
        # Subscripts and assignments
        Patch(core.tensor, "__getitem__", hook(subscripts.get_item), "reading a part of a tile"),
        Patch(CodeGenerator, "visit_Subscript_Load", hook(subscripts.visit_subscript), "a tuple's run-time index"),
        Patch(CodeGenerator, "visit_Subscript_Store", hook(assignments.store), "assigning to a part of a tile"),
        Patch(CodeGenerator, "visit_Assign", hook(assignments.assign), "Triton would round a constant to f32"),
        Patch(CodeGenerator, "visit_AnnAssign", hook(assignments.assign_annotated), "a subscript may be annotated"),
        Patch(CodeGenerator, "visit_AugAssign", hook(assignments.augment), "an index is evaluated once"),
        Patch(jit.DependenciesFinder, "visit_Assign", hook(assignments.find_in_assignment), "`a = b = 0`"),
        Patch(jit.DependenciesFinder, "visitAssnTarget", hook(assignments.find_in_target), "targets may be nested"),
        Patch(CodeGenerator, "visit_Computed", value(syntax.visit_computed), "our own node", may_be_absent=True),
        # Lists
        Patch(CodeGenerator, "visit_List", hook(lists.visit_list), "a list is not a tuple"),
        Patch(CodeGenerator, "visit_Tuple", hook(lists.visit_items), "`(*parts, last)`"),
        Patch(CodeGenerator, "visit_ListComp", hook(unrolling.visit_comprehension), "it takes any constant iterable"),
        Patch(CodeGenerator, "visit_Call", hook(methods.visit_call), "a list's methods, and `len` of a tile"),
        Patch(code_generator, "_apply_to_tuple_values", hook(lists.derive), "a list stays one under a name"),
        Patch(core.tuple, "__add__", hook(lists.derive), "joined lists are a list"),
        Patch(core.tuple, "__mul__", hook(lists.derive), "a repeated list is a list"),
        Patch(core.tuple, "_setitem", hook(lists.fill_argument), "a list stays one as an argument"),
        # Loops and branches. Of the hooks on one method, the last runs first.
        Patch(CodeGenerator, "_verify_loop_carried_variable", hook(carrying.check_carried), "a list keeps its types"),
        Patch(CodeGenerator, "_find_carries", hook(carrying.find_carried), "a loop may change an argument that is 1"),
        Patch(CodeGenerator, "visit_if_scf", hook(carrying.visit_branch), "so may a branch"),
        Patch(CodeGenerator, "visit_then_else_blocks", hook(carrying.visit_arms), "a known choice has a known result"),
        Patch(CodeGenerator, "visit_if_top_level", hook(carrying.visit_returning_branch), "also one that returns"),
        Patch(CodeGenerator, "visit_For", hook(loops.visit_for), "a negative step, and a counter read after its loop"),
        Patch(CodeGenerator, "visit_FunctionDef", hook(loops.visit_function), "finds the counters that are read"),
        Patch(CodeGenerator, "visit_For", hook(jumps.visit_for), "`break`, `continue`, `return`, and loops over lists"),
        Patch(CodeGenerator, "visit_While", hook(jumps.visit_while), "`break`, `continue` and `return`"),
        Patch(CodeGenerator, "visit_IfExp", hook(branches.visit_conditional), "it chooses between values of any type"),
        # Functions, operators and block pointers
        Patch(CodeGenerator, "call_Function", hook(calls.call_builtin), "our block pointers, dots, tl.cat and others"),
        Patch(CodeGenerator, "get_Attribute", hook(methods.get_attribute), "the same as methods"),
        Patch(triton.language, "advance", value(core.advance), "newer releases lack the name", may_be_absent=True),
        *(
            Patch(triton.language, name, default(function), "NumPy has it", may_be_absent=True)
            for name, function in methods.ADDED_FUNCTIONS.items()
        ),
        Patch(triton.language.math, "tanh", default(functions.tanh), "it is a math function", may_be_absent=True),
        Patch(CodeGenerator, "_method_name_for_bin_op", operators.add_matmul, "`@`", may_be_absent=True),
        Patch(CodeGenerator, "_operators", operators.add_matmul_and_reflection, "`@`", may_be_absent=True),
        Patch(CodeGenerator, "visit_UnaryOp", hook(operators.visit_unary), "a tile may be empty"),
        Patch(CodeGenerator, "_apply_binary_method", hook(operators.apply_binary), "`@`, `**`, and `block + 1`"),
        # Errors
        Patch(CodeGenerator, "visit_FunctionDef", hook(diagnostics.locate_errors), "an error names its file and line"),
        Patch(jit.DependenciesFinder, "visit_Attribute", hook(diagnostics.find_attribute), "so does a missing name"),
        Patch(jit.DependenciesFinder, "visit_FunctionDef", hook(diagnostics.find_in_function), "and a foreign call"),
        Patch(jit.JITCallable, "parse", hook(diagnostics.note_origin), "for which a tree must know its file"),
        Patch(TritonSemantic, "gather", hook(diagnostics.gather), "checked mode must see a negative index"),
        Patch(jit.JITCallable, "parse", hook(parsing.parse), "ast.parse is not safe on several threads"),
        # Strict mode
        *(
            Patch(TritonSemantic, name, hook(hints.keep_hint), "a promise is checked where it is made")
            for name in ("multiple_of", "max_contiguous", "max_constancy")
        ),
        *(track_empties if checked == STRICT else []),
        # Caches
        Patch(FileCacheManager, "__init__", hook(cache.init), "the cache's folder may be read-only"),
        Patch(FileCacheManager, "put", hook(cache.put), "the cache's disk may be full"),
        Patch(FileCacheManager, "put_group", hook(cache.put_group), "an entry records its files' digests"),
        Patch(FileCacheManager, "get_group", hook(cache.get_group), "a damaged entry is compiled again"),
        Patch(compiler, "get_cache_key", hook(cache.disk_key, key_suffix), "our kernels are not Triton's, on disk"),
        Patch(jit, "compute_cache_key", wrapper(cache.wrap_memory_key, key_suffix), "nor are they in memory"),
        # Devices and launches
        Patch(triton.runtime.driver, "_active", value(driver), "kernels run on the chosen device"),
        Patch(CpuBackend, "checked", value(checked), "kernels are compiled with or without checks"),
        Patch(JITFunction, "run", wrapper(cuda_hooks.Run, is_gpu), "a launch takes NumPy's values"),
        Patch(Autotuner, "_bench", hook(autotuning.bench), "it resets and restores arrays that are not tensors"),
        Patch(Autotuner, "prune_configs", hook(autotuning.prune, device), "some differ only on a GPU"),
        # NVIDIA's and AMD's GPUs
        Patch(nvidia.compiler, "get_codegen_implementation", hook(cuda_hooks.lift_dot_minimum), "a dot may be small"),
        Patch(nvidia.compiler, "parse_options", hook(cuda_hooks.parse_options, policy), "our own launch options"),
        Patch(nvidia.compiler, "add_stages", hook(cuda_hooks.add_stages), "we rewrite a kernel before Triton does"),
        Patch(amd.compiler, "parse_options", hook(cuda_hooks.parse_options, policy), "the same options"),
        Patch(amd.compiler, "add_stages", hook(cuda_hooks.add_stages), "the same rewrite"),
        Patch(JITFunction, "_pack_args", hook(cuda_hooks.pack_args), "a launch needs no general form"),
        *([choose_variant] if is_gpu else []),
        # torch.compile
        Patch(_ASYNC_COMPILE, "triton", hook(inductor.compile_here), "Inductor's workers have no patches"),
        Patch(_ASYNC_COMPILE, "use_process_pool", inductor.wrap_use_process_pool, "some kernels stay in this process"),
        Patch(_SELECTOR, "make_precompile_fn", hook(inductor.without_workers), "so do the templates that it times"),
        Patch(_STATIC_RESULT, "can_statically_launch", inductor.wrap_static_launch, "a launch chooses its variant"),
        Patch(_GRAPH_HASH, "__init__", hook(inductor.hash_graph, key_suffix), "our graphs are not stock's"),
        Patch(_TORCH_TRITON, "triton_hash_with_backend", hook(inductor.hash_back_end, key_suffix), "nor our kernels"),
        Patch(_TRACER, "call_triton_kernel", hook(inductor.call_kernel), "our options in a launch"),
        Patch(_TUNER, "_create_compile_meta", hook(inductor.describe_compilation), "our options are not arguments"),
        Patch(_TUNER, "_create_compile_options", hook(inductor.choose_options), "they reach the compiler"),
        Patch(
            _INDUCTOR_WRAPPER,
            "user_defined_triton_kernel_transitive_closure_source_code",
            hook(inductor.copy_source),
            "Inductor's copy of a kernel must import anytile.language too",
        ),
        # These are applied where they are needed, and not by `enable`.
        Patch(
            triton.knobs.runtime,
            "add_stages_inspection_hook",
            cuda.compile_text,
            "the PTX of a kernel that is compiled from IR is mended too",
            Lifetime.CALL,
        ),
        Patch(
            JITFunction,
            "compile",
            cuda_hooks.pack_args,
            "set on each function that is launched; after `disable` it only calls `triton.compile`",
            Lifetime.PROCESS,
            may_be_absent=True,
        ),
        Patch(
            CompiledKernel,
            "__del__",
            versions.spare_cpu_kernels,
            "a CPU kernel may die after `disable`, and a GPU's driver must not unload it",
            Lifetime.PROCESS,
            may_be_absent=True,
        ),
    ]


def for_modes() -> list[Patch]:
    """What strict mode and standing in for a GPU both need. See `torch_modes`."""
    return [
        Patch(threading.Thread, "_bootstrap_inner", hook(torch_modes.call), "a mode is on in one thread"),
        Patch("torch.autograd", "_engine_run_backward", hook(torch_modes.call), "a backward pass runs a user's code"),
        Patch("torch.library:Library", "impl", hook(torch_modes.register_kernel), "so does a custom op"),
    ]
