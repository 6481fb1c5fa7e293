"""`s_clause` and `s_delay_alu`, which name other instructions by counting them."""

import re
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import groupby
from typing import NamedTuple

from waitlab.formats.assembly.decoder import InstructionParser
from waitlab.formats.assembly.syntax import integer
from waitlab.isa import Opcode
from waitlab.program import Instruction

_Run = Sequence[Instruction]

_LENGTH = 0x3F  # the bits of s_clause that count
# The values of s_delay_alu's fields, in the order of their encodings.
_DELAYS = (
    "NO_DEP",
    *(f"VALU_DEP_{n}" for n in range(1, 5)),
    *(f"TRANS32_DEP_{n}" for n in range(1, 4)),
    "FMA_ACCUM_CYCLE_1",
    *(f"SALU_CYCLE_{n}" for n in range(1, 4)),
)
_SKIPS = ("SAME", "NEXT", *(f"SKIP_{n}" for n in range(1, 5)))
_FIELD = re.compile(r"(\w+)\s*\(\s*(\w+)\s*\)")
# The instructions that each kind of delay counts back over.
_COUNTED: dict[str, Callable[[Opcode], bool]] = {
    "VALU_DEP": lambda op: op.valu and not op.trans and not op.wmma_xdl,
    "TRANS32_DEP": lambda op: op.trans or op.wmma_xdl,
}


def made(text: str, decoder: InstructionParser, instead_of: Instruction | None = None) -> Instruction:
    """The instruction `text`: a new one, or one that takes the line of another."""
    instruction = decoder.instruction(text, 0)
    return replace(instruction, id=instead_of.id) if instead_of else replace(instruction, inserted=True)


def mend_clauses(old: _Run, new: _Run, decoder: InstructionParser) -> list[Instruction]:
    """`new` with each clause cut where a wait or a stranger now stands among its members."""
    mended = list(new)
    for at, clause in enumerate(old):
        if clause.opcode.name != "S_CLAUSE" or clause not in mended:
            continue
        value, start = clause.value("simm16") or 0, mended.index(clause)
        members = old[at + 1 : at + 2 + (value & _LENGTH)]
        if mended[start + 1 : start + 1 + len(members)] == list(members):
            continue
        del mended[start]
        inside = {each for each in members if not each.is_wait}
        line: Instruction | None = clause
        for is_inside, group in groupby(list(mended), inside.__contains__):
            run = list(group)
            # The first member sets the kind of the clause, so it cannot be a no-op.
            ends = [place for place, each in enumerate(run) if not each.opcode.salu]
            if is_inside and len(ends) > 1:
                text = f"s_clause {value & ~_LENGTH | ends[-1] - ends[0]:#x}"
                mended.insert(mended.index(run[ends[0]]), made(text, decoder, line))
                line = None
    return mended


class _Delay(NamedTuple):
    consumer: int  # the id of the instruction that is held up
    name: str


def mend_delays(old: _Run, new: _Run, decoder: InstructionParser) -> list[Instruction]:
    """`new` with each delay holding up the instruction that it did, for the result that it did."""
    mended = list(new)
    was = {each.id: at for at, each in enumerate(old)}
    # From the last, since a hint that is cut in two or dropped moves what an earlier one skips to.
    for at in reversed(range(len(old))):
        hint = old[at]
        if hint.opcode.name != "S_DELAY_ALU" or hint not in mended:
            continue
        delays = _delays(hint, old, at)
        start = mended.index(hint)
        wanted = [found for each in delays if (found := _recounted(each, old, was[each.consumer], mended))]
        if wanted == delays == _delays(hint, mended, start):
            continue
        del mended[start]
        places = {each.id: place for place, each in enumerate(mended)}
        names = defaultdict(list)
        for consumer, name in wanted:
            names[places[consumer]].append(name)
        for order, (place, text) in enumerate(reversed(_hints(names, mended))):
            mended.insert(place, made(text, decoder, None if order else hint))
    return mended


def _delays(hint: Instruction, code: _Run, at: int) -> list[_Delay]:
    text = hint.operands[0].text.upper()
    if (value := integer(text)) is None:
        fields = dict(_FIELD.findall(text))
        names = fields.get("INSTID0", "NO_DEP"), fields.get("INSTID1", "NO_DEP")
        skip = _SKIPS.index(fields["INSTSKIP"]) if fields.get("INSTSKIP") in _SKIPS else 0
    else:
        known = dict(enumerate(_DELAYS))
        names = known.get(value & 15, "NO_DEP"), known.get(value >> 7 & 15, "NO_DEP")
        skip = value >> 4 & 7
    return [
        _Delay(code[place].id, name)
        for place, name in zip((at + 1, at + 1 + skip), names, strict=True)
        if name != "NO_DEP" and place < len(code)
    ]


def _recounted(delay: _Delay, old: _Run, was: int, new: _Run) -> _Delay | None:
    """`delay` for the order of `new`. None if its consumer is gone, or its producer out of reach."""
    now = next((at for at, each in enumerate(new) if each.id == delay.consumer), None)
    kind, _, count = delay.name.rpartition("_")
    if now is None or kind not in _COUNTED or not count.isdigit():
        return None if now is None else delay
    then, since = (
        [each.id for each in reversed(code[:at]) if _COUNTED[kind](each.opcode)]
        for code, at in ((old, was), (new, now))
    )
    if int(count) > len(then):  # the producer is in an earlier block
        distance = int(count) - len(then) + len(since)
    else:
        distance = since.index(then[int(count) - 1]) + 1 if then[int(count) - 1] in since else 0
    return delay._replace(name=name) if (name := f"{kind}_{distance}") in _DELAYS else None


def _hints(names: dict[int, list[str]], code: _Run) -> list[tuple[int, str]]:
    """Where to put hints for at most two delays, given by the place of their consumers."""
    delays = [(place, name) for place in sorted(names) for name in names[place]]
    if len(delays) == 2:
        (first, one), (second, other) = delays
        between = {each.opcode.name for each in code[first:second]}
        if second - first < len(_SKIPS) and not between & {"S_DELAY_ALU", "S_SET_VGPR_MSB"}:
            skip = f" | instskip({_SKIPS[second - first]})" if second > first else ""
            return [(first, f"s_delay_alu instid0({one}){skip} | instid1({other})")]
    return [(place, f"s_delay_alu instid0({name})") for place, name in delays]
