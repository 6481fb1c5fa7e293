"""The units that a sweep hands out: a file of text, or a batch of a binary's kernels.

Each looks for its outcomes in memory and on disk first (`recall`), and stores what a run finds (`absorb`).
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import groupby

from waitlab.errors import InputError
from waitlab.program import Function
from waitlab.study.kernels.batches import Batch
from waitlab.study.kernels.corpus import Part
from waitlab.study.kernels.files import KernelFile, Origin
from waitlab.study.running import identity
from waitlab.study.running.cache import DiskCache
from waitlab.study.running.grid import Grid
from waitlab.study.running.outcomes import Cover, Detail, Known, learn
from waitlab.study.running.work import Done, Task

# In instructions. Each batch starts the disassembler, which costs as much as running a thousand. The largest
# takes a few seconds.
_SMALLEST_BATCH, _LARGEST_BATCH = 4_000, 30_000
# The work that is left is divided into this many batches for each process. So batches shrink towards the end,
# and the processes finish together.
_BATCHES_A_PROCESS = 4


class SweepState:
    """What one sweep knows of its kernels so far."""

    def __init__(self, grid: Grid, detail: Detail | None, cache: bool) -> None:
        self.plan, self.detail = grid.plan, detail
        self.family = identity.family_of(grid.baseline, grid.candidate) if cache else None
        self.disk = DiskCache(self.family) if self.family else None
        self.covers: dict[tuple[KernelFile, int], Cover] = {}  # of the kernels that need no more runs
        # A user's policy may look at a kernel's name or file, so equal code need not get equal waits.
        self._code_decides = not identity.users_policies(grid.baseline, grid.candidate)

    def missing(self, parts: Iterable[Part]) -> tuple[list["FileUnit"], list["IdenticalKernels"]]:
        """The files of text, and the distinct kernels of binaries, that have to be run."""
        files: list[FileUnit] = []
        distinct: dict[str, IdenticalKernels] = {}
        for part in parts:
            try:
                if part.file.error:
                    continue
                if part.file.is_binary:
                    self._add_kernels(part, distinct)
                elif not (unit := FileUnit(self, part)).recall():
                    files.append(unit)
            except InputError as error:
                part.file.error = error
        return files, [identical for identical in distinct.values() if not identical.recall()]

    def _add_kernels(self, part: Part, distinct: dict[str, "IdenticalKernels"]) -> None:
        file, known = part.file, self.known_of(part.file)
        for position in part.positions or range(len(file.entries)):
            if position not in file.refusals:
                entry = file.entries[position]
                key = f"{entry.digest} {file.reading_key}"
                if not self._code_decides:
                    key += f" {file.name} {position} {entry.name}"
                if key not in distinct:
                    distinct[key] = IdenticalKernels(
                        self, None if file.origin.options.llc else key, [{0: {}} for _ in known]
                    )
                distinct[key].add(file, position, known)

    def known_of(self, file: KernelFile) -> list[Known]:
        """The file's known outcomes in each setting. They are kept on it if the policies may be cached."""
        kept = file.known if self.family else {}
        return [kept.setdefault((self.family or "", setting.key), {}) for setting in self.plan.settings]

    def cover(self, known: Sequence[Known], position: int) -> Cover | None:
        cover = Cover(self.plan, (each.get(position, {}) for each in known), self.detail)
        return cover if cover.complete else None

    def by_key(self, known: Sequence[Known], settings: Iterable[int] | None = None) -> dict[str, Known]:
        return {
            self.plan.settings[at].key: known[at]
            for at in (range(len(known)) if settings is None else settings)
        }


class FileUnit:
    """A file of text, whose functions are parsed together."""

    def __init__(self, state: SweepState, part: Part) -> None:
        self._state, (self.file, self._positions) = state, part
        self._known = state.known_of(part.file)

    @property
    def kernels(self) -> int:
        """A file that is still unread counts as one."""
        return len(self._positions or self.file.listing or ()) or 1

    @property
    def task(self) -> Task:
        return Task(self._positions, self._known, self._state.detail)

    @property
    def source(self) -> Origin:
        return self.file.origin

    def read(self, keep: bool) -> Iterable[Function]:
        return self.file.functions(keep=keep)

    def recall(self) -> bool:
        """Whether all is known of these kernels without running any."""
        if self._cover():
            return True
        file, disk = self.file, self._state.disk
        if file.origin and disk:
            listing = disk.fetch(file.cache_key, self._state.by_key(self._known))
            file.listing = file.listing or listing
        return self._cover()

    def absorb(self, done: Done) -> None:
        file, disk = self.file, self._state.disk
        file.listing, file.error = done.listing or file.listing, done.error
        file.refusals |= done.refusals
        for (setting, position), outcomes in done.found.items():
            learn(self._known[setting].setdefault(position, {}), outcomes)
        if disk and done.found:
            changed = self._state.by_key(self._known, (setting for setting, _ in done.found))
            disk.store(file.cache_key, done.listing, changed)
        self._cover()

    def _cover(self) -> bool:
        """Whether the known outcomes cover the grid for each kernel. Those that do are recorded."""
        if self.file.listing is None:
            return False
        for position in self._positions or range(len(self.file.listing)):
            if position not in self.file.refusals:
                if (cover := self._state.cover(self._known, position)) is None:
                    return False
                self._state.covers[self.file, position] = cover
        return True


@dataclass
class IdenticalKernels:
    """Kernels of binaries that differ only in name and address. The first is run, and stands for all."""

    state: SweepState
    key: str | None  # in the disk cache; None under a user's own llc, which may be rebuilt
    known: list[Known]  # for each setting, with this kernel at position 0
    places: list[tuple[KernelFile, int]] = field(default_factory=list)

    @property
    def size(self) -> int:
        file, position = self.places[0]
        return file.entries[position].estimated_instructions

    def add(self, file: KernelFile, position: int, known: Sequence[Known]) -> None:
        self.places.append((file, position))
        for shared, own in zip(self.known, known, strict=True):
            learn(shared[0], own.get(position, {}).values())
            own[position] = shared[0]

    def recall(self) -> bool:
        """Whether all is known of these kernels without running one."""
        counts = (file.listed()[position].instructions for file, position in self.places)
        if self._settle(next(filter(None, counts), None)):
            return True
        disk = self.state.disk
        listing = disk.fetch(self.key, self.state.by_key(self.known)) if disk else None
        return listing is not None and self._settle(listing[0].instructions)

    def absorb(self, done: Done, at: int) -> None:
        """`at` is the place of this kernel in the batch that was run."""
        if error := done.error or done.refusals.get(at):
            self._refuse(error)
            return
        changed = [setting for setting in range(len(self.known)) if (setting, at) in done.found]
        for setting in changed:
            learn(self.known[setting][0], done.found[setting, at])
        if self.state.disk:
            self.state.disk.store(self.key, [done.listing[at]], self.state.by_key(self.known, changed))
        self._settle(done.listing[at].instructions)

    def _refuse(self, error: InputError) -> None:
        first = self.places[0][0].listed()[self.places[0][1]].kernel
        for file, position in self.places:
            listed = file.listed()[position]
            cause = error.cause.replace(f"'{first}'", f"'{listed.kernel}'")
            file.refusals[position] = InputError(file.name + listed.member, error.line, cause)

    def _settle(self, instructions: int | None) -> bool:
        """If the known outcomes cover the grid, give them to each of these kernels, and say so."""
        if (cover := self.state.cover(self.known, 0)) is None:
            return False
        for file, position in self.places:
            self.state.covers[file, position] = cover
            file.note_size(position, instructions)
        return True


class BatchUnit:
    """Distinct kernels that lie together in one binary."""

    def __init__(self, members: Sequence[IdenticalKernels]) -> None:
        self._members, self._state, self.file = members, members[0].state, members[0].places[0][0]
        self._positions = [identical.places[0][1] for identical in members]
        self.kernels = sum(len(identical.places) for identical in members)

    @property
    def task(self) -> Task:
        known = [
            {at: identical.known[setting][0] for at, identical in enumerate(self._members)}
            for setting in range(len(self._state.plan.settings))
        ]
        return Task(None, known, self._state.detail)

    @property
    def source(self) -> Batch:
        return self.file.batch(self._positions)

    def read(self, keep: bool) -> Iterable[Function | InputError]:
        return self.file.kernels_at(self._positions, keep=keep)

    def absorb(self, done: Done) -> None:
        for at, identical in enumerate(self._members):
            identical.absorb(done, at)


Unit = FileUnit | BatchUnit


def in_batches(kernels: Sequence[IdenticalKernels], jobs: int, runs: int) -> Iterator[BatchUnit]:
    """In the order of their files. `runs` is how often each kernel is run at the least."""
    left = sum(identical.size for identical in kernels)
    for _, of_file in groupby(kernels, lambda identical: identical.places[0][0]):
        members: list[IdenticalKernels] = []
        size = 0
        for identical in of_file:
            members.append(identical)
            size, left = size + identical.size, left - identical.size
            share = _LARGEST_BATCH if jobs == 1 else left * runs // (jobs * _BATCHES_A_PROCESS)
            if size * runs >= max(_SMALLEST_BATCH, min(share, _LARGEST_BATCH)):
                yield BatchUnit(members)
                members, size = [], 0
        if members:
            yield BatchUnit(members)
