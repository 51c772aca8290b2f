PYTHON ?= python3
SHARED ?= ../shared
BIN := .venv/bin

.PHONY: demo test bench check-install check-bounds

demo: .venv/.has-all
	$(BIN)/tallybayes train examples/penguins.csv --target species -o penguins.tb

test: .venv/.has-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-logo
	$(BIN)/pytest -q -n auto --dist loadgroup

check-install check-bounds: .venv/.has-dev
	.ci/$@

bench: .venv/.has-bench
	$(BIN)/python -m benchmarks --data $(SHARED)/data $(SUITES)

.venv/.has-%: pyproject.toml
	test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --editable ".[$*]"
	touch $@

.PRECIOUS: .venv/.has-%
