"""The one change that Shardwright makes in Beam, and only where Beam could not apply any transform without it."""

import logging
import sys
from functools import cache
from importlib import import_module


def let_beam_work_in_ipython() -> None:
    """It is called when a program names one of our transforms or runs a job, and never by importing a module.

    A constructor would be too late for `pipeline | beam.Create(rows) | WriteDataset(...)`.
    """
    ipython = sys.modules.get("IPython")
    if ipython and ipython.get_ipython():
        _stop_relabelling_if_broken()


@cache
def _stop_relabelling_if_broken() -> None:
    """Under IPython, Beam adds the cell's number to each label, with a package that needs pandas below 3."""
    try:
        import_module("apache_beam.runners.interactive.interactive_environment")
    except (ImportError, AttributeError):
        pipeline = vars(import_module("apache_beam.pipeline"))
        if "alter_label_if_ipython" in pipeline:
            pipeline["alter_label_if_ipython"] = lambda transform, pvalueish: None
            logging.getLogger("shardwright").warning(
                "Beam's interactive package needs pandas below 3, so labels will not get their cell's number."
            )
