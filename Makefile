# Every target sets up its own virtual environment, with the versions in requirements/.
PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --disable-pip-version-check

.PHONY: demo test lint slow calibration reports benchmarks pins

demo: .venv/runtime
	$(BIN)/simstudy run scenarios/quickstart.toml --out out/quickstart

test: .venv/development
	$(BIN)/pytest -q -n auto

lint: .venv/development
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

slow: .venv/development
	$(BIN)/pytest -q -n auto -m slow

calibration: .venv/runtime
	$(BIN)/simstudy check calibration

reports: .venv/runtime
	$(BIN)/python reports/render.py

benchmarks: .venv/development
	$(INSTALL) -c requirements/development.txt -r benchmarks/peers.txt
	$(BIN)/python -m benchmarks $(TOPICS)

# Needs uv.
pins:
	uv pip compile --quiet --universal --python-version 3.11 --no-header --no-annotate \
		pyproject.toml --extra dev -o requirements/development.txt
	uv pip compile --quiet --universal --python-version 3.11 --no-header --no-annotate \
		pyproject.toml -c requirements/development.txt -o requirements/runtime.txt

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "simstudy needs Python 3.11 or later: make PYTHON=python3.12 ...")'
	$(PYTHON) -m venv .venv

.venv/%: requirements/%.txt pyproject.toml | $(BIN)/python
	$(INSTALL) -r $<
	$(INSTALL) --no-deps -e .
	$(BIN)/python -m compileall -q simstudy
	@touch $@
