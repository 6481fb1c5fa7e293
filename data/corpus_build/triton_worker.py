"""Print the LLVM IR of one Triton or Gluon kernel. Runs under the interpreter that has Triton.

The request arrives as JSON on standard input. No GPU is needed.
"""

import importlib
import json
import sys
from pathlib import Path
from typing import Any

OPTIONS = ("num_warps", "num_stages", "waves_per_eu")


def lower(request: dict[str, Any]) -> str:
    # Imported by name because the environment that checks this file has no Triton.
    triton = importlib.import_module("triton")
    backends = importlib.import_module("triton.backends.compiler")
    amd = importlib.import_module("triton.backends.amd.compiler")
    gluon = importlib.import_module("triton.experimental.gluon._runtime")

    # Stop at LLVM IR: the machine code is llc's job.
    def skip_amdgcn(_source: str, metadata: dict[str, str], _options: object) -> str:
        metadata["name"] = request["entry"]
        return ""

    amd.HIPBackend.make_amdgcn = staticmethod(skip_amdgcn)
    amd.HIPBackend.make_hsaco = staticmethod(lambda *_: b"")

    path = Path(request["source"])
    sys.path.insert(0, str(path.parent))
    kernel = getattr(importlib.import_module(path.stem), request["entry"])
    source_type = gluon.GluonASTSource if kernel.is_gluon() else triton.compiler.ASTSource
    parameters, target = request["parameters"], request["target"]
    compiled = triton.compile(
        source_type(kernel, *specialise(kernel, parameters, request["types"])),
        target=backends.GPUTarget("hip", target, 64 if target.startswith("gfx9") else 32),
        options={name: parameters[name] for name in OPTIONS if name in parameters},
    )
    return str(compiled.asm["llir"])


def specialise(kernel: Any, parameters: dict[str, Any], types: dict[str, str]) -> tuple[Any, Any, Any]:
    """Return the signature, constants and attributes that a launch on aligned tensors would give."""
    signature, constants, attributes = {}, {}, {}
    for position, argument in enumerate(kernel.params):
        name = argument.name
        if argument.is_constexpr:
            signature[name] = "constexpr"
            constants[name] = parameters[name]
            continue
        is_pointer = name.endswith("_ptr")
        signature[name] = types.get(name, f"*{parameters['dtype']}" if is_pointer else "i32")
        if is_pointer or signature[name] == "i32":
            attributes[(position,)] = [["tt.divisibility", 16]]
        # Tensors under 2 GiB are reached through buffer operations.
        if is_pointer and parameters.get("addressing", "buffer") == "buffer":
            attributes[(position,)].append(["tt.pointer_range", 32])
    return signature, constants, attributes


if __name__ == "__main__":
    sys.stdout.write(lower(json.load(sys.stdin)))
