"""What `shardwright verify` and `shardwright info` show."""

from dataclasses import replace
from typing import Any

from ..common.storage import near
from ..common.text import count_of, human_size, some_of, spread
from ..reader import Verification
from ..records.manifest import DROPPED_BOXES, DUPLICATES, Boxes, Duplicates
from .terminal import say, show_boxes, show_splits, table

_MOST_CLASSES = 30


def show_verification(result: Verification, deep: bool) -> None:
    if result.shards:
        table(
            ["shard", "expected", "found", "size", ""],
            (
                [
                    near(s.path),
                    "-" if s.expected is None else s.expected,
                    s.records,
                    human_size(s.bytes),
                    "ok" if s.ok else "FAULT",
                ]
                for s in result.shards
            ),
        )
    for name, counts in result.balance.items():
        if counts["shards"] > 1:
            each = spread([counts["fewest"], counts["most"]])
            say(f"{near(name)}: {count_of(counts['records'], 'record')} in {counts['shards']:,} shards, {each} in each")
    for note in result.notes:
        say(f"note: {note}")
    for fault in result.faults:
        say(f"fault: {replace(fault, path=near(fault.path))}")
    records = count_of(result.records, "record" if result.ok else "sound record")
    found = f"{records} in {count_of(len(result.shards), 'shard')}"
    say(
        f"OK: {found}{', each parsed and decoded' if deep else ''}."
        if result.ok
        else f"FAILED: {count_of(len(result.faults), 'fault')}; {found}."
    )


def show_description(description: dict[str, Any]) -> None:
    if "splits" in description:
        _show_ours(description)
    else:
        _show_theirs(description)


def _show_ours(dataset: dict[str, Any]) -> None:
    splits, rows = dataset["splits"], dataset["rows"]
    packed = ", gzip" if dataset["compression"] == "gzip" else ""
    say(
        f"{near(dataset['path'])}: {count_of(rows['written'], 'record')} from {count_of(rows['read'], 'row')}, "
        f"{rows['rejected']:,} rejected{packed}"
    )
    if dataset["boxes"]:
        show_boxes(Boxes(**dataset["boxes"]), DROPPED_BOXES)
    if dataset["duplicates"]:
        say(f"Duplicates: {Duplicates(**dataset['duplicates'])}: see {DUPLICATES}")
    show_splits(
        {name: [(shard["records"], shard["file_bytes"]) for shard in split["shards"]] for name, split in splits.items()}
    )
    say()
    table(["column", "kind", "Example key"], ([c["name"], c["description"], c["keys"][0]] for c in dataset["schema"]))
    for column in (column for column in dataset["schema"] if column["classes"]):
        counts = [split["class_counts"][column["name"]] for split in splits.values()]
        say()
        table(
            ["id", column["name"], *splits],
            ([n, name, *(c[n] for c in counts)] for n, name in enumerate(column["classes"][:_MOST_CLASSES])),
        )
        if len(column["classes"]) > _MOST_CLASSES:
            say(f"  ... {len(column['classes']):,} classes in all; --json lists them")
    for column in dataset["schema"]:
        if "id_names" in column:
            say(f"Ids of {column['name']}, from 0: {some_of(column['id_names'], _MOST_CLASSES)}")
    for split, statistics in dataset.get("statistics", {}).items():
        _show_statistics(split, statistics)
    for note in dataset["messages"]:
        say(f"{note['severity']}: {note['text']}")


def _show_statistics(split: str, statistics: dict[str, Any]) -> None:
    say()
    say(f"{split}, over {statistics['pixels']:,} pixels without padding:")
    for name in ("mean", "std"):
        say(f"  {name}: {', '.join('no data' if value is None else f'{value:.3f}' for value in statistics[name])}")
    sizes = statistics["sizes"]
    table(["", *next(iter(sizes.values()))], ([what, *spread.values()] for what, spread in sizes.items()))
    if "box width" in sizes:
        say("  Boxes are measured as they are stored.")
    if not statistics["is_exact"]:
        say("warning: the dataset does not record its padding, so black bars were left out, and these are estimates")


def _feature(feature: dict[str, Any]) -> list[str]:
    fewest, most = feature["fewest_values"], feature["most_values"]
    length = f"{'fixed' if fewest == most else 'varying'}, {spread([fewest, most])}"
    if feature["sequence"]:
        length += " a step"
    content = f"image ({', '.join(feature['formats'])})" if feature["content"] == "image" else feature["content"]
    missing = f"missing from {feature['missing_from']:,}" if feature["missing_from"] else ""
    return [feature["key"], feature["type"], length, "; ".join(filter(None, (content, missing)))]


def _show_theirs(group: dict[str, Any]) -> None:
    files = group["files"]
    packed = "".join(f", {kind}" for kind in sorted({file["compression"] for file in files} - {"none"}))
    size = human_size(sum(file["bytes"] for file in files))
    say(
        f"{some_of((near(file['path']).rpartition('/')[2] for file in files), 3)}: "
        f"{count_of(group['records'], 'record')} in {count_of(len(files), 'file')}, {size}{packed}"
    )
    for fault in group["faults"][:10]:
        say(f"fault: {near(fault)}")
    if not group["parse_function"]:
        say(
            "The records are not tf.train.Examples, so they have no schema to infer."
            if group["records"]
            else "There is no record to infer a schema from."
        )
        say()
        return
    say(f"Each is a tf.train.{group['payload']}. Inferred from {count_of(group['sampled'], 'record')}:")
    table(["key", "type", "length", "holds"], map(_feature, group["features"]))
    for mistake in group["mistakes"]:
        say(f"warning: {mistake['problem']}.")
        say(f"  Remedy: {mistake['remedy']}.")
    say("Read them with:")
    say()
    print(group["parse_function"])
