PYTHON ?= python3
BIN := .venv/bin
QUESTION ?= Which variable names the folder where runs and indexes are kept?

.PHONY: demo test quick check docs recipes

demo: .venv/.local  ## Answer a question about docs/, with the local model and no key.
	$(BIN)/ray-agents ask "$(QUESTION)" --docs docs --effort fast --model local

test: .venv/.dev .venv/node_modules/axe-core  ## Run the tests.
	$(BIN)/pytest --numprocesses 2 --dist loadfile

quick: .venv/.dev  ## Run the tests that need no Ray, model or browser.
	$(BIN)/pytest --numprocesses 2 --dist loadfile -m 'not slow'

check: .venv/.dev  ## Check formatting, lint, types and import layers.
	$(BIN)/ruff format --check .
	$(BIN)/ruff check .
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: .venv/.dev  ## Build the manual as a searchable site, in site/.
	rm -rf site
	$(BIN)/python docs/build.py

recipes: .venv/.dev  ## Test the recipe for Ray Data. Its pyarrow is kept apart, as it slows every actor's start.
	$(BIN)/uv pip install --quiet --python $(BIN)/python --target .venv/arrow pyarrow
	PYTHONPATH=$(CURDIR)/.venv/arrow $(BIN)/pytest tests/test_ray_data.py

$(BIN)/uv:
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --disable-pip-version-check uv

# For the browser tests' check of accessibility, which is skipped without npm.
.venv/node_modules/axe-core: | $(BIN)/uv
	-npm install --prefix .venv --no-save --ignore-scripts --silent axe-core@4

# pip goes first, as it can be pointed at a CPU build of torch, which is several GB smaller than uv's choice.
.venv/.dev: | .venv/torch
.venv/torch: | $(BIN)/uv
	$(BIN)/python -m pip install --quiet --disable-pip-version-check torch==2.13.0
	@touch $@

# .venv/.EXTRA marks that extra as installed. Without bytecode, every actor would compile Ray afresh.
.venv/.%: pyproject.toml | $(BIN)/uv
	$(BIN)/uv pip install --quiet --compile-bytecode --python $(BIN)/python --editable '.[$*]'
	$(BIN)/python -m compileall -q ray_agents
	@touch $@
