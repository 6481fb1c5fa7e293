"""Outcomes on disk: an entry for each file and family of pipelines, holding each setting that was run.

An entry is gzipped JSON, replaced whole. Gzip's checksum and the key inside tell a damaged one, which counts
as absent. Two processes may each replace the other's newest outcomes, and those are then worked out again.
"""

import gzip
import hashlib
import json
import os
import shutil
import time
import warnings
import zlib
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import platformdirs

from waitlab import formats
from waitlab.errors import WaitlabError
from waitlab.study.kernels.files import Listed
from waitlab.study.running.identity import code_digest
from waitlab.study.running.outcomes import Known, Outcome, learn

FOLDER_SETTING = "WAITLAB_CACHE"
_SECONDS_KEPT = 30 * 24 * 3600


def cache_folder() -> Path:
    return Path(os.environ.get(FOLDER_SETTING) or platformdirs.user_cache_dir("waitlab")).expanduser()


class DiskCache:
    def __init__(self, family: str) -> None:
        self._family = family
        self._folder = cache_folder() / f"sweeps-{code_digest()}"
        self._writable = True

    def fetch(self, key: str | None, wanted: Mapping[str, Known]) -> list[Listed] | None:
        """Add what the disk has to each setting in `wanted`, and give the kernels of the entry, if any."""
        entry = _read(self._path(key))
        for setting, known in wanted.items():
            _decode(entry.get("settings", {}).get(setting), known)
        return [Listed(*listed) for listed in entry["kernels"]] if entry else None

    def store(self, key: str | None, kernels: Sequence[Listed], changed: Mapping[str, Known]) -> None:
        if not (self._writable and changed and (path := self._path(key))):
            return
        # A setting stays text until it is wanted, since an entry may hold hundreds.
        settings = _read(path).get("settings", {})
        for setting, known in changed.items():
            _decode(settings.get(setting), known)
            settings[setting] = json.dumps([(at, list(outcomes.values())) for at, outcomes in known.items()])
        entry = {"key": path.name, "kernels": kernels, "settings": settings}
        try:
            if not self._folder.exists():
                _drop_old_versions()
            path.parent.mkdir(parents=True, exist_ok=True)
            formats.write_atomically(path, gzip.compress(json.dumps(entry).encode(), 1, mtime=0))
        except (OSError, WaitlabError):
            self._writable = False
            warnings.warn(
                f"cannot write the cache in {cache_folder()}; set {FOLDER_SETTING} to another folder",
                stacklevel=2,
            )

    def _path(self, key: str | None) -> Path | None:
        if key is None:
            return None
        name = hashlib.sha256(f"{key} {self._family}".encode(errors="surrogatepass")).hexdigest()[:40]
        return self._folder.joinpath(name[:2], name)


def _read(path: Path | None) -> dict[str, Any]:
    if path is None:
        return {}
    try:
        entry: dict[str, Any] = json.loads(gzip.decompress(path.read_bytes()))
        return entry if entry["key"] == path.name else {}
    except (OSError, EOFError, zlib.error, ValueError, LookupError, TypeError):
        return {}


def _drop_old_versions() -> None:
    """Delete caches of other versions once they are old. Two installations may share the folder."""
    for folder in cache_folder().glob("sweeps-" + "[0-9a-f]" * 16):
        with suppress(OSError):
            if time.time() - folder.stat().st_mtime > _SECONDS_KEPT:
                shutil.rmtree(folder)


def _decode(text: str | None, known: Known) -> None:
    for position, outcomes in json.loads(text or "[]"):
        learn(known.setdefault(position, {}), map(_outcome, outcomes))


def _outcome(fields: Iterable[Any]) -> Outcome:
    region, *rest = fields
    return Outcome(tuple(map(tuple, region)), *rest)
