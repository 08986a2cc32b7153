PYTHON ?= python3
OLDEST_PYTHON ?= python3.11
NEWEST_PYTHON ?= python3.14
BIN := .venv/bin

.PHONY: sweep test test-slow check oldest newest gpu-check pin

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

INSTALL = $(BIN)/uv pip install --quiet --python .venv/$@
FREEZE = $(BIN)/uv pip freeze --quiet --exclude-editable --python .venv/$@ > .venv/$@/pins.txt
define SMOKE_TEST
	$(INSTALL) --constraint .venv/$@/pins.txt --editable . beartype hypothesis openpyxl pytest
	grep -E '^(flax|jax|numpy|pandas)==' .venv/$@/pins.txt
	.venv/$@/bin/pytest -W default tests/test_kernels.py tests/test_smoke.py tests/test_table_forms.py
endef

# Each dependency at its lower bound.
oldest: .venv/ready
	$(OLDEST_PYTHON) -m venv --clear --without-pip .venv/$@
	$(INSTALL) --resolution lowest-direct --requirement pyproject.toml
	$(FREEZE)
	$(SMOKE_TEST)

# The newest JAX and its kin come first and are then pinned, so this fails if uat would downgrade one.
newest: .venv/ready
	$(NEWEST_PYTHON) -m venv --clear --without-pip .venv/$@
	$(INSTALL) flax jax matplotlib numpy optax pandas scipy
	$(FREEZE)
	! $(BIN)/uv pip list --quiet --outdated --python .venv/$@ | grep -E '^jax(lib)? '
	$(SMOKE_TEST)

# Needs Linux and no GPU. JAX's CUDA plugin takes several GB, so it has an environment of its own.
gpu-check: .venv/cuda/ready
	.venv/cuda/bin/python scripts/gpu_check.py

.venv/cuda/ready: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv/cuda
	.venv/cuda/bin/python -m pip install --quiet --constraint constraints.txt --editable '.[cuda12]'
	touch $@

.venv/ready: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --constraint constraints.txt --editable '.[dev]'
	touch $@

# Run it after changing a dependency in pyproject.toml.
pin:
	$(BIN)/uv pip compile pyproject.toml --extra dev --universal --python-version 3.11 \
		--no-header --no-annotate --quiet --output-file constraints.txt
