"""A MIR file: YAML documents, of which the first may hold IR and each other holds a function."""

import re
import warnings
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from waitlab import gc_pause, isa
from waitlab.errors import InputError, WaitlabError
from waitlab.formats import run_lines
from waitlab.formats.mir.accesses import AccessReader
from waitlab.formats.mir.body import parse_body
from waitlab.formats.mir.header import parse_header
from waitlab.formats.mir.ir import Module
from waitlab.formats.options import ReadOptions
from waitlab.formats.run_lines import Command
from waitlab.formats.target_ids import TargetId
from waitlab.program import Function
from waitlab.program.function import Resources

_SEPARATOR = re.compile(r"\n(?:---|\.\.\.)(?=\s|$)")
_IR = re.compile(r" *\|")
_LINE = re.compile(r"\n *(.*)")
_BODY = re.compile(r"\n( *)body *: *\|.*")
_PRINTED_BY_LLC = "\nexposesReturnsTwice:"
_CONTENT = re.compile(r"^[ \t]*[^#\s]", re.MULTILINE)


@gc_pause.paused()
def parse_mir(text: str, file: str, options: ReadOptions) -> tuple[Function, ...]:
    source, text = text, f"\n{text}"
    commands = run_lines.commands(text)
    module = Module()
    functions: dict[str, Function] = {}
    for line, document in _documents(text):
        if _IR.match(document):
            module = Module(document)
            continue
        function = replace(_function(document, file, line, module, commands, options), source=source)
        if functions.setdefault(function.name, function) is not function:
            raise InputError(file, function.line, f"the function '{function.name}' is defined twice")
        if text.endswith(document):
            _check_ending(function, document)
    if not functions:
        cause = "it holds no machine function; is it cut off?" if text.strip() else "the file is empty"
        raise InputError(file, 0, cause)
    return tuple(functions.values())


def _check_ending(function: Function, document: str) -> None:
    """Refuse a file from llc that was cut off: its last function has no `...` and no final jump or end.

    People who write MIR leave both out, so only llc's own output is checked.
    """
    last = next((each for each in reversed(function.blocks[-1].instructions) if not each.opcode.meta), None)
    if _PRINTED_BY_LLC in document and not (last and last.opcode.no_fallthrough):
        line = function.line + document.rstrip().count("\n") - 1
        raise InputError(function.file, line, f"'{function.name}' stops before its end; is the file cut off?")


def _documents(text: str) -> Iterator[tuple[int, str]]:
    """Each document that holds more than comments, with the number of its first line.

    Bodies and IR are most of a file and are plain text to YAML, so only what is left goes through YAML.
    """
    line = counted = start = 0
    for end, following in (*map(re.Match.span, _SEPARATOR.finditer(text)), (len(text), 0)):
        if _CONTENT.search(document := text[start:end]):
            line, counted = line + text.count("\n", counted, start), start
            yield line, document
        start = following


def _setting(header: dict[str, Any], section: str, key: str) -> str:
    values = header.get(section)
    return str(values.get(key, "")).lower() if isinstance(values, dict) else ""


def _function(
    document: str, file: str, line: int, module: Module, commands: list[Command], options: ReadOptions
) -> Function:
    body = _BODY.search(document)
    start = end = len(document)
    if body:
        following = re.compile(rf"\n {{0,{len(body[1])}}}[^\s#;]").search(document, body.end())
        start, end = body.start(), following.start() if following else end
    lines = _LINE.findall(document, start, end)
    header = parse_header(document[:start] + "\n" * len(lines) + document[end:], file, line)
    name = header["name"]
    attributes = module.attributes(name)
    try:
        command, target = _target(name, module, attributes, commands, options)
    except WaitlabError as error:
        raise InputError(file, line + 1, str(error)) from None
    if (declared := attributes.get("target-cpu") or _exact_processor(module)) not in (None, target.name):
        warning = f"{file}: '{name}' was compiled for {declared}, but is read as {target.name}"
        warnings.warn(warning, stacklevel=2)
    if command.expert:
        attributes["amdgpu-expert-scheduling-mode"] = "true"
    if (block_size := _setting(header, "machineFunctionInfo", "dynamicVGPRBlockSize")) not in ("", "0"):
        attributes.setdefault("amdgpu-dynamic-vgpr-block-size", block_size)
    own_metadata = map(str, header.get("machineMetadataNodes") or ())
    accesses = AccessReader(module, name, own_metadata, document)
    body_line = line + document.count("\n", 0, start) + 2
    blocks = parse_body(
        lines[1:], body_line, file, target, accesses, "unreachable" in module.definition(name)
    )
    if not blocks:
        raise InputError(file, line + 1, f"the function '{name}' has no body; is the file cut off?")
    return Function(
        name,
        target,
        blocks,
        file,
        line + 1,
        is_entry=_setting(header, "machineFunctionInfo", "isEntryFunction") == "true",
        attributes=attributes,
        optimised="optnone" not in attributes and not command.unoptimised,
        has_calls=_setting(header, "frameInfo", "hasCalls") == "true",
        alias_scopes=options.alias == "scopes",
        resources=_resources(header, attributes),
    )


def _target(
    name: str, module: Module, attributes: dict[str, str], commands: list[Command], options: ReadOptions
) -> tuple[Command, isa.Target]:
    """The RUN line that applies to a function, and its target."""
    asked = TargetId.parse(options.mcpu or "")
    own = asked.processor or attributes.get("target-cpu") or _exact_processor(module)
    command = run_lines.choose(commands, own, options.mattr)
    mcpu = own or command.mcpu or run_lines.processor_of(module.triple)
    if mcpu is None:
        raise WaitlabError(f"no target for '{name}': it has no target-cpu attribute or RUN line; give --mcpu")
    mattr = command.mattr if options.mattr is None else options.mattr
    split = "+tgsplit" if "amdgpu-tg-split" in attributes else ""  # LLVM 24 has an attribute for this feature
    features = (attributes.get("target-features"), split, mattr, *asked.features)
    return command, isa.target(mcpu, ",".join(filter(None, features)))


def _exact_processor(module: Module) -> str | None:
    """The triple's processor, unless it names a family, any member of which may be chosen."""
    named = run_lines.processor_of(module.triple)
    return None if named is None or named.endswith("generic") else named


def _resources(header: dict[str, Any], attributes: dict[str, str]) -> Resources:
    def number(text: str) -> int | None:
        return int(text) if re.fullmatch("[0-9]{1,9}", text.strip()) else None

    return Resources(
        lds_bytes=number(_setting(header, "machineFunctionInfo", "ldsSize")),
        workgroup_size=number(attributes.get("amdgpu-flat-work-group-size", "").rpartition(",")[2]),
    )
