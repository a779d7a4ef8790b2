"""Compares ways of running a random kernel with the reference interpreter, and shrinks what disagrees."""

import copy
import dataclasses
import faulthandler
import multiprocessing
import re
import subprocess

import anytile
import numpy as np

from fuzz import addresses, foreign, heads, neighbours, ops, padded, rewritten, stock
from fuzz.program import simplify_op, to_text, walk

FAMILIES = {
    "ops": ops.Case,
    "addresses": addresses.Case,
    "padded": padded.Case,
    "heads": heads.Case,
    "neighbours": neighbours.Case,
}


def validate_spirv(binary):
    done = subprocess.run(["spirv-val", "-"], input=binary, capture_output=True)
    assert done.returncode == 0, done.stderr.decode()


def way(target, policy=None):
    def compile(text):
        if target == "spirv" or target.startswith("opencl"):
            kernel = anytile.compile(text, target.replace("spirv", "xe"), policy=policy, enable_fp_fusion=False)
            validate_spirv(kernel.asm["spv"])
            assert not re.search(r"(?<!>) poison\b", kernel.asm["llir"]), "a scalar is poison"
            return kernel
        if target != "cubin":
            return anytile.compile(text, target, policy=policy, enable_fp_fusion=False)
        # With no GPU: stock Triton compiles the kernel, and the reference runs the IR that Triton started from.
        return anytile.compile(anytile.compile(text, "cuda", policy=policy, arch=90).asm["ttir"], "reference")

    return compile


def on_amd(arch):
    """Triton compiles the kernel to an hsaco, and the reference runs the IR that Triton started from."""
    return lambda text: anytile.compile(anytile.compile(text, "hip", arch=arch).asm["ttir"], "reference")


WAYS = {"cpu": way("cpu")} | {
    f"{target}-{policy}": way(target, policy)
    for target in ("reference", "cubin", "cuda", "xe", "spirv", "opencl")
    for policy in ("pad", "split", "auto")
}
WAYS |= {"opencl-stand-in": way("opencl:stand-in")}
WAYS |= {"linalg": stock.Kernel, "linalg-O2": lambda text: stock.Kernel(text, optimise=True)}
WAYS |= {"neon": foreign.Neon, "avx512": foreign.Avx512, "zen4": foreign.Zen4}
WAYS |= {"trimmed": rewritten.Kernel, "merged": rewritten.merged, "merged-cubin": rewritten.merged_by_triton}
WAYS |= {"merged-pays": rewritten.merged_where_it_pays}
WAYS |= {"merged-native": rewritten.ForGenerator, "padded-native": rewritten.padded_for_generator}
WAYS |= {arch: on_amd(arch) for arch in ("gfx90a", "gfx942", "gfx950", "gfx1100")}
HOST_WAYS = ("cpu", "reference-pad", "reference-split", "reference-auto")
UNDEFINED = "undefined"


def check(case, ways):
    """None if every way agrees, `UNDEFINED` if the reference refuses to run the kernel, or what went wrong."""
    text = to_text(case.kernel)
    try:
        expected = case.expect(anytile.compile(text, "reference"))
    except anytile.KernelError:
        return UNDEFINED
    for name, compile in ways.items():
        try:
            wrong = np.flatnonzero(case.run(compile(text), expected) != np.asarray(expected))
        except Exception as error:
            return f"{name}: {type(error).__name__}: {error}"
        if len(wrong):
            return f"{name}: from byte {wrong[0]}, {len(wrong)} bytes differ"
    return None


def _verdicts(cases, ways):
    """The verdict on each case. They run in a child process, so that a crash is one more verdict."""
    context, done = multiprocessing.get_context("fork"), 0
    while done < len(cases):
        reader, writer = context.Pipe(False)

        def work(rest=cases[done:], writer=writer):
            faulthandler.disable()
            for case in rest:
                writer.send(check(case(), ways))

        child = context.Process(target=work)
        child.start()
        writer.close()
        try:
            while done < len(cases):
                verdict = reader.recv()
                done += 1
                yield verdict
                if verdict not in (None, UNDEFINED):
                    break  # A fault can leave a GPU's context unusable.
        except EOFError:
            child.join()
            yield f"crash: exit status {child.exitcode}"
            done += 1
        finally:
            child.kill()
            child.join()


def shrink(case, ways, verdict):
    """A smaller case that fails in the same way."""
    is_gentle = verdict.endswith("differ")  # Wrong values, which need no child process.
    culprit = verdict.split(":")[0]
    ways = {culprit: ways[culprit]} if culprit in ways else ways
    position = len(list(walk(case.kernel)))
    while (position := min(position, len(list(walk(case.kernel)))) - 1) >= 0:
        for choice in range(3):
            smaller = copy.deepcopy(case)
            if simplify_op(smaller.kernel, position, choice):
                (again,) = [check(smaller, ways)] if is_gentle else _verdicts([lambda it=smaller: it], ways)
                if again and again.split(":")[0] == culprit and again.endswith("differ") == is_gentle:
                    case = smaller
                    break
    return case


@dataclasses.dataclass
class Outcome:
    agreed: int = 0
    undefined: int = 0
    failures: dict = dataclasses.field(default_factory=dict)


def run(family, seeds, ways):
    outcome = Outcome()
    cases = [lambda seed=seed: FAMILIES[family](seed) for seed in seeds]
    for seed, verdict in zip(seeds, _verdicts(cases, ways), strict=True):
        if verdict is None:
            outcome.agreed += 1
        elif verdict == UNDEFINED:
            outcome.undefined += 1
        else:
            outcome.failures[seed] = verdict
    return outcome
