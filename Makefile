SHARED ?= ../shared
BIN := .venv/bin

.PHONY: demo test bench check-install

demo:
	@.ci/install all --or-newer
	$(BIN)/tallybayes train examples/penguins.csv --target species -o penguins.tb

test:
	@.ci/install dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-logo
	$(BIN)/pytest -q -n auto --dist loadgroup

check-install:
	@.ci/install dev
	.ci/check-install

bench:
	@.ci/install bench
	$(BIN)/python -m benchmarks --data $(SHARED)/data $(SUITES)
