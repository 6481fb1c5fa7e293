"""Which copies into LDS an access may meet, by the alias data in their memory operands."""

from waitlab.program import Function, Instruction, MemoryOperand, memory
from waitlab.verifier.model import FIRST_REGION
from waitlab.verifier.operations import is_copy


def _in_lds(instruction: Instruction) -> tuple[MemoryOperand, ...]:
    return tuple(access for access in instruction.memory if access.space in (memory.LDS, memory.FLAT))


def _filled(copy: Instruction) -> tuple[MemoryOperand, ...]:
    return tuple(access for access in _in_lds(copy) if access.stores)


class Regions:
    """A token for each destination of a function's copies. FIRST_REGION stands for an unknown one."""

    def __init__(self, function: Function) -> None:
        self._use_scopes = function.alias_scopes
        self._tokens: dict[tuple[MemoryOperand, ...], int] = {(): FIRST_REGION}
        copies = {op for op in {each.opcode for each in function.instructions()} if is_copy(op)}
        self.any = bool(copies)
        for instruction in function.instructions() if copies else ():
            if instruction.opcode in copies:
                self._tokens.setdefault(_filled(instruction), FIRST_REGION << len(self._tokens))
        self._pointers = {access.value for filled in self._tokens for access in filled}
        self._met: dict[MemoryOperand, int] = {}
        self.everywhere = sum(self._tokens.values())

    def filled_by(self, copy: Instruction) -> int:
        return self._tokens.get(_filled(copy), FIRST_REGION)

    def met_by(self, instruction: Instruction) -> int:
        tokens = 0
        for access in _in_lds(instruction):
            if access.value is not None and access.value not in self._pointers:
                # Only its scopes matter then, and few accesses differ in those.
                access = MemoryOperand(
                    True, True, memory.LDS, "", scopes=access.scopes, noalias=access.noalias
                )
            if access not in self._met:
                self._met[access] = sum(
                    token
                    for filled, token in self._tokens.items()
                    if not filled
                    or any(memory.may_overlap(access, part, use_scopes=self._use_scopes) for part in filled)
                )
            tokens |= self._met[access]
        return tokens if tokens else 0 if instruction.memory else self.everywhere
