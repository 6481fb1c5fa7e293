"""Python expressions that make a corpus again, for the code that the panel shows."""

from itertools import combinations, groupby
from pathlib import Path

from waitlab import bundled
from waitlab.study import Corpus, load
from waitlab.study.kernels.corpus import Part

_BROAD = ("target", "kind", "family", "kernel")


def call(function: str, /, *arguments: str, **keywords: object) -> str:
    """`arguments` are code already, and `keywords` are values."""
    listed = [*arguments, *(f"{name}={value!r}" for name, value in keywords.items())]
    return f"{function}({', '.join(listed)})"


def corpus_code(corpus: Corpus) -> str:
    whole = load()
    shipped = {part.file.identity for part in whole.parts}
    terms: list[str] = []
    for is_shipped, run in groupby(corpus.parts, lambda part: part.file.identity in shipped):
        parts = list(run)
        terms += [_narrowed("wl.load()", whole, Corpus(parts))] if is_shipped else map(_file_code, parts)
    return terms[0] if len(terms) == 1 else f"({' + '.join(terms)})"


def _file_code(part: Part) -> str:
    origin = part.file.origin
    if function := origin.function:
        if (bundled.EXAMPLES / function.file).is_file() and not Path(function.file).is_file():
            return f"Corpus.of(wl.example({function.file.partition('.')[0]!r}, {function.name!r}))"
        source = (
            call("wl.load", repr(function.file), mcpu=function.target.name)
            if Path(function.file).is_file()
            else call(
                "Corpus.from_text", repr(function.source), repr(function.file), mcpu=function.target.name
            )
        )
        return f"{source}.filter(kernel={function.name!r})"
    plain = type(origin.options)()
    options = {name: value for name, value in vars(origin.options).items() if value != getattr(plain, name)}
    if origin.path is None:
        source = call("Corpus.from_text", repr(origin.text), repr(origin.name), **options)
    else:
        source = call("wl.load", repr(origin.name), **options)
    return source if part.positions is None else _narrowed(source, Corpus([Part(part.file)]), Corpus([part]))


def _narrowed(source: str, whole: Corpus, wanted: Corpus) -> str:
    """`source` with the fewest filters that leave just `wanted`."""
    for size in range(len(_BROAD) + 1):
        for columns in combinations(_BROAD, size):
            filters = {column: wanted.column(column).unique().tolist() for column in columns}
            if len(whole.filter(**filters)) == len(wanted):
                return call(f"{source}.filter", **filters) if filters else source
    return call(
        f"{source}.filter", **{name: wanted.column(name).unique().tolist() for name in ("file", "kernel")}
    )
