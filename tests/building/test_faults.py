import subprocess
import sys

import pytest
from helpers import ROOT


@pytest.mark.slow
def test_a_few_rounds_of_the_fault_script():
    command = [sys.executable, ROOT / "benchmarks/faults.py", "--kills", "8", "--damages", "200"]
    printed = subprocess.check_output(command, text=True, timeout=600)
    assert "8 kills, and the same command" in printed and "200 damaged shards, each caught" in printed
