import pytest

from tests.parity import recorded
from waitlab import engine
from waitlab.analysis import parity
from waitlab.policies import LLVM22

FILES = dict(recorded.files())
ANSWERS = recorded.load()
STALE = (
    "if the input changed, run `python -m tests.parity.recorded`; if not, `waitlab parity` shows the waits"
)


def test_every_file_has_an_answer():
    assert FILES.keys() == ANSWERS.keys(), STALE


@pytest.mark.parametrize("name", FILES)
def test_the_default_pipeline_gives_what_llc_gave(name):
    for function, answer in zip(FILES[name]().functions, ANSWERS[name], strict=True):
        if answer == "-":
            assert name.startswith("random-")
        else:
            assert parity.digest(engine.insert(function, LLVM22).function) == answer, (
                f"{function.name}: {STALE}"
            )


@pytest.mark.needs("llc-22")
def test_the_record_is_what_llc_says_now():
    for name in list(FILES)[::40]:
        assert recorded.ask(FILES[name]()) == ANSWERS[name], name
