"""Results as files: MIR, assembly, or an object to run. What is printed is read back and checked."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from waitlab import formats, verifier
from waitlab.analysis.floors import floors
from waitlab.analysis.result import Result, insert
from waitlab.analysis.shipped import idle_policies
from waitlab.errors import InputError, WaitlabError
from waitlab.formats import Source, emit, folders, tools
from waitlab.formats.assembly import dump
from waitlab.formats.assembly.writing.writer import write_assembly
from waitlab.isa.registers import VCC
from waitlab.policies import baseline_for
from waitlab.program import Function
from waitlab.program.sites import is_late

FORMATS = ("mir", "asm", "obj", "hsaco", "listing")
_SUFFIXES = {
    ".mir": "mir",
    ".s": "asm",
    ".asm": "asm",
    ".amdgcn": "asm",
    ".o": "obj",
    ".co": "hsaco",
    ".hsaco": "hsaco",
}


class Output(NamedTuple):
    content: str | bytes
    notes: list[str]


def formats_of(function: Function) -> tuple[str, ...]:
    """What can be written of a function's file, the format that it came in first."""
    if not function.final:
        return "mir", "asm", "obj", "hsaco"
    return ("listing",) if function.addresses or dump.is_dump(function.source) else ("asm", "obj", "hsaco")


def format_of(path: Path | None, function: Function) -> str:
    """The format that a name asks for. The input's suffix means its format, since llc calls MIR `.s` too."""
    suffix, own = folders.suffix(path or ""), formats_of(function)[0]
    if own == "listing" and suffix in folders.BINARY:
        return "obj"
    return own if suffix == folders.suffix(function.file) else _SUFFIXES.get(suffix, own)


def emit_one(result: Result, format: str | None = None) -> Output:
    """The file of one kernel."""
    function = result.original
    format = checked_format(format, function)
    if format in ("mir", "listing"):
        return emit_all(Source(function.file, "mir", function.source, (function,)), [result], format)
    if not function.source:
        raise WaitlabError(f"'{function.name}' was not read from a file, so there is none to write")
    options = formats.ReadOptions(function.target.name, function.target.mattr or None)
    source = formats.parse(function.source, function.file, options)
    functions = [function if each.line == function.line else each for each in source.functions]
    results = [
        result if each is function else insert(each, result.pipeline)
        for each in functions
        if each is function or not function.final
    ]
    return emit_all(replace(source, functions=tuple(functions)), results, format, chosen=result)


def emit_all(
    source: Source, results: Sequence[Result], format: str | None = None, chosen: Result | None = None
) -> Output:
    """`source` with the waits of `results`. It is an error if a rewrite has broken a dependence."""
    first = (chosen or results[0]).original
    format = checked_format(format, first)
    notes = [note for result in results for note in _notes_on(result)]
    if first.final:
        notes += idle_policies(results[0].pipeline)
    if format == "listing":
        notes.append("code objects are not written back, so this is a listing to read")
        return Output("\n".join(line for result in results for line in _listing(result.function)), notes)
    text = _printed(source, results, notes)
    if format != "mir" and not first.final:
        text = _finished(text, source, chosen or results[0], notes)
    if format in ("mir", "asm"):
        return Output(text, notes)
    if len({each.target.name for each in source.functions}) > 1:
        raise InputError(source.file, 0, "it has code for several targets, and an object holds one")
    code = emit.assemble(
        text, first.target, source.file, first.compilation.llc if first.compilation else None
    )
    return Output(emit.link(code, source.file) if format == "hsaco" else code, notes)


def checked_format(format: str | None, function: Function) -> str:
    possible = formats_of(function)
    if format is None or format in possible:
        return format or possible[0]
    if format not in FORMATS:
        raise WaitlabError(
            f"there is no format '{format}'; this kernel can be written as {', '.join(possible)}"
        )
    cause = (
        "code objects and disassembly are not written back; for code to run, give its assembly or IR"
        if possible == ("listing",)
        else f"it can be written as {', '.join(possible)}, but not as {format}"
    )
    raise InputError(function.file, 0, cause)


def _notes_on(result: Result) -> Iterator[str]:
    report, name = result.report, result.original.name
    if broken := [each for each in report.hazards if each.kind == "dependence"]:
        shown = replace(report, hazards=tuple(broken), warnings=(), unchecked=())
        raise WaitlabError(f"nothing is written, since a rewrite of '{name}' breaks a dependence:\n{shown}")
    if report.hazards:
        yield f"the result has a hazard (lines are those of the input)\n{report}"
    elif report.unchecked:
        keeps = ", so it keeps its own waits" if result.read and floors(result.read) is None else ""
        yield f"{name} could not be checked in full{keeps}: {report.unchecked[0].message}"
    elif result.read and (fresh := _new_warnings(result)):
        yield f"{name}, line {fresh[0].line}: {fresh[0].message}"


def _new_warnings(result: Result) -> list[verifier.Finding]:
    """Of final code: such as an LDS store left in flight at a barrier, which no register shows."""
    return [each for each in result.report.warnings if each.kind in ("barrier", "lds")]


def _printed(source: Source, results: Sequence[Result], notes: list[str]) -> str:
    """The text of `source` with `results` in it, once reading that text has given the same code."""
    functions = [result.function for result in results]
    first = functions[0]
    if first.final:
        text, remarks = write_assembly(source, functions)
        notes += remarks
    else:
        text = formats.repair_for_llc(formats.write(source, functions))
    targets = {each.target for each in source.functions}
    options = (
        formats.ReadOptions(first.target.name, first.target.mattr or None) if len(targets) == 1 else None
    )
    written = {
        (each.name, each.target.name): each for each in formats.parse(text, source.file, options).functions
    }
    for result in results:
        again = written.get((result.function.name, result.function.target.name))
        if again is None or _outline(again) != _outline(result.function):
            raise InputError(source.file, 0, f"'{result.function.name}' does not read back as it was written")
        if again.final and not result.report.hazards and (report := verifier.check(again)).hazards:
            raise WaitlabError(f"nothing is written, since the text would have a hazard:\n{report}")
    return text


def _outline(function: Function) -> list[tuple[str, int, int, int | None]]:
    """Its instructions. The writer of assembly mends those that count others, and may keep a wait."""
    return [
        (each.opcode.name, each.defs & ~VCC, each.uses & ~VCC, each.value("simm16") if each.is_wait else None)
        for each in function.instructions()
        if not (is_late(each, function) or (function.final and each.is_wait))
    ]


def _finished(mir: str, source: Source, result: Result, notes: list[str]) -> str:
    """Assembly from MIR that has its waits."""
    compilation, pipeline = result.original.compilation, result.pipeline
    if compilation is None:
        notes.append(
            "MIR does not record all of a kernel's metadata; for exactly llc's, start from the LLVM IR"
        )
        return emit.finish_mir(mir, source)
    if (assembly := emit.finish_ir(mir, compilation, source.file)) is not None:
        return assembly
    direct = formats.parse(emit.compile_directly(compilation, source.file), f"{source.file} (as assembly)")
    # Where the pipeline gives what its LLVM gives, llc's own waits are the truer ones.
    pairs = [(insert(each, pipeline), insert(each, baseline_for(pipeline))) for each in direct.functions]
    is_llcs = compilation.llc is not None or pipeline.llvm == tools.VERSION
    changed = [own for own, plain in pairs if not is_llcs or own.function.content != plain.function.content]
    if not changed:
        return direct.text
    notes.append("llc makes other code when it is stopped at the pass, so the waits went into its assembly")
    output = emit_all(direct, changed, "asm")
    notes += output.notes
    return str(output.content)


def _listing(function: Function) -> Iterator[str]:
    yield f"; {function.name} on {function.target.name}, to read only: offsets in the code are no longer true"
    for block in function.blocks:
        yield f"{block.name}:"
        for each in block.instructions:
            goes_to = (
                f"  ; to {function.blocks[block.successors[0]].name}"
                if each.opcode.branch and block.successors
                else ""
            )
            yield f"\t{each.text}{goes_to}"
    yield ""
