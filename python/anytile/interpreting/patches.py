"""Every place where anytile changes Triton's interpreter."""

from triton.runtime import interpreter
from triton.runtime.interpreter import InterpreterBuilder

from anytile.interpreting import hooks, operations, rewriting, variables
from anytile.patching import Patch, hook, value

_REGIONS = "anytile.frontend.regions"


def table() -> list[Patch]:
    return [
        Patch(interpreter.FunctionRewriter, "ast_transformer", hooks.transformer, "a kernel calls `operations`"),
        Patch(interpreter, rewriting.MODULE_NAME, value(operations), "it sees these globals", may_be_absent=True),
        Patch(interpreter, rewriting.VARIABLES_NAME, value(variables), "likewise", may_be_absent=True),
        Patch(interpreter.InterpretedFunction, "__call__", hook(hooks.call_function), "a list is a value"),
        Patch(interpreter.InterpretedFunction, "rewritten_fn", value({}), "our rewrites are not Triton's"),
        Patch(interpreter, "_patch_attr", hook(hooks.patch_builtin), "a builtin stays recognisable"),
        Patch(interpreter, "_patch_lang_tensor", hook(hooks.patch_tensor), "a tile has rows"),
        Patch(interpreter.ReduceOps, "generic_reduce", hook(hooks.combine), "a combiner is rewritten too"),
        Patch(interpreter.ReduceOps, "apply_impl", hook(hooks.reduce), "a NaN has its place in `argmax`"),
        Patch(interpreter.ScanOps, "generic_scan", hook(hooks.combine), "likewise"),
        Patch(interpreter.GridExecutor, "__call__", hook(hooks.launch), "an array may be read-only"),
        Patch(interpreter, "_implicit_cvt", hook(hooks.convert_argument), "a launch takes NumPy's values"),
        Patch(interpreter.TensorDescHandle, "validate", value(lambda handle: None), "any rows, any strides"),
        Patch(InterpreterBuilder, "set_grid_idx", hook(hooks.start_program), "integers may be known"),
        Patch(InterpreterBuilder, "create_extern_elementwise", hook(hooks.call_extern), "slices and sorting"),
        Patch(InterpreterBuilder, "create_histogram", hook(hooks.histogram), "integers of any width"),
        Patch(_REGIONS, "undefined", hook(hooks.undefined), "the interpreter has no poison"),
        Patch(_REGIONS, "trial", hook(hooks.trial), "it cannot throw code away"),
        Patch(_REGIONS, "repeat", hook(hooks.repeat), "it builds no loop"),
        Patch("anytile.frontend.scattering", "_last_picks_by_comparing", hook(hooks.last_picks), "nor a reduction"),
    ]
