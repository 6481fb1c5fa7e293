"""The directives that are read without the assembler, by what they do to the code around them."""

import re

from waitlab.formats.assembly.listing import UNKNOWN_SIZE, Pad
from waitlab.formats.assembly.syntax import integer
from waitlab.formats.faults import BadSyntax

DATA = frozenset({
    ".byte", ".short", ".word", ".int", ".long", ".quad", ".octa", ".2byte", ".4byte", ".8byte", ".value",
    ".float", ".single", ".double", ".sleb128", ".uleb128", ".fill", ".zero", ".space", ".skip",
    ".ascii", ".asciz", ".string", ".base64", ".incbin",
})  # fmt: skip
ALIGNMENTS = frozenset({".align", ".balign", ".balignw", ".balignl", ".p2align", ".p2alignw", ".p2alignl"})
SECTIONS = frozenset({".text", ".data", ".rodata", ".bss", ".section", ".subsection"})
ASSIGNMENTS = frozenset({".set", ".equ", ".equiv"})
EXPORTS = frozenset({".globl", ".global", ".weak"})
DESCRIPTORS = {".amdhsa_kernel": ".end_amdhsa_kernel", ".amd_kernel_code_t": ".end_amd_kernel_code_t"}
# Code object version 2 has these, and LLVM 22's assembler no longer takes them.
VERSION_2 = (
    ".hsa_code_object_",
    ".amdgpu_hsa_",
    ".amd_amdgpu_isa",
    ".amd_kernel_code_t",
    ".end_amd_kernel_code_t",
)

# These place no bytes among the code and change the meaning of none.
_HARMLESS = frozenset({
    ".type", ".size", ".protected", ".hidden", ".internal", ".local", ".comm", ".lcomm", ".weakref",
    ".symver", ".file", ".loc", ".loc_label", ".ident", ".addrsig", ".addrsig_sym", ".cg_profile",
    ".amdgcn_target", ".end",
})  # fmt: skip
_HARMLESS_FAMILIES = (".cfi_", ".amdhsa_", ".amdgpu_", ".end_amdgpu_", *VERSION_2)
_KNOWN = DATA | ALIGNMENTS | SECTIONS | ASSIGNMENTS | EXPORTS | _HARMLESS
_FILLERS = (0xBF800000, 0xBF9F0000)  # s_nop 0 and s_code_end
_SECTION_FLAGS = re.compile(r'\s*,\s*(?:"(\w*)"|((?:#\w+[\s,]*)+))?\s*(?:,\s*[@%]\w+)?(.*)')


def is_known(directive: str) -> bool:
    return directive in _KNOWN or directive.startswith(_HARMLESS_FAMILIES)


def pad(directive: str, arguments: str) -> Pad | None:
    """The no-ops that an alignment or a `.fill` makes. None if it makes other bytes."""
    given = [each.strip() for each in arguments.split(",")]
    numbers = [integer(each) for each in given]
    if directive == ".fill":
        count, *rest = numbers
        return (
            Pad(4 * max(count, 0)) if count is not None and rest in [[4, word] for word in _FILLERS] else None
        )
    if directive not in ALIGNMENTS:
        return None
    if numbers[0] is None or not 0 <= numbers[0] < (32 if "p2" in directive else 1 << 32):
        raise BadSyntax("this alignment takes the assembler")
    alignment = 1 << numbers[0] if "p2" in directive else max(numbers[0], 1)
    has_filler = len(given) < 2 or not given[1] or (directive.endswith("l") and numbers[1] in _FILLERS)
    if not has_filler and alignment > 4:
        return None
    return Pad(UNKNOWN_SIZE) if len(given) > 2 else Pad(0, alignment)


def section(directive: str, name: str, rest: str) -> tuple[str, bool]:
    """What tells the section that a directive enters from all others, and whether it is meant for code."""
    if directive != ".section":
        return directive, directive == ".text"
    found = _SECTION_FLAGS.fullmatch(rest)
    if rest.strip() and not found:
        name, found = name + rest.partition(",")[0].strip(), _SECTION_FLAGS.fullmatch(rest[rest.find(",") :])
    flags, words, group = found.groups("") if found else ("", "", "")
    is_code = name.lower().startswith(".text") or "x" in flags.lower() or "#execinstr" in words.lower()
    return name + "".join(group.split()), is_code
