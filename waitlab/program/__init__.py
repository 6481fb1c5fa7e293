"""Immutable functions, blocks and instructions with their source lines, and their control flow."""

from waitlab.program.cfg import Cfg, Loop
from waitlab.program.function import Block, Function, Resources
from waitlab.program.instruction import Instruction, Operand, immediate, register
from waitlab.program.memory import MemoryOperand

__all__ = [
    "Block",
    "Cfg",
    "Function",
    "Instruction",
    "Loop",
    "MemoryOperand",
    "Operand",
    "Resources",
    "immediate",
    "register",
]
