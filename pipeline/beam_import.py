"""Importing Beam quietly, and for a local run quickly."""

import gc
import logging
import sys
from importlib import import_module

# Where they are installed, Beam imports these at once, and they take most of its time and memory. It does without each.
_NOT_FOR_LOCAL_RUNS = (
    "apache_beam.io.aws.s3filesystem",
    "apache_beam.io.gcp.bigquery",
    "apache_beam.io.gcp.gcsfilesystem",
    "apitools",
    "google.cloud",
    "pandas",
)


def import_beam(verbose: bool, local_only: bool = False) -> None:
    """`local_only` leaves Beam without its cloud parts for the rest of the process, so it is for our command alone."""
    if "apache_beam" in sys.modules:
        return
    hidden = {name: sys.modules.get(name) for name in _NOT_FOR_LOCAL_RUNS if local_only}
    silenced, collecting = logging.root.manager.disable, gc.isenabled()
    logging.disable(silenced if verbose else logging.WARNING)  # it warns of each optional part that it lacks
    gc.disable()  # importing makes many objects, and no garbage
    try:
        sys.modules.update(dict.fromkeys(hidden))  # type: ignore[arg-type]
        import_module("apache_beam")
    finally:
        for name, before in hidden.items():
            del sys.modules[name]
            sys.modules.update({name: before} if before else {})
        logging.disable(silenced)
        if collecting:
            gc.enable()
