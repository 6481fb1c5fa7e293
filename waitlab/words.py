"""Phrases that messages share."""

import difflib
from collections.abc import Iterable


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def suggest(name: str, known: Iterable[str]) -> str:
    """The end of a message about a name that is not among `known`."""
    names = list(known)
    if close := difflib.get_close_matches(name, names, 1):
        return f"; did you mean '{close[0]}'?"
    return f"; there are {', '.join(names)}" if names else ""
