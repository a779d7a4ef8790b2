"""Attention whose heads are padded by hand, in every way that trimming should see through.

In memory, the padding holds infinities and NaNs. So may the scales, which then turn the padding's zeros into NaN.
"""

import numpy as np

from fuzz import ops, padded
from fuzz.program import Value, fixed

TOKENS, KEYS = 160, 16
SPECIALS = (np.nan, np.inf, -np.inf)
MASKED = ("mask", "floats", "selected", "descriptor", "block pointer", "branch")
SCALED = ("loaded", "divided", "computed", "loaded rows", "divided rows", "computed rows")


class Generator(padded.Generator):
    def write(self):
        rng = self.rng
        self.head, self.padded = rng.choice(((16, 32), (24, 64), (32, 64), (40, 64), (48, 64)))
        self.scalars = [rng.randint(0, 3 * KEYS), rng.choice((0, 1, 2, 4))]
        self.grid = (rng.randint(1, 5), 1, 1)
        self.data = np.random.default_rng(rng.getrandbits(32))
        rows = rng.choice((16, 32, 32))
        program = self.op("tt.get_program_id", lane="i32", shape=(), properties="axis = 0 : i32")
        first = self.limit("muli", program, rows)
        scores, sums = self.attend(self.loader(rows)(first), first)
        self.store(scores, first)
        if sums:
            self.store(sums, first, self.is_real(sums.shape))

    def append(self, values):
        """Where they start in the input."""
        self.input = np.concatenate([self.input, values.view("u1").ravel()])
        return len(self.input) - values.nbytes

    def matrix(self):
        """If all its elements are positive, only the padding can turn an infinite scale into NaN."""
        values = self.data.integers(self.rng.choice((1, 1, -2)), 3, (TOKENS, self.padded)).astype("f2")
        values[:, self.head :] = self.data.choice(SPECIALS, (TOKENS, self.padded - self.head))
        return self.append(values)

    def scales(self, share_of_specials):
        values = self.data.choice((1, 2, 0.5, -1), TOKENS)
        specials = self.data.choice((*SPECIALS, 0), TOKENS)
        return self.append(np.where(self.data.random(TOKENS) < share_of_specials, specials, values).astype("f4"))

    @fixed
    def places(self, shape, first):
        return self.op("arith.addi", self.positions(shape), self.splat(self.limit("muli", first, shape[1]), shape))

    @fixed
    def is_real(self, shape):
        return self.along(self.below(self.range(self.padded), self.head), 1, shape)

    def loader(self, rows):
        """A function that loads the tile from a token on, in the same way each time."""
        matrix, shape = self.matrix(), (rows, self.padded)
        how = self.rng.choice(MASKED)
        steps = [(self.rng.choice(SCALED), self.scales(0.1)) for _ in range(self.rng.choice((0, 1, 1, 2)))]
        # Now and then the padding counts, and must stay.
        fill = 1 if self.rng.random() < 0.05 else 0

        def load(first):
            tile = self.masked(how, matrix, shape, first, fill)
            for step in steps:
                tile = self.op("arith.truncf", self.scale(self.convert(tile, "f32"), first, *step), lane="f16")
            return tile

        return load

    def masked(self, how, matrix, shape, first, fill):
        if how in ("descriptor", "block pointer"):
            return self.through_handle(how, matrix, shape, first)
        if how == "branch":
            arms = [
                self.region([], "scf.yield", lambda it=it: [self.masked(it, matrix, shape, first, fill)])
                for it in self.rng.choices(MASKED[:3], k=2)
            ]
            return self.emit("scf.if", [self.compare("sgt", self.count, 1)], [Value("f16", shape)], regions=arms)[0]
        pointers, mask = self.pointers(0, "f16", matrix, self.places(shape, first)), self.is_real(shape)
        other = self.constant(fill, "f16", shape)
        if how == "floats":
            number = self.select(mask, self.like(other, 1), self.like(other, 0))
            mask = self.op("arith.cmpf", number, self.like(other, 0.5), lane="i1", properties="predicate = 2 : i64")
        return self.select(mask, self.load(pointers), other) if how == "selected" else self.load(pointers, mask, other)

    @fixed
    def through_handle(self, how, matrix, shape, first):
        base, block = self.pointers(0, "f16", matrix, self.like(first, 0)), Value("f16", shape).type
        width = "i32" if how == "descriptor" else "i64"
        layout = [self.constant(it, width) for it in (TOKENS, self.head)]
        layout += [self.constant(it, "i64") for it in (self.padded, 1)]
        corner = first, self.like(first, 0)
        if how == "descriptor":
            handle = self.op("tt.make_tensor_descriptor", base, *layout, lane=f"!tt.tensordesc<{block}>")
            return self.op("tt.descriptor_load", handle, *corner, lane="f16", shape=shape)
        order = "order = array<i32: 1, 0>"
        handle = self.op("tt.make_tensor_ptr", base, *layout, *corner, lane=f"!tt.ptr<{block}>", properties=order)
        checks = "boundaryCheck = array<i32: 1>, padding = 1 : i32, operandSegmentSizes = array<i32: 1, 0, 0>"
        return self.op("tt.load", handle, lane="f16", shape=shape, properties=checks)

    def scale(self, tile, first, how, scales):
        """By a power of two, a zero, an infinity or a NaN, so the result is exact."""
        if how == "computed":
            factor = self.op("arith.divf", self.constant(1, "f32"), self.op("arith.sitofp", self.count, lane="f32"))
        elif how in ("loaded", "divided"):
            factor = self.load(self.pointers(0, "f32", scales, self.like(first, self.rng.randrange(TOKENS))))
        else:
            tokens = self.op("arith.addi", self.range(tile.shape[0]), self.splat(first, tile.shape[:1]))
            factor = self.load(self.pointers(0, "f32", scales, tokens))
        if how == "computed rows":
            factor = self.op("arith.divf", self.like(factor, 1), self.op("math.absf", factor))
        factor = self.along(factor, 0, tile.shape) if factor.shape else self.splat(factor, tile.shape)
        return self.op("arith.divf" if how.startswith("divided") else "arith.mulf", tile, factor)

    def attend(self, query, first):
        """The sum of all scores, and sometimes that of their products with values."""
        rows = query.shape[0]
        load_key, load_value = self.loader(KEYS), self.loader(KEYS) if self.rng.random() < 0.6 else None
        is_prefetched = self.rng.random() < 0.3
        zero = self.like(first, 0)
        end = self.limit("addi", self.limit("divsi", first, 2), KEYS) if self.rng.random() < 0.5 else self.bound

        def body(start, scores, sums, ahead):
            key = ahead if is_prefetched else load_key(start)
            ahead = load_key(self.limit("addi", start, KEYS)) if is_prefetched else ahead
            new = self.op(
                "tt.dot", query, self.transpose(key, (1, 0)), self.like(scores, 0), lane="f32", shape=scores.shape
            )
            if load_value:
                weights = self.convert(self.tame(new), "f16")
                sums = self.op("tt.dot", weights, load_value(start), sums, lane="f32", shape=sums.shape)
            return [self.op("arith.addf", scores, new), sums, ahead]

        carried = [self.constant(0, "f32", (rows, KEYS)), self.constant(0, "f32", (rows, self.padded)), load_key(zero)]
        region = self.region([zero, *carried], "scf.yield", body)
        scores, sums, _ = self.emit("scf.for", [zero, end, self.like(zero, KEYS), *carried], carried, regions=[region])
        return scores, sums if load_value else None

    def store(self, tile, first, *mask):
        offset = self.output("f32", (self.grid[0], *tile.shape))
        pointers = self.pointers(1, "f32", offset, self.places(tile.shape, first))
        self.emit("tt.store", [pointers, self.limit("addf", tile, 0), *mask])


class Case(ops.Case):
    generator = Generator
