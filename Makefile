VERSION := $(shell cat .python-version)
PYTHON ?= python$(VERSION)
BIN := .venv/bin
PACKAGING := pyproject.toml setup.py $(wildcard startup/*.*)

.PHONY: demo setup test lint

demo: .venv/base
	$(BIN)/mmhandlift predict docs/images/sample.jpg --out-dir demo
	@echo 'The picture is in demo/visualizations, and the joints are in demo/predictions.'

setup: .venv/everything

test: setup
	$(BIN)/pytest

lint: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

.venv/base: $(PACKAGING) | $(BIN)/pip
	@$(BIN)/python -c 'import sys; sys.exit(sys.version_info < (3, 14))' || { \
	  echo '.venv was made with an older Python. Delete it, and run make again.' >&2; exit 1; }
	$(BIN)/pip install --no-compile --editable .
	touch $@

.venv/everything: .venv/base
	$(BIN)/mmhandlift install-train
	$(BIN)/pip install --editable '.[dev]'
	touch $@

$(BIN)/pip:
	@$(PYTHON) -c '' 2>/dev/null || { \
	  echo 'Cannot run $(PYTHON). ONNX Runtime has no build for a later Python yet.' >&2; \
	  echo 'Get it with `uv python install $(VERSION)`, with pyenv or from python.org,' >&2; \
	  echo 'or name it: make PYTHON=/path/to/python$(VERSION)' >&2; exit 1; }
	$(PYTHON) -m venv .venv
