"""The user's own kernels, uploaded or pasted. Each is kept as a file, for the panel's code to read again."""

from collections.abc import Callable
from itertools import count
from pathlib import Path, PureWindowsPath

import ipywidgets

from waitlab import formats, isa
from waitlab.errors import WaitlabError
from waitlab.report import views
from waitlab.study import Corpus, load
from waitlab.study.inspection import explain, verify
from waitlab.widgets.parts import Host, button, hint, reveal, row
from waitlab.widgets.tabs import Tab

FOLDER = Path("uploads")
_FROM_THE_FILE = "as the file says"
_ABOUT = (
    "MIR from before wait insertion (llc -stop-before=si-insert-waitcnts) and LLVM IR join the corpus, "
    "whatever the filters. Assembly and code objects have their waits already, so they are verified and "
    f"explained here. Files are kept in the folder '{FOLDER}', beside the notebook."
)


class Uploads(Tab):
    title = "Add kernels"

    def __init__(self, host: Host, changed: Callable[[Corpus | None], None]) -> None:
        """`changed` is called with each file that joins `added`, and with None when they are taken out."""
        self.added: tuple[Corpus, ...] = ()
        self._host, self._changed = host, changed
        self.target = ipywidgets.Dropdown(options=(_FROM_THE_FILE, *isa.processors()), description="Target")
        self.files = ipywidgets.FileUpload(
            multiple=True, description="Upload files", tooltip="Plain, .gz or .xz"
        )
        self.files.add_class("wb-button")
        self.text = ipywidgets.Textarea(placeholder="Or paste MIR, LLVM IR or assembly", rows=8).add_class(
            "wb-paste"
        )
        self.paste = button("Add pasted text", lambda: host.attempt(self._add_text), "Read the text above")
        self.remove = button("Take them out", self._remove, "Take the added kernels out; their files stay")
        self._names, self._findings = ipywidgets.HTML(), ipywidgets.HTML()
        self._listed = row(self._names, self.remove)
        reveal(self._listed, False)
        parts = [ipywidgets.HTML(hint(_ABOUT)), row(self.target, self.files), self.text, self.paste]
        self.widget = ipywidgets.VBox([*parts, self._listed, self._findings])
        self.files.observe(lambda change: change.new and host.attempt(self._add_files), "value")

    def _add_text(self) -> None:
        try:
            source = formats.parse(self.text.value, "the pasted text", formats.ReadOptions(self._mcpu))
        except WaitlabError as error:
            raise WaitlabError(_for_the_panel(error)) from None
        suffix = {"mir": "mir", "ir": "ll"}.get(source.format, "s")
        self._add([(f"pasted.{suffix}", self.text.value.encode())])

    def _add_files(self) -> None:
        files = [(each["name"], bytes(each["content"])) for each in self.files.value]
        self.files.value = ()  # or the same file could not be sent again, say with a target
        self._add(files)

    @property
    def _mcpu(self) -> str | None:
        return None if self.target.value == _FROM_THE_FILE else str(self.target.value)

    def _add(self, files: list[tuple[str, bytes]]) -> None:
        """One bad file is named, and the rest go on."""
        faults, findings, newest = [], [], None
        for name, content in files:
            try:
                corpus = load(_keep(name, content), mcpu=self._mcpu)
                if any(function.final for function in corpus):
                    findings += [
                        views.verification_html(verify(corpus)),
                        views.explanations_html(explain(corpus)),
                    ]
                else:
                    others = (
                        each for each in self.added if each.parts[0].file.name != corpus.parts[0].file.name
                    )
                    self.added, newest = (*others, corpus), corpus
            except WaitlabError as error:
                faults.append(_for_the_panel(error))
        self._findings.value = "".join(findings)
        self._list()
        if newest is not None:
            self._changed(None if findings else newest)
        if faults:
            raise WaitlabError("\n".join(faults))

    def _remove(self) -> None:
        self.added = ()
        self._list()
        self._changed(None)

    def _list(self) -> None:
        self._names.value = hint(f"Added: {', '.join(each.parts[0].file.name for each in self.added)}")
        reveal(self._listed, bool(self.added))


def _for_the_panel(error: WaitlabError) -> str:
    return str(error).replace("give --mcpu", "choose one in the Target menu")


def _keep(name: str, content: bytes) -> Path:
    """Write a file under its own name or, if another has that name, a numbered one."""
    stem, dot, suffixes = PureWindowsPath(name).name.partition(".")
    FOLDER.mkdir(exist_ok=True)
    names = (f"{stem or 'kernel'}{f'-{number}' if number > 1 else ''}{dot}{suffixes}" for number in count(1))
    path = next(
        each for each in map(FOLDER.joinpath, names) if not each.exists() or each.read_bytes() == content
    )
    path.write_bytes(content)
    return path
