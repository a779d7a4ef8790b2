"""What is known of integer scalars while a function is compiled.

Triton makes `half = D // 2` a run-time scalar, and it must stay one, since its arithmetic differs from Python's. So
each integer op also notes a formula for its result: a polynomial in the scalars of which nothing is known. With `B`
a constexpr 3 and `i` a loop's counter,

    half = D // 2         40
    start = i * B         3 i
    stop = (i + 1) * B    3 i + 3

so `half` can size a tile, and `x[start:stop]` has 3 elements. The formulas belong to values of the IR, and not to
names. A variable that a loop changes is a new value there, of which nothing is known.
"""

import collections
import operator
from collections.abc import Callable, Hashable
from numbers import Integral
from typing import Any

from triton.language import core

from anytile.frontend import Stock
from anytile.frontend.values import describe, is_scalar, map_leaves, unwrap

Polynomial = dict[tuple[int, ...], int]
"""The coefficient of each product of unknowns, which go by numbers. The empty product is the constant term."""

_MAX_TERMS, _MAX_DEGREE = 16, 4


def _quotient(x: int, y: int) -> int:
    """Rounded toward zero."""
    return abs(x) // abs(y) * (1 if (x < 0) == (y < 0) else -1)


_ARITHMETIC: dict[str, Callable[[int, int], int]] = {
    "add": operator.add,
    "sub": operator.sub,
    "mul": operator.mul,
    "floordiv": _quotient,
    "mod": lambda x, y: x - y * _quotient(x, y),
    "shl": operator.lshift,
    "ashr": operator.rshift,
    "lshr": operator.rshift,
    "and_": operator.and_,
    "or_": operator.or_,
    "xor_": operator.xor,
    "minimum": min,
    "maximum": max,
}
_COMPARISONS: dict[str, Callable[[int, int], bool]] = {
    "equal": operator.eq,
    "not_equal": operator.ne,
    "less_than": operator.lt,
    "less_equal": operator.le,
    "greater_than": operator.gt,
    "greater_equal": operator.ge,
}
_UNARY = ("to_tensor", "scalar_constant", "cast", "minus", "not_", "program_id", "num_programs")
RECORDED_METHODS = (*_ARITHMETIC, *_COMPARISONS, *_UNARY, "where")
"""Those of Triton's `TritonSemantic`."""


def wrap(number: int, dtype: Any) -> int:
    lowest = dtype.get_int_min_value() if dtype.is_int_signed() else 0
    return int((number - lowest) % 2**dtype.int_bitwidth + lowest)


def _number_of(formula: Polynomial) -> int | None:
    return None if any(formula) else formula.get((), 0)


def _sum(x: Polynomial, y: Polynomial, sign: int = 1) -> Polynomial:
    total = {term: x.get(term, 0) + sign * y.get(term, 0) for term in x.keys() | y.keys()}
    return {term: coefficient for term, coefficient in total.items() if coefficient}


def _product(x: Polynomial, y: Polynomial) -> Polynomial:
    total: Polynomial = collections.defaultdict(int)
    for left, a in x.items():
        for right, b in y.items():
            total[tuple(sorted(left + right))] += a * b
    return _sum(total, {})


def _is_integer(value: Any) -> bool:
    return isinstance(value, int) or (is_scalar(value) and value.dtype.is_int())


class Formulas:
    """Those of one function's scalars."""

    def __init__(self) -> None:
        # Triton copies a tensor but shares its handle. Holding the handle keeps its `id` from being used again.
        self._by_handle: dict[int, tuple[Any, Polynomial]] = {}
        self._unknowns: dict[Hashable, int] = {}

    def of(self, value: Any) -> Polynomial:
        if isinstance(value, int):
            return {(): int(value)} if value else {}
        if id(value.handle) not in self._by_handle:
            self.note(value, self._unknown(id(value.handle)))
        return self._by_handle[id(value.handle)][1]

    def note(self, scalar: Any, formula: Polynomial) -> None:
        if (number := _number_of(formula)) is not None:
            formula = self.of(wrap(number, scalar.dtype))
        if len(formula) <= _MAX_TERMS and all(len(term) <= _MAX_DEGREE for term in formula):
            self._by_handle[id(scalar.handle)] = scalar.handle, formula

    def _unknown(self, key: Hashable) -> Polynomial:
        """Equal keys give the same unknown, so `i // 2` is one value however often it is written."""
        return {(self._unknowns.setdefault(key, len(self._unknowns)),): 1}

    def derive(self, method: str, operands: list[Any], dtype: Any) -> Polynomial | None:
        """The formula for a result of `dtype`, if there is one."""
        operands = operands[: 1 if method in _UNARY else 3 if method == "where" else 2]
        if not operands or not all(map(_is_integer, operands)):
            return None
        formulas = [self.of(operand) for operand in operands]
        numbers: list[Any] = [_number_of(formula) for formula in formulas]
        if method == "where":
            return None if numbers[0] is None else formulas[1 if numbers[0] else 2]
        if None not in numbers and (number := _evaluate(method, operands, numbers, dtype)) is not None:
            return self.of(number)
        match method, formulas:
            case "add" | "sub", [x, y] if not dtype.is_bool():
                return _sum(x, y, 1 if method == "add" else -1)
            case "mul", [x, y]:
                return _product(x, y)
            case "minus", [x]:
                return _sum({}, x, -1)
            case "shl", [x, _] if numbers[1] in range(dtype.int_bitwidth):
                return _product(x, self.of(1 << numbers[1]))
            case "cast", [x] if dtype.int_bitwidth >= min(operands[0].dtype.int_bitwidth, 32):
                return x
        return self._unknown((method, dtype.name, *(frozenset(formula.items()) for formula in formulas)))


def _evaluate(method: str, operands: list[Any], numbers: list[int], dtype: Any) -> int | None:
    """An op on constants. None if its result is not defined, or is not a constant."""
    if method in _COMPARISONS:
        is_unsigned = any(is_scalar(operand) and operand.dtype.is_int_unsigned() for operand in operands)
        return None if is_unsigned and min(numbers) < 0 else _COMPARISONS[method](*numbers)
    if method in _ARITHMETIC:
        x, y = (wrap(number, dtype) for number in numbers)
        if method in ("shl", "ashr", "lshr") and y not in range(dtype.int_bitwidth):
            return None
        if (method in ("floordiv", "mod") and y == 0) or (method == "lshr" and x < 0):
            return None
        return None if method == "ashr" and x >> (dtype.int_bitwidth - 1) > 0 else _ARITHMETIC[method](x, y)
    match method:
        case "minus":
            return -numbers[0]
        case "not_":
            return not numbers[0] if dtype.is_bool() else None
        case "to_tensor" | "scalar_constant" | "cast":
            return numbers[0] != 0 if dtype.is_bool() else numbers[0]
    return None


def record(method: str, stock: Stock, semantic: Any, *args: Any, **options: Any) -> Any:
    """The hook on each of `RECORDED_METHODS`. Triton's interpreter has the same class, and keeps no formulas."""
    result = stock(semantic, *args, **options)
    formulas = getattr(semantic, "anytile_formulas", None)
    if formulas is None or not _is_integer(result):
        return result
    if any(is_scalar(arg) and arg.handle is result.handle for arg in args):
        return result
    if (formula := formulas.derive(method, [unwrap(arg) for arg in args], result.dtype)) is not None:
        formulas.note(result, formula)
    return result


def _formulas(semantic: Any) -> Formulas:
    return getattr(semantic, "anytile_formulas", None) or Formulas()


def constant(semantic: Any, value: Any) -> int | None:
    """The value of an integer or a truth value, if it is known at compile time."""
    value = unwrap(value)
    if not _is_integer(value):
        return int(value) if isinstance(value, Integral) else None
    number = _number_of(_formulas(semantic).of(value))
    is_truth = isinstance(value, bool) or (is_scalar(value) and value.dtype.is_bool())
    return bool(number) if is_truth and number is not None else number


def distance(semantic: Any, start: Any, stop: Any) -> int | None:
    """`stop - start`, if it is known at compile time."""
    formulas = _formulas(semantic)
    return _number_of(_sum(formulas.of(stop), formulas.of(start), -1))


def assume_equal(semantic: Any, scalar: Any, value: Any) -> None:
    """Notes that a new scalar, such as a parameter or the result of a branch, is `value`."""
    if is_scalar(scalar) and _is_integer(scalar) and _is_integer(value):
        formulas = _formulas(semantic)
        formulas.note(scalar, formulas.of(value))


def folded(semantic: Any, value: Any) -> Any:
    """`value` with constexprs in place of the scalars that are known."""

    def fold(leaf: Any) -> Any:
        number = constant(semantic, leaf)
        return leaf if number is None else core.constexpr(number)

    return map_leaves(fold, value)


def require_constant(semantic: Any, value: Any, what: str) -> int:
    number = constant(semantic, value)
    if number is not None:
        return number
    if _is_integer(unwrap(value)):
        raise TypeError(
            f"{what} must be a constant, and is known only at run time\n"
            "note: compute it from literals and `tl.constexpr` parameters; a loop that changes it must be a "
            "`tl.static_range`"
        )
    raise TypeError(f"{what} must be a constant integer, not {describe(value)}")
