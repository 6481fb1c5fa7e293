"""The user's own kernels: uploaded, pasted or named by a path. Each is a file, to be read again later."""

import os
import warnings
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from html import escape
from pathlib import Path, PureWindowsPath

import ipywidgets

from waitlab import formats
from waitlab.errors import WaitlabError
from waitlab.formats import folders
from waitlab.report import views
from waitlab.report.markup import badge, fragment
from waitlab.study import Study
from waitlab.study.conclusions.inspection import verify
from waitlab.study.conclusions.shipped import shipped_verdicts
from waitlab.widgets.added import UPLOADS, Added, keep_upload, target_for
from waitlab.widgets.parts import (
    Host,
    Widget,
    button,
    caution,
    hint,
    on_change,
    path_box,
    reveal,
    row,
    target_menu,
    typed_path,
)
from waitlab.widgets.state import State
from waitlab.widgets.tabs import Tab
from waitlab.words import counted

_ABOUT = (
    "MIR from before wait insertion, LLVM IR, assembly, code objects, libraries and folders of them join the "
    "corpus, whatever the filters. Target chooses from a library, and stands in where a file names none. "
    f"Uploads are kept in the folder '{UPLOADS}', beside the notebook."
)
_LIMIT_SETTING = "WAITLAB_UPLOAD_MIB"  # `waitlab lab` raises the server's limit, and says so here
_JUPYTERS_LIMIT = "10"
_MOST_FINDINGS = 5
_MOST_WITHOUT_TARGET = 500  # kernels


class Uploads(Tab):
    title = "Add kernels"

    def __init__(self, host: Host, show: Callable[[Added, bool], None]) -> None:
        """`show` opens the results of one file; with True, only if its own waits have no hazard."""
        self.added: tuple[Added, ...] = ()
        self._host, self._show = host, show
        self.target = target_menu("as the file says")
        self.path = path_box("Path", "A file or folder on this machine")
        self.path.continuous_update = True  # or a click on the button could overtake the text
        self._add_path = button("Add path", partial(host.attempt, self._on_path), "Read it where it is")
        self._upload_row = row()
        self.text = ipywidgets.Textarea(placeholder="Or paste MIR, LLVM IR or assembly", rows=5)
        self.paste = button("Add pasted text", partial(host.attempt, self._on_text), "Read the text above")
        self.only_added = ipywidgets.Checkbox(description="sweep only these", indent=False)
        remove_all = button("Take them out", self._remove, "Take all added kernels out; their files stay")
        self._for_all = row(self.only_added, remove_all)
        self._list = ipywidgets.VBox().add_class("wb-files")
        self.widget = ipywidgets.VBox(
            [
                ipywidgets.HTML(hint(_ABOUT)),
                row(self.target, self.path, self._add_path),
                self._upload_row,
                self.text.add_class("wb-paste"),
                self.paste,
                self._list,
                self._for_all,
            ]
        )
        on_change(host.refresh, self.only_added)
        self.enter()

    @property
    def inputs(self) -> dict[str, Widget]:
        return {"files": self, "only_added": self.only_added}

    @property
    def value(self) -> list[dict[str, str | None]]:
        """The list of files, as it is kept between runs."""
        return [{"name": each.name, "path": each.path, "mcpu": each.mcpu} for each in self.added]

    @value.setter
    def value(self, files: Sequence[Mapping[str, str]]) -> None:
        self.added = tuple(Added.read_again(each["name"], each["path"], each.get("mcpu")) for each in files)

    def follow_edits(self) -> None:
        self.added = tuple(each.current() for each in self.added)

    def add(self, new: Added) -> None:
        name, path, mcpu = new.name, new.path, new.mcpu
        place = Path(path).expanduser().resolve()
        same_file = [each for each in self.added if Path(each.path).expanduser().resolve() == place]
        # One library may be added for several targets.
        replaced = [each for each in same_file if not (mcpu and each.mcpu and each.mcpu != mcpu)]
        for each in self.added:
            if each.name == name and each not in same_file:
                replaced.append(each)
                warnings.warn(f"{path} takes the place of {each.path}, which stays on disk.", stacklevel=2)
        self.added = (*(each for each in self.added if each not in replaced), new)

    def enter(self) -> None:
        # A button whose upload the server refused never sends again, so each visit gets a new one.
        files = ipywidgets.FileUpload(multiple=True, description="Upload files").add_class("wb-button")
        files.observe(
            lambda change: change.new and self._host.attempt(partial(self._on_files, files)), "value"
        )
        limit = os.environ.get(_LIMIT_SETTING, _JUPYTERS_LIMIT)
        about = f"This server takes up to {limit} MiB at a time. For more, give a path."
        _replace_children(self._upload_row, [files, ipywidgets.HTML(hint(about))])
        self._draw({})

    def update(self, study: Study, state: State) -> None:
        shipped = shipped_verdicts(study)
        self._draw({each: _results(each, study, shipped) for each in self.added})

    def _draw(self, results: Mapping[Added, str]) -> None:
        """Without `results` the files can still be taken out, as the one that stops a sweep must be."""
        _replace_children(self._list, [self._entry(each, results.get(each, "")) for each in self.added])
        reveal(self._for_all, bool(self.added))

    def _entry(self, added: Added, results: str) -> Widget:
        targets = ", ".join(added.corpus.column("target").unique())
        size = f"{counted(len(added.corpus), 'kernel')} on {targets}" if targets else "not read"
        about = (
            f"<p><code>{escape(added.path)}</code>: {escape(size)}</p>{''.join(map(caution, added.warnings))}"
        )
        show = button(
            "Show", partial(self._host.attempt, partial(self._show, added, False)), "Show its kernels"
        )
        show.disabled = not targets
        remove = button("Remove", partial(self._remove, added), "Take it out of the corpus; the file stays")
        return ipywidgets.HBox([show, remove, ipywidgets.HTML(about + results)]).add_class("wb-file")

    def _on_path(self) -> None:
        if not (path := typed_path(self.path)):
            raise WaitlabError("type the path of a file or a folder first")
        self._add_all([(path, path)])
        self.path.value = ""

    def _on_text(self) -> None:
        options = formats.ReadOptions(self.target.value or None)
        with warnings.catch_warnings(action="ignore"):  # they come again when its file is read
            source = formats.parse(self.text.value, "the pasted text", options)
        suffix = {"mir": folders.MIR, "ir": folders.IR}.get(source.format, folders.ASSEMBLY)[0]
        name = f"pasted: {', '.join(each.name for each in source.functions)}"
        self._add_all([(name, str(keep_upload(f"pasted{suffix}", self.text.value.encode())))])

    def _on_files(self, control: Widget) -> None:
        files = [(PureWindowsPath(each["name"]).name, bytes(each["content"])) for each in control.value]
        control.value = ()  # or the same file could not be sent again, say with a target
        self._add_all([(name, str(keep_upload(name, content))) for name, content in files])

    def _add_all(self, files: Sequence[tuple[str, str]]) -> None:
        """One bad file is named, and the rest go on."""
        faults, new = [], []
        for name, path in files:
            try:
                added = Added.read(name, path, target_for(path, self.target.value or None))
                _refuse_many_targets(added)
                self.add(added)
                new.append(added)
            except WaitlabError as error:
                faults.append(str(error))
        self._changed()
        if len(new) == 1:
            self._show(new[0], True)
        if faults:
            raise WaitlabError("\n".join(faults))

    def _remove(self, added: Added | None = None) -> None:
        self.added = tuple(each for each in self.added if added and each is not added)
        self._changed()

    def _changed(self) -> None:
        self._draw({})
        self._host.refresh()


def _refuse_many_targets(added: Added) -> None:
    """A library holds the same kernels for a dozen targets, and all of them are seldom what was meant."""
    targets = added.corpus.column("target").unique()
    if not added.mcpu and len(targets) > 1 and len(added.corpus) > _MOST_WITHOUT_TARGET:
        raise WaitlabError(
            f"{added.path} holds {len(added.corpus):,} kernels, for {', '.join(sorted(targets))}; "
            f"choose one in the Target menu, or take them all with the panel's add({added.path!r})"
        )


def _results(added: Added, study: Study, shipped: Mapping[int, str]) -> str:
    """The verdicts on one file's kernels, and the findings in the waits that it came with."""
    positions = added.positions_in(study.corpus)
    if not positions:
        return hint("Not in the sweep.")
    own = {at: shipped[at] for at in positions if at in shipped}
    sides = {
        "With its own waits": list(own.values()),
        "With the candidate's": list(study.kernels["verdict"].iloc[positions]),
    }
    tallies = [f"{side}: {_tally(verdicts)}" for side, verdicts in sides.items() if len(verdicts)]
    doubtful = sorted((at for at in own if own[at] != "safe"), key=own.__getitem__)  # hazards first
    findings: list[str] = [
        views.verification_html(verify(study.corpus[at])) for at in doubtful[:_MOST_FINDINGS]
    ]
    if more := doubtful[_MOST_FINDINGS:]:
        findings.append(
            hint(f"And {counted(len(more), 'more kernel')}: compare with shipped waits to see all.")
        )
    return fragment(f"<p>{' &emsp; '.join(tallies)}</p>", *findings)


def _tally(verdicts: Iterable[str]) -> str:
    return " ".join(f"{badge(verdict)} {count:,}" for verdict, count in sorted(Counter(verdicts).items()))


def _replace_children(box: Widget, children: Sequence[Widget]) -> None:
    """The old ones are closed, since ipywidgets would keep them for good."""
    old, box.children = list(box.children), children
    while old:
        widget = old.pop()
        old += getattr(widget, "children", ())
        widget.close()
