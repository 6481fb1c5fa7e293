"""From text to a parsed source. What it holds tells its format, since `llc` calls MIR `.s` too.

Each reader is imported when it is needed: for one small file, importing is most of the time.
"""

import re

from waitlab.errors import InputError
from waitlab.formats import folders, source_code
from waitlab.formats.options import ReadOptions
from waitlab.formats.source import Source

_BITCODE = (b"BC\xc0\xde", b"\xde\xc0\x17\x0b")
_FIRST_LINE = re.compile(r"^[ \t]*+(?![#;]|//)(\S.*)", re.MULTILINE)
_MIR = re.compile(r"---|name *: +\S")
_IR = re.compile(
    r"source_filename|target +(?:triple|datalayout)|(?:define|declare|attributes|module asm) |[@%!$]\S+ *="
)


def parse(text: str, file: str = "<text>", options: ReadOptions | None = None) -> Source:
    """The functions in `text`, which is MIR, LLVM IR or assembly. `file` names it in messages."""
    options = options or ReadOptions()
    _refuse_source_code(file, options)
    text = text.removeprefix("\ufeff")
    if "\r" in text:
        text = text.replace("\r\n", "\n").replace("\r", "\n")
    if "\0" in text:
        raise InputError(
            file, text.count("\n", 0, text.index("\0")) + 1, "it holds a zero byte, so it is not text"
        )
    first, suffix = _FIRST_LINE.search(text), folders.suffix(file)
    if first is None:
        raise InputError(file, 0, "it holds nothing but comments" if text.strip() else "the file is empty")
    if _MIR.match(first[1]) or (suffix in folders.MIR and not _IR.match(first[1])):
        from waitlab.formats.mir.reader import parse_mir

        return Source(file, "mir", text, parse_mir(text, file, options))
    if _IR.match(first[1]) or suffix in folders.IR:
        from waitlab.formats.llvm_ir import compile_ir

        return compile_ir(text, file, options)
    from waitlab.formats.assembly.reader import parse_assembly

    return Source(file, "assembly", text, parse_assembly(text, file, options))


def parse_bytes(data: bytes, file: str, options: ReadOptions) -> Source:
    """As `parse`, for UTF-8 or LLVM bitcode."""
    if data.startswith(_BITCODE):
        from waitlab.formats.llvm_ir import disassemble

        return parse(disassemble(data, file, options.max_bytes), file, options)
    try:
        text = data.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        _refuse_source_code(file, options)
        cause = "it is neither UTF-8 text, LLVM bitcode, a code object nor a program that holds one"
        raise InputError(file, error.object.count(b"\n", 0, error.start) + 1, cause) from None
    return parse(text, file, options)


def _refuse_source_code(file: str, options: ReadOptions) -> None:
    if advice := source_code.advice(file, folders.suffix(file), options.mcpu):
        raise InputError(file, 0, advice)
