"""The body of a MIR function: blocks, successors and bundles."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field

from waitlab.errors import InputError
from waitlab.formats.faults import BadSyntax
from waitlab.formats.mir.syntax import InstructionParser, without_comment
from waitlab.program import Block, Instruction

_LABEL = re.compile(r"bb\.(\d+)\b.*?:(?=\s|$)\s*(.*)")
_SUCCESSOR = re.compile(r"%bb\.(\d+)[^\s(]*\s*(?:\((0x[0-9a-fA-F]+|\d+)\))?")
BLOCK_REFERENCE = re.compile(r"%bb\.(\d{1,20})")


@dataclass
class _Draft:
    number: int
    line: int
    instructions: list[Instruction] = field(default_factory=list)
    edges: list[tuple[int, int | None, int]] | None = None  # block number, weight, line
    liveins: list[str] = field(default_factory=list)


def parse_body(
    lines: Iterable[str], first_line: int, file: str, parser: InstructionParser
) -> tuple[Block, ...]:
    drafts: list[_Draft] = []
    open_bundle = 0
    for number, raw in enumerate(lines, first_line):
        text = raw.strip()
        if not text or text[0] in ";#":
            continue
        try:
            if ";" in text:
                text = without_comment(text)
            if drafts and text[0] not in "bls" and text[-1] not in "{}":  # nearly every line
                drafts[-1].instructions.append(parser.parse(text, number, open_bundle > 0))
                continue
            if text.startswith("bb."):
                label = _LABEL.match(text)
                if label is None or open_bundle:
                    raise BadSyntax(
                        "the bundle above is not closed" if label else "expected ':' after the label"
                    )
                drafts.append(_Draft(int(label[1]), number))
                if not (text := label[2]):
                    continue
            if not drafts:
                raise BadSyntax("expected a block label such as 'bb.0:' before the first instruction")
            if text.startswith("liveins:"):
                drafts[-1].liveins.append(text.removeprefix("liveins:").strip())
            elif text.startswith("successors:"):
                drafts[-1].edges = (drafts[-1].edges or []) + _edges(text, number)
            elif text[-1] not in "{}":
                drafts[-1].instructions.append(parser.parse(text, number, open_bundle > 0))
            elif (text[-1] == "{") == (open_bundle > 0):
                raise BadSyntax("bundles cannot nest" if open_bundle else "'}' closes no bundle")
            else:
                if len(text) > 1:
                    drafts[-1].instructions.append(parser.parse(text[:-1].rstrip(), number, open_bundle > 0))
                open_bundle = 0 if open_bundle else number
        except BadSyntax as error:
            raise InputError(file, number, str(error)) from None
        except ValueError:
            raise InputError(file, number, "a number here has too many digits") from None
    if open_bundle:
        raise InputError(file, open_bundle, "this bundle is not closed")
    return _link(drafts, file)


def _edges(text: str, line: int) -> list[tuple[int, int | None, int]]:
    edges = []
    for part in filter(None, map(str.strip, text.removeprefix("successors:").split(","))):
        found = _SUCCESSOR.fullmatch(part)
        if found is None:
            raise BadSyntax(f"expected a block such as %bb.1, found '{part}'")
        weight = None if found[2] is None else int(found[2], 16 if "x" in found[2] else 10)
        edges.append((int(found[1]), weight, line))
    return edges


def _link(drafts: list[_Draft], file: str) -> tuple[Block, ...]:
    positions: dict[int, int] = {}
    for position, draft in enumerate(drafts):
        if positions.setdefault(draft.number, position) != position:
            raise InputError(file, draft.line, f"bb.{draft.number} is defined twice")

    def find(number: int, line: int) -> int:
        if number not in positions:
            raise InputError(file, line, f"unknown block %bb.{number}")
        return positions[number]

    blocks = []
    for position, draft in enumerate(drafts):
        named = [
            find(int(found[1]), instruction.line)
            for instruction in draft.instructions
            if "%bb." in instruction.text
            for operand in instruction.operands
            if (found := BLOCK_REFERENCE.match(operand.text))
        ]
        weights = [weight or 0 for _, weight, _ in draft.edges or ()]
        if draft.edges is not None:
            successors = [find(number, line) for number, _, line in draft.edges]
        else:
            # As LLVM infers them: the blocks named, then the next one unless the block cannot fall through.
            last = next((each for each in reversed(draft.instructions) if not each.opcode.meta), None)
            falls = position + 1 < len(drafts) and not (last and last.opcode.no_fallthrough)
            successors = list(dict.fromkeys([*named, position + 1] if falls else named))
        blocks.append(
            Block(
                f"bb.{draft.number}",
                tuple(draft.instructions),
                tuple(successors),
                tuple(weight / sum(weights) for weight in weights) if any(weights) else (),
                draft.line,
                ", ".join(filter(None, draft.liveins)),
            )
        )
    return tuple(blocks)
