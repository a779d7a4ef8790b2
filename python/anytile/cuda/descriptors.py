"""A native variant takes each of the author's tensor descriptors as its base, its shape and its strides."""

from collections.abc import Callable, Iterator
from typing import Any


def is_descriptor(kind: Any) -> bool:
    """Takes a type in a kernel's signature."""
    return isinstance(kind, str) and kind.startswith("tensordesc")


def _rank_of(kind: str) -> int:
    return kind.partition("]")[0].count(",") + 1


def _plain_base(descriptor: Any) -> Any:
    """None if the descriptor pads with NaN or rounds, which a variant's own tensor maps would not."""
    is_plain = descriptor.padding == "zero" and not getattr(descriptor, "round_f32_to_tf32", False)
    return descriptor.base if is_plain else None


def parts_of(kind: str) -> Iterator[tuple[str, Callable[[Any], Any]]]:
    """For each argument that the IR has for a descriptor: `p` or `i`, and the function that reads its value."""

    def item(field: str, axis: int) -> Callable[[Any], Any]:
        return lambda descriptor: getattr(descriptor, field)[axis]

    yield "p", _plain_base
    for field in ("shape", "strides"):
        for axis in range(_rank_of(kind)):
            yield "i", item(field, axis)


def opened_type(kind: Any) -> Any:
    if isinstance(kind, tuple):
        return tuple(map(opened_type, kind))
    if not is_descriptor(kind):
        return kind
    element, rank = kind.removeprefix("tensordesc<").partition("[")[0], _rank_of(kind)
    return f"*{element}", *["i32"] * rank, *["i64"] * rank


def _opened(kind: Any, value: Any) -> Any:
    if isinstance(kind, tuple):
        return tuple(map(_opened, kind, value))
    return (value.base, *value.shape, *value.strides) if is_descriptor(kind) else value


def opening(launcher: Callable[..., None], kinds: list[Any], first: int) -> Callable[..., None]:
    """Wraps a launcher for the opened types. The kernel's arguments, of these `kinds`, start at `first`."""
    places = [(first + at, kind) for at, kind in enumerate(kinds) if opened_type(kind) != kind]

    def launch(*given: Any) -> None:
        passed = list(given)
        for at, kind in places:
            passed[at] = _opened(kind, given[at])
        launcher(*passed)

    return launch if places else launcher
