PYTHON ?= python3
BIN := .venv/bin

.PHONY: setup test lint demo

setup: .venv/installed

# Python 3.12 has no xtcocotools wheel, and its source builds only against packages already there.
.venv/installed: pyproject.toml setup.py startup/mmhandlift.pth startup/_mmhandlift_startup.py
	test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	$(BIN)/pip install 'numpy<2' cython 'setuptools>=77,<81'
	$(BIN)/pip install --no-build-isolation --no-deps xtcocotools
	$(BIN)/pip install --editable '.[dev]'
	touch $@

test: setup
	$(BIN)/pytest

lint: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

demo: setup
	$(BIN)/mmhandlift predict docs/images/sample.jpg --out-dir demo
	@echo 'The picture is in demo/visualizations, and the joints are in demo/predictions.'
