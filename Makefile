# `make run` and `make test` need only Python 3.11 or newer. Choose one with `make run PYTHON=python3.12`.
NEW_ENOUGH := import sys; sys.exit(sys.version_info < (3, 11))
PYTHON ?= $(shell for name in python3 python3.13 python3.12 python3.11 python; do \
	$$name -c '$(NEW_ENOUGH)' 2>/dev/null && echo $$name && break; done)
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --disable-pip-version-check
# Asked for torch alone: where this page cannot be reached, pip would wait for it once for every package.
CPU_TORCH := https://download.pytorch.org/whl/cpu/torch/

.PHONY: run test lint demo-model benchmarks browser

run: .venv/.installed
	$(BIN)/trustguard app $(if $(PORT),--port $(PORT))

# Two processes, each with whole files so that fixtures are shared. Threads on top would only wait for each other.
test: .venv/.installed-dev browser
	OMP_NUM_THREADS=1 $(BIN)/pytest -n 2 --dist loadfile --no-loadscope-reorder $(ARGS)

lint: .venv/.installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

demo-model: .venv/.installed
	$(BIN)/python -m trustguard.demo

benchmarks: .venv/.installed-dev browser
	$(INSTALL) --editable '.[benchmarks]'
	$(BIN)/python -m benchmarks $(NAMES)

browser: .venv/.installed-dev
	@command -v chromium || command -v chromium-browser || command -v google-chrome \
		|| $(BIN)/python -m playwright install chromium \
		|| echo "Chromium could not be installed, so the browser tests cannot run."

$(BIN)/pip:
	$(if $(PYTHON),,$(error TrustGuard needs Python 3.11 or newer, and none was found))
	$(PYTHON) -m venv .venv

.venv/.installed: requirements.txt pyproject.toml | $(BIN)/pip
	@echo "Installing TrustGuard's libraries into .venv. The first time takes a few minutes."
	@$(INSTALL) --no-deps --retries 0 --find-links $(CPU_TORCH) $$(grep '^torch' requirements.txt)
	@$(INSTALL) --editable .
	@touch $@

.venv/.installed-dev: .venv/.installed
	$(INSTALL) --editable '.[dev,spark]'
	@touch $@
