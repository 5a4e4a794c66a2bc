PYTHON ?= python$(shell cat .python-version)
BIN := .venv/bin

.PHONY: demo test lint reference benchmark

demo: .venv/installed
	$(BIN)/creepage demo

test: .venv/developed
	$(BIN)/pytest -q -n auto --dist loadfile

lint: .venv/developed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

reference: .venv/developed
	$(BIN)/python docs/reference.py

benchmark: .venv/developed .venv-peers/installed
	$(BIN)/python benchmarks/run.py

$(BIN)/python:
	$(PYTHON) -m venv .venv

# The peers pin an older Numba, so they have an environment of their own.
.venv-peers/installed: benchmarks/peers/requirements.txt
	$(PYTHON) -m venv .venv-peers
	.venv-peers/bin/python -m pip install -q -r $<
	touch $@

.venv/installed: pyproject.toml constraints.txt | $(BIN)/python
	$(BIN)/python -m pip install -q -c constraints.txt -e .
	touch $@

# Compiling all of PyTorch and its kind takes a minute, and the tests import little of them.
.venv/developed: pyproject.toml constraints.txt | $(BIN)/python
	$(BIN)/python -m pip install -q --no-compile -c constraints.txt -e ".[dev]"
	touch $@ .venv/installed
