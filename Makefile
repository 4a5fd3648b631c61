PYTHON ?= python3
BIN := .venv/bin

.PHONY: containers cluster-50 demo test browser

demo: .venv/installed
	$(BIN)/loadgen evaluate --dataset synthetic --nodes 4 --top 10

test: .venv/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/pytest --numprocesses 4 --dist loadfile

containers: .venv/installed
	$(BIN)/pytest -m containers tests/containers

cluster-50: .venv/installed
	$(BIN)/python -m tests.containers.fifty $(OPTIONS)

browser: .venv/installed
	$(BIN)/pytest -m browser tests/browser --numprocesses 3 --dist loadfile

.venv/installed: pyproject.toml constraints.txt
	test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[dev]'
	touch $@
