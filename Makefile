PYTHON ?= python3
BIN := .venv/bin
# PyPI's torch for Linux brings 5 GB of CUDA. `make run CUDA=1` takes it even where no GPU is detected.
CUDA ?= $(shell nvidia-smi --list-gpus 2>/dev/null)
CPU_TORCH := $(if $(CUDA),,--extra-index-url https://download.pytorch.org/whl/cpu)

.PHONY: run test lint pytest test-faults test-gpu test-slurm bench bytecode

run: .venv/installed
	$(BIN)/snakemake --cores all

test: bytecode
	$(MAKE) --jobs=2 lint pytest

lint: .venv/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache
	$(BIN)/snakefmt --check Snakefile workflow

pytest: bytecode
	$(BIN)/pytest -rs --numprocesses 2 --dist loadgroup

test-faults: bytecode
	$(BIN)/pytest --numprocesses 2 tests/faults.py

test-gpu: .venv/installed
	RELKEEP_TEST_GPU=1 $(BIN)/pytest -rs tests/gpu.py

test-slurm: .venv/installed
	PATH="$(CURDIR)/$(BIN):$$PATH" tests/slurm.sh

bench: bytecode
	$(BIN)/python bench/model.py
	$(BIN)/python bench/growth.py
	$(BIN)/python bench/release.py
	$(BIN)/python bench/server.py
	$(BIN)/python bench/precision.py
	$(BIN)/python bench/sckd.py
	$(BIN)/python bench/workflow.py rerun
	$(BIN)/python bench/corpus.py

# Under PYTHONDONTWRITEBYTECODE, every short-lived process would otherwise recompile the library.
bytecode: .venv/installed
	$(BIN)/python -m compileall -q src

.venv/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	@echo "Installing torch $(if $(CUDA),with CUDA (5 GB),for the CPU), and then the rest"
	$(BIN)/pip install --quiet --retries 1 --constraint constraints.txt $(CPU_TORCH) torch
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[serve,dev]'
	touch $@
