import pytest

from tests.parity import recorded
from waitlab import engine, parity
from waitlab.policies import BASELINES

FILES = {llvm: dict(recorded.files(llvm)) for llvm in BASELINES}
ANSWERS = {llvm: recorded.load(llvm) for llvm in BASELINES}
# A file is read once for all the versions that have an answer for it.
READERS = {name: read for files in FILES.values() for name, read in files.items()}
STALE = (
    "if the input changed, run `python -m tests.parity.recorded`; if not, `waitlab parity` shows the waits"
)


@pytest.mark.parametrize("llvm", BASELINES)
def test_every_file_has_an_answer(llvm):
    assert FILES[llvm].keys() == ANSWERS[llvm].keys(), STALE


@pytest.mark.parametrize("name", READERS)
def test_each_baseline_gives_what_its_llc_gave(name):
    functions = READERS[name]().functions
    for llvm in (llvm for llvm in BASELINES if name in FILES[llvm]):
        for function, answer in zip(functions, ANSWERS[llvm][name], strict=True):
            if answer == "-":
                assert name.startswith("random-")
            else:
                result = engine.insert(function, BASELINES[llvm]).function
                assert parity.digest(result, llvm) == answer, f"{function.name}, LLVM {llvm}: {STALE}"


@pytest.mark.needs("llc-22")
def test_the_record_is_what_llc_says_now():
    for name in list(FILES[22])[::40]:
        # llc hangs on a few random functions, and takes under a second on any other file.
        assert recorded.ask(READERS[name](), time_limit=8) == ANSWERS[22][name], name
