"""A study as one JSON document, and running it again. docs/studies.md describes the format.

Opening one runs no code from it and reads no kernel. It holds all four tables.
"""

import dataclasses
import json
import warnings
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NoReturn

import numpy as np
import pandas as pd

from waitlab import __version__, bundled, formats
from waitlab.analysis import Change
from waitlab.engine import Parameter, Pipeline, Policy
from waitlab.errors import InputError, PolicyError, WaitlabError
from waitlab.formats import storage
from waitlab.policies import BASELINES, BUILTIN
from waitlab.policies.best import ReleasedBest
from waitlab.study.kernels.corpus import Corpus, Kernel, Part
from waitlab.study.kernels.files import KernelFile, Listed, Origin, listing_of
from waitlab.study.running.grid import Grid, make_grid
from waitlab.study.running.outcomes import (
    CYCLE_COLUMNS,
    LOOP_FIELDS,
    NUMBERS,
    VERDICT_COLUMNS,
    VERDICTS,
    Detail,
    Outcome,
    Rows,
)
from waitlab.study.running.results import Study
from waitlab.study.running.scheduler import RunOptions, check_size
from waitlab.study.running.tables import AGREEMENT, Array
from waitlab.study.saving import format1
from waitlab.timing import Profile
from waitlab.timing.profile import Figure

FORMAT, FORMAT_VERSION = "waitlab-study", 2
_DIFFERENCES_SHOWN = 5
_DETAIL_COLUMNS: dict[Detail, tuple[str, ...]] = {
    "loops": (*LOOP_FIELDS, "decisions"),
    "waits": Change._fields,
}

_Details = dict[Detail, tuple[list[Outcome], Array]]  # for each table, its outcomes and an index into them


def save(study: Study, path: Path) -> Path:
    grid, details = study._grid, _details(study)
    columns = [name for name in NUMBERS if name not in study._unrecorded]
    document = {
        "format": FORMAT,
        "format_version": FORMAT_VERSION,
        "version": study.version,
        "provenance": study.provenance,
        "llvm": {"baseline": grid.baseline.llvm, "candidate": grid.candidate.llvm},
        "shipped": grid.shipped,
        "baseline": _pipeline_record(grid.baseline),
        "candidate": _pipeline_record(grid.candidate),
        "axes": [{"name": name, "values": values} for name, values in study.axes.items()],
        "profiles": [
            {"name": p.name, "digest": p.digest, "layers": p.layers} for p in grid.values("profile")
        ],
        "trips": grid.values("trips"),
        "waves": grid.values("waves"),
        "files": [_file_record(part) for part in study.corpus.parts if part.file.listed()],
        "errors": [{"file": each.file, "line": each.line, "cause": each.cause} for each in study.errors],
        "columns": columns,
        "detail_columns": {detail: _DETAIL_COLUMNS[detail] for detail in details},
        "results": [_kernel_record(study, at, columns, details) for at in range(len(study._index))],
    }
    formats.write_atomically(path, json.dumps(document, separators=(",", ":"), allow_nan=False) + "\n")
    return path


def open_study(path: str | Path, *policies: type[Policy] | Policy) -> Study:
    """A saved study. To run it again, give the `policies` of your own that it used."""
    path = Path(path).expanduser()
    data = storage.read_bytes(path, formats.ReadOptions().max_bytes)
    try:
        document = json.loads(data)
    except (ValueError, RecursionError) as error:
        cause = "it is not a saved study, or it is cut off: it cannot be read as JSON"
        raise InputError(str(path), getattr(error, "lineno", 0), cause) from None
    if not isinstance(document, dict) or document.get("format") != FORMAT:
        raise InputError(str(path), 0, "it is JSON, but not a study that Study.save wrote")
    if (version := document.get("format_version")) not in range(1, FORMAT_VERSION + 1):
        cause = f"its format is version {version}, and waitlab {__version__} reads up to {FORMAT_VERSION}"
        raise InputError(str(path), 0, cause)
    classes = {policy.name: policy if isinstance(policy, type) else type(policy) for policy in policies}
    try:
        return _study(format1.upgraded(document) if version == 1 else document, classes, path.parent)
    except (LookupError, TypeError, ValueError, AttributeError, OverflowError) as error:
        cause = str(error) if isinstance(error, WaitlabError) else f"the study is damaged ({error!r})"
        raise InputError(str(path), 0, cause) from None


@dataclass(frozen=True, repr=False)
class Check:
    """True if running a study again gave its numbers."""

    differences: pd.DataFrame  # a row for each kernel and column that differs
    notes: tuple[str, ...]  # what else is not as it was

    def __bool__(self) -> bool:
        return self.differences.empty

    def __repr__(self) -> str:
        lines = ["The numbers agree." if self else f"The numbers differ in {len(self.differences)} places:"]
        if not self:
            lines.append(self.differences.head(_DIFFERENCES_SHOWN).to_string(index=False))
        return "\n".join([*lines, *self.notes])


def check(study: Study, moved: Corpus | None, jobs: int | None) -> Check:
    run_options = replace(study._options, cache=False, jobs=jobs or study._options.jobs)
    again = Study.run(_read_afresh(study.corpus) if moved is None else moved, study._grid, run_options)
    notes = [f"Not read: {error}" for error in again.errors]
    if again.version != study.version:
        notes.append(f"The study was made by waitlab {study.version}; this is {again.version}.")
    found = {key: at for at, kernel in enumerate(again.corpus.kernels) for key in _keys(kernel)}
    rows: list[tuple[Any, ...]] = []
    for mine, kernel in zip(study._index, study.corpus.kernels, strict=True):
        names = kernel.row["file"], kernel.row["kernel"], kernel.row["target"]
        match = next((found[key] for key in _keys(kernel) if key in found), None)
        if match is None:
            rows.append((*names, "kernel", len(mine), 0, "present", "missing"))
            continue
        if again.corpus.kernels[match].file.origin.sha256 != kernel.file.origin.sha256:
            notes.append(f"{names[0]} has changed.")
        for column in (name for name in NUMBERS if name not in study._unrecorded):
            saved, now = study._columns[column][mine], again._columns[column][again._index[match]]
            differ = ~np.isclose(saved, now, AGREEMENT, 0) if saved.dtype == float else saved != now
            if len(points := np.flatnonzero(differ)):
                rows.append((*names, column, len(points), points[0], saved[points[0]], now[points[0]]))
    columns = ["file", "kernel", "target", "column", "points", "first_point", "saved", "now"]
    differences = study.labelled(pd.DataFrame(rows, columns=columns), "Differences")
    return Check(differences, tuple(dict.fromkeys(notes)))


def _read_afresh(corpus: Corpus) -> Corpus:
    return Corpus(
        Part(KernelFile(replace(file.origin, sha256=""), file.labels), positions)
        for file, positions in corpus.parts
        if file.listing is not None
    )


def _keys(kernel: Kernel) -> list[tuple[object, ...]]:
    """Keys by which to find a kernel in a corpus that was read again, the most specific first."""
    file = kernel.file
    # A library may hold several kernels of one name, which only their positions tell apart.
    exactly = file.name, file.origin.sha256, kernel.position
    places = exactly, exactly[1:], kernel.row["file"], file.origin.sha256, Path(kernel.row["file"]).name
    return [(where, kernel.row["kernel"], kernel.row["target"]) for where in places]


def _pipeline_record(pipeline: Pipeline) -> dict[str, Any]:
    return {
        policy.name: {
            "builtin": policy.is_builtin(),
            **({"as_released": True} if isinstance(policy, ReleasedBest) else {}),
            "parameters": {name: getattr(policy, name) for name in policy.parameters()},
        }
        for policy in pipeline
    }


def _file_record(part: Part) -> dict[str, Any]:
    file, origin = part.file, part.file.origin
    options = origin.options
    if origin.function is not None:
        place = {"text": origin.function.source}
    elif origin.path is None:
        place = {"text": origin.text or ""}
    elif origin.path.is_relative_to(bundled.CORPUS):
        place = {"bundled": origin.path.relative_to(bundled.CORPUS).as_posix()}
    else:
        place = {"path": str(origin.path)}
    listing, positions = file.listed(), part.positions
    if (function := origin.function) is not None:
        alias = "scopes" if function.alias_scopes else "none"
        options = formats.ReadOptions(function.target.name, function.target.mattr or None, alias)
        listing = listing_of(formats.parse(function.source, file.name, options).functions)
        positions = ([each.kernel for each in listing].index(function.name),)
    return {
        "name": file.name,
        **place,
        "sha256": origin.sha256,
        "options": {"mcpu": options.mcpu, "mattr": options.mattr, "alias": options.alias},
        "kernels": [listed._asdict() for listed in listing],
        "chosen": positions or tuple(range(len(listing))),
        "manifest": file.labels,
    }


def _details(study: Study) -> _Details:
    try:
        return {detail: study._detail(detail) for detail in _DETAIL_COLUMNS}
    except WaitlabError as error:
        warnings.warn(f"the study is saved without its loop and wait rows: {error}", stacklevel=4)
        return {}


def _kernel_record(study: Study, kernel: int, columns: list[str], details: _Details) -> dict[str, Any]:
    """A kernel's distinct rows, and which of them each stretch of points has.

    The rows are sorted, so that the file does not depend on which outcomes were in the cache.
    """
    indexes = [study._index[kernel], *(index[kernel] for _, index in details.values())]
    used, places = np.unique(np.stack(indexes), axis=1, return_inverse=True)
    texts = []
    for own, *others in used.T.tolist():
        numbers = dict(zip(NUMBERS, study._numbers[own].tolist(), strict=True))
        record = {"rows": [_cell(name, numbers[name]) for name in columns]}
        for (detail, (outcomes, _)), at in zip(details.items(), others, strict=True):
            record[detail] = getattr(outcomes[at], detail)
        texts.append(json.dumps(record))
    distinct, merged = np.unique(np.array(texts, object), return_inverse=True)
    records = [json.loads(text, parse_constant=lambda _: None) for text in distinct]  # JSON has no NaN
    row_at = merged[places.reshape(-1)]
    starts = np.flatnonzero(np.diff(row_at, prepend=-1))
    return {
        **{part: [record[part] for record in records] for part in ("rows", *details)},
        "runs": np.stack([row_at[starts], np.diff(starts, append=len(row_at))], axis=1).tolist(),
    }


def _cell(column: str, value: float) -> float | str:
    if column in VERDICT_COLUMNS:
        return VERDICTS[int(value)]
    return value if column in CYCLE_COLUMNS else int(value)


def _study(document: Mapping[str, Any], classes: Mapping[str, type[Policy]], folder: Path) -> Study:
    grid = _grid(document, classes)
    parts = [_part(record, folder) for record in document["files"]]
    corpus = Corpus(
        parts, (InputError(each["file"], each["line"], each["cause"]) for each in document["errors"])
    )
    check_size(grid, len(corpus))
    outcomes: list[Outcome] = []
    index = np.empty((len(corpus), grid.size), np.int32)
    for outcome_at, result in zip(index, document["results"], strict=True):
        rows, lengths = np.array(result["runs"], int).T
        if lengths.sum() != grid.size or not 0 <= rows.min() <= rows.max() < len(result["rows"]):
            raise ValueError("a kernel's runs do not cover the grid")
        outcome_at[:] = np.repeat(rows, lengths) + len(outcomes)
        outcomes += (_outcome(document, result, at) for at in range(len(result["rows"])))
    if not outcomes:
        raise ValueError("it holds no kernel")
    study = Study(corpus, grid, np.array([each.numbers for each in outcomes], float), index, RunOptions())
    study._outcomes, study._unrecorded = outcomes, frozenset(NUMBERS) - set(document["columns"])
    if lacking := study._unrecorded.intersection(format1.COLUMNS):
        raise ValueError(f"it lacks the column {min(lacking)}")
    study.version = str(document["version"])
    study.provenance = {str(name): str(value) for name, value in document["provenance"].items()}
    return study


def _outcome(document: Mapping[str, Any], result: Mapping[str, Any], at: int) -> Outcome:
    """Cells go by the names that the file gives its columns, so that their order can change."""
    row = dict(zip(document["columns"], result["rows"][at], strict=True))
    numbers = [VERDICTS.index(row[n]) if n in VERDICT_COLUMNS else float(row.get(n, 0)) for n in NUMBERS]
    details: dict[str, Rows | None] = dict.fromkeys(_DETAIL_COLUMNS)
    for detail, names in document["detail_columns"].items():
        named = (dict(zip(names, cells, strict=True)) for cells in result[detail][at])
        details[detail] = [[cells[name] for name in _DETAIL_COLUMNS[detail]] for cells in named]
    return Outcome((), numbers, **details)


def _grid(document: Mapping[str, Any], classes: Mapping[str, type[Policy]]) -> Grid:
    axes = {axis["name"]: axis["values"] for axis in document["axes"]}
    profiles = [_profile(record) for record in document["profiles"]]
    if "profile" in axes:
        axes["profile"] = profiles
    baseline, candidate = (
        BASELINES.get(llvm, Pipeline(llvm=llvm)).with_policies(_policies(document[side], classes))
        for side in ("baseline", "candidate")
        for llvm in [int(document["llvm"][side])]
    )
    model = {"profile": profiles[0], "trips": document["trips"][0], "waves": document["waves"][0]}
    return make_grid(baseline, candidate, list(axes.items()), shipped=bool(document["shipped"]), **model)


def _profile(record: Mapping[str, Any]) -> Profile:
    def figure(value: Any, source: str) -> Figure:
        return Figure(tuple(value) if isinstance(value, list) else value, source)

    layers = (
        {
            section: {key: figure(*given) for key, given in figures.items()}
            for section, figures in layer.items()
        }
        for layer in record["layers"]
    )
    return Profile(record["name"], record["digest"], record["name"], tuple(layers))


def _policies(records: Mapping[str, Any], classes: Mapping[str, type[Policy]]) -> Iterable[Policy]:
    """`classes` are the user's own. A policy that is neither there nor built in as it was gets a stand-in."""
    for name, record in records.items():
        values = record["parameters"]
        builtin = (
            (ReleasedBest if record.get("as_released") else BUILTIN.get(name)) if record["builtin"] else None
        )
        if policy := classes.get(name):
            yield policy(**{policy.parameter(key).name: value for key, value in values.items()})
            continue
        try:
            yield (builtin or _stand_in(name, tuple(values)))(**values)
        except (WaitlabError, TypeError):
            yield _stand_in(name, tuple(values))(**values)


def _stand_in(name: str, parameters: tuple[str, ...]) -> type[Policy]:
    """Stands for a user's policy, whose code a study does not hold. It takes any values and cannot run."""

    def start(self: Policy, run: object) -> NoReturn:
        raise PolicyError(f"a saved study does not hold the code of {name}; give its class to open_study")

    def declared(cls: type[Policy]) -> dict[str, Parameter]:
        return {key: _AnyValue(key, object, None) for key in parameters}

    members = {
        "name": name,
        "start": start,
        "parameters": classmethod(declared),
        "is_builtin": classmethod(lambda cls: False),
    }
    made = dataclasses.make_dataclass(
        "Absent", [(key, Any, None) for key in parameters], bases=(Policy,), namespace=members, frozen=True
    )
    made.__qualname__ = "_stand_in.<locals>.Absent"
    return made


class _AnyValue(Parameter):
    def check(self, value: object, policy: str) -> Any:
        return value


def _part(record: Mapping[str, Any], folder: Path) -> Part:
    path = None
    if "bundled" in record:
        path = bundled.CORPUS / record["bundled"]
    elif "path" in record:
        beside = (folder / record["name"]).absolute()  # where it is if it moved with the study
        path = beside if beside.is_file() and not Path(record["path"]).is_file() else Path(record["path"])
    options = formats.ReadOptions(**record["options"])
    file = KernelFile(
        Origin(record["name"], options, path, record.get("text"), sha256=record["sha256"]), record["manifest"]
    )
    file.listing = [Listed(**listed) for listed in record["kernels"]]
    return Part(file, tuple(record["chosen"]))
