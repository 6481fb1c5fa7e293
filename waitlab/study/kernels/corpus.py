"""Many kernels with a manifest. A file is parsed only when something in it is needed."""

import hashlib
import operator
import os
import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import replace
from functools import cached_property
from itertools import groupby
from pathlib import Path
from typing import Any, NamedTuple, SupportsIndex

import pandas as pd

from waitlab import bundled, formats, isa
from waitlab.errors import InputError, WaitlabError
from waitlab.formats.storage import plain_name
from waitlab.program import Function
from waitlab.study.captions import Census
from waitlab.study.kernels import manifests
from waitlab.study.kernels.files import KernelFile, Listed, Origin
from waitlab.words import counted, suggest


class LeftOutWarning(UserWarning):
    """A file or a kernel could not be read or run, and the others go on."""


class Kernel(NamedTuple):
    file: KernelFile
    position: int  # among the file's functions
    row: Mapping[str, Any]  # of the manifest

    @property
    def is_final(self) -> bool:
        """Whether it was read from assembly or a binary, and so has its waits."""
        return self.file.listed()[self.position].final


class Part(NamedTuple):
    """The kernels that a corpus takes from one file."""

    file: KernelFile
    positions: tuple[int, ...] | None = None  # None for all that it holds


class Corpus:
    """Kernels in a fixed order. Iterating and indexing give `Function`s."""

    def __init__(self, parts: Iterable[Part], errors: Iterable[InputError] = ()) -> None:
        self.parts = _merged(parts)
        self._known_errors = tuple(errors)

    @classmethod
    def from_text(cls, text: str, name: str = "<text>", mcpu: str | None = None) -> "Corpus":
        """The kernels in MIR, LLVM IR or assembly. `name` stands for the file in tables and messages."""
        file = KernelFile(Origin(name, formats.ReadOptions(mcpu), text=text))
        file.functions()
        return cls([Part(file)])

    @classmethod
    def of(cls, given: "Kernels") -> "Corpus":
        """A corpus as it is, or one made of functions and paths."""
        if isinstance(given, Corpus):
            return given
        if isinstance(given, str | Path):
            return from_paths([given], formats.ReadOptions())
        if isinstance(given, Function):
            file = KernelFile(Origin(given.file, function=given))
            file.listed()
            return cls([Part(file)])
        if not isinstance(given, Iterable):
            raise WaitlabError(f"expected a corpus, a kernel, a path or a list of them, not {given!r}")
        return sum(map(cls.of, given), cls([]))

    @cached_property
    def kernels(self) -> tuple[Kernel, ...]:
        found = tuple(
            Kernel(file, position, _row(file, listing[position]))
            for file, positions in self.parts
            if (listing := file.listed())
            for position in (range(len(listing)) if positions is None else positions)
            if position < len(listing)
        )
        unread = self._unread()
        if unread and not found:
            raise unread[0]
        warn_of(unread)
        for file, _ in self.parts:
            file.drop_stray_labels()
        return found

    def _unread(self) -> list[InputError]:
        return [
            error
            for file, _ in self.parts
            for error in (file.unread_parts if file.listed() else [file.error])
            if error
        ]

    @property
    def errors(self) -> list[InputError]:
        """Why each file or kernel that was asked for is not here."""
        return list({str(error): error for error in (*self._known_errors, *self._unread())}.values())

    @property
    def has_final_code(self) -> bool:
        return any(kernel.is_final for kernel in self.kernels)

    @cached_property
    def _manifest(self) -> pd.DataFrame:
        """As the files list their kernels. A binary does not list their instructions."""
        rows = [kernel.row for kernel in self.kernels]
        columns = dict.fromkeys((*manifests.COLUMNS, *(column for row in rows for column in row)))
        return pd.DataFrame({column: [row.get(column, "") for row in rows] for column in columns})

    @property
    def manifest(self) -> pd.DataFrame:
        """A row for each kernel. Those of a binary are read if their instructions are not yet counted."""
        table = self._manifest.copy()
        if self.kernels:
            table["instructions"] = self.column("instructions")
        table.attrs = {"provenance": self.provenance, "caption": f"The corpus: {self.provenance['corpus']}."}
        return table

    @cached_property
    def census(self) -> Census:
        """For the captions of tables that are made from these kernels."""
        return Census(self.manifest)

    def column(self, name: str) -> "pd.Series[Any]":
        if name not in self._manifest:
            raise WaitlabError(f"the manifest has no column '{name}'{suggest(name, self._manifest.columns)}")
        if name == "instructions":
            return pd.Series([size for file, some in self._by_file() for size in file.sizes(some)], name=name)
        return self._manifest[name]

    def _by_file(self) -> Iterator[tuple[KernelFile, list[int]]]:
        for file, kernels in groupby(self.kernels, lambda kernel: kernel.file):
            yield file, [kernel.position for kernel in kernels]

    @cached_property
    def sha256(self) -> str:
        """A hash of the kernels' content and order. It does not depend on where their files are."""
        lines = (f"{k.file.origin.sha256} {k.row['kernel']} {k.row['target']}\n" for k in self.kernels)
        return hashlib.sha256("".join(lines).encode()).hexdigest()

    @property
    def provenance(self) -> dict[str, str]:
        kinds = {kernel.row["kind"] for kernel in self.kernels}
        kind = f"{kinds.pop()} " if kinds in ({manifests.TYPICAL}, {manifests.PROBE}) else ""
        size = counted(len(self), f"{kind}kernel")
        described = {"corpus": size, "corpus_hash": self.sha256[:12]}
        if errors := self.errors:
            described["not_read"] = "; ".join(map(str, errors))
        return described

    def filter(self, /, **wanted: Any) -> "Corpus":
        """The kernels that match in each manifest column: a value, several, or a function that tests."""
        keep = [True] * len(self)
        for name, accepted in wanted.items():
            cells = self.column(name).tolist()
            test = accepted if callable(accepted) else _one_of(name, accepted, cells)
            keep = [kept and bool(test(cell)) for kept, cell in zip(keep, cells, strict=True)]
        return self.subset(kernel for kernel, kept in zip(self.kernels, keep, strict=True) if kept)

    def subset(self, kernels: Iterable[Kernel], errors: Iterable[InputError] = ()) -> "Corpus":
        return Corpus((Part(each.file, (each.position,)) for each in kernels), (*self.errors, *errors))

    def index(self, kernel: SupportsIndex | str, target: str | None = None) -> int:
        """The position of the one kernel with this name, or in this file, and for this target."""
        if not isinstance(kernel, str):
            return range(len(self))[operator.index(kernel)]
        rows = [each.row for each in self.kernels]
        named = [at for at, row in enumerate(rows) if kernel in (row["kernel"], row["file"])]
        if not named:
            names = dict.fromkeys(row["kernel"] for row in rows)
            hint = suggest(kernel, [name for name in names if kernel in name][:8] or names)
            raise WaitlabError(f"the corpus has no kernel '{kernel}'{hint if len(hint) < 400 else ''}")
        matches = [at for at in named if target in (None, *_spellings("target", rows[at]["target"]))]
        if len(matches) == 1:
            return matches[0]
        targets = list(dict.fromkeys(rows[at]["target"] for at in matches or named))
        if not matches:
            raise WaitlabError(f"the corpus has '{kernel}' for {', '.join(targets)}, but not for {target}")
        if len(targets) > 1:
            raise WaitlabError(
                f"the corpus has '{kernel}' for {', '.join(targets)}; "
                f"name the target too, as in ['{kernel}', '{targets[0]}']"
            )
        choices = ", ".join(f"{at} ({rows[at]['kernel']} in {rows[at]['file']})" for at in matches[:8])
        raise WaitlabError(f"'{kernel}' names several kernels; choose by position: {choices}")

    def __getitem__(self, key: SupportsIndex | str | tuple[str, str]) -> Function:
        kernel = self.kernels[self.index(*key) if isinstance(key, tuple) else self.index(key)]
        return next(kernel.file.functions_at([kernel.position]))

    def __iter__(self) -> Iterator[Function]:
        return (function for file, positions in self._by_file() for function in file.functions_at(positions))

    def __contains__(self, kernel: object) -> bool:
        name = kernel.name if isinstance(kernel, Function) else kernel
        return any(each.row["kernel"] == name for each in self.kernels)

    def __len__(self) -> int:
        return len(self.kernels)

    def __add__(self, other: "Kernels") -> "Corpus":
        other = Corpus.of(other)
        return Corpus((*self.parts, *other.parts), (*self._known_errors, *other._known_errors))

    def __repr__(self) -> str:
        families, targets = (self.column(name).nunique() for name in ("family", "target"))
        unread = f"; {len(self.errors)} not read, see .errors" if self.errors else ""
        return f"<corpus of {self.provenance['corpus']}; families: {families}; targets: {targets}{unread}>"

    def _repr_html_(self) -> str:
        from waitlab.report.views import corpus_html

        return corpus_html(self)


Kernels = Corpus | Function | str | Path | Iterable[Corpus | Function | str | Path]


def load(
    *paths: str | Path,
    mcpu: str | None = None,
    mattr: str | None = None,
    alias: str = "scopes",
    llc: str | Path | None = None,
) -> Corpus:
    """The kernels in files and folders. With no path, the bundled corpus, from which `mcpu` selects.

    A file that cannot be read is listed in `errors` and the rest go on. If it is the only one, it raises.
    `llc` is your own build of it, to compile LLVM IR with.
    """
    for path in paths:
        if not isinstance(path, str | os.PathLike):
            raise WaitlabError(f"load takes files and folders, as in load(*paths), not {path!r}")
    corpus = from_paths(paths, formats.ReadOptions(mcpu, mattr, alias, llc=None if llc is None else str(llc)))
    if len(corpus.parts) == 1:
        corpus.parts[0].file.open()
    return corpus


def from_paths(paths: Iterable[str | Path], options: formats.ReadOptions) -> Corpus:
    given = [Path(path).expanduser() for path in paths]
    if not given:
        return _bundled(options)
    for path in given:
        if not path.exists():
            raise InputError(str(path), 0, "there is no such file or folder")
    labels = manifests.labels_for(given)
    return Corpus(Part(_file(path, options, labels.get(path.resolve()))) for path in formats.find(given))


def warn_of(errors: Iterable[InputError]) -> None:
    """Warn of each once, however many corpora and sweeps meet it."""
    for error in errors:
        if not vars(error).get("reported"):
            vars(error)["reported"] = True
            warnings.warn(f"left out: {error}", LeftOutWarning, stacklevel=3)


def _file(path: Path, options: formats.ReadOptions, labels: manifests.Labels | None) -> KernelFile:
    if path.is_fifo() or path.is_char_device():  # it can be read only once
        text = formats.read(path, options).text
        return KernelFile(Origin(str(path), options, text=text))
    return KernelFile(Origin(str(path), options, path.absolute()), labels)


def _bundled(options: formats.ReadOptions) -> Corpus:
    parts = []
    for name, labels in manifests.read(bundled.CORPUS / manifests.NAME).items():
        file = KernelFile(Origin(name, replace(options, mcpu=None), bundled.CORPUS / name), labels)
        file.listing = [Listed(k, row["target"], int(row["instructions"])) for k, row in labels.items()]
        file.is_binary = False  # to find that out, each file would have to be decompressed
        parts.append(Part(file))
    corpus = Corpus(parts)
    return corpus.filter(target=isa.target(options.mcpu).name) if options.mcpu else corpus


def _row(file: KernelFile, listed: Listed) -> dict[str, Any]:
    name = file.name + listed.member
    innermost = listed.member.removesuffix(")").rpartition("(")[2] or file.name
    defaults = {"family": listed.family or Path(plain_name(innermost)).stem, "kind": manifests.USER}
    defaults |= {"package": Path(file.name).name} if listed.final else {}
    labels = {**file.labels.get("", {}), **file.labels.get(listed.kernel, {})}
    own = {
        "file": name,
        "kernel": listed.kernel,
        "target": listed.target,
        "instructions": listed.instructions,
    }
    return defaults | labels | own


def _merged(parts: Iterable[Part]) -> tuple[Part, ...]:
    """Each kernel once, with those of a file together."""
    by_file: dict[object, list[Part]] = {}
    for part in parts:
        by_file.setdefault(part.file.identity, []).append(part)
    return tuple(
        Part(same[0].file, tuple(sorted({at for _, positions in same for at in positions or ()})))
        if all(positions is not None for _, positions in same)
        else Part(same[0].file)
        for same in by_file.values()
    )


def _one_of(column: str, accepted: Any, cells: list[Any]) -> Callable[[Any], bool]:
    several = isinstance(accepted, Iterable) and not isinstance(accepted, str)
    values = list(map(str, accepted)) if several else [str(accepted)]
    present = dict.fromkeys(spelling for cell in cells for spelling in _spellings(column, cell))
    if cells and values and not any(value in present for value in values):
        hint = suggest(values[0], present)
        raise WaitlabError(f"no kernel has {column} '{values[0]}'{hint if len(hint) < 600 else ''}")
    wanted = set(values)
    return lambda cell: not wanted.isdisjoint(_spellings(column, cell))


def _spellings(column: str, cell: object) -> tuple[str, ...]:
    """The names that match a cell. A target such as gfx90a:xnack- also matches gfx90a."""
    return (str(cell), str(cell).partition(":")[0]) if column == "target" else (str(cell),)
