# make train ARGS="--env MsPacman-v0"    TORCH=cpu, cuda or cu126 installs that build of torch
PYTHON ?= python3
TORCH ?= auto
BIN := .venv/$(if $(filter Windows_NT,$(OS)),Scripts,bin)

# A build that is asked for by name is always checked against the installed one.
REQUESTED := $(if $(filter auto,$(TORCH)),,check-torch)

.PHONY: train test test-unit lint setup check-torch

train: .venv/.installed
	$(BIN)/python main.py $(ARGS)

test: .venv/.installed-dev
	$(BIN)/python -m pytest --numprocesses 4 --dist worksteal $(ARGS)

test-unit: .venv/.installed-dev
	$(BIN)/python -m pytest --numprocesses 2 tests/unit $(ARGS)

lint: .venv/.installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

setup: .venv/.installed

.venv/.installed: setup.cfg $(REQUESTED)
	$(PYTHON) tools/bootstrap.py --torch $(TORCH)
	touch $@

.venv/.installed-dev: setup.cfg $(REQUESTED)
	$(PYTHON) tools/bootstrap.py --torch $(TORCH) --dev
	touch $@ .venv/.installed
