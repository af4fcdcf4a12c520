#!/usr/bin/env bash
# Installs PyTorch and this checkout into .runners/torch, for the examples that need both. Without micromamba, their
# tests are skipped. It is conda-forge's build for the CPU, because PyPI's brings gigabytes of CUDA.
set -euo pipefail
cd "$(dirname "$0")/.."
prefix=$PWD/.runners/torch
command -v micromamba >/dev/null || exit 0
if [ ! -e "$prefix/bin/torchrun" ]; then
  micromamba create --quiet --yes --prefix "$prefix" --channel conda-forge python=3.11 pip pytorch-cpu torchvision timm
fi
"$prefix/bin/python" -m pip install --quiet --constraint constraints.txt --editable .
