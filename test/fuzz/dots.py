"""Random kernels for the Hopper generator: matmuls, attention and chains of dots.

Inputs are small whole numbers, and a bound on each tile keeps every sum exact, so results must equal the reference's.
Only a softmax is compared with a tolerance.
"""

import dataclasses
import random

import torch

from fuzz.matrices import Axis, Writer, round_up

LARGEST_INPUT = 2
LARGEST_OPERAND = 64
LARGEST_SUM = 2**21
MOST_PRODUCTS = 12_000_000
"""Bounds the time that the reference takes."""
SHARED_BYTES = 224 * 1024
SUM_REGISTERS = {64: 214, 128: 214, 192: 134, 256: 86}
"""What a thread has for its sums, by the rows of the tile."""


@dataclasses.dataclass
class Tile:
    """A tile of f32, whose elements are whole numbers no larger than `bound`."""

    name: str
    columns: Axis
    bound: int


class Kernel(Writer):
    """A subclass writes the body. It may be too large for a multiprocessor: see `fits`."""

    def __init__(self, random, has_few_rows=False):
        super().__init__(random, random.choice([torch.float16, torch.bfloat16]), random.choice([1, 1, 2, 3]))
        self.narrow_type = "tl.float16" if self.dtype == torch.float16 else "tl.bfloat16"
        self.tolerance = 0.0
        self.registers = self.shared_bytes = self.products = 0
        if has_few_rows:
            self.rows = self.axis("m", random.choice([8, 16, 16, 32, 64]), random.randint(1, 9))
        else:
            self.rows = self.axis("m", random.choice([64, 128, 128, 192, 256]), random.choice([1, 2, 2, 3]))
        self.programs = self.rows.steps
        self.line("head, copy = tl.program_id(1), tl.program_id(2)")
        self.write_body()

    def write_body(self):
        raise NotImplementedError

    def fits(self):
        return (
            self.registers <= SUM_REGISTERS[max(self.rows.block, 64)]
            and self.shared_bytes <= SHARED_BYTES
            and self.products * self.programs * self.heads <= MOST_PRODUCTS
        )

    def block(self, granule):
        if self.chance(0.3):
            return self.random.choice([16, 32, 64, 64, 128, 128, 256])
        return self.random.randrange(granule, self.random.choice([64, 128, 256]) + 1, granule)

    def loop_axis(self, name, granule=16):
        return self.axis(name, self.block(granule), self.random.choice([1, 2, 3, 3, 5, 6, 10]))

    def whole_axis(self, name, granule=8):
        axis = self.axis(name, self.block(granule), 1, ragged=0.15)
        self.place(axis, "0")
        return axis

    def count_shared(self, outer, inner, element_bytes=2):
        slots = 2 if self.loops else 1
        self.shared_bytes += slots * round_up(outer.block * round_up(inner.block * element_bytes, 128), 1024)

    def load(self, matrix, rows, columns, may_transpose=True):
        self.count_shared(*matrix.axes, self.arguments[matrix.name].element_size())
        return super().load(matrix, rows, columns, may_transpose)

    def left_matrix(self, depth):
        """Only a depth that is a multiple of 16 may run across the rows of memory."""
        return self.matrix(self.rows, depth, transposed=0.25 if depth.block % 16 == 0 else 0)

    def right_matrix(self, depth, columns):
        group = self.random.choice([1, 1, 2, self.heads])
        return self.matrix(depth, columns, transposed=0.5 if depth.block % 16 == 0 else 1, group=group)

    def load_tile(self, columns):
        """A tile for elementwise work."""
        matrix = self.matrix(self.rows, columns, transposed=0, dtype=self.random.choice([self.dtype, torch.float32]))
        loaded = self.load(matrix, self.rows, columns)
        return Tile(self.define("x", f"{loaded}.to(tl.float32)"), columns, LARGEST_INPUT)

    def load_left(self, depth):
        """Gives an operand and its bound. Some are computed on the way."""
        if self.chance(0.8):
            return self.load(self.left_matrix(depth), self.rows, depth), LARGEST_INPUT
        self.count_shared(self.rows, depth)
        self.registers += depth.block // 4 if self.loops else 0
        return self.narrow(self.elementwise(self.load_tile(depth), most=2))

    def hashed(self, tile):
        """A small tile that any fault in this one changes."""
        expression = self.random.choice(["({}.to(tl.int32) % 7)", "(({}.to(tl.int32) & 7) - 3)"]).format(tile.name)
        return Tile(self.define("x", f"{expression}.to(tl.float32)"), tile.columns, 6)

    def at_most(self, tile, bound):
        return tile if tile.bound <= bound else self.hashed(tile)

    def narrow(self, tile):
        tile = self.at_most(tile, LARGEST_OPERAND)
        return self.define("operand", f"{tile.name}.to({self.narrow_type})"), tile.bound

    def index_mask(self, columns):
        row, column = "m[:, None]", f"{columns.name}[None, :]"
        distance = self.random.randrange(-40, 200)
        return self.random.choice(
            [
                f"{row} >= {column}",
                f"{row} + {distance} > {column}",
                f"{column} < {columns.limit}",
                f"({row} < M) & ({column} < {columns.limit})",
                f"({row} >= {column}) & ({row} - {column} < {abs(distance)})",
                f"~({column} > {row} + {distance}) | ({column} < 4)",
                f"({row} + {column}) % 3 != 0",
            ]
        )

    def elementwise_step(self, tile):
        tile = self.at_most(tile, LARGEST_SUM // 4)
        x, columns, bound = tile.name, tile.columns, tile.bound
        steps = [
            lambda: (f"{x} * 2 + 1", 2 * bound + 1),
            lambda: (f"{x} * {self.number(self.fresh('scale'), -2.0)}", 2 * bound),
            lambda: (f"tl.maximum({x}, 0.0)", bound),
            lambda: (f"tl.where({x} > 1, {x}, -2 * {x})", 2 * bound),
            lambda: (f"tl.abs({x}) - 3", bound + 3),
            lambda: (f"tl.floor({x} * 0.5)", bound),
            lambda: (f"{x}.to(tl.bfloat16).to(tl.float32)", 2 * bound),
            lambda: (f"{x} + {self.load_vector(columns)}[None, :]", bound + LARGEST_INPUT),
            lambda: (f"{x} * {self.load_vector(self.rows)}[:, None]", bound * LARGEST_INPUT),
            lambda: (f"{x} + {self.load_tile(columns).name}", bound + LARGEST_INPUT),
            lambda: (f"{x} + (m[:, None] - {columns.name}[None, :])", bound + 4096),
            lambda: (f"{x} - tl.{self.random.choice(['max', 'min'])}({x}, 1)[:, None]", 2 * bound),
            lambda: (f"{x} + tl.sum({self.hashed(tile).name}, 1, keep_dims=True)", bound + 6 * columns.block),
            lambda: (f"tl.where({self.index_mask(columns)}, {x}, {self.random.choice([0.0, -3.0])})", bound + 3),
            lambda: (f"{x} * 2 + tl.where({self.index_mask(columns)}, 0.0, -5.0)", 2 * bound + 5),
            lambda: (f"{x} + 1 if (start_m + {columns.start} + head) % 3 == 0 else -{x}", bound + 1),
        ]
        expression, bound = self.random.choice(steps)()
        return Tile(self.define("x", expression), columns, bound)

    def elementwise(self, tile, most=3):
        for _ in range(self.random.randint(0, most)):
            tile = self.elementwise_step(tile)
        return tile

    def zeros(self, columns):
        self.registers += columns.block // 2
        return Tile(self.define("sums", f"tl.zeros(({self.rows.block}, {columns.block}), tl.float32)"), columns, 0)

    def count_dot(self, depth, columns):
        products = self.rows.block * depth.block * columns.block
        for loop in self.loops:
            products *= loop.axis.steps
        self.products += products

    def dot(self, left, depth, columns, right=None):
        name, bound = left
        right = right or self.load(self.right_matrix(depth, columns), depth, columns)
        self.count_dot(depth, columns)
        self.registers += columns.block // 2 if self.loops else 0
        return Tile(self.define("x", f"tl.dot({name}, {right})"), columns, bound * LARGEST_INPUT * depth.block)

    def accumulate(self, sums, left, depth, right=None):
        name, bound = left
        right = right or self.load(self.right_matrix(depth, sums.columns), depth, sums.columns)
        self.count_dot(depth, sums.columns)
        form = self.random.choice(["{0} += tl.dot({1}, {2})", "{0} = tl.dot({1}, {2}, {0})"])
        self.line(form.format(sums.name, name, right))
        sums.bound += bound * LARGEST_INPUT * depth.block * depth.steps

    def write_epilogue(self, tile, part="0", parts=1):
        tile = self.elementwise(tile)
        if self.chance(0.2):
            reduced = self.at_most(tile, LARGEST_SUM // 256).name
            self.store_vector(f"tl.{self.random.choice(['sum', 'max', 'min'])}({reduced}, 1)", self.rows, part, parts)
        if parts == 1 and self.chance(0.2):
            tile = self.dot(self.narrow(tile), tile.columns, self.whole_axis("p"))
            self.registers = max(self.registers, tile.columns.block // 2)
        self.store(tile.name, self.rows, tile.columns)


class Matmul(Kernel):
    def place_program(self, columns):
        self.programs *= columns.steps
        rows = self.rows
        self.line(f"count_m, count_n = tl.cdiv(M, {rows.block}), tl.cdiv(N, {columns.block})")
        if self.chance(0.3):
            self.line("first = tl.program_id(0) // (2 * count_n) * 2")
            self.line("place, height = tl.program_id(0) % (2 * count_n), tl.minimum(count_m - first, 2)")
            self.line("tile_m, tile_n = first + place % height, place // height")
        else:
            self.line("tile_m, tile_n = tl.program_id(0) // count_n, tl.program_id(0) % count_n")
        self.place(rows, f"tile_m * {rows.block}")
        self.place(columns, f"tile_n * {columns.block}")

    def write_body(self):
        columns = self.axis("n", self.block(8), self.random.choice([1, 1, 2, 3]))
        self.place_program(columns)
        sums = self.zeros(columns)
        gate = self.zeros(columns) if self.chance(0.15) else None
        for name in ["k", "j"] if self.chance(0.15) else ["k"]:
            depth = self.loop_axis(name, self.random.choice([8, 16, 16]))
            with self.loop(depth):
                left = self.load_left(depth)
                self.accumulate(sums, left, depth)
                if gate:
                    self.accumulate(gate, left, depth)
                elif self.chance(0.1):
                    self.accumulate(sums, self.load_left(depth), depth)
        if gate:
            sums, gate = self.at_most(sums, LARGEST_SUM // 8), self.hashed(gate)
            sums = Tile(self.define("x", f"{sums.name} * {gate.name}"), columns, sums.bound * gate.bound)
        self.write_epilogue(sums, "tile_n", columns.steps)


class ByteMatmul(Matmul):
    """Of fp8 or int8. Its scales are applied in each round, or left to the epilogue."""

    def write_body(self):
        dtype = self.random.choice([torch.float8_e4m3fn, torch.float8_e5m2, torch.int8])
        sum_type = "tl.int32" if dtype == torch.int8 else "tl.float32"
        columns = self.axis("n", self.block(16), self.random.choice([1, 1, 2, 3]))
        self.place_program(columns)
        depth, has_scales = self.loop_axis("k"), self.chance(0.4)
        self.registers = columns.block if has_scales else columns.block // 2
        shape = self.rows.block, columns.block
        sums = self.define("sums", f"tl.zeros({shape}, {'tl.float32' if has_scales else sum_type})")
        with self.loop(depth):
            left = self.load(self.matrix(self.rows, depth, transposed=0, dtype=dtype), self.rows, depth)
            right = self.load(self.matrix(depth, columns, transposed=1, dtype=dtype), depth, columns)
            self.count_dot(depth, columns)
            if has_scales:
                scales = f"{self.load_vector(self.rows)}[:, None] * {self.load_vector(columns)}[None, :]"
                self.line(f"{sums} += tl.dot({left}, {right}) * {scales}")
            else:
                self.line(f"{sums} = tl.dot({left}, {right}, {sums}, out_dtype={sum_type})")
        total = Tile(self.define("x", f"{sums}.to(tl.float32)"), columns, LARGEST_INPUT**4 * depth.extent)
        self.write_epilogue(total, "tile_n", columns.steps)


class Attention(Kernel):
    def ranges(self, keys):
        """The first key and the end of each loop, and the mask that its scores need."""
        causal, block = "m[:, None] >= n[None, :]", keys.block
        end, diagonal = f"tl.minimum(start_m + {self.rows.block}, N)", f"tl.minimum(start_m, N) // {block} * {block}"
        window = self.random.randrange(8, 200)
        return self.random.choice(
            [
                [("0", "N", None)],
                [("0", "N", "n[None, :] < N")],
                [("0", end, causal)],
                [("0", diagonal, None), (diagonal, end, causal)],
                [
                    (
                        f"tl.maximum(start_m - {window}, 0) // {block} * {block}",
                        end,
                        f"({causal}) & (m[:, None] - n[None, :] <= {window})",
                    )
                ],
            ]
        )

    def write_softmax(self, scores, mask, sums, value):
        scale = 3 / scores.bound**0.5
        self.line(f"logits = {scores.name} * {scale:.4f}")
        if self.chance(0.2):
            self.line("logits = 8 * (2 * tl.sigmoid(logits * 0.25) - 1)")
        if mask:
            hidden = "float('-inf')" if "<=" not in mask else "-1.0e4"
            forms = [f"logits = tl.where({mask}, logits, {hidden})", f"logits += tl.where({mask}, 0.0, {hidden})"]
            self.line(self.random.choice(forms))
        exp = self.random.choice(["tl.exp", "tl.exp2"])
        self.line("new_top = tl.maximum(top, tl.max(logits, 1))")
        self.line(f"shares, fade = {exp}(logits - new_top[:, None]), {exp}(top - new_top)")
        self.line("top, weight = new_top, weight * fade + tl.sum(shares, 1)")
        self.line(f"{sums.name} *= fade[:, None]")
        self.accumulate(sums, (f"shares.to({self.narrow_type})", 1), scores.columns, value())

    def write_exact_step(self, scores, mask, sums, value):
        """Has the shape of a softmax, with signs for its factors."""
        scores = self.at_most(scores, LARGEST_OPERAND)
        if mask:
            scores.name = self.define("x", f"tl.where({mask}, {scores.name}, 0.0)")
        if self.chance(0.6):
            self.line(f"top = tl.maximum(top, tl.max({scores.name}, 1))")
            self.line(f"fade = 1.0 - 2.0 * (tl.sum({scores.name}, 1).to(tl.int32) & 1)")
            self.line(f"weight = weight * fade + tl.sum({scores.name}, 1)")
            self.line(f"{sums.name} *= fade[:, None]")
        self.accumulate(sums, self.narrow(scores), scores.columns, value())

    def write_body(self):
        self.place(self.rows, f"tl.program_id(0) * {self.rows.block}")
        keys, depth = self.loop_axis("n"), self.whole_axis("d")
        width = depth if self.chance(0.6) else self.whole_axis("e")
        has_softmax = self.chance(0.35)
        query, sums = self.load_left(depth), self.zeros(width)
        self.line(f"top = tl.full(({self.rows.block},), float('-inf'), tl.float32)")
        self.line(f"weight = tl.full(({self.rows.block},), 1.0, tl.float32)")
        key_matrix, value_matrix = self.right_matrix(depth, keys), self.right_matrix(keys, width)
        for first, end, mask in self.ranges(keys):
            self.registers = width.block // 2
            with self.loop(keys, first, end):
                key = self.load(key_matrix, depth, keys)
                early = self.load(value_matrix, keys, width) if self.chance(0.3) else None
                scores = self.elementwise(self.dot(query, depth, keys, key), most=2)
                write_step = self.write_softmax if has_softmax else self.write_exact_step
                write_step(scores, mask, sums, lambda early=early: early or self.load(value_matrix, keys, width))
        if not has_softmax:
            self.store_vector(self.random.choice(["top", "weight"]), self.rows)
            self.write_epilogue(sums)
            return
        self.tolerance = 4 * torch.finfo(self.dtype).eps
        if self.chance(0.5):
            self.store_vector("top + tl.log2(weight)", self.rows)
        self.store(self.define("x", f"{sums.name} / weight[:, None]"), self.rows, width)


class Gradient(Kernel):
    """As in attention's backward pass, two products meet in a third, and one tile is read in both orders."""

    def write_body(self):
        self.place(self.rows, f"tl.program_id(0) * {self.rows.block}")
        keys, depth = self.loop_axis("n"), self.whole_axis("d")
        query, gradient, sums = self.load_left(depth), self.load_left(depth), self.zeros(depth)
        with self.loop(keys):
            key = self.load(self.right_matrix(depth, keys), depth, keys)
            scores = self.hashed(self.elementwise(self.dot(query, depth, keys, key), most=1))
            changes = self.dot(gradient, depth, keys)
            both = Tile(self.define("x", f"{scores.name} * {changes.name}"), keys, scores.bound * changes.bound)
            self.accumulate(sums, self.narrow(both), keys, f"tl.trans({key})")
        self.write_epilogue(sums)


class TwoGradients(Kernel):
    """As for the keys and the values, two sums are carried. With a wide head, they do not fit together."""

    def write_body(self):
        self.place(self.rows, f"tl.program_id(0) * {self.rows.block}")
        queries, depth = self.loop_axis("n"), self.whole_axis("d")
        key, value = self.load_left(depth), self.load_left(depth)
        first, second = self.zeros(depth), self.zeros(depth)
        with self.loop(queries):
            query, gradient = (self.load(self.right_matrix(depth, queries), depth, queries) for _ in range(2))
            scores = self.hashed(self.elementwise(self.dot(key, depth, queries, query), most=1))
            self.accumulate(first, self.narrow(scores), queries, f"tl.trans({gradient})")
            changes = self.elementwise(self.dot(value, depth, queries, gradient), most=1)
            both = self.define("x", f"{scores.name} * {self.hashed(changes).name}")
            self.accumulate(second, self.narrow(Tile(both, queries, scores.bound * 6)), queries, f"tl.trans({query})")
        if self.registers > SUM_REGISTERS[64]:
            self.registers -= depth.block // 2
            self.count_shared(self.rows, depth, 4)
        self.store(first.name, self.rows, depth)
        self.write_epilogue(second)


class Layers(Kernel):
    """Two or three layers, of which the first may have a loop of its own. The last is summed or stored in the loop."""

    def write_body(self):
        self.place(self.rows, f"tl.program_id(0) * {self.rows.block}")
        hidden, is_nested = self.loop_axis("n", self.random.choice([8, 16])), self.chance(0.4)
        depth = self.loop_axis("k") if is_nested else self.whole_axis("k")
        middle = self.whole_axis("d") if self.chance(0.25) else None
        inputs = None if is_nested else self.load_left(depth)
        sums = self.zeros(self.whole_axis("e")) if self.chance(0.8) else None
        with self.loop(hidden):
            if is_nested:
                tile = self.zeros(hidden)
                with self.loop(depth):
                    self.accumulate(tile, self.load_left(depth), depth)
            else:
                tile = self.dot(inputs, depth, hidden)
            tile = self.elementwise(tile, most=2)
            if not sums:
                self.store(tile.name, self.rows, hidden)
                return
            if middle:
                tile = self.hashed(self.dot(self.narrow(tile), hidden, middle))
            self.accumulate(sums, self.narrow(tile), tile.columns)
        sums.bound *= hidden.steps if middle else 1
        self.write_epilogue(sums)


def random_schedule(random):
    """Choices that fit any kernel. Those that do not apply to it are ignored."""
    choices = {"slots": [2, 3, 5], "persist": [0, 1], "longest_first": [0, 1], "rotate": [0]}
    choices |= {name: [0, 1] for name in ("take_turns", "prepare_early", "wait_late")}
    return ",".join(f"{name}={random.choice(values)}" for name, values in choices.items() if random.random() < 0.4)


def random_kernel(seed, has_bytes=False, has_few_rows=False):
    generator = random.Random(seed)
    families = [Matmul, Matmul, Attention, Attention, Attention, Gradient, TwoGradients, Layers]
    family = ByteMatmul if has_bytes else generator.choice(families)
    while not (kernel := family(generator, has_few_rows)).fits():
        pass
    return kernel
