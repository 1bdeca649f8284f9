PYTHON ?= python3
BIN := .venv/bin
DATA ?=

.PHONY: setup demo test test-promises test-full test-arm lint docs constraints android

setup: .venv/.ready

# uv installs torch many times faster than pip, and keeps a cache. It uses the system's certificates.
.venv/.ready: setup.cfg constraints.txt
	test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint constraints.txt uv
	UV_SYSTEM_CERTS=1 $(BIN)/uv pip install --quiet --python $(BIN)/python --compile-bytecode \
		--constraint constraints.txt --editable ".[all,dev]"
	touch $@

demo: setup
	$(BIN)/leafedge demo $(DATA)

# One thread a worker: tiny models gain nothing from more, and idle OpenMP threads spin.
test: setup
	OMP_NUM_THREADS=1 $(BIN)/pytest -m "not full" -n auto --maxprocesses 4 --dist loadfile

# The slow tests of what users rely on most. CI runs them after `test`.
PROMISES := tests/browser/test_app.py tests/browser/test_troubles.py \
	tests/devices/deploying/test_deploy.py tests/devices/deploying/test_interruptions.py \
	tests/training/test_small_data.py tests/test_new_farms.py \
	tests/browser/test_team.py::test_a_phone_adds_a_crop_sends_it_once_and_gets_the_new_model \
	'tests/test_real_accuracy.py::test_a_starter_keeps_its_published_figure[starter-small]' \
	'tests/test_installs.py::test_the_device_side_works_without_torch[wheel]'

test-promises: setup
	OMP_NUM_THREADS=1 $(BIN)/pytest -m full -n auto --maxprocesses 4 $(PROMISES)

# Real-photo accuracy, every architecture and installs into new venvs. ONLY="-k ..." picks a part.
test-full: setup
	$(BIN)/pytest -m "full and not arm" $(ONLY)

# The boards' kits on emulated aarch64. The systems that it unpacks are kept in .pytest_cache.
test-arm: setup
	tests/arm/install-tools.sh
	OMP_NUM_THREADS=1 $(BIN)/pytest -m arm tests/arm $(ONLY)

android: setup
	PYTHON=$(abspath $(BIN)/python) android/check.sh

node_modules/.ready: package.json package-lock.json
	npm ci
	touch $@

lint: setup node_modules/.ready
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	npm run --silent lint

docs: setup
	$(BIN)/mkdocs build --quiet --strict

# Pins what is installed now. Run it after the tests pass with new versions.
constraints:
	$(BIN)/uv pip freeze --python $(BIN)/python --exclude-editable --exclude pip > constraints.txt
