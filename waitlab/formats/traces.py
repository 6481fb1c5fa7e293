"""Thread traces, as `rocprofv3 --att` decodes them into a `ui_output_*` folder for each dispatch."""

import json
import re
import warnings
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from pathlib import Path
from typing import Any, NamedTuple

from waitlab.errors import InputError, WaitlabError
from waitlab.formats import storage
from waitlab.formats.files import parse
from waitlab.formats.options import ReadOptions
from waitlab.program import Function, Instruction
from waitlab.words import counted

_CODE = "code.json"
_WAVE_FILE = re.compile(r"se(\d+)_sm(\d+)_sl(\d+)_wv\d+\.json")
_BRANCH = re.compile(r"s_c?branch\w*\s+(\S+)")
_NUMBER = re.compile(r"-?(0|[1-9]\d*|0x[0-9a-fA-F]+)")
_LONGEST_INSTRUCTION = 20  # bytes


class TracedWave(NamedTuple):
    dispatch: str  # its folder
    engine: int  # the shader engine
    cu: int
    simd: int
    slot: int
    begin: int  # clocks
    end: int
    path: tuple[Instruction, ...]
    stalls: Counter[Instruction]  # clocks, over all the times that it ran each


class CodeRow(NamedTuple):
    """An instruction of code.json, or the name of a function."""

    text: str
    number: int  # by which waves refer to it
    code_object: object
    address: int


@dataclass(frozen=True, repr=False)
class ThreadTrace:
    """The traced waves of one kernel. An instruction's line is its row in code.json, counted from 1."""

    folder: str
    functions: tuple[Function, ...]  # that the waves ran: the kernel, then any that it calls
    rows: tuple[CodeRow, ...]
    waves: tuple[TracedWave, ...]
    is_whole: bool  # false if instructions are missing, so that not every path through the code is known

    def address(self, instruction: Instruction) -> int:
        return self.rows[instruction.line - 1].address


def read_traces(
    folder: str | Path, options: ReadOptions, engines: Collection[int] | None = None
) -> list[ThreadTrace]:
    """A trace for each kernel in `folder` or below it. Dispatches of the same code make one trace."""
    folder = Path(folder).expanduser()
    if not options.mcpu:
        raise WaitlabError("a trace does not name its target; give --mcpu, or mcpu= in Python")
    if not folder.is_dir():
        cause = "it is a file; give the ui_output_* folder, unpacked" if folder.exists() else "no such folder"
        raise InputError(str(folder), 0, cause)
    dispatches = sorted(path.parent for path in folder.rglob(_CODE))
    if not dispatches:
        raise InputError(str(folder), 0, f"it holds no {_CODE}; give a ui_output_* folder, or its parent")
    traces: dict[tuple[CodeRow, ...], ThreadTrace] = {}
    empty = []
    for dispatch in dispatches:
        files = _wave_files(dispatch, engines)
        rows = _rows(dispatch / _CODE, options) if files else ()
        trace = (traces.get(rows) or _without_waves(dispatch, rows, options)) if rows else None
        if trace and (waves := _waves(files, trace, options)):
            _check_generation(dispatch, trace, options)
            whose = str(folder) if trace.waves else trace.folder
            traces[rows] = replace(trace, folder=whose, waves=trace.waves + waves)
        else:
            empty.append(dispatch.name)
    where = f" on shader engine {', '.join(map(str, engines))}" if engines else ""
    if not traces:
        raise InputError(str(folder), 0, f"no wave was traced{where}")
    if empty:
        warnings.warn(f"left out {', '.join(empty)}, where no wave was traced{where}", stacklevel=2)
    return [_with_functions_that_ran(trace) for trace in traces.values()]


def _document(path: Path, options: ReadOptions) -> Any:
    data = storage.read_bytes(path, options.max_bytes)
    try:
        return json.loads(data)
    except (ValueError, RecursionError) as error:
        cause = "it cannot be read as JSON; is it cut off, or a Git LFS pointer?"
        raise InputError(str(path), getattr(error, "lineno", 0), cause) from None


def _rows(path: Path, options: ReadOptions) -> tuple[CodeRow, ...]:
    document = _document(path, options)
    try:
        return tuple(
            CodeRow(" ".join(text.split()), int(number), str(code_object), int(address))
            for text, _, number, _, code_object, address, *_ in document["code"] or ()
        )
    except (LookupError, TypeError, ValueError, AttributeError, OverflowError):
        cause = "its 'code' must have rows that begin [ISA, _, LineNumber, Source, Codeobj, Vaddr]"
        raise InputError(str(path), 0, cause) from None


def _without_waves(dispatch: Path, rows: tuple[CodeRow, ...], options: ReadOptions) -> ThreadTrace:
    """Reads the code as llvm-objdump would have printed it, a line for each row."""
    labels = {_name(row): row.address for row in rows if _name(row)}
    lines, is_whole = [], True
    for row in rows:
        distance = _branch_distance(row, labels)
        is_whole &= distance is not None
        if row.text.startswith(";") or not row.text:
            lines.append(f"{row.address:016x} <{_name(row)}>:" if _name(row) else "")
        else:
            lines.append(
                f"\t{row.text.partition('//')[0]} // {row.address:012X}: {(distance or 0) & 0xFFFF:08X}"
            )
    code = {row.address for row in rows}
    for row, following in pairwise(rows):
        if not _name(following) and not row.text.startswith(("s_endpgm", "s_setpc", "s_code_end")):
            is_whole &= 0 <= following.address - row.address <= _LONGEST_INSTRUCTION
        if distance := _branch_distance(row, labels):
            is_whole &= row.address + 4 + 4 * distance in code
    functions = parse("\n".join(lines) + "\n", str(dispatch / _CODE), options).functions
    return ThreadTrace(str(dispatch), tuple(functions), rows, (), is_whole)


def _name(row: CodeRow) -> str:
    return row.text[1:].strip() if row.text.startswith(";") else ""


def _branch_distance(row: CodeRow, labels: dict[str, int]) -> int | None:
    """In words from the next instruction; 0 for what is no branch, and None if it cannot be told."""
    if not (branch := _BRANCH.match(row.text)):
        return 0
    if _NUMBER.fullmatch(branch[1]):
        return (int(branch[1], 0) & 0xFFFF ^ 0x8000) - 0x8000  # 16 signed bits, printed without their sign
    return (labels[branch[1]] - row.address - 4) // 4 if branch[1] in labels else None


def _wave_files(dispatch: Path, engines: Collection[int] | None) -> list[tuple[Path, re.Match[str]]]:
    named = ((path, _WAVE_FILE.fullmatch(path.name)) for path in sorted(dispatch.iterdir()))
    return [(path, name) for path, name in named if name and (not engines or int(name[1]) in engines)]


def _waves(
    files: Sequence[tuple[Path, re.Match[str]]], trace: ThreadTrace, options: ReadOptions
) -> tuple[TracedWave, ...]:
    by_number = {trace.rows[each.line - 1].number: each for each in _instructions(trace)}
    waves, partial = [], 0
    for file, name in files:
        document = _document(file, options)
        try:
            wave = document["wave"]
            entries = wave["instructions"] or ()
            known = [(by_number[entry[4]], int(entry[2])) for entry in entries if entry[4] in by_number]
            place = int(wave.get("cu", 0)), int(wave.get("simd", name[2])), int(wave.get("slot", name[3]))
            begin, end = int(wave["begin"]), int(wave["end"])
            partial += len(known) < max(len(entries), int(document.get("num_insts", 0)), 1)
        except (LookupError, TypeError, ValueError, AttributeError, OverflowError):
            cause = (
                "its 'wave' must have begin, end and instructions, each [time, type, stall, duration, row]"
            )
            raise InputError(str(file), 0, cause) from None
        if entries and not known:
            raise InputError(
                str(file), 0, f"none of its instructions is in {_CODE}; is it from another trace?"
            )
        stalls: Counter[Instruction] = Counter()
        for instruction, stall in known:
            if stall:
                stalls[instruction] += stall
        if path := tuple(instruction for instruction, _ in known):
            waves.append(
                TracedWave(str(file.parent), int(name[1]), *place, begin, max(begin, end), path, stalls)
            )
    if partial and waves:
        warnings.warn(
            f"{files[0][0].parent}: instructions are missing from {counted(partial, 'wave')}, "
            "and the model times only those that were recorded",
            stacklevel=3,
        )
    return tuple(waves)


def _instructions(trace: ThreadTrace) -> Iterator[Instruction]:
    return (instruction for function in trace.functions for instruction in function.instructions())


def _check_generation(dispatch: Path, trace: ThreadTrace, options: ReadOptions) -> None:
    index, target = dispatch / "filenames.json", trace.functions[0].target
    document = _document(index, options) if index.is_file() else None
    generation = document.get("gfxip") if isinstance(document, dict) else None
    if generation and generation != target.generation:
        raise InputError(str(index), 0, f"it was traced on a gfx{generation} GPU, which {target.name} is not")


def _with_functions_that_ran(trace: ThreadTrace) -> ThreadTrace:
    ran = set().union(*(wave.path for wave in trace.waves))
    functions = [each for each in trace.functions if not ran.isdisjoint(each.instructions())]
    functions.sort(key=lambda function: trace.waves[0].path[0] not in function.instructions())
    return replace(trace, functions=tuple(functions))
