"""From MIR that has its waits to assembly, and from assembly to a code object."""

import re
from pathlib import Path
from tempfile import TemporaryDirectory

from waitlab.errors import InputError, WaitlabError
from waitlab.formats import llc, tools
from waitlab.formats.llvm_ir import run_llvm
from waitlab.formats.mir.writer import repair_for_llc
from waitlab.formats.options import ReadOptions
from waitlab.formats.source import Source
from waitlab.isa import Target
from waitlab.program.function import Compilation

_AFTER_THE_PASS = ("-x", "mir", "-start-after=si-insert-waitcnts")
# What llc works out from state that MIR does not record.
_DESCRIPTION = re.compile(
    r"^[ \t]*\.(amdhsa_kernel|amdgpu_metadata)\b.*?^[ \t]*\.end_\1\b", re.MULTILINE | re.DOTALL
)
# How much code to prefetch. It is the one field that follows the size of the code, and so the waits.
_PREFETCH_SIZE = re.compile(r"(?<=\.amdhsa_inst_pref_size ).*")
_NOT_CODE = re.compile(r";.*|^[ \t]*\.(?:file|ident)\b.*", re.MULTILINE)
_USER_SGPRS = re.compile(r"(\.amdhsa_kernel (\S+)\s.*?\.amdhsa_user_sgpr_count )\d+", re.DOTALL)
_NO_USER_SGPRS = re.compile(r"^[ \t]*\.amdhsa_user_sgpr_count 0\n", re.MULTILINE)
_NAME = re.compile(r"^name: *['\"]?(.*?)['\"]?$", re.MULTILINE)
_SYSTEM_SGPR = re.compile(
    r"^ +(?:workGroupID[XYZ]|workGroupInfo|privateSegmentWaveByteOffset): *\{ reg: '\$sgpr(\d+)'",
    re.MULTILINE,
)
_HALF = re.compile(r"[\d\]]\.[lh]\b")


def compile_directly(compilation: Compilation, file: str) -> str:
    """The assembly that llc makes of the IR in one run."""
    return _llc(compilation, ("-x", "ir"), compilation.ir, file)


def finish_ir(mir: str, compilation: Compilation, file: str) -> str | None:
    """The assembly for `mir`, with the descriptors and metadata of a direct run.

    None if llc, stopped at the pass, does not make the code of a direct run. That is so with calls: a caller
    keeps values in the registers that its callee spares, which llc learns only after the pass.
    """
    direct = compile_directly(compilation, file)
    own = _llc(compilation, ("-x", "ir", "-stop-after=si-insert-waitcnts"), compilation.ir, file)
    try:
        plain = _llc(compilation, _AFTER_THE_PASS, repair_for_llc(own), file)
    except InputError:  # llc cannot read all the MIR that it prints, such as that beside an unused function
        return None
    if _code(plain) != _code(direct):
        return None
    changed = _llc(compilation, _AFTER_THE_PASS, mir, file)
    if _descriptions(changed) != _descriptions(plain):
        raise InputError(file, 0, "the policy changes the registers or memory that a kernel declares")
    parts, sizes = iter(_descriptions(direct)), iter(_PREFETCH_SIZE.findall(changed))
    return _PREFETCH_SIZE.sub(lambda _: next(sizes), _DESCRIPTION.sub(lambda _: next(parts), changed))


def _descriptions(assembly: str) -> list[str]:
    """The descriptors and the metadata, with each prefetch size left blank."""
    return [_PREFETCH_SIZE.sub("", part[0]) for part in _DESCRIPTION.finditer(assembly)]


def finish_mir(mir: str, source: Source) -> str:
    """The assembly for `mir`, which is `source` with its waits, where there is no IR to compile directly."""
    arguments = [each for each in llc.arguments(source.functions[0]) if not each.startswith("-run-pass")]
    triple = () if "target triple" in mir else ("-mtriple=amdgcn-amd-amdhsa",)
    assembly = _llc(Compilation("", (*triple, *arguments), None), _AFTER_THE_PASS, mir, source.file)
    # Some targets pad the user SGPRs, which llc forgets in MIR. They end where the system's SGPRs begin.
    counts = {
        name[1]: min(map(int, found))
        for document in mir.split("\n---")
        if (name := _NAME.search(document)) and (found := _SYSTEM_SGPR.findall(document))
    }
    assembly = _USER_SGPRS.sub(lambda at: f"{at[1]}{counts[at[2]]}" if at[2] in counts else at[0], assembly)
    return _NO_USER_SGPRS.sub("", assembly)  # MIR written by hand has no count, and the assembler has its own


def assemble(assembly: str, target: Target, file: str, own_llc: str | None = None) -> bytes:
    """A relocatable object. `own_llc` is the user's, whose assembly only the llvm-mc beside it may know."""
    # The assembler takes 16-bit operands in one spelling or the other, and has to be told which.
    halves = f"{'+' if _HALF.search(assembly) else '-'}real-true16" if target.generation >= 11 else ""
    features = ",".join(filter(None, (target.mattr, halves)))
    arguments = ["-triple=amdgcn-amd-amdhsa", f"-mcpu={target.name}", f"-mattr={features}"]
    beside = Path(tools.find_program(own_llc)).resolve().with_name("llvm-mc") if own_llc else None
    program = str(beside) if beside and beside.is_file() else tools.find_tool("llvm-mc")
    return _bytes_of(
        program, [*arguments, f"-I={Path(file).parent}", "-filetype=obj"], assembly.encode(), file
    )


def link(relocatable: bytes, file: str) -> bytes:
    """The shared object that the runtime loads."""
    with TemporaryDirectory() as folder:
        given, linked = Path(folder, "kernel.o"), Path(folder, "kernel.hsaco")
        given.write_bytes(relocatable)
        _bytes_of(tools.find_tool("ld.lld"), ["-shared", str(given), "-o", str(linked)], b"", file)
        return linked.read_bytes()


def _bytes_of(program: str, arguments: list[str], data: bytes, file: str) -> bytes:
    finished = tools.run_program(program, arguments, data, ReadOptions().max_bytes)
    if finished.output is None:
        cause = next(
            (line for line in finished.complaints.splitlines() if "error" in line), finished.complaints
        )
        raise WaitlabError(f"{file}: {Path(program).name} refuses the output: {cause.strip()[:300]}")
    return finished.output


def _llc(compilation: Compilation, stage: tuple[str, ...], text: str, file: str) -> str:
    arguments = [*compilation.arguments, *stage, "-o", "-"]
    return run_llvm("llc", arguments, text.encode(), file, ReadOptions().max_bytes, compilation.llc)


def _code(assembly: str) -> list[str]:
    return _NOT_CODE.sub("", _DESCRIPTION.sub("", assembly)).split()
