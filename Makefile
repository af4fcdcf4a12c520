PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --constraint constraints.txt --editable
SOURCE := launch pipeline transforms reader records common

.PHONY: demo test test-slow lint bench

demo: .venv/.core
	$(BIN)/python examples/draw_shapes.py demo/shapes
	$(BIN)/shardwright build demo/shapes -o demo/out --resize 64 --shards 4 --overwrite
	$(BIN)/shardwright verify demo/out

test: .venv/.dev
	$(BIN)/python -m pytest -q -n 2 --dist worksteal -m "not slow"

test-slow: .venv/.dev
	$(BIN)/python -m pytest -q -m slow

# mypy names modules after their folders, so it gets the checkout under the name of the namespace.
lint: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	mkdir -p .mypy_cache/root && ln -sfn "$(CURDIR)" .mypy_cache/root/shardwright
	cd .mypy_cache/root && ../../$(BIN)/mypy --config-file ../../pyproject.toml --cache-dir .. $(SOURCE:%=shardwright/%)

PHOTOS ?= ../shared/data/photos
CAMERA ?= ../shared/data/camera
bench: .venv/.dev
	$(BIN)/python benchmarks/compare.py "$(PHOTOS)" --camera "$(CAMERA)" $(BENCH)

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/.core: pyproject.toml setup.py constraints.txt | $(BIN)/python
	$(INSTALL) .
	touch $@

.venv/.dev: pyproject.toml setup.py constraints.txt | $(BIN)/python
	$(INSTALL) ".[dev]"
	touch $@ .venv/.core
