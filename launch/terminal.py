"""Plain lines and tables. Whatever they hold is printed as text."""

import sys
from collections.abc import Iterable, Sequence

from rich.cells import cell_len

from ..common.text import count_of, human_size, printable, spread
from ..records.manifest import Boxes


def say(line: str = "") -> None:
    print(printable(line), flush=True)


def table(headings: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Never wrapped or cut, so that a name can be copied or searched for. Whole numbers stand to the right."""
    body = list(rows)
    right = [any(isinstance(row[index], int) for row in body) for index in range(len(headings))]
    lines = [
        [f"{cell:,}" if isinstance(cell, int) else printable(str(cell)) for cell in row]
        for row in [headings, *body]
        if any(row)
    ]
    widths = [max(map(cell_len, column)) for column in zip(*lines, strict=True)]
    for line in lines:
        gaps = (" " * (width - cell_len(cell)) for cell, width in zip(line, widths, strict=True))
        cells = (gap + cell if flush else cell + gap for cell, gap, flush in zip(line, gaps, right, strict=True))
        print(f"  {'   '.join(cells)}".rstrip())
    sys.stdout.flush()


def show_splits(splits: dict[str, list[tuple[int, int]]]) -> None:
    """From each shard's records and bytes."""
    rows = []
    for name, shards in splits.items():
        records, sizes = zip(*shards, strict=True)
        rows.append(
            [
                name,
                sum(records),
                len(shards),
                spread(records),
                spread(sizes, human_size),
            ]
        )
    table(["split", "records", "shards", "records a shard", "size of a shard"], rows)


def show_boxes(boxes: Boxes, listing: str) -> None:
    changes = [
        f"{count:,} {what}" for what, count in (("clipped", boxes.clipped), ("reordered", boxes.reordered)) if count
    ]
    written = f"{boxes.written:,} written" + (f" ({', '.join(changes)})" if changes else "")
    dropped = f", {boxes.dropped:,} dropped: see {listing}" if boxes.dropped else "."
    repeats = f", and {boxes.repeated:,} repeated in other tiles" if boxes.repeated else ""
    say(f"{count_of(boxes.read - boxes.repeated, 'box', 'boxes')} read{repeats}: {written}{dropped}")
    if boxes.empty_records:
        say(f"Images with no boxes: {boxes.empty_records:,}")
