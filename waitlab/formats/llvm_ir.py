"""LLVM IR, which llc compiles to the MIR that wait insertion sees."""

import json
import re
from contextlib import suppress
from pathlib import Path

from waitlab import isa
from waitlab.errors import InputError, WaitlabError
from waitlab.formats import newer_ir, run_lines, tools
from waitlab.formats.mir.ir import Module
from waitlab.formats.mir.reader import parse_mir
from waitlab.formats.options import ReadOptions
from waitlab.formats.source import Source

_TRIPLE = re.compile(r'^[ \t]*target triple *= *"([^"]+)"', re.MULTILINE)
_NEWER = re.compile(r'target triple *= *"amdgpu| f0x')
_COMPLAINT = re.compile(r"(?:<stdin>:(\d+):\d+: )?(?:error|ERROR): (?!.*error: )(.*)")


def disassemble(bitcode: bytes, file: str, limit: int) -> str:
    return _run("llvm-dis", ["-o", "-"], bitcode, file, limit)


def compile_ir(text: str, file: str, options: ReadOptions) -> Source:
    try:
        command, arguments = _arguments(text, file, options)
    except WaitlabError as error:
        raise InputError(file, 0, str(error)) from None
    if _NEWER.search(text):
        with suppress(ArithmeticError, ValueError):  # a literal that is too wide, which llc will name
            text = newer_ir.to_llvm22(text)
    stage = f"-stop-{'after' if options.with_waits else 'before'}=si-insert-waitcnts"
    mir = _run(
        "llc",
        [*arguments, stage, "-x", "ir", "-o", "-"],
        text.encode(errors="replace"),
        file,
        options.max_bytes,
    )
    if command:
        # MIR records neither of these, and whoever reads it later needs them.
        mir = f"# RUN: llc {' '.join(arguments)} -run-pass=si-insert-waitcnts -o - %s\n{mir}"
    return Source(file, "ir", mir, parse_mir(mir, file, ReadOptions(alias=options.alias)))


def _arguments(text: str, file: str, options: ReadOptions) -> tuple[bool, list[str]]:
    """The options for llc, and whether any of them leaves no trace in the MIR."""
    module = Module(text)
    declared = {name: module.attributes(name).get("target-cpu") for name in module.functions}
    if not declared:
        raise WaitlabError("it defines no function; is it cut off?")
    triple = _TRIPLE.search(text)
    if triple and not triple[1].startswith(("amdgcn", "amdgpu")):
        raise WaitlabError(f"it is LLVM IR for {triple[1]}; ask clang for the GPU's with --cuda-device-only")
    own = next(filter(None, declared.values()), None)
    if options.mcpu and (others := set(declared.values()) - {None, options.mcpu}):
        raise WaitlabError(f"it was compiled for {others.pop()}, which llc puts before --mcpu {options.mcpu}")
    command = run_lines.choose(run_lines.commands(text), options.mcpu or own, options.mattr)
    mcpu = options.mcpu or command.mcpu or own or _triton_processor(Path(file))
    if mcpu is None:
        raise WaitlabError("no target: it has no target-cpu attribute or RUN line; give --mcpu")
    mattr = command.mattr if options.mattr is None else options.mattr
    # Newer LLVM spells the processor into the triple, which LLVM 22 does not know.
    known = triple[1] if triple and triple[1].startswith("amdgcn") else None
    flags = [*["-O0"] * command.unoptimised, *["-amdgpu-expert-scheduling-mode"] * command.expert]
    return bool(flags), [
        f"-mtriple={command.triple or known or 'amdgcn-amd-amdhsa'}",
        f"-mcpu={isa.target(mcpu).name}",
        *([f"-mattr={mattr}"] if mattr else []),
        *flags,
    ]


def _triton_processor(path: Path) -> str | None:
    """Triton's IR names no processor, but the record beside it in the cache does."""
    try:
        return str(json.loads(path.with_suffix(".json").read_bytes())["target"]["arch"])
    except (OSError, ValueError, LookupError, TypeError, RecursionError):
        return None


def _run(tool: str, arguments: list[str], data: bytes, file: str, limit: int) -> str:
    try:
        output, complaints = tools.run_tool(tool, arguments, data, limit)
    except WaitlabError as error:
        raise InputError(file, 0, str(error)) from None
    if output is None:
        found = _COMPLAINT.search(complaints)
        line, cause = found.groups() if found else (None, complaints.strip().partition("\n")[0])
        raise InputError(file, int(line or 0), f"{tool}: {cause[:300]}")
    return output.decode(errors="replace")
