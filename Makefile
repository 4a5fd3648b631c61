PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test faults long browser containers kubernetes cluster-50 chaos degraded slow

demo: .venv/installed
	$(BIN)/loadgen evaluate --dataset synthetic --nodes 4 --top 10

# The tests start hundreds of processes, which would each compile the source if no bytecode is kept.
test: .venv/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/python -m compileall -q node bootstrap loadgen trustmesh
	$(BIN)/pytest --ignore tests/faults --numprocesses 3 --dist loadfile

# These tests spend most of their time waiting for timeouts, so many run side by side.
faults: .venv/installed
	$(BIN)/python -m compileall -q node bootstrap loadgen trustmesh
	$(BIN)/pytest tests/faults --numprocesses 6 --dist loadfile

long: .venv/installed
	$(BIN)/pytest -m long

browser: .venv/installed
	$(BIN)/pytest -m browser tests/browser --numprocesses 3 --dist loadfile

containers: .venv/installed
	$(BIN)/pytest -m containers tests/containers $(OPTIONS)

kubernetes: .venv/installed
	$(BIN)/pytest -m kubernetes tests/containers --exitfirst $(OPTIONS)

cluster-50: .venv/installed
	$(BIN)/python -m tests.containers.fifty $(OPTIONS)

chaos: .venv/installed
	$(BIN)/python -m tests.chaos $(OPTIONS)

degraded: .venv/installed
	$(BIN)/python -m tests.chaos.degraded $(OPTIONS)

slow: .venv/installed
	$(BIN)/python -m tests.chaos.slow $(OPTIONS)

.venv/installed: pyproject.toml constraints.txt
	test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[dev]'
	touch $@
