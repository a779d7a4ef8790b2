"""A small model of Triton IR: enough to print a kernel, and to shrink it."""

import dataclasses
import math
import re


def bits_of(lane):
    return int(re.search(r"\d+", lane)[0])


def is_float(lane):
    return lane[0] in "fb"


def type_of(lane, shape):
    return f"tensor<{'x'.join(map(str, shape))}x{lane}>" if shape else lane


@dataclasses.dataclass(eq=False)
class Value:
    lane: str
    shape: tuple = ()
    name: str = ""

    @property
    def type(self):
        return type_of(self.lane, self.shape)

    @property
    def size(self):
        return math.prod(self.shape)


@dataclasses.dataclass(eq=False)
class Block:
    arguments: list
    ops: list = dataclasses.field(default_factory=list)


@dataclasses.dataclass(eq=False)
class Op:
    name: str
    operands: list
    results: list
    properties: str = ""
    regions: list = dataclasses.field(default_factory=list)
    is_fixed: bool = False


def fixed(method):
    """Shrinking leaves alone the ops that this method makes, since they keep the kernel's answer unique."""

    def wrapper(self, *args, **kwargs):
        before, self.is_fixing = self.is_fixing, True
        result = method(self, *args, **kwargs)
        self.is_fixing = before
        return result

    return wrapper


def walk(block):
    """Every op, with its block."""
    for op in list(block.ops):
        yield block, op
        for region in op.regions:
            yield from walk(region)


def to_text(kernel):
    """The kernel in MLIR's generic form."""
    names = {}

    def name(value):
        return names.setdefault(value, f"%{value.name or f'v{len(names)}'}")

    def declare(values):
        return ", ".join(f"{name(value)}: {value.type}" for value in values)

    def lines(block, indent):
        for op in block.ops:
            results = ", ".join(map(name, op.results)) + " = " if op.results else ""
            properties = f" <{{{op.properties}}}>" if op.properties else ""
            head = f'{indent}{results}"{op.name}"({", ".join(map(name, op.operands))}){properties}'
            for index, region in enumerate(op.regions):
                yield f"{head} ({{" if index == 0 else f"{indent}}}, {{"
                yield f"{indent}^bb0({declare(region.arguments)}):"
                yield from lines(region, indent + "  ")
            types = [", ".join(value.type for value in values) for values in (op.operands, op.results)]
            yield f"{indent + '})' if op.regions else head} : ({types[0]}) -> ({types[1]})"

    return "\n".join(
        [f"tt.func public @kernel({declare(kernel.arguments)}) {{", *lines(kernel, "  "), "  tt.return", "}"]
    )


class Builder:
    """Appends ops to a block."""

    INTEGER_PREDICATES = ("eq", "ne", "slt", "sle", "sgt", "sge", "ult", "ule", "ugt", "uge")

    def __init__(self, arguments):
        self.kernel = self.block = Block(arguments)
        self.is_fixing = False

    def emit(self, name, operands, results=(), properties="", regions=()):
        results = [Value(result.lane, result.shape) for result in results]
        self.block.ops.append(Op(name, list(operands), results, properties, list(regions), self.is_fixing))
        return results

    def op(self, name, *operands, lane=None, shape=None, properties=""):
        """An op with one result, whose type is by default that of its first operand."""
        result = Value(lane or operands[0].lane, operands[0].shape if shape is None else tuple(shape))
        return self.emit(name, operands, [result], properties)[0]

    def region(self, like, terminator, body):
        """A block whose arguments have the types of `like`. `body` fills it, and returns what it yields."""
        outer, self.block = self.block, Block([Value(value.lane, value.shape) for value in like])
        self.emit(terminator, body(*self.block.arguments))
        inner, self.block = self.block, outer
        return inner

    def constant(self, number, lane, shape=()):
        text = f"{number:.17e}" if is_float(lane) else str(int(number))
        value = f"dense<{text}>" if shape else text
        return self.op("arith.constant", lane=lane, shape=shape, properties=f"value = {value} : {type_of(lane, shape)}")

    def like(self, value, number):
        return self.constant(number, value.lane, value.shape)

    def splat(self, scalar, shape):
        return self.op("tt.splat", scalar, shape=shape) if shape else scalar

    def range(self, size, start=0):
        return self.op(
            "tt.make_range", lane="i32", shape=(size,), properties=f"start = {start} : i32, end = {start + size} : i32"
        )

    def expand(self, tile, axis):
        return self.op(
            "tt.expand_dims", tile, shape=(*tile.shape[:axis], 1, *tile.shape[axis:]), properties=f"axis = {axis} : i32"
        )

    def broadcast(self, tile, shape):
        if tile.shape == tuple(shape):
            return tile
        return self.op("tt.broadcast", tile, shape=shape) if tile.shape else self.splat(tile, shape)

    def along(self, vector, axis, shape):
        for other in range(len(shape)):
            vector = vector if other == axis else self.expand(vector, other)
        return self.broadcast(vector, shape)

    def transpose(self, tile, order):
        shape = [tile.shape[axis] for axis in order]
        return self.op("tt.trans", tile, shape=shape, properties=f"order = array<i32: {', '.join(map(str, order))}>")

    @fixed
    def positions(self, shape):
        """Each lane's row-major position."""
        total = self.constant(0, "i32", shape)
        for axis, extent in enumerate(shape):
            steps = self.range(extent)
            steps = self.op("arith.muli", steps, self.like(steps, math.prod(shape[axis + 1 :])))
            total = self.op("arith.addi", total, self.along(steps, axis, shape))
        return total

    @fixed
    def limit(self, name, x, number):
        return self.op(f"arith.{name}", x, self.like(x, number))

    def compare(self, predicate, x, y):
        y = y if isinstance(y, Value) else self.like(x, y)
        return self.op(
            "arith.cmpi", x, y, lane="i1", properties=f"predicate = {self.INTEGER_PREDICATES.index(predicate)} : i64"
        )

    def select(self, condition, x, y):
        return self.op("arith.select", condition, x, y, lane=x.lane, shape=x.shape)

    def load(self, pointers, mask=None, other=None):
        sizes = f"operandSegmentSizes = array<i32: 1, {int(bool(mask))}, {int(bool(other))}>"
        return self.op("tt.load", *filter(None, (pointers, mask, other)), lane=pointers.lane[8:-1], properties=sizes)

    def atomic(self, kind, pointers, value, mask=None):
        properties = f"atomic_rmw_op = {kind} : i32, sem = 4 : i32, scope = 1 : i32"
        return self.op("tt.atomic_rmw", *filter(None, (pointers, value, mask)), lane=value.lane, properties=properties)


def _remove_dead(kernel):
    effects = ("tt.store", "tt.atomic_rmw", "tt.atomic_cas", "tt.assert")
    while True:
        used = {operand for _, op in walk(kernel) for operand in op.operands}
        dead = [
            (block, op)
            for block, op in walk(kernel)
            if op.results
            and used.isdisjoint(op.results)
            and not any(inner.name in effects for _, inner in walk(Block([], [op])))
        ]
        if not dead:
            return
        for block, op in dead:
            block.ops.remove(op)


def _replace(kernel, old, new):
    for _, op in walk(kernel):
        op.operands = [new if operand is old else operand for operand in op.operands]


def simplify_op(kernel, position, way):
    """Drops the op at `position`, or puts an operand or a constant in its place. False if that way does not apply."""
    block, op = list(walk(kernel))[position]
    if op.is_fixed or op.name.endswith((".yield", ".return", ".condition")) or op.name == "arith.constant":
        return False
    builder = Builder([])
    for result in op.results:
        same = [operand for operand in op.operands if operand.type == result.type]
        if way > len(same) or (way == len(same) and result.lane.startswith("!")):
            return False
        _replace(kernel, result, same[way] if way < len(same) else builder.like(result, 1))
    at = block.ops.index(op)
    block.ops[at : at + 1] = builder.block.ops
    _remove_dead(kernel)
    return bool(op.results) or way == 0
