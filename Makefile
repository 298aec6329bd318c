# Every target sets up what it needs in a local virtual environment.
PYTHON ?= python3
NEWEST_PYTHON ?= python3.14
PORT ?= 8000
BIN := .venv/bin
INSTALLED := .venv/installed
# Without their dependencies, so that pip cannot change the PyTorch that is there.
VISION := --no-deps --constraint tests/libraries/requirements.txt torchvision safetensors

.PHONY: demo test test-samples test-libraries lint bench test-versions test-oldest test-newest test-pyodide
.PHONY: playground playground-site test-playground

demo: $(INSTALLED)
	$(BIN)/python -m reference
	@printf '\nexamples/linear_regression.py on PyTorch:\n'
	@$(BIN)/python examples/linear_regression.py
	@printf '\nThe same file on minigrad:\n'
	@$(BIN)/python -m minigrad examples/linear_regression.py

# One thread for each worker: the tests are small, and the workers already fill the cores.
test: $(INSTALLED)
	OMP_NUM_THREADS=1 $(BIN)/python -m pytest -q -n auto --dist worksteal

# All of PyTorch's op samples under vmap, forward mode and compile, and every script compiled. `test` runs a few.
test-samples: $(INSTALLED)
	ALL_SAMPLES=1 OMP_NUM_THREADS=1 $(BIN)/python -m pytest -q -n auto --dist worksteal tests/func tests/compiler

# The libraries run on the stand-in, with no PyTorch. PyTorch, in the usual environment, borrows them from there.
test-libraries: $(INSTALLED) .venv-libraries/installed
	OMP_NUM_THREADS=1 $(BIN)/python -m pytest -q -n auto tests/libraries --libraries-python .venv-libraries/bin/python

lint: $(INSTALLED)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# These two variables hold OpenBLAS to an older kernel, which would slow NumPy and not PyTorch.
bench: $(INSTALLED)
	env -u OPENBLAS_CORETYPE -u OPENBLAS_L2_SIZE $(BIN)/python -m benchmarks $(ARGS)

test-versions: test-oldest test-newest

test-oldest: .venv-oldest/installed
	OMP_NUM_THREADS=1 .venv-oldest/bin/python -m pytest -q $(or $(ARGS),-n auto --dist worksteal)

# minigrad runs on the newest Python, beside no PyTorch; what it is compared with runs in the usual environment.
test-newest: $(INSTALLED) .venv-newest/installed
	.venv-newest/bin/python -m pytest -q tests/core/test_strain.py
	OMP_NUM_THREADS=1 $(BIN)/python -m pytest -q --child-python .venv-newest/bin/python \
		tests/test_child_python.py tests/compat/test_dropin.py tests/test_examples.py tests/test_scripts.py

test-pyodide: $(INSTALLED)
	$(BIN)/python tests/pyodide/run.py

playground: playground-site
	.venv-playground/bin/python -m http.server --bind 127.0.0.1 --directory out/playground $(PORT)

playground-site: .venv-playground/installed playground/node_modules/.package-lock.json
	.venv-playground/bin/python -m playground.build

# The page, and the lesson's notebook in Jupyter, both in the Chromium that is on the PATH.
test-playground: playground-site
	.venv-playground/bin/python -m pip install --quiet pytest playwright notebook
	.venv-playground/bin/python -m pytest -q playground/tests $(ARGS)

# The playground needs no PyTorch, so it has a small environment of its own. NumPy's wheel must suit its Pyodide.
.venv-playground/installed: playground/package.json
	$(PYTHON) -m venv --clear .venv-playground
	.venv-playground/bin/python -m pip install --quiet numpy markdown-it-py
	.venv-playground/bin/python -m pip download --quiet --dest .venv-playground/wasm --only-binary :all: \
		--python-version 3.14 --platform pyemscripten_2026_0_wasm32 --no-deps numpy
	touch $@

playground/node_modules/.package-lock.json: playground/package-lock.json
	cd playground && npm ci --ignore-scripts

$(INSTALLED): pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --editable ".[reference,dev]"
	$(BIN)/python -m pip install --quiet $(VISION)
	$(BIN)/python -m compileall -q minigrad reference
	touch $@

# Each "name>=version" in pyproject.toml is held at that version.
.venv-oldest/installed: pyproject.toml
	$(PYTHON) -m venv --clear .venv-oldest
	grep -oE '[a-z0-9-]+>=[0-9.]+' $< | sed 's/>=/==/' > .venv-oldest/floors.txt
	.venv-oldest/bin/python -m pip install --quiet --constraint .venv-oldest/floors.txt --editable ".[reference,dev]"
	.venv-oldest/bin/python -m pip install --quiet $(VISION)
	touch $@

.venv-libraries/installed: pyproject.toml standin/pyproject.toml standin/torch/__init__.py tests/libraries/requirements.txt
	$(PYTHON) -m venv --clear .venv-libraries
	.venv-libraries/bin/python -m pip install --quiet --editable . ./standin
	.venv-libraries/bin/python -m pip install --quiet --requirement tests/libraries/requirements.txt
	touch $@

.venv-newest/installed: pyproject.toml
	$(NEWEST_PYTHON) -m venv --clear .venv-newest
	.venv-newest/bin/python -m pip install --quiet --editable ".[bfloat16]" pytest matplotlib scikit-learn
	touch $@
