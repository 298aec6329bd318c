# Every target sets up what it needs in a local virtual environment.
PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/installed

.PHONY: demo test lint bench test-pyodide

demo: $(INSTALLED)
	$(BIN)/python -m reference
	@printf '\nexamples/linear_regression.py on PyTorch:\n'
	@$(BIN)/python examples/linear_regression.py
	@printf '\nThe same file on minigrad:\n'
	@$(BIN)/python -m minigrad examples/linear_regression.py

# One thread for each worker: the tests are small, and the workers already fill the cores.
test: $(INSTALLED)
	OMP_NUM_THREADS=1 $(BIN)/python -m pytest -q -n auto --dist worksteal

lint: $(INSTALLED)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# These two variables hold OpenBLAS to an older kernel, which would slow NumPy and not PyTorch.
bench: $(INSTALLED)
	env -u OPENBLAS_CORETYPE -u OPENBLAS_L2_SIZE $(BIN)/python -m benchmarks $(ARGS)

test-pyodide: $(INSTALLED)
	$(BIN)/python tests/pyodide/run.py

$(INSTALLED): pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --editable ".[reference,dev]"
	$(BIN)/python -m compileall -q minigrad reference
	touch $@
