"""Programs that share memory: those that wait for each other, and the races that strict mode finds."""

import random

import anytile
import numpy as np
import pytest
import triton
import triton.language as tl

STRICT = {"anytile_checked": "strict"}


def races(pattern=""):
    return pytest.raises(anytile.KernelError, match="(?s)races with another program's .*" + pattern)


@triton.jit
def barrier(arrived, data, out, SEM: tl.constexpr):
    me, count = tl.program_id(0), tl.num_programs(0)
    tl.store(data + me, me + 1)
    tl.atomic_add(arrived, 1, sem=SEM)
    while tl.atomic_add(arrived, 0, sem=SEM) < count:
        pass
    tl.store(out + me, tl.load(data + (me + 1) % count))


@triton.jit
def look_ahead(ready, totals, out):
    """Each program waits for the next one."""
    me, total = tl.program_id(0), 1
    if me + 1 < tl.num_programs(0):
        while tl.load(ready + me + 1, volatile=True) == 0:
            pass
        total += tl.load(totals + me + 1)
    tl.store(totals + me, total)
    tl.atomic_xchg(ready + me, 1, sem="release")
    tl.store(out + me, total)


@pytest.mark.parametrize("way", [{}, {"checked": "strict"}, {"device": "reference"}], ids=str)
def test_programs_that_wait_for_each_other_finish(cpu, way):
    anytile.enable(**{"device": "cpu"} | way)
    count = 40 if "device" in way else 300
    arrived, data, out = np.zeros((3, count), np.int32)
    barrier[(count,)](arrived, data, out, "acq_rel", launch_cooperative_grid=True)
    assert (out == np.roll(np.arange(1, count + 1), -1)).all()
    ready, totals, out = np.zeros((3, count), np.int32)
    look_ahead[(count,)](ready, totals, out)
    assert (out == np.arange(count, 0, -1)).all()


def test_a_fault_ends_the_programs_that_wait(cpu):
    arrived, out = np.zeros((2, 50), np.int32)
    with pytest.raises(anytile.KernelError, match=r"out of the bounds of data, in program \(49, 0, 0\)"):
        barrier[(50,)](arrived, np.zeros(49, np.int32), out, "acq_rel", anytile_checked=True)


def test_relaxed_atomics_order_nothing(cpu):
    with races(r"tl.store\(out.*that store is here.*tl.store\(data \+ me"):
        barrier[(4,)](*np.zeros((3, 4), np.int32), "relaxed", **STRICT)


@triton.jit
def locked_sum(locks, totals, source, GROUPS: tl.constexpr, HOLDS: tl.constexpr):
    me, i = tl.program_id(0), tl.arange(0, 24)
    lock, total = locks + me % GROUPS, totals + me % 2 * 24 + i
    while tl.atomic_cas(lock, 0, 1) == 1:
        pass
    new = tl.load(total) + tl.load(source + me * 24 + i)
    if not HOLDS:
        tl.atomic_xchg(lock, 0)
    tl.store(total, new)
    if HOLDS:
        tl.atomic_xchg(lock, 0)


@pytest.mark.parametrize(("groups", "holds", "is_sound"), [(1, 1, 1), (2, 1, 1), (3, 1, 0), (2, 0, 0)])
def test_a_lock_orders_what_it_guards(cpu, groups, holds, is_sound):
    source, totals = np.arange(50 * 48, dtype=np.int32).reshape(50, 48), np.zeros(48, np.int32)
    arguments = np.zeros(3, np.int32), totals, source, groups, holds
    if is_sound:
        locked_sum[(100,)](*arguments, **STRICT)
        assert (totals == source.sum(0)).all()
    else:
        with races():
            locked_sum[(100,)](*arguments, **STRICT)


@pytest.mark.parametrize("looks", [True, False])
def test_only_a_program_that_knows_itself_to_be_last_may_read_everything(cpu, looks):
    @triton.jit
    def kernel(count, parts, out, LOOKS: tl.constexpr):
        tl.store(parts + tl.program_id(0), tl.program_id(0))
        before = tl.atomic_add(count, 1)
        if (before if LOOKS else tl.program_id(0)) == 19:
            tl.store(out, tl.sum(tl.load(parts + tl.arange(0, 20)), 0))

    count, parts, out = np.zeros((3, 20), np.int32)
    if looks:
        kernel[(20,)](count, parts, out, looks, **STRICT)
        assert out[0] == sum(range(20))
    else:
        with races():
            kernel[(20,)](count, parts, out, looks, **STRICT)


def test_stores_race_only_if_they_differ(cpu):
    @triton.jit
    def kernel(out, step):
        tl.store(out + tl.arange(0, 4), 7 + step * tl.program_id(1))
        tl.store(out + 4 + tl.program_id(1), tl.load(out))

    kernel[(1, 3)](out := np.zeros(7, np.int32), 0, **STRICT)
    assert (out == 7).all()
    with races(r"offset 0 of out, in program \(0, 1, 0\).*that store is here, in program \(0, 0, 0\)"):
        kernel[(1, 3)](out, 2, **STRICT)


def test_arguments_that_overlap_race(cpu):
    @triton.jit
    def kernel(source, out):
        at = tl.program_id(0) * 4 + tl.arange(0, 4)
        tl.store(out + at, tl.load(source + at) + 1)

    whole = np.zeros(13, np.int32)
    kernel[(3,)](whole, whole, **STRICT)
    assert whole.sum() == 12
    with races():
        kernel[(3,)](whole[1:], whole, **STRICT)


@triton.jit
def scripted(script, memory, sink):
    """Each program makes three accesses, each with a kind, a start in bytes and a count."""
    i = tl.arange(0, 8)
    for step in range(3):
        row = script + (tl.program_id(0) * 3 + step) * 3
        kind, start, mask = tl.load(row), memory + tl.load(row + 1), i < tl.load(row + 2)
        words = start.to(tl.pointer_type(tl.int32)) + i
        if kind == 0:
            tl.store(sink + tl.program_id(0), tl.sum(tl.load(words, mask, 0), 0))
        elif kind == 1:
            tl.store(words, (tl.program_id(0) + 1) * 0x01010101, mask)
        elif kind == 2:
            tl.store(start + 3 * i, tl.program_id(0) + 1, mask)
        else:
            tl.atomic_add(words, 1, mask)


def test_random_accesses_race_exactly_when_a_search_of_all_pairs_says_so(cpu):
    rng, outcomes = random.Random(0), []
    whole = np.zeros(1 << 16, np.int8)
    memory = whole[-whole.ctypes.data % (1 << 14) + (1 << 14) - 128 :]  # It crosses a page of the shadow.
    for _ in range(600):
        kinds = rng.choice([(0, 0, 1), (0, 3), (0, 0, 0, 2), (3, 3, 3, 1), (0, 1, 2, 3)])
        script = [(rng.choice(kinds), 4 * rng.randrange(64), rng.randrange(6)) for _ in range(9)]
        touched = [
            set(range(start, start + 3 * count, 3) if kind == 2 else range(start, start + 4 * count))
            for kind, start, count in script
        ]
        expected = any(
            first // 3 != second // 3
            and touched[first] & touched[second]
            and {script[first][0], script[second][0]} not in ({0}, {3})
            for first in range(9)
            for second in range(first)
        )
        try:
            scripted[(3,)](np.array(script, np.int32), memory, np.zeros(3, np.int32), **STRICT)
            outcomes.append(False)
        except anytile.KernelError as error:
            outcomes.append("races" in str(error))
        assert outcomes[-1] == expected, script
    assert 150 < sum(outcomes) < 450
