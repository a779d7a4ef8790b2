"""Runs random kernels: `PYTHONPATH=test python -m fuzz ops --count 20000`."""

import argparse
import multiprocessing
import os
import sys
from concurrent.futures import ProcessPoolExecutor

from fuzz import tester
from fuzz.program import to_text


def run_share(family, seeds, names):
    return tester.run(family, seeds, {name: tester.WAYS[name] for name in names})


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("family", choices=tester.FAMILIES)
    parser.add_argument("--first", type=int, default=0, help="the first seed")
    parser.add_argument("--count", type=int, default=1000)
    parser.add_argument("--ways", nargs="+", choices=tester.WAYS, default=tester.HOST_WAYS)
    parser.add_argument("--jobs", type=int, default=len(os.sched_getaffinity(0)))
    parser.add_argument("--shrink", type=int, default=1, help="how many failures to shrink and print")
    args = parser.parse_args()

    seeds = range(args.first, args.first + args.count)
    with ProcessPoolExecutor(args.jobs, multiprocessing.get_context("fork")) as pool:
        shares = [pool.submit(run_share, args.family, seeds[job :: args.jobs], args.ways) for job in range(args.jobs)]
        outcomes = [share.result() for share in shares]
    failures = sorted(failure for outcome in outcomes for failure in outcome.failures.items())
    for index, (seed, verdict) in enumerate(failures):
        print(f"seed {seed}: {verdict}", flush=True)
        if index < args.shrink:
            case = tester.shrink(
                tester.FAMILIES[args.family](seed), {name: tester.WAYS[name] for name in args.ways}, verdict
            )
            print(f"// scalars: {case.scalars}\n{to_text(case.kernel)}", flush=True)
    agreed, undefined = sum(it.agreed for it in outcomes), sum(it.undefined for it in outcomes)
    print(f"{agreed} agree, {len(failures)} fail, {undefined} have no one right answer")
    sys.exit(bool(failures))


main()
