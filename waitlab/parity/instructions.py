"""Random instructions that LLVM's machine verifier accepts, as lines of MIR."""

from collections.abc import Callable, Iterable
from functools import partial
from random import Random

from waitlab import isa
from waitlab.baselines import tables_of
from waitlab.isa import Counter, waits
from waitlab.parity.forms import FORMS, Template

# What memory operands may point to. Every random function has these parameters and starts with these values.
PARAMETERS = "ptr addrspace(1) %g0, ptr addrspace(1) noalias %g1, ptr %p0, ptr addrspace(3) %l0, i32 %i"
POINTERS = (
    "%a0 = getelementptr inbounds i8, ptr addrspace(3) @a, i32 0",
    "%a1 = getelementptr inbounds i8, ptr addrspace(3) @a, i32 64",
    "%ai = getelementptr inbounds i32, ptr addrspace(3) @a, i32 %i",
    "%aj = getelementptr inbounds i8, ptr addrspace(3) %ai, i32 256",
    "%bi = getelementptr inbounds i32, ptr addrspace(3) @b, i32 %i",
    "%l1 = getelementptr i8, ptr addrspace(3) %l0, i32 4",
    "%p1 = addrspacecast ptr addrspace(3) %bi to ptr",
)
GLOBALS = (
    "@a = addrspace(3) global [256 x i32] poison",
    "@b = addrspace(3) global [256 x i32] poison",
)
METADATA = (
    "!0 = distinct !{!0}",
    *(f"!{scope} = distinct !{{!{scope}, !0}}" for scope in (1, 2, 3)),
    *(f"!{10 + scope} = !{{!{scope}}}" for scope in (1, 2, 3)),
    "!21 = !{!2, !3}",
    "!22 = !{!1, !3}",
    '!30 = !{!"root"}',
    '!31 = !{!"int", !30, i64 0}',
    "!32 = !{!31, !31, i64 0}",
    "!40 = !{i32 5, i32 6}",
)
_ALIAS_TAGS = (
    *2 * ("!alias.scope !11, !noalias !21", "!alias.scope !12, !noalias !22"),
    "!alias.scope !13",
    "!noalias !21",
    "!tbaa !32",
    "!tbaa !32, !alias.scope !11, !noalias !21",
)
_SPACES = {"global": 1, "image": 8, "lds": 3, "scratch": 5, "scalar": 4, "flat": 0}
_VALUES = {
    0: ("%ir.p0", "%ir.p1"),
    1: ("%ir.g0", "%ir.g1"),
    3: ("%ir.l0", "%ir.l1", "%ir.a0", "%ir.a1", "%ir.ai", "%ir.aj", "%ir.bi", "@b"),
    4: ("%ir.g0", "%ir.g1"),
}
_BANKS = {"v": "vgpr", "a": "agpr", "s": "sgpr"}
_INLINE_ASM_USE, _INLINE_ASM_DEF = 9, 10  # the flag word of one register operand


class Instructions:
    """Draws the instructions of one function. Few registers are in play, so that most depend on others."""

    def __init__(self, random: Random, target: isa.Target, features: Iterable[str], llvm: int) -> None:
        self._random, self._target, self._features, self._llvm = random, target, frozenset(features), llvm
        self._registers = random.choice((6, 12, 12, 24, 48))
        traits = target.features | ({"wave32"} if target.wave32 else set())
        traits |= {f"llvm{each}" for each in tables_of(llvm)}
        if len(tables_of(llvm)) > 1:
            traits |= {"real-true16"} & set(target.latest_features)
        self._makers: list[Callable[[], list[str]]] = []
        self._weights: list[float] = []
        # Each function gets its own mix: a kind of event that was always present would hide the partial waits
        # of the others.
        for feature, forms in FORMS.items():
            if feature == "alu" or (feature in self._features and random.random() < 0.6):
                scale = 0.5 if feature == "alu" else random.choice((0.3, 1, 3))
                for form in forms:
                    if all(
                        (need.lstrip("!") in traits) != (need[0] == "!") for need in form.condition.split()
                    ):
                        self._add(partial(self._plain, form), scale * form.weight)
        for feature, maker, weight in (
            ("hard_waits", partial(self._wait, soft=False), 3),
            ("soft_waits", partial(self._wait, soft=True), 6),
            ("bundles", self._bundle, 3),
            ("calls", self._call, 1),
            ("inline_asm", self._inline_asm, 2),
            ("bursts", self._burst, 0.5),
            ("atomic_runs", self._atomics, 2),
        ):
            if feature in self._features and random.random() < 0.5:
                self._add(maker, weight)

    def draw(self) -> list[str]:
        return self._random.choices(self._makers, self._weights)[0]()

    def register(self, kind: str) -> str:
        """A random register of a kind such as "v", "s2" or "h"."""
        if kind == "h":
            return f"{self.register('v')}_{self._random.choice(('lo16', 'hi16'))}"
        size = int(kind[1:] or 1)
        if kind[0] == "s":
            first = self._random.randrange(0, 12, min(size, 4))
        else:
            step = 2 if size > 1 and "vgpr-align2" in self._target.features else 1
            first = self._random.randrange(0, self._registers, step)
        return "$" + "_".join(f"{_BANKS[kind[0]]}{first + place}" for place in range(size))

    def spell(self, name: str, operands: str = "") -> str:
        """The opcode with random operands of the given kinds, and all that its descriptor adds."""
        opcode = isa.opcode(name, self._llvm)
        given = [self._random.choice(choices.split("|")) for choices in operands.split()]
        given += ["0"] * (len(opcode.operand_names) - len(given))
        texts = [self.register(kind) if kind[0] in "vash" else kind for kind in given]
        for position in opcode.tied:
            texts[position] = texts[0]
        texts += [f"implicit-def ${register}" for register in opcode.implicit_defs]
        texts += [f"implicit ${register}" for register in opcode.implicit_uses]
        results, arguments = ", ".join(texts[: opcode.def_count]), ", ".join(texts[opcode.def_count :])
        return f"{results} = {name} {arguments}".removeprefix(" = ").rstrip()

    def _add(self, maker: Callable[[], list[str]], weight: float) -> None:
        self._makers.append(maker)
        self._weights.append(weight)

    def _plain(self, form: Template) -> list[str]:
        text = self.spell(form.opcode, form.operands)
        opcode = isa.opcode(form.opcode)
        if "implicit_operands" in self._features and "implicit" in text and self._random.random() < 0.05:
            # Like a spill of part of a tuple, which names the whole tuple as an implicit operand.
            text += f", {self._random.choice(('implicit', 'implicit-def'))} {self.register('v2')}"
        # LLVM's machine verifier requires a memory operand on an image instruction.
        if form.memory == "image" or (
            form.memory and "memory_operands" in self._features and self._random.random() < 0.8
        ):
            text += f" :: {self._memory(opcode, self._random.choice(form.memory.split('|')))}"
        return [text]

    def _memory(self, opcode: isa.Opcode, kind: str) -> str:
        if kind == "dma":
            tags = self._tags(3)
            return f"{self._access('load', 1, tags)}, {self._access('store', 3, tags)}"
        space = self._random.choice((0, 0, 0, 1, 3, 5)) if kind == "flat" and opcode.flat else _SPACES[kind]
        verb = " ".join(["load"] * opcode.may_load + ["store"] * opcode.may_store)
        if self._random.random() < (0.4 if kind == "scalar" else 0.05):
            verb = f"{'invariant' if verb == 'load' and kind == 'scalar' else 'volatile'} {verb}"
        return self._access(verb, space, self._tags(space))

    def _tags(self, space: int) -> str:
        if "alias_scopes" not in self._features or space not in (0, 3) or self._random.random() < 0.25:
            return ""
        return ", " + self._random.choice((*_ALIAS_TAGS, *(["!noalias.addrspace !40"] * 4 * (space == 0))))

    def _access(self, verb: str, space: int, tags: str) -> str:
        pointer = ""
        if "ir_values" in self._features and space in _VALUES and self._random.random() < 0.85:
            preposition = "on" if "load store" in verb else "from" if "load" in verb else "into"
            offset = self._random.choice(("", "", "", " + 4", " + 64"))
            pointer = f" {preposition} {self._random.choice(_VALUES[space])}{offset}"
            space = 1 if space == 4 else space
        size = self._random.choice(("(s32)", "(s32)", "(s32)", "(s128)", "unknown-size"))
        alignment = ", align 4" if size == "unknown-size" else ""
        return f"({verb} {size}{pointer}{alignment}{tags}{f', addrspace {space}' if space else ''})"

    def _count(self, counter: Counter) -> int:
        return min(self._random.choice((0, 0, 0, 1, 1, 2, 5, 63)), self._target.limits[counter])

    def _wait(self, soft: bool) -> list[str]:
        """A run of waits, such as the memory legaliser or an intrinsic leaves."""
        return [self._one_wait(soft) for _ in range(self._random.choice((1, 1, 2, 3)))]

    def _one_wait(self, soft: bool) -> str:
        target, random = self._target, self._random
        if target.split_counters:
            names = [name for counter, name in waits.SINGLE.items() if counter in target.limits]
            names += 2 * [waits.SINGLE[counter] for counter in (Counter.LOAD, Counter.DS, Counter.STORE)]
            names += ["S_WAIT_LOADCNT_DSCNT", "S_WAIT_STORECNT_DSCNT", "S_WAITCNT_DEPCTR"]
            names += ["S_WAITCNT"] * waits.exists("S_WAITCNT", target)
        else:
            names = ["S_WAITCNT"] * 6
            if Counter.STORE in target.limits:
                names += ["S_WAITCNT_VSCNT"] * 3 + ["S_WAITCNT_VMCNT", "S_WAITCNT_DEPCTR"]
        if soft and "vmem-to-lds-load-insts" in target.features and random.random() < 0.2:
            return waits.LDS_DIRECT
        name = random.choice(names)
        counters = [counter for counter in waits.decode(name, 0, target) if counter in target.limits]
        counts = {c: self._count(c) for c in counters if len(counters) == 1 or random.random() < 0.6}
        others = random.choice((waits.DEPCTR_IDLE, 0xFF9E, 0xFFFF)) if name == "S_WAITCNT_DEPCTR" else 0
        register = "$sgpr_null " * (name in waits.WITH_REGISTER)
        # On gfx12 S_WAITCNT comes only from source written for older targets, so it is never soft.
        softened = (
            soft and isa.opcode(f"{name}_soft").known and not (name == "S_WAITCNT" and target.split_counters)
        )
        return self.spell(
            name + "_soft" * softened, f"{register}{waits.encode(name, counts, target, others)}"
        )

    def _bundle(self) -> list[str]:
        members = [lines[0] for _ in range(self._random.randint(1, 4)) if len(lines := self.draw()) == 1]
        members = [member for member in members if "SI_CALL" not in member]
        if not members:
            return []
        # The header names every register of its members, as LLVM's own bundles do.
        operands: dict[str, None] = {}
        for member in members:
            results, _, arguments = member.partition(" ::")[0].rpartition(" = ")
            operands.update({f"implicit-def {result}": None for result in results.split(", ") if result})
            for argument in arguments.split(","):
                if "$" in argument:
                    flag = "implicit-def" if "def " in argument.replace("undef", "") else "implicit"
                    operands[f"{flag} {argument[argument.index('$') :]}"] = None
        header = ", ".join(sorted(operands, key=lambda operand: "-def" not in operand))
        return [f"BUNDLE {header} {{", *(f"  {member}" for member in members), "}"]

    def _call(self) -> list[str]:
        return [f"{self.spell('SI_CALL', 's2 s2')}, csr_amdgpu, implicit {self.register('v')}"]

    def _inline_asm(self) -> list[str]:
        result, argument = (self.register(self._random.choice("vvs")) for _ in range(2))
        effects = self._random.choice((0, 1, 9, 25))
        return [f'INLINEASM &"", {effects}, {_INLINE_ASM_DEF}, def {result}, {_INLINE_ASM_USE}, {argument}']

    def _atomics(self) -> list[str]:
        """Atomics as the memory legaliser leaves them on gfx1250, each behind a soft wait on XCNT."""
        fence = ["S_WAIT_XCNT_soft 0"] * (Counter.X in self._target.limits)
        forms = [form for kind in ("global", "flat") for form in FORMS[kind] if "ATOMIC" in form.opcode]
        chosen = self._random.choices(forms, k=self._random.choice((1, 2, 3)))
        return [line for form in chosen for line in (*fence, *self._plain(form))]

    def _burst(self) -> list[str]:
        """Enough events to fill a counter, which write registers that nothing else uses."""
        choices = [
            ("DS_READ_B32_gfx9", "$vgpr{} v"),
            ("GLOBAL_LOAD_DWORD", "$vgpr{} v2"),
            ("GLOBAL_STORE_DWORD", "v2 $vgpr{}"),
            ("V_MOV_B32_e32", "$vgpr{} 0"),
        ]
        name, operands = self._random.choice(choices)
        length = self._random.choice((7, 14, 16, 31, 62, 66))
        return [self.spell(name, operands.format(60 + place)) for place in range(length)]
