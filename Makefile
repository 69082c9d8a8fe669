# Needs only Python 3.11 or later. Everything is installed into .venv, at the versions in constraints.txt.
PYTHON ?= python3
UV := $(or $(shell uv --version >/dev/null 2>&1 && command -v uv),.tools/bin/uv)
BIN := .venv/bin
# An editable install links each file, so it is made again when a folder gains or loses one.
SOURCES := pyproject.toml constraints.txt \
	$(shell find agents api app cli client commands consumers contracts domain projections store -type d ! -name __pycache__)
INSTALL = @$(UV) pip install --quiet --python .venv --constraint constraints.txt

.PHONY: run test check bench pins

run: .venv/product
	$(BIN)/missionlog run examples/keyless/mission.yaml

test: .venv/dev
	$(BIN)/pytest -n 3 --dist worksteal

check: .venv/dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: .venv/product
	$(INSTALL) --group bench
	$(BIN)/python bench/run.py --quick

pins: | $(UV)
	$(UV) pip compile --quiet --universal --python-version 3.11 --no-header --no-annotate --upgrade \
		--all-extras --group dev --group bench pyproject.toml -o constraints.txt

.venv/product: $(SOURCES) | $(BIN)/python
	$(INSTALL) --reinstall-package missionlog --editable .
	@touch $@

.venv/dev: .venv/product
	$(INSTALL) --editable '.[mcp,notify,otel]' --group dev
	@touch $@

$(BIN)/python: | $(UV)
	@echo "Installing missionlog into .venv"
	@$(UV) venv --quiet --python $(PYTHON) .venv

.tools/bin/uv:
	@$(PYTHON) -m venv .tools
	@.tools/bin/python -m pip install --quiet --disable-pip-version-check uv --constraint constraints.txt
