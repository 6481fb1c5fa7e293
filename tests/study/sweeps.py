"""What the tests of sweeps share."""

import shutil

import pandas as pd

from tests.support import EXAMPLES
from waitlab import analysis
from waitlab.policies import LLVM22, DsFlush, DsRelax
from waitlab.study import sweep

BEFORE = LLVM22.without(DsFlush)
FILES = ("ds_relax_16x8", "ds_relax_15_loads", "ds_hole_entry_flush", "pad_diamond", "soft_wait_fixed_point")
TABLES = ("points", "kernels", "loops", "waits")


def folder_of(parent, names=FILES):
    folder = parent / "kernels"
    folder.mkdir(exist_ok=True)
    for name in names:
        shutil.copy(EXAMPLES / f"{name}.mir", folder)
    return folder


def relaxation(corpus, **options):
    axes = {"min_ds_loads": [16, 8, 17], "form": ["safe", "stage2"]}
    return sweep(corpus, DsRelax, **{"baseline": BEFORE} | axes | options)


def assert_same_tables(one, other, tables=TABLES):
    for table in tables:
        pd.testing.assert_frame_equal(getattr(one, table), getattr(other, table), check_exact=True)


def count_calls(monkeypatch, module=analysis, name="insert"):
    calls, real = [], getattr(module, name)

    def counted(*arguments, **keywords):
        calls.append(arguments)
        return real(*arguments, **keywords)

    monkeypatch.setattr(module, name, counted)
    return calls
