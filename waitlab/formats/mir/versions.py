"""MIR of LLVM 22, respelt so that the llc of a later version reads it. Every line keeps its number."""

import re

from waitlab.formats.mir import syntax
from waitlab.isa import opcode
from waitlab.isa.opcodes import VERSIONS

# From LLVM 22's names to LLVM 24's.
RENAMED = {
    f"TENSOR_{verb}_LDS{old}": f"TENSOR_{verb}_LDS{new}"
    for verb in ("LOAD_TO", "STORE_FROM")
    for old, new in (("", "_d4"), ("_D2", "_d2"))
}

_DROPPED_KEY = re.compile(r"^ *noSignedZerosFPMath:.*", re.MULTILINE)
_TGSPLIT = re.compile(r'"target-features"="[^"]*\+tgsplit[^"]*"(?! "amdgpu-tg-split")')
_CHANGED = re.compile(r"\b((?:\w+_LDS|S_\w*PREFETCH|V_WMMA|V_\w+_BF16)\w*) ((?:[^:;\n]|:(?!:))*)")
_NEGATIONS = (0, 2)  # positions among WMMA's sources of the A and B modifiers, which LLVM 24 drops
_CLAMP = 2  # position among a bf16 transcendental's sources where LLVM 24 adds clamp and omod


def respell(text: str, llvm: int) -> str:
    """`text` with the opcodes and operands of version `llvm`. What is already spelt so stays."""
    if llvm == VERSIONS[0]:
        return text
    text = _TGSPLIT.sub(r'\g<0> "amdgpu-tg-split"', _DROPPED_KEY.sub("", text))
    return _CHANGED.sub(lambda found: _instruction(found[1], found[2], llvm), text)


def _instruction(name: str, rest: str, llvm: int) -> str:
    old, new = opcode(name), opcode(name, llvm)
    sources = syntax.split_commas(rest) if old is not new else []
    count = next((at for at, each in enumerate(sources) if "implicit" in each), len(sources))
    if old is new or old.def_count + count != len(old.operand_names):
        return f"{RENAMED.get(name, name)} {rest}"
    sources = [each.strip() for each in sources]
    if old.wmma:
        sources = [each for at, each in enumerate(sources) if at not in _NEGATIONS]
    else:
        at = _CLAMP + len(old.tied) if old.trans else count
        sources[at:at] = ["0"] * (len(new.operand_names) - len(old.operand_names))
    return f"{name} {', '.join(sources)}{rest[len(rest.rstrip()) :]}"
