"""What the user may say about a file that the file does not say itself."""

from dataclasses import dataclass

from waitlab.errors import WaitlabError


@dataclass(frozen=True)
class ReadOptions:
    mcpu: str | None = None
    mattr: str | None = None
    alias: str = "scopes"  # "none" matches a bare `llc -run-pass`

    def __post_init__(self) -> None:
        if self.alias not in ("scopes", "none"):
            raise WaitlabError(f"alias must be 'scopes' or 'none', not {self.alias!r}")
