"""A file that has been read."""

from dataclasses import dataclass, field

from waitlab.program import Function


@dataclass(frozen=True, eq=False)
class Source:
    file: str
    format: str  # "mir", "ir", "assembly" or "binary"
    # What the functions' line numbers refer to: for IR the MIR that llc made, for a binary its disassembly.
    text: str = field(repr=False)
    functions: tuple[Function, ...]
