"""The manual's pages, and the files that their examples name."""

import subprocess
import sys

from helpers import ROOT

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
MAKE_SAMPLES = "python examples/make_samples.py samples && cd samples"


def make_samples(folder):
    subprocess.run([sys.executable, ROOT / "examples/make_samples.py", folder], check=True)
    return folder
