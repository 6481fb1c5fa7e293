"""From a recipe to MIR: a front end gives LLVM IR, and llc stops just before it would insert waits."""

import json
import os
import re
import subprocess
import tempfile
from collections.abc import Mapping, Sequence
from functools import cached_property
from pathlib import Path

from waitlab.formats import repair_for_llc
from waitlab.formats.newer_ir import to_llvm22

from .catalogue import KERNELS, BuildError, Recipe

TRITON_VERSION = "3.9.0"
TRIPLE = "-mtriple=amdgcn-amd-amdhsa"
HIP_FLAGS = (
    "-x hip -std=c++20 --cuda-device-only -nogpulib -nogpuinc -fuse-cuid=none -fno-ident -Wall -Werror"
)
WORKER = Path(__file__).with_name("triton_worker.py")


def run(command: Sequence[str], stdin: str = "", environment: Mapping[str, str] | None = None) -> str:
    try:
        done = subprocess.run(
            command,
            input=stdin,
            capture_output=True,
            encoding="utf-8",
            cwd=KERNELS,
            env={**os.environ, **(environment or {})},
            check=False,
        )
    except OSError as error:
        raise BuildError(f"cannot run {command[0]}: {error.strerror}") from error
    if done.returncode:
        raise BuildError(f"{Path(command[0]).name} failed:\n{done.stderr.strip()}")
    return done.stdout


def llvm_version(tool: str) -> str:
    return run([tool, "--version"]).partition("version ")[2].split()[0]


class Toolchain:
    """clang-22, opt-22 and llc-22 from PATH, and a Python interpreter that has Triton."""

    def __init__(self, python: str) -> None:
        # Tools run in the kernels' folder, which keeps this machine's paths out of the IR.
        self.python = str(Path(python).absolute()) if os.sep in python else python

    @cached_property
    def hip_compiler(self) -> str:
        return f"clang {llvm_version('clang-22')} + llc {llvm_version('llc-22')}"

    @cached_property
    def triton_compiler(self) -> str:
        ask = "import importlib.metadata as m; print(*(d.version for d in m.distributions(name='triton')))"
        if run([self.python, "-c", ask]).strip() != TRITON_VERSION:
            raise BuildError(
                f"{self.python} does not have triton=={TRITON_VERSION}; "
                "name an interpreter that does with --triton-python"
            )
        return f"triton {TRITON_VERSION} + llc {llvm_version('llc-22')}"

    def describe(self, recipe: Recipe) -> str:
        return self.hip_compiler if recipe.frontend == "hip" else self.triton_compiler

    def compile(self, recipe: Recipe) -> str:
        ir = self.hip_ir(recipe) if recipe.frontend == "hip" else self.triton_ir(recipe)
        ir = re.sub(rf"@{recipe.entry}\b", f"@{recipe.kernel}", ir)
        # A source may hold several kernels; a file of the corpus keeps one, with its callees.
        keep = ["-passes=internalize,globaldce", f"-internalize-public-api-list={recipe.kernel}"]
        ir = run(["opt-22", "-S", TRIPLE, "-strip-debug", *keep], ir)
        llc = ["llc-22", TRIPLE, f"-mcpu={recipe.target}"]
        mir = repair_for_llc(run([*llc, f"-O{level(recipe)}", "-stop-before=si-insert-waitcnts"], ir))
        # The corpus is only of use if llc can give its own answer for every file.
        run([*llc, "-x", "mir", "-run-pass=scoped-noalias-aa,aa,si-insert-waitcnts"], mir)
        return mir

    def hip_ir(self, recipe: Recipe) -> str:
        macros = [f"-D{name}={value}" for name, value in recipe.parameters.items() if name.isupper()]
        flags = [*HIP_FLAGS.split(), f"--offload-arch={recipe.target}", f"-O{level(recipe)}", *macros]
        return run(["clang-22", *flags, "-S", "-emit-llvm", recipe.source, "-o", "-"])

    def triton_ir(self, recipe: Recipe) -> str:
        request = {
            name: getattr(recipe, name) for name in ("source", "entry", "target", "parameters", "types")
        }
        with tempfile.TemporaryDirectory() as cache:
            environment = {
                "TRITON_CACHE_DIR": cache,
                "TRITON_DISABLE_LINE_INFO": "1",
                "TRITON_DEFAULT_FP_FUSION": "1",
                # On gfx950 Triton would copy through intrinsics that LLVM 22 lacks.
                "TRITON_HIP_USE_ASYNC_COPY": "1" if recipe.target == "gfx1250" else "0",
            }
            ir = run([self.python, "-B", str(WORKER)], json.dumps(request), environment)
        return to_llvm22(ir)


def level(recipe: Recipe) -> int | str:
    return recipe.parameters.get("opt_level", 3)
