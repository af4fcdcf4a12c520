"""--config and --print-config: a build's inputs and options as flat YAML, whose keys are `build`'s keywords."""

import difflib
import os
import re
from collections.abc import Sequence
from typing import Any

import yaml

from ..common import storage
from ..common.errors import UsageError
from ..common.text import printable, quoted
from ..transforms.core.options import SPECS, Options
from ..transforms.inputs.text_files import existing_path, open_text

_OTHER_KEYS = ("input", "output", "beam_args")
_SWITCHES = {"true": True, "yes": True, "false": False, "no": False}
_NAMES_A_PATH = re.compile("FILE|DIR|PATH")  # In the word that stands for an option's value.
_AFTER_NAMES = re.compile(r"((?:[\w -]+=){0,2})(.*)", re.DOTALL)  # As in train=mask=PATH.


def read_job_file(written_path: str) -> dict[str, Any]:
    """Each value is text, as on the command line, so that YAML cannot take a class called `no` for false."""
    text = "".join(open_text(existing_path(written_path, "config"), None).lines())
    try:
        top = yaml.compose(text, yaml.BaseLoader)
        values = yaml.load(text, yaml.BaseLoader) or {}
    except (yaml.YAMLError, RecursionError) as error:
        raise UsageError(f"{printable(written_path)} is not valid YAML: {' '.join(str(error).split())}") from None
    if not isinstance(values, dict):
        raise UsageError(f"{printable(written_path)} must have a key and a value on each line, as in `resize: 224`.")
    found: dict[str, Any] = {}
    if values:
        for key, _ in top.value:
            where, value = f"{printable(written_path)}:{key.start_mark.line + 1}", values[key.value]
            if key.value in found:
                raise UsageError(
                    f"{where}: {quoted(key.value)} is given twice. Keep one or, for several values, a list."
                )
            found[key.value] = _read_value(where, key.value, value, os.path.dirname(written_path))
    return {name: value for name, value in found.items() if value is not None}


def _read_value(where: str, name: str, value: Any, folder: str) -> Any:
    if name not in SPECS and name not in _OTHER_KEYS:
        nearest = difflib.get_close_matches(name.strip("-"), [*SPECS, *_OTHER_KEYS], 1, cutoff=0)[0]
        raise UsageError(f"{where}: there is no option {quoted(name)}. The nearest is {nearest!r}.")
    if value in ("", "~", "null"):
        return None
    if name in SPECS and not SPECS[name].metavar:
        return _SWITCHES.get(str(value).lower(), value)
    if name == "output" and not isinstance(value, str):
        raise UsageError(f"{where}: the output must be one path.")
    if name == "beam_args":
        return value.split() if isinstance(value, str) else list(map(str, value))
    is_path = name in ("input", "output") or _NAMES_A_PATH.search(SPECS[name].metavar)
    is_inline_map = name == "class_map" and (isinstance(value, dict) or str(value).startswith("{"))
    return _from_folder(value, folder) if is_path and not is_inline_map else value


def _from_folder(value: Any, folder: str) -> Any:
    """A relative path starts at the job file, so that the job means the same wherever it is run from."""
    if isinstance(value, dict):
        return {key: _from_folder(each, folder) for key, each in value.items()}
    if isinstance(value, list):
        return [_from_folder(each, folder) for each in value]
    parts = _AFTER_NAMES.fullmatch(value)
    assert parts is not None
    return value if parts[2].startswith("~") else parts[1] + storage.join(folder, parts[2])


def as_job_file(inputs: Any, output: str, options: Options, beam_args: Sequence[str]) -> str:
    content: dict[str, object] = {"input": inputs[0] if isinstance(inputs, list) and len(inputs) == 1 else inputs}
    content["output"] = output
    for name, values in options.as_written().items():
        plain = [int(each) if re.fullmatch("0|[1-9][0-9]*", each) else each for each in values]
        content[name] = plain if len(plain) > 1 else next(iter(plain), True)
    if beam_args:
        content["beam_args"] = list(beam_args)
    text: str = yaml.safe_dump(content, allow_unicode=True, sort_keys=False, width=999)
    return f"# Relative paths start at this file.\n{text}"
