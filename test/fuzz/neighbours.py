"""Programs of every op, whose neighbours multiply by the same tiles in some of their rounds, so that they can merge.

Each finds a sequence, may return early, and has bounds and masks of its own. The tiles hold infinities and NaNs, and a
round that a program should not run may load from a wild address or divide by zero.
"""

import numpy as np

from fuzz import ops
from fuzz.program import fixed

EXTENTS = (1, 2, 3, 4, 5, 8, 8, 12, 16, 16)
WILD = 1 << 28


class Generator(ops.Generator):
    def write(self):
        rng = self.rng
        self.extents = rng.sample(EXTENTS, 3)
        self.programs, axis = rng.randint(2, 19), rng.choice((0, 0, 1, 2))
        self.grid = tuple(self.programs if at == axis else 1 for at in range(3))
        self.id = self.query("tt.get_program_id", axis)
        self.sequence, self.place = self.find_sequence()
        if rng.random() < 0.15:
            self.place = self.op("arith.subi", self.query("tt.get_num_programs", axis), self.id)
        if rng.random() < 0.5:
            self.bound = self.own_number(-1, 12)
        self.nearly_greatest = self.look_up([2**31 - rng.randint(1, 16)], self.like(self.id, 0))
        self.unless_it_returns(rng.choice((0, 0, 1, 1, 2)))

    # Scalars

    @fixed
    def query(self, name, axis):
        return self.op(name, lane="i32", shape=(), properties=f"axis = {axis} : i32")

    @fixed
    def look_up(self, numbers, index):
        start = len(self.input)
        self.input = np.concatenate([self.input, np.array(numbers, "i4").view("u1")])
        return self.load(self.pointers(0, "i32", start, index))

    def own_number(self, least, most):
        return self.look_up([self.rng.randint(least, most) for _ in range(self.programs)], self.id)

    def find_sequence(self):
        """A program's sequence, and its place in that."""
        how = self.rng.choice(("none", "none", "bisect", "bisect", "count", "table", "quotient"))
        if how == "none":
            return self.like(self.id, 0), self.id
        if how == "quotient":
            length = self.rng.randint(1, 9)
            return self.limit("divsi", self.id, length), self.limit("remsi", self.id, length)
        starts = sorted([0, *(self.rng.randrange(self.programs) for _ in range(self.rng.randint(0, 4)))])
        if how == "table":
            owners = [sum(start <= at for start in starts) - 1 for at in range(self.programs)]
            sequence = self.look_up(owners, self.id)
        else:
            sequence = self.limit("subi", (self.bisect if how == "bisect" else self.count_starts)(starts), 1)
        return sequence, self.op("arith.subi", self.id, self.look_up(starts, sequence))

    @fixed
    def bisect(self, starts):
        def halve(low, high):
            middle = self.limit("divsi", self.op("arith.addi", low, high), 2)
            is_before = self.compare("sle", self.look_up(starts, middle), self.id)
            return [self.select(is_before, self.limit("addi", middle, 1), low), self.select(is_before, high, middle)]

        ends = [self.like(self.id, 0), self.like(self.id, len(starts))]
        before = self.region(ends, "scf.condition", lambda low, high: [self.compare("slt", low, high), low, high])
        return self.emit("scf.while", ends, ends, regions=[before, self.region(ends, "scf.yield", halve)])[0]

    @fixed
    def count_starts(self, starts):
        def add(at, total):
            is_before = self.compare("sle", self.look_up(starts, at), self.id)
            return [self.op("arith.addi", total, self.op("arith.extui", is_before, lane="i32"))]

        zero, end, one = (self.like(self.id, number) for number in (0, len(starts), 1))
        region = self.region([zero, zero], "scf.yield", add)
        return self.emit("scf.for", [zero, end, one, zero], [zero], regions=[region])[0]

    def along_sequence(self, factor, least, most):
        return self.limit("addi", self.limit("muli", self.place, factor), self.rng.randint(least, most))

    # Tiles

    def fresh(self, lane, shape):
        """Most are the program's own."""
        if lane == "i1" or self.rng.random() < 0.3:
            return super().fresh(lane, shape)
        return self.load(self.input_at(lane, self.rng.choice((self.id, self.id, self.sequence)), shape))

    @fixed
    def input_at(self, lane, index, shape):
        at = self.op("arith.addi", self.positions(shape), self.splat(self.limit("muli", index, 7), shape))
        return self.pointers(0, lane, 8 * ops.INPUT_LANES * ops.LANES.index(lane) + 4096, at)

    def observe(self, value):
        value = self.convert(value, "i8") if value.lane == "i1" else value
        mask = [self.compare("slt", self.positions(value.shape), self.splat(self.bound, value.shape))]
        store = [self.own_output(value), value, *(mask if self.rng.random() < 0.15 else [])]
        if self.rng.random() < 0.15:
            self.branch(self.compare("ne", self.limit("remsi", self.id, 3), 1), lambda: self.emit("tt.store", store))
        else:
            self.emit("tt.store", store)

    @fixed
    def own_output(self, value):
        first = self.splat(self.limit("muli", self.id, value.size), value.shape)
        at = self.op("arith.addi", self.positions(value.shape), first)
        return self.pointers(1, value.lane, self.output(value.lane, (self.programs, *value.shape)), at)

    def atomics(self):
        return []

    assertion = atomics

    # The kernel

    def branch(self, condition, body):
        """Runs `body` if the condition holds, in either arm of an `if`."""

        def fill():
            body()
            return []

        arms = [self.region([], "scf.yield", fill), self.region([], "scf.yield", list)]
        if self.rng.random() < 0.5:
            condition, arms = self.limit("xori", condition, 1), arms[::-1]
        self.emit("scf.if", [condition], regions=arms)

    def unless_it_returns(self, returns):
        if returns:
            goes_on = self.compare("ne", self.own_number(0, 5), 0)
            return self.branch(goes_on, lambda: self.unless_it_returns(returns - 1))
        rows, columns = self.rng.choice(self.extents), self.rng.choice(self.extents)
        self.with_any_count(lambda: self.steps(self.rng.randint(0, 2)))
        carried = [self.tame(self.pick(("f32",), (rows, columns))), self.pick(), self.pick(shape=(rows,))]
        for _ in range(self.rng.choice((1, 1, 2))):
            carried = self.loop(carried)
        self.pool += [*carried[1:], total := self.limit("addf", carried[0], 0)]
        self.with_any_count(lambda: self.steps(self.rng.randint(0, 3)))
        for value in dict.fromkeys([total, *self.pool[-3:]]):
            self.observe(value)

    def with_any_count(self, body):
        """The control flow that `body` makes may differ between programs."""
        shared = self.count
        self.count = self.own_number(0, 3) if self.rng.random() < 0.7 else shared
        body()
        self.count = shared

    def loop(self, carried):
        rng = self.rng
        depth, lane = rng.choice(self.extents), rng.choice(("f16", "f32"))
        step = rng.choice((1, depth, 3))
        lower = rng.choice(
            (
                *[lambda: self.like(self.id, 0)] * 3,
                lambda: self.sequence,
                lambda: self.limit("muli", self.limit("divsi", self.along_sequence(1, -6, 0), 3), step),
                lambda: self.own_number(-1, step),
            )
        )()
        upper = rng.choice(
            (
                lambda: self.like(self.id, 4 * step),
                lambda: self.limit("minsi", self.along_sequence(max(step // 2, 1), 0, 3 * step), 9 * step),
                lambda: self.own_number(-1, 6 * step),
            )
        )()
        ends = [self.along_sequence(rng.randint(1, depth), 0, 4 * depth), self.along_sequence(1, -2 * depth, depth)]
        left = self.tame(self.load(self.input_at(lane, self.id, (carried[0].shape[0], depth))))
        is_carried = rng.random() < 0.25

        def body(counter, offset, total, *others):
            first = offset if is_carried else counter
            right = self.shared_tile(lane, (depth, total.shape[1]), first, ends)
            factor = self.spoilt_past(left, counter, upper) if rng.random() < 0.4 else left
            if rng.random() < 0.2:
                total = self.negated_near(total, counter, ends[0])
            total = self.op("tt.dot", factor, right, total, lane="f32", shape=total.shape)
            others = self.body([self.limit("addf", total, 0), *others], others) if rng.random() < 0.5 else others
            return [self.limit("addi", offset, depth), total, *others]

        carried = [self.like(lower, 0), *carried]
        region = self.region([lower, *carried], "scf.yield", body)
        rounds, *results = self.emit("scf.for", [lower, upper, self.like(lower, step), *carried], carried, "", [region])
        self.pool += [self.splat(rounds, (2,))] * (rng.random() < 0.2)
        return results

    def shared_tile(self, lane, shape, first, ends):
        """The same for a whole sequence, but for its mask."""
        index = self.op("arith.addi", self.range(shape[0]), self.splat(first, shape[:1]))
        masks = [self.edge(index, *it) for it in zip(("slt", "sge"), ends, strict=True) if self.rng.random() < 0.45]
        pointers = self.input_at(lane, self.op("arith.addi", first, self.limit("muli", self.sequence, 5)), shape)
        if not masks:
            return self.tame(self.load(pointers))
        mask = self.along(self.op("arith.andi", *masks) if masks[1:] else masks[0], 0, shape)
        zeros = self.constant(0, lane, shape)
        is_selected = self.rng.random() < 0.3
        return self.tame(
            self.select(mask, self.load(pointers), zeros) if is_selected else self.load(pointers, mask, zeros)
        )

    def edge(self, index, predicate, end):
        """Compares an index with an end, in one of many spellings. Some of them overflow."""
        end = self.splat(end, index.shape)
        roll = self.rng.random()
        if roll < 0.2:
            return self.compare({"slt": "sgt", "sge": "sle"}[predicate], end, index)
        if roll < 0.35:
            return self.compare(predicate, self.op("arith.subi", index, end), 0)
        if roll < 0.5:
            return self.compare(predicate, *(self.op("arith.extsi", it, lane="i64") for it in (index, end)))
        if roll < 0.7:
            shift = self.splat(self.nearly_greatest, index.shape)
            return self.compare(predicate, self.op("arith.addi", index, shift), self.op("arith.addi", end, shift))
        return self.compare(predicate, index, end)

    @fixed
    def spoilt_past(self, left, counter, upper):
        """Loads and divides in ways that fail in any round past `upper`."""
        zeros = self.limit("divsi", self.positions(left.shape), WILD)  # They keep this from being done on scalars.
        ends = self.op("arith.addi", self.splat(upper, left.shape), zeros)
        rest = self.limit("maxsi", self.op("arith.subi", ends, self.splat(counter, left.shape)), 0)
        if self.rng.random() < 0.5:
            factor = self.op("arith.divsi", self.like(rest, 2), rest)
        else:
            wild = self.select(self.compare("eq", rest, 0), self.like(rest, WILD), self.like(rest, 0))
            factor = self.limit(
                "andi", self.load(self.op("tt.addptr", self.input_at("i32", self.id, left.shape), wild)), 1
            )
        return self.op("arith.mulf", left, self.op("arith.sitofp", factor, lane=left.lane))

    def negated_near(self, total, counter, end):
        arms = [
            self.region([], "scf.yield", lambda: [self.op("arith.negf", total)]),
            self.region([], "scf.yield", lambda: [total]),
        ]
        return self.emit("scf.if", [self.compare("sgt", counter, end)], [total], regions=arms)[0]


class Case(ops.Case):
    generator = Generator
