PYTHON ?= python3
VENV := .venv
BIN := $(VENV)/bin
HARNESSES := $(VENV)/harnesses
OLLAMA := $(VENV)/ollama/bin/ollama
PYTEST := $(BIN)/python -m pytest --numprocesses 2 --dist loadfile --no-loadscope-reorder
PIP := $(BIN)/python -m pip install --quiet --constraint constraints.txt

.PHONY: install run test test-live lint constraints

install: $(VENV)/.installed

run: $(VENV)/.installed-local
	$(BIN)/benchrefresh run

test: $(VENV)/.installed
	$(PYTEST)

test-live: $(VENV)/.installed-live $(HARNESSES)/.installed $(OLLAMA)
	BENCHREFRESH_OLLAMA=$(abspath $(OLLAMA)) BENCHREFRESH_HARNESSES=$(abspath $(HARNESSES))/bin $(PYTEST) -m live

lint: $(VENV)/.installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/lint-imports --no-cache
	$(BIN)/mypy

# Pins what is installed now.
constraints: $(VENV)/.installed-live
	$(BIN)/python -m pip freeze --exclude-editable | sed 's/+cpu$$//' > constraints.txt

$(VENV)/.installed: pyproject.toml constraints.txt
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Python 3.11 or later is needed: make PYTHON=python3.11")'
	test -x $(BIN)/python || $(PYTHON) -m venv $(VENV)
	$(PIP) --editable '.[dev]'
	$(BIN)/python -m compileall -q pipeline
	touch $@

$(VENV)/.installed-local: $(VENV)/.installed
	$(PIP) --editable '.[dev,local]'
	touch $@

# `transformers serve`, the real server in the live tests, needs accelerate.
$(VENV)/.installed-live: $(VENV)/.installed-local
	$(PIP) accelerate
	touch $@

# The other harnesses, as their users would have them: apart from benchrefresh and its pins.
$(HARNESSES)/.installed: | $(VENV)/.installed
	$(PYTHON) -m venv $(HARNESSES)
	$(HARNESSES)/bin/python -m pip install --quiet "$$(grep '^torch==' constraints.txt)" \
		'lm-eval[api,hf]==0.4.13' inspect-ai==0.3.298 openai
	touch $@

$(OLLAMA): | $(VENV)/.installed
	micromamba create --yes --quiet --prefix $(abspath $(VENV)/ollama) --channel conda-forge 'ollama=*=cpu*'
