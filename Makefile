PYTHON ?= python3
BIN := .venv/bin
PIP := $(BIN)/python -m pip --quiet --disable-pip-version-check
INSTALL := $(PIP) install -c constraints.txt

.PHONY: demo install lint test test-faults test-slow test-lowest

demo: install
	$(BIN)/dipserve demo

install: .venv/installed

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

test: .venv/installed-dev
	$(BIN)/pytest -m "not faults and not slow"

test-faults: .venv/installed-dev
	$(BIN)/pytest -m faults

test-slow: .venv/installed-dev
	$(BIN)/pytest -m slow

# The tests that lean most on libraries, with the lowest declared versions ahead of the tested ones.
test-lowest: .venv/lowest/installed
	PYTHONPATH=$(CURDIR)/.venv/lowest PYTHONDONTWRITEBYTECODE= $(BIN)/pytest -m "not slow" \
		-k "not every_file and not large_file" tests/formats tests/models/test_operators.py \
		tests/service/test_end_to_end.py tests/client/test_client.py

.venv/lowest/installed: pyproject.toml | .venv/installed-dev
	rm -rf $(@D)
	$(BIN)/python -m tests.support.lowest > .venv/lowest.txt
	$(PIP) install --no-compile --no-warn-conflicts --target $(@D) -r .venv/lowest.txt
	@touch $@

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml constraints.txt | $(BIN)/python
	@echo "Installing into .venv; the first time takes a few minutes."
	$(INSTALL) -e .
	@touch $@

.venv/installed-dev: pyproject.toml constraints.txt | $(BIN)/python
	@echo "Installing into .venv; the first time takes a few minutes."
	$(INSTALL) -e ".[dev]"
	@touch .venv/installed $@
