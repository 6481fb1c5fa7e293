"""Sweeps over binaries: in batches, with identical kernels worked out once."""

from dataclasses import dataclass

import pytest

from tests.formats.binaries import bundle, library, zipped
from tests.formats.support import assemble, kernel_text, run
from tests.study.sweeps import assert_same_tables, count_calls
from waitlab.engine import Policy
from waitlab.formats.binary import reader
from waitlab.isa import Counter
from waitlab.study import load, open_study, sweep
from waitlab.study.kernels.families import template_of
from waitlab.study.running import units

pytestmark = pytest.mark.needs("llvm-mc-22", "llvm-objdump-22")

# The first two are identical.
KERNELS = {"_Z4scanIfEvPT_": 1, "_Z4scanIiEvPT_": 1, "_ZN3lib4sortILi8EEEvPi": 2, "plain": 3, "last": 4}


def loop(register):
    return f"""
        global_load_dword v{register}, v[8:9], off
        1: s_waitcnt vmcnt(0)
        v_add_f32 v0, v0, v{register}
        s_cbranch_scc0 1b
        s_endpgm
    """


@pytest.fixture(scope="module")
def code(tmp_path_factory):
    folder = tmp_path_factory.mktemp("library")
    text = "".join(kernel_text(loop(register), name) for name, register in KERNELS.items())
    return {
        f"gfx906:xnack{sign}": assemble(text, folder / f"{sign}.o", "gfx906", f"{sign}xnack") for sign in "-+"
    }


@pytest.fixture
def path(code, tmp_path, monkeypatch):
    """A library, of which each kernel is a batch."""
    monkeypatch.setenv("WAITLAB_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(units, "_SMALLEST_BATCH", 1)
    monkeypatch.setattr(units, "_LARGEST_BATCH", 1)
    return library(tmp_path, bundle({"gfx906:xnack-": code["gfx906:xnack-"]}))


@dataclass(frozen=True)
class FlushesFloats(Policy):
    def flush(self, preheader):
        return {Counter.LOAD: 0} if "If" in preheader.function.name else None


def kernels_run(insertions):
    return list(dict.fromkeys(arguments[0].name for arguments in insertions))


def test_identical_kernels_are_run_once_and_each_gets_its_rows(path, monkeypatch):
    insertions, seen = count_calls(monkeypatch), []
    study = sweep(path, cache=False, progress=lambda *counts: seen.append(counts))
    assert len(kernels_run(insertions)) == 4 and seen == [(2, 5), (3, 5), (4, 5), (5, 5)]
    assert list(study.kernels["kernel"]) == list(KERNELS)
    twin = study.corpus[1]
    row = study.loops.set_index("kernel").loc[twin.name]
    assert twin.loop(row["loop"]) and "s_waitcnt" in twin.source.split("\n")[row["line"] - 1]
    alone = sweep(twin, cache=False)
    assert alone.kernels["cycles"][0] == study.kernels["cycles"][1] > 0
    assert list(study.corpus.manifest["instructions"]) == [each.size for each in study.corpus]


def test_a_users_policy_may_tell_identical_kernels_apart(path):
    assert list(sweep(path, FlushesFloats).kernels["changed"]) == [True, False, False, False, False]


def test_an_interrupted_sweep_resumes_within_a_library(path, monkeypatch):
    def interrupt(done, total):
        if done == 3:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        sweep(path, progress=interrupt)
    insertions = count_calls(monkeypatch)
    resumed = sweep(path)
    assert kernels_run(insertions) == ["plain", "last"]
    assert_same_tables(resumed, sweep(path, cache=False))


def test_the_cache_knows_a_kernel_in_another_file(path, tmp_path, monkeypatch):
    first = sweep(path)
    disassemblies = count_calls(monkeypatch, reader, "disassemble")
    again = sweep(zipped(tmp_path / "k.whl", {"k/libk.so": path}))
    assert again.corpus.manifest["instructions"].equals(first.corpus.manifest["instructions"])
    assert again.kernels["cycles"].equals(first.kernels["cycles"]) and not disassemblies
    assert set(again.corpus.column("package")) == {"k.whl"} and again.corpus.has_final_code
    assert set(again.kernels["file"]) == {f"{tmp_path}/k.whl/k/libk.so"}


def test_processes_share_one_library(path):
    assert_same_tables(*(sweep(path, FlushesFloats, jobs=jobs) for jobs in (1, 2)), ["points", "kernels"])


def test_loading_and_filtering_disassemble_nothing_and_one_kernel_is_read_alone(path, monkeypatch):
    disassemblies = count_calls(monkeypatch, reader, "disassemble")
    corpus = load(path)
    assert list(corpus.column("family")) == ["scan", "scan", "lib::sort", "libk.so", "libk.so"]
    assert len(corpus.filter(family="scan")) == 2 and "5 kernels" in repr(corpus) and not disassemblies
    assert corpus["plain"] is corpus["plain"]
    assert [addresses for _, _, addresses in disassemblies] == [range(0x300, 0x400)]


def test_xnack_variants_are_told_apart_and_both_answer_to_their_processor(code, tmp_path):
    corpus = load(library(tmp_path, bundle(code)))
    assert list(sweep(corpus, cache=False).kernels["target"].unique()) == list(code)
    assert (len(corpus.filter(target="gfx906")), len(corpus.filter(target="gfx906:xnack+"))) == (10, 5)
    assert corpus["plain", "gfx906:xnack+"].target.mattr == "+xnack"


def test_a_bad_member_is_listed_and_the_rest_are_swept(path, tmp_path):
    with pytest.warns(UserWarning, match="left out: .*bad.co"):
        study = sweep(zipped(tmp_path / "k.zip", {"bad.co": b"\x7fELF", "libk.so": path}))
    assert len(study.kernels) == 5 and "bad.co" in study.provenance["not_read"]


def test_a_saved_study_of_a_library_opens_without_it_and_checks_with_it(path, tmp_path):
    twice = zipped(
        tmp_path / "k.zip",
        {"a.so": path, "b.o": assemble(kernel_text("s_endpgm", "plain"), tmp_path / "b.o")},
    )
    study = sweep(load(twice).filter(kernel=["plain", "_Z4scanIiEvPT_"]))
    saved = study.save(tmp_path / "study.json")
    assert open_study(saved).check()
    assert_same_tables(open_study(saved), study)
    twice.unlink()
    assert_same_tables(open_study(saved), study, ["points", "kernels"])


@pytest.mark.needs("clang-22", "llvm-cxxfilt-22")
def test_a_family_is_the_demangled_name_up_to_its_template_arguments():
    source = """
        template <class T, int N> void scan(T *) {}
        namespace lib::detail { template <class T> static void sort(T) {} void plain(int) {} }
        namespace { template <int N> void hidden() {} }
        template <class T> struct Holder { static void member() {} };
        static void local(float) {}
        void *used[] = {(void *)scan<float, 2>, (void *)lib::detail::sort<Holder<int>>, (void *)hidden<1>,
                        (void *)Holder<char>::member, (void *)local};
    """
    compiled = run("clang", "-x", "c++", "-S", "-emit-llvm", "-o", "-", "-", text=source)
    symbols = [line.split("@")[1].split("(")[0] for line in compiled.split("\n") if line.startswith("define")]
    demangled = (
        run("llvm-cxxfilt", "--no-params", *symbols).replace("(anonymous namespace)::", "").splitlines()
    )
    assert list(map(template_of, symbols)) == [name.split("<")[0] for name in demangled] and len(symbols) == 6
    assert template_of("matmul_kernel") is None
