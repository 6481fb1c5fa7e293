"""What the user may say about a file that the file does not say itself."""

import os
from dataclasses import dataclass

from waitlab.errors import WaitlabError

LIMIT_SETTING = "WAITLAB_MAX_MIB"
DEFAULT_MAX_MIB = 512


@dataclass(frozen=True)
class ReadOptions:
    mcpu: str | None = None  # "gfx90a", or "gfx90a:xnack-"; of a bundle, it selects
    mattr: str | None = None
    alias: str = "scopes"  # "none" matches a bare `llc -run-pass`
    max_mib: int | None = None  # the most that a file may hold once decompressed
    with_waits: bool = False  # let llc insert the waits of LLVM IR, so that they can be judged
    llc: str | None = None  # the user's own llc, to compile LLVM IR with in place of LLVM 22's

    def __post_init__(self) -> None:
        if self.alias not in ("scopes", "none"):
            raise WaitlabError(f"alias must be 'scopes' or 'none', not {self.alias!r}")

    @property
    def max_bytes(self) -> int:
        given = os.environ.get(LIMIT_SETTING) or DEFAULT_MAX_MIB if self.max_mib is None else self.max_mib
        if not (str(given).isascii() and str(given).isdigit() and 0 < int(given) < 1 << 30):
            raise WaitlabError(
                f"{LIMIT_SETTING} and max_mib take a whole number of MiB from 1, not {given!r}"
            )
        return int(given) << 20


def too_large(limit: int) -> str:
    return f"it expands to more than {limit >> 20} MiB; to read it, raise {LIMIT_SETTING}"
