"""A quick run of the random-program tester, and proof that it sees faults."""

import re

import anytile
import numpy as np
import pytest
from anytile.cuda.rewriting import Settings, rewrite
from fuzz import rewritten, tester
from fuzz.program import to_text, walk

pytestmark = pytest.mark.one_release

RUNS = [
    ("ops", 400, tester.HOST_WAYS),
    ("addresses", 600, tester.HOST_WAYS),
    ("padded", 400, ("cpu",)),
    ("heads", 100, ("cpu", "trimmed", "merged")),
    ("neighbours", 200, ("merged", "merged-pays")),
    ("neighbours", 60, ("merged-native", "padded-native")),
    ("ops", 20, ("cubin-pad", "cubin-split")),
    ("ops", 150, ("spirv-auto", "xe-split")),
    ("addresses", 300, ("spirv-auto",)),
    ("addresses", 30, ("gfx942", "gfx1100")),
    ("ops", 40, ("linalg",)),
    ("addresses", 40, ("linalg-O2",)),
]


def start_and_rest(family, count, ways):
    """A run's first tenth is quick, and the rest is slow."""
    name, quick = f"{family}-{'+'.join(ways)}", max(count // 10, 6)
    yield pytest.param(family, range(quick), ways, id=f"{name}-start")
    yield pytest.param(family, range(quick, count), ways, id=f"{name}-rest", marks=pytest.mark.slow)


@pytest.mark.parametrize("family,seeds,ways", [case for run in RUNS for case in start_and_rest(*run)])
def test_random_programs_agree(family, seeds, ways):
    outcome = tester.run(family, seeds, {name: tester.WAYS[name] for name in ways})
    assert outcome.failures == {}
    assert outcome.agreed > 0.8 * len(seeds)


@pytest.mark.slow
def test_triton_compiles_merged_programs():
    assert tester.run("neighbours", range(12), {"merged-cubin": tester.WAYS["merged-cubin"]}).failures == {}


def count_stores(case, kernel):
    ops = []
    arguments = case.input.view("i1"), np.zeros(case.output_bytes, "i1"), *case.scalars
    kernel.launch(case.grid, arguments, lambda location, op, program, addresses: ops.append(op))
    return ops.count("store")


def test_random_neighbours_do_run_together():
    """Programs that run together store together, so there are fewer stores."""
    cases = [tester.FAMILIES["neighbours"](seed) for seed in range(20)]
    kernels = [(case, rewritten.merged(to_text(case.kernel))) for case in cases]
    together = [
        kernel.facts
        for case, kernel in kernels
        if kernel.facts.get("is_merged")
        and count_stores(case, kernel) < count_stores(case, rewritten.Kernel(to_text(case.kernel)))
    ]
    assert len(together) >= len(cases) / 2
    assert {max(facts["programs_per_block"]) > 1 for facts in together} == {False, True}


@pytest.mark.slow
def test_random_neighbours_are_merged_for_the_generator():
    texts = [to_text(tester.FAMILIES["neighbours"](seed).kernel) for seed in range(30)]
    assert sum(max(rewritten.ForGenerator(text).sizes) > 1 for text in texts) >= len(texts) / 5
    assert sum("tile.had_few_rows" in rewritten.padded_for_generator(text).text for text in texts) >= len(texts) / 5


def test_random_heads_are_trimmed():
    texts = [to_text(tester.FAMILIES["heads"](seed).kernel) for seed in range(20)]
    on_cpu = [text for text in texts if "is trimmed" in str(anytile.explain(anytile.compile(text, "cpu")).notes)]
    for_gpu = [rewrite(text, "kernel", Settings(merge=True))[1] for text in texts]
    assert len(on_cpu) >= len(texts) * 2 / 3
    assert sum(facts["is_trimmed"] and facts.get("is_merged", False) for facts in for_gpu) >= len(texts) / 3
    for feature in ("tt.descriptor_load", "tt.make_tensor_ptr", "scf.if", "arith.xori", "arith.cmpf", "arith.divf"):
        assert any(feature in text for text in on_cpu)


def drop_fills(consumer):
    """Takes away each select with a constant that feeds `consumer`."""

    def plant(text):
        fed = set(re.findall(r"%\w+", " ".join(re.findall(rf"{consumer}.*", text))))
        return re.sub(
            r"(%\w+) = arith.select (%\w+), (%\w+), %cst\w*",
            lambda it: f"{it[1]} = arith.select {it[2]}, {it[3]}, {it[3]}" if it[1] in fed else it[0],
            text,
        )

    return plant


def drop_masks(op):
    def drop(line):
        return re.sub(r"(%\w+, %\w+), %\w+", r"\1", re.sub(r", tensor<[\dx]+i1>\)", ")", line[0]))

    return lambda text: re.sub(rf"{op} .*", drop, text)


FAULTS = {
    "no fill before a reduce": drop_fills(r'"tt\.reduce"'),
    "no fill before a dot": drop_fills(r"tt\.dot "),
    "no fill before an assert": drop_fills(r"tt\.assert "),
    "no mask on a store": drop_masks(r"tt\.store"),
    "no mask on an atomic": drop_masks(r"tt\.atomic_rmw"),
}


def faulty(plant):
    def compile(text):
        return anytile.compile(plant(rewrite(text, "kernel", Settings("pad"))[0]), "reference")

    return {"faulty": compile}


@pytest.mark.costly
@pytest.mark.parametrize("fault", FAULTS)
def test_a_planted_fault_is_caught(fault):
    ways = faulty(FAULTS[fault])
    verdicts = (tester.check(tester.FAMILIES["ops"](seed), ways) for seed in range(1500))
    verdict = next(it for it in verdicts if it not in (None, tester.UNDEFINED))
    assert "differ" in verdict or "KernelError" in verdict


def test_a_wrong_modulo_is_caught():
    ways = {"faulty": lambda text: anytile.compile(text.replace("arith.remsi", "arith.remui"), "cpu")}
    assert tester.run("addresses", range(100), ways).failures


@pytest.mark.slow
def test_a_failure_is_shrunk():
    ways = faulty(FAULTS["no fill before a reduce"])
    cases = map(tester.FAMILIES["ops"], range(1500))
    case, verdict = next((it, verdict) for it in cases if (verdict := tester.check(it, ways) or "").endswith("differ"))
    small = tester.shrink(case, ways, verdict)
    assert tester.check(small, ways).endswith("differ")
    assert len(list(walk(small.kernel))) < len(list(walk(case.kernel))) / 2
