"""The script that the Flex Template's launcher runs. It is run by path, so its imports are absolute."""

import sys

from shardwright.launch.cli import run
from shardwright.launch.flex_template import build_arguments

if __name__ == "__main__":
    sys.exit(run(build_arguments(sys.argv[1:])))
