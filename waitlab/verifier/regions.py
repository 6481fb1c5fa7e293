"""Which copies into LDS an access may meet, by the alias data in their memory operands."""

from waitlab.program import Function, Instruction, MemoryOperand, memory
from waitlab.program.copies import destinations
from waitlab.verifier.model import FIRST_REGION
from waitlab.verifier.operations import is_copy


class Regions:
    """A token for each destination of a function's copies. FIRST_REGION stands for an unknown one."""

    def __init__(self, function: Function) -> None:
        self._target, self._use_scopes = function.target, function.alias_scopes
        self._tokens: dict[tuple[MemoryOperand, ...], int] = {(): FIRST_REGION}
        opcodes = {each.opcode for block in function.blocks for each in block.instructions}
        copies = set(filter(is_copy, opcodes))
        self.any = bool(copies)
        for instruction in function.instructions() if copies else ():
            if instruction.opcode in copies:
                self._tokens.setdefault(self._filled(instruction), FIRST_REGION << len(self._tokens))
        self._values = {access.value for filled in self._tokens for access in filled}
        self._met: dict[MemoryOperand, int] = {}

    def filled_by(self, copy: Instruction) -> int:
        return self._tokens.get(self._filled(copy), FIRST_REGION)

    def met_by(self, instruction: Instruction) -> int:
        if not instruction.memory:
            return (FIRST_REGION << len(self._tokens)) - FIRST_REGION
        tokens = 0
        for access in instruction.memory:
            if access.space in (memory.LDS, memory.FLAT):
                tokens |= self._overlapping(access)
        return tokens

    def _filled(self, copy: Instruction) -> tuple[MemoryOperand, ...]:
        return tuple(destinations(copy, self._target))

    def _overlapping(self, access: MemoryOperand) -> int:
        if access.value is not None and access.value not in self._values and access.pointers is None:
            # Only its scopes matter then, and few accesses differ in those.
            access = MemoryOperand(True, True, memory.LDS, "", scopes=access.scopes, noalias=access.noalias)
        if access not in self._met:
            self._met[access] = sum(
                token
                for filled, token in self._tokens.items()
                if not filled
                or any(memory.may_overlap(access, part, use_scopes=self._use_scopes) for part in filled)
            )
        return self._met[access]
