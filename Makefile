PYTHON ?= python3
NEWEST_PYTHON ?= python3.13
BIN := .venv/bin

.PHONY: sweep test test-slow check newest gpu-check pin

sweep: .venv/ready
	$(BIN)/python scripts/sweep.py activation=tanh 'width=range(1,100)'

test: .venv/ready
	$(BIN)/pytest -n 2 --dist worksteal -m "not slow"

test-slow: .venv/ready
	$(BIN)/pytest -n 2 --dist worksteal -m slow

check: .venv/ready
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# The pins suit Python 3.11, and the newest JAX needs a later one.
newest:
	$(NEWEST_PYTHON) -m venv --clear .venv/newest
	.venv/newest/bin/python -m pip install --quiet --editable . beartype hypothesis pytest
	.venv/newest/bin/python -m pip list | grep '^jax '
	.venv/newest/bin/pytest -W default tests/test_kernels.py tests/test_smoke.py

# Needs Linux and no GPU. JAX's CUDA plugin takes several GB, so it has an environment of its own.
gpu-check: .venv/cuda/ready
	.venv/cuda/bin/python scripts/gpu_check.py

.venv/cuda/ready: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv/cuda
	.venv/cuda/bin/python -m pip install --quiet --constraint constraints.txt --editable '.[cuda]'
	touch $@

.venv/ready: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --constraint constraints.txt --editable '.[dev]'
	touch $@

# Needs uv. Run it after changing a dependency in pyproject.toml.
pin:
	uv pip compile pyproject.toml --extra dev --universal --python-version 3.11 \
		--no-header --no-annotate --quiet --output-file constraints.txt
