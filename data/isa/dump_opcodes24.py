"""Prints what dump_opcodes.cpp does, for the LLVM 24 inside the wheel triton==3.9.0, which has no headers.

data/build_opcodes.py runs this, and checks the layouts below against opcodes whose meaning is known.
"""

import ctypes
import json
import struct
from collections.abc import Iterator
from typing import Any

from tests.parity.llc24 import TRIPLE, Library, memory, string_ref, word

DESCRIPTOR = struct.Struct("IHBBHBBHHQQ")  # MCInstrDesc
OPERAND = struct.Struct("hBBH")  # MCOperandInfo
REGISTER_BYTES = 24  # of MCRegisterDesc, whose first word is the offset of its name
PROPERTIES = {  # MCID::Flag
    "VARIADIC": 1,
    "META": 4,
    "RETURN": 5,
    "CALL": 7,
    "NO_FALLTHROUGH": 8,
    "TERMINATOR": 9,
    "BRANCH": 10,
    "INDIRECT_BRANCH": 11,
    "MAY_LOAD": 19,
    "MAY_STORE": 20,
    "SIDE_EFFECTS": 24,
}
LOOK_UPS = {
    "BUFFER_INV": "_ZN4llvm6AMDGPU19getMUBUFIsBufferInvEj",
    "DPMACC": "_ZN4llvm6AMDGPU19isDPMACCInstructionEj",
    "WMMA_XDL": "_ZN4llvm6AMDGPU12getWMMAIsXDLEj",
}


def read(layout: str, address: int) -> tuple[int, ...]:
    return struct.unpack(layout, ctypes.string_at(address, struct.calcsize(layout)))


def text(address: int) -> str:
    return ctypes.string_at(address).decode()


def opcodes(llvm: Library) -> Iterator[dict[str, Any]]:
    last, name_offsets, names, _, _, count = read("5QI", llvm("_ZL23createAMDGPUMCInstrInfov"))
    registers, register_names = map(llvm.address, ("_ZN4llvm13AMDGPURegDescE", "_ZN4llvm16AMDGPURegStringsE"))
    tables = last + DESCRIPTOR.size  # the descriptors lie in reverse order, and their operands follow them
    for number in range(count):
        fields = read(DESCRIPTOR.format, last - DESCRIPTOR.size * number)
        _, operands, defs, _, _, uses, implicit_defs, operands_at, implicit_at, flags, ts_flags = fields
        implicit = [
            text(register_names + read("I", registers + REGISTER_BYTES * register)[0]).lower()
            for register in read(f"{uses + implicit_defs}H", tables + 2 * implicit_at)
        ]
        constraints = (
            read(OPERAND.format, tables + OPERAND.size * (operands_at + at))[3] for at in range(operands)
        )
        image: tuple[int, ...] = ()
        if info := llvm("_ZN4llvm6AMDGPU11getMIMGInfoEj", number):
            image = read("20B", llvm("_ZN4llvm6AMDGPU21getMIMGBaseOpcodeInfoEj", read("II", info)[1]))
        yield {
            "opcode": text(names + read("I", name_offsets + 4 * number)[0]),
            "ts_flags": ts_flags,
            "defs": defs,
            "operands": [
                llvm("_ZN4llvm6AMDGPU17getOperandIdxNameEjs", number, at) & 255 for at in range(operands)
            ],
            "tied": [at for at, constraint in enumerate(constraints) if constraint & 1],
            "image": image,
            "implicit_uses": implicit[:uses],
            "implicit_defs": implicit[uses:],
            "properties": {name: bool(flags >> bit & 1) for name, bit in PROPERTIES.items()}
            | {name: bool(llvm(symbol, number) & 1) for name, symbol in LOOK_UPS.items()},
        }


def processors(llvm: Library) -> Iterator[dict[str, Any]]:
    room = memory()
    listing = memory(struct.pack("QII", room, 0, 1 << 10))  # a SmallVector<StringRef>
    llvm(
        "_ZN4llvm6AMDGPU23fillValidArchListAMDGCNERNS_15SmallVectorImplINS_9StringRefEEENS_6Triple11SubArchTypeE",
        listing,
        0,
    )
    for at in range(read("QI", listing)[1]):
        name = ctypes.string_at(*read("QQ", room + 16 * at)).decode()
        create = "_ZL27createAMDGPUMCSubtargetInfoRKN4llvm6TripleENS_9StringRefES3_"
        subtarget, enabled = llvm(create, llvm.triple(TRIPLE), *string_ref(name), *string_ref("")), memory()
        llvm("_ZNK4llvm15MCSubtargetInfo27getEnabledProcessorFeaturesEv", enabled, subtarget)
        features = [word(place) for place in range(word(enabled), word(enabled + 8), 8)]
        # A feature's record begins with the distance from itself to its name.
        yield {"processor": name, "features": [text(each + read("H", each)[0]) for each in features]}


if __name__ == "__main__":
    library = Library()
    for record in (*processors(library), *opcodes(library)):
        print(json.dumps(record))
