"""Split names."""

import re
from collections.abc import Collection

VALIDATION = ("val", "valid", "validation")
WELL_KNOWN = frozenset({"train", "training", "test", "testing", "dev", "eval", *VALIDATION})
NAME_RULE = "a split's name holds up to 64 letters, digits, '_' and '-'"
_NAME = re.compile(r"[a-z0-9][a-z0-9_-]{0,63}")


def is_valid(name: str) -> bool:
    return _NAME.fullmatch(name) is not None


def may_be_unlabelled(split: str) -> bool:
    return split.startswith("test")


def find(wanted: str, present: Collection[str]) -> str | None:
    """The split that `wanted` means: itself, or another spelling of validation."""
    wanted = wanted.lower()
    spellings = (wanted, *VALIDATION) if wanted in VALIDATION else (wanted,)
    return next((name for name in spellings if name in present), None)


def named_in(name: str) -> str | None:
    """The one split that a file, folder or array name mentions, as `x_test`, `val2017` and `PublicTest` do."""
    words = WELL_KNOWN.intersection(word.lower() for word in re.findall("[A-Z]?[a-z]+|[A-Z]+(?![a-z])", name))
    return next(iter(words)) if len(words) == 1 else None


def named_in_folders(path: str) -> str:
    """The split that the folders of a relative path mention, or none. The outermost counts."""
    return next(filter(None, map(named_in, path.split("/")[:-1])), "")


def named_in_path(path: str) -> str:
    """The innermost name that mentions a split counts."""
    return next(filter(None, map(named_in, reversed(path.split("/")))), "")
