"""What the readers of DICOM and of TIFF share."""

import logging
import warnings
from collections.abc import Iterator
from contextlib import contextmanager

from ...common.errors import BadRow, needs_science
from .decode import decoding_failure

# Otherwise Python would print what it logs about harmless oddities, once for each file.
logging.getLogger("tifffile").addHandler(logging.NullHandler())


@contextmanager
def reading(what: str) -> Iterator[None]:
    """Whatever goes wrong inside the block makes a bad row, except for a lack of memory or of a library."""
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    except ModuleNotFoundError:
        raise needs_science(f"reading {what}") from None
    except (BadRow, MemoryError):
        raise
    except Exception as error:  # Decoders raise every type of error there is.
        raise decoding_failure(error) from None
