"""Random MIR that llc accepts, from a seed: many functions a file, over every processor and mode."""

import itertools
from collections.abc import Iterable, Iterator
from random import Random

from waitlab import isa
from waitlab.baselines import DEFAULT_LLVM, llvm_version
from waitlab.errors import WaitlabError
from waitlab.parity.forms import FORMS
from waitlab.parity.instructions import GLOBALS, METADATA, PARAMETERS, POINTERS, Instructions

_CODE = ("hard_waits", "soft_waits", "bundles", "calls", "inline_asm", "bursts", "implicit_operands")
# These are drawn only for a version of LLVM that has the counting rule that they exercise.
_BY_RULE = {
    "async_marks": "async_marks",
    "atomic_runs": "xcnt_once_for_atomics",
    "naked": "no_waits_in_naked",
}
_MEMORY = ("memory_operands", "ir_values", "alias_scopes")
_FLOW = ("branches", "loops", "irreducible")
_MODES = ("wave64", "precise_memory", "tgsplit", "expert", "optnone", "callees", "dynamic_vgprs")
# Each can be switched off. Plain arithmetic cannot.
FEATURES = (*(feature for feature in FORMS if feature != "alu"), *_CODE, *_MEMORY, *_FLOW, *_MODES)
FEATURES += tuple(feature for feature in _BY_RULE if feature not in FORMS)

FUNCTIONS_PER_FILE = 50
_CONDITIONS = ("S_CBRANCH_SCC1", "S_CBRANCH_SCC0", "S_CBRANCH_VCCNZ", "S_CBRANCH_VCCZ", "S_CBRANCH_EXECZ")


def random_files(
    count: int,
    seed: int = 0,
    *,
    without: Iterable[str] = (),
    mcpu: str | None = None,
    llvm: int = DEFAULT_LLVM,
    per_file: int = FUNCTIONS_PER_FILE,
) -> Iterator[tuple[str, str]]:
    """The names and texts of files that hold `count` functions in all.

    They are spelt for version `llvm`. A file depends on that, on its size and on its name alone.
    """
    if unknown := set(without) - set(FEATURES):
        raise WaitlabError(f"unknown feature '{min(unknown)}'; the generator has {', '.join(FEATURES)}")
    lacking = {
        feature for feature, rule in _BY_RULE.items() if not getattr(llvm_version(llvm).counting, rule)
    }
    features = frozenset(FEATURES) - set(without) - lacking
    chosen = [isa.target(mcpu).name] if mcpu else processors(seed, llvm)
    for number, processor in zip(range(-(-count // per_file)), itertools.cycle(chosen)):
        name = f"random-{seed}-{number}.{processor}.mir"
        functions = min(per_file, count - number * per_file)
        yield name, random_file(Random(name), processor, functions, features, llvm)


def processors(seed: int, llvm: int = DEFAULT_LLVM) -> list[str]:
    """Every processor, families in turn, so that gfx9's many members do not crowd out the others."""
    families: dict[tuple[int, bool, bool], list[str]] = {}
    for name in isa.processors(llvm):
        target = isa.target(name)
        family = (target.generation, "gfx90a-insts" in target.features, "gfx1250-insts" in target.features)
        families.setdefault(family, []).append(name)
    for members in families.values():
        Random(seed).shuffle(members)
    rounds = max(map(len, families.values()))
    return [members[turn % len(members)] for turn in range(rounds) for members in families.values()]


def random_file(
    random: Random, mcpu: str, count: int, features: frozenset[str], llvm: int = DEFAULT_LLVM
) -> str:
    # At most two feature sets a file, each in one stretch: llc rebuilds its tables of names whenever the
    # features change, and that is most of its time.
    plain, other = isa.target(mcpu), _in_some_mode(random, mcpu, features)
    functions = [
        _Function(
            Random(random.random()), f"f{number}", plain if 3 * number < 2 * count else other, features, llvm
        )
        for number in range(count)
    ]
    module = [*GLOBALS, *(line for function in functions for line in function.ir()), *METADATA]
    return "\n".join(
        [
            f"# RUN: llc -mtriple=amdgcn-amd-amdhsa -mcpu={mcpu} "
            "-run-pass=scoped-noalias-aa,aa,si-insert-waitcnts -o - %s",
            "--- |",
            *(f"  {line}" for line in module),
            "...",
            *(line for function in functions for line in function.mir()),
            "",
        ]
    )


def _in_some_mode(random: Random, mcpu: str, features: frozenset[str]) -> isa.Target:
    base = isa.target(mcpu)
    possible = {
        "wave64": "-wavefrontsize32,+wavefrontsize64"
        * (base.wave32 and "gfx1250-insts" not in base.features),
        "tgsplit": "+tgsplit" * ("gfx90a-insts" in base.features),
        "precise_memory": "+precise-memory",
    }
    modes = [mattr for feature, mattr in possible.items() if mattr and feature in features]
    return isa.target(
        mcpu, ",".join(mattr for mattr in modes if random.random() < (0.3 if "precise" in mattr else 0.7))
    )


class _Function:
    def __init__(
        self, random: Random, name: str, target: isa.Target, features: frozenset[str], llvm: int
    ) -> None:
        self._random, self._name, self._target, self._features = random, name, target, features
        self._is_entry = not self._has("callees", 0.25)
        self._expert = target.split_counters and self._has("expert", 0.3)
        self._optnone = self._has("optnone", 0.08)
        self._dynamic_vgprs = (
            target.split_counters and self._target.wave32 and self._has("dynamic_vgprs", 0.1)
        )
        self._naked = "naked" in features and not self._is_entry and self._has("naked", 0.1)
        self._instructions = Instructions(random, self._target, features, llvm)
        self._llvm = llvm

    def _has(self, feature: str, chance: float) -> bool:
        return self._random.random() < chance and feature in self._features

    def ir(self) -> list[str]:
        modes = self._target.mattr.split(",")
        replaced = {f"+{each}": name for each, name in llvm_version(self._llvm).feature_attributes.items()}
        mattr = ",".join(mode for mode in modes if mode not in replaced)
        attributes = {
            f'"target-features"="{mattr}"': bool(mattr),
            **{f'"{name}"': mode in modes for mode, name in replaced.items()},
            "naked": self._naked,
            '"amdgpu-expert-scheduling-mode"="true"': self._expert,
            '"amdgpu-dynamic-vgpr-block-size"="16"': self._dynamic_vgprs,
            '"amdgpu-no-flat-scratch-init"': self._has("scratch", 0.2),
            "noinline optnone": self._optnone,
        }
        chosen = "".join(f"{attribute} " for attribute, is_set in attributes.items() if is_set)
        convention = "amdgpu_kernel " * self._is_entry
        body = [f"  {line}" for line in (*POINTERS, "ret void")]
        return [f"define {convention}void @{self._name}({PARAMETERS}) {chosen}{{", *body, "}"]

    def mir(self) -> list[str]:
        count = self._random.choice((1, 2, 3, 3, 4, 5, 6, 9)) if self._features & set(_FLOW) else 1
        body = [line for block in range(count) for line in self._block(block, count)]
        return [
            "---",
            f"name: {self._name}",
            "frameInfo:",
            f"  hasCalls: {str(any('SI_CALL' in line for line in body)).lower()}",
            "machineFunctionInfo:",
            f"  isEntryFunction: {str(self._is_entry).lower()}",
            "body: |",
            *body,
            "...",
        ]

    def _block(self, block: int, count: int) -> list[str]:
        size = self._random.choice((0, 1, 2, 4, 6, 8, 12, 30 // count))
        code = [line for _ in range(size) for line in self._instructions.draw()]
        successors, terminators = self._leave(block, count)
        self._random.shuffle(successors)  # their order decides the order in which LLVM visits the blocks
        listed = [f"successors: {', '.join(f'%bb.{to}' for to in successors)}"] if successors else []
        return [f"  bb.{block}:", *(f"    {line}" for line in (*listed, *code, *terminators))]

    def _leave(self, block: int, count: int) -> tuple[list[int], list[str]]:
        """The successors of a block and its terminators."""
        random, spell, following = self._random, self._instructions.spell, block + 1
        if following == count or self._has("branches", 0.04):
            return [], [self._exit()]
        if block > 0 and self._has("loops", 0.4):
            # A loop of one block has one way in. A longer one may be entered in the middle.
            target = random.randint(1, block) if self._has("irreducible", 0.5) else block
            if self._has("irreducible", 0.03):
                target = 0
            if random.random() < 0.1:  # perhaps a loop that never ends
                return [target], [f"S_BRANCH %bb.{target}"]
        elif following + 1 < count and self._has("branches", 0.45):
            target = random.randrange(following + 1, count)
            if random.random() < 0.15:
                return [target], [f"S_BRANCH %bb.{target}"]
        else:
            return [following], [f"S_BRANCH %bb.{following}"] * (random.random() < 0.4)
        branches = [spell(random.choice(_CONDITIONS), f"%bb.{target}")]
        return [target, following], branches + [f"S_BRANCH %bb.{following}"] * (random.random() < 0.3)

    def _exit(self) -> str:
        spell = self._instructions.spell
        if self._is_entry:
            return "SI_RETURN_TO_EPILOG $vgpr0" if self._has("graphics", 0.1) else "S_ENDPGM 0"
        if self._has("calls", 0.2):
            return f"{spell('SI_TCRETURN', 's2')}, csr_amdgpu"
        return self._random.choice(
            ("SI_RETURN implicit $vgpr0", spell("S_SETPC_B64_return", "$sgpr30_sgpr31"))
        )
