"""The part of a MIR file's IR that one function's machine code refers to."""

import re

_NAME = r'(?:"[^"]*"|[-\w$.]+)'
_MODULE = re.compile(r"^--- *\|.*?\n(.*?)^(?:\.\.\.|---)", re.MULTILINE | re.DOTALL)
_DEFINITION = re.compile(
    rf"^ *define ([^@\n]*)(@{_NAME})(\(.*\))([^\n]*?)\{{(?:(.*)\}}$|\n((?s:.*?))^ *\}}$)", re.M
)
_REFERENCE = re.compile(rf"[%@]{_NAME}|[!#]\d+")
_DEFINED = re.compile(rf"(?:attributes |declare [^@]*)?([%@]{_NAME}|[!#]\d+)(?: *=|\()")
_NUMBERED = re.compile(r"(%(?:ir\.)?|^ *(?=\d+:))(\d+)\b", re.MULTILINE)
_ATTACHMENT = re.compile(r",? !(?!range)[\w.]+ !\d+| +; preds.*")
_RENAMED = re.compile(r"%v\d+\b")
_LABEL = re.compile(rf"\s*{_NAME}:")
_CONDITION = re.compile(rf"^(br i1|switch i\d+) %{_NAME}")
_FLOW = re.compile(rf"{_NAME}:|br |switch |unreachable|ret |i\d+ -?\d+, label|\]")


def with_names(text: str) -> str:
    """`text` with %7 spelt %v7, since numbers would shift once other values are gone."""
    return _NUMBERED.sub(r"\1v\2", text)


def slice_module(file: str, function: str, code: str) -> list[str]:
    """The lines of IR that `code`, the body of `function`, needs. Put both through `with_names` first."""
    module = _MODULE.search(file)
    if module is None:
        return []
    own: list[str] = []

    def declare(definition: re.Match[str]) -> str:
        start, name, parameters, attributes, *bodies = definition.groups("")
        if name[1:].strip('"') == function:
            header = _ATTACHMENT.sub("", f"define {start}{name}{parameters}{attributes}{{")
            body = "".join(bodies)
            if not _LABEL.match(body):  # the entry block has the number after those of the parameters
                body = f"v{len(_RENAMED.findall(parameters))}:\n{body}"
            own.extend([header.replace(" comdat ", " "), *_slice_body(body, code), "}"])
            return ""
        return f"declare void {name}()"

    rest = [line.strip() for line in _DEFINITION.sub(declare, module[1]).split("\n")]
    rest = [
        line if line.startswith("!") else _ATTACHMENT.sub("", line).replace(", comdat", "") for line in rest
    ]
    needed = _needed(rest, "\n".join([*own, code]))
    before = [line for line in rest if line.startswith("target ") or (line in needed and line[0] in "%@")]
    return [*before, *own, *(line for line in rest if line in needed and line[0] not in "%@")]


def _slice_body(body: str, code: str) -> list[str]:
    """The control flow, with no conditions, and the values from which the pointers in `code` are computed."""
    lines = [_CONDITION.sub(r"\1 poison", _ATTACHMENT.sub("", line).strip()) for line in body.split("\n")]
    lines = ["unreachable" if line.startswith("ret ") else line for line in lines]
    needed = _needed(lines, code.replace("%ir.", "%"))
    return [f"  {line}" for line in lines if line in needed or _FLOW.match(line)]


def _needed(lines: list[str], user: str) -> set[str]:
    """The lines that define what `user` names, and what those name in turn."""
    definitions = {found[1]: line for line in lines if (found := _DEFINED.match(line))}
    needed, waiting = set(), _REFERENCE.findall(user)
    while waiting:
        if line := definitions.pop(waiting.pop(), None):
            needed.add(line)
            waiting += _REFERENCE.findall(line)
    return needed
