"""How a candidate's waits differ from a baseline's, site by site."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from waitlab.analysis.result import Result, loop_headers
from waitlab.errors import WaitlabError
from waitlab.program.sites import moved, pads, waits_by_site

CHANGE_KINDS = ("relaxed", "tightened", "added", "removed")
COUNTS = (
    *CHANGE_KINDS,
    "pads",
    *(f"{kind}_in_loops" for kind in CHANGE_KINDS),
    "loops_changed",
    "loop_drains_removed",
    "moved",
)


class Change(NamedTuple):
    block: str
    line: int
    counter: str
    before: int | None
    after: int | None
    change: str  # "relaxed", "tightened", "added" or "removed"
    loop: str  # the header of the innermost loop around it, if any
    instruction: str  # what the wait stands before


class LoopChange(NamedTuple):
    header: str
    line: int
    depth: int
    changed: bool
    counts: dict[str, int]  # of its own blocks, not those of loops inside it


@dataclass(frozen=True, eq=False, repr=False)
class Comparison:
    base: Result
    candidate: Result

    @cached_property
    def changed(self) -> bool:
        return any(self.counts.values()) or bool(self._pads)

    @cached_property
    def changes(self) -> tuple[Change, ...]:
        """In the order of the input."""
        base, candidate = self.base.function, self.candidate.function
        if base.content == candidate.content:
            return ()
        old, new = waits_by_site(base), waits_by_site(candidate)
        loops = loop_headers(base) | loop_headers(candidate)
        ends = {block.name: block.last_line for block in (*candidate.blocks, *self.base.original.blocks)}
        changes = []
        for site, wait in (old | new).items():
            before = old[site].value if site in old else None
            after = new[site].value if site in new else None
            if before != after:
                change = Change(
                    site.block,
                    site.line or ends.get(site.block, 0),
                    base.target.counter_name(site.counter),
                    before,
                    after,
                    _kind(before, after),
                    loops.get(site.block, ""),
                    wait.before.text if wait.before else f"(end of {site.block})",
                )
                changes.append((change.line, not site.line, site.counter, change))
        return tuple(change for *_, change in sorted(changes, key=lambda entry: entry[:3]))

    @property
    def _rewritten(self) -> bool:
        return bool(self.base.insertion.rewritten_by or self.candidate.insertion.rewritten_by)

    @cached_property
    def _pads(self) -> dict[str, int]:
        """How many more pads the candidate has, by loop; "" is outside all loops."""
        more: dict[str, int] = {}
        if self._rewritten:
            for sign, function in ((1, self.candidate.function), (-1, self.base.function)):
                for block, count in pads(function).items():
                    loop = loop_headers(function).get(block, "")
                    more[loop] = more.get(loop, 0) + sign * count
        return {loop: count for loop, count in more.items() if count}

    @cached_property
    def counts(self) -> dict[str, int]:
        """The figures named in `COUNTS`. A drain is a wait of 0."""
        in_loops = [change for change in self.changes if change.loop]
        return {
            **_tally(self.changes),
            "pads": sum(self._pads.values()),
            **{f"{kind}_in_loops": count for kind, count in _tally(in_loops).items()},
            "loops_changed": len({*(change.loop for change in in_loops), *self._pads} - {""}),
            "loop_drains_removed": _drains_removed(in_loops),
            "moved": sum(moved(self.base.function, self.candidate.function).values())
            if self._rewritten
            else 0,
        }

    @cached_property
    def loops(self) -> list[LoopChange]:
        """Every loop of the input, changed or not."""
        original = self.base.original
        found = []
        for loop in original.cfg.loops:
            header = original.blocks[loop.header]
            own = [change for change in self.changes if change.loop == header.name]
            counts = _tally(own) | {
                "pads": self._pads.get(header.name, 0),
                "loop_drains_removed": _drains_removed(own),
            }
            found.append(LoopChange(header.name, header.line, loop.depth, any(counts.values()), counts))
        return found

    def __repr__(self) -> str:
        function = self.base.original
        counts = ", ".join(
            f"{self.counts[kind]} {kind}" for kind in (*CHANGE_KINDS, "pads", "moved") if self.counts[kind]
        )
        return f"<{function.name} on {function.target.name}: {counts or 'no change'}>"

    def _repr_html_(self) -> str:
        from waitlab.report.views import comparison_html

        return comparison_html(self)


def compare(base: Result, candidate: Result) -> Comparison:
    if not (isinstance(base, Result) and isinstance(candidate, Result)):
        raise WaitlabError(f"compare takes two results of insert, not {base!r} and {candidate!r}")
    a, b = base.original, candidate.original
    if a is not b and (a.name, a.target, a.source) != (b.name, b.target, b.source):
        raise WaitlabError(f"only results of one kernel can be compared, not {a!r} and {b!r}")
    return Comparison(base, candidate)


def _kind(before: int | None, after: int | None) -> str:
    if before is None or after is None:
        return "added" if before is None else "removed"
    return "relaxed" if after > before else "tightened"


def _tally(changes: Iterable[Change]) -> dict[str, int]:
    counts = dict.fromkeys(CHANGE_KINDS, 0)
    for change in changes:
        counts[change.change] += 1
    return counts


def _drains_removed(changes: Iterable[Change]) -> int:
    """Sites that waited for 0 and no longer do. A later site of the same loop may have taken the 0 over."""
    return sum(change.before == 0 for change in changes)
