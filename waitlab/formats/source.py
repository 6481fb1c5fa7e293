"""A file that has been read."""

from dataclasses import dataclass, field

from waitlab.program import Function


@dataclass(frozen=True, eq=False)
class Source:
    file: str
    format: str  # "mir"
    text: str = field(repr=False)  # what the functions' line numbers refer to
    functions: tuple[Function, ...]
