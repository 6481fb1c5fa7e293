"""From a user's own code to two files that can be timed."""

from html import escape
from pathlib import Path

from waitlab.analysis import Comparison, Result
from waitlab.errors import WaitlabError
from waitlab.report import views
from waitlab.report.answers.prose import Answer, bold, code, sentences
from waitlab.report.files import Saved, keeping_old
from waitlab.study import Study
from waitlab.study.conclusions.builds import compare_builds
from waitlab.study.conclusions.inspection import Explanations
from waitlab.words import counted


def what_could_be_looser(explained: Explanations) -> Answer:
    waits = explained.waits
    racing = [each for each in waits if each.use.loosest is not None and each.use.loosest < each.use.count]
    spare = [each for each in waits if each.use.loosest is None or each.use.loosest > each.use.count]
    free = [
        each for each in spare if not each.use.may_order_memory and (each.use.loosest or each.use.removable)
    ]
    stall = sum(each.stall for each in free)
    return Answer(
        sentences(
            f"The waits hold {counted(len(waits), 'count')}. Too loose: {bold(len(racing) or 'none')}.",
            f"Could be looser or go, taken one at a time: {bold(len(free) or 'none')}.",
            f"Those stall for {stall:,.0f} modelled cycles." * bool(free),
            f"No register needs another {len(spare) - len(free):,} to be so strict, but they may be ordering "
            "memory, or could not be judged." * (len(spare) > len(free)),
        ),
        shows=[views.explanations_html(explained, max_rows=8)],
    )


def largest_gain(study: Study) -> Comparison:
    """In a study of one point, the changed kernel with the best speed-up; failing that, the first."""
    kernels = study.kernels
    ranks = kernels["speedup"].where(kernels["changed"]).fillna(0)
    return study.comparison(int(ranks.argmax()))


def save_for_timing(comparison: Comparison, before: str | Path, after: str | Path) -> Answer:
    """Write both sides, in the format that the names ask for, and compare what was written."""
    function = comparison.base.original
    name = f"{code(function.name)} on {function.target.name}"
    if "asm" not in comparison.candidate.formats:
        return Answer(
            f"{name} was read from a code object, which waitlab does not write back. Build its source with "
            f"{code('hipcc -save-temps')} and load the {code('.s')} file, to get code that can be timed."
        )
    if comparison.candidate.verdict != "safe":
        return Answer(f"Nothing was written: the verdict on {name} is {bold(comparison.candidate.verdict)}.")
    try:
        saved = [_save(comparison.base, Path(before)), _save(comparison.candidate, Path(after))]
    except WaitlabError as error:
        return Answer(f"{name} could not be written: {escape(str(error))}")
    same = "The two have the same waits, so they should time alike." * (not comparison.changed)
    return Answer(*(f"{escape(str(each))}." for each in saved), same, shows=[compare_builds(before, after)])


def _save(result: Result, path: Path) -> Saved:
    return keeping_old(path.expanduser(), lambda: result.save(path))
