import subprocess
import textwrap

from waitlab import formats, verifier
from waitlab.formats import tools
from waitlab.isa import registers

RACE = "global_load_dword v1, v[2:3], off\nv_mov_b32 v0, v1\ns_endpgm\n"


def functions(text, mcpu="gfx942", file="k.s", **options):
    return formats.parse(
        textwrap.dedent(text).lstrip("\n"), file, formats.ReadOptions(mcpu, **options)
    ).functions


def snippet(text, mcpu="gfx942", **options):
    (function,) = functions(text, mcpu, **options)
    return function


def summary(instruction):
    """The opcode, and the registers written and read. EXEC is left out of those read."""
    read = instruction.uses & ~registers.EXEC
    return instruction.opcode.name, registers.describe(instruction.defs), registers.describe(read)


def hazards(function):
    return [(each.producer_line, each.line, each.register) for each in verifier.check(function).hazards]


def run(tool, *arguments, text=None):
    command = [tools.find_tool(tool), *map(str, arguments)]
    return subprocess.run(command, input=text, text=True, stdout=subprocess.PIPE, check=True).stdout


def kernel_text(body, name="k", wave32=None):
    size = "" if wave32 is None else f".amdhsa_wavefront_size32 {int(wave32)}\n"
    return (
        f".text\n.globl {name}\n.p2align 8\n.type {name},@function\n{name}:\n{textwrap.dedent(body)}\n"
        f".size {name}, .-{name}\n.rodata\n.p2align 6\n.amdhsa_kernel {name}\n{size}"
        ".amdhsa_next_free_vgpr 32\n.amdhsa_next_free_sgpr 32\n.end_amdhsa_kernel\n"
    )


def assemble(text, path, mcpu="gfx906", mattr=""):
    options = ["-triple=amdgcn-amd-amdhsa", f"-mcpu={mcpu}", f"-mattr={mattr}", "-filetype=obj"]
    run("llvm-mc", *options, "-o", path, text=text)
    return path
