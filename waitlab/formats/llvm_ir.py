"""LLVM IR, which llc compiles to the MIR that wait insertion sees."""

import json
import re
from contextlib import suppress
from dataclasses import replace
from itertools import takewhile
from pathlib import Path

from waitlab import isa
from waitlab.errors import InputError, WaitlabError
from waitlab.formats import newer_ir, run_lines, tools
from waitlab.formats.mir.ir import Module
from waitlab.formats.mir.reader import parse_mir
from waitlab.formats.options import ReadOptions, too_large
from waitlab.formats.source import Source
from waitlab.formats.target_ids import TargetId
from waitlab.program.function import Compilation

_NEWER = re.compile(r'target triple *= *"amdgpu| f0x')
_COMPLAINT = re.compile(r"(?:<stdin>:(\d+):\d+: )?(?:error|ERROR): (?!.*error: )(.*)")
_BROKEN = re.compile(r"Broken module|input module (?:is broken|cannot be verified)")  # the cause comes first
_ADVICE = (
    f"if a newer LLVM than {tools.VERSION} wrote this IR, name that LLVM's llc with --llc, "
    "or give the MIR that it prints with -stop-before=si-insert-waitcnts"
)


def disassemble(bitcode: bytes, file: str, limit: int) -> str:
    return run_llvm("llvm-dis", ["-o", "-"], bitcode, file, limit)


def compile_ir(text: str, file: str, options: ReadOptions) -> Source:
    try:
        command, arguments = _arguments(text, file, options)
    except WaitlabError as error:
        raise InputError(file, 0, str(error)) from None
    if _NEWER.search(text) and not options.llc:
        with suppress(ArithmeticError, ValueError):  # a literal that is too wide, which llc will name
            text = newer_ir.to_llvm22(text)
    stage = f"-stop-{'after' if options.with_waits else 'before'}=si-insert-waitcnts"
    data, limit = text.encode(errors="replace"), options.max_bytes
    mir = run_llvm("llc", [*arguments, stage, "-x", "ir", "-o", "-"], data, file, limit, options.llc)
    if command or options.llc:
        # MIR may record none of these options, and whoever reads it later needs them.
        mir = f"# RUN: llc {' '.join(arguments)} -run-pass=si-insert-waitcnts -o - %s\n{mir}"
    compilation = Compilation(text, tuple(arguments), options.llc)
    functions = parse_mir(mir, file, ReadOptions(alias=options.alias))
    return Source(file, "ir", mir, tuple(replace(each, compilation=compilation) for each in functions))


def _arguments(text: str, file: str, options: ReadOptions) -> tuple[bool, list[str]]:
    """The options for llc, and whether any of them leaves no trace in the MIR."""
    module = Module(text)
    declared = {name: module.attributes(name).get("target-cpu") for name in module.functions}
    if not declared:
        raise WaitlabError("it defines no function; is it cut off?")
    triple, asked = module.triple, TargetId.parse(options.mcpu or "")
    if triple and not triple.startswith(("amdgcn", "amdgpu")):
        raise WaitlabError(f"it is LLVM IR for {triple}; ask clang for the GPU's with --cuda-device-only")
    own = next(filter(None, declared.values()), None)
    if asked.processor and (others := set(declared.values()) - {None, asked.processor}):
        raise WaitlabError(f"it was compiled for {others.pop()}, which llc puts before --mcpu {options.mcpu}")
    command = run_lines.choose(run_lines.commands(text), asked.processor or own, options.mattr)
    mcpu = (
        asked.processor
        or command.mcpu
        or own
        or _triton_processor(Path(file))
        or run_lines.processor_of(triple)
    )
    if mcpu is None:
        raise WaitlabError("no target: it has no target-cpu attribute or RUN line; give --mcpu")
    if not options.llc and isa.target(mcpu).name not in isa.processors():
        raise WaitlabError(f"LLVM {tools.VERSION} cannot compile for {mcpu}; {_ADVICE}")
    mattr = ",".join(
        filter(None, (command.mattr if options.mattr is None else options.mattr, *asked.features))
    )
    triple = command.triple or triple or "amdgcn-amd-amdhsa"
    if not options.llc:
        triple = re.sub(r"^amdgpu[^-]*", "amdgcn", triple)  # LLVM 22 has no processors in its triples
    flags = [*["-O0"] * command.unoptimised, *["-amdgpu-expert-scheduling-mode"] * command.expert]
    return bool(flags), [
        f"-mtriple={triple}",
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


def run_llvm(
    tool: str, arguments: list[str], data: bytes, file: str, limit: int, own: str | None = None
) -> str:
    """What LLVM 22's `tool` prints, or the user's `own` in its place."""
    try:
        program = tools.find_program(own) if own else tools.find_tool(tool)
        output, complaints, code, _ = tools.run_program(program, arguments, data, limit)
    except WaitlabError as error:
        raise InputError(file, 0, str(error)) from None
    if output is None:
        line, cause = _cause(complaints)
        advice = f"; {_ADVICE}" if not own and cause != too_large(limit) else ""
        raise InputError(
            file, line, f"{own or tool}: {cause[:300] or f'it stopped with exit code {code}'}{advice}"
        )
    return output.decode(errors="replace")


def _cause(complaints: str) -> tuple[int, str]:
    """The line of the input that a tool complains of, if it names one, and its complaint."""
    lines = [line.strip() for line in complaints.splitlines() if line.strip() and "warning: " not in line]
    found = _COMPLAINT.search(complaints)
    if found is None:
        return 0, "".join(lines[:1])
    if _BROKEN.search(found[2]):
        # The verifier says what is wrong, and on the next line with what.
        before = list(takewhile(lambda line: not _BROKEN.search(line), lines))
        return 0, ": ".join(before[:2]) or found[2]
    return int(found[1] or 0), found[2]
