"""Model Garden's own code, which the slow tests and a benchmark install beside the project."""

import subprocess
import sys
import types
from importlib import import_module

PACKAGES = ["tf-models-official==2.20.0", "tf-keras==2.22.0", "gin-config==0.5.0"]


def install(folder):
    """Its dependencies are left out, because they would replace TensorFlow."""
    subprocess.run(
        [sys.executable, "-m", "pip", "install", "-q", "--no-deps", "--target", folder, *PACKAGES], check=True
    )


def make_importable(folder):
    """`official.vision` imports every model, with libraries that its parsers and converter do not need."""
    sys.path.append(str(folder))
    vision = types.ModuleType("official.vision")
    vision.__path__ = [f"{import_module('official').__path__[0]}/vision"]
    sys.modules["official.vision"] = vision
