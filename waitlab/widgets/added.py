"""A file or folder that the user has added to the panel's corpus."""

import warnings
from dataclasses import dataclass
from itertools import count
from pathlib import Path, PureWindowsPath

from waitlab.errors import InputError, WaitlabError
from waitlab.formats.files import holds_binary
from waitlab.study import Corpus, load
from waitlab.widgets.parts import for_the_panel
from waitlab.widgets.recipes import call
from waitlab.widgets.status import collected_warnings

UPLOADS = Path("uploads")


@dataclass(frozen=True, eq=False)
class Added:
    name: str  # as the user knows it; adding the same name again replaces it
    path: str
    mcpu: str | None
    corpus: Corpus  # empty if the file could not be read when the panel came back
    warnings: tuple[str, ...] = ()
    stamps: tuple[tuple[int, int] | None, ...] = ()  # of its files, when they were read

    @classmethod
    def read(cls, name: str, path: str, mcpu: str | None) -> "Added":
        with collected_warnings() as warned:
            corpus = load(path, mcpu=mcpu)
            len(corpus)  # a folder is read only when it is counted
        return cls(name, path, mcpu, corpus, tuple(warned), _stamps(corpus))

    @classmethod
    def read_again(cls, name: str, path: str, mcpu: str | None) -> "Added":
        """A file that is missing today, perhaps with its disk, stays on the list."""
        try:
            return cls.read(name, path, mcpu)
        except WaitlabError as error:
            return cls(name, path, mcpu, Corpus([]), (f"Left out: {for_the_panel(error)}",))

    def current(self) -> "Added":
        """Itself or, if it was not read or one of its files has changed since, what is on disk now."""
        if self.stamps and _stamps(self.corpus) == self.stamps:
            return self
        return self.read_again(self.name, self.path, self.mcpu)

    def positions_in(self, corpus: Corpus) -> list[int]:
        own = {part.file.identity for part in self.corpus.parts}
        return [at for at, kernel in enumerate(corpus.kernels) if kernel.file.identity in own]

    @property
    def words(self) -> str:
        """What to find in a table, to get its rows."""
        return " ".join([str(Path(self.path).expanduser()), *self.options.values()])

    @property
    def options(self) -> dict[str, str]:
        return {"mcpu": self.mcpu} if self.mcpu else {}

    @property
    def code(self) -> str:
        return call("wl.load", repr(self.path), **self.options)


def _stamps(corpus: Corpus) -> tuple[tuple[int, int] | None, ...]:
    paths = (Path(part.file.name) for part in corpus.parts)
    return tuple((path.stat().st_mtime_ns, path.stat().st_size) if path.exists() else None for path in paths)


def target_for(path: str, chosen: str | None) -> str | None:
    """The menu's target selects from a library and stands in for a missing one. A text's own target wins."""
    file = Path(path).expanduser()
    if not chosen or not file.is_file() or holds_binary(file):
        return chosen
    try:
        with collected_warnings():  # they come again when it is read for good
            own = set(load(path).column("target"))
    except InputError:
        return chosen
    if chosen in own:
        return chosen
    named = ", ".join(sorted(own))
    warnings.warn(f"{path} is for {named}, so the Target menu's {chosen} was not used.", stacklevel=2)
    return None


def keep_upload(name: str, content: bytes) -> Path:
    """Write a file under its own name or, if another has that name, a numbered one."""
    stem, dot, suffixes = PureWindowsPath(name).name.partition(".")
    UPLOADS.mkdir(exist_ok=True)
    names = (f"{stem or 'kernel'}{f'-{number}' if number > 1 else ''}{dot}{suffixes}" for number in count(1))
    path = next(
        each for each in map(UPLOADS.joinpath, names) if not each.exists() or each.read_bytes() == content
    )
    path.write_bytes(content)
    return path
