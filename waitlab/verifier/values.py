"""What a register holds, as a symbolic base plus a constant for each work-item.

Integer arithmetic on the work-item ID and on constants is carried out for every work-item. Whatever cannot be
is a symbol, and sums of multiples of symbols are kept as such, so that two addresses can be subtracted.
"""

import operator
import re
from collections.abc import Callable, Hashable
from functools import cache, reduce
from typing import NamedTuple

from waitlab.isa import Opcode, registers
from waitlab.program import Function, Instruction, Operand
from waitlab.verifier.definitions import ENTRY, JOIN, Definitions, Point, single_registers

WORD = 0xFFFFFFFF
MOST_WORK_ITEMS = 1024
_DEPTH = 48  # of the definitions followed from one use
_WORK_ITEM_IDS = [registers.units(f"vgpr{index}") for index in range(3)]
_WAVE_STATE = sum(registers.units(f"ttmp{index}") for index in range(16))  # it holds the wave's number

# An instruction as a term over its sources 0, 1 and 2.
Formula = int | tuple[str, "Formula", "Formula"]
_SPELLINGS: dict[str, Formula] = {
    r"[SV]_MOV_B32": 0,
    r"[SV]_ADD(_CO|_NC)?_[IU]32": ("+", 0, 1),
    r"[SV]_SUB(_CO|_NC)?_[IU]32": ("-", 0, 1),
    r"V_SUBREV(_CO|_NC)?_U32": ("-", 1, 0),
    r"S_MUL_I32|V_MUL_LO_[IU]32": ("*", 0, 1),
    r"V_MUL_U32_U24": ("*24", 0, 1),
    r"V_MAD_U32_U24": ("+", ("*24", 0, 1), 2),
    r"V_MAD_U32": ("+", ("*", 0, 1), 2),
    r"S_LSHL_B32": ("<<", 0, 1),
    r"V_LSHLREV_B32": ("<<", 1, 0),
    r"S_LSHR_B32": (">>", 0, 1),
    r"V_LSHRREV_B32": (">>", 1, 0),
    r"[SV]_AND_B32": ("&", 0, 1),
    r"[SV]_OR_B32": ("|", 0, 1),
    r"[SV]_XOR_B32": ("^", 0, 1),
    r"V_ADD3_U32": ("+", ("+", 0, 1), 2),
    r"V_OR3_B32": ("|", ("|", 0, 1), 2),
    r"V_XOR3_B32": ("^", ("^", 0, 1), 2),
    r"V_XAD_U32": ("+", ("^", 0, 1), 2),
    r"V_AND_OR_B32": ("|", ("&", 0, 1), 2),
    r"V_LSHL_ADD_U32": ("+", ("<<", 0, 1), 2),
    r"V_LSHL_OR_B32": ("|", ("<<", 0, 1), 2),
    r"V_ADD_LSHL_U32": ("<<", ("+", 0, 1), 2),
    r"V_BFE_U32": ("low", (">>", 0, 1), 2),
    r"S_MOVK_I32": ("signed16", 0, 0),
    r"S_ADDK_I32": ("+", 0, ("signed16", 1, 1)),
    r"S_MULK_I32": ("*", 0, ("signed16", 1, 1)),
    r"V_READFIRSTLANE_B32": ("first", 0, 0),
}
_ARITHMETIC: dict[str, Callable[[int, int], int]] = {
    "*": operator.mul,
    "*24": lambda a, b: (a & 0xFFFFFF) * (b & 0xFFFFFF),
    "<<": lambda a, b: a << (b & 31),
    ">>": lambda a, b: a >> (b & 31),
    "&": operator.and_,
    "|": operator.or_,
    "^": operator.xor,
    "low": lambda a, b: a & (1 << (b & 31)) - 1,
    "signed16": lambda a, _: (a + 0x8000 & 0xFFFF) - 0x8000,
}
_DUAL = re.compile(r"V_DUAL_(\w+?)_e\d+_X_(\w+?)(?:_e\d+)+_gfx\d+")
_MODIFIED = re.compile(r"\b(clamp|dpp8|row_|quad_perm)|\)\s*(,|$)|\|")


class Symbol(NamedTuple):
    definition: Point  # one that gives it
    register: int
    bits: int  # those that may be set
    repeats: bool  # it may have another value on another trip of a loop


class LaneValue(NamedTuple):
    """A sum modulo 2**32."""

    constant: int = 0
    lanes: tuple[int, ...] = ()  # by work-item; empty for all zeros
    terms: frozenset[tuple[int, int]] = frozenset()  # the number of a symbol, and its factor


def workgroup_size(function: Function) -> int:
    """The most work-items that it may be launched with."""
    stated = function.attributes.get("amdgpu-flat-work-group-size", "").rpartition(",")[2].strip()
    size = function.resources.workgroup_size or (int(stated) if stated.isdecimal() else 0)
    return size if 0 < size < MOST_WORK_ITEMS else MOST_WORK_ITEMS


def add(a: LaneValue, b: LaneValue) -> LaneValue:
    factors = dict(a.terms)
    for symbol, factor in b.terms:
        factors[symbol] = factors.get(symbol, 0) + factor & WORD
    lanes = a.lanes or b.lanes
    if a.lanes and b.lanes:
        lanes = tuple([x + y & WORD for x, y in zip(a.lanes, b.lanes, strict=True)])
    return LaneValue(
        a.constant + b.constant & WORD, lanes, frozenset(each for each in factors.items() if each[1])
    )


def _scale(value: LaneValue, by: int) -> LaneValue:
    terms = frozenset((symbol, factor * by & WORD) for symbol, factor in value.terms if factor * by & WORD)
    return LaneValue(value.constant * by & WORD, tuple([each * by & WORD for each in value.lanes]), terms)


@cache
def _formulas(op: Opcode) -> tuple[Formula | None, ...]:
    """One for each half of a dual-issue pair, or else one for the first result."""
    dual = _DUAL.fullmatch(op.name)
    names = [f"V_{half}" for half in dual.groups()] if dual else [re.sub(r"_e32$|_e64$", "", op.name)]
    return tuple(
        next((formula for spelling, formula in _SPELLINGS.items() if re.fullmatch(spelling, name)), None)
        for name in names
    )


def _arity(formula: Formula) -> int:
    return formula + 1 if isinstance(formula, int) else max(_arity(formula[1]), _arity(formula[2]))


class Evaluator:
    def __init__(self, function: Function, definitions: Definitions) -> None:
        self._function, self.definitions = function, definitions
        self.wave_size = 32 if function.target.wave32 else 64
        self.work_items = workgroup_size(function)
        self._id = LaneValue(lanes=tuple(range(self.work_items)))
        self.lane = tuple(each % self.wave_size for each in range(self.work_items))
        self.symbols: list[Symbol] = []
        self._numbers: dict[Hashable, int] = {}
        self._values: dict[tuple[Point, int], LaneValue] = {}
        self._varying: dict[tuple[Point, int], bool] = {}

    def read(self, place: Point, register: int, depth: int = 0) -> LaneValue:
        """What the instruction at `place` finds in a 32-bit register."""
        definition = self.definitions.reaching(place, register)
        is_vector = register & registers.VECTOR and definition.position >= 0
        if is_vector and not self.definitions.covers(definition, place):
            return self._opaque(definition, register)
        if (definition, register) not in self._values:
            value = self._evaluate(definition, register, depth) if depth < _DEPTH else None
            self._values[definition, register] = value or self._opaque(definition, register)
        return self._values[definition, register]

    def bounds(self, value: LaneValue) -> tuple[int, int]:
        """The least and the greatest that it can be."""
        known = self._each(value) if value.lanes else [value.constant]
        most = max(known) + sum(self.symbols[symbol].bits * factor for symbol, factor in value.terms)
        return (min(known), most) if most <= WORD else (0, WORD)

    def differs_between_waves(self, symbol: Symbol) -> bool:
        """Whether it is computed from anything that is known to."""
        root = symbol.definition, symbol.register
        if root not in self._varying:
            seen, agenda = {root}, [root]
            while agenda:
                node = agenda.pop()
                inputs = (
                    None if self._varying.get(node) else [] if node in self._varying else self._inputs(*node)
                )
                if inputs is None:
                    self._varying[root] = True
                    return True
                agenda += set(inputs) - seen
                seen.update(inputs)
            self._varying |= dict.fromkeys(seen, False)
        return self._varying[root]

    def _inputs(self, definition: Point, register: int) -> list[tuple[Point, int]] | None:
        """The definitions from which one is computed. None if it differs between waves whatever they hold."""
        if definition.position == ENTRY:
            return None if self._varies_on_entry(register) else []
        if definition.position == JOIN:
            return [(each, register) for each in self.definitions.joined(definition.block, register)]
        instruction = self.definitions.blocks[definition.block][definition.position]
        op = instruction.opcode
        if op.valu and not op.vmem:
            if None in _formulas(op) or not self.definitions.has_all_lanes(definition):
                return None
        elif not (op.salu or (op.smem and op.may_load)) or op.side_effects or op.call or op.may_store:
            return None
        used = instruction.uses & ~registers.NULL & ~(registers.EXEC if op.valu else 0)
        return [(self.definitions.reaching(definition, each), each) for each in single_registers(used)]

    def _varies_on_entry(self, register: int) -> bool:
        function = self._function
        if register & (_WAVE_STATE | registers.EXEC) or register == _WORK_ITEM_IDS[0]:
            return True
        if not function.is_entry:
            return bool(register & registers.VECTOR)
        # A fragment, which has no descriptor, uses any register for what code that is not shown left there.
        is_whole_kernel = any(each is not None for each in function.resources)
        return is_whole_kernel and register in _WORK_ITEM_IDS and "packed-tid" not in function.target.features

    def _evaluate(self, definition: Point, register: int, depth: int) -> LaneValue | None:
        if definition.position < 0:
            is_id = definition.position == ENTRY and register == _WORK_ITEM_IDS[0] and self._function.is_entry
            return self._id if is_id else None
        instruction = self.definitions.blocks[definition.block][definition.position]
        found = self._formula(instruction, register)
        if found is None:
            return None
        formula, operands = found
        sources = [
            self.read(definition, each.units, depth + 1)
            if each.units
            else LaneValue((each.value or 0) & WORD)
            for each in operands
        ]

        def compute(term: Formula) -> LaneValue:
            if isinstance(term, int):
                return sources[term]
            a, b = compute(term[1]), compute(term[2])
            return self._apply(term[0], a, b, definition) or self._unknown(
                term[0], a, b, definition, register
            )

        return compute(formula)

    def _formula(self, instruction: Instruction, register: int) -> tuple[Formula, list[Operand]] | None:
        """How an instruction computes `register`, and from which operands."""
        op = instruction.opcode
        formulas = _formulas(op)
        if not any(each is not None for each in formulas):
            return None
        results, operands = instruction.operands[: op.def_count], instruction.operands[op.def_count :]
        operands = tuple(each for each in operands if not each.implicit)
        index = next((index for index, each in enumerate(results) if each.units == register), len(formulas))
        formula = formulas[index] if index < len(formulas) else None
        if formula is None or (self._function.final and _MODIFIED.search(instruction.text)):
            return None
        count = _arity(formula)
        if len(formulas) == 2:  # the sources of the first half come first, and those of the second last
            operands = operands[-count:] if index else operands[:count]
        sources = list(operands[:count])
        plain = all(
            each.value is not None or (each.units and each.units == next(single_registers(each.units)))
            for each in sources
        )
        special = any(each.register.startswith(("src_", "sgpr_null")) for each in sources)
        clamped = any(each.value for each in operands[count:])
        return (formula, sources) if len(sources) == count and plain and not special and not clamped else None

    def _apply(self, operation: str, a: LaneValue, b: LaneValue, place: Point) -> LaneValue | None:
        if operation in ("+", "-"):
            return add(a, b if operation == "+" else _scale(b, WORD))
        if operation == "first":
            return self._first_lane(a, place)
        if not (a.terms or b.terms):
            if not (a.lanes or b.lanes):
                return LaneValue(_ARITHMETIC[operation](a.constant, b.constant) & WORD)
            lanes = tuple([each & WORD for each in map(_ARITHMETIC[operation], self._each(a), self._each(b))])
            # The bits above the first ID hold the other two, where a target packs them into one register.
            return None if self._id in (a, b) and not any(lanes) else LaneValue(lanes=lanes)
        if operation in ("|", "^") and not self._bits(a) & self._bits(b):
            return add(a, b)
        if operation == "*24" and (self._bits(a) | self._bits(b)) >> 24 == 0:
            operation = "*"
        if operation == "*" and not (a.terms or a.lanes):
            a, b = b, a
        if operation in ("*", "<<") and not (b.terms or b.lanes):
            return _scale(a, b.constant if operation == "*" else 1 << (b.constant & 31))
        return None

    def _first_lane(self, value: LaneValue, place: Point) -> LaneValue | None:
        per_lane = [
            self.symbols[each] for each, _ in value.terms if self.symbols[each].register & registers.VECTOR
        ]
        if any(map(self.differs_between_waves, per_lane)) or not self.definitions.has_all_lanes(place):
            return None
        size = self.wave_size
        return value._replace(lanes=tuple(value.lanes[at - at % size] for at in range(len(value.lanes))))

    def _each(self, value: LaneValue) -> list[int]:
        """Its part that is not symbolic, for each work-item."""
        return [each + value.constant & WORD for each in value.lanes or (0,) * self.work_items]

    def _bits(self, value: LaneValue) -> int:
        """Those that may be set."""
        known = reduce(operator.or_, self._each(value)) if value.lanes else value.constant
        lowest = reduce(operator.or_, (self._least_step(*term) for term in value.terms), known)
        if not value.terms or not lowest:
            return known
        return (1 << self.bounds(value)[1].bit_length()) - 1 & -(lowest & -lowest)

    def _least_step(self, symbol: int, factor: int) -> int:
        bits = self.symbols[symbol].bits
        return (bits & -bits) * factor & WORD

    def _unknown(
        self, operation: str, a: LaneValue, b: LaneValue, definition: Point, register: int
    ) -> LaneValue:
        """A symbol that stands for the same operation on the same values wherever it is carried out."""
        bits, fixed = WORD, not (b.terms or b.lanes)
        if operation in ("&", "|", "^"):
            bits = self._bits(a) & self._bits(b) if operation == "&" else self._bits(a) | self._bits(b)
        elif operation in (">>", "low") and fixed:
            bits = _ARITHMETIC[operation](self._bits(a), b.constant)
        if not (a.terms or b.terms) and operation != "first":
            bits = WORD if operation == "&" else MOST_WORK_ITEMS**2 - 1  # the second or third ID
        repeats = any(self.symbols[symbol].repeats for symbol, _ in a.terms | b.terms)
        key = (definition if operation == "first" else operation), a, b
        return self._symbol(key, Symbol(definition, register, bits, repeats))

    def _opaque(self, definition: Point, register: int) -> LaneValue:
        repeats = self.definitions.may_repeat(definition)
        return self._symbol((definition, register), Symbol(definition, register, WORD, repeats))

    def _symbol(self, key: Hashable, symbol: Symbol) -> LaneValue:
        number = self._numbers.setdefault(key, len(self.symbols))
        if number == len(self.symbols):
            self.symbols.append(symbol)
        return LaneValue(terms=frozenset({(number, 1)}))
