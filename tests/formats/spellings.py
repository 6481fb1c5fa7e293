"""Random kernels in many of the assembler's spellings, and their verdicts as text and as objects."""

import random

from tests.formats.support import assemble, kernel_text, run
from waitlab import formats, verifier

TARGETS = ("gfx906", "gfx1030", "gfx1100", "gfx1201")
# ds_read_b32 v1, v0 and a wait for it, as words.
ENCODED = {
    "gfx906": ("0xD86C0000, 0x01000000", "0xBF8CC07F"),
    "gfx1030": ("0xD8D80000, 0x01000000", "0xBF8CC07F"),
    "gfx1100": ("0xD8D80000, 0x01000000", "0xBF89FC07"),
    "gfx1201": ("0xD8D80000, 0x01000000", "0xBFC60000"),
}


class Kernel:
    def __init__(self, seed):
        self.random = random.Random(seed)
        self.mcpu = self.random.choice(TARGETS)
        self.oddness = self.random.choice([0.02, 0.1, 0.4])  # a file with one odd spelling hides it best
        self.carefulness = self.random.choice([0.5, 0.9, 1])
        self.definitions, self.count = [], 0
        body = "\n".join(self.piece() for _ in range(self.random.randint(2, 6)))
        self.text = "\n".join([*self.definitions, ".protected k", kernel_text(f"{body}\ns_endpgm")])

    def pick(self, usual, *odd):
        """The usual spelling, or now and then an odd one. One that is a function is made only if chosen."""
        chosen = self.random.choice(odd) if self.random.random() < self.oddness else usual
        return chosen() if callable(chosen) else chosen

    def name(self):
        self.count += 1
        return f"name{self.count}"

    def number(self, value):
        def symbol():
            name = self.name()
            self.definitions.append(
                self.random.choice([".set {}, {}", "{} = {}", ".equ {}, {}"]).format(name, value)
            )
            return name

        sums = f"{value + 1}-1", f"({value + 2} - 2)", f"{value + 3} - 3", f"{value}+0"
        return self.pick(str(value), hex(value), f"0{value:o}", bin(value), symbol, *sums)

    def vgpr(self, n):
        return self.pick(
            f"v{n}",
            lambda: f"v[{self.number(n)}]",
            f"v[{n}:{n}]",
            f"[v{n}]",
            f"v[ {n} ]",
            f"v [{n}]",
            f"v0{n}",
        )

    def source(self, n):
        forms = "abs({})", "abs( {} )", "-{}", "- {}", "|{}|", "| {} |", "-|{}|", "neg({})", "neg (abs ({}))"
        return self.pick("{}", *forms).format(self.vgpr(n))

    def instruction(self, mnemonic, *operands):
        mnemonic = self.pick(mnemonic, mnemonic.upper())
        gap = self.pick(" ", "\t", " /* s_endpgm */ ", "/**/", " /* two\nlines */ ")
        comment = self.pick(
            "", " ; s_waitcnt 0", " // s_waitcnt 0", " /*\ns_waitcnt 0\n*/", "\n# s_waitcnt 0"
        )
        return mnemonic + gap + self.pick(", ", ",", " , ").join(operands) + comment

    def wait(self, is_lds, count):
        if self.mcpu == "gfx1201":
            return self.instruction("s_wait_dscnt" if is_lds else "s_wait_loadcnt", self.number(count))
        field = ("lgkmcnt" if is_lds else "vmcnt") + self.pick("", "_sat")
        forms = "{} & expcnt(7)", "expcnt(7), {}", "expcnt (7) {}"
        return self.instruction("s_waitcnt", self.pick("{}", *forms).format(f"{field}({self.number(count)})"))

    def load(self, is_lds, n):
        offset = self.pick("", lambda: f" offset:{self.number(8)}", " offset : 8", " offset: 4*2")
        if not is_lds:
            address = self.pick("v[10:11]", "[v10, v11]", "v[10 : 11]", "v[012:013]")
            return self.instruction("global_load_dword", self.vgpr(n), address, "off" + offset)
        return self.instruction("ds_read_b32", self.vgpr(n), "v0" + offset)

    def piece(self):
        """A load, a wait that may be missing, too weak or out of the path, and a use."""
        is_lds, n = self.random.random() < 0.5, self.random.choice([1, 8, 9])
        load, wait = self.load(is_lds, n), self.wait(is_lds, 0)
        if is_lds and n == 1:
            load, wait = (
                self.pick(own, f".long {words}")
                for own, words in zip((load, wait), ENCODED[self.mcpu], strict=True)
            )
        if self.random.random() < self.carefulness:
            wait = self.placed(wait)
        else:
            wait = self.random.choice([str, lambda: self.wait(is_lds, 1), *[lambda: self.absent(wait)] * 4])()
        use = self.instruction("v_add_f32_e64", self.vgpr(20), self.source(n), "v0")
        return "\n".join([self.placed(load), wait, self.placed(use)])

    def placed(self, code):
        """`code`, in the path of execution."""
        a, b = self.name(), self.name()

        def macro():
            self.definitions.append(f".macro {a}\n{code}\n.endm")
            return a

        return self.pick(
            code,
            macro,
            f"{a}: {code}",
            f".p2align 4\n{code}",
            f".rept 1\n{code}\n.endr",
            f".irp x, 1\n{code}\n.endr",
            f"{a}: .ifndef {b}\n{code}\n.else\ns_endpgm\n.endif",
            f".section .rodata\n.long 1\n.text\n{code}",
            f".data\n.previous\n{code}",
            f"s_branch {a}\n.long 0xffffffff\n{a}:\n{code}",
            f"s_cbranch_scc0 1f\ns_nop 0\n1:\n{code}",
        )

    def absent(self, code):
        """`code`, where control may pass it by."""
        a, b = self.name(), self.name()
        far = "s_getpc_b64 s[4:5]\n{}\ns_addc_u32 s5, s5, 0\ns_setpc_b64 s[4:5]\n" + f"{code}\n{a}:"
        forms = [
            f"{a}: .if 0\n{code}\n.endif",
            f".rept 0\n{code}\n.endr",
            f"{b}: .macro {a}\n{code}\n.endm",
            f'.pushsection .text.{a},"ax"\n{code}\n.popsection',
            f'.section .text.{a},"ax",@progbits\n{code}\n.text',
            f'.section .text,"ax",@progbits,unique,1\n{code}\n.text',
            f".subsection 1\n{code}\n.subsection 0",
            f".text 2\n{code}\n.text",
            f"s_cbranch_scc0 {a}\n{code}\n{a}:",
            f's_branch "{a} {b}"\n{code}\n"{a} {b}":',
            f"s_cbranch_execz 1\n{code}",
            f"{a} = 1\ns_cbranch_execz {a}\n{code}",
            far.replace("{}", f"{b}:\ns_add_u32 s4, s4, ({a}-{b})&4294967295"),
            far.replace("{}", f"s_add_u32 s4, s4, {a}@rel32@lo+4"),
            far.replace("{}", "s_add_u32 s4, s4, 16"),
        ]
        return self.random.choice(forms)


def judged(source):
    """The worst verdict on any function, and the registers of the hazards."""
    reports = [verifier.check(function) for function in source.functions]
    verdict = max((each.verdict for each in reports), key=["safe", "incomplete", "hazard"].index)
    return verdict, sorted({hazard.register for each in reports for hazard in each.hazards})


def as_text(text, mcpu):
    return judged(formats.parse(text, "k.s", formats.ReadOptions(mcpu)))


def as_object(text, mcpu, folder):
    path = assemble(text, folder / "k.o", mcpu)
    if "@rel32" in text:  # such an offset is the linker's to fill in
        run("ld.lld", "-shared", "-o", folder / "k.co", path)
        path = folder / "k.co"
    return judged(formats.read(path))
