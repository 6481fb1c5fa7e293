"""Small kernels for tests, written as the body of a MIR function."""

import textwrap
from pathlib import Path

from waitlab import bundled, formats

EXAMPLES = bundled.EXAMPLES

TWO_LOAD_LOOP = """
    .amdgcn_target "amdgcn-amd-amdhsa--gfx942"
    .type {name},@function
{name}:
.Lloop:
    global_load_dword v0, v[2:3], off
    {early}
    global_load_dword v1, v[2:3], off offset:4
    s_waitcnt vmcnt({count})
    v_add_f32 v4, v0, v1
    s_cbranch_scc1 .Lloop
    s_endpgm
"""


def mir(body, mcpu="gfx1200", mattr="", entry=True, name="f"):
    body = textwrap.dedent(body).strip("\n")
    if not body.lstrip().startswith("bb."):
        body = "bb.0:\n" + textwrap.indent(body, "  ")
    return (
        f"# RUN: llc -mtriple=amdgcn-amd-amdhsa -mcpu={mcpu}{' -mattr=' + mattr if mattr else ''} %s\n"
        f"---\nname: {name}\nmachineFunctionInfo:\n  isEntryFunction: {str(entry).lower()}\n"
        f"body: |\n{textwrap.indent(body, '  ')}\n...\n"
    )


def kernel(body, mcpu="gfx1200", **options):
    return formats.parse(mir(body, mcpu, **options)).functions[0]


def example(file, name=None):
    functions = formats.read(EXAMPLES / f"{file}.mir").functions
    return next(function for function in functions if name in (None, function.name))


def find_library(name):
    return next(
        (path for folder in Path("/usr/lib").glob("*-linux-gnu") if (path := folder / name).exists()), None
    )
