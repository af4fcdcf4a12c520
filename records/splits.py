"""Split names."""

import re
from collections.abc import Collection

VALIDATION = ("val", "valid", "validation")
WELL_KNOWN = frozenset({"train", "training", "test", "testing", "dev", "eval", "holdout", "heldout", *VALIDATION})
_NOT_HELD_OUT = re.compile(r".*train.*|extra|unlabell?ed|unsupervised|all|full")
NAME_RULE = "a split's name holds up to 64 letters, digits, '_' and '-'"
_MEANINGS = {"val": "validation", "valid": "validation", "training": "train", "testing": "test"}
_NAME = re.compile(r"[a-z0-9][a-z0-9_-]{0,63}")


def is_valid(name: str) -> bool:
    return _NAME.fullmatch(name) is not None


def may_be_unlabelled(split: str) -> bool:
    return split.startswith("test")


def is_for_training(name: str) -> bool:
    return re.fullmatch(r"train(ing)?([_-].*|\d*)", name) is not None


def is_held_out(name: str) -> bool:
    """Any split may be used to score a model, unless its name says otherwise."""
    return bool(name) and not _NOT_HELD_OUT.fullmatch(name)


def meaning(name: str) -> str:
    """It is the same for names that differ only in spelling, as `val` and `validation` do."""
    return _MEANINGS.get(name, name)


def find(wanted: str, present: Collection[str]) -> str | None:
    """The split that `wanted` means: itself, or another spelling of it."""
    return next(iter(find_all(wanted, present)), None)


def find_all(wanted: str, present: Collection[str]) -> list[str]:
    """Only datasets of earlier releases can have several spellings of one split."""
    wanted = wanted.lower()
    if wanted in present:
        return [wanted]
    return sorted(name for name in present if meaning(name) == meaning(wanted))


def named_in(name: str) -> str | None:
    """The one split that a file, folder or array name mentions, as `x_test`, `val2017` and `PublicTest` do."""
    name = re.sub("(?i)(hold|held)[ _-]?out", lambda match: f" {match[1].lower()}out", name)
    words = WELL_KNOWN.intersection(word.lower() for word in re.findall("[A-Z]?[a-z]+|[A-Z]+(?![a-z])", name))
    return next(iter(words)) if len(words) == 1 else None


def named_in_folders(path: str) -> str:
    """The split that the folders of a relative path mention, or none. The outermost counts."""
    return next(filter(None, map(named_in, path.split("/")[:-1])), "")


def named_in_path(path: str) -> str:
    """The innermost name that mentions a split counts."""
    return next(filter(None, map(named_in, reversed(path.split("/")))), "")
