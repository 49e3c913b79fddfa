PYTHON ?= python3
BIN := .venv/$(if $(filter Windows_NT,$(OS)),Scripts,bin)

.PHONY: install demo test lint fix

install: .venv/.installed

# Compiling on every core is quicker than pip. Some packages ship files that are not meant to compile.
.venv/.installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --no-compile --constraint constraints.txt --editable '.[papers,bench,server,dev]'
	-$(BIN)/python -m compileall -qq -j 0 src .venv
	touch $@

demo: install
	$(BIN)/everlearn demo

test: install
	OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses 2 --dist loadfile

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy --num-workers 2
	$(BIN)/mypy --platform win32 --no-site-packages --no-warn-unused-ignores --cache-dir .mypy_cache/win32
	$(BIN)/lint-imports

fix: install
	$(BIN)/ruff format .
	$(BIN)/ruff check --fix .
