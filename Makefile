# Each target creates .venv and fetches what it needs. PYTHON only has to be able to install uv.
#   make install TORCH=cpu                          the small build of torch, for a machine without a GPU
#   make install TORCH=cu126 PYTHON_VERSION=3.14    for a V100
PYTHON ?= python3
PYTHON_VERSION ?= $(shell cat .python-version)
TORCH ?=
BIN := .venv/bin
UV := .venv-uv/bin/uv

.PHONY: install demo test lint test-slurm test-install gpu

install: .venv/.installed

$(UV):
	$(PYTHON) -m venv .venv-uv
	.venv-uv/bin/pip install --quiet uv

.venv/.installed: pyproject.toml requirements.txt .python-version | $(UV)
	test -x $(BIN)/python || $(UV) venv --quiet --seed --python $(PYTHON_VERSION) .venv
	$(UV) pip install --quiet --python .venv --compile-bytecode $(if $(TORCH),--torch-backend $(TORCH)) --editable '.[dev]'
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
