"""Branches that go together: those on one unchanged scalar condition, or on a flag set to a constant.

The graph is unfolded: a block gets a node for each set of facts with which it can begin, and a node keeps
only the edges that its facts allow. A comparison whose outcome is not known splits a path in two, one for
each outcome. A fact is dropped once one of its registers changes, or once no watched branch can depend on it.
"""

import operator
import re
from collections.abc import Callable, Collection, Iterator
from typing import NamedTuple

from waitlab.isa import registers
from waitlab.program import Function, Instruction, Operand
from waitlab.verifier import graph
from waitlab.verifier.graph import Graph

# Beyond these, a path forgets its facts. That can add a hazard and cannot hide one.
_MOST_COPIES = 32  # of one block
_MOST_GROWTH = 4  # of the whole graph, once it has more than _FREE_NODES
_FREE_NODES = 1024

_COMPARE = re.compile(r"S_(CMPK?)_(EQ|LG|LT|GE|GT|LE)_([IU])(32|64)|S_BITCMP([01])_B(32|64)")
_LOGIC = re.compile(r"S_(MOV|MOVK|CSELECT|NOT|AND|ANDN2|OR|XOR)_[BI](32|64)(?:_term|_IMM_PSEUDO)?")
_BRANCH = re.compile(r"S_CBRANCH_(SCC|VCC|EXEC)(0|1|Z|NZ)")
_OPERATIONS: dict[str, Callable[..., int]] = {
    "NOT": operator.invert,
    "AND": operator.and_,
    "ANDN2": lambda a, b: a & ~b,
    "OR": operator.or_,
    "XOR": operator.xor,
}
_SCALARS = registers.SCALAR | registers.SCC
_EXEC_LO = registers.units("exec_lo")


class _Register(NamedTuple):
    units: int


_Term = _Register | int
_SCC = _Register(registers.SCC)


class _Test(NamedTuple):
    relation: str  # "==", "<I", "<U", "bit32", "bit64", or a key of _OPERATIONS, whose result is not 0
    a: _Term
    b: _Term


Facts = dict[_Register | _Test, int]  # the value of a register or a pair, and the outcome of a test


def unfold(function: Function, watched: Collection[int]) -> Graph | None:
    """The graph without the paths that the branches of `watched` blocks rule out. None if there are none."""
    return _Unfolding(function, watched).run()


class _Unfolding:
    def __init__(self, function: Function, watched: Collection[int]) -> None:
        self._function, self._watched = function, watched
        self._scalar = [
            [each for each in block.instructions if each.defs & _SCALARS or _controls(each)]
            for block in function.blocks
        ]
        # The registers on which a watched branch may depend: before each block, and after each instruction.
        self._live_in = [0] * len(function.blocks)
        self._live_after: list[list[int]] = [[] for _ in function.blocks]
        self._find_live()

    def run(self) -> Graph | None:
        blocks, rank = self._function.blocks, self._function.cfg.rank
        nodes: list[tuple[int, Facts]] = [(0, {})]
        numbers: dict[tuple[int, frozenset[object]], int] = {(0, frozenset()): 0}
        copies = [0] * len(blocks)
        successors: list[list[int]] = []
        pruned = False
        for block, entering in nodes:  # it grows meanwhile
            reached: dict[int, None] = {}
            for target, leaving in self._exits(block, entering):
                # A loop that ends must set SCC anew, though a fragment need not show where.
                stale = registers.SCC if rank[target] <= rank[block] else 0
                facts = _within(leaving, self._live_in[target] & ~stale)
                crowded = len(nodes) > max(_FREE_NODES, _MOST_GROWTH * len(blocks))
                if (target, frozenset(facts.items())) not in numbers and (
                    crowded or copies[target] >= _MOST_COPIES
                ):
                    facts = {}
                number = numbers.setdefault((target, frozenset(facts.items())), len(nodes))
                if number == len(nodes):
                    nodes.append((target, facts))
                    copies[target] += 1
                reached[number] = None
            successors.append(list(reached))
            pruned |= {nodes[each][0] for each in reached} != set(blocks[block].successors)
        return Graph([block for block, _ in nodes], successors) if pruned else None

    def _find_live(self) -> None:
        cfg = self._function.cfg
        stale = set(cfg.order)
        while stale:
            for block in reversed(cfg.order):
                if block in stale:
                    stale.remove(block)
                    if self._update_live(block):
                        stale.update(each for each in cfg.predecessors[block] if each in cfg.rank)

    def _update_live(self, block: int) -> bool:
        beyond = 0
        for successor in self._function.blocks[block].successors:
            beyond |= self._live_in[successor]
        live, after = beyond, []
        for instruction in reversed(self._scalar[block]):
            after.append(live)
            name = instruction.opcode.name
            if instruction.opcode.branch:
                live |= beyond | (instruction.uses if block in self._watched else 0)
            elif instruction.defs & live:
                followed = _COMPARE.fullmatch(name) or _LOGIC.fullmatch(name)
                live = live & ~instruction.defs | (instruction.uses if followed else 0)
        self._live_after[block] = after[::-1]
        changed, self._live_in[block] = live != self._live_in[block], live
        return changed

    def _exits(self, block: int, entering: Facts) -> Iterator[tuple[int, Facts]]:
        """Each block that can follow, with what is known on the way there."""
        function, paths = self._function, [entering]
        successors = function.blocks[block].successors
        targets = set()
        for instruction, live in zip(self._scalar[block], self._live_after[block], strict=True):
            op = instruction.opcode
            if not op.branch:
                after = (
                    _within(each, live) for facts in paths for each in _execute(instruction, facts, live)
                )
                paths = list({frozenset(each.items()): each for each in after}.values())
                paths = paths if len(paths) <= _MOST_COPIES else [{}]
                continue
            target = graph.branch_target(function, block, instruction)
            if target is None:
                yield from ((successor, {}) for successor in successors)
                return
            targets.add(target)
            outcomes = [each for facts in paths for each in _branch(instruction, facts)]
            yield from ((target, facts) for taken, facts in outcomes if taken)
            paths = [facts for taken, facts in outcomes if not taken]
        for successor in successors:
            if successor == block + 1 or successor not in targets:
                yield from ((successor, facts) for facts in paths)


def _controls(instruction: Instruction) -> bool:
    return instruction.opcode.branch or _hides_writes(instruction)


def _hides_writes(instruction: Instruction) -> bool:
    op = instruction.opcode
    return op.call or not op.known or op.name.startswith(("INLINEASM", "S_MOVREL", "S_INDIRECT"))


def _units(key: _Register | _Test) -> int:
    if isinstance(key, _Register):
        return key.units
    a, b = (each.units if isinstance(each, _Register) else 0 for each in (key.a, key.b))
    return a | b


def _within(facts: Facts, live: int) -> Facts:
    """The facts that speak of `live` registers alone."""
    return {key: value for key, value in facts.items() if not _units(key) & ~live}


def _term(operand: Operand, facts: Facts, bits: int) -> _Term | None:
    """None for what cannot be named twice: a symbol, an undefined register or a changing source."""
    if operand.value is not None:
        ambiguous = bits == 64 and not -16 <= operand.value < 1 << 31  # a literal is widened in several ways
        return None if ambiguous else operand.value % (1 << bits)
    if not operand.units or operand.undef or operand.register.startswith(("src_", "sgpr_null")):
        return None
    return _value(_Register(operand.units), facts)


def _value(register: _Register, facts: Facts) -> _Term:
    if register in facts:
        return facts[register]
    low = (register.units & -register.units) * 3
    halves = [facts.get(_Register(each)) for each in (low, register.units ^ low)]
    return register if halves[0] is None or halves[1] is None else halves[1] << 32 | halves[0]


def _assigned(facts: Facts, register: _Register, value: int) -> Facts:
    """`facts` with the value of a register, or of each register of a pair."""
    low = (register.units & -register.units) * 3
    high = {_Register(register.units ^ low): value >> 32} if register.units != low else {}
    return facts | {_Register(low): value & 0xFFFFFFFF} | high


def _outcomes(test: _Test, facts: Facts) -> Iterator[tuple[bool, Facts]]:
    """The outcomes that `facts` allow, each with what it adds to them."""
    relation, a, b = test
    if isinstance(a, int) and isinstance(b, int):
        yield _evaluate(relation, a, b), facts
    elif test in facts:
        yield bool(facts[test]), facts
    elif relation == "==" and isinstance(a, _Register) and isinstance(b, int):
        yield True, _assigned(facts, a, b)
        yield False, _assigned(facts, a, 1 - b) if a == _SCC else facts | {test: False}
    else:
        yield from ((outcome, facts | {test: outcome}) for outcome in (True, False))


def _evaluate(relation: str, a: int, b: int) -> bool:
    if relation.startswith("bit"):
        return bool(a >> b % int(relation[3:]) & 1)
    return a == b if relation == "==" else a ^ _sign(relation) < b ^ _sign(relation)


def _sign(relation: str) -> int:
    """The bit that, flipped, turns the order of `relation` into that of unsigned numbers."""
    return 1 << 31 if relation == "<I" else 0


def _branch(branch: Instruction, facts: Facts) -> Iterator[tuple[bool, Facts]]:
    """Whether it is taken."""
    found = _BRANCH.fullmatch(branch.opcode.name)
    tested = [each for each in branch.operands if each.units]
    if branch.opcode.no_fallthrough:
        yield True, facts
    elif found is None or len(tested) != 1 or tested[0].undef:
        yield from ((True, facts), (False, facts))
    else:
        for zero, known in _outcomes(_Test("==", _value(_Register(tested[0].units), facts), 0), facts):
            yield zero == (found[2] in ("0", "Z")), known


def _execute(instruction: Instruction, facts: Facts, live: int) -> Iterator[Facts]:
    """What may be known after an instruction. `live` are the registers that matter then."""
    if _hides_writes(instruction):
        yield {}
        return
    name, defs = instruction.opcode.name, instruction.defs
    read = instruction.uses & ~registers.EXEC
    results: list[tuple[Facts, Facts]] = []  # what is learnt of the old registers, and what of the new
    if defs & live or (read and not read & ~live):
        if compare := _COMPARE.fullmatch(name):
            results = [(known, {_SCC: int(each)}) for each, known in _compare(instruction, compare, facts)]
        elif logic := _LOGIC.fullmatch(name):
            results = list(_compute(instruction, logic[1], int(logic[2]), facts))
    for known, written in results or [(facts, {})]:
        yield _within(known, ~defs) | written


def _compare(instruction: Instruction, name: re.Match[str], facts: Facts) -> Iterator[tuple[bool, Facts]]:
    """Equal comparisons come to one test however they are spelt: `a >= 2` and `1 < a` are `not a < 2`."""
    form, relation, sign, width, bit, bit_width = name.groups()
    bits = int(width or bit_width)
    a, b = (_term(each, facts, bits) for each in instruction.operands[:2])
    if a is None or b is None:
        return
    if form == "CMPK" and isinstance(b, int):
        b = _widened(b) if sign == "I" else b & 0xFFFF
    if bit:
        test, negated = _Test(f"bit{bits}", a, b), bit == "0"
    elif relation in ("EQ", "LG"):
        a, b = sorted((a, b), key=lambda each: (0, each.units) if isinstance(each, _Register) else (1, each))
        test, negated = _Test("==", a, b), relation == "LG"
    else:
        a, b = (b, a) if relation in ("GT", "LE") else (a, b)
        test, negated = _Test(f"<{sign}", a, b), relation in ("GE", "LE")
        if isinstance(a, int) and a ^ _sign(test.relation) != 0xFFFFFFFF:
            test, negated = _Test(test.relation, b, a + 1 & 0xFFFFFFFF), not negated
    yield from ((outcome != negated, known) for outcome, known in _outcomes(test, facts))


def _widened(immediate: int) -> int:
    """A signed 16-bit immediate as 32 bits."""
    return (immediate + 0x8000 & 0xFFFF) - 0x8000 & 0xFFFFFFFF


def _compute(
    instruction: Instruction, operation: str, bits: int, facts: Facts
) -> Iterator[tuple[Facts, Facts]]:
    explicit = [each for each in instruction.operands if not each.implicit]
    result, terms = _Register(explicit[0].units), [_term(each, facts, bits) for each in explicit[1:]]
    constants = [each for each in terms if isinstance(each, int)]
    if not result.units or result.units & registers.NULL or None in terms:
        return
    if operation == "CSELECT":
        for zero, known in _outcomes(_Test("==", _value(_SCC, facts), 0), facts):
            chosen = terms[zero]
            yield known, _assigned({}, result, chosen) if isinstance(chosen, int) else {}
    elif operation == "MOV" and isinstance(terms[0], _Register):
        yield facts, _renamed(facts, terms[0], result)
    elif operation in ("MOV", "MOVK"):
        yield facts, _assigned({}, result, _widened(constants[0]) if operation == "MOVK" else constants[0])
    elif len(constants) == len(terms):
        value = _OPERATIONS[operation](*constants) % (1 << bits)
        yield facts, _assigned({_SCC: int(value != 0)}, result, value)
    elif operation != "NOT":
        a, b = terms
        assert a is not None and b is not None
        for nonzero, known in _masked(_Test(operation, a, b), bits, facts):
            outcome: Facts = {_Test("==", result, 0): False} if nonzero else _assigned({}, result, 0)
            yield known, outcome | {_SCC: int(nonzero)}


def _renamed(facts: Facts, source: _Register, copy: _Register) -> Facts:
    """The outcomes of the tests of `source` against constants, as they hold for its `copy`."""
    tests = (
        each for each in facts if isinstance(each, _Test) and each.a == source and isinstance(each.b, int)
    )
    return {test._replace(a=copy): facts[test] for test in tests}


def _masked(test: _Test, bits: int, facts: Facts) -> Iterator[tuple[bool, Facts]]:
    """Whether the result of a bitwise operation is not 0. A flag of all zeros or ones may settle that."""
    operation, a, b = test
    ones = (1 << bits) - 1
    if operation == "ANDN2" and isinstance(b, int):
        operation, b = "AND", ones ^ b
    if operation != "ANDN2" and (isinstance(a, int) or (isinstance(b, _Register) and b < a)):
        a, b = b, a
    if operation == "AND" and b == 0:
        yield False, facts
    elif operation == "AND" and b == ones and isinstance(a, _Register) and a.units & _EXEC_LO:
        yield True, facts
    else:
        yield from _outcomes(_Test(operation, a, b), facts)
