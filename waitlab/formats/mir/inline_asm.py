"""The flags of inline assembly, which LLVM 22 prints as numbers and LLVM 24 as words."""

import re

from waitlab.program import Operand

_EFFECTS = {
    "attdialect": 0,
    "sideeffect": 1,
    "alignstack": 2,
    "inteldialect": 4,
    "mayload": 8,
    "maystore": 16,
    "isconvergent": 32,
    "unwind": 64,
}
_KINDS = {"reguse": 1, "regdef": 2, "regdef-ec": 3, "clobber": 4, "imm": 5, "mem": 6, "func": 7}
_FLAG = re.compile(rf"({'|'.join(_KINDS)})(?::\w+)?(?: tiedto:\$(\d{{1,4}}))?(?: foldable)?")
_COUNT_SHIFT, _TIE_SHIFT, _TIED = 3, 16, 1 << 31


def with_flag_values(operands: list[Operand]) -> list[Operand]:
    """`operands`, where each flag in words has its number, less the register class, as its value."""
    found = operands.copy()
    if len(found) > 1 and set(words := found[1].text.split()) <= _EFFECTS.keys():
        found[1] = found[1]._replace(value=sum(_EFFECTS[word] for word in set(words)))
    flags = {at: flag for at, each in enumerate(found) if (flag := _FLAG.fullmatch(each.text))}
    for at, flag in flags.items():
        end = next((later for later in flags if later > at), len(found))
        count = sum(not each.text.startswith(("!", "implicit $")) for each in found[at + 1 : end])
        tie = _TIED | int(flag[2]) << _TIE_SHIFT if flag[2] else 0
        found[at] = found[at]._replace(value=_KINDS[flag[1]] | count << _COUNT_SHIFT | tie)
    return found
