# make train ARGS="--env MsPacman-v0"    TORCH=cpu or TORCH=cuda overrides the search for a GPU
PYTHON ?= python3
TORCH ?= auto
BIN := .venv/$(if $(filter Windows_NT,$(OS)),Scripts,bin)

.PHONY: train test lint setup

train: .venv/.installed
	$(BIN)/python main.py $(ARGS)

test: .venv/.installed-dev
	$(BIN)/python -m pytest --numprocesses 2 --dist worksteal $(ARGS)

lint: .venv/.installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

setup: .venv/.installed

.venv/.installed: setup.cfg
	$(PYTHON) tools/bootstrap.py --torch $(TORCH)
	touch $@

.venv/.installed-dev: setup.cfg
	$(PYTHON) tools/bootstrap.py --torch $(TORCH) --dev
	touch $@ .venv/.installed
