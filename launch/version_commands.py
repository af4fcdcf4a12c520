"""`shardwright versions` and `shardwright diff`."""

import argparse
import json
import sys
from dataclasses import asdict
from typing import TYPE_CHECKING, Any

from ..common import storage
from ..common.errors import UsageError
from ..common.text import printable, some_of
from ..pipeline.locking import alone_in
from ..records import committing, pruning, versions
from ..records.versions import StoredVersion
from .terminal import say, table

if TYPE_CHECKING:
    from ..reader.differences import Difference, Differences, FileState


def run_versions(parsed: argparse.Namespace) -> int:
    path = storage.absolute(parsed.dataset)
    found, done = versions.require(path), ""
    if parsed.restore:
        if not versions.split_name(path)[1]:
            raise UsageError(f"--restore needs a version, as in {printable(parsed.dataset)}@3.")
        done = _restore(found)
    elif parsed.tag:
        pruning.add_tag(found, parsed.tag)
        done = f"Version {found.version.number} has the tag {parsed.tag}, and is never pruned."
    elif parsed.untag:
        pruning.remove_tag(found.top, parsed.untag)
        done = f"The tag {parsed.untag} is removed. A later build may prune its version."
    listed = _listing(found.top)
    if parsed.json:
        print(json.dumps({"versions": listed}, indent=1))
        return 0
    if done:
        say(done)
    lines = [
        [each["version"], each["id"], each["parent"] or "", each["time"], ", ".join(each["tags"]), _changes(each)]
        for each in listed
    ]
    table(["version", "id", "parent", "time", "tags", "changes"], ([str(cell) for cell in line] for line in lines))
    return 0


def _restore(old: StoredVersion) -> str:
    with alone_in(old.top):
        before = versions.newest_number(old.top)
        committing.check_way_is_clear(old.top, old.manifest.files())
        version = committing.restore(old)
        committing.show_newest(old.top, is_damaged=True)  # Whatever the top holds, it is to show this version.
        pruning.prune(old.top)
        pruning.remove_old_work(old.top)
    if version.number == before:
        return f"The newest version, {before}, is already the same as version {old.version.number}."
    return f"Restored version {old.version.number} as version {version.number}."


def _listing(top: str) -> list[dict[str, Any]]:
    tags = versions.read_tags(top)
    return [
        {
            "version": found.version.number,
            "id": found.version.id,
            "parent": found.version.number - 1 or None,
            "time": found.version.time,
            "tags": [name for name, tag in tags.items() if tag == versions.Tag(found.version.number, found.version.id)],
            "records": found.manifest.rows.written,
            "changes": asdict(found.version.changes) if found.version.changes else None,
            "restored": found.version.restored,
            "folder": found.folder,
        }
        for found in versions.all_stored(top)
    ]


def _changes(version: dict[str, Any]) -> str:
    if version["restored"]:
        return f"restored version {version['restored']}"
    if version["changes"] is None:
        return f"built with {version['records']:,} records"
    counts = [f"{count:,} {what}" for what, count in version["changes"].items() if count and what != "reused"]
    return ", ".join(counts) or "no file differs"


def run_diff(parsed: argparse.Namespace) -> int:
    from ..reader.differences import Differences

    old, new = (versions.require(storage.absolute(path)) for path in (parsed.old, parsed.new))
    differences = Differences(old, new)
    if parsed.json:
        _print_json(old, new, differences)
        return 0
    sys.stdout.writelines(f"{printable(_line(each))}\n" for each in differences)
    say(", ".join(f"{count:,} {change}" for change, count in differences.counts.items()) + ".")
    if not any(differences.counts.values()) and old.version.id != new.version.id:
        say("The two have the same files and labels. Their ids differ because of other options, class ids or order.")
    return 0


def _line(difference: "Difference") -> str:
    def shown(state: "FileState", with_name: bool = True) -> str:
        labels = f": {some_of(dict.fromkeys(state.labels), 20)}" if state.labels else ""
        return f"{state.file + ' ' if with_name else ''}({state.split}{labels})"

    change, old, new = difference
    if old and new:
        return f"{change:<11} {shown(old)} -> {shown(new, with_name=new.file != old.file)}"
    return f"{change:<11} {''.join(shown(state) for state in (old, new) if state)}"


def _print_json(old: StoredVersion, new: StoredVersion, differences: "Differences") -> None:
    """The files are written one by one, since there may be millions."""
    sides = {"old": old, "new": new}
    head: dict[str, Any] = {
        name: {"id": each.version.id, "version": each.version.number} for name, each in sides.items()
    }
    print(json.dumps(head | {"counts": differences.counts})[:-1] + ', "files": [', end="")
    separator = "\n"
    for change, before, after in differences:
        line = {"change": change, "old": before and before._asdict(), "new": after and after._asdict()}
        sys.stdout.write(separator + json.dumps(line))
        separator = ",\n"
    print("]}")
