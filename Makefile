# Every target sets up its own virtual environment, with the versions in requirements/.
PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --disable-pip-version-check
UV ?= .venv-uv/bin/uv
COMPILE := $(UV) pip compile --quiet --no-header --no-annotate
MACHINES := x86_64-apple-darwin aarch64-apple-darwin x86_64-pc-windows-msvc \
	x86_64-unknown-linux-gnu aarch64-unknown-linux-gnu
TESTS ?= -n auto
STRESS := tests/methods/test_stress.py

.PHONY: demo test lint docs slow calibration reports benchmarks stubs lower-bounds pins

demo: .venv/runtime
	$(BIN)/simstudy run scenarios/quickstart.toml --out out/quickstart

# Each core has a test process, so further threads would only wait for one another.
test slow lower-bounds: export OMP_NUM_THREADS = 1
test slow lower-bounds: export OPENBLAS_NUM_THREADS = 1

test: .venv/development
	$(BIN)/pytest -q -n auto --dist worksteal

lint: .venv/development
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/python -m tools.circles

# The manual as a site. A broken link or a malformed docstring stops it.
docs: .venv/development
	rm -rf site
	$(BIN)/sphinx-build --quiet --fail-on-warning --conf-dir docs . site
	@echo "Open site/index.html"

slow: .venv/development
	$(BIN)/pytest -q -n auto -m slow --ignore $(STRESS)

calibration: .venv/development
	$(BIN)/simstudy check calibration
	$(BIN)/pytest -q -m slow $(STRESS)

reports: .venv/development
	$(BIN)/python reports/render.py

benchmarks: .venv/development
	$(INSTALL) -c requirements/development.txt -r benchmarks/peers.txt
	$(BIN)/python -m benchmarks $(TOPICS)

# What editors and mypy know of each kind's settings. Run it after changing a kind.
stubs: .venv/development
	$(BIN)/python -m tools.stubs

# The tests, on the oldest release of each dependency that pyproject.toml allows.
lower-bounds: | $(UV)
	$(UV) venv --quiet --clear --python $(PYTHON) .venv-oldest
	$(COMPILE) --python .venv-oldest --resolution lowest-direct --only-binary :all: \
		pyproject.toml -o .venv-oldest/oldest.txt
	$(UV) pip install --quiet --python .venv-oldest -r .venv-oldest/oldest.txt -e '.[dev]'
	.venv-oldest/bin/pytest -q $(TESTS)

# Then checks that neither the pins nor `pip install .` would need a compiler on any machine.
pins: | $(UV)
	$(COMPILE) --universal --python-version 3.11 pyproject.toml --extra dev \
		-o requirements/development.txt
	$(COMPILE) --universal --python-version 3.11 pyproject.toml -c requirements/development.txt \
		-o requirements/runtime.txt
	@for machine in $(MACHINES); do for python in 3.11 3.12 3.13; do \
		echo "Wheels for $$machine, Python $$python"; \
		resolve="$(COMPILE) --python-platform $$machine --python-version $$python"; \
		newest=$$($$resolve pyproject.toml) \
		&& echo "$$newest" | $$resolve --only-binary :all: - >/dev/null \
		&& $$resolve --only-binary :all: requirements/runtime.txt >/dev/null || exit 1; \
	done; done

.venv-uv/bin/uv:
	$(PYTHON) -m venv .venv-uv
	.venv-uv/bin/python -m pip install --quiet --disable-pip-version-check uv

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "simstudy needs Python 3.11 or later: make PYTHON=python3.12 ...")'
	$(PYTHON) -m venv .venv

.venv/%: requirements/%.txt pyproject.toml | $(BIN)/python
	$(INSTALL) -r $<
	$(INSTALL) --no-deps -e .
	$(BIN)/python -m compileall -q simstudy
	@touch $@
