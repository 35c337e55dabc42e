PYTHON ?= python3
PYTHON_VERSION := $(shell cat .python-version)
BIN := .venv/bin
UV := .tools/bin/uv
READY := .venv/.ready
DEEPSPEED := .venv/.deepspeed
RIVALS := .rivals/.ready
MASSIVE ?= public:massive/en-US
SNIPS ?= public:snips

export AXOLOTL_DO_NOT_TRACK := 1
export HF_HUB_DISABLE_TELEMETRY := 1

.PHONY: install demo test test-distributed test-gpu bench lint format

install: $(READY)

demo: $(READY)
	$(BIN)/ppcl demo

test: $(READY)
	$(BIN)/pytest -q --numprocesses logical --maxprocesses 4 --dist loadfile

test-distributed: $(DEEPSPEED)
	$(BIN)/pytest -q tests/distributed

test-gpu: $(DEEPSPEED)
	$(BIN)/pytest -q tests/gpu

bench: $(READY) $(RIVALS)
	$(BIN)/python -m eval.speed --massive $(MASSIVE) --snips $(SNIPS) --augmenters .rivals/bin/python

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-logo

format: $(READY)
	$(BIN)/ruff format .
	$(BIN)/ruff check --fix .

# uv installs Axolotl in a minute, and finds or fetches the Python of .python-version whichever Python starts it.
$(UV):
	$(PYTHON) -m venv .tools
	.tools/bin/pip install --quiet uv

$(READY): pyproject.toml .python-version | $(UV)
	$(UV) venv --quiet --clear --seed --python $(PYTHON_VERSION) .venv
	$(UV) pip install --quiet --python $(BIN)/python --compile-bytecode --editable . --group dev
	touch $@

$(DEEPSPEED): $(READY)
	$(UV) pip install --quiet --python $(BIN)/python --compile-bytecode --editable ".[deepspeed]"
	touch $@

$(RIVALS): pyproject.toml .python-version | $(UV)
	$(UV) venv --quiet --clear --python $(PYTHON_VERSION) .rivals
	$(UV) pip install --quiet --python .rivals/bin/python --compile-bytecode --group bench
	touch $@
