"""`verify` and `explain` for a notebook: they take anything that holds kernels, and give tables."""

import os
import warnings
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from waitlab import __version__, analysis, bundled, formats, timing, verifier
from waitlab.analysis.checking import Checker
from waitlab.analysis.result import ProfileChoice
from waitlab.engine import Pipeline
from waitlab.errors import InputError, WaitlabError
from waitlab.policies import LLVM22, describe
from waitlab.program import Function
from waitlab.study.captions import listed
from waitlab.words import suggest

Kernel = Function | analysis.Result | str | os.PathLike[str]
Input = Function | str | os.PathLike[str] | None

_FINDING_COLUMNS = (
    "kind",
    "rule",
    "line",
    "producer_line",
    "register",
    "counter",
    "needed",
    "path",
    "message",
)


@dataclass(frozen=True, repr=False)
class Verification:
    """The verifier's reports on some functions. It prints as compiler diagnostics."""

    reports: tuple[verifier.Report, ...]
    errors: tuple[InputError, ...] = ()  # files that could not be read

    @property
    def verdict(self) -> str:
        """The worst of all: "hazard", "incomplete" or "safe"."""
        verdicts = {report.verdict for report in self.reports}
        if "hazard" in verdicts:
            return "hazard"
        return "incomplete" if self.errors or verdicts - {"safe"} else "safe"

    @property
    def hazards(self) -> tuple[verifier.Finding, ...]:
        return tuple(finding for report in self.reports for finding in report.hazards)

    @property
    def verdicts(self) -> pd.DataFrame:
        """A row for each function."""
        rows = [
            (
                *_identity(each.function),
                each.verdict,
                len(each.hazards),
                len(each.warnings),
                len(each.unchecked),
            )
            for each in self.reports
        ]
        rows += [(error.file, "", "", "incomplete", 0, 0, 1) for error in self.errors]
        columns = ["file", "kernel", "target", "verdict", "hazards", "warnings", "unchecked"]
        return _captioned(pd.DataFrame(rows, columns=columns), "The verifier's verdicts")

    @property
    def table(self) -> pd.DataFrame:
        """A row for each finding."""
        rows = [
            (*_identity(report.function), severity, *(record[column] for column in _FINDING_COLUMNS))
            for report in self.reports
            for severity, findings in (
                ("hazard", report.hazards),
                ("warning", report.warnings),
                ("unchecked", report.unchecked),
            )
            for finding in findings
            for record in [finding.to_dict() | {"path": " -> ".join(finding.path)}]
        ]
        table = pd.DataFrame(rows, columns=["file", "kernel", "target", "severity", *_FINDING_COLUMNS])
        return _captioned(
            table.astype({"producer_line": "Int64", "needed": "Int64"}), "The verifier's findings"
        )

    def __repr__(self) -> str:
        return "\n".join([*map(str, self.reports), *(f"error: {error}" for error in self.errors)])

    def _repr_html_(self) -> str:
        from waitlab.report.views import verification_html

        return verification_html(self)


@dataclass(frozen=True, repr=False)
class Explanations:
    """The waits of some functions, each function's largest modelled stall first."""

    waits: tuple[analysis.Explanation, ...]
    inserted_by: tuple[str, ...] = ()  # such as "LLVM 22 + ds_relax", or "the input" for a file's own waits

    @property
    def table(self) -> pd.DataFrame:
        """A row for each counter of each wait."""
        table = pd.DataFrame(
            [each.to_dict() for each in self.waits], columns=list(analysis.Explanation.COLUMNS)
        )
        table["producer_lines"] = [" ".join(map(str, lines)) for lines in table["producer_lines"]]
        model = {name: ", ".join(map(str, table[name].unique())) for name in ("profile", "trips", "waves")}
        about = model if self.waits else {}
        caption = "Each wait, its loosest safe count and its modelled stall"
        if whose := listed(self.inserted_by):
            caption += f". The waits are those of {whose}."
            about["policies"] = whose
        return _captioned(table.astype({"loosest": "Int64", "consumer_line": "Int64"}), caption, **about)

    def __repr__(self) -> str:
        return "\n".join(map(str, self.waits)) or "no waits"

    def _repr_html_(self) -> str:
        from waitlab.report.views import explanations_html

        return explanations_html(self)


def verify(
    kernels: Kernel | Iterable[Kernel],
    against: Input = None,
    *,
    without: Iterable[str] = (),
    mcpu: str | None = None,
    mattr: str | None = None,
) -> Verification:
    """Check code that has its waits: results of `insert`, functions, a corpus, files or folders.

    `against` is the code before insertion, whose fences must still hold; a result of `insert` knows its
    own. `without` names assumptions to drop.
    """
    errors: list[InputError] = []
    dropped = (without,) if isinstance(without, str) else tuple(without)
    pairs = _with_inputs(kernels, against, formats.ReadOptions(mcpu, mattr, with_waits=True), errors)
    reports = tuple(verifier.check(function, given, without=dropped) for function, given, _ in pairs)
    if not reports:
        raise errors[0] if errors else WaitlabError("there is no kernel to verify")
    return Verification(reports, tuple(errors))


def explain(
    kernels: Kernel | Iterable[Kernel],
    against: Input = None,
    *,
    profile: ProfileChoice = None,
    trips: int | None = None,
    waves: int | str | None = None,
    baseline: Pipeline = LLVM22,
    without: Iterable[str] = (),
    mcpu: str | None = None,
    mattr: str | None = None,
) -> Explanations:
    """What each wait is for, its loosest safe count and its modelled stall. Arguments are as for `verify`.

    MIR that has not had its waits yet is first given those of `baseline`.
    """
    errors: list[InputError] = []
    dropped = (without,) if isinstance(without, str) else tuple(without)
    found: list[analysis.Explanation] = []
    inserted_by: dict[str, None] = {}
    options = formats.ReadOptions(mcpu, mattr, with_waits=True)
    for function, given, pipeline in _with_inputs(kernels, against, options, errors):
        if given is None and analysis.awaits_insertion(function):
            function, given, pipeline = analysis.insert(function, baseline).function, function, baseline
        inserted_by["the input" if pipeline is None else describe(pipeline)] = None
        found += analysis.explain(function, given, timing.Model(profile, trips, waves), without=dropped)
    if errors and not found:
        raise errors[0]
    for error in errors:
        warnings.warn(str(error), stacklevel=2)
    return Explanations(tuple(found), tuple(inserted_by))


def example(name: str, function: str | None = None) -> Function:
    """A small case that ships with waitlab, such as "ds_relax_16x8": its first function, or that named."""
    files = {file.name.partition(".")[0]: file for file in sorted(bundled.EXAMPLES.rglob("*.*"))}
    if name not in files:
        raise WaitlabError(f"there is no example '{name}'{suggest(name, files)}")
    functions = {
        each.name: each for each in formats.parse(files[name].read_text("utf-8"), files[name].name).functions
    }
    if function is not None and function not in functions:
        raise WaitlabError(f"the example {name} has no function '{function}'{suggest(function, functions)}")
    return functions[function or next(iter(functions))]


class _WithInput(NamedTuple):
    function: Function
    given: Function | None  # the code before insertion
    pipeline: Pipeline | None  # that inserted the waits, if waitlab did


def _with_inputs(
    kernels: Kernel | Iterable[Kernel], against: Input, options: formats.ReadOptions, errors: list[InputError]
) -> Iterator[_WithInput]:
    """Each function with its input, if one is known. Files that cannot be read are added to `errors`."""
    source = None if against is None or isinstance(against, Function) else Path(against).expanduser()
    checker = Checker(options, source)
    errors += getattr(kernels, "errors", ())

    def paired(function: Function, own: Function | None = None, by: Pipeline | None = None) -> _WithInput:
        given = against if isinstance(against, Function) else checker.input_of(function) or own
        return _WithInput(function, given, by)

    for kernel in kernels if isinstance(kernels, Iterable) and not isinstance(kernels, str) else [kernels]:
        if isinstance(kernel, analysis.Result):
            made = () if kernel.is_shipped else (kernel.insertion.original, kernel.pipeline)
            yield paired(kernel.function, *made)
        elif isinstance(kernel, Function):
            yield paired(kernel)
        elif isinstance(kernel, str | os.PathLike):
            for file in formats.find([Path(kernel).expanduser()]):
                try:
                    yield from map(paired, formats.stream(file, options))
                except InputError as error:
                    errors.append(error)
        else:
            raise WaitlabError(f"expected a result of insert, a kernel, a corpus or a path, not {kernel!r}")


def _identity(function: Function) -> tuple[str, str, str]:
    return function.file, function.name, function.target.name


def _captioned(table: pd.DataFrame, caption: str, **provenance: str) -> pd.DataFrame:
    table.attrs = {"caption": caption, "provenance": {"version": __version__, **provenance}}
    return table
