"""One assembly instruction as MIR would hold it: the opcode, and the operands in the descriptor's order."""

from dataclasses import replace
from functools import cache, lru_cache, partial
from typing import NamedTuple

from waitlab.formats.assembly import immediates
from waitlab.formats.assembly.syntax import (
    Modifier,
    Word,
    classify,
    integer,
    join,
    names_in,
    plain_names,
    read_words,
)
from waitlab.formats.faults import BadSyntax
from waitlab.isa import Opcode, Target, mnemonics, opcode, waits
from waitlab.isa.mnemonics import Form, Slot
from waitlab.program import Instruction, Operand, register
from waitlab.program.instruction import defs_and_uses

DecodedInstruction = tuple[Opcode, tuple[Operand, ...], int, int]  # with the units written and read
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
_ANY_WIDTH = ("src_", "sgpr_null", "lds_direct")
_FIELDS = ("S_DELAY_ALU", "S_VERSION")  # their operand is fields joined by `|`
_WITH_MASK = ("V_CNDMASK", "V_ADDC", "V_SUBB", "V_DUAL_CNDMASK")  # their last source has a bit for each lane
_SDWA = frozenset({"dst_sel", "dst_unused", "src0_sel", "src1_sel"})


class _Plan(NamedTuple):
    """How to build every instruction that is written one way."""

    opcode: Opcode
    form: Form
    blank: tuple[Operand, ...]  # the operands before any is filled in, with the implicit ones
    needs_values: bool
    data: int  # the position of the register that a 16-bit load or store moves half of, or -1
    half: str
    misfits: tuple[int, ...]  # which of the words are registers of another width than the form has
    takes_names: bool  # its operand is a label or named fields, and no constant


class InstructionParser:
    """A wary one is for text that no assembler has passed: it refuses what it might take wrongly."""

    def __init__(self, target: Target, is_wary: bool = False) -> None:
        self.target = target
        self.is_wary = is_wary
        self.names: dict[str, str] = {}  # the symbols in operands, each with an instruction that has it
        self._seen: dict[str, DecodedInstruction] = {}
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

    def decode(self, text: str, banks: Banks) -> DecodedInstruction:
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
        if self.is_wary:
            self._vet(text, plan, words, modifiers)
        elif first.salu and not _has_label(first):
            self.names |= {name: text for word in words if word.kind == "i" for name in names_in(word.text)}
        return _build(plan, words, modifiers, banks) or unknown(
            text, "uses a VGPR whose bank depends on the path"
        )

    def _vet(self, text: str, plan: _Plan, words: list[Word], modifiers: dict[str, str]) -> None:
        for at in plan.misfits:
            if not words[at].bank.startswith(_ANY_WIDTH):
                raise BadSyntax(f"{words[at].text} has the wrong width for {text.split()[0]}")
        if plan.opcode.image and "dmask" in modifiers and not _fits_mask(plan.opcode, words[0], modifiers):
            raise BadSyntax(f"{words[0].text} has the wrong width for this dmask")
        if plan.opcode.name == "S_WAITCNT" and "gfx1250-insts" in self.target.features:
            raise BadSyntax(f"{self.target.name} has no s_waitcnt")
        if plan.takes_names:
            return
        for word in words:
            if word.kind == "i":
                for name in plain_names(word.text):
                    self.names.setdefault(name, text)
        for modifier, value in modifiers.items():
            for name in plain_names(value) if modifier != "dim" else ():  # which may be `2D`
                self.names.setdefault(name, text)


def _fits_mask(op: Opcode, data: Word, modifiers: dict[str, str]) -> bool:
    """Whether the data of an image instruction has a register for each channel, and one for any status."""
    channels = (
        4 if "GATHER4" in op.name or op.msaa else max((integer(modifiers["dmask"]) or 0).bit_count(), 1)
    )
    count = (channels + 1) // 2 if "d16" in modifiers else channels
    return data.width == 2 * (count + ("tfe" in modifiers or "lwe" in modifiers))


def _mnemonic(text: str) -> tuple[str, str]:
    """The mnemonic and what follows it. A pair that issues together is taken as one instruction."""
    if "::" in text and '"' not in text:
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


def unknown(text: str, why: str = "") -> DecodedInstruction:
    """An instruction that cannot be judged. Its name is no opcode's, since those are in capitals."""
    return opcode(f"{(text.split(None, 1) or ['::'])[0].lower()} {why}".strip()), (), 0, 0


def unknown_instruction(text: str, line: int, why: str = "") -> Instruction:
    return Instruction(unknown(text, why)[0], (), (), text, line, 0, 0)


def unchecked(instruction: Instruction, why: str) -> Instruction:
    """`instruction` as one that cannot be judged."""
    return replace(instruction, opcode=unknown(instruction.text, why)[0], operands=(), defs=0, uses=0)


def _has_label(op: Opcode) -> bool:
    return (op.branch or op.call) and "simm16" in op.operand_names


def _read(op: Opcode, text: str, target: Target) -> tuple[list[Word], dict[str, str]]:
    """The operands and the modifiers in what follows a mnemonic, of which `op` is one meaning."""
    if op.name in ("S_WAITCNT", "S_WAITCNT_DEPCTR"):
        return [Word(str(immediates.wait(op.name, text, target)), "i")], {}
    if _has_label(op):
        # A label may be spelt like a modifier, as `done` is.
        before, _, label = text.partition(",") if len(op.operand_names) > 1 else ("", "", text)
        return [*_words(before, False)[0], Word(label.strip(), "i")], {}
    if op.name in _FIELDS:
        return [Word(text, "i")], {}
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


@lru_cache(maxsize=1 << 13)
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
    needs_values = op.name in waits.ALL or op.name == "S_SET_VGPR_MSB"
    takes_names = _has_label(op) or op.name in _FIELDS
    return _Plan(op, form, tuple(blank), needs_values, data, half, _misfits(op, form, signature), takes_names)


def _misfits(op: Opcode, form: Form, signature: Signature) -> tuple[int, ...]:
    """A 16-bit operand may be written as a whole VGPR, and a mask has the width of the wave."""

    def fits(at: int, slot: Slot, kind: str, width: int) -> bool:
        if width in (0, slot.width) or slot.position < 0:
            return True
        if kind in "va":
            return width + slot.width == 3
        is_last = at == len(form.slots) - 1 and op.name.startswith(_WITH_MASK)
        is_mask = op.valu and (is_last or op.operand_names[slot.position] == "sdst")
        return max(width, slot.width) <= (4 if is_mask else 2)

    pairs = enumerate(zip(form.slots, signature, strict=False))
    return tuple(at for at, (slot, written) in pairs if not fits(at, slot, *written))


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


def _build(
    plan: _Plan, words: list[Word], modifiers: dict[str, str], banks: Banks
) -> DecodedInstruction | None:
    op, form, blank, needs_values, data, half, _, _ = plan
    operands = list(blank)
    for (position, _, _, field), word in zip(form.slots, words, strict=False):
        if position < 0:
            continue
        if word.kind == "i":
            value = immediates.count(word.text) if needs_values else immediates.constant(op, word.text)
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
