"""The `anytile` and `anytile-opt` commands."""

import argparse
import contextlib
import os
import runpy
import sys
from collections.abc import Iterator
from pathlib import Path

import anytile
from anytile import _native, doctor, layout, opencl, versions, xe
from anytile.activation import DEVICES
from anytile.errors import compiling
from anytile.exporting import command as exporting
from anytile.kernel import TARGETS, gpu_for
from anytile.options import validated
from anytile.outputs import choose_format, spare_inputs
from anytile.picture import draw
from anytile.report import explain_text
from anytile.settings import POLICIES, STRICT, Checked, choose_policy
from anytile.source import read_file

# What `anytile compile` can write for each target, by the output's suffix. The first is the default.
FORMATS = {
    "cpu": ("o", "llir"),
    "cuda": ("cubin", "ptx", "llir", "ttgir", "ttir"),
    "hip": ("hsaco", "amdgcn", "llir", "ttgir", "ttir"),
    "linalg": ("mlir",),
    "reference": ("mlir", "ttir", "ttgir"),
    "xe": xe.FORMATS,
    "opencl": xe.FORMATS,
}


def pass_to_workers(device: str | None, policy: str | None, checked: Checked | None, as_cuda: bool | None) -> None:
    """Leaves the command's settings in the environment, for `startup/sitecustomize.py` and for `enable`."""
    os.environ["ANYTILE_RUN_DEVICE"] = device or ""
    if policy:
        os.environ["ANYTILE_POLICY"] = policy
    if checked:
        os.environ["ANYTILE_CHECKED"] = STRICT if checked == STRICT else "1"
    if as_cuda:
        os.environ["ANYTILE_AS_CUDA"] = "1"
    folders = [str(Path(__file__).with_name("startup")), os.environ.get("PYTHONPATH", "")]
    os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, folders))


def _is_in_user_code(error: BaseException | None) -> bool:
    """Whether this is a compilation error in a kernel of the user's, rather than in Triton's library."""
    from triton.compiler.errors import CompilationError

    location = getattr(error, "location", None)
    return isinstance(error, CompilationError) and location is not None and "/triton/" not in location


@contextlib.contextmanager
def _reporting_mistakes() -> Iterator[None]:
    """Ends the process with the message for a mistake in a kernel's source, and no traceback."""
    from triton.compiler.errors import CompilationError

    try:
        yield
    except CompilationError as error:
        while _is_in_user_code(error.__cause__):
            error = error.__cause__
        causes = [error.__cause__] if isinstance(error.__cause__, CompilationError) else []
        sys.exit("\n".join(map(str, [error, *causes])))


def _run(args: argparse.Namespace) -> None:
    words = args.module or args.script
    if not words:
        raise ValueError("give a script, or a module with -m")
    anytile.enable(args.device, policy=args.policy, checked=args.checked, as_cuda=args.as_cuda)
    pass_to_workers(args.device, args.policy, args.checked, args.as_cuda)
    sys.argv = words
    sys.path.insert(0, os.getcwd() if args.module else os.path.dirname(os.path.abspath(words[0])))
    if not args.module and not os.path.exists(words[0]):
        raise FileNotFoundError(2, "No such file or directory", words[0])
    try:
        with _reporting_mistakes():
            if args.module:
                runpy.run_module(words[0], run_name="__main__", alter_sys=True)
            else:
                runpy.run_path(words[0], run_name="__main__")
    except (OSError, ValueError, TypeError) as error:
        sys.excepthook(type(error), error, error.__traceback__)  # The script's own, so it keeps its traceback.
        sys.exit(1)


def _compile(args: argparse.Namespace) -> None:
    spare_inputs(args.output, [args.file])
    chosen = choose_format(args.output, FORMATS[args.target], f"--target {args.target}")
    names = ("arch", "num_warps", "num_stages", "wide_transpose", "anytile_native")
    options = {name: getattr(args, name) for name in names}
    kernel = anytile.compile(args.file, args.target, policy=args.policy, checked=False, **options)
    if args.target == "reference":  # It writes the input back, so only the input's own kind suits.
        content = kernel.asm["source"]
        has_layouts = "#ttg." in content or "#triton_gpu." in content
        choose_format(args.output, ("mlir", "ttgir" if has_layouts else "ttir"), "for this input, --target reference")
    else:
        content = kernel.asm[chosen]
    args.output.write_bytes(content if isinstance(content, bytes) else content.encode())


def _export(args: argparse.Namespace) -> None:
    with _reporting_mistakes():
        exporting.export(args)


def _check_picture(output: Path, inputs: list[Path]) -> None:
    spare_inputs(output, inputs)
    choose_format(output, ["svg"], "--svg")


def _explain(args: argparse.Namespace) -> None:
    if args.svg:
        _check_picture(args.svg, [args.file, *(Path(word) for word in args.args if word.endswith(".npy"))])
    text, file = read_file(args.file)
    gpu = gpu_for(args.target, validated(args.target, {"arch": args.arch}).get("arch"))
    options_of = opencl.choose().options_of if args.target == "opencl" else xe.options_of
    report = explain_text(text, file, args.target, choose_policy(args.policy), options_of(vars(args)), gpu=gpu)
    if args.svg:
        with compiling(file, text):
            args.svg.write_text(draw(text, file, args.args, args.grid, args.program), encoding="utf-8")
    print(report.to_json() if args.json else report)


def _layout(args: argparse.Namespace) -> None:
    if args.svg:
        _check_picture(args.svg, [args.ir] if args.ir else [])
    options = {name: getattr(args, name) for name in ("column_major", "store", "wide_transpose")}
    found = layout.describe(args.type, read_file(args.ir)[0] if args.ir else "", **options)
    if args.svg:
        args.svg.write_text(layout.draw(found), encoding="utf-8")
    print(found)


def _doctor(args: argparse.Namespace) -> None:
    report, is_well = doctor.examine(args.device)
    print(report)
    sys.exit(0 if is_well else 1)


def _integers(text: str) -> list[int]:
    return [int(word) for word in text.split(",")]


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="anytile", description=(anytile.__doc__ or "").partition("\n")[0])
    commands = parser.add_subparsers(required=True, metavar="{run,compile,export,explain,layout,doctor}")
    run = commands.add_parser("run", help="run Python with anytile enabled")
    compile = commands.add_parser("compile", help="compile a file of Triton IR")
    export = commands.add_parser("export", help="compile a kernel to an object file and a header, for a C program")
    export.set_defaults(action=_export)
    exporting.add_arguments(export)
    explain = commands.add_parser("explain", help="say how each access in a file of Triton IR is made")
    layout = commands.add_parser("layout", help="show a TTGIR layout, and the Xe block messages that move it")
    layout.set_defaults(action=_layout)
    examine = commands.add_parser("doctor", help="report versions, devices and problems")
    examine.set_defaults(action=_doctor)
    examine.add_argument("--try", dest="device", choices=DEVICES, help="also check and time some kernels on it")
    for command in (compile, explain, layout):
        command.add_argument("--wide-transpose", action="store_true", help="Xe: allow the transposing load of 32 rows")
    for command, action in ((run, _run), (compile, _compile), (explain, _explain)):
        command.set_defaults(action=action)
        command.add_argument("--policy", choices=POLICIES, help="how an odd axis is made legal for a GPU")
    for command in (compile, explain):
        command.add_argument("file", type=Path, help="TTIR or TTGIR, or - for standard input")
        command.add_argument("--target", choices=TARGETS, default="cpu")
        command.add_argument("--num-warps", type=int)
        command.add_argument("--arch", help="a GPU such as 90 or gfx942, or a processor such as neoverse-n1")

    run.add_argument("--device", choices=DEVICES, help="default: the GPU where there is one, else the CPU")
    run.add_argument("--checked", action="store_true", default=None, help="check accesses, divisions and slices")
    # An optional value would swallow the script's name, so this spelling is an option of its own.
    run.add_argument(
        "--checked=strict",
        dest="checked",
        action="store_const",
        const=STRICT,
        help="also find races, reads of unwritten memory and false promises",
    )
    run.add_argument("--as-cuda", action="store_true", default=None, help="have the CPU stand in for a CUDA GPU")
    run.add_argument("-m", dest="module", nargs=argparse.REMAINDER, help="a module to run, and its arguments")
    run.add_argument("script", nargs=argparse.REMAINDER, help="a script to run, and its arguments")

    compile.add_argument(
        "-o",
        dest="output",
        type=Path,
        required=True,
        help="its suffix picks the format: .o or .ll; .cubin, .ptx, .ttgir or .ttir; .hsaco or .amdgcn; .spv or .mlir",
    )
    compile.add_argument("--num-stages", type=int)
    compile.add_argument(
        "--native",
        dest="anytile_native",
        action="store_true",
        default=None,
        help="sm_90: generate the code in anytile, not through Triton",
    )

    explain.add_argument("--json", action="store_true")
    explain.add_argument("--svg", type=Path, metavar="FILE", help="draw the memory that each access touches")
    explain.add_argument(
        "--args",
        nargs="*",
        default=[],
        metavar="ARG",
        help="for --svg: each scalar's value, and each pointer's shape (5x24), list of values ([2,1]) or .npy file",
    )
    explain.add_argument("--grid", type=_integers, metavar="X,Y,Z", help="for --svg; default: just large enough")
    explain.add_argument("--program", type=_integers, default=[0], metavar="X,Y,Z", help="for --svg: the one to draw")

    layout.add_argument("type", help="such as 'tensor<128x64xf16, #mma>'")
    layout.add_argument("--ir", type=Path, metavar="FILE", help="TTGIR that defines the aliases in the type")
    layout.add_argument("--column-major", action="store_true")
    layout.add_argument("--store", action="store_true")
    layout.add_argument("--svg", type=Path, metavar="FILE", help="draw which lane and message has each element")
    return parser


@contextlib.contextmanager
def _reporting_errors(command: str) -> Iterator[None]:
    """Ends the process with one message for what is the user's to mend."""
    try:
        yield
    except anytile.Error as error:
        sys.exit(str(error))
    except OSError as error:
        sys.exit(f"{error.filename or command}: error: {error.strerror}")
    except (ValueError, TypeError, OverflowError) as error:
        sys.exit(f"{command}: error: {error}")


def main() -> None:
    args = _parser().parse_args()
    with _reporting_errors("anytile"):
        args.action(args)


def opt_main() -> None:
    with _reporting_errors("anytile-opt"):
        words = b"\0".join(map(os.fsencode, sys.argv))
        sys.exit(_native.opt_main(words, versions.respell, lambda path: read_file(Path(path))))
