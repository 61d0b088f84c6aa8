PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test lint audit benchmark endurance fuzz

demo: .venv/installed
	$(BIN)/grader demo

test: .venv/installed
	$(BIN)/pytest -q -n 2 --dist loadfile

lint: .venv/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache --no-logo
	$(BIN)/grader build --check
	$(BIN)/grader build --check --course benchmarks/comparison

audit: .venv/installed
	$(BIN)/grader audit

benchmark: .venv/installed
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[benchmark]'
	$(BIN)/python -m benchmarks

endurance: .venv/installed
	$(BIN)/pytest -q tests/kit/endurance.py

fuzz: .venv/installed
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[fuzz]'
	for target in reply submission download; do $(BIN)/python tests/kit/fuzz.py $$target || exit; done

.venv/installed: pyproject.toml constraints.txt
	$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Python 3.11 or later is needed. Try: make PYTHON=python3.11")'
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[dev]'
	touch $@
