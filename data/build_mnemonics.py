"""Regenerate waitlab/baselines/mnemonics22.json.gz from what LLVM 22's own printer makes of each opcode.

Needs Debian's llvm-22-dev and clang-22: `python data/build_mnemonics.py`, after build_opcodes.py.
"""

import json
import re
from collections import defaultdict
from pathlib import Path
from typing import Any

from build_opcodes import Record, dump, llvm_config, save

from waitlab import isa
from waitlab.baselines import FOLDER
from waitlab.formats.assembly import syntax
from waitlab.isa import mnemonics, waits

# A processor for each set of encodings, and how the names of opcodes that are their own encoding end there.
FAMILIES = {
    "gfx90a": "90a",  # before the others of gfx9, since its memory instructions take AGPRs too
    "gfx942": "940",
    "gfx950": "950",
    "gfx900": "",
    "gfx906": "9",
    "gfx908": "908",
    "gfx1030": "10",
    "gfx1100": "11",
    "gfx1150": "11",
    "gfx1200": "12",
    "gfx1250": "1250",
}
OLDER_FAMILIES = ("_si", "_ci", "_sdwa_vi")
GENERATIONS = {"V_ILLEGAL": [10, 11, 12]}  # its own encoding, but with no family in its name
BUFFER = re.compile(r"BUFFER_(\w+?)(?:_VBUFFER)?_(?:OFFSET|OFFEN|IDXEN|BOTHEN)$")
ENCODINGS = ("", "_e32", "_e64", "_dpp", "_e64_dpp", "_sdwa")
MODIFIERS = ("offset", "offset0", "offset1", "gds", "wait_exp")


def read(text: str) -> tuple[str, list[syntax.Word], dict[str, str]]:
    """The mnemonic, operands and modifiers of a printed instruction."""
    halves = [syntax.split(half) for half in re.sub(r"/\*.*?\*/", "", text).split("::")]
    words: list[syntax.Word] = []
    modifiers = {}
    for each in (syntax.classify(word) for half in halves for word in half[1:]):
        if isinstance(each, syntax.Modifier):
            modifiers[each.name] = each.value
        else:
            words += [each] if isinstance(each, syntax.Word) else each
    return "::".join(half[0] for half in halves), words, modifiers


def shape(record: Record) -> tuple[str, list[Any]]:
    """The mnemonic of a record, and the fields of its `Form` from `encoding` on."""
    mnemonic, words, modifiers = read(record["text"])
    operands, op = record["operands"], isa.opcode(record["opcode"])
    if op.name in ("S_WAITCNT", "S_WAITCNT_DEPCTR"):
        words = words[:1]  # one operand, printed as a word for each field
    slots: list[list[Any]] = [[-1, word.kind, word.width, -1] for word in words]
    named: dict[str, int] = {}
    for position, operand in enumerate(operands):
        if "register" in operand:
            accepts = operand["banks"] + "c" * ("s" in operand["banks"]) + "i" * operand["takes_constant"]
            for slot, word in zip(slots, words, strict=True):
                if word.text == operand["register"] and slot[0] < 0:
                    slot[:] = position, accepts + "o" * op.export, word.width, operand["msb"]
                    break
        elif op.operand_names[position] or any(slot[:2] == [-1, "i"] for slot in slots):
            _, changed_words, changed = read(operand["changed"])
            named |= {name: position for name in MODIFIERS if changed.get(name) != modifiers.get(name)}
            if len(changed_words) > len(words) and not slots:
                slots = [[position, "i", 0, -1]]  # printed only when it is not 0
            for slot, old, new in zip(slots, words, changed_words, strict=False):
                if slot[0] < 0 and old.kind == "i" and (old != new or len(slots) == 1):
                    slot[0] = position
    printed = {slot[0] for slot in slots}
    ties = [
        (at, operand["tied_to"]) for at, operand in enumerate(operands) if operand.get("tied_to", -1) >= 0
    ]
    copies = [(a, b) for tie in ties for a, b in (tie, tie[::-1]) if a not in printed and b in printed]
    # What is left is the old value of the destination, which a DPP or partial write keeps.
    registers = {at for at, operand in enumerate(operands) if "register" in operand}
    copies += [(at, 0) for at in sorted(registers - printed - dict(copies).keys())]
    stem, encoding = mnemonics.split_encoding(mnemonic)
    return stem, [encoding, slots, sorted(modifiers.keys() & syntax.KEYWORDS), named, copies]


def plainness(record: Record) -> tuple[Any, ...]:
    """Opcodes that share an encoding differ only in what the compiler notes on them. Take the barest."""
    op = isa.opcode(record["opcode"])
    encoding = mnemonics.split_encoding(record["text"].split()[0])[1]
    extras = len(op.implicit_uses), len(op.implicit_defs), len(op.tied)
    return ENCODINGS.index(encoding), record["opcode"] == record["encoded"], extras, len(op.name), op.name


def is_usable(record: Record) -> bool:
    """LLVM maps a pseudo to an encoding by name, which also pairs some that belong to different families."""
    op, encoded = isa.opcode(record["opcode"]), isa.opcode(record["encoded"])
    fits = "/*Invalid" not in record["text"] and op.vinterp == encoded.vinterp
    return fits and op.name not in waits.SOFT and not encoded.name.endswith(OLDER_FAMILIES)


def halves(records: list[Record]) -> dict[str, str]:
    """The half of a register that each 16-bit load and store moves.

    LLVM 22 lists all but the buffer instructions, each of which does what the global one of its name does.
    """
    found = {name: f"_{half}" for record in records if "lo16" in record for half, name in record.items()}
    for name in (record["opcode"] for record in records if "opcode" in record):
        twin = BUFFER.sub(r"GLOBAL_\1", name)
        if twin in found:
            found[name] = found[twin]
    return found


def elf_machines() -> dict[int, str]:
    header = Path(llvm_config("--includedir")[0], "llvm", "BinaryFormat", "ELF.h").read_text()
    found = re.findall(r"EF_AMDGPU_MACH_AMDGCN_(GFX\w+)\s*=\s*(0x\w+)", header)
    return {int(number, 16): name.lower().replace("_", "-") for name, number in found}


def pack(records: list[Record]) -> Record:
    narrow = halves(records)
    records = [record for record in records if "opcode" in record and is_usable(record)]
    lowered = {record["encoded"] for record in records if record["encoded"] != record["opcode"]}
    shapes: dict[str, int] = {}
    table: defaultdict[str, dict[tuple[int, int, bool], str]] = defaultdict(dict)
    for record in sorted(records, key=plainness):
        name = record["opcode"]
        if name in lowered:
            continue
        mnemonic, fields = shape(record)
        number = shapes.setdefault(json.dumps(fields), len(shapes))
        for generation in GENERATIONS.get(name, [isa.target(record["processor"]).generation]):
            table[mnemonic].setdefault((generation, number, isa.opcode(name).atomic_return), name)
    return {
        "shapes": [json.loads(fields) for fields in shapes],
        "mnemonics": {
            mnemonic: [[name, generation, number] for (generation, number, _), name in forms.items()]
            for mnemonic, forms in sorted(table.items())
        },
        "halves": narrow,
        "elf_machines": elf_machines(),
    }


if __name__ == "__main__":
    arguments = [f"{processor}={family}" for processor, family in FAMILIES.items()]
    save(FOLDER / "mnemonics22.json.gz", pack(dump("dump_mnemonics", ["amdgpucodegen"], arguments)))
