"""Messages for Python callers, in which options are keywords of `build`."""

import json
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from ...common.errors import ShardwrightError
from ...common.messages import Message
from .options import SPECS


def as_keyword(name: str, written: Sequence[str]) -> str:
    """`written` has the option's values as the command line spells them. Without any, the option is only named."""
    if not written:
        return name if SPECS[name].metavar else f"{name}=True"
    pairs = [value.rpartition("=")[::2] for value in written]
    if SPECS[name].metavar.startswith(("NAME=KIND", "OLD=NEW")) and all(key for key, _ in pairs):
        return f"{name}={json.dumps(dict(pairs), ensure_ascii=False)}"
    if len(written) == 1 and written[0].isdecimal():
        return f"{name}={int(written[0])}"
    return f"{name}={json.dumps(written[0] if len(written) == 1 else list(written), ensure_ascii=False)}"


def for_python(message: Message) -> str:
    return message.render(as_keyword)


@contextmanager
def naming_keywords() -> Iterator[None]:
    """This is the edge at which an error's message becomes text for a Python caller."""
    try:
        yield
    except ShardwrightError as error:
        if error.args and isinstance(error.args[0], Message):
            error.args = (for_python(error.message),)
        raise
