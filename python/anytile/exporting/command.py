"""The options of `anytile export`, and what it does with them."""

import argparse
from pathlib import Path

from anytile import _native, loading
from anytile.errors import compiling
from anytile.exporting import header
from anytile.options import fuses_floats
from anytile.outputs import choose_format, spare_inputs
from anytile.source import read_file


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", type=Path, help="a .py file; or TTIR or TTGIR, or - for standard input")
    parser.add_argument("-o", dest="output", type=Path, required=True, help="the object file; the .h goes beside it")
    parser.add_argument("--name", help="of the C function; default: the kernel's")
    parser.add_argument("--arch", default="", help="a processor such as x86-64-v3 or neoverse-n1; default: this one")
    python = parser.add_argument_group("for a .py file")
    python.add_argument("--kernel", help="which one, if the file has several")
    python.add_argument("--signature", default="", help="the types of all but the constants, as in '*fp32, i32'")
    python.add_argument("--constant", action="append", default=[], metavar="NAME=VALUE", help="once for each")
    python.add_argument("--debug", action="store_true", help="keep each tl.device_assert")


def export(args: argparse.Namespace) -> None:
    loading.require_library()
    choose_format(args.output, ["o"], "anytile export")
    header_path = args.output.with_suffix(".h")
    if header_path == args.output:
        raise ValueError("-o names the object file, and the header goes beside it: end it in .o")
    for output in (args.output, header_path):
        spare_inputs(output, [args.file])

    types = None
    if args.file.suffix == ".py":
        from anytile.exporting.tracing import trace  # Importing it imports Triton.

        file = "<ttir>"
        text, types = trace(args.file, args.kernel, args.signature, args.constant, args.debug)
    elif args.kernel or args.signature or args.constant or args.debug:
        raise ValueError("--kernel, --signature, --constant and --debug are for a .py file, and IR has its own")
    else:
        text, file = read_file(args.file)

    if args.name is not None:
        header.check_name(args.name)
    with compiling(file, text):
        (kernel, ir_types), names, processor, binary = _native.export_cpu(
            text, file, fuses_floats(None), args.arch, args.name or ""
        )
        writes = _native.written_arguments(text, file)
    header.check_name(name := args.name or kernel)
    types = types or (ir_types.split(";") if ir_types else [])
    names_given = names.split(";")
    parameters = [
        header.Parameter(names_given[number] or f"argument_{number}", kind, bool(writes[number]))
        for number, kind in enumerate(types)
    ]
    args.output.write_bytes(binary)
    header_path.write_text(header.write(name, kernel, processor, parameters), encoding="utf-8")
