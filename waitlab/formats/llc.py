"""LLVM's own wait insertion, as the oracle: any llc, run on the functions of a MIR source."""

import re
import shutil
import warnings
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

from waitlab.errors import InputError, WaitlabError
from waitlab.formats import tools
from waitlab.formats.files import parse
from waitlab.formats.mir.versions import respell
from waitlab.formats.mir.writer import repair_for_llc
from waitlab.formats.options import ReadOptions
from waitlab.formats.source import Source
from waitlab.program import Function

TIME_LIMIT = 60.0  # seconds for one run of llc

_TRIPLE = "-mtriple=amdgcn-amd-amdhsa"
_EXPERT = "-amdgpu-expert-scheduling-mode"
_DOCUMENT_START = re.compile(r"^(?=---)", re.MULTILINE)
_NAME = re.compile(r"^ *name *:.*", re.MULTILINE)
_TARGET_ATTRIBUTE = re.compile(r'"(?=target-(?:cpu|features)" *=)')
_AT_WORK = re.compile(r"Running pass .* on function '@(.*)'")
_ASSERTION = re.compile(r"Assertion `.*' failed")
_COMPLAINT = re.compile(r"(?:error: (?:\S+:[\d:]+ )?|\*\*\* )(.*?)(?: \*\*\*)?$", re.MULTILINE)


@dataclass(frozen=True)
class Failure:
    """Why llc gave no answer for a function."""

    crashed: bool  # it died or hung; otherwise it refused the input
    cause: str
    suspect: str = field(default="", compare=False)  # the function that llc was working on, if it said


def find_llc(path: str | None = None, llvm: int = tools.VERSION) -> str:
    """The llc that the user named, or else that of version `llvm`."""
    if path is None and llvm != tools.VERSION:
        path = shutil.which(f"llc-{llvm}")
        if path is None:
            raise WaitlabError(f"llc-{llvm} was not found; name an llc of LLVM {llvm} with --llc")
    return tools.find_tool("llc") if path is None else tools.find_program(path)


def arguments(function: Function) -> tuple[str, ...]:
    """The options under which llc inserts the waits of `function` as waitlab read it."""
    # llc adds -mattr to the function's own features, so those need not be repeated.
    mattr = function.target.mattr.removeprefix(function.attributes.get("target-features", "")).lstrip(",")
    passes = "scoped-noalias-aa,aa,si-insert-waitcnts" if function.alias_scopes else "si-insert-waitcnts"
    return (
        f"-mcpu={function.target.name}",
        *([f"-mattr={mattr}"] if mattr else []),
        *([] if function.optimised or "optnone" in function.attributes else ["-O0"]),
        *([_EXPERT] if function.expert_scheduling else []),
        f"-run-pass={passes}",
    )


def run_line(function: Function) -> str:
    """A RUN line, as in LLVM's tests, that inserts the waits of `function`."""
    return f"# RUN: llc {_TRIPLE} {' '.join(arguments(function))} -o - %s"


def insert_waits(
    source: Source, llc: str | None = None, time_limit: float = TIME_LIMIT, llvm: int = tools.VERSION
) -> dict[str, Function | Failure]:
    """Each function of `source` as llc leaves it, by name. One that llc fails on does not spoil the rest.

    `llvm` is the version of `llc`, for which MIR of an older one is respelt.
    """
    if source.format not in ("mir", "ir"):
        raise InputError(source.file, 0, "llc inserts waits in MIR only, and this is finished code")
    program = find_llc(llc, llvm)
    source = replace(source, text=respell(source.text, llvm))
    groups: defaultdict[tuple[str, ...], list[Function]] = defaultdict(list)
    for function in source.functions:
        groups[_options(function, source)].append(function)
    answers: dict[str, Function | Failure] = {}
    for functions in groups.values():
        answers.update(_bisect(source, functions, program, time_limit))
    return {function.name: answers[function.name] for function in source.functions}


def _options(function: Function, source: Source) -> tuple[str, ...]:
    """The options of a run, which all its functions share.

    They name every feature, since llc rebuilds its tables of names for each function whose features differ
    from the first's. Expert mode that comes from an attribute needs no option, and so no run of its own.
    """
    given = arguments(replace(function, attributes={**function.attributes, "target-features": ""}))
    return tuple(each for each in given if each != _EXPERT or _EXPERT in source.text)


def _bisect(
    source: Source, functions: Sequence[Function], program: str, time_limit: float
) -> Iterator[tuple[str, Function | Failure]]:
    output = _run(_only(source, functions), _options(functions[0], source), program, time_limit)
    if not isinstance(output, Failure):
        results = {result.name: result for result in _read_back(output, source, functions[0], program)}
        for function in functions:
            yield function.name, results.get(function.name) or Failure(False, "it is missing from the output")
    elif len(functions) == 1:
        yield functions[0].name, output
    else:
        functions = sorted(functions, key=lambda function: function.name != output.suspect)
        half = 1 if functions[0].name == output.suspect else len(functions) // 2
        yield from _bisect(source, functions[:half], program, time_limit)
        yield from _bisect(source, functions[half:], program, time_limit)


def _only(source: Source, functions: Sequence[Function]) -> str:
    """The text of `source` with all other functions emptied. They cannot go, since the IR defines them."""
    others = {function.line for function in source.functions} - {function.line for function in functions}
    documents, line = [], 1
    for document in _DOCUMENT_START.split(source.text):
        end = line + document.count("\n")
        if not others.isdisjoint(range(line, end)) and (name := _NAME.search(document)):
            document = f"---\n{name[0].strip()}\nbody: |\n  bb.0:\n    S_ENDPGM 0\n...\n"
        documents.append(document)
        line = end
    # These attributes would outrank the options, so they are given names that mean nothing.
    return _TARGET_ATTRIBUTE.sub('"former-', repair_for_llc("".join(documents)))


def _run(text: str, options: Sequence[str], program: str, time_limit: float) -> str | Failure:
    triple = [] if "target triple" in text else [_TRIPLE]
    command = [*triple, *options, "-simplify-mir", "-x", "mir", "-o", "-"]
    data = text.encode(errors="replace")
    output, errors, code, timed_out = tools.run_program(
        program, command, data, ReadOptions().max_bytes, time_limit
    )
    if output is not None:
        return output.decode(errors="replace")
    if timed_out:
        return Failure(True, f"no answer within {time_limit:g} s", _suspect(errors))
    # The machine verifier ends in an abort too, but that is a refusal of the input.
    complaint = _COMPLAINT.search(errors)
    if complaint or code > 0:
        return Failure(False, complaint[1] if complaint else f"exit code {code}")
    assertion = _ASSERTION.search(errors)
    return Failure(True, assertion[0] if assertion else f"killed by signal {-code}", _suspect(errors))


def _suspect(errors: str) -> str:
    found = _AT_WORK.search(errors)
    return found[1] if found else ""


def _read_back(output: str, source: Source, function: Function, program: str) -> tuple[Function, ...]:
    options = ReadOptions(mcpu=function.target.name, mattr=function.target.mattr)
    with warnings.catch_warnings(action="ignore"):
        return parse(output, f"<what {program} printed for {source.file}>", options).functions
