"""From a listing to functions: where each begins, its blocks, and which of its jumps are returns."""

from collections.abc import Callable, Container, Iterator, Mapping
from dataclasses import dataclass, field, replace
from itertools import accumulate, pairwise

from waitlab.formats.assembly import modes
from waitlab.formats.assembly.decoder import Decoder, unknown_instruction
from waitlab.formats.assembly.listing import Listing
from waitlab.isa import opcode, registers
from waitlab.program import Block, Cfg, Function, Instruction

DATA = "(data)"  # in the name of what stands for bytes in the midst of code

_RETURN_ADDRESS = registers.units("sgpr30_sgpr31")
_PADDING = ("S_NOP", "S_CODE_END", "V_ILLEGAL")
_ZERO_WORD = "v_cndmask_b32_e32 v0, s0, v0, vcc"  # before gfx10

Jumps = Mapping[int, int | None]


@dataclass
class Symbols:
    """What a file declares about its labels."""

    functions: set[str] = field(default_factory=set)  # kernels among them
    kernels: set[str] = field(default_factory=set)
    exported: set[str] = field(default_factory=set)
    is_stripped: bool = False  # functions may have no label at all


def is_padding(instruction: Instruction) -> bool:
    name = instruction.opcode.name
    return name in _PADDING or name.endswith(DATA) or instruction.text == _ZERO_WORD


def of(
    listing: Listing, symbols: Symbols, decoder_for: Callable[[str], Decoder], unnamed: str
) -> Iterator[Function]:
    """The functions of a listing. Code under no label goes by `unnamed`, or else by its address."""
    jumps = listing.jumps()
    for label, span in _spans(listing, jumps, symbols):
        function = _function(label, span, listing, jumps, symbols, decoder_for(label))
        yield function if label else replace(function, name=unnamed or function.blocks[0].name)


def _spans(listing: Listing, jumps: Jumps, symbols: Symbols) -> Iterator[tuple[str, range]]:
    """Each function's name and positions. With no declaration, one begins where control does not pass."""
    instructions, size = listing.instructions, len(listing.instructions)
    starts = {label.position: name for name, label in listing.labels.items() if name in symbols.functions}
    changes = [0] * (size + 2)
    for source, to in jumps.items():
        if to is not None and to not in starts:
            changes[min(source, to) + 1] += 1
            changes[max(source, to) + 1] -= 1
    crossing = list(accumulate(changes))
    declared_from = min(starts, default=size)
    for name, (position, _) in listing.labels.items():
        may_begin = name in symbols.exported or (position < declared_from and not name.startswith(".L"))
        if may_begin and not crossing[position] and not _falls_into(listing, position, starts):
            starts.setdefault(position, name)
    if symbols.is_stripped:
        for position in range(1, declared_from):
            if not (
                crossing[position]
                or is_padding(instructions[position])
                or _falls_into(listing, position, starts)
            ):
                starts.setdefault(position, "")
    starts.setdefault(0, "")
    for start, end in pairwise([*sorted(starts), size]):
        is_declared = starts[start] in symbols.functions
        if start < end and (is_declared or not all(map(is_padding, instructions[start:end]))):
            yield starts[start], range(start, end)


def _falls_into(listing: Listing, position: int, starts: Container[int]) -> bool:
    before = position - 1
    while before >= 0 and before not in starts and is_padding(listing.instructions[before]):
        before -= 1
    if before < 0:
        return position > 0 and not listing.addresses
    op = listing.instructions[before].opcode
    # A dump does not say which symbols are functions, and one may end in a trap or a call with no return.
    return not (op.no_fallthrough or (not listing.is_complete and (op.call or op.name == "S_TRAP")))


def _function(
    name: str, span: range, listing: Listing, jumps: Jumps, symbols: Symbols, decoder: Decoder
) -> Function:
    code = listing.instructions[span.start : span.stop]
    own = {at: _within(span, at, jumps[at], listing, symbols) for at in span if at in jumps}
    exits = [listing.instructions[at] for at, to in own.items() if to is None]
    is_entry = name in symbols.kernels or _looks_like_kernel(code, exits, symbols)
    blocks = _blocks(span, own, listing)
    reached = Cfg([block.successors for block in blocks]).rank
    hidden = [each for at, block in enumerate(blocks) if at not in reached for each in block.instructions]
    has_calls = any(each.opcode.call for each in code)
    if exits or has_calls:
        meanings = _meanings(code, exits, hidden, is_entry)
        blocks = [block.with_instructions(meanings.get(i, i) for i in block.instructions) for block in blocks]
    return Function(
        name,
        decoder.target,
        tuple(modes.with_banks(blocks, decoder)),
        listing.file,
        listing.labels[name].line if name else code[0].line,
        is_entry=is_entry,
        attributes=modes.attributes(code, decoder.target, is_entry),
        has_calls=has_calls,
        final=True,
    )


def _within(span: range, at: int, to: int | None, listing: Listing, symbols: Symbols) -> int | None:
    """`to`, unless the jump at `at` leaves its function. For `unreachable`, llc branches to the very end."""
    is_branch = at in listing.branches and listing.branches[at] not in symbols.functions
    return to if to is not None and (to in span or (to == span.stop and is_branch)) else None


def _looks_like_kernel(code: list[Instruction], exits: list[Instruction], symbols: Symbols) -> bool:
    if any(each.uses == _RETURN_ADDRESS for each in exits):
        return False
    return any(each.opcode.name == "S_ENDPGM" for each in reversed(code)) or not (exits or symbols.kernels)


def _blocks(span: range, jumps: Jumps, listing: Listing) -> list[Block]:
    """The blocks of a function, without padding that nothing leads to."""
    instructions = listing.instructions
    targets = {span.start, *(to for to in jumps.values() if to is not None)}
    dead_ends = {at + 1 for at in span[:-1] if instructions[at].opcode.no_fallthrough}
    firsts = sorted(targets | dead_ends | {at + 1 for at in jumps if at + 1 in span})
    ends = {
        first: end
        for first, end in pairwise([*firsts, span.stop])
        if first in targets or first not in dead_ends or not all(map(is_padding, instructions[first:end]))
    }
    numbers = {first: number for number, first in enumerate(ends)}
    blocks = []
    for first, end in ends.items():
        body = tuple(instructions[first:end])
        following = [jumps.get(end - 1), None if body[-1].opcode.no_fallthrough else end] if body else []
        successors = dict.fromkeys(numbers[to] for to in following if to is not None and to in numbers)
        name, line = listing.name_at(first)
        blocks.append(Block(name, body, tuple(successors), line=line))
    return blocks


def _meanings(
    code: list[Instruction], exits: list[Instruction], hidden: list[Instruction], is_entry: bool
) -> dict[Instruction, Instruction]:
    """What the calls and the jumps out of a function stand for. `hidden` is its code that no branch reaches.

    Assembly has one `s_setpc` where MIR has returns and tail calls. One that goes elsewhere than the return
    address is a tail call, unless there is hidden code for it to jump to. Hidden code that ends in one is a
    subroutine, which need not keep to the calling convention.
    """
    meanings = {}
    for each in exits:
        if not each.opcode.indirect_branch:
            meanings[each] = unknown_instruction(each.text, each.line, "out of the function")
        elif not is_entry and each.uses == _RETURN_ADDRESS:
            meanings[each] = replace(each, opcode=opcode("S_SETPC_B64_return"))
        elif not is_entry and not hidden and each.uses:
            meanings[each] = replace(each, opcode=opcode("SI_TCRETURN"))
    if any(each.opcode.indirect_branch for each in hidden):
        meanings |= {
            each: unknown_instruction(each.text, each.line, "to a subroutine")
            for each in code
            if each.opcode.call
        }
    return meanings
