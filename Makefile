PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
EXAMPLES := relax_chain layered_earth bouncing_ball set_model struct_model
APPLICATIONS := ode_fit eight_schools earth_posterior digit_sums learned_throw particles

MINUTES ?= 10

.PHONY: demo examples docs test test-oldest gpu fuzz fuzz-proof lint bench

demo: $(VENV)/installed
	@set -e; for example in $(EXAMPLES); do $(BIN)/python examples/$$example.py; echo; done

examples: $(VENV)/installed-dev
	@set -e; for example in $(APPLICATIONS); do $(BIN)/python examples/$$example.py; echo; done

docs: $(VENV)/installed-docs
	rm -rf build/site
	$(BIN)/sphinx-build --quiet --fail-on-warning --conf-dir docs/site . build/site
	@echo "Open build/site/index.html"

# In an environment that has CuPy, JAX and PyTorch for the GPU at hand, and pytest.
gpu:
	PYTHONPATH=src $(PYTHON) -c "import cupy; cupy.cuda.Device().synchronize()"
	PYTHONPATH=src $(PYTHON) -m pytest -m gpu tests/devices/test_[klp]*.py
	PYTHONPATH=src $(PYTHON) benchmarks/gpu.py

test: $(VENV)/installed-dev
	$(BIN)/python -m compileall -q src  # for the many tests that start a process
	$(BIN)/pytest -n 2

test-oldest:
	PIP_CONSTRAINT=$(CURDIR)/.ci/oldest.txt $(MAKE) test VENV=.venv-oldest

fuzz: $(VENV)/installed-dev
	PYTHONPATH=tests $(BIN)/python -m fuzz.run --minutes $(MINUTES) $(if $(PROGRAMS),--programs $(PROGRAMS))

fuzz-proof: $(VENV)/installed-dev
	PYTHONPATH=tests $(BIN)/python -m fuzz.planted

lint: $(VENV)/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: $(VENV)/installed-bench
	$(BIN)/python benchmarks/race.py

$(BIN)/pip:
	$(PYTHON) -m venv $(VENV)

$(VENV)/installed: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --disable-pip-version-check --editable .
	@touch $@

$(VENV)/installed-%: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --disable-pip-version-check --editable '.[$*]'
	@touch $@ $(VENV)/installed
