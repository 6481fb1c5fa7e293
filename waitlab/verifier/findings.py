"""What the verifier reports, as values, JSON objects and compiler diagnostics."""

from dataclasses import dataclass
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

    @property
    def producer_line(self) -> int | None:
        return None if self.producer is None else self.producer.line

    def to_dict(self) -> dict[str, Any]:
        names = ("kind", "rule", "message", "line", "producer_line", "register", "counter", "needed")
        return {name: getattr(self, name) for name in names} | {"path": list(self.path)}


@dataclass(frozen=True, repr=False)
class Report:
    function: Function
    hazards: tuple[Finding, ...]
    warnings: tuple[Finding, ...]
    unchecked: tuple[Finding, ...]

    @property
    def verdict(self) -> str:
        return "hazard" if self.hazards else "incomplete" if self.unchecked else "safe"

    def to_dict(self) -> dict[str, Any]:
        return {
            "file": self.function.file,
            "kernel": self.function.name,
            "target": self.function.target.name,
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
                lines += _diagnostic(function.file, severity, finding)
        return "\n".join(
            [*lines, f"{function.file}: {function.name} on {function.target.name}: {self.verdict}"]
        )

    def __repr__(self) -> str:
        return str(self)


def _diagnostic(file: str, severity: Severity, finding: Finding) -> list[str]:
    lines = [f"{file}:{finding.line}: {severity.value}: {finding.message} [{finding.rule}]"]
    if finding.consumer:
        lines.append(f"{finding.line:>7} | {finding.consumer.text}")
    if finding.producer:
        lines.append(f"{file}:{finding.producer.line}: note: issued here")
        lines.append(f"{finding.producer.line:>7} | {finding.producer.text}")
    if path := finding.path:
        half = _MAX_PATH_SHOWN // 2
        shown = path if len(path) <= _MAX_PATH_SHOWN else (*path[:half], "...", *path[-half:])
        lines.append(f"{file}:{finding.line}: note: path {' -> '.join(shown)}")
    return lines
