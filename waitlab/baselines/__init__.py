"""The versions of LLVM whose waits are reproduced, as data. Each has a module here.

tests/parity/ holds the recorded answers of each version's llc.
"""

from pathlib import Path

from waitlab.baselines import llvm22, llvm24
from waitlab.baselines.counting import Counting
from waitlab.baselines.version import LlvmVersion
from waitlab.errors import PolicyError

VERSIONS = {each.number: each for each in (llvm22.VERSION, llvm24.VERSION)}
DEFAULT_LLVM = 22

FOLDER = Path(__file__).parent
# The versions that have a table. Each table after the first holds only the opcodes that are new or changed.
TABLES = tuple(number for number in sorted(VERSIONS) if (FOLDER / f"llvm{number}.json.gz").exists())

__all__ = [
    "DEFAULT_LLVM",
    "FOLDER",
    "TABLES",
    "VERSIONS",
    "Counting",
    "LlvmVersion",
    "llvm_version",
    "tables_of",
]


def llvm_version(number: int | str) -> LlvmVersion:
    for each in VERSIONS.values():
        if str(each.number) == str(number).strip():
            return each
    choices = " or ".join(map(str, sorted(VERSIONS)))
    raise PolicyError(f"there is no baseline for LLVM {str(number).strip()}; choose {choices}")


def tables_of(llvm: int) -> tuple[int, ...]:
    """The tables that make up the opcodes of version `llvm`, the oldest first."""
    return tuple(number for number in TABLES if number <= llvm) or TABLES[:1]
