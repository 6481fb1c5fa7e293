"""IREE ships a compiler and no kernels, so it is given common operations and chooses all else itself."""

import subprocess
import zipfile
from collections.abc import Iterator, Sequence
from pathlib import Path

_ACCUMULATORS = {"f16": "f32", "bf16": "f32", "f8E4M3FN": "f32", "i8": "i32"}
# M, N, K: a square problem, and projections of a language model at three batch sizes.
_MATMULS = ((4096, 4096, 4096), (2048, 1280, 5120), (512, 14336, 4096), (32, 4096, 4096))
_BATCHED = ((32, 1024, 1024, 128), (32, 1024, 128, 1024), (8, 256, 256, 64))  # batch, M, N, K
_CONVOLUTIONS = ((56, 64, 64, 3), (28, 128, 128, 3), (64, 640, 640, 3), (14, 1024, 256, 1))  # size, C, F, R
_ATTENTIONS = ((32, 1024, 64), (32, 2048, 128), (20, 4096, 64), (8, 512, 256))  # heads, length, head size


def _tensor(element: str, *shape: int) -> str:
    return f"tensor<{'x'.join(map(str, shape))}x{element}>"


def _contraction(operation: str, a: str, b: str, result: str) -> str:
    element = result.removesuffix(">").rpartition("x")[2]
    return f"""
    func.func @main(%a: {a}, %b: {b}) -> {result} {{
      %zero = arith.constant {"0" if element == "i32" else "0.0"} : {element}
      %empty = tensor.empty() : {result}
      %start = linalg.fill ins(%zero : {element}) outs(%empty : {result}) -> {result}
      %result = {operation} ins(%a, %b : {a}, {b}) outs(%start : {result}) -> {result}
      return %result : {result}
    }}"""


def _maps(dimensions: str, *results: str) -> str:
    return f"indexing_maps = [{', '.join(f'affine_map<({dimensions}) -> ({each})>' for each in results)}]"


def _attention(operand: str, size: int) -> str:
    maps = _maps("h, m, k, s, n", "h, m, k", "h, s, k", "h, s, n", "", "h, m, n")
    return f"""
    func.func @main(%q: {operand}, %k: {operand}, %v: {operand}) -> {operand} {{
      %scale = arith.constant {size**-0.5:.6f} : f16
      %empty = tensor.empty() : {operand}
      %result = iree_linalg_ext.attention <{{{maps}}}>
          ins(%q, %k, %v, %scale : {operand}, {operand}, {operand}, f16) outs(%empty : {operand}) {{
        ^bb0(%score: f32):
          iree_linalg_ext.yield %score : f32
      }} -> {operand}
      return %result : {operand}
    }}"""


def programs() -> Iterator[tuple[str, str]]:
    """Each as its folder, which is FAMILY/NAME, and its MLIR."""
    transposed = f"linalg.matmul {_maps('m, n, k', 'm, k', 'n, k', 'm, n')}"
    for element, wide in _ACCUMULATORS.items():
        for m, n, k in _MATMULS:
            a, result = _tensor(element, m, k), _tensor(wide, m, n)
            name = f"matmul/{m}x{n}x{k}_{element}"
            yield f"{name}_nt", _contraction(transposed, a, _tensor(element, n, k), result)
            if element in ("f16", "i8"):
                yield f"{name}_nn", _contraction("linalg.matmul", a, _tensor(element, k, n), result)
    for element, wide in (("f16", "f32"), ("i8", "i32")):
        for batch, m, n, k in _BATCHED:
            types = _tensor(element, batch, m, k), _tensor(element, batch, k, n), _tensor(wide, batch, m, n)
            yield f"batch_matmul/{batch}x{m}x{n}x{k}_{element}", _contraction("linalg.batch_matmul", *types)
        for size, channels, filters, width in _CONVOLUTIONS:
            padded = size + width - 1
            image = _tensor(element, 8, padded, padded, channels)
            weights = _tensor(element, filters, width, width, channels)
            text = _contraction(
                "linalg.conv_2d_nhwc_fhwc", image, weights, _tensor(wide, 8, size, size, filters)
            )
            yield f"convolution/{size}x{channels}x{filters}x{width}_{element}", text
    for heads, length, size in _ATTENTIONS:
        yield f"attention/{heads}x{length}x{size}", _attention(_tensor("f16", heads, length, size), size)


def compile_all(wheel: Path, targets: Sequence[str], output: Path) -> list[str]:
    """Write code objects under `output`. The result names what the compiler refused."""
    unpacked = wheel.with_suffix("")
    compiler = unpacked / "iree/compiler/_mlir_libs/iree-compile"
    with zipfile.ZipFile(wheel) as archive:
        archive.extractall(unpacked)
    for program in (compiler, compiler.with_name("iree-lld")):
        program.chmod(0o755)
    refused = []
    for name, text in programs():
        for target in targets:
            options = ["--iree-hal-target-device=hip", f"--iree-rocm-target={target}", "--iree-opt-level=O3"]
            options.append(f"--iree-hal-dump-executable-binaries-to={output / name}_{target}")
            done = subprocess.run([compiler, "-", *options], input=text.encode(), capture_output=True)
            if done.returncode:
                refused.append(f"{name}_{target}")
    return refused
