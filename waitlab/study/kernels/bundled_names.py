"""The files that ship with waitlab, by the names that a command line can give them."""

import os
from pathlib import Path

from waitlab import bundled
from waitlab.errors import WaitlabError
from waitlab.formats.storage import plain_name


def path_or_bundled(text: str) -> Path:
    """The path `text`, or if there is none, the example or the corpus kernel that it names.

    An example goes by a name such as `ds_relax_16x8`, and a corpus kernel by one such as `gemv_dma.gfx950`.
    """
    path = Path(text)
    if path.name != text or os.path.lexists(path):
        return path
    files = (*bundled.EXAMPLES.rglob("*.*"), *bundled.CORPUS.glob("*/*.mir*"))
    named = {Path(plain_name(file)).stem: file for file in sorted(files)}
    if text in named:
        return named[text]
    if choices := [name for name in named if name.rpartition(".")[0] == text]:
        raise WaitlabError(f"name the target of the bundled kernel {text} too: {', '.join(choices)}")
    return path
