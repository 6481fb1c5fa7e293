"""Values that are worked out once for a function, and kept for as long as it is."""

from collections.abc import Callable, Hashable
from typing import TYPE_CHECKING, Generic, TypeVar

if TYPE_CHECKING:
    from waitlab.program.function import Function

T = TypeVar("T")


class PerFunction(Generic[T]):
    """A cache for one kind of value. Each module declares its own, so keys cannot collide between modules.

    Functions made by `with_blocks` share what is kept, as they share most of their instructions. So the key
    must hold whatever the value depends on, apart from the target and the other options of the function.
    """

    def get(self, function: "Function", key: Hashable, compute: Callable[[], T]) -> T:
        kept: dict[Hashable, T] = function._memo.setdefault(self, {})
        if key not in kept:
            kept[key] = compute()
        return kept[key]
