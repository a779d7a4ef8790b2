"""The C header of an exported kernel."""

import ctypes
import re
from collections.abc import Sequence
from typing import NamedTuple

# By Triton's name. C lacks the narrow floats, so integers hold their bits.
C_TYPES = {
    "i1": "bool",
    "u1": "bool",
    **{f"i{bits}": f"int{bits}_t" for bits in (8, 16, 32, 64)},
    **{f"u{bits}": f"uint{bits}_t" for bits in (8, 16, 32, 64)},
    **dict.fromkeys(("fp8e4nv", "fp8e5", "fp8e4b8", "fp8e5b16"), "uint8_t"),
    "fp16": "uint16_t",
    "bf16": "uint16_t",
    "fp32": "float",
    "fp64": "double",
}
_BY_IR_NAME = {
    **{"f8E4M3FN": "fp8e4nv", "f8E5M2": "fp8e5", "f8E4M3FNUZ": "fp8e4b8", "f8E5M2FNUZ": "fp8e5b16"},
    **{f"f{bits}": f"fp{bits}" for bits in (16, 32, 64)},
}

# Of C23 and C++20, since either may include the header.
_KEYWORDS = re.compile(
    r"""alignas|alignof|and|and_eq|asm|auto|bitand|bitor|bool|break|case|catch|char|class|co_await|co_return|co_yield
    |compl|concept|const|const_cast|consteval|constexpr|constinit|continue|decltype|default|delete|do|double
    |dynamic_cast|else|enum|explicit|export|extern|false|float|for|friend|goto|if|inline|int|long|main|mutable
    |namespace|new|noexcept|not|not_eq|nullptr|operator|or|or_eq|private|protected|public|register|reinterpret_cast
    |requires|restrict|return|short|signed|sizeof|static|static_assert|static_cast|struct|switch|template|this
    |thread_local|throw|true|try|typedef|typeid|typename|typeof|union|unsigned|using|virtual|void|volatile|while|xor
    |xor_eq|anytile_threads""",
    re.VERBOSE,
)

_TEMPLATE = """\
/* The Triton kernel {kernel}, compiled by anytile for the processor {processor}. */

#ifndef ANYTILE_EXPORT_{name}_H
#define ANYTILE_EXPORT_{name}_H

#include <stdbool.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {{
#endif

#ifndef ANYTILE_THREADS_DEFINED
#define ANYTILE_THREADS_DEFINED
typedef struct anytile_threads {{
  /* The most threads to use, or 0 for one on each core. */
  int32_t count;
  /* If null, a launch starts threads of its own. Otherwise it calls this once, which should call task(argument)
     on up to `count` threads, and must return only when those calls have. */
  void (*run)(void *pool, int32_t count, void (*task)(void *), void *argument);
  void *pool;
}} anytile_threads;
#endif

/* Runs every program of a grid. Returns null, or else a constant message. Null threads mean all zeros. */
const char *{name}(
{parameters});

#ifdef __cplusplus
}}
#endif

#endif
"""


class Parameter(NamedTuple):
    name: str
    kind: str
    """As Triton or the IR spells it."""
    is_written: bool


def check_name(name: str) -> None:
    """A program that linked a kernel named `select` would call it in place of the C library's."""
    if not re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]*", name) or _KEYWORDS.fullmatch(name):
        raise ValueError(f"a C function cannot be named {name!r}: give --name another")
    if hasattr(ctypes.CDLL("libm.so.6"), name):  # This searches the C library too.
        raise ValueError(f"the C library has its own {name!r}: give --name another")


def _declaration(parameter: Parameter) -> str:
    """Its name is a comment, since a kernel's `N` or `int` may mean something else to C."""
    element = parameter.kind.removeprefix("*")
    element = _BY_IR_NAME.get(element, element)
    c_type = C_TYPES.get(element, "void")
    is_bits = c_type.startswith("uint") and not element.startswith("u")
    comment = re.sub(r"[^\w.]", "_", parameter.name) + (f", as the bits of {element}" if is_bits else "")
    if parameter.kind.startswith("*"):
        c_type = f"{c_type} *" if parameter.is_written else f"const {c_type} *"
    return f"{c_type} /* {comment} */"


def write(name: str, kernel: str, processor: str, parameters: Sequence[Parameter]) -> str:
    grid = [Parameter(f"grid_{axis}", "i32", False) for axis in "xyz"]
    lines = ["const anytile_threads * /* threads */", *map(_declaration, [*grid, *parameters])]
    return _TEMPLATE.format(
        name=name,
        kernel=re.sub(r"\W", "_", kernel),
        processor=processor,
        parameters=",\n".join(f"    {line}" for line in lines),
    )
