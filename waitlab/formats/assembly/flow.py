"""The blocks of a function: where control passes, where it does not, and where it may enter."""

from collections import Counter
from collections.abc import Collection, Container, Sequence
from dataclasses import replace
from itertools import pairwise

from waitlab.formats.assembly.jumps import Jumps
from waitlab.formats.assembly.listing import Listing
from waitlab.isa import opcode
from waitlab.program import Block, Cfg, Instruction

DATA = "is data that cannot be decoded"  # ends the name of what stands for bytes in the midst of code

_ZEROS = ("...", ".long 0x00000000", "v_cndmask_b32_e32 v0, s0, v0, vcc")  # as the disassembler prints them


def is_padding(instruction: Instruction) -> bool:
    return (
        instruction.opcode.name == "S_NOP"
        or instruction.opcode.name.endswith(DATA)
        or _is_filler(instruction)
    )


def _is_filler(instruction: Instruction) -> bool:
    """What a linker or compiler puts between functions, and is never meant to run."""
    return instruction.opcode.name in ("S_CODE_END", "V_ILLEGAL") or instruction.text in _ZEROS


def may_not_return(instruction: Instruction) -> bool:
    return instruction.opcode.call or instruction.opcode.name == "S_TRAP"


def is_dead_end(code: Sequence[Instruction], at: int, end: int) -> bool:
    """Whether control never passes from `code[at]` to the next. Filler shows that a call does not return."""
    if not may_not_return(code[at]):
        return code[at].opcode.no_fallthrough
    following = next(
        (code[later] for later in range(at + 1, end) if code[later].opcode.name != "S_NOP"), None
    )
    return following is not None and _is_filler(following)


def blocks_of(
    listing: Listing, span: range, entries: Collection[int], jumps: Jumps, rare: list[int]
) -> tuple[list[Block], dict[int, int]]:
    """The blocks of a function, without padding that nothing leads to, and their numbers by position."""
    code = listing.instructions
    targets = {*entries, *(to for to in jumps.values() if to is not None)}
    dead_ends = {at + 1 for at in rare if is_dead_end(code, at, span.stop)}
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


def remarked(blocks: list[Block], after: Instruction, why: str) -> list[Block]:
    """`blocks` with a stand-in after one instruction, which is reported as not checked and says `why`."""
    unused = min(0, *(each.id for block in blocks for each in block.instructions)) - 1
    remark = Instruction(opcode(why), (), (), f"({why})", after.line, 0, 0, id=unused)
    return [
        block.with_instructions(
            e for each in block.instructions for e in (each, remark)[: 1 + (each is after)]
        )
        if after in block.instructions
        else block
        for block in blocks
    ]


def _starts_work(instruction: Instruction) -> bool:
    """Whether it may leave anything in flight."""
    op = instruction.opcode
    return op.may_load or op.may_store or op.lgkm_cnt or op.ds or op.export or op.ldsdir or not op.known


def with_open_end(blocks: list[Block]) -> list[Block]:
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
        decisive = (e for e in reversed(blocks[number].instructions) if may_not_return(e) or _starts_work(e))
        if (found := next(decisive, None)) is None:
            waiting += set(predecessors[number]) - seen
            seen.update(predecessors[number])
        elif not may_not_return(found):
            return remarked(blocks, blocks[last].instructions[-1], "control runs off the end of the function")
    return blocks


def with_entries(blocks: list[Block], entries: list[int], is_kernel: bool) -> list[Block]:
    """`blocks` behind a new first block that leads to every entry, if they have more than one.

    Code that nothing reaches counts as an entry, unless it starts no work and so cannot be wrong by itself.
    """

    def reached() -> Container[int]:
        return Cfg([[1 + to for to in each] for each in (roots, *(b.successors for b in blocks))]).rank

    roots = entries[:1]
    for second in entries[1:]:
        # A header that only loads the arguments and branches to the second entry leaves no case unchecked.
        is_plain = all(each.opcode.smem or not each.defs for each in blocks[0].instructions)
        roots += [second] * (not is_plain or blocks[0].successors != (second,))
    known = reached()
    for number, block in enumerate(blocks):
        if number + 1 not in known and any(map(_starts_work, block.instructions)):
            if not is_kernel:
                return remarked(
                    blocks,
                    next(filter(_starts_work, block.instructions)),
                    "nothing is seen to lead to this code",
                )
            roots.append(number)
            known = reached()
    if len(roots) == 1:
        return blocks
    usual = entries[-1] if entries[-1] in roots else 0
    shares = tuple(float(root == usual) for root in roots)
    first = Block("(entries)", (), tuple(1 + root for root in roots), shares, blocks[0].line)
    return [first, *(replace(block, successors=tuple(1 + to for to in block.successors)) for block in blocks)]
