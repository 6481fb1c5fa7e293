"""Holds the caption of each exported table against the rows that went out with it."""

import re
from collections import Counter

from waitlab.report.tables import options

HELD = re.compile(
    r"; (?P<count>[\d,]+) (?P<kind>typical |probe )?kernels?(?: \((?P<detail>[^)]*)\))?"
    r"(?: on (?P<targets>gfx\w+(?:(?:, | and )gfx\w+)*))?"
)
MODEL = re.compile(r"modelled \(profile (?P<profile>[^;]+); (?P<trips>[\d, ]+) trips? a loop; [^)]+\)")


def record(set_attribute):
    """A list that gets the rows and the caption of each table that is exported for reading."""
    exported, describe = [], options.describe

    def recording(rows, *args, **keywords):
        table = describe(rows, *args, **keywords)
        exported.append((rows, table.caption))
        return table

    set_attribute(options, "describe", recording)
    return exported


def check(exported, manifest):
    """`manifest` has the kernels that the tables were drawn from."""
    assert exported
    for rows, caption in exported:
        said, model = HELD.search(caption), MODEL.search(caption)
        assert said and model and re.search("where the baseline is (LLVM|the waits as shipped)", caption), (
            caption
        )
        count, targets = (
            int(said["count"].replace(",", "")),
            set(re.findall(r"gfx\w+", said["targets"] or "")),
        )
        kinds = {kind: int(n) for n, kind in re.findall(r"(\d+) (\w+)", said["detail"] or "")}
        kinds = kinds or ({said["kind"].strip(): count} if said["kind"] else {})
        found = _kinds_in(rows, caption, exported)
        if found is None:
            # The rows count no kernels, so the caption must at least fit them, and what it says it covers.
            covered = manifest[manifest["target"].isin(targets) & manifest["kind"].isin(kinds)]
            found = Counter(covered["kind"]) if kinds else Counter({"": 1})
            assert not (rows.filter(["kernels_changed", "helped", "hurt"]) > count).any(axis=None), caption
        assert found.total() == count, caption
        assert not kinds or "" in found or found == kinds, caption
        assert targets == set(rows["target"]) if "target" in rows else targets, caption
        for name in {"profile", "trips"} & set(rows) if len(rows) else ():
            assert set(model[name].split(", ")) == set(map(str, rows[name])), caption


def _kinds_in(rows, caption, exported):
    """How many kernels of each kind the rows hold; "" for those whose kind they do not give."""
    kinds = rows.assign(kind=rows.get("kind", ""))
    if "kernel" in rows:
        return Counter(kinds.drop_duplicates(list(rows.filter(["file", "kernel", "target"])))["kind"])
    if "kernels" in rows:
        groups = kinds.drop_duplicates(["kind", *rows.filter(["target", "kernel_set"])])
        return Counter(groups.groupby("kind")["kernels"].sum().to_dict())
    if "the families it was chosen on" in caption:
        both = next(other for other, _ in exported if "kernel_set" in other)
        return Counter({"": both.query("kernel_set == 'chosen on'")["kernels"].iloc[0]})
    return None


def check_survey(exported, survey):
    """The tables that were exported from `survey`, whose rows sum its kernels up."""
    assert exported
    for rows, caption in exported:
        kernels = survey.kernels
        if " on gfx12" in caption:
            kernels = kernels[kernels["target"].str.startswith("gfx12")]
        size = f"{len(kernels):,} distinct kernels in {kernels['family'].nunique():,} families"
        assert f"{size} from {kernels['package'].nunique()} packages" in caption, caption
        if "step" in rows:
            assert rows["left"].iloc[0] == len(survey.loops), caption
        if "heuristic" in rows:  # kernels that are not safe on both sides are left out
            assert set(rows["kernels"]) <= set(kernels.filter(like="speedup_").notna().sum()), caption
