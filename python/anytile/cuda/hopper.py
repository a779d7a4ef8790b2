"""The native route, on which anytile generates a kernel's code for sm_90 itself, and Triton only launches it."""

import dataclasses
import functools
import hashlib
import json
import os
import re
import subprocess
import tempfile
from pathlib import Path
from typing import Any, NamedTuple

import triton
from triton.backends.nvidia.compiler import get_ptxas
from triton.compiler import CompiledKernel
from triton.runtime.cache import get_cache_manager

from anytile import _native
from anytile.cuda import stock
from anytile.cuda.options import Options
from anytile.cuda.rewriting import Settings
from anytile.errors import CompileError
from anytile.settings import build_key

CAPABILITY = 90
MAX_SPILLED_BYTES = 64


def obstacle(options: Options) -> str:
    """Why the generator is not to be tried, if it is not."""
    if options.anytile_native is not None and not options.anytile_native:
        return "anytile_native is False"
    if options.arch != f"sm{CAPABILITY}":
        return f"it is compiled for {options.arch}, and the generator is for sm{CAPABILITY}"
    if options.num_ctas != 1:
        return "num_ctas is not 1"
    return "" if options.anytile_native else _asks_for_triton(options)


def _asks_for_triton(options: Options) -> str:
    """A choice of the user's that only Triton's back end would follow."""
    knobs = triton.knobs
    choices = {
        "anytile_tma is False": options.anytile_tma is not None and not options.anytile_tma,
        "it has a policy": stock.settings_of(options).policy != "auto",
        "it sets maxnreg": options.maxnreg is not None,
        "it sets ptx_options": options.ptx_options,
        "its launch is cooperative": options.launch_cooperative_grid,
        "it sets launch_pdl": options.launch_pdl,
        "its IR may be overridden": options.ir_override or knobs.compilation.override,
        "USE_IR_LOC is set": knobs.compilation.use_ir_loc,
        "it is instrumented": options.instrumentation_mode,
        "a hook inspects Triton's stages": knobs.runtime.add_stages_inspection_hook,
    }
    return next((choice for choice, is_made in choices.items() if is_made), "")


def _merge_of(options: Options) -> bool | None:
    if options.launch_cooperative_grid:
        return False
    if options.anytile_merge is not None:
        return bool(options.anytile_merge)
    return False if options.anytile_schedule else None  # A schedule is written for the rows that the kernel has.


def settings_of(settings: Settings, options: Options) -> Settings:
    """With what only the generator reads."""
    return dataclasses.replace(
        settings,
        native=True if options.anytile_native else None,
        schedule=options.anytile_schedule,
        native_merge=_merge_of(options),
        contract=bool(options.enable_fp_fusion),
        libdevice=dict(options.extern_libs)["libdevice"],
        bound_waits=os.environ.get("ANYTILE_BOUND_WAITS") == "1",
    )


def leaving(settings: Settings, reason: str = "") -> Settings:
    """The same assumptions, on the route through Triton."""
    plain = Settings()
    names = "native", "schedule", "native_merge", "contract", "libdevice", "bound_waits"
    unread = {name: getattr(plain, name) for name in names}
    return dataclasses.replace(settings, not_native=reason, **unread)


class Generated(NamedTuple):
    triton_ir: str
    """At true shapes."""
    tile_ir: str
    thread_ir: str
    llvm_ir: str
    ptx: str
    facts: dict[str, Any]


@functools.lru_cache(maxsize=4)
def generate(text: str, file: str, settings: Settings) -> Generated:
    """Raises `_native.Error` with why the kernel cannot take the route, or would not gain."""
    triton_ir, tile_ir, thread_ir, llvm_ir, ptx, facts = _native.generate_hopper(text, file, settings.to_json())
    return Generated(triton_ir, tile_ir, thread_ir, llvm_ir, ptx, json.loads(facts))


def _complaint(log: str) -> str:
    """`ptxas` serialises `wgmma`, drops `setmaxnreg` and adds waits with no more than a note."""
    if note := re.search(r"\(?C75\d\d.*", log):
        return f"ptxas weakens its code: {note[0].strip()}"
    spilled = max(map(int, re.findall(r"(\d+) bytes spill stores", log)), default=0)
    return f"it spills {spilled} bytes of registers" if spilled > MAX_SPILLED_BYTES else ""


def assemble(ptx: str, options: Options) -> tuple[bytes, str]:
    """The cubin, and the log, which Triton's own stage discards."""
    ptxas = get_ptxas(CAPABILITY)
    command = [ptxas.path, "-v", f"--gpu-name=sm_{CAPABILITY}a", *(options.ptx_options or "").split()]
    if not options.enable_fp_fusion:
        command.append("--fmad=false")
    if int(ptxas.version.partition(".")[0]) >= 13:
        command.append("--regAllocOptLevel=2")  # As Triton does, to avoid a fault of these releases.
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "kernel.ptx").write_text(ptx, encoding="utf-8")
        done = subprocess.run(
            [*command, "kernel.ptx", "-o", "kernel.cubin"], cwd=folder, capture_output=True, text=True, check=False
        )
        log = done.stdout + done.stderr
        problem = f"ptxas fails: {' '.join(log.split())}" if done.returncode else _complaint(log)
        if problem:
            raise stock.BackEndError(CompileError(problem))
        return Path(folder, "kernel.cubin").read_bytes(), log


def stages_of(options: Options, file: str = "<ttir>") -> dict[str, stock.Stage]:
    """They replace Triton's. The first runs the generator, and the next four hand on what it made."""
    settings = stock.settings_of(options)
    made: dict[str, str] = {}

    def start(module: Any, metadata: dict[str, Any]) -> str:
        generated = generate(str(module), file, settings)
        made.update(zip(("ttir", "ttgir", "threads", "llir", "ptx"), generated[:5], strict=True))
        metadata.update(_metadata_of(generated.facts))
        return generated.triton_ir

    def after(previous: str, name: str) -> stock.Stage:
        def hand_on(given: Any, metadata: dict[str, Any]) -> str:
            if given != made[previous]:
                raise CompileError(f"error: with anytile_native=True only PTX can be overridden, and not {previous}")
            return made[name]

        return hand_on

    def finish(ptx: str, metadata: dict[str, Any]) -> bytes:
        cubin, metadata["anytile_ptxas"] = assemble(ptx, options)
        return cubin

    return {
        "ttir": start,
        "ttgir": after("ttir", "ttgir"),
        "threads": after("ttgir", "threads"),
        "llir": after("threads", "llir"),
        "ptx": after("llir", "ptx"),
        "cubin": finish,
    }


def _metadata_of(facts: dict[str, Any]) -> dict[str, Any]:
    """What Triton's own stages would have set, and what `explain` reports."""
    return {
        "name": facts["name"],
        "shared": facts["shared"],
        "num_warps": facts["warps"],
        "tmem_size": 0,
        "global_scratch_size": 0,
        "global_scratch_align": 1,
        "profile_scratch_size": 0,
        "profile_scratch_align": 1,
        "tensordesc_meta": None,
        "anytile_report": {name: facts[name] for name in ("is_trimmed", "notes", "copied")},
    }


@dataclasses.dataclass
class TextSource:
    """Stands for Triton's source of a kernel that was given as IR."""

    name: str
    signature: dict[str, str]


def compile_text(source: TextSource, text: str, file: str, target: Any, options: Options) -> Any:
    """As `triton.compile` would, which cannot read odd shapes and knows our stages only while anytile is enabled."""
    key = hashlib.sha256(f"{build_key()}-{options.hash()}-{file}-{text}".encode()).hexdigest()
    metadata = {"hash": key, "target": target, **vars(options)}
    outputs: dict[str, Any] = {"source": text}
    last = text
    for name, stage in stages_of(options, file).items():
        outputs[name] = last = stage(last, metadata)
    outputs["json"] = json.dumps(metadata, default=vars)
    entry, names = get_cache_manager(key), {kind: f"{source.name[:150]}.{kind}" for kind in outputs}
    return CompiledKernel(source, {names[kind]: entry.put(data, names[kind]) for kind, data in outputs.items()}, key)
