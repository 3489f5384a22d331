PYTHON ?= python3
EXTRAS ?= dev
BIN := .venv/bin
INSTALLED := .venv/installed-$(EXTRAS)
export PATH := $(CURDIR)/$(BIN):$(PATH)

.PHONY: setup demo test quick lint bench lock

setup: $(INSTALLED)

$(INSTALLED): pyproject.toml constraints.txt
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "fairgate needs Python 3.11 or later: try make PYTHON=python3.12")'
	test -x $(BIN)/python || $(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --constraint constraints.txt --editable '.[$(EXTRAS)]'
	touch $@

data/synthetic_cohort.csv: | setup
	$(BIN)/python -m fairgate.example $@

# The monitor exits with 3 when it alerts, as it should here.
demo: data/synthetic_cohort.csv | setup
	$(BIN)/fairgate run
	$(BIN)/python -m fairgate.example_traffic .
	$(BIN)/fairgate monitor; test $$? -eq 3

test: setup
	$(BIN)/pytest --numprocesses 2 --dist loadscope

quick: setup
	$(BIN)/pytest --numprocesses 2 --dist loadscope -m 'not slow'

lint: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# `make bench ONLY="audit ledger"` runs some of them.
bench:
	$(MAKE) setup EXTRAS=dev,bench
	$(BIN)/python -m benchmarks $(ONLY)

# Plain pins, used as constraints: a platform installs only those it needs. PyTorch's build is the user's choice.
lock: setup
	$(BIN)/python -m pip list --format freeze --exclude-editable --exclude pip --exclude torch --exclude uv > constraints.txt
