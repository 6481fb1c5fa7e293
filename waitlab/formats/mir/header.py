"""The YAML around a function's body."""

import re
from typing import Any

import yaml

from waitlab.errors import InputError

MAX_DEPTH = 32  # LLVM writes four levels

_TRAILING_BLANKS = re.compile(r"(?<![ \t])[ \t]++$", re.MULTILINE)  # YAML refuses a tab on an empty line
# A kernel that spills has hundreds of stack slots. They are skipped, since YAML is slow to read them.
_STACK_SLOTS = re.compile(r"\nstack:(?:\n  - \{ id: (?:.*, ?\n {6})*+.*\})++(?=\n[a-z])")
_LOADER = getattr(yaml, "CBaseLoader", yaml.BaseLoader)


def parse_header(text: str, file: str, line: int) -> dict[str, Any]:
    """The mapping in `text`, which begins on `line`. All scalars stay strings."""
    text = _STACK_SLOTS.sub(lambda slots: "\n" * slots[0].count("\n"), text)
    try:
        header = _build(_TRAILING_BLANKS.sub("", text) if "\t" in text else text)
    except yaml.YAMLError as error:
        mark = getattr(error, "problem_mark", None)
        cause = getattr(error, "problem", None) or str(error).partition("\n")[0]
        raise InputError(file, line + (mark.line if mark else 1), f"bad YAML: {cause}") from None
    if not isinstance(header, dict) or not isinstance(header.get("name"), str):
        raise InputError(file, line + 1, "expected a machine function, with 'name:' and 'body:'")
    return header


def _build(text: str) -> Any:
    """Like `yaml.load`, but with no recursion, so that a deeply nested document cannot overflow the stack."""
    outer: list[list[Any]] = []
    items: list[Any] = []
    for event in yaml.parse(text.encode(errors="replace"), _LOADER):
        if isinstance(event, yaml.ScalarEvent):
            items.append(event.value)
        elif isinstance(event, yaml.CollectionStartEvent):
            if len(outer) == MAX_DEPTH:
                raise _refusal(f"nested more than {MAX_DEPTH} deep", event)
            outer.append(items)
            items = []
        elif isinstance(event, yaml.CollectionEndEvent):
            members, items = items, outer.pop()
            is_list = isinstance(event, yaml.SequenceEndEvent)
            items.append(
                members if is_list else dict(zip(map(str, members[::2]), members[1::2], strict=True))
            )
        elif isinstance(event, yaml.AliasEvent):
            raise _refusal("MIR has no aliases", event)
    return items[0] if items else None


def _refusal(cause: str, event: Any) -> yaml.YAMLError:
    return yaml.MarkedYAMLError(problem=cause, problem_mark=event.start_mark)
