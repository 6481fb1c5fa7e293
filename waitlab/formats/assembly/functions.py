"""From a listing to functions: where each begins, its blocks, and which of its jumps are returns.

Every instruction is either checked or reported as not checked. Code that nothing is seen to lead to is
checked as if the kernel began there. What cannot be followed becomes an unknown instruction that says why.
"""

from bisect import bisect_right
from collections.abc import Callable, Container, Iterator
from dataclasses import dataclass, field, replace
from itertools import accumulate, pairwise

from waitlab.formats.assembly import flow, modes
from waitlab.formats.assembly.decoder import InstructionParser, unchecked
from waitlab.formats.assembly.jumps import READS_PC, Jumps, destinations
from waitlab.formats.assembly.listing import PRELOAD_ENTRY, Listing
from waitlab.isa import Target, opcode, registers
from waitlab.program import Cfg, Function, Instruction

_RETURN_ADDRESS = registers.units("sgpr30_sgpr31")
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


def has_second_entry(kernel: str, symbols: Symbols, target: Target) -> bool:
    """From gfx1250 all firmware preloads arguments, so a kernel needs no code to load them itself."""
    return kernel in symbols.preloading and target.generation == 9


def of(
    listing: Listing, symbols: Symbols, decoder_for: Callable[[str], InstructionParser], unnamed: str
) -> Iterator[Function]:
    """The functions of a listing. Code under no label goes by `unnamed`, or else by its first block."""
    jumps, calls = destinations(listing)
    layout = _Layout(listing, symbols, jumps, calls, _starts(listing, symbols, jumps, calls))
    for start, end in pairwise([*sorted(layout.starts), len(listing.instructions)]):
        name = layout.starts[start]
        if start < end and (
            name in symbols.functions or not all(map(flow.is_padding, listing.instructions[start:end]))
        ):
            function = layout.function(name, range(start, end), decoder_for(name))
            yield function if name else replace(function, name=unnamed or function.blocks[0].name)


def _starts(listing: Listing, symbols: Symbols, jumps: Jumps, calls: Jumps) -> dict[int, str]:
    """The name of the function at each position. An undeclared one begins where control does not pass."""
    instructions, size = listing.instructions, len(listing.instructions)
    declared = sorted(
        (name for name in listing.labels if name in symbols.functions), key=symbols.kernels.__contains__
    )
    starts = {listing.labels[name].position: name for name in declared}
    called = set(calls.values())
    # What is called outside the calling convention is part of its caller, and owes no callee's waits.
    subroutines = {to for at, to in calls.items() if instructions[at].defs != _RETURN_ADDRESS}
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
            may_begin = name in symbols.exported or (
                (position < declared_from or is_apart) and position not in subroutines
            )
            if may_begin and not crossing[position] and not _falls_into(listing, position, starts):
                starts.setdefault(position, name)
    if symbols.is_stripped:
        for position in range(1, declared_from):
            if not (
                crossing[position]
                or flow.is_padding(instructions[position])
                or _falls_into(listing, position, starts)
            ):
                starts.setdefault(position, "")
    starts.setdefault(0, "")
    return starts


def _falls_into(listing: Listing, position: int, starts: Container[int]) -> bool:
    before = position - 1
    while before >= 0 and before not in starts and flow.is_padding(listing.instructions[before]):
        before -= 1
    if before < 0:
        return position > 0 and not listing.addresses
    # A dump does not say which symbols are functions, and one may end in a trap or a call with no return.
    is_last = not listing.is_complete and flow.may_not_return(listing.instructions[before])
    return not (is_last or flow.is_dead_end(listing.instructions, before, position))


@dataclass
class _Layout:
    listing: Listing
    symbols: Symbols
    jumps: Jumps
    calls: Jumps
    starts: dict[int, str]

    def function(self, name: str, span: range, decoder: InstructionParser) -> Function:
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
        blocks, numbers = flow.blocks_of(listing, span, entries, own, rare)
        reached = Cfg([block.successors for block in blocks]).rank
        hidden = [each for at, block in enumerate(blocks) if at not in reached for each in block.instructions]
        if meanings := self._meanings(name, span, rare, exits, hidden, is_entry):
            blocks = [
                block.with_instructions(meanings.get(i, i) for i in block.instructions) for block in blocks
            ]
        calls = [at for at in rare if at in self.calls]
        for call in self._subroutine_calls(calls, hidden):
            blocks = flow.remarked(
                blocks, call, "a subroutine is called, which need not keep to the calling convention"
            )
        if name in self.symbols.functions or span.stop < len(listing.instructions):
            blocks = flow.with_open_end(blocks)
        if len(entries) > 1:
            attributes[PRELOAD_ENTRY] = blocks[numbers[entries[1]]].name
        elif preloads:
            why = "the entry for preloaded arguments is at no instruction of the kernel"
            blocks = flow.remarked(blocks, blocks[0].instructions[0], why)
        if hidden or len(entries) > 1:
            blocks = flow.with_entries(blocks, [numbers[at] for at in entries], is_entry)
        return Function(
            name,
            decoder.target,
            tuple(modes.with_banks(blocks, decoder)),
            listing.file,
            listing.labels[name].line if name else code[0].line,
            is_entry=is_entry,
            attributes=attributes,
            has_calls=bool(calls),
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
        hidden: list[Instruction],  # the code that nothing reaches
        is_entry: bool,
    ) -> dict[Instruction, Instruction]:
        """What the jumps out stand for: assembly has one `s_setpc` for both returns and tail calls."""
        code, meanings = self.listing.instructions, {}
        for at in exits:
            jump = code[at]
            if not jump.opcode.indirect_branch:
                meanings[jump] = unchecked(jump, "jumps out of the function")
            elif not is_entry and jump.uses == _RETURN_ADDRESS and self.jumps[at] is None:
                meanings[jump] = replace(jump, opcode=opcode("S_SETPC_B64_return"))
            elif not is_entry and not hidden and self._is_tail_call(name, span, at):
                meanings[jump] = replace(jump, opcode=opcode("SI_TCRETURN"))
        for at in rare:
            if code[at].opcode.name in _UNTOLD_JUMPS:
                meanings[code[at]] = unchecked(code[at], "jumps to a place that cannot be told")
        return meanings

    def _subroutine_calls(self, calls: list[int], hidden: list[Instruction]) -> list[Instruction]:
        """The calls that cannot count on the calling convention.

        One can if it keeps to it, and goes to the start of a function, which is checked as a callee. Hidden
        code that ends in a jump through a register is a subroutine that any of them may go to.
        """
        code = self.listing.instructions
        has_subroutine = any(each.opcode.indirect_branch for each in hidden)
        return [
            code[at]
            for at in calls
            if has_subroutine or code[at].defs != _RETURN_ADDRESS or not self._is_callee(self.calls[at])
        ]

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
        taken = {label.position for each, label in listing.labels.items() if each in symbols.referenced}
        # A long branch names its target, and the label after the instruction that reads the PC.
        taken -= {self.jumps.get(each) for each in span if each not in listing.branches}
        taken -= {at for at, each in enumerate(code, span.start + 1) if each.opcode.name in READS_PC}
        is_made = any(each.defs & address for each in code)
        return (
            bool(is_compiled) and is_made and self._is_callee(self.jumps[at]) and taken.isdisjoint(span[1:])
        )
