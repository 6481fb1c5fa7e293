"""Clang's offload bundles: a code object for each target. A library has a bundle for each source file."""

import io
import struct
import zlib
from collections.abc import Iterator
from typing import IO, Any, NamedTuple

from waitlab.errors import WaitlabError
from waitlab.formats.options import too_large
from waitlab.formats.target_ids import TargetId

PLAIN, COMPRESSED = b"__CLANG_OFFLOAD_BUNDLE__", b"CCOB"

_CUT_OFF = "an offload bundle is cut off or damaged"
# After the version and the method: the size of it all (not in version 1), the size when expanded, and a hash.
_SIZES = {1: "<I8x", 2: "<II8x", 3: "<QQ8x"}
_ZLIB, _ZSTD = 0, 1
_CHUNK = 1 << 16


class Extent(NamedTuple):
    """The bytes of a code object: in the file, or in what a compressed bundle expands to."""

    start: int
    size: int
    compressed: tuple[int, int] | None = None  # where that bundle starts and ends

    def read(self, stream: IO[bytes], limit: int) -> bytes:
        if self.size > limit:
            raise WaitlabError(too_large(limit))
        if self.compressed:
            stream = io.BytesIO(_expand(stream, *self.compressed, limit)[0])
        stream.seek(self.start)
        return stream.read(self.size)


class TargetCode(NamedTuple):
    """An entry of a bundle."""

    target: TargetId
    extent: Extent
    stream: IO[bytes]  # the file, or the bundle as it was expanded

    def read(self, limit: int) -> bytes:
        return self.extent._replace(compressed=None).read(self.stream, limit)


def within(stream: IO[bytes], start: int, end: int, limit: int) -> Iterator[list[TargetCode]]:
    """The GPU code of each bundle. They lie, with zeros between them, from `start` to `end`."""
    while (start := _skip_zeros(stream, start, end)) < end:
        if _magic(stream, start) == COMPRESSED:
            data, stop = _expand(stream, start, end, limit)
            entries, _ = _plain(io.BytesIO(data), 0, len(data), (start, stop))
        else:
            entries, stop = _plain(stream, start, end, None)
        yield entries
        start = stop


def _magic(stream: IO[bytes], start: int) -> bytes:
    stream.seek(start)
    return stream.read(len(COMPRESSED))


def _skip_zeros(stream: IO[bytes], start: int, end: int) -> int:
    stream.seek(start)
    while start < end and (chunk := stream.read(min(_CHUNK, end - start))):
        if rest := chunk.lstrip(b"\0"):
            return start + len(chunk) - len(rest)
        start += len(chunk)
    return end


def _unpack(stream: IO[bytes], layout: str) -> tuple[int, ...]:
    data = stream.read(struct.calcsize(layout))
    if len(data) < struct.calcsize(layout):
        raise WaitlabError(_CUT_OFF)
    return struct.unpack(layout, data)


def _plain(
    stream: IO[bytes], start: int, end: int, compressed: tuple[int, int] | None
) -> tuple[list[TargetCode], int]:
    """The entries of one bundle, and where it ends."""
    stream.seek(start)
    if stream.read(len(PLAIN)) != PLAIN:
        raise WaitlabError(_CUT_OFF)
    found, last = [], start
    for _ in range(*_unpack(stream, "<Q")):
        offset, size, length = _unpack(stream, "<QQQ")
        if not 0 < length < _CHUNK or start + offset + size > end:
            raise WaitlabError(_CUT_OFF)
        target = TargetId.within(stream.read(length).decode(errors="replace"))
        if target and size:
            found.append(TargetCode(target, Extent(start + offset, size, compressed), stream))
        last = max(last, start + offset + size)
    return found, max(last, stream.tell())


def _expand(stream: IO[bytes], start: int, end: int, limit: int) -> tuple[bytes, int]:
    """The bundle within the compressed one at `start`, and where that ends."""
    import zstandard

    stream.seek(start + len(COMPRESSED))
    version, method = _unpack(stream, "<HH")
    if version not in _SIZES or method not in (_ZLIB, _ZSTD):
        raise WaitlabError(
            f"an offload bundle is compressed in an unknown way (version {version}, method {method})"
        )
    *total, size = _unpack(stream, _SIZES[version])
    if size > limit or (total and total[0] > limit):
        raise WaitlabError(too_large(limit))
    stop = start + total[0] if total else min(end, start + limit)
    if not stream.tell() < stop <= end:
        raise WaitlabError(_CUT_OFF)
    packed = stream.read(stop - stream.tell())
    try:
        if method == _ZLIB:
            decompressor: Any = zlib.decompressobj()
            data = decompressor.decompress(packed, size + 1)
        else:
            data = zstandard.ZstdDecompressor().stream_reader(packed).read(size + 1)
            decompressor = zstandard.ZstdDecompressor().decompressobj()
            if not total and len(data) == size:
                decompressor.decompress(packed)  # this tells where it ends, but takes no limit
    except (zlib.error, zstandard.ZstdError):
        raise WaitlabError(_CUT_OFF) from None
    if len(data) != size:
        raise WaitlabError(_CUT_OFF)
    return data, stop if total else stop - len(decompressor.unused_data)
