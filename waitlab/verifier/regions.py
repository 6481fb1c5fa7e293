"""Which copies into LDS an access may meet, by the alias data in their memory operands."""

from itertools import product

from waitlab.isa import Target
from waitlab.program import Function, Instruction, MemoryOperand
from waitlab.verifier.aliasing import may_alias
from waitlab.verifier.model import FIRST_REGION
from waitlab.verifier.operations import FLAT_SPACE, LDS_SPACE, is_copy, is_marked


def _in_lds(instruction: Instruction, target: Target) -> tuple[MemoryOperand, ...]:
    """The operands by which it touches LDS, those of a copy stretched over all that the wave fills."""
    op = instruction.opcode
    accesses = [each for each in instruction.memory if each.space in (LDS_SPACE, FLAT_SPACE)]
    if not is_copy(op):
        return tuple(accesses)
    filled = [each for each in accesses if each.stores]
    if op.async_cnt or op.tensor_cnt:  # these take no pointer for the whole wave
        return tuple(filled)
    offset = instruction.value("offset") or 0
    size = offset + (16 if "DWORDX" in op.name else 4) * (32 if target.wave32 else 64)
    return tuple(each._replace(size=size if each.size and offset >= 0 else None) for each in filled)


def may_share(a: Instruction, b: Instruction, function: Function) -> bool:
    """False if their alias data keep two accesses apart even when different waves make them."""
    pairs = list(product(_in_lds(a, function.target), _in_lds(b, function.target)))
    return not pairs or any(
        may_alias(*pair, use_scopes=function.alias_scopes, one_lane=False) for pair in pairs
    )


class Regions:
    """A token for each destination of a function's copies. FIRST_REGION stands for an unknown one."""

    def __init__(self, function: Function) -> None:
        self._target, self._use_scopes = function.target, function.alias_scopes
        # By whether the program itself waits for the copy, and by what it fills.
        self._tokens: dict[tuple[bool, tuple[MemoryOperand, ...]], int] = {(False, ()): FIRST_REGION}
        opcodes = {each.opcode for block in function.blocks for each in block.instructions}
        copies = set(filter(is_copy, opcodes))
        self.any = bool(copies)
        for instruction in function.instructions() if copies else ():
            if instruction.opcode in copies:
                self._tokens.setdefault(self._key(instruction), FIRST_REGION << len(self._tokens))
        self.marked = sum(token for (marked, _), token in self._tokens.items() if marked)
        self._values = {access.value for _, filled in self._tokens for access in filled}
        self._met: dict[MemoryOperand, int] = {}

    def filled_by(self, copy: Instruction) -> int:
        return self._tokens.get(self._key(copy), FIRST_REGION)

    def met_by(self, instruction: Instruction) -> int:
        if not instruction.memory:
            return (FIRST_REGION << len(self._tokens)) - FIRST_REGION
        tokens = 0
        for access in _in_lds(instruction, self._target):
            tokens |= self._overlapping(access)
        return tokens

    def _key(self, copy: Instruction) -> tuple[bool, tuple[MemoryOperand, ...]]:
        return is_marked(copy), _in_lds(copy, self._target)

    def _overlapping(self, access: MemoryOperand) -> int:
        if access.value is not None and access.value not in self._values and access.pointers is None:
            # Only its scopes matter then, and few accesses differ in those.
            access = MemoryOperand(True, True, LDS_SPACE, "", scopes=access.scopes, noalias=access.noalias)
        if access not in self._met:
            self._met[access] = sum(
                token
                for (_, filled), token in self._tokens.items()
                if not filled or any(may_alias(access, part, use_scopes=self._use_scopes) for part in filled)
            )
        return self._met[access]
