PYTHON ?= python3
VENV ?= .venv
STUDY ?= aliens
BIN := $(VENV)/bin
# One more process than two cores, as some tests only wait.
PYTEST := $(BIN)/pytest -n 3 --dist worksteal
# Without bytecode, every process that a test starts would compile its imports anew.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: run test test-slow test-lengthy lint

run: $(VENV)/.installed
	$(BIN)/bayesweep run $(STUDY)

test: $(VENV)/.installed-dev
	$(PYTEST) -m "not slow"

test-slow: $(VENV)/.installed-dev
	$(PYTEST) --durations=30 -m "slow and not scheduler and not lengthy"

test-lengthy: $(VENV)/.installed-dev
	$(PYTEST) -m lengthy

lint: $(VENV)/.installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.installed: pyproject.toml | $(BIN)/python
	$(BIN)/pip install --quiet --editable .
	touch $@

$(VENV)/.installed-dev: pyproject.toml | $(BIN)/python
	$(BIN)/pip install --quiet --editable '.[test,lint]'
	touch $@ $(VENV)/.installed
