"""Well-known files that hold images, and that are not read. A message can then name the real cause."""

import re

from ...common.messages import Message

_AS_ARRAYS = "Load it with its own library, and save the images and the labels with numpy.savez."
_FORMATS = (
    (re.compile(rb"\x80[\x02-\x05][}(\]\x95c]"), "a Python pickle, which is never loaded, because that can run code"),
    (re.compile(rb"\0\0[\x08\x09\x0b-\x0e][\x01-\x04]\0"), "in the IDX format of MNIST, which is not read"),
    (re.compile(rb"\x89HDF\r\n|MATLAB \d"), "an HDF5 or MATLAB file, which is not read"),
)


def explain(start: bytes) -> Message | None:
    """From a file's first bytes."""
    for signature, what in _FORMATS:
        if signature.match(start):
            return Message.error("format-not-read", "it is {what}.", _AS_ARRAYS, what=what)
    return None
