# PYTHON makes the environment: 3.11 to 3.13. ARGS go to the command, as in
#   make run ARGS="--data tickets.csv"        make test ARGS="tests/serving -x"
PYTHON ?= python3
BIN := .venv/bin
PIP := $(BIN)/python -m pip install --disable-pip-version-check --constraint constraints.txt
PARALLEL := --numprocesses 2 --dist loadgroup

.PHONY: run install test test-fast test-slow test-gpu check

run: .venv/installed
	@exec $(BIN)/backmodel up $(ARGS)

install: .venv/installed-dev

test: install
	$(BIN)/pytest $(PARALLEL) $(ARGS)

test-fast: install
	$(BIN)/pytest -m "not (ray or slow)" $(PARALLEL) $(ARGS)

test-slow: install
	$(BIN)/pytest -m slow $(ARGS)

# It installs nothing, so that it can use the torch that a GPU machine has.
test-gpu:
	@timeout 480 $(firstword $(wildcard $(BIN)/python) $(PYTHON)) -m tests.gpu

check: install
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/lint-imports --no-cache
	$(BIN)/mypy

.venv/installed: pyproject.toml constraints.txt | $(BIN)/pip
	$(PIP) --editable .
	@touch $@

.venv/installed-dev: pyproject.toml constraints.txt | $(BIN)/pip
	$(PIP) --editable ".[dev]"
	@touch $@ .venv/installed

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.version_info < (3, 11) and sys.exit("backmodel needs Python 3.11 to 3.13. Try: make PYTHON=python3.12")'
	$(PYTHON) -m venv .venv
