"""What the verifier reports, as values, JSON objects and compiler diagnostics."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from waitlab.program import Function, Instruction
from waitlab.verifier.model import Severity

_MAX_PATH_SHOWN = 12


@dataclass(frozen=True)
class Finding:
    kind: str
    rule: str
    message: str
    line: int
    consumer: Instruction | None = None  # None at the end of a block
    producer: Instruction | None = None  # None if there is none, or it is in the caller
    register: str = ""
    counter: str = ""  # as the target's assembly spells it
    needed: int | None = None  # the loosest wait just before the consumer that would do
    path: tuple[str, ...] = ()  # a shortest one, from the producer's block to the consumer's
    other_access: Instruction | None = None  # of a race at a barrier: what another wave does after it

    @property
    def producer_line(self) -> int | None:
        return None if self.producer is None else self.producer.line

    def to_dict(self) -> dict[str, Any]:
        names = ("kind", "rule", "message", "line", "producer_line", "register", "counter", "needed")
        other = {"other_access_line": self.other_access.line} if self.other_access else {}
        return {name: getattr(self, name) for name in names} | {"path": list(self.path)} | other


@dataclass(frozen=True, repr=False)
class Report:
    function: Function
    hazards: tuple[Finding, ...]
    warnings: tuple[Finding, ...]
    unchecked: tuple[Finding, ...]
    # By the id of a barrier: the ids of the LDS accesses and copies that may be in flight there, if any may.
    at_barriers: Mapping[int, frozenset[int]] = field(default_factory=dict, compare=False)

    @property
    def verdict(self) -> str:
        return "hazard" if self.hazards else "incomplete" if self.unchecked else "safe"

    def more_at_barriers(self, baseline: "Report") -> int:
        """How many LDS accesses may be in flight at a barrier here, and not at that barrier in `baseline`."""
        theirs = baseline.at_barriers
        return sum(len(ids - theirs.get(barrier, frozenset())) for barrier, ids in self.at_barriers.items())

    def to_dict(self) -> dict[str, Any]:
        return {
            "file": self.function.file,
            "kernel": self.function.name,
            "target": self.function.target.full_name,
            "verdict": self.verdict,
            "hazards": [finding.to_dict() for finding in self.hazards],
            "warnings": [finding.to_dict() for finding in self.warnings],
            "unchecked": [finding.to_dict() for finding in self.unchecked],
        }

    def __str__(self) -> str:
        function = self.function
        lines = []
        for severity, findings in zip(Severity, (self.hazards, self.warnings, self.unchecked), strict=True):
            for finding in findings:
                lines += _diagnostic(function, severity, finding)
        return "\n".join(
            [*lines, f"{function.file}: {function.name} on {function.target.full_name}: {self.verdict}"]
        )

    def __repr__(self) -> str:
        return str(self)


def _diagnostic(function: Function, severity: Severity, finding: Finding) -> list[str]:
    def quoted(instruction: Instruction) -> str:
        address = function.addresses.get(instruction.line)
        return (
            f"{instruction.line:>7} | {instruction.text}{'' if address is None else f'  ; at {address:#x}'}"
        )

    file = function.file
    lines = [f"{file}:{finding.line}: {severity.value}: {finding.message} [{finding.rule}]"]
    if finding.consumer:
        lines.append(quoted(finding.consumer))
    for instruction, note in ((finding.producer, "issued here"), (finding.other_access, "met here")):
        if instruction:
            lines += [f"{file}:{instruction.line}: note: {note}", quoted(instruction)]
    if path := finding.path:
        half = _MAX_PATH_SHOWN // 2
        shown = path if len(path) <= _MAX_PATH_SHOWN else (*path[:half], "...", *path[-half:])
        lines.append(f"{file}:{finding.line}: note: path {' -> '.join(shown)}")
    return lines
