"""Messages for Python callers. Every message is written with the command line's flags, and is respelt here."""

import json
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from ...common.errors import ShardwrightError
from ...records.manifest import UnusableManifest
from .options import SPECS, flag

_NAME_OF_FLAG = {flag(name): name for name in SPECS}
# A flag inside quotes or a path is the user's own text.
_FLAG = re.compile(
    r"""(?<![\w/'"`-])(?P<flag>--[a-z-]+)(?![\w=/])(?P<rest> (?!--)(?P<word>'[^']*'|[^\s;:)]*[^\s;:).,]))?"""
)


def keyword(name: str, written: Sequence[str]) -> str:
    """`written` has the flag's values as the command line spells them. A switch has none."""
    if not written:
        return f"{name}=True"
    pairs = [value.rpartition("=")[::2] for value in written]
    if SPECS[name].metavar.startswith(("NAME=KIND", "OLD=NEW")) and all(key for key, _ in pairs):
        return f"{name}={json.dumps(dict(pairs), ensure_ascii=False)}"
    if len(written) == 1 and written[0].isdecimal():
        return f"{name}={written[0]}"
    return f"{name}={json.dumps(written[0] if len(written) == 1 else written, ensure_ascii=False)}"


def with_keywords(message: str) -> str:
    """Turns `--max-bad 3` into `max_bad=3`, and `--max-bad is 0` into `max_bad is 0`."""

    def respell(match: re.Match[str]) -> str:
        name, word, rest = _NAME_OF_FLAG.get(match["flag"]), match["word"] or "", match["rest"] or ""
        if name is None:
            return match["flag"] + rest
        metavar = SPECS[name].metavar
        is_value = word[:1].isdigit() or "=" in word or word.isupper() or word in metavar.split("|")
        if metavar and word and is_value:
            return keyword(name, [word.strip("'")])
        return (name if metavar or word == "is" else keyword(name, [])) + rest

    return _FLAG.sub(respell, message)


@contextmanager
def naming_keywords() -> Iterator[None]:
    try:
        yield
    except ShardwrightError as error:
        if not isinstance(error, UnusableManifest):  # Its message is made of fields, and names no flag.
            error.args = (error.for_python or with_keywords(str(error)),)
        raise
