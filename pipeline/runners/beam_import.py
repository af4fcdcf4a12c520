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
    "bson",
    "google.cloud",
    "pandas",
    "pymongo",
)


def set_up_logging(verbose: bool) -> None:
    """For a process of our own. Beam's log, and every library's warnings, are shown only with --verbose."""
    if verbose:
        logging.basicConfig(level=logging.INFO)
    else:
        logging.basicConfig(level=logging.CRITICAL, handlers=[logging.NullHandler()])
    logging.captureWarnings(True)


def import_beam(verbose: bool, local_only: bool = False) -> None:
    """`local_only` leaves Beam without its cloud parts for the rest of the process, so it is only for our own."""
    if "apache_beam" in sys.modules:
        return
    hidden = _NOT_FOR_LOCAL_RUNS if local_only else ()
    already_imported = {name: sys.modules[name] for name in hidden if name in sys.modules}
    silenced_level, was_collecting = logging.root.manager.disable, gc.isenabled()
    if not verbose:
        logging.disable(logging.WARNING)  # Beam warns of each optional part that it lacks.
    gc.disable()  # Importing makes many objects, and no garbage.
    try:
        # Python takes a None in this table for a module that is not installed.
        sys.modules.update(dict.fromkeys(hidden))  # type: ignore[arg-type]
        import_module("apache_beam")
    finally:
        for name in hidden:
            del sys.modules[name]
        sys.modules.update(already_imported)
        if local_only:
            sys.modules.setdefault("IPython", None)  # type: ignore[arg-type]  # Beam looks for it at each transform.
        logging.disable(silenced_level)
        if was_collecting:
            gc.enable()
