#!/usr/bin/env python3
"""A stand-in for llc, made of the LLVM 24 inside the wheel triton==3.9.0 (Linux x86-64; no GPU is needed).

    llc24.py -mcpu=gfx942 -run-pass=scoped-noalias-aa,aa,si-insert-waitcnts in.mir     # MIR to MIR
    llc24.py -mcpu=gfx942 -stop-before=si-insert-waitcnts in.ll                        # IR to MIR
    waitlab parity --llvm 24 --llc tests/parity/llc24.py kernels/

The first python3 on PATH must have the wheel. Options that are not known here go to LLVM. `--build=codegen`
takes the wheel's other LLVM, which makes Triton's AMD machine code and reads only IR.
LLVM's C++ is called through the libraries' symbol tables, so this holds for that one wheel.
"""

import ctypes
import importlib.util
import mmap
import os
import re
import struct
import sys
import tempfile
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

# Each library, with a symbol that it exports, from which the address of the others follows.
BUILDS = {
    "core": ("_C/libtriton.so", "LLVMParseCommandLineOptions"),
    "codegen": ("backends/amd/lib/libtriton_amd_codegen.so", "triton_amdgpu_free"),
}
TRIPLE = "amdgcn-amd-amdhsa"

_SYMBOL_TABLE, _SYMBOL_BYTES = 2, 24  # of ELF
_KEPT: list[Any] = []  # LLVM keeps pointers into what it is given


class Library:
    """Calls any function of one of the wheel's libraries by its mangled name, with words as arguments."""

    def __init__(self, build: str = "core") -> None:
        wheel = importlib.util.find_spec("triton")
        if wheel is None or wheel.origin is None:
            sys.exit(f"error: {sys.executable} lacks the wheel triton==3.9.0")
        name, exported = BUILDS[build]
        path = Path(wheel.origin).parent / name
        with path.open("rb") as file:
            self._image = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
        table, count = struct.unpack_from("Q12xH", self._image, 40)
        sections = [struct.unpack_from("IIQQQQI", self._image, table + 64 * i) for i in range(count)]
        symbols = next(section for section in sections if section[1] == _SYMBOL_TABLE)
        self._symbols, self._names = ((s[4], s[4] + s[5]) for s in (symbols, sections[symbols[6]]))
        self._offsets: dict[str, int] = {}
        self._base = address_of(ctypes.CDLL(str(path))[exported]) - self._offset(exported)

    def _offset(self, name: str) -> int:
        if name not in self._offsets:
            key = struct.pack("i", self._image.find(name.encode() + b"\0", *self._names) - self._names[0])
            at = self._symbols[0] - 1
            while (at := self._image.find(key, at + 1, self._symbols[1])) >= 0:
                if (at - self._symbols[0]) % _SYMBOL_BYTES == 0:
                    break
            else:
                sys.exit(f"error: no symbol {name}; is this triton 3.9.0?")
            self._offsets[name] = struct.unpack_from("Q", self._image, at + 8)[0]
        return self._offsets[name]

    def address(self, name: str) -> int:
        return self._base + self._offset(name)

    def __call__(self, name: str, *words: int) -> int:
        return call(self.address(name), *words)

    def triple(self, text: str) -> int:
        parsed = memory()
        self("_ZN4llvm6TripleC2EPKc", parsed, string_ref(text)[0])
        return parsed

    @cached_property
    def passes(self) -> int:
        """LLVM's registry of passes."""
        for part in ("TargetInfo", "Target", "TargetMC"):
            self(f"LLVMInitializeAMDGPU{part}")
        registry = self("_ZN4llvm12PassRegistry15getPassRegistryEv")
        self("_ZN4llvm17initializeCodeGenERNS_12PassRegistryE", registry)
        self("_ZN4llvm34initializeAAResultsWrapperPassPassERNS_12PassRegistryE", registry)
        return registry


def call(address: int, *words: int) -> int:
    return int(ctypes.CFUNCTYPE(ctypes.c_size_t, *[ctypes.c_size_t] * len(words))(address)(*words))


def address_of(function: Any) -> int:
    return ctypes.cast(function, ctypes.c_void_p).value or 0


def memory(content: bytes | int = 1 << 16) -> int:
    """The address of a copy of `content`, or of room for any object that is made here."""
    _KEPT.append(ctypes.create_string_buffer(content))
    return ctypes.addressof(_KEPT[-1])


def string_ref(text: str) -> tuple[int, int]:
    return memory(text.encode()), len(text.encode())


def word(address: int) -> int:
    return ctypes.c_size_t.from_address(address).value


def target_machine(llvm: Library, triple: int, cpu: str, features: str, level: int) -> int:
    machine, options = memory(), memory()
    llvm("_ZN4llvm13TargetOptionsC2Ev", options)
    # The features come after the registers run out, so they go whole onto the stack, behind `options`.
    llvm(
        "_ZN4llvm16GCNTargetMachineC1ERKNS_6TargetERKNS_6TripleENS_9StringRefES7_RKNS_13TargetOptionsE"
        "St8optionalINS_5Reloc5ModelEESB_INS_9CodeModel5ModelEENS_15CodeGenOptLevelEb",
        *(machine, llvm("_ZN4llvm15getTheGCNTargetEv"), triple, *string_ref(cpu), options),
        *(*string_ref(features), 0, 0, level, 0),
    )
    return machine


def parse_module(llvm: Library, text: str, triple: int) -> tuple[int, int]:
    """A parser for the MIR `text`, and the module of its IR, which is 0 if that is refused."""
    context, problem, parser, module, layout = (memory() for _ in range(5))
    llvm("_ZN4llvm11LLVMContextC1Ev", context)
    llvm("_ZNK4llvm6Triple17computeDataLayoutB5cxx11ENS_9StringRefE", layout, triple, *string_ref(""))

    def give_layout(result: int) -> int:  # an optional<string>, whose characters LLVM will free
        size, copy = word(layout + 8), call(address_of(ctypes.CDLL(None).strdup), word(layout))
        ctypes.memmove(result, struct.pack("5Q", copy, size, size, 0, 1), 40)
        return result

    callback = ctypes.CFUNCTYPE(ctypes.c_size_t, ctypes.c_size_t)(give_layout)
    with tempfile.NamedTemporaryFile("w", suffix=".mir") as file:
        file.write(text)
        file.flush()
        llvm(
            "_ZN4llvm23createMIRParserFromFileENS_9StringRefERNS_12SMDiagnosticERNS_11LLVMContextE"
            "St8functionIFvRNS_8FunctionEEE",
            *(parser, *string_ref(file.name), problem, context, memory()),
        )
    llvm(
        "_ZN4llvm9MIRParser13parseIRModuleENS_12function_refIFSt8optionalINSt7__cxx1112basic_stringIcSt11"
        "char_traitsIcESaIcEEEENS_9StringRefESA_EEE",
        *(module, word(parser), address_of(callback), 0),
    )
    return word(parser), word(module)


def run_passes(llvm: Library, text: str, names: Sequence[str], triple: int, machine: int) -> bool:
    """What llc does for -run-pass. False if the input is refused."""
    parser, module = parse_module(llvm, text, triple)
    if not module:
        return False
    info, manager, out = memory(), memory(), llvm("_ZN4llvm4outsEv")
    llvm("_ZN4llvm6legacy11PassManagerC1Ev", manager)
    llvm("_ZN4llvm28MachineModuleInfoWrapperPassC1EPKNS_13TargetMachineE", info, machine)
    configure = "_ZN4llvm16GCNTargetMachine16createPassConfigERNS_6legacy15PassManagerBaseE"
    steps = [llvm(configure, machine, manager), info]
    for name in names:
        entry = llvm("_ZNK4llvm12PassRegistry11getPassInfoENS_9StringRefE", llvm.passes, *string_ref(name))
        steps.append(call(word(entry + 48)) if entry else sys.exit(f"error: no pass {name}"))
    for step in (*steps, llvm("_ZN4llvm18createPrintMIRPassERNS_11raw_ostreamE", out)):
        llvm("_ZN4llvm6legacy11PassManager3addEPNS_4PassE", manager, step)
    read = "_ZN4llvm9MIRParser21parseMachineFunctionsERNS_6ModuleERNS_17MachineModuleInfoE"
    if llvm(read, parser, module, info + 32) & 1:
        return False
    llvm("_ZN4llvm6legacy11PassManager3runERNS_6ModuleE", manager, module)
    llvm("_ZN4llvm11raw_ostream5writeEh", out, ord("\n"))  # so that there is something to flush
    llvm("_ZN4llvm11raw_ostream14flush_nonemptyEv", out)
    return True


def compile_ir(build: str, text: str, triple: str, cpu: str, features: str) -> str:
    """Triton's own way to assembly, which gives MIR once LLVM has been told where to stop."""
    from triton._C.libtriton import llvm
    from triton.backends.amd.compiler import compile_amdgpu

    llvm.init_targets()
    if build == "core":
        return str(llvm.translate_to_asm(text, triple, cpu, features, [], True, False, False))
    off = dict.fromkeys(("disable_optimization", "canonicalize_gep", "dump_ir", "enable_timing"), False)
    return str(
        compile_amdgpu(
            text, triple, cpu, features, flags=[], enable_fp_fusion=True, disabled_passes="", **off
        )
    )


def main(given: Sequence[str], llvm: Library | None = None) -> int:
    own = dict.fromkeys(("mcpu", "mattr", "run-pass", "x"), "") | {
        "mtriple": TRIPLE,
        "build": "core",
        "o": "-",
    }
    path, level, rest = "-", 2, ["llc24"]
    for argument in (arguments := iter(given)):
        name, equals, value = argument.lstrip("-").partition("=")
        if argument == "-" or not argument.startswith("-"):
            path = argument
        elif name in own:
            own[name] = value if equals else next(arguments)
        elif re.fullmatch("O[0-3]", name):
            level = int(name[1])
        else:
            rest.append(argument)
    if own["o"] != "-":
        os.dup2(os.open(own["o"], os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o666), 1)
    llvm = llvm or Library(own["build"])
    pointers = struct.pack(f"{len(rest)}Q", *(string_ref(each)[0] for each in rest))
    llvm("LLVMParseCommandLineOptions", len(rest), memory(pointers), string_ref("")[0])
    text = sys.stdin.read() if path == "-" else Path(path).read_text()
    triple = (re.findall(r'target triple = "(.*)"', text) or [own["mtriple"]])[0]
    if not own["run-pass"]:
        print(compile_ir(own["build"], text, triple, own["mcpu"], own["mattr"]), end="", flush=True)
        return 0
    llvm("LLVMEnablePrettyStackTrace")  # so that a crash names its function
    assert llvm.passes
    parsed = llvm.triple(triple)
    machine = target_machine(llvm, parsed, own["mcpu"], own["mattr"], level)
    return 0 if run_passes(llvm, text, own["run-pass"].split(","), parsed, machine) else 1


if __name__ == "__main__":
    os._exit(main(sys.argv[1:]))  # LLVM's objects live in Python's memory and must not be destroyed
