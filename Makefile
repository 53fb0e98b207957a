# Each target creates .venv and fetches what it needs.
PYTHON ?= python3
BIN := .venv/bin

.PHONY: install demo test lint test-slurm test-install gpu

install: .venv/.installed

.venv/.installed: pyproject.toml requirements.txt constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[dev]'
	$(BIN)/python -m augcheck.resources
	touch $@

demo: install
	$(BIN)/python examples/sample_reviews.py demo
	$(BIN)/augcheck --train_file demo/reviews.csv --output_dir demo

test: install
	$(BIN)/pytest -q -n 2 --dist loadfile

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

test-slurm: install
	$(BIN)/pytest -q -m slurm

test-install: install
	$(BIN)/pytest -q -m install

# This one installs and fetches nothing. Give it a Python that has CUDA's torch: make gpu PYTHON=.venv/bin/python
gpu:
	PYTHONPATH="$(CURDIR):$$PYTHONPATH" $(PYTHON) benchmarks/gpu.py
