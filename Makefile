PYTHON ?= python3
BIN := .venv/bin
READY := .venv/.ready

.PHONY: setup scan demo test test-gpu lint bench

setup: $(READY)

$(READY): pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --editable '.[dev]'
	$(BIN)/python -m compileall -q lbp_torch  # as a plain install does; every worker starts sooner
	touch $@

# Exit codes 1 (something is suspect) and 3 (some file is damaged) are finished scans, not errors.
# DIR goes through the environment so that the shell never parses a folder's name.
scan: export SCAN_DIR := $(value DIR)
scan: $(READY)
	@test -n "$$SCAN_DIR" || { echo "Name a folder: make scan DIR=videos/"; exit 2; }
	@case "$$SCAN_DIR" in "~/"*) SCAN_DIR="$$HOME/$${SCAN_DIR#??}";; esac; \
	$(BIN)/lbp-torch scan $(ARGS) -- "$$SCAN_DIR"; code=$$?; [ $$code -le 1 ] || [ $$code -eq 3 ]

demo: $(READY)
	$(BIN)/python scripts/make_demo.py demo/videos
	$(BIN)/lbp-torch scan demo/videos --out demo/scan || [ $$? -eq 1 ]

test: $(READY)
	$(BIN)/pytest

# Without a GPU every one of these tests would skip, which must not look like a pass.
test-gpu: $(READY)
	@$(BIN)/python -c "import sys, torch; torch.cuda.is_available() or sys.exit('PyTorch sees no CUDA GPU here')"
	$(BIN)/pytest -k cuda
	$(BIN)/python scripts/benchmark.py --gpu $(ARGS)

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

bench: $(READY)
	$(BIN)/python scripts/benchmark.py $(ARGS)
