"""`shardwright report`: one self-contained HTML page, whose size does not grow with the dataset."""

import html
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from ..records import rejected, storage
from ..records.manifest import REJECTED, Manifest
from ..records.schema import Column
from ..records.text import count_of, human_size, printable, shorten, spread
from . import thumbnails
from .dataset import Dataset, load_manifest

_PICTURES = 48
_CLASSES_AT_EACH_END = 25
_BARS = 200
_REJECTS = 200
_SPLITS_SHOWN = 8
_POLICY = "default-src 'none'; img-src data:; style-src 'unsafe-inline'"
_STYLE = """
:root { color-scheme: light dark; --line: #8884; --faint: #888; --bar: #3b7dd8; }
body { font: 15px/1.45 system-ui, sans-serif; max-width: 1120px; margin: 2rem auto; padding: 0 1rem; }
h1 { margin-bottom: 0; overflow-wrap: anywhere; } h2 { margin: 2rem 0 .6rem; } h3 { margin: 1rem 0 .4rem; }
p.faint, small { color: var(--faint); } p { margin: .3rem 0; }
table { border-collapse: collapse; } td { overflow-wrap: anywhere; }
th, td { text-align: left; padding: .25rem 1.2rem .25rem 0; border-bottom: 1px solid var(--line); }
.number { text-align: right; font-variant-numeric: tabular-nums; white-space: nowrap; }
.bar { display: block; height: .7rem; background: var(--bar); }
.shards { display: flex; align-items: end; gap: 1px; width: 320px; height: 28px; }
.shards i { flex: 1; background: var(--bar); min-height: 1px; }
.samples { display: flex; flex-wrap: wrap; gap: .9rem; }
figure { margin: 0; width: min-content; } figure div { display: flex; gap: 2px; }
img { width: 170px; height: 170px; object-fit: contain; background: #8882; }
img[src^="data:image/png"] { image-rendering: pixelated; }
figcaption { font-size: 13px; overflow-wrap: anywhere; }
"""


class Markup(str):
    """HTML that we made. Any other string is text, and is escaped where it enters an element."""


def _element(tag: str, *content: object, **attributes: str) -> Markup:
    inner = "".join(
        item if isinstance(item, Markup) else html.escape(printable(shorten(str(item), 300))) for item in content
    )
    written = "".join(f' {name.rstrip("_")}="{html.escape(value)}"' for name, value in attributes.items())
    return Markup(f"<{tag}{written}>" if tag == "img" else f"<{tag}{written}>{inner}</{tag}>")


def _table(headings: Sequence[str], rows: Iterable[Sequence[object]]) -> Markup:
    body = list(rows)

    def line(tag: str, cells: Sequence[object]) -> Markup:
        shown = (f"{cell:,}" if isinstance(cell, int) else cell for cell in cells)
        aligned = (
            {"class_": "number"} if body and isinstance(model, int) else {} for model in (body[0] if body else cells)
        )
        return _element("tr", *(_element(tag, cell, **style) for cell, style in zip(shown, aligned, strict=True)))

    return _element("table", line("th", headings), *(line("td", row) for row in body))


def _caption(column: Column, value: Any) -> str:
    if column.kind == "class":
        return column.classes[value] if value >= 0 else "(unlabelled)"
    if column.kind == "multilabel":
        return ", ".join(column.classes[label] for label in value.nonzero()[0][:20]) or "(none)"
    return (
        f"{value.dtype} {list(value.shape)}" if column.kind == "array" and value.ndim else " ".join(str(value).split())
    )


def _figure(columns: Sequence[Column], row: dict[str, Any]) -> Markup:
    pictures, lines = [], []
    for column in columns[:12]:
        value = row[column.name]
        if column.kind == "image" or (column.kind == "mask" and columns[0].kind == "image"):
            source = (
                thumbnails.thumbnail(value)
                if column.kind == "image"
                else thumbnails.overlay(row[columns[0].name], value, column.padding)
            )
            described = printable(f"{column.name}, {value.shape[1]}x{value.shape[0]}")
            pictures.append(_element("img", src=source, alt=described, title=described))
        elif column.kind != "mask":
            lines.append(_element("p", _element("small", column.name, " "), _caption(column, value)))
    return _element("figure", _element("div", *pictures, style="min-width:170px"), _element("figcaption", *lines))


def _samples(folder: str, dataset: Manifest) -> Iterator[Markup]:
    names = list(dataset.splits)[:_SPLITS_SHOWN]
    pictures = max(sum(column.kind in ("image", "mask") for column in dataset.schema[:12]), 1)
    count = max(min(_PICTURES // len(names), 24) // pictures, 1)
    for name in names:
        rows = Dataset(folder, dataset, name)
        # Spread out, in case rows were not shuffled; but reaching far into gzip is slow.
        step = max(len(rows) // count, 1) if dataset.compression == "none" else 1
        yield _element("h3", name)
        yield _element("div", *(_figure(dataset.schema, row) for row in rows[: count * step : step]), class_="samples")


def _classes(dataset: Manifest, column: Column) -> Iterator[Markup]:
    names = list(dataset.splits)[:_SPLITS_SHOWN]
    counts = [dataset.splits[name].class_counts[column.name] for name in names]
    totals = [
        sum(each) for each in zip(*(split.class_counts[column.name] for split in dataset.splits.values()), strict=True)
    ]
    shown: Sequence[int] = range(len(totals))
    yield _element("h2", f"Classes of {column.name}")
    if len(totals) > 2 * _CLASSES_AT_EACH_END:
        ranked = sorted(shown, key=lambda label: -totals[label])
        shown = ranked[:_CLASSES_AT_EACH_END] + ranked[-_CLASSES_AT_EACH_END:]
        summary = (
            f"The {_CLASSES_AT_EACH_END} largest and smallest of {len(totals):,} classes. manifest.json has them all."
        )
        yield _element("p", summary, class_="faint")
    largest = max(*totals, 1)
    bars = {label: _element("span", class_="bar", style=f"width:{200 * totals[label] // largest}px") for label in shown}
    yield _table(
        ["id", "class", *names, ""],
        ([label, column.classes[label], *(c[label] for c in counts), bars[label]] for label in shown),
    )


def _balance(values: Sequence[int]) -> Markup:
    step, tallest = -(-len(values) // _BARS), max(*values, 1)
    bars = (min(values[start : start + step]) for start in range(0, len(values), step))
    return _element("div", *(_element("i", style=f"height:{100 * bar // tallest}%") for bar in bars), class_="shards")


def _splits(dataset: Manifest) -> Markup:
    rows = []
    for name, split in dataset.splits.items():
        records, sizes = [shard.records for shard in split.shards], [shard.file_bytes for shard in split.shards]
        rows.append([name, split.records, len(records), spread(records), spread(sizes, human_size), _balance(sizes)])
    return _table(["split", "records", "shards", "records a shard", "size of a shard", "sizes"], rows)


def _rejects(folder: str, dataset: Manifest) -> Iterator[Markup]:
    yield _element("h2", "Rejected rows")
    path = storage.join(folder, REJECTED)
    listed = rejected.read(path, _REJECTS) if dataset.rows.rejected and storage.stat(path) else []
    if len(listed) < dataset.rows.rejected or not listed:
        summary = (
            f"The first {len(listed):,} of {dataset.rows.rejected:,}; {REJECTED} lists them all."
            if dataset.rows.rejected
            else "None."
        )
        yield _element("p", summary, class_="faint")
    if listed:
        yield _table(["row", "file", "reason"], ([reject.where, reject.file, reject.reason] for reject in listed))


def render_report(folder: str) -> str:
    dataset = load_manifest(folder)
    title, rows = folder.rpartition("/")[2], dataset.rows
    size = human_size(sum(shard.file_bytes for shard in dataset.shards))
    body = [
        _element("h1", title),
        _element(
            "p",
            f"{count_of(rows.read, 'row')} read: {count_of(rows.written, 'record')} and {rows.rejected:,} rejected. "
            f"{size} in {count_of(len(dataset.shards), 'shard')}.",
        ),
        _element("p", "; ".join(f"{column.name}: {column.describe()}" for column in dataset.schema), class_="faint"),
        *(_element("p", "Note: ", note, class_="faint") for note in dataset.notes[:20]),
        _element("h2", "Splits and shards"),
        _splits(dataset),
        _element("h2", "Samples"),
        *_samples(folder, dataset),
        *(part for column in dataset.schema[:12] if column.classes for part in _classes(dataset, column)),
        *_rejects(folder, dataset),
    ]
    head = (
        '<!doctype html><html lang="en"><meta charset="utf-8"><meta name="viewport" content="width=device-width">'
        f'<meta http-equiv="Content-Security-Policy" content="{_POLICY}">'
    )
    return "\n".join([head, _element("title", title), f"<style>{_STYLE}</style>", *body, "</html>\n"])
