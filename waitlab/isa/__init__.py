"""Facts as data: targets, counters, opcodes, registers and wait encodings."""

from waitlab.isa.opcodes import Opcode, opcode
from waitlab.isa.targets import Counter, Target, processors, target

__all__ = ["Counter", "Opcode", "Target", "opcode", "processors", "target"]
