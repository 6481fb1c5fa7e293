"""Assembly as text: directives, labels and instructions.

A user's text is read only as far as it keeps to spellings whose meaning is certain. The first that does not
is the scan's fault, and the file then goes through the assembler, whose own output is taken on trust.
"""

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field

from waitlab.errors import InputError
from waitlab.formats.assembly import descriptors, directives
from waitlab.formats.assembly.assembler import Line
from waitlab.formats.assembly.decoder import InstructionParser, unknown_instruction
from waitlab.formats.assembly.flow import DATA
from waitlab.formats.assembly.functions import Symbols
from waitlab.formats.assembly.listing import Label, Listing, Pad
from waitlab.formats.assembly.syntax import SYMBOL, integer, is_reserved, names_in
from waitlab.formats.faults import BadSyntax
from waitlab.isa import Target
from waitlab.program import Instruction

_LABEL = re.compile(rf"({SYMBOL}|\d+)\s*:(?!:)\s*")
_ASSIGNMENT = re.compile(rf"({SYMBOL})\s*=")
_MNEMONIC = re.compile(r"[A-Za-z_]\w*(?:\s|$)")
_DIRECTIVE = re.compile(rf"(\.[\w.$]*)\s*(({SYMBOL})?(.*))")
_FIELD = re.compile(r"(?:\.amdhsa_)?(\w+)[\s=]+(.*)", re.IGNORECASE)
_DESCRIPTOR_SIZES = {".end_amdhsa_kernel": 64, ".end_amd_kernel_code_t": 256}
_PREDEFINED = (".amdgcn.", ".option.", ".kernel.")  # the assembler gives such symbols values of its own


@dataclass
class _Section:
    listing: Listing
    is_code: bool


@dataclass
class Scan:
    """One pass over the lines of a file."""

    file: str
    target_for: Callable[[str], Target]  # by function, since each kernel has its own size of wave
    expansion: Sequence[Line] = ()  # the assembler's output, if that is what is read
    symbols: Symbols = field(default_factory=Symbols)
    descriptors: dict[str, dict[str, str]] = field(default_factory=dict)
    assigned: set[str] = field(default_factory=set)  # the symbols that are given values, in lower case
    fault: InputError | None = None  # the first line that takes the assembler to read, if it is right at all
    open_listing: Listing | None = None  # where the last instruction is, if no directive ends its function

    def __post_init__(self) -> None:
        self._decoders: dict[Target, InstructionParser] = {}
        self._decoder = self.decoder_for("")
        self._sections: dict[str, _Section] = {}
        self._labels: set[str] = set()
        self._function = ""
        self._enter(".text", True)

    def decoder_for(self, name: str) -> InstructionParser:
        target = self.target_for(name)
        if target not in self._decoders:
            self._decoders[target] = InstructionParser(target, is_wary=not self.expansion)
        return self._decoders[target]

    @property
    def listings(self) -> list[Listing]:
        return [each.listing for each in self._sections.values() if each.listing.instructions]

    def has_label(self, name: str) -> bool:
        return name in self._labels

    def read(self, lines: Iterable[tuple[int, str]]) -> None:
        remaining = iter(lines)
        for number, line in remaining:
            text = line.strip()
            try:
                while ":" in text and (label := _LABEL.match(text)):
                    self._label(label[1], number)
                    text = text[label.end() :]
                if not text:
                    continue
                if "=" in text and (assignment := _ASSIGNMENT.match(text)):
                    self._assign(assignment[1])
                elif text[0] != ".":
                    self._instruction(text, number)
                elif text.lower() == ".end":
                    break
                else:
                    self._directive(text, number, remaining)
            except BadSyntax as error:
                self.fault = InputError(self.file, number, str(error))
                return
        self._settle_names()

    def _enter(self, name: str, is_code: bool) -> None:
        self._section_name = name
        self._section = self._sections.setdefault(name, _Section(Listing(self.file), is_code))
        self._listing = self._section.listing

    def _label(self, name: str, line: int) -> None:
        if name.isdigit():
            raise BadSyntax("a label that is a number takes the assembler")
        name, position = name.strip('"'), len(self._listing.instructions)
        if name in self._labels:
            raise InputError(self.file, line, f"the label '{name[:60]}' is defined twice")
        self._labels.add(name)
        self._listing.labels[name] = Label(position, line, len(self._listing.pads.get(position, ())))
        if name in self.symbols.functions:
            self._function, self._decoder = name, self.decoder_for(name)

    def _assign(self, name: str) -> None:
        if not self.expansion and (name == "." or is_reserved(name)):
            raise BadSyntax(f"a value for '{name}' takes the assembler")
        self.assigned.add(name.strip('"').lower())

    def _instruction(self, text: str, line: int) -> None:
        if not _MNEMONIC.match(text):
            raise BadSyntax(f"expected an instruction, found '{text[:60]}'")
        instruction, listing = self._decoder.instruction(text, line), self._listing
        op = instruction.opcode
        if (op.branch or op.call) and (to := instruction.named("simm16")):
            listing.branches[len(listing.instructions)] = to.text.strip('"')
            if op.call:
                self.symbols.referenced.add(to.text.strip('"'))
        listing.instructions.append(instruction)
        self.open_listing, self._section.is_code = listing, True

    def _directive(self, text: str, line: int, remaining: Iterable[tuple[int, str]]) -> None:
        found = _DIRECTIVE.match(text)
        assert found is not None
        directive, arguments, name, rest = found[1].lower(), found[2], (found[3] or "").strip('"'), found[4]
        if not directives.is_known(directive):
            raise BadSyntax(
                f"cannot read {directive[:60]}" if self.expansion else f"{directive[:60]} takes the assembler"
            )
        if directive in (".amdhsa_kernel", ".amdgpu_hsa_kernel"):
            self.symbols.kernels.add(name)
            self.symbols.functions.add(name)
        if directive in directives.DESCRIPTORS:
            self._descriptor(name or self._function, directives.DESCRIPTORS[directive], line, remaining)
        elif directive == ".type" and ("function" in rest.lower() or "stt_func" in rest.lower()):
            self.symbols.functions.add(name)
        elif directive in directives.EXPORTS:
            self.symbols.exported.update(names_in(arguments))
        elif directive in directives.ASSIGNMENTS:
            self._assign(name)
        elif directive in directives.SECTIONS:
            self._switch(directive, arguments, name, rest)
        elif directive == ".size":
            self._listing.ends.add(len(self._listing.instructions))
            self.open_listing = None
        elif directive in directives.DATA or directive in directives.ALIGNMENTS:
            self._bytes(directive, arguments, text, line)

    def _switch(self, directive: str, arguments: str, name: str, rest: str) -> None:
        if directive == ".subsection" or (directive != ".section" and arguments):
            raise BadSyntax("a subsection takes the assembler")
        self._enter(*directives.section(directive, name, rest))
        self.open_listing = None

    def _bytes(self, directive: str, arguments: str, text: str, line: int) -> None:
        listing = self._listing
        if directive in directives.DATA and not self._section_name.startswith((".debug", ".eh_frame")):
            self.symbols.referenced.update(names_in(arguments))
        if not self._section.is_code:
            return
        if pad := directives.pad(directive, arguments):
            listing.pads.setdefault(len(listing.instructions), []).append(pad)
        else:
            listing.instructions.append(unknown_instruction(text, line, DATA))

    def _descriptor(
        self, kernel: str, closer: str, opened: int, remaining: Iterable[tuple[int, str]]
    ) -> None:
        fields = self.descriptors[kernel] = {}
        self._listing.pads.setdefault(len(self._listing.instructions), []).append(
            Pad(_DESCRIPTOR_SIZES[closer])
        )
        for _, line in remaining:
            text = line.strip()
            if text.lower() == closer:
                break
            if found := _FIELD.fullmatch(text):
                fields[found[1].lower()] = found[2]
            elif text:
                raise BadSyntax(f"cannot read '{text[:60]}' in this descriptor; is {closer} missing?")
        else:
            raise InputError(self.file, opened, f"{closer} is missing; is the file cut off?")
        for name in descriptors.DECISIVE:
            if integer(fields.get(name, "0")) is None:
                raise BadSyntax(f"the value of {name} is no plain number")
        if integer(fields.get(descriptors.PRELOAD_LENGTH, "0")):
            self.symbols.preloading.add(kernel)

    def _settle_names(self) -> None:
        """Note the labels that operands name. An operand that names a symbol with a value is the fault."""
        for decoder in self._decoders.values():
            self.symbols.referenced.update(decoder.names)
            for name, text in decoder.names.items() if not self.expansion else ():
                if name.lower() in self.assigned or name.startswith(_PREDEFINED):
                    line = min(each.line for each in self.instructions() if each.text == text)
                    if self.fault is None or line < self.fault.line:
                        self.fault = InputError(self.file, line, f"the value of '{name}' takes the assembler")

    def instructions(self) -> Iterable[Instruction]:
        return (each for listing in self.listings for each in listing.instructions)
