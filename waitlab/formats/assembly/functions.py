"""From a listing to functions: where each begins, its blocks, and which of its jumps are returns.

Every instruction is either checked or reported as not checked. Code that nothing is seen to lead to is
checked as if the kernel began there. What cannot be followed becomes an unknown instruction that says why.
"""

from bisect import bisect_right
from collections import Counter
from collections.abc import Callable, Collection, Container, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import accumulate, pairwise

from waitlab.formats.assembly import modes
from waitlab.formats.assembly.decoder import Decoder, unchecked
from waitlab.formats.assembly.jumps import Jumps, destinations
from waitlab.formats.assembly.listing import PRELOAD_ENTRY, Listing
from waitlab.isa import Target, opcode, registers
from waitlab.program import Block, Cfg, Function, Instruction

DATA = "is data in the path of execution"  # ends the name of what stands for bytes in the midst of code

_RETURN_ADDRESS = registers.units("sgpr30_sgpr31")
_ZEROS = ("...", ".long 0x00000000", "v_cndmask_b32_e32 v0, s0, v0, vcc")  # as the disassembler prints them
_UNTOLD_JUMPS = ("S_CBRANCH_G_FORK", "S_CBRANCH_I_FORK", "S_CBRANCH_JOIN", "S_RFE_B64", "S_RFE_RESTORE_B64")


@dataclass
class Symbols:
    """What a file declares about its labels."""

    functions: set[str] = field(default_factory=set)  # kernels among them
    kernels: set[str] = field(default_factory=set)
    preloading: set[str] = field(default_factory=set)  # the kernels whose arguments are preloaded
    exported: set[str] = field(default_factory=set)
    referenced: set[str] = field(default_factory=set)  # by an operand or by data, so their address is taken
    is_stripped: bool = False  # functions may have no label at all


def is_padding(instruction: Instruction) -> bool:
    return (
        instruction.opcode.name == "S_NOP"
        or instruction.opcode.name.endswith(DATA)
        or _is_filler(instruction)
    )


def _is_filler(instruction: Instruction) -> bool:
    """What a linker or compiler puts between functions, and is never meant to run."""
    return instruction.opcode.name in ("S_CODE_END", "V_ILLEGAL") or instruction.text in _ZEROS


def _may_not_return(instruction: Instruction) -> bool:
    return instruction.opcode.call or instruction.opcode.name == "S_TRAP"


def has_second_entry(kernel: str, symbols: Symbols, target: Target) -> bool:
    """From gfx1250 all firmware preloads arguments, so a kernel needs no code to load them itself."""
    return kernel in symbols.preloading and target.generation == 9


def of(
    listing: Listing, symbols: Symbols, decoder_for: Callable[[str], Decoder], unnamed: str
) -> Iterator[Function]:
    """The functions of a listing. Code under no label goes by `unnamed`, or else by its first block."""
    jumps, calls = destinations(listing)
    layout = _Layout(listing, symbols, jumps, calls, _starts(listing, symbols, jumps, set(calls.values())))
    for start, end in pairwise([*sorted(layout.starts), len(listing.instructions)]):
        name = layout.starts[start]
        if start < end and (
            name in symbols.functions or not all(map(is_padding, listing.instructions[start:end]))
        ):
            function = layout.function(name, range(start, end), decoder_for(name))
            yield function if name else replace(function, name=unnamed or function.blocks[0].name)


def _starts(
    listing: Listing, symbols: Symbols, jumps: Jumps, called: Container[int | None]
) -> dict[int, str]:
    """The name of the function at each position. An undeclared one begins where control does not pass."""
    instructions, size = listing.instructions, len(listing.instructions)
    declared = sorted(
        (name for name in listing.labels if name in symbols.functions), key=symbols.kernels.__contains__
    )
    starts = {listing.labels[name].position: name for name in declared}
    changes = [0] * (size + 2)
    for source, to in jumps.items():
        if to is not None and to not in starts:
            changes[min(source, to) + 1] += 1
            changes[max(source, to) + 1] -= 1
    crossing = list(accumulate(changes))
    declared_from = min(starts, default=size)
    bounds = sorted([*((at, False) for at in listing.ends), *((at, True) for at in starts), (size + 1, True)])
    for name, (position, *_) in listing.labels.items():
        if name in symbols.exported or not name.startswith(".L"):
            # A label belongs to the declared function before it if a `.size` says so, or a jump through a
            # register may go there.
            is_unsized = not listing.addresses and bounds[bisect_right(bounds, (position, True))][1]
            is_apart = is_unsized and (name not in symbols.referenced or position in called)
            may_begin = name in symbols.exported or position < declared_from or is_apart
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
    return starts


def _falls_into(listing: Listing, position: int, starts: Container[int]) -> bool:
    before = position - 1
    while before >= 0 and before not in starts and is_padding(listing.instructions[before]):
        before -= 1
    if before < 0:
        return position > 0 and not listing.addresses
    # A dump does not say which symbols are functions, and one may end in a trap or a call with no return.
    is_last = not listing.is_complete and _may_not_return(listing.instructions[before])
    return not (is_last or _is_dead_end(listing.instructions, before, position))


def _is_dead_end(code: Sequence[Instruction], at: int, end: int) -> bool:
    """Whether control never passes from `code[at]` to the next. Filler shows that a call does not return."""
    if not _may_not_return(code[at]):
        return code[at].opcode.no_fallthrough
    following = next(
        (code[later] for later in range(at + 1, end) if code[later].opcode.name != "S_NOP"), None
    )
    return following is not None and _is_filler(following)


@dataclass
class _Layout:
    listing: Listing
    symbols: Symbols
    jumps: Jumps
    calls: Jumps
    starts: dict[int, str]

    def function(self, name: str, span: range, decoder: Decoder) -> Function:
        listing = self.listing
        code = listing.instructions[span.start : span.stop]
        rare = [
            at
            for at, each in enumerate(code, span.start)
            if (op := each.opcode).terminator or op.call or op.name == "S_TRAP" or op.name in _UNTOLD_JUMPS
        ]
        own = {at: self._within(span, at) for at in rare if at in self.jumps}
        exits = [at for at, to in own.items() if to is None]
        is_entry = name in self.symbols.kernels or self._looks_like_kernel(name, span, exits)
        attributes = modes.attributes(code, decoder.target, is_entry)

        preloads = has_second_entry(name, self.symbols, decoder.target)
        second = listing.preload_entry(name) if preloads else None
        entries = [span.start, *([second] if second is not None and second in span else [])]
        blocks, numbers = _blocks(listing, span, entries, own, rare)
        reached = Cfg([block.successors for block in blocks]).rank
        hidden = [each for at, block in enumerate(blocks) if at not in reached for each in block.instructions]
        if meanings := self._meanings(name, span, rare, exits, hidden, is_entry):
            blocks = [
                block.with_instructions(meanings.get(i, i) for i in block.instructions) for block in blocks
            ]
        if name in self.symbols.functions or span.stop < len(listing.instructions):
            blocks = _with_open_end(blocks)
        if len(entries) > 1:
            attributes[PRELOAD_ENTRY] = blocks[numbers[entries[1]]].name
        elif preloads:
            blocks = _remarked(
                blocks, 0, "the entry for preloaded arguments is at no instruction of the kernel"
            )
        if hidden or len(entries) > 1:
            blocks = _with_entries(blocks, [numbers[at] for at in entries], is_entry)
        return Function(
            name,
            decoder.target,
            tuple(modes.with_banks(blocks, decoder)),
            listing.file,
            listing.labels[name].line if name else code[0].line,
            is_entry=is_entry,
            attributes=attributes,
            has_calls=any(at in self.calls for at in rare),
            final=True,
        )

    def _within(self, span: range, at: int) -> int | None:
        """Where the jump at `at` goes, unless it leaves its function.

        For `unreachable`, llc branches to the very end of the function, which it marks with `.size`.
        """
        listing, to = self.listing, self.jumps[at]
        if to == span.stop:
            is_end = to == len(listing.instructions) or to in listing.ends or bool(listing.addresses)
            is_named = listing.branches.get(at) in self.symbols.functions
            return to if is_end and at in listing.branches and not is_named else None
        return to if to is not None and to in span else None

    def _looks_like_kernel(self, name: str, span: range, exits: list[int]) -> bool:
        code = self.listing.instructions
        is_called = span.start in self.calls.values() or name in self.symbols.referenced
        if is_called or any(code[at].uses == _RETURN_ADDRESS for at in exits):
            return False
        ends = any(code[at].opcode.name == "S_ENDPGM" for at in reversed(span))
        return ends or not (exits or self.symbols.kernels)

    def _meanings(
        self,
        name: str,
        span: range,
        rare: list[int],
        exits: list[int],
        hidden: list[Instruction],
        is_entry: bool,
    ) -> dict[Instruction, Instruction]:
        """What the calls and the jumps out of a function stand for. `hidden` is the code nothing reaches.

        Assembly has one `s_setpc` where MIR has returns and tail calls. A call counts on the calling
        convention only if it keeps to it, and goes to the start of a function, which is checked as a callee.
        """
        code, meanings = self.listing.instructions, {}
        for at in exits:
            jump = code[at]
            if not jump.opcode.indirect_branch:
                meanings[jump] = unchecked(jump, "jumps out of the function")
            elif not is_entry and jump.uses == _RETURN_ADDRESS and self.jumps[at] is None:
                meanings[jump] = replace(jump, opcode=opcode("S_SETPC_B64_return"))
            elif not is_entry and not hidden and self._is_tail_call(name, span, at):
                meanings[jump] = replace(jump, opcode=opcode("SI_TCRETURN"))
        has_subroutine = any(each.opcode.indirect_branch for each in hidden)
        for at in rare:
            each = code[at]
            if each.opcode.name in _UNTOLD_JUMPS:
                meanings[each] = unchecked(each, "jumps to a place that cannot be told")
            elif at in self.calls and (
                has_subroutine or each.defs != _RETURN_ADDRESS or not self._is_callee(self.calls[at])
            ):
                meanings[each] = unchecked(
                    each, "calls a subroutine, which need not keep to the calling convention"
                )
        return meanings

    def _is_callee(self, position: int | None) -> bool:
        """Whether a callee may begin there. None stands for a place outside the listing."""
        return position is None or (
            position in self.starts and self.starts[position] not in self.symbols.kernels
        )

    def _is_tail_call(self, name: str, span: range, at: int) -> bool:
        """Whether the function makes the address that it jumps to, and none of its own labels may be it."""
        listing, symbols = self.listing, self.symbols
        code, address = listing.instructions[span.start : span.stop], listing.instructions[at].uses
        is_compiled = name in symbols.functions or listing.addresses or any("@" in each.text for each in code)
        taken = (listing.labels[each].position for each in symbols.referenced if each in listing.labels)
        return (
            bool(is_compiled)
            and self._is_callee(self.jumps[at])
            and any(each.defs & address for each in code)
            and not any(
                position in span[1:] and position - 1 not in self._readers_of_pc(span) for position in taken
            )
        )

    def _readers_of_pc(self, span: range) -> set[int]:
        code = self.listing.instructions
        return {at for at in span if code[at].opcode.name in ("S_GETPC_B64", "S_ADD_PC_I64")}


def _blocks(
    listing: Listing, span: range, entries: Collection[int], jumps: Jumps, rare: list[int]
) -> tuple[list[Block], dict[int, int]]:
    """The blocks of a function, without padding that nothing leads to, and their numbers by position."""
    code = listing.instructions
    targets = {*entries, *(to for to in jumps.values() if to is not None)}
    dead_ends = {at + 1 for at in rare if _is_dead_end(code, at, span.stop)}
    firsts = sorted(targets | {at for at in (*dead_ends, *(at + 1 for at in jumps)) if at in span})
    ends = {}
    for first, end in pairwise([*firsts, span.stop]):
        is_led_to = first in targets or first not in dead_ends
        start = (
            first if is_led_to else next((at for at in range(first, end) if not is_padding(code[at])), None)
        )
        if start is not None:
            ends[start] = end
    numbers = {first: number for number, first in enumerate(ends)}
    blocks, names = [], Counter[str]()
    for first, end in ends.items():
        following = [jumps.get(end - 1), None if end in dead_ends else end] if first < end else []
        successors = dict.fromkeys(numbers[to] for to in following if to is not None and to in numbers)
        name, line = listing.name_at(first)
        names[name] += 1  # a macro can put several blocks on one line
        name = f"{name}.{names[name]}" if names[name] > 1 else name
        blocks.append(Block(name, tuple(code[first:end]), tuple(successors), line=line))
    return blocks, numbers


def _remarked(blocks: list[Block], number: int, why: str) -> list[Block]:
    """`blocks` with something at the end of one that is reported as not checked."""
    block = blocks[number]
    remark = Instruction(
        opcode(why), (), (), f"({why})", block.last_line, 0, 0, id=-1 - block.instructions[-1].id
    )
    return [*blocks[:number], block.with_instructions((*block.instructions, remark)), *blocks[number + 1 :]]


def _starts_work(instruction: Instruction) -> bool:
    """Whether it may leave anything in flight."""
    op = instruction.opcode
    return op.may_load or op.may_store or op.lgkm_cnt or op.ds or op.export or op.ldsdir or not op.known


def _with_open_end(blocks: list[Block]) -> list[Block]:
    """`blocks` with a remark if control may run off their end, into whatever follows, with work in flight.

    Nothing is in flight after a call, and no more runs after a trap.
    """
    last = max(number for number, block in enumerate(blocks) if block.instructions)
    if blocks[last].instructions[-1].opcode.no_fallthrough:
        return blocks
    predecessors = Cfg([block.successors for block in blocks]).predecessors
    waiting, seen = [last], {last}
    while waiting:
        number = waiting.pop()
        decisive = (e for e in reversed(blocks[number].instructions) if _may_not_return(e) or _starts_work(e))
        if (found := next(decisive, None)) is None:
            waiting += set(predecessors[number]) - seen
            seen.update(predecessors[number])
        elif not _may_not_return(found):
            return _remarked(blocks, last, "control runs off the end of the function")
    return blocks


def _with_entries(blocks: list[Block], entries: list[int], is_kernel: bool) -> list[Block]:
    """`blocks` behind a new first block that leads to every entry, if they have more than one.

    Code that nothing reaches counts as an entry, unless it starts no work and so cannot be wrong by itself.
    """

    def reached() -> Container[int]:
        return Cfg([[1 + to for to in each] for each in (roots, *(b.successors for b in blocks))]).rank

    roots, *others = entries[:1], *entries[1:]
    for second in others:
        # A header that only loads the arguments and branches to the second entry leaves no case unchecked.
        is_plain = all(each.opcode.smem or not each.defs for each in blocks[0].instructions)
        roots += [second] * (not is_plain or blocks[0].successors != (second,))
    known = reached()
    for number, block in enumerate(blocks):
        if number + 1 not in known and any(map(_starts_work, block.instructions)):
            if not is_kernel:
                return _remarked(blocks, number, "nothing is seen to lead to this code")
            roots.append(number)
            known = reached()
    if len(roots) == 1:
        return blocks
    usual = entries[-1] if entries[-1] in roots else 0
    shares = tuple(float(root == usual) for root in roots)
    first = Block("(entries)", (), tuple(1 + root for root in roots), shares, blocks[0].line)
    return [first, *(replace(block, successors=tuple(1 + to for to in block.successors)) for block in blocks)]
