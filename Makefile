VERSION := $(shell cat .python-version)
BIN := .venv/bin
IS_WANTED := -c 'import sys; sys.exit(not sys.version.startswith("$(VERSION)."))'

# The first interpreter of the wanted version. `make PYTHON=...` names another.
PYTHON ?= $(shell for python in python$(VERSION) python3 python \
	"$$(uv python find --system $(VERSION) 2>/dev/null)"; \
	do "$$python" $(IS_WANTED) 2>/dev/null && echo "$$python" && break; done)

# An environment that another Python made counts as out of date.
STALE := $(shell $(BIN)/python $(IS_WANTED) 2>/dev/null || echo stale)

.PHONY: setup demo test lint stale

setup: .venv/installed

.venv/installed: pyproject.toml constraints.txt $(STALE)
	@"$(PYTHON)" $(IS_WANTED) 2>/dev/null || { \
		echo "cxr-jax needs Python $(VERSION), as TensorFlow has no build for a later one."; \
		echo "Install it with 'uv python install $(VERSION)' or 'pyenv install $(VERSION)', or from python.org."; \
		echo "Then run make again, with PYTHON=/path/to/python$(VERSION) if it is not on the PATH."; \
		exit 1; } >&2
	$(if $(STALE),"$(PYTHON)" -m venv --clear .venv)
	$(BIN)/python -m pip install --quiet --constraint constraints.txt --editable '.[dev]'
	touch $@

demo: setup
	$(BIN)/cxr-jax train --config demo

test: setup
	$(BIN)/python -m pytest -q -n 2

lint: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
