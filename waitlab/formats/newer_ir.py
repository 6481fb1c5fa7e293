"""Respell what the newer LLVM of Triton or IREE prints and LLVM 22 cannot parse, with the same meaning."""

import re
import struct

# A literal has the last floating-point type named before it. Strings are matched so as to be skipped.
FLOAT_TOKEN = re.compile(
    r'"[^"\n]*"|\b(?P<type>half|bfloat|float|double)\b'
    r"|(?<= )(?:(?P<number>-?\d+\.\d+(?:e[-+]\d+)?|[-+]inf\b)|f0x(?P<bits>[0-9A-F]+)"
    r"|(?P<sign>[-+])(?:qnan|nan\(0x(?P<payload>[0-9A-F]+)\)))"
)
# Total bits and fraction bits.
WIDTHS = {"half": (16, 10), "bfloat": (16, 7), "float": (32, 23), "double": (64, 52)}
WMMA = re.compile(
    r"(?m)^(declare )?(.*@llvm\.amdgcn\.wmma\.f32\.16x16x32\.b?f16[\w.]*\()(<16 x .*?), (?=<16 x )"
)
# The making of a buffer resource, named for the type of its size: up to its stride, and then that size.
RESOURCE = re.compile(
    r"(?m)^(?P<head>.*@llvm\.amdgcn\.make\.buffer\.rsrc\.p\d\.p\d)\.(?P<type>i32|i64)"
    r"(?P<arguments>\(.*, i16[^,]*, )(?P=type)(?P<size>[^,]*)(?=,)"
)


def to_llvm22(ir: str) -> str:
    return RESOURCE.sub(widen_buffer_size, WMMA.sub(add_negation_flags, floats_as_bits(ir)))


def widen_buffer_size(call: re.Match[str]) -> str:
    """In LLVM 22 the size of a buffer always has 64 bits. Every line keeps its number."""
    start, size = f"{call['head']}{call['arguments']}i64", call["size"].rpartition(" ")[2]
    if call["type"] == "i64" or start.startswith("declare"):
        return start + call["size"]
    if size.removeprefix("-").isdecimal():
        return f"{start} {int(size) % 2**32}"
    return f"  %buffer.size.{call.start()} = zext i32 {size} to i64 {start} %buffer.size.{call.start()}"


def add_negation_flags(call: re.Match[str]) -> str:
    """LLVM 22 still has a flag before the A and the B operand of gfx1250's WMMA."""
    flag = "i1" if call[1] else "i1 false"
    return f"{call[1] or ''}{call[2]}{flag}, {call[3]}, {flag}, "


def floats_as_bits(ir: str) -> str:
    """LLVM 22 reads a decimal literal only if it is exact, and has no names for infinity and NaN."""
    current = "double"

    def respell(token: re.Match[str]) -> str:
        nonlocal current
        current = token["type"] or current
        if token["number"]:
            return spell(current, encode(current, float(token["number"])))
        if token["bits"]:
            return spell(current, int(token["bits"], 16))
        if token["sign"]:
            total, fraction = WIDTHS[current]
            quiet_nan = (1 << total - 1) - (1 << fraction - 1)
            sign = (token["sign"] == "-") << total - 1
            return spell(current, sign | quiet_nan | int(token["payload"] or "0", 16))
        return token[0]

    return FLOAT_TOKEN.sub(respell, ir)


def encode(type_name: str, value: float) -> int:
    if type_name == "bfloat":
        return (encode("float", value) + 0x8000) >> 16
    return int.from_bytes(struct.pack({"half": ">e", "float": ">f", "double": ">d"}[type_name], value))


def spell(type_name: str, bits: int) -> str:
    if type_name == "float":
        # A float is written as the double of the same value.
        bits = encode("double", struct.unpack(">f", bits.to_bytes(4))[0])
    prefix = {"half": "H", "bfloat": "R"}.get(type_name)
    return f"0x{prefix}{bits:04X}" if prefix else f"0x{bits:016X}"
