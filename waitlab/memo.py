"""A dictionary that fills itself, for lookups so frequent that `functools.cache` would be too slow."""

from collections.abc import Callable
from typing import TypeVar

K = TypeVar("K")
V = TypeVar("V")

_MOST_ENTRIES = 1 << 16


def keep(table: dict[K, V], key: K, value: V) -> V:
    """Enter `value` and return it. A table that has grown large starts afresh."""
    if len(table) >= _MOST_ENTRIES:
        table.clear()
    table[key] = value
    return value


class Memo(dict[K, V]):
    """`table[key]` is `compute(key)`, worked out once."""

    __slots__ = ("_compute",)

    def __init__(self, compute: Callable[[K], V]) -> None:
        self._compute = compute

    def __missing__(self, key: K) -> V:
        return keep(self, key, self._compute(key))
