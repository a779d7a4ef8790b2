"""Runs random kernels: `PYTHONPATH=test python -m fuzz ops --count 20000`."""

import argparse
import multiprocessing
import os
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor, as_completed
from pathlib import Path

from fuzz import opencl, tester
from fuzz.program import to_text


def run_share(family, seeds, names):
    return tester.run(family, seeds, {name: tester.WAYS[name] for name in names})


def shrink(family, names, seed, verdict):
    case = tester.shrink(tester.FAMILIES[family](seed), {name: tester.WAYS[name] for name in names}, verdict)
    return f"// seed {seed}, with scalars {case.scalars}\n{to_text(case.kernel)}"


def workers(count):
    return ProcessPoolExecutor(count, multiprocessing.get_context("fork"))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("family", choices=tester.FAMILIES)
    parser.add_argument("--first", type=int, default=0, help="the first seed")
    parser.add_argument("--count", type=int, default=1000)
    parser.add_argument("--seeds", type=int, nargs="+", help="just these")
    parser.add_argument("--ways", nargs="+", choices=tester.WAYS, default=tester.HOST_WAYS)
    parser.add_argument("--jobs", type=int, default=len(os.sched_getaffinity(0)))
    parser.add_argument("--shrink", type=int, default=1, help="how many failures to shrink and print")
    args = parser.parse_args()

    opencl.use_runtime()
    if "opencl-stand-in" in args.ways:
        folder = tempfile.TemporaryDirectory()
        os.environ.update(opencl.stand_in_settings(Path(folder.name)), ANYTILE_OPENCL_DEVICE="0")

    seeds = args.seeds or range(args.first, args.first + args.count)
    with workers(args.jobs) as pool:
        shares = [pool.submit(run_share, args.family, seeds[job :: args.jobs], args.ways) for job in range(args.jobs)]
        outcomes = [share.result() for share in shares]
    failures = sorted(failure for outcome in outcomes for failure in outcome.failures.items())
    for seed, verdict in failures:
        print(f"seed {seed}: {verdict}", flush=True)
    with workers(args.jobs) as pool:
        for done in as_completed([pool.submit(shrink, args.family, args.ways, *it) for it in failures[: args.shrink]]):
            print(done.result(), flush=True)
    agreed, undefined = sum(it.agreed for it in outcomes), sum(it.undefined for it in outcomes)
    print(f"{agreed} agree, {len(failures)} fail, {undefined} have no one right answer")
    sys.exit(bool(failures))


main()
