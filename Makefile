PYTHON ?= python3
BIN := .venv/bin
READY := .venv/.ready
TRITON := build/triton/.ready

.PHONY: lab test lint corpus survey

lab: $(READY)
	$(BIN)/waitlab lab lab

test: $(READY)
	$(BIN)/pytest -n auto --maxprocesses 4 --dist loadfile

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# Needs clang-22 and llvm-22.
corpus: $(READY) $(TRITON)
	$(BIN)/python data/build_corpus.py --triton-python build/triton/bin/python --cache build/corpus

# Needs llvm-22, and Debian 12's package lists for apt-get. It fetches 500 MB into build/.
survey: $(READY) $(TRITON)
	$(BIN)/python data/build_survey.py --python build/triton/bin/python

# Triton takes about 1 GB, so it gets an environment of its own.
$(TRITON):
	$(PYTHON) -m venv build/triton
	build/triton/bin/pip install triton==3.9.0
	touch $@

.uv/bin/uv:
	$(PYTHON) -m venv .uv
	.uv/bin/pip install --quiet uv

$(READY): pyproject.toml uv.lock | .uv/bin/uv
	.uv/bin/uv sync --frozen --compile-bytecode --python "$$($(PYTHON) -c 'import sys; print(sys.executable)')"
	touch $@
