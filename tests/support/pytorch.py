"""Running a script in the environment that has PyTorch, which tests/install_torch.sh makes."""

import os
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
PYTHON = ROOT / ".runners/torch/bin/python"


def with_torch(*arguments):
    if not PYTHON.exists():
        pytest.skip("tests/install_torch.sh has not installed PyTorch")
    environment = os.environ | {"GLOO_SOCKET_IFNAME": "lo", "OMP_NUM_THREADS": "1"}
    done = subprocess.run([PYTHON, *map(str, arguments)], capture_output=True, text=True, env=environment, timeout=400)
    assert done.returncode == 0, done.stderr[-3000:]
    return done.stdout
