# `make run` and `make test` need only Python 3.11 to 3.14. Choose one with `make run PYTHON=python3.12`.
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --disable-pip-version-check
# Asked for torch alone: where this page cannot be reached, pip would wait for it once for every package.
CPU_TORCH := https://download.pytorch.org/whl/cpu/torch/

# Where an interpreter is installed and its version, or nothing if it is missing or not supported.
DESCRIBE := import sys; (3, 11) <= sys.version_info[:2] <= (3, 14) and print(sys.base_prefix, sys.version_info[:2])
describe = $(shell $(1) -c '$(DESCRIBE)' 2>/dev/null)
CANDIDATES := $(BIN)/python python3 python3.14 python3.13 python3.12 python3.11 python
ifndef PYTHON
PYTHON := $(shell for name in $(CANDIDATES); do \
	$$name -c '$(DESCRIBE)' 2>/dev/null | grep -q . && echo $$name && break; done)
endif
WANTED := $(if $(PYTHON),$(call describe,$(PYTHON)))

# A .venv of any other interpreter is made anew.
ifneq ($(or $(WANTED),none),$(call describe,$(BIN)/python))
.PHONY: $(BIN)/pip
endif

.PHONY: run test test-slow lint demo-model benchmarks browser

run: .venv/.installed
	$(BIN)/trustguard app $(if $(PORT),--port $(PORT))

# Two processes, each with whole files so that fixtures are shared. Threads on top would only wait for each other.
# The tests start hundreds of processes, so the package is compiled first, even where Python keeps no bytecode.
test: MARKED := not slow
test-slow: MARKED := slow
test test-slow: .venv/.installed-dev browser
	$(BIN)/python -m compileall -q trustguard
	OMP_NUM_THREADS=1 $(BIN)/pytest -n 2 --dist loadfile --no-loadscope-reorder -m '$(MARKED)' $(ARGS)

lint: .venv/.installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

demo-model: .venv/.installed
	$(BIN)/python -m trustguard.demo

benchmarks: .venv/.installed-dev browser
	$(INSTALL) --no-deps --retries 0 --find-links $(CPU_TORCH) $$(grep -o 'torch==[0-9.]*' pyproject.toml)
	$(INSTALL) --editable '.[benchmarks]'
	$(BIN)/python -m benchmarks $(NAMES)

browser: .venv/.installed-dev
	@command -v chromium || command -v chromium-browser || command -v google-chrome \
		|| $(BIN)/python -m playwright install chromium \
		|| echo "Chromium could not be installed, so the browser tests cannot run."

$(BIN)/pip:
	$(if $(WANTED),,$(error TrustGuard needs Python 3.11 to 3.14, and $(or $(PYTHON),what is on PATH) is not that. \
		Install one, and name it as in `make run PYTHON=python3.13`))
	$(PYTHON) -m venv --clear .venv

.venv/.installed: requirements.txt pyproject.toml $(BIN)/pip
	@echo "Installing TrustGuard's libraries into .venv. The first time takes a few minutes."
	@$(INSTALL) --editable .
	@touch $@

.venv/.installed-dev: .venv/.installed
	$(INSTALL) --editable '.[dev,ocr,spark]'
	@touch $@
