"""From a recipe to MIR: a front end gives LLVM IR, and llc stops just before it would insert waits."""

import json
import os
import re
import subprocess
import sys
import tempfile
from collections.abc import Mapping, Sequence
from functools import cached_property
from pathlib import Path

from .catalogue import KERNELS, BuildError, Recipe
from .respell import to_llvm22

TRIPLE = "-mtriple=amdgcn-amd-amdhsa"
HIP_FLAGS = "-x hip -std=c++20 --cuda-device-only -nogpulib -nogpuinc -fuse-cuid=none -fno-ident -Wall -Werror"
WORKER = Path(__file__).with_name("triton_worker.py")


def repair_for_llc(text: str) -> str:
    text = re.sub(r"(implicit(?:-def)?(?: \w+)*) \$vcc_lo", r"\1 $vcc", text)
    return re.sub(r"(?m)^ *scavengeFI:.*\n", "", text)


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


class Toolchain:
    """clang-22, opt-22 and llc-22 from PATH, and the Python interpreters that have Triton."""

    def __init__(self, interpreters: Sequence[str]) -> None:
        # Tools run in the kernels' folder, which keeps this machine's paths out of the IR.
        self.interpreters = [str(Path(name).absolute()) if os.sep in name else name for name in interpreters]

    @cached_property
    def versions(self) -> dict[str, str]:
        return {
            tool: run([f"{tool}-22", "--version"]).partition("version ")[2].split()[0]
            for tool in ("clang", "llc")
        }

    @cached_property
    def tritons(self) -> dict[str, str]:
        """The interpreter for each Triton version."""
        ask = "import importlib.metadata as m; print(*(d.version for d in m.distributions(name='triton')))"
        return {run([python, "-c", ask]).strip(): python for python in self.interpreters or [sys.executable]}

    def require(self, recipes: Sequence[Recipe]) -> None:
        """Fail before any work is done if a Triton version is missing."""
        for version in sorted({recipe.triton for recipe in recipes if recipe.frontend != "hip"}):
            if version not in self.tritons:
                raise BuildError(f"no interpreter has triton=={version}; name one with --triton-python")

    def describe(self, recipe: Recipe) -> str:
        front = f"clang {self.versions['clang']}" if recipe.frontend == "hip" else f"triton {recipe.triton}"
        return f"{front} + llc {self.versions['llc']}"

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
        request = {name: getattr(recipe, name) for name in ("source", "entry", "target", "parameters", "types")}
        with tempfile.TemporaryDirectory() as cache:
            environment = {"TRITON_DISABLE_LINE_INFO": "1", "TRITON_CACHE_DIR": cache, **recipe.environment}
            if recipe.target == "gfx950":
                # Triton 3.9 would copy through intrinsics that LLVM 22 lacks.
                environment.setdefault("TRITON_HIP_USE_ASYNC_COPY", "0")
            ir = run([self.tritons[recipe.triton], "-B", str(WORKER)], json.dumps(request), environment)
        return to_llvm22(ir)


def level(recipe: Recipe) -> int | str:
    return recipe.parameters.get("opt_level", 3)
