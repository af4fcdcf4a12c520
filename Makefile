PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --constraint constraints.txt --editable
SOURCE := launch pipeline transforms reader records common

.PHONY: demo test test-slow test-runners lint bench

demo: .venv/.core
	$(BIN)/python examples/draw_shapes.py demo/shapes
	$(BIN)/shardwright build demo/shapes -o demo/out --resize 64 --shards 4 --overwrite
	$(BIN)/shardwright verify demo/out

test: .venv/.dev
	$(BIN)/python -m pytest -q -n 2 --dist worksteal -m "not slow and not cluster"

test-slow: .venv/.dev
	tests/install_torch.sh
	$(BIN)/python -m pytest -q -n 2 --dist worksteal -m slow

# Some of these servers cannot be told to listen only on loopback, so they get a network that has nothing else.
test-runners: .venv/.dev
	tests/clusters/install.sh $(BIN)/python
	unshare --map-root-user --net sh -c 'ip link set lo up && $(BIN)/python -m pytest -q -rs tests/clusters $(ONLY)'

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
