"""What depends on the number of bytes: offsets from the PC, and the header of a preloading kernel."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

from waitlab.errors import InputError
from waitlab.formats.assembly.listing import PRELOAD_ENTRY, PRELOAD_OFFSET, evident_size
from waitlab.formats.assembly.syntax import SYMBOL
from waitlab.isa import registers
from waitlab.program import Function, Instruction

# Without a second label to measure from, a symbol stands for its distance from the operand itself.
_RELATIVE = re.compile(rf"((?:{SYMBOL})(?:@(?!abs)\w+)*)(?:\+(\d+))?")
_DIFFERENCE = re.compile(
    rf"(?:lit(?:64)?)?\(*(?:{SYMBOL})\s*-\s*(?!\.(?![\w.$]))(?:{SYMBOL})\)*(?:(?:&|>>)\w+\)*)?"
)
_LONGEST = 12  # bytes, of an instruction on a target that has the header


def refusal(function: Function, line: int, cause: str) -> InputError:
    return InputError(function.file, line, f"'{function.name}' cannot be written with other waits: {cause}")


def mend_pc_offsets(old: Function, new: Function) -> Function:
    """`new` with each offset that is added to the PC corrected for what now lies between the two."""
    before, after = list(old.instructions()), list(new.instructions())
    places = {each.id: at for at, each in enumerate(after)}
    mended = {}
    for start, reader in enumerate(before):
        if reader.opcode.name != "S_GETPC_B64":
            continue
        for at, text in _offsets(before, start):
            user, relative = before[at], _RELATIVE.fullmatch(text)
            if relative is None:
                continue
            then, now = before[start:at], after[places[reader.id] : places[user.id]]
            come, gone = [e for e in now if e not in then], [e for e in then if e not in now]
            if not now or not all(map(evident_size, come + gone)):
                raise refusal(old, user.line, "an instruction was moved between s_getpc and this offset")
            if growth := sum(map(evident_size, come)) - sum(map(evident_size, gone)):
                corrected = f"{relative[1]}{int(relative[2] or 0) + growth:+}"
                mended[user] = replace(user, text=user.text.replace(text, corrected))
    return new.with_blocks(b.with_instructions(mended.get(e, e) for e in b.instructions) for b in new.blocks)


def counted_distance(function: Function) -> Instruction | None:
    """The first instruction that takes the PC for a distance which no label measures, if there is one."""
    code = list(function.instructions())
    for at, each in enumerate(code):
        if each.opcode.name == "S_ADD_PC_I64" and each.operands[0].value is not None:
            return each
        if each.opcode.name == "S_GETPC_B64" and not any(_offsets(code, at)):
            return each
    return None


def _offsets(code: Sequence[Instruction], start: int) -> Iterator[tuple[int, str]]:
    """The symbolic operands of the scalar code that follows an `s_getpc`, until the address is used."""
    address = code[start].defs
    for at in range(start + 1, len(code)):
        instruction = code[at]
        op = instruction.opcode
        if op.terminator or op.call or op.name == "S_GETPC_B64":
            return
        if not op.salu and instruction.uses & address & registers.SCALAR:
            return
        if op.salu and instruction.defs & registers.SCALAR and "REG" not in op.name:
            for operand in instruction.operands[op.def_count :]:
                is_symbolic = not operand.register and operand.value is None
                if is_symbolic and (_RELATIVE.fullmatch(operand.text) or _DIFFERENCE.fullmatch(operand.text)):
                    yield at, operand.text


def check_preload_header(old: Function, new: Function, is_aligned: bool) -> None:
    """Firmware that preloads arguments enters 256 bytes in, so the code before that must keep its size.

    `is_aligned` says whether a `.p2align 8` takes up the slack.
    """
    entry = old.attributes[PRELOAD_ENTRY]
    then, now = (
        [each for block in f.blocks[: [b.name for b in f.blocks].index(entry)] for each in block.instructions]
        for f in (old, new)
    )
    growth = sum(evident_size(e) for e in now if e not in then) - sum(
        evident_size(e) for e in then if e not in now
    )
    fits = growth <= 0 or sum(evident_size(e) or _LONGEST for e in now) <= PRELOAD_OFFSET
    if growth and not (is_aligned and fits):
        raise refusal(
            old,
            old.line,
            f"the code before its entry for preloaded arguments would no longer be {PRELOAD_OFFSET} bytes",
        )
