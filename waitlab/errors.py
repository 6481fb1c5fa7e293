"""The errors that waitlab raises for input it cannot use. Their text is meant for the user."""


class WaitlabError(ValueError):
    """Bad input or usage. The command line prints it and exits with 2."""


class InputError(WaitlabError):
    """A fault at a place in a file. `line` is 0 where the whole file is at fault."""

    def __init__(self, file: str, line: int, cause: str) -> None:
        super().__init__(file, line, cause)
        self.file, self.line, self.cause = file, line, cause

    def __str__(self) -> str:
        return f"{self.file}:{self.line}: {self.cause}" if self.line else f"{self.file}: {self.cause}"


class PolicyError(WaitlabError):
    """A policy was set up wrongly, conflicts with another, or raised while it ran."""


class DependenceError(WaitlabError):
    """An instruction cannot move where it was asked to."""
