"""The body of a MIR function: blocks, successors and bundles."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field

from waitlab.errors import InputError
from waitlab.formats.faults import BadSyntax
from waitlab.formats.mir import printed, syntax
from waitlab.formats.mir.accesses import AccessReader
from waitlab.isa import Target
from waitlab.program import Block, Instruction
from waitlab.program.instruction import defs_and_uses

_LABEL = re.compile(r"bb\.(\d+)\b.*?:(?=\s|$)\s*(.*)")
_SUCCESSOR = re.compile(r"%bb\.(\d+)[^\s(]*\s*(?:\((0x[0-9a-fA-F]+|\d+)\))?")
BLOCK_REFERENCE = re.compile(r"%bb\.(\d{1,20})")
_TRAPS = ("S_TRAP", "S_SETHALT", "SI_MASKED_UNREACHABLE")
_PLAIN_TERMINATORS = frozenset(
    ("S_BRANCH", *(f"S_CBRANCH_{test}" for test in ("SCC0", "SCC1", "VCCZ", "VCCNZ", "EXECZ", "EXECNZ")))
)


@dataclass
class _Draft:
    number: int
    line: int
    instructions: list[Instruction] = field(default_factory=list)
    branches: list[Instruction] = field(default_factory=list)  # those that may name a block
    edges: list[tuple[int, int | None, int]] | None = None  # block number, weight, line
    liveins: list[str] = field(default_factory=list)


def parse_body(
    lines: Iterable[str], first_line: int, file: str, target: Target, accesses: AccessReader, dead_ends: bool
) -> tuple[Block, ...]:
    """`dead_ends` is whether the function's IR has an `unreachable`, at which a block may simply stop."""
    drafts: list[_Draft] = []
    open_bundle = 0

    def add(text: str, line: int) -> None:
        code, memory = syntax.split_line(text)
        op, operands = syntax.parse_code(code, target)
        found = accesses.read(memory) if memory else ()
        instruction = Instruction(op, operands, found, text, line, *defs_and_uses(operands), open_bundle > 0)
        drafts[-1].instructions.append(instruction)
        if "%bb." in text:
            drafts[-1].branches.append(instruction)

    numbered = enumerate(map(str.strip, lines), first_line)
    while left := (
        printed.read_run(numbered, drafts[-1].instructions, target, accesses, open_bundle > 0)
        if drafts
        else next(numbered, None)
    ):
        number, text = left
        if not text or text[0] in ";#":
            continue
        try:
            if ";" in text:
                text = syntax.without_comment(text)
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
                add(text, number)
            elif (text[-1] == "{") == (open_bundle > 0):
                raise BadSyntax("bundles cannot nest" if open_bundle else "'}' closes no bundle")
            else:
                if len(text) > 1:
                    add(text[:-1].rstrip(), number)
                open_bundle = 0 if open_bundle else number
        except BadSyntax as error:
            raise InputError(file, number, str(error)) from None
        except ValueError:
            raise InputError(file, number, "a number here has too many digits") from None
    if open_bundle:
        raise InputError(file, open_bundle, "this bundle is not closed")
    return _link(drafts, file, dead_ends)


def _edges(text: str, line: int) -> list[tuple[int, int | None, int]]:
    edges = []
    for part in filter(None, map(str.strip, text.removeprefix("successors:").split(","))):
        found = _SUCCESSOR.fullmatch(part)
        if found is None:
            raise BadSyntax(f"expected a block such as %bb.1, found '{part}'")
        weight = None if found[2] is None else int(found[2], 16 if "x" in found[2] else 10)
        edges.append((int(found[1]), weight, line))
    return edges


def _link(drafts: list[_Draft], file: str, dead_ends: bool) -> tuple[Block, ...]:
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
            for instruction in draft.branches
            for operand in instruction.operands
            if (found := BLOCK_REFERENCE.match(operand.text))
        ]
        weights = [weight or 0 for _, weight, _ in draft.edges or ()]
        # As LLVM infers them: the blocks named, then the next one unless the block cannot fall through.
        last = next((each for each in reversed(draft.instructions) if not each.opcode.meta), None)
        falls = position + 1 < len(drafts) and not (last and last.opcode.no_fallthrough)
        successors = inferred = list(dict.fromkeys([*named, position + 1] if falls else named))
        if draft.edges is not None:
            successors = [find(number, line) for number, _, line in draft.edges]
            if set(successors) != set(inferred):
                listed, reached = ({drafts[to].number for to in each} for each in (successors, inferred))
                if cause := _disagreement(draft, listed, reached, dead_ends):
                    raise InputError(file, draft.line, f"bb.{draft.number} {cause}")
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


def _disagreement(draft: _Draft, listed: set[int], reached: set[int], dead_ends: bool) -> str:
    """How a block's listed successors differ from those that its code reaches; empty if that is allowed."""
    opcodes = [each.opcode for each in draft.instructions]
    if not (listed or draft.branches) and (dead_ends or any(op.call or op.name in _TRAPS for op in opcodes)):
        return ""  # it ends in a trap, a call that never returns, or `unreachable`
    if missing := reached - listed:
        return f"can go to bb.{min(missing)}, which its successors leave out"
    if any(op.terminator and op.name not in _PLAIN_TERMINATORS for op in opcodes):
        return ""  # such as a jump through a register, which names no block
    return f"lists bb.{min(listed - reached)} as a successor, but neither branches nor falls to it"
