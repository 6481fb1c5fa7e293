"""Taking out of assembly what is no code, and quoting the names that a demangler left in it."""

import re

from waitlab.errors import InputError
from waitlab.formats.assembly.listing import LABEL

# Each choice begins with a fixed character, which lets the search skip ahead.
_NOT_CODE = re.compile(
    r""""(?:[^"\\\n]|\\.)*+"|"|'\\?.'|;.*|//.*|/\*(?s:.*?\*/)?|\n[ \t]*+#.*"""
    r"|\n[ \t]*+\.((?:amd_)?amdgpu_(?:hsa_|pal_)?metadata)\b(?s:.*?\.end_\1\b)?",
    re.IGNORECASE,
)
_PREPROCESSOR = re.compile(r"\s*#(?:include\s*[<\"]|define\s+\w|if\s|ifn?def\s+\w)")
_BREAK = "\0"  # stands for a line break within a comment; no text holds one
_COLON_AT_END = re.compile(r":[ \t]*$", re.MULTILINE)
_LABELS = re.compile(rf"(?:{LABEL})+")
_DEMANGLED = re.compile(r'[A-Za-z_(][^"\\]*[)>][^"\\]*')
_FOREIGN_NAME = re.compile(r'^([ \t]*s_add\w+ [^,\n]+,[^,\n]+, *)([^"@\n]*\([^"@\n]*)(?=@)', re.MULTILINE)


def without_comments(text: str, file: str) -> str:
    """`text` without comments and metadata, and every statement where it was."""

    def blank(found: re.Match[str]) -> str:
        part = found[0]
        if part[0] in "\"'" and len(part) > 1:
            return part
        cause = ""
        if part == '"':
            cause = "this string is not closed"  # llvm-mc can run for ever on one
        elif part == "/*" or (found[1] and "\n" not in part[1:]):
            cause = f"this {found[1] or 'comment'} is not closed; is the file cut off?"
        elif _PREPROCESSOR.match(part):
            cause = "this is for the C preprocessor; run the file through it first (clang -E)"
        if cause:
            raise InputError(file, found.string.count("\n", 0, found.start() + 1), cause)
        if part.startswith("/*"):
            return _BREAK.join(" " * len(line) for line in part.split("\n"))
        return "\n" * part.count("\n")

    bare = _NOT_CODE.sub(blank, "\n" + text)[1:]
    return "\n".join(map(_rejoined, bare.split("\n"))) if _BREAK in bare else bare


def _rejoined(line: str) -> str:
    """A statement goes on across the line breaks of a comment within it."""
    pieces = line.split(_BREAK)
    is_split = sum(bool(_LABELS.sub("", piece).strip()) for piece in pieces) > 1
    return " ".join(pieces) + "\n" * (len(pieces) - 1) if is_split else "\n".join(pieces)


def quote_demangled(text: str) -> str:
    """`text`, which has no comments, with quotes around each name such as `scale(float*, int)`."""
    lines = (
        text[text.rfind("\n", 0, end.start()) + 1 : end.end()].strip() for end in _COLON_AT_END.finditer(text)
    )
    names = {line[:-1] for line in lines if not _LABELS.fullmatch(line) and _DEMANGLED.fullmatch(line[:-1])}
    if not names:
        return text
    any_name = "|".join(map(re.escape, sorted(names, key=len, reverse=True)))
    quoted = re.sub(rf'"[^"\n]*"|(?<![\w.$])((?:\.L)?(?:{any_name})[\w.$]*)', _quoted, text)
    return _FOREIGN_NAME.sub(r'\1"\2"', quoted)


def _quoted(found: re.Match[str]) -> str:
    return f'"{found[1]}"' if found[1] else found[0]
