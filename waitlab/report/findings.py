"""The verifier's findings as HTML, each with its two instructions and the path between them."""

from html import escape

from waitlab.program import Function, Instruction
from waitlab.report.markup import badge, paragraph
from waitlab.report.spelling import brief, place_of
from waitlab.verifier import Finding, Report
from waitlab.words import counted

_MOST_OPEN = 3
_MOST_SHOWN = 200


def findings_html(report: Report) -> str:
    """Hazards first. Beyond the first few, findings are folded."""
    severities = {"hazard": report.hazards, "unchecked": report.unchecked, "warning": report.warnings}
    found = [(severity, each) for severity, findings in severities.items() for each in findings]
    shown = [_finding(severity, each, report.function) for severity, each in found[:_MOST_SHOWN]]
    if len(found) > _MOST_SHOWN:
        shown.append(paragraph(f"The table of findings has {len(found) - _MOST_SHOWN:,} more."))
    if len(found) <= _MOST_OPEN:
        return "".join(shown)
    summary = counted(len(found) - _MOST_OPEN, "more finding")
    first, others = "".join(shown[:_MOST_OPEN]), "".join(shown[_MOST_OPEN:])
    return f"{first}<details><summary>{summary}</summary>{others}</details>"


def _finding(severity: str, finding: Finding, function: Function) -> str:
    def code(role: str, instruction: Instruction | None) -> str:
        if instruction is None:
            return ""
        text = escape(brief(instruction, function))
        return f"{role} {place_of(instruction.line, function)}: <code>{text}</code>"

    where = place_of(finding.line, function).capitalize()
    lines = paragraph(
        f"{badge(severity)} {where}: {escape(finding.message)} (rule <code>{escape(finding.rule)}</code>)",
        code("Issued at", finding.producer),
        code("Reached at", finding.consumer),
        f"Path: <code>{' → '.join(map(escape, finding.path))}</code>" if finding.path else "",
    )
    return f'<div class="wl-finding wl-{severity}">{lines}</div>'
