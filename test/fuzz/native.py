"""Runs random kernels with dots on the native route: `PYTHONPATH=test:test/python python -m fuzz.native --count 2000`.

Each runs on an H100 if there is one, and otherwise in the emulator, and is compared with the reference.
"""

import argparse
import collections
import contextlib
import functools
import importlib.util
import multiprocessing
import os
import random
import re
import sys
import tempfile
from pathlib import Path
from unittest import mock

import anytile
import torch
from anytile.cuda import hopper
from gpu import standing_in

from fuzz.dots import random_kernel, random_schedule
from fuzz.matrices import junk_of

AGREES = "agrees"
REFUSED = "refused: "
BLOCKS_ON_GPU = 600
"""A GPU runs copies of the grid, so that blocks compete and each persistent one takes several programs."""
GUARD = 512


def load(source):
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "random_kernel.py")
        path.write_text(source)
        spec = importlib.util.spec_from_file_location(path.stem, path)
        spec.loader.exec_module(module := importlib.util.module_from_spec(spec))
    return module.kernel


def between_guards(tensor, device):
    whole = torch.full((tensor.numel() + 2 * GUARD,), junk_of(tensor.dtype), dtype=tensor.dtype, device=device)
    whole[GUARD:-GUARD] = tensor.flatten()
    return whole


def run(kernel, copies=1, device="cpu", **options):
    """Gives the compiled kernel, and each output as one row for each copy."""
    wholes = {
        name: between_guards(value.expand(copies if name in kernel.outputs else 1, *value.shape), device)
        for name, value in kernel.arguments.items()
        if torch.is_tensor(value)
    }
    arguments = kernel.arguments | {name: whole[GUARD:-GUARD] for name, whole in wholes.items()}
    grid = kernel.programs, kernel.heads, copies
    compiled = load(kernel.source())[grid](**arguments, **kernel.constants, **options)
    for whole in filter(torch.is_floating_point, wholes.values()):
        assert whole[:GUARD].isnan().all() and whole[-GUARD:].isnan().all(), "it wrote outside its buffer"
    return compiled, {name: arguments[name].view(copies, -1).float() for name in kernel.outputs}


def run_natively(kernel, choices, on_gpu, assembles):
    options = {"anytile_native": True, "anytile_schedule": random_schedule(choices)}
    options["anytile_merge"] = choices.random() < 0.7
    if on_gpu:
        anytile.enable("cuda")
        return run(kernel, BLOCKS_ON_GPU // (kernel.programs * kernel.heads), "cuda", **options)
    no_ptxas = mock.patch.object(hopper, "assemble", return_value=(b"", ""))
    with standing_in(), contextlib.nullcontext() if assembles else no_ptxas:
        return run(kernel, **options)


def check(seed, on_gpu=False, assembles=False, has_bytes=False, has_few_rows=False):
    """`AGREES`, why the generator does not take the kernel, or what is wrong."""
    kernel = random_kernel(seed, has_bytes, has_few_rows)
    try:
        compiled, actual = run_natively(kernel, random.Random(seed), on_gpu, assembles)
    except (anytile.KernelError, torch.AcceleratorError) as error:
        return str(error)
    except anytile.Error as error:
        return REFUSED + str(error).partition("error: ")[2].partition("\n")[0]
    assert anytile.explain(compiled).route == "native"
    anytile.enable("reference")
    for name, expected in run(kernel)[1].items():
        near = actual[name].isclose(expected.to(actual[name].device), kernel.tolerance, kernel.tolerance, True)
        if not near.all():
            return f"{int((~near).sum())} of {near.numel()} elements of {name} differ"
    return AGREES


def check_in_worker(seed, on_gpu, **kind):
    """A cubin that was not assembled must not stay in the cache."""
    torch.set_num_threads(1)
    with tempfile.TemporaryDirectory() as cache, mock.patch.dict(os.environ, TRITON_CACHE_DIR=cache):
        return check(seed, on_gpu, **kind)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--first", type=int, default=0, help="the first seed")
    parser.add_argument("--count", type=int, default=100)
    parser.add_argument("--jobs", type=int, default=len(os.sched_getaffinity(0)))
    parser.add_argument("--emulate", action="store_true", help="use the emulator even beside a GPU")
    parser.add_argument("--bytes", action="store_true", help="multiply fp8 and int8")
    parser.add_argument("--few-rows", action="store_true", help="write programs that are merged or padded")
    args = parser.parse_args()

    os.environ["ANYTILE_BOUND_WAITS"] = "1"
    seeds, on_gpu = range(args.first, args.first + args.count), torch.cuda.is_available() and not args.emulate
    counts, failures = collections.Counter(), 0
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(["torch", "triton", "anytile", "gpu"])
    # A fault on a GPU is the end of its process's context, so there each kernel gets a new process.
    with context.Pool(args.jobs, maxtasksperchild=1 if on_gpu else None) as pool:
        kind = {"has_bytes": args.bytes, "has_few_rows": args.few_rows}
        verdicts = pool.imap(functools.partial(check_in_worker, on_gpu=on_gpu, **kind), seeds)
        for seed, verdict in zip(seeds, verdicts, strict=True):
            if verdict != AGREES:
                print(f"seed {seed}: {verdict}", flush=True)
            if verdict == AGREES or verdict.startswith(REFUSED):
                counts[re.sub(r"\b\d+\b", "N", verdict)[:100]] += 1
            else:
                failures += 1
    for verdict, count in counts.most_common():
        print(count, verdict)
    print(failures, "fail")
    sys.exit(bool(failures))


if __name__ == "__main__":
    main()
