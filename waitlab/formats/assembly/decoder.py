"""One assembly instruction as MIR would hold it: the opcode, and the operands in the descriptor's order."""

from functools import cache, lru_cache, partial
from typing import NamedTuple

from waitlab.formats.assembly import immediates
from waitlab.formats.assembly.syntax import Modifier, Word, classify, integer, join, read_words
from waitlab.formats.faults import BadSyntax
from waitlab.isa import Opcode, Target, mnemonics, opcode, waits
from waitlab.isa.mnemonics import Form
from waitlab.program import Instruction, Operand, register
from waitlab.program.instruction import defs_and_uses

Decoded = tuple[Opcode, tuple[Operand, ...], int, int]  # with the units written and read
Banks = tuple[int | None, ...]  # by field of s_set_vgpr_msb: which 256 VGPRs are meant; None if not known
Signature = tuple[tuple[str, int], ...]  # the kind and width of each operand as written

LOW_BANKS: Banks = (0, 0, 0, 0)

_KEPT = 1 << 16  # distinct instructions; a library has millions
_ABSENT = Operand("")
_ZERO = Operand("", value=0)
_DATA = ("vdst", "vdata", "data0")
_DPP = frozenset({
    "quad_perm", "row_shl", "row_shr", "row_ror", "row_bcast", "row_newbcast", "row_share", "row_xmask",
    "row_mirror", "row_half_mirror", "wave_shl", "wave_shr", "wave_rol", "wave_ror", "dpp8",
})  # fmt: skip
_SDWA = frozenset({"dst_sel", "dst_unused", "src0_sel", "src1_sel"})


class _Plan(NamedTuple):
    """How to build every instruction that is written one way."""

    opcode: Opcode
    form: Form
    blank: tuple[Operand, ...]  # the operands before any is filled in, with the implicit ones
    needs_values: bool
    data: int  # the position of the register that a 16-bit load or store moves half of, or -1
    half: str


class Decoder:
    def __init__(self, target: Target) -> None:
        self.target = target
        self._seen: dict[str, Decoded] = {}
        self._plans: dict[object, _Plan] = {}
        self._look_up = cache(partial(_look_up, target=target))

    def instruction(self, text: str, line: int) -> Instruction:
        """`text`, which holds no comment or label. An unknown mnemonic gives an unknown opcode."""
        decoded = self._seen.get(text)
        if decoded is None:
            if len(self._seen) >= _KEPT:
                self._seen.clear()
            decoded = self._seen[text] = self.decode(text, LOW_BANKS)
        op, operands, defs, uses = decoded
        return Instruction(op, operands, (), text, line, defs, uses)

    def decode(self, text: str, banks: Banks) -> Decoded:
        written, rest = _mnemonic(text)
        mnemonic, first = self._look_up(written)
        if first is None:
            return unknown(text)
        words, modifiers = _read(first, rest, self.target)
        returns = "glc" in modifiers or "sc0" in modifiers or "return" in modifiers.get("th", "")
        signature = tuple([(word.kind, word.width) for word in words])
        key = mnemonic, signature, tuple(modifiers), returns
        plan = self._plans.get(key)
        if plan is None:
            plan = self._plans[key] = _plan(mnemonic, signature, frozenset(modifiers), returns, self.target)
        return _build(plan, words, modifiers, banks) or unknown(text, "in an unknown VGPR bank")


def _mnemonic(text: str) -> tuple[str, str]:
    """The mnemonic and what follows it. A pair that issues together is taken as one instruction."""
    if "::" in text:
        names, rests = zip(*(_mnemonic(half.strip()) for half in text.split("::")), strict=True)
        return "::".join(names), " ".join(rests)
    parts = text.split(None, 1)
    return (parts[0], parts[1]) if len(parts) == 2 else (text, "")


def _look_up(written: str, target: Target) -> tuple[str, Opcode | None]:
    """The mnemonic in lower case, and one opcode that it may mean."""
    mnemonic = written.lower()
    forms = mnemonics.forms(mnemonics.split_encoding(mnemonic)[0], target.generation)
    if forms == ():
        raise BadSyntax(f"{target.name} has no instruction {mnemonic}")
    return mnemonic, opcode(forms[0].opcode) if forms else None


def unknown(text: str, why: str = "") -> Decoded:
    """An instruction that cannot be judged. Its name is no opcode's, since those are in capitals."""
    return opcode(f"{text.split(None, 1)[0].lower()} {why}".strip()), (), 0, 0


def unknown_instruction(text: str, line: int, why: str = "") -> Instruction:
    return Instruction(unknown(text, why)[0], (), (), text, line, 0, 0)


def _read(op: Opcode, text: str, target: Target) -> tuple[list[Word], dict[str, str]]:
    """The operands and the modifiers in what follows a mnemonic, of which `op` is one meaning."""
    if op.name in ("S_WAITCNT", "S_WAITCNT_DEPCTR"):
        return [Word(str(immediates.wait(op.name, text, target)), "i")], {}
    if op.branch and not op.indirect_branch:
        before, _, label = text.rpartition(",")  # a label may be spelt like a modifier, as `done` is
        return [*_words(before, False)[0], Word(label.strip(), "i")], {}
    if op.name in ("S_DELAY_ALU", "S_VERSION"):
        return [Word(text, "i")], {}  # fields joined by `|`
    words, modifiers = _words(text, op.image)
    if op.export and words:
        words[0] = Word(words[0].text, "i")  # `null` is a target here
    # Two modifiers are spelt like registers.
    if op.vmem and words and words[-1].text.lower() == ("a16" if op.image else "scc"):
        words.pop()
    return words, modifiers


def _words(text: str, is_image: bool) -> tuple[list[Word], dict[str, str]]:
    words: list[Word] = []
    modifiers = {}
    for word in read_words(text):
        if isinstance(word, Word):
            words.append(word)
        elif isinstance(word, Modifier):
            modifiers[word.name] = word.value
        else:
            # An image's list of addresses is an operand for each; any other list is one register.
            words += word if is_image and words and word[0].kind == "v" else [join(word)]
    return words, modifiers


def _plan(
    mnemonic: str, signature: Signature, modifiers: frozenset[str], returns: bool, target: Target
) -> _Plan:
    stem, encoding = mnemonics.split_encoding(mnemonic)
    if not encoding.endswith(("_dpp", "_sdwa")):
        encoding += "_dpp" if modifiers & _DPP else "_sdwa" if modifiers & _SDWA else ""
    forms = mnemonics.forms(stem, target.generation) or ()
    keywords = modifiers & frozenset().union(*(form.keywords for form in forms))
    fitting = [
        fitted
        for form in forms
        if form.keywords == keywords and (fitted := _fit(form, signature)) is not None
    ]
    if not fitting:
        raise BadSyntax(f"these operands do not fit {mnemonic}")

    def distance(form: Form) -> tuple[int, ...]:
        op = opcode(form.opcode)
        return (
            op.atomic_no_return if returns else op.atomic_return,
            bool(encoding) and form.encoding != encoding,
            sum(
                slot.width != width
                for slot, (kind, width) in zip(form.slots, signature, strict=False)
                if width
            ),
            "offset" in modifiers and "offset" not in form.modifiers,
        )

    form = min(fitting, key=distance)
    op, wave32 = opcode(form.opcode), target.wave32
    for slot, (kind, width) in zip(form.slots, signature, strict=False):
        if slot.accepts == "c" == kind:
            wave32 = width == 2  # a dump does not give the size of its waves, but this does
    blank = [_ZERO if at in form.modifiers.values() else _ABSENT for at in range(len(op.operand_names))]
    for names, is_def in ((op.implicit_defs, True), (op.implicit_uses, False)):
        narrowed = ("vcc_lo" if wave32 and name == "vcc" else name for name in names)
        blank += [register(name, is_def=is_def, implicit=True) for name in narrowed]
    # From gfx11 compilers allocate halves apart, but print the whole register in a load or store.
    half = mnemonics.half(op.name) if target.generation >= 11 else ""
    data = next((at for at, name in enumerate(op.operand_names) if half and name in _DATA), -1)
    return _Plan(op, form, tuple(blank), op.name in waits.ALL or op.name == "S_SET_VGPR_MSB", data, half)


def _fit(form: Form, signature: Signature) -> Form | None:
    """`form`, if it takes such operands. A fixed VCC and a constant at the end may be left out."""
    for slots in (form.slots, tuple(slot for slot in form.slots if slot.accepts != "c")):
        given, omitted = slots[: len(signature)], slots[len(signature) :]
        if (
            len(given) == len(signature)
            and all(kind in slot.accepts for slot, (kind, _) in zip(given, signature, strict=True))
            and all(slot.accepts == "i" for slot in omitted)
        ):
            return form._replace(slots=slots)
    return None


def _build(plan: _Plan, words: list[Word], modifiers: dict[str, str], banks: Banks) -> Decoded | None:
    op, form, blank, needs_values, data, half = plan
    operands = list(blank)
    for (position, _, _, field), word in zip(form.slots, words, strict=False):
        if position < 0:
            continue
        if word.kind == "i":
            value = immediates.number(word.text) if needs_values else immediates.constant(op, word.text)
            operands[position] = Operand(word.text, value=value)
            continue
        bank = banks[field] if word.kind == "v" and field >= 0 and word.first < 256 else 0
        if bank is None:
            return None
        operands[position] = _register(
            word.text, position < op.def_count, bank, half if position == data else ""
        )
    if needs_values and len(words) < len(form.slots):
        raise BadSyntax("the count is missing")
    for name, text in modifiers.items():
        if name in form.modifiers:
            value = immediates.number(text) if name == "wait_exp" else integer(text)
            operands[form.modifiers[name]] = Operand(f"{name}:{text}", value=value)
    for position, tied in form.copies:
        operands[position] = operands[tied]._replace(is_def=position < op.def_count)
    return op, tuple(operands), *defs_and_uses(operands)


@lru_cache(maxsize=1 << 15)
def _register(text: str, is_def: bool, bank: int, half: str) -> Operand:
    word = classify(text)
    assert not isinstance(word, Modifier)
    whole = word if isinstance(word, Word) else join(word)
    narrowed = whole._replace(width=1, half=half) if half and whole.width == 2 else whole
    return Operand(text, *narrowed.register(256 * bank), is_def)
