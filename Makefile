# Each target sets up what it needs. Python packages go in .venv.

PYTHON ?= python3
BIN := .venv/bin
# With a test process on each core, more threads would only spin.
PYTEST := OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 $(BIN)/pytest --numprocesses 2 --dist worksteal --ignore tests/test_alex_behavior.py
DEMO := --output_root outputs/demo
CARDS := outputs/demo/cards
FINDINGS := outputs/findings

# Packages are compiled as they are first used, and tests start many processes.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: setup demo findings check test test-real test-firefox lint system

setup: .venv/.product

# All six stages, with the small local model. Your own cards and results are left alone.
demo: setup
	$(BIN)/python role-card/combination.py --output $(CARDS)/rawcards.jsonl
	$(BIN)/python role-card/filteration.py --input $(CARDS)/rawcards.jsonl \
		--output $(CARDS)/filtercards.jsonl --clean_output $(CARDS)/cleancards.jsonl
	$(BIN)/python role-card/compile.py --input $(CARDS)/cleancards.jsonl --output $(CARDS)/compiledcards.jsonl
	$(BIN)/python role-card/sample.py --input $(CARDS)/compiledcards.jsonl --output $(CARDS)/sampledcards.jsonl
	$(BIN)/python get_response.py $(DEMO) --role_card_path $(CARDS)/sampledcards.jsonl
	$(BIN)/python evaluate.py $(DEMO)

# The tables and the picture of docs/findings.md, from the stored episodes. No model is loaded.
findings: setup
	rm -rf $(FINDINGS)
	$(BIN)/python studies/memory/findings.py $(FINDINGS) docs/images/findings.svg

# The quick tier. Slow files that import torch are left out by name, since collecting them is slow too.
check: lint
	$(PYTEST) -m "not slow and not real" --ignore tests/models/test_local.py

test:
	$(MAKE) --no-print-directory --jobs 2 lint system
	$(PYTEST)

# Whole runs with real models. The first run downloads 7 GB.
test-real: .venv/.dev system
	$(BIN)/pip install --quiet --no-compile --editable '.[test-real]'
	$(BIN)/pytest -m real tests/report

# The pages' tests in Debian's Firefox, which later versions of Playwright cannot drive.
test-firefox: .venv/.dev
	tools/setup_sandbox.sh chromium firefox-esr fonts-wqy-microhei
	$(BIN)/pip install --quiet --target .venv/firefox playwright==1.57.0
	FIREFOX=$$(command -v firefox-esr) PYTHONPATH=.venv/firefox $(PYTEST) tests/report

lint: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/lint-imports
	$(BIN)/mypy

# Both sandbox back ends and a browser, from Debian.
system:
	tools/setup_sandbox.sh chromium fonts-wqy-microhei

.venv/.product: requirements.txt pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --no-compile --requirement requirements.txt --editable .
	touch $@

.venv/.dev: .venv/.product
	$(BIN)/pip install --quiet --no-compile --editable '.[cluster,dev]'
	touch $@
