"""Assembly as text: comments, directives, labels and instructions."""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field

from waitlab.errors import InputError
from waitlab.formats.assembly.decoder import Decoder, unknown_instruction
from waitlab.formats.assembly.functions import DATA, Symbols
from waitlab.formats.assembly.listing import SYMBOL, Label, Listing
from waitlab.formats.assembly.syntax import integer
from waitlab.formats.faults import BadSyntax
from waitlab.program import Instruction

_NOT_CODE = re.compile(
    r'"(?:[^"\\\n]|\\.)*+"|;.*|//.*|/\*(?s:.*?\*/)?|^[ \t]*#.*'
    r"|^[ \t]*\.((?:amd_)?amdgpu_(?:hsa_|pal_)?metadata)\b(?s:.*?\.end_\1\b)?",
    re.MULTILINE | re.IGNORECASE,
)
_PREPROCESSOR = re.compile(r"\s*#(?:include\s*[<\"]|define\s+\w|if\s|ifn?def\s+\w)")
_LABEL = re.compile(rf"({SYMBOL}|\d+)\s*:(?!:)\s*")
_ASSIGNMENT = re.compile(rf"(?:{SYMBOL})\s*=")
_MNEMONIC = re.compile(r"[A-Za-z_]\w*(?:\s|$)")
_DIRECTIVE = re.compile(rf"(\.\w*)\s*({SYMBOL})?(.*)")
_FILLER = re.compile(r"\d+\s*,\s*4\s*,\s*(?:0xbf800000|0xbf9f0000|3212836864|3214868480)", re.IGNORECASE)
DATA_DIRECTIVES = frozenset({
    ".byte", ".short", ".word", ".int", ".long", ".quad", ".2byte", ".4byte", ".8byte", ".inst", ".float",
    ".double", ".fill", ".zero", ".space", ".skip", ".ascii", ".asciz", ".string", ".incbin",
})  # fmt: skip
_OPENERS = {".amdhsa_kernel": ".end_amdhsa_kernel", ".amd_kernel_code_t": ".end_amd_kernel_code_t"}


def without_comments(text: str, file: str) -> str:
    """`text` without comments and metadata, every line where it was."""

    def blank(found: re.Match[str]) -> str:
        part = found[0]
        if part[0] == '"':
            return part
        cause = ""
        if part == "/*" or (found[1] and "\n" not in part):
            cause = f"this {found[1] or 'comment'} is not closed; is the file cut off?"
        elif _PREPROCESSOR.match(part):
            cause = "this is for the C preprocessor; run the file through it first (clang -E)"
        if cause:
            raise InputError(file, text.count("\n", 0, found.start()) + 1, cause)
        return "\n" * part.count("\n")

    return _NOT_CODE.sub(blank, text)


@dataclass
class Scan:
    """One pass over the lines of a file that has no macros."""

    listing: Listing
    decoder_for: Callable[[str], Decoder]  # by function, since each kernel has its own size of wave
    symbols: Symbols = field(default_factory=Symbols)
    fault: InputError | None = None  # the first line that takes the assembler to read, if it is right at all
    is_closed: bool = False  # whether a directive after the last instruction ends its function
    is_expanded: bool = False  # whether the lines were the assembler's
    _in_code: list[bool] = field(default_factory=lambda: [True, True])  # of the sections entered
    _closer: str = ""

    def read(self, lines: Iterable[tuple[int, str]]) -> None:
        decoder, opened = self.decoder_for(""), 0
        for number, line in lines:
            text = line.strip()
            if self._closer:
                self._closer = "" if text.lower() == self._closer else self._closer
                continue
            try:
                while ":" in text and (label := _LABEL.match(text)):
                    decoder = self._label(label[1], number) or decoder
                    text = text[label.end() :]
                if not text or ("=" in text and _ASSIGNMENT.match(text)):
                    continue
                if text.lower() == ".end":
                    break
                if text[0] == ".":
                    self._directive(text, number)
                    opened = number
                else:
                    self._instruction(text, number, decoder)
            except BadSyntax as error:
                self.fault = InputError(self.listing.file, number, str(error))
                return
        if self._closer:
            raise InputError(self.listing.file, opened, f"{self._closer} is missing; is the file cut off?")

    def _label(self, name: str, line: int) -> Decoder | None:
        if name.isdigit():
            raise BadSyntax("a label that is a number takes the assembler")
        name, labels = name.strip('"'), self.listing.labels
        if name in labels:
            raise InputError(self.listing.file, line, f"the label '{name[:60]}' is defined twice")
        if self._in_code[-1] or name in self.symbols.functions:
            labels[name] = Label(len(self.listing.instructions), line)
        return self.decoder_for(name) if name in self.symbols.functions else None

    def _instruction(self, text: str, line: int, decoder: Decoder) -> None:
        if not _MNEMONIC.match(text):
            raise BadSyntax(f"expected an instruction, found '{text[:60]}'")
        instruction = decoder.instruction(text, line)
        if instruction.opcode.branch and not instruction.opcode.indirect_branch:
            to = instruction.named("simm16")
            self.listing.branches[len(self.listing.instructions)] = to.text.strip('"') if to else ""
        self.listing.instructions.append(instruction)
        self.is_closed, self._in_code[-1] = False, True

    def _directive(self, text: str, line: int) -> None:
        found = _DIRECTIVE.match(text)
        assert found is not None
        directive, name, rest = found[1].lower(), (found[2] or "").strip('"'), found[3].lower()
        self._closer = _OPENERS.get(directive, "")
        if directive in (".amdhsa_kernel", ".amdgpu_hsa_kernel"):
            self.symbols.kernels.add(name)
            self.symbols.functions.add(name)
        elif directive == ".type" and ("function" in rest or "stt_func" in rest):
            self.symbols.functions.add(name)
        elif directive in (".globl", ".global", ".weak"):
            self.symbols.exported.add(name)
        elif directive in (".text", ".data", ".rodata", ".bss", ".section", ".pushsection"):
            section = name.lower() if "section" in directive else directive
            self._in_code.append(section.startswith(".text") or '"ax' in rest or "#execinstr" in rest)
            self.is_closed = True
        elif directive in (".previous", ".popsection"):
            self._in_code.append(self._in_code[-2])
        elif directive == ".size":
            self.is_closed = True
        elif directive in DATA_DIRECTIVES and self._in_code[-1] and not _FILLER.fullmatch(rest):
            self.listing.instructions.append(unknown_instruction(text, line, DATA))

    def numbered_branch(self) -> Instruction | None:
        """The first branch by a number of words, which takes the size of each instruction to follow."""
        found = (at for at, to in self.listing.branches.items() if integer(str(to)) is not None)
        return next((self.listing.instructions[at] for at in found), None)
