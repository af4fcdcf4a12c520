"""Absolute paths in users' text. The names of their folders may tell who made a dataset, or for whom."""

import re

_ABSOLUTE = re.compile(r"/|[A-Za-z]:[/\\]|(gs|s3|file)://")
# Text that only starts with a slash, such as /s or "/r/cats is a forum", is no path.
_WHOLE_PATH = re.compile(r"(/[^/\s]+/|[A-Za-z]:[/\\]|(gs|s3|file)://)(\S+|.*\.[A-Za-z0-9]{2,8})")
_HOME = re.compile(r"(?<![\w.:/\\-])(file://)?(/home/|/Users/|[A-Za-z]:[/\\]+Users[/\\]+)[^/\\\n\"']+[/\\]+")


def is_absolute(path: str) -> bool:
    return _ABSOLUTE.match(path) is not None


def is_absolute_path(text: str) -> bool:
    """For text that may be anything."""
    return _WHOLE_PATH.fullmatch(text) is not None


def without_homes(text: str) -> str:
    """Takes a user's home folder off the start of each path in the text."""
    return _HOME.sub("", text) if "home" in text or "Users" in text else text


def last_steps(path: str) -> str:
    """For an absolute path of which nothing else is known: its file, and the folder that may be its class."""
    if not is_absolute(path):
        return path
    rest = without_homes(path)
    steps = re.split(r"[/\\]", rest)[1 if rest == path else 0 :]
    return "/".join([step for step in steps if step][-2:])


def shortened(text: str) -> str:
    return last_steps(text) if is_absolute_path(text) else without_homes(text)
