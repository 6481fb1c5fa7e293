"""Generate a table of opcodes and processors in waitlab/baselines from LLVM's own descriptors.

    python data/build_opcodes.py                            # llvm22.json.gz; needs llvm-22-dev and clang-22
    python data/build_opcodes.py --llvm N                   # the same from llvm-N-dev
    python data/build_opcodes.py --llvm 24 --triton PYTHON  # PYTHON has the wheel triton==3.9.0

A table holds only the opcodes that the tables before it lack, and those whose operands have changed.
"""

import argparse
import gzip
import json
import os
import shlex
import subprocess
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from waitlab.baselines import DEFAULT_LLVM, FOLDER, TABLES
from waitlab.isa.opcodes import descriptors

HERE = Path(__file__).parent

# LLVM installs no header for these numbers, so `check` pins each to an opcode whose meaning is known.
TS_FLAGS = {
    "salu": (0, "S_MOV_B32"),
    "valu": (1, "V_MOV_B32_e32"),
    "trans": (16, "V_EXP_F32_e32"),
    "mubuf": (17, "BUFFER_LOAD_DWORD_OFFEN"),
    "mtbuf": (18, "TBUFFER_LOAD_FORMAT_X_OFFEN"),
    "smem": (19, "S_LOAD_DWORD_IMM"),
    "mimg": (20, "IMAGE_LOAD_V4_V2_gfx11"),
    "vimage": (21, "IMAGE_LOAD_V4_V2_gfx12"),
    "vsample": (22, "IMAGE_SAMPLE_V4_V2_gfx12"),
    "export": (23, "EXP"),
    "flat": (24, "FLAT_LOAD_DWORD"),
    "ds": (25, "DS_READ_B32"),
    "ldsdir": (28, "DS_PARAM_LOAD"),
    "vinterp": (29, "V_INTERP_P10_F32_inreg"),
    "vm_cnt": (32, "GLOBAL_LOAD_DWORD"),
    "lgkm_cnt": (34, "DS_READ_B32"),
    "tensor_cnt": (38, "TENSOR_LOAD_TO_LDS_D2"),
    "scalar_store": (39, "S_STORE_DWORD_IMM"),
    "async_cnt": (41, "GLOBAL_LOAD_ASYNC_TO_LDS_B32"),
    "flat_global": (51, "GLOBAL_LOAD_DWORD"),
    "mai": (54, "V_MFMA_F32_16X16X16F16_e64"),
    "dot": (55, "V_DOT2_F32_F16"),
    "flat_scratch": (56, "SCRATCH_LOAD_DWORD"),
    "atomic_no_return": (57, "GLOBAL_ATOMIC_ADD"),
    "atomic_return": (58, "GLOBAL_ATOMIC_ADD_RTN"),
    "wmma": (59, "V_WMMA_F16_16X16X16_F16_w32_twoaddr"),
    "tied_source_not_read": (60, "GLOBAL_LOAD_SHORT_D16"),
    "gws": (62, "DS_GWS_INIT"),
    "swmmac": (63, "V_SWMMAC_F32_16X16X32_F16_w32_twoaddr"),
}
IMAGE_BYTES = {
    "sampler": (7, "IMAGE_SAMPLE_V4_V2_gfx11"),
    "msaa": (15, "IMAGE_MSAA_LOAD_V4_V3_gfx11"),
    "bvh": (16, "IMAGE_BVH_INTERSECT_RAY_sa_gfx11"),
    "point_sample": (19, "IMAGE_SAMPLE_V4_V2_gfx11"),
}
# Each named operand, as a position in an opcode that has it.
OPERANDS = {
    "vdst": ("DS_READ_B32", 0),
    "addr": ("DS_WRITE2_B32", 0),
    "data0": ("DS_WRITE2_B32", 1),
    "data1": ("DS_WRITE2_B32", 2),
    "offset0": ("DS_WRITE2_B32", 3),
    "offset1": ("DS_WRITE2_B32", 4),
    "gds": ("DS_WRITE2_B32", 5),
    "vdata": ("BUFFER_LOAD_DWORD_OFFEN", 0),
    "vaddr": ("BUFFER_LOAD_DWORD_OFFEN", 1),
    "srsrc": ("BUFFER_LOAD_DWORD_OFFEN", 2),
    "soffset": ("BUFFER_LOAD_DWORD_OFFEN", 3),
    "offset": ("BUFFER_LOAD_DWORD_OFFEN", 4),
    "cpol": ("BUFFER_LOAD_DWORD_OFFEN", 5),
    "saddr": ("GLOBAL_LOAD_DWORD_SADDR", 1),
    "sdst": ("S_LOAD_DWORD_IMM", 0),
    "sbase": ("S_LOAD_DWORD_IMM", 1),
    "tgt": ("EXP", 0),
    "dst": ("SI_CALL", 0),
    "src0": ("SI_CALL", 1),
    "simm16": ("S_WAITCNT", 0),
    "waitexp": ("V_INTERP_P10_F32_inreg", 8),
}
LATER_OPERANDS = {"is_async": ("GLOBAL_LOAD_LDS_DWORD", 3)}
RENAMED_FEATURES = {"1536-physical-vgprs": "allocate1_5xvgprs"}  # to LLVM 22's names

Record = dict[str, Any]


def llvm_config(*options: str, llvm: int = DEFAULT_LLVM) -> list[str]:
    return shlex.split(subprocess.check_output([f"llvm-config-{llvm}", *options], text=True))


def dump(
    name: str, libraries: Sequence[str], arguments: Sequence[str] = (), llvm: int = DEFAULT_LLVM
) -> list[Record]:
    """Compile a program of data/isa against LLVM's static `libraries`, and return what it prints."""
    with tempfile.TemporaryDirectory() as folder:
        program = Path(folder, name)
        compiler = ["clang++-22", *llvm_config("--cxxflags", llvm=llvm), str(HERE / "isa" / f"{name}.cpp")]
        archives = llvm_config("--ldflags", "--link-static", "--libs", *libraries, llvm=llvm)
        subprocess.run([*compiler, "-o", program, *archives, "-l:libz.so.1", "-l:libzstd.so.1"], check=True)
        return [json.loads(line) for line in subprocess.check_output([program, *arguments]).splitlines()]


def save(path: Path, table: Record) -> None:
    path.write_bytes(gzip.compress(json.dumps(table, separators=(",", ":")).encode(), mtime=0))


def flags_of(record: Record) -> list[str]:
    flags = [name.lower() for name, is_set in record["properties"].items() if is_set]
    flags += [name for name, (bit, _) in TS_FLAGS.items() if record["ts_flags"] >> bit & 1]
    flags += [name for name, (byte, _) in IMAGE_BYTES.items() if record["image"] and record["image"][byte]]
    return sorted(flags)


def check(opcodes: dict[str, Record]) -> None:
    by_capitals = {name.upper(): record for name, record in opcodes.items()}
    for flag, (_, example) in (TS_FLAGS | IMAGE_BYTES).items():
        if flag not in flags_of(by_capitals[example.upper()]) or flag in flags_of(opcodes["KILL"]):
            raise SystemExit(f"the flag {flag} has moved: {example} does not have it")


def pack(records: list[Record], version: str, older: dict[str, Record]) -> Record:
    """A table of `records`, without the opcodes that `older` describes."""
    opcodes = {record["opcode"]: record for record in records if "opcode" in record}
    check(opcodes)
    named = OPERANDS | (LATER_OPERANDS if older else {})
    operand_names = {opcodes[name]["operands"][at]: operand for operand, (name, at) in named.items()}
    processors = {
        record["processor"]: sorted(RENAMED_FEATURES.get(each, each) for each in record["features"])
        for record in records
        if "processor" in record
    }
    for name, descriptor in older.items():
        if name in opcodes and len(opcodes[name]["operands"]) == len(descriptor["operand_names"]):
            del opcodes[name]
    # Thousands of opcodes share a descriptor, so each is stored once with the names that have it.
    groups: dict[str, list[str]] = {}
    for name, record in opcodes.items():
        descriptor = {
            "flags": flags_of(record),
            "def_count": record["defs"],
            "operand_names": [operand_names.get(number, "") for number in record["operands"]],
            "tied": record["tied"],
            "implicit_uses": record["implicit_uses"],
            "implicit_defs": record["implicit_defs"],
        }
        groups.setdefault(json.dumps(descriptor), []).append(name)
    return {
        "llvm": version,
        "descriptors": [[json.loads(descriptor), " ".join(names)] for descriptor, names in groups.items()],
        "processors": processors,
    }


def dump_from_triton(python: str) -> list[Record]:
    command = [python, str(HERE / "isa" / "dump_opcodes24.py")]
    printed = subprocess.check_output(command, env=os.environ | {"PYTHONPATH": str(HERE.parent)})
    return [json.loads(line) for line in printed.splitlines()]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--llvm", type=int, default=DEFAULT_LLVM, metavar="N")
    parser.add_argument("--triton", metavar="PYTHON")
    llvm, python = (args := parser.parse_args()).llvm, args.triton
    if python:
        records, version = dump_from_triton(python), f"{llvm}.0.0git"
    else:
        records = dump("dump_opcodes", ["amdgpudesc", "amdgpuinfo", "amdgpuutils"], llvm=llvm)
        version = llvm_config("--version", llvm=llvm)[0]
    older = {name: each for table in TABLES if table < llvm for name, each in descriptors(table).items()}
    save(FOLDER / f"llvm{llvm}.json.gz", pack(records, version, older))
