"""The family of a kernel from a binary: a thousand instances of one template are not a thousand findings."""

import re

_MANGLED = re.compile(r"_Z(N?)")
_LENGTH = re.compile(r"L?([1-9]\d{0,5})")  # L marks a static function
_ANONYMOUS = "_GLOBAL__N"


def template_of(symbol: str) -> str | None:
    """The demangled name up to its first template arguments, as `rocprim::scan`. None if it is not C++.

    It is read from the symbol itself, so that families do not depend on which tools a machine has.
    """
    mangled = _MANGLED.match(symbol)
    if mangled is None:
        return None
    names: list[str] = []
    at, is_nested = mangled.end(), bool(mangled[1])
    while (is_nested or not names) and (length := _LENGTH.match(symbol, at)):
        at = length.end() + int(length[1])
        names.append(symbol[length.end() : at])
    return "::".join(name for name in names if not name.startswith(_ANONYMOUS)) or None
