"""The hardware as data: targets, counters, opcodes, registers and wait encodings."""

from waitlab.isa.counters import Counter
from waitlab.isa.opcodes import Opcode, opcode
from waitlab.isa.targets import Target, all_processors, processors, target

__all__ = ["Counter", "Opcode", "Target", "all_processors", "opcode", "processors", "target"]
