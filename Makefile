# Needs only Python 3.11 or later. Everything is installed into .venv, at the versions in constraints.txt.
PYTHON ?= python3
UV := $(or $(shell uv --version >/dev/null 2>&1 && command -v uv),.tools/bin/uv)
BIN := .venv/bin
# Or each of the hundreds of processes that the tests start would compile every module again.
unexport PYTHONDONTWRITEBYTECODE
# An editable install links each file, so it is made again when a folder gains or loses one.
SOURCES := pyproject.toml constraints.txt \
	$(shell find agents api app cli client commands consumers contracts domain projections store -type d ! -name __pycache__)
INSTALL = @$(UV) pip install --quiet --python .venv --constraint constraints.txt
# A failed try may have left .tools or .venv half made, or with too old a Python, so each is tried and not just looked for.
IS_NEW_ENOUGH := -c 'import sys; sys.exit(sys.version_info < (3, 11))'
UV_IF_NEEDED := $(shell $(UV) --version >/dev/null 2>&1 || echo new-uv)
VENV_IF_NEEDED := $(shell $(BIN)/python $(IS_NEW_ENOUGH) >/dev/null 2>&1 || echo new-venv)

.PHONY: run test test-live check bench pins prices new-venv new-uv check-python

run: .venv/product
	$(BIN)/missionlog run examples/keyless/mission.yaml

test: .venv/dev
	$(BIN)/pytest -n 3 --dist worksteal

# Spends up to a dollar of ANTHROPIC_API_KEY's.
test-live: .venv/dev
	MISSIONLOG_TEST_LIVE=1 $(BIN)/pytest -s -v tests/agents/model/test_live.py

check: .venv/dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: .venv/product | $(UV_IF_NEEDED)
	$(INSTALL) --group bench
	$(BIN)/python bench/run.py --quick

pins: | $(UV_IF_NEEDED)
	$(UV) pip compile --quiet --universal --python-version 3.11 --no-header --no-annotate --upgrade \
		--all-extras --group dev --group bench pyproject.toml -o constraints.txt

prices: .venv/dev
	$(BIN)/python tests/support/list_prices.py > app/list_prices.json

.venv/product: $(SOURCES) $(VENV_IF_NEEDED) | $(UV_IF_NEEDED)
	$(INSTALL) --reinstall-package missionlog --editable .
	@touch $@

.venv/dev: .venv/product | $(UV_IF_NEEDED)
	$(INSTALL) --editable '.[bedrock,mcp,notify,otel,vertex]' --group dev
	@touch $@

new-venv: check-python $(UV_IF_NEEDED)
	@echo "Installing missionlog into .venv"
	@rm -rf .venv
	@$(UV) venv --quiet --python "$$($(PYTHON) -c 'import sys; print(sys.executable)')" .venv

new-uv: check-python
	@$(PYTHON) -m venv --clear .tools
	@.tools/bin/python -m pip install --quiet --disable-pip-version-check uv --constraint constraints.txt

check-python:
	@$(PYTHON) $(IS_NEW_ENOUGH) || { \
		echo "missionlog needs Python 3.11 or later, and $(PYTHON) is $$($(PYTHON) --version 2>/dev/null || echo missing)." \
			"Name another, as in: make PYTHON=python3.12" >&2; \
		exit 1; }
