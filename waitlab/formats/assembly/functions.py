"""From a listing to functions: where each begins, its blocks, and which of its jumps are returns."""

from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass, field, replace
from itertools import accumulate, pairwise

from waitlab.formats.assembly import modes
from waitlab.formats.assembly.decoder import Decoder, unknown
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
        if may_begin and not crossing[position] and not _falls_into(listing, position):
            starts.setdefault(position, name)
    if symbols.is_stripped:
        for position in range(1, declared_from):
            if not (
                crossing[position] or is_padding(instructions[position]) or _falls_into(listing, position)
            ):
                starts.setdefault(position, "")
    starts.setdefault(0, "")
    for start, end in pairwise([*sorted(starts), size]):
        is_declared = starts[start] in symbols.functions
        if start < end and (is_declared or not all(map(is_padding, instructions[start:end]))):
            yield starts[start], range(start, end)


def _falls_into(listing: Listing, position: int) -> bool:
    before = position - 1
    while before >= 0 and is_padding(listing.instructions[before]):
        before -= 1
    if before < 0:
        return position > 0 and not listing.addresses
    op = listing.instructions[before].opcode
    # A dump does not say which symbols are functions, and one may end in a trap or a call with no return.
    return not (op.no_fallthrough or (not listing.is_complete and (op.call or op.name == "S_TRAP")))


def _function(
    name: str, span: range, listing: Listing, jumps: Jumps, symbols: Symbols, decoder: Decoder
) -> Function:
    instructions = listing.instructions
    own = {at: jumps[at] for at in span if at in jumps}
    returns = any(to is None and instructions[at].uses == _RETURN_ADDRESS for at, to in own.items())
    ends = any(instructions[at].opcode.name == "S_ENDPGM" for at in reversed(span))
    leaves = any(instructions[at].opcode.indirect_branch and to not in span[1:] for at, to in own.items())
    is_entry = name in symbols.kernels or not (returns or (not ends and (leaves or symbols.kernels)))
    blocks, reached = _blocks(span, own, listing)
    blocks = _with_exits(blocks, is_entry, len(reached) == len(blocks))
    line = listing.labels[name].line if name else instructions[span.start].line
    return Function(
        name,
        decoder.target,
        tuple(modes.with_banks(blocks, decoder)),
        listing.file,
        line,
        is_entry=is_entry,
        attributes=modes.attributes(instructions[span.start : span.stop], decoder.target, is_entry),
        has_calls=any(instructions[at].opcode.call for at in span),
        final=True,
    )


def _blocks(span: range, jumps: Jumps, listing: Listing) -> tuple[list[Block], Collection[int]]:
    """The blocks but for padding that nothing reaches, and the ones among them that can be reached."""
    instructions = listing.instructions
    # A jump to the label that ends a function, as compilers write for `unreachable`, finds an empty block.
    inside = {
        at: to
        for at, to in jumps.items()
        if to is not None
        and (to in span or (to == span.stop and not instructions[at].opcode.indirect_branch))
    }
    for at in jumps.keys() - inside.keys():
        if not instructions[at].opcode.indirect_branch:
            op, operands, defs, uses = unknown(instructions[at].text, "out of the function")
            instructions[at] = replace(instructions[at], opcode=op, operands=operands, defs=defs, uses=uses)
    after = {at + 1 for at in span[:-1] if at in jumps or instructions[at].opcode.no_fallthrough}
    firsts = sorted({span.start, *after, *inside.values()})
    bounds = list(pairwise([*firsts, span.stop]))

    def edges(first: int, end: int) -> list[int]:
        falls = first < end and not instructions[end - 1].opcode.no_fallthrough and end in numbers
        taken = [inside[end - 1]] if first < end and end - 1 in inside else []
        return list(dict.fromkeys([*taken, end] if falls else taken))

    numbers = {first: number for number, first in enumerate(firsts)}
    reached = {
        firsts[number] for number in Cfg([[numbers[to] for to in edges(*each)] for each in bounds]).order
    }
    bounds = [(a, b) for a, b in bounds if a in reached or not all(map(is_padding, instructions[a:b]))]
    numbers = {first: number for number, (first, _) in enumerate(bounds)}
    blocks = []
    for first, end in bounds:
        name, line = listing.name_at(first)
        successors = tuple(numbers[to] for to in edges(first, end) if to in numbers)
        blocks.append(Block(name, tuple(instructions[first:end]), successors, line=line))
    return blocks, reached


def _with_exits(blocks: list[Block], is_entry: bool, all_reached: bool) -> list[Block]:
    """Assembly has one `s_setpc` for what MIR tells apart: returns, tail calls and other jumps.

    In a callee, one that does not go to the return address is a tail call, unless there is code that only it
    could reach.
    """
    result = []
    for block in blocks:
        last = block.instructions[-1] if block.instructions else None
        if last and not is_entry and last.opcode.name == "S_SETPC_B64" and not block.successors:
            if last.uses == _RETURN_ADDRESS:
                last = replace(last, opcode=opcode("S_SETPC_B64_return"))
            elif all_reached:
                last = replace(last, opcode=opcode("SI_TCRETURN"))
            block = block.with_instructions((*block.instructions[:-1], last))
        result.append(block)
    return result
