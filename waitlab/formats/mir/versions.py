"""MIR of LLVM 22, respelt so that the llc of another version reads it. Every line keeps its number."""

import re

from waitlab.baselines import LlvmVersion, llvm_version, tables_of
from waitlab.formats.mir import syntax
from waitlab.isa import opcode

_INSTRUCTION = re.compile(r"\b([A-Z]+_[A-Z]\w*) ((?:[^:;\n]|:(?!:))*)")
_NEGATIONS = (0, 2)  # positions among WMMA's sources of the A and B modifiers, which LLVM 24 drops
_CLAMP = 2  # position among a bf16 transcendental's sources where LLVM 24 adds clamp and omod


def respell(text: str, llvm: int) -> str:
    """`text` with the opcodes and operands of version `llvm`. What is already spelt so stays."""
    version = llvm_version(llvm)
    for key in version.dropped_keys:
        text = re.sub(rf"(?m)^ *{key}:.*", "", text)
    for feature, attribute in version.feature_attributes.items():
        stated = rf'"target-features"="[^"]*\+{feature}[^"]*"(?! "{attribute}")'
        text = re.sub(stated, rf'\g<0> "{attribute}"', text)
    if len(tables_of(llvm)) == 1:
        return text
    return _INSTRUCTION.sub(lambda found: _instruction(found[1], found[2], version), text)


def _instruction(name: str, rest: str, version: LlvmVersion) -> str:
    old, new = opcode(name), opcode(name, version.number)
    sources = syntax.split_commas(rest) if old is not new else []
    count = next((at for at, each in enumerate(sources) if "implicit" in each), len(sources))
    if old is new or old.def_count + count != len(old.operand_names):
        return f"{version.renamed_opcodes.get(name, name)} {rest}"
    sources = [each.strip() for each in sources]
    if old.wmma:
        sources = [each for at, each in enumerate(sources) if at not in _NEGATIONS]
    else:
        at = _CLAMP + len(old.tied) if old.trans else count
        sources[at:at] = ["0"] * (len(new.operand_names) - len(old.operand_names))
    return f"{name} {', '.join(sources)}{rest[len(rest.rstrip()) :]}"
