"""The record that describes one version of LLVM."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from waitlab.baselines.counting import Counting


@dataclass(frozen=True)
class LlvmVersion:
    """How one version of LLVM inserts waits, and how its MIR differs from that of LLVM 22.

    Its opcodes and processors are in the table `llvm<number>.json.gz` beside this file, which
    data/build_opcodes.py generates. A version with no table has those of the nearest one before it.
    """

    number: int
    policies: Mapping[str, Mapping[str, object]]  # by name, with the parameters that are not the default
    counting: Counting = field(default_factory=Counting)

    renamed_opcodes: Mapping[str, str] = field(default_factory=dict)  # by LLVM 22's name
    dropped_keys: tuple[str, ...] = ()  # of a function's header, which its llc refuses
    feature_attributes: Mapping[str, str] = field(default_factory=dict)  # features that became attributes
    prints_wait_fields: bool = False  # as in `S_WAITCNT .Vmcnt_1`, in place of one number
